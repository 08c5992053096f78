#include "runtime/supervise/wiring.h"

#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/heap.h"
#include "runtime/frames.h"
#include "runtime/remote/bridge.h"
#include "wire/json.h"
#include "wire/words.h"

static const char *input_name(const struct tl_graph_link *link)
{
    return link->exported_as ? link->exported_as : link->target->spec->inputs.items[link->spec->target_port].name;
}

static json_t *describe_wiring(const struct tl_graph_link *link, const char *op, const char *side, const char *port)
{
    char address[TL_ADDRESS_SIZE];
    const struct tl_wiring *wiring = &link->shared.wiring;
    return json_pack("{sssbsssIsIsIsbsIsIsIss}", "op", op, "newest", link->spec->delivery == TL_NEWEST, side, port,
                     "link", (json_int_t)link->number, "wiring", (json_int_t)wiring->number, "capacity",
                     (json_int_t)wiring->capacity, "lossless", wiring->lossless, "base", (json_int_t)wiring->base,
                     "start", (json_int_t)wiring->start, "lost_base", (json_int_t)wiring->lost_base, "address",
                     tl_address_format(&link->spec->source, address));
}

void tl_wiring_name_output(const struct tl_graph_output *output, struct tl_address *address)
{
    const struct tl_node *node = output->node;
    memcpy(address->stream, node->stream->name, TL_NAME_SIZE);
    memcpy(address->node, node->spec->name, TL_NAME_SIZE);
    memcpy(address->port, node->spec->outputs.items[output - node->outputs].name, TL_NAME_SIZE);
}

void tl_graph_link_tell_writer(const struct tl_graph_link *link, bool is_wired)
{
    int fds[] = {link->page_fd, link->target->page_fd, link->target->wake_fd};
    struct tl_address source = link->spec->source;
    if (link->source->node->stream && tl_link_is_remote(link->spec))
        tl_wiring_name_output(link->source, &source);
    const char *port = link->source->imported_as ? link->source->imported_as : source.port;
    tl_node_send(link->source->node, describe_wiring(link, is_wired ? "add_reader" : "remove_reader", "output", port),
                 fds, is_wired ? TL_LENGTH(fds) : 0);
}

void tl_graph_link_tell_reader(const struct tl_graph_link *link, const char *op)
{
    int fds[] = {link->page_fd, link->source ? link->source->fd : -1};
    json_t *body = describe_wiring(link, op, "input", input_name(link));
    if (link->may_drain && !link->source)
        json_object_set_new(body, "drain", json_true());
    tl_node_send(link->target, body, fds, link->source ? TL_LENGTH(fds) : 0);
}

void tl_graph_link_wire(struct tl_graph_link *link, struct tl_graph_output *source)
{
    link->source = source;
    link->is_abandoned = link->is_withheld = false;
    link->next = NULL;
    TL_APPEND(source->readers, link);
    source->reader_count++;
    tl_link_wire(&link->shared, &source->ring);
    // Before the writer hears of it. The state of the reader has its say right after.
    tl_link_hold_writer(&link->shared, link->holds_writer = true);
    tl_graph_link_tell_reader(link, "add_source");
    tl_graph_link_tell_writer(link, true);
}

// The writer no longer looks after the queue of a link that is cut, and may itself be gone.
static void retain_queued_frames(const struct tl_graph_link *link)
{
    struct tl_bag none = {0};
    struct tl_ring_bag about;
    for (uint64_t sequence = link->shared.end - tl_link_count(&link->shared).queued; sequence != link->shared.end;
         sequence++)
        if (tl_ring_copy(&link->source->ring, sequence, 0, &none, &about))
            for (size_t i = 0; i < about.frame_count; i++)
                tl_frames_retain(link->target->runtime->frames, about.frames[i]);
}

void tl_graph_link_cut(struct tl_graph_link *link)
{
    if (!link->source)
        return;
    tl_link_cut(&link->shared);
    bool may_read_on = link->target->is_started && (!link->target->is_leaving || link->source->node->is_leaving);
    if (may_read_on && (!link->exported_as || link->may_drain))
        retain_queued_frames(link);
    tl_graph_link_tell_writer(link, false);
    TL_REMOVE(link->source->readers, link);
    link->source->reader_count--;
    link->source = NULL;
    link->is_abandoned = !link->target->process && !link->target->peer;
    tl_graph_link_tell_reader(link, "cut_source");
    tl_runtime_mark_dirty(link->target->runtime);
}

void tl_graph_link_remove(struct tl_graph_link *link)
{
    tl_graph_link_cut(link);
    if (link->shared.wiring.number)
        tl_graph_link_tell_reader(link, "remove_source");
}

void tl_graph_link_drop_queue(struct tl_graph_link *link)
{
    if (link->source)
        tl_link_drop_queue(&link->shared);
}

// When both ends are replaced, what the old reader left is of no use to the new one.
bool tl_graph_link_hands_on_queue(const struct tl_graph_link *link)
{
    return link->successor && link->source && link->target->is_leaving && !link->target->has_finished &&
           (tl_link_is_remote(link->spec) || !link->source->node->is_leaving);
}

void tl_graph_link_move(struct tl_graph_link *link, const struct tl_plan_link *spec, struct tl_node *target)
{
    struct tl_wiring *wiring = &link->shared.wiring;
    bool is_lossless = spec->delivery == TL_LOSSLESS;
    bool has_changed = target != link->target || spec->capacity != wiring->capacity || is_lossless != wiring->lossless;
    link->spec = spec;
    link->successor = NULL;
    if (!has_changed)
        return;
    if (!is_lossless)
        tl_link_hold_writer(&link->shared, link->holds_writer = false);
    link->holds_writer &= wiring->lossless;
    wiring->capacity = spec->capacity;
    wiring->lossless = is_lossless;
    link->target = target;
    link->is_withheld = false;
    free(link->awaiting); // so that the new log has it too
    link->awaiting = NULL;
    if (!link->source)
        return;
    tl_graph_link_tell_reader(link, "add_source");
    tl_graph_link_tell_writer(link, true);
}

struct tl_link_counts tl_graph_link_count(const struct tl_graph_link *link)
{
    struct tl_link_counts counts = tl_link_count(&link->shared);
    if (link->is_abandoned || (link->target->state == TL_STOPPED && !tl_graph_link_hands_on_queue(link))) {
        counts.dropped += counts.queued;
        counts.queued = 0;
    }
    return counts;
}

enum tl_exposure tl_wiring_exposure(const struct tl_stream *stream, const struct tl_plan_node *node, size_t port)
{
    if (!json_object_size(stream->levels))
        return node->outputs.items[port].exposure;
    char key[TL_ADDRESS_SIZE];
    snprintf(key, sizeof key, "%s/%s", node->name, node->outputs.items[port].name);
    int level = tl_word_index(tl_exposure_names, tl_json_get_text(stream->levels, key, ""));
    return level < 0 ? node->outputs.items[port].exposure : (enum tl_exposure)level;
}

struct tl_graph_output *tl_wiring_find_output(const struct tl_runtime *runtime, const struct tl_address *address,
                                              struct tl_error *why)
{
    const struct tl_stream *stream = tl_stream_find(runtime, address->stream, why);
    if (!stream || !stream->graph.nodes) {
        tl_fail_as(why, TL_ERR_NOT_RUNNING, "the stream %s is not running", address->stream);
        return NULL;
    }
    const struct tl_plan *plan = stream->graph.plan;
    int node = tl_plan_find_node(plan, address->node, why);
    int port = node < 0 ? -1 : tl_plan_find_output(&plan->nodes[node], address->port, why);
    if (port < 0 && why)
        tl_fail_as(why, tl_error_code(why), "no such output: %s", why->message);
    return port < 0 ? NULL : &stream->graph.nodes[node]->outputs[port];
}

// NULL, and why, when it cannot be read now.
static struct tl_graph_output *find_local(const struct tl_graph_link *link, struct tl_error *why)
{
    const struct tl_address *address = &link->spec->source;
    struct tl_graph_output *output = tl_wiring_find_output(link->target->runtime, address, why);
    if (!output)
        return NULL;
    const struct tl_stream *stream = output->node->stream;
    // In the recipe, which a command makes: no stream's code can ask for it.
    bool ignores_levels = tl_json_get_bool(link->target->stream->graph.recipe, "ignores_levels");
    if (!ignores_levels &&
        tl_wiring_exposure(stream, output->node->spec, (size_t)(output - output->node->outputs)) == TL_INTERNAL)
        tl_fail_as(why, TL_ERR_NOT_EXPOSED,
                   "%s/%s/%s is not exposed: call `b.expose` on it, or run `tatolab expose %s %s %s`", stream->name,
                   address->node, address->port, stream->name, address->node, address->port);
    else
        return output;
    return NULL;
}

// `why` is left empty while bags can come. A link from another machine has an output also while they cannot.
static struct tl_graph_output *find_remote(const struct tl_graph_link *link, struct tl_error *why)
{
    const struct tl_address *address = &link->spec->source;
    struct tl_runtime *runtime = link->target->runtime;
    char text[TL_ADDRESS_SIZE];
    why->message[0] = '\0';
    struct tl_graph_output *output = tl_runtime_is_other_machine(runtime, address)
                                         ? tl_imports_find(runtime->bridge, address, why)
                                         : find_local(link, why);
    if (!output || link->source == output || output->reader_count < TL_MAX_READERS)
        return output;
    tl_fail_as(why, TL_ERR_READER_LIMIT, "%s has as many readers as an output can, %d",
               tl_address_format(address, text), TL_MAX_READERS);
    return NULL;
}

static void note_awaiting(struct tl_graph_link *link, const struct tl_error *reason)
{
    const char *why = reason->message[0] ? reason->message : NULL;
    link->awaiting_code = why ? tl_error_code(reason) : TL_ERR_OTHER;
    if (why ? link->awaiting && strcmp(link->awaiting, why) == 0 : !link->awaiting)
        return;
    char address[TL_ADDRESS_SIZE];
    tl_address_format(&link->spec->source, address);
    if (why)
        tl_node_log(link->target, TL_INFO, "%s waits for %s: %s", input_name(link), address, why);
    else
        tl_node_log(link->target, TL_INFO, "%s found %s", input_name(link), address);
    tl_node_send_event(link->target, json_pack("{ssssso*}", "event", why ? "link_waits" : "link_found", "source",
                                               address, "reason", why ? tl_json_text(why) : NULL));
    free(link->awaiting);
    link->awaiting = why ? tl_strdup(why) : NULL;
}

void tl_graph_link_excuse_losses(struct tl_graph_link *link)
{
    link->excused_losses = tl_graph_link_count(link).dropped + link->uncounted_gaps;
}

// Whether a node that is leaving has yet to pass its last bags through this one, which runs on.
static bool holds_up_a_leaver(struct tl_node *node, uint64_t search)
{
    node->last_search = search;
    TL_EACH_LINK_INTO(link, node) {
        struct tl_node *source = link->source && !link->exported_as ? link->source->node : NULL;
        if (source && source->stream && source->last_search != search && link->spec->delivery == TL_LOSSLESS &&
            (source->is_leaving ? source->process && !source->is_done : holds_up_a_leaver(source, search)))
            return true;
    }
    return false;
}

bool tl_graph_link_outlasts_source(const struct tl_graph_link *link, const struct tl_graph_output *source)
{
    if (link->spec->delivery == TL_LOSSLESS && !source->node->is_leaving)
        return !link->target->is_sealed && holds_up_a_leaver(source->node, ++source->node->runtime->serial);
    // Between streams only when all of them stop: a `stop` of one must not wait for another.
    bool is_awaited = source->node->process && !source->node->is_done;
    return source->node->is_leaving && !(link->target->is_sealed && is_awaited) &&
           (!tl_link_is_remote(link->spec) || link->target->runtime->is_stopping);
}

// A link's first wiring to a source that is flowing waits until its reader starts, or that would begin with drops.
static bool may_wire(const struct tl_stream *stream, const struct tl_graph_link *link, const struct tl_node *source)
{
    bool is_source_to_come = !source->is_started && source->stream && !source->stream->is_gate_open;
    return link->shared.wiring.number || stream->is_gate_open || link->target->is_started || is_source_to_come;
}

static struct tl_graph_output *wanted_source(struct tl_stream *stream, struct tl_graph_link *link)
{
    const struct tl_plan_link *spec = link->spec;
    const struct tl_node *target = link->target;
    // Also for a reader that is leaving: an imported ring holds the frames that it has yet to read.
    struct tl_error why;
    struct tl_graph_output *output = tl_link_is_remote(spec)
                                         ? find_remote(link, &why)
                                         : &stream->graph.nodes[spec->source_node]->outputs[spec->source_port];
    if (tl_link_is_remote(spec) && !target->is_leaving)
        note_awaiting(link, &why);
    if (!output)
        return NULL;
    if (target->is_leaving && !link->successor)
        return output == link->source && tl_graph_link_outlasts_source(link, output) ? output : NULL;
    return may_wire(stream, link, output->node) ? output : NULL;
}

// The link stays wired, so the writer goes on filling its queue, and all that it writes is counted.
static void withhold_if_due(struct tl_graph_link *link)
{
    if (!link->source || !link->target->is_leaving || link->is_withheld ||
        tl_graph_link_outlasts_source(link, link->source))
        return;
    link->is_withheld = true;
    tl_node_send(link->target, describe_wiring(link, "remove_source", "input", input_name(link)), NULL, 0);
    tl_runtime_mark_dirty(link->target->runtime);
}

// A writer that must stop at once has to get out of its write, or it would never reach `teardown`. One that is only
// being restarted can wait for its reader for most of its time.
static bool must_not_wait(const struct tl_node *writer)
{
    return writer->told == TL_TOLD_TO_STOP && (!writer->wants_restart || writer->is_leaving ||
                                               tl_runtime_is_due(writer->runtime, writer->kill_ns - TL_SECOND));
}

void tl_wiring_reconcile(struct tl_stream *stream)
{
    for (size_t i = 0; i < stream->graph.plan->link_count; i++) {
        struct tl_graph_link *link = stream->graph.links[i];
        struct tl_graph_output *source = wanted_source(stream, link);
        link->has_ended |= link->source && !source && link->target->is_leaving && !link->successor;
        if (source != link->source)
            tl_graph_link_cut(link);
        if (source != link->source)
            tl_graph_link_wire(link, source);
        withhold_if_due(link);
        // A writer that must stop at once has to get out of its write, or it would never reach `teardown`.
        bool is_read = !link->is_withheld && (link->target->state == TL_PENDING || link->target->state == TL_RUNNING);
        // A source that runs on through a reload waits for the next graph's reader.
        bool holds_writer = source && !must_not_wait(source->node) && (is_read || tl_graph_link_hands_on_queue(link));
        bool has_source_finished = tl_graph_has_finished_source(&stream->graph, link->spec);
        link->target->have_ports_changed |= has_source_finished != link->has_source_finished;
        link->has_source_finished = has_source_finished;
        if (holds_writer != link->holds_writer)
            tl_link_hold_writer(&link->shared, link->holds_writer = holds_writer);
    }
}

struct tl_graph_link *tl_wiring_next_into(const struct tl_node *node, struct tl_link_walk *walk)
{
    const struct tl_graph *graph = node->stream && !node->dispatcher ? &node->stream->graph : NULL;
    while (graph && walk->index < graph->plan->link_count)
        if (graph->links[walk->index++]->target == node)
            return graph->links[walk->index - 1];
    return walk->side = walk->side ? walk->side->next_side : node->side_links;
}

static void wake_readers(const struct tl_graph_output *output)
{
    TL_EACH(link, output->readers)
        eventfd_write(link->target->wake_fd, 1);
}

void tl_wiring_after_exit(struct tl_node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        wake_readers(&node->outputs[i]);
    TL_EACH(output, node->side_outputs)
        wake_readers(output);
    TL_EACH_LINK_INTO(link, node) {
        link->is_abandoned = !link->source;
        tl_link_hold_writer(&link->shared, link->source && link->holds_writer);
    }
}

void tl_wiring_drop_queues(struct tl_node *node)
{
    TL_EACH_LINK_INTO(link, node)
        if (!link->exported_as) // a dispatcher counts for itself what its replicas had left it
            tl_graph_link_drop_queue(link);
}
