// `replay`. The loader makes the stream out of the file: see python/tatolab/_recording/replay_stream.py.
#include <math.h>

#include "base/fd.h"
#include "base/paths.h"
#include "cli/command.h"
#include "cli/recipe.h"
#include "cli/render/output.h"
#include "cli/session.h"
#include "wire/json.h"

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

// A stream's log goes in its project. A recording has none, and its own folder may be read-only or someone else's.
static int make_project(char project[PATH_MAX], struct tl_error *err)
{
    if (tl_state_folder(project, err) < 0)
        return -1;
    TL_AUTO_CLOSE int folder = tl_open_private_folder(project, true, err);
    return folder < 0 ? -1 : 0;
}

static json_t *make_recipe(const json_t *arguments, double speed, struct tl_error *err)
{
    const char *typed = tl_json_get_text(arguments, "file", "");
    char file[PATH_MAX], project[PATH_MAX];
    if (!realpath(typed, file)) {
        tl_fail_errno(err, "cannot read %s", typed);
        return NULL;
    }
    json_auto_t *recipe = make_project(project, err) < 0 ? NULL : tl_recipe_in(project, file, arguments, err);
    if (!recipe)
        return NULL;
    json_t *options = json_pack("{sfsbsO*}", "speed", speed, "loop", tl_json_get_bool(arguments, "loop"), "stream",
                                json_object_get(arguments, "stream"));
    if (json_object_set_new(recipe, "replay", options) < 0) {
        tl_fail(err, "out of memory");
        return NULL;
    }
    return json_incref(recipe);
}

int tl_replay_main(const json_t *arguments)
{
    struct tl_error err;
    const char *typed = tl_json_get_text(arguments, "speed", "");
    double speed = parse_speed(typed);
    if (!(speed >= SLOWEST && speed <= FASTEST)) {
        tl_fail(&err, "--speed takes a number from %g to %.0f, not \"%.200s\"", SLOWEST, FASTEST, typed);
        return tl_refuse_usage(&tl_replay_usage, &err);
    }
    json_auto_t *recipe = make_recipe(arguments, speed, &err);
    return recipe ? tl_session(recipe, TL_SESSION_REPLAY, false) : tl_say_error(err.message);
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

const struct tl_usage tl_replay_usage = {
    .name = "replay",
    .summary = "Run a recording as a stream",
    .details = "The stream is attached, and has the recorded stream, node and port names. Every output is exposed "
               "`private`, so other streams link to it as they did to the original. Frames get new IDs. Timestamps "
               "are moved onto now, and keep their spacing at any speed.\n"
               "It exits 0 at the file's end or on Ctrl-C. A file that was cut short is replayed up to the cut. "
               "Damaged parts are left out and logged, and the exit status is then 1.\n"
               "A file with several streams needs `--stream` to pick one, or `--name` to replay them all as one.",
    .examples = "tatolab replay night.mcap\n"
                "tatolab replay night.mcap --speed 10\n"
                "tatolab replay night.mcap --loop --name last-night",
    .options = options,
};
