#include "shm/pool.h"

#include <fcntl.h>

#include "base/fd.h"
#include "base/text.h"
#include "base/util.h"

#define TICK_BITS (64 - TL_GENERATION_BITS)
#define TICK_MASK ((UINT64_C(1) << TICK_BITS) - 1)

_Static_assert(sizeof(struct tl_pool_table) <= TL_FRAME_MAX_BYTES, "the table takes the room of one slot");

size_t tl_pool_offset(uint32_t slot)
{
    return (slot + (size_t)1) * TL_FRAME_MAX_BYTES;
}

int tl_pool_open(struct tl_pool *pool, int fd, struct tl_error *err)
{
    *pool = (struct tl_pool){fd, tl_memory_map(fd, 0, sizeof *pool->table, true, err)};
    if (pool->table)
        tl_cipher_init(&pool->cipher, pool->table->key);
    else
        tl_close(&pool->fd);
    return pool->table ? 0 : -1;
}

int tl_pool_create(struct tl_pool *pool, struct tl_error *err)
{
    int fd = tl_memory_create("tatolab-frames", tl_pool_offset(TL_POOL_SLOTS), err);
    if (fd < 0 || tl_pool_open(pool, fd, err) < 0)
        return -1;
    tl_random(pool->table->key, sizeof pool->table->key);
    tl_cipher_init(&pool->cipher, pool->table->key);
    return 0;
}

void tl_pool_close(struct tl_pool *pool)
{
    if (!pool->table)
        return;
    tl_memory_unmap(pool->table, sizeof *pool->table);
    tl_close(&pool->fd);
    pool->table = NULL;
}

uint32_t tl_pool_used(const struct tl_pool *pool)
{
    uint32_t used = atomic_load(&pool->table->used);
    return TL_MIN(used, TL_POOL_SLOTS);
}

struct tl_surface_id tl_pool_id(const struct tl_pool *pool, tl_surface surface)
{
    return (struct tl_surface_id){tl_surface_slot(surface), tl_cipher_encrypt(&pool->cipher, surface)};
}

tl_surface tl_pool_surface(const struct tl_pool *pool, struct tl_surface_id id)
{
    tl_surface surface = tl_cipher_decrypt(&pool->cipher, id.code);
    return tl_surface_slot(surface) == id.slot ? surface : 0;
}

// Every step below is sequentially consistent: the argument in pool.h needs one order over the bits and the word.

static uint64_t bit_of(uint32_t holder)
{
    return UINT64_C(1) << holder % 64;
}

void tl_pool_release(struct tl_pool *pool, uint32_t holder, uint32_t slot)
{
    atomic_fetch_and(&pool->table->slots[slot].bits[holder / 64], ~bit_of(holder));
    TL_STEP();
}

bool tl_pool_hold(struct tl_pool *pool, uint32_t holder, tl_surface surface)
{
    uint32_t index = tl_surface_slot(surface);
    uint64_t generation = tl_surface_generation(surface);
    if (index >= tl_pool_used(pool) || !generation)
        return false;
    struct tl_slot *slot = &pool->table->slots[index];
    // A ring's bit outlives its writer, and may stand for a later generation. An old ID must leave it alone.
    if (atomic_load(&slot->word) >> TICK_BITS != generation)
        return false;

    atomic_fetch_or(&slot->bits[holder / 64], bit_of(holder));
    TL_STEP();
    for (uint64_t word = atomic_load(&slot->word); word >> TICK_BITS == generation;) {
        if (atomic_compare_exchange_weak(&slot->word, &word, (word & ~TICK_MASK) | ((word + 1) & TICK_MASK))) {
            TL_STEP();
            return true;
        }
    }
    tl_pool_release(pool, holder, index);
    return false;
}

static bool is_held(const struct tl_slot *slot)
{
    for (size_t i = 0; i < TL_LENGTH(slot->bits); i++)
        if (atomic_load(&slot->bits[i]))
            return true;
    return false;
}

bool tl_pool_recycle(struct tl_pool *pool, uint32_t holder, uint32_t index, tl_surface *surface)
{
    struct tl_slot *slot = &pool->table->slots[index];
    uint64_t word = atomic_load(&slot->word);
    uint64_t generation = (word >> TICK_BITS) + 1;
    if (generation >= TL_GENERATION_MASK || is_held(slot))
        return false;

    atomic_fetch_or(&slot->bits[holder / 64], bit_of(holder));
    TL_STEP();
    if (!atomic_compare_exchange_strong(&slot->word, &word, generation << TICK_BITS)) {
        tl_pool_release(pool, holder, index);
        return false;
    }
    TL_STEP();
    *surface = tl_surface_make(index, generation);
    return true;
}

static bool take_ownership(struct tl_slot *slot, uint32_t holder)
{
    uint32_t no_one = 0;
    bool taken = atomic_load(&slot->owner) == 0 && atomic_compare_exchange_strong(&slot->owner, &no_one, holder);
    TL_STEP();
    return taken;
}

bool tl_pool_adopt(struct tl_pool *pool, uint32_t holder, tl_surface *surface)
{
    for (uint32_t index = 0; index < TL_POOL_SLOTS; index++) {
        uint32_t used = index;
        if (index >= tl_pool_used(pool))
            atomic_compare_exchange_strong(&pool->table->used, &used, index + 1);
        struct tl_slot *slot = &pool->table->slots[index];
        if (!take_ownership(slot, holder))
            continue;
        if (tl_pool_recycle(pool, holder, index, surface))
            return true;
        atomic_store(&slot->owner, 0);
    }
    return false;
}

void tl_pool_describe(struct tl_pool *pool, uint32_t index, const struct tl_layout *layout)
{
    struct tl_slot *slot = &pool->table->slots[index];
    uint64_t size = tl_layout_size(layout, NULL), resident = tl_load(&slot->resident, relaxed);
    tl_store(&slot->width, layout->width, relaxed);
    tl_store(&slot->height, layout->height, relaxed);
    tl_store(&slot->format, tl_layout_code(layout), relaxed);
    // Not for a small difference, so that frames of varying size keep their pages.
    if (size < resident / 2) {
        atomic_fetch_add(&slot->punches, 1); // first, so that a kill cannot leave a hole uncounted
        fallocate(pool->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)(tl_pool_offset(index) + size),
                  (off_t)(TL_FRAME_MAX_BYTES - size));
    }
    if (size < resident / 2 || size > resident)
        tl_store(&slot->resident, size, relaxed);
}

bool tl_pool_discard(struct tl_pool *pool, uint32_t holder, uint32_t index)
{
    tl_surface unused = 0;
    if (!tl_pool_recycle(pool, holder, index, &unused))
        return false;
    tl_pool_describe(pool, index, &(struct tl_layout){0});
    tl_pool_release(pool, holder, index);
    atomic_store(&pool->table->slots[index].owner, 0);
    return true;
}

int tl_pool_explain(const struct tl_pool *pool, struct tl_surface_id id, struct tl_error *err)
{
    char text[TL_SURFACE_ID_SIZE];
    tl_surface_id_format(id, text);
    tl_surface surface = tl_pool_surface(pool, id);
    uint32_t index = tl_surface_slot(surface);
    uint64_t generation = tl_surface_generation(surface);
    if (index < tl_pool_used(pool) && generation &&
        generation < atomic_load(&pool->table->slots[index].word) >> TICK_BITS)
        return tl_fail(err, "frame %s was recycled: nothing held it any longer", text);
    return tl_fail(err, "frame %s is unknown: this runtime never made it", text);
}

void tl_pool_evict(struct tl_pool *pool, uint32_t holder)
{
    for (uint32_t index = 0, used = tl_pool_used(pool); index < used; index++) {
        uint32_t owner = holder;
        tl_pool_release(pool, holder, index);
        atomic_compare_exchange_strong(&pool->table->slots[index].owner, &owner, 0);
    }
}

size_t tl_pool_sweep(struct tl_pool *pool, uint32_t holder)
{
    size_t still_held = 0;
    for (uint32_t index = 0, used = tl_pool_used(pool); index < used; index++) {
        struct tl_slot *slot = &pool->table->slots[index];
        if (!tl_load(&slot->resident, relaxed) || !take_ownership(slot, holder) || tl_pool_discard(pool, holder, index))
            continue;
        atomic_store(&slot->owner, 0);
        still_held++;
    }
    return still_held;
}
