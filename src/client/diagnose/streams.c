// What is wrong with a stream as a whole, and with the links between streams.
#include "base/text.h"
#include "client/diagnose/diagnosis.h"

static const json_t *stream_named(const json_t *look, const char *name)
{
    return tl_item_with(tl_at(look, "streams"), "name", name);
}

static bool is_awaiting(const struct tl_diag_link *link)
{
    return tl_is_at(link->snapshots.now, "state", "awaiting_remote");
}

static const json_t *awaited_stream(const struct tl_diagnosis *diag, const struct tl_diag_link *link)
{
    return tl_diag_link_crosses_machines(link)
               ? NULL
               : stream_named(diag->now, tl_text_at(link->snapshots.now, "source/stream"));
}

static bool is_awaited(const struct tl_diagnosis *diag, const json_t *stream)
{
    for (const struct tl_diag_link *link = diag->links; link < diag->links + diag->link_count; link++)
        if (link->target->matters && is_awaiting(link) && awaited_stream(diag, link) == stream)
            return true;
    return false;
}

static size_t count_characters(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += ((unsigned char)*text & 0xC0) != 0x80;
    return count;
}

// Another stream than the reader's whose name differs from `name` in at most half its length, or NULL.
static const char *near_stream(const struct tl_diag_node *reader, const char *name)
{
    const json_t *streams = tl_at(reader->diag->now, "streams");
    struct tl_choices choices = {.typed = name};
    for (size_t i = 0; i < json_array_size(streams); i++)
        if (!tl_is_at(json_array_get(streams, i), "name", reader->stream))
            tl_choices_add(&choices, tl_text_at(json_array_get(streams, i), "name"));
    if (!choices.count)
        return NULL;
    size_t length = TL_MAX(count_characters(name), count_characters(choices.names[0]));
    return 2 * choices.distances[0] <= length ? choices.names[0] : NULL;
}

static void advise_on_unknown_stream(json_t *finding, const struct tl_diag_node *reader, const char *name)
{
    const char *near = near_stream(reader, name);
    tl_advise(finding, "Run the stream %s, or correct the address%s", name,
              tl_at(reader->diag->now, "network/url") ? " (another machine's begins with its name)" : "");
    if (near)
        tl_advise(finding, ". The nearest name here is %s", near);
}

static void check_remote(struct tl_diagnosis *diag, const struct tl_diag_link *link)
{
    const json_t *json = link->snapshots.now, *other = awaited_stream(diag, link);
    const char *stream = tl_text_at(json, "source/stream"), *node = tl_text_at(json, "source/node");
    const char *port = tl_text_at(json, "source/port"), *reason = tl_text_at(json, "awaiting_remote_reason");
    bool follows = tl_is_at(other, "state", "failed");
    json_t *finding =
        tl_finding_add(diag, link->target, follows ? TL_SEVERITY_INFO : TL_SEVERITY_WARN, "awaiting_remote");
    tl_explain(finding, "its input %s waits for %s/%s/%s: %s", tl_text_at(json, "target/port"), stream, node, port,
               reason);
    if (follows)
        tl_advise(finding, "Fix the stream %s; the link then wires itself", stream);
    else if (tl_diag_link_awaiting_code(link) == TL_ERR_NOT_EXPOSED)
        tl_advise(finding, "Run %s, or add `b.expose` to that stream",
                  TL_FINDING_STEP(diag, finding, "expose", {"stream", stream}, {"node", node}, {"port", port}));
    else if (tl_is_at(other, "state", "stopped"))
        tl_advise(finding, "Run %s; the link then wires itself",
                  TL_FINDING_STEP(diag, finding, "start", {"stream", stream}));
    else if (other)
        tl_advise(finding, "Compare the address with the outputs in %s",
                  TL_FINDING_STEP(diag, finding, "graph", {"stream", stream}));
    else
        advise_on_unknown_stream(finding, link->target, stream);
    link->target->awaits = true;
}

static void check_log(struct tl_diagnosis *diag, const json_t *stream)
{
    const char *name = tl_text_at(stream, "name");
    const json_t *before = stream_named(diag->before, name);
    int64_t lost = tl_int_at(stream, "log/records_lost");
    bool has_error = tl_at(stream, "log/error");
    if (!lost && !has_error)
        return;
    bool goes_on = has_error || tl_growth((struct tl_snapshots){before, stream}, "log/records_lost");
    json_t *finding =
        tl_finding_add_to_stream(diag, name, goes_on ? TL_SEVERITY_WARN : TL_SEVERITY_INFO, "log_records_lost");
    tl_explain(finding, "its log %s %jd records", goes_on ? "has lost" : "earlier lost", (intmax_t)lost);
    if (has_error) {
        tl_explain(finding, ": %s", tl_text_at(stream, "log/error"));
        tl_advise(finding, "Make room on the disk, or let the project's .streamlib/logs be written");
    } else {
        tl_advise(finding, "%s says when and why. If a node floods it, log less",
                  TL_FINDING_STEP(diag, finding, "logs", {"stream", name}, {"level", "warn"}));
    }
}

static void check_save(struct tl_diagnosis *diag, const json_t *stream)
{
    if (!tl_at(stream, "refused_save"))
        return;
    json_t *finding = tl_finding_add_to_stream(diag, tl_text_at(stream, "name"), TL_SEVERITY_ERROR, "save_refused");
    tl_explain(finding, "it runs older code than its files have, as they could not be loaded: %s",
               tl_text_at(stream, "refused_save"));
    tl_advise(finding, "Fix that, and %s", tl_is_at(stream, "state", "kept") ? "run it again" : "save again");
}

// Its readers wait on their own machines, so nothing else here would show it.
static void check_reach(struct tl_diagnosis *diag, const json_t *stream)
{
    if (!tl_at(diag->now, "network/reason") || !tl_item_with(tl_at(stream, "exposed"), "level", "public"))
        return;
    json_t *finding = tl_finding_add_to_stream(diag, tl_text_at(stream, "name"), TL_SEVERITY_WARN, "not_connected");
    tl_explain(finding, "no other machine can read its public outputs: %s", tl_text_at(diag->now, "network/reason"));
    tl_advise(finding, "%s tries the server now. This machine connects again by itself",
              TL_FINDING_STEP(diag, finding, "machines", {0}));
}

static void check_stream(struct tl_diagnosis *diag, const json_t *stream)
{
    const char *name = tl_text_at(stream, "name");
    bool is_asked = !diag->stream || strcmp(diag->stream, name) == 0;
    if (is_asked && tl_at(stream, "not_stored_because")) {
        json_t *finding = tl_finding_add_to_stream(diag, name, TL_SEVERITY_WARN, "not_stored");
        tl_explain(finding, "it would not come back as it is after a restart of the runtime: %s",
                   tl_text_at(stream, "not_stored_because"));
        tl_advise(finding, "Fix that. The runtime tries to store it again every 2 s");
    }
    if (tl_is_at(stream, "state", "failed") && (is_asked || is_awaited(diag, stream))) {
        json_t *finding = tl_finding_add_to_stream(diag, name, TL_SEVERITY_ERROR, "stream_failed");
        tl_explain(finding, "it is kept, but could not be loaded: %s", tl_text_at(stream, "failed_because"));
        tl_advise(finding, "Fix that and run %s", TL_FINDING_STEP(diag, finding, "start", {"stream", name}));
        tl_advise(finding, ", or forget it with %s", TL_FINDING_STEP(diag, finding, "rm", {"stream", name}));
    } else if (is_asked && tl_is_at(stream, "state", "stopped")) {
        json_t *finding = tl_finding_add_to_stream(diag, name, TL_SEVERITY_INFO, "stream_stopped");
        tl_explain(finding, "it is stopped");
        tl_advise(finding, "%s starts it", TL_FINDING_STEP(diag, finding, "start", {"stream", name}));
    } else if (is_asked) {
        check_save(diag, stream);
        check_log(diag, stream);
        check_reach(diag, stream);
    }
}

void tl_check_streams(struct tl_diagnosis *diag)
{
    const json_t *streams = tl_at(diag->now, "streams");
    for (size_t i = 0; i < json_array_size(streams); i++)
        check_stream(diag, json_array_get(streams, i));
    TL_EACH_NODE(node, diag)
        TL_EACH_INBOUND(link, node)
            if (is_awaiting(link) && !tl_diag_link_crosses_machines(link) && !tl_diag_node_is(node, "Stopped"))
                check_remote(diag, link);
}
