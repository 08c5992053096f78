// The JSON of `streams` and `graph`. Reading it changes nothing, and makes no node wait.
#pragma once

#include "runtime/supervise/stream.h"

json_t *tl_report_streams(const struct tl_runtime *runtime);
json_t *tl_report_graph(const struct tl_stream *stream);
// Every stream's graph.
json_t *tl_report_machine(const struct tl_runtime *runtime);
// A link's `metrics`. `link` is NULL for a stream that is not loaded.
json_t *tl_report_link_metrics(const struct tl_graph_link *link, const struct tl_link_counts *counts, int64_t now_ns);
