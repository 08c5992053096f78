#include "client/record/record.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"

// Here and not in the recorder, so that the file has the caller's umask, and a refusal comes at once.
static int create(const struct tl_caller *caller, const char *path, struct tl_error *err)
{
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0 && errno == EEXIST)
        return tl_fail(err, "%s exists already, and a recording overwrites nothing. Choose another %s", path,
                       TL_FLAG(caller, "out"));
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

static int record(struct tl_call *call, struct tl_error *err)
{
    if (!json_array_size(json_object_get(call->arguments, "channels")) && !tl_call_text(call, "stream"))
        return tl_call_misused(err, "name the outputs to record, or a whole stream with %s",
                               TL_FLAG(call->caller, "stream"));
    TL_AUTO_CONNECTION struct tl_connection connection = tl_connection_for(call->caller);
    json_auto_t *channels =
        tl_connection_open(&connection, err) < 0 ? NULL : tl_record_channels(&connection, call->arguments, err);
    const char *path = tl_call_text(call, "out");
    TL_AUTO_CLOSE int file = channels ? create(call->caller, path, err) : -1;
    if (file < 0)
        return -1;

    struct tl_recording recording = {call, &connection, path, file};
    json_auto_t *recipe = tl_record_recipe(channels, path, err);
    int status = recipe ? tl_record_follow(&recording, recipe, err) : -1;
    if (status < 0 && !recording.started_ns)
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

const struct tl_operation tl_record_operation = {
    .usage =
        {.name = "record",
         .summary = "Write outputs' bags and frames to an MCAP file",
         .details =
             "It records until Ctrl-C or `--duration`, and goes on when the stream is reloaded or started again. Any "
             "output will do, exposed or not, read or not. The stream never waits for it: bags that come faster than "
             "they can be written are dropped, and the file and the report at the end say how many.\n"
             "A file that is cut short, by a kill or a full disk, can be read up to the cut.",
         .examples = "tatolab record porch/camera/video porch/inverter/inverted --out night.mcap\n"
                     "tatolab record --stream porch --out porch.mcap --duration 10m",
         .options = options},
    .changes_streams = true,
    .run = record,
};
