// Sending log records to the runtime, a packet each.
#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#include "base/bag.h"
#include "node/context.h"
#include "wire/log_record.h"
#include "wire/secrets_json.h"

// A burst fills the socket faster than the runtime is scheduled, so a record waits this long for room.
#define PATIENCE_MS 50
// If that did not help the runtime is stalled, and for this long no record waits.
#define IMPATIENCE_NS TL_SECOND

static bool send_packet(struct tl_context *ctx, const struct msghdr *packet, int64_t now)
{
    if (ctx->keep_record)
        return ctx->keep_record(ctx, packet->msg_iov, packet->msg_iovlen);
    while (sendmsg(TL_LOG_FD, packet, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) {
        if (errno != EAGAIN || now < atomic_load(&ctx->log_patient_from_ns))
            return false;
        if (poll(&(struct pollfd){TL_LOG_FD, POLLOUT, 0}, 1, PATIENCE_MS) == 0)
            atomic_store(&ctx->log_patient_from_ns, now + IMPATIENCE_NS);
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

void tl_log_send(struct tl_context *ctx, const struct tl_log_entry *entry, bool from_library)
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
    tl_log_send(ctx, entry, false);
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
