#include "wire/log_files.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"

static bool parse_digits(const char *text, uint64_t *number)
{
    size_t size = strlen(text);
    *number = strtoull(text, NULL, 10);
    return size > 0 && size < 19 && strspn(text, "0123456789") == size;
}

bool tl_log_file_parse(const char *file, struct tl_log_file *parsed)
{
    const size_t size = strlen(file), ending = strlen(".jsonl");
    if (size >= TL_LOG_NAME_SIZE || size <= TL_ID_SIZE + ending || file[0] != 'R' || file[TL_ID_SIZE - 1] != '-' ||
        strcmp(file + size - ending, ".jsonl") != 0)
        return false;
    *parsed = (struct tl_log_file){.part = TL_LOG_LAST_PART};
    memcpy(parsed->file, file, size);
    memcpy(parsed->log, file, size - ending);

    // From the end, since a stream's name may have dashes, dots and digits of its own.
    const char *stream = parsed->log + TL_ID_SIZE;
    char *dash = strrchr(stream, '-');
    if (!dash || dash == stream || dash - stream >= TL_NAME_SIZE)
        return false;
    memcpy(parsed->stream, stream, (size_t)(dash - stream));
    char *dot = strchr(dash, '.');
    if (dot)
        *dot = '\0';
    return parse_digits(dash + 1, &parsed->loaded_ms) && (!dot || parse_digits(dot + 1, &parsed->part));
}

static int compare_age(const void *left, const void *right)
{
    const struct tl_log_file *a = left, *b = right;
    if (a->loaded_ms != b->loaded_ms)
        return a->loaded_ms < b->loaded_ms ? -1 : 1;
    int by_name = strcmp(a->log, b->log);
    return by_name ? by_name : (a->part > b->part) - (a->part < b->part);
}

static int add(struct tl_log_files *files, const struct tl_log_file *file)
{
    bool full = (files->count & (files->count - 1)) == 0; // the room is always a power of two
    if (full) {
        struct tl_log_file *items = reallocarray(files->items, files->count ? 2 * files->count : 1, sizeof *items);
        if (!items)
            return -1;
        files->items = items;
    }
    files->items[files->count++] = *file;
    return 0;
}

int tl_log_files_list(const char *folder, const char *stream, struct tl_log_files *files, struct tl_error *err)
{
    *files = (struct tl_log_files){0};
    DIR *listing = opendir(folder);
    if (!listing)
        return errno == ENOENT ? 0 : tl_fail_errno(err, "cannot list the logs in %s", folder);

    int result = 0;
    for (struct dirent *entry; result == 0 && (entry = readdir(listing));) {
        struct tl_log_file file;
        struct stat status;
        if (!tl_log_file_parse(entry->d_name, &file) || (stream && strcmp(file.stream, stream) != 0) ||
            fstatat(dirfd(listing), entry->d_name, &status, 0) < 0)
            continue;
        file.size = (uint64_t)status.st_size;
        file.inode = status.st_ino;
        result = add(files, &file) < 0 ? tl_fail_errno(err, "cannot list the logs in %s", folder) : 0;
    }
    closedir(listing);
    if (files->count)
        qsort(files->items, files->count, sizeof *files->items, compare_age);
    return result;
}

void tl_log_files_free(struct tl_log_files *files)
{
    free(files->items);
    *files = (struct tl_log_files){0};
}
