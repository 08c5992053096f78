#include "ffmpeg/av_log.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include <libavutil/avstring.h>
#include <libavutil/log.h>

#include "common/util.h"

#define KINDS 32

// Messages are counted by format string. The last entry takes any overflow.
struct kind {
    const char *format;
    uint64_t count;
};

// Decoders log from threads of their own.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct tl_context *node;
static struct kind kinds[KINDS];
static struct tl_av_errors errors;

static uint64_t count_kind(const char *format)
{
    struct kind *kind = kinds;
    while (kind < kinds + KINDS - 1 && kind->format && kind->format != format)
        kind++;
    kind->format = format;
    return ++kind->count;
}

static void note_error(void *source, const AVClass *class, const char *text)
{
    if (class && class->get_category && class->get_category(source) == AV_CLASS_CATEGORY_DEMUXER)
        errors.by_demuxers++;
    else
        errors.by_others++;
    snprintf(errors.latest, sizeof errors.latest, "%s", text);
}

// FFmpeg goes on after what it calls errors, and warns about files that play well, so each level is one lower here.
static enum tl_level level_of(int level)
{
    return level <= AV_LOG_FATAL ? TL_ERROR : level <= AV_LOG_ERROR ? TL_WARN : TL_DEBUG;
}

static const char *name_of(void *source, const AVClass *class)
{
    const char *name = class && class->item_name ? class->item_name(source) : NULL;
    return name && strcmp(name, "NULL") != 0 ? name : "ffmpeg"; // a parser calls itself "NULL"
}

static void forward(int level, const char *source, const char *text, uint64_t count)
{
    char message[640];
    if (count == 1)
        snprintf(message, sizeof message, "%s: %s", source, text);
    else
        snprintf(message, sizeof message, "%s: %s (%" PRIu64 " like this so far)", source, text, count);
    struct tl_log_entry entry = {
        .level = level_of(level), .message = message, .message_size = strlen(message), .target = "ffmpeg"};
    tl_log_write(node, &entry);
}

// FFmpeg's trace of a server's headers is the only way to learn why it did not log in.
static void note_header(const char *text)
{
    const char *algorithm =
        av_stristart(text + strcspn(text, "'"), "'WWW-Authenticate", NULL) ? av_stristr(text, "algorithm=") : NULL;
    if (!algorithm)
        return;
    algorithm += strlen("algorithm=");
    algorithm += *algorithm == '"';
    pthread_mutex_lock(&lock);
    snprintf(errors.digest, sizeof errors.digest, "%.*s", (int)strcspn(algorithm, "\",' "), algorithm);
    pthread_mutex_unlock(&lock);
}

TL_PRINTF(3, 0) static void on_message(void *source, int level, const char *format, va_list arguments)
{
    if (level >= 0)
        level &= 0xff; // the rest is a colour
    bool is_header =
        level == AV_LOG_TRACE && (av_strstart(format, "line='", NULL) || av_strstart(format, "header='", NULL));
    if (level > AV_LOG_WARNING && !is_header)
        return;

    char text[512];
    vsnprintf(text, sizeof text, format, arguments);
    text[strcspn(text, "\n")] = '\0';
    if (is_header)
        note_header(text);
    if (is_header || !*text)
        return;
    const AVClass *class = source ? *(const AVClass **)source : NULL;

    pthread_mutex_lock(&lock);
    if (level <= AV_LOG_ERROR)
        note_error(source, class, text);
    if (av_strstart(format, "RTP: missed", NULL))
        errors.rtp_losses++;
    uint64_t count = count_kind(format);
    if (node && tl_is_power_of_ten(count))
        forward(level, name_of(source, class), text, count);
    pthread_mutex_unlock(&lock);
}

void tl_av_log_route(struct tl_context *ctx)
{
    pthread_mutex_lock(&lock);
    node = ctx;
    pthread_mutex_unlock(&lock);
    av_log_set_level(AV_LOG_WARNING); // libraries that FFmpeg wraps take their own level from this
    av_log_set_callback(on_message);
}

struct tl_av_errors tl_av_take_errors(void)
{
    pthread_mutex_lock(&lock);
    struct tl_av_errors taken = errors;
    errors = (struct tl_av_errors){0};
    pthread_mutex_unlock(&lock);
    return taken;
}
