#include <tatolab/clock.h>

#include "shm/histogram.h"
#include "support/test.h"

static const int64_t start = 1000 * TL_SECOND;

TEST(a_percentile_is_within_seven_percent)
{
    for (int64_t duration = 1; duration < 3600 * TL_SECOND; duration += duration / 50 + 1) {
        struct tl_histogram histogram = {0};
        for (int i = 0; i < 200; i++)
            tl_histogram_add(&histogram, start, i < 100 ? 0 : i < 198 ? duration : INT64_MAX);
        struct tl_percentiles read = tl_histogram_read(&histogram, start);
        assert_int_equal(read.count, 200);
        assert_int_equal(read.p50, 0);
        assert_in_range(read.p99, duration - duration * 7 / 100, duration + duration * 7 / 100);
        assert_int_equal(read.max, INT64_MAX);
    }
}

TEST(no_percentile_is_above_the_maximum_or_below_zero)
{
    struct tl_histogram histogram = {0};
    tl_histogram_add(&histogram, start, -5);
    tl_histogram_add(&histogram, start, 1024);
    struct tl_percentiles read = tl_histogram_read(&histogram, start);
    assert_int_equal(read.p50, 0);
    assert_int_equal(read.p99, 1024);
}

TEST(it_covers_about_ten_seconds)
{
    for (int64_t now = start; now < start + 15 * TL_SECOND; now += TL_SECOND / 3) {
        struct tl_histogram histogram = {0};
        tl_histogram_add(&histogram, now, 900);
        assert_int_equal(tl_histogram_read(&histogram, now + 8 * TL_SECOND).max, 900);
        struct tl_percentiles later = tl_histogram_read(&histogram, now + 13 * TL_SECOND);
        assert_true(later.count == 0 && later.p50 == 0 && later.p99 == 0 && later.max == 0);

        for (int64_t second = 1; second <= 30; second++)
            tl_histogram_add(&histogram, now + second * TL_SECOND, 5);
        later = tl_histogram_read(&histogram, now + 30 * TL_SECOND);
        assert_in_range(later.count, 9, 13);
        assert_int_equal(later.max, 5);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_percentile_is_within_seven_percent),
        cmocka_unit_test(no_percentile_is_above_the_maximum_or_below_zero),
        cmocka_unit_test(it_covers_about_ten_seconds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
