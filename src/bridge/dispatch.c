// Notes to and from other machines, and whether this one is online. Nothing that is heard here reaches further than a
// lease on a public output.
#include <string.h>

#include "bridge/bridge.h"
#include "bridge/export.h"
#include "wire/json.h"

struct tl_wiring tl_bridge_wiring(const json_t *body)
{
    json_int_t number = 0, capacity = 1, base = 0, start = 0;
    json_unpack((json_t *)body, "{sIsIsIsI}", "wiring", &number, "capacity", &capacity, "base", &base, "start", &start);
    return (struct tl_wiring){
        .number = (uint32_t)number, .capacity = (uint32_t)capacity, .base = (uint64_t)base, .start = (uint64_t)start};
}

void tl_bridge_tell_runtime(struct tl_bridge *bridge, json_t *body)
{
    // A runtime that has gone shows when its socket is next read.
    tl_channel_send(&bridge->control, body, NULL, 0, NULL);
    json_decref(body);
}

void tl_bridge_tell_machine(struct tl_bridge *bridge, const char *machine, json_t *note)
{
    char subject[TL_SUBJECT_SIZE];
    json_object_set_new(note, "instance", json_integer(bridge->instance));
    tl_server_send(&bridge->server, tl_subject_to(subject, bridge->machine, machine), note);
}

static void answer_who(struct tl_bridge *bridge, const char *asker)
{
    char subject[TL_SUBJECT_SIZE];
    tl_server_send(&bridge->server, tl_subject_here(subject, bridge->machine, asker),
                   tl_presence_answer(bridge->identity, bridge->catalog, bridge->server.max_payload));
}

void tl_bridge_hear(struct tl_bridge *bridge, const char *subject, const char *data, size_t size, int64_t arrived_ns)
{
    json_auto_t *note = tl_note_parse(data, size);
    struct tl_heard heard = {.note = note, .arrived_ns = arrived_ns};
    if (!note || !tl_subject_sender(subject, heard.from))
        return;
    const char *op = tl_json_get_text(note, "op", "");
    bool is_same_version = tl_json_get_int(note, "version", 0) == TL_BRIDGE_VERSION;
    // Every machine hears the other subject, and a server's permissions cannot keep a sender from some of them.
    char own_subject[TL_SUBJECT_SIZE];
    if (strcmp(op, "who") != 0 && strcmp(subject, tl_subject_to(own_subject, heard.from, bridge->machine)) != 0)
        return;
    if (strcmp(op, "claim") == 0)
        tl_claim_hear(bridge, &heard);
    else if (!bridge->is_online)
        return;
    else if (strcmp(op, "who") == 0)
        answer_who(bridge, heard.from);
    else if (strcmp(op, "want") == 0 && !is_same_version)
        tl_bridge_tell_machine(bridge, heard.from, json_pack("{ss}", "op", "version"));
    else if (strcmp(op, "want") == 0)
        tl_leases_hear_want(bridge, &heard);
    else if (strcmp(op, "got") == 0 && is_same_version)
        tl_leases_hear_got(bridge, &heard);
    else
        tl_remotes_hear(bridge, &heard);
}

static void update_online(struct tl_bridge *bridge)
{
    struct tl_error fault;
    bool is_up = bridge->server_state.is_up, is_online = is_up && bridge->claim.state == TL_CLAIM_HELD;
    if (is_up && bridge->claim.state == TL_CLAIM_ASKING)
        return;
    if (is_up && !is_online)
        tl_fail(&fault,
                "the machine name %s is in use on the server, by a machine that was there first: set TATOLAB_MACHINE "
                "to another, and join again",
                bridge->machine);
    else
        tl_fail(&fault, "%s", bridge->server_state.reason.message);
    if (is_online == bridge->is_online && strcmp(fault.message, bridge->fault.message) == 0)
        return;
    bridge->is_online = is_online;
    tl_fail(&bridge->fault, "%s", fault.message);
    if (is_up && !is_online)
        tl_leases_end(bridge);
    tl_bridge_tell_runtime(bridge, json_pack("{sssbso*}", "op", "server", "connected", is_online, "reason",
                                             is_online ? NULL : tl_json_text(fault.message)));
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
