// `diagnose`: looks twice, a second apart, and runs each check on what changed.
#include "client/diagnose/diagnosis.h"

#define WATCH_NS TL_SECOND

static int look(const struct tl_study *study, json_t **result, struct tl_error *err)
{
    return tl_call_ask(study->call, json_pack("{ssss*}", "op", "vitals", "stream", study->stream), result, err);
}

// `cleared` lists the nodes that have shown a picture with colour. It outlasts the graph, which each look makes anew.
static int look_at_all_pictures(struct tl_study *study, json_t *cleared, struct tl_error *err)
{
    int status = tl_study_join(study, err);
    TL_EACH_PATIENT(node, study) {
        const char *id = tl_text_at(node->looks.now, "id");
        if (status == 0 && node->matters && tl_patient_is(node, "Running") && !json_object_get(cleared, id))
            status = tl_look_at_pictures(study, node, err);
        if (node->has_colour)
            json_object_set_new(cleared, id, json_true());
    }
    return status;
}

static int watch(struct tl_study *study, struct tl_error *err)
{
    json_auto_t *cleared = json_object();
    int status = look(study, &study->before, err);
    if (status < 0)
        return status;
    int64_t until_ns = tl_now_ns() + WATCH_NS;
    study->now = json_incref(study->before);
    status = look_at_all_pictures(study, cleared, err);
    if (status == 0)
        status = tl_wait(study->call->caller->cancel_fd, NULL, 0, until_ns, err);
    if (status < 0)
        return status;
    json_decref(study->now);
    status = look(study, &study->now, err);
    return status < 0 ? status : look_at_all_pictures(study, cleared, err);
}

static int check(struct tl_study *study, struct tl_error *err)
{
    tl_check_streams(study);
    TL_EACH_PATIENT(node, study) {
        tl_check_network(study, node);
        tl_check_health(study, node);
    }
    // Sources first, as a node that waits for a silent or stuck one is its victim.
    for (int has_inputs = 0; has_inputs <= 1; has_inputs++) {
        TL_EACH_PATIENT(node, study) {
            if ((node->inbound != NULL) != has_inputs)
                continue;
            if (tl_check_progress(study, node, err) < 0)
                return TL_CANCELLED;
            tl_check_source(study, node);
        }
    }
    TL_EACH_PATIENT(node, study) {
        tl_check_relay(study, node);
        tl_check_reader(study, node);
        tl_check_media(study, node);
    }
    return 0;
}

static int diagnose(struct tl_call *call, struct tl_error *err)
{
    char name[TL_NAME_SIZE];
    __attribute__((cleanup(tl_study_close))) struct tl_study study = {
        .call = call, .stream = tl_call_name(call, "stream", name), .findings = json_array()};
    int status = watch(&study, err);
    if (status == 0)
        status = check(&study, err);
    return status < 0 ? status : tl_call_answer(call, tl_findings_report(&study), err);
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
