// A frame is one image in shared memory, in the format that its maker chose. Bags carry its surface ID, so passing it
// is zero-copy, and only a reader that wants another format converts it. Any thread may call these. The caller owns
// each frame reference that is returned, and must release it.
#ifndef TATOLAB_FRAME_H
#define TATOLAB_FRAME_H

#include <stddef.h>
#include <stdint.h>

#include "api.h"
#include "bag.h"
#include "clock.h"
#include "error.h"
#include "image.h"

#define TL_FRAME_MAX_BYTES ((size_t)256 * 1024 * 1024)
#define TL_SURFACE_ID_SIZE 32

struct tl_context;

// A counted reference, which keeps the frame valid. A node holds 256 frames or 1 GiB at most.
struct tl_frame;

struct tl_frame_info {
    char surface_id[TL_SURFACE_ID_SIZE];
    uint32_t width;
    uint32_t height;
    int64_t timestamp_ns;
};

// A new RGBA frame, with uninitialized pixels. With TL_NO_TIME it is stamped like the last bag read in this `process`
// call, else now.
TL_API struct tl_frame *tl_frame_new(struct tl_context *ctx, uint32_t width, uint32_t height, int64_t timestamp_ns,
                                     struct tl_error *err);
// The same in any format.
TL_API struct tl_frame *tl_frame_new_as(struct tl_context *ctx, const struct tl_layout *layout, int64_t timestamp_ns,
                                        struct tl_error *err);
// A new frame in the layout of `image`, with a copy of its pixels.
TL_API struct tl_frame *tl_frame_from_image(struct tl_context *ctx, const struct tl_image *image, int64_t timestamp_ns,
                                            struct tl_error *err);

// `surface_id` needs no terminator. Fails when the ID is recycled or unknown, or the node holds too much.
TL_API struct tl_frame *tl_frame_open(struct tl_context *ctx, const char *surface_id, size_t size,
                                      struct tl_error *err);
// The frame under the bag's `surface_id` key.
TL_API struct tl_frame *tl_frame_from_bag(struct tl_context *ctx, const struct tl_bag *bag, struct tl_error *err);

// Accepts NULL. Does nothing in the child of a fork.
TL_API void tl_frame_release(struct tl_frame *frame);

// These give memory that the frame owns, valid until the reference is released. Its rows and planes have no gaps.
TL_API const struct tl_frame_info *tl_frame_info(const struct tl_frame *frame);
TL_API const struct tl_layout *tl_frame_layout(const struct tl_frame *frame);
// The pixels to read, in `format`. Any but the frame's own is converted on first use.
TL_API int tl_frame_view(struct tl_frame *frame, enum tl_format format, struct tl_image *view, struct tl_error *err);
// The pixels of the RGBA view, or NULL.
TL_API const uint8_t *tl_frame_pixels(struct tl_frame *frame, struct tl_error *err);
// The writable pixels, in the frame's own format. NULL unless this node made the frame and has not yet sent it.
TL_API uint8_t *tl_frame_canvas(struct tl_frame *frame);

// Starts a video bag: a map of `surface_id`, `width`, `height`, `format` and `timestamp_ns`, and `extra` more pairs to
// follow.
TL_API void tl_pack_frame(struct tl_bag *bag, const struct tl_frame *frame, size_t extra);

// An array crosses with no copy when its elements lie in a frame, as a rule one of TL_FORMAT_BYTES. This packs such an
// array by reference. The bag is left `overflowed` if the elements lie elsewhere.
TL_API void tl_pack_shared_array(struct tl_bag *bag, const struct tl_frame *frame, const struct tl_array *array);
// As tl_value_array, for shared arrays too. `*frame` is then the reference that keeps the elements valid, else NULL.
TL_API int tl_array_open(struct tl_context *ctx, const struct tl_value *value, struct tl_array *array,
                         struct tl_frame **frame, struct tl_error *err);

#endif
