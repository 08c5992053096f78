// A slot's description, as a node may have scribbled it. It is refused, or every conversion stays within its bytes.
#include "shm/holder.h"
#include "support/fuzz.h"

#define MOST_BYTES (64 * TL_KIB)

// Mostly small, since those are the sizes that get converted.
static uint32_t take_length(struct input *input)
{
    uint64_t length = take_number(input, 1);
    return (uint32_t)(length == UINT8_MAX ? take_number(input, 4) : length);
}

// Out of the pool and into an allocation of just its size, where a step past it shows.
static void convert(struct tl_frame *frame, struct input *input)
{
    TL_AUTO_FREE uint8_t *pixels = calloc(1, frame->size);
    for (size_t i = 0; input->size && i < frame->size; i++)
        pixels[i] = input->data[i % input->size];
    struct tl_image source = tl_image_at(&frame->layout, pixels);
    uint32_t code = (uint32_t)take_number(input, 4), width = take_length(input), height = take_length(input);
    struct tl_layout layout = tl_layout_from_code(code, width, height);
    uint64_t options = take_number(input, 1);
    struct tl_tensor tensor = {layout.format, width, height, options & 3, options & 4, options & 8};
    bool is_image = frame->layout.format != TL_FORMAT_BYTES;

    size_t size = tl_layout_size(&layout, NULL), tensor_size = tl_tensor_size(&tensor, NULL);
    if (size > MOST_BYTES)
        return;
    TL_AUTO_FREE void *out = malloc(size + !size), *values = malloc(tensor_size + !tensor_size);
    struct tl_image target = tl_image_at(&layout, out);
    bool is_shown = (options & 16 ? tl_image_show : tl_image_convert)(&source, &target, NULL) == 0;
    REQUIRE(is_shown == (is_image && size && layout.format != TL_FORMAT_BYTES));
    REQUIRE((tl_image_to_tensor(&source, &tensor, values, NULL) == 0) == (is_image && tensor_size));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct tl_pool pool;
    static struct tl_holder maker, reader;
    if (!pool.table)
        REQUIRE(tl_pool_create(&pool, NULL) == 0 && tl_holder_init(&maker, &pool, 1, NULL) == 0 &&
                tl_holder_init(&reader, &pool, 2, NULL) == 0);
    struct input input = {data, size};
    struct tl_frame *made = tl_holder_make(&maker, &(struct tl_layout){TL_FORMAT_RGBA, 2, 2}, 0, NULL);
    struct tl_slot *slot = &pool.table->slots[tl_surface_slot(made->surface)];
    slot->format = (uint32_t)take_number(&input, 4);
    slot->width = take_length(&input);
    slot->height = take_length(&input);

    struct tl_error err = {0};
    struct tl_frame *frame = tl_holder_hold(&reader, made->surface, &err);
    REQUIRE(frame ? frame->size && frame->size <= TL_FRAME_MAX_BYTES : *err.message);
    if (frame && frame->size <= MOST_BYTES)
        convert(frame, &input);
    if (frame)
        tl_holder_release(frame);
    tl_holder_release(made);
    REQUIRE(reader.count == 0 && reader.bytes == 0);
    return 0;
}
