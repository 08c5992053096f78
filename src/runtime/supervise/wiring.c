#include "runtime/supervise/wiring.h"

#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/heap.h"
#include "runtime/frames.h"
#include "runtime/remote/bridge.h"
#include "wire/json.h"
#include "wire/words.h"

static const char *input_name(const struct tl_edge *edge)
{
    return edge->exported_as ? edge->exported_as : edge->target->spec->inputs.items[edge->spec->target_port].name;
}

static json_t *describe_wiring(const struct tl_edge *edge, const char *op, const char *side, const char *port)
{
    char address[TL_ADDRESS_SIZE];
    const struct tl_wiring *wiring = &edge->link.wiring;
    return json_pack("{sssssIsIsIsbsIsIsIss}", "op", op, side, port, "link", (json_int_t)edge->number, "wiring",
                     (json_int_t)wiring->number, "capacity", (json_int_t)wiring->capacity, "lossless", wiring->lossless,
                     "base", (json_int_t)wiring->base, "start", (json_int_t)wiring->start, "lost_base",
                     (json_int_t)wiring->lost_base, "address", tl_address_format(&edge->spec->source, address));
}

static void tell_writer(const struct tl_edge *edge, bool is_wired)
{
    int fds[] = {edge->page_fd, edge->target->page_fd, edge->target->bell};
    const char *port = edge->source->imported_as ? edge->source->imported_as : edge->spec->source.port;
    tl_node_send(edge->source->node, describe_wiring(edge, is_wired ? "add_reader" : "remove_reader", "output", port),
                 fds, is_wired ? TL_LENGTH(fds) : 0);
}

static void tell_reader(const struct tl_edge *edge, const char *op)
{
    int fds[] = {edge->page_fd, edge->source ? edge->source->fd : -1};
    json_t *body = describe_wiring(edge, op, "input", input_name(edge));
    if (edge->may_drain && !edge->source)
        json_object_set_new(body, "drain", json_true());
    tl_node_send(edge->target, body, fds, edge->source ? TL_LENGTH(fds) : 0);
}

void tl_edge_wire(struct tl_edge *edge, struct tl_outlet *source)
{
    edge->source = source;
    edge->is_abandoned = edge->is_withheld = false;
    edge->next = NULL;
    TL_APPEND(source->readers, edge);
    source->reader_count++;
    tl_link_wire(&edge->link, &source->ring);
    // Before the writer hears of it. The state of the reader has its say right after.
    tl_link_hold_writer(&edge->link, edge->holds_writer = true);
    tell_reader(edge, "add_source");
    tell_writer(edge, true);
}

// The writer no longer looks after the queue of a link that is cut, and may itself be gone.
static void retain_queued_frames(const struct tl_edge *edge)
{
    struct tl_bag none = {0};
    struct tl_ring_bag about;
    for (uint64_t sequence = edge->link.end - tl_link_count(&edge->link).queued; sequence != edge->link.end; sequence++)
        if (tl_ring_copy(&edge->source->ring, sequence, 0, &none, &about))
            for (size_t i = 0; i < about.frame_count; i++)
                tl_frames_retain(edge->target->runtime->frames, about.frames[i]);
}

void tl_edge_cut(struct tl_edge *edge)
{
    if (!edge->source)
        return;
    tl_link_cut(&edge->link);
    bool may_read_on = edge->target->is_started && (!edge->target->is_leaving || edge->source->node->is_leaving);
    if (may_read_on && (!edge->exported_as || edge->may_drain))
        retain_queued_frames(edge);
    tell_writer(edge, false);
    TL_REMOVE(edge->source->readers, edge);
    edge->source->reader_count--;
    edge->source = NULL;
    edge->is_abandoned = !edge->target->process;
    tell_reader(edge, "cut_source");
    tl_runtime_stir(edge->target->runtime);
}

void tl_edge_remove(struct tl_edge *edge)
{
    tl_edge_cut(edge);
    if (edge->link.wiring.number)
        tell_reader(edge, "remove_source");
}

void tl_edge_drop_queue(struct tl_edge *edge)
{
    if (edge->source)
        tl_link_drop_queue(&edge->link);
}

// When both ends are replaced, what the old reader left is of no use to the new one.
bool tl_edge_hands_on_queue(const struct tl_edge *edge)
{
    return edge->successor && edge->source && edge->target->is_leaving && !edge->target->has_finished &&
           (tl_link_is_remote(edge->spec) || !edge->source->node->is_leaving);
}

void tl_edge_move(struct tl_edge *edge, const struct tl_plan_link *spec, struct tl_node *target)
{
    struct tl_wiring *wiring = &edge->link.wiring;
    bool is_lossless = spec->delivery == TL_LOSSLESS;
    bool has_changed = target != edge->target || spec->capacity != wiring->capacity || is_lossless != wiring->lossless;
    edge->spec = spec;
    edge->successor = NULL;
    if (!has_changed)
        return;
    tl_link_hold_writer(&edge->link, edge->holds_writer = false);
    wiring->capacity = spec->capacity;
    wiring->lossless = is_lossless;
    edge->target = target;
    edge->is_withheld = false;
    free(edge->awaiting); // so that the new log has it too
    edge->awaiting = NULL;
    if (!edge->source)
        return;
    tell_reader(edge, "add_source");
    tell_writer(edge, true);
}

struct tl_link_counts tl_edge_count(const struct tl_edge *edge)
{
    struct tl_link_counts counts = tl_link_count(&edge->link);
    if (edge->is_abandoned || (edge->target->state == TL_STOPPED && !tl_edge_hands_on_queue(edge))) {
        counts.dropped += counts.queued;
        counts.queued = 0;
    }
    return counts;
}

enum tl_exposure tl_wiring_exposure(const struct tl_stream *stream, const struct tl_plan_node *node, size_t output)
{
    if (!json_object_size(stream->levels))
        return node->outputs.items[output].exposure;
    char key[TL_ADDRESS_SIZE];
    snprintf(key, sizeof key, "%s/%s", node->name, node->outputs.items[output].name);
    int level = tl_word_index(tl_exposure_names, tl_json_get_text(stream->levels, key, ""));
    return level < 0 ? node->outputs.items[output].exposure : (enum tl_exposure)level;
}

// NULL, and why, when it cannot be read now.
static struct tl_outlet *find_near(const struct tl_edge *edge, struct tl_error *why)
{
    const struct tl_address *address = &edge->spec->source;
    struct tl_runtime *runtime = edge->target->runtime;
    const struct tl_stream *stream = tl_stream_find(runtime, address->stream, NULL);
    if (!stream || !stream->graph.nodes) {
        tl_fail_as(why, TL_ERR_NOT_RUNNING, "the stream %s is not running", address->stream);
        return NULL;
    }
    const struct tl_plan *plan = stream->graph.plan;
    int node = tl_plan_find_node(plan, address->node, why);
    int port = node < 0 ? -1 : tl_plan_find_output(&plan->nodes[node], address->port, why);
    if (port < 0) {
        tl_fail_as(why, tl_error_code(why), "no such output: %s", why->message);
        return NULL;
    }
    struct tl_outlet *outlet = &stream->graph.nodes[node]->outlets[port];
    // In the recipe, which a command makes: no stream's code can ask for it.
    bool ignores_levels = tl_json_get_bool(edge->target->stream->graph.recipe, "ignores_levels");
    if (!ignores_levels && tl_wiring_exposure(stream, &plan->nodes[node], (size_t)port) == TL_INTERNAL)
        tl_fail_as(why, TL_ERR_NOT_EXPOSED,
                   "%s/%s/%s is not exposed: call `b.expose` on it, or run `tatolab expose %s %s %s`", stream->name,
                   address->node, address->port, stream->name, address->node, address->port);
    else
        return outlet;
    return NULL;
}

// `why` is left empty while bags can come. A link from another machine has an outlet also while they cannot.
static struct tl_outlet *find_remote(const struct tl_edge *edge, struct tl_error *why)
{
    const struct tl_address *address = &edge->spec->source;
    struct tl_runtime *runtime = edge->target->runtime;
    char text[TL_ADDRESS_SIZE];
    why->message[0] = '\0';
    struct tl_outlet *outlet =
        tl_runtime_is_far(runtime, address) ? tl_imports_find(runtime->bridge, address, why) : find_near(edge, why);
    if (!outlet || edge->source == outlet || outlet->reader_count < TL_MAX_READERS)
        return outlet;
    tl_fail_as(why, TL_ERR_READER_LIMIT, "%s has as many readers as an output can, %d",
               tl_address_format(address, text), TL_MAX_READERS);
    return NULL;
}

static void note_awaiting(struct tl_edge *edge, const struct tl_error *reason)
{
    const char *why = reason->message[0] ? reason->message : NULL;
    edge->awaiting_code = why ? tl_error_code(reason) : TL_ERR_OTHER;
    if (why ? edge->awaiting && strcmp(edge->awaiting, why) == 0 : !edge->awaiting)
        return;
    char address[TL_ADDRESS_SIZE];
    tl_address_format(&edge->spec->source, address);
    if (why)
        tl_node_say(edge->target, TL_INFO, "%s waits for %s: %s", input_name(edge), address, why);
    else
        tl_node_say(edge->target, TL_INFO, "%s found %s", input_name(edge), address);
    free(edge->awaiting);
    edge->awaiting = why ? tl_strdup(why) : NULL;
}

void tl_edge_excuse_losses(struct tl_edge *edge)
{
    edge->excused_losses = tl_edge_count(edge).dropped + edge->uncounted_gaps;
}

bool tl_edge_outlasts_source(const struct tl_edge *edge, const struct tl_outlet *source)
{
    // Between streams only when all of them stop: a `stop` of one must not wait for another.
    bool is_awaited = source->node->process && !source->node->is_done;
    return source->node->is_leaving && !(edge->target->is_sealed && is_awaited) &&
           (!tl_link_is_remote(edge->spec) || edge->target->runtime->is_stopping);
}

// A link's first wiring to a source that is flowing waits until its reader starts, or that would begin with drops.
static bool may_wire(const struct tl_stream *stream, const struct tl_edge *edge, const struct tl_node *source)
{
    bool is_source_to_come = !source->is_started && source->stream && !source->stream->is_gate_open;
    return edge->link.wiring.number || stream->is_gate_open || edge->target->is_started || is_source_to_come;
}

static struct tl_outlet *wanted_source(struct tl_stream *stream, struct tl_edge *edge)
{
    const struct tl_plan_link *spec = edge->spec;
    const struct tl_node *target = edge->target;
    // Also for a reader that is leaving: an imported ring holds the frames that it has yet to read.
    struct tl_error why;
    struct tl_outlet *outlet = tl_link_is_remote(spec)
                                   ? find_remote(edge, &why)
                                   : &stream->graph.nodes[spec->source_node]->outlets[spec->source_port];
    if (tl_link_is_remote(spec) && !target->is_leaving)
        note_awaiting(edge, &why);
    if (!outlet)
        return NULL;
    if (target->is_leaving && !edge->successor)
        return outlet == edge->source && tl_edge_outlasts_source(edge, outlet) ? outlet : NULL;
    return may_wire(stream, edge, outlet->node) ? outlet : NULL;
}

// The link stays wired, so the writer goes on filling its queue, and all that it writes is counted.
static void withhold_if_due(struct tl_edge *edge)
{
    if (!edge->source || !edge->target->is_leaving || edge->is_withheld || tl_edge_outlasts_source(edge, edge->source))
        return;
    edge->is_withheld = true;
    tl_node_send(edge->target, describe_wiring(edge, "remove_source", "input", input_name(edge)), NULL, 0);
    tl_runtime_stir(edge->target->runtime);
}

void tl_wiring_settle(struct tl_stream *stream)
{
    for (size_t i = 0; i < stream->graph.plan->link_count; i++) {
        struct tl_edge *edge = stream->graph.edges[i];
        struct tl_outlet *source = wanted_source(stream, edge);
        edge->has_ended |= edge->source && !source && edge->target->is_leaving && !edge->successor;
        if (source != edge->source)
            tl_edge_cut(edge);
        if (source != edge->source)
            tl_edge_wire(edge, source);
        withhold_if_due(edge);
        // A writer that must stop at once has to get out of its write, or it would never reach `teardown`.
        bool holds_writer = source && source->node->told != TL_TOLD_TO_STOP && !edge->is_withheld &&
                            (edge->target->state == TL_PENDING || edge->target->state == TL_RUNNING);
        if (holds_writer != edge->holds_writer)
            tl_link_hold_writer(&edge->link, edge->holds_writer = holds_writer);
    }
}

void tl_wiring_introduce_outlet(const struct tl_outlet *outlet, const char *name)
{
    tl_node_send(outlet->node,
                 json_pack("{sssssI}", "op", "output", "output", name, "holder", (json_int_t)outlet->holder),
                 &outlet->fd, 1);
    TL_EACH(edge, outlet->readers)
        tell_writer(edge, true);
}

void tl_wiring_introduce(struct tl_node *node)
{
    for (size_t i = 0; i < node->outlet_count; i++)
        tl_wiring_introduce_outlet(&node->outlets[i], node->spec->outputs.items[i].name);
    const struct tl_graph *graph = &node->stream->graph;
    for (size_t i = 0; i < graph->plan->link_count; i++)
        if (graph->edges[i]->target == node && graph->edges[i]->source)
            tell_reader(graph->edges[i], "add_source");
}

void tl_wiring_mourn(struct tl_node *node)
{
    for (size_t i = 0; i < node->outlet_count; i++)
        TL_EACH(edge, node->outlets[i].readers)
            eventfd_write(edge->target->bell, 1);
    const struct tl_graph *graph = &node->stream->graph;
    for (size_t i = 0; i < graph->plan->link_count; i++) {
        struct tl_edge *edge = graph->edges[i];
        if (edge->target != node)
            continue;
        edge->is_abandoned = !edge->source;
        tl_link_hold_writer(&edge->link, edge->source && edge->holds_writer);
    }
}

void tl_wiring_drop_queues(struct tl_node *node)
{
    const struct tl_graph *graph = &node->stream->graph;
    for (size_t i = 0; i < graph->plan->link_count; i++)
        if (graph->edges[i]->target == node)
            tl_edge_drop_queue(graph->edges[i]);
}
