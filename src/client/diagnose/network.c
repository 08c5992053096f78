// Links from other machines. Nothing of those machines can be seen from here, so the advice says what to run there.
#include "client/diagnose/diagnosis.h"

static void explain_link(json_t *finding, const json_t *json, const char *verb)
{
    tl_explain(finding, "its input %s %s %s/%s/%s/%s", tl_text_at(json, "target/port"), verb,
               tl_text_at(json, "source/machine"), tl_text_at(json, "source/stream"), tl_text_at(json, "source/node"),
               tl_text_at(json, "source/port"));
}

// What to run on the other machine is no step, as a step is for this one.
static void advise_on_wait(const struct tl_diagnosis *diag, json_t *finding, const struct tl_diag_link *link)
{
    const json_t *json = link->snapshots.now;
    const char *machine = tl_text_at(json, "source/machine"), *stream = tl_text_at(json, "source/stream");
    switch (tl_diag_link_awaiting_code(link)) {
    case TL_ERR_NOT_JOINED:
        tl_advise(finding, "Run %s here, with the server that %s has joined",
                  TL_FINDING_STEP(diag, finding, "join", {"url", "URL"}), machine);
        break;
    case TL_ERR_NOT_EXPOSED:
        tl_advise(finding, "Check the address, then on %s run: tatolab expose %s %s %s --public", machine, stream,
                  tl_text_at(json, "source/node"), tl_text_at(json, "source/port"));
        break;
    case TL_ERR_NOT_RUNNING:
        tl_advise(finding, "On %s, run the stream %s, or correct the address. %s lists what is public", machine, stream,
                  TL_FINDING_STEP(diag, finding, "machines", {0}));
        break;
    case TL_ERR_MACHINE_NAME_IN_USE:
        tl_advise(finding, "Join again under a name of this machine's own: TATOLAB_MACHINE=NAME tatolab join URL");
        break;
    case TL_ERR_IMPORT_LIMIT:
        tl_advise(finding, "Read fewer outputs here, or gather several into one on their machine");
        break;
    case TL_ERR_OTHER_VERSION:
        tl_advise(finding, "Install the same Tatolab here and on %s, and restart both runtimes", machine);
        break;
    case TL_ERR_NO_BRIDGE:
    case TL_ERR_NO_SERVER:
        tl_advise(finding, "Check the server and the way to it; the link then wires itself. %s tries it now",
                  TL_FINDING_STEP(diag, finding, "machines", {0}));
        break;
    default:
        tl_advise(finding, "Check that %s is on, has a runtime and has joined the same server. %s lists who is there",
                  machine, TL_FINDING_STEP(diag, finding, "machines", {0}));
    }
}

static void check_wait(struct tl_diagnosis *diag, const struct tl_diag_link *link)
{
    const json_t *json = link->snapshots.now;
    const char *reason = tl_text_at(json, "awaiting_remote_reason");
    json_t *finding = tl_finding_add(diag, link->target, TL_SEVERITY_WARN, "awaiting_remote");
    explain_link(finding, json, "waits for");
    tl_explain(finding, ": %s", reason);
    advise_on_wait(diag, finding, link);
    link->target->awaits = true;
}

// The node that failed has no finding here, so its link has one.
static void check_failure(struct tl_diagnosis *diag, const struct tl_diag_link *link)
{
    const json_t *json = link->snapshots.now;
    json_t *finding = tl_finding_add(diag, link->target, TL_SEVERITY_WARN, "remote_failed");
    explain_link(finding, json, "gets nothing from");
    tl_explain(finding, ", whose node has failed");
    tl_advise(finding, "On %s, run: tatolab diagnose --stream %s", tl_text_at(json, "source/machine"),
              tl_text_at(json, "source/stream"));
    link->target->awaits = true;
}

static void check_losses(struct tl_diagnosis *diag, const struct tl_diag_link *link)
{
    const json_t *json = link->snapshots.now;
    intmax_t in_all = tl_int_at(json, "network/lost"), lost = tl_growth(link->snapshots, "network/lost");
    if (!in_all)
        return;
    // An outage's bags are counted when it ends, and say nothing of the network as it is now.
    bool goes_on = lost && tl_is_at(link->snapshots.before, "state", "wired");
    bool is_raw_video = json_is_true(tl_at(json, "network/frames"));
    json_t *finding = tl_finding_add(diag, link->target, goes_on ? TL_SEVERITY_WARN : TL_SEVERITY_INFO,
                                     is_raw_video ? "raw_video_remote" : "network_loss");
    explain_link(finding, json, is_raw_video ? "reads raw video from" : "reads");
    if (goes_on) {
        tl_explain(finding, ", and %jd of %jd bags were lost on the way in %.1f s", lost,
                   (intmax_t)tl_growth(link->snapshots, "metrics/sent"), diag->seconds);
    } else {
        tl_explain(finding, ", and %jd bags were lost on the way earlier", in_all);
        tl_advise(finding, "An outage explains that, unless the count goes on growing. ");
    }
    if (is_raw_video)
        tl_advise(finding,
                  "Raw video can outrun a network. On %s, put an H264Encoder after %s and make the encoder's "
                  "output public; read that here through an H264Decoder",
                  tl_text_at(json, "source/machine"), tl_text_at(json, "source/node"));
    else
        tl_advise(finding, "Send fewer or smaller bags, or check the network and the server: "
                           "the server's log names a slow consumer");
}

static void check_gaps(struct tl_diagnosis *diag, const struct tl_diag_link *link)
{
    const json_t *json = link->snapshots.now;
    intmax_t gaps = tl_int_at(json, "network/uncounted_gaps");
    if (!gaps)
        return;
    json_t *finding = tl_finding_add(diag, link->target, TL_SEVERITY_WARN, "uncounted_gap");
    explain_link(finding, json, "reads");
    tl_explain(finding,
               ", and may have lost bags that are not in `dropped`: %jd time%s, that output ended while its machine "
               "was down or out of reach",
               gaps, gaps == 1 ? "" : "s");
    tl_advise(finding, "The log on %s says why. Stopping this stream and starting it again clears the count",
              tl_text_at(json, "source/machine"));
}

void tl_check_network(struct tl_diagnosis *diag, struct tl_diag_node *node)
{
    TL_EACH_INBOUND(link, node) {
        if (!tl_diag_link_crosses_machines(link) || tl_diag_node_is(node, "Stopped"))
            continue;
        if (tl_is_at(link->snapshots.now, "state", "awaiting_remote"))
            check_wait(diag, link);
        else if (tl_is_at(link->snapshots.now, "state", "error") && !tl_diag_node_is(node, "Error"))
            check_failure(diag, link);
        else
            check_losses(diag, link);
        check_gaps(diag, link);
    }
}
