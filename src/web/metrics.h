// The counters of `graph` in Prometheus's text format.
#pragma once

#include <jansson.h>

#include <tatolab/error.h>

#include "base/buffer.h"

// Appends the metrics of `state`, which has "runtime" and "streams" as `streams --json` prints them, and "graphs".
// Fails only when out of memory.
int tl_metrics_write(struct tl_buffer *out, const json_t *state, struct tl_error *err);
