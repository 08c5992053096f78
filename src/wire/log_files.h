// The files in a project's log folder.
//
// A load's log is `<runtime id>-<stream>-<load time, ms>.jsonl`. When that is full it is renamed to `….1.jsonl`, then
// `….2.jsonl`, and a new one is begun, so the file without a number is always the last.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <tatolab/error.h>

#include "base/name.h"

#define TL_LOG_NAME_SIZE 160
#define TL_LOG_LAST_PART UINT64_MAX

struct tl_log_file {
    char file[TL_LOG_NAME_SIZE];
    char log[TL_LOG_NAME_SIZE]; // what the parts of one load share: `file` less its number and `.jsonl`
    char stream[TL_NAME_SIZE];
    uint64_t loaded_ms;
    uint64_t part; // TL_LOG_LAST_PART for the file without a number
    uint64_t size;
    uint64_t inode;
};

// Fills all but `size` and `inode`. False when `file` is not such a name.
bool tl_log_file_parse(const char *file, struct tl_log_file *parsed);

struct tl_log_files {
    struct tl_log_file *items;
    size_t count;
};

// The files of `stream`, or of every stream for NULL, oldest first. A folder that is not there has none.
int tl_log_files_list(const char *folder, const char *stream, struct tl_log_files *files, struct tl_error *err);
void tl_log_files_free(struct tl_log_files *files);

#define TL_AUTO_LOG_FILES __attribute__((cleanup(tl_log_files_free)))
