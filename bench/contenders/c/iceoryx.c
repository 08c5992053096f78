// iceoryx through its C binding, as it is meant to be used: a plain struct of 128 bytes, written and read in place,
// with no serialisation. A full queue holds the sender back. RouDi, its daemon, must be starting or running.
//
// A receiver sleeps on a wait set, or with `polling` never sleeps.
//
//   iceoryx sleeping|polling one-way|ping-pong
#include <string.h>
#include <unistd.h>

#include <iceoryx_binding_c/api.h>

#include "pair.h"

// The longest that it allows.
#define QUEUE 256

struct sample {
    struct message message;
    char data[MESSAGE_SIZE - sizeof(struct message)];
};

static bool echoes, polls;
static iox_pub_t publisher;
static iox_sub_t subscriber;
static iox_ws_t wait_set;

static void subscribe(const char *topic)
{
    static iox_sub_storage_t storage;
    static iox_ws_storage_t wait_set_storage;
    iox_sub_options_t options;
    iox_sub_options_init(&options);
    options.queueCapacity = QUEUE;
    options.queueFullPolicy = QueueFullPolicy_BLOCK_PRODUCER;
    subscriber = iox_sub_init(&storage, "bench", "messages", topic, &options);
    if (polls)
        return;
    wait_set = iox_ws_init(&wait_set_storage);
    enum iox_WaitSetResult result =
        iox_ws_attach_subscriber_state(wait_set, subscriber, SubscriberState_HAS_DATA, 0, NULL);
    require(result == WaitSetResult_SUCCESS, "attach the subscriber");
}

static void offer(const char *topic)
{
    static iox_pub_storage_t storage;
    iox_pub_options_t options;
    iox_pub_options_init(&options);
    options.subscriberTooSlowPolicy = ConsumerTooSlowPolicy_WAIT_FOR_CONSUMER;
    publisher = iox_pub_init(&storage, "bench", "messages", topic, &options);
    while (!iox_pub_has_subscribers(publisher))
        usleep(1000);
}

static void open_ports(const struct side *side, bool is_sender)
{
    iox_set_loglevel(Iceoryx_LogLevel_Error);
    iox_runtime_init(side->role);
    if (echoes || !is_sender)
        subscribe(is_sender ? "back" : "forth");
    if (echoes || is_sender)
        offer(is_sender ? "forth" : "back");
}

static void send_message(struct message message)
{
    void *chunk = NULL;
    require(iox_pub_loan_chunk(publisher, &chunk, sizeof(struct sample)) == AllocationResult_SUCCESS, "loan a chunk");
    struct sample *sample = chunk;
    sample->message = message;
    memcpy(sample->data, message_data, DATA_SIZE);
    iox_pub_publish_chunk(publisher, chunk);
}

static struct message receive_message(void)
{
    const void *chunk = NULL;
    while (iox_sub_take_chunk(subscriber, &chunk) != ChunkReceiveResult_SUCCESS) {
        iox_notification_info_t notification;
        uint64_t missed;
        if (!polls)
            iox_ws_wait(wait_set, &notification, 1, &missed);
    }
    const struct sample *sample = chunk;
    struct message message = sample->message;
    check_data(sample->data, DATA_SIZE);
    iox_sub_release_chunk(subscriber, chunk);
    return message;
}

int main(int argc, char **argv)
{
    require(argc == 3, "understand the arguments");
    polls = strcmp(argv[1], "polling") == 0;
    echoes = strcmp(argv[2], "ping-pong") == 0;
    return run_pair(&(struct transport){open_ports, send_message, receive_message}, echoes);
}
