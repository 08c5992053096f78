// What is wrong with a stream as a whole, and with the links between streams.
#include "base/text.h"
#include "client/diagnose/diagnosis.h"

static const json_t *stream_named(const json_t *look, const char *name)
{
    return tl_item_with(tl_at(look, "streams"), "name", name);
}

static bool is_awaiting(const struct tl_observed_link *link)
{
    return tl_is_at(link->snapshots.now, "state", "awaiting_remote");
}

static const json_t *awaited_stream(const struct tl_diagnosis *diagnosis, const struct tl_observed_link *link)
{
    return tl_observed_link_is_from_other_machine(link)
               ? NULL
               : stream_named(diagnosis->now, tl_text_at(link->snapshots.now, "source/stream"));
}

static bool is_awaited(const struct tl_diagnosis *diagnosis, const json_t *stream)
{
    for (const struct tl_observed_link *link = diagnosis->links; link < diagnosis->links + diagnosis->link_count;
         link++)
        if (link->target->matters && is_awaiting(link) && awaited_stream(diagnosis, link) == stream)
            return true;
    return false;
}

static const char *nearest_stream(const struct tl_diagnosis *diagnosis, const char *name)
{
    const json_t *streams = tl_at(diagnosis->now, "streams");
    struct tl_choices choices = {.typed = name};
    for (size_t i = 0; i < json_array_size(streams); i++)
        tl_choices_add(&choices, tl_text_at(json_array_get(streams, i), "name"));
    return choices.names[0]; // the reader's own stream is always there
}

static void check_remote(struct tl_diagnosis *diagnosis, const struct tl_observed_link *link)
{
    const json_t *json = link->snapshots.now, *other = awaited_stream(diagnosis, link);
    const char *stream = tl_text_at(json, "source/stream"), *node = tl_text_at(json, "source/node");
    const char *port = tl_text_at(json, "source/port"), *reason = tl_text_at(json, "awaiting_remote_reason");
    bool follows = tl_is_at(other, "state", "failed");
    json_t *finding =
        tl_finding_add(diagnosis, link->target, follows ? TL_SEVERITY_INFO : TL_SEVERITY_WARN, "awaiting_remote");
    tl_finding_say(finding, "its input %s waits for %s/%s/%s: %s", tl_text_at(json, "target/port"), stream, node, port,
                   reason);
    if (follows)
        tl_finding_advise(finding, "Mend the stream %s; the link then wires itself", stream);
    else if (tl_observed_link_awaiting_code(link) == TL_ERR_NOT_EXPOSED)
        tl_finding_advise(
            finding, "Run %s, or add `b.expose` to that stream",
            TL_FINDING_STEP(diagnosis, finding, "expose", {"stream", stream}, {"node", node}, {"port", port}));
    else if (tl_is_at(other, "state", "stopped"))
        tl_finding_advise(finding, "Run %s; the link then wires itself",
                          TL_FINDING_STEP(diagnosis, finding, "start", {"stream", stream}));
    else if (other)
        tl_finding_advise(finding, "Compare the address with the outputs in %s",
                          TL_FINDING_STEP(diagnosis, finding, "graph", {"stream", stream}));
    else
        tl_finding_advise(finding, "Run the stream %s, or correct the address%s. The nearest name here is %s", stream,
                          tl_at(diagnosis->now, "network/url") ? " (another machine's begins with its name)" : "",
                          nearest_stream(diagnosis, stream));
    link->target->awaits = true;
}

static void check_log(struct tl_diagnosis *diagnosis, const json_t *stream)
{
    const char *name = tl_text_at(stream, "name");
    const json_t *before = stream_named(diagnosis->before, name);
    int64_t lost = tl_int_at(stream, "log/records_lost");
    bool has_error = tl_at(stream, "log/error");
    if (!lost && !has_error)
        return;
    bool goes_on = has_error || tl_growth((struct tl_snapshots){before, stream}, "log/records_lost");
    json_t *finding =
        tl_finding_add_to_stream(diagnosis, name, goes_on ? TL_SEVERITY_WARN : TL_SEVERITY_INFO, "log_records_lost");
    tl_finding_say(finding, "its log %s %jd records", goes_on ? "has lost" : "earlier lost", (intmax_t)lost);
    if (has_error) {
        tl_finding_say(finding, ": %s", tl_text_at(stream, "log/error"));
        tl_finding_advise(finding, "Make room on the disk, or let the project's .streamlib/logs be written");
    } else {
        tl_finding_advise(finding, "%s says when and why. If a node floods it, log less",
                          TL_FINDING_STEP(diagnosis, finding, "logs", {"stream", name}, {"level", "warn"}));
    }
}

// Its readers wait on their own machines, so nothing else here would show it.
static void check_reach(struct tl_diagnosis *diagnosis, const json_t *stream)
{
    if (!tl_at(diagnosis->now, "network/reason") || !tl_item_with(tl_at(stream, "exposed"), "level", "public"))
        return;
    json_t *finding =
        tl_finding_add_to_stream(diagnosis, tl_text_at(stream, "name"), TL_SEVERITY_WARN, "not_connected");
    tl_finding_say(finding, "no other machine can read its public outputs: %s",
                   tl_text_at(diagnosis->now, "network/reason"));
    tl_finding_advise(finding, "%s tries the server now. This machine connects again by itself",
                      TL_FINDING_STEP(diagnosis, finding, "machines", {0}));
}

static void check_stream(struct tl_diagnosis *diagnosis, const json_t *stream)
{
    const char *name = tl_text_at(stream, "name");
    bool is_asked = !diagnosis->stream || strcmp(diagnosis->stream, name) == 0;
    if (is_asked && tl_at(stream, "not_stored_because")) {
        json_t *finding = tl_finding_add_to_stream(diagnosis, name, TL_SEVERITY_WARN, "not_stored");
        tl_finding_say(finding, "it would not come back as it is after a restart of the runtime: %s",
                       tl_text_at(stream, "not_stored_because"));
        tl_finding_advise(finding, "Mend that. The runtime tries to store it again every 2 s");
    }
    if (tl_is_at(stream, "state", "failed") && (is_asked || is_awaited(diagnosis, stream))) {
        json_t *finding = tl_finding_add_to_stream(diagnosis, name, TL_SEVERITY_ERROR, "stream_failed");
        tl_finding_say(finding, "it is kept, but could not be loaded: %s", tl_text_at(stream, "failed_because"));
        tl_finding_advise(finding, "Mend that and run %s",
                          TL_FINDING_STEP(diagnosis, finding, "start", {"stream", name}));
        tl_finding_advise(finding, ", or forget it with %s",
                          TL_FINDING_STEP(diagnosis, finding, "rm", {"stream", name}));
    } else if (is_asked && tl_is_at(stream, "state", "stopped")) {
        json_t *finding = tl_finding_add_to_stream(diagnosis, name, TL_SEVERITY_INFO, "stream_stopped");
        tl_finding_say(finding, "it is stopped");
        tl_finding_advise(finding, "%s starts it", TL_FINDING_STEP(diagnosis, finding, "start", {"stream", name}));
    } else if (is_asked) {
        check_log(diagnosis, stream);
        check_reach(diagnosis, stream);
    }
}

void tl_check_streams(struct tl_diagnosis *diagnosis)
{
    const json_t *streams = tl_at(diagnosis->now, "streams");
    for (size_t i = 0; i < json_array_size(streams); i++)
        check_stream(diagnosis, json_array_get(streams, i));
    TL_EACH_NODE(node, diagnosis)
    TL_EACH_INBOUND(link, node)
        if (is_awaiting(link) && !tl_observed_link_is_from_other_machine(link) && !tl_observed_node_is(node, "Stopped"))
            check_remote(diagnosis, link);
}
