#include "common/audio_input.h"

#include <inttypes.h>

struct tl_input *tl_audio_input(struct tl_context *ctx, const char *name, struct tl_error *err)
{
    struct tl_input *input = tl_input(ctx, name, err);
    if (!input || tl_input_link_count(input) <= 1)
        return input;
    tl_fail(err, "its input %s has %zu links, and it does not mix sound. Give each link a node of its own", name,
            tl_input_link_count(input));
    return NULL;
}

void tl_audio_warn(struct tl_context *ctx, uint64_t *count, const char *what)
{
    uint64_t before = (*count)++;
    if ((*count & before) == 0) // a power of two
        tl_log(ctx, TL_WARN, "%s (%" PRIu64 " so far)", what, *count);
}
