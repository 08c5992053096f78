#include "mcp/abridge.h"

#include <string.h>

#include "base/text.h"
#include "base/util.h"
#include "wire/json.h"

struct limits {
    size_t text_bytes, members, depth;
};

// Tried in turn. The runtime's own maps have few enough keys to survive each.
static const struct limits ladder[] = {{16384, 1024, 32}, {4096, 256, 16}, {1536, 64, 8}, {512, 32, 6},
                                       {256, 16, 4},      {128, 16, 2},    {80, 16, 1}};

size_t tl_mcp_size(const json_t *value)
{
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    tl_json_add(&text, value);
    return text.size;
}

// The middle goes, since a traceback ends with its cause.
static json_t *cut_text(const char *text, size_t size, size_t limit)
{
    size_t head = tl_utf8_cut(text, size, limit / 2), tail = tl_utf8_cut(text, size, size - limit / 2);
    TL_AUTO_BUFFER struct tl_buffer out = {0};
    tl_buffer_add(&out, text, head);
    tl_buffer_printf(&out, "… (%zu more bytes) …", tail - head);
    tl_buffer_add(&out, text + tail, size - tail);
    return tl_json_text_n(tl_buffer_text(&out), out.size);
}

static json_t *cut(json_t *value, struct limits limits)
{
    if (json_string_length(value) > limits.text_bytes + 32)
        return cut_text(json_string_value(value), json_string_length(value), limits.text_bytes);
    size_t count = json_array_size(value) + json_object_size(value), kept = 0;
    if (!count)
        return json_incref(value);
    size_t room = limits.depth ? TL_MIN(count, limits.members) : 0;
    limits.depth -= limits.depth > 0;
    json_t *copy = json_is_array(value) ? json_array() : json_object(), *member = NULL;
    const char *key = NULL;
    json_object_foreach(value, key, member)
        if (kept < room && strlen(key) <= limits.text_bytes)
            kept += json_object_set_new_nocheck(copy, key, cut(member, limits)) == 0;
    for (; json_is_array(value) && kept < room; kept++)
        json_array_append_new(copy, cut(json_array_get(value, kept), limits));
    if (kept < count && json_is_array(value))
        json_array_append_new(copy, json_sprintf("… (%zu more items)", count - kept));
    else if (kept < count)
        json_object_set_new(copy, "…", json_sprintf("%zu more keys", count - kept));
    return copy;
}

json_t *tl_mcp_abridge(json_t *value, size_t bytes, bool *was_cut)
{
    json_t *shorter = json_incref(value);
    for (size_t i = 0; i < TL_LENGTH(ladder) && tl_mcp_size(shorter) > bytes; i++) {
        json_decref(shorter);
        shorter = cut(value, ladder[i]);
    }
    *was_cut |= value && !json_equal(shorter, value);
    return shorter;
}

static size_t keep(json_t *list, size_t bytes, bool from_end)
{
    size_t count = json_array_size(list), kept = 0;
    for (size_t used = 0; kept < count; kept++) {
        used += tl_mcp_size(json_array_get(list, from_end ? count - 1 - kept : kept)) + 1;
        if (used > bytes)
            break;
    }
    for (size_t left = count; left > kept; left--)
        json_array_remove(list, from_end ? 0 : left - 1);
    return count - kept;
}

size_t tl_mcp_keep_first(json_t *list, size_t bytes)
{
    return keep(list, bytes, false);
}

size_t tl_mcp_keep_last(json_t *list, size_t bytes)
{
    return keep(list, bytes, true);
}
