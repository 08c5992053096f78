// Who cannot keep up. A node that waits for a lossless reader is not slow: its losses are charged to that reader.
#include "client/diagnose/diagnosis.h"

#define STALLED_NS (2 * TL_SECOND)
#define MANY_FRAMES 32 // 1 GiB at 4K

static double rate(const struct tl_study *study, const struct tl_path *path, const char *counter)
{
    return (double)tl_growth(path->looks, counter) / study->seconds;
}

static bool is_newest(const struct tl_path *path)
{
    return tl_is_at(path->looks.now, "delivery_profile", "newest");
}

// A link that has only just been wired may have dropped what came before its reader ran.
static intmax_t drops_of(const struct tl_path *path)
{
    bool was_wired = tl_is_at(path->looks.before, "state", "wired") && tl_is_at(path->looks.now, "state", "wired");
    // What was lost on the way from another machine is not the reader's doing.
    intmax_t own = tl_growth(path->looks, "metrics/dropped") - tl_growth(path->looks, "network/lost");
    return was_wired ? TL_MAX(own, 0) : 0;
}

// The end of a chain of lossless waits. Such links form no cycle.
static const struct tl_path *last_wait(const struct tl_patient *node)
{
    const struct tl_path *last = NULL;
    for (const struct tl_path *path; !node->is_ill && (path = tl_patient_held_by(node)); node = path->target)
        last = path;
    return last;
}

static void tell_pace(json_t *finding, const struct tl_study *study, const struct tl_path *path, double offered)
{
    const json_t *link = path->looks.now;
    int64_t call_ns = tl_int_at(path->target->vitals, "usual_call_ns");
    tl_tell(finding, "its input %s is offered %.1f bags/s by %s/%s and manages %.1f", tl_text_at(link, "target/port"),
            offered, tl_text_at(link, "source/node"), tl_text_at(link, "source/port"),
            rate(study, path, "metrics/received"));
    if (call_ns)
        tl_tell(finding, ", at %s per call", tl_span(call_ns).text);
    // The watch is too short to count such calls.
    if (call_ns > TL_SECOND / 2)
        tl_tell(finding, ", or %.2f calls/s over time", (double)TL_SECOND / (double)call_ns);
}

static void advise_on_pace(json_t *finding, const struct tl_study *study, const struct tl_path *path, double offered)
{
    int64_t allowed_ns = offered > 0 ? (int64_t)(TL_SECOND / offered) : 0;
    int64_t call_ns = tl_int_at(path->target->vitals, "usual_call_ns");
    bool is_called = tl_growth(path->target->looks, "components/metrics/process_calls");
    intmax_t held = tl_int_at(path->target->looks.now, "components/metrics/frames_held");
    if (rate(study, path, "metrics/received") == 0 && held >= MANY_FRAMES)
        tl_advise(finding, "It holds %jd frames, and a node may hold 256 or 1 GiB: let each go once it is used", held);
    else if (rate(study, path, "metrics/received") == 0 && (is_called || !call_ns))
        tl_advise(finding, "It reads nothing from %s: check that its code does",
                  tl_text_at(path->looks.now, "target/port"));
    else if (call_ns < allowed_ns / 2)
        tl_advise(finding, "Its usual call is quick enough, so bags come in bursts, some calls are long, it is called "
                           "too seldom or the machine is busy. Raise the link's `capacity`, or use `read_all`");
    else
        tl_advise(finding, "Bring a call under %s, send less, or make the link `newest` if only the latest bag matters",
                  tl_span(allowed_ns).text);
}

static void check_drops(struct tl_study *study, const struct tl_path *path)
{
    const struct tl_path *wait = last_wait(path->target), *slow = wait ? wait : path;
    if (!drops_of(path) || slow->target->is_ill || (wait && wait->target->is_slow))
        return;
    // One that reads its inputs in step leaves this one alone while another is dry.
    if (!tl_growth(slow->looks, "metrics/received") && tl_study_starver(study, slow->target))
        return;
    double offered = rate(study, path, "metrics/sent") - rate(study, path, "network/lost");
    json_t *finding =
        tl_find(study, slow->target, is_newest(path) ? TL_SEVERITY_INFO : TL_SEVERITY_WARN, "slow_reader");
    tell_pace(finding, study, slow, offered);
    if (wait)
        tl_tell(finding, ". That link is lossless, so it holds up %s", path->target->name);
    tl_tell(finding, "%s %jd bags were dropped in %.1f s", wait ? ", where" : ";", drops_of(path), study->seconds);
    if (is_newest(path))
        tl_advise(finding, "A `newest` link skips bags by design. Nothing to do, unless every bag matters");
    else
        advise_on_pace(finding, study, slow, offered);
    slow->target->is_slow |= !is_newest(path);
}

// Nothing is dropped, because nothing moves at all.
static void check_stall(struct tl_study *study, const struct tl_path *path)
{
    struct tl_patient *node = path->target;
    const json_t *link = path->looks.now;
    bool is_busy = tl_int_at(node->looks.now, "components/metrics/current_call_ns") &&
                   !tl_growth(node->looks, "components/metrics/process_calls");
    int64_t still_ns = tl_int_at(link, "metrics/last_sent_age_ns");
    bool is_full = tl_int_at(link, "metrics/queued") >= tl_int_at(link, "capacity");
    if (!tl_path_is_backed_up(path) || !is_full || tl_growth(path->looks, "metrics/received") || is_busy ||
        still_ns < STALLED_NS || still_ns / 2 < tl_int_at(node->vitals, "interval_ns") || node->is_slow ||
        tl_patient_held_by(node) || tl_study_starver(study, node))
        return;
    json_t *finding = tl_find(study, node, TL_SEVERITY_WARN, "slow_reader");
    tl_tell(finding, "it leaves its lossless input %s full, so %s has been unable to write for %s",
            tl_text_at(link, "target/port"), tl_text_at(link, "source/node"), tl_span(still_ns).text);
    tl_advise(finding, "Check that its code reads %s, or make the link `ordered`", tl_text_at(link, "target/port"));
    node->is_slow = true;
}

void tl_check_reader(struct tl_study *study, struct tl_patient *node)
{
    if (node->is_ill || !tl_patient_is(node, "Running"))
        return;
    TL_EACH_INBOUND(path, node) {
        check_drops(study, path);
        check_stall(study, path);
    }
}
