#include "runtime/supervise/replicas.h"

#include <stdio.h>
#include <string.h>

#include "base/heap.h"
#include "runtime/supervise/wiring.h"

// A replica's results wait here for their turn. One that has more than this for a bag waits too.
#define RESULT_CAPACITY 256

// A link between a replica and the dispatcher. The dispatcher finds its ports by their order: for each replica, a feed
// for each input; and a result for each output, then `done`.
struct tl_replica_link {
    char name[TL_NAME_SIZE]; // of the port that is not the class's own
    struct tl_plan_link spec;
    struct tl_graph_output output; // unless it is the replica's own
    struct tl_graph_link *link;
};

static size_t links_of_each(const struct tl_node *node)
{
    return node->spec->inputs.count + node->spec->outputs.count + 1;
}

static int link_replica(struct tl_node *node, struct tl_node *replica, size_t index, struct tl_error *err)
{
    size_t inputs = node->spec->inputs.count, outputs = node->spec->outputs.count;
    struct tl_replica_link *it = &replica->replica_links[index];
    bool is_feed = index < inputs, is_result = !is_feed && index < inputs + outputs;
    snprintf(it->name, sizeof it->name, "~replica.%zu.%zu", replica->replica_number, index);
    it->spec =
        (struct tl_plan_link){.target_port = index, .delivery = TL_LOSSLESS, .capacity = is_feed ? 1 : RESULT_CAPACITY};
    memcpy(it->spec.source.node, node->spec->name, TL_NAME_SIZE);
    memcpy(it->spec.source.port, is_result ? node->spec->outputs.items[index - inputs].name : it->name, TL_NAME_SIZE);

    struct tl_node *writer = is_feed ? node : replica, *reader = is_feed ? replica : node;
    if (!is_result && tl_graph_output_init(&it->output, writer, it->spec.capacity, err) < 0)
        return -1;
    if (!is_result) {
        it->output.imported_as = it->name;
        TL_APPEND(writer->side_outputs, &it->output);
    }
    if (!(it->link = tl_graph_link_create(reader, &it->spec, err)))
        return -1;
    it->link->exported_as = is_feed ? NULL : it->name;
    tl_node_add_side_link(reader, it->link);
    tl_graph_link_wire(it->link, is_result ? &replica->outputs[index - inputs] : &it->output);
    return 0;
}

int tl_replicas_create(struct tl_node *node, struct tl_error *err)
{
    struct tl_node **end = &node->replicas;
    for (size_t number = 1; number <= node->spec->replicas; number++, end = &(*end)->next_replica) {
        struct tl_node *replica = *end = tl_node_create_alone(node->runtime, node->spec, err);
        if (!replica)
            return -1;
        replica->dispatcher = node;
        replica->replica_number = number;
        if (!(replica->replica_links = tl_calloc(links_of_each(node), sizeof *replica->replica_links)))
            return tl_fail_errno(err, "cannot make the replicas of %s", node->spec->name);
        for (size_t i = 0; i < links_of_each(node); i++)
            if (link_replica(node, replica, i, err) < 0)
                return -1;
    }
    return 0;
}

void tl_replicas_destroy(struct tl_node *node)
{
    node->side_outputs = NULL;
    for (struct tl_node *replica; (replica = node->replicas);) {
        node->replicas = replica->next_replica;
        for (size_t i = 0; replica->replica_links && i < links_of_each(node); i++) {
            tl_graph_link_destroy(replica->replica_links[i].link);
            if (replica->replica_links[i].output.node)
                tl_graph_output_free(&replica->replica_links[i].output);
        }
        free(replica->replica_links);
        tl_node_destroy(replica);
    }
}

void tl_replicas_revive(struct tl_node *node)
{
    node->has_read_out = false;
    json_decref(node->replicas_told);
    node->replicas_told = NULL;
    for (struct tl_node *replica = node->replicas; replica; replica = replica->next_replica) {
        replica->wants_restart |= replica->launches && (node->wants_restart || replica->is_leaving);
        replica->is_leaving = false;
    }
}

static void end_if_due(const struct tl_node *node, struct tl_node *replica)
{
    bool is_abandoned = node->is_leaving && (!node->process || node->is_done);
    bool must_stop = is_abandoned || node->told == TL_TOLD_TO_STOP;
    replica->have_ports_changed |= node->has_read_out && !replica->told;
    if (replica->have_ports_changed && replica->process)
        tl_wiring_announce_ports(replica);
    replica->is_leaving |= node->is_leaving || node->has_read_out || must_stop;
    if (must_stop || node->has_read_out || (node->is_leaving && !replica->is_started))
        tl_node_end(replica, must_stop ? TL_TOLD_TO_STOP : TL_TOLD_TO_DRAIN);
    if (node->is_leaving && node->kill_ns && replica->process && !replica->is_done)
        replica->kill_ns = replica->kill_ns ? TL_MIN(replica->kill_ns, node->kill_ns) : node->kill_ns;
    for (size_t i = node->spec->inputs.count; i < links_of_each(node); i++) {
        struct tl_graph_link *link = replica->replica_links[i].link;
        if (link->holds_writer == is_abandoned)
            tl_link_hold_writer(&link->shared, link->holds_writer = !is_abandoned);
    }
}

static void tell_dispatcher(struct tl_node *node)
{
    json_auto_t *states = json_array();
    TL_EACH_WORKER(replica, node) {
        bool is_gone = !replica->process && (replica->is_leaving || (replica->has_finished && !replica->wants_restart));
        json_array_append_new(
            states, json_pack("{sbsbsI}", "accepts", replica->is_started && !replica->is_done && !replica->told, "gone",
                              is_gone, "exits", (json_int_t)(replica->launches - (replica->process != NULL))));
    }
    if (!node->process || json_equal(states, node->replicas_told))
        return;
    tl_node_send(node, json_pack("{sssO}", "op", "replicas", "replicas", states), NULL, 0);
    json_decref(node->replicas_told);
    node->replicas_told = json_incref(states);
}

static void derive_state(struct tl_node *node)
{
    static const int ranks[] = {[TL_RUNNING] = 3, [TL_FAILED] = 2, [TL_PENDING] = 1, [TL_STOPPED] = 0};
    const struct tl_node *best = node->replicas;
    TL_EACH_WORKER(replica, node)
        best = ranks[replica->state] > ranks[best->state] ? replica : best;
    enum tl_state state = best->state == TL_STOPPED ? TL_RUNNING : best->state; // until the dispatcher has ended too
    if (state == TL_FAILED && best->error_reason &&
        (!node->error_reason || strcmp(node->error_reason, best->error_reason) != 0)) {
        free(node->error_reason);
        node->error_reason = tl_strdup(best->error_reason);
    }
    if (state != node->state)
        tl_runtime_mark_dirty(node->runtime);
    node->state = state;
}

void tl_replicas_reconcile(struct tl_node *node)
{
    TL_EACH_WORKER(replica, node) {
        end_if_due(node, replica);
        // The bag that the last process was given has been counted as lost.
        if (!replica->process && replica->launches)
            tl_wiring_drop_queues(replica);
        tl_node_reconcile(replica);
    }
    tell_dispatcher(node);
    if (node->is_started && !node->is_done)
        derive_state(node);
}
