// `repro`: saves a node's last failing call as a pytest file, and a folder with its config, bags and frames.
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "client/inspect/probe.h"
#include "shm/capture.h"
#include "wire/bag.h"

// Of the folder, which python/tatolab/_harness/saved_call.py reads.
#define VERSION 1

struct saving {
    const struct tl_call *call;
    struct tl_probe probe;
    const json_t *about;
    struct tl_buffer folder;
    json_t *bags, *frames;
    size_t frames_gone;
};

static void close_saving(struct saving *saving)
{
    tl_probe_close(&saving->probe);
    tl_buffer_free(&saving->folder);
    json_decref(saving->bags);
    json_decref(saving->frames);
}

static int write_new_file(const char *path, const void *data, size_t size, struct tl_error *err)
{
    TL_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return fd < 0 || tl_write_all(fd, data, size) < 0 ? tl_fail_errno(err, "cannot write %s", path) : 0;
}

static int write_data(const struct saving *saving, const char *name, const void *data, size_t size,
                      struct tl_error *err)
{
    TL_AUTO_BUFFER struct tl_buffer path = {0};
    tl_buffer_printf(&path, "%s/%s", saving->folder.data, name);
    return write_new_file(tl_buffer_text(&path), data, size, err);
}

static int save_frame(struct saving *saving, struct tl_surface_id id, struct tl_error *err)
{
    char key[TL_SURFACE_ID_SIZE], name[40];
    tl_surface_id_format(id, key);
    if (json_object_get(saving->frames, key) || !tl_pool_surface(&saving->probe.pool, id))
        return 0;
    struct tl_frame *frame = tl_holder_hold_id(&saving->probe.holder, id, NULL);
    saving->frames_gone += !frame;
    if (!frame)
        return 0;
    const struct tl_layout *layout = &frame->layout;
    const uint8_t *pixels = tl_holder_pixels(frame, err);
    snprintf(name, sizeof name, "frame-%zu.raw", json_object_size(saving->frames) + 1);
    int status = pixels ? write_data(saving, name, pixels, frame->size, err) : -1;
    json_object_set_new(saving->frames, key,
                        json_pack("{sssssIsIsIs[iii]}", "file", name, "format", tl_format_name(layout->format), "width",
                                  (json_int_t)layout->width, "height", (json_int_t)layout->height, "timestamp_ns",
                                  (json_int_t)frame->info.timestamp_ns, "yuv", (int)layout->matrix,
                                  layout->is_full_range, layout->is_chroma_centered));
    tl_holder_release(frame);
    return status;
}

static int save_bags(struct saving *saving, const struct tl_buffer *captured, struct tl_error *err)
{
    const unsigned char *bytes = (const unsigned char *)tl_buffer_text(captured);
    struct tl_cursor cursor = {bytes, bytes + captured->size};
    struct tl_captured_bag about;
    struct tl_surface_id id;
    for (struct tl_bag bag; tl_capture_next(&cursor, &about, &bag);) {
        char name[40];
        snprintf(name, sizeof name, "bag-%zu.msgpack", json_array_size(saving->bags) + 1);
        const json_t *input = json_array_get(json_object_get(saving->about, "inputs"), about.input);
        if (json_array_append_new(saving->bags, json_pack("{sOsIss}", "input", input, "timestamp_ns",
                                                          (json_int_t)about.timestamp_ns, "file", name)) < 0)
            return tl_fail(err, "the node has overwritten what its call had read");
        if (write_data(saving, name, bag.data, bag.size, err) < 0)
            return -1;
        for (struct tl_cursor ids = tl_bag_surfaces(&bag); tl_bag_next_surface(&ids, &id);)
            if (save_frame(saving, id, err) < 0)
                return -1;
    }
    return 0;
}

static int save_index(const struct saving *saving, struct tl_error *err)
{
    json_auto_t *index = TL_JSON_COPY(json_pack("{si}", "version", VERSION), saving->about, "type", "reason",
                                      "config_text", "timeout_ns");
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    if (json_object_update_new(index, json_pack("{sOsO}", "bags", saving->bags, "frames", saving->frames)) < 0)
        return tl_fail(err, "out of memory");
    tl_json_add_indented(&text, index);
    tl_buffer_add_text(&text, "\n");
    return write_data(saving, "call.json", text.data, text.size, err);
}

// From the folder that holds `data` to `project`. Both are absolute, with no links in them.
static void add_relative_path(struct tl_buffer *out, const char *data, const char *project)
{
    size_t shared = 0;
    for (size_t i = 0; data[i] && (data[i] == project[i] || (!project[i] && data[i] == '/')); i++) {
        shared = data[i] == '/' ? i : shared;
        if (!project[i])
            break;
    }
    for (const char *at = data + shared + 1; (at = strchr(at, '/')); at++)
        tl_buffer_add_text(out, "../");
    tl_buffer_add_text(out, project[shared] ? project + shared + 1 : "");
}

// JSON's strings are also Python's.
static int save_test(const struct saving *saving, const char *path, struct tl_error *err)
{
    char data[PATH_MAX], project[PATH_MAX];
    const char *typed = tl_json_get_text(saving->about, "project", "");
    if (!realpath(saving->folder.data, data) || !realpath(typed, project))
        return tl_fail_errno(err, "cannot find the project, %s", typed);
    TL_AUTO_BUFFER struct tl_buffer text = {0}, relative = {0};
    add_relative_path(&relative, data, project);
    const char *name = strrchr(data, '/') + 1;
    tl_buffer_add_text(
        &text, "\"\"\"A call that failed, saved by `tatolab repro`. This passes once the node is fixed.\"\"\"\n\n"
               "import sys\nfrom pathlib import Path\n\nHERE = Path(__file__).resolve().parent\nPROJECT = HERE / ");
    tl_json_add_text(&text, relative.size ? relative.data : ".", TL_MAX(relative.size, (size_t)1));
    tl_buffer_add_text(&text,
                       "\nsys.path += [str(PROJECT / folder) for folder in (\".\", \"src\", \".streamlib/sdk\")]\n\n"
                       "from tatolab.stream.testing import NodeHarness, SavedCall  # noqa: E402\n\n\n"
                       "def test_the_call_that_failed(monkeypatch):\n"
                       "    monkeypatch.chdir(PROJECT)\n"
                       "    call = SavedCall(HERE / ");
    tl_json_add_text(&text, name, strlen(name));
    tl_buffer_add_text(
        &text,
        ")\n    with NodeHarness(call.node_class, config=call.config) as harness:\n        call.repeat(harness)\n");
    return write_new_file(path, tl_buffer_text(&text), text.size, err);
}

static int make_folder(struct saving *saving, const char *out, struct tl_error *err)
{
    const char *slash = strrchr(out, '/');
    TL_AUTO_FREE char *parent = slash && slash != out ? strndup(out, (size_t)(slash - out)) : NULL;
    tl_buffer_printf(&saving->folder, "%.*s_data", (int)(strlen(out) - strlen(".py")), out);
    const char *taken = access(out, F_OK) == 0                               ? out
                        : access(tl_buffer_text(&saving->folder), F_OK) == 0 ? saving->folder.data
                                                                             : NULL;
    if (taken)
        return tl_fail(err, "%s exists already. Remove it, or give %s another name", taken,
                       TL_FLAG(saving->call->caller, "out"));
    if (parent && tl_make_folders(parent, 0777, err) < 0)
        return -1;
    return mkdir(tl_buffer_text(&saving->folder), 0777) < 0
               ? tl_fail_errno(err, "cannot make %s", tl_buffer_text(&saving->folder))
               : 0;
}

static void note_gaps(const struct saving *saving)
{
    intmax_t bags = tl_json_get_int(saving->about, "bags_left_out", 0);
    if (tl_json_get_bool(saving->about, "has_secrets"))
        tl_call_note(
            saving->call,
            "the config's secrets were saved as ***. If the node needs them, put them into `call.config` in the test");
    if (bags)
        tl_call_note(saving->call, "%jd bags were left out, as the call had read more than 17 MiB", bags);
    if (saving->frames_gone)
        tl_call_note(saving->call, "%zu frames were left out, as the call had read more than 64, or 256 MiB",
                     saving->frames_gone);
}

static int repro(struct tl_call *call, struct tl_error *err)
{
    const char *out = tl_call_text(call, "out");
    const char *name = strrchr(out, '/') ? strrchr(out, '/') + 1 : out, *dot = strchr(name, '.');
    if (!dot || dot == name || strcmp(dot, ".py") != 0)
        return tl_call_misused(err, "%s takes a Python file's name with one dot, such as tests/test_failure.py",
                               TL_FLAG(call->caller, "out"));
    json_auto_t *about = NULL;
    TL_AUTO_BUFFER struct tl_buffer captured = {0};
    json_t *request =
        TL_JSON_COPY(json_pack("{sssb}", "op", "failed_call", "retain", true), call->arguments, "stream", "node");
    int status = tl_call_ask_for_bytes(call, request, &about, &captured, err);
    __attribute__((cleanup(close_saving))) struct saving saving = {call, tl_probe_for(call), about,
                                                                   .bags = json_array(), .frames = json_object()};
    if (status < 0 || (status = tl_probe_open_pool(&saving.probe, err)) < 0)
        return status;
    if (make_folder(&saving, out, err) < 0 || save_bags(&saving, &captured, err) < 0 || save_index(&saving, err) < 0 ||
        save_test(&saving, out, err) < 0)
        return -1;
    note_gaps(&saving);
    json_t *result = json_pack("{sIsI}", "bags", (json_int_t)json_array_size(saving.bags), "frames",
                               (json_int_t)json_object_size(saving.frames));
    return tl_call_answer(call, TL_JSON_COPY(result, about, "reason", "age_ns"), err);
}

static const struct tl_option options[] = {
    {.name = "stream",
     .type = TL_OPTION_TEXT,
     .value_name = "STREAM",
     .positional = true,
     .required = true,
     .help = "The stream's name"},
    {.name = "node",
     .type = TL_OPTION_TEXT,
     .value_name = "NODE",
     .positional = true,
     .required = true,
     .help = "The Python node whose call failed"},
    {.name = "out",
     .type = TL_OPTION_PATH,
     .value_name = "FILE.py",
     .required = true,
     .help = "The test to write. Its data goes into the folder FILE_data"},
    {0},
};

const struct tl_operation tl_repro_operation = {
    .usage = {.name = "repro",
              .summary = "Save a node's last failing call as a pytest",
              .details = "The test gives the node the config, bags and frames of its last call that raised, crashed or "
                         "timed out. It fails as the node did, and passes once the node is fixed. What the node had "
                         "kept from earlier calls is not saved. Nothing is overwritten.",
              .examples = "tatolab repro porch detector --out tests/test_failure.py",
              .options = options},
    .run = repro,
};
