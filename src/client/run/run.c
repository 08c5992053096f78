// `run` and `dev`.
#include "client/run/run.h"

#include "client/run/recipe.h"

static int run(struct tl_call *call, struct tl_error *err)
{
    enum tl_session_mode mode = tl_call_flag(call, "detach") ? TL_SESSION_KEPT : TL_SESSION_RUN;
    return tl_session_run(call, tl_recipe_find(call, err), mode, err);
}

static int dev(struct tl_call *call, struct tl_error *err)
{
    return tl_session_run(call, tl_recipe_find(call, err), TL_SESSION_DEV, err);
}

// `dev` takes all but the first.
static const struct tl_option options[] = {
    {.name = "detach", .letter = 'd', .help = "Keep the stream, and return once it runs"},
    {.name = "file",
     .type = TL_OPTION_PATH,
     .value_name = "FILE.py[:FUNCTION]",
     .positional = true,
     .help = "The file or `package.module` in place of `stream.py`, and its `@stream` if it has several"},
    {.name = "file", .letter = 'f', .type = TL_OPTION_PATH, .value_name = "FILE.py", .help = "The same, as a flag"},
    {.name = "dir", .type = TL_OPTION_PATH, .value_name = "DIR", .help = "The project folder"},
    {.name = "python",
     .type = TL_OPTION_PATH,
     .value_name = "PATH",
     .help = "The Python to run the stream in, or its environment's folder"},
    {.name = "name",
     .type = TL_OPTION_TEXT,
     .value_name = "NAME",
     .help = "The stream's name, in place of its function's"},
    {.name = "set",
     .type = TL_OPTION_LIST,
     .value_name = "NODE.KEY=VALUE",
     .help = "Override one config value, given as JSON or as plain text. May be repeated"},
    {.name = "strict",
     .help =
         "Exit 1 at the first failed or killed node, exception, refused write, or loss on a link that is not `newest`"},
    {0},
};

const struct tl_operation tl_run_operation = {
    .usage =
        {.name = "run",
         .summary = "Run a project's stream",
         .details =
             "The stream is attached: its log is printed, and it ends when the command does, however that ends. The "
             "command exits 0 on Ctrl-C, or when every node has finished. A second Ctrl-C does not wait for the "
             "stream to drain.\n"
             "With `-d` it is kept instead: it outlives the command and comes back when the runtime does. Running "
             "that again in the same project replaces it. A node that fails its setup is a warning, and is retried.\n"
             "The project is `--dir`, or else the current folder. For a file it is the nearest folder, from the "
             "file's up to the current one, that has `stream.py`, `pyproject.toml`, `.venv` or `nodes/`; failing "
             "that, the file's own. A package in `src/`, or a file with relative imports, goes on up to the folder "
             "with `pyproject.toml` or `.venv`. A folder in place of the file is taken as `--dir`. Nodes run in the "
             "project, with this command's environment.\n"
             "The Python is the first of: `--python`; the project's `.venv`; the activated environment; the "
             "project's `venv/`; Tatolab's own.",
         .examples = "tatolab run\n"
                     "tatolab run stream.py:porch --set camera.fps=15\n"
                     "tatolab run app.cameras:porch --python /opt/conda/envs/vision\n"
                     "tatolab run -d --dir ../porch",
         .options = options},
    .changes_streams = true,
    .run = run,
};

const struct tl_operation tl_dev_operation = {
    .usage =
        {.name = "dev",
         .summary = "Run a project's stream, and reload it on every save",
         .details =
             "As `run`, but it stays, and reloads when the contents of any `.py` file in the project change, or the "
             "program of a `native_node` is built again. Hidden folders and virtual environments are left out. "
             "A save that does not load is reported, and the old stream runs on; any save then tries again. It stays "
             "after a first load that fails too, unless it has `--strict`.\n"
             "If the runtime goes away, it waits 3 s for another, launches one if none comes, and loads again.",
         .examples = "tatolab dev\n"
                     "tatolab dev --set camera.fps=5",
         .options = options + 1},
    .changes_streams = true,
    .run = dev,
};
