#include "base/text.h"

#include <ctype.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <wchar.h>

#include "base/name.h"
#include "base/util.h"

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

uint32_t tl_utf8_next(const char **text, const char *end)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    const char *at = *text;
    uint32_t code = (unsigned char)*at++;
    *text = at;
    if (code < 0x80)
        return code;
    int more = code >= 0xF0 ? 3 : code >= 0xE0 ? 2 : 1;
    if (code < 0xC0 || code > 0xF4 || end - at < more)
        return TL_REPLACEMENT_CHARACTER;
    code &= 0x3Fu >> more;
    for (int i = 0; i < more; i++) {
        if (!is_continuation(at[i]))
            return TL_REPLACEMENT_CHARACTER;
        code = code << 6 | ((unsigned char)at[i] & 0x3F);
    }
    if (code < smallest[more] || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000))
        return TL_REPLACEMENT_CHARACTER;
    *text = at + more;
    return code;
}

size_t tl_utf8_cut(const char *text, size_t size, size_t limit)
{
    if (size <= limit)
        return size;
    for (size_t back = 0; back < 4 && back <= limit; back++)
        if (!is_continuation(text[limit - back]))
            return limit - back;
    return limit;
}

void tl_text_add_valid(struct tl_buffer *out, const char *text, size_t size)
{
    const char *end = text + size, *run = text;
    while (text < end) {
        const char *start = text;
        if (tl_utf8_next(&text, end) != TL_REPLACEMENT_CHARACTER)
            continue;
        tl_buffer_add(out, run, (size_t)(start - run));
        tl_buffer_add_text(out, "\xEF\xBF\xBD");
        run = text;
    }
    tl_buffer_add(out, run, (size_t)(end - run));
}

int tl_text_width(const char *text, size_t size)
{
    int width = 0;
    locale_t utf8 = NULL, former = NULL;
    for (const char *end = text + size; text < end;) {
        uint32_t code = tl_utf8_next(&text, end);
        if (code >= 0x80 && !utf8 && (utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL)))
            former = uselocale(utf8);
        width += code < 0x80 ? 1 : abs(wcwidth((wchar_t)code));
    }
    if (utf8) {
        uselocale(former);
        freelocale(utf8);
    }
    return width;
}

bool tl_is_control(uint32_t code)
{
    bool reorders_or_breaks = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    return code < 0x20 || (code >= 0x7F && code < 0xA0) || reorders_or_breaks;
}

void tl_text_add_printable(struct tl_buffer *out, const char *text, size_t size, const char *line_break)
{
    for (const char *end = text + size; text < end;) {
        const char *start = text;
        uint32_t code = tl_utf8_next(&text, end);
        bool one_byte = text - start == 1;
        if (code == '\n')
            tl_buffer_add_text(out, line_break);
        else if (code == '\t' || !(tl_is_control(code) || (one_byte && code == TL_REPLACEMENT_CHARACTER)))
            tl_buffer_add(out, start, (size_t)(text - start));
        else if (one_byte)
            tl_buffer_printf(out, "\\x%02x", (unsigned char)*start);
        else
            tl_buffer_printf(out, "\\u%04x", code);
    }
}

void tl_text_copy(char *to, size_t room, const char *text)
{
    size_t size = tl_utf8_cut(text, strnlen(text, room), room - 1);
    memmove(to, text, size);
    to[size] = '\0';
}

void tl_base64_add(struct tl_buffer *out, const void *data, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size; at += 3) {
        size_t count = TL_MIN(size - at, (size_t)3);
        unsigned char bytes[3] = {0};
        memcpy(bytes, (const char *)data + at, count);
        uint32_t bits = (uint32_t)bytes[0] << 16 | (uint32_t)bytes[1] << 8 | bytes[2];
        char group[] = "====";
        for (size_t i = 0; i <= count; i++)
            group[i] = digits[bits >> (18 - 6 * i) & 0x3F];
        tl_buffer_add(out, group, 4);
    }
}

char tl_percent_next(const char **text, const char *end)
{
    const char *at = *text;
    bool is_escape = *at == '%' && end - at > 2 && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
    *text += is_escape ? 3 : 1;
    return (char)(is_escape ? strtol((char[]){at[1], at[2], '\0'}, NULL, 16) : *at);
}

void tl_random(void *bytes, size_t size)
{
    while (getrandom(bytes, size, 0) < 0) // only a signal during early boot interrupts so small a request
        continue;
}

void tl_make_id(char id[TL_ID_SIZE], char prefix)
{
    unsigned char bytes[TL_ID_SIZE - 2] = {0};
    tl_random(bytes, sizeof bytes);
    id[0] = prefix;
    for (size_t i = 0; i < sizeof bytes; i++)
        id[i + 1] = "abcdefghijklmnopqrstuvwxyz0123456789"[bytes[i] % 36];
    id[TL_ID_SIZE - 1] = '\0';
}

static size_t edit_distance(const char *a, const char *b)
{
    enum {
        LONGEST = 64
    };
    size_t row[LONGEST + 1], width = strnlen(b, LONGEST), height = strnlen(a, LONGEST);
    for (size_t x = 0; x <= width; x++)
        row[x] = x;
    for (size_t y = 0; y < height; y++) {
        size_t diagonal = row[0]++;
        for (size_t x = 0; x < width; x++) {
            size_t replaced = diagonal + (a[y] != b[x]), gap = TL_MIN(row[x], row[x + 1]) + 1;
            diagonal = row[x + 1];
            row[x + 1] = TL_MIN(replaced, gap);
        }
    }
    return row[width];
}

void tl_choices_add(struct tl_choices *choices, const char *name)
{
    size_t distance = edit_distance(choices->typed, name);
    size_t at = TL_MIN(choices->count, (size_t)TL_CHOICES_SHOWN);
    choices->count++;
    if (tl_name_was(name, choices->typed))
        choices->respelled = choices->respellings++ ? NULL : name;
    for (; at > 0 && choices->distances[at - 1] > distance; at--) {
        if (at == TL_CHOICES_SHOWN)
            continue;
        choices->names[at] = choices->names[at - 1];
        choices->distances[at] = choices->distances[at - 1];
    }
    if (at < TL_CHOICES_SHOWN) {
        choices->names[at] = name;
        choices->distances[at] = distance;
    }
}

const char *tl_choices_text(struct tl_choices *choices)
{
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    for (size_t i = 0; i < choices->count && i < TL_CHOICES_SHOWN; i++)
        tl_buffer_printf(&text, "%s%s", i ? ", " : "", choices->names[i]);
    if (choices->count > TL_CHOICES_SHOWN)
        tl_buffer_printf(&text, " and %zu more", choices->count - TL_CHOICES_SHOWN);
    tl_text_copy(choices->text, sizeof choices->text, choices->count ? tl_buffer_text(&text) : "none");
    return choices->text;
}
