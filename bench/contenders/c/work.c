#include "work.h"

#include <inttypes.h>
#include <jansson.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Room for a sample of each message of the rows that take them. Longer rows only count.
#define MOST_SAMPLES 1000000

const char message_data[DATA_SIZE] = "Every contender carries these same ninety-six bytes, and each receiver compares "
                                     "all of them.";

void fail(const char *what)
{
    fprintf(stderr, "error: failed to %s\n", what);
    exit(1);
}

int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

void side_open(struct side *side, const char *role)
{
    const char *text = getenv("BENCH_JOB");
    json_t *job = json_loads(text ? text : "", 0, NULL); // never freed: `folder` points into it
    require(job, "read BENCH_JOB");
    *side = (struct side){
        .role = role,
        .folder = json_string_value(json_object_get(job, "folder")),
        .warm_up = json_integer_value(json_object_get(job, "warm_up")),
        .count = json_integer_value(json_object_get(job, "count")),
        .interval_ns = json_integer_value(json_object_get(job, "interval_ms")) * 1000000,
        .samples = calloc(MOST_SAMPLES, sizeof(int64_t)),
    };
    require(side->samples, "allocate the samples");
}

bool side_has_file(const struct side *side, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s", side->folder, name);
    return access(path, F_OK) == 0;
}

void side_make_file(const struct side *side, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s", side->folder, name);
    FILE *file = fopen(path, "w");
    require(file && fclose(file) == 0, "make a file");
}

struct message side_message(const struct side *side, bool is_timed)
{
    return (struct message){FIRST_NUMBER + side->index, is_timed ? clock_ns(CLOCK_MONOTONIC) : NOT_TIMED};
}

void side_sample(struct side *side, int64_t value)
{
    if (side->is_measuring && side->sample_count < MOST_SAMPLES)
        side->samples[side->sample_count++] = value;
}

// Callgrind is told to count from this function to the next, by their names.
__attribute__((noinline)) void begin_measuring(struct side *side)
{
    side->is_measuring = true;
    side->start_ns = clock_ns(CLOCK_MONOTONIC);
    side->start_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}

__attribute__((noinline)) void end_measuring(struct side *side)
{
    double seconds = (double)(clock_ns(CLOCK_MONOTONIC) - side->start_ns) / 1e9;
    double cpu_seconds = (double)(clock_ns(CLOCK_PROCESS_CPUTIME_ID) - side->start_cpu_ns) / 1e9;
    char draft[PATH_MAX], path[PATH_MAX];
    snprintf(draft, sizeof(draft), "%s/%s.draft", side->folder, side->role);
    snprintf(path, sizeof(path), "%s/%s.json", side->folder, side->role);
    FILE *file = fopen(draft, "w");
    require(file, "open the report");
    fprintf(file, "{\"measured\": %" PRId64 ", \"seconds\": %.9f, \"cpu_seconds\": %.9f, \"latencies_ns\": [",
            side->measured, seconds, cpu_seconds);
    for (size_t i = 0; i < side->sample_count; i++)
        fprintf(file, "%s%" PRId64, i ? "," : "", side->samples[i]);
    fputs("]}", file);
    require(fclose(file) == 0 && rename(draft, path) == 0, "write the report");
    side->is_done = true;
}

void side_advance(struct side *side)
{
    side->index++;
    side->measured += side->index > side->warm_up;
    if (!side->is_measuring && side->index >= side->warm_up)
        begin_measuring(side);
    if (side->index == side->count)
        end_measuring(side);
}

void side_receive(struct side *side, struct message message, int trips)
{
    if (trips)
        side_sample(side, (clock_ns(CLOCK_MONOTONIC) - message.sent_ns) / trips);
    require(message.number == FIRST_NUMBER + side->index, "receive every message in order");
    side_advance(side);
}

void check_data(const void *data, size_t size)
{
    require(size == DATA_SIZE && memcmp(data, message_data, DATA_SIZE) == 0, "receive a message intact");
}

void stamp_pixels(uint8_t *pixels, size_t size, int64_t number)
{
    memcpy(pixels, &number, sizeof(number));
    memcpy(pixels + size - sizeof(number), &number, sizeof(number));
}

int64_t read_stamp(const uint8_t *pixels, size_t size)
{
    int64_t number;
    memcpy(&number, pixels, sizeof(number));
    require(memcmp(pixels + size - sizeof(number), &number, sizeof(number)) == 0, "receive a frame intact");
    return number;
}
