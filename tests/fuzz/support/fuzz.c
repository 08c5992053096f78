#include "fuzz.h"

#include <stdio.h>

#include "base/name.h"
#include "wire/json.h"

void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
    abort();
}

uint64_t take_number(struct input *input, size_t bytes)
{
    uint64_t number = 0;
    for (size_t i = 0; i < bytes && input->size; i++, input->size--)
        number |= (uint64_t)*input->data++ << 8 * i;
    return number;
}

char *copy_text(const void *data, size_t size)
{
    char *text = calloc(size + 1, 1);
    REQUIRE(text);
    return size ? memcpy(text, data, size) : text;
}

json_t *parse_json(const void *data, size_t size)
{
    return json_loadb(data, size, JSON_ALLOW_NUL | JSON_DECODE_ANY, NULL);
}

// Jansson is the judge, not our own decoder.
bool is_utf8(const char *text, size_t size)
{
    json_auto_t *value = json_stringn(size ? text : "", size);
    return value != NULL;
}

void require_printable(const char *text, size_t size)
{
    const unsigned char *bytes = (const unsigned char *)text;
    REQUIRE(is_utf8(text, size));
    for (size_t i = 0; i < size; i++) {
        REQUIRE((bytes[i] >= ' ' && bytes[i] != 0x7F) || bytes[i] == '\t' || bytes[i] == '\n');
        REQUIRE(bytes[i] != 0xC2 || bytes[i + 1] >= 0xA0);
    }
}

json_t *require_json(const struct tl_buffer *text)
{
    require_printable(text->data, text->size);
    json_t *value = parse_json(text->data, text->size);
    if (!value)
        value = json_loadb(text->data, text->size, JSON_ALLOW_NUL | JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
    REQUIRE(value);
    return value;
}

void require_round_trip(const json_t *value)
{
    TL_AUTO_BUFFER struct tl_buffer line = {0};
    TL_AUTO_BUFFER struct tl_buffer indented = {0};
    tl_json_add(&line, value);
    tl_json_add_indented(&indented, value);
    json_auto_t *from_line = require_json(&line);
    json_auto_t *from_indented = require_json(&indented);
    REQUIRE(!memchr(line.data, '\n', line.size));
    REQUIRE(json_equal(from_line, value) && json_equal(from_indented, value));
}

void require_name(const char *name)
{
    size_t size = strlen(name);
    REQUIRE(size > 0 && size < TL_NAME_SIZE);
    require_printable(name, size);
    for (const char *at = name; *at; at++)
        REQUIRE((unsigned char)*at >= 0x80 || strchr("abcdefghijklmnopqrstuvwxyz0123456789_-.~", *at));
}
