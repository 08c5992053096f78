// A network camera's clock, over more time than a real stream could be watched for.
#include <stdlib.h>

#include "network/live_clock.h"
#include "support/test.h"

#define FRAME_NS (40 * TL_MILLISECOND)
#define START_NS (1000 * TL_SECOND)
#define TWENTY_MINUTES (1200 * TL_SECOND / FRAME_NS)

TEST(stamps_neither_drift_nor_jitter)
{
    for (int64_t drift_ns = -FRAME_NS / 1000; drift_ns <= FRAME_NS / 1000; drift_ns += FRAME_NS / 1000) {
        struct tl_live_clock clock = {0};
        for (int64_t i = 0, last_ns = START_NS - FRAME_NS; i < TWENTY_MINUTES; i++) {
            int64_t true_ns = START_NS + i * FRAME_NS, jitter_ns = i * 7 % 31 * TL_MILLISECOND;
            int64_t stamp_ns = tl_live_clock_place(&clock, i * (FRAME_NS + drift_ns), true_ns + jitter_ns);
            assert_true(llabs(stamp_ns - true_ns) < 10 * TL_MILLISECOND);
            assert_true(llabs(stamp_ns - last_ns - FRAME_NS) < 3 * TL_MILLISECOND);
            assert_int_equal(tl_live_clock_missing(&clock), 0);
            last_ns = stamp_ns;
        }
    }
}

TEST(an_opening_burst_is_stamped_in_the_past)
{
    struct tl_live_clock clock = {0};
    for (int64_t i = 0; i <= 50; i++)
        tl_live_clock_preview(&clock, i * FRAME_NS, START_NS);
    assert_true(tl_live_clock_guess(&clock, START_NS) < START_NS - 50 * FRAME_NS);
    for (int64_t i = 0; i <= 50; i++)
        assert_true(llabs(tl_live_clock_place(&clock, i * FRAME_NS, START_NS) - (START_NS - (50 - i) * FRAME_NS)) <
                    5 * TL_MILLISECOND);
}

TEST(a_gap_is_a_loss_but_a_new_rate_or_a_break_is_not)
{
    static const int64_t hour = 90000, frames[] = {0,  1,  2,  6,  7,  8,         10,        12,        14, 15,
                                                   16, 17, 18, 19, 20, 21 + hour, 22 + hour, 23 + hour, 24, 25};
    struct tl_live_clock clock = {0};
    uint64_t lost = 0;
    for (size_t i = 0; i < sizeof frames / sizeof *frames; i++) {
        int64_t true_ns = START_NS + frames[i] % hour * FRAME_NS;
        assert_int_equal(tl_live_clock_place(&clock, frames[i] * FRAME_NS, true_ns), true_ns);
        lost += tl_live_clock_missing(&clock);
    }
    assert_int_equal(lost, 3);
}

static const int64_t rates[] = {1, 2, 5, 10, 25, 60};

static int64_t next_random(uint64_t *seed, int64_t limit)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(*seed >> 16) % limit;
}

// Runs ten minutes of a clock at that speed, with stamps off by up to `noise_ns`. Returns whether it was found wrong.
static bool check_clock(int64_t fps, double speed, int64_t noise_ns)
{
    struct tl_live_clock clock = {0};
    uint64_t seed = 1;
    bool was_wrong = false;
    for (int64_t i = 0, last_ns = 0; i < 600 * fps; i++) {
        int64_t passed_ns = i * TL_SECOND / fps, true_ns = START_NS + passed_ns;
        int64_t camera_ns = (int64_t)((double)passed_ns * speed) + next_random(&seed, noise_ns + 1);
        int64_t stamp_ns = tl_live_clock_place(&clock, camera_ns, true_ns + next_random(&seed, 15 * TL_MILLISECOND));
        assert_true(stamp_ns > last_ns && stamp_ns < true_ns + 150 * TL_MILLISECOND);
        assert_true(stamp_ns > true_ns - (passed_ns < 20 * TL_SECOND ? 10 * TL_SECOND : 500 * TL_MILLISECOND));
        was_wrong |= clock.is_wrong;
        last_ns = stamp_ns;
    }
    return was_wrong;
}

TEST(a_clock_of_any_speed_is_kept_near_arrival_and_a_bad_one_is_found)
{
    static const double bad[] = {-1, 0, 0.001, 0.1, 0.5, 0.84, 0.95, 0.99, 1.03, 1.1, 2, 10, 1000};
    static const double good[] = {0.999, 1, 1.001, 1.01};
    for (size_t rate = 0; rate < sizeof rates / sizeof *rates; rate++) {
        for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
            assert_true(check_clock(rates[rate], bad[i], 0));
        for (size_t i = 0; i < sizeof good / sizeof *good; i++)
            assert_false(check_clock(rates[rate], good[i], 0));
        for (int64_t noise_ns = 3 * TL_SECOND; noise_ns < 100000 * TL_SECOND; noise_ns *= 10)
            assert_true(check_clock(rates[rate], 1, noise_ns));
        check_clock(rates[rate], 1, 100 * TL_MILLISECOND);
    }
}

TEST(a_stall_of_the_network_keeps_the_spacing_and_a_mended_clock_is_trusted_again)
{
    struct tl_live_clock clock = {0};
    int64_t i = 0;
    for (int64_t arrival_ns = 0; i < 1000; i++) {
        // Nothing comes for 4 s, and then the backlog comes at twice the speed.
        int64_t true_ns = START_NS + i * FRAME_NS;
        arrival_ns = i == 100 ? true_ns + 4 * TL_SECOND : arrival_ns + FRAME_NS / 2;
        arrival_ns = arrival_ns > true_ns ? arrival_ns : true_ns;
        assert_true(llabs(tl_live_clock_place(&clock, i * FRAME_NS, arrival_ns) - true_ns) < 20 * TL_MILLISECOND);
        assert_false(clock.is_wrong);
    }
    for (; i < 2000; i++)
        tl_live_clock_place(&clock, 0, START_NS + i * FRAME_NS);
    assert_true(clock.is_wrong);
    for (; i < 6000; i++)
        assert_true(llabs(tl_live_clock_place(&clock, i * FRAME_NS, START_NS + i * FRAME_NS) - START_NS -
                          i * FRAME_NS) < TL_MILLISECOND);
    assert_false(clock.is_wrong);
}

TEST(a_slow_clock_still_shows_its_gaps)
{
    struct tl_live_clock clock = {0};
    uint64_t lost = 0;
    for (int64_t i = 0; i < 1050; i += i % 100 == 99 ? 3 : 1) {
        tl_live_clock_place(&clock, i * FRAME_NS * 8 / 10, START_NS + i * FRAME_NS);
        lost += tl_live_clock_missing(&clock);
    }
    assert_true(clock.is_wrong);
    assert_int_equal(lost, 20);
}

TEST(stamps_that_are_set_ahead_or_back_go_on_evenly_and_lose_nothing)
{
    struct tl_live_clock clock = {0};
    for (int64_t i = 0; i < 1000; i++) {
        int64_t shift_ns =
            (i >= 250 ? 90 * TL_MILLISECOND : 0) + (i >= 500 ? 300 * TL_MILLISECOND : 0) - (i >= 750 ? TL_SECOND : 0);
        assert_int_equal(tl_live_clock_place(&clock, i * FRAME_NS + shift_ns, START_NS + i * FRAME_NS),
                         START_NS + i * FRAME_NS);
        assert_int_equal(tl_live_clock_missing(&clock), 0);
        assert_false(clock.is_wrong);
    }
}

TEST(a_gap_in_sound_is_a_loss_but_jitter_uneven_packets_or_a_break_are_not)
{
    // The start and length of each, in milliseconds.
    static const int64_t packets[][2] = {{0, 100},    {100, 20},   {120, 100}, {220, 20},  {240, 20},
                                         {320, 20},   {340, 20},   {378, 20},  {380, 20},  {400, 20},
                                         {90000, 20}, {90020, 20}, {90040, 0}, {90100, 0}, {90200, 0}};
    struct tl_audio_gaps gaps = {0};
    for (size_t i = 0; i < sizeof packets / sizeof *packets; i++)
        assert_int_equal(tl_audio_gaps_note(&gaps, packets[i][0] * TL_MILLISECOND, packets[i][1] * TL_MILLISECOND),
                         packets[i][0] == 340 ? 3 : 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stamps_neither_drift_nor_jitter),
        cmocka_unit_test(an_opening_burst_is_stamped_in_the_past),
        cmocka_unit_test(a_gap_is_a_loss_but_a_new_rate_or_a_break_is_not),
        cmocka_unit_test(a_clock_of_any_speed_is_kept_near_arrival_and_a_bad_one_is_found),
        cmocka_unit_test(a_stall_of_the_network_keeps_the_spacing_and_a_mended_clock_is_trusted_again),
        cmocka_unit_test(a_slow_clock_still_shows_its_gaps),
        cmocka_unit_test(stamps_that_are_set_ahead_or_back_go_on_evenly_and_lose_nothing),
        cmocka_unit_test(a_gap_in_sound_is_a_loss_but_jitter_uneven_packets_or_a_break_are_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
