// Uses each of the C API's functions on formats and shared arrays once.
#include <tatolab/tatolab.h>

struct shrinker {
    struct tl_bag in, out;
};

static int sum_of(struct tl_context *ctx, const struct tl_bag *bag, const char *key, int64_t *sum, struct tl_error *err)
{
    struct tl_value value = {0};
    struct tl_array array;
    struct tl_frame *memory = NULL;
    tl_bag_get(bag, key, &value);
    if (tl_array_open(ctx, &value, &array, &memory, err) < 0)
        return -1;
    for (size_t i = 0; i < array.size; i++)
        *sum += ((const uint8_t *)array.data)[i];
    tl_frame_release(memory);
    return 0;
}

static int send_all(struct tl_context *ctx, struct shrinker *self, struct tl_frame *frame, struct tl_error *err)
{
    struct tl_image own, gray;
    int64_t sum = 0;
    if (tl_frame_view(frame, tl_frame_layout(frame)->format, &own, err) < 0 ||
        tl_frame_view(frame, TL_FORMAT_GRAY, &gray, err) < 0 || sum_of(ctx, &self->in, "shared", &sum, err) < 0 ||
        sum_of(ctx, &self->in, "plain", &sum, err) < 0)
        return -1;

    struct tl_tensor tensor = {TL_FORMAT_RGB, 4, 4, TL_FIT_LETTERBOX, true, true};
    struct tl_array array = {"<f4", 3, {3, 4, 4}, NULL, tl_tensor_size(&tensor, err)};
    struct tl_layout bytes = tl_layout_of(TL_FORMAT_BYTES, (uint32_t)array.size, 1);
    struct tl_frame *copy = tl_frame_from_image(ctx, &gray, TL_NO_TIME, err);
    struct tl_frame *memory = copy ? tl_frame_new_as(ctx, &bytes, TL_NO_TIME, err) : NULL;
    int status = memory ? tl_image_to_tensor(&own, &tensor, tl_frame_canvas(memory), err) : -1;
    if (status == 0) {
        array.data = tl_frame_canvas(memory);
        tl_bag_clear(&self->out);
        tl_pack_frame(&self->out, copy, 2);
        tl_pack_text(&self->out, "tensor");
        tl_pack_shared_array(&self->out, memory, &array);
        tl_pack_text(&self->out, "sum");
        tl_pack_int(&self->out, sum);
        tl_write(tl_output(ctx, "out", err), &self->out, TL_NO_TIME);
    }
    tl_frame_release(copy);
    tl_frame_release(memory);
    return status;
}

static int process(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct shrinker *self = state;
    int got = tl_read(tl_input(ctx, "inp", err), &self->in, err);
    struct tl_frame *frame = got > 0 ? tl_frame_from_bag(ctx, &self->in, err) : NULL;
    int status = frame ? send_all(ctx, self, frame, err) : -(got != 0);
    tl_frame_release(frame);
    return status;
}

static int teardown(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)ctx, (void)err;
    tl_bag_free(&((struct shrinker *)state)->in);
    tl_bag_free(&((struct shrinker *)state)->out);
    return 0;
}

static const struct tl_port inputs[] = {{.name = "inp"}, {0}}, outputs[] = {{.name = "out"}, {0}};
static const struct tl_node_class shrinker = {.name = "Shrinker",
                                              .inputs = inputs,
                                              .outputs = outputs,
                                              .state_size = sizeof(struct shrinker),
                                              .process = process,
                                              .teardown = teardown};

int main(int argc, char **argv)
{
    return tl_node_main(argc, argv, (const struct tl_node_class *[]){&shrinker, NULL});
}
