// A context in an outside program. It has no loop: its one input, if it has any, is read when the program asks.
#include <poll.h>

#include "base/fd.h"
#include "node/control.h"
#include "node/input.h"
#include "wire/socket.h"

#define SETUP_PATIENCE_MS 10000

static void receive(struct tl_context *ctx)
{
    pthread_mutex_lock(&ctx->lock);
    tl_control_receive(ctx);
    pthread_mutex_unlock(&ctx->lock);
}

struct tl_context *tl_guest_open(int fd, struct tl_error *err)
{
    struct tl_context *ctx = malloc(sizeof *ctx);
    if (!ctx) {
        tl_fail_errno(err, "cannot connect");
        tl_close(&fd);
        return NULL;
    }
    *ctx = (struct tl_context){TL_CONTEXT_DEFAULTS, .control.fd = fd, .is_guest = true};
    for (receive(ctx); !ctx->is_cut_off; receive(ctx)) {
        if (atomic_load(&ctx->order) >= TL_ORDER_GO)
            return ctx;
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, SETUP_PATIENCE_MS) == 0)
            break;
    }
    tl_fail(err, "the runtime did not finish setting up the connection, or this program is out of descriptors");
    tl_guest_free(ctx);
    return NULL;
}

// The runtime takes back its frames once the socket has closed.
void tl_guest_free(struct tl_context *ctx)
{
    if (!ctx)
        return;
    for (size_t i = 0; i < ctx->input_count; i++) {
        while (ctx->inputs[i].ends)
            tl_reader_end_remove(&ctx->inputs[i].ends, ctx->inputs[i].ends);
        tl_holds_free(&ctx->inputs[i].read_outside_calls);
        json_decref(ctx->inputs[i].sources);
    }
    free(ctx->inputs);
    free(ctx->outputs);
    free(ctx->config_text);
    tl_context_close(ctx);
    tl_pool_close(&ctx->pool);
    tl_close(&ctx->wake_fd);
    free(ctx);
}

void tl_guest_abandon(struct tl_context *ctx)
{
    ctx->is_forked = true;
    tl_close(&ctx->control.fd);
}

struct tl_input *tl_guest_input(struct tl_context *ctx)
{
    return ctx->input_count ? ctx->inputs : NULL;
}

enum tl_guest_state tl_guest_state(struct tl_context *ctx)
{
    // Before the queue, since no bag follows the order to drain.
    bool has_ended = tl_control_order(ctx) >= TL_ORDER_DRAIN;
    if (tl_inputs_status(ctx).queued)
        return TL_GUEST_HAS_BAGS;
    return has_ended ? TL_GUEST_ENDED : ctx->is_cut_off ? TL_GUEST_CUT_OFF : TL_GUEST_WAITS;
}

bool tl_guest_begin_sleep(struct tl_context *ctx, int fds[2])
{
    eventfd_t count = 0;
    if (ctx->schedule.was_signalled)
        eventfd_read(ctx->wake_fd, &count);
    fds[0] = ctx->wake_fd;
    fds[1] = ctx->control.fd;
    tl_sleep_begin(&ctx->page->sleeps);
    return tl_guest_state(ctx) == TL_GUEST_WAITS && !atomic_load(&ctx->has_failed);
}

void tl_guest_end_sleep(struct tl_context *ctx, bool has_messages)
{
    tl_sleep_end(&ctx->page->sleeps);
    ctx->schedule.was_signalled = true;
    if (has_messages)
        receive(ctx);
}

static bool has_news(void *ctx)
{
    return tl_guest_state(ctx) != TL_GUEST_WAITS;
}

void tl_guest_wait(struct tl_context *ctx, int64_t timeout_ns)
{
    if (timeout_ns && tl_spin(&ctx->schedule.spinner, has_news, ctx))
        return;
    int64_t began = tl_now_ns();
    int fds[2];
    bool may_sleep = tl_guest_begin_sleep(ctx, fds);
    struct pollfd polled[] = {{fds[0], POLLIN, 0}, {fds[1], POLLIN, 0}};
    if (may_sleep)
        ppoll(polled, TL_LENGTH(polled), &(struct timespec){timeout_ns / TL_SECOND, timeout_ns % TL_SECOND}, NULL);
    tl_guest_end_sleep(ctx, polled[1].revents);
    tl_spinner_slept(&ctx->schedule.spinner, tl_now_ns() - began);
}

void tl_guest_interrupt(struct tl_context *ctx)
{
    atomic_store(&ctx->has_failed, true);
    tl_context_order(ctx, TL_ORDER_WAIT);
}

int tl_guest_connect(struct tl_error *err)
{
    return tl_socket_connect(err);
}

void tl_guest_note_sent(struct tl_context *ctx, const struct tl_bag *bag)
{
    struct tl_held_frames frames = {0};
    if (!tl_context_lock(ctx))
        return;
    tl_hold_named_frames(&ctx->holder, bag, &frames);
    for (size_t i = 0; i < frames.count; i++)
        frames.items[i]->unsent = false;
    tl_held_frames_release(&frames);
    tl_context_unlock(ctx);
}
