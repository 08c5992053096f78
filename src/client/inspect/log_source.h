// Which log files `logs` was asked for.
#pragma once

#include <limits.h>

#include "client/call.h"
#include "wire/log_files.h"

// One of: a file; one load's files in `folder`; or a stream's files there, beginning with its latest load.
struct tl_log_source {
    char folder[PATH_MAX];
    char file[PATH_MAX];
    char log[TL_LOG_NAME_SIZE];
    char stream[TL_NAME_SIZE];
    char current[TL_LOG_NAME_SIZE]; // the stream's latest load, where the runtime named it
    bool is_in_runtime;
};

// By the call's `stream` or `name`.
int tl_log_source_find(const struct tl_call *call, struct tl_log_source *source, struct tl_error *err);

// Its files in `folder`, oldest first, as they were at one moment even if they are being rotated.
int tl_log_source_list(const struct tl_log_source *source, struct tl_log_files *files, struct tl_error *err);

// The logs of the project in the current folder, newest first: `{"logs": [{name, stream, loaded_ms, bytes}]}`.
json_t *tl_log_catalogue(struct tl_error *err);
