// `devices`: asks the programs that link FFmpeg, ALSA and Vulkan, so that this one need not.
#include "base/util.h"
#include "cli/command.h"
#include "cli/render/output.h"
#include "cli/render/table.h"
#include "client/programs.h"
#include "wire/json.h"

static void add_row(json_t *rows, const char *kind, const char *id, const char *name, const char *note)
{
    TL_AUTO_BUFFER struct tl_buffer about = {0};
    tl_buffer_printf(&about, *name && *note ? "%s: %s" : "%s%s", name, note);
    json_array_append_new(rows, json_pack("[sss]", kind, id, tl_buffer_text(&about)));
}

static void add_camera(json_t *rows, const json_t *camera)
{
    TL_AUTO_BUFFER struct tl_buffer note = {0};
    const json_t *formats = json_object_get(camera, "formats");
    for (size_t i = 0; i < json_array_size(formats); i++)
        tl_buffer_printf(&note, "%s%s", i ? ", " : "", json_string_value(json_array_get(formats, i)));
    add_row(rows, "camera", tl_json_get_text(camera, "stable_id", tl_json_get_text(camera, "device_id", "")),
            tl_json_get_text(camera, "name", ""), tl_json_get_text(camera, "problem", tl_buffer_text(&note)));
}

static void add_audio_device(json_t *rows, const json_t *device)
{
    bool records = tl_json_get_bool(device, "microphone"), plays = tl_json_get_bool(device, "speaker");
    const char *note = records && plays ? "microphone, speaker" : records ? "microphone" : "speaker";
    add_row(rows, "sound", tl_json_get_text(device, "device_id", ""), tl_json_get_text(device, "name", ""), note);
}

static void add_gpu(json_t *rows, const json_t *gpu)
{
    add_row(rows, "gpu", "-", tl_json_get_text(gpu, "name", ""), tl_json_get_text(gpu, "kind", ""));
}

static void add_encoder(json_t *rows, const json_t *encoder)
{
    add_row(rows, "encoder", tl_json_get_text(encoder, "encoder", ""), tl_json_get_text(encoder, "codec", ""),
            tl_json_get_text(encoder, "name", ""));
}

static void print_table(const json_t *found)
{
    static const struct {
        const char *key, *kind;
        void (*add)(json_t *rows, const json_t *device);
    } sections[] = {
        {"cameras", "camera", add_camera},
        {"sound", "sound", add_audio_device},
        {"gpus", "gpu", add_gpu},
        {"encoders", "encoder", add_encoder},
    };
    json_t *rows = json_pack("[[sss]]", "KIND", "ID", "ABOUT");
    for (size_t i = 0; i < TL_LENGTH(sections); i++) {
        const json_t *list = json_object_get(found, sections[i].key);
        for (size_t at = 0; at < json_array_size(list); at++)
            sections[i].add(rows, json_array_get(list, at));
        if (list && json_array_size(list) == 0)
            add_row(rows, sections[i].kind, "-", "",
                    tl_json_get_text(json_object_get(found, "unavailable"), sections[i].key, "none found"));
    }
    tl_print_table(rows);
}

// Its lists are there, and empty, so that a script need not ask first.
static void add_unavailable(json_t *found, const char *const *keys, json_t *why)
{
    if (!json_object_get(found, "unavailable"))
        json_object_set_new(found, "unavailable", json_object());
    for (; *keys; keys++) {
        json_object_set_new(found, *keys, json_array());
        json_object_set(json_object_get(found, "unavailable"), *keys, why);
    }
}

int tl_devices_main(const json_t *arguments)
{
    struct tl_query queries[] = {
        {"tatolab-ffmpeg", "cameras and encoders"},
        {"tatolab-alsa", "sound devices"},
        {"tatolab-gpus", "GPUs"},
    };
    static const char *const keys[][3] = {{"cameras", "encoders"}, {"sound"}, {"gpus"}};
    struct tl_error err;
    for (size_t i = 0; i < TL_LENGTH(queries); i++)
        if (tl_query_start(&queries[i], "devices", -1, &err) < 0)
            return tl_eprint_error(err.message);

    int status = TL_EXIT_DONE;
    json_auto_t *found = json_object();
    for (size_t i = 0; i < TL_LENGTH(queries); i++) {
        json_auto_t *answer = tl_query_answer(&queries[i], &err);
        if (!answer)
            status = tl_eprint_error(err.message);
        else if (json_object_get(answer, "unavailable"))
            add_unavailable(found, keys[i], json_object_get(answer, "unavailable"));
        else if (json_is_array(answer)) // only audio comes as a bare list
            json_object_set(found, "sound", answer);
        else
            json_object_update(found, answer);
    }
    if (tl_json_get_bool(arguments, "json"))
        tl_out_json(found);
    else
        print_table(found);
    return status;
}

static const struct tl_option options[] = {
    {.name = "json", .help = "Print JSON, in place of a table"},
    {0},
};

const struct tl_usage tl_devices_usage = {
    .name = "devices",
    .summary = "List cameras, audio devices, GPUs and usable encoders",
    .details = "An ID is what a built-in's `device_id` or `encoder` takes. Network cameras are not searched for. It "
               "needs no runtime, and disturbs no device that is in use.",
    .examples = "tatolab devices\ntatolab devices --json | jq .cameras",
    .options = options,
};
