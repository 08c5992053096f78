#include "codec/encoder_input.h"

#include <string.h>

#include "ffmpeg/image.h"

static bool is_same(const struct tl_layout *a, const struct tl_layout *b)
{
    return a->format == b->format && a->width == b->width && a->height == b->height && a->matrix == b->matrix &&
           a->is_full_range == b->is_full_range && a->is_chroma_centered == b->is_chroma_centered;
}

static void release_frame(void *frame, uint8_t *data)
{
    (void)data;
    tl_frame_release(frame);
}

// With a reference of its own, since FFmpeg may keep an image after the call that it was sent in.
static int borrow_planes(struct tl_context *ctx, const char *surface_id, const struct tl_image *own,
                         const AVFrame *image, AVFrame *input, struct tl_error *err)
{
    struct tl_frame *frame = tl_frame_open(ctx, surface_id, strlen(surface_id), err);
    if (!frame)
        return -1;
    size_t size = tl_layout_size(&own->layout, NULL);
    input->buf[0] = av_buffer_create(own->planes[0], size, release_frame, frame, AV_BUFFER_FLAG_READONLY);
    if (!input->buf[0])
        tl_frame_release(frame);
    input->format = image->format;
    input->width = image->width;
    input->height = image->height;
    for (size_t i = 0; i < FF_ARRAY_ELEMS(own->planes); i++) {
        input->data[i] = own->planes[i];
        input->linesize[i] = (int)own->strides[i];
    }
    return input->buf[0] && av_frame_copy_props(input, image) >= 0 ? 0 : tl_fail(err, "out of memory");
}

// Repeats the last column and row of what is `filled`, out to the whole plane. A sample takes `size` bytes.
static void pad_plane(const struct tl_image *filled, const struct tl_layout *whole, unsigned plane, size_t size)
{
    unsigned halved = plane > 0;
    size_t width = ((filled->layout.width + halved) >> halved) * size, whole_width = (whole->width >> halved) * size;
    size_t height = (filled->layout.height + halved) >> halved, stride = filled->strides[plane];
    for (size_t y = 0; y < whole->height >> halved; y++) {
        uint8_t *row = filled->planes[plane] + y * stride;
        if (y >= height)
            memcpy(row, row - stride, whole_width);
        for (size_t x = width; x < whole_width; x++)
            row[x] = row[x - size];
    }
}

static int fill(const struct tl_image *own, AVFrame *image, struct tl_error *err)
{
    if ((image->buf[0] ? av_frame_make_writable(image) : av_frame_get_buffer(image, 0)) < 0)
        return tl_fail(err, "out of memory");
    struct tl_image target;
    tl_av_image(image, &target);
    struct tl_layout whole = target.layout;
    target.layout.width = own->layout.width;
    target.layout.height = own->layout.height;
    if (tl_image_convert(own, &target, err) < 0)
        return -1;
    bool is_paired = whole.format == TL_FORMAT_NV12;
    for (unsigned plane = 0; plane < (is_paired ? 2 : 3) && !is_same(&whole, &target.layout); plane++)
        pad_plane(&target, &whole, plane, plane && is_paired ? 2 : 1);
    return 0;
}

int tl_encoder_input(struct tl_context *ctx, struct tl_frame *frame, AVFrame *image, AVFrame *input,
                     struct tl_error *err)
{
    struct tl_image own, wanted;
    if (tl_frame_view(frame, tl_frame_layout(frame)->format, &own, err) < 0)
        return -1;
    tl_av_image(image, &wanted);
    // Encoders' vector code may read a little past a row that is not of whole blocks, and the last row ends the
    // mapping.
    if (is_same(&own.layout, &wanted.layout) && own.layout.width % 64 == 0)
        return borrow_planes(ctx, tl_frame_info(frame)->surface_id, &own, image, input, err);
    if (fill(&own, image, err) < 0)
        return -1;
    return av_frame_ref(input, image) < 0 ? tl_fail(err, "out of memory") : 0;
}
