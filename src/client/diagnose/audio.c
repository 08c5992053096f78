// Audio that is malformed, clipped, silent or not at its stated rate.
#include <math.h>

#include "client/diagnose/content.h"

#define SILENCE 1e-4
#define MOST_CLIPPED 0.02
#define RATE_SECONDS 20

static bool is_malformed(const struct tl_diag_link *link)
{
    return link->sample->audio.malformed > link->sample->audio.blocks;
}

static bool is_silent(const struct tl_diag_link *link)
{
    const struct tl_sampled_audio *audio = &link->sample->audio;
    return audio->seconds >= 0.3 && tl_numbers_peak(&audio->values) < SILENCE && !audio->values.nans;
}

static bool is_clipped(const struct tl_diag_link *link)
{
    const struct tl_numbers *values = &link->sample->audio.values;
    return (double)(values->clipped + values->nans + values->infinities) > MOST_CLIPPED * (double)values->count;
}

// How many seconds of audio it sends in a second. 0 unless it flows steadily enough to tell.
static double speed_of(const struct tl_diag_link *link)
{
    const struct tl_sampled_audio *audio = &link->sample->audio;
    struct tl_stretch sent = tl_trend_last(&link->trend, TL_SENT, RATE_SECONDS);
    int steady = 0;
    for (int back = 0; back < sent.seconds; back++)
        steady += fabs(tl_trend_at(&link->trend, TL_SENT, back) - sent.mean) <= 0.25 * sent.mean + 1;
    if (!audio->blocks || sent.active < TL_MAX(sent.seconds, 2) || 2 * steady <= sent.seconds || sent.sum < 20)
        return 0;
    return sent.mean * audio->seconds / audio->blocks;
}

static bool is_off_rate(const struct tl_diag_link *link)
{
    double speed = speed_of(link), slack = 0.05 + 2 / fmax(tl_trend_last(&link->trend, TL_SENT, RATE_SECONDS).sum, 1);
    return speed > 0 && fabs(speed - 1) > slack;
}

// A file may be read faster than it plays, and a node that loses or waits for time sends less.
static bool keeps_own_pace(struct tl_diagnosis *diag, const struct tl_diag_link *output)
{
    struct tl_diag_node *node = output->source;
    double speed = speed_of(output);
    TL_EACH_INBOUND(link, node) {
        const struct tl_sampled_audio *in = &link->sample->audio, *out = &output->sample->audio;
        // A gate passes some blocks on as they are.
        if (!in->blocks || speed_of(link) <= 0 || tl_trend_last(&link->trend, TL_DROPPED, RATE_SECONDS).active ||
            (speed < 1 && in->rate == out->rate && fabs(in->seconds / in->blocks - out->seconds / out->blocks) < 1e-6))
            return false;
    }
    double missed = tl_trend_last(&node->trend, TL_MISSED_TICKS, RATE_SECONDS).sum;
    double lost =
        missed / fmax(missed + tl_trend_last(&node->trend, TL_CALLS, RATE_SECONDS).sum, 1) + node->load.waiting;
    return !tl_json_get_bool(node->vitals, "unpaced") && !tl_diag_node_is_built_in(node) && !node->is_slow &&
           !node->awaits && !tl_diag_upstream_fault(diag, node) &&
           tl_trend_last(&node->trend, TL_BLOCKED, RATE_SECONDS).mean < 0.02 * TL_SECOND &&
           lost < fabs(speed - 1) - 0.03;
}

void tl_check_audio(struct tl_diagnosis *diag, const struct tl_diag_link *link)
{
    struct tl_diag_node *node = link->source;
    const struct tl_sampled_audio *audio = &link->sample->audio;
    json_t *finding = NULL;
    if (tl_is_first_with(diag, link, is_malformed)) {
        finding = tl_finding_add_cause(diag, node, "audio_malformed");
        tl_explain(finding, "on %s, %s", tl_source_port(link), audio->problem);
        tl_advise(finding, "Build the bag with `AudioBlock`");
    } else if (tl_is_first_with(diag, link, is_clipped)) {
        bool is_nan = audio->values.nans > audio->values.clipped;
        finding = tl_finding_add_cause(diag, node, is_nan ? "not_a_number" : "audio_clipped");
        tl_explain(finding, "%.0f%% of the samples that it sends on %s are %s%s",
                   100 * (double)(is_nan ? audio->values.nans : audio->values.clipped) / (double)audio->values.count,
                   tl_source_port(link), is_nan ? "NaN" : "at or past full scale", tl_first_here(link));
        if (tl_numbers_peak(&audio->values) > 2)
            tl_explain(finding, ". Their peak is %.3g, where full scale is 1", tl_numbers_peak(&audio->values));
        tl_advise(finding, is_nan ? "Look for a division by zero, or a filter that has run away"
                                  : "Lower its gain. If it converts from i16, divide by 32768");
    } else if (tl_is_first_with(diag, link, is_silent) && !tl_diag_upstream_fault(diag, node)) {
        // A gate or a voice is silent while it has nothing to say.
        bool is_sure = !node->inbound;
        TL_EACH_INBOUND(in, node)
            is_sure |= tl_numbers_rms(&in->sample->audio.values) > 0.03;
        finding = is_sure ? tl_finding_add_cause(diag, node, "audio_silent")
                          : tl_finding_add(diag, node, TL_SEVERITY_INFO, "audio_silent");
        tl_explain(finding, "the audio that it sends on %s is silent, with a peak of %.2g%s", tl_source_port(link),
                   tl_numbers_peak(&audio->values), tl_first_here(link));
        tl_advise(finding, node->inbound ? "Check its gain, and any cast of floats to integers"
                                         : "Check that its device is the right one, and is not muted");
    } else if (tl_is_first_with(diag, link, is_off_rate) && keeps_own_pace(diag, link)) {
        finding = tl_finding_add_cause(diag, node, "audio_rate");
        tl_explain(finding, "its audio on %s states %d Hz, but about %.0f samples come each second%s",
                   tl_source_port(link), audio->rate, speed_of(link) * audio->rate, tl_first_here(link));
        tl_advise(finding, "Make `sample_rate` and `channels` say what the samples are, or send them at that pace");
    }
}
