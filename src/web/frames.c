// `/api/thumbnail` and `/api/frame`. A frame is held only by the request, so none outlasts it.
#include <stdio.h>

#include "client/inspect/png.h"
#include "client/inspect/probe.h"
#include "web/route.h"
#include "wire/bag.h"

#define THUMBNAIL_WIDTH 320
#define THUMBNAIL_HEIGHT 180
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

static void *encode_full(const struct tl_image *image, size_t *size, struct tl_error *err)
{
    return tl_png_show(image, image->layout.width, image->layout.height, false, size, err);
}

static void *encode_thumbnail(const struct tl_image *image, size_t *size, struct tl_error *err)
{
    struct tl_tensor box = {.width = TL_MIN(image->layout.width, THUMBNAIL_WIDTH),
                            .height = TL_MIN(image->layout.height, THUMBNAIL_HEIGHT),
                            .fit = TL_FIT_LETTERBOX};
    struct tl_rect fitted = tl_tensor_placement(&box, image->layout.width, image->layout.height).target;
    return tl_png_show(image, fitted.width, fitted.height, true, size, err);
}

static int answer_image(struct tl_web_request *request, __typeof__(encode_full) *encode, struct tl_error *err)
{
    TL_AUTO_PROBE struct tl_probe probe = tl_probe_for(&request->call);
    struct tl_frame *frame = NULL;
    if (hold_frame(&probe, &frame, err) < 0)
        return -1;
    if (!frame) {
        request->http->status = MHD_HTTP_NO_CONTENT;
        return tl_web_reply_bytes(request, "image/png", NULL, 0, err);
    }
    struct tl_frame_info info = frame->info;
    size_t size = 0;
    struct tl_image image;
    void *png = tl_holder_image(frame, &image, err) == 0 ? encode(&image, &size, err) : NULL;
    tl_holder_release(frame);
    if (!png || tl_web_reply_bytes(request, "image/png", png, size, err) < 0)
        return -1;
    tl_http_add_number(request->http, "X-Frame-Width", info.width);
    tl_http_add_number(request->http, "X-Frame-Height", info.height);
    MHD_add_response_header(request->http->response, "X-Surface-Id", info.surface_id);
    return 0;
}

static int answer_thumbnail(struct tl_web_request *request, struct tl_error *err)
{
    return answer_image(request, encode_thumbnail, err);
}

static int answer_frame(struct tl_web_request *request, struct tl_error *err)
{
    return answer_image(request, encode_full, err);
}

static const struct tl_option options[] = {{TL_WEB_CHANNEL_OPTION}, {0}};

const struct tl_web_route tl_web_thumbnail_route = {"/api/thumbnail", answer_thumbnail, 24, options};
const struct tl_web_route tl_web_frame_route = {"/api/frame", answer_frame, 4, options};
