#include "runtime/log/log_sink.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/paths.h"
#include "base/util.h"

// Part 0 is the file being written.
static void path_of(const struct tl_log_sink *sink, uint64_t part, char path[PATH_MAX])
{
    if (!sink->stream[0])
        snprintf(path, PATH_MAX, "%s/" TL_RUNTIME_LOG_FILE "%s", sink->folder, part ? ".old" : "");
    else if (part)
        snprintf(path, PATH_MAX, "%s/" TL_LOG_FOLDER "/%s.%ju.jsonl", sink->folder, sink->name, (uintmax_t)part);
    else
        snprintf(path, PATH_MAX, "%s/" TL_LOG_FOLDER "/%s.jsonl", sink->folder, sink->name);
}

// Deletes the stream's oldest files until a whole new one fits.
static void make_room(struct tl_log_sink *sink, int project)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" TL_LOG_FOLDER, sink->folder);
    TL_AUTO_LOG_FILES struct tl_log_files files = {0};
    if (tl_log_files_list(path, sink->stream, &files, NULL) < 0)
        return;
    uint64_t total = sink->rotate_at;
    for (size_t i = 0; i < files.count; i++)
        total += files.items[i].size;
    for (size_t i = 0; i < files.count && total > sink->keep_at_most; i++) {
        snprintf(path, sizeof path, TL_LOG_FOLDER "/%s", files.items[i].file);
        sink->deleted_bytes += unlinkat(project, path, 0) == 0 ? files.items[i].size : 0;
        total -= files.items[i].size;
    }
}

// Whatever fails here shows when the file is opened. A project that was deleted is not made again.
static void prepare_project(struct tl_log_sink *sink)
{
    TL_AUTO_CLOSE int project = open(sink->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (project < 0)
        return;
    mkdirat(project, ".streamlib", 0777);
    mkdirat(project, TL_LOG_FOLDER, 0777);
    TL_AUTO_CLOSE int ignore = openat(project, ".streamlib/.gitignore", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (ignore >= 0 && tl_write_all(ignore, "*\n", 2) < 0)
        unlinkat(project, ".streamlib/.gitignore", 0);
    make_room(sink, project);
}

static int open_file(struct tl_log_sink *sink, struct tl_error *err)
{
    // Someone may have deleted the file, or cut it short.
    struct stat status;
    if (sink->fd < 0 || fstat(sink->fd, &status) < 0 || !status.st_nlink) {
        char path[PATH_MAX];
        path_of(sink, 0, path);
        tl_close(&sink->fd);
        if (sink->stream[0])
            prepare_project(sink);
        sink->fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
        if (sink->fd < 0 || fstat(sink->fd, &status) < 0)
            return tl_fail_errno(err, "cannot open %s", path);
    }
    sink->size = (uint64_t)status.st_size;
    return 0;
}

static int rotate(struct tl_log_sink *sink, struct tl_error *err)
{
    char from[PATH_MAX], to[PATH_MAX];
    path_of(sink, 0, from);
    path_of(sink, sink->parts + 1, to);
    if (rename(from, to) < 0 && errno != ENOENT)
        return tl_fail_errno(err, "cannot rotate %s", from);
    sink->parts++;
    tl_close(&sink->fd);
    return open_file(sink, err);
}

// How much of `lines` is whole lines within `limit` bytes.
static size_t whole_lines(const char *lines, size_t limit)
{
    const char *last = memrchr(lines, '\n', limit);
    return last ? (size_t)(last + 1 - lines) : 0;
}

static size_t append(struct tl_log_sink *sink, const char *lines, size_t size, struct tl_error *err)
{
    if (tl_write_all(sink->fd, lines, size) < 0) {
        char path[PATH_MAX];
        path_of(sink, 0, path);
        tl_fail_errno(err, "cannot write %s", path);
        // A full disk may have taken part of a line.
        uint64_t end = (uint64_t)lseek(sink->fd, 0, SEEK_END);
        size = end > sink->size ? whole_lines(lines, TL_MIN(end - sink->size, size)) : 0;
        if (ftruncate(sink->fd, (off_t)(sink->size + size)) < 0)
            tl_fail_errno(err, "cannot write %s, nor remove its last part of a line", path);
    }
    sink->size += size;
    return size;
}

size_t tl_log_sink_write(struct tl_log_sink *sink, const char *lines, size_t size, struct tl_error *err)
{
    size_t done = 0;
    int state = open_file(sink, err);
    while (state == 0 && done < size) {
        uint64_t room = sink->rotate_at - TL_MIN(sink->size, sink->rotate_at);
        size_t part = whole_lines(lines + done, TL_MIN(size - done, room));
        if (!part && sink->size) {
            state = rotate(sink, err);
            continue;
        }
        part = part ? part : size - done;
        size_t written = append(sink, lines + done, part, err);
        done += written;
        state = written == part ? 0 : -1;
    }
    return done;
}
