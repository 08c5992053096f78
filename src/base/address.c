#include "base/address.h"

#include <stdio.h>
#include <string.h>

#include "base/heap.h"
#include "base/util.h"

int tl_address_parse(const char *text, struct tl_address *address, struct tl_error *err)
{
    *address = (struct tl_address){0};
    TL_AUTO_FREE char *copy = tl_strdup(text);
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
static const char *parse_number(const char *at, const char *end, uint64_t *number, bool *is_too_large)
{
    const char *start = at;
    for (*number = 0; at < end && *at >= '0' && *at <= '9'; at++)
        *is_too_large |=
            __builtin_mul_overflow(*number, 10, number) || __builtin_add_overflow(*number, *at - '0', number);
    return at == start ? NULL : at;
}

bool tl_surface_id_parse(const char *text, size_t size, struct tl_surface_id *id)
{
    if (size >= TL_SURFACE_ID_SIZE)
        return false;
    uint64_t slot = 0;
    bool is_too_large = false;
    const char *end = text + size, *mark = parse_number(text, end, &slot, &is_too_large);
    if (!mark || mark == end || *mark != '#' || parse_number(mark + 1, end, &id->code, &is_too_large) != end)
        return false;
    id->slot = is_too_large || slot > UINT32_MAX ? UINT32_MAX : (uint32_t)slot;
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
void tl_surface_id_format(struct tl_surface_id id, char text[TL_SURFACE_ID_SIZE])
{
    char digits[TL_SURFACE_ID_SIZE] = {0};
    char *at = prepend_number(digits + sizeof digits - 1, id.code);
    *--at = '#';
    at = prepend_number(at, id.slot);
    memcpy(text, at, (size_t)(digits + sizeof digits - at));
}
