// `record`: its arguments, and the making of its file. The recorder node fills that.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "cli/command.h"
#include "cli/interrupt.h"
#include "cli/record_plan.h"
#include "cli/record_session.h"
#include "cli/render/output.h"
#include "client/call.h"

// Here and not in the recorder, so that the file has the caller's umask, and a refusal comes at once.
static int create(const char *path, struct tl_error *err)
{
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0 && errno == EEXIST)
        return tl_fail(err, "%s exists already, and a recording overwrites nothing. Choose another --out", path);
    return file < 0 ? tl_fail_errno(err, "cannot create %s", path) : file;
}

// Unless another file has taken its name.
static void discard(const char *path, int file)
{
    struct stat ours, there;
    if (fstat(file, &ours) == 0 && lstat(path, &there) == 0 && ours.st_ino == there.st_ino &&
        ours.st_dev == there.st_dev)
        unlink(path);
}

static int record_into(struct tl_recording *recording, json_t *channels)
{
    struct tl_error err;
    char absolute[PATH_MAX];
    json_auto_t *recipe = NULL;
    if (realpath(recording->path, absolute))
        recipe = tl_record_recipe(channels, absolute, &err);
    else
        tl_fail_errno(&err, "cannot find %s", recording->path);
    return recipe ? tl_recording_run(recording, recipe) : tl_say_error(err.message);
}

int tl_record_main(const json_t *arguments)
{
    struct tl_error err;
    if (!json_array_size(json_object_get(arguments, "channels")) && !tl_json_get_text(arguments, "stream", NULL)) {
        tl_say_error("name the outputs to record, or a whole stream with --stream");
        tl_say("See `tatolab record --help`.");
        return TL_EXIT_USAGE;
    }
    TL_AUTO_CONNECTION struct tl_connection connection = TL_CONNECTION_INIT(tl_interrupt_open(false, &err));
    bool is_connected = connection.cancel_fd >= 0 && tl_connection_open(&connection, &err) == 0;
    json_auto_t *channels = is_connected ? tl_record_channels(&connection, arguments, &err) : NULL;
    const char *path = tl_json_get_text(arguments, "out", "");
    TL_AUTO_CLOSE int file = channels ? create(path, &err) : -1;
    if (file < 0)
        return tl_say_error(err.message);

    int64_t duration_ns = tl_call_duration(&(struct tl_call){.arguments = arguments}, "duration");
    struct tl_recording recording = {&connection, path, file, duration_ns};
    int status = record_into(&recording, channels);
    if (status != TL_EXIT_DONE && !recording.started_ns)
        discard(path, file);
    return status;
}

static const struct tl_option options[] = {
    {.name = "channels",
     .type = TL_OPTION_LIST,
     .value_name = "CHANNEL",
     .positional = true,
     .help = "The outputs to record, each as `<stream>/<node>/<port>`"},
    {.name = "out",
     .type = TL_OPTION_PATH,
     .value_name = "FILE.mcap",
     .required = true,
     .help = "The file to write, which must not exist"},
    {.name = "stream",
     .type = TL_OPTION_TEXT,
     .value_name = "STREAM",
     .help = "Record all of this stream's outputs. With channels, it is the stream that they are in"},
    {.name = "duration", .type = TL_OPTION_SECONDS, .value_name = "SECONDS", .help = "Stop after this long"},
    {0},
};

const struct tl_usage tl_record_usage = {
    .name = "record",
    .summary = "Write outputs' bags and frames to an MCAP file",
    .details = "It records until Ctrl-C or `--duration`, and goes on when the stream is reloaded or started again. Any "
               "output will do, exposed or not, read or not. The stream never waits for it: bags that come faster than "
               "they can be written are dropped, and the file and the report at the end say how many.\n"
               "A file that is cut short, by a kill or a full disk, can be read up to the cut.",
    .examples = "tatolab record porch/camera/video porch/inverter/inverted --out night.mcap\n"
                "tatolab record --stream porch --out porch.mcap --duration 10m",
    .options = options,
};
