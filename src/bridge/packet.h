// What travels on an output's subject, and putting it together again. The layout is in docs/internals/protocols.md.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/util.h"

#define TL_PACKET_HEADER_SIZE ((size_t)42)
// A bag with its frames. An output cannot hold more of them either.
#define TL_NET_BAG_MAX_SIZE (TL_GIB + 17 * TL_MIB)

// In `asks`. Any other number is the instance of one reader.
enum {
    TL_ASKS_NO_ONE,
    TL_ASKS_EVERYONE
};

// A fragment of a net bag (net_bag.h), or a mark, which says only that no bag before `sequence` is still to come.
struct tl_packet {
    bool is_mark;
    bool is_end;   // a mark past the last bag that this ring has for other machines
    uint64_t ring; // never 0
    uint64_t sequence;
    uint64_t position; // how much the output has sent, this packet included
    uint64_t asks;     // who is to acknowledge that position
    uint32_t total;    // the size of the net bag
    uint32_t offset;   // where `data` lies in it
    const unsigned char *data;
    size_t size;
};

void tl_packet_write_header(const struct tl_packet *packet, unsigned char header[TL_PACKET_HEADER_SIZE]);
// Borrows `data`. False for damage, or another version.
bool tl_packet_parse(const void *data, size_t size, struct tl_packet *packet);

// A reader's place in a source's ring. Every bag that it passes is either returned whole, once, or counted as lost.
// Starts zeroed.
struct tl_assembly {
    uint64_t ring;           // 0 until the first packet, before which nothing counts
    uint64_t next;           // the bag being put together, or awaited
    uint64_t passed;         // bags, of all rings
    uint32_t total;          // 0 between bags
    bool has_ended;          // the last that came of `ring` is where it ends
    uint64_t uncounted_gaps; // rings that were left without that
    struct tl_buffer parts;
};

struct tl_assembled {
    uint64_t lost;             // before `data`
    const unsigned char *data; // a whole net bag, valid while the packet is and until the next call; or NULL
    size_t size;
};

struct tl_assembled tl_assembly_take(struct tl_assembly *assembly, const struct tl_packet *packet);
// Gives up a bag that has come in part, and frees the memory. Returns how many bags that loses.
uint64_t tl_assembly_abandon(struct tl_assembly *assembly);
// The same, and nothing counts from now until the next packet.
uint64_t tl_assembly_leave(struct tl_assembly *assembly);

// Little-endian numbers of `size` bytes. Both step over them.
void tl_put_number(unsigned char **at, uint64_t number, size_t size);
uint64_t tl_take_number(const unsigned char **at, size_t size);
