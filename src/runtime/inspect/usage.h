// The CPU and memory that a node's own processes use. Their children do not count.
#pragma once

#include <stdint.h>

struct tl_node;

struct tl_resources {
    uint64_t cpu_ns;        // through its restarts
    uint64_t cpu_wait_ns;   // likewise: its main thread's wait for a core
    uint64_t memory_bytes;  // resident
    uint64_t private_bytes; // of that, without frames, rings and libraries
};

// Of its process and its replicas' together.
struct tl_resources tl_usage_read(struct tl_node *node);
