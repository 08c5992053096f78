// `mcp`, and what its tools need of the command line: finding a project, and launching a runtime.
#include "cli/command.h"
#include "cli/interrupt.h"
#include "cli/launch.h"
#include "cli/recipe.h"
#include "cli/render/output.h"
#include "client/call.h"
#include "mcp/server.h"

// As `run -d`.
static int keep(struct tl_call *call, struct tl_error *err)
{
    json_auto_t *recipe = tl_make_recipe(call->arguments, err);
    if (!recipe)
        return -1;
    TL_AUTO_CONNECTION struct tl_connection connection = TL_CONNECTION_INIT(call->caller->cancel_fd);
    int status = tl_launch_and_connect(&connection, 0, err);
    if (status < 0)
        return status;
    return tl_call_ask(call, json_pack("{sssOss}", "op", "load", "recipe", recipe, "mode", "kept"), &call->result, err);
}

static int run(const struct tl_operation *operation, const json_t *arguments, const struct tl_caller *caller,
               json_t **result, struct tl_error *err)
{
    TL_AUTO_CONNECTION struct tl_connection connection = TL_CONNECTION_INIT(caller->cancel_fd);
    int status = operation == &tl_start_operation ? tl_launch_and_connect(&connection, 0, err) : 0;
    return status < 0 ? status : tl_operation_run(operation, arguments, caller, result, err);
}

int tl_mcp_main(const json_t *arguments)
{
    struct tl_error err;
    struct tl_operation keeping = {.usage = tl_run_usage, .changes_streams = true, .run = keep};
    struct tl_mcp_host host = {tl_json_get_bool(arguments, "control"), &keeping, run};
    int cancel_fd = tl_interrupt_open(true, &err);
    return cancel_fd < 0 || tl_mcp_serve(&host, cancel_fd, &err) < 0 ? tl_say_error(err.message) : TL_EXIT_DONE;
}

static const struct tl_option options[] = {
    {.name = "control", .help = "Add the tools that run, stop, start and remove streams, and expose outputs"},
    {0},
};

const struct tl_usage tl_mcp_usage = {
    .name = "mcp",
    .summary = "Serve these commands to an AI agent, as MCP tools",
    .details = "The agent's program starts this, and speaks the Model Context Protocol on its stdin and stdout. The "
               "tools are `list_streams`, `diagnose`, `graph`, `tap`, `logs` and `exchange`. Without `--control` it "
               "changes nothing. It exits when stdin closes.",
    .examples = "tatolab mcp\n"
                "tatolab mcp --control",
    .options = options,
};
