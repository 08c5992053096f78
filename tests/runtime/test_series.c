// The history of one link, over more time than a test could wait.
#include "runtime/inspect/series.h"
#include "support/test.h"

static const struct tl_history_row *rows_of(const struct tl_series *series, uint32_t since, uint32_t count,
                                            struct tl_buffer *copy)
{
    tl_buffer_clear(copy);
    REQUIRE_EQUAL(tl_series_copy(series, since, copy), count);
    return (const void *)copy->data;
}

TEST(it_keeps_the_last_ten_minutes_and_grows_no_further)
{
    struct tl_series series = {0};
    TL_AUTO_BUFFER struct tl_buffer copy = {0};
    uint64_t readings[TL_HISTORY_COLUMNS] = {0};
    for (uint32_t second = 1; second <= 2000; second++) {
        readings[TL_SENT] += second;
        tl_series_add(&series, tl_link_columns, readings, second);
    }
    const struct tl_history_row *rows = rows_of(&series, 0, TL_HISTORY_SECONDS, &copy);
    for (uint32_t i = 0; i < TL_HISTORY_SECONDS; i++)
        assert_true(rows[i].second == 1401 + i && rows[i].values[TL_SENT] == rows[i].second);
    REQUIRE_EQUAL(series.capacity, TL_HISTORY_SECONDS);
    rows_of(&series, 1991, 10, &copy);
    tl_series_free(&series);
}

TEST(samples_within_a_second_merge_and_a_quiet_second_has_no_row)
{
    struct tl_series series = {0};
    TL_AUTO_BUFFER struct tl_buffer copy = {0};
    const uint64_t readings[][TL_HISTORY_COLUMNS] = {
        {[TL_SENT] = 5, [TL_DROPPED] = 2, [TL_QUEUED] = 3, [TL_LATENCY] = 9001},
        {[TL_SENT] = 8, [TL_DROPPED] = 1, [TL_QUEUED] = 1, [TL_LATENCY] = 2000},
        {[TL_SENT] = 8, [TL_DROPPED] = 2, [TL_QUEUED] = 1},
    };
    for (uint32_t i = 0; i < 3; i++)
        tl_series_add(&series, tl_link_columns, readings[i], 7 + i / 2);
    const uint32_t *values = rows_of(&series, 0, 1, &copy)->values;
    assert_true(values[TL_SENT] == 8 && values[TL_DROPPED] == 2 && values[TL_QUEUED] == 1 && values[TL_LATENCY] == 10);
    tl_series_free(&series);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_keeps_the_last_ten_minutes_and_grows_no_further),
        cmocka_unit_test(samples_within_a_second_merge_and_a_quiet_second_has_no_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
