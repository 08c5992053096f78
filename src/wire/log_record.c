#include "wire/log_record.h"

#include <string.h>

#include "wire/json.h"

const char *const tl_level_names[] = {"trace", "debug", "info", "warn", "error", NULL};

int tl_level_from_name(const char *name)
{
    for (int level = 0; tl_level_names[level]; level++)
        if (strcmp(name, tl_level_names[level]) == 0)
            return level;
    return -1;
}

static void add_field(struct tl_buffer *out, const char *start, const char *text)
{
    tl_buffer_add_text(out, start);
    if (text)
        tl_json_add_text(out, text, strlen(text));
    else
        tl_buffer_add_text(out, "null");
}

void tl_log_record_add(struct tl_buffer *out, const struct tl_log_record *record)
{
    tl_buffer_printf(out, "{\"schema_version\":%d,\"host_ts\":%jd", TL_LOG_SCHEMA_VERSION, (intmax_t)record->wall_ns);
    add_field(out, ",\"runtime_id\":", record->runtime_id);
    add_field(out, ",\"stream\":", record->stream);
    add_field(out, ",\"source\":", record->from_python ? "python" : "rust");
    add_field(out, ",\"level\":", tl_level_names[record->level]);
    tl_buffer_add_text(out, ",\"message\":");
    tl_json_add_text(out, record->message, record->message_size);
    add_field(out, ",\"target\":", record->target);
    add_field(out, ",\"processor_id\":", record->node_id);
    add_field(out, ",\"node\":", record->node);
    add_field(out, record->channel ? ",\"intercepted\":true,\"channel\":" : ",\"intercepted\":false,\"channel\":",
              record->channel);
    tl_buffer_add_text(out, ",\"attrs\":");
    if (record->attrs)
        tl_json_add(out, record->attrs);
    else
        tl_buffer_add_text(out, "{}");
    tl_buffer_add_text(out, "}\n");
}

json_t *tl_log_record_parse(const char *line, size_t size)
{
    json_error_t fault;
    json_auto_t *record = json_loadb(line, size, JSON_ALLOW_NUL, &fault);
    // An attribute above INT64_MAX. Rounding every number is better than losing the record.
    if (!record && json_error_code(&fault) == json_error_numeric_overflow) {
        record = json_loadb(line, size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, NULL);
        double time = json_number_value(json_object_get(record, "host_ts"));
        json_object_set_new(record, "host_ts", json_integer(time > 0 && time < 9e18 ? (json_int_t)time : 0));
    }
    return tl_json_get_text(record, "message", NULL) ? json_incref(record) : NULL;
}

int tl_log_record_peek_level(const char *line, size_t size)
{
    static const char start[] = "{\"schema_version\":", key[] = ",\"level\":\"";
    // Inside a text every quote has a backslash before it, so the first match is the key.
    const char *at = size > sizeof start && line[size - 1] == '}' && memcmp(line, start, sizeof start - 1) == 0
                         ? memmem(line, size, key, sizeof key - 1)
                         : NULL;
    for (int level = TL_TRACE; at && level < TL_ERROR; level++)
        if (at[sizeof key - 1] == tl_level_names[level][0])
            return level;
    return TL_ERROR;
}
