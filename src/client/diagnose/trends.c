#include "client/diagnose/trends.h"

#include <math.h>

// Of the whole rise, in each quarter.
#define LEAST_SHARE 0.08

double tl_trend_at(const struct tl_trend *trend, int column, int back)
{
    int64_t second = trend->end - 1 - back;
    size_t low = 0;
    for (size_t high = trend->rows.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (trend->rows.items[middle].second <= second)
            low = middle + 1;
        else
            high = middle;
    }
    const struct tl_history_row *row = low ? &trend->rows.items[low - 1] : NULL;
    if (!row || (row->second != second && trend->columns[column].kind != TL_COLUMN_LEVEL))
        return 0;
    return (double)row->values[column] * trend->columns[column].unit;
}

struct tl_stretch tl_trend_before(const struct tl_trend *trend, int column, int back, int seconds)
{
    struct tl_stretch stretch = {0};
    for (; back < trend->seconds && stretch.seconds < seconds; back++) {
        double value = tl_trend_at(trend, column, back);
        stretch.min = stretch.seconds++ ? fmin(stretch.min, value) : value;
        stretch.max = fmax(stretch.max, value);
        stretch.sum += value;
        stretch.active += value > 0;
        stretch.mean = stretch.sum / stretch.seconds;
    }
    return stretch;
}

struct tl_stretch tl_trend_last(const struct tl_trend *trend, int column, int seconds)
{
    return tl_trend_before(trend, column, 0, seconds);
}

double tl_trend_steady_rise(const struct tl_trend *trend, int column, int seconds)
{
    double rise = tl_trend_at(trend, column, 0) - tl_trend_at(trend, column, seconds);
    for (int quarter = 0; quarter < 4; quarter++)
        if (tl_trend_at(trend, column, seconds * quarter / 4) -
                tl_trend_at(trend, column, seconds * (quarter + 1) / 4) <
            rise * LEAST_SHARE)
            return 0;
    return seconds < trend->seconds ? fmax(rise, 0) : 0;
}

struct tl_episodes tl_trend_episodes(const struct tl_trend *trend, int column, int seconds, double least)
{
    struct tl_episodes episodes = {0};
    bool is_within = false;
    for (int back = 0; back < TL_MIN(seconds, trend->seconds); back++) {
        double value = tl_trend_at(trend, column, back);
        if (value >= least && !is_within) {
            episodes.last_back = episodes.count++ ? episodes.last_back : back;
            episodes.first_back = back;
        }
        is_within = value >= least;
        episodes.seconds += is_within;
        episodes.peak = is_within ? fmax(episodes.peak, value) : episodes.peak;
    }
    return episodes;
}
