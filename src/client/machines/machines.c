// `machines`: who is on the joined server, as it answers now, and what this machine's runtime is sending.
#include "client/machines/machines.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "client/programs.h"
#include "wire/joined.h"

int tl_ask_if_running(const struct tl_call *call, const char *op, json_t **result, struct tl_error *err)
{
    int status = tl_call_ask(call, json_pack("{ss}", "op", op), result, err);
    // One that had nothing to do may just have exited.
    return status == TL_NO_RUNTIME || status == TL_RUNTIME_LOST ? 0 : status;
}

json_t *tl_machines_discover(const json_t *joined, struct tl_error *err)
{
    // On stdin, since any user may read a command line and the URL may hold a password.
    TL_AUTO_CLOSE int input = memfd_create("joined", MFD_CLOEXEC);
    if (input < 0 || json_dumpfd(joined, input, 0) < 0 || lseek(input, 0, SEEK_SET) < 0) {
        tl_fail_errno(err, "cannot look for other machines");
        return NULL;
    }
    struct tl_query query = {"--survey", "other machines"};
    if (tl_query_start(&query, "bridge", input, err) < 0)
        return NULL;
    int status = 0;
    json_auto_t *answer = tl_query_wait(&query, &status);
    if (json_is_array(json_object_get(answer, "machines")))
        return json_incref(answer);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
        tl_fail(err, "the server is unreachable: it, or the look-up of its name, did not answer");
    else
        tl_fail(err, "%s", tl_json_get_text(answer, "error", "tatolab-bridge failed. Install Tatolab again"));
    return NULL;
}

static int add_machines(json_t *report, const json_t *joined, struct tl_error *err)
{
    json_auto_t *found = tl_machines_discover(joined, err);
    if (!found)
        return -1;
    size_t index = 0;
    json_t *machine = NULL;
    json_array_foreach(json_object_get(found, "machines"), index, machine) {
        bool is_this = json_equal(json_object_get(machine, "identity"), json_object_get(joined, "identity"));
        json_object_set_new(machine, "this_machine", json_boolean(is_this));
        json_object_del(machine, "identity");
    }
    TL_JSON_COPY(report, found, "server", "machines");
    return 0;
}

static void explain_absence(const struct tl_call *call, const json_t *joined, const json_t *runtime)
{
    const char *reason = tl_json_get_text(runtime, "reason", NULL);
    bool is_connected = tl_json_get_bool(runtime, "connected");
    if (!joined)
        tl_call_note(call, "this machine has not joined a server: see %s",
                     TL_NEXT_STEP(call->caller, "join", {"help", "--help"}));
    else if (!runtime)
        tl_call_note(call, "no runtime is running, so other machines do not see this one");
    else if (!is_connected && reason)
        tl_call_note(call, "this machine's runtime is not connected: %s", reason);
    else if (!is_connected)
        tl_call_note(call, "this machine's runtime is not connected: run %s again",
                     TL_NEXT_STEP(call->caller, "join", {0}));
}

// The report is emitted, since there is one also when the server does not answer. Its `server` is then null.
static int list_machines(struct tl_call *call, struct tl_error *err)
{
    char name[TL_NAME_SIZE];
    json_auto_t *joined = NULL, *runtime = NULL;
    if (tl_joined_read(&joined, err) < 0 || tl_ask_if_running(call, "machines", &runtime, err) < 0)
        return -1;
    tl_joined_machine_name(name);
    json_auto_t *report = json_pack("{sssbso?sbsns[]s[]}", "machine", name, "joined", joined != NULL, "url",
                                    tl_joined_shown_url(joined), "connected", false, "server", "machines", "exported");
    if (!report)
        return tl_fail(err, "out of memory");
    TL_JSON_COPY(report, runtime, "connected", "reason", "exported");
    int status = joined ? add_machines(report, joined, err) : 0;
    if (status < 0 && !json_object_get(report, "reason"))
        json_object_set_new(report, "reason", tl_json_text(err->message));
    tl_call_emit(call, (struct tl_item){report}, NULL);
    if (status == 0)
        explain_absence(call, joined, runtime);
    return status;
}

static const struct tl_option options[] = {
    {.name = "json", .terminal_only = true, .help = "Print JSON, with the server and what this machine is sending"},
    {0},
};

const struct tl_operation tl_machines_operation = {
    .usage =
        {.name = "machines",
         .summary = "List the machines on the joined server, and their `public` outputs",
         .details =
             "Each output is shown by the address that `b.remote_output` takes. A machine is listed while its runtime "
             "runs. It starts no runtime.",
         .examples = "tatolab machines\ntatolab machines --json | jq .exported",
         .options = options},
    .run = list_machines,
};
