// Arrays whose elements lie in a frame, so that a bag only names them.
#include <string.h>

#include "node/view.h"
#include "wire/array.h"

void tl_pack_shared_array(struct tl_bag *bag, const struct tl_frame *frame, const struct tl_array *array)
{
    uintptr_t offset = (uintptr_t)array->data - (uintptr_t)frame->pixels;
    if (!frame->pixels || offset > frame->size || array->size > frame->size - offset) {
        bag->overflowed = true;
        return;
    }
    struct tl_array_preface preface = {.offset = (uint32_t)offset, .size = (uint32_t)array->size};
    memcpy(preface.surface_id, frame->info.surface_id, sizeof preface.surface_id);
    tl_pack_prefaced_array(bag, &preface, array);
}

int tl_array_open(struct tl_context *ctx, const struct tl_value *value, struct tl_array *array, struct tl_frame **frame,
                  struct tl_error *err)
{
    struct tl_array_preface preface;
    *frame = NULL;
    if (!tl_value_prefaced_array(value, &preface, array))
        return tl_fail(err, "the value is not an array");
    if (!*preface.surface_id)
        return 0;

    struct tl_frame *opened = tl_frame_open(ctx, preface.surface_id, strlen(preface.surface_id), err);
    int status = opened && tl_frame_as(opened, opened->layout.format, err) ? 0 : -1;
    if (status == 0 && (size_t)preface.offset + preface.size > opened->size)
        status = tl_fail(err, "an array reaches past the end of its memory, %s", preface.surface_id);
    if (status < 0) {
        tl_frame_release(opened);
        return -1;
    }
    array->data = opened->pixels + preface.offset;
    *frame = opened;
    return 0;
}
