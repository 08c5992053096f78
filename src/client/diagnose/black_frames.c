// Whether a node's frames are black. An output keeps its last few frames valid, so this need not wait for one.
#include "client/diagnose/diagnosis.h"
#include "client/inspect/probe.h"

// A covered lens, or black that went through a codec, is not quite 0.
#define BRIGHTEST_BLACK 8
#define BAGS_PER_LOOK 3

static bool is_black(const uint8_t *values, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (values[i] > BRIGHTEST_BLACK)
            return false;
    return true;
}

// As a person would see it, so that depth is black only if it has no reading.
static void look_at_frame(struct tl_probe *probe, tl_surface surface, struct tl_diag_node *node)
{
    struct tl_frame *frame = tl_holder_hold(&probe->holder, surface, NULL);
    if (!frame)
        return;
    struct tl_layout layout = {TL_FORMAT_RGB, frame->info.width, frame->info.height};
    size_t size = frame->layout.format == TL_FORMAT_BYTES ? 0 : tl_layout_size(&layout, NULL);
    TL_AUTO_FREE uint8_t *values = size ? malloc(size) : NULL;
    struct tl_image own, shown = tl_image_at(&layout, values);
    if (values && tl_holder_image(frame, &own, NULL) == 0 && tl_image_show(&own, &shown, NULL) == 0) {
        node->is_black = is_black(values, size);
        node->has_colour = !node->is_black;
    }
    tl_holder_release(frame);
}

static int look_at_output(const struct tl_diagnosis *diag, struct tl_diag_node *node, const char *port,
                          struct tl_error *err)
{
    json_auto_t *arguments = json_pack("{ss++++}", "channel", node->stream, "/", node->name, "/", port);
    struct tl_call call = {.caller = diag->call->caller, .arguments = arguments};
    TL_AUTO_PROBE struct tl_probe probe = tl_probe_for(&call);
    int status = arguments ? tl_probe_open(&probe, err) : -1;
    if (status < 0)
        return status == TL_CANCELLED ? status : 0; // it may have gone since the look
    for (uint64_t back = 1; back <= BAGS_PER_LOOK; back++) {
        uint64_t head = tl_ring_head(&probe.ring);
        if (head < back || !tl_ring_copy(&probe.ring, head - back, 0, &probe.bag, &probe.about))
            continue;
        for (size_t i = 0; i < probe.about.frame_count && !node->has_colour; i++)
            look_at_frame(&probe, probe.about.frames[i], node);
    }
    return 0;
}

// One picture with colour clears the node: a mask beside it may rightly be black.
int tl_sample_frames(const struct tl_diagnosis *diag, struct tl_diag_node *node, struct tl_error *err)
{
    const json_t *outputs = tl_at(node->snapshots.now, "ports/outputs");
    int status = 0;
    for (size_t i = 0; i < json_array_size(outputs) && !node->has_colour && status == 0; i++) {
        const char *port = tl_text_at(json_array_get(outputs, i), "name");
        if (tl_int_at(tl_at(node->snapshots.now, "components/metrics/sent_bags_by_output_port"), port))
            status = look_at_output(diag, node, port, err);
    }
    return status;
}
