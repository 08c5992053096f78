// One run of `diagnose`: two looks at the whole machine, joined into one graph, and what is found in it.
#pragma once

#include <string.h>

#include "base/error_code.h"
#include "base/util.h"
#include "client/call.h"

enum tl_severity {
    TL_SEVERITY_ERROR,
    TL_SEVERITY_WARN,
    TL_SEVERITY_INFO,
};

// A stream, node or link as each look saw it. One that is new has the second in both.
struct tl_looks {
    const json_t *before, *now;
};

struct tl_patient {
    const struct tl_study *study;
    const char *stream, *name;
    struct tl_looks looks;
    const json_t *vitals;
    struct tl_path *inbound, *outbound;

    size_t depth; // how many nodes its bags may have come through; the same all round a cycle
    bool matters; // to the stream that was asked about
    bool is_ill;  // it has a finding that explains its own drops and silence, and its readers' hunger
    bool awaits;  // another stream, which explains the silence and the hunger but no drops
    bool is_slow; // it has been named as a slow reader
    bool is_black, has_colour;

    uint64_t visit;
    struct tl_patient *next; // in a walk
};

// A link.
struct tl_path {
    struct tl_looks looks;
    struct tl_patient *source; // NULL while it is not on this machine
    struct tl_patient *target;
    struct tl_path *next_inbound, *next_outbound;
};

struct tl_study {
    const struct tl_call *call;
    const char *stream; // NULL for all
    json_t *before, *now;
    json_t *index; // from "stream/node" to its place among the patients
    struct tl_patient *patients;
    struct tl_path *paths;
    size_t patient_count, path_count;
    double seconds; // between the looks
    uint64_t visits;
    int64_t stacks_until_ns; // once the first has been asked for
    json_t *findings;
    bool is_out_of_memory;
};

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name to declare
#define TL_EACH_PATIENT(node, study)                                                                                   \
    for (struct tl_patient *node = (study)->patients; node < (study)->patients + (study)->patient_count; node++)
#define TL_EACH_INBOUND(path, node) for (const struct tl_path *path = (node)->inbound; path; path = path->next_inbound)
#define TL_EACH_OUTBOUND(path, node)                                                                                   \
    for (const struct tl_path *path = (node)->outbound; path; path = path->next_outbound)
// NOLINTEND(bugprone-macro-parentheses)

// study.c

// Makes the graph afresh from `before` and `now`.
int tl_study_join(struct tl_study *study, struct tl_error *err);
void tl_study_close(struct tl_study *study);

// The first node upstream of `node` that passes `test`, or NULL. In a cycle, the nodes count in the order added.
const struct tl_patient *tl_study_upstream(struct tl_study *study, struct tl_patient *node,
                                           bool (*test)(const struct tl_patient *node));
// A node upstream that is ill or awaits, which would explain why this one gets nothing; or NULL.
const struct tl_patient *tl_study_starver(struct tl_study *study, struct tl_patient *node);

// A `lossless` link whose writer has had to wait all the while.
bool tl_path_is_backed_up(const struct tl_path *path);
// Such a link out of `node`, or NULL.
const struct tl_path *tl_patient_held_by(const struct tl_patient *node);

// What lies at `keys`, such as "metrics/sent": NULL, 0 or "" when there is nothing.
const json_t *tl_at(const json_t *value, const char *keys);
int64_t tl_int_at(const json_t *value, const char *keys);
const char *tl_text_at(const json_t *value, const char *keys);
// By how much a counter grew between the looks.
int64_t tl_growth(struct tl_looks looks, const char *keys);
// The item of `list` that has `text` under `key`, or NULL.
const json_t *tl_item_with(const json_t *list, const char *key, const char *text);

static inline bool tl_is_at(const json_t *value, const char *keys, const char *text)
{
    return strcmp(tl_text_at(value, keys), text) == 0;
}

static inline bool tl_patient_is(const struct tl_patient *node, const char *state)
{
    return tl_is_at(node->looks.now, "components/state", state);
}

static inline enum tl_error_code tl_path_awaiting_code(const struct tl_path *path)
{
    return tl_error_code_named(tl_text_at(path->looks.now, "awaiting_remote_code"));
}

// Whether it comes from another machine.
static inline bool tl_path_is_far(const struct tl_path *path)
{
    return tl_at(path->looks.now, "source/machine") != NULL;
}

// findings.c

// Adds a finding and returns it, for the next three. They accept the NULL that stands for out of memory.
json_t *tl_find(struct tl_study *study, const struct tl_patient *node, enum tl_severity severity, const char *code);
json_t *tl_find_in_stream(struct tl_study *study, const char *stream, enum tl_severity severity, const char *code);
// These append to its message and its advice.
void tl_tell(json_t *finding, const char *format, ...) TL_PRINTF(2, 3);
void tl_advise(json_t *finding, const char *format, ...) TL_PRINTF(2, 3);
// For a `%s` in its advice, as TL_NEXT_STEP is. The step also joins its `steps`, so use one in a statement.
#define TL_FINDING_STEP(study, finding, operation, ...)                                                                \
    tl_finding_add_step(study, finding, &(struct tl_next_step){operation, {__VA_ARGS__}}).text
struct tl_phrase tl_finding_add_step(const struct tl_study *study, json_t *finding, const struct tl_next_step *step);
// Appends the node's latest warning, if it has logged one, and the advice to read its log.
void tl_refer_to_log(json_t *finding, const struct tl_patient *node);

// The answer, first causes first. NULL when out of memory.
json_t *tl_findings_report(const struct tl_study *study);

// As in `tl_span(ns).text`: "3.2 ms", "14 s".
struct tl_span {
    char text[24];
};
struct tl_span tl_span(int64_t ns);

// stack.c

// Appends a Python node's stack to the message. Returns 0 also when there is none to be had, or TL_CANCELLED.
int tl_tell_stack(struct tl_study *study, const struct tl_patient *node, json_t *finding, struct tl_error *err);

// The checks, in the order that they run: each may rely on `is_ill` from those before it.

void tl_check_streams(struct tl_study *study);
void tl_check_network(struct tl_study *study, struct tl_patient *node);
void tl_check_health(struct tl_study *study, struct tl_patient *node);
int tl_check_progress(struct tl_study *study, struct tl_patient *node, struct tl_error *err);
void tl_check_source(struct tl_study *study, struct tl_patient *node);
void tl_check_relay(struct tl_study *study, struct tl_patient *node);
void tl_check_reader(struct tl_study *study, struct tl_patient *node);
void tl_check_media(struct tl_study *study, struct tl_patient *node);

// sources.c

// Whether every output of it that is read has been quiet for unusually long.
bool tl_patient_is_silent(const struct tl_patient *node);
// For such a node, appends "has sent nothing…".
void tl_tell_silence(json_t *finding, const struct tl_patient *node);

// pictures.c

// Sets `is_black` or `has_colour` by the latest frames that the node sent. Returns 0 or TL_CANCELLED.
int tl_look_at_pictures(const struct tl_study *study, struct tl_patient *node, struct tl_error *err);
