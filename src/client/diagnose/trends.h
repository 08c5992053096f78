// Questions to one node's or link's history. Time is counted in whole seconds back from the last that has ended.
#pragma once

#include "client/inspect/history.h"

struct tl_trend {
    struct tl_rows rows;
    const struct tl_history_column *columns;
    int64_t end; // the second that is under way
    int seconds; // how many before that are of interest
};

// `back` seconds before the last, in the column's own terms: nanoseconds, bytes or a count.
double tl_trend_at(const struct tl_trend *trend, int column, int back);

// Of the last `seconds`, or as many as there are.
struct tl_stretch {
    int seconds;
    int active; // how many of them were not 0
    double sum, mean, min, max;
};
struct tl_stretch tl_trend_last(const struct tl_trend *trend, int column, int seconds);
// The same, but leaving out the last `back`.
struct tl_stretch tl_trend_before(const struct tl_trend *trend, int column, int back, int seconds);

// By how much a level rose over the last `seconds`, if it rose in each quarter of them. Else 0, so that a step, as when
// a model is loaded, or a buffer that has filled, is no growth.
double tl_trend_steady_rise(const struct tl_trend *trend, int column, int seconds);

// The runs of seconds in which a column was at least `least`.
struct tl_episodes {
    int count, seconds;
    int first_back, last_back; // when the first and the last ended
    double peak;
};
struct tl_episodes tl_trend_episodes(const struct tl_trend *trend, int column, int seconds, double least);
