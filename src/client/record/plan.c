#include <string.h>
#include <unistd.h>

#include "client/inspect/probe.h"
#include "client/record/record.h"
#include "client/run/recipe.h"
#include "shm/ring.h"

static const char *name_of(const json_t *item)
{
    return tl_json_get_text(item, "name", "");
}

static const json_t *outputs_of(const json_t *node)
{
    return json_object_get(json_object_get(node, "ports"), "outputs");
}

static int add_channel(json_t *channels, const char *stream, const char *node, const char *port, struct tl_error *err)
{
    json_auto_t *address = json_sprintf("%s/%s/%s", stream, node, port);
    for (size_t i = 0; i < json_array_size(channels); i++)
        if (json_equal(json_array_get(channels, i), address))
            return 0;
    return json_array_append(channels, address) < 0 ? tl_fail(err, "out of memory") : 0;
}

// `stream` becomes the name as the runtime spells it.
static int ask_for_nodes(struct tl_connection *connection, char stream[TL_NAME_SIZE], json_t **nodes,
                         struct tl_error *err)
{
    TL_AUTO_MESSAGE struct tl_message reply = {0};
    int status = tl_connection_ask(connection, json_pack("{ssss}", "op", "graph", "stream", stream), &reply, err);
    *nodes = status < 0 ? NULL : json_incref(json_object_get(reply.body, "nodes"));
    if (status == 0)
        tl_text_copy(stream, TL_NAME_SIZE, tl_json_get_text(reply.body, "stream", ""));
    return status;
}

static int add_named(struct tl_connection *connection, const char *typed, const char *stream, json_t *channels,
                     struct tl_error *err)
{
    struct tl_address at;
    char shown[TL_ADDRESS_SIZE];
    json_auto_t *nodes = NULL;
    if (tl_channel_resolve(connection->caller, typed, stream, &at, shown, err) < 0 ||
        ask_for_nodes(connection, at.stream, &nodes, err) < 0)
        return tl_fail(err, "cannot record %s: %s", shown, err->message);
    struct tl_choices near_nodes = {.typed = at.node}, near_ports = {.typed = at.port};
    const json_t *node = tl_json_find_named(nodes, &near_nodes);
    if (!node)
        return tl_fail(err, "cannot record %s: %s has no node named %s. Its nodes: %s", shown, at.stream, at.node,
                       tl_choices_text(&near_nodes));
    const json_t *port = tl_json_find_named(outputs_of(node), &near_ports);
    if (!port)
        return tl_fail(err, "cannot record %s: %s has no such output. Its outputs: %s", shown, at.node,
                       tl_choices_text(&near_ports));
    return add_channel(channels, at.stream, name_of(node), name_of(port), err);
}

static int add_all(struct tl_connection *connection, const char *typed, json_t *channels, struct tl_error *err)
{
    char stream[TL_NAME_SIZE];
    json_auto_t *nodes = NULL;
    tl_name_cast(typed, stream);
    if (ask_for_nodes(connection, stream, &nodes, err) < 0)
        return tl_fail(err, "cannot record %s: %s", stream, err->message);
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *outputs = outputs_of(json_array_get(nodes, i));
        for (size_t port = 0; port < json_array_size(outputs); port++)
            if (add_channel(channels, stream, name_of(json_array_get(nodes, i)), name_of(json_array_get(outputs, port)),
                            err) < 0)
                return -1;
    }
    return json_array_size(channels) ? 0 : tl_fail(err, "cannot record %s: none of its nodes has an output", stream);
}

json_t *tl_record_channels(struct tl_connection *connection, const json_t *arguments, struct tl_error *err)
{
    const json_t *named = json_object_get(arguments, "channels");
    const char *stream = tl_json_get_text(arguments, "stream", NULL);
    json_auto_t *channels = json_array();
    int status = json_array_size(named) ? 0 : add_all(connection, stream, channels, err);
    for (size_t i = 0; status == 0 && i < json_array_size(named); i++)
        status = add_named(connection, json_string_value(json_array_get(named, i)), stream, channels, err);
    return status < 0 ? NULL : json_incref(channels);
}

static json_t *make_node(json_t *channels, const char *path, const char *launcher)
{
    json_auto_t *config = json_pack("{sosO}", "path", tl_json_escape_bytes(path), "channels", channels);
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    if (config)
        tl_json_add(&text, config);
    json_t *input =
        json_pack("{sssssi}", "name", "bags", "delivery_profile", "ordered", "capacity", TL_RECORDER_CAPACITY);
    // A file that lacks its end has no counts and no index, so the recorder gets long to finish it.
    return json_pack("{si ss ss s[ss] ss ss sO ss s[o] s[]}", "grace_s", 60, "name", "recorder", "type",
                     "tatolab._recording.recorder:Recorder", "command", launcher, "recorder", "language", "python",
                     "execution", "reactive", "config", config, "config_text", tl_buffer_text(&text), "inputs", input,
                     "outputs");
}

static json_t *make_plan(json_t *channels, const char *path, const char *launcher)
{
    json_auto_t *links = json_array();
    for (size_t i = 0; i < json_array_size(channels); i++) {
        json_t *link =
            json_pack("{sOsssb}", "source", json_array_get(channels, i), "target", "recorder/bags", "recorded", true);
        if (json_array_append_new(links, link) < 0)
            return NULL;
    }
    return json_pack("{so s[o] sO s[]}", "name", json_sprintf("record-%d", getpid()), "nodes",
                     make_node(channels, path, launcher), "links", links, "exposed");
}

json_t *tl_record_recipe(json_t *channels, const char *path, struct tl_error *err)
{
    char absolute[PATH_MAX], launcher[PATH_MAX], state[PATH_MAX];
    if (!realpath(path, absolute)) {
        tl_fail_errno(err, "cannot find %s", path);
        return NULL;
    }
    if (tl_own_launcher(launcher, err) < 0 || tl_recipe_default_project(state, err) < 0)
        return NULL;
    json_t *recipe = json_pack("{ss ss s[] so ss so sb sb}", "project", state, "file", "", "settings", "environment",
                               tl_recipe_environment(), "launcher", launcher, "plan",
                               make_plan(channels, absolute, launcher), "ignores_levels", true, "wants_events", true);
    if (!recipe)
        tl_fail(err, "cannot describe the recorder: %s and %s must be valid UTF-8", launcher, state);
    return recipe;
}
