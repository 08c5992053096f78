// Records for the stream's log, copied by the call. Any thread. A flood is dropped and counted, rather than waited for.
#ifndef TATOLAB_LOG_H
#define TATOLAB_LOG_H

#include <stddef.h>

#include "api.h"
#include "bag.h"

struct tl_context;

enum tl_level {
    TL_TRACE,
    TL_DEBUG,
    TL_INFO,
    TL_WARN,
    TL_ERROR,
};

struct tl_log_entry {
    enum tl_level level;
    const char *message; // cut at 32 KiB, with a note that says so
    size_t message_size;
    const char *target;         // the logging module; NULL for the node itself
    const struct tl_bag *attrs; // a map, or NULL; past 64 KiB it is replaced by a note
};

TL_API void tl_log_write(struct tl_context *ctx, const struct tl_log_entry *entry);

TL_API void tl_log(struct tl_context *ctx, enum tl_level level, const char *format, ...) TL_PRINTF(3, 4);

#endif
