// A writer, readers of every profile, a tap and an observer, all at once.
#include "base/bag.h"
#include "support/rig.h"

// After each round the writer waits for every reader to catch up. That proves progress, and that no wake-up was lost.
#define ROUNDS 8

struct reading {
    uint32_t capacity;
    bool lossless;
    uint64_t lag; // after each bag it lets this many go by
};

struct trial {
    uint64_t bags;
    struct shape (*shape)(uint64_t index);
    struct reading readers[RIG_MAX_LINKS]; // up to the first without a capacity
};

struct run {
    const struct trial *trial;
    struct rig rig;
    _Atomic bool catching_up, over;
    _Atomic uint64_t tapped;
    struct reader_job {
        struct run *run;
        size_t link;
        uint64_t received, missed;
    } jobs[RIG_MAX_LINKS];
};

static void write_all(void *argument)
{
    struct run *run = argument;
    struct sender sender;
    sender_open(&sender, &run->rig);
    for (uint64_t sent = 1; sent <= run->trial->bags; sent++) {
        sender_send(&sender, run->trial->shape(sent));
        if (sent % (run->trial->bags / ROUNDS))
            continue;
        run->catching_up = true;
        for (size_t i = 0; i < run->rig.link_count; i++)
            while (tl_link_position(run->rig.links[i].link.page) != sent)
                nap();
        for (uint64_t tapped = run->tapped; run->tapped == tapped;)
            nap();
        run->catching_up = false;
    }
    sender_close(&sender);
}

static void read_all(void *argument)
{
    struct reader_job *job = argument;
    struct run *run = job->run;
    struct receiver receiver;
    receiver_open(&receiver, &run->rig, job->link);
    for (uint64_t next = 0; next < run->trial->bags;) {
        uint64_t index = receiver_take(&receiver);
        if (index == NO_BAG) {
            receiver_sleep(&receiver);
            continue;
        }
        REQUIRE(index >= next);
        REQUIRE_EQUAL(receiver.bag.size, run->trial->shape(index + 1).size);
        REQUIRE_EQUAL(receiver.frames.count, run->trial->shape(index + 1).frames);
        job->received++;
        job->missed += index - next;
        next = index + 1;
        uint64_t goal = TL_MIN(next + run->trial->readers[job->link].lag, run->trial->bags);
        while (rig_sent(&run->rig) < goal && !run->catching_up)
            nap();
    }
    receiver_close(&receiver);
}

static bool tap_one(struct run *run, struct tl_holder *holder, struct tl_bag *bag, uint64_t sequence)
{
    struct tl_ring_bag about;
    uint64_t index = sequence - run->rig.first;
    if (!tl_ring_copy(&run->rig.ring, sequence, SIZE_MAX, bag, &about))
        return false;
    REQUIRE_EQUAL((uint64_t)bag->timestamp_ns, index);
    REQUIRE(pattern_matches(bag->data, bag->size, index));
    for (size_t i = 0; i < about.frame_count; i++) {
        struct tl_frame *frame = tl_holder_hold(holder, about.frames[i], NULL);
        if (frame) {
            frame_check(frame, index);
            tl_holder_release(frame);
        }
    }
    return true;
}

// Copies the bag that is next to be overwritten, and the one whose frames are next to be recycled.
static void tap(void *argument)
{
    struct run *run = argument;
    struct tl_holder holder;
    TL_AUTO_BAG struct tl_bag bag = {0};
    REQUIRE(tl_holder_init(&holder, &run->rig.pool, TAP_HOLDER, NULL) == 0);
    for (uint64_t turn = 0; !run->over; turn++) {
        uint64_t tail = tl_ring_tail(&run->rig.ring), head = tl_ring_head(&run->rig.ring);
        if (tail != head)
            run->tapped += tap_one(run, &holder, &bag, turn % 2 ? tail : tl_later(tail, head - 5));
        if (turn % 16 == 0 || run->catching_up)
            nap();
    }
    tl_holder_free(&holder);
}

static void observe_link(const struct rig *rig, const struct tl_link *link, struct tl_link_counts *last)
{
    uint64_t before = rig_sent(rig);
    struct tl_link_counts now = tl_link_count(link);
    REQUIRE(before <= now.sent && now.sent <= rig_sent(rig));
    REQUIRE(last->received <= now.received && now.received <= now.sent);
    REQUIRE(now.queued <= link->wiring.capacity && now.dropped <= (link->wiring.lossless ? 0 : now.sent));
    REQUIRE_EQUAL(now.received + now.dropped + now.queued, now.sent);
    // Only the bag that the reader is in the middle of may turn out not to be lost after all.
    REQUIRE(now.dropped + 1 >= last->dropped);
    *last = now;
}

static void observe(void *argument)
{
    struct run *run = argument;
    struct tl_link_counts last[RIG_MAX_LINKS] = {0};
    for (; !run->over; nap())
        for (size_t i = 0; i < 16 * run->rig.link_count; i++)
            observe_link(&run->rig, &run->rig.links[i % run->rig.link_count].link, &last[i % run->rig.link_count]);
}

static void check_outcome(struct run *run)
{
    for (size_t i = 0; i < run->rig.link_count; i++) {
        const struct reader_job *job = &run->jobs[i];
        REQUIRE_COUNTS(&run->rig.links[i].link, run->trial->bags, job->received, job->missed, 0);
        assert_true(job->received >= ROUNDS);
        if (run->trial->readers[i].lossless)
            assert_int_equal(job->missed, 0);
        if (run->trial->readers[i].lag)
            assert_true(job->missed > 0);
    }
    rig_require_no_frame_is_left(&run->rig);
}

static void run_as(const struct trial *trial, enum task_kind kind)
{
    struct run *run = shared_new(sizeof *run);
    struct task writer, readers[RIG_MAX_LINKS], tapper, observer;
    size_t count = 0;
    run->trial = trial;
    rig_open(&run->rig, 1024, trial->bags / 2);
    for (; count < RIG_MAX_LINKS && trial->readers[count].capacity; count++) {
        rig_link(&run->rig, trial->readers[count].capacity, trial->readers[count].lossless);
        run->jobs[count] = (struct reader_job){run, count};
    }
    for (size_t i = 0; i < count; i++)
        task_start(&readers[i], kind, read_all, &run->jobs[i]);
    task_start(&tapper, kind, tap, run);
    task_start(&observer, kind, observe, run);
    task_start(&writer, kind, write_all, run);

    for (size_t i = 0; i < count; i++)
        task_join(&readers[i]);
    task_join(&writer);
    run->over = true;
    task_join(&tapper);
    task_join(&observer);
    check_outcome(run);
    rig_close(&run->rig);
    shared_free(run, sizeof *run);
}

static void run_both_ways(struct trial trial)
{
    run_as(&trial, AS_THREAD);
    run_as(&trial, AS_PROCESS);
}

static struct shape small(uint64_t index)
{
    return (struct shape){.size = 1 + noise(index) % 400};
}

// Just too small for the arena to grow, so that it is overwritten as often as can be.
static struct shape tight(uint64_t index)
{
    return (struct shape){.size = 32 * TL_KIB - noise(index) % 4096};
}

// Ever larger, up to the largest that there is.
static struct shape mixed(uint64_t index)
{
    if (index == 500 || index == 700)
        return (struct shape){.size = TL_BAG_MAX_SIZE};
    return (struct shape){.size = 1 + noise(index) % ((size_t)2 << noise(~index) % TL_MIN(1 + index / 16, 20))};
}

static struct shape with_frames(uint64_t index)
{
    uint64_t dice = noise(index) % 64;
    return (struct shape){.size = 1 + dice, .frames = dice == 0 ? TL_BAG_MAX_FRAMES : dice % 3};
}

TEST(lapped_readers_never_see_a_torn_bag)
{
    run_both_ways((struct trial){80000, small, {{1}, {16}, {1024}, {1, .lag = 2500}, {1024, .lag = 5000}}});
    run_both_ways((struct trial){2400, tight, {{1}, {2}, {4, .lag = 20}}});
}

TEST(lossless_readers_get_every_bag_beside_ones_that_lag)
{
    run_both_ways((struct trial){24000, small, {{16, true}, {1000, true}, {1}, {16, .lag = 2500}}});
}

// Each side sleeps for every bag, so one lost wake-up in either direction stops it for good.
TEST(no_wake_up_is_lost)
{
    run_both_ways((struct trial){8000, small, {{1, true}}});
}

TEST(bags_of_every_size_cross_a_growing_arena)
{
    run_both_ways((struct trial){800, mixed, {{16, true}, {1}, {8, .lag = 50}}});
}

TEST(frames_never_show_other_pixels)
{
    run_both_ways((struct trial){4000, with_frames, {{1}, {3}, {8, .lag = 40}}});
    run_both_ways((struct trial){4000, with_frames, {{4, true}, {1024, true}, {1024, .lag = 400}}});
}

struct rewiring {
    struct rig rig;
    pthread_mutex_t lock; // stands for the control socket, by which a reader learns of a wiring
    struct tl_wiring wiring;
    _Atomic bool over;
    _Atomic uint64_t received;
};

static void write_until_over(void *argument)
{
    struct rewiring *run = argument;
    struct sender sender;
    struct rig unlinked = {.ring = run->rig.ring, .pool = run->rig.pool, .first = run->rig.first};
    sender_open(&sender, &unlinked);
    for (uint64_t index = 0; !run->over; index++) {
        sender_send(&sender, small(index));
        if (index % 64 == 0)
            nap();
    }
    sender_close(&sender);
}

static void read_through_rewirings(void *argument)
{
    struct rewiring *run = argument;
    struct receiver receiver;
    pthread_mutex_lock(&run->lock);
    receiver_open(&receiver, &run->rig, 0);
    pthread_mutex_unlock(&run->lock);
    for (uint64_t next = 0; !run->over;) {
        uint64_t index = receiver_take(&receiver);
        if (index != NO_BAG) {
            REQUIRE(index >= next && index >= receiver.reader.wiring.start - run->rig.first);
            next = index + 1;
            run->received++;
            continue;
        }
        nap();
        pthread_mutex_lock(&run->lock);
        receiver.reader.wiring = run->wiring;
        pthread_mutex_unlock(&run->lock);
    }
    receiver_close(&receiver);
}

TEST(a_link_is_cut_and_rewired_under_a_busy_reader)
{
    struct rewiring run = {.lock = PTHREAD_MUTEX_INITIALIZER};
    struct task writer, reader;
    rig_open(&run.rig, 64, 5000);
    struct tl_link *link = rig_link(&run.rig, 64, false);
    run.wiring = link->wiring;
    task_start(&writer, AS_THREAD, write_until_over, &run);
    task_start(&reader, AS_THREAD, read_through_rewirings, &run);

    uint64_t sent = 0;
    for (uint64_t turn = 0; turn < 300; turn++) {
        for (uint64_t received = run.received; run.received == received;)
            nap();
        pthread_mutex_lock(&run.lock);
        tl_link_cut(link);
        sent += link->end - link->wiring.start;
        if (noise(turn) % 2)
            nap();
        REQUIRE_EQUAL(tl_link_count(link).sent, sent);
        tl_link_wire(link, &run.rig.ring);
        run.wiring = link->wiring;
        pthread_mutex_unlock(&run.lock);
    }
    run.over = true;
    task_join(&writer);
    task_join(&reader);
    struct tl_link_counts counts = tl_link_count(link);
    assert_int_equal(counts.sent, sent + tl_ring_head(&run.rig.ring) - link->wiring.start);
    assert_int_equal(counts.received, run.received);
    assert_in_range(counts.dropped, 0, counts.sent - counts.received);
    rig_close(&run.rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lapped_readers_never_see_a_torn_bag),
        cmocka_unit_test(lossless_readers_get_every_bag_beside_ones_that_lag),
        cmocka_unit_test(no_wake_up_is_lost),
        cmocka_unit_test(bags_of_every_size_cross_a_growing_arena),
        cmocka_unit_test(frames_never_show_other_pixels),
        cmocka_unit_test(a_link_is_cut_and_rewired_under_a_busy_reader),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
