// What comes from other machines. Each output has one ring here, which the bridge writes and any number of links read.
// They stay wired to it through an outage, so that the bags which it cost are counted when it ends.
#include <string.h>
#include <sys/eventfd.h>

#include "base/heap.h"
#include "runtime/remote/bridge.h"
#include "runtime/supervise/wiring.h"
#include "wire/json.h"

#define MAX_IMPORTS 1024

struct tl_imported_output {
    struct tl_imported_output *next;
    char address[TL_ADDRESS_SIZE];
    struct tl_graph_output output;
    bool is_wanted;  // in this pass of reconciling
    bool is_leaving; // the bridge may still write to it, so its holder cannot be given to another

    // As the bridge last said.
    bool is_flowing, has_failed, has_frames, has_clock;
    char reason[512];
    enum tl_error_code code; // of that reason
    int64_t clock_offset_ns, round_trip_ns;
    uint64_t bytes, earlier_bytes; // of this bridge, and those before it
    int64_t uncounted_gaps;        // of this bridge
};

// The oldest of that address, which is the one that the bridge is speaking of.
static struct tl_imported_output *find_first(const struct tl_bridge_process *bridge, const char *address)
{
    TL_EACH(import, bridge->imports)
        if (strcmp(import->address, address) == 0)
            return import;
    return NULL;
}

static struct tl_imported_output *find(const struct tl_bridge_process *bridge, const struct tl_address *address)
{
    char text[TL_ADDRESS_SIZE];
    tl_address_format(address, text);
    TL_EACH(import, bridge->imports)
        if (!import->is_leaving && strcmp(import->address, text) == 0)
            return import;
    return NULL;
}

static void destroy(struct tl_bridge_process *bridge, struct tl_imported_output *import)
{
    TL_REMOVE(bridge->imports, import);
    tl_graph_output_free(&import->output);
    free(import);
}

static struct tl_imported_output *create(struct tl_bridge_process *bridge, const struct tl_address *address,
                                         struct tl_error *err)
{
    size_t count = 0;
    TL_EACH(other, bridge->imports)
        count++;
    if (count >= MAX_IMPORTS) {
        tl_fail_as(err, TL_ERR_IMPORT_LIMIT, "this machine is at its limit of %d outputs read from others",
                   MAX_IMPORTS);
        return NULL;
    }
    struct tl_imported_output *import = tl_calloc(1, sizeof *import);
    if (!import) {
        tl_fail(err, "the runtime is out of memory");
        return NULL;
    }
    TL_APPEND(bridge->imports, import);
    if (tl_graph_output_init(&import->output, bridge->node, TL_RECORDER_CAPACITY, err) < 0) {
        destroy(bridge, import);
        return NULL;
    }
    tl_address_format(address, import->address);
    import->output.imported_as = import->address;
    tl_wiring_announce_output(&import->output, import->address);
    return import;
}

struct tl_graph_output *tl_imports_find(struct tl_bridge_process *bridge, const struct tl_address *address,
                                        struct tl_error *why)
{
    why->message[0] = '\0';
    bool is_usable = tl_bridge_process_may_reach(bridge, address->machine, why);
    // One that is there stays after `leave`, so that the next `join` can count what was missed.
    struct tl_imported_output *import = find(bridge, address);
    if (!import && (!bridge->joined || !(import = create(bridge, address, why))))
        return NULL;
    import->is_wanted = true;
    if (is_usable && !import->is_flowing && import->reason[0])
        tl_fail_as(why, import->code, "%s", import->reason);
    else if (is_usable && !import->is_flowing)
        tl_fail_as(why, TL_ERR_NO_MACHINE, "the machine %s has not answered yet", address->machine);
    return &import->output;
}

void tl_imports_reconcile(struct tl_bridge_process *bridge)
{
    for (struct tl_imported_output *import = bridge->imports, *next; import; import = next) {
        next = import->next;
        if (!import->is_wanted && !import->is_leaving) {
            import->is_leaving = true;
            tl_node_send(bridge->node, json_pack("{ssss}", "op", "remove_output", "output", import->address), NULL, 0);
        }
        import->is_wanted = false;
        if (import->is_leaving && !bridge->node->process)
            destroy(bridge, import);
    }
}

void tl_imports_announce(struct tl_bridge_process *bridge)
{
    TL_EACH(import, bridge->imports)
        tl_wiring_announce_output(&import->output, import->address);
}

static void count_gaps(struct tl_imported_output *import, int64_t gaps)
{
    if (gaps <= import->uncounted_gaps)
        return;
    TL_EACH(link, import->output.readers) {
        link->uncounted_gaps += (uint64_t)(gaps - import->uncounted_gaps);
        tl_node_log(link->target, TL_WARN,
                    "an unknown number of bags from %s may be lost, and are not in `dropped`: a run of that output "
                    "ended while its machine was down or out of reach",
                    import->address);
    }
    import->uncounted_gaps = gaps;
}

void tl_imports_on_status(struct tl_bridge_process *bridge, const json_t *body)
{
    struct tl_imported_output *import = find_first(bridge, tl_json_get_text(body, "output", ""));
    if (!import)
        return;
    import->is_flowing = tl_json_get_bool(body, "flowing");
    import->has_failed = tl_json_get_bool(body, "failed");
    import->has_frames |= tl_json_get_bool(body, "frames");
    import->has_clock |= json_is_integer(json_object_get(body, "clock_offset_ns"));
    tl_text_copy(import->reason, sizeof import->reason, tl_json_get_text(body, "reason", ""));
    import->code = tl_error_code_named(tl_json_get_text(body, "code", ""));
    import->clock_offset_ns = tl_json_get_int(body, "clock_offset_ns", import->clock_offset_ns);
    import->round_trip_ns = tl_json_get_int(body, "round_trip_ns", import->round_trip_ns);
    import->bytes = (uint64_t)tl_json_get_int(body, "bytes", (int64_t)import->bytes);
    count_gaps(import, tl_json_get_int(body, "uncounted_gaps", 0));
}

void tl_imports_on_removed(struct tl_bridge_process *bridge, const json_t *body)
{
    struct tl_imported_output *import = find_first(bridge, tl_json_get_text(body, "output", ""));
    if (import && import->is_leaving)
        destroy(bridge, import);
}

void tl_imports_after_exit(struct tl_bridge_process *bridge)
{
    TL_EACH(import, bridge->imports) {
        import->is_flowing = import->has_failed = false;
        import->reason[0] = '\0';
        import->earlier_bytes += import->bytes;
        import->bytes = 0;
        import->uncounted_gaps = 0;
        // It may have been about to wake them.
        TL_EACH(link, import->output.readers)
            eventfd_write(link->target->wake_fd, 1);
    }
}

void tl_imports_free(struct tl_bridge_process *bridge)
{
    while (bridge->imports)
        destroy(bridge, bridge->imports);
}

bool tl_imports_has_failed(const struct tl_bridge_process *bridge, const struct tl_address *address)
{
    const struct tl_imported_output *import = find(bridge, address);
    return import && import->has_failed && bridge->is_connected;
}

json_t *tl_imports_report(const struct tl_bridge_process *bridge, const struct tl_address *address, uint64_t lost,
                          uint64_t uncounted_gaps)
{
    static const struct tl_imported_output blank;
    const struct tl_imported_output *import = find(bridge, address);
    import = import ? import : &blank;
    return json_pack(
        "{so?so?sIsIsIsb}", "clock_offset_ns", import->has_clock ? json_integer(import->clock_offset_ns) : NULL,
        "round_trip_ns", import->has_clock ? json_integer(import->round_trip_ns) : NULL, "bytes",
        (json_int_t)((import->earlier_bytes + import->bytes) & INT64_MAX), "lost", (json_int_t)(lost & INT64_MAX),
        "uncounted_gaps", (json_int_t)(uncounted_gaps & INT64_MAX), "frames", import->has_frames);
}
