// Bags whose numbers are no numbers or stand still, that keep growing, or that carry errors.
#include <math.h>

#include "client/diagnose/content.h"

#define STUCK_NS (3 * TL_SECOND)

static const struct tl_sampled_field *find_bad_field(const struct tl_content *sample)
{
    // A value may have turned bad only lately.
    for (const struct tl_sampled_field *field = sample->fields; field < sample->fields + TL_FIELDS_SAMPLED; field++)
        if (field->bad_bags >= 2 &&
            (5 * field->bad_bags >= field->bags || (field->last.hash == field->last_bad.hash && field->bad_bags >= 5)))
            return field;
    return NULL;
}

static bool has_bad_numbers(const struct tl_diag_link *link)
{
    return find_bad_field(link->sample);
}

// A measurement that changed in every bag, and is now exactly the same in each. Something has only come to rest if
// another has gone to 0, or if it is a single number and others still change.
static const struct tl_sampled_field *find_stuck_field(const struct tl_content *sample)
{
    const struct tl_sampled_field *stuck = NULL;
    bool is_at_rest = false, do_others_change = false;
    for (const struct tl_sampled_field *field = sample->fields; field < sample->fields + TL_FIELDS_SAMPLED; field++) {
        bool has_stopped = field->repeats >= 6 && sample->last_ns - field->changed_ns >= STUCK_NS;
        bool is_round = field->last.count == 1 && fabs(remainder(field->last.sum * 100, 1)) < 1e-4;
        is_at_rest |= has_stopped && field->has_changed && tl_numbers_peak(&field->last) == 0;
        do_others_change |= field->has_changed && !field->repeats;
        stuck = !stuck && has_stopped && field->changes >= 6 && field->last.fractions && !is_round ? field : stuck;
    }
    return is_at_rest || (stuck && stuck->last.count == 1 && do_others_change) ? NULL : stuck;
}

static bool has_stuck_numbers(const struct tl_diag_link *link)
{
    return find_stuck_field(link->sample);
}

void tl_check_numbers(struct tl_diagnosis *diag, const struct tl_diag_link *link)
{
    const struct tl_sampled_field *bad = find_bad_field(link->sample), *stuck = find_stuck_field(link->sample);
    json_t *finding = NULL;
    if (bad && tl_is_first_with(diag, link, has_bad_numbers)) {
        finding = tl_finding_add_cause(diag, link->source, "not_a_number");
        tl_explain(finding, "`%s` is %s%s in %d of the last %d bags sampled on %s%s", bad->path,
                   bad->last_bad.count > 1 ? "mostly " : "",
                   bad->last_bad.nans         ? "NaN"
                   : bad->last_bad.infinities ? "infinite"
                                              : "over 1e20",
                   bad->bad_bags, bad->bags, tl_source_port(link), tl_first_here(link));
        tl_advise(finding,
                  "Look for a division by zero, the root or log of a negative number, or a filter that has run away");
    } else if (stuck && tl_is_first_with(diag, link, has_stuck_numbers) &&
               !tl_diag_upstream_fault(diag, link->source)) {
        finding = tl_finding_add_cause(diag, link->source, "frozen_values");
        tl_explain(finding, "`%s` on %s changed in every bag, and has now been exactly the same for %s%s", stuck->path,
                   tl_source_port(link), tl_duration_text(link->sample->last_ns - stuck->changed_ns).text,
                   tl_first_here(link));
        tl_advise(finding, "Check that it does not send its last value again when it gets no new one");
    }
    if (finding)
        tl_advise(
            finding, ". %s shows them",
            TL_FINDING_STEP(diag, finding, "tap", {"channel", tl_diag_link_channel(link).text}, {"decode", "true"}));
}

static bool grows(const struct tl_diag_link *link)
{
    const struct tl_sampled_growth *growth = &link->sample->growth;
    return growth->span_ns >= 4 * TL_SECOND && growth->to - growth->from >= TL_KIB;
}

void tl_check_growth(struct tl_diagnosis *diag, const struct tl_diag_link *link)
{
    const struct tl_sampled_growth *growth = &link->sample->growth;
    if (!tl_is_first_with(diag, link, grows))
        return;
    json_t *finding = tl_finding_add_cause(diag, link->source, "leak");
    tl_explain(finding, "its bags on %s are ever larger: %zu bytes now, and %zu about %s ago", tl_source_port(link),
               growth->to, growth->from, tl_duration_text(growth->span_ns).text);
    tl_advise(finding, "Look for a list that it adds to, and never empties");
}

static bool has_errors(const struct tl_diag_link *link)
{
    return link->sample->error_bags >= 5 && 2 * link->sample->error_bags > link->sample->bags;
}

void tl_check_errors(struct tl_diagnosis *diag, const struct tl_diag_link *link)
{
    if (!tl_is_first_with(diag, link, has_errors) || tl_mentions(tl_source_port(link), "err fail reject log"))
        return;
    json_t *finding = tl_finding_add_cause(diag, link->source, "sends_errors");
    tl_explain(finding, "%d of the last %d bags sampled on %s have an `error`%s", link->sample->error_bags,
               link->sample->bags, tl_source_port(link), tl_first_here(link));
    tl_advise(finding, "%s shows it",
              TL_FINDING_STEP(diag, finding, "tap", {"channel", tl_diag_link_channel(link).text}, {"decode", "true"}));
}
