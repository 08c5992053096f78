// The estimate of another machine's clock.
#include <stdlib.h>

#include <tatolab/clock.h>

#include "bridge/lateness.h"
#include "support/test.h"

#define START (5000 * TL_SECOND)
#define TRUTH (-777 * TL_SECOND)
#define WAY (100 * TL_MICROSECOND)

// Its answer takes `delay_ns` longer than its question.
static void probe(struct tl_offset *offset, int64_t now_ns, int64_t truth_ns, int64_t delay_ns, bool may_jump)
{
    int64_t heard_ns = now_ns + WAY - truth_ns;
    struct tl_clock_probe times = {now_ns, heard_ns, heard_ns + TL_MILLISECOND,
                                   now_ns + 2 * WAY + TL_MILLISECOND + delay_ns};
    assert_true(tl_offset_add(offset, &times, may_jump));
}

TEST(the_quickest_probe_counts_and_slow_ones_move_nothing)
{
    struct tl_offset offset = {0};
    for (int i = 0; i < 4; i++)
        probe(&offset, START, TRUTH, i == 2 ? 0 : 30 * TL_MILLISECOND, true);
    for (int64_t i = 1; i < 100; i++) {
        probe(&offset, START + i * TL_SECOND, TRUTH, i % 7 * 300 * TL_MILLISECOND + i * TL_MICROSECOND, false);
        assert_true(tl_offset_at(&offset, START - TRUTH + i * TL_SECOND) == TRUTH);
    }
}

TEST(drift_is_followed_and_the_spacing_holds)
{
    for (int64_t parts_in_a_million = -100; parts_in_a_million <= 100; parts_in_a_million += 200) {
        struct tl_offset offset = {0};
        struct tl_last_time last = {0};
        int64_t before_ns = 0;
        for (int64_t i = 0; i < 60000; i++) {
            int64_t now_ns = START + i * 10 * TL_MILLISECOND, truth_ns = TRUTH + i * 10 * parts_in_a_million;
            if (i % 100 == 0)
                probe(&offset, now_ns, truth_ns, i % 7 * WAY, i == 0);
            int64_t offset_ns = tl_offset_for_bag(&offset, &last, now_ns - truth_ns);
            assert_in_range(llabs(offset_ns - truth_ns), 0, TL_MILLISECOND);
            assert_true(!i || llabs(offset_ns - before_ns) <= 6 * TL_MICROSECOND);
            before_ns = offset_ns;
        }
    }
}

TEST(after_a_sleep_it_jumps_yet_time_never_goes_back)
{
    struct tl_offset offset = {0};
    struct tl_last_time last = {0};
    probe(&offset, START, TRUTH, 0, true);
    int64_t their_ns = START - TRUTH, slept_ns = 3600 * TL_SECOND;
    assert_true(tl_offset_for_bag(&offset, &last, their_ns) == TRUTH);
    probe(&offset, START + TL_SECOND, TRUTH - slept_ns, 0, false);
    assert_true(their_ns + 5 + tl_offset_for_bag(&offset, &last, their_ns + 5) > START);
    assert_true(tl_offset_for_bag(&offset, &last, their_ns + slept_ns + TL_SECOND) == TRUTH - slept_ns);
}

TEST(impossible_times_are_refused)
{
    static const struct tl_clock_probe probes[] = {
        {-1, 1, 2, 9}, {9, 1, 2, 8}, {1, 3, 2, 9}, {1, 1, 20, 9}, {1, INT64_MAX, INT64_MAX, 9}};
    for (size_t i = 0; i < sizeof probes / sizeof *probes; i++)
        assert_false(tl_offset_add(&(struct tl_offset){0}, &probes[i], true));
}

// Probes once a second, and returns for how many of them nothing was taken.
static int seconds_shed(struct tl_lateness *lateness, struct tl_offset *offset, int64_t *now_ns, int seconds,
                        int64_t round_trip_ns)
{
    int shed = 0;
    for (; seconds--; *now_ns += TL_SECOND) {
        int64_t heard_ns = *now_ns + round_trip_ns / 2;
        struct tl_clock_probe times = {*now_ns, heard_ns, heard_ns, *now_ns + round_trip_ns};
        assert_true(tl_offset_add(offset, &times, false));
        tl_lateness_add(lateness, offset, &times);
        shed += lateness->shed_ns != 0;
    }
    return shed;
}

TEST(a_late_reader_comes_back_also_when_the_way_stays_long)
{
    struct tl_lateness lateness = {0};
    struct tl_offset offset = {0};
    int64_t now_ns = START, long_ns = 1500 * TL_MILLISECOND;
    assert_int_equal(seconds_shed(&lateness, &offset, &now_ns, 5, WAY), 0);
    assert_int_equal(seconds_shed(&lateness, &offset, &now_ns, 5, long_ns), 2);
    assert_int_equal(seconds_shed(&lateness, &offset, &now_ns, 5, WAY), 0);
    assert_int_equal(seconds_shed(&lateness, &offset, &now_ns, 10, long_ns), 4);
    assert_int_equal(seconds_shed(&lateness, &offset, &now_ns, 100, long_ns), 0);
    assert_true(seconds_shed(&lateness, &offset, &now_ns, 5, 2 * long_ns) > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_quickest_probe_counts_and_slow_ones_move_nothing),
        cmocka_unit_test(drift_is_followed_and_the_spacing_holds),
        cmocka_unit_test(after_a_sleep_it_jumps_yet_time_never_goes_back),
        cmocka_unit_test(impossible_times_are_refused),
        cmocka_unit_test(a_late_reader_comes_back_also_when_the_way_stays_long),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
