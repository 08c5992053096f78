// `/api/thumbnail` and `/api/frame`, which hold a frame only while they answer, and `/api/hold`, a feed that holds one
// for as long as it is read.
#include <string.h>

#include "client/inspect/png.h"
#include "client/inspect/probe.h"
#include "web/feed.h"
#include "wire/bag.h"

#define TIMEOUT_NS (300 * TL_MILLISECOND)
#define POLL_NS (10 * TL_MILLISECOND)
#define BAG_BYTES (64 * TL_KIB)

// A bag may name several frames. Its own is the one under `surface_id`.
static tl_surface choose_surface(const struct tl_probe *probe)
{
    struct tl_value value;
    struct tl_surface_id id;
    if (tl_bag_get(&probe->bag, "surface_id", &value) && value.type == TL_TEXT &&
        tl_surface_id_parse(value.data, value.size, &id))
        for (size_t i = 0; i < probe->about.frame_count; i++)
            if (probe->about.frames[i] == tl_pool_surface(&probe->pool, id))
                return probe->about.frames[i];
    return probe->about.frames[0];
}

// Leaves `*frame` NULL when none comes in time.
static int hold_frame(struct tl_probe *probe, struct tl_frame **frame, struct tl_error *err)
{
    probe->is_passive = true;
    int status = tl_probe_open(probe, err);
    for (int64_t until_ns = tl_now_ns() + TIMEOUT_NS; status == 0;) {
        // Read before the try, so that a delayed try is never the last.
        bool is_late = tl_now_ns() >= until_ns;
        if (tl_probe_last_video(probe, BAG_BYTES))
            *frame = tl_holder_hold(&probe->holder, choose_surface(probe), NULL);
        if (*frame || is_late)
            break;
        status = tl_sleep(probe->connection.cancel_fd, POLL_NS, err);
    }
    return status;
}

static int hold_named_frame(struct tl_probe *probe, const char *text, struct tl_frame **frame, struct tl_error *err)
{
    struct tl_surface_id id;
    if (!tl_surface_id_parse(text, strlen(text), &id))
        return tl_fail(err, "surface_id is not a surface ID");
    return tl_probe_open_pool(probe, err) < 0 || !(*frame = tl_holder_hold_id(&probe->holder, id, err)) ? -1 : 0;
}

// With a `width`, within a 16:9 box of that.
static void *encode(const struct tl_image *image, uint32_t width, size_t *size, struct tl_error *err)
{
    if (!width)
        return tl_png_show(image, image->layout.width, image->layout.height, false, size, err);
    struct tl_tensor box = {.width = TL_MIN(image->layout.width, width),
                            .height = TL_MIN(image->layout.height, width * 9 / 16),
                            .fit = TL_FIT_LETTERBOX};
    struct tl_rect fitted = tl_tensor_placement(&box, image->layout.width, image->layout.height).target;
    return tl_png_show(image, fitted.width, fitted.height, true, size, err);
}

static int64_t age_ms(const struct tl_probe *probe)
{
    return probe->about.written_ns > 0 ? TL_MAX(tl_now_ns() - probe->about.written_ns, 0) / TL_MILLISECOND : 0;
}

static int answer_image(struct tl_web_request *request, struct tl_error *err)
{
    TL_AUTO_PROBE struct tl_probe probe = tl_probe_for(&request->call);
    struct tl_frame *frame = NULL;
    const char *id = tl_call_text(&request->call, "surface_id");
    if ((id ? hold_named_frame(&probe, id, &frame, err) : hold_frame(&probe, &frame, err)) < 0)
        return -1;
    if (!frame) {
        request->http->status = MHD_HTTP_NO_CONTENT;
        return tl_web_reply_bytes(request, "image/png", NULL, 0, err);
    }
    struct tl_frame_info info = frame->info;
    size_t size = 0;
    struct tl_image image;
    void *png = tl_holder_image(frame, &image, err) == 0
                    ? encode(&image, (uint32_t)tl_json_get_int(request->call.arguments, "width", 0), &size, err)
                    : NULL;
    tl_holder_release(frame);
    if (!png || tl_web_reply_bytes(request, "image/png", png, size, err) < 0)
        return -1;
    tl_http_add_number(request->http, "X-Frame-Width", info.width);
    tl_http_add_number(request->http, "X-Frame-Height", info.height);
    if (!id)
        tl_http_add_number(request->http, "X-Age-Ms", age_ms(&probe));
    MHD_add_response_header(request->http->response, "X-Surface-Id", info.surface_id);
    return 0;
}

static int write_hold(struct tl_call *call, struct tl_error *err)
{
    TL_AUTO_PROBE struct tl_probe probe = tl_probe_for(call);
    struct tl_frame *frame = NULL;
    if (hold_frame(&probe, &frame, err) < 0)
        return -1;
    if (!frame)
        return tl_fail(err, "no frame came: the output is not sending any just now");
    json_auto_t *line = json_pack("{sssI}", "surface_id", frame->info.surface_id, "age_ms", (json_int_t)age_ms(&probe));
    int status = tl_call_emit(call, (struct tl_item){line}, err);
    while (status >= 0) { // until the page or the runtime has gone
        TL_AUTO_MESSAGE struct tl_message ignored = {0};
        status = tl_connection_next(&probe.connection, (struct tl_connection_wait){TL_FOREVER, -1}, &ignored, err);
    }
    tl_holder_release(frame);
    return status;
}

static int answer_hold(struct tl_web_request *request, struct tl_error *err)
{
    return tl_web_reply_feed(request, write_hold, err);
}

static const struct tl_option thumbnail_options[] = {
    {TL_WEB_CHANNEL_OPTION},
    {.name = "width", .type = TL_OPTION_COUNT, .fallback = "320", .min = 16, .max = 1920},
    {0},
};
static const struct tl_option frame_options[] = {
    {TL_WEB_CHANNEL_OPTION}, {.name = "surface_id", .type = TL_OPTION_TEXT}, {0}};
static const struct tl_option hold_options[] = {{TL_WEB_CHANNEL_OPTION}, {TL_WEB_POLLED_OPTION}, {0}};

const struct tl_web_route tl_web_thumbnail_route = {"/api/thumbnail", answer_image, 24, thumbnail_options};
const struct tl_web_route tl_web_frame_route = {"/api/frame", answer_image, 4, frame_options};
const struct tl_web_route tl_web_hold_route = {"/api/hold", answer_hold, 16, hold_options, .is_endless = true};
