// Pictures that are black, white, transparent or frozen.
#include "client/diagnose/content.h"

#define STILL_NS (400 * TL_MILLISECOND)
#define MANY_COLOURS 16

static bool is_black(const struct tl_diag_link *link)
{
    return link->sample->pictures.count && link->sample->pictures.black == link->sample->pictures.count;
}

static bool is_transparent(const struct tl_diag_link *link)
{
    return link->sample->pictures.count && link->sample->pictures.transparent == link->sample->pictures.count &&
           !is_black(link);
}

static bool is_white(const struct tl_diag_link *link)
{
    return link->sample->pictures.count && link->sample->pictures.white == link->sample->pictures.count;
}

static bool is_still(const struct tl_diag_link *link)
{
    const struct tl_sampled_pictures *pictures = &link->sample->pictures;
    return pictures->count >= 3 && !pictures->changes && pictures->last_ns - pictures->first_ns >= STILL_NS;
}

static bool is_moving(const struct tl_diag_link *link)
{
    return link->sample->pictures.changes;
}

// Such a picture is rightly empty, or the same, for as long as nothing happens.
static bool is_mask(const struct tl_diag_link *link)
{
    static const char *const words = "mask overlay motion segment diff foreground background heat";
    bool is_named_gray = tl_mentions(tl_source_port(link), "gray grey") || tl_mentions(link->source->name, "gray grey");
    return tl_mentions(tl_source_port(link), words) ||
           (tl_mentions(link->source->name, "mask") && !tl_mentions(tl_source_port(link), "video")) ||
           (link->source->inbound && link->sample->pictures.is_gray && link->sample->pictures.colours <= 2 &&
            !is_named_gray && !tl_mentions(tl_source_port(link), "video"));
}

static void report_pictures(struct tl_diagnosis *diag, const struct tl_diag_link *link, bool is_sure, const char *code,
                            const char *symptom, const char *advice)
{
    json_t *finding = is_sure ? tl_finding_add_cause(diag, link->source, code)
                              : tl_finding_add(diag, link->source, TL_SEVERITY_INFO, code);
    tl_explain(finding, "the pictures that it sends on %s %s%s", tl_source_port(link), symptom,
               is_sure ? tl_first_here(link) : "");
    tl_advise(
        finding, "%s. %s saves one", is_sure ? advice : "Nothing to do, if that is as it should be",
        TL_FINDING_STEP(diag, finding, "exchange", {"channel", tl_diag_link_channel(link).text}, {"out", "frames/"}));
}

// Beside a mask, a node may send its picture on another output.
static bool has_colour_elsewhere(const struct tl_diag_node *node)
{
    TL_EACH_OUTBOUND(link, node)
        if (link->sample->pictures.count && !is_black(link))
            return true;
    return false;
}

void tl_check_pictures(struct tl_diagnosis *diag, const struct tl_diag_link *link)
{
    struct tl_diag_node *node = link->source;
    const struct tl_sampled_pictures *pictures = &link->sample->pictures;
    const char *advice = node->inbound ? "Check what it draws, and the range and type of its values"
                                       : "Check the lens, the light or what it draws";
    if (tl_is_first_with(diag, link, is_black)) {
        report_pictures(diag, link, !is_mask(link) && !has_colour_elsewhere(node), "black_frames", "are black", advice);
    } else if (tl_is_first_with(diag, link, is_transparent)) {
        report_pictures(diag, link, !is_mask(link), "transparent_frames",
                        "have colour but an alpha of 0, so they show as nothing",
                        "Set each pixel's fourth value to 255");
    } else if (tl_is_first_with(diag, link, is_white) && !pictures->is_depth) {
        report_pictures(diag, link, !is_mask(link), "white_frames", "are white", advice);
    } else if (!is_black(link) && tl_is_first_with(diag, link, is_still) && !tl_diag_upstream_fault(diag, node)) {
        // A source may mean to show a plain card. A camera's picture has many colours, and noise.
        bool is_sure = !is_mask(link) &&
                       (pictures->is_one_frame || (node->inbound ? tl_diag_any_link_upstream(diag, node, is_moving)
                                                                 : pictures->colours >= MANY_COLOURS));
        if ((is_sure || pictures->colours > 1) && !tl_diag_node_is_built_in(node))
            report_pictures(
                diag, link, is_sure, "frozen_frames", "are all the same, bit for bit",
                node->inbound
                    ? "Check that it draws from the latest frame, and not from one that it kept"
                    : "Check that its device still delivers, and that it does not send its last picture again");
    }
}
