#include "node/replicas/replica.h"

#include <string.h>

#include "base/bag.h"
#include "node/control.h"
#include "node/log.h"

// Packed as bytes, so that no one takes it for a surface ID.
struct envelope {
    uint64_t dropped;
    uint8_t follows_drop;
    char source[TL_ADDRESS_SIZE];
};

#define PACKED_SIZE (3 + sizeof(struct envelope))
_Static_assert(sizeof(struct envelope) > UINT8_MAX, "msgpack's bin 16 has a header of 3 bytes");

void tl_replica_wrap(struct tl_bag *bag, uint64_t dropped)
{
    struct envelope envelope;
    memset(&envelope, 0, sizeof envelope);
    envelope.dropped = dropped;
    envelope.follows_drop = bag->follows_drop;
    tl_text_copy(envelope.source, sizeof envelope.source, bag->source);
    tl_pack_bytes(bag, &envelope, sizeof envelope);
}

void tl_replica_unwrap(struct tl_input *input, struct tl_bag *bag)
{
    struct envelope envelope;
    if (bag->size < PACKED_SIZE)
        return;
    memcpy(&envelope, bag->data + bag->size - sizeof envelope, sizeof envelope);
    envelope.source[sizeof envelope.source - 1] = '\0';
    bag->size -= PACKED_SIZE;
    bag->follows_drop = envelope.follows_drop;
    const char *source = tl_control_intern(input->ctx, envelope.source);
    bag->source = source ? source : bag->source;
    input->dropped_by_dispatcher = envelope.dropped;
}

void tl_replica_pass_over(struct tl_context *ctx)
{
    for (struct tl_input *input = ctx->inputs; input < ctx->inputs + ctx->input_count; input++) {
        struct tl_error err;
        if (!tl_input_clear(input))
            continue;
        tl_bump(&ctx->page->lost_with_replicas, 1);
        tl_fail(&err, "a bag on %s was lost: a replica has to read the bag that it is called for", input->name);
        tl_log_once(ctx, err.message, &err, true);
    }
    tl_replica_report(ctx);
}

void tl_replica_report(struct tl_context *ctx)
{
    uint64_t done = 0;
    if (!tl_context_lock(ctx))
        return;
    for (size_t i = 0; i < ctx->input_count; i++)
        TL_EACH(end, ctx->inputs[i].ends)
            done += tl_link_position(end->reader.page);
    tl_context_unlock(ctx);
    if (done == ctx->reported_done)
        return;
    ctx->reported_done = done;
    unsigned char goes_on[] = {0x80}, ends[] = {0x81, 0xA0, 0xC0};
    struct tl_bag bag = atomic_load(&ctx->order) == TL_ORDER_STOP ? (struct tl_bag){ends, sizeof ends}
                                                                  : (struct tl_bag){goes_on, sizeof goes_on};
    tl_write(&ctx->outputs[ctx->output_count - 1], &bag, (int64_t)done);
}
