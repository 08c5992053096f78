#include "node/stray_write.h"

#include <signal.h>
#include <string.h>

#include "base/fd.h"

static struct tl_context *node;
static struct sigaction before;

static bool is_in_a_frame(uintptr_t address)
{
    for (size_t slot = 0; node->holder.by_slot && slot < TL_POOL_SLOTS; slot++) {
        const struct tl_frame *frame = node->holder.by_slot[slot];
        if (frame && address - (uintptr_t)frame->pixels < frame->mapped)
            return true;
    }
    return false;
}

// On its return the instruction faults again, and meets the earlier handler, such as Python's with its traceback.
static void on_fault(int number, siginfo_t *fault, void *context)
{
    (void)context;
    static const struct tl_error advice = {
        "it wrote to a read-only frame or array, which PyTorch does not check. Write to a copy: ctx.copy_frame(frame), "
        "frame.to_array(), array.copy() or tensor.clone()"};
    if (fault->si_code == SEGV_ACCERR && is_in_a_frame((uintptr_t)fault->si_addr)) {
        if (!node->is_forked)
            tl_context_note_exception(node, &advice);
        tl_write_all(2, advice.message, strlen(advice.message));
        tl_write_all(2, "\n", 1);
    }
    sigaction(number, &before, NULL);
    if (fault->si_code <= 0) // it was sent, so nothing will fault again
        (void)raise(number);
}

void tl_explain_stray_writes(struct tl_context *ctx)
{
    node = ctx;
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK}, &before);
}
