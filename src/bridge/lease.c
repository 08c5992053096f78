#include "bridge/lease.h"

#include <string.h>

#include "wire/json.h"
#include "wire/words.h"

#define MOST_LEASES 4096
// Past this many, only outputs that are public now are taken on, so made-up addresses crowd none of those out.
#define MOST_EXPORTS 1024
// While the runtime has this much unread, a `want` is as good as lost.
#define LARGEST_BACKLOG TL_MIB

struct tl_lease {
    struct tl_lease *next;
    char machine[TL_NAME_SIZE];
    int64_t ends_ns;
    size_t count;
    struct tl_export *exports[TL_MOST_OUTPUTS_READ];
};

static struct tl_lease *find_lease(const struct tl_bridge *bridge, const char *machine, size_t *passed)
{
    TL_EACH(lease, bridge->leases) {
        if (strcmp(lease->machine, machine) == 0)
            return lease;
        ++*passed;
    }
    return NULL;
}

static bool has_room_for(const struct tl_bridge *bridge, const char *address)
{
    size_t count = 0;
    TL_EACH(export, bridge->exports)
        count++;
    for (size_t i = 0; count >= MOST_EXPORTS && i < json_array_size(bridge->catalog); i++) {
        const char *listed = json_string_value(json_array_get(bridge->catalog, i));
        if (listed && strcmp(listed, address) == 0)
            return true;
    }
    return count < MOST_EXPORTS;
}

static struct tl_export *hold(struct tl_bridge *bridge, const char *address)
{
    struct tl_export *export = address ? tl_export_find(bridge, address) : NULL;
    if (!export && tl_is_output_address(address) && has_room_for(bridge, address))
        export = tl_export_new(bridge, address);
    if (export && !export->leases++)
        tl_bridge_tell_runtime(bridge, json_pack("{ssss}", "op", "want", "address", address));
    return export;
}

static void release_all(struct tl_bridge *bridge, const struct tl_lease *lease)
{
    for (size_t i = 0; i < lease->count; i++) {
        struct tl_export *export = lease->exports[i];
        if (--export->leases)
            continue;
        tl_bridge_tell_runtime(bridge, json_pack("{ssss}", "op", "unwant", "address", export->address));
        tl_export_free(bridge, export);
    }
}

static void end_lease(struct tl_bridge *bridge, struct tl_lease *lease)
{
    release_all(bridge, lease);
    TL_REMOVE(bridge->leases, lease);
    free(lease);
}

static void renew(struct tl_bridge *bridge, struct tl_lease *lease, const json_t *outputs, int64_t now_ns)
{
    struct tl_lease before = *lease;
    lease->count = 0;
    for (size_t i = 0; i < TL_MIN(json_array_size(outputs), (size_t)TL_MOST_OUTPUTS_READ); i++) {
        struct tl_export *export = hold(bridge, json_string_value(json_array_get(outputs, i)));
        if (export)
            lease->exports[lease->count++] = export;
    }
    lease->ends_ns = now_ns + TL_SILENCE_NS;
    release_all(bridge, &before);
    // A reader that is back has to learn where a ring ended before it learns that the stream is not running.
    for (size_t i = 0; !before.count && i < lease->count; i++) {
        lease->exports[i]->mark_ns = 0;
        tl_export_tick(bridge, lease->exports[i], now_ns);
    }
}

// `lease` may be NULL.
static json_t *offers_for(const struct tl_lease *lease)
{
    json_t *outputs = json_object();
    for (size_t i = 0; lease && i < lease->count; i++) {
        const struct tl_export *export = lease->exports[i];
        // A stream has not ended for its readers until they have its last bags.
        bool is_draining = export->offer == TL_OFFER_NOT_RUNNING && tl_export_is_draining(export);
        json_object_set_new(outputs, export->address,
                            json_pack("{sssb}", "state", tl_offer_names[is_draining ? TL_OFFER_READY : export->offer],
                                      "failed", export->has_failed));
    }
    return json_pack("{ssso}", "op", "offers", "outputs", outputs);
}

void tl_leases_on_want(struct tl_bridge *bridge, const struct tl_note *note)
{
    if (bridge->control.backlog > LARGEST_BACKLOG)
        return;
    size_t others = 0;
    const json_t *outputs = json_object_get(note->body, "outputs");
    struct tl_lease *lease = find_lease(bridge, note->from, &others);
    if (!lease && json_array_size(outputs) && others < MOST_LEASES && (lease = calloc(1, sizeof *lease))) {
        tl_text_copy(lease->machine, sizeof lease->machine, note->from);
        TL_APPEND(bridge->leases, lease);
    }
    if (lease)
        renew(bridge, lease, outputs, note->arrived_ns);

    json_t *answer = offers_for(lease);
    json_object_update_new(answer, json_pack("{sIsIsI}", "asked_ns", tl_json_get_int(note->body, "asked_ns", -1),
                                             "heard_ns", note->arrived_ns, "replied_ns", tl_now_ns()));
    tl_bridge_tell_machine(bridge, note->from, answer);
    if (lease && !lease->count)
        end_lease(bridge, lease);
}

void tl_leases_on_got(struct tl_bridge *bridge, const struct tl_note *note)
{
    const struct tl_lease *lease = find_lease(bridge, note->from, &(size_t){0});
    const json_t *body = note->body;
    for (size_t i = 0; lease && i < lease->count; i++)
        if (strcmp(lease->exports[i]->address, tl_json_get_text(body, "address", "")) == 0)
            tl_cwnd_ack(&lease->exports[i]->window, (uint64_t)tl_json_get_int(body, "instance", 0),
                        (uint64_t)tl_json_get_int(body, "position", 0), tl_json_get_int(body, "round_trip_ns", 0),
                        note->arrived_ns);
}

void tl_leases_take_offer(struct tl_bridge *bridge, const json_t *body)
{
    struct tl_export *export = tl_export_find(bridge, tl_json_get_text(body, "address", ""));
    int offer = tl_word_index(tl_offer_names, tl_json_get_text(body, "state", ""));
    if (!export || offer < 0)
        return;
    export->offer = (enum tl_offer)offer;
    export->has_failed = tl_json_get_bool(body, "failed");
    export->has_news = true;
    if (export->offer == TL_OFFER_NOT_EXPOSED)
        tl_export_stop(bridge, export);
}

static bool has_news(const struct tl_lease *lease)
{
    for (size_t i = 0; i < lease->count; i++)
        if (lease->exports[i]->has_news)
            return true;
    return false;
}

void tl_leases_tick(struct tl_bridge *bridge, int64_t now_ns)
{
    for (struct tl_lease *lease = bridge->leases, *next; lease; lease = next) {
        next = lease->next;
        if (now_ns >= lease->ends_ns) {
            end_lease(bridge, lease);
            continue;
        }
        if (has_news(lease))
            tl_bridge_tell_machine(bridge, lease->machine, offers_for(lease));
        tl_bridge_wake_by(bridge, lease->ends_ns);
    }
    TL_EACH(export, bridge->exports)
        export->has_news = false;
}

void tl_leases_end(struct tl_bridge *bridge)
{
    TL_EACH(export, bridge->exports)
        tl_export_stop(bridge, export);
    while (bridge->leases) {
        if (bridge->is_online)
            tl_bridge_tell_machine(bridge, bridge->leases->machine, json_pack("{ss}", "op", "goodbye"));
        end_lease(bridge, bridge->leases);
    }
}
