#include "cli/command.h"
#include "cli/interrupt.h"
#include "cli/render/output.h"
#include "mcp/server.h"
#include "wire/json.h"

int tl_mcp_main(const json_t *arguments)
{
    struct tl_error err;
    struct tl_mcp_host host = {tl_json_get_bool(arguments, "control"), tl_operation_run};
    int cancel_fd = tl_interrupt_open(true, &err);
    return cancel_fd < 0 || tl_mcp_serve(&host, cancel_fd, &err) < 0 ? tl_eprint_error(err.message) : TL_EXIT_DONE;
}

static const struct tl_option options[] = {
    {.name = "control",
     .help = "Add the tools that run, stop, start and remove streams, set config, send bags and expose outputs"},
    {0},
};

const struct tl_usage tl_mcp_usage = {
    .name = "mcp",
    .summary = "Serve these commands to an AI agent, as MCP tools",
    .details = "The agent's program starts this, and speaks the Model Context Protocol on its stdin and stdout. The "
               "tools are `list_streams`, `diagnose`, `graph`, `top`, `history`, `trace`, `tap`, `logs` and "
               "`exchange`. Without `--control` it "
               "changes nothing. It exits when stdin closes.",
    .examples = "tatolab mcp\n"
                "tatolab mcp --control",
    .options = options,
};
