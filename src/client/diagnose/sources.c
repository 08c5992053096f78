// What is wrong with what a node sends: refused writes, losses before it had the data, and silence.
#include <stdio.h>

#include "client/diagnose/diagnosis.h"

#define SILENT_NS (3 * TL_SECOND)
#define SILENT_TIMES_USUAL 10
// Less than this is a few events or one burst, which says nothing of when the next is due.
#define RHYTHM_BAGS 5
#define RHYTHM_SPAN_NS (20 * TL_MILLISECOND)

static void check_refusals(struct tl_diagnosis *diag, struct tl_diag_node *node, const char *port)
{
    char keys[2 * TL_NAME_SIZE];
    snprintf(keys, sizeof keys, "components/metrics/refused_bags_by_output_port/%s", port);
    intmax_t refused = tl_int_at(node->snapshots.now, keys), new_refused = tl_growth(node->snapshots, keys);
    intmax_t sent = tl_int_at(tl_at(node->snapshots.now, "components/metrics/sent_bags_by_output_port"), port);
    if (!refused)
        return;
    bool goes_on = new_refused || !sent;
    json_t *finding = tl_finding_add(diag, node, goes_on ? TL_SEVERITY_WARN : TL_SEVERITY_INFO, "writes_refused");
    tl_explain(finding, "%jd writes to %s were refused, %jd of them while watching, and %jd went out", refused, port,
               new_refused, sent);
    if (tl_at(node->vitals, "remarks/refusal"))
        tl_explain(finding, ". Its log says: %s", tl_text_at(node->vitals, "remarks/refusal"));
    tl_advise(finding, "Keep a bag within 16 MiB and 16 frames");
    node->has_fault |= goes_on;
}

static void check_losses(struct tl_diagnosis *diag, const struct tl_diag_node *node)
{
    intmax_t lost = tl_int_at(node->snapshots.now, "components/metrics/lost_at_source");
    intmax_t new_lost = tl_growth(node->snapshots, "components/metrics/lost_at_source");
    // A source that is made to wait cannot empty its device in time.
    const struct tl_diag_link *held_by = tl_diag_node_held_by(node);
    if (!lost)
        return;
    json_t *finding =
        tl_finding_add(diag, node, new_lost && !held_by ? TL_SEVERITY_WARN : TL_SEVERITY_INFO, "lost_at_source");
    tl_explain(finding, "%jd frames or blocks were lost outside the stream, %jd of them while watching", lost,
               new_lost);
    if (held_by)
        tl_advise(finding, "It waits for %s, over a lossless link. ", held_by->target->name);
    else if (tl_is_at(node->snapshots.now, "type", "tatolab.stream:StreamSink"))
        tl_advise(finding, "Check its server and its url; on a slow network, lower the bit rate. ");
    else
        tl_advise(finding, "Check its device, network or file, and the machine's load; or ask for less. ");
    tl_refer_to_log(finding, node);
}

static const json_t *rhythm_of(const struct tl_diag_link *link)
{
    return tl_at(tl_at(link->source->vitals, "outputs"), tl_text_at(link->snapshots.now, "source/port"));
}

// Judged by its own habits, so that one that speaks once a minute is not silent in between.
static bool is_silent(const struct tl_diag_link *link)
{
    const json_t *vitals = link->source->vitals, *rhythm = rhythm_of(link);
    int64_t quiet_ns = tl_int_at(vitals, "running_ns"), bags = tl_int_at(rhythm, "bags");
    if (bags)
        quiet_ns = TL_MIN(quiet_ns, tl_int_at(rhythm, "quiet_ns"));
    if (quiet_ns < SILENT_NS || quiet_ns / 2 < tl_int_at(vitals, "interval_ns"))
        return false;
    return !bags || (bags >= RHYTHM_BAGS && tl_int_at(rhythm, "span_ns") >= RHYTHM_SPAN_NS &&
                     quiet_ns / SILENT_TIMES_USUAL > tl_int_at(rhythm, "longest_gap_ns"));
}

bool tl_diag_node_is_silent(const struct tl_diag_node *node)
{
    TL_EACH_OUTBOUND(link, node)
        if (!is_silent(link))
            return false;
    return node->outbound && tl_diag_node_is(node, "Running") && !tl_diag_node_held_by(node);
}

void tl_explain_silence(json_t *finding, const struct tl_diag_node *node)
{
    const json_t *rhythm = rhythm_of(node->outbound);
    const char *port = tl_text_at(node->outbound->snapshots.now, "source/port");
    int64_t bags = tl_int_at(rhythm, "bags");
    if (bags > 1)
        tl_explain(finding, "has sent nothing on %s for %s, after a bag every %s", port,
                   tl_duration_text(tl_int_at(rhythm, "quiet_ns")).text,
                   tl_duration_text(tl_int_at(rhythm, "span_ns") / (bags - 1)).text);
    else
        tl_explain(finding, "has sent nothing on %s in the %s that it has run", port,
                   tl_duration_text(tl_int_at(node->vitals, "running_ns")).text);
}

static bool is_linked(const struct tl_diag_node *node, const char *port)
{
    TL_EACH_INBOUND(link, node)
        if (tl_is_at(link->snapshots.now, "target/port", port))
            return true;
    return false;
}

bool tl_explain_unlinked_inputs(json_t *finding, const struct tl_diag_node *node)
{
    bool has_any = false;
    const json_t *inputs = tl_at(node->snapshots.now, "ports/inputs");
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        const char *port = tl_text_at(json_array_get(inputs, i), "name");
        if (is_linked(node, port))
            continue;
        tl_explain(finding, "; nothing is linked to its input %s", port);
        tl_advise(finding, "Add a `b.connect` to %s. ", port);
        has_any = true;
    }
    return has_any;
}

static bool is_for_media(const struct tl_diag_node *node)
{
    TL_EACH_OUTBOUND(link, node)
        if (tl_mentions(tl_text_at(link->snapshots.now, "source/port"), "video frame image depth audio"))
            return true;
    return false;
}

// Else it may be a button that no one has pressed.
static bool should_have_spoken(const struct tl_diag_node *node)
{
    return tl_int_at(rhythm_of(node->outbound), "bags") || tl_at(node->vitals, "remarks/warning") ||
           tl_diag_node_is_built_in(node) || is_for_media(node) || tl_explain_unlinked_inputs(NULL, node);
}

static void check_silence(struct tl_diagnosis *diag, struct tl_diag_node *node)
{
    if (node->has_fault || node->inbound || tl_json_get_bool(node->vitals, "fed_by_programs") ||
        !tl_diag_node_is_silent(node))
        return;
    node->has_fault = should_have_spoken(node);
    json_t *finding =
        tl_finding_add(diag, node, node->has_fault ? TL_SEVERITY_WARN : TL_SEVERITY_INFO, "source_silent");
    tl_explain(finding, "it ");
    tl_explain_silence(finding, node);
    if (!tl_explain_unlinked_inputs(finding, node))
        tl_advise(finding, "Unless it speaks only of rare events, check what it reads from, and that it writes. ");
    tl_refer_to_log(finding, node);
}

// An Mp4Sink announces each file as it ends, which may be never. Whether it works is for `recording_empty` to say.
static bool owes_bags(const struct tl_diag_node *node)
{
    bool is_mp4_sink = tl_is_at(node->snapshots.now, "type", "tatolab.stream:Mp4Sink");
    TL_EACH_OUTBOUND(link, node)
        if (!is_mp4_sink || !tl_is_at(link->snapshots.now, "source/port", "clips"))
            return true;
    return false;
}

// Whether it answered each bag from its start, until it fell silent. A detector does that when its subject leaves.
static bool was_a_relay(const struct tl_diag_node *node)
{
    if (tl_mentions(tl_text_at(node->outbound->snapshots.now, "source/port"),
                    "detect found seen alert alarm event person people face motion"))
        return false;
    const struct tl_trend *sent = &node->outbound->trend;
    int quiet = (int)(tl_int_at(rhythm_of(node->outbound), "quiet_ns") / TL_SECOND) + 1;
    struct tl_stretch before = tl_trend_before(sent, TL_SENT, quiet, TL_HISTORY_SECONDS);
    TL_EACH_INBOUND(link, node)
        if (before.seconds >= 2 && before.active == before.seconds &&
            tl_trend_last(&link->trend, TL_RECEIVED, 2).active == 2 &&
            before.sum >= 0.9 * tl_trend_before(&link->trend, TL_RECEIVED, quiet, TL_HISTORY_SECONDS).sum)
            return true;
    return false;
}

// A detector or a filter is silent by design, so it takes more than silence to make this a warning.
void tl_check_relay(struct tl_diagnosis *diag, struct tl_diag_node *node)
{
    if (node->has_fault || node->awaits || !node->inbound || !tl_diag_node_is_silent(node) ||
        tl_diag_upstream_fault(diag, node))
        return;
    intmax_t received = 0;
    TL_EACH_INBOUND(link, node)
        received += tl_int_at(link->snapshots.now, "metrics/received");
    if (!received || !owes_bags(node) || tl_diag_upstream(diag, node, tl_diag_node_is_silent))
        return;
    bool lacks_input = tl_explain_unlinked_inputs(NULL, node) && !tl_int_at(rhythm_of(node->outbound), "bags") &&
                       !tl_json_get_bool(node->vitals, "fed_by_programs");
    bool has_stopped = was_a_relay(node) || (is_for_media(node) && !tl_int_at(rhythm_of(node->outbound), "bags") &&
                                             !node->inbound->next_inbound);
    json_t *finding = lacks_input || has_stopped
                          ? tl_finding_add_cause(diag, node, lacks_input ? "input_unlinked" : "node_silent")
                          : tl_finding_add(diag, node, TL_SEVERITY_INFO, "node_silent");
    tl_explain(finding, "it has read %jd bags, but ", received);
    tl_explain_silence(finding, node);
    tl_explain_unlinked_inputs(finding, node);
    tl_advise(finding, "Unless it speaks only of rare events, check that its code writes. ");
    tl_refer_to_log(finding, node);
}

void tl_check_source(struct tl_diagnosis *diag, struct tl_diag_node *node)
{
    const json_t *outputs = tl_at(node->snapshots.now, "ports/outputs");
    check_losses(diag, node);
    for (size_t i = 0; i < json_array_size(outputs); i++)
        check_refusals(diag, node, tl_text_at(json_array_get(outputs, i), "name"));
    check_silence(diag, node);
}
