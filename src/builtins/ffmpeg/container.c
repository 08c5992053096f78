#include "ffmpeg/container.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <libavutil/avstring.h>

#include "ffmpeg/av_log.h"

static int explain_missing(const char *path, struct tl_error *err)
{
    char folder[PATH_MAX];
    if (strstr(path, "://"))
        return tl_fail(err, "there is no such file, and path does not take URLs. Save it as a file first");
    if (*path != '/' && getcwd(folder, sizeof folder))
        return tl_fail(err, "there is no such file in %s. Check the path", folder);
    return tl_fail(err, "there is no such file. Check the path");
}

static int check_file(const char *path, struct tl_error *err)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return errno == ENOENT ? explain_missing(path, err) : tl_fail(err, "%s", strerror(errno));
    if (S_ISDIR(status.st_mode))
        return tl_fail(err, "it is a folder. Name a video or sound file in it");
    if (!S_ISREG(status.st_mode))
        return tl_fail(err, "it is a device, a pipe or a socket. Name a video or sound file");
    if (status.st_size == 0)
        return tl_fail(err, "the file is empty. Name a video or sound file");
    return 0;
}

// FFmpeg 7 knows an HLS playlist only by its name.
static bool is_hls(AVIOContext *file)
{
    char start[sizeof "#EXTM3U"] = "";
    return avio_read(file, (unsigned char *)start, sizeof start - 1) > 0 && strcmp(start, "#EXTM3U") == 0;
}

// Formats that some versions of FFmpeg take for damaged ones of another kind.
static const struct signature {
    size_t offset;
    const char *bytes, *name;
} signatures[] = {
    {4, "ftyphei", "a HEIF image"}, {4, "ftypmif1", "a HEIF image"},    {4, "ftypcrx ", "a Canon raw image"},
    {4, "JXL ", "a JPEG XL image"}, {0, "\xff\x0a", "a JPEG XL image"}, {30, "ANIM", "an animated WebP"},
};

void tl_container_explain_format(const char *path, struct tl_error *err)
{
    char start[64] = "";
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : pread(fd, start, sizeof start, 0);
    if (fd >= 0)
        close(fd);
    for (const struct signature *at = signatures; size > 0 && at < signatures + FF_ARRAY_ELEMS(signatures); at++)
        if (memcmp(start + at->offset, at->bytes, strlen(at->bytes)) == 0)
            tl_fail(err, "it is %s, which this FFmpeg cannot read. Convert it to PNG, JPEG or MP4", at->name);
}

// By content alone. Given the name, FFmpeg would render a `.txt` as video, and read `%d` as a series of files.
static const AVInputFormat *detect_format(AVIOContext *file, struct tl_error *err)
{
    const AVInputFormat *format = NULL;
    int status = av_probe_input_buffer2(file, &format, "", NULL, 0, 0);
    if (status < 0 && status != AVERROR_INVALIDDATA)
        tl_fail(err, "%s", av_err2str(status));
    else if (status < 0 ? is_hls(file) : av_match_name(format->name, "hls,dash,concat,imf,sdp"))
        tl_fail(err, "it is a playlist, not video. Name a video or sound file");
    else if (status < 0 || av_match_name(format->name, "tty,bin,xbin,adf,idf"))
        tl_fail(err, "it is not video or sound in any format that FFmpeg knows. Name a video or sound file");
    else
        return format;
    return NULL;
}

static AVFormatContext *read_header(AVIOContext *file, const AVInputFormat *format, struct tl_error *err)
{
    AVFormatContext *container = avformat_alloc_context();
    if (!container) {
        tl_fail(err, "out of memory");
        return NULL;
    }
    container->pb = file;

    AVDictionary *options = NULL;
    int status = av_dict_set(&options, "protocol_whitelist", "none", 0);
    if (status < 0)
        avformat_free_context(container);
    else
        status = avformat_open_input(&container, "", format, &options);
    av_dict_free(&options);
    // Cleared even on success: files that play well also log header errors.
    struct tl_av_errors errors = tl_av_take_errors();
    if (status == AVERROR_PATCHWELCOME || status == AVERROR(ENOSYS)) {
        tl_fail(err, "it is a kind of %s that this FFmpeg cannot read (%s). Convert it to MP4", format->name,
                *errors.latest ? errors.latest : av_err2str(status));
        return NULL;
    }
    if (status < 0) {
        tl_fail(err, "it looks like %s, but is damaged or was never finished (%s). Try another copy",
                format->long_name ? format->long_name : format->name,
                *errors.latest ? errors.latest : av_err2str(status));
        return NULL;
    }

    // A failure here may concern another stream, or only the end of the file. Decoding will tell.
    avformat_find_stream_info(container, NULL);
    return container;
}

AVFormatContext *tl_container_open(const char *path, struct tl_error *err)
{
    if (check_file(path, err) < 0)
        return NULL;

    char url[sizeof "file:" + PATH_MAX];
    snprintf(url, sizeof url, "file:%s", path);
    AVIOContext *file = NULL;
    int status = avio_open(&file, url, AVIO_FLAG_READ);
    if (status < 0) {
        tl_fail(err, "%s", av_err2str(status));
        return NULL;
    }

    const AVInputFormat *format = detect_format(file, err);
    AVFormatContext *container = format ? read_header(file, format, err) : NULL;
    if (!container)
        avio_close(file);
    return container;
}

void tl_container_close(AVFormatContext *container)
{
    if (!container)
        return;
    AVIOContext *file = container->pb;
    avformat_close_input(&container);
    avio_close(file);
}

// Higher is better: one that can be decoded, then the file's own choice, then the largest.
static int64_t rank(const AVStream *stream)
{
    const AVCodecParameters *codec = stream->codecpar;
    int64_t decodable = avcodec_find_decoder(codec->codec_id) != NULL;
    int64_t chosen = (stream->disposition & AV_DISPOSITION_DEFAULT) != 0;
    return decodable << 33 | chosen << 32 | av_clip64((int64_t)codec->width * codec->height, 0, INT32_MAX);
}

AVStream *tl_container_video(const AVFormatContext *container, struct tl_error *err)
{
    AVStream *best = NULL;
    bool has_audio = false, has_cover = false;
    for (unsigned i = 0; i < container->nb_streams; i++) {
        AVStream *stream = container->streams[i];
        if (stream->codecpar->codec_type == AVMEDIA_TYPE_AUDIO)
            has_audio = true;
        else if (stream->disposition & AV_DISPOSITION_ATTACHED_PIC)
            has_cover = true;
        else if (stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO && (!best || rank(stream) > rank(best)))
            best = stream;
    }
    if (!best)
        tl_fail(err, "it is not video%s%s. Name a video file%s", has_audio ? ", only sound" : "",
                has_audio && has_cover ? " and cover art" : "", has_audio ? ", or link only `audio`" : "");
    return best;
}

AVStream *tl_container_audio(const AVFormatContext *container, struct tl_error *err)
{
    AVStream *best = NULL;
    for (unsigned i = 0; i < container->nb_streams; i++) {
        AVStream *stream = container->streams[i];
        if (stream->codecpar->codec_type == AVMEDIA_TYPE_AUDIO && (!best || rank(stream) > rank(best)))
            best = stream;
    }
    if (!best)
        tl_fail(err, "it has no sound");
    return best;
}
