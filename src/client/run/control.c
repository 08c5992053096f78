// The operations that change a stream. Each result has `stream`, and the other names that it was given, cast.
// Those of `start` and `restart` also have `failed_nodes`.
#include <string.h>

#include "client/run/launch.h"
#include "client/run/run.h"

#define NAME_OPTION(key, shown, is_required, text)                                                                     \
    {                                                                                                                  \
        .name = (key), .type = TL_OPTION_TEXT, .value_name = (shown), .positional = true, .required = (is_required),   \
        .help = (text)                                                                                                 \
    }
#define STREAM_OPTION NAME_OPTION("stream", "STREAM", true, "The stream's name, as `tatolab streams` lists it")

static const struct tl_option stream_only[] = {STREAM_OPTION, {0}};

// The request has the operation's name.
static int ask(struct tl_call *call, const char *level, struct tl_error *err)
{
    const char *op = call->operation->usage.name;
    char stream[TL_NAME_SIZE], node[TL_NAME_SIZE], port[TL_NAME_SIZE];
    json_t *names =
        json_pack("{ssss*ss*ss*}", "stream", tl_call_name(call, "stream", stream), "node",
                  tl_call_name(call, "node", node), "port", tl_call_name(call, "port", port), "level", level);
    if (tl_call_answer(call, names, err) < 0)
        return -1;
    json_auto_t *request = json_copy(names);
    if (json_object_set_new(request, "op", json_string(op)) < 0)
        return tl_fail(err, "out of memory for a request");

    json_auto_t *reply = NULL;
    int status = tl_call_ask(call, json_incref(request), &reply, err);
    json_t *failed = json_object_get(reply, "failed_nodes");
    if (failed && (strcmp(op, "start") == 0 || strcmp(op, "restart") == 0))
        json_object_set(call->result, "failed_nodes", failed);
    if (status != TL_NO_RUNTIME)
        return status;
    if (strcmp(op, "stop") == 0 || strcmp(op, "rm") == 0)
        return tl_stored_stop(stream, strcmp(op, "rm") == 0, err);
    tl_fail(err, "cannot %s %s: no runtime is running. %s starts a kept stream", op, stream,
            TL_NEXT_STEP(call->caller, "start", {"stream", stream}));
    return status;
}

static int control(struct tl_call *call, struct tl_error *err)
{
    return ask(call, NULL, err);
}

const struct tl_operation tl_stop_operation = {
    .usage = {.name = "stop",
              .summary = "Stop a stream",
              .details = "Sources stop first and queues drain. A kept stream stays listed as `stopped`, and does not "
                         "come back with the runtime. An attached stream's command exits 0.",
              .examples = "tatolab stop porch",
              .options = stream_only},
    .changes_streams = true,
    .run = control,
};

static int start(struct tl_call *call, struct tl_error *err)
{
    // This connection keeps a runtime that has nothing to do from exiting before the request reaches it.
    TL_AUTO_CONNECTION struct tl_connection connection = tl_connection_for(call->caller);
    int status = tl_launch_and_connect(&connection, 0, err);
    return status < 0 ? status : control(call, err);
}

const struct tl_operation tl_start_operation = {
    .usage = {.name = "start",
              .summary = "Start a kept stream",
              .details = "It is loaded from its project as that is now, with the settings and the environment of its "
                         "`tatolab run -d`.",
              .examples = "tatolab start porch",
              .options = stream_only},
    .changes_streams = true,
    .run = start,
};

static const struct tl_option restart_options[] = {
    STREAM_OPTION,
    NAME_OPTION("node", "NODE", false, "Restart only this node"),
    {0},
};

const struct tl_operation tl_restart_operation = {
    .usage = {.name = "restart",
              .summary = "Restart a stream, or one of its nodes",
              .details = "The stream is loaded again from its project; if that fails, the old one runs on. A node that "
                         "is restarted alone keeps its links and counters.",
              .examples = "tatolab restart porch\n"
                          "tatolab restart porch camera",
              .options = restart_options},
    .changes_streams = true,
    .run = control,
};

const struct tl_operation tl_rm_operation = {
    .usage = {.name = "rm",
              .summary = "Stop a stream and forget it",
              .details = "Its project and its logs stay.",
              .examples = "tatolab rm porch",
              .options = stream_only},
    .changes_streams = true,
    .run = control,
};

static int expose(struct tl_call *call, struct tl_error *err)
{
    bool public = tl_call_flag(call, "public"), remove = tl_call_flag(call, "remove");
    if (public && remove)
        return tl_call_misused(err, "give %s or %s, not both", TL_FLAG(call->caller, "public"),
                               TL_FLAG(call->caller, "remove"));
    return ask(call, public ? "public" : remove ? "internal" : "private", err);
}

static const struct tl_option expose_options[] = {
    STREAM_OPTION,
    NAME_OPTION("node", "NODE", true, "The node that has the output"),
    NAME_OPTION("port", "PORT", true, "The output's name"),
    {.name = "public", .help = "Make it `public`: open to other machines too"},
    {.name = "remove", .help = "Make it `internal`: closed to other streams"},
    {0},
};

const struct tl_operation tl_expose_operation = {
    .usage = {.name = "expose",
              .summary = "Open an output to other streams, or close it",
              .details = "With no flag the output becomes `private`: this machine's streams may read it. Links that "
                         "waited for it wire themselves. `tap` and `exchange` work at every level.",
              .examples = "tatolab expose porch inverter inverted\n"
                          "tatolab expose porch inverter inverted --remove",
              .options = expose_options},
    .changes_streams = true,
    .run = expose,
};

static int set(struct tl_call *call, struct tl_error *err)
{
    char stream[TL_NAME_SIZE];
    return tl_call_ask(call,
                       json_pack("{sssssO}", "op", "set", "stream", tl_call_name(call, "stream", stream), "settings",
                                 json_object_get(call->arguments, "settings")),
                       &call->result, err);
}

static const struct tl_option set_options[] = {
    STREAM_OPTION,
    {.name = "settings",
     .type = TL_OPTION_LIST,
     .value_name = "NODE.KEY=VALUE",
     .positional = true,
     .required = true,
     .help = "A config value, in JSON or as plain text"},
    {0},
};

const struct tl_operation tl_set_operation = {
    .usage = {.name = "set",
              .summary = "Change a node's config while it runs",
              .details =
                  "The values are checked as at a load, and a wrong one changes nothing. A node with `on_config` "
                  "gets them between two calls. Any other restarts alone.\n"
                  "A kept stream stores them until the next `run -d`. They last through reloads, each until "
                  "the stream's code changes that key.",
              .examples = "tatolab set porch detector.threshold=0.6\n"
                          "tatolab set porch encoder.bitrate_bps=2000000 window.title=Porch",
              .options = set_options},
    .changes_streams = true,
    .run = set,
};
