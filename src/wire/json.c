#include "wire/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/heap.h"
#include "base/text.h"
#include "base/util.h"

// Starts a string that stands for the number in its other bytes. No valid UTF-8 has this byte.
#define BIG_NUMBER_MARK '\xFF'
#define ON_ONE_LINE (-1)

json_t *tl_json_text_n(const char *text, size_t size)
{
    json_t *value = json_stringn(size ? text : "", size);
    if (value)
        return value;
    TL_AUTO_BUFFER struct tl_buffer valid = {0};
    tl_text_add_valid(&valid, text, size);
    return valid.failed ? NULL : json_stringn(valid.data, valid.size);
}

json_t *tl_json_text(const char *text)
{
    return tl_json_text_n(text, strlen(text));
}

json_t *tl_json_real(double value)
{
    if (isfinite(value))
        return json_real(value);
    return json_string(isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity");
}

json_t *tl_json_unsigned(uint64_t value)
{
    if (value <= INT64_MAX)
        return json_integer((json_int_t)value);
    char text[32];
    snprintf(text, sizeof text, "%c%" PRIu64, BIG_NUMBER_MARK, value);
    return json_string_nocheck(text);
}

const char *tl_json_get_text(const json_t *object, const char *key, const char *fallback)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : fallback;
}

int64_t tl_json_get_int(const json_t *object, const char *key, int64_t fallback)
{
    const json_t *value = json_object_get(object, key);
    return json_is_integer(value) ? json_integer_value(value) : fallback;
}

bool tl_json_get_bool(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_true(value);
}

json_t *tl_json_copy_members(json_t *to, const json_t *from, const char *const *keys)
{
    for (; *keys; keys++)
        json_object_set(to, *keys, json_object_get(from, *keys));
    return to;
}

static void add_escape(struct tl_buffer *out, uint32_t code)
{
    static const char plain[] = "\"\\\n\r\t", escaped[] = "\"\\nrt";
    const char *known = code && code < 0x80 ? strchr(plain, (int)code) : NULL;
    char text[16];
    if (known)
        snprintf(text, sizeof text, "\\%c", escaped[known - plain]);
    else
        snprintf(text, sizeof text, "\\u%04x", code);
    tl_buffer_add_text(out, text);
}

void tl_json_add_text(struct tl_buffer *out, const char *text, size_t size)
{
    const char *end = text + size, *run = text;
    tl_buffer_add(out, "\"", 1);
    while (text < end) {
        if (*text >= ' ' && *text < 0x7F && *text != '"' && *text != '\\') {
            text++;
            continue;
        }
        const char *start = text;
        uint32_t code = tl_utf8_next(&text, end);
        if (code >= 0x80 && code != TL_REPLACEMENT_CHARACTER && !tl_is_control(code))
            continue;
        tl_buffer_add(out, run, (size_t)(start - run));
        add_escape(out, code);
        run = text;
    }
    tl_buffer_add(out, run, (size_t)(end - run));
    tl_buffer_add(out, "\"", 1);
}

// The fewest digits that read back as the same number.
static void add_real(struct tl_buffer *out, double value)
{
    char text[40];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    tl_buffer_add_text(out, text);
    if (!strpbrk(text, ".e"))
        tl_buffer_add_text(out, ".0");
}

static void add_integer(struct tl_buffer *out, json_int_t value)
{
    char text[32];
    tl_buffer_add(out, text, (size_t)snprintf(text, sizeof text, "%" JSON_INTEGER_FORMAT, value));
}

// With a secret hidden in it, it is text.
static void add_big_number(struct tl_buffer *out, const char *digits)
{
    if (digits[strspn(digits, "0123456789")])
        tl_json_add_text(out, digits, strlen(digits));
    else
        tl_buffer_add_text(out, digits);
}

static void add_line_break(struct tl_buffer *out, int depth)
{
    if (depth == ON_ONE_LINE)
        return;
    tl_buffer_add(out, "\n", 1);
    for (int i = 0; i < depth; i++)
        tl_buffer_add(out, "  ", 2);
}

static void add_value(struct tl_buffer *out, const json_t *value, int depth);

static void add_item(struct tl_buffer *out, size_t index, const char *key, const json_t *value, int depth)
{
    int inner = depth == ON_ONE_LINE ? depth : depth + 1;
    if (index)
        tl_buffer_add(out, ",", 1);
    add_line_break(out, inner);
    if (key) {
        tl_json_add_text(out, key, strlen(key));
        tl_buffer_add_text(out, depth == ON_ONE_LINE ? ":" : ": ");
    }
    add_value(out, value, inner);
}

static void add_container(struct tl_buffer *out, const json_t *container, int depth)
{
    const char *brackets = json_is_object(container) ? "{}" : "[]", *key = NULL;
    json_t *value = NULL;
    size_t count = 0;
    tl_buffer_add(out, brackets, 1);
    json_object_foreach((json_t *)container, key, value)
        add_item(out, count++, key, value, depth);
    for (; count < json_array_size(container); count++)
        add_item(out, count, NULL, json_array_get(container, count), depth);
    if (count)
        add_line_break(out, depth);
    tl_buffer_add(out, brackets + 1, 1);
}

static void add_value(struct tl_buffer *out, const json_t *value, int depth)
{
    const char *text = json_string_value(value);
    if (text && *text == BIG_NUMBER_MARK)
        add_big_number(out, text + 1);
    else if (text)
        tl_json_add_text(out, text, json_string_length(value));
    else if (json_is_integer(value))
        add_integer(out, json_integer_value(value));
    else if (json_is_real(value))
        add_real(out, json_real_value(value));
    else if (json_is_object(value) || json_is_array(value))
        add_container(out, value, depth);
    else
        tl_buffer_add_text(out, json_is_true(value) ? "true" : json_is_false(value) ? "false" : "null");
}

void tl_json_add(struct tl_buffer *out, const json_t *value)
{
    add_value(out, value, ON_ONE_LINE);
}

void tl_json_add_indented(struct tl_buffer *out, const json_t *value)
{
    add_value(out, value, 0);
}

json_t *tl_json_escape_bytes(const char *text)
{
    TL_AUTO_BUFFER struct tl_buffer out = {0};
    for (; *text; text++) {
        if (*text == '%' || (unsigned char)*text >= 0x80)
            tl_buffer_printf(&out, "%%%02X", (unsigned char)*text);
        else
            tl_buffer_add(&out, text, 1);
    }
    return out.failed ? NULL : json_string(tl_buffer_text(&out));
}

char *tl_json_unescape_bytes(const json_t *value)
{
    char *text = json_is_string(value) ? tl_strdup(json_string_value(value)) : NULL;
    if (!text)
        return NULL;
    char *to = text;
    for (const char *at = text, *end = text + strlen(text); at < end;)
        *to++ = tl_percent_next(&at, end);
    *to = '\0';
    return text;
}

json_t *tl_json_find_named(const json_t *list, struct tl_choices *choices)
{
    json_t *item = NULL, *respelled = NULL;
    size_t i = 0;
    json_array_foreach(list, i, item) {
        const char *name = tl_json_get_text(item, "name", "");
        if (strcmp(name, choices->typed) == 0)
            return item;
        tl_choices_add(choices, name);
        respelled = choices->respelled == name ? item : respelled;
    }
    return choices->respelled ? respelled : NULL;
}
