// Why a window or a recording is empty.
#include "client/diagnose/diagnosis.h"

#define EMPTY_NS (3 * TL_SECOND)
// A file starts at a sync point, which by default is 2 s away at most.
#define NO_SYNC_POINT_NS (6 * TL_SECOND)

// Returns the number of links on `port`.
static int count_input(const struct tl_diag_node *node, const char *port, int64_t *received)
{
    int links = 0;
    *received = 0;
    TL_EACH_INBOUND(link, node) {
        if (tl_is_at(link->snapshots.now, "target/port", port)) {
            links++;
            *received += tl_int_at(link->snapshots.now, "metrics/received") > 0;
        }
    }
    return links;
}

// For a sink that gets nothing on `port`. A node in between may be silent by design, so only this makes it a cause.
static void find_hunger(struct tl_diagnosis *diag, struct tl_diag_node *node, const char *port, const char *code,
                        const char *symptom)
{
    int64_t received = 0;
    const struct tl_diag_node *cause = tl_diag_upstream_fault(diag, node);
    const struct tl_diag_node *silent = tl_diag_upstream(diag, node, tl_diag_node_is_silent);
    json_t *finding = tl_finding_add(diag, node, cause ? TL_SEVERITY_INFO : TL_SEVERITY_WARN, code);
    tl_explain(finding, "%s", symptom);
    if (!count_input(node, port, &received)) {
        tl_explain(finding, ": nothing is linked to its input %s", port);
        tl_advise(finding, "Add a `b.connect` to %s", port);
    } else if (cause) {
        tl_explain(finding, ", which follows from the finding for %s/%s", cause->stream, cause->name);
        tl_advise(finding, "See to that first");
    } else if (silent) {
        tl_explain(finding, ": %s/%s ", silent->stream, silent->name);
        tl_explain_silence(finding, silent);
        tl_refer_to_log(finding, silent);
    } else {
        tl_explain(finding, ": %s",
                   received ? "its tracks have sent no sync point to start from" : "no bag has reached it");
        tl_refer_to_log(finding, node);
    }
}

static void check_recording(struct tl_diagnosis *diag, struct tl_diag_node *node)
{
    int64_t fed = 0, events = 0, running_ns = tl_int_at(node->vitals, "running_ns");
    bool is_on_demand = count_input(node, "record", &events);
    count_input(node, "tracks", &fed);
    bool is_overdue = tl_diag_node_is(node, "Stopped") || running_ns > (fed ? NO_SYNC_POINT_NS : EMPTY_NS);
    if (!is_overdue || tl_at(node->vitals, "remarks/recording"))
        return;
    if (!is_on_demand || !fed) {
        find_hunger(diag, node, "tracks", "recording_empty", "it has recorded nothing");
        return;
    }
    json_t *finding = tl_finding_add(diag, node, TL_SEVERITY_INFO, "recording_empty");
    tl_explain(finding, "it has recorded nothing, as it waits for {\"on\": true} on its input record");
    tl_advise(finding, "Nothing to do, unless an event was due: then tap what is linked to record");
}

static void check_window(struct tl_diagnosis *diag, struct tl_diag_node *node)
{
    int64_t fed = 0;
    count_input(node, "video", &fed);
    if (tl_int_at(node->vitals, "running_ns") <= EMPTY_NS || tl_diag_upstream_fault(diag, node))
        return;
    if (!fed)
        find_hunger(diag, node, "video", "window_empty", "it has had no picture to show");
    else if (node->inbound->source && !node->inbound->next_inbound && tl_diag_node_is_silent(node->inbound->source))
        find_hunger(diag, node, "video", "window_empty", "its picture stands still");
}

static void pass_on_remark(struct tl_diagnosis *diag, const struct tl_diag_node *node, const char *code,
                           const char *advice)
{
    const char *remark = tl_text_at(tl_at(node->vitals, "remarks"), code);
    if (!*remark)
        return;
    json_t *finding = tl_finding_add(diag, node, TL_SEVERITY_INFO, code);
    tl_explain(finding, "%s", remark);
    tl_advise(finding, "%s", advice);
}

void tl_check_media(struct tl_diagnosis *diag, struct tl_diag_node *node)
{
    if (node->has_fault)
        return;
    if (tl_is_at(node->snapshots.now, "type", "tatolab.stream:Mp4Sink"))
        check_recording(diag, node);
    if (tl_is_at(node->snapshots.now, "type", "tatolab.stream:DisplayWindow"))
        check_window(diag, node);
    pass_on_remark(diag, node, "software_encoder",
                   "It works, but costs CPU. Install the GPU's video driver, or set `encoder` to `software`");
    pass_on_remark(diag, node, "no_display", "For a window, load the stream where DISPLAY or WAYLAND_DISPLAY is set");
}
