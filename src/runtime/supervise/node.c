#include "runtime/supervise/node.h"

#include <sys/eventfd.h>

#include "base/fd.h"
#include "base/heap.h"
#include "runtime/control/programs.h"
#include "runtime/frames.h"
#include "runtime/inspect/failed_call.h"
#include "runtime/remote/bridge.h"
#include "runtime/supervise/replicas.h"
#include "runtime/supervise/wiring.h"
#include "shm/capture.h"

int tl_graph_output_init(struct tl_graph_output *output, struct tl_node *node, uint32_t capacity, struct tl_error *err)
{
    output->node = node;
    output->fd = tl_ring_create(&output->ring, tl_ring_entries_for(capacity), err);
    if (output->fd < 0)
        return -1;
    output->ring.header->number = output->ring.number = ++node->runtime->serial;
    output->holder = tl_frames_add_holder(node->runtime->frames, err);
    return output->holder ? 0 : -1;
}

static int make_memory(struct tl_node *node, struct tl_error *err)
{
    const struct tl_plan_ports *outputs = &node->spec->outputs;
    node->outputs = tl_calloc(outputs->count + 1, sizeof *node->outputs);
    node->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (!node->outputs || node->wake_fd < 0)
        return tl_fail_errno(err, "cannot make the node %s", node->spec->name);
    if ((node->page_fd = tl_memory_create("tatolab-node", TL_NODE_MEMORY_SIZE, err)) < 0 ||
        !(node->page = tl_memory_map(node->page_fd, 0, sizeof *node->page, true, err)) ||
        !(node->holder = tl_frames_add_holder(node->runtime->frames, err)))
        return -1;
    for (size_t i = 0; i < outputs->count; i++)
        if (tl_graph_output_init(&node->outputs[node->output_count++], node, outputs->items[i].capacity, err) < 0)
            return -1;
    return 0;
}

struct tl_node *tl_node_create_alone(struct tl_runtime *runtime, const struct tl_plan_node *spec, struct tl_error *err)
{
    struct tl_node *node = tl_malloc(sizeof *node);
    if (!node) {
        tl_fail_errno(err, "cannot make the node %s", spec->name);
        return NULL;
    }
    *node = (struct tl_node){.runtime = runtime, .spec = spec, .page_fd = -1, .wake_fd = -1, .debugger_fd = -1};
    if (make_memory(node, err) == 0)
        return node;
    tl_node_destroy(node);
    return NULL;
}

struct tl_node *tl_node_create(struct tl_runtime *runtime, const struct tl_plan_node *spec, struct tl_error *err)
{
    struct tl_node *node = tl_node_create_alone(runtime, spec, err);
    if (!node || tl_replicas_create(node, err) == 0)
        return node;
    tl_node_destroy(node);
    return NULL;
}

void tl_graph_output_free(struct tl_graph_output *output)
{
    while (output->readers)
        tl_graph_link_cut(output->readers);
    tl_clients_forget_output(output->node->runtime, output);
    tl_frames_remove_holder(output->node->runtime->frames, output->holder);
    tl_ring_unmap(&output->ring);
    tl_close(&output->fd);
}

void tl_node_destroy(struct tl_node *node)
{
    if (!node)
        return;
    tl_programs_forget_node(node->runtime, node);
    tl_replicas_destroy(node);
    for (size_t i = 0; i < node->output_count; i++) {
        tl_exports_note_end(node->runtime->bridge, node, i);
        tl_graph_output_free(&node->outputs[i]);
    }
    free(node->outputs);
    tl_frames_remove_holder(node->runtime->frames, node->holder);
    tl_memory_unmap(node->page, sizeof *node->page);
    tl_close(&node->page_fd);
    tl_close(&node->wake_fd);
    tl_series_free(&node->series);
    tl_failed_call_free(node->failed_call);
    free(node->error_reason);
    free(node->restart_reason);
    json_decref(node->remarks);
    json_decref(node->tracebacks);
    json_decref(node->live_fields);
    json_decref(node->imported);
    json_decref(node->replicas_told);
    free(node);
}

void tl_node_send(struct tl_node *node, json_t *body, const int *fds, size_t fd_count)
{
    struct tl_peer *peer = node->process ? &node->process->control : node->peer;
    if (peer)
        tl_peer_send(peer, body, fds, fd_count);
    else
        json_decref(body);
}

void tl_node_send_order(struct tl_node *node, const char *op)
{
    tl_node_send(node, json_pack("{ss}", "op", op), NULL, 0);
}

void tl_node_add_side_link(struct tl_node *node, struct tl_graph_link *link)
{
    struct tl_graph_link **end = &node->side_links;
    while (*end)
        end = &(*end)->next_side;
    *end = link;
}

bool tl_node_has_processes(const struct tl_node *node)
{
    bool has_any = node->process;
    TL_EACH_WORKER(worker, node)
        has_any = has_any || worker->process;
    return has_any;
}

struct tl_node *tl_node_at_breakpoint(struct tl_node *node)
{
    TL_EACH_WORKER(worker, node)
        if (worker->breakpoint)
            return worker;
    return NULL;
}
