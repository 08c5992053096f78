// Bare libnats with msgpack-c: each message is written to the server at once, and its receiver sleeps until it comes.
//
//   libnats URL
#include <nats/nats.h>
#include <unistd.h>

#include "packing.h"
#include "pair.h"

#define SUBJECT "bench"
#define PATIENCE_MS 10000

static const char *url;
static natsConnection *connection;
static natsSubscription *subscription;

static void open_connection(const struct side *side, bool is_sender)
{
    natsOptions *options = NULL;
    require(natsOptions_Create(&options) == NATS_OK && natsOptions_SetURL(options, url) == NATS_OK &&
                natsOptions_SetSendAsap(options, true) == NATS_OK &&
                natsConnection_Connect(&connection, options) == NATS_OK,
            "connect");
    natsOptions_Destroy(options);
    if (!is_sender) {
        require(natsConnection_SubscribeSync(&subscription, connection, SUBJECT) == NATS_OK &&
                    natsConnection_Flush(connection) == NATS_OK,
                "subscribe");
        side_make_file(side, "subscribed");
    }
    while (!side_has_file(side, "subscribed"))
        usleep(1000);
}

static void send_message(struct message message)
{
    require(natsConnection_Publish(connection, SUBJECT, pack_message(message), MESSAGE_SIZE) == NATS_OK, "send");
}

static struct message receive_message(void)
{
    natsMsg *received = NULL;
    require(natsSubscription_NextMsg(&received, subscription, PATIENCE_MS) == NATS_OK &&
                natsMsg_GetDataLength(received) == MESSAGE_SIZE,
            "receive");
    struct message message = unpack_message(natsMsg_GetData(received));
    natsMsg_Destroy(received);
    return message;
}

int main(int argc, char **argv)
{
    require(argc == 2, "understand the arguments");
    url = argv[1];
    return run_pair(&(struct transport){open_connection, send_message, receive_message}, false);
}
