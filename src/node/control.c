#include "node/control.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "base/fd.h"
#include "wire/json.h"
#include "wire/words.h"

// A node that runs on through a reload hears again what its ports are linked to.
static void update_ports(struct tl_context *ctx, const json_t *body)
{
    for (size_t i = 0; i < ctx->input_count; i++) {
        struct tl_input *input = &ctx->inputs[i];
        const json_t *port = json_array_get(json_object_get(body, "inputs"), i);
        json_decref(input->sources);
        input->sources = json_incref(json_object_get(port, "sources"));
        input->link_count = json_array_size(input->sources);
        input->have_sources_ended = tl_json_get_bool(port, "finished");
        input->has_shown_end &= input->have_sources_ended;
    }
    for (size_t i = 0; i < ctx->output_count; i++)
        ctx->outputs[i].is_linked = tl_json_get_bool(json_array_get(json_object_get(body, "outputs"), i), "linked");
    tl_context_alert(ctx);
}

// The class's own come first.
static const char *port_name(const json_t *body, const char *kind, size_t index)
{
    const json_t *own = json_object_get(body, kind), *side = json_object_get(json_object_get(body, "side"), kind);
    size_t count = json_array_size(own);
    return json_string_value(index < count ? json_array_get(own, index) : json_array_get(side, index - count));
}

static int make_ports(struct tl_context *ctx, const json_t *body, struct tl_error *err)
{
    const json_t *side = json_object_get(body, "side");
    ctx->own_inputs = json_array_size(json_object_get(body, "inputs"));
    ctx->own_outputs = json_array_size(json_object_get(body, "outputs"));
    ctx->inputs = calloc(ctx->own_inputs + json_array_size(json_object_get(side, "inputs")) + 1, sizeof *ctx->inputs);
    ctx->outputs =
        calloc(ctx->own_outputs + json_array_size(json_object_get(side, "outputs")) + 1, sizeof *ctx->outputs);
    if (!ctx->inputs || !ctx->outputs)
        return tl_fail_errno(err, "cannot make the ports");
    for (const char *name; (name = port_name(body, "inputs", ctx->input_count)); ctx->input_count++) {
        ctx->inputs[ctx->input_count].ctx = ctx;
        tl_name_cast(name, ctx->inputs[ctx->input_count].name);
    }
    for (const char *name; (name = port_name(body, "outputs", ctx->output_count)); ctx->output_count++) {
        ctx->outputs[ctx->output_count].ctx = ctx;
        tl_name_cast(name, ctx->outputs[ctx->output_count].name);
    }
    return 0;
}

static int on_setup(struct tl_context *ctx, struct tl_message *message, struct tl_error *err)
{
    const json_t *body = message->body;
    if (tl_json_get_int(body, "protocol", 0) != TL_PROTOCOL)
        return tl_fail(err,
                       "the runtime is from another version of Tatolab: stop it with `kill %d`, then run this "
                       "stream again",
                       getppid());
    tl_text_copy(ctx->runtime_id, sizeof ctx->runtime_id, tl_json_get_text(body, "runtime_id", ""));
    tl_text_copy(ctx->node_id, sizeof ctx->node_id, tl_json_get_text(body, "node_id", ""));
    tl_text_copy(ctx->name, sizeof ctx->name, tl_json_get_text(body, "name", ""));
    tl_text_copy(ctx->stream, sizeof ctx->stream, tl_json_get_text(body, "stream", ""));
    tl_text_copy(ctx->scheduling, sizeof ctx->scheduling, tl_json_get_text(body, "scheduling", ""));
    ctx->schedule.execution = tl_word_index(tl_execution_names, tl_json_get_text(body, "execution", ""));
    ctx->schedule.interval_ns = tl_json_get_int(body, "interval_ns", 0);
    ctx->is_replica = tl_json_get_bool(body, "is_replica");
    ctx->config_text = strdup(tl_json_get_text(body, "config_text", "{}"));
    ctx->addresses = json_object();
    if (!ctx->config_text || !ctx->addresses)
        return tl_fail_errno(err, "cannot take the config");

    ctx->page = tl_memory_map(message->fds[0], 0, sizeof *ctx->page, true, err);
    if (tl_json_get_bool(body, "captures") && !(ctx->capture = ctx->captures = tl_memory_map(
                                                    message->fds[0], TL_CAPTURES_AT, 2 * TL_CAPTURE_SIZE, true, err)))
        return -1;
    ctx->wake_fd = tl_take_fd(&message->fds[1]);
    if (!ctx->page || tl_pool_open(&ctx->pool, tl_take_fd(&message->fds[2]), err) < 0 ||
        tl_holder_init(&ctx->holder, &ctx->pool, (uint32_t)tl_json_get_int(body, "holder", 0), err) < 0)
        return -1;
    return make_ports(ctx, body, err);
}

static int on_output_message(struct tl_context *ctx, const char *op, struct tl_message *message, struct tl_error *err)
{
    struct tl_link_message link = tl_link_message_parse(message);
    struct tl_output *output = tl_output(ctx, link.port, err);
    if (!output)
        return -1;
    if (strcmp(op, "output") != 0)
        return tl_writer_rewire(&output->writer, &link, err);
    if (tl_writer_attach(&output->writer, &output->ring, &ctx->pool, message, err) < 0)
        return -1;
    if (tl_writer_has_excess(&output->writer))
        tl_context_plan_trim(ctx);
    return 0;
}

const char *tl_control_intern(struct tl_context *ctx, const char *address)
{
    if (!json_object_get(ctx->addresses, address))
        json_object_set_new(ctx->addresses, address, json_string(address));
    return json_string_value(json_object_get(ctx->addresses, address));
}

int tl_control_rewire_input(struct tl_input *input, const struct tl_link_message *message, struct tl_error *err)
{
    struct tl_reader_end *end = tl_reader_end_find(input->ends, message->link);
    if (end && message->is_cut)
        end->is_cut = true;
    else
        tl_reader_end_remove(&input->ends, end);
    if (message->is_add) {
        const char *source = tl_control_intern(input->ctx, message->source);
        if (!source)
            return tl_fail_errno(err, "cannot link %s to %s", message->source, input->name);
        if (!(end = tl_reader_end_add(&input->ends, message, err)))
            return -1;
        end->source = source;
    }
    // Bags may have come before this message did, so the loop has to look.
    if (message->is_add || message->is_cut)
        tl_context_order(input->ctx, TL_ORDER_WAIT);
    return 0;
}

static int on_input_message(struct tl_context *ctx, struct tl_message *message, struct tl_error *err)
{
    struct tl_link_message link = tl_link_message_parse(message);
    struct tl_input *input = tl_input(ctx, link.port, err);
    return input ? tl_control_rewire_input(input, &link, err) : -1;
}

static int handle(struct tl_context *ctx, struct tl_message *message, struct tl_error *err)
{
    static const char *const orders[] = {[TL_ORDER_WAIT] = "",       [TL_ORDER_SET_UP] = "wired", [TL_ORDER_GO] = "go",
                                         [TL_ORDER_DRAIN] = "drain", [TL_ORDER_STOP] = "stop",    NULL};
    const char *op = tl_json_get_text(message->body, "op", "");
    if (!ctx->page)
        return on_setup(ctx, message, err);
    if (strcmp(op, "go") == 0)
        ctx->stream_began_ns = tl_json_get_int(message->body, "began_ns", tl_now_ns());
    if (json_object_get(message->body, "kill_ns"))
        ctx->kill_ns = tl_json_get_int(message->body, "kill_ns", 0);
    if (strcmp(op, "ports") == 0) {
        update_ports(ctx, message->body);
        return 0;
    }
    if (strcmp(op, "replicas") == 0) {
        json_decref(ctx->replicas);
        ctx->replicas = json_incref(json_object_get(message->body, "replicas"));
        ctx->schedule.call_at_ns = 0; // a dispatcher has no other thread
        tl_context_alert(ctx);
        return 0;
    }
    if (strcmp(op, "config") == 0) {
        json_decref(ctx->live.request);
        ctx->live.request = json_incref(message->body);
        tl_context_alert(ctx);
        return 0;
    }
    if (json_object_get(message->body, "output"))
        return on_output_message(ctx, op, message, err);
    if (json_object_get(message->body, "input"))
        return on_input_message(ctx, message, err);
    int order = tl_word_index(orders, op);
    if (order < 0)
        return tl_fail(err, "the runtime sent an unknown message, %s", op);
    tl_context_order(ctx, (enum tl_order)order);
    return 0;
}

// A node that cannot follow the runtime would lose bags uncounted, so it ends, and is started again.
static _Noreturn void give_up(struct tl_context *ctx, const struct tl_error *err)
{
    tl_control_send(ctx, json_pack("{ssso}", "op", "failed", "reason", tl_json_text(err->message)));
    _exit(1);
}

void tl_control_receive(struct tl_context *ctx)
{
    struct tl_error err;
    if (ctx->page)
        tl_store(&ctx->messages_seen, tl_load(&ctx->page->messages_sent, acquire), relaxed);
    if (ctx->page && atomic_exchange(&ctx->page->wants_notice, 0))
        tl_control_send(ctx, json_pack("{ss}", "op", "active"));
    for (;;) {
        TL_AUTO_MESSAGE struct tl_message message = {0};
        int state = tl_channel_receive(&ctx->control, &message, &err);
        if (state == 0)
            return;
        if (state > 0 && handle(ctx, &message, &err) == 0)
            continue;
        if (!ctx->is_guest)
            give_up(ctx, &err);
        ctx->is_cut_off = true;
        tl_context_order(ctx, TL_ORDER_WAIT);
        return;
    }
}

static void send_with(struct tl_context *ctx, json_t *body, const int *fds, size_t fd_count)
{
    int state = tl_channel_send(&ctx->control, body, fds, fd_count, NULL);
    json_decref(body);
    while (state == 0 && ctx->control.backlog) {
        poll(&(struct pollfd){ctx->control.fd, POLLOUT, 0}, 1, -1);
        state = tl_channel_flush(&ctx->control, NULL);
    }
}

void tl_control_send(struct tl_context *ctx, json_t *body)
{
    send_with(ctx, body, NULL, 0);
}

void tl_note_breakpoint(struct tl_context *ctx, const char *place, int fd)
{
    if (!tl_context_lock(ctx))
        return;
    send_with(ctx, json_pack("{ssso*}", "op", "breakpoint", "place", place ? tl_json_text(place) : NULL), &fd, !!place);
    tl_context_unlock(ctx);
}

void tl_abort(struct tl_context *ctx, const struct tl_error *err)
{
    if (!tl_context_lock(ctx))
        return;
    // Said at once: the main thread may never return from the hook that it is in.
    if (!atomic_exchange(&ctx->has_failed, true)) {
        tl_context_note_exception(ctx, err);
        tl_control_send(ctx, json_pack("{sssoso*}", "op", "failed", "reason", tl_json_text(err->message), "trace",
                                       err->trace ? tl_json_text(err->trace) : NULL));
    }
    tl_context_unlock(ctx);
    tl_context_order(ctx, TL_ORDER_STOP);
}

void tl_send_report(struct tl_context *ctx, const char *json)
{
    if (!tl_context_lock(ctx))
        return;
    tl_control_send(ctx, json_pack("{ssso}", "op", "report", "report", json_loads(json, 0, NULL)));
    tl_context_unlock(ctx);
}

void tl_note_import(struct tl_context *ctx, const char *path, const char *digest)
{
    if (!tl_context_lock(ctx))
        return;
    tl_control_send(ctx, json_pack("{sssoss}", "op", "imported", "path", tl_json_escape_bytes(path), "digest", digest));
    tl_context_unlock(ctx);
}

int64_t tl_kill_ns(struct tl_context *ctx)
{
    tl_control_order(ctx);
    return atomic_load(&ctx->has_failed) ? tl_now_ns() : ctx->kill_ns;
}

enum tl_order tl_control_order(struct tl_context *ctx)
{
    if (tl_control_is_pending(ctx) && tl_context_lock(ctx))
        tl_context_unlock(ctx);
    return atomic_load(&ctx->order);
}

bool tl_is_ending(struct tl_context *ctx)
{
    return tl_control_order(ctx) >= TL_ORDER_DRAIN;
}
