#include <string.h>

#include "base/text.h"
#include "base/util.h"
#include "cli/command.h"
#include "cli/render/output.h"
#include "cli/render/table.h"
#include "client/programs.h"
#include "wire/json.h"

static const char *text_of(const json_t *object, const char *key)
{
    return tl_json_get_text(object, key, "");
}

static void insert_by_name(json_t *types, json_t *type)
{
    size_t at = 0;
    while (at < json_array_size(types) && strcmp(text_of(json_array_get(types, at), "name"), text_of(type, "name")) < 0)
        at++;
    json_array_insert(types, at, type);
}

// ReplaySource has no program to ask. A test holds this to its config.
static json_t *describe_replay_source(void)
{
    static const struct {
        const char *name, *type, *fallback, *help;
        bool is_required;
    } fields[] = {
        {"path", "str", NULL, "The recording", true},
        {"realtime", "bool", "true", "With false it runs as fast as the stream can, and loses nothing"},
        {"speed", "float", "1.0", "With 2 it takes half the time"},
        {"loop", "bool", "false", "Start again at the end"},
        {"channels", "list", NULL, "Replay only these, such as [\"camera/video\"]"},
    };
    json_t *config = json_array();
    for (size_t i = 0; i < TL_LENGTH(fields); i++) {
        json_t *fallback = fields[i].fallback ? json_loads(fields[i].fallback, JSON_DECODE_ANY, NULL) : NULL;
        json_array_append_new(config,
                              json_pack("{sssssssbso*}", "name", fields[i].name, "help", fields[i].help, "type",
                                        fields[i].type, "required", fields[i].is_required, "default", fallback));
    }
    return json_pack("{ss ss ss si s[] s[{ssss}] so}", "name", "ReplaySource", "help",
                     "Sends the bags and frames of a file that `tatolab record` wrote", "execution", "continuous",
                     "interval_ns", 0, "inputs", "outputs", "name", "*", "description",
                     "Each recorded port, by its own name", "config", config);
}

int tl_builtins_describe(json_t *types, struct tl_error *err)
{
    struct tl_query queries[] = {
        {"tatolab-ffmpeg", "the nodes for cameras, files and codecs"},
        {"tatolab-alsa", "the nodes for sound devices"},
        {"tatolab-sdl", "the window"},
        {"tatolab-viewer", "the web viewer"},
        {"tatolab-plain", "the test pattern"},
    };
    size_t asked = 0;
    while (asked < TL_LENGTH(queries) && tl_query_start(&queries[asked], "describe", -1, err) == 0)
        asked++;
    bool failed = asked < TL_LENGTH(queries);
    for (size_t i = 0; i < asked; i++) {
        json_auto_t *answer = tl_query_answer(&queries[i], err);
        const json_t *classes = json_object_get(answer, "classes");
        for (size_t at = 0; at < json_array_size(classes); at++)
            insert_by_name(types, TL_JSON_COPY(json_array_get(classes, at), answer, "unavailable"));
        failed |= !answer;
    }
    json_auto_t *replay_source = describe_replay_source();
    insert_by_name(types, replay_source);
    return failed ? -1 : 0;
}

static json_t *port_names(const json_t *type, const char *side)
{
    TL_AUTO_BUFFER struct tl_buffer names = {0};
    const json_t *ports = json_object_get(type, side);
    for (size_t i = 0; i < json_array_size(ports); i++)
        tl_buffer_printf(&names, "%s%s", i ? ", " : "", text_of(json_array_get(ports, i), "name"));
    return json_string(names.size ? names.data : "-");
}

// A line for each reason, with the built-ins that share it.
static void print_unavailable(const json_t *types)
{
    json_auto_t *told = json_object();
    for (size_t i = 0; i < json_array_size(types); i++) {
        const char *why = text_of(json_array_get(types, i), "unavailable"), *lead = "\nNot available: ";
        if (!*why || json_object_get(told, why))
            continue;
        json_object_set_new(told, why, json_true());
        for (size_t at = i; at < json_array_size(types); at++) {
            if (strcmp(text_of(json_array_get(types, at), "unavailable"), why) == 0) {
                tl_out_printf("%s%s", lead, text_of(json_array_get(types, at), "name"));
                lead = ", ";
            }
        }
        tl_out_printf("\n  %s\n", why);
    }
}

static void print_list(const json_t *types)
{
    json_t *rows = json_pack("[[sss]]", "TYPE", "INPUTS", "OUTPUTS");
    for (size_t i = 0; i < json_array_size(types); i++) {
        const json_t *type = json_array_get(types, i);
        json_array_append_new(
            rows, json_pack("[soo]", text_of(type, "name"), port_names(type, "inputs"), port_names(type, "outputs")));
    }
    tl_print_table(rows);
    print_unavailable(types);
}

static void add_port(struct tl_buffer *out, const json_t *port)
{
    const char *delivery = text_of(port, "delivery_profile");
    tl_buffer_printf(out, "%s%s\n      %s\n", *delivery ? ": " : "", delivery, text_of(port, "description"));
}

static void add_field(struct tl_buffer *out, const json_t *field)
{
    const json_t *choices = json_object_get(field, "choices"), *fallback = json_object_get(field, "default");
    tl_buffer_printf(out, ": %s", choices ? "" : text_of(field, "type"));
    for (size_t i = 0; i < json_array_size(choices); i++)
        tl_buffer_printf(out, "%s\"%s\"", i ? ", " : "", json_string_value(json_array_get(choices, i)));
    if (json_object_get(field, "min"))
        tl_buffer_printf(out, ", %.15g to %.15g", json_number_value(json_object_get(field, "min")),
                         json_number_value(json_object_get(field, "max")));
    tl_buffer_add_text(out, fallback                              ? " (default: "
                            : tl_json_get_bool(field, "required") ? " (required"
                                                                  : " (optional");
    if (fallback)
        tl_json_add(out, fallback);
    tl_buffer_printf(out, ")\n      %s\n", text_of(field, "help"));
}

static void print_section(const char *heading, const json_t *list, void (*add)(struct tl_buffer *, const json_t *))
{
    if (json_array_size(list))
        tl_out_printf("\n%s:\n", heading);
    for (size_t i = 0; i < json_array_size(list); i++) {
        tl_out_printf("  %s", text_of(json_array_get(list, i), "name"));
        add(tl_out(), json_array_get(list, i));
    }
}

static void print_type(const json_t *type)
{
    tl_out_printf("%s: %s\n", text_of(type, "name"), text_of(type, "help"));
    if (*text_of(type, "unavailable"))
        tl_out_printf("\nNot available: %s\n", text_of(type, "unavailable"));
    print_section("Inputs", json_object_get(type, "inputs"), add_port);
    print_section("Outputs", json_object_get(type, "outputs"), add_port);
    print_section("Config", json_object_get(type, "config"), add_field);
}

static const json_t *find_type(const json_t *types, const char *name, struct tl_error *err)
{
    struct tl_choices choices = {.typed = name}, containing = {.typed = name};
    for (size_t i = 0; i < json_array_size(types); i++) {
        const json_t *type = json_array_get(types, i);
        if (strcasecmp(text_of(type, "name"), name) == 0)
            return type;
        tl_choices_add(&choices, text_of(type, "name"));
        if (strcasestr(text_of(type, "name"), name))
            tl_choices_add(&containing, text_of(type, "name"));
    }
    tl_fail(err, "there is no built-in named %.200s. Nearest first: %s", name,
            tl_choices_text(containing.count ? &containing : &choices));
    return NULL;
}

int tl_nodes_main(const json_t *arguments)
{
    struct tl_error err;
    json_auto_t *types = json_array();
    int status = tl_builtins_describe(types, &err) < 0 ? tl_eprint_error(err.message) : TL_EXIT_DONE;
    const char *name = tl_json_get_text(arguments, "type", NULL);
    const json_t *type = name ? find_type(types, name, &err) : NULL;
    if (name && !type)
        return tl_eprint_error(err.message);
    json_auto_t *all = json_pack("{sO}", "nodes", types);
    if (tl_json_get_bool(arguments, "json"))
        tl_out_json(type ? type : all);
    else if (type)
        print_type(type);
    else
        print_list(types);
    return status;
}

static const struct tl_option options[] = {
    {.name = "type",
     .type = TL_OPTION_TEXT,
     .value_name = "TYPE",
     .positional = true,
     .help = "Explain this built-in's ports and config"},
    {.name = "json", .help = "Print JSON, with every port and config key"},
    {0},
};

const struct tl_usage tl_nodes_usage = {
    .name = "nodes",
    .summary = "List the built-in nodes, or explain one",
    .details = "Each is a class in `tatolab.stream`. It needs no runtime. For a running stream's nodes, see `graph`.",
    .examples = "tatolab nodes\ntatolab nodes CameraSource\ntatolab nodes --json | jq -r '.nodes[].name'",
    .options = options,
};
