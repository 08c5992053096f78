// What the kernel says of the machine's processes, at the start and the end of the watch.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"

// Starts zeroed.
struct tl_census {
    struct tl_buffer entries;
    int64_t at_ns;
};

void tl_census_take(struct tl_census *census);
// Looks more closely at one process. Before the other census is taken.
void tl_census_examine(struct tl_census *census, pid_t pid);
void tl_census_free(struct tl_census *census);

// Of a node's processes, between two censuses. Starts zeroed.
struct tl_workload {
    double cores;   // that they and their children used
    double waiting; // the share of the time in which a thread wanted a core and had none
    int64_t threads, new_threads, descriptors, new_descriptors;
};

void tl_workload_add_process(struct tl_workload *load, const struct tl_census censuses[2], pid_t pid);

// The process that used most, with `cores` of 0 for none.
struct tl_busiest {
    pid_t pid, group;
    char name[16];
    double cores;
};
struct tl_busiest tl_census_busiest(const struct tl_census censuses[2]);
