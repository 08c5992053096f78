// Takes two of its three fields live, and sends them all.
#include <tatolab/tatolab.h>

struct dial {
    struct tl_output *out;
    struct tl_bag bag;
    const char *unit; // kept from `setup`, through changes to the others
    int64_t changes;
};

static int on_config(struct tl_context *ctx, void *state, struct tl_error *err)
{
    if (tl_config_int(ctx, "gain") == 13)
        return tl_fail(err, "13 is unlucky");
    ((struct dial *)state)->changes++;
    return 0;
}

static int setup(struct tl_context *ctx, void *state, struct tl_error *err)
{
    static const char *const live[] = {"gain", "label", NULL};
    struct dial *self = state;
    tl_on_config(ctx, on_config, live);
    self->unit = tl_config_text(ctx, "unit");
    return (self->out = tl_output(ctx, "out", err)) ? 0 : -1;
}

static int process(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)err;
    struct dial *self = state;
    tl_bag_clear(&self->bag);
    tl_pack_map(&self->bag, 4);
    tl_pack_text(&self->bag, "gain");
    tl_pack_int(&self->bag, tl_config_int(ctx, "gain"));
    tl_pack_text(&self->bag, "label");
    tl_pack_text(&self->bag, tl_config_text(ctx, "label"));
    tl_pack_text(&self->bag, "unit");
    tl_pack_text(&self->bag, self->unit);
    tl_pack_text(&self->bag, "changes");
    tl_pack_int(&self->bag, self->changes);
    tl_write(self->out, &self->bag, TL_NO_TIME);
    return 0;
}

static const struct tl_port outputs[] = {{.name = "out"}, {0}};
static const struct tl_config_field config[] = {
    {.name = "gain", .type = TL_CONFIG_INT, .fallback = "1", .min = 0, .max = 100},
    {.name = "label", .type = TL_CONFIG_TEXT, .fallback = "a"},
    {.name = "unit", .type = TL_CONFIG_TEXT, .fallback = "dB"},
    {0},
};

static const struct tl_node_class dial = {
    .name = "Dial",
    .interval_ns = 10 * TL_MILLISECOND,
    .outputs = outputs,
    .config = config,
    .state_size = sizeof(struct dial),
    .setup = setup,
    .process = process,
};

int main(int argc, char **argv)
{
    static const struct tl_node_class *const classes[] = {&dial, NULL};
    return tl_node_main(argc, argv, classes);
}
