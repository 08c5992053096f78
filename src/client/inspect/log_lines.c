#include "client/inspect/log_lines.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/util.h"
#include "client/wait.h"

// Longer than any record, even one whose every byte needs an escape.
#define MAX_LINE (2 * TL_MIB)
#define STEP (128 * TL_KIB)

void tl_log_lines_close(struct tl_log_lines *lines)
{
    tl_close(&lines->fd);
    tl_buffer_free(&lines->rest);
    lines->offset = 0;
}

// Drops what an editor may have added, and blank lines.
static int visit(struct tl_line_visitor visitor, const char *line, const char *end, bool is_whole, struct tl_error *err)
{
    if (end - line >= 3 && memcmp(line, "\xEF\xBB\xBF", 3) == 0)
        line += 3;
    while (end > line && (end[-1] == '\r' || end[-1] == ' '))
        end--;
    return end == line ? 0 : visitor.visit(visitor.user, line, (size_t)(end - line), is_whole, err);
}

static int visit_whole_lines(struct tl_buffer *text, struct tl_line_visitor visitor, struct tl_error *err)
{
    const char *at = text->data, *end = at + text->size;
    int status = 0;
    for (const char *stop; status == 0 && (stop = memchr(at, '\n', (size_t)(end - at))); at = stop + 1)
        status = visit(visitor, at, stop, true, err);
    if (status == 0 && (size_t)(end - at) > MAX_LINE) {
        status = visit(visitor, at, end, true, err);
        at = end;
    }
    tl_buffer_consume(text, (size_t)(at - text->data));
    return status;
}

// Returns how many bytes it added.
static ssize_t append(struct tl_buffer *text, int fd, off_t offset, size_t size, int cancel_fd, struct tl_error *err)
{
    int status = tl_sleep(cancel_fd, 0, err);
    if (status < 0)
        return status;
    char *room = tl_buffer_reserve(text, size);
    ssize_t got = room ? TEMP_FAILURE_RETRY(pread(fd, room, size, offset)) : -1;
    if (got < 0)
        return tl_fail_errno(err, "cannot read the log");
    tl_buffer_resize(text, text->size + (size_t)got);
    return got;
}

int tl_log_lines_read(struct tl_log_lines *lines, off_t end, int cancel_fd, struct tl_line_visitor visitor,
                      struct tl_error *err)
{
    int status = 0;
    while (status == 0 && lines->offset < end) {
        size_t size = TL_MIN((size_t)(end - lines->offset), STEP);
        ssize_t got = append(&lines->rest, lines->fd, lines->offset, size, cancel_fd, err);
        if (got <= 0)
            return (int)got;
        lines->offset += got;
        status = visit_whole_lines(&lines->rest, visitor, err);
    }
    return status;
}

int tl_log_lines_flush(struct tl_log_lines *lines, struct tl_line_visitor visitor, struct tl_error *err)
{
    const char *rest = tl_buffer_text(&lines->rest);
    int status = visit(visitor, rest, rest + lines->rest.size, false, err);
    tl_buffer_clear(&lines->rest);
    return status;
}

int tl_log_lines_read_back(struct tl_log_lines *lines, off_t end, int cancel_fd, struct tl_line_visitor visitor,
                           struct tl_error *err)
{
    TL_AUTO_BUFFER struct tl_buffer block = {0};
    for (lines->offset = end; lines->offset > 0;) {
        off_t start = lines->offset - TL_MIN(lines->offset, (off_t)MAX_LINE);
        tl_buffer_clear(&block);
        ssize_t got = append(&block, lines->fd, start, (size_t)(lines->offset - start), cancel_fd, err);
        if (got < 0)
            return (int)got;

        // The block's first line may begin before it, and is left for the next block unless it fills this one.
        const char *stop = block.data + got;
        for (const char *mark; (mark = memrchr(block.data, '\n', (size_t)(stop - block.data))); stop = mark) {
            lines->offset = start + (mark + 1 - block.data);
            int status = visit(visitor, mark + 1, stop, true, err);
            if (status != 0)
                return status;
        }
        bool is_line = start == 0 || stop == block.data + got;
        lines->offset = is_line ? start : start + (stop - block.data);
        int status = is_line ? visit(visitor, block.data, stop, true, err) : 0;
        if (status != 0)
            return status;
    }
    return 0;
}
