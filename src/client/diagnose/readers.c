// Who cannot keep up. A node that waits for a lossless reader is not slow: its losses are charged to that reader.
#include <math.h>

#include "client/diagnose/diagnosis.h"

#define RECENT_SECONDS 3
#define DROP_SECONDS 15
#define LEAST_BACKLOG 5
#define MOST_REPLICAS 64 // that the runtime gives a node
#define LATE_NS (500.0 * TL_MILLISECOND)

static double rate(const struct tl_diagnosis *diag, const struct tl_diag_link *link, const char *counter)
{
    return (double)tl_growth(link->snapshots, counter) / diag->seconds;
}

static bool is_newest(const struct tl_diag_link *link)
{
    return tl_diag_link_is(link, "newest");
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

static size_t workers_of(const struct tl_diag_node *node)
{
    return TL_MAX(json_array_size(tl_at(node->snapshots.now, "components/replicas")), (size_t)1);
}

static void explain_pace(json_t *finding, const struct tl_diagnosis *diag, const struct tl_diag_link *link,
                         double offered)
{
    const json_t *json = link->snapshots.now;
    int64_t call_ns = tl_int_at(link->target->vitals, "usual_call_ns");
    // What a writer that has to wait would send is only an estimate.
    bool is_estimate = tl_diag_link_is_backed_up(link);
    tl_explain(finding, "its input %s is offered ", tl_text_at(json, "target/port"));
    if (is_estimate)
        tl_explain(finding, "too many bags/s");
    else
        tl_explain(finding, "%.1f bags/s", offered);
    tl_explain(finding, " by %s/%s and manages ", tl_text_at(json, "source/node"), tl_text_at(json, "source/port"));
    // The watch is too short to count such calls.
    size_t workers = workers_of(link->target);
    if (call_ns > TL_SECOND / 2 && tl_growth(link->snapshots, "metrics/received") <= (int64_t)(2 * workers))
        tl_explain(finding, "%.2f calls/s over time", (double)workers * (double)TL_SECOND / (double)call_ns);
    else
        tl_explain(finding, "%.1f", rate(diag, link, "metrics/received"));
    if (call_ns)
        tl_explain(finding, ", at %s per call", tl_duration_text(call_ns).text);
}

// `busy` is how many calls would be in progress at once if no bag had to wait.
static void advise_on_replicas(json_t *finding, size_t workers, double busy)
{
    double needed = fmax(floor(busy), (double)workers) + 1;
    if (needed > MOST_REPLICAS)
        return;
    if (workers > 1)
        tl_advise(finding, "raise its `replicas` from %zu to at least %.0f, ", workers, needed);
    else
        tl_advise(finding, "give the node at least %.0f `replicas`, ", needed);
}

static void advise_on_pace(json_t *finding, const struct tl_diag_link *link, double offered)
{
    size_t workers = workers_of(link->target);
    int64_t allowed_ns = offered > 0 ? (int64_t)((double)workers * TL_SECOND / offered) : 0;
    int64_t call_ns = tl_int_at(link->target->vitals, "usual_call_ns");
    bool is_audio = link->sample->audio.blocks || tl_mentions(tl_text_at(link->snapshots.now, "target/port"), "audio");
    if (tl_int_at(link->target->vitals, "interval_ns") &&
        tl_is_at(link->target->snapshots.now, "execution", "continuous") && call_ns < allowed_ns)
        tl_advise(finding,
                  "It is called every %s, and reads too few bags each time. Use `read_all`, or make it `reactive`",
                  tl_duration_text(tl_int_at(link->target->vitals, "interval_ns")).text);
    else if (call_ns < allowed_ns / 2)
        tl_advise(finding, "Its usual call is quick enough, so bags come in bursts, some calls are long, it is called "
                           "too seldom or the machine is busy. Raise the link's `capacity`, or use `read_all`");
    else if (is_audio)
        tl_advise(
            finding,
            "Bring a call under %s. Audio must not be dropped: if it comes in bursts, raise the link's `capacity`",
            tl_duration_text(allowed_ns).text);
    else {
        tl_advise(finding, "Bring a call under %s, ", tl_duration_text(allowed_ns).text);
        advise_on_replicas(finding, workers, offered * (double)call_ns / TL_SECOND);
        tl_advise(finding, "send less, or make the link `newest` if only the latest bag matters");
    }
}

// Over some seconds if they are known, since bags may come in bursts.
static double offered_by(const struct tl_diagnosis *diag, const struct tl_diag_link *link)
{
    struct tl_stretch sent = tl_trend_last(&link->trend, TL_SENT, 2 * RECENT_SECONDS);
    return sent.seconds >= RECENT_SECONDS && sent.active && !tl_diag_link_crosses_machines(link)
               ? sent.mean
               : rate(diag, link, "metrics/sent") - rate(diag, link, "network/lost");
}

// NULL when the fault is not its own.
static json_t *blame_reader(struct tl_diagnosis *diag, const struct tl_diag_link *link, double offered)
{
    struct tl_diag_node *node = link->target;
    if (node->has_fault || node->is_slow ||
        tl_blame_the_cpu(diag, node, rate(diag, link, "metrics/received") / fmax(offered, 1e-9)))
        return NULL;
    node->is_slow = true;
    json_t *finding = tl_finding_add(diag, node, TL_SEVERITY_WARN, "slow_reader");
    explain_pace(finding, diag, link, offered);
    advise_on_pace(finding, link, offered);
    return finding;
}

static void check_drops(struct tl_diagnosis *diag, const struct tl_diag_link *link)
{
    const struct tl_diag_link *wait = last_wait(link->target), *slow = wait ? wait : link;
    struct tl_stretch dropped = tl_trend_last(&link->trend, TL_DROPPED, DROP_SECONDS);
    struct tl_episodes bursts = tl_trend_episodes(&link->trend, TL_DROPPED, DROP_SECONDS, 1);
    bool drops_now_and_then = bursts.count > 1 && !is_newest(link) && !tl_diag_link_crosses_machines(link);
    if ((!drops_of(link) && !drops_now_and_then) || slow->target->has_fault || slow->target->awaits)
        return;
    // One that reads its inputs in step leaves this one alone while another is dry.
    if (!tl_growth(slow->snapshots, "metrics/received") && tl_diag_upstream_fault(diag, slow->target))
        return;
    double offered = offered_by(diag, link);
    json_t *finding = NULL;
    if (!is_newest(link)) {
        finding = blame_reader(diag, slow, offered);
    } else if (!slow->target->is_slow) {
        finding = tl_finding_add(diag, slow->target, TL_SEVERITY_INFO, "slow_reader");
        explain_pace(finding, diag, slow, offered);
        tl_advise(finding, "A `newest` link skips bags by design. Nothing to do, unless every bag matters");
    }
    if (wait)
        tl_explain(finding, ". That link is lossless, so it holds up %s", link->target->name);
    if (drops_of(link))
        tl_explain(finding, "%s %jd bags were dropped in %.1f s", wait ? ", where" : ";", drops_of(link),
                   diag->seconds);
    else
        tl_explain(finding, "%s %.0f bags were dropped in %d bursts in the last %d s", wait ? ", where" : ";",
                   dropped.sum, bursts.count, dropped.seconds);
}

static void check_skipped_audio(struct tl_diagnosis *diag, const struct tl_diag_link *link)
{
    struct tl_stretch dropped = tl_trend_last(&link->trend, TL_DROPPED, DROP_SECONDS);
    // A meter that looks at its own pace means to skip.
    if (!is_newest(link) || !link->sample->audio.blocks || dropped.active < 2 || link->target->has_fault ||
        dropped.sum < 0.1 * tl_trend_last(&link->trend, TL_SENT, DROP_SECONDS).sum ||
        tl_int_at(link->target->vitals, "interval_ns"))
        return;
    json_t *finding = tl_finding_add_cause(diag, link->target, "audio_skipped");
    tl_explain(finding, "its input %s is `newest`, and so has skipped %.0f blocks of audio in %d s",
               tl_text_at(link->snapshots.now, "target/port"), dropped.sum, dropped.seconds);
    tl_advise(finding, "Make the link `ordered`, with a `capacity` for the longest burst");
}

// A file goes as fast as its readers let it. A live source has a pace of its own, and spends its spare time asleep.
static bool is_live(const struct tl_diag_node *source)
{
    double blocked = tl_trend_last(&source->trend, TL_BLOCKED, RECENT_SECONDS).mean / TL_SECOND;
    if (source->inbound || tl_json_get_bool(source->vitals, "unpaced"))
        return false;
    int64_t interval_ns = tl_int_at(source->vitals, "interval_ns");
    return interval_ns ? interval_ns > 2 * TL_MILLISECOND
                       : tl_diag_node_is_built_in(source) || blocked + source->load.cores + source->load.waiting < 0.9;
}

// Nothing is dropped, but the source cannot take what happens while it waits.
static void check_throttling(struct tl_diagnosis *diag, struct tl_diag_node *source)
{
    const struct tl_diag_link *slow = last_wait(source);
    struct tl_stretch blocked = tl_trend_last(&source->trend, TL_BLOCKED, RECENT_SECONDS),
                      calls = tl_trend_last(&source->trend, TL_CALLS, RECENT_SECONDS);
    double missed = tl_trend_last(&source->trend, TL_MISSED_TICKS, RECENT_SECONDS).sum;
    bool has_ticks = tl_int_at(source->vitals, "interval_ns");
    if (!slow || blocked.active < 2 || blocked.mean < 0.2 * TL_SECOND || (has_ticks && missed < 0.1 * calls.sum) ||
        !is_live(source))
        return;
    double offered = rate(diag, slow, "metrics/sent") *
                     (has_ticks ? 1 + missed / fmax(calls.sum, 1) : 1 / fmax(1 - blocked.mean / TL_SECOND, 0.05));
    tl_explain(blame_reader(diag, slow, offered),
               ". That link is lossless, so it holds up the live source %s %.0f%% of the time", source->name,
               100 * fmin(blocked.mean / TL_SECOND, 1));
    source->awaits = true;
}

// A queue that is filling, or that once filled and never drains.
static void check_backlog(struct tl_diagnosis *diag, const struct tl_diag_link *link)
{
    struct tl_stretch queued = tl_trend_last(&link->trend, TL_QUEUED, RECENT_SECONDS),
                      received = tl_trend_last(&link->trend, TL_RECEIVED, RECENT_SECONDS);
    double latency_ns = tl_trend_last(&link->trend, TL_LATENCY, 2).max,
           now = (double)tl_int_at(link->snapshots.now, "metrics/queued");
    double before = tl_trend_at(&link->trend, TL_QUEUED, queued.seconds - 1);
    int64_t usual_ns =
        TL_MAX(tl_int_at(link->target->vitals, "usual_call_ns"), tl_int_at(link->target->vitals, "interval_ns"));
    // Bags that come in a burst are meant to wait, and a file fills a lossless link however fast its reader is.
    bool is_steady = tl_trend_last(&link->trend, TL_SENT, 2 * RECENT_SECONDS).min > 0;
    if (queued.seconds < 2 || queued.min < LEAST_BACKLOG || now < 0.9 * before || received.active < received.seconds ||
        !is_steady || latency_ns < fmax(LATE_NS, 2.0 * (double)usual_ns) || is_newest(link) ||
        tl_diag_link_is_backed_up(link) || (link->source && tl_json_get_bool(link->source->vitals, "unpaced")))
        return;
    const struct tl_diag_link *wait = last_wait(link->target);
    json_t *finding = blame_reader(diag, wait ? wait : link, offered_by(diag, link));
    if (wait)
        tl_explain(finding, ". That link is lossless, so it holds up %s", link->target->name);
    tl_explain(finding, "%s %.0f bags are queued, %s, and each is read %s late",
               wait ? ", where" : "; none is lost yet, but", now,
               now > before + 1 ? "and that is growing" : "and that does not shrink",
               tl_duration_text((int64_t)latency_ns).text);
}

void tl_check_reader(struct tl_diagnosis *diag, struct tl_diag_node *node)
{
    if (node->has_fault || !tl_diag_node_is(node, "Running"))
        return;
    check_throttling(diag, node);
    TL_EACH_INBOUND(link, node) {
        check_skipped_audio(diag, link);
        check_drops(diag, link);
        check_backlog(diag, link);
    }
}
