// Frames as image blocks, of a size that models take.
#include <math.h>

#include <tatolab/frame.h>

#include "base/util.h"
#include "client/inspect/png.h"
#include "client/inspect/summary.h"
#include "mcp/present.h"
#include "wire/json.h"

#define MAX_SIDE 1568
// As base64, and with the text, the whole message stays under a million bytes.
#define PNG_BYTES_IN_ALL ((size_t)720000)

// The largest PNG that it finds within `limit` bytes, for the caller to free. `shown` gets its size in pixels.
static void *encode(const struct tl_image *image, size_t limit, struct tl_rect *shown, size_t *size,
                    struct tl_error *err)
{
    const struct tl_layout *layout = &image->layout;
    double scale = fmin(1, (double)MAX_SIDE / TL_MAX(layout->width, layout->height));
    for (;;) {
        shown->width = (uint32_t)fmax(1, round(layout->width * scale));
        shown->height = (uint32_t)fmax(1, round(layout->height * scale));
        void *png = tl_png_show(image, shown->width, shown->height, false, size, err);
        if (!png || *size <= limit)
            return png;
        free(png);
        scale *= 0.95 * sqrt((double)limit / (double)*size);
    }
}

static json_t *describe_depth(const struct tl_image *image)
{
    struct tl_numbers numbers = {0};
    tl_numbers_add(&numbers, image->layout.format == TL_FORMAT_GRAY16 ? "<u2" : "<f4", image->planes[0],
                   tl_layout_size(&image->layout, NULL), SIZE_MAX);
    return tl_numbers_describe(&numbers);
}

static int take_frame(void *user, const struct tl_frame_info *frame, const struct tl_image *pixels,
                      struct tl_error *err)
{
    struct tl_mcp_answer *answer = user;
    size_t limit = PNG_BYTES_IN_ALL / (size_t)tl_json_get_int(answer->arguments, "count", 1), size = 0;
    struct tl_rect shown = {0};
    TL_AUTO_FREE void *png = encode(pixels, limit, &shown, &size, err);
    if (!png)
        return -1;
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    tl_base64_add(&text, png, size);
    json_auto_t *image = json_pack("{ssssss}", "type", "image", "mimeType", "image/png", "data", text.data);
    bool is_stretched = pixels->layout.format == TL_FORMAT_GRAY16 || pixels->layout.format == TL_FORMAT_FLOAT32;
    json_auto_t *about =
        json_pack("{sssisisssbsisi}", "surface_id", frame->surface_id, "width", (int)frame->width, "height",
                  (int)frame->height, "format", tl_format_name(pixels->layout.format), "exact",
                  !is_stretched && shown.width == frame->width && shown.height == frame->height, "shown_width",
                  (int)shown.width, "shown_height", (int)shown.height);
    if (is_stretched)
        json_object_set_new(about, "values", describe_depth(pixels));
    if (text.failed || json_array_append(answer->items, about) < 0 || json_array_append(answer->images, image) < 0)
        return tl_fail(err, "out of memory for a frame");
    return 0;
}

void tl_mcp_prepare_exchange(struct tl_mcp_answer *answer, json_t *arguments)
{
    answer->caller.take_frame = take_frame;
    // The operation wants a folder. This one can take no file.
    json_object_set_new(arguments, "out", json_string("/dev/null"));
}

int tl_mcp_present_exchange(struct tl_mcp_answer *answer, struct tl_error *err)
{
    (void)err;
    bool is_exact = true;
    for (size_t i = 0; i < json_array_size(answer->items); i++)
        is_exact &= tl_json_get_bool(json_array_get(answer->items, i), "exact");
    if (!is_exact)
        tl_mcp_hint(answer,
                    "Scaled to fit %d px and 1 MB in all, with any depth stretched.%s `tatolab exchange` in a shell "
                    "saves exact files",
                    MAX_SIDE, json_array_size(answer->items) > 1 ? " A smaller `count` leaves more for each." : "");
    json_auto_t *result = answer->value;
    answer->value = TL_JSON_COPY(json_pack("{sO}", "frames", answer->items), result, "summaries");
    return 0;
}
