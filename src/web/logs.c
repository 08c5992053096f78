// `/api/logs`: `logs --stream … --follow`.
#include "web/feed.h"

#define DEFAULT_COUNT 200

static int run_logs(const json_t *arguments, const struct tl_caller *caller, struct tl_error *err)
{
    json_auto_t *result = NULL;
    return tl_operation_run(&tl_logs_operation, arguments, caller, &result, err);
}

static int write_records(struct tl_call *call, struct tl_error *err)
{
    // `follow` never reports that it has begun, so the stream and filters are first validated with a count of 0.
    json_auto_t *trial = json_deep_copy(call->arguments);
    json_object_set_new(trial, "count", json_integer(0));
    if (run_logs(trial, &(struct tl_caller){call->caller->cancel_fd}, err) < 0)
        return -1;
    tl_feed_begin(call);

    json_auto_t *arguments = json_deep_copy(call->arguments);
    json_object_set_new(arguments, "follow", json_true());
    if (!tl_call_was_given(call, "count") && !tl_call_was_given(call, "since"))
        json_object_set_new(arguments, "count", json_integer(DEFAULT_COUNT));
    return run_logs(arguments, call->caller, err);
}

static int answer_logs(struct tl_web_request *request, struct tl_error *err)
{
    return tl_web_reply_feed(request, write_records, err);
}

// Never the command's `name`, which may be any file.
static const struct tl_option options[] = {
    {.name = "stream", .type = TL_OPTION_TEXT, .value_name = "stream", .positional = true, .required = true},
    {.name = "level", .type = TL_OPTION_TEXT},
    {.name = "source", .type = TL_OPTION_TEXT},
    {.name = "processor", .type = TL_OPTION_TEXT},
    {.name = "intercepted_only"},
    {.name = "since", .type = TL_OPTION_SECONDS},
    {.name = "count", .type = TL_OPTION_COUNT, .max = TL_MAX_COUNT},
    {TL_WEB_POLLED_OPTION},
    {0},
};

const struct tl_web_route tl_web_logs_route = {"/api/logs", answer_logs, 16, options, .is_endless = true};
