// A log record: as a node sends it, and as a line of a log file.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>
#include <tatolab/log.h>

#include "base/buffer.h"
#include "base/util.h"

#define TL_LOG_SCHEMA_VERSION 1

#define TL_LOG_MAX_TARGET ((size_t)256)
#define TL_LOG_MAX_MESSAGE (32 * TL_KIB)
#define TL_LOG_MAX_ATTRS (64 * TL_KIB)
#define TL_LOG_MAX_PACKET (100 * TL_KIB)

// Followed by the target, the message, and for the rest of the packet the attributes.
struct tl_log_packet {
    int64_t time_ns;
    uint32_t message_size;
    uint16_t target_size;
    uint8_t level;
    uint8_t from_library; // logged by libtatolab, not by the node
};

// Pointers are borrowed. All but `message`, `stream` and `runtime_id` may be NULL.
struct tl_log_record {
    int64_t wall_ns;
    const char *runtime_id;
    const char *stream;
    bool from_python;
    enum tl_level level;
    const char *message;
    size_t message_size;
    const char *target;
    const char *node_id;
    const char *node;
    const char *channel; // "fd1" or "fd2", for a line that was intercepted
    const json_t *attrs;
};

// Appends the record's line.
void tl_log_record_add(struct tl_buffer *out, const struct tl_log_record *record);

// The record on a line of a log file, or NULL when it is not one.
json_t *tl_log_record_parse(const char *line, size_t size);

// "trace" to "error", then NULL.
extern const char *const tl_level_names[];
// The level with that name, or -1.
int tl_level_from_name(const char *name);
// A line's level, without parsing it. For a line in another layout it is TL_ERROR, which passes every filter.
int tl_log_record_peek_level(const char *line, size_t size);
