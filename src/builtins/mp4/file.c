#include "mp4/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <libavutil/opt.h>

#include "common/recording_path.h"
#include "tracks/format.h"

#define MAX_FRAGMENT_NS TL_SECOND
#define MIN_FRAGMENT_NS (250 * TL_MILLISECOND)

struct tl_mp4_file {
    char path[PATH_MAX];
    int fd; // FFmpeg writes through one of its own
    AVFormatContext *muxer;
    AVPacket *packet;
    bool is_deleted;
    int64_t samples;
    int failure;        // FFmpeg's code for the first
    unsigned unstarted; // a bit for each stream that has had no sample
    int64_t start_ns, end_ns;

    // The file up to its last whole fragment.
    int64_t safe_size, safe_end_ns;

    // The fragment in memory.
    int64_t pending, pending_since_ns;
    int64_t first_dts_ns[TL_MAX_TRACKS]; // INT64_MAX for a stream that is not in it
};

static int describe_failure(const struct tl_mp4_file *file, struct tl_error *err)
{
    int code = file->failure;
    bool is_full = code == AVERROR(ENOSPC) || code == AVERROR(EDQUOT) || code == AVERROR(EFBIG);
    return tl_fail(err, "cannot write %s: %s. %s%s", file->path, av_err2str(code),
                   file->safe_size ? "What was written before still plays" : "Nothing could be recorded",
                   is_full ? ". The disk is full, or limits a file's size: free some space, or choose another path"
                           : "");
}

static int note(struct tl_mp4_file *file, int code, struct tl_error *err)
{
    if (code < 0 && !file->failure)
        file->failure = code;
    return file->failure ? describe_failure(file, err) : 0;
}

static int add_stream(AVFormatContext *muxer, const struct tl_mp4_stream *wanted)
{
    AVStream *stream = tl_track_format_add_stream(muxer, wanted->first);
    if (!stream)
        return AVERROR(ENOMEM);
    // Apple's players refuse hev1, FFmpeg's default. But hvc1 allows no parameter set outside the header.
    if (stream->codecpar->codec_id == AV_CODEC_ID_HEVC && !tl_sample_format(wanted->first)->has_changing_pps)
        stream->codecpar->codec_tag = MKTAG('h', 'v', 'c', '1');
    return av_dict_set(&stream->metadata, "handler_name", wanted->name, 0);
}

// The first frame, unless a whole packet of audio comes before it.
static int64_t choose_start(const struct tl_mp4_stream *streams, int count)
{
    int64_t start_ns = INT64_MAX;
    for (int i = 0; i < count; i++)
        if (tl_sample_is_video(streams[i].first))
            start_ns = FFMIN(start_ns, streams[i].first->pts_ns);
    for (int i = 0; i < count; i++) {
        const struct tl_sample *first = streams[i].first;
        const struct tl_track_format *format = tl_sample_format(first);
        if (!tl_sample_is_video(first) && first->pts_ns + first->duration_ns <= start_ns)
            start_ns = FFMIN(start_ns, first->pts_ns + av_rescale(format->pre_skip, TL_SECOND, format->sample_rate));
    }
    return start_ns;
}

static int start_muxer(struct tl_mp4_file *file, const char *mark, const struct tl_mp4_stream *streams, int count)
{
    char url[PATH_MAX + 8];
    snprintf(url, sizeof url, "file:%s", file->path);
    file->packet = av_packet_alloc();
    int code = file->packet ? avformat_alloc_output_context2(&file->muxer, NULL, "mp4", url) : AVERROR(ENOMEM);
    for (int i = 0; i < count && code >= 0; i++)
        code = add_stream(file->muxer, &streams[i]);
    if (code < 0 || (code = av_dict_set(&file->muxer->metadata, "comment", mark, 0)) < 0 ||
        (code = avio_open(&file->muxer->pb, url, AVIO_FLAG_WRITE)) < 0)
        return code;

    // The header waits for the first fragment, so that its edit lists can hide the delay of B-frames and of audio
    // codecs.
    AVDictionary *options = NULL;
    av_dict_set(&options, "movflags", "frag_custom+delay_moov+default_base_moof", 0);
    av_dict_set(&options, "use_editlist", "1", 0);
    code = avformat_write_header(file->muxer, &options);
    av_dict_free(&options);
    return code;
}

static void begin_fragment(struct tl_mp4_file *file)
{
    file->pending = 0;
    file->pending_since_ns = INT64_MAX;
    for (int i = 0; i < TL_MAX_TRACKS; i++)
        file->first_dts_ns[i] = INT64_MAX;
}

struct tl_mp4_file *tl_mp4_file_open(const char *pattern, struct tl_retention *retention,
                                     const struct tl_mp4_stream *streams, int count, struct tl_error *err)
{
    struct tl_mp4_file *file = calloc(1, sizeof *file);
    if (!file) {
        tl_fail(err, "cannot start a recording: out of memory");
        return NULL;
    }
    file->fd = tl_recording_path_create(pattern, file->path, err);
    if (file->fd < 0) {
        free(file);
        return NULL;
    }
    file->unstarted = (1U << count) - 1;
    file->start_ns = file->end_ns = choose_start(streams, count);
    begin_fragment(file);
    tl_retention_note_open(retention, file->path);
    if (note(file, start_muxer(file, tl_retention_mark(retention, file->path).text, streams, count), err) == 0)
        return file;
    tl_mp4_file_close(file, &(struct tl_mp4_summary){0}, err);
    return NULL;
}

const char *tl_mp4_file_path(const struct tl_mp4_file *file)
{
    return file->path;
}

bool tl_mp4_file_is_deleted(const struct tl_mp4_file *file)
{
    return file->is_deleted;
}

int64_t tl_mp4_file_start_ns(const struct tl_mp4_file *file)
{
    return file->start_ns;
}

int64_t tl_mp4_file_pending_since(const struct tl_mp4_file *file)
{
    return file->pending_since_ns;
}

// Writes to a descriptor still succeed after its file is deleted or moved.
static void follow_path(struct tl_mp4_file *file)
{
    struct stat ours, there;
    if (fstat(file->fd, &ours) < 0 ||
        (stat(file->path, &there) == 0 && there.st_ino == ours.st_ino && there.st_dev == ours.st_dev))
        return;
    char link[64];
    snprintf(link, sizeof link, "/proc/self/fd/%d", file->fd);
    char moved[PATH_MAX];
    file->is_deleted = !ours.st_nlink || !realpath(link, moved);
    if (!file->is_deleted)
        memcpy(file->path, moved, PATH_MAX);
}

int tl_mp4_file_flush(struct tl_mp4_file *file, struct tl_error *err)
{
    if (file->failure || !file->pending)
        return note(file, 0, err);
    // The very first flush writes only the header.
    if (!file->safe_size && note(file, av_write_frame(file->muxer, NULL), err) < 0)
        return -1;
    int code = av_write_frame(file->muxer, NULL);
    avio_flush(file->muxer->pb);
    if (note(file, code < 0 ? code : file->muxer->pb->error, err) < 0)
        return -1;

    // Starts write-back without waiting for it, to limit what a power cut loses.
    sync_file_range(file->fd, file->safe_size, 0, SYNC_FILE_RANGE_WRITE);
    file->safe_size = avio_tell(file->muxer->pb);
    file->safe_end_ns = file->end_ns;
    begin_fragment(file);
    follow_path(file);
    return 0;
}

// Players seek best when a sync point starts its fragment. The first is short, since the file is empty until then.
static bool ends_fragment(const struct tl_mp4_file *file, int stream, const struct tl_sample *sample)
{
    bool is_eager = !file->safe_size || (sample->is_sync && tl_sample_is_video(sample));
    int64_t enough_ns = is_eager ? MIN_FRAGMENT_NS : MAX_FRAGMENT_NS;
    return !file->unstarted && sample->dts_ns - enough_ns >= file->first_dts_ns[stream];
}

int tl_mp4_file_write(struct tl_mp4_file *file, int stream, const struct tl_sample *sample, struct tl_error *err)
{
    if (ends_fragment(file, stream, sample) && tl_mp4_file_flush(file, err) < 0)
        return -1;

    AVPacket *packet = file->packet;
    tl_sample_to_packet(sample, file->muxer->streams[stream], file->start_ns, packet);
    // Without this flag, which the muxer clears each time, a fragment is moved to where the last one ended.
    if (file->first_dts_ns[stream] == INT64_MAX && packet->pts >= 0)
        av_opt_set(file->muxer->priv_data, "movflags", "+frag_discont", 0);
    if (note(file, av_write_frame(file->muxer, packet), err) < 0)
        return -1;

    file->pending++;
    file->samples++;
    file->unstarted &= ~(1U << stream);
    file->first_dts_ns[stream] = FFMIN(file->first_dts_ns[stream], sample->dts_ns);
    file->pending_since_ns = FFMIN(file->pending_since_ns, sample->arrival_ns);
    file->end_ns = FFMAX(file->end_ns, sample->pts_ns + sample->duration_ns);
    return 0;
}

int tl_mp4_file_close(struct tl_mp4_file *file, struct tl_mp4_summary *summary, struct tl_error *err)
{
    if (tl_mp4_file_flush(file, err) == 0 && file->safe_size)
        note(file, av_write_trailer(file->muxer), err);
    if (file->muxer)
        note(file, avio_closep(&file->muxer->pb), err);
    follow_path(file);
    *summary = (struct tl_mp4_summary){.start_ns = file->start_ns,
                                       .end_ns = file->safe_end_ns,
                                       .was_deleted = file->is_deleted,
                                       .lost = file->is_deleted ? file->samples : file->pending};
    if (file->safe_size && !file->is_deleted)
        memcpy(summary->path, file->path, PATH_MAX);
    else if (!file->is_deleted)
        unlink(file->path);
    if (file->failure && ftruncate(file->fd, file->safe_size) < 0)
        tl_fail(err, "%s. Its last fragment is incomplete", err->message);

    int result = file->failure ? -1 : 0;
    // The kernel's own times are too coarse to put short segments in order.
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {0}};
    clock_gettime(CLOCK_REALTIME, &times[1]);
    futimens(file->fd, times);
    close(file->fd);
    avformat_free_context(file->muxer);
    av_packet_free(&file->packet);
    free(file);
    return result;
}
