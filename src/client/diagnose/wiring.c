// Faults of wiring: an input that is not read or is linked twice, and nodes that wait for each other.
#include "client/diagnose/diagnosis.h"

#define STILL_SECONDS 2
#define MANY_FRAMES 32 // 1 GiB at 4K

static bool is_left_unread(const struct tl_diag_link *link)
{
    const struct tl_diag_node *node = link->target;
    int64_t interval_s = tl_int_at(node->vitals, "interval_ns") / TL_SECOND;
    // A node that reads in batches has shown how long it may leave them.
    struct tl_episodes reads = tl_trend_episodes(&link->trend, TL_RECEIVED, 60, 1);
    int64_t period = reads.count > 1 ? (reads.first_back - reads.last_back) / (reads.count - 1) : 0;
    int seconds = (int)TL_MIN(STILL_SECONDS + 2 * TL_MAX(interval_s, period), TL_HISTORY_SECONDS);
    struct tl_stretch queued = tl_trend_last(&link->trend, TL_QUEUED, seconds);
    // On a `newest` link, a value that is seldom needed may rightly lie there.
    bool may_lie = tl_diag_link_is(link, "newest") &&
                   (tl_int_at(link->snapshots.now, "metrics/received") || node->inbound->next_inbound);
    return queued.seconds == seconds && queued.min > 0 && !tl_trend_last(&link->trend, TL_RECEIVED, seconds).active &&
           !tl_growth(link->snapshots, "metrics/received") && !may_lie &&
           (tl_int_at(link->snapshots.now, "metrics/dropped") || tl_diag_link_is_backed_up(link) ||
            (!tl_int_at(link->snapshots.now, "metrics/received") && queued.seconds < link->trend.seconds / 4 &&
             queued.max > queued.min));
}

static bool is_dry(const struct tl_diag_link *link)
{
    return !tl_int_at(link->snapshots.now, "metrics/queued") && !tl_growth(link->snapshots, "metrics/sent") &&
           !tl_trend_last(&link->trend, TL_SENT, STILL_SECONDS).active;
}

static const struct tl_diag_link *find_dry_input(const struct tl_diag_node *node)
{
    TL_EACH_INBOUND(link, node)
        if (link->source && is_dry(link))
            return link;
    return NULL;
}

static bool is_held_up(const struct tl_diag_node *node)
{
    return tl_diag_node_held_by(node);
}

static void report_deadlock(struct tl_diagnosis *diag, const struct tl_diag_link *full, const struct tl_diag_link *dry)
{
    const char *port = tl_text_at(full->snapshots.now, "target/port");
    json_t *finding = tl_finding_add_cause(diag, full->target, "deadlock");
    tl_explain(finding,
               "it leaves its lossless input %s full while it waits for a bag on %s. None can come, as %s is held up "
               "by that full input",
               port, tl_text_at(dry->snapshots.now, "target/port"), tl_text_at(full->snapshots.now, "source/node"));
    tl_advise(finding,
              "Read each input as its bags come, and match them up in the node. Or give %s a larger `capacity` than "
              "%jd, or make it `ordered`",
              port, (intmax_t)tl_int_at(full->snapshots.now, "capacity"));
}

static void report_unread(struct tl_diagnosis *diag, const struct tl_diag_link *link, const struct tl_diag_link *dry)
{
    struct tl_diag_node *node = link->target;
    const json_t *json = link->snapshots.now;
    const char *port = tl_text_at(json, "target/port");
    intmax_t held = tl_int_at(node->snapshots.now, "components/metrics/frames_held");
    bool lacks_input = tl_explain_unlinked_inputs(NULL, node);
    json_t *finding = tl_finding_add_cause(diag, node, lacks_input ? "input_unlinked" : "input_unread");
    tl_explain(finding, "it %s its input %s, which has %jd bags waiting and has dropped %jd",
               tl_int_at(json, "metrics/received") ? "has stopped reading" : "has never read", port,
               (intmax_t)tl_int_at(json, "metrics/queued"), (intmax_t)tl_int_at(json, "metrics/dropped"));
    if (tl_diag_link_is_backed_up(link))
        tl_explain(finding, ". That link is lossless, so %s is unable to write", tl_text_at(json, "source/node"));
    if (dry)
        tl_explain(finding, ". It may be waiting for its input %s, on which nothing comes",
                   tl_text_at(dry->snapshots.now, "target/port"));
    tl_explain_unlinked_inputs(finding, node);
    if (held >= MANY_FRAMES)
        tl_advise(finding, "It holds %jd frames, and a node may hold 256 or 1 GiB: let each go once it is used", held);
    else
        tl_advise(finding, "Check that its code reads %s, or take that link out", port);
}

// One that reads its inputs in step leaves one alone while another is dry.
static void check_input(struct tl_diagnosis *diag, const struct tl_diag_link *link)
{
    struct tl_diag_node *node = link->target;
    bool is_in_a_call = tl_int_at(node->snapshots.now, "components/metrics/current_call_ns") > TL_SECOND;
    if (node->has_fault || !is_left_unread(link) || is_in_a_call ||
        tl_int_at(node->vitals, "usual_call_ns") > TL_SECOND || is_held_up(node))
        return;
    const struct tl_diag_link *dry = find_dry_input(node);
    if (dry && (dry->source->has_fault || tl_diag_upstream_fault(diag, dry->source)))
        node->awaits = true;
    else if (dry && tl_diag_link_is_backed_up(link) &&
             (is_held_up(dry->source) || tl_diag_upstream(diag, dry->source, is_held_up)))
        report_deadlock(diag, link, dry);
    else if (!node->awaits)
        report_unread(diag, link, dry);
}

static bool can_begin(const struct tl_diag_node *node)
{
    TL_EACH_INBOUND(link, node)
        if (!link->source || !is_dry(link))
            return true;
    return !node->inbound || !tl_is_at(node->snapshots.now, "execution", "reactive") ||
           tl_int_at(node->vitals, "interval_ns") || tl_json_get_bool(node->vitals, "fed_by_programs") ||
           !tl_diag_node_is(node, "Running") || node->trend.seconds < STILL_SECONDS ||
           tl_trend_last(&node->trend, TL_LONGEST_CALL, STILL_SECONDS).active || node->has_fault;
}

static bool is_any(const struct tl_diag_node *node)
{
    return node;
}

// With no node upstream that could begin, it lies on or after a cycle. The first of that cycle is named.
static void check_cycle(struct tl_diagnosis *diag, struct tl_diag_node *node)
{
    if (can_begin(node) || tl_diag_upstream(diag, node, is_any))
        return;
    TL_EACH_INBOUND(link, node)
        if (can_begin(link->source))
            return;
    node->has_fault = true;
    json_t *finding = tl_finding_add_to_stream(diag, node->stream, TL_SEVERITY_WARN, "deadlock");
    tl_explain(
        finding,
        "%s and %s are in a cycle, in which each node waits for a bag from the one before, and none is on its way",
        node->name, node->inbound->source->name);
    tl_advise(finding, "Have one of them write a first bag in `start`, and an answer to every bag");
}

static bool feeds(const struct tl_diag_link *link, const struct tl_diag_node *node, size_t hops)
{
    TL_EACH_INBOUND(in, node)
        if (in->sample == link->sample ||
            (hops && in->source && !node->inbound->next_inbound && feeds(link, in->source, hops - 1)))
            return true;
    return false;
}

// Audio and its own processed copy, in turns on one input, are neither of them.
static void check_doubling(struct tl_diagnosis *diag, const struct tl_diag_link *link)
{
    const char *port = tl_text_at(link->snapshots.now, "target/port");
    TL_EACH_INBOUND(other, link->target) {
        if (other == link || !link->sample->audio.blocks || !other->sample->audio.blocks ||
            !tl_is_at(other->snapshots.now, "target/port", port) || !feeds(link, other->source, other->source->depth))
            continue;
        json_t *finding = tl_finding_add_to_stream(diag, link->target->stream, TL_SEVERITY_WARN, "linked_twice");
        tl_explain(finding, "%s/%s gets the same audio twice: straight from %s, and through %s", link->target->name,
                   port, link->source->name, other->source->name);
        tl_advise(finding, "Take one link out, or give each an input of its own");
    }
}

void tl_check_wiring(struct tl_diagnosis *diag, struct tl_diag_node *node)
{
    if (!tl_diag_node_is(node, "Running"))
        return;
    TL_EACH_INBOUND(link, node) {
        check_input(diag, link);
        check_doubling(diag, link);
    }
    check_cycle(diag, node);
}
