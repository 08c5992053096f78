// The frame pool: one sparse memfd per runtime, with a slot for each frame at a fixed offset.
//
// A slot has a word (generation, ticks) and a bit for each holder: a node, a ring or a tap. Bits rather than a count,
// so that what a dead process held can be taken back.
//
//   To hold:    set your bit, then add a tick while the generation still matches.
//   To recycle: read the word, see no bits, then advance the generation if the word is unchanged.
//
// Either the recycler sees the bit, or the tick spoils its exchange, or the holder sees the new generation.
#pragma once

#include <tatolab/error.h>

#include "base/address.h"
#include "shm/atomic.h"
#include "shm/cipher.h"
#include "shm/layout.h"
#include "shm/memory.h"

#define TL_POOL_SLOTS 16384u
// Holders are numbered from 1; 0 is no one.
#define TL_POOL_HOLDERS 4096u

struct tl_slot {
    alignas(TL_CACHE_LINE) _Atomic uint64_t word;
    _Atomic uint32_t owner; // the holder that alone may recycle it, so that its pages stay mapped and warm
    _Atomic uint32_t width;
    _Atomic uint32_t height;
    _Atomic uint32_t format;   // see tl_layout_code
    _Atomic uint32_t punches;  // how often memory was given back, which leaves a GPU with the old pages
    _Atomic uint64_t resident; // bytes that may have memory behind them
    _Atomic int64_t timestamp_ns;
    _Atomic uint64_t bits[TL_POOL_HOLDERS / 64];
};

struct tl_pool_table {
    uint32_t key[4];       // random, for the IDs; written once
    _Atomic uint32_t used; // no slot from here on has ever been
    struct tl_slot slots[TL_POOL_SLOTS];
};

// One process's view. Any thread may use it.
struct tl_pool {
    int fd;
    struct tl_pool_table *table;
    struct tl_cipher cipher;
};

int tl_pool_create(struct tl_pool *pool, struct tl_error *err);
// Takes `fd`, also when it fails.
int tl_pool_open(struct tl_pool *pool, int fd, struct tl_error *err);
// Accepts a zeroed pool.
void tl_pool_close(struct tl_pool *pool);

uint32_t tl_pool_used(const struct tl_pool *pool);
// Where a slot's pixels are in `fd`.
size_t tl_pool_offset(uint32_t slot);

// An ID's code is the surface, encrypted with this pool's key. So text never names a frame by chance, nor does an ID of
// another pool.
struct tl_surface_id tl_pool_id(const struct tl_pool *pool, tl_surface surface);
// 0 for an ID that is not of this pool.
tl_surface tl_pool_surface(const struct tl_pool *pool, struct tl_surface_id id);

// The steps of the protocol. Holders count their references, and call these for the first and the last: see holder.h.
bool tl_pool_hold(struct tl_pool *pool, uint32_t holder, tl_surface surface);
void tl_pool_release(struct tl_pool *pool, uint32_t holder, uint32_t slot);
// Gives a slot that `holder` owns a new generation, which it then holds, unless someone holds the old one.
bool tl_pool_recycle(struct tl_pool *pool, uint32_t holder, uint32_t index, tl_surface *surface);
// Makes `holder` the owner of a free slot, and recycles it. False when the pool is full.
bool tl_pool_adopt(struct tl_pool *pool, uint32_t holder, tl_surface *surface);
// Says what a slot that was just recycled holds, and gives back the memory beyond that.
void tl_pool_describe(struct tl_pool *pool, uint32_t index, const struct tl_layout *layout);
// Gives up a slot that `holder` owns, and its memory, unless someone holds it.
bool tl_pool_discard(struct tl_pool *pool, uint32_t holder, uint32_t index);

// Why a frame cannot be held: it is recycled, or unknown. Returns -1.
int tl_pool_explain(const struct tl_pool *pool, struct tl_surface_id id, struct tl_error *err);

// Takes back all that a holder had. Only once it can no longer run.
void tl_pool_evict(struct tl_pool *pool, uint32_t holder);
// Gives back the memory of slots without an owner, as `holder`. Slow. Returns how many are still held.
size_t tl_pool_sweep(struct tl_pool *pool, uint32_t holder);
