// `machines`: who is on the joined server, as it answers now, and what this machine's runtime is sending.
#include "cli/command.h"
#include "cli/launch.h"
#include "cli/programs.h"
#include "cli/render/output.h"
#include "cli/render/table.h"
#include "wire/joined.h"
#include "wire/json.h"

static void add_rows(json_t *rows, const json_t *machine)
{
    const char *name = tl_json_get_text(machine, "name", "");
    const char *here = tl_json_get_bool(machine, "this_machine") ? " (this one)" : "";
    const json_t *outputs = json_object_get(machine, "outputs");
    if (json_object_get(machine, "error"))
        tl_say("%s", tl_json_get_text(machine, "error", ""));
    if (json_object_get(machine, "unlisted"))
        tl_say("%s has %jd more outputs than fit in its answer", name,
               (intmax_t)tl_json_get_int(machine, "unlisted", 0));
    if (!json_array_size(outputs))
        json_array_append_new(rows, json_pack("[s+s]", name, here, "-"));
    for (size_t i = 0; i < json_array_size(outputs); i++)
        json_array_append_new(
            rows, json_pack("[s+s++]", name, here, name, "/", json_string_value(json_array_get(outputs, i))));
}

static void print_table(const json_t *machines)
{
    json_t *rows = json_pack("[[ss]]", "MACHINE", "PUBLIC OUTPUT");
    for (size_t i = 0; i < json_array_size(machines); i++)
        add_rows(rows, json_array_get(machines, i));
    tl_print_table(rows);
}

static int add_survey(json_t *report, const json_t *joined, struct tl_error *err)
{
    json_auto_t *survey = tl_survey(joined, err);
    if (!survey)
        return -1;
    size_t index = 0;
    json_t *machine = NULL;
    json_array_foreach(json_object_get(survey, "machines"), index, machine) {
        bool is_this = json_equal(json_object_get(machine, "identity"), json_object_get(joined, "identity"));
        json_object_set_new(machine, "this_machine", json_boolean(is_this));
        json_object_del(machine, "identity");
    }
    TL_JSON_COPY(report, survey, "server", "machines");
    return 0;
}

static void explain_absence(const json_t *joined, const json_t *runtime)
{
    if (!joined)
        tl_say("this machine has not joined a server: see `tatolab join --help`");
    else if (!runtime)
        tl_say("no runtime is running, so other machines do not see this one");
    else if (!tl_json_get_bool(runtime, "connected"))
        tl_say("this machine's runtime is not connected: %s",
               tl_json_get_text(runtime, "reason", "run `tatolab join` again"));
}

int tl_machines_main(const json_t *arguments)
{
    struct tl_error err;
    char name[TL_NAME_SIZE];
    json_auto_t *joined = NULL, *runtime = NULL;
    if (tl_joined_read(&joined, &err) < 0 || tl_ask_if_running("machines", &runtime, &err) < 0)
        return tl_say_error(err.message);
    tl_joined_machine_name(name);
    json_auto_t *report = json_pack("{sssbso?sbsns[]s[]}", "machine", name, "joined", joined != NULL, "url",
                                    tl_joined_shown_url(joined), "connected", false, "server", "machines", "exported");
    if (!report)
        return tl_say_error("out of memory");
    TL_JSON_COPY(report, runtime, "connected", "reason", "exported");
    bool has_failed = joined && add_survey(report, joined, &err) < 0;
    if (has_failed && !json_object_get(report, "reason"))
        json_object_set_new(report, "reason", tl_json_text(err.message));

    bool wants_json = tl_json_get_bool(arguments, "json");
    if (wants_json)
        tl_out_json(report);
    if (has_failed)
        return tl_say_error(err.message);
    if (joined && !wants_json)
        print_table(json_object_get(report, "machines"));
    explain_absence(joined, runtime);
    return TL_EXIT_DONE;
}

static const struct tl_option options[] = {
    {.name = "json", .help = "Print JSON, with the server and what this machine is sending"},
    {0},
};

const struct tl_usage tl_machines_usage = {
    .name = "machines",
    .summary = "List the machines on the joined server, and their `public` outputs",
    .details =
        "Each output is shown by the address that `b.remote_output` takes. A machine is listed while its runtime "
        "runs. It starts no runtime.",
    .examples = "tatolab machines\ntatolab machines --json | jq .exported",
    .options = options,
};
