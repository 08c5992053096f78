// A node with no runtime and no loop. The test plays the nodes at the far ends of its links, and asks for each call.
#include <stdio.h>
#include <string.h>

#include "base/fd.h"
#include "node/control.h"
#include "node/log.h"
#include "node/loop.h"
#include "node/task.h"
#include "wire/log_record.h"

#define SWEEPER 1

// A record as it would have gone down the log socket.
struct kept_record {
    struct kept_record *next;
    struct tl_buffer packet;
};

struct tl_harness {
    struct tl_harness *next;
    struct tl_context node;
    struct tl_node_class class;
    struct tl_output *feeds; // the test's end of each input
    struct tl_input *drains; // and of each output
    struct kept_record *records, **records_end;
};

// Every harness uses one pool, so that frames can go from one to another.
static struct {
    struct tl_context *tester;
    struct tl_harness *harnesses;
    bool is_taken[TL_POOL_HOLDERS];
} shared;

// 0 when there is none.
static uint32_t take_holder(struct tl_error *err)
{
    for (uint32_t number = SWEEPER + 1; number < TL_POOL_HOLDERS; number++) {
        if (!shared.is_taken[number]) {
            shared.is_taken[number] = true;
            return number;
        }
    }
    tl_fail(err, "too many harnesses are alive at once. Let go of those that the tests are done with");
    return 0;
}

static void return_holder(uint32_t number)
{
    if (!number)
        return;
    tl_pool_evict(&shared.tester->pool, number);
    shared.is_taken[number] = false;
}

static int open_context(struct tl_context *ctx, struct tl_pool pool, struct tl_error *err)
{
    *ctx = (struct tl_context){TL_CONTEXT_DEFAULTS, .pool = pool, .control.fd = -1, .addresses = json_object()};
    TL_AUTO_CLOSE int page_fd = -1;
    ctx->page = tl_memory_new("tatolab-node", sizeof *ctx->page, &page_fd, err);
    uint32_t holder = ctx->page ? take_holder(err) : 0;
    return holder ? tl_holder_init(&ctx->holder, &ctx->pool, holder, err) : -1;
}

// The pool is the parent's. A harness that the child makes gets a new one.
static void note_fork(void)
{
    if (shared.tester)
        shared.tester->is_forked = true;
    TL_EACH(harness, shared.harnesses)
        harness->node.is_forked = true;
    memset(&shared, 0, sizeof shared);
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, note_fork);
}

// The test learns of its own faults from exceptions.
static bool drop_record(struct tl_context *ctx, const struct iovec *parts, size_t count)
{
    (void)ctx, (void)parts, (void)count;
    return false;
}

static int open_tester(struct tl_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    struct tl_pool pool = {0};
    struct tl_context *tester = calloc(1, sizeof *tester);
    if (!tester)
        return tl_fail_errno(err, "cannot make a harness");
    if (tl_pool_create(&pool, err) < 0) {
        free(tester);
        return -1;
    }
    if (open_context(tester, pool, err) < 0) {
        tl_context_close(tester);
        tl_pool_close(&pool);
        free(tester);
        return -1;
    }
    tester->holder.is_unlimited = true;
    tester->keep_record = drop_record;
    shared.tester = tester;
    return 0;
}

struct tl_context *tl_harness_tester(void)
{
    return shared.tester;
}

// The output is the one that owns the ring.
static int connect_ports(struct tl_output *output, struct tl_input *input, const struct tl_port *port,
                         struct tl_error *err)
{
    tl_name_cast(port->name, output->name);
    tl_name_cast(port->name, input->name);
    output->is_linked = true;
    input->link_count = 1;
    TL_AUTO_CLOSE int ring_fd = tl_ring_create(&output->ring, tl_ring_entries_for(port->capacity), err);
    uint32_t holder = ring_fd < 0 ? 0 : take_holder(err);
    if (!holder || tl_writer_open(&output->writer, &output->ring, &shared.tester->pool, holder, err) < 0)
        return -1;

    // The writer looks at its reader's page only to wake it, and here no reader sleeps.
    TL_AUTO_CLOSE int awake_fd = tl_memory_create("tatolab-node", sizeof(struct tl_node_page), err);
    TL_AUTO_CLOSE int link_fd = -1;
    struct tl_link link = {.wiring = {.capacity = port->capacity, .lossless = port->delivery == TL_LOSSLESS}};
    if (awake_fd < 0 || !(link.page = tl_memory_new("tatolab-link", sizeof *link.page, &link_fd, err)))
        return -1;
    tl_link_wire(&link, &output->ring);
    tl_link_hold_writer(&link, true);
    tl_memory_unmap(link.page, sizeof *link.page);

    char address[sizeof "test/" + TL_NAME_SIZE];
    snprintf(address, sizeof address, "test/%s", input->name);
    input->sources = json_pack("[s]", address);
    struct tl_link_message message = {.is_add = true, .wiring = link.wiring, .port = input->name, .source = address};
    message.fds = (int[]){link_fd, awake_fd, -1};
    if (tl_writer_rewire(&output->writer, &message, err) < 0)
        return -1;
    message.fds[1] = ring_fd;
    return tl_control_rewire_input(input, &message, err);
}

static void disconnect_ports(struct tl_output *output, struct tl_input *input)
{
    tl_reader_end_remove(&input->ends, input->ends);
    tl_context_lock(input->ctx);
    tl_holds_clear(&input->read_outside_calls);
    tl_context_unlock(input->ctx);
    tl_holds_free(&input->read_outside_calls);
    json_decref(input->sources);
    return_holder(output->writer.holder.number);
    tl_writer_detach(&output->writer, &output->ring);
}

static int make_ports(struct tl_harness *harness, const struct tl_harness_params *params, struct tl_error *err)
{
    struct tl_context *node = &harness->node;
    node->inputs = calloc(params->input_count + 1, sizeof *node->inputs);
    node->outputs = calloc(params->output_count + 1, sizeof *node->outputs);
    harness->feeds = calloc(params->input_count + 1, sizeof *harness->feeds);
    harness->drains = calloc(params->output_count + 1, sizeof *harness->drains);
    if (!node->inputs || !node->outputs || !harness->feeds || !harness->drains)
        return tl_fail_errno(err, "cannot make the ports");
    while (node->input_count < params->input_count) {
        size_t i = node->input_count++;
        harness->feeds[i].ctx = shared.tester;
        node->inputs[i].ctx = node;
        if (connect_ports(&harness->feeds[i], &node->inputs[i], &params->inputs[i], err) < 0)
            return -1;
    }
    while (node->output_count < params->output_count) {
        size_t i = node->output_count++;
        node->outputs[i].ctx = node;
        harness->drains[i].ctx = shared.tester;
        if (connect_ports(&node->outputs[i], &harness->drains[i], &params->outputs[i], err) < 0)
            return -1;
    }
    return 0;
}

static bool keep_record(struct tl_context *ctx, const struct iovec *parts, size_t count)
{
    struct tl_harness *harness = TL_CONTAINER(ctx, struct tl_harness, node);
    struct kept_record *record = calloc(1, sizeof *record);
    if (!record)
        return false;
    for (size_t i = 0; i < count; i++)
        if (parts[i].iov_len)
            tl_buffer_add(&record->packet, parts[i].iov_base, parts[i].iov_len);
    if (record->packet.failed || !tl_context_lock(ctx)) {
        tl_buffer_free(&record->packet);
        free(record);
        return false;
    }
    *harness->records_end = record;
    harness->records_end = &record->next;
    tl_context_unlock(ctx);
    return true;
}

struct tl_harness *tl_harness_open(const struct tl_harness_params *params, struct tl_error *err)
{
    if (!shared.tester && open_tester(err) < 0)
        return NULL;
    struct tl_harness *harness = calloc(1, sizeof *harness);
    if (!harness) {
        tl_fail_errno(err, "cannot make a harness");
        return NULL;
    }
    TL_APPEND(shared.harnesses, harness);
    harness->records_end = &harness->records;
    if (open_context(&harness->node, shared.tester->pool, err) < 0 || make_ports(harness, params, err) < 0) {
        tl_harness_free(harness);
        return NULL;
    }
    harness->node.own_inputs = params->input_count;
    harness->node.own_outputs = params->output_count;
    harness->node.class = &harness->class;
    harness->node.keep_record = keep_record;
    tl_name_cast(params->name, harness->node.name);
    return harness;
}

static void free_records(struct kept_record *record)
{
    for (struct kept_record *next; record; record = next) {
        next = record->next;
        tl_buffer_free(&record->packet);
        free(record);
    }
}

void tl_harness_free(struct tl_harness *harness)
{
    if (!harness || harness->node.is_forked)
        return;
    struct tl_context *node = &harness->node;
    TL_REMOVE(shared.harnesses, harness);
    tl_tasks_free(node);
    for (size_t i = 0; i < node->input_count; i++)
        disconnect_ports(&harness->feeds[i], &node->inputs[i]);
    for (size_t i = 0; i < node->output_count; i++)
        disconnect_ports(&node->outputs[i], &harness->drains[i]);
    return_holder(node->holder.number);
    tl_pool_sweep(&node->pool, SWEEPER);
    tl_context_close(node);
    free_records(harness->records);
    free(node->inputs);
    free(node->outputs);
    free(harness->feeds);
    free(harness->drains);
    free(harness);
}

struct tl_context *tl_harness_node(struct tl_harness *harness)
{
    return &harness->node;
}

struct tl_output *tl_harness_feed(struct tl_harness *harness, const struct tl_input *input)
{
    return &harness->feeds[input - harness->node.inputs];
}

struct tl_input *tl_harness_drain(struct tl_harness *harness, const struct tl_output *output)
{
    return &harness->drains[output - harness->node.outputs];
}

void tl_harness_finish_input(struct tl_input *input)
{
    if (!tl_context_lock(input->ctx))
        return;
    input->have_sources_ended = true;
    tl_context_unlock(input->ctx);
}

bool tl_harness_is_due(struct tl_harness *harness)
{
    return !tl_tasks_are_at_limit(&harness->node) && tl_loop_are_bags_due(&harness->node);
}

void tl_harness_process(struct tl_harness *harness, tl_hook process, void *self)
{
    harness->class.process = process;
    harness->node.self = self;
    harness->node.main_thread = pthread_self();
    tl_loop_call_process(&harness->node, tl_now_ns());
}

static void visit_record(const struct tl_buffer *packet, tl_record_visitor visit, void *argument)
{
    struct tl_log_packet header;
    memcpy(&header, packet->data, sizeof header);
    char target[TL_LOG_MAX_TARGET + 1] = "", *message = packet->data + sizeof header + header.target_size;
    memcpy(target, packet->data + sizeof header, header.target_size);
    char *attrs = message + header.message_size;
    struct tl_bag bag = {.data = (unsigned char *)attrs, .size = packet->size - (size_t)(attrs - packet->data)};
    visit(&(struct tl_log_entry){header.level, message, header.message_size, target, bag.size ? &bag : NULL}, argument);
}

void tl_harness_take_records(struct tl_harness *harness, tl_record_visitor visit, void *argument)
{
    tl_log_repeats(&harness->node);
    if (!tl_context_lock(&harness->node))
        return;
    struct kept_record *records = harness->records;
    harness->records = NULL;
    harness->records_end = &harness->records;
    tl_context_unlock(&harness->node);
    TL_EACH(record, records)
        visit_record(&record->packet, visit, argument);
    free_records(records);
}
