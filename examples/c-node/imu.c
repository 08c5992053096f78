// A made-up gyroscope that swings to and fro.
#include <math.h>

#include <tatolab/tatolab.h>

struct imu {
    struct tl_output *motion;
    struct tl_bag bag;
    double swing_hz;
    int64_t sequence;
};

static int setup(struct tl_context *ctx, void *self, struct tl_error *err)
{
    struct imu *imu = self;
    imu->swing_hz = tl_config_float(ctx, "swing_hz");
    tl_set_interval(ctx, TL_SECOND / tl_config_int(ctx, "rate"));
    imu->motion = tl_output(ctx, "motion", err);
    return imu->motion ? 0 : -1;
}

static int process(struct tl_context *ctx, void *self, struct tl_error *err)
{
    (void)ctx, (void)err;
    struct imu *imu = self;
    int64_t now = tl_now_ns();
    tl_bag_clear(&imu->bag);
    tl_pack_map(&imu->bag, 2);
    tl_pack_text(&imu->bag, "sequence");
    tl_pack_int(&imu->bag, imu->sequence++);
    tl_pack_text(&imu->bag, "yaw_rate");
    tl_pack_float(&imu->bag, sin(2 * M_PI * imu->swing_hz * (double)now / TL_SECOND));
    tl_write(imu->motion, &imu->bag, now);
    return 0;
}

static int teardown(struct tl_context *ctx, void *self, struct tl_error *err)
{
    (void)ctx, (void)err;
    tl_bag_free(&((struct imu *)self)->bag);
    return 0;
}

static const struct tl_port outputs[] = {
    {.name = "motion", .help = "`sequence`, and `yaw_rate` in radians a second"},
    {0},
};

static const struct tl_config_field config[] = {
    {.name = "rate", .help = "Samples a second", .type = TL_CONFIG_INT, .fallback = "200", .min = 1, .max = 10000},
    {.name = "swing_hz", .help = "Swings a second", .type = TL_CONFIG_FLOAT, .fallback = "0.5"},
    {0},
};

static const struct tl_node_class imu_class = {
    .name = "Imu",
    .help = "A made-up gyroscope.",
    .outputs = outputs,
    .config = config,
    .state_size = sizeof(struct imu),
    .setup = setup,
    .process = process,
    .teardown = teardown,
};

int main(int argc, char **argv)
{
    return tl_node_main(argc, argv, (const struct tl_node_class *[]){&imu_class, NULL});
}
