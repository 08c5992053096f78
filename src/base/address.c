#include "base/address.h"

#include <stdio.h>
#include <string.h>

#include "base/util.h"

int tl_address_parse(const char *text, struct tl_address *address, struct tl_error *err)
{
    *address = (struct tl_address){0};
    TL_AUTO_FREE char *copy = strdup(text);
    if (!copy)
        return tl_fail_errno(err, "cannot read an address");

    char *parts[] = {address->port, address->node, address->stream, address->machine};
    for (size_t i = 0; i < TL_LENGTH(parts); i++) {
        char *slash = strrchr(copy, '/');
        tl_name_cast(slash ? slash + 1 : copy, parts[i]);
        if (!*parts[i] || (!slash && i == 0))
            break;
        if (!slash)
            return 0;
        *slash = '\0';
    }
    return tl_fail(err, "\"%.200s\" is not an address: write <stream>/<node>/<port>", text);
}

const char *tl_address_format(const struct tl_address *address, char text[TL_ADDRESS_SIZE])
{
    snprintf(text, (size_t)TL_ADDRESS_SIZE, "%s%s%s%s%s/%s", address->machine, *address->machine ? "/" : "",
             address->stream, *address->stream ? "/" : "", address->node, address->port);
    return text;
}

// Returns where the digits end, or NULL when there are none.
static const char *parse_number(const char *at, const char *end, uint64_t largest, uint64_t *number)
{
    const char *start = at;
    for (*number = 0; at < end && *at >= '0' && *at <= '9'; at++)
        *number = TL_MIN(*number * 10 + (uint64_t)(*at - '0'), largest);
    return at == start ? NULL : at;
}

bool tl_surface_parse(const char *text, size_t size, tl_surface *surface)
{
    if (size >= TL_SURFACE_ID_SIZE)
        return false;
    uint64_t slot = 0, generation = 0;
    const char *end = text + size;
    const char *mark = parse_number(text, end, UINT64_MAX >> TL_GENERATION_BITS, &slot);
    if (!mark || mark == end || *mark != '#' || parse_number(mark + 1, end, TL_GENERATION_MASK, &generation) != end)
        return false;
    *surface = tl_surface_make((uint32_t)slot, generation);
    return true;
}

static char *prepend_number(char *at, uint64_t number)
{
    do
        *--at = (char)('0' + number % 10);
    while (number /= 10);
    return at;
}

// By hand, as this is on every frame's path and snprintf is cold there.
void tl_surface_format(tl_surface surface, char text[TL_SURFACE_ID_SIZE])
{
    char digits[TL_SURFACE_ID_SIZE] = {0};
    char *at = prepend_number(digits + sizeof digits - 1, tl_surface_generation(surface));
    *--at = '#';
    at = prepend_number(at, tl_surface_slot(surface));
    memcpy(text, at, (size_t)(digits + sizeof digits - at));
}
