#include "cli/command.h"
#include "cli/render/output.h"
#include "runtime/serve.h"
#include "wire/json.h"

int tl_runtime_main(const json_t *arguments)
{
    struct tl_error err;
    bool on_demand = tl_json_get_bool(arguments, "on_demand");
    int status = tl_runtime_serve(on_demand, &err);
    return status == 0 || (on_demand && status == TL_RUNTIME_EXISTS) ? TL_EXIT_DONE : tl_eprint_error(err.message);
}

static const struct tl_option options[] = {
    {.name = "on_demand", .hidden = true, .help = "Exit after holding nothing for a while"},
    {0},
};

const struct tl_usage tl_runtime_usage = {
    .name = "runtime",
    .summary = "Run the runtime in the foreground",
    .details =
        "There is one for each user and machine, and it holds every stream. SIGINT or SIGTERM stops its streams, "
        "and it exits 0.\n"
        "You need this only under a service manager, or to watch its own log: `run`, `dev` and `start` launch "
        "one in the background when there is none, and that one exits once it has held nothing for a while.",
    .examples = "tatolab runtime",
    .options = options,
};
