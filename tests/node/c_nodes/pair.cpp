// Two classes in C++, which also print where they should not. The compiler is given EDITION.
#include <cstdio>
#include <cstdlib>
#include <string>

#include <tatolab/tatolab.h>

static int announce(tl_context *ctx, void *, tl_error *)
{
    if (std::string("astray") == tl_config_text(ctx, "word"))
        tl_config_int(ctx, "cuont");
    tl_log(ctx, TL_INFO, "edition %d says %s", EDITION, tl_config_text(ctx, "word"));
    return 0;
}

static int check(tl_context *ctx, void *, tl_error *err)
{
    puts("checking");
    fflush(stdout);
    return std::string("never") == tl_config_text(ctx, "word") ? tl_fail(err, "never say never") : 0;
}

int main(int argc, char **argv)
{
    printf("a banner\n");
    static tl_config_field config[3];
    config[0].name = "word";
    config[0].fallback = "hello";
    config[1].name = "count";
    config[1].type = TL_CONFIG_INT;
    config[1].fallback = getenv("FALLBACK");
    static tl_node_class speaker, mute;
    speaker.name = "Speaker";
    speaker.execution = TL_MANUAL;
    speaker.config = config;
    speaker.check = check;
    speaker.start = announce;
    mute.name = "Mute";
    const tl_node_class *classes[] = {&mute, &speaker, nullptr};
    return getenv("OTHER_API") ? tl_node_main_versioned(TL_API_VERSION + 1, argc, argv, classes)
                               : tl_node_main(argc, argv, classes);
}
