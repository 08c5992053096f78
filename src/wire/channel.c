#include "wire/channel.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "base/heap.h"
#include "wire/json.h"

struct message_header {
    uint32_t size;
    uint32_t fd_count;
};

struct tl_outgoing {
    struct tl_outgoing *next;
    struct tl_buffer bytes;
    size_t sent;
    struct tl_message attached; // copies of the descriptors, until they are sent with the first byte
};

// Room for all that can come, since QEMU leaks the descriptors that do not fit.
#define KERNEL_MAX_FDS 253

union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(KERNEL_MAX_FDS * sizeof(int))];
};

void tl_message_free(struct tl_message *message)
{
    json_decref(message->body);
    for (size_t i = 0; i < message->fd_count; i++)
        tl_close(&message->fds[i]);
    *message = (struct tl_message){0};
}

static void free_outgoing(struct tl_outgoing *outgoing)
{
    tl_buffer_free(&outgoing->bytes);
    tl_message_free(&outgoing->attached);
    free(outgoing);
}

static void drop_first(struct tl_channel *channel)
{
    struct tl_outgoing *first = channel->first;
    channel->first = first->next;
    free_outgoing(first);
}

void tl_channel_close(struct tl_channel *channel)
{
    while (channel->first)
        drop_first(channel);
    tl_buffer_free(&channel->incoming);
    tl_message_free(&channel->arrived);
    tl_close(&channel->fd);
    channel->backlog = 0;
}

// When the kernel is short of buffers nothing was sent, and the connection is intact.
static bool must_wait(int error)
{
    return error == EAGAIN || error == ENOBUFS || error == ENOMEM;
}

static ssize_t send_some(int fd, const struct tl_outgoing *outgoing, const int *fds, size_t fd_count)
{
    struct iovec bytes = {outgoing->bytes.data + outgoing->sent, outgoing->bytes.size - outgoing->sent};
    struct msghdr packet = {.msg_iov = &bytes, .msg_iovlen = 1};
    union control control = {.room = {0}};
    size_t fd_size = fd_count * sizeof(int);
    if (fd_size) {
        control.header.cmsg_len = CMSG_LEN(fd_size);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), fds, fd_size);
        packet.msg_control = &control;
        packet.msg_controllen = CMSG_SPACE(fd_size);
    }
    return sendmsg(fd, &packet, MSG_DONTWAIT | MSG_NOSIGNAL);
}

int tl_channel_flush(struct tl_channel *channel, struct tl_error *err)
{
    while (channel->first) {
        struct tl_outgoing *outgoing = channel->first;
        ssize_t sent = send_some(channel->fd, outgoing, outgoing->attached.fds, outgoing->attached.fd_count);
        if (sent < 0)
            return must_wait(errno) ? 0 : tl_fail_errno(err, "cannot send a control message");
        tl_message_free(&outgoing->attached);
        outgoing->sent += (size_t)sent;
        channel->backlog -= (size_t)sent;
        if (outgoing->sent == outgoing->bytes.size)
            drop_first(channel);
    }
    return 0;
}

static int encode(struct tl_outgoing *outgoing, const json_t *body, size_t fd_count, struct tl_error *err)
{
    if (fd_count > TL_MESSAGE_MAX_FDS)
        return tl_fail(err, "a control message cannot carry %zu descriptors", fd_count);
    struct message_header header = {.fd_count = htole32((uint32_t)fd_count)};
    tl_buffer_add(&outgoing->bytes, &header, sizeof header);
    tl_json_add(&outgoing->bytes, body);
    if (outgoing->bytes.failed)
        return tl_fail(err, "out of memory for a control message");
    size_t size = outgoing->bytes.size - sizeof header;
    if (size > TL_MESSAGE_MAX_SIZE)
        return tl_fail(err, "a control message of %zu bytes is over the limit of 16 MiB", size);
    header.size = htole32((uint32_t)size);
    memcpy(outgoing->bytes.data, &header, sizeof header);
    return 0;
}

// Duplicates them only if they must be queued, so that a process with none to spare can still wire a running node.
static int pass_descriptors(const struct tl_channel *channel, struct tl_outgoing *outgoing, const int *fds,
                            size_t fd_count, struct tl_error *err)
{
    ssize_t sent = fd_count && !channel->first ? send_some(channel->fd, outgoing, fds, fd_count) : 0;
    outgoing->sent = sent > 0 ? (size_t)sent : 0;
    for (size_t i = 0; !outgoing->sent && i < fd_count; i++) {
        int copy = fcntl(fds[i], F_DUPFD_CLOEXEC, 0);
        if (copy < 0)
            return tl_fail_errno(err, "cannot pass a descriptor");
        outgoing->attached.fds[outgoing->attached.fd_count++] = copy;
    }
    return 0;
}

int tl_channel_send(struct tl_channel *channel, const json_t *body, const int *fds, size_t fd_count,
                    struct tl_error *err)
{
    struct tl_outgoing *outgoing = body ? tl_calloc(1, sizeof *outgoing) : NULL;
    if (!outgoing)
        return tl_fail(err, "out of memory for a control message");
    bool has_failed =
        encode(outgoing, body, fd_count, err) < 0 || pass_descriptors(channel, outgoing, fds, fd_count, err) < 0;
    if (has_failed || outgoing->sent == outgoing->bytes.size) {
        free_outgoing(outgoing);
        return has_failed ? -1 : 0;
    }
    *(channel->first ? &channel->last->next : &channel->first) = outgoing;
    channel->last = outgoing;
    channel->backlog += outgoing->bytes.size - outgoing->sent;
    return tl_channel_flush(channel, err);
}

// False when there are more than a message may have.
static bool take_descriptors(struct msghdr *packet, struct tl_message *message)
{
    bool fit = !(packet->msg_flags & MSG_CTRUNC);
    struct cmsghdr *header = CMSG_FIRSTHDR(packet);
    if (!header || header->cmsg_type != SCM_RIGHTS)
        return fit;
    for (size_t at = 0; CMSG_LEN(at) < header->cmsg_len; at += sizeof(int)) {
        TL_AUTO_CLOSE int fd = -1;
        memcpy(&fd, CMSG_DATA(header) + at, sizeof fd);
        fit = fit && message->fd_count < TL_MESSAGE_MAX_FDS;
        if (fit)
            message->fds[message->fd_count++] = tl_take_fd(&fd);
    }
    return fit;
}

// Reads until `size` bytes have arrived. Memory grows with what comes, not with what a header claims.
static int fill(struct tl_channel *channel, size_t size, struct tl_error *err)
{
    while (channel->incoming.size < size) {
        size_t step = TL_MIN(size - channel->incoming.size, 256 * TL_KIB);
        struct iovec bytes = {tl_buffer_reserve(&channel->incoming, step), step};
        if (!bytes.iov_base)
            return tl_fail(err, "out of memory for a control message");
        union control control;
        struct msghdr packet = {
            .msg_iov = &bytes, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
        ssize_t got = recvmsg(channel->fd, &packet, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
        if (got < 0 && errno == EAGAIN)
            return 0;
        if (got <= 0)
            return tl_fail(err, "the connection closed");
        if (!take_descriptors(&packet, &channel->arrived))
            return tl_fail(err, "cannot take a control message's descriptors: too many are open");
        tl_buffer_resize(&channel->incoming, channel->incoming.size + (size_t)got);
    }
    return 1;
}

int tl_channel_receive(struct tl_channel *channel, struct tl_message *message, struct tl_error *err)
{
    struct message_header header;
    int state = fill(channel, sizeof header, err);
    if (state <= 0)
        return state;
    memcpy(&header, channel->incoming.data, sizeof header);
    size_t size = le32toh(header.size);
    if (size > TL_MESSAGE_MAX_SIZE)
        return tl_fail(err, "a control message of %zu bytes is over the limit of 16 MiB", size);
    state = fill(channel, sizeof header + size, err);
    if (state <= 0)
        return state;

    json_error_t syntax;
    json_auto_t *body = json_loadb(channel->incoming.data + sizeof header, size, JSON_ALLOW_NUL, &syntax);
    tl_buffer_free(&channel->incoming);
    if (!json_is_object(body) || channel->arrived.fd_count != le32toh(header.fd_count))
        return tl_fail(err, "a control message is damaged: %s", body ? "its shape is wrong" : syntax.text);
    *message = channel->arrived;
    message->body = json_incref(body);
    channel->arrived = (struct tl_message){0};
    return 1;
}
