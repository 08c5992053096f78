#include "runtime/inspect/series.h"

#include "base/heap.h"
#include "base/util.h"

#define FIRST_CAPACITY 8

static struct tl_history_row *row_at(const struct tl_series *series, uint32_t index)
{
    return &series->rows[(series->first + index) % series->capacity];
}

// The queue wraps only once it has stopped growing. NULL when out of memory.
static struct tl_history_row *append(struct tl_series *series, uint32_t second)
{
    if (series->count == series->capacity && series->capacity < TL_HISTORY_SECONDS) {
        uint32_t capacity = TL_MIN(TL_MAX(2 * series->capacity, FIRST_CAPACITY), TL_HISTORY_SECONDS);
        struct tl_history_row *rows = tl_realloc(series->rows, capacity * sizeof *rows);
        if (!rows)
            return NULL;
        series->rows = rows;
        series->capacity = capacity;
    }
    if (series->count == series->capacity)
        series->first = (series->first + 1) % series->capacity;
    else
        series->count++;
    struct tl_history_row *row = row_at(series, series->count - 1);
    *row = (struct tl_history_row){second};
    return row;
}

static uint32_t clamped(uint64_t value)
{
    return (uint32_t)TL_MIN(value, UINT32_MAX);
}

struct tl_history_row tl_series_add(struct tl_series *series, const struct tl_history_column *columns,
                                    const uint64_t readings[TL_HISTORY_COLUMNS], uint32_t second)
{
    struct tl_history_row *row = series->count ? row_at(series, series->count - 1) : NULL, change = {second};
    uint32_t values[TL_HISTORY_COLUMNS] = {0};
    bool has_changed = false;
    for (size_t i = 0; columns[i].key; i++) {
        uint64_t unit = columns[i].unit,
                 grown = readings[i] > series->counted[i] ? readings[i] - series->counted[i] : 0;
        values[i] = clamped(columns[i].kind == TL_COLUMN_COUNT ? grown / unit : (readings[i] + unit - 1) / unit);
        uint32_t before = row && columns[i].kind == TL_COLUMN_LEVEL ? row->values[i] : 0;
        change.values[i] = TL_MAX(values[i], before) - TL_MIN(values[i], before);
        has_changed |= change.values[i];
    }
    if (!has_changed || ((!row || row->second < second) && !(row = append(series, second))))
        return change;
    for (size_t i = 0; columns[i].key; i++) {
        if (columns[i].kind == TL_COLUMN_COUNT) {
            series->counted[i] += (uint64_t)values[i] * columns[i].unit;
            row->values[i] = clamped((uint64_t)row->values[i] + values[i]);
        } else {
            row->values[i] = columns[i].kind == TL_COLUMN_PEAK ? TL_MAX(row->values[i], values[i]) : values[i];
        }
    }
    return change;
}

void tl_series_hand_over(struct tl_series *from, struct tl_series *to)
{
    tl_series_free(to);
    *to = (struct tl_series){from->rows, from->first, from->count, from->capacity};
    *from = (struct tl_series){0};
}

uint32_t tl_series_copy(const struct tl_series *series, uint32_t since, struct tl_buffer *out)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < series->count; i++) {
        if (row_at(series, i)->second >= since) {
            tl_buffer_add(out, row_at(series, i), sizeof *series->rows);
            count++;
        }
    }
    return count;
}

void tl_series_free(struct tl_series *series)
{
    free(series->rows);
}
