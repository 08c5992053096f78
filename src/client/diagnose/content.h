// The checks of what a node sends, each made once for each output. A fault is charged to the first node that has it.
#pragma once

#include "client/diagnose/diagnosis.h"

typedef void tl_content_check(struct tl_diagnosis *diag, const struct tl_diag_link *link);
tl_content_check tl_check_pictures, tl_check_audio, tl_check_numbers, tl_check_stamps, tl_check_lag, tl_check_growth,
    tl_check_errors;

static inline const char *tl_source_port(const struct tl_diag_link *link)
{
    return tl_text_at(link->snapshots.now, "source/port");
}

static inline const char *tl_first_here(const struct tl_diag_link *link)
{
    return link->source->inbound ? ", and it is the first node with that fault" : "";
}

// Whether `test` holds of this link, and of none upstream.
static inline bool tl_is_first_with(struct tl_diagnosis *diag, const struct tl_diag_link *link,
                                    bool (*test)(const struct tl_diag_link *link))
{
    return test(link) && !tl_diag_any_link_upstream(diag, link->source, test);
}
