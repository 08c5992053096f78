#include "client/inspect/log_walk.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"

// File systems round a file's time, some to 2 s.
#define TIME_SLACK_SECONDS 3
#define NEW_ENTRY (IN_CREATE | IN_MOVED_TO)

void tl_log_walk_close(struct tl_log_walk *walk)
{
    tl_log_lines_close(&walk->lines);
    tl_log_lines_close(&walk->earlier);
    tl_log_files_free(&walk->files);
}

static bool is_same(const struct tl_log_file *a, const struct tl_log_file *b)
{
    return a->inode == b->inode && strcmp(a->log, b->log) == 0;
}

static off_t size_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? status.st_size : 0;
}

static bool is_too_old(const struct tl_log_walk *walk)
{
    struct stat status;
    return walk->since_ns && fstat(walk->lines.fd, &status) == 0 &&
           status.st_mtime + TIME_SLACK_SECONDS < walk->since_ns / TL_SECOND;
}

// Returns 1, or 0 when the file is no longer what was listed.
static int enter(struct tl_log_walk *walk, size_t index, struct tl_error *err)
{
    const struct tl_log_file *file = &walk->files.items[index];
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", walk->source->folder, file->file);
    struct stat status;
    TL_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || fstat(fd, &status) < 0)
        return errno == ENOENT ? 0 : tl_fail_errno(err, "cannot read %s", path);
    if (status.st_ino != file->inode)
        return 0;

    tl_log_lines_close(&walk->lines);
    walk->lines.fd = tl_take_fd(&fd);
    walk->file = *file;
    bool has_part_before = index > 0 && strcmp(file[-1].log, file->log) == 0;
    walk->part_before = file->part != TL_LOG_LAST_PART ? file->part : has_part_before ? file[-1].part : 0;
    return 1;
}

static size_t find_first(const struct tl_log_walk *walk)
{
    const struct tl_log_files *files = &walk->files;
    if (walk->since_ns || !files->count)
        return 0;
    // The runtime knows best: the clock that named the files may have been set back.
    const char *wanted[] = {walk->source->current, files->items[files->count - 1].log};
    for (size_t choice = 0; choice < TL_LENGTH(wanted); choice++)
        for (size_t i = 0; i < files->count; i++)
            if (strcmp(files->items[i].log, wanted[choice]) == 0)
                return i;
    return 0;
}

static size_t find_last(const struct tl_log_walk *walk)
{
    const struct tl_log_file *items = walk->files.items;
    size_t last = walk->first;
    while (last + 1 < walk->files.count && (walk->since_ns || strcmp(items[last + 1].log, items[last].log) == 0))
        last++;
    return last;
}

int tl_log_walk_start(struct tl_log_walk *walk, struct tl_error *err)
{
    tl_log_walk_close(walk);
    if (*walk->source->file) {
        walk->lines.fd = open(walk->source->file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (walk->lines.fd < 0)
            return tl_fail_errno(err, "cannot read %s", walk->source->file);
        walk->last.size = (uint64_t)size_of(walk->lines.fd);
        return 0;
    }
    int status = 0;
    while (status == 0 && (status = tl_log_source_list(walk->source, &walk->files, err)) == 0 && walk->files.count) {
        walk->first = find_first(walk);
        walk->last = walk->files.items[find_last(walk)];
        status = enter(walk, walk->first, err);
    }
    return TL_MIN(status, 0);
}

int tl_log_walk_back(struct tl_log_walk *walk, struct tl_line_visitor visitor, struct tl_error *err)
{
    if (!walk->files.count) {
        int status = tl_log_lines_read_back(&walk->lines, (off_t)walk->last.size, walk->cancel_fd, visitor, err);
        return TL_MIN(status, 0);
    }
    size_t index = find_last(walk);
    int status = 0;
    while (status == 0 && (status = enter(walk, index, err)) == 0) {
        // The newest file was rotated just now.
        if (tl_log_walk_start(walk, err) < 0)
            return -1;
        if (!walk->files.count)
            return 0;
        index = find_last(walk);
    }
    while (status > 0 && !is_too_old(walk)) {
        status = tl_log_lines_read_back(&walk->lines, (off_t)walk->file.size, walk->cancel_fd, visitor, err);
        if (status != 0 || index == walk->first)
            break;
        status = enter(walk, --index, err);
    }
    return TL_MIN(status, 0);
}

static int pass_over(void *stop, const char *line, size_t size, bool is_whole, struct tl_error *err)
{
    (void)line, (void)size, (void)is_whole, (void)err;
    return *(bool *)stop;
}

// Back to the last line and over it, so that one that is half written is still read whole.
int tl_log_walk_skip(struct tl_log_walk *walk, struct tl_error *err)
{
    int status = tl_log_walk_back(walk, (struct tl_line_visitor){pass_over, &(bool){true}}, err);
    off_t end = (off_t)(walk->files.count ? walk->file.size : walk->last.size);
    struct tl_line_visitor onwards = {pass_over, &(bool){false}};
    return status < 0 ? status : tl_log_lines_read(&walk->lines, end, walk->cancel_fd, onwards, err);
}

static bool comes_later(const struct tl_log_walk *walk, const struct tl_log_file *file)
{
    if (file->loaded_ms != walk->file.loaded_ms)
        return file->loaded_ms > walk->file.loaded_ms;
    int by_name = strcmp(file->log, walk->file.log);
    return by_name ? by_name > 0 : file->part > walk->part_before;
}

// The file after the open one in the listing, or their count.
static size_t find_next(const struct tl_log_walk *walk)
{
    const struct tl_log_files *files = &walk->files;
    for (size_t i = 0; i < files->count; i++)
        if (is_same(&files->items[i], &walk->file))
            return i + 1;
    // It has been deleted, or none is open yet.
    size_t next = 0;
    while (next < files->count && !comes_later(walk, &files->items[next]))
        next++;
    return next;
}

static int catch_up(struct tl_log_walk *walk, struct tl_log_lines *lines, struct tl_line_visitor visitor,
                    struct tl_error *err)
{
    off_t size = size_of(lines->fd);
    // The runtime takes back half a line that a full disk left; a user may empty the file.
    if (size < lines->offset) {
        off_t line_start = lines->offset - (off_t)lines->rest.size;
        lines->offset = size >= line_start ? line_start : 0;
        tl_buffer_clear(&lines->rest);
    }
    if (lines == &walk->lines && lines->offset == 0 && is_too_old(walk))
        lines->offset = size;
    return tl_log_lines_read(lines, size, walk->cancel_fd, visitor, err);
}

static int leave(struct tl_log_walk *walk, bool is_last_of_load, struct tl_line_visitor visitor, struct tl_error *err)
{
    int status = catch_up(walk, &walk->lines, visitor, err);
    if (status != 0 || walk->lines.fd < 0)
        return status;
    if (!is_last_of_load)
        return tl_log_lines_flush(&walk->lines, visitor, err);
    tl_log_lines_close(&walk->earlier);
    walk->earlier = walk->lines;
    walk->lines = (struct tl_log_lines){.fd = -1};
    return 0;
}

// Reads the open file out and opens the one after it, if the listing has one. `*moved` says whether it did.
static int advance(struct tl_log_walk *walk, bool *moved, struct tl_line_visitor visitor, struct tl_error *err)
{
    *moved = false;
    for (size_t next; (next = find_next(walk)) < walk->files.count;) {
        int status = leave(walk, strcmp(walk->files.items[next].log, walk->file.log) != 0, visitor, err);
        if (status != 0)
            return status;
        status = enter(walk, next, err);
        *moved = status > 0;
        if (status != 0)
            return TL_MIN(status, 0);
        if (tl_log_source_list(walk->source, &walk->files, err) < 0)
            return -1;
    }
    return 0;
}

int tl_log_walk_read(struct tl_log_walk *walk, struct tl_line_visitor visitor, struct tl_error *err)
{
    int status = 0;
    for (bool moved = true; status == 0 && moved && !is_same(&walk->file, &walk->last);) {
        status = advance(walk, &moved, visitor, err);
        if (status == 0)
            status = tl_log_lines_flush(&walk->earlier, visitor, err);
    }
    off_t end = is_same(&walk->file, &walk->last) ? (off_t)walk->last.size : size_of(walk->lines.fd);
    if (status == 0)
        status = tl_log_lines_read(&walk->lines, end, walk->cancel_fd, visitor, err);
    return status != 0 ? status : tl_log_lines_flush(&walk->lines, visitor, err);
}

// Also the two folders above, so that it sees a log folder that is made later, or deleted and made again.
static int watch(int inotify, const struct tl_log_source *source, struct tl_error *err)
{
    for (int levels = *source->file ? 0 : 2; levels > 0; levels--) {
        char path[PATH_MAX];
        memcpy(path, source->folder, sizeof path);
        inotify_add_watch(inotify, levels == 2 ? dirname(dirname(path)) : dirname(path), NEW_ENTRY);
    }
    const char *watched = *source->file ? source->file : source->folder;
    if (inotify_add_watch(inotify, watched, NEW_ENTRY | IN_MODIFY) >= 0 || errno == ENOENT)
        return 0;
    if (errno == ENOSPC)
        return tl_fail(err, "cannot follow %s: raise the system's fs.inotify.max_user_watches", watched);
    return tl_fail_errno(err, "cannot follow %s", watched);
}

// Sleeps until something is written. `*has_new_files` says whether that may be more than the open files.
static int await_change(int inotify, int cancel_fd, bool *has_new_files, struct tl_error *err)
{
    int status = tl_wait(cancel_fd, &(struct pollfd){.fd = inotify, .events = POLLIN}, 1, TL_FOREVER, err);
    char events[16 * TL_KIB] __attribute__((aligned(__alignof__(struct inotify_event))));
    ssize_t size = status < 0 ? 0 : read(inotify, events, sizeof events);
    *has_new_files = false;
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const void *)(events + at);
        *has_new_files |= !(event->mask & IN_MODIFY);
        at += (ssize_t)(sizeof *event + event->len);
    }
    return TL_MIN(status, 0);
}

static int look_for_files(struct tl_log_walk *walk, int inotify, struct tl_line_visitor visitor, struct tl_error *err)
{
    int status = watch(inotify, walk->source, err);
    if (status < 0 || *walk->source->file)
        return status;
    status = tl_log_source_list(walk->source, &walk->files, err);
    for (bool moved = true; status == 0 && moved;)
        status = advance(walk, &moved, visitor, err);
    return status;
}

int tl_log_walk_follow(struct tl_log_walk *walk, struct tl_line_visitor visitor, struct tl_error *err)
{
    TL_AUTO_CLOSE int inotify = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
    if (inotify < 0)
        return tl_fail_errno(err, "cannot follow the log (see the system's fs.inotify.max_user_instances)");
    int status = 0;
    for (bool has_new_files = true; status == 0;) {
        status = catch_up(walk, &walk->earlier, visitor, err);
        if (status == 0 && has_new_files)
            status = look_for_files(walk, inotify, visitor, err);
        if (status == 0)
            status = catch_up(walk, &walk->lines, visitor, err);
        if (status == 0)
            status = await_change(inotify, walk->cancel_fd, &has_new_files, err);
    }
    return status;
}
