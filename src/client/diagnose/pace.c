// Nodes that run, but not in time: they stall now and then, get ever slower, or are sources below their rate.
#include <math.h>

#include "client/diagnose/diagnosis.h"

#define RECENT_SECONDS 3
#define STALL_SECONDS 60
#define LEAST_STALL_NS (300.0 * TL_MILLISECOND)
#define STALL_TIMES_USUAL 10
// So short an interval is no rate to keep.
#define SOON_NS (2 * TL_MILLISECOND)
#define LEAST_MISSED 0.2
#define LEAST_SLOW_CALL_NS (20.0 * TL_MILLISECOND)

static bool is_media(const struct tl_diag_link *link)
{
    return link->sample->pictures.count || link->sample->audio.blocks;
}

static bool is_unpaced(const struct tl_diag_node *node)
{
    return tl_json_get_bool(node->vitals, "unpaced");
}

// A node that does its heavy work at the end of a batch, or of a sentence, is built to pause. One that answers every
// bag passes its pause on, and one that drops bags loses by it.
static bool do_pauses_hurt(const struct tl_diag_node *node)
{
    bool answers_each = false;
    TL_EACH_INBOUND(in, node) {
        double received = tl_trend_last(&in->trend, TL_RECEIVED, STALL_SECONDS).sum;
        if (!tl_diag_link_is(in, "newest") && tl_trend_last(&in->trend, TL_DROPPED, STALL_SECONDS).active)
            return true;
        if (in->source && tl_diag_link_is(in, "lossless") &&
            tl_trend_last(&in->source->trend, TL_MISSED_TICKS, STALL_SECONDS).active > 1)
            return true;
        if (tl_diag_link_is_backed_up(in))
            continue; // its source waits, and misses no tick
        TL_EACH_OUTBOUND(out, node)
            answers_each |= tl_trend_last(&out->trend, TL_SENT, STALL_SECONDS).sum >= received / 2 &&
                            out->sample->gaps.most_ns >= in->sample->gaps.usual_ns / 4;
        answers_each |= !node->outbound && is_media(in) && tl_diag_link_is(in, "newest");
    }
    // A source of events waits for them in its call.
    return answers_each || (!node->inbound && node->outbound &&
                            (is_media(node->outbound) || tl_int_at(node->vitals, "interval_ns") > SOON_NS));
}

static void check_stalls(struct tl_diagnosis *diag, struct tl_diag_node *node)
{
    int64_t usual_ns = tl_int_at(node->vitals, "usual_call_ns");
    // A call that was long because it waited for a core is the machine's doing. That wait may span two seconds.
    double least_ns = fmax(LEAST_STALL_NS, (double)usual_ns * STALL_TIMES_USUAL) +
                      2 * tl_trend_last(&node->trend, TL_CPU_WAIT, STALL_SECONDS).max;
    struct tl_episodes stalls = tl_trend_episodes(&node->trend, TL_LONGEST_CALL, STALL_SECONDS, least_ns);
    // Stalls in neighbouring seconds run together into one episode.
    int count = TL_MAX(stalls.count, stalls.seconds / ((int)(stalls.peak / TL_SECOND) + 2));
    int period = stalls.count > 1 ? (stalls.first_back - stalls.last_back) / (stalls.count - 1) : 1;
    // A first call may go on into the seconds that are looked at.
    bool was_first = stalls.count == 1 && stalls.last_back + stalls.seconds >= node->trend.seconds - 1;
    if (!count || (was_first && count < 2) || stalls.last_back > 10 + 2 * period || !usual_ns)
        return;
    bool is_problem = do_pauses_hurt(node) && !tl_diag_upstream(diag, node, is_unpaced) &&
                      (count > 1 || stalls.peak >= 2 * TL_SECOND);

    json_t *finding = is_problem ? tl_finding_add_cause(diag, node, "node_stalls")
                                 : tl_finding_add(diag, node, TL_SEVERITY_INFO, "node_stalls");
    tl_explain(finding, "a call took up to %s, where one usually takes %s. ",
               tl_duration_text((int64_t)stalls.peak).text, tl_duration_text(usual_ns).text);
    if (stalls.count > 1)
        tl_explain(finding, "That happens about every %d s, and last did %d s ago", period, stalls.last_back + 1);
    else if (count > 1)
        tl_explain(finding, "That happens again and again");
    else
        tl_explain(finding, "That was %d s ago", stalls.last_back + 1);
    tl_advise(finding, "Look for what it does only now and then, such as a save, a request or a garbage collection, "
                       "and move that to a thread or `ctx.spawn`");
    tl_refer_to_history(finding, node);
}

static double mean_call_ns(const struct tl_diag_node *node, int back, int seconds)
{
    return tl_trend_before(&node->trend, TL_BUSY, back, seconds).sum /
           fmax(tl_trend_before(&node->trend, TL_CALLS, back, seconds).sum, 1);
}

static void check_slowing(struct tl_diagnosis *diag, struct tl_diag_node *node)
{
    int quarter = node->trend.seconds / 4;
    if (quarter < 2 ||
        mean_call_ns(node, 0, quarter) < fmax(LEAST_SLOW_CALL_NS, 1.6 * mean_call_ns(node, 3 * quarter, quarter)))
        return;
    for (int back = 0; back < 3 * quarter; back += quarter)
        if (mean_call_ns(node, back, quarter) < 1.08 * mean_call_ns(node, back + quarter, quarter) ||
            !tl_trend_before(&node->trend, TL_CALLS, back + quarter, quarter).active)
            return;
    json_t *finding = tl_finding_add_cause(diag, node, "node_slowing");
    tl_explain(finding, "its calls take ever longer: %s now, and %s about %d s ago",
               tl_duration_text((int64_t)mean_call_ns(node, 0, quarter)).text,
               tl_duration_text((int64_t)mean_call_ns(node, 3 * quarter, quarter)).text, 3 * quarter);
    tl_advise(finding, "Look for work that grows with all that it has seen, such as a list that it searches");
    tl_refer_to_history(finding, node);
}

static void check_ticks(struct tl_diagnosis *diag, struct tl_diag_node *node)
{
    int64_t interval_ns = tl_int_at(node->vitals, "interval_ns");
    struct tl_stretch missed = tl_trend_last(&node->trend, TL_MISSED_TICKS, RECENT_SECONDS),
                      calls = tl_trend_last(&node->trend, TL_CALLS, RECENT_SECONDS);
    double share = calls.sum / fmax(calls.sum + missed.sum, 1);

    if (missed.active < 2 || missed.active < missed.seconds || share > 1 - LEAST_MISSED || interval_ns <= SOON_NS ||
        tl_blame_the_cpu(diag, node, share))
        return;
    json_t *finding = tl_finding_add_cause(diag, node, "below_rate");
    tl_explain(finding, "it should be called %.1f times a second and manages %.1f, as a call takes %s",
               (double)TL_SECOND / (double)interval_ns, calls.mean,
               tl_duration_text((int64_t)mean_call_ns(node, 0, RECENT_SECONDS)).text);
    tl_advise(finding, "Bring a call under %s, move the slow part to a node of its own, or raise `interval_ms`",
              tl_duration_text(interval_ns).text);
}

// For a source whose own threads set its pace, and which has no calls to time.
static void check_flow(struct tl_diagnosis *diag, const struct tl_diag_link *link)
{
    struct tl_diag_node *node = link->source;
    const char *port = tl_text_at(link->snapshots.now, "source/port");
    const struct tl_sampled_gaps *gaps = &link->sample->gaps;
    struct tl_stretch now = tl_trend_last(&link->trend, TL_SENT, RECENT_SECONDS);
    struct tl_stretch first = tl_trend_before(
        &link->trend, TL_SENT, TL_MAX(link->trend.seconds - RECENT_SECONDS, RECENT_SECONDS), RECENT_SECONDS);
    bool has_fallen = first.seconds >= 2 && first.min >= 5 && first.min >= 0.8 * first.max &&
                      now.active == now.seconds && now.max <= 0.6 * first.min;
    bool has_gaps = link->sample->pictures.count && gaps->long_ones > 1 && gaps->usual_ns > 5 * TL_MILLISECOND;
    if (node->has_fault || !(has_gaps || (has_fallen && is_media(link))) ||
        (has_fallen && tl_blame_the_cpu(diag, node, now.mean / first.mean)))
        return;
    json_t *finding = tl_finding_add_cause(diag, node, has_fallen ? "below_rate" : "node_stalls");
    if (has_fallen)
        tl_explain(finding, "it sends %.1f bags a second on %s, and sent %.1f about %d s ago", now.mean, port,
                   first.mean, link->trend.seconds);
    else
        tl_explain(finding, "its frames on %s come every %s, but have lately stopped %d times, for up to %s", port,
                   tl_duration_text(gaps->usual_ns).text, gaps->long_ones, tl_duration_text(gaps->longest_ns).text);
    tl_advise(finding, "Check its device or network, and what else its thread does");
    tl_refer_to_history(finding, node);
}

void tl_check_pace(struct tl_diagnosis *diag, struct tl_diag_node *node)
{
    if (node->has_fault || !tl_diag_node_is(node, "Running") || is_unpaced(node))
        return;
    check_stalls(diag, node);
    if (!node->has_fault)
        check_slowing(diag, node);
    // Its reader sets its pace.
    if (node->has_fault || tl_trend_last(&node->trend, TL_BLOCKED, STALL_SECONDS).mean > 0.02 * TL_SECOND ||
        tl_diag_node_held_by(node))
        return;
    check_ticks(diag, node);
    TL_EACH_OUTBOUND(link, node)
        if (!node->inbound)
            check_flow(diag, link);
}
