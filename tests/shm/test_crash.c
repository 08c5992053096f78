// Stops the ring and hold protocols at each of their steps in turn: to kill the process there, or to let the other
// side do its worst.
#include <signal.h>
#include <sys/eventfd.h>

#include "support/pair.h"

static unsigned steps_left;
static void (*interruption)(void *);
static void *interruption_argument;

// This program's copy of the shared-memory layer calls it at every TL_STEP.
void on_step(void)
{
    if (steps_left && --steps_left == 0)
        interruption(interruption_argument);
}

static void interrupt_at(unsigned step, void (*function)(void *), void *argument)
{
    steps_left = step;
    interruption = function;
    interruption_argument = argument;
}

// False when the protocol had fewer steps.
static bool was_interrupted(void)
{
    bool reached = !steps_left;
    steps_left = 0;
    return reached;
}

static void die(void *unused)
{
    (void)unused;
    raise(SIGKILL);
}

static bool is_killed_at(unsigned step, void (*life)(void *), struct rig *rig)
{
    struct task victim;
    interrupt_at(step, die, NULL);
    task_start(&victim, AS_PROCESS, life, rig);
    steps_left = 0;
    int signal = task_wait(&victim);
    REQUIRE(signal == 0 || signal == SIGKILL);
    return signal;
}

// Runs `trial` for each step until there is none left, and fails if that leaves it with too little to prove.
static void at_every_step(bool (*trial)(unsigned step), unsigned fewest)
{
    unsigned step = 1;
    while (trial(step))
        step++;
    assert_in_range(step, fewest, 1000);
}

#define CAPACITY 6
#define EARLIER_BAGS 12

static const struct shape usual = {.size = 30000, .frames = 1};

// Recovers an earlier writer's frames, overwrites old bags, recycles slots, and outgrows the arena.
static void write_some(void *rig)
{
    struct sender sender;
    sender_open(&sender, rig);
    sender_burst(&sender, 2, usual);
    sender_burst(&sender, 1, (struct shape){.size = 100000, .frames = 2});
    sender_burst(&sender, 1, usual);
}

static bool kill_a_writer(unsigned step)
{
    AUTO_PAIR struct pair p;
    pair_open(&p, CAPACITY, false);
    sender_burst(&p.sender, EARLIER_BAGS, usual);
    sender_close(&p.sender);
    tl_pool_evict(&p.rig.pool, PRODUCER_HOLDER);
    tl_sleep_begin(p.rig.links[0].sleeps);

    bool killed = is_killed_at(step, write_some, &p.rig);
    tl_pool_evict(&p.rig.pool, PRODUCER_HOLDER);
    tl_pool_sweep(&p.rig.pool, SWEEPER_HOLDER);
    uint64_t sent = rig_sent(&p.rig), lost = sent - CAPACITY;
    REQUIRE_COUNTS(p.link, sent, 0, lost, CAPACITY);
    REQUIRE_EQUAL(receiver_take(&p.receiver), lost);

    eventfd_t wakes = 0;
    eventfd_read(p.rig.links[0].wake_fd, &wakes);
    sender_open(&p.sender, &p.rig);
    REQUIRE(eventfd_read(p.rig.links[0].wake_fd, &wakes) == 0);
    sender_burst(&p.sender, 1, usual);
    receiver_drain(&p.receiver, lost + 1, sent + 1);
    for (uint64_t index = sent + 1; index < sent + 6; index++) {
        sender_burst(&p.sender, 1, usual);
        receiver_drain(&p.receiver, index, index + 1);
    }
    REQUIRE_COUNTS(p.link, sent + 6, CAPACITY + 6, lost, 0);
    REQUIRE_EQUAL(frames_held_by(&p.rig.pool, RING_HOLDER), TL_BAGS_KEPT_FOR_TAPS);
    return killed;
}

TEST(a_killed_writer_loses_no_queued_bag_and_leaks_no_frame)
{
    at_every_step(kill_a_writer, 60);
}

// Sees to it that ten bags were lost before each that it writes, wherever an earlier writer stopped.
static void lose_and_write(void *argument)
{
    struct rig *rig = argument;
    struct sender sender;
    sender_open(&sender, rig);
    while (rig_sent(rig) < 3) {
        tl_writer_count_lost(&sender.writer, 10 * (rig_sent(rig) + 1) - sender.writer.lost);
        sender_burst(&sender, 1, (struct shape){.size = 100});
    }
    sender_close(&sender);
}

static bool kill_a_writer_that_counts_losses(unsigned step)
{
    AUTO_PAIR struct pair p;
    pair_open(&p, CAPACITY, false);
    bool killed = is_killed_at(step, lose_and_write, &p.rig);
    uint64_t written = rig_sent(&p.rig), lost = tl_link_count(p.link).lost;
    REQUIRE(lost == 10 * written || lost == 10 * (written + 1));
    REQUIRE_COUNTS(p.link, written + lost, 0, lost, written);

    lose_and_write(&p.rig);
    for (uint64_t index = 0; index < 3; index++) {
        REQUIRE_EQUAL(receiver_take(&p.receiver), index);
        REQUIRE_EQUAL(p.receiver.reader.lost_before, 10 * (index + 1));
    }
    REQUIRE_COUNTS(p.link, 33, 3, 30, 0);
    return killed;
}

TEST(a_killed_writers_successor_goes_on_from_the_same_count_of_losses)
{
    at_every_step(kill_a_writer_that_counts_losses, 15);
}

static void read_all(void *rig)
{
    struct receiver receiver;
    receiver_open(&receiver, rig, 0);
    while (receiver_take(&receiver) != NO_BAG)
        continue;
}

static bool kill_a_reader(unsigned step)
{
    AUTO_PAIR struct pair p;
    pair_open(&p, 4, false);
    sender_burst(&p.sender, 7, (struct shape){.size = 100, .frames = 2});
    bool killed = is_killed_at(step, read_all, &p.rig);
    tl_pool_evict(&p.rig.pool, FIRST_READER_HOLDER);

    uint64_t received = tl_link_count(p.link).received;
    REQUIRE_COUNTS(p.link, 7, received, 3, 4 - received);
    receiver_drain(&p.receiver, 3 + received, 7);
    REQUIRE_COUNTS(p.link, 7, 4, 3, 0);
    return killed;
}

TEST(a_killed_readers_successor_goes_on_from_the_same_bag)
{
    at_every_step(kill_a_reader, 30);
}

static void send_one(void *sender)
{
    sender_send(sender, usual);
}

static bool kill_a_lossless_reader(unsigned step)
{
    AUTO_PAIR struct pair p;
    struct task writer;
    pair_open(&p, 2, true);
    sender_burst(&p.sender, 2, usual);
    task_start(&writer, AS_PROCESS, send_one, &p.sender);
    while (!p.rig.ring.header->waits)
        nap();
    bool killed = is_killed_at(step, read_all, &p.rig);
    tl_pool_evict(&p.rig.pool, FIRST_READER_HOLDER);
    tl_link_hold_writer(p.link, !killed);
    task_join(&writer);

    struct tl_link_counts counts = tl_link_count(p.link);
    uint64_t lost = counts.received == 0;
    REQUIRE_COUNTS(p.link, 3, counts.received, lost, 3 - counts.received - lost);
    receiver_drain(&p.receiver, counts.received + lost, 3);
    return killed;
}

TEST(a_writer_does_not_wait_for_a_killed_reader)
{
    at_every_step(kill_a_lossless_reader, 10);
}

static void sweep(void *argument)
{
    struct rig *rig = argument;
    tl_pool_sweep(&rig->pool, PRODUCER_HOLDER);
}

static bool kill_a_discarder(unsigned step)
{
    AUTO_PAIR struct pair p;
    pair_open(&p, 8, false);
    sender_burst(&p.sender, 3, usual);
    REQUIRE_EQUAL(receiver_take(&p.receiver), 0);
    tl_pool_evict(&p.rig.pool, RING_HOLDER);
    tl_pool_evict(&p.rig.pool, PRODUCER_HOLDER);
    return is_killed_at(step, sweep, &p.rig);
}

TEST(memory_goes_back_after_a_kill_while_giving_it_back)
{
    at_every_step(kill_a_discarder, 8);
}

struct duel {
    struct pair pair;
    tl_surface surface;
    struct tl_frame *held;
};

static void hold_the_frame(void *argument)
{
    struct duel *duel = argument;
    duel->held = tl_holder_hold(&duel->pair.receiver.holder, duel->surface, NULL);
}

static void make_the_next(void *argument)
{
    struct duel *duel = argument;
    tl_holder_release(frame_make(&duel->pair.sender.holder, 9, 9, 1));
}

static bool fight(unsigned step, void (*first)(void *), void (*second)(void *))
{
    struct duel duel = {0};
    pair_open(&duel.pair, 1, false);
    struct tl_frame *frame = frame_make(&duel.pair.sender.holder, 8, 8, 0);
    duel.surface = frame->surface;
    tl_holder_release(frame);

    interrupt_at(step, second, &duel);
    first(&duel);
    bool interrupted = was_interrupted();
    if (duel.held) {
        frame_check(duel.held, 0);
        tl_holder_release(duel.held);
    }
    pair_close(&duel.pair);
    return interrupted;
}

static bool hold_while_recycling(unsigned step)
{
    return fight(step, make_the_next, hold_the_frame);
}

static bool recycle_while_holding(unsigned step)
{
    return fight(step, hold_the_frame, make_the_next);
}

TEST(holding_and_recycling_may_interleave_anywhere)
{
    at_every_step(hold_while_recycling, 4);
    at_every_step(recycle_while_holding, 3);
}

static void lap_the_reader(void *sender)
{
    sender_burst(sender, 20, usual);
}

static bool lap_while_reading(unsigned step)
{
    AUTO_PAIR struct pair p;
    pair_open(&p, 2, false);
    sender_burst(&p.sender, 3, (struct shape){.size = 30000, .frames = 3});
    interrupt_at(step, lap_the_reader, &p.sender);
    uint64_t received = 0;
    while (receiver_take(&p.receiver) != NO_BAG)
        received++;
    bool interrupted = was_interrupted();
    REQUIRE_COUNTS(p.link, rig_sent(&p.rig), received, rig_sent(&p.rig) - received, 0);
    REQUIRE_EQUAL((uint64_t)p.receiver.bag.timestamp_ns + 1, rig_sent(&p.rig));
    return interrupted;
}

TEST(a_reader_may_be_lapped_anywhere)
{
    at_every_step(lap_while_reading, 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_killed_writer_loses_no_queued_bag_and_leaks_no_frame),
        cmocka_unit_test(a_killed_writers_successor_goes_on_from_the_same_count_of_losses),
        cmocka_unit_test(a_killed_readers_successor_goes_on_from_the_same_bag),
        cmocka_unit_test(a_writer_does_not_wait_for_a_killed_reader),
        cmocka_unit_test(memory_goes_back_after_a_kill_while_giving_it_back),
        cmocka_unit_test(holding_and_recycling_may_interleave_anywhere),
        cmocka_unit_test(a_reader_may_be_lapped_anywhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
