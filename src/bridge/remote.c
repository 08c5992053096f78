#include "bridge/remote.h"

#include <string.h>

#include "wire/json.h"
#include "wire/words.h"

// One straight after the other, before anything is asked for, so that the first bag finds the clock's offset known.
#define FIRST_PROBES 4
#define ASK_AGAIN_NS (400 * TL_MILLISECOND)

static struct tl_remote *find_remote(const struct tl_bridge *bridge, const char *name)
{
    TL_EACH(remote, bridge->remotes)
        if (strcmp(remote->name, name) == 0)
            return remote;
    return NULL;
}

static bool is_ready(const struct tl_remote *remote)
{
    return remote->answers >= FIRST_PROBES;
}

static bool is_taken_from(const struct tl_remote *remote)
{
    return is_ready(remote) && !remote->lateness.shed_ns;
}

static void send_want(struct tl_bridge *bridge, const struct tl_remote *remote, bool wants_any)
{
    json_t *outputs = json_array();
    TL_EACH(import, remote->imports)
        if (wants_any && json_array_size(outputs) < TL_MOST_OUTPUTS_READ)
            json_array_append_new(outputs, json_string(import->address));
    tl_bridge_tell_machine(bridge, remote->name,
                           json_pack("{sssosI}", "op", "want", "outputs", outputs, "asked_ns", tl_now_ns()));
}

static void lose(struct tl_remote *remote, bool is_away)
{
    remote->answers = 0;
    remote->is_away = is_away;
    remote->lateness = (struct tl_lateness){0};
    TL_EACH(import, remote->imports) {
        import->offer = TL_OFFER_UNKNOWN;
        import->has_failed = false;
    }
}

static void take_probe(struct tl_bridge *bridge, struct tl_remote *remote, const struct tl_note *note)
{
    const json_t *body = note->body;
    struct tl_clock_probe probe = {tl_json_get_int(body, "asked_ns", -1), tl_json_get_int(body, "heard_ns", -1),
                                   tl_json_get_int(body, "replied_ns", -1), note->arrived_ns};
    pthread_mutex_lock(&bridge->lock);
    bool is_valid = tl_offset_add(&remote->offset, &probe, !is_ready(remote));
    if (is_valid)
        tl_lateness_add(&remote->lateness, &remote->offset, &probe);
    pthread_mutex_unlock(&bridge->lock);
    if (is_valid && !is_ready(remote)) {
        remote->answers++;
        remote->ask_ns = 0;
    }
}

static void take_offers(struct tl_bridge *bridge, struct tl_remote *remote, const json_t *outputs)
{
    TL_EACH(import, remote->imports) {
        const json_t *entry = json_object_get(outputs, import->address);
        int offer = tl_word_index(tl_offer_names, tl_json_get_text(entry, "state", ""));
        if (offer <= TL_OFFER_UNKNOWN)
            continue;
        if (offer != TL_OFFER_READY && offer != (int)import->offer)
            tl_import_on_idle(bridge, import, (enum tl_offer)offer);
        import->offer = (enum tl_offer)offer;
        import->has_failed = tl_json_get_bool(entry, "failed");
    }
}

void tl_remotes_on_note(struct tl_bridge *bridge, const struct tl_note *note)
{
    struct tl_remote *remote = find_remote(bridge, note->from);
    const char *op = tl_json_get_text(note->body, "op", "");
    if (!remote)
        return;
    remote->version = tl_json_get_int(note->body, "version", 0);
    if (remote->version != TL_BRIDGE_VERSION) {
        lose(remote, true);
        remote->heard_ns = note->arrived_ns;
    } else if (strcmp(op, "goodbye") == 0) {
        lose(remote, true);
    } else if (strcmp(op, "offers") == 0) {
        remote->heard_ns = note->arrived_ns;
        remote->is_away = false;
        take_probe(bridge, remote, note);
        if (is_taken_from(remote))
            take_offers(bridge, remote, json_object_get(note->body, "outputs"));
    }
}

// Left empty when the import flows, or the answer is on its way. `place` is the import's in its remote's list.
static void explain(const struct tl_remote *remote, const struct tl_import *import, size_t place,
                    struct tl_error *reason)
{
    *reason->message = '\0';
    if (remote->version != TL_BRIDGE_VERSION)
        tl_fail_version(reason, remote->name, remote->version);
    else if (remote->is_away)
        tl_fail_as(reason, TL_ERR_NO_MACHINE,
                   "the machine %s is not there: see that it is up and has joined, with `tatolab machines`",
                   remote->name);
    else if (remote->lateness.shed_ns)
        tl_fail_as(reason, TL_ERR_NETWORK_TOO_SLOW,
                   "the network brings bags from %s too slowly, so none are taken until its backlog has passed; "
                   "those missed will count as dropped: read fewer or smaller bags",
                   remote->name);
    else if (place >= TL_MOST_OUTPUTS_READ)
        tl_fail_as(reason, TL_ERR_IMPORT_LIMIT, "this machine is at its limit of %d outputs read from %s",
                   TL_MOST_OUTPUTS_READ, remote->name);
    else if (import->offer == TL_OFFER_NOT_RUNNING)
        tl_fail_as(reason, TL_ERR_NOT_RUNNING, "the stream %.*s is not running on %s",
                   (int)strcspn(import->address, "/"), import->address, remote->name);
    else if (import->offer == TL_OFFER_NOT_EXPOSED)
        tl_fail_as(reason, TL_ERR_NOT_EXPOSED, "%s is not exposed by %s: it must be there, and `public`",
                   import->address, remote->name);
}

// The figures go with each heartbeat, and a change of state at once.
static void report(struct tl_bridge *bridge, const struct tl_remote *remote, struct tl_import *import, size_t place,
                   bool is_heartbeat)
{
    struct tl_error reason;
    explain(remote, import, place, &reason);
    bool is_flowing = import->offer == TL_OFFER_READY && !*reason.message;
    pthread_mutex_lock(&bridge->lock);
    json_int_t gaps = (json_int_t)import->arrivals.assembly.uncounted_gaps;
    pthread_mutex_unlock(&bridge->lock);
    const json_t *before = import->report;
    bool has_changed = is_flowing != tl_json_get_bool(before, "flowing") ||
                       gaps != tl_json_get_int(before, "uncounted_gaps", 0) ||
                       import->has_failed != tl_json_get_bool(before, "failed") ||
                       strcmp(reason.message, tl_json_get_text(before, "reason", "")) != 0;
    if (!has_changed && !(is_heartbeat && (int64_t)import->bytes_before != tl_json_get_int(before, "bytes", 0)))
        return;
    pthread_mutex_lock(&bridge->lock);
    json_t *body =
        json_pack("{sssssbsbss*sIsbsI}", "op", "import", "output", import->output, "flowing", is_flowing, "failed",
                  import->has_failed, "reason", *reason.message ? reason.message : NULL, "bytes",
                  (json_int_t)import->arrivals.bytes, "frames", import->arrivals.has_frames, "uncounted_gaps", gaps);
    pthread_mutex_unlock(&bridge->lock);
    if (*reason.message)
        json_object_set_new(body, "code", json_string(tl_error_code_name(tl_error_code(&reason))));
    if (is_ready(remote))
        json_object_update_new(body, json_pack("{sIsI}", "clock_offset_ns", remote->offset.to_ns, "round_trip_ns",
                                               remote->offset.round_trip_ns));
    json_decref(import->report);
    import->report = json_incref(body);
    tl_bridge_tell_runtime(bridge, body);
}

static void tick_remote(struct tl_bridge *bridge, struct tl_remote *remote, int64_t now_ns)
{
    if (!bridge->is_online) {
        lose(remote, false);
        remote->heard_ns = remote->ask_ns = 0;
    } else if (!remote->heard_ns) {
        remote->heard_ns = now_ns;
    } else if (now_ns - remote->heard_ns >= (remote->answers || remote->is_away ? TL_SILENCE_NS : TL_HEARTBEAT_NS)) {
        lose(remote, true);
        remote->version = TL_BRIDGE_VERSION;
    }
    bool is_heartbeat = bridge->is_online && now_ns >= remote->ask_ns;
    size_t place = 0;
    TL_EACH(import, remote->imports) {
        // Before the `want`, on the same connection, so that no bag which that brings is missed.
        tl_import_listen(bridge, import, is_taken_from(remote) && place < TL_MOST_OUTPUTS_READ);
        if (is_heartbeat)
            tl_import_heartbeat(bridge, import, now_ns);
        report(bridge, remote, import, place++, is_heartbeat);
    }
    if (is_heartbeat) {
        send_want(bridge, remote, is_taken_from(remote));
        remote->ask_ns = now_ns + (is_ready(remote) ? TL_HEARTBEAT_NS : ASK_AGAIN_NS);
    }
    if (bridge->is_online)
        tl_bridge_wake_by(bridge, remote->ask_ns);
}

void tl_remotes_tick(struct tl_bridge *bridge, int64_t now_ns)
{
    TL_EACH(remote, bridge->remotes)
        tick_remote(bridge, remote, now_ns);
}

void tl_remotes_leave(struct tl_bridge *bridge)
{
    TL_EACH(remote, bridge->remotes)
        if (bridge->is_online)
            send_want(bridge, remote, false);
}

static int add_import(struct tl_bridge *bridge, const struct tl_address *output, const struct tl_message *message,
                      struct tl_error *err)
{
    struct tl_import *import = tl_import_new(bridge, output, message, err);
    if (!import)
        return -1;
    struct tl_remote *known = find_remote(bridge, output->machine), *remote = known ? known : calloc(1, sizeof *remote);
    if (!remote) {
        tl_import_free(import);
        return tl_fail(err, "out of memory");
    }
    pthread_mutex_lock(&bridge->lock);
    if (!known) {
        tl_text_copy(remote->name, sizeof remote->name, output->machine);
        remote->version = TL_BRIDGE_VERSION;
        TL_APPEND(bridge->remotes, remote);
    }
    TL_APPEND(remote->imports, import);
    pthread_mutex_unlock(&bridge->lock);
    remote->ask_ns = 0;
    return 0;
}

static void remove_import(struct tl_bridge *bridge, struct tl_remote *remote, struct tl_import *import)
{
    pthread_mutex_lock(&bridge->lock);
    TL_REMOVE(remote->imports, import);
    if (!remote->imports)
        TL_REMOVE(bridge->remotes, remote);
    pthread_mutex_unlock(&bridge->lock);
    tl_import_free(import);
    remote->ask_ns = 0;
    if (remote->imports)
        return;
    if (bridge->is_online)
        send_want(bridge, remote, false);
    free(remote);
}

int tl_remotes_take_message(struct tl_bridge *bridge, const char *op, struct tl_message *message, struct tl_error *err)
{
    const char *text = tl_json_get_text(message->body, "output", "");
    struct tl_address output;
    if (tl_address_parse(text, &output, err) < 0)
        return -1;
    if (strcmp(op, "output") == 0)
        return add_import(bridge, &output, message, err);

    struct tl_remote *remote = find_remote(bridge, output.machine);
    struct tl_import *import = remote ? remote->imports : NULL;
    while (import && strcmp(import->output, text) != 0)
        import = import->next;
    if (strcmp(op, "remove_output") == 0) {
        if (import)
            remove_import(bridge, remote, import);
        tl_bridge_tell_runtime(bridge, json_pack("{ssss}", "op", "output_removed", "output", text));
    } else if (import) {
        struct tl_link_message link = tl_link_message_parse(message);
        pthread_mutex_lock(&bridge->lock);
        int state = tl_writer_rewire(&import->arrivals.writer, &link, err);
        pthread_mutex_unlock(&bridge->lock);
        return state;
    }
    return 0;
}
