// `diagnose`: takes two snapshots, a second apart, and runs each check on what changed.
#include "client/diagnose/diagnosis.h"

#define WATCH_NS TL_SECOND

static int look(const struct tl_diagnosis *diag, json_t **result, struct tl_error *err)
{
    return tl_call_ask(diag->call, json_pack("{ssss*}", "op", "vitals", "stream", diag->stream), result, err);
}

// `cleared` lists the nodes that have shown a picture with colour. It outlasts the graph, which each snapshot makes
// anew.
static int look_at_all_pictures(struct tl_diagnosis *diag, json_t *cleared, struct tl_error *err)
{
    int status = tl_diag_join(diag, err);
    TL_EACH_NODE(node, diag) {
        const char *id = tl_text_at(node->snapshots.now, "id");
        if (status == 0 && node->matters && tl_diag_node_is(node, "Running") && !json_object_get(cleared, id))
            status = tl_sample_frames(diag, node, err);
        if (node->has_colour)
            json_object_set_new(cleared, id, json_true());
    }
    return status;
}

static int watch(struct tl_diagnosis *diag, struct tl_error *err)
{
    json_auto_t *cleared = json_object();
    int status = look(diag, &diag->before, err);
    if (status < 0)
        return status;
    int64_t until_ns = tl_now_ns() + WATCH_NS;
    diag->now = json_incref(diag->before);
    status = look_at_all_pictures(diag, cleared, err);
    if (status == 0)
        status = tl_wait(diag->call->caller->cancel_fd, NULL, 0, until_ns, err);
    if (status < 0)
        return status;
    json_decref(diag->now);
    status = look(diag, &diag->now, err);
    return status < 0 ? status : look_at_all_pictures(diag, cleared, err);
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
    TL_EACH_NODE(node, diag) {
        tl_check_relay(diag, node);
        tl_check_reader(diag, node);
        tl_check_media(diag, node);
    }
    return 0;
}

static int diagnose(struct tl_call *call, struct tl_error *err)
{
    char name[TL_NAME_SIZE];
    __attribute__((cleanup(tl_diag_close))) struct tl_diagnosis diag = {
        .call = call, .stream = tl_call_name(call, "stream", name), .findings = json_array()};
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
              .details = "Root causes come first, each with its evidence and the next step. What merely follows from "
                         "another finding is left out, or is `info`. A stuck Python node is shown with its stack. The "
                         "command exits 1 if any finding is an `error` or a `warn`.",
              .examples = "tatolab diagnose\n"
                          "tatolab diagnose --stream porch --json | jq '.findings[0]'",
              .options = options},
    .run = diagnose,
};
