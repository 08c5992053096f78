#include "bridge/bridge.h"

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
