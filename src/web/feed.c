#include "web/feed.h"

#include <errno.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/util.h"
#include "web/polled_feeds.h"

#define HEARTBEAT_NS (3 * TL_SECOND)
#define BLOCK_BYTES (16 * TL_KIB)
#define MAX_DRAIN_BYTES TL_MIB

struct tl_feed {
    tl_feed_writer *writer;
    json_t *arguments;
    pthread_t thread;

    // The connection's.
    int reading, client, cancel_fd;
    bool is_mid_line;

    // The writer's, until it has ended.
    int writing; // readable once `reading` is closed, so it is also what cancels
    bool has_begun;
    struct tl_error failure;
};

static bool send_line(struct tl_feed *feed, const char *text, size_t size)
{
    feed->has_begun = true;
    return tl_write_all(feed->writing, text, size) == 0 && tl_write_all(feed->writing, "\n", 1) == 0;
}

static bool send_item(void *user, const struct tl_item *item)
{
    if (item->line)
        return send_line(user, item->line, item->line_size);
    TL_AUTO_BUFFER struct tl_buffer line = {0};
    tl_json_add(&line, item->value);
    return !line.failed && send_line(user, line.data, line.size);
}

static void send_note(void *user, const char *text)
{
    json_auto_t *note = json_pack("{so}", "note", tl_json_text(text));
    if (note)
        send_item(user, &(struct tl_item){note});
}

void tl_feed_begin(const struct tl_call *call)
{
    send_line(call->caller->user, "", 0);
}

static void *run_writer(void *user)
{
    struct tl_feed *feed = user;
    struct tl_caller caller = {feed->writing, feed, send_item, send_note};
    struct tl_call call = {&caller, feed->arguments, feed->arguments};
    int status = feed->writer(&call, &feed->failure);
    if (status < 0 && status != TL_CANCELLED && feed->has_begun)
        send_note(feed, feed->failure.message);
    shutdown(feed->writing, SHUT_WR);
    return NULL;
}

// As tl_wait, and cancelled too when the client hangs up.
static int wait_for_writer(const struct tl_feed *feed, int64_t until_ns, struct tl_error *err)
{
    struct pollfd fds[] = {{feed->reading, POLLIN}, {feed->client, POLLRDHUP}};
    int status = tl_wait(feed->cancel_fd, fds, TL_LENGTH(fds), until_ns, err);
    return status > 0 && fds[1].revents ? TL_CANCELLED : status;
}

static ssize_t read_block(void *user, uint64_t position, char *block, size_t room)
{
    (void)position;
    struct tl_feed *feed = user;
    struct tl_error ignored;
    int status = wait_for_writer(feed, feed->is_mid_line ? TL_FOREVER : tl_now_ns() + HEARTBEAT_NS, &ignored);
    if (status == 0) {
        *block = '\n';
        return 1;
    }
    ssize_t size = status > 0 ? TEMP_FAILURE_RETRY(read(feed->reading, block, room)) : 0;
    if (size <= 0)
        return (ssize_t)MHD_CONTENT_READER_END_OF_STREAM;
    feed->is_mid_line = block[size - 1] != '\n';
    return size;
}

static void end_writer(struct tl_feed *feed)
{
    tl_close(&feed->reading);
    pthread_join(feed->thread, NULL);
}

static void free_feed(struct tl_feed *feed)
{
    tl_close(&feed->reading);
    tl_close(&feed->writing);
    json_decref(feed->arguments);
    free(feed);
}

void tl_feed_close(struct tl_feed *feed)
{
    end_writer(feed);
    free_feed(feed);
}

static void close_feed(void *user)
{
    tl_feed_close(user);
}

bool tl_feed_drain(struct tl_feed *feed, struct tl_buffer *out)
{
    char block[BLOCK_BYTES];
    ssize_t size = 1;
    while (out->size < MAX_DRAIN_BYTES && (size = recv(feed->reading, block, sizeof block, MSG_DONTWAIT)) > 0)
        tl_buffer_add(out, block, (size_t)size);
    return size != 0 || out->size;
}

static struct tl_feed *start_feed(const struct tl_web_request *request, tl_feed_writer *writer, struct tl_error *err)
{
    int ends[2];
    struct tl_feed *feed = calloc(1, sizeof *feed);
    if (!feed || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        tl_fail_errno(err, "cannot begin to follow");
        free(feed);
        return NULL;
    }
    *feed = (struct tl_feed){.writer = writer,
                             .arguments = json_deep_copy(request->call.arguments),
                             .reading = ends[0],
                             .writing = ends[1],
                             .client = request->http->socket,
                             .cancel_fd = request->call.caller->cancel_fd,
                             .failure.message = "interrupted"};
    json_object_del(feed->arguments, "polled");
    if (feed->arguments && pthread_create(&feed->thread, NULL, run_writer, feed) == 0)
        return feed;
    tl_fail(err, "cannot begin to follow: out of memory or threads");
    free_feed(feed);
    return NULL;
}

int tl_web_reply_feed(struct tl_web_request *request, tl_feed_writer *writer, struct tl_error *err)
{
    struct tl_feed *feed = start_feed(request, writer, err);
    if (!feed)
        return -1;
    char first;
    if (wait_for_writer(feed, TL_FOREVER, err) < 0 || recv(feed->reading, &first, 1, MSG_PEEK) <= 0) {
        end_writer(feed);
        tl_fail(err, "%s", feed->failure.message);
        free_feed(feed);
        return -1;
    }
    if (tl_call_flag(&request->call, "polled"))
        return tl_polled_feeds_add(request, feed, err);
    struct MHD_Response *response =
        MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, read_block, feed, close_feed);
    if (!response)
        close_feed(feed);
    return tl_http_reply(request->http, "application/x-ndjson", response, err);
}
