#include "packing.h"

#include <msgpack.h>
#include <string.h>

static void pack_key(msgpack_packer *packer, const char *key)
{
    msgpack_pack_str_with_body(packer, key, strlen(key));
}

const char *pack_message(struct message message)
{
    static msgpack_sbuffer packed;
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
    require(packed.size == MESSAGE_SIZE, "pack");
    return packed.data;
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

struct message unpack_message(const char bytes[MESSAGE_SIZE])
{
    static msgpack_zone zone;
    require(zone.chunk_size || msgpack_zone_init(&zone, MSGPACK_ZONE_CHUNK_SIZE), "allocate a zone");
    msgpack_object map;
    msgpack_zone_clear(&zone);
    msgpack_unpack_return result = msgpack_unpack(bytes, MESSAGE_SIZE, NULL, &zone, &map);
    require(result == MSGPACK_UNPACK_SUCCESS && map.type == MSGPACK_OBJECT_MAP, "unpack");
    msgpack_object_bin data = find(&map.via.map, "data", MSGPACK_OBJECT_BIN).bin;
    check_data(data.ptr, data.size);
    return (struct message){find(&map.via.map, "i", MSGPACK_OBJECT_POSITIVE_INTEGER).i64,
                            find(&map.via.map, "sent_ns", MSGPACK_OBJECT_POSITIVE_INTEGER).i64};
}
