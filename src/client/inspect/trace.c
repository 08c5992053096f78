// `trace`: follows a bag's spans (shm/ring.h) back from ring to ring. Like a tap, it only reads.
#include <fcntl.h>
#include <string.h>

#include "base/fd.h"
#include "client/inspect/perfetto.h"
#include "client/inspect/probe.h"

#define MAX_SPANS 256
// Of a fast output. The older a bag is, the likelier that its ancestors' spans are overwritten.
#define NEWEST_BAGS 8

struct known_ring {
    struct known_ring *next;
    uint64_t number;
    struct tl_ring ring; // not mapped where a trace can go no further
    json_t *writer;
};

struct tracer {
    struct tl_probe probe;
    struct known_ring *rings;
};

// The spans are copied first, newest first, and described after.
struct path {
    struct step {
        const struct known_ring *ring;
        struct tl_span span;
        int64_t written_ns;
    } steps[MAX_SPANS];
    size_t count;
    const struct known_ring *stopped_at; // NULL when it reached the source
    bool has_looped;
};

static void close_tracer(struct tracer *tracer)
{
    for (struct known_ring *known; (known = tracer->rings); free(known)) {
        tracer->rings = known->next;
        tl_ring_unmap(&known->ring);
        json_decref(known->writer);
    }
    tl_probe_close(&tracer->probe);
}

static int find_ring(struct tracer *tracer, uint64_t number, const struct known_ring **found, struct tl_error *err)
{
    TL_EACH(known, tracer->rings)
        if ((*found = known)->number == number)
            return 0;
    TL_AUTO_MESSAGE struct tl_message reply = {0};
    json_t *request = json_pack("{sssI}", "op", "open_ring", "ring", (json_int_t)number);
    int status = tl_connection_ask(&tracer->probe.connection, request, &reply, err);
    if (status < 0)
        return status;
    struct known_ring *known = malloc(sizeof *known);
    if (!known) {
        tl_fail_errno(err, "cannot follow a trace");
        return -1;
    }
    *known = (struct known_ring){tracer->rings, number, .writer = json_incref(reply.body)};
    *found = tracer->rings = known;
    return reply.fd_count ? tl_ring_map(&known->ring, reply.fds[0], false, err) : 0;
}

// A call that writes many bags works on each only since the one before.
static void begin_after_last_bag(struct step *step, uint64_t sequence)
{
    struct tl_span span;
    int64_t before_ns = 0;
    if (tl_ring_copy_span(&step->ring->ring, sequence - 1, &span, &before_ns) && before_ns > step->span.queued_ns &&
        before_ns <= step->written_ns) {
        step->span.began_ns = (int64_t)((uint64_t)before_ns + (uint64_t)step->span.began_ns - (uint64_t)span.began_ns);
        step->span.queued_ns = before_ns;
    }
}

static bool has_passed(const struct path *path, const struct known_ring *ring)
{
    for (size_t i = 0; i < path->count; i++)
        if (path->steps[i].ring == ring)
            return true;
    return path->count == MAX_SPANS;
}

static int walk(struct tracer *tracer, uint64_t sequence, struct path *path, struct tl_error *err)
{
    path->count = 0;
    for (uint64_t number = tracer->probe.ring.number; number; path->count++) {
        int status = find_ring(tracer, number, &path->stopped_at, err);
        if (status < 0)
            return status;
        const struct tl_ring *ring = &path->stopped_at->ring;
        if ((path->has_looped = has_passed(path, path->stopped_at)))
            return 0;
        struct step *step = &path->steps[path->count];
        step->ring = path->stopped_at;
        // A node may scribble, so the times have to fit those of the bag that followed.
        if (!ring->header || !tl_ring_copy_span(ring, sequence, &step->span, &step->written_ns) ||
            (path->count && step->written_ns != step[-1].span.queued_ns) || step->span.queued_ns <= 0 ||
            step->span.queued_ns > step->written_ns)
            return 0;
        if (!step->span.parent_ring)
            begin_after_last_bag(step, sequence);
        number = step->span.parent_ring;
        sequence = step->span.parent_sequence;
    }
    path->stopped_at = NULL;
    return 0;
}

static json_t *describe_truncation(const struct path *path)
{
    const json_t *writer = path->stopped_at->writer;
    const char *stream = tl_json_get_text(writer, "stream", ""), *node = tl_json_get_text(writer, "node", "");
    const char *remote = tl_json_get_text(writer, "remote", NULL);
    intmax_t program = tl_json_get_int(writer, "program", 0);
    const char *code = path->has_looped ? "cycle"
                       : remote         ? "remote"
                       : program        ? "program"
                       : *node          ? "overwritten"
                                        : "gone";
    json_t *message =
        path->has_looped ? json_sprintf("before this it went round a cycle, through %s/%s", stream, node)
        : remote         ? json_sprintf("it came from another machine: trace %s there", remote)
        : program        ? json_sprintf("it came from the outside program %jd", program)
        : *node ? json_sprintf("the hop through %s/%s is no longer known: later bags overwrote it", stream, node)
                : json_string("the hop before is no longer known: its writer has gone");
    return json_pack("{ssso}", "code", code, "message", message);
}

// A bag passes a node with replicas in three spans: to a replica, through it, and out. Only the second is work.
static json_t *describe_hops(const struct path *path)
{
    json_auto_t *hops = json_array();
    int64_t since_ns = 0, work_ns = 0;
    const json_t *replica = NULL;
    for (size_t i = path->count; i-- > 0;) {
        const struct step *step = &path->steps[i];
        const json_t *writer = step->ring->writer;
        since_ns = since_ns ? since_ns : step->span.queued_ns;
        if (!replica)
            work_ns = step->written_ns - TL_MIN(TL_MAX(step->span.began_ns, step->span.queued_ns), step->written_ns);
        replica = replica ? replica : json_object_get(writer, "replica");
        if (tl_json_get_bool(writer, "is_inner"))
            continue;
        json_t *hop = json_pack("{sOsOsO*sIsI}", "stream", json_object_get(writer, "stream"), "node",
                                json_object_get(writer, "node"), "replica", replica, "wait_ns",
                                (json_int_t)(step->written_ns - since_ns - work_ns), "work_ns", (json_int_t)work_ns);
        if (json_array_append_new(hops, hop) < 0)
            return NULL;
        since_ns = 0;
        replica = NULL;
    }
    return json_incref(hops);
}

static json_t *describe(const struct path *path, int64_t timestamp_ns)
{
    int64_t began_ns = path->steps[path->count - 1].span.queued_ns;
    return json_pack("{sIsIsIsoso*}", "total_ns", (json_int_t)(path->steps[0].written_ns - began_ns), "began_ns",
                     (json_int_t)began_ns, "timestamp_ns", (json_int_t)timestamp_ns, "hops", describe_hops(path),
                     "truncated", path->stopped_at ? describe_truncation(path) : NULL);
}

static int collect(struct tl_call *call, struct tracer *tracer, json_t *traces, struct tl_error *err)
{
    struct tl_probe *probe = &tracer->probe;
    struct path path;
    int64_t until_ns = tl_now_ns() + tl_call_duration(call, "window");
    // An earlier bag leads to the rings, so that no span is overwritten while they are opened.
    int status = walk(tracer, probe->next - 1, &path, err);
    while (status == 0 && json_array_size(traces) < (size_t)tl_json_get_int(call->arguments, "count", 0) &&
           tl_now_ns() < until_ns) {
        if ((status = tl_probe_next(probe, 0, until_ns, err)) <= 0)
            break;
        status = walk(tracer, probe->next - 1, &path, err);
        if (status == 0 && path.count && json_array_append_new(traces, describe(&path, probe->bag.timestamp_ns)) < 0)
            status = tl_fail(err, "out of memory for the traces");
        tl_probe_keep_newest(probe, NEWEST_BAGS);
    }
    return status;
}

static int save(const char *path, const json_t *traces, struct tl_error *err)
{
    json_auto_t *events = tl_perfetto_events(traces);
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    tl_json_add(&text, events);
    TL_AUTO_CLOSE int fd = events && !text.failed ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666) : -1;
    return fd < 0 || tl_write_all(fd, text.data, text.size) < 0 ? tl_fail_errno(err, "cannot write %s", path) : 0;
}

static int trace(struct tl_call *call, struct tl_error *err)
{
    __attribute__((cleanup(close_tracer))) struct tracer tracer = {tl_probe_for(call)};
    json_auto_t *traces = json_array();
    int status = tl_probe_open(&tracer.probe, err);
    if (status < 0)
        return status;
    status = collect(call, &tracer, traces, err);
    if (status < 0 || tracer.probe.is_gone)
        tl_call_note(call, "the trace ended early: %s", status < 0 ? err->message : "the output has gone");
    else if (!json_array_size(traces))
        tl_call_note(call, "%s sent nothing meanwhile. A longer %s waits for it", tracer.probe.channel,
                     TL_FLAG(call->caller, "window"));
    if (tl_call_text(call, "perfetto") && save(tl_call_text(call, "perfetto"), traces, err) < 0)
        return -1;
    return tl_call_answer(call, json_pack("{sssO}", "channel", tracer.probe.channel, "traces", traces), err);
}

static const struct tl_option options[] = {
    {.name = "channel",
     .type = TL_OPTION_TEXT,
     .value_name = "CHANNEL",
     .positional = true,
     .required = true,
     .help = "The output's address: `<stream>/<node>/<port>`"},
    {.name = "stream",
     .type = TL_OPTION_TEXT,
     .value_name = "STREAM",
     .help = "The stream, for a channel written as `<node>/<port>`"},
    {.name = "count",
     .type = TL_OPTION_COUNT,
     .value_name = "N",
     .fallback = "8",
     .min = 1,
     .max = 100000,
     .help = "Stop after this many bags"},
    {.name = "window",
     .type = TL_OPTION_SECONDS,
     .value_name = "TIME",
     .fallback = "5",
     .help = "Stop after this many seconds, or a time such as `200ms` or `1m`"},
    {.name = "attach", .help = "Count as a reader, so that an output that nothing reads sends its bags"},
    {.name = "perfetto",
     .type = TL_OPTION_PATH,
     .value_name = "FILE",
     .help = "Also write the traces in Chrome's trace format, which Perfetto opens"},
    {.name = "json", .terminal_only = true, .help = "Print the traces as JSON"},
    {0},
};

const struct tl_operation tl_trace_operation = {
    .usage = {.name = "trace",
              .summary = "Show where each bag's time went, from its source to an output",
              .details = "At each hop a bag waits in a queue, and then a node works on it. A bag's parent is the last "
                         "one that the call which wrote it had read. Tracing only reads, and slows nothing.",
              .examples = "tatolab trace porch/boxes/video\n"
                          "tatolab trace porch/boxes/video --count 100 --perfetto trace.json",
              .options = options},
    .run = trace,
};
