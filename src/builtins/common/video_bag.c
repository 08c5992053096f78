#include "common/video_bag.h"

#include <inttypes.h>

#include "common/util.h"

void tl_video_bag_start(struct tl_bag *bag, const struct tl_frame *frame, struct tl_color color, size_t extra)
{
    tl_bag_clear(bag);
    tl_pack_frame(bag, frame, 1 + extra);
    tl_pack_text(bag, "color_info");
    tl_pack_map(bag, 4);
    tl_put_text(bag, "primaries", color.primaries);
    tl_put_text(bag, "transfer", color.transfer);
    // These describe the frame's RGBA view, not what it was decoded from.
    tl_put_text(bag, "matrix", "identity");
    tl_put_text(bag, "range", "full");
}

int tl_video_check_size(int64_t width, int64_t height, struct tl_error *err)
{
    if (height <= 0 || width <= (int64_t)(TL_FRAME_MAX_BYTES / 4) / height)
        return 0;
    return tl_fail(err,
                   "%" PRId64 "x%" PRId64 " is more than a frame holds (%zu MiB, such as 8192x8192); make it smaller",
                   width, height, TL_FRAME_MAX_BYTES >> 20);
}
