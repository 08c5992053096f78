// What every contender in C does alike: the messages, their checks, and the measuring. Jobs and reports are those of
// bench/work.py. Whatever goes wrong ends the process, and a turn with a report missing has no figures.
#ifndef BENCH_WORK_H
#define BENCH_WORK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

// A message is the map {"i", "sent_ns", "data"}. Numbers this large pack to a fixed width, so it is always 128 bytes.
#define MESSAGE_SIZE 128
#define DATA_SIZE 96
#define FIRST_NUMBER 65536
#define NOT_TIMED INT64_MAX

struct message {
    int64_t number;
    int64_t sent_ns;
};

// Counts one side's messages, and times those after the warm-up.
struct side {
    const char *role;
    const char *folder;
    int64_t warm_up, count, interval_ns;
    int64_t index;    // of the next message
    int64_t measured; // how many messages; fewer than were sent, if some were dropped
    bool is_measuring, is_done;
    int64_t start_ns, start_cpu_ns;
    int64_t *samples;
    size_t sample_count;
};

extern const char message_data[DATA_SIZE];

_Noreturn void fail(const char *what);

static inline void require(bool condition, const char *what)
{
    if (!condition)
        fail(what);
}

int64_t clock_ns(clockid_t clock);

void side_open(struct side *side, const char *role);
bool side_has_file(const struct side *side, const char *name);
void side_make_file(const struct side *side, const char *name);
// The next message to send.
struct message side_message(const struct side *side, bool is_timed);
// Kept only after the warm-up.
void side_sample(struct side *side, int64_t value);
// Counts a message. The last one writes the report.
void side_advance(struct side *side);
// Checks and counts a message that has made `trips` trips since it was stamped. With 0, its latency is not taken.
void side_receive(struct side *side, struct message message, int trips);

void check_data(const void *data, size_t size);

// The work on a frame: its number goes in its first and last 8 bytes, so that the link is measured and not a painter.
void stamp_pixels(uint8_t *pixels, size_t size, int64_t number);
int64_t read_stamp(const uint8_t *pixels, size_t size);

#endif
