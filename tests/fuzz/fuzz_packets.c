// Packets from another machine, each after its size in two bytes. What comes out is a whole, valid bag, in order, in
// which each of its frames has its new ID.
#include "bridge/net_bag.h"
#include "bridge/offset.h"
#include "bridge/packet.h"
#include "support/fuzz.h"
#include "wire/bag.h"
#include "wire/bag_rewrite.h"

#define OWN_ID "9000#4815162342108151623"

static void land(struct tl_assembled whole, struct tl_last_time *last)
{
    struct tl_net_bag net_bag;
    if (tl_net_bag_parse(whole.data, whole.size, &net_bag, NULL) < 0)
        return;
    TL_AUTO_FREE unsigned char *again = malloc(whole.size);
    tl_net_bag_copy(&net_bag, 0, whole.size, again);
    REQUIRE(memcmp(again, whole.data, whole.size) == 0);

    struct tl_offset offset = {.to_ns = -TL_SECOND};
    int64_t offset_ns = tl_offset_for_bag(&offset, last, net_bag.bag.timestamp_ns);
    for (size_t i = 0; i < net_bag.frame_count; i++)
        net_bag.frames[i].local_id = OWN_ID;
    TL_AUTO_BAG struct tl_bag scratch = {0};
    const struct tl_bag *bag = tl_net_bag_localize(&net_bag, offset_ns, &scratch, NULL);
    if (!bag)
        return;
    REQUIRE(tl_bag_rewrite(bag, NULL, NULL, NULL) == bag);
    struct tl_surface_id named;
    for (struct tl_cursor cursor = tl_bag_surfaces(bag); tl_bag_next_surface(&cursor, &named);)
        for (size_t i = 0; i < net_bag.frame_count; i++)
            REQUIRE(named.code != net_bag.frames[i].code || named.slot == 9000);
}

static void take(struct tl_assembly *assembly, const struct tl_packet *packet, struct tl_last_time *last)
{
    struct tl_assembly before = *assembly;
    struct tl_assembled result = tl_assembly_take(assembly, packet);
    if (packet->ring == before.ring)
        REQUIRE(assembly->next - before.next == result.lost + (result.data != NULL));
    REQUIRE(result.lost < UINT64_MAX / 1024);
    if (!result.data)
        return;
    REQUIRE(assembly->next == packet->sequence + 1 && result.size == packet->total);
    land(result, last);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct tl_assembly assembly = {0};
    struct tl_last_time last = {0};
    for (struct input input = {data, size}; input.size;) {
        size_t claimed = take_number(&input, 2), length = TL_MIN(claimed, input.size);
        TL_AUTO_FREE char *bytes = copy_text(input.data, length);
        input = (struct input){input.data + length, input.size - length};
        struct tl_packet packet;
        if (tl_packet_parse(bytes, length, &packet))
            take(&assembly, &packet, &last);
    }
    tl_assembly_abandon(&assembly);
    return 0;
}
