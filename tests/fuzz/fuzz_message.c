// Control messages. The first two bytes say in what pieces the rest arrives, and with how many descriptors.
#include <endian.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "support/fuzz.h"
#include "wire/channel.h"

#define HEADER_SIZE ((size_t)8)
#define MOST_FDS 7

static size_t open_descriptors(void)
{
    size_t count = 0;
    for (int fd = 0; fd < 32; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

static void open_pair(struct tl_channel *a, struct tl_channel *b)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    *a = (struct tl_channel){.fd = ends[0]};
    *b = (struct tl_channel){.fd = ends[1]};
}

static void send_piece(int fd, const uint8_t *data, size_t size, size_t fd_count)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(MOST_FDS * sizeof(int))];
    } control = {.room = {0}};
    struct msghdr packet = {.msg_iov = &(struct iovec){(void *)data, size}, .msg_iovlen = 1};
    if (fd_count) {
        control.header.cmsg_len = CMSG_LEN(fd_count * sizeof(int));
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        for (size_t i = 0; i < fd_count; i++)
            memcpy(CMSG_DATA(&control.header) + i * sizeof(int), &(int){STDERR_FILENO}, sizeof(int));
        packet.msg_control = &control;
        packet.msg_controllen = CMSG_SPACE(fd_count * sizeof(int));
    }
    REQUIRE(sendmsg(fd, &packet, 0) == (ssize_t)size);
}

static void require_it_can_be_passed_on(const struct tl_message *message)
{
    TL_AUTO_MESSAGE struct tl_message copy = {0};
    struct tl_channel near, far;
    open_pair(&near, &far);
    REQUIRE(tl_channel_send(&near, message->body, message->fds, message->fd_count, NULL) == 0);
    for (int state; (state = tl_channel_receive(&far, &copy, NULL)) != 1;)
        REQUIRE(state == 0 && tl_channel_flush(&near, NULL) == 0);
    REQUIRE(json_equal(copy.body, message->body) && copy.fd_count == message->fd_count && !near.backlog);
    tl_channel_close(&near);
    tl_channel_close(&far);
}

// What tl_channel_receive has to say once `unread` has arrived, with that many descriptors.
static int expect(struct input *unread, size_t fd_count, json_t **body)
{
    struct input rest = *unread;
    size_t size = take_number(&rest, 4), fds_claimed = take_number(&rest, 4);
    if (fd_count > TL_MESSAGE_MAX_FDS || (unread->size >= HEADER_SIZE && size > TL_MESSAGE_MAX_SIZE))
        return -1;
    if (unread->size < HEADER_SIZE + size)
        return 0;
    *body = parse_json(rest.data, size);
    *unread = (struct input){rest.data + size, rest.size - size};
    return json_is_object(*body) && fds_claimed == fd_count ? 1 : -1;
}

static int receive_all(struct tl_channel *channel, struct input *unread, size_t *fd_count)
{
    for (;; *fd_count = 0) {
        struct tl_error err = {0};
        TL_AUTO_MESSAGE struct tl_message message = {0};
        json_auto_t *body = NULL;
        int state = tl_channel_receive(channel, &message, &err);
        REQUIRE(state == expect(unread, *fd_count, &body));
        REQUIRE((state < 0) == (err.message[0] != '\0'));
        if (state != 1)
            return state;
        REQUIRE(json_equal(message.body, body) && message.fd_count == *fd_count);
        require_round_trip(body);
        require_it_can_be_passed_on(&message);
    }
}

static void feed(struct input input, size_t piece, size_t fd_count)
{
    struct tl_channel sender, receiver;
    struct input unread = {input.data, 0};
    open_pair(&sender, &receiver);
    int state = 0;
    for (size_t at = 0; state == 0 && at < input.size; at += piece) {
        size_t size = TL_MIN(piece, input.size - at);
        send_piece(sender.fd, input.data + at, size, at ? 0 : fd_count);
        unread.size += size;
        state = receive_all(&receiver, &unread, &fd_count);
    }
    tl_channel_close(&sender);
    REQUIRE(state < 0 || tl_channel_receive(&receiver, &(struct tl_message){0}, NULL) < 0);
    tl_channel_close(&receiver);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    size_t before = open_descriptors();
    size_t piece = 1 + take_number(&input, 1), fd_count = take_number(&input, 1) % (MOST_FDS + 1);
    feed(input, piece, fd_count);

    // And as the body of one message, since a change of length would seldom get past the header.
    TL_AUTO_BUFFER struct tl_buffer framed = {0};
    tl_buffer_add(&framed, (uint32_t[]){htole32((uint32_t)input.size), htole32((uint32_t)fd_count)}, HEADER_SIZE);
    tl_buffer_add(&framed, input.data, input.size);
    feed((struct input){(const uint8_t *)framed.data, framed.size}, piece, fd_count);
    REQUIRE(open_descriptors() == before);
    return 0;
}
