#include "pair.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

// On a fixed grid, past the ticks that were missed, as a continuous node runs.
static void await_tick(int64_t interval_ns)
{
    int64_t tick_ns = (clock_ns(CLOCK_MONOTONIC) / interval_ns + 1) * interval_ns;
    struct timespec tick = {tick_ns / 1000000000, tick_ns % 1000000000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &tick, NULL);
}

static void send_one(const struct transport *transport, struct side *side, bool echoes)
{
    if (echoes) {
        struct message message = transport->receive();
        transport->send(message);
        side_receive(side, message, 0);
        return;
    }
    if (side->interval_ns)
        await_tick(side->interval_ns);
    transport->send(side_message(side, side->interval_ns > 0));
    side_advance(side);
}

static void receive_one(const struct transport *transport, struct side *side, bool echoes)
{
    if (echoes)
        transport->send(side_message(side, true));
    side_receive(side, transport->receive(), echoes ? 2 : side->interval_ns > 0);
}

int run_pair(const struct transport *transport, bool echoes)
{
    pid_t sender = fork();
    require(sender >= 0, "fork");
    bool is_sender = sender == 0;
    if (is_sender)
        prctl(PR_SET_PDEATHSIG, SIGKILL);

    struct side side;
    side_open(&side, is_sender ? "sender" : "receiver");
    transport->open(&side, is_sender);
    while (!side.is_done)
        (is_sender ? send_one : receive_one)(transport, &side, echoes);
    // The sender's end stays open until all that it queued has arrived.
    while (is_sender && !side_has_file(&side, "receiver.json"))
        usleep(10000);

    int status = 0;
    return !is_sender && (waitpid(sender, &status, 0) < 0 || status != 0);
}
