#include "client/inspect/perfetto.h"

#include "wire/json.h"

// The format counts in microseconds.
static json_t *slice(const json_t *hop, bool is_wait, json_int_t track, int64_t at_ns, int64_t duration_ns)
{
    const char *node = tl_json_get_text(hop, "node", "");
    json_t *name = json_sprintf("%s%s", is_wait ? "wait for " : "", node);
    return json_pack("{sosssssisIsfsfsO}", "name", name, "cat", is_wait ? "wait" : "work", "ph", "X", "pid", 1, "tid",
                     track, "ts", (double)at_ns / 1000, "dur", (double)duration_ns / 1000, "args", hop);
}

// Each bag has a track of its own, since the slices on one track may not overlap.
json_t *tl_perfetto_events(const json_t *traces)
{
    json_auto_t *events =
        json_pack("[{sssssis{ss}}]", "name", "process_name", "ph", "M", "pid", 1, "args", "name", "tatolab trace");
    const json_t *trace = NULL, *hop = NULL;
    size_t index = 0, place = 0;
    int64_t origin_ns = INT64_MAX;
    json_array_foreach(traces, index, trace)
        if (tl_json_get_int(trace, "began_ns", 0) < origin_ns)
            origin_ns = tl_json_get_int(trace, "began_ns", 0);
    int status = 0;
    json_array_foreach(traces, index, trace) {
        json_int_t track = (json_int_t)index + 2; // 1 would be the process's main thread
        status |=
            json_array_append_new(events, json_pack("{sssssisIs{so}}", "name", "thread_name", "ph", "M", "pid", 1,
                                                    "tid", track, "args", "name", json_sprintf("bag %zu", index + 1)));
        int64_t at_ns = tl_json_get_int(trace, "began_ns", 0) - origin_ns;
        json_array_foreach(json_object_get(trace, "hops"), place, hop) {
            int64_t wait_ns = tl_json_get_int(hop, "wait_ns", 0), work_ns = tl_json_get_int(hop, "work_ns", 0);
            if (wait_ns)
                status |= json_array_append_new(events, slice(hop, true, track, at_ns, wait_ns));
            status |= json_array_append_new(events, slice(hop, false, track, at_ns + wait_ns, work_ns));
            at_ns += wait_ns + work_ns;
        }
    }
    return status < 0 ? NULL : json_pack("{sOss}", "traceEvents", events, "displayTimeUnit", "ms");
}
