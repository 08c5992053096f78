// `tatolab-alsa --devices`: a JSON list of {device_id, name, microphone, speaker}.
#include <alsa/asoundlib.h>
#include <jansson.h>

#include "common/builtins.h"

static void add_device(json_t *list, const void *hint)
{
    char *id = snd_device_name_get_hint(hint, "NAME"), *name = snd_device_name_get_hint(hint, "DESC");
    char *direction = snd_device_name_get_hint(hint, "IOID"); // NULL for both
    for (char *at = name; at && (at = strchr(at, '\n'));)
        *at = ' ';
    if (id && strcmp(id, "null") != 0) {
        json_t *text = name ? json_string(name) : NULL; // NULL too when the device's name is not UTF-8
        json_array_append_new(list, json_pack("{sssosbsb}", "device_id", id, "name", text ? text : json_string(id),
                                              "microphone", !direction || strcmp(direction, "Input") == 0, "speaker",
                                              !direction || strcmp(direction, "Output") == 0));
    }
    free(id);
    free(name);
    free(direction);
}

int tl_print_devices(void)
{
    json_t *list = json_array();
    void **hints = NULL;
    if (snd_device_name_hint(-1, "pcm", &hints) >= 0) {
        for (void **hint = hints; *hint; hint++)
            add_device(list, *hint);
        snd_device_name_free_hint(hints);
    }
    snd_config_update_free_global();
    bool failed = json_dumpf(list, stdout, JSON_INDENT(2)) < 0 || puts("") < 0;
    json_decref(list);
    return failed;
}
