// What a ring keeps, drops and counts, one step at a time. Every test crosses the wrap of the sequence numbers.
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/bag.h"
#include "base/fd.h"
#include "support/pair.h"

static const struct shape small = {.size = 100};

TEST(newest_gives_the_latest_bag)
{
    AUTO_PAIR struct pair p;
    pair_open(&p, 1, false);
    REQUIRE_COUNTS(p.link, 0, 0, 0, 0);
    sender_burst(&p.sender, 10, small);
    REQUIRE_COUNTS(p.link, 10, 0, 9, 1);
    receiver_drain(&p.receiver, 9, 10);
    REQUIRE_COUNTS(p.link, 10, 1, 9, 0);
    assert_int_equal(tl_histogram_read(&p.link->page->latency, tl_now_ns()).count, 1);
}

TEST(ordered_drops_the_oldest_past_any_capacity)
{
    const uint32_t capacities[] = {2, 16, 2047, 2048, TL_RING_MAX_CAPACITY};
    for (size_t i = 0; i < TL_LENGTH(capacities); i++) {
        const uint64_t capacity = capacities[i], lost = 2 * capacity + 2100;
        AUTO_PAIR struct pair p;
        pair_open(&p, capacities[i], false);
        sender_burst(&p.sender, capacity + lost, (struct shape){.size = 9});
        REQUIRE_COUNTS(p.link, capacity + lost, 0, lost, capacity);
        receiver_drain(&p.receiver, lost, capacity + lost);
        REQUIRE_COUNTS(p.link, capacity + lost, capacity, lost, 0);
    }
}

TEST(lossless_stops_the_writer_only_while_its_reader_is_there)
{
    AUTO_PAIR struct pair p;
    pair_open(&p, 4, true);
    sender_burst(&p.sender, 4, small);
    assert_false(sender_try(&p.sender, small));
    REQUIRE_EQUAL(receiver_take(&p.receiver), 0);
    assert_true(sender_try(&p.sender, small));
    assert_false(sender_try(&p.sender, small));
    REQUIRE_COUNTS(p.link, 5, 1, 0, 4);

    tl_link_hold_writer(p.link, false);
    sender_burst(&p.sender, 3000, small);
    tl_link_hold_writer(p.link, true);
    assert_false(sender_try(&p.sender, small));
    receiver_drain(&p.receiver, 3001, 3005);
    assert_true(sender_try(&p.sender, small));
    REQUIRE_COUNTS(p.link, 3006, 5, 3000, 1);
}

static void send_one(void *sender)
{
    sender_send(sender, small);
}

TEST(a_waiting_writer_goes_on_when_its_link_is_cut)
{
    AUTO_PAIR struct pair p;
    struct task writer;
    pair_open(&p, 1, true);
    sender_burst(&p.sender, 1, small);
    task_start(&writer, AS_THREAD, send_one, &p.sender);
    while (!p.rig.ring.header->waits)
        nap();
    tl_link_cut(p.link);
    task_join(&writer);
    assert_int_equal(rig_sent(&p.rig), 2);
    REQUIRE_COUNTS(p.link, 1, 0, 0, 1);
}

TEST(a_rewired_link_no_longer_holds_its_old_writer)
{
    AUTO_PAIR struct pair p;
    struct rig other;
    pair_open(&p, 2, true);
    rig_open(&other, 2, 0);
    sender_burst(&p.sender, 2, small);
    tl_link_cut(p.link);
    tl_link_wire(p.link, &other.ring);
    tl_link_hold_writer(p.link, true);
    sender_burst(&p.sender, 10, small);
    REQUIRE_COUNTS(p.link, 2, 0, 2, 0);
    rig_close(&other);
}

TEST(a_sleep_costs_the_writer_one_system_call)
{
    AUTO_PAIR struct pair p;
    pair_open(&p, 16, false);
    const struct rig_link *end = &p.rig.links[0];
    eventfd_t wakes = 0;
    sender_burst(&p.sender, 3, small);
    assert_int_equal(eventfd_read(end->wake_fd, &wakes), -1);
    // No sleep is ended: the second is that of a node which was killed in the first.
    for (int sleep = 0; sleep < 2; sleep++) {
        tl_sleep_begin(end->sleeps);
        sender_burst(&p.sender, 3, small);
        assert_int_equal(eventfd_read(end->wake_fd, &wakes), 0);
        assert_int_equal(wakes, 1);
    }
}

TEST(counts_run_on_through_a_cut_and_a_rewiring)
{
    AUTO_PAIR struct pair p;
    pair_open(&p, 16, false);
    sender_burst(&p.sender, 5, small);
    tl_link_cut(p.link);
    sender_burst(&p.sender, 5, small);
    REQUIRE_COUNTS(p.link, 5, 0, 0, 5);
    REQUIRE_EQUAL(receiver_take(&p.receiver), 0);
    REQUIRE_EQUAL(receiver_take(&p.receiver), 1);

    tl_link_wire(p.link, &p.rig.ring);
    sender_burst(&p.sender, 2, small);
    REQUIRE_EQUAL(receiver_take(&p.receiver), NO_BAG);
    REQUIRE_COUNTS(p.link, 7, 2, 3, 2);
    p.receiver.reader.wiring = p.link->wiring;
    receiver_drain(&p.receiver, 10, 12);
    REQUIRE_COUNTS(p.link, 7, 4, 3, 0);
}

TEST(bags_overwritten_after_a_cut_count_as_dropped)
{
    AUTO_PAIR struct pair p;
    pair_open(&p, 16, false);
    sender_burst(&p.sender, 5, small);
    tl_link_cut(p.link);
    tl_writer_remove_link(&p.sender.writer, &p.sender.links[0]);
    sender_burst(&p.sender, 3000, small);
    REQUIRE_EQUAL(receiver_take(&p.receiver), NO_BAG);
    REQUIRE_COUNTS(p.link, 5, 0, 5, 0);
}

TEST(lost_bags_are_dropped_where_they_were_missed_and_push_nothing_out)
{
    const uint64_t gap = UINT64_C(1) << 40;
    AUTO_PAIR struct pair p;
    pair_open(&p, 4, false);
    sender_burst(&p.sender, 2, small);
    tl_writer_count_lost(&p.sender.writer, gap);
    REQUIRE_COUNTS(p.link, gap + 2, 0, gap, 2);
    sender_burst(&p.sender, 2, small);
    tl_writer_count_lost(&p.sender.writer, 3);
    REQUIRE_EQUAL(tl_reader_lost(&p.receiver.reader), gap + 3);
    for (uint64_t index = 0; index < 4; index++) {
        REQUIRE_EQUAL(receiver_take(&p.receiver), index);
        REQUIRE_EQUAL(p.receiver.reader.lost_before, index < 2 ? 0 : gap);
    }
    sender_burst(&p.sender, 6, small);
    REQUIRE_COUNTS(p.link, gap + 13, 4, gap + 5, 4);
    REQUIRE_EQUAL(tl_link_count(p.link).lost, gap + 3);
}

TEST(a_link_counts_only_what_was_lost_while_it_was_wired)
{
    AUTO_PAIR struct pair p;
    pair_open(&p, 4, false);
    tl_writer_count_lost(&p.sender.writer, 5);
    const struct tl_link *late = rig_link(&p.rig, 4, false);
    tl_link_cut(p.link);
    tl_writer_count_lost(&p.sender.writer, 100);
    REQUIRE_COUNTS(p.link, 5, 0, 5, 0);
    REQUIRE_COUNTS(late, 100, 0, 100, 0);
    REQUIRE_EQUAL(tl_reader_lost(&p.receiver.reader), 5);

    tl_link_wire(p.link, &p.rig.ring);
    tl_writer_count_lost(&p.sender.writer, 2);
    sender_burst(&p.sender, 1, small);
    REQUIRE_COUNTS(p.link, 8, 0, 7, 1);
    REQUIRE_EQUAL(tl_reader_lost(&p.receiver.reader), 5);
    p.receiver.reader.wiring = p.link->wiring;
    receiver_drain(&p.receiver, 0, 1);
    REQUIRE_EQUAL(p.receiver.reader.lost_before, 7);
    REQUIRE_EQUAL(tl_reader_lost(&p.receiver.reader), 7);
}

TEST(small_bags_cost_less_than_a_mebibyte)
{
    AUTO_PAIR struct pair p;
    pair_open(&p, 16, false);
    sender_burst(&p.sender, 20000, (struct shape){.size = 200});
    assert_in_range(resident_bytes(p.rig.ring_fd), 1, TL_MIB);
}

TEST(the_arena_grows_for_a_queue_and_gives_back_what_it_outgrew)
{
    AUTO_PAIR struct pair p;
    pair_open(&p, 1000, false);
    sender_burst(&p.sender, 1000, (struct shape){.size = 3001});
    receiver_drain(&p.receiver, 0, 1000);
    assert_int_equal(p.sender.writer.order, 22);

    off_t arenas = p.rig.ring.arenas - (unsigned char *)p.rig.ring.header;
    assert_int_equal(lseek(p.rig.ring_fd, arenas, SEEK_DATA), arenas + (1 << TL_ARENA_MIN_ORDER));
    sender_burst(&p.sender, 3000, (struct shape){.size = 3001});
    assert_int_equal(lseek(p.rig.ring_fd, arenas, SEEK_DATA), arenas + (1 << 22));
    receiver_drain(&p.receiver, 3000, 4000);
}

TEST(an_output_queues_256_mebibytes_at_most)
{
    const struct shape largest = {.size = TL_BAG_MAX_SIZE};
    AUTO_PAIR struct pair p;
    pair_open(&p, 100, true);
    sender_burst(&p.sender, 16, largest);
    assert_false(sender_try(&p.sender, largest));
    REQUIRE_EQUAL(receiver_take(&p.receiver), 0);
    assert_true(sender_try(&p.sender, largest));
    REQUIRE_COUNTS(p.link, 17, 1, 0, 16);

    tl_link_hold_writer(p.link, false);
    sender_burst(&p.sender, 1, largest);
    REQUIRE_COUNTS(p.link, 18, 1, 1, 16);
    REQUIRE_EQUAL(receiver_take(&p.receiver), 2);
}

TEST(a_tap_copies_the_start_of_a_bag_from_a_read_only_map)
{
    AUTO_PAIR struct pair p;
    pair_open(&p, 1, false);
    sender_burst(&p.sender, 1, (struct shape){.size = 5000, .frames = 2});
    struct tl_ring view;
    struct tl_ring_bag about;
    TL_AUTO_BAG struct tl_bag bag = {0};
    REQUIRE(tl_ring_map(&view, p.rig.ring_fd, false, NULL) == 0);
    assert_true(tl_ring_copy(&view, p.rig.first, 100, &bag, &about));
    assert_int_equal(bag.size, 100);
    assert_memory_equal(bag.data, p.sender.bag.data, 100);
    assert_int_equal(about.size, 5000);
    assert_int_equal(about.frame_count, 2);
    REQUIRE_COUNTS(p.link, 1, 0, 0, 1);

    sender_burst(&p.sender, 100, (struct shape){.size = 5000});
    assert_false(tl_ring_copy(&view, p.rig.first, 100, &bag, &about));
    tl_ring_unmap(&view);
}

TEST(shared_memory_is_sealed_and_its_layout_is_checked)
{
    AUTO_PAIR struct pair p;
    pair_open(&p, 1, false);
    struct tl_ring view;
    struct tl_error err;
    assert_int_equal(ftruncate(p.rig.ring_fd, 0), -1);
    p.rig.ring.header->entry_count = 3;
    assert_int_equal(tl_ring_map(&view, p.rig.ring_fd, false, &err), -1);
    assert_contains(err.message, "overwritten");
    TL_AUTO_CLOSE int tiny = tl_memory_create("tiny", 4096, NULL);
    assert_int_equal(tl_ring_map(&view, tiny, false, &err), -1);
    assert_contains(err.message, "smaller than its layout");
}

static void scribble(struct pair *p, uint64_t key)
{
    unsigned char *places[] = {(void *)&p->rig.ring.header->head, (void *)p->link->page,
                               (void *)tl_ring_entry(&p->rig.ring, tl_ring_head(&p->rig.ring) - 1 - noise(key) % 3)};
    size_t place = noise(key + 1) % TL_LENGTH(places);
    places[place][noise(key + 2) % (place == 2 ? sizeof(struct tl_ring_entry) : 16)] = (unsigned char)noise(key + 3);
}

TEST(a_scribbled_ring_works_again_once_its_ends_restart)
{
    for (uint64_t round = 0; round < 100; round++) {
        AUTO_PAIR struct pair p;
        pair_open(&p, 8, false);
        sender_burst(&p.sender, 5, small);
        for (uint64_t i = 0; i < 3; i++)
            scribble(&p, 100 * round + 10 * i);
        assert_in_range(tl_link_count(p.link).queued, 0, 8);
        for (int reads = 0;
             tl_reader_next(&p.receiver.reader, &p.receiver.holder, &p.receiver.bag, &p.receiver.frames);)
            assert_in_range(++reads, 1, 8);

        sender_close(&p.sender);
        *p.link = (struct tl_link){.page = memset(p.link->page, 0, sizeof *p.link->page), .wiring.capacity = 8};
        tl_link_wire(p.link, &p.rig.ring);
        p.receiver.reader.wiring = p.link->wiring;
        p.rig.first = tl_ring_head(&p.rig.ring);
        sender_open(&p.sender, &p.rig);
        sender_burst(&p.sender, 5, small);
        receiver_drain(&p.receiver, 0, 5);
    }
}

TEST(a_span_is_known_until_the_writer_could_be_overwriting_it)
{
    AUTO_PAIR struct pair p;
    pair_open(&p, 1, false);
    struct tl_span span;
    int64_t written_ns = 0;
    assert_false(tl_ring_copy_span(&p.rig.ring, p.rig.first, &span, &written_ns));
    sender_burst(&p.sender, p.rig.ring.entry_count / TL_ENTRIES_PER_SPAN - 1, small);
    assert_true(tl_ring_copy_span(&p.rig.ring, p.rig.first, &span, &written_ns));
    assert_true(span.queued_ns == written_ns && !span.parent_ring);
    sender_burst(&p.sender, 1, small);
    assert_false(tl_ring_copy_span(&p.rig.ring, p.rig.first, &span, &written_ns));
    receiver_take(&p.receiver);
    REQUIRE_EQUAL(p.receiver.reader.span.parent_sequence, tl_ring_head(&p.rig.ring) - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(newest_gives_the_latest_bag),
        cmocka_unit_test(ordered_drops_the_oldest_past_any_capacity),
        cmocka_unit_test(lossless_stops_the_writer_only_while_its_reader_is_there),
        cmocka_unit_test(a_waiting_writer_goes_on_when_its_link_is_cut),
        cmocka_unit_test(a_rewired_link_no_longer_holds_its_old_writer),
        cmocka_unit_test(a_sleep_costs_the_writer_one_system_call),
        cmocka_unit_test(counts_run_on_through_a_cut_and_a_rewiring),
        cmocka_unit_test(bags_overwritten_after_a_cut_count_as_dropped),
        cmocka_unit_test(lost_bags_are_dropped_where_they_were_missed_and_push_nothing_out),
        cmocka_unit_test(a_link_counts_only_what_was_lost_while_it_was_wired),
        cmocka_unit_test(small_bags_cost_less_than_a_mebibyte),
        cmocka_unit_test(the_arena_grows_for_a_queue_and_gives_back_what_it_outgrew),
        cmocka_unit_test(an_output_queues_256_mebibytes_at_most),
        cmocka_unit_test(a_tap_copies_the_start_of_a_bag_from_a_read_only_map),
        cmocka_unit_test(a_span_is_known_until_the_writer_could_be_overwriting_it),
        cmocka_unit_test(shared_memory_is_sealed_and_its_layout_is_checked),
        cmocka_unit_test(a_scribbled_ring_works_again_once_its_ends_restart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
