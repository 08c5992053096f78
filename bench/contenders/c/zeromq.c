// ZeroMQ with msgpack-c, over ipc://, with blocking calls and the sockets of its own performance tests: PUSH and PULL
// one way, REQ and REP for ping-pong.
//
// With `polling` its receivers do not sleep, though its I/O threads still do.
//
//   zeromq one-way|ping-pong [polling]
#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <zmq.h>

#include "packing.h"
#include "pair.h"

static bool echoes, polls;
static void *endpoint;

static void open_socket(const struct side *side, bool is_sender)
{
    char address[PATH_MAX];
    snprintf(address, sizeof(address), "ipc://%s/socket", side->folder);
    int senders_type = echoes ? ZMQ_REP : ZMQ_PUSH, receivers_type = echoes ? ZMQ_REQ : ZMQ_PULL;
    endpoint = zmq_socket(zmq_ctx_new(), is_sender ? senders_type : receivers_type);
    // The sender binds, since PUSH then waits for its reader, and no message is stamped long before it can leave.
    require(endpoint && (is_sender ? zmq_bind : zmq_connect)(endpoint, address) == 0, "open the socket");
}

static void send_message(struct message message)
{
    require(zmq_send(endpoint, pack_message(message), MESSAGE_SIZE, 0) == MESSAGE_SIZE, "send");
}

static struct message receive_message(void)
{
    char bytes[MESSAGE_SIZE];
    int size;
    while ((size = zmq_recv(endpoint, bytes, sizeof(bytes), polls ? ZMQ_DONTWAIT : 0)) < 0 && errno == EAGAIN)
        sched_yield(); // its I/O threads need a core too
    require(size == MESSAGE_SIZE, "receive");
    return unpack_message(bytes);
}

int main(int argc, char **argv)
{
    require(argc == 2 || argc == 3, "understand the arguments");
    polls = argc == 3;
    echoes = strcmp(argv[1], "ping-pong") == 0;
    return run_pair(&(struct transport){open_socket, send_message, receive_message}, echoes);
}
