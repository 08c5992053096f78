#include "runtime/control/programs.h"

#include <string.h>
#include <sys/socket.h>

#include "base/heap.h"
#include "runtime/frames.h"
#include "runtime/supervise/wiring.h"
#include "wire/words.h"

#define MAX_SENDERS 64 // to one node
#define FIRST_LOOK_NS (10 * TL_MILLISECOND)

static void remove_link(struct tl_program *program)
{
    struct tl_graph_link *link = program->link;
    struct tl_link_counts counts = link ? tl_graph_link_count(link) : (struct tl_link_counts){0};
    if (program->role == TL_SENDS && counts.sent > counts.received) {
        link->target->dropped_from_programs += link->spec->delivery == TL_NEWEST ? 0 : counts.sent - counts.received;
        tl_node_log(link->target, link->spec->delivery == TL_NEWEST ? TL_DEBUG : TL_WARN,
                    "%s dropped %ju of the %ju bags that programs sent it", program->port.name,
                    (uintmax_t)(counts.sent - counts.received), (uintmax_t)counts.sent);
    }
    tl_graph_link_destroy(link);
    program->link = NULL;
}

static void destroy(struct tl_runtime *runtime, struct tl_program *program)
{
    TL_REMOVE(runtime->programs, program);
    remove_link(program);
    tl_node_destroy(program->node);
    free(program);
}

static struct tl_program *create(struct tl_client *client, enum tl_program_role role, const struct tl_plan_link *link,
                                 const char *port, struct tl_error *err)
{
    struct tl_runtime *runtime = client->peer.runtime;
    struct tl_program *program = tl_calloc(1, sizeof *program);
    if (!program) {
        tl_fail_errno(err, "cannot take a program");
        return NULL;
    }
    *program = (struct tl_program){.role = role, .spec = {.name = "program", .execution = TL_MANUAL}};
    if (link) {
        program->link_spec = *link;
        program->port.capacity = link->capacity;
        tl_text_copy(program->port.name, sizeof program->port.name, port);
        tl_make_id(program->link_spec.id, 'L');
        *(role == TL_SENDS ? &program->spec.outputs : &program->spec.inputs) =
            (struct tl_plan_ports){&program->port, 1};
    }
    TL_APPEND(runtime->programs, program);
    if (!(program->node = tl_node_create(runtime, &program->spec, err))) {
        destroy(runtime, program);
        return NULL;
    }
    program->node->state = TL_RUNNING;
    program->node->is_started = true;
    return program;
}

static int check_unused(const struct tl_client *client, struct tl_error *err)
{
    return client->peer.messages_sent ? tl_fail(err, "this connection is a program's link already") : 0;
}

static void attach(struct tl_program *program, struct tl_client *client, struct tl_request request)
{
    struct ucred peer = {0};
    getsockopt(client->peer.channel.fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    program->pid = peer.pid;
    program->client = client;
    program->was_told_to_end = false;
    tl_request_answer(client->peer.runtime, request, json_object(), NULL, 0);
    client->peer.messages_sent = &program->node->page->messages_sent;
    program->node->peer = &client->peer;
    tl_wiring_announce(program->node);
    tl_node_send_order(program->node, "go");
}

int tl_program_hold_frames(struct tl_client *client, struct tl_request request, struct tl_error *err)
{
    struct tl_program *program = check_unused(client, err) < 0 ? NULL : create(client, TL_HOLDS_FRAMES, NULL, "", err);
    if (program)
        attach(program, client, request);
    return program ? 0 : -1;
}

// Destroys `program` if it fails.
static int add_link(struct tl_program *program, struct tl_node *target, struct tl_graph_output *source,
                    struct tl_error *err)
{
    if (!(program->link = tl_graph_link_create(target, &program->link_spec, err))) {
        destroy(target->runtime, program);
        return -1;
    }
    tl_node_add_side_link(target, program->link);
    tl_graph_link_wire(program->link, source);
    return 0;
}

int tl_program_subscribe(struct tl_client *client, struct tl_request request, const struct tl_plan_link *spec,
                         struct tl_error *err)
{
    struct tl_graph_output *source = tl_wiring_find_output(client->peer.runtime, &spec->source, err);
    if (!source || check_unused(client, err) < 0)
        return -1;
    if (source->reader_count >= TL_MAX_READERS)
        return tl_fail_as(err, TL_ERR_READER_LIMIT, "it has as many readers as an output can, %d", TL_MAX_READERS);
    struct tl_plan_link found = *spec;
    tl_wiring_name_output(source, &found.source);
    struct tl_program *program = create(client, TL_SUBSCRIBES, &found, "bags", err);
    if (!program || add_link(program, program->node, source, err) < 0)
        return -1;
    attach(program, client, request);
    return 0;
}

static bool takes_bags(const struct tl_node *node)
{
    return node->state == TL_RUNNING && !node->told && !node->is_leaving && !node->is_done;
}

int tl_program_send_to(struct tl_client *client, struct tl_request request, struct tl_node *target, size_t port,
                       struct tl_error *err)
{
    const struct tl_plan_port *input = &target->spec->inputs.items[port];
    if (check_unused(client, err) < 0)
        return -1;
    if (!takes_bags(target))
        return tl_fail(err, "the node %s is not running: it is %s", target->spec->name,
                       target->state == TL_FAILED    ? "in Error"
                       : target->state == TL_PENDING ? "starting"
                                                     : "stopping, or has stopped");
    // One after another, senders share a queue. So their bags stay in order, and within the input's capacity.
    size_t senders = 0;
    struct tl_program *program = NULL;
    TL_EACH(other, target->runtime->programs) {
        bool is_sender = other->role == TL_SENDS && other->link && other->link->target == target;
        senders += is_sender;
        program = is_sender && !other->client && other->link->source && other->link_spec.target_port == port ? other
                                                                                                             : program;
    }
    if (!program && senders >= MAX_SENDERS)
        return tl_fail(err, "%d programs are sending to %s already, which is the limit", MAX_SENDERS,
                       target->spec->name);
    if (!program) {
        struct tl_plan_link spec = {.source = {.node = "program"}, .target_port = port, .delivery = input->delivery};
        memcpy(spec.source.port, input->name, TL_NAME_SIZE);
        spec.capacity = tl_plan_capacity(input->delivery, input->capacity);
        if (!(program = create(client, TL_SENDS, &spec, input->name, err)) ||
            add_link(program, target, program->node->outputs, err) < 0)
            return -1;
    }
    target->is_fed_by_programs = true;
    attach(program, client, request);
    return 0;
}

static void tell_to_end(struct tl_program *program, const char *order)
{
    if (!program->was_told_to_end)
        tl_node_send_order(program->node, order);
    program->was_told_to_end = true;
}

void tl_programs_forget_client(struct tl_runtime *runtime, const struct tl_client *client)
{
    struct tl_program *program = runtime->programs;
    while (program && program->client != client)
        program = program->next;
    if (!program)
        return;
    program->client = NULL;
    program->node->peer = NULL;
    if (program->role != TL_SENDS || !program->link || !tl_graph_link_count(program->link).queued) {
        destroy(runtime, program);
        return;
    }
    tl_frames_evict(runtime->frames, program->node->holder);
    tl_wiring_after_exit(program->node);
    program->look_pause_ns = FIRST_LOOK_NS;
    program->look_ns = tl_now_ns() + FIRST_LOOK_NS;
    tl_runtime_mark_dirty(runtime);
}

void tl_programs_forget_node(struct tl_runtime *runtime, const struct tl_node *node)
{
    for (struct tl_program *program = node->side_links ? runtime->programs : NULL, *next; program; program = next) {
        next = program->next;
        if (program->role != TL_SENDS || !program->link || program->link->target != node)
            continue;
        remove_link(program);
        tell_to_end(program, "stop");
        if (!program->client)
            destroy(runtime, program);
    }
}

uint64_t tl_programs_count_dropped(const struct tl_node *node)
{
    uint64_t dropped = node->dropped_from_programs;
    for (const struct tl_graph_link *link = node->is_fed_by_programs ? node->side_links : NULL; link;
         link = link->next_side)
        dropped += link->exported_as || link->spec->delivery == TL_NEWEST ? 0 : tl_graph_link_count(link).dropped;
    return dropped;
}

// It waits for an output that a reload has removed, since the next one may bring it back.
static void reconcile_subscriber(struct tl_runtime *runtime, struct tl_program *program)
{
    struct tl_graph_link *link = program->link;
    const struct tl_stream *stream = tl_stream_find(runtime, link->spec->source.stream, NULL);
    struct tl_graph_output *source =
        program->was_told_to_end ? NULL : tl_wiring_find_output(runtime, &link->spec->source, NULL);
    if (source != link->source)
        tl_graph_link_cut(link);
    if (source && !link->source && source->reader_count < TL_MAX_READERS)
        tl_graph_link_wire(link, source);
    if (!stream || !tl_stream_is_live(stream))
        tell_to_end(program, "drain");
}

static void reconcile_sender(struct tl_runtime *runtime, struct tl_program *program)
{
    struct tl_graph_link *link = program->link;
    bool is_taken = takes_bags(link->target);
    if (!is_taken)
        tell_to_end(program, "stop");
    // A node that drains must come to an end, whatever the program does.
    if (link->target->is_leaving || link->target->told == TL_TOLD_TO_DRAIN)
        tl_graph_link_cut(link);
    if (link->source && is_taken != link->holds_writer)
        tl_link_hold_writer(&link->shared, link->holds_writer = is_taken);
    if (program->client || !tl_runtime_is_due(runtime, program->look_ns))
        return;
    // No one says when a bag has been read. Looking ever more rarely costs an idle runtime next to nothing.
    if (tl_graph_link_count(link).queued)
        tl_runtime_is_due(runtime, program->look_ns = runtime->now_ns + (program->look_pause_ns *= 2));
    else
        destroy(runtime, program);
}

void tl_programs_reconcile(struct tl_runtime *runtime)
{
    for (struct tl_program *program = runtime->programs, *next; program; program = next) {
        next = program->next;
        if (program->role == TL_SUBSCRIBES)
            reconcile_subscriber(runtime, program);
        else if (program->link)
            reconcile_sender(runtime, program);
    }
}
