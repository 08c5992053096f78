// An error that happens on every call is logged once, then counted, so that it buries nothing.
#include <string.h>

#include "base/bag.h"
#include "node/context.h"

#define KINDS_REMEMBERED 32
#define REPORT_AFTER_NS (10 * TL_SECOND)

struct tl_repeat {
    uint64_t hash;
    int64_t seen_ns;
    uint64_t unreported;
    bool from_library;
    char latest[sizeof((struct tl_error){0}.message)];
};

static uint64_t hash_of(const char *text)
{
    uint64_t hash = UINT64_C(0xCBF29CE484222325); // FNV-1a
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * UINT64_C(0x100000001B3);
    return hash;
}

static void report(struct tl_context *ctx, const struct tl_repeat *repeat)
{
    if (!repeat->unreported)
        return;
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    TL_AUTO_BAG struct tl_bag attrs = {0};
    tl_buffer_printf(&text, "%s (repeated %ju more time%s)", repeat->latest, (uintmax_t)repeat->unreported,
                     repeat->unreported == 1 ? "" : "s");
    tl_pack_map(&attrs, 1);
    tl_pack_text(&attrs, "repeats");
    tl_pack_uint(&attrs, repeat->unreported);
    tl_log_send(ctx, &(struct tl_log_entry){TL_ERROR, tl_buffer_text(&text), text.size, NULL, &attrs},
                repeat->from_library);
}

// The entry for `hash`, else the one that has been quiet for longest.
static struct tl_repeat *place_of(struct tl_repeat *repeats, uint64_t hash)
{
    struct tl_repeat *stalest = repeats;
    for (struct tl_repeat *repeat = repeats; repeat < repeats + KINDS_REMEMBERED; repeat++) {
        if (repeat->hash == hash)
            return repeat;
        if (repeat->seen_ns < stalest->seen_ns)
            stalest = repeat;
    }
    return stalest;
}

// Whether it was seen before. If not, `displaced` is the entry that made way for it.
static bool count(struct tl_context *ctx, const struct tl_repeat *sighting, struct tl_repeat *displaced)
{
    if (!ctx->repeats && !(ctx->repeats = calloc(KINDS_REMEMBERED, sizeof *ctx->repeats)))
        return false;
    struct tl_repeat *repeat = place_of(ctx->repeats, sighting->hash);
    bool is_repeat = repeat->hash == sighting->hash;
    *displaced = *repeat;
    *repeat = *sighting;
    repeat->unreported = is_repeat ? displaced->unreported + 1 : 0;
    if (is_repeat && atomic_load(&ctx->repeats_due_ns) == TL_NEVER) {
        atomic_store(&ctx->repeats_due_ns, sighting->seen_ns + REPORT_AFTER_NS);
        tl_context_order(ctx, TL_ORDER_WAIT);
    }
    return is_repeat;
}

void tl_log_once(struct tl_context *ctx, const char *identity, const struct tl_error *err, bool from_library)
{
    struct tl_repeat sighting = {.hash = hash_of(identity), .seen_ns = tl_now_ns(), .from_library = from_library};
    struct tl_repeat displaced = {0};
    tl_text_copy(sighting.latest, sizeof sighting.latest, err->message);
    if (!tl_context_lock(ctx))
        return;
    bool is_repeat = count(ctx, &sighting, &displaced);
    tl_context_unlock(ctx);
    if (is_repeat)
        return;

    report(ctx, &displaced);
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    tl_buffer_printf(&text, "%s%s%s", err->message, err->trace ? "\n" : "", err->trace ? err->trace : "");
    tl_log_send(ctx, &(struct tl_log_entry){TL_ERROR, tl_buffer_text(&text), text.size}, from_library);
}

void tl_log_repeats(struct tl_context *ctx)
{
    atomic_store(&ctx->repeats_due_ns, TL_NEVER);
    for (size_t i = 0; i < KINDS_REMEMBERED && tl_context_lock(ctx); i++) {
        struct tl_repeat repeat = {0};
        if (ctx->repeats) {
            repeat = ctx->repeats[i];
            ctx->repeats[i].unreported = 0;
        }
        tl_context_unlock(ctx);
        report(ctx, &repeat);
    }
}
