// The floors: a bare ring of 128 plain bytes in shared memory, with no serialisation, counters or crash safety.
//
//   floor spinning|woken one-way|ping-pong
#include <linux/futex.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pair.h"

#define SLOTS 1024

struct slot {
    struct message message;
    char data[MESSAGE_SIZE - sizeof(struct message)];
};

struct ring {
    alignas(128) _Atomic uint32_t head;
    alignas(128) _Atomic uint32_t tail;
    alignas(128) _Atomic bool reader_sleeps;
    alignas(128) struct slot slots[SLOTS];
};

static struct ring *rings, *out, *in;
static bool is_woken;

static void open_rings(const struct side *side, bool is_sender)
{
    (void)side;
    out = &rings[is_sender];
    in = &rings[!is_sender];
}

// Each end remembers the other's position, and looks again only when it must.
static void put(struct message message)
{
    static uint32_t head, tail;
    while (head - tail == SLOTS)
        tail = atomic_load_explicit(&out->tail, memory_order_acquire);
    struct slot *slot = &out->slots[head % SLOTS];
    slot->message = message;
    memcpy(slot->data, message_data, DATA_SIZE);
    atomic_store_explicit(&out->head, ++head, memory_order_release);
    if (!is_woken)
        return;
    // Pairs with the store in await_head: either the reader sees this head, or this sees it sleep.
    atomic_thread_fence(memory_order_seq_cst);
    if (atomic_load(&out->reader_sleeps))
        syscall(SYS_futex, &out->head, FUTEX_WAKE, 1, NULL, NULL, 0);
}

static uint32_t await_head(uint32_t tail)
{
    uint32_t head;
    while ((head = atomic_load_explicit(&in->head, memory_order_acquire)) == tail) {
        if (!is_woken)
            continue;
        atomic_store(&in->reader_sleeps, true);
        syscall(SYS_futex, &in->head, FUTEX_WAIT, tail, NULL, NULL, 0);
        atomic_store_explicit(&in->reader_sleeps, false, memory_order_relaxed);
    }
    return head;
}

static struct message take(void)
{
    static uint32_t head, tail;
    if (head == tail)
        head = await_head(tail);
    struct slot slot = in->slots[tail % SLOTS];
    atomic_store_explicit(&in->tail, ++tail, memory_order_release);
    check_data(slot.data, DATA_SIZE);
    return slot.message;
}

int main(int argc, char **argv)
{
    require(argc == 3, "understand the arguments");
    is_woken = strcmp(argv[1], "woken") == 0;
    rings = mmap(NULL, 2 * sizeof(*rings), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(rings != MAP_FAILED, "map the rings");
    return run_pair(&(struct transport){open_rings, put, take}, strcmp(argv[2], "ping-pong") == 0);
}
