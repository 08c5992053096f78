// Producers that come and go, holders that race them for each frame, and a sweeper, all at once.
#include "support/rig.h"

#define PRODUCERS 2
#define HOLDERS 2
#define LIVES 100
#define FRAMES_A_LIFE 500
#define SLOTS 64
#define SIDE 16
#define SIZE ((size_t)SIDE * SIDE * 4)

struct run {
    struct rig rig;
    // Each holder has mappings of its own, between which ThreadSanitizer would see no race. All share these.
    uint8_t *pixels[SLOTS];
    _Atomic tl_surface latest[PRODUCERS];
    _Atomic uint32_t producers, holders;
    _Atomic uint64_t held;
    _Atomic bool over;
};

static uint8_t *pixels_of(struct run *run, const struct tl_frame *frame)
{
    REQUIRE(tl_surface_slot(frame->surface) < SLOTS);
    return run->pixels[tl_surface_slot(frame->surface)];
}

static void live_once(struct run *run, uint32_t producer)
{
    struct tl_holder holder;
    REQUIRE(tl_holder_init(&holder, &run->rig.pool, 100 * (producer + 1), NULL) == 0);
    for (uint64_t index = 0; index < FRAMES_A_LIFE; index++) {
        struct tl_frame *frame = tl_holder_make(&holder, &(struct tl_layout){TL_FORMAT_RGBA, SIDE, SIDE}, 0, NULL);
        REQUIRE(frame);
        pattern_fill(pixels_of(run, frame), SIZE, frame->surface);
        run->latest[producer] = frame->surface;
        for (uint64_t held = run->held; index == 0 && run->held == held;)
            nap();
        // Anyone else who took this slot for a new frame would have drawn on it.
        REQUIRE(pattern_matches(pixels_of(run, frame), SIZE, frame->surface));
        if (index + 1 < FRAMES_A_LIFE)
            tl_holder_release(frame);
    }
    tl_pool_evict(holder.pool, holder.number);
    tl_holder_free(&holder);
}

static void produce(void *argument)
{
    struct run *run = argument;
    uint32_t producer = run->producers++;
    for (int life = 0; life < LIVES; life++)
        live_once(run, producer);
}

static void hold(void *argument)
{
    struct run *run = argument;
    struct tl_holder holder;
    REQUIRE(tl_holder_init(&holder, &run->rig.pool, 1000 * ++run->holders, NULL) == 0);
    for (uint64_t turn = 0; !run->over; turn++) {
        struct tl_frame *frame = tl_holder_hold(&holder, run->latest[turn % PRODUCERS], NULL);
        if (noise(turn) % 512 == 0)
            nap();
        if (!frame)
            continue;
        REQUIRE(frame->size == SIZE && pattern_matches(pixels_of(run, frame), SIZE, frame->surface));
        tl_holder_release(frame);
        run->held++;
    }
    tl_holder_free(&holder);
}

static void sweep(void *argument)
{
    for (struct run *run = argument; !run->over; nap())
        tl_pool_sweep(&run->rig.pool, SWEEPER_HOLDER);
}

static void race(enum task_kind kind)
{
    struct run *run = shared_new(sizeof *run);
    struct task producers[PRODUCERS], others[HOLDERS + 1];
    rig_open(&run->rig, 1, 0);
    for (uint32_t slot = 0; slot < SLOTS; slot++)
        run->pixels[slot] = tl_memory_map(run->rig.pool.fd, tl_pool_offset(slot), SIZE, true, NULL);
    for (size_t i = 0; i < TL_LENGTH(others); i++)
        task_start(&others[i], kind, i ? hold : sweep, run);
    for (size_t i = 0; i < PRODUCERS; i++)
        task_start(&producers[i], kind, produce, run);

    for (size_t i = 0; i < PRODUCERS; i++)
        task_join(&producers[i]);
    run->over = true;
    for (size_t i = 0; i < TL_LENGTH(others); i++)
        task_join(&others[i]);
    assert_true(run->held >= LIVES);
    rig_require_no_frame_is_left(&run->rig);

    for (uint32_t slot = 0; slot < SLOTS; slot++)
        tl_memory_unmap(run->pixels[slot], SIZE);
    rig_close(&run->rig);
    shared_free(run, sizeof *run);
}

TEST(a_frame_is_held_or_recycled_but_never_both)
{
    race(AS_THREAD);
    race(AS_PROCESS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_is_held_or_recycled_but_never_both),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
