// What leaves this machine. An output is wired to the bridge only while it is `public` and another machine wants it.
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/heap.h"
#include "runtime/control/report.h"
#include "runtime/remote/bridge.h"
#include "runtime/supervise/wiring.h"
#include "shm/pool.h"
#include "wire/json.h"

// Other machines can ask for anything. Past this many, only requests for what is public now are remembered.
#define MAX_WANTS 1024
// A reader that misses a forgotten end reports an uncounted gap.
#define MAX_ENDS 1024

enum offer {
    UNTOLD,
    READY,
    READY_BUT_FAILED,
    NOT_RUNNING,
    NOT_EXPOSED,
};

struct tl_exported_output {
    struct tl_exported_output *next;
    char address[TL_ADDRESS_SIZE];
    struct tl_plan_link spec;
    enum offer offer;           // as last sent
    struct tl_graph_link *link; // a new one for each ring, so that the bridge can still read out the one before
};

// Only the level counts here: nothing in a recipe or a reader can widen it.
static enum offer find_offer(const struct tl_runtime *runtime, const struct tl_address *address,
                             struct tl_graph_output **output)
{
    struct tl_error ignored;
    const struct tl_stream *stream = tl_stream_find(runtime, address->stream, &ignored);
    *output = NULL;
    if (!stream || !stream->graph.nodes)
        return NOT_RUNNING;
    const struct tl_plan *plan = stream->graph.plan;
    int node = tl_plan_find_node(plan, address->node, &ignored);
    int port = node < 0 ? -1 : tl_plan_find_output(&plan->nodes[node], address->port, &ignored);
    if (port < 0 || tl_wiring_exposure(stream, &plan->nodes[node], (size_t)port) != TL_PUBLIC)
        return NOT_EXPOSED;
    *output = &stream->graph.nodes[node]->outputs[port];
    return stream->graph.nodes[node]->state == TL_FAILED ? READY_BUT_FAILED : READY;
}

static void send_offer(struct tl_bridge_process *bridge, const char *address, enum offer offer)
{
    const char *state = offer == NOT_RUNNING ? "not running" : offer == NOT_EXPOSED ? "not exposed" : "ready";
    tl_node_send(
        bridge->node,
        json_pack("{sssssssb}", "op", "offer", "address", address, "state", state, "failed", offer == READY_BUT_FAILED),
        NULL, 0);
}

static void remove_link(struct tl_exported_output *export, bool may_drain)
{
    if (export->link)
        export->link->may_drain = may_drain;
    tl_graph_link_destroy(export->link);
    export->link = NULL;
}

static void add_link(struct tl_bridge_process *bridge, struct tl_exported_output *export,
                     struct tl_graph_output *output)
{
    struct tl_error err;
    if (!(export->link = tl_graph_link_create(bridge->node, &export->spec, &err))) {
        tl_journal_log(bridge->runtime->own_log, TL_ERROR, "cannot send %s: %s", export->address, err.message);
        return;
    }
    export->link->exported_as = export->address;
    export->link->may_drain = true; // if it is cut because its stream ends
    tl_graph_link_wire(export->link, output);
}

static void reconcile_export(struct tl_bridge_process *bridge, struct tl_exported_output *export)
{
    struct tl_graph_output *output = NULL;
    enum offer offer = find_offer(bridge->runtime, &export->spec.source, &output);
    const struct tl_graph_output *wired = export->link ? export->link->source : NULL;
    if (offer == NOT_EXPOSED || output != wired)
        remove_link(export, offer != NOT_EXPOSED && !wired);
    if (output && !export->link)
        add_link(bridge, export, output);
    if (offer != export->offer)
        send_offer(bridge, export->address, export->offer = offer);
}

static struct tl_exported_output *find(const struct tl_bridge_process *bridge, const char *address)
{
    TL_EACH(export, bridge->exports)
        if (strcmp(export->address, address) == 0)
            return export;
    return NULL;
}

void tl_exports_want(struct tl_bridge_process *bridge, const char *address)
{
    struct tl_address source;
    char cast[TL_ADDRESS_SIZE];
    // One spelling only, so that no output gets a second link.
    if (tl_address_parse(address, &source, NULL) < 0 || source.machine[0] || !source.stream[0] ||
        strcmp(tl_address_format(&source, cast), address) != 0)
        return;
    struct tl_exported_output *export = find(bridge, address);
    if (export) {
        export->offer = UNTOLD;
        return;
    }
    size_t count = 0;
    TL_EACH(other, bridge->exports)
        count++;
    struct tl_graph_output *output = NULL;
    enum offer offer = find_offer(bridge->runtime, &source, &output);
    if (count >= (output ? MAX_WANTS + TL_POOL_HOLDERS : MAX_WANTS) || !(export = tl_calloc(1, sizeof *export))) {
        send_offer(bridge, address, output ? NOT_RUNNING : offer);
        return;
    }
    tl_text_copy(export->address, sizeof export->address, address);
    export->spec = (struct tl_plan_link){.source = source, .delivery = TL_ORDERED, .capacity = TL_RECORDER_CAPACITY};
    TL_APPEND(bridge->exports, export);
    json_t *end = json_object_get(bridge->ends, address);
    if (end)
        tl_node_send(bridge->node, json_incref(end), NULL, 0);
}

static json_t *address_of(const struct tl_node *node, size_t port)
{
    return json_sprintf("%s/%s/%s", node->stream->name, node->spec->name, node->spec->outputs.items[port].name);
}

void tl_exports_note_end(struct tl_bridge_process *bridge, const struct tl_node *node, size_t port)
{
    const struct tl_graph_output *output = &node->outputs[port];
    struct stat file;
    if (!node->stream || node->dispatcher || !output->ring.header ||
        !tl_load(&output->ring.header->is_numbered, relaxed) || fstat(output->fd, &file) < 0)
        return;
    if (!bridge->ends)
        bridge->ends = json_object();
    if (json_object_size(bridge->ends) >= MAX_ENDS)
        json_object_del(bridge->ends, json_object_iter_key(json_object_iter(bridge->ends)));
    json_auto_t *address = address_of(node, port);
    json_object_set_new(bridge->ends, json_string_value(address),
                        json_pack("{sssOsIsI}", "op", "ended", "address", address, "inode", (json_int_t)file.st_ino,
                                  "head", (json_int_t)tl_ring_head(&output->ring)));
}

static void destroy(struct tl_bridge_process *bridge, struct tl_exported_output *export)
{
    remove_link(export, false);
    TL_REMOVE(bridge->exports, export);
    free(export);
}

void tl_exports_unwant(struct tl_bridge_process *bridge, const char *address)
{
    struct tl_exported_output *export = find(bridge, address);
    if (export)
        destroy(bridge, export);
}

// A reader may only be cut off, and counts what it missed by the bags' numbers. So those of a public output are
// numbered whether or not it is wanted now, and whether or not this machine has left.
static void review_outputs(const struct tl_node *node, json_t *catalog)
{
    for (size_t i = 0; i < node->output_count; i++) {
        _Atomic uint8_t *is_numbered = &node->outputs[i].ring.header->is_numbered;
        bool is_public = tl_wiring_exposure(node->stream, node->spec, i) == TL_PUBLIC;
        if (is_public != tl_load(is_numbered, relaxed))
            tl_store(is_numbered, is_public, relaxed);
        if (is_public)
            json_array_append_new(catalog, address_of(node, i));
    }
}

void tl_exports_clear(struct tl_bridge_process *bridge)
{
    while (bridge->exports)
        destroy(bridge, bridge->exports);
    json_decref(bridge->catalog);
    bridge->catalog = NULL;
}

void tl_exports_reconcile(struct tl_bridge_process *bridge)
{
    json_auto_t *catalog = json_array();
    TL_EACH(stream, bridge->runtime->streams)
        for (size_t i = 0; stream->graph.nodes && i < stream->graph.plan->node_count; i++)
            review_outputs(stream->graph.nodes[i], catalog);
    if (!bridge->node->process || bridge->is_ending)
        return;
    TL_EACH(export, bridge->exports)
        reconcile_export(bridge, export);
    if (json_equal(catalog, bridge->catalog))
        return;
    json_decref(bridge->catalog);
    bridge->catalog = json_incref(catalog);
    tl_node_send(bridge->node, json_pack("{sssO}", "op", "catalog", "outputs", catalog), NULL, 0);
}

json_t *tl_exports_report(const struct tl_bridge_process *bridge)
{
    json_t *rows = json_array();
    TL_EACH(export, bridge->exports) {
        if (!export->link || !export->link->source)
            continue;
        struct tl_link_counts counts = tl_graph_link_count(export->link);
        json_array_append_new(rows, json_pack("{ssso}", "address", export->address, "metrics",
                                              tl_report_link_metrics(export->link, &counts, tl_now_ns())));
    }
    return rows;
}
