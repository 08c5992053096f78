// `diagnose`: takes two snapshots, a second apart, and runs each check on what changed.
#include "client/diagnose/content.h"

#define WATCH_NS TL_SECOND
#define SAMPLING_NS (300 * TL_MILLISECOND)
// So that a busy machine does not change the answer for a stream of ordinary size.
#define ALWAYS_SAMPLED 24
#define MOST_ROWS 200000

static int look(const struct tl_diagnosis *diag, json_t **result, struct tl_error *err)
{
    return tl_call_ask(diag->call, json_pack("{ssss*}", "op", "vitals", "stream", diag->stream), result, err);
}

static int sample_outputs(struct tl_diagnosis *diag, struct tl_error *err)
{
    int64_t until_ns = tl_now_ns() + SAMPLING_NS;
    int status = 0, sampled = 0;
    diag->unsampled = 0;
    TL_EACH_NODE(node, diag) {
        TL_EACH_OUTBOUND(link, node) {
            if (status < 0 || !node->matters || !tl_diag_node_is(node, "Running") ||
                !tl_int_at(link->snapshots.now, "metrics/sent") || !tl_diag_link_is_first_on_output(link))
                continue;
            if (sampled++ < ALWAYS_SAMPLED || tl_now_ns() < until_ns)
                status = tl_sampler_look(&diag->sampler, tl_diag_link_channel(link).text, err);
            else
                diag->unsampled++;
        }
    }
    return status;
}

static void take_census(const struct tl_diagnosis *diag, struct tl_census *census)
{
    tl_census_take(census);
    TL_EACH_NODE(node, diag)
        for (size_t i = 0; node->matters && tl_diag_node_pid(node, i) >= 0; i++)
            tl_census_examine(census, tl_diag_node_pid(node, i));
}

// Less of it on a very large machine, so that the answer comes in time.
static int64_t history_since_ns(const struct tl_diagnosis *diag)
{
    return tl_now_ns() - (int64_t)(MOST_ROWS / (diag->node_count + diag->link_count + 1)) * TL_SECOND;
}

static int watch(struct tl_diagnosis *diag, struct tl_error *err)
{
    int status = look(diag, &diag->before, err);
    int64_t began_ns = tl_now_ns();
    diag->now = json_incref(diag->before);
    if (diag->stream) {
        struct tl_choices choices = {.typed = diag->stream};
        const json_t *asked = tl_json_find_named(json_object_get(diag->before, "streams"), &choices);
        diag->stream = tl_json_get_text(asked, "name", diag->stream);
    }
    if (status < 0 || (status = tl_diag_join(diag, err)) < 0)
        return status;
    take_census(diag, &diag->censuses[0]);
    status = sample_outputs(diag, err);
    if (status == 0)
        status = tl_wait(diag->call->caller->cancel_fd, NULL, 0, began_ns + WATCH_NS, err);
    if (status < 0)
        return status;
    take_census(diag, &diag->censuses[1]);
    json_decref(diag->now);
    diag->since_ns = history_since_ns(diag);
    if ((status = look(diag, &diag->now, err)) < 0 ||
        (status = tl_history_fetch(diag->call, NULL, diag->since_ns, &diag->history, err)) < 0 ||
        (status = tl_diag_join(diag, err)) < 0 || (status = sample_outputs(diag, err)) < 0)
        return status;
    tl_diag_add_evidence(diag);
    return 0;
}

static void check_content(struct tl_diagnosis *diag, struct tl_diag_node *node)
{
    static tl_content_check *const checks[] = {tl_check_pictures, tl_check_audio,  tl_check_numbers, tl_check_stamps,
                                               tl_check_lag,      tl_check_growth, tl_check_errors};
    TL_EACH_OUTBOUND(link, node)
        for (size_t i = 0; i < TL_LENGTH(checks) && !node->has_fault && tl_diag_link_is_first_on_output(link); i++)
            checks[i](diag, link);
}

// Upstream first, so that a victim's check finds its cause already named.
static void check_each(struct tl_diagnosis *diag, void (*check)(struct tl_diagnosis *diag, struct tl_diag_node *node))
{
    for (size_t depth = 1, left = diag->node_count; left; depth++) {
        TL_EACH_NODE(node, diag) {
            if (node->depth == depth && node->matters)
                check(diag, node);
            left -= node->depth == depth;
        }
    }
}

static int check(struct tl_diagnosis *diag, struct tl_error *err)
{
    tl_check_streams(diag);
    TL_EACH_NODE(node, diag) {
        tl_check_network(diag, node);
        tl_check_health(diag, node);
    }
    // Sources first, as a node that waits for a silent or stuck one is its victim.
    for (int has_inputs = 0; has_inputs <= 1; has_inputs++) {
        TL_EACH_NODE(node, diag) {
            if ((node->inbound != NULL) != has_inputs)
                continue;
            if (tl_check_progress(diag, node, err) < 0)
                return TL_CANCELLED;
            tl_check_source(diag, node);
        }
    }
    check_each(diag, tl_check_wiring);
    check_each(diag, tl_check_relay);
    check_each(diag, tl_check_resources);
    check_each(diag, tl_check_pace);
    check_each(diag, tl_check_reader);
    check_each(diag, check_content);
    check_each(diag, tl_check_media);
    // Last, since a node often logs errors about what another did to it.
    check_each(diag, tl_check_logs);
    return 0;
}

static int diagnose(struct tl_call *call, struct tl_error *err)
{
    char name[TL_NAME_SIZE];
    __attribute__((cleanup(tl_diag_close))) struct tl_diagnosis diag = {.call = call,
                                                                        .stream = tl_call_name(call, "stream", name),
                                                                        .sampler = {tl_probe_for(call)},
                                                                        .findings = json_array()};
    int status = watch(&diag, err);
    if (status == 0)
        status = check(&diag, err);
    return status < 0 ? status : tl_call_answer(call, tl_findings_report(&diag), err);
}

static const struct tl_option options[] = {
    {.name = "stream",
     .type = TL_OPTION_TEXT,
     .value_name = "STREAM",
     .help = "Examine only this stream, and what feeds it from others"},
    {.name = "json", .terminal_only = true, .help = "Print the findings as JSON"},
    {0},
};

const struct tl_operation tl_diagnose_operation = {
    .usage = {.name = "diagnose",
              .summary = "Watch for a second, and say what is wrong and what to do",
              .details =
                  "It weighs the counters, the last ten minutes, CPU, memory, logs and samples of what each output "
                  "sent. Root causes come first, each with its evidence and the next step. What merely follows from "
                  "another finding is left out, or is `info`. A stuck Python node is shown with its stack. The "
                  "command exits 1 if any finding is an `error` or a `warn`.",
              .examples = "tatolab diagnose\n"
                          "tatolab diagnose --stream porch --json | jq '.findings[0]'",
              .options = options},
    .run = diagnose,
};
