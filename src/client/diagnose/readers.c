// Who cannot keep up. A node that waits for a lossless reader is not slow: its losses are charged to that reader.
#include "client/diagnose/diagnosis.h"

#define STALLED_NS (2 * TL_SECOND)
#define MANY_FRAMES 32 // 1 GiB at 4K

static double rate(const struct tl_diagnosis *diag, const struct tl_diag_link *link, const char *counter)
{
    return (double)tl_growth(link->snapshots, counter) / diag->seconds;
}

static bool is_newest(const struct tl_diag_link *link)
{
    return tl_is_at(link->snapshots.now, "delivery_profile", "newest");
}

// A link that has only just been wired may have dropped what came before its reader ran.
static intmax_t drops_of(const struct tl_diag_link *link)
{
    bool was_wired =
        tl_is_at(link->snapshots.before, "state", "wired") && tl_is_at(link->snapshots.now, "state", "wired");
    // What was lost on the way from another machine is not the reader's doing.
    intmax_t own = tl_growth(link->snapshots, "metrics/dropped") - tl_growth(link->snapshots, "network/lost");
    return was_wired ? TL_MAX(own, 0) : 0;
}

// The end of a chain of lossless waits. Such links form no cycle.
static const struct tl_diag_link *last_wait(const struct tl_diag_node *node)
{
    const struct tl_diag_link *last = NULL;
    for (const struct tl_diag_link *link; !node->has_fault && (link = tl_diag_node_held_by(node)); node = link->target)
        last = link;
    return last;
}

static void explain_pace(json_t *finding, const struct tl_diagnosis *diag, const struct tl_diag_link *link,
                         double offered)
{
    const json_t *json = link->snapshots.now;
    int64_t call_ns = tl_int_at(link->target->vitals, "usual_call_ns");
    tl_explain(finding, "its input %s is offered %.1f bags/s by %s/%s and manages ", tl_text_at(json, "target/port"),
               offered, tl_text_at(json, "source/node"), tl_text_at(json, "source/port"));
    // The watch is too short to count such calls.
    size_t workers = TL_MAX(json_array_size(tl_at(link->target->snapshots.now, "components/replicas")), (size_t)1);
    if (call_ns > TL_SECOND / 2)
        tl_explain(finding, "%.2f calls/s over time", (double)workers * (double)TL_SECOND / (double)call_ns);
    else
        tl_explain(finding, "%.1f", rate(diag, link, "metrics/received"));
    if (call_ns)
        tl_explain(finding, ", at %s per call", tl_duration_text(call_ns).text);
}

static void advise_on_pace(json_t *finding, const struct tl_diagnosis *diag, const struct tl_diag_link *link,
                           double offered)
{
    int64_t allowed_ns = offered > 0 ? (int64_t)(TL_SECOND / offered) : 0;
    int64_t call_ns = tl_int_at(link->target->vitals, "usual_call_ns");
    bool is_called = tl_growth(link->target->snapshots, "components/metrics/process_calls");
    intmax_t held = tl_int_at(link->target->snapshots.now, "components/metrics/frames_held");
    if (rate(diag, link, "metrics/received") == 0 && held >= MANY_FRAMES)
        tl_advise(finding, "It holds %jd frames, and a node may hold 256 or 1 GiB: let each go once it is used", held);
    else if (rate(diag, link, "metrics/received") == 0 && (is_called || !call_ns))
        tl_advise(finding, "It reads nothing from %s: check that its code does",
                  tl_text_at(link->snapshots.now, "target/port"));
    else if (call_ns < allowed_ns / 2)
        tl_advise(finding, "Its usual call is quick enough, so bags come in bursts, some calls are long, it is called "
                           "too seldom or the machine is busy. Raise the link's `capacity`, or use `read_all`");
    else
        tl_advise(finding, "Bring a call under %s, send less, or make the link `newest` if only the latest bag matters",
                  tl_duration_text(allowed_ns).text);
}

static void check_drops(struct tl_diagnosis *diag, const struct tl_diag_link *link)
{
    const struct tl_diag_link *wait = last_wait(link->target), *slow = wait ? wait : link;
    if (!drops_of(link) || slow->target->has_fault || (wait && wait->target->is_slow))
        return;
    // One that reads its inputs in step leaves this one alone while another is dry.
    if (!tl_growth(slow->snapshots, "metrics/received") && tl_diag_upstream_fault(diag, slow->target))
        return;
    double offered = rate(diag, link, "metrics/sent") - rate(diag, link, "network/lost");
    json_t *finding =
        tl_finding_add(diag, slow->target, is_newest(link) ? TL_SEVERITY_INFO : TL_SEVERITY_WARN, "slow_reader");
    explain_pace(finding, diag, slow, offered);
    if (wait)
        tl_explain(finding, ". That link is lossless, so it holds up %s", link->target->name);
    tl_explain(finding, "%s %jd bags were dropped in %.1f s", wait ? ", where" : ";", drops_of(link), diag->seconds);
    if (is_newest(link))
        tl_advise(finding, "A `newest` link skips bags by design. Nothing to do, unless every bag matters");
    else
        advise_on_pace(finding, diag, slow, offered);
    slow->target->is_slow |= !is_newest(link);
}

// Nothing is dropped, because nothing moves at all.
static void check_stall(struct tl_diagnosis *diag, const struct tl_diag_link *link)
{
    struct tl_diag_node *node = link->target;
    const json_t *json = link->snapshots.now;
    bool is_busy = tl_int_at(node->snapshots.now, "components/metrics/current_call_ns") &&
                   !tl_growth(node->snapshots, "components/metrics/process_calls");
    int64_t still_ns = tl_int_at(json, "metrics/last_sent_age_ns");
    bool is_full = tl_int_at(json, "metrics/queued") >= tl_int_at(json, "capacity");
    if (!tl_diag_link_is_backed_up(link) || !is_full || tl_growth(link->snapshots, "metrics/received") || is_busy ||
        still_ns < STALLED_NS || still_ns / 2 < tl_int_at(node->vitals, "interval_ns") || node->is_slow ||
        tl_diag_node_held_by(node) || tl_diag_upstream_fault(diag, node))
        return;
    json_t *finding = tl_finding_add(diag, node, TL_SEVERITY_WARN, "slow_reader");
    tl_explain(finding, "it leaves its lossless input %s full, so %s has been unable to write for %s",
               tl_text_at(json, "target/port"), tl_text_at(json, "source/node"), tl_duration_text(still_ns).text);
    tl_advise(finding, "Check that its code reads %s, or make the link `ordered`", tl_text_at(json, "target/port"));
    node->is_slow = true;
}

void tl_check_reader(struct tl_diagnosis *diag, struct tl_diag_node *node)
{
    if (node->has_fault || !tl_diag_node_is(node, "Running"))
        return;
    TL_EACH_INBOUND(link, node) {
        check_drops(diag, link);
        check_stall(diag, link);
    }
}
