#include "cli/render/log_format.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <tatolab/clock.h>

#include "base/text.h"
#include "cli/render/output.h"
#include "wire/json.h"
#include "wire/log_record.h"

#define NEXT_LINE "\n    "
#define PLAIN "\033[0m"
#define FAINT "\033[2m"
#define BOLD "\033[1m"

static void set_style(const char *style)
{
    static int has_colour = -1;
    if (has_colour < 0)
        has_colour = tl_has_colour(STDOUT_FILENO);
    if (has_colour)
        tl_out_text(style);
}

static void print_styled(const char *style, const char *text, const char *after)
{
    set_style(style);
    tl_out_printable(text);
    set_style(PLAIN);
    tl_out_text(after);
}

void tl_format_time(time_t seconds, bool with_date, char text[TL_TIME_TEXT_SIZE])
{
    struct tm local = {0};
    localtime_r(&seconds, &local);
    strftime(text, TL_TIME_TEXT_SIZE, with_date ? "%F %T" : "%T", &local);
}

static void print_start(const json_t *record, bool with_date)
{
    static const char *const colours[] = {FAINT, "\033[34m", "\033[32m", "\033[33m", "\033[1;31m"};
    char seconds[TL_TIME_TEXT_SIZE], time[TL_TIME_TEXT_SIZE + 8];
    int64_t time_ns = tl_json_get_int(record, "host_ts", 0);
    tl_format_time(time_ns / TL_SECOND, with_date, seconds);
    snprintf(time, sizeof time, "%s.%03d", seconds, abs((int)(time_ns % TL_SECOND / TL_MILLISECOND)));
    print_styled(FAINT, time, " ");

    const char *level = tl_json_get_text(record, "level", "-");
    int rank = tl_level_from_name(level);
    print_styled(rank < 0 ? PLAIN : colours[rank], level, strlen(level) < strlen("error") ? "  " : " ");
    print_styled(BOLD, tl_json_get_text(record, "node", "runtime"), ": ");
}

static bool is_one_word(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && *text && strcspn(text, " \t\n\"=") == json_string_length(value);
}

static void print_attributes(const json_t *attrs)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)attrs, key, value) {
        tl_out_text(" ");
        print_styled(FAINT, key, "=");
        if (is_one_word(value))
            tl_out_printable(json_string_value(value));
        else
            tl_json_add(tl_out(), value);
    }
}

void tl_print_record_text(const json_t *record, bool with_date)
{
    const char *message = tl_json_get_text(record, "message", "");
    size_t size = json_string_length(json_object_get(record, "message"));
    while (size && message[size - 1] == '\n')
        size--;
    const char *line_end = memchr(message, '\n', size);
    size_t first = line_end ? (size_t)(line_end - message) : size;

    print_start(record, with_date);
    tl_text_add_printable(tl_out(), message, first, "");
    print_attributes(json_object_get(record, "attrs"));
    tl_text_add_printable(tl_out(), message + first, size - first, NEXT_LINE);
    tl_out_text("\n");
}
