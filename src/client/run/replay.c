// `replay`. The loader makes the stream out of the file: see python/tatolab/_recording/replay_stream.py.
#include <math.h>

#include "client/run/recipe.h"
#include "client/run/run.h"

// As ReplaySource has them.
#define SLOWEST 0.001
#define FASTEST 1e6

// NaN for anything but a number.
static double parse_speed(const char *text)
{
    char *end = NULL;
    double speed = strtod(text, &end);
    return *end ? NAN : speed;
}

static int replay(struct tl_call *call, struct tl_error *err)
{
    double speed = parse_speed(tl_call_text(call, "speed"));
    if (!(speed >= SLOWEST && speed <= FASTEST))
        return tl_call_misused(err, "%s takes a number from %g to %.0f, not \"%.200s\"", TL_FLAG(call->caller, "speed"),
                               SLOWEST, FASTEST, tl_call_text(call, "speed"));
    char file[PATH_MAX], project[PATH_MAX];
    if (!realpath(tl_call_text(call, "file"), file))
        return tl_fail_errno(err, "cannot read %s", tl_call_text(call, "file"));
    // The recording's own folder may be read-only, or someone else's.
    json_auto_t *recipe =
        tl_recipe_default_project(project, err) < 0 ? NULL : tl_recipe_in(project, file, call->arguments, err);
    if (!recipe)
        return -1;
    json_t *options = json_pack("{sfsbss*}", "speed", speed, "loop", tl_call_flag(call, "loop"), "stream",
                                tl_call_text(call, "stream"));
    if (json_object_set_new(recipe, "replay", options) < 0)
        return tl_fail(err, "out of memory");
    return tl_session_run(call, json_incref(recipe), TL_SESSION_REPLAY, err);
}

static const struct tl_option options[] = {
    {.name = "file",
     .type = TL_OPTION_PATH,
     .value_name = "FILE",
     .positional = true,
     .required = true,
     .help = "A file that `tatolab record` wrote"},
    {.name = "speed",
     .type = TL_OPTION_TEXT,
     .value_name = "X",
     .fallback = "1",
     .help = "Play this many times as fast as it was recorded"},
    {.name = "loop", .help = "Start again at the end, until Ctrl-C"},
    {.name = "name",
     .type = TL_OPTION_TEXT,
     .value_name = "NAME",
     .help = "The stream's name, in place of the recorded one"},
    {.name = "stream",
     .type = TL_OPTION_TEXT,
     .value_name = "RECORDED",
     .help = "Of a file with several streams, the one to replay"},
    {0},
};

const struct tl_operation tl_replay_operation = {
    .usage = {.name = "replay",
              .summary = "Run a recording as a stream",
              .details =
                  "The stream is attached, and has the recorded stream, node and port names. Every output is exposed "
                  "`private`, so other streams link to it as they did to the original. Frames get new IDs. Timestamps "
                  "are moved onto now, and keep their spacing at any speed.\n"
                  "It exits 0 at the file's end or on Ctrl-C. A file that was cut short is replayed up to the cut. "
                  "Damaged parts are left out and logged, and the exit status is then 1.\n"
                  "A file with several streams needs `--stream` to pick one, or `--name` to replay them all as one.",
              .examples = "tatolab replay night.mcap\n"
                          "tatolab replay night.mcap --speed 10\n"
                          "tatolab replay night.mcap --loop --name last-night",
              .options = options},
    .changes_streams = true,
    .run = replay,
};
