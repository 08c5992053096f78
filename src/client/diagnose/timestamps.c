// Timestamps that are not the monotonic clock's, or that fall ever further behind it.
#include "client/diagnose/content.h"

#define RATE_SECONDS 20
#define DAY_NS (86400 * TL_SECOND)

// What is wrong with them, or NULL.
static const char *judge_stamps(const struct tl_diag_link *link)
{
    const struct tl_content *sample = link->sample;
    int64_t span_ns = sample->last_ns - sample->first_ns;
    double speed = (double)(sample->stamps.last_ns - sample->stamps.first_ns) / (double)TL_MAX(span_ns, 1);
    bool is_far = llabs(sample->stamps.least_age_ns) > 60 * TL_SECOND;
    if (sample->bags < 3 || span_ns < TL_SECOND)
        return NULL;
    if (llabs(sample->stamps.last_ns - tl_to_wall_ns(sample->last_ns)) < DAY_NS)
        return "are on the wall clock";
    if (sample->stamps.last_ns == sample->stamps.first_ns && sample->bags >= 10)
        return "never change";
    if (is_far && speed >= 0 && speed < 0.01)
        return speed > 3e-4   ? "seem to be in microseconds"
               : speed > 3e-7 ? "seem to be in milliseconds"
                              : "seem to be in seconds, or a count";
    if (is_far)
        return "are on another clock, more than a minute away";
    if (sample->stamps.least_age_ns < -2 * TL_SECOND && !sample->audio.blocks)
        return "lie seconds in the future";
    // Results of calls that overlap, or of several inputs, may come in any order. Audio and video may not.
    bool is_ordered = !link->source->inbound ||
                      (!link->source->inbound->next_inbound && (sample->audio.blocks || sample->pictures.count));
    return is_ordered && 10 * sample->stamps.backwards > sample->bags ? "often go backwards" : NULL;
}

// A file keeps its own times when it is not played in real time, and bags that waited long are truly old.
static bool has_odd_stamps(const struct tl_diag_link *link)
{
    return judge_stamps(link) || tl_json_get_bool(link->source->vitals, "unpaced") ||
           tl_trend_last(&link->trend, TL_LATENCY, RATE_SECONDS).max > 10 * TL_SECOND;
}

void tl_check_stamps(struct tl_diagnosis *diag, const struct tl_diag_link *link)
{
    struct tl_diag_node *node = link->source;
    if (!judge_stamps(link) || !tl_is_first_with(diag, link, has_odd_stamps) ||
        tl_json_get_bool(node->vitals, "unpaced") || tl_json_get_bool(node->vitals, "fed_by_programs") ||
        tl_diag_node_is_built_in(node))
        return;
    TL_EACH_INBOUND(in, node)
        if (!in->source)
            return;
    json_t *finding = tl_finding_add_cause(diag, node, "bad_timestamps");
    tl_explain(finding,
               "the timestamps of its bags on %s %s: the last is %jd, and the clock read %jd. Nodes that match bags by "
               "time, and recordings, go wrong",
               tl_source_port(link), judge_stamps(link), (intmax_t)link->sample->stamps.last_ns,
               (intmax_t)link->sample->last_ns);
    if (link->sample->stamps.backwards && node->inbound)
        tl_advise(finding, "Calls that overlap end in any order, where `replicas` keep it. ");
    tl_advise(finding, "Leave `timestamp_ns` out, or give nanoseconds as `time.monotonic_ns()` does");
}

// By how much more its bags' timestamps trail the clock than they did.
static int64_t added_lag_ns(const struct tl_diag_link *link)
{
    const struct tl_content *sample = link->sample;
    return (sample->last_ns - sample->first_ns) - (sample->stamps.last_ns - sample->stamps.first_ns);
}

static bool lags_more(const struct tl_diag_link *link)
{
    return added_lag_ns(link) > TL_MAX(TL_SECOND, (link->sample->last_ns - link->sample->first_ns) / 10) &&
           link->sample->bags >= 10;
}

static bool may_cause_lag(const struct tl_diag_link *link)
{
    return lags_more(link) || has_odd_stamps(link) || link->target->is_slow ||
           tl_trend_last(&link->trend, TL_LATENCY, 2).max > TL_SECOND / 2.0;
}

void tl_check_lag(struct tl_diagnosis *diag, const struct tl_diag_link *link)
{
    struct tl_diag_node *node = link->source;
    if (!lags_more(link) || has_odd_stamps(link) || node->awaits || tl_diag_node_held_by(node) ||
        tl_diag_upstream_fault(diag, node) || tl_diag_any_link_upstream(diag, node, may_cause_lag) ||
        tl_diag_node_is_built_in(node))
        return;
    json_t *finding = tl_finding_add_cause(diag, node, "falls_behind");
    tl_explain(
        finding,
        "its bags on %s are ever older as it sends them: %s by their timestamps now, which is %s more than %s ago%s",
        tl_source_port(link), tl_duration_text(TL_MAX(link->sample->last_ns - link->sample->stamps.last_ns, 0)).text,
        tl_duration_text(added_lag_ns(link)).text,
        tl_duration_text(link->sample->last_ns - link->sample->first_ns).text,
        node->inbound ? ". They wait in no link" : "");
    tl_advise(
        finding,
        node->inbound
            ? "Look for a queue of its own that grows. Let the link do the queueing, where it is bounded and counted"
            : "It reads its device too slowly, so that a buffer there fills, or its clock runs slow");
}
