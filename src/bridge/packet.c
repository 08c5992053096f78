#include "bridge/packet.h"

#include <endian.h>
#include <string.h>

#include "bridge/presence.h"

// No source gets this far ahead, and a count of lost bags must stay far from wrapping. A repeat looks like it too.
#define LARGEST_GAP (UINT64_C(1) << 40)
// Nor may many such gaps add up: past this many bags in all, only small ones are believed.
#define MOST_PASSED (UINT64_C(1) << 48)
#define SMALL_GAP (UINT64_C(1) << 16)

enum {
    PART,
    MARK,
    END
};

void tl_put_number(unsigned char **at, uint64_t number, size_t size)
{
    memcpy(*at, &(uint64_t){htole64(number)}, size);
    *at += size;
}

uint64_t tl_take_number(const unsigned char **at, size_t size)
{
    uint64_t number = 0;
    memcpy(&number, *at, size);
    *at += size;
    return le64toh(number);
}

void tl_packet_write_header(const struct tl_packet *packet, unsigned char header[TL_PACKET_HEADER_SIZE])
{
    tl_put_number(&header, TL_BRIDGE_VERSION, 1);
    tl_put_number(&header, packet->is_end ? END : packet->is_mark ? MARK : PART, 1);
    tl_put_number(&header, packet->ring, 8);
    tl_put_number(&header, packet->sequence, 8);
    tl_put_number(&header, packet->position, 8);
    tl_put_number(&header, packet->asks, 8);
    tl_put_number(&header, packet->total, 4);
    tl_put_number(&header, packet->offset, 4);
}

bool tl_packet_parse(const void *data, size_t size, struct tl_packet *packet)
{
    const unsigned char *at = data;
    if (size < TL_PACKET_HEADER_SIZE || tl_take_number(&at, 1) != TL_BRIDGE_VERSION)
        return false;
    uint64_t kind = tl_take_number(&at, 1);
    packet->is_mark = kind != PART;
    packet->is_end = kind == END;
    packet->ring = tl_take_number(&at, 8);
    packet->sequence = tl_take_number(&at, 8);
    packet->position = tl_take_number(&at, 8);
    packet->asks = tl_take_number(&at, 8);
    packet->total = (uint32_t)tl_take_number(&at, 4);
    packet->offset = (uint32_t)tl_take_number(&at, 4);
    packet->data = at;
    packet->size = size - TL_PACKET_HEADER_SIZE;
    return kind <= END && packet->ring && packet->is_mark == !packet->size && packet->total <= TL_NET_BAG_MAX_SIZE &&
           packet->offset + packet->size <= packet->total;
}

static void pass(struct tl_assembly *assembly, uint64_t count)
{
    assembly->next += count;
    assembly->passed += count;
    assembly->total = 0;
}

uint64_t tl_assembly_abandon(struct tl_assembly *assembly)
{
    uint64_t lost = assembly->total > 0;
    pass(assembly, lost);
    tl_buffer_free(&assembly->parts);
    return lost;
}

uint64_t tl_assembly_leave(struct tl_assembly *assembly)
{
    assembly->uncounted_gaps += assembly->ring && !assembly->has_ended;
    assembly->ring = 0;
    assembly->has_ended = false;
    return tl_assembly_abandon(assembly);
}

static bool is_believed(const struct tl_assembly *assembly, uint64_t gap)
{
    return gap <= (assembly->passed < MOST_PASSED ? LARGEST_GAP : SMALL_GAP);
}

// All of a ring that follows an ended one was meant for this reader. Of any other, the bags so far were sent before it
// came, as was one that is under way.
static uint64_t enter_ring(struct tl_assembly *assembly, const struct tl_packet *packet)
{
    bool follows = assembly->has_ended && is_believed(assembly, packet->sequence);
    uint64_t lost = tl_assembly_leave(assembly);
    assembly->ring = packet->ring;
    assembly->next = follows ? 0 : packet->sequence + (packet->offset > 0);
    return lost;
}

// False when a part before it is missing. Memory grows with what has come, not with what is claimed.
static bool add_part(struct tl_assembly *assembly, const struct tl_packet *packet)
{
    if (!assembly->total) {
        tl_buffer_clear(&assembly->parts);
        assembly->total = packet->total;
    }
    if (packet->total != assembly->total || packet->offset != assembly->parts.size)
        return false;
    tl_buffer_add(&assembly->parts, packet->data, packet->size);
    return !assembly->parts.failed;
}

struct tl_assembled tl_assembly_take(struct tl_assembly *assembly, const struct tl_packet *packet)
{
    struct tl_assembled result = {0};
    if (packet->ring != assembly->ring && packet->is_end) {
        // Of a ring before this reader's, or of one that it has missed altogether.
        assembly->has_ended = false;
        return result;
    }
    if (packet->ring != assembly->ring)
        result.lost = enter_ring(assembly, packet);
    assembly->has_ended = packet->is_end;
    uint64_t gap = packet->sequence - assembly->next;
    if (!is_believed(assembly, gap))
        return result;
    if (gap)
        pass(assembly, gap);
    result.lost += gap;
    if (packet->is_mark)
        return result;

    if (!assembly->total && packet->size == packet->total)
        result.data = packet->data;
    else if (!add_part(assembly, packet))
        result.lost++;
    else if (assembly->parts.size == packet->total)
        result.data = (const unsigned char *)assembly->parts.data;
    else
        return result;
    result.size = result.data ? packet->total : 0;
    pass(assembly, 1);
    return result;
}
