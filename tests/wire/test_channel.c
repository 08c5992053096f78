#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/fd.h"
#include "support/test.h"
#include "wire/channel.h"
#include "wire/json.h"

struct ends {
    struct tl_channel near, far;
    struct tl_error err;
    size_t descriptors_before;
};

static void open_ends(struct ends *ends)
{
    int fds[2];
    size_t before = open_descriptors();
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0);
    *ends = (struct ends){.near.fd = fds[0], .far.fd = fds[1], .descriptors_before = before};
}

static void close_ends(struct ends *ends)
{
    tl_channel_close(&ends->near);
    tl_channel_close(&ends->far);
    REQUIRE_EQUAL(open_descriptors(), ends->descriptors_before);
}

#define AUTO_ENDS __attribute__((cleanup(close_ends)))

// An object that takes exactly `size` bytes.
static json_t *message_of(size_t size)
{
    size -= strlen("{\"t\":\"\"}");
    TL_AUTO_FREE char *text = malloc(size);
    REQUIRE(text);
    return json_pack("{so}", "t", json_stringn_nocheck(memset(text, 'x', size), size));
}

static void receive(struct ends *ends, struct tl_message *message)
{
    int outcome = 0;
    while ((outcome = tl_channel_receive(&ends->far, message, &ends->err)) == 0)
        REQUIRE(ends->near.backlog && tl_channel_flush(&ends->near, &ends->err) == 0);
    REQUIRE(outcome == 1);
}

TEST(descriptors_stay_with_their_message_through_a_backlog)
{
    AUTO_ENDS struct ends ends;
    open_ends(&ends);
    for (unsigned i = 0; i < 20; i++) {
        json_auto_t *body = message_of(i % 3 ? 20 + i : 100000 + i);
        TL_AUTO_CLOSE int fd = eventfd(i + 1, 0);
        assert_int_equal(tl_channel_send(&ends.near, body, (int[]){fd, fd, fd, fd}, i % 5, &ends.err), 0);
    }
    assert_true(ends.near.backlog > 0);

    for (unsigned i = 0; i < 20; i++) {
        TL_AUTO_MESSAGE struct tl_message message = {0};
        json_auto_t *body = message_of(i % 3 ? 20 + i : 100000 + i);
        receive(&ends, &message);
        assert_true(json_equal(message.body, body));
        assert_int_equal(message.fd_count, i % 5);
        eventfd_t value = 0;
        if (message.fd_count)
            assert_true(eventfd_read(message.fds[0], &value) == 0 && value == i + 1 &&
                        fcntl(message.fds[0], F_GETFD) == FD_CLOEXEC);
    }
    assert_int_equal(ends.near.backlog, 0);
}

TEST(a_message_may_arrive_byte_by_byte)
{
    AUTO_ENDS struct ends ends;
    open_ends(&ends);
    TL_AUTO_MESSAGE struct tl_message message = {0};
    const char bytes[] = "\7\0\0\0\0\0\0\0{\"a\":5}";
    for (size_t i = 0; i + 1 < sizeof bytes; i++) {
        assert_int_equal(tl_channel_receive(&ends.far, &message, &ends.err), 0);
        REQUIRE(tl_write_all(ends.near.fd, bytes + i, 1) == 0);
    }
    assert_int_equal(tl_channel_receive(&ends.far, &message, &ends.err), 1);
    assert_int_equal(tl_json_get_int(message.body, "a", 0), 5);
}

TEST(what_is_over_a_limit_is_not_sent_and_harms_nothing)
{
    AUTO_ENDS struct ends ends;
    open_ends(&ends);
    TL_AUTO_MESSAGE struct tl_message message = {0};
    json_auto_t *too_big = message_of(TL_MESSAGE_MAX_SIZE + 1);
    json_auto_t *small = message_of(10);
    assert_int_equal(tl_channel_send(&ends.near, too_big, NULL, 0, &ends.err), -1);
    assert_contains(ends.err.message, "over the limit of 16 MiB");
    assert_int_equal(tl_channel_send(&ends.near, small, (int[]){2, 2, 2, 2, 2}, 5, &ends.err), -1);
    assert_int_equal(tl_channel_send(&ends.near, small, (int[]){2, -1}, 2, &ends.err), -1);
    assert_int_equal(tl_channel_send(&ends.near, small, NULL, 0, &ends.err), 0);
    receive(&ends, &message);
    assert_true(json_equal(message.body, small));
}

TEST(rubbish_is_refused_with_its_cause)
{
    const struct {
        const char *bytes;
        size_t size;
        const char *cause;
    } cases[] = {
        {"GET / HTTP/1.1\r\n", 16, "over the limit"},
        {"\1\0\0\1\0\0\0\0", 8, "over the limit"},
        {"\0\0\0\0\0\0\0\0", 8, "damaged"},
        {"\2\0\0\0\0\0\0\0{x", 10, "damaged"},
        {"\2\0\0\0\0\0\0\0[]", 10, "shape is wrong"},
        {"\2\0\0\0\1\0\0\0{}", 10, "shape is wrong"},
        {"\0\0\0\1\0\0\0\0{", 9, "connection closed"},
        {"\2\0\0", 3, "connection closed"},
    };
    for (size_t i = 0; i < TL_LENGTH(cases); i++) {
        AUTO_ENDS struct ends ends;
        open_ends(&ends);
        struct tl_message message = {0};
        REQUIRE(tl_write_all(ends.near.fd, cases[i].bytes, cases[i].size) == 0);
        tl_channel_close(&ends.near);
        assert_int_equal(tl_channel_receive(&ends.far, &message, &ends.err), -1);
        assert_contains(ends.err.message, cases[i].cause);
        assert_in_range(ends.far.incoming.capacity, 0, TL_MIB);
    }
}

static void send_byte_with_descriptors(int fd, size_t count)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(8 * sizeof(int))];
    } control = {
        .header = {.cmsg_len = CMSG_LEN(count * sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), (int[]){2, 2, 2, 2, 2, 2, 2, 2}, count * sizeof(int));
    struct msghdr packet = {.msg_iov = &(struct iovec){"\2", 1},
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = CMSG_SPACE(count * sizeof(int))};
    REQUIRE(sendmsg(fd, &packet, 0) == 1);
}

TEST(too_many_descriptors_are_refused_and_closed)
{
    for (size_t at_once = 3; at_once <= 8; at_once += 5) {
        AUTO_ENDS struct ends ends;
        open_ends(&ends);
        struct tl_message message = {0};
        send_byte_with_descriptors(ends.near.fd, at_once);
        send_byte_with_descriptors(ends.near.fd, at_once);
        assert_int_equal(tl_channel_receive(&ends.far, &message, &ends.err), -1);
        assert_contains(ends.err.message, "descriptors");
    }
}

TEST(sending_to_a_peer_that_has_gone_is_an_error_not_a_signal)
{
    AUTO_ENDS struct ends ends;
    open_ends(&ends);
    json_auto_t *body = json_object();
    tl_channel_close(&ends.far);
    assert_int_equal(tl_channel_send(&ends.near, body, (int[]){2}, 1, &ends.err), -1);
    assert_contains(ends.err.message, "Broken pipe");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(descriptors_stay_with_their_message_through_a_backlog),
        cmocka_unit_test(a_message_may_arrive_byte_by_byte),
        cmocka_unit_test(what_is_over_a_limit_is_not_sent_and_harms_nothing),
        cmocka_unit_test(rubbish_is_refused_with_its_cause),
        cmocka_unit_test(too_many_descriptors_are_refused_and_closed),
        cmocka_unit_test(sending_to_a_peer_that_has_gone_is_an_error_not_a_signal),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
