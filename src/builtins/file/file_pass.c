#include "file/file_pass.h"

#include <inttypes.h>

int tl_file_pass_add_audio(struct tl_file_pass *pass, struct tl_error *err)
{
    pass->tried_audio = true;
    pass->joined_ns = tl_file_pass_gave_video(pass) ? pass->image.position_ns : INT64_MIN;
    pass->audio_reader = tl_audio_reader_open(pass->path, err);
    pass->audio.step = pass->audio_reader ? TL_STEP_AGAIN : TL_STEP_END;
    return pass->audio_reader ? 0 : -1;
}

int tl_file_pass_open(struct tl_file_pass *pass, bool needs_video, bool wants_audio, struct tl_error *err)
{
    pass->origin_ns = TL_NO_TIME;
    pass->audio.step = TL_STEP_END;
    // Audio first: opening a file clears the logged errors by which the video's damage is judged.
    if (wants_audio)
        tl_file_pass_add_audio(pass, NULL);
    pass->video_reader = tl_video_reader_open(pass->path, err);
    pass->video.step = pass->video_reader ? TL_STEP_AGAIN : TL_STEP_END;
    if (!pass->video_reader && !needs_video && !wants_audio)
        tl_file_pass_add_audio(pass, NULL);
    return pass->video_reader || (pass->audio_reader && !needs_video) ? 0 : -1;
}

void tl_file_pass_close(struct tl_file_pass *pass)
{
    tl_video_reader_close(pass->video_reader);
    tl_audio_reader_close(pass->audio_reader);
    *pass = (struct tl_file_pass){.path = pass->path};
}

static void step_video(struct tl_file_pass *pass)
{
    pass->video.step = tl_video_reader_step(pass->video_reader, pass->demux_only, &pass->image);
    if (pass->video.step != TL_STEP_FOUND)
        return;
    if (pass->origin_ns == TL_NO_TIME)
        pass->origin_ns = pass->image.origin_ns;
    pass->end_ns = FFMAX(pass->end_ns, pass->image.end_ns);
}

static void step_audio(struct tl_file_pass *pass)
{
    pass->audio.step = tl_audio_reader_step(pass->audio_reader, pass->origin_ns, &pass->block);
    if (pass->audio.step != TL_STEP_FOUND)
        return;
    int64_t end_ns = pass->block.timestamp_ns + tl_audio_duration_ns(&pass->block);
    pass->first_ns = FFMIN(pass->first_ns, pass->block.timestamp_ns);
    pass->end_ns = FFMAX(pass->end_ns, end_ns);
    if (end_ns <= pass->joined_ns)
        pass->audio.step = TL_STEP_AGAIN;
}

enum tl_step tl_file_pass_advance(struct tl_file_pass *pass, int64_t timeout_ns)
{
    for (int64_t give_up = tl_now_ns() + timeout_ns; tl_now_ns() < give_up;) {
        if (pass->video.step == TL_STEP_AGAIN)
            step_video(pass);
        else if (pass->audio.step == TL_STEP_AGAIN)
            step_audio(pass);
        else
            return pass->video.step == TL_STEP_END && pass->audio.step == TL_STEP_END ? TL_STEP_END : TL_STEP_FOUND;
    }
    return TL_STEP_AGAIN;
}

bool tl_file_pass_gave_video(const struct tl_file_pass *pass)
{
    return pass->video_reader && tl_video_reader_damage(pass->video_reader)->frames > 0;
}

bool tl_file_pass_gave_audio(const struct tl_file_pass *pass)
{
    return pass->audio_reader && tl_audio_reader_damage(pass->audio_reader)->frames > 0;
}

static void count(struct tl_context *ctx, struct tl_file_track *track, const struct tl_damage *damage)
{
    if (damage->lost > track->counted_lost)
        tl_count_lost(ctx, (uint64_t)(damage->lost - track->counted_lost));
    track->counted_lost = damage->lost;
}

static void warn_total(struct tl_context *ctx, const char *path, const struct tl_damage *damage, const char *unit)
{
    if (damage->lost == 0)
        tl_log(ctx, TL_WARN, "%s is damaged or truncated: %" PRId64 " %s were read, and it may have had more", path,
               damage->frames, unit);
    else
        tl_log(ctx, TL_WARN, "%s is damaged or truncated: %" PRId64 " %s were read, and about %" PRId64 " lost", path,
               damage->frames, unit, damage->lost);
}

static void warn(struct tl_context *ctx, struct tl_file_pass *pass, struct tl_file_track *track,
                 const struct tl_damage *damage)
{
    if (!tl_damage_is_seen(damage))
        return;
    bool is_video = track == &pass->video;
    int64_t position_ns = is_video ? pass->image.position_ns : pass->block.timestamp_ns;
    if (pass->video.step == TL_STEP_END && pass->audio.step == TL_STEP_END)
        warn_total(ctx, pass->path, damage, is_video ? "frames" : "blocks of sound");
    else if (!track->warned)
        tl_log(ctx, TL_WARN, "%s is damaged near %.1f s; playing what can be read", pass->path,
               (double)position_ns / (double)TL_SECOND);
    track->warned = true;
}

void tl_file_pass_report(struct tl_file_pass *pass, struct tl_context *ctx, bool logs)
{
    struct tl_file_track *tracks[] = {&pass->video, &pass->audio};
    const struct tl_damage *damages[] = {
        pass->video_reader ? tl_video_reader_damage(pass->video_reader) : NULL,
        pass->audio_reader ? tl_audio_reader_damage(pass->audio_reader) : NULL,
    };
    for (size_t i = 0; i < 2; i++) {
        if (damages[i])
            count(ctx, tracks[i], damages[i]);
        if (damages[i] && logs)
            warn(ctx, pass, tracks[i], damages[i]);
    }
}
