// `tatolab send`.
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/bag.h"
#include "base/fd.h"
#include "client/call.h"
#include "endpoint/sender.h"
#include "wire/bag.h"

#define FULL_PAUSE_NS (TL_MILLISECOND / 4)
#define LONGEST_FULL_PAUSE_NS (20 * TL_MILLISECOND)
#define LONGEST_LINE (64 * TL_MIB)

struct sending {
    const struct tl_call *call;
    struct tl_sender *sender;
    struct tl_bag bag;
    int64_t count, pushed_out;
};

static int open_sender(struct sending *sending, struct tl_error *err)
{
    TL_AUTO_CONNECTION struct tl_connection connection = tl_connection_for(sending->call->caller);
    TL_AUTO_MESSAGE struct tl_message reply = {0};
    const char *address = tl_call_text(sending->call, "address");
    tl_sender_close(sending->sender);
    sending->sender = NULL;
    int status = tl_connection_open(&connection, err);
    if (status == 0)
        status = tl_connection_ask(
            &connection, json_pack("{ssso}", "op", "open_input", "address", tl_json_text(address)), &reply, err);
    if (status == 0 && !(sending->sender = tl_sender_open(tl_take_fd(&connection.channel.fd), err)))
        return -1;
    return status;
}

static int send_json(struct sending *sending, const char *text, size_t size, struct tl_error *err)
{
    json_error_t fault;
    json_auto_t *value = json_loadb(text, size, JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &fault);
    if (!value)
        return tl_fail(err, "the bag is not valid JSON: %s, at column %d", fault.text, fault.column);
    if (tl_bag_from_json(&sending->bag, value, err) < 0)
        return -1;
    int status = 0;
    for (int64_t pause_ns = FULL_PAUSE_NS; status == 0; pause_ns = TL_MIN(2 * pause_ns, LONGEST_FULL_PAUSE_NS)) {
        enum tl_send_result result =
            sending->sender ? tl_sender_send(sending->sender, &sending->bag, TL_NO_TIME, err) : TL_SEND_CLOSED;
        if (result == TL_SEND_FAILED)
            return -1;
        if (result == TL_SEND_PUSHED_OUT && !sending->pushed_out++)
            tl_call_note(sending->call,
                         "warning: the input is full and has not been read for 10 s, so its oldest bags are dropped");
        if (result == TL_SEND_QUEUED || result == TL_SEND_PUSHED_OUT) {
            sending->count++;
            return 0;
        }
        status = result == TL_SEND_FULL ? tl_sleep(sending->call->caller->cancel_fd, pause_ns, err)
                                        : open_sender(sending, err);
    }
    return status;
}

static int send_line(struct sending *sending, const char *line, size_t size, size_t number, struct tl_error *err)
{
    static const char mark[] = "\xEF\xBB\xBF"; // which Windows editors put first
    size_t skip = number == 1 && size >= strlen(mark) && memcmp(line, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
    while (skip < size && line[skip] && strchr(" \t\r", line[skip]))
        skip++;
    int status = skip == size ? 0 : send_json(sending, line + skip, size - skip, err);
    if (status < 0)
        tl_fail(err, "line %zu: %s. Bags sent before it: %jd", number, err->message, (intmax_t)sending->count);
    return status;
}

// Each line goes as soon as it is whole, so that a program can be piped in.
static int send_lines(struct sending *sending, struct tl_error *err)
{
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    char block[64 * TL_KIB];
    size_t number = 0;
    int status = open_sender(sending, err);
    while (status == 0) {
        struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
        if ((status = tl_wait(sending->call->caller->cancel_fd, &input, 1, TL_FOREVER, err)) < 0)
            return status;
        ssize_t size = read(STDIN_FILENO, block, sizeof block);
        if (size < 0 && errno != EINTR && errno != EAGAIN)
            return tl_fail_errno(err, "cannot read the bags");
        if (size == 0)
            return send_line(sending, tl_buffer_text(&text), text.size, ++number, err);
        status = 0;
        for (const char *at = block, *end = block + TL_MAX(size, 0), *stop; status == 0 && at < end; at = stop + 1) {
            stop = memchr(at, '\n', (size_t)(end - at));
            tl_buffer_add(&text, at, (size_t)((stop ? stop : end) - at));
            if (text.failed || text.size > LONGEST_LINE)
                return tl_fail(err, "line %zu is over 64 MiB, which is the limit", number + 1);
            if (!stop)
                break;
            status = send_line(sending, tl_buffer_text(&text), text.size, ++number, err);
            tl_buffer_consume(&text, text.size);
        }
    }
    return status;
}

static int run(struct tl_call *call, struct tl_error *err)
{
    struct sending sending = {.call = call};
    const char *json = tl_call_text(call, "json");
    bool is_piped = strcmp(json, "-") == 0 && call->caller->has_stdin;
    int status = is_piped ? send_lines(&sending, err) : send_json(&sending, json, strlen(json), err);
    tl_sender_close(sending.sender);
    tl_bag_free(&sending.bag);
    return status < 0 ? status
                      : tl_call_answer(call,
                                       json_pack("{sIsI}", "sent", (json_int_t)sending.count, "dropped",
                                                 (json_int_t)sending.pushed_out),
                                       err);
}

static const struct tl_option options[] = {
    {.name = "address",
     .type = TL_OPTION_TEXT,
     .value_name = "ADDRESS",
     .positional = true,
     .required = true,
     .help = "The input, as `<stream>/<node>/<port>`"},
    {.name = "json",
     .type = TL_OPTION_TEXT,
     .value_name = "JSON",
     .positional = true,
     .required = true,
     .help = "The bag, as a JSON object; or `-` for one on each line of stdin"},
    {0},
};

const struct tl_operation tl_send_operation = {
    .usage = {.name = "send",
              .summary = "Write a bag to a node's input",
              .details = "The input need not have a link, but its node has to be running. The command returns once the "
                         "bags are queued, and its end does not finish the node.\n"
                         "It waits while the input is full. An `ordered` input whose node has read nothing for "
                         "10 s drops its oldest bag instead, with a warning.",
              .examples = "tatolab send porch/meter/command '{\"gain\": 2}'\n"
                          "tatolab send porch/meter/command - < commands.jsonl",
              .options = options},
    .changes_streams = true,
    .run = run,
};
