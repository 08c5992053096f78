// What people type: names, addresses and surface IDs, and any text on its way to a terminal or into JSON.
#include <errno.h>

#include "base/address.h"
#include "base/text.h"
#include "support/fuzz.h"
#include "wire/json.h"

static void check_name(const char *text)
{
    char name[TL_NAME_SIZE], again[TL_NAME_SIZE];
    tl_name_cast(text, name);
    tl_name_cast(name, again);
    REQUIRE(strcmp(name, again) == 0);
    if (*name)
        require_name(name);
}

static void check_address(const char *text)
{
    struct tl_error err = {0};
    struct tl_address address, again;
    char formatted[TL_ADDRESS_SIZE];
    if (tl_address_parse(text, &address, &err) < 0) {
        REQUIRE(err.message[0]);
        return;
    }
    size_t slashes = 0;
    for (const char *at = text; *at; at++)
        slashes += *at == '/';
    require_name(address.node);
    require_name(address.port);
    REQUIRE(slashes == 1u + !!*address.stream + !!*address.machine && (*address.stream || !*address.machine));
    REQUIRE(tl_address_parse(tl_address_format(&address, formatted), &again, NULL) == 0);
    REQUIRE(memcmp(&address, &again, sizeof address) == 0);
}

static void check_surface(const uint8_t *data, size_t size, const char *text)
{
    char shown[TL_SURFACE_ID_SIZE];
    struct input input = {data, size};
    struct tl_surface_id id = {(uint32_t)take_number(&input, 4)}, again;
    id.code = take_number(&input, 8);
    tl_surface_id_format(id, shown);
    REQUIRE(tl_surface_id_parse(shown, strlen(shown), &again) && again.slot == id.slot && again.code == id.code);
    if (!tl_surface_id_parse((const char *)data, size, &id))
        return;
    char *end = NULL;
    errno = 0;
    uint64_t slot = strtoull(text, &end, 10);
    REQUIRE(*end == '#' && strspn(text, "0123456789#") == size);
    uint64_t code = strtoull(end + 1, &end, 10);
    REQUIRE(end == text + size && id.slot == (errno ? UINT32_MAX : TL_MIN(slot, (uint64_t)UINT32_MAX)));
    REQUIRE(errno || id.code == code);
}

static void check_shown(const char *text, size_t size)
{
    TL_AUTO_BUFFER struct tl_buffer printable = {0};
    TL_AUTO_BUFFER struct tl_buffer valid = {0};
    TL_AUTO_BUFFER struct tl_buffer quoted = {0};
    tl_text_add_printable(&printable, text, size, "\n");
    tl_text_add_valid(&valid, text, size);
    tl_json_add_text(&quoted, text, size);
    require_printable(printable.data, printable.size);

    json_auto_t *parsed = require_json(&quoted);
    json_auto_t *expected = json_stringn(tl_buffer_text(&valid), valid.size);
    REQUIRE(json_equal(parsed, expected));
    size_t cut = tl_utf8_cut(text, size, size / 2);
    REQUIRE(cut <= size / 2 && cut + 3 >= size / 2);
    if (is_utf8(text, size))
        REQUIRE(valid.size == size && memcmp(tl_buffer_text(&valid), text, size) == 0 && is_utf8(text, cut));
}

static void check_escaped_bytes(const char *text)
{
    json_auto_t *escaped = tl_json_escape_bytes(text);
    TL_AUTO_FREE char *back = tl_json_unescape_bytes(escaped);
    REQUIRE(back && strcmp(back, text) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    TL_AUTO_FREE char *text = copy_text(data, size);
    check_name(text);
    check_address(text);
    check_surface(data, size, text);
    check_shown((const char *)data, size);
    check_escaped_bytes(text);
    return 0;
}
