// Sending log records to the runtime, a packet each.
#include "node/log.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/bag.h"
#include "node/control.h"
#include "wire/log_record.h"
#include "wire/secrets_json.h"

// A burst fills the socket faster than the runtime is scheduled, so a record waits this long for room.
#define WAIT_MS 50
// If that did not help the runtime is stalled, and for this long no record waits.
#define NO_WAIT_NS TL_SECOND
#define KINDS_REMEMBERED 32
#define REPORT_AFTER_NS (10 * TL_SECOND)

static bool send_packet(struct tl_context *ctx, const struct msghdr *packet, int64_t now)
{
    if (ctx->keep_record)
        return ctx->keep_record(ctx, packet->msg_iov, packet->msg_iovlen);
    while (sendmsg(TL_LOG_FD, packet, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
        if (errno != EAGAIN || now < atomic_load(&ctx->log_may_wait_from_ns))
            return false;
        if (poll(&(struct pollfd){TL_LOG_FD, POLLOUT, 0}, 1, WAIT_MS) == 0)
            atomic_store(&ctx->log_may_wait_from_ns, now + NO_WAIT_NS);
    }
    return true;
}

// What of the attributes fits. `note` is the memory for the replacement of those that do not.
static struct iovec fitting_attrs(const struct tl_bag *attrs, struct tl_bag *note)
{
    if (!attrs)
        return (struct iovec){0};
    if (!attrs->overflowed && attrs->size <= TL_LOG_MAX_ATTRS)
        return (struct iovec){attrs->data, attrs->size};
    tl_pack_map(note, 1);
    tl_pack_text(note, "$left_out");
    tl_pack_text(note, "the attributes were over 64 KiB");
    return (struct iovec){note->data, note->size};
}

static void send_record(struct tl_context *ctx, const struct tl_log_entry *entry, bool from_library)
{
    if (!ctx->page) {
        fprintf(stderr, "%.*s\n", (int)entry->message_size, entry->message);
        return;
    }
    char cut_note[64] = "";
    size_t size = tl_utf8_cut(entry->message, entry->message_size, TL_LOG_MAX_MESSAGE);
    if (size < entry->message_size)
        snprintf(cut_note, sizeof cut_note, " [%zu more bytes left out]", entry->message_size - size);

    TL_AUTO_BAG struct tl_bag note = {0};
    struct tl_log_packet header = {
        .time_ns = tl_now_ns(),
        .message_size = (uint32_t)(size + strlen(cut_note)),
        .target_size = entry->target ? (uint16_t)strnlen(entry->target, TL_LOG_MAX_TARGET) : 0,
        .level = (uint8_t)entry->level,
        .from_library = from_library,
    };
    struct iovec parts[] = {{&header, sizeof header},
                            {(void *)entry->target, header.target_size},
                            {(void *)entry->message, size},
                            {cut_note, strlen(cut_note)},
                            fitting_attrs(entry->attrs, &note)};
    if (!send_packet(ctx, &(struct msghdr){.msg_iov = parts, .msg_iovlen = TL_LENGTH(parts)}, header.time_ns))
        atomic_fetch_add_explicit(&ctx->page->log_records_lost, 1, memory_order_relaxed);
}

void tl_log_write(struct tl_context *ctx, const struct tl_log_entry *entry)
{
    send_record(ctx, entry, false);
}

void tl_log(struct tl_context *ctx, enum tl_level level, const char *format, ...)
{
    char *message = NULL;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&message, format, arguments);
    va_end(arguments);
    if (size < 0)
        return;
    tl_log_write(ctx, &(struct tl_log_entry){.level = level, .message = message, .message_size = (size_t)size});
    free(message);
}

char *tl_hide_secrets(const char *text, const char *config_json)
{
    TL_AUTO_SECRETS struct tl_secrets secrets = {0};
    json_auto_t *config = json_loads(config_json, 0, NULL);
    tl_secrets_collect(&secrets, config, false);
    json_auto_t *shown = config ? tl_secrets_hide_text(&secrets, text, TL_TEXT_SOURCE) : NULL;
    return shown ? strdup(json_string_value(shown)) : NULL;
}

// An error that happens on every call is logged once, then counted, so that it buries nothing.
struct tl_repeat {
    uint64_t hash;
    int64_t seen_ns;
    uint64_t unreported;
    bool from_library;
    char latest[sizeof((struct tl_error){0}.message)];
};

static uint64_t hash_of(const char *text)
{
    uint64_t hash = UINT64_C(0xCBF29CE484222325); // FNV-1a
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001B3);
    return hash;
}

static void report(struct tl_context *ctx, const struct tl_repeat *repeat)
{
    if (!repeat->unreported)
        return;
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    TL_AUTO_BAG struct tl_bag attrs = {0};
    tl_buffer_printf(&text, "%s (repeated %ju more time%s)", repeat->latest, (uintmax_t)repeat->unreported,
                     repeat->unreported == 1 ? "" : "s");
    tl_pack_map(&attrs, 1);
    tl_pack_text(&attrs, "repeats");
    tl_pack_uint(&attrs, repeat->unreported);
    send_record(ctx, &(struct tl_log_entry){TL_ERROR, tl_buffer_text(&text), text.size, NULL, &attrs},
                repeat->from_library);
}

// The entry for `hash`, else the one that has been quiet for longest.
static struct tl_repeat *place_of(struct tl_repeat *repeats, uint64_t hash)
{
    struct tl_repeat *stalest = repeats;
    for (struct tl_repeat *repeat = repeats; repeat < repeats + KINDS_REMEMBERED; repeat++) {
        if (repeat->hash == hash)
            return repeat;
        if (repeat->seen_ns < stalest->seen_ns)
            stalest = repeat;
    }
    return stalest;
}

// Whether it was seen before. If not, `displaced` is the entry that made way for it.
static bool count(struct tl_context *ctx, const struct tl_repeat *sighting, struct tl_repeat *displaced)
{
    if (!ctx->repeats && !(ctx->repeats = calloc(KINDS_REMEMBERED, sizeof *ctx->repeats)))
        return false;
    struct tl_repeat *repeat = place_of(ctx->repeats, sighting->hash);
    bool is_repeat = repeat->hash == sighting->hash;
    *displaced = *repeat;
    *repeat = *sighting;
    repeat->unreported = is_repeat ? displaced->unreported + 1 : 0;
    if (is_repeat && atomic_load(&ctx->repeats_due_ns) == TL_NEVER) {
        atomic_store(&ctx->repeats_due_ns, sighting->seen_ns + REPORT_AFTER_NS);
        tl_context_order(ctx, TL_ORDER_WAIT);
    }
    return is_repeat;
}

void tl_log_once(struct tl_context *ctx, const char *identity, const struct tl_error *err, bool from_library)
{
    struct tl_repeat sighting = {.hash = hash_of(identity), .seen_ns = tl_now_ns(), .from_library = from_library};
    struct tl_repeat displaced = {0};
    tl_text_copy(sighting.latest, sizeof sighting.latest, err->message);
    if (!tl_context_lock(ctx))
        return;
    bool is_repeat = count(ctx, &sighting, &displaced);
    tl_context_unlock(ctx);
    if (is_repeat)
        return;

    report(ctx, &displaced);
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    tl_buffer_printf(&text, "%s%s%s", err->message, err->trace ? "\n" : "", err->trace ? err->trace : "");
    send_record(ctx, &(struct tl_log_entry){TL_ERROR, tl_buffer_text(&text), text.size}, from_library);
}

void tl_log_repeats(struct tl_context *ctx)
{
    atomic_store(&ctx->repeats_due_ns, TL_NEVER);
    for (size_t i = 0; i < KINDS_REMEMBERED && tl_context_lock(ctx); i++) {
        struct tl_repeat repeat = {0};
        if (ctx->repeats) {
            repeat = ctx->repeats[i];
            ctx->repeats[i].unreported = 0;
        }
        tl_context_unlock(ctx);
        report(ctx, &repeat);
    }
}

void tl_report_failure(struct tl_context *ctx, const struct tl_error *err)
{
    tl_context_note_exception(ctx, err);
    tl_store(&ctx->page->last_error_ns, tl_now_ns(), relaxed);
    // Released, so that who sees the count sees the exception.
    atomic_fetch_add_explicit(&ctx->page->process_errors, 1, memory_order_release);
    tl_log_once(ctx, err->trace ? err->trace : err->message, err, false);
}
