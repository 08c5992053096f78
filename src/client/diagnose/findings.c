// Writing findings down, and putting them in order.
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "client/diagnose/diagnosis.h"

// Of one addition to a text: a node's words may run to many KiB, and an answer has to stay readable.
#define LONGEST_PART 1500

static json_t *add_finding(struct tl_diagnosis *diag, const char *stream, const struct tl_diag_node *node,
                           enum tl_severity severity, const char *code)
{
    static const char *const severities[] = {"error", "warn", "info"};
    if (node && !node->matters && !node->is_hog)
        return NULL;
    json_int_t rank = (json_int_t)severity << 32 | (node ? (json_int_t)node->depth : 0);
    json_t *finding =
        json_pack("{ssssssss?sssss[]sI}", "severity", severities[severity], "code", code, "stream", stream, "node",
                  node ? node->name : NULL, "message", "", "advice", "", "steps", "rank", rank);
    size_t place = json_array_size(diag->findings);
    while (place && tl_int_at(json_array_get(diag->findings, place - 1), "rank") > rank)
        place--;
    if (json_array_insert_new(diag->findings, place, finding) == 0)
        return finding;
    diag->is_out_of_memory = true;
    return NULL;
}

json_t *tl_finding_add(struct tl_diagnosis *diag, const struct tl_diag_node *node, enum tl_severity severity,
                       const char *code)
{
    return add_finding(diag, node->stream, node, severity, code);
}

json_t *tl_finding_add_cause(struct tl_diagnosis *diag, struct tl_diag_node *node, const char *code)
{
    node->has_fault = true;
    return tl_finding_add(diag, node, TL_SEVERITY_WARN, code);
}

json_t *tl_finding_add_to_stream(struct tl_diagnosis *diag, const char *stream, enum tl_severity severity,
                                 const char *code)
{
    return add_finding(diag, stream, NULL, severity, code);
}

TL_PRINTF(3, 0) static void append(json_t *finding, const char *key, const char *format, va_list arguments)
{
    char part[LONGEST_PART + 8];
    vsnprintf(part, sizeof part, format, arguments);
    size_t size = tl_utf8_cut(part, strlen(part), LONGEST_PART);
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    tl_buffer_printf(&text, "%s%.*s%s", tl_text_at(finding, key), (int)size, part, part[size] ? "…" : "");
    json_object_set_new(finding, key, tl_json_text(tl_buffer_text(&text)));
}

void tl_explain(json_t *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append(finding, "message", format, arguments);
    va_end(arguments);
}

void tl_advise(json_t *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append(finding, "advice", format, arguments);
    va_end(arguments);
}

struct tl_phrase tl_finding_add_step(const struct tl_diagnosis *diag, json_t *finding, const struct tl_next_step *step)
{
    json_array_append_new(json_object_get(finding, "steps"),
                          json_pack("{ssso}", "operation", step->operation, "arguments", tl_next_step_arguments(step)));
    return tl_word_step(diag->call->caller, step);
}

void tl_refer_to_log(json_t *finding, const struct tl_diag_node *node)
{
    if (tl_at(node->vitals, "remarks/warning"))
        tl_explain(finding, ". Its last warning: %s", tl_text_at(node->vitals, "remarks/warning"));
    tl_advise(finding, "See %s",
              TL_FINDING_STEP(node->diag, finding, "logs", {"stream", node->stream}, {"processor", node->name}));
}

void tl_refer_to_history(json_t *finding, const struct tl_diag_node *node)
{
    tl_advise(finding, ". %s shows it over time",
              TL_FINDING_STEP(node->diag, finding, "history", {"stream", node->stream}));
}

static json_t *list_checks(const struct tl_diagnosis *diag)
{
    int seconds = 0, outputs = 0;
    TL_EACH_NODE(node, diag)
        seconds = node->matters ? TL_MAX(seconds, node->trend.seconds) : seconds;
    TL_EACH(sample, diag->sampler.samples)
        outputs++;
    return json_pack(
        "[ssoo]", "failures, exceptions, hangs and errors in the logs", "wiring, drops, queues and the pace of sources",
        json_sprintf("stalls, CPU and memory over the last %d s", seconds),
        json_sprintf("the pictures, audio, numbers and timestamps on %d output%s", outputs, outputs == 1 ? "" : "s"));
}

static json_t *list_blind_spots(const struct tl_diagnosis *diag)
{
    json_t *list = json_pack("[ooo]",
                             json_sprintf("whether plausible values and pictures are the right ones: see %s and %s",
                                          TL_NEXT_STEP(diag->call->caller, "tap", {0}),
                                          TL_NEXT_STEP(diag->call->caller, "exchange", {0})),
                             json_sprintf("whether a steady delay is short enough for you: see %s",
                                          TL_NEXT_STEP(diag->call->caller, "trace", {0})),
                             json_string("outputs that nothing reads, encoded media, and other machines"));
    if (diag->unsampled)
        json_array_append_new(list, json_sprintf("the content of %zu outputs, for lack of time", diag->unsampled));
    return list;
}

json_t *tl_findings_report(const struct tl_diagnosis *diag)
{
    for (size_t i = 0; i < json_array_size(diag->findings); i++)
        json_object_del(json_array_get(diag->findings, i), "rank");
    json_int_t nodes = 0;
    TL_EACH_NODE(node, diag)
        nodes += node->matters;
    return diag->is_out_of_memory ? NULL
                                  : json_pack("{sOsIsoso}", "findings", diag->findings, "nodes_examined", nodes,
                                              "checked", list_checks(diag), "not_judged", list_blind_spots(diag));
}

struct tl_duration_text tl_duration_text(int64_t ns)
{
    static const struct {
        const char *name;
        int64_t ns;
    } units[] = {{"h", 3600 * TL_SECOND},
                 {"min", 60 * TL_SECOND},
                 {"s", TL_SECOND},
                 {"ms", TL_MILLISECOND},
                 {"µs", TL_MICROSECOND}};
    size_t unit = 0;
    while (unit + 1 < TL_LENGTH(units) && ns < units[unit].ns)
        unit++;
    struct tl_duration_text span;
    double amount = (double)ns / (double)units[unit].ns;
    snprintf(span.text, sizeof span.text, "%.*f %s", amount < 10, amount, units[unit].name);
    return span;
}
