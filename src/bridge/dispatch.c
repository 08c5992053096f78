#include "bridge/dispatch.h"

#include <string.h>

#include "wire/json.h"

static void answer_who(struct tl_bridge *bridge, const char *asker)
{
    char subject[TL_SUBJECT_SIZE];
    tl_server_send(&bridge->server, tl_subject_here(subject, bridge->machine, asker),
                   tl_presence_answer(bridge->identity, bridge->catalog, bridge->server.max_payload));
}

void tl_bridge_on_note(struct tl_bridge *bridge, const char *subject, const char *data, size_t size, int64_t arrived_ns)
{
    json_auto_t *body = tl_note_parse(data, size);
    struct tl_note note = {.body = body, .arrived_ns = arrived_ns};
    if (!body || !tl_subject_sender(subject, note.from))
        return;
    const char *op = tl_json_get_text(body, "op", "");
    bool is_same_version = tl_json_get_int(body, "version", 0) == TL_BRIDGE_VERSION;
    // Every machine receives the other subject, and a server's permissions cannot keep a sender from some of them.
    char own_subject[TL_SUBJECT_SIZE];
    if (strcmp(op, "who") != 0 && strcmp(subject, tl_subject_to(own_subject, note.from, bridge->machine)) != 0)
        return;
    if (strcmp(op, "claim") == 0)
        tl_claim_on_note(bridge, &note);
    else if (!bridge->is_online)
        return;
    else if (strcmp(op, "who") == 0)
        answer_who(bridge, note.from);
    else if (strcmp(op, "want") == 0 && !is_same_version)
        tl_bridge_tell_machine(bridge, note.from, json_pack("{ss}", "op", "version"));
    else if (strcmp(op, "want") == 0)
        tl_leases_on_want(bridge, &note);
    else if (strcmp(op, "got") == 0 && is_same_version)
        tl_leases_on_got(bridge, &note);
    else
        tl_remotes_on_note(bridge, &note);
}

static void update_online(struct tl_bridge *bridge)
{
    struct tl_error fault = bridge->server_state.reason;
    bool is_up = bridge->server_state.is_up, is_online = is_up && bridge->claim.state == TL_CLAIM_HELD;
    if (is_up && bridge->claim.state == TL_CLAIM_ASKING)
        return;
    if (is_up && !is_online)
        tl_fail_as(
            &fault, TL_ERR_MACHINE_NAME_IN_USE,
            "the machine name %s is in use on the server, by a machine that was there first: set TATOLAB_MACHINE "
            "to another, and join again",
            bridge->machine);
    if (is_online == bridge->is_online && strcmp(fault.message, bridge->fault.message) == 0)
        return;
    bridge->is_online = is_online;
    bridge->fault = fault;
    if (is_up && !is_online)
        tl_leases_end(bridge);
    tl_bridge_tell_runtime(bridge, json_pack("{sssbso*ss*}", "op", "server", "connected", is_online, "reason",
                                             is_online ? NULL : tl_json_text(fault.message), "code",
                                             is_online ? NULL : tl_error_code_name(tl_error_code(&fault))));
}

void tl_bridge_tick(struct tl_bridge *bridge, int64_t now_ns)
{
    bridge->due_ns = INT64_MAX;
    tl_claim_tick(bridge, now_ns);
    update_online(bridge);
    tl_leases_tick(bridge, now_ns);
    tl_remotes_tick(bridge, now_ns);
    TL_EACH(export, bridge->exports)
        tl_export_tick(bridge, export, now_ns);
}
