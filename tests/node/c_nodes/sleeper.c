// A node whose `process` sleeps until it is interrupted.
#include <stdio.h>
#include <unistd.h>

#include <tatolab/tatolab.h>

static int touch(const char *path)
{
    FILE *file = fopen(path, "we");
    return file ? fclose(file) : -1;
}

static int setup(struct tl_context *ctx, void *self, struct tl_error *err)
{
    (void)self, (void)err;
    tl_set_interval(ctx, TL_SECOND / 100);
    return 0;
}

static int process(struct tl_context *ctx, void *self, struct tl_error *err)
{
    (void)ctx, (void)self, (void)err;
    int result = touch("asleep in C");
    pause();
    return result;
}

static int teardown(struct tl_context *ctx, void *self, struct tl_error *err)
{
    (void)ctx, (void)self, (void)err;
    return touch("torn down in C");
}

int main(int argc, char **argv)
{
    static const struct tl_node_class sleeper = {
        .name = "Sleeper", .setup = setup, .process = process, .teardown = teardown};
    return tl_node_main(argc, argv, (const struct tl_node_class *[]){&sleeper, NULL});
}
