// ZeroMQ with msgpack-c, over ipc://, with blocking calls and the sockets of its own performance tests: PUSH and PULL
// one way, REQ and REP for ping-pong. Buffers are reused, so msgpack allocates nothing for a message.
//
// With `polling` its receivers do not sleep, though its I/O threads still do.
//
//   zeromq one-way|ping-pong [polling]
#include <errno.h>
#include <limits.h>
#include <msgpack.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <zmq.h>

#include "pair.h"

static bool echoes, polls;
static void *endpoint;
static msgpack_sbuffer packed;
static msgpack_zone zone;

static void open_socket(const struct side *side, bool is_sender)
{
    char address[PATH_MAX];
    snprintf(address, sizeof(address), "ipc://%s/socket", side->folder);
    int senders_type = echoes ? ZMQ_REP : ZMQ_PUSH, receivers_type = echoes ? ZMQ_REQ : ZMQ_PULL;
    endpoint = zmq_socket(zmq_ctx_new(), is_sender ? senders_type : receivers_type);
    // The sender binds, since PUSH then waits for its reader, and no message is stamped long before it can leave.
    require(endpoint && (is_sender ? zmq_bind : zmq_connect)(endpoint, address) == 0, "open the socket");
    require(msgpack_zone_init(&zone, MSGPACK_ZONE_CHUNK_SIZE), "allocate a zone");
}

static void pack_key(msgpack_packer *packer, const char *key)
{
    msgpack_pack_str_with_body(packer, key, strlen(key));
}

static void send_message(struct message message)
{
    msgpack_packer packer;
    msgpack_sbuffer_clear(&packed);
    msgpack_packer_init(&packer, &packed, msgpack_sbuffer_write);
    msgpack_pack_map(&packer, 3);
    pack_key(&packer, "i");
    msgpack_pack_int64(&packer, message.number);
    pack_key(&packer, "sent_ns");
    msgpack_pack_int64(&packer, message.sent_ns);
    pack_key(&packer, "data");
    msgpack_pack_bin_with_body(&packer, message_data, DATA_SIZE);
    require(zmq_send(endpoint, packed.data, packed.size, 0) == MESSAGE_SIZE, "send");
}

static msgpack_object_union find(const msgpack_object_map *map, const char *key, msgpack_object_type type)
{
    size_t size = strlen(key);
    for (const msgpack_object_kv *pair = map->ptr; pair < map->ptr + map->size; pair++)
        if (pair->key.type == MSGPACK_OBJECT_STR && pair->key.via.str.size == size &&
            memcmp(pair->key.via.str.ptr, key, size) == 0 && pair->val.type == type)
            return pair->val.via;
    fail("find a key");
}

static struct message receive_message(void)
{
    char bytes[MESSAGE_SIZE];
    int size;
    while ((size = zmq_recv(endpoint, bytes, sizeof(bytes), polls ? ZMQ_DONTWAIT : 0)) < 0 && errno == EAGAIN)
        sched_yield(); // its I/O threads need a core too
    require(size == MESSAGE_SIZE, "receive");
    msgpack_object map;
    msgpack_zone_clear(&zone);
    msgpack_unpack_return result = msgpack_unpack(bytes, sizeof(bytes), NULL, &zone, &map);
    require(result == MSGPACK_UNPACK_SUCCESS && map.type == MSGPACK_OBJECT_MAP, "unpack");
    msgpack_object_bin data = find(&map.via.map, "data", MSGPACK_OBJECT_BIN).bin;
    check_data(data.ptr, data.size);
    return (struct message){find(&map.via.map, "i", MSGPACK_OBJECT_POSITIVE_INTEGER).i64,
                            find(&map.via.map, "sent_ns", MSGPACK_OBJECT_POSITIVE_INTEGER).i64};
}

int main(int argc, char **argv)
{
    require(argc == 2 || argc == 3, "understand the arguments");
    polls = argc == 3;
    echoes = strcmp(argv[1], "ping-pong") == 0;
    return run_pair(&(struct transport){open_socket, send_message, receive_message}, echoes);
}
