#include "cli/render/output.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/secrets.h"
#include "base/text.h"
#include "base/util.h"
#include "cli/interrupt.h"
#include "wire/json.h"

#define FULL (64 * TL_KIB)
#define STALL_TIMEOUT_MS 1000

static struct tl_buffer waiting;
static int failure; // errno of the write that failed
static bool has_status_line;

bool tl_is_screen(int fd)
{
    const char *terminal = getenv("TERM");
    return !(terminal && strcmp(terminal, "dumb") == 0) && isatty(fd);
}

bool tl_has_colour(int fd)
{
    return !getenv("NO_COLOR") && tl_is_screen(fd);
}

struct tl_buffer *tl_out(void)
{
    return &waiting;
}

void tl_out_printable(const char *text)
{
    tl_text_add_printable(&waiting, text, strlen(text), "\\n");
}

void tl_out_json(const json_t *value)
{
    tl_json_add_indented(&waiting, value);
    tl_buffer_add_text(&waiting, "\n");
}

// Once the command is asked to end, a reader that has stalled is treated as gone. Returns 0 or an errno.
static int write_out(int fd, const char *data, size_t size)
{
    struct pollfd room = {.fd = fd, .events = POLLOUT};
    while (size) {
        bool is_ending = tl_interrupt_signal();
        if (is_ending && poll(&room, 1, STALL_TIMEOUT_MS) == 0)
            return EPIPE;
        ssize_t written = write(fd, data, is_ending ? TL_MIN(size, (size_t)PIPE_BUF) : size);
        if (written >= 0) {
            data += written;
            size -= (size_t)written;
        } else if (errno == EAGAIN) {
            poll(&room, 1, STALL_TIMEOUT_MS);
        } else if (errno != EINTR) {
            return errno;
        }
    }
    return 0;
}

void tl_set_status_line(const char *text)
{
    if (*text || has_status_line)
        fprintf(stderr, "\r%s\033[K", text);
    has_status_line = *text;
}

bool tl_out_flush(void)
{
    tl_set_status_line("");
    if (!failure)
        failure = waiting.failed ? ENOMEM : write_out(STDOUT_FILENO, waiting.data, waiting.size);
    tl_buffer_clear(&waiting);
    return !failure;
}

bool tl_out_flush_if_full(void)
{
    return waiting.size < FULL && !waiting.failed ? !failure : tl_out_flush();
}

int tl_out_finish(int status)
{
    tl_out_flush();
    tl_buffer_free(&waiting);
    // A terminal that has hung up gives EIO.
    if (!failure || failure == EPIPE || tl_interrupt_signal() || status != TL_EXIT_DONE)
        return status;
    struct tl_error err;
    errno = failure;
    tl_fail_errno(&err, "cannot write to stdout");
    return tl_eprint_error(err.message);
}

static void eprint(const char *label, const char *text)
{
    TL_AUTO_BUFFER struct tl_buffer line = {0};
    tl_buffer_add_text(&line, label);
    // An error may quote what was typed, and that may be a camera's URL.
    TL_AUTO_BUFFER struct tl_buffer hidden = {0};
    tl_secrets_hide(NULL, text, strlen(text), TL_TEXT_ANY, &hidden);
    tl_text_add_printable(&line, tl_buffer_text(&hidden), hidden.size, "\n");
    tl_buffer_add_text(&line, "\n");
    tl_out_flush();
    const char *shown = line.failed ? "error: out of memory\n" : line.data;
    write_out(STDERR_FILENO, shown, strlen(shown));
}

void tl_eprint(const char *format, ...)
{
    TL_AUTO_FREE char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);
    eprint("", text ? text : "out of memory");
}

int tl_eprint_error(const char *message)
{
    eprint(tl_has_colour(STDERR_FILENO) ? "\033[1;31merror:\033[0m " : "error: ", message);
    return TL_EXIT_REFUSED;
}
