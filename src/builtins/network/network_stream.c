#include "network/network_stream.h"

#include <string.h>

#include <libavutil/avstring.h>
#include <libavutil/time.h>

#include "ffmpeg/av_log.h"
#include "ffmpeg/container.h"

// How much of the stream FFmpeg may read to learn what is in it. Those packets are not lost.
#define ANALYSIS_NS TL_SECOND
// For RTSP's TEARDOWN. Cameras allow few sessions, and keep one that just vanishes for a minute.
#define TEARDOWN_NS (200 * TL_MILLISECOND)
#define RETRY_US 5000
// Some cameras state a length for their endless stream, but then a huge one.
#define MAX_FILE 1000000000
// Self-contained formats only: a playlist could name any address.
#define HTTP_FORMATS "mpjpeg,mjpeg,jpeg_pipe,mpegts,flv,live_flv,mov,matroska,asf,h264,hevc"

const struct tl_url_kind tl_camera_urls = {
    "device_id", (const char *const[]){"rtsp://", "rtsps://", "http://", "https://", NULL},
    "a camera's URL starts with rtsp://, rtsps://, http:// or https://. Check device_id, or use FileSource for a file"};

static int should_abort(void *argument)
{
    struct tl_network_stream *stream = argument;
    stream->has_stalled = stream->has_stalled || tl_now_ns() > stream->deadline_ns;
    return stream->has_stalled || (!stream->is_closing && (stream->is_cancelled || tl_is_ending(stream->ctx)));
}

static double stall_s(const struct tl_network_stream *stream)
{
    return (double)stream->stall_ns / (double)TL_SECOND;
}

static const char *explain_status(int status)
{
    switch (status) {
    case AVERROR_HTTP_UNAUTHORIZED:
    case AVERROR_HTTP_FORBIDDEN:
        return "it refused the user or the password. Check them in device_id";
    case AVERROR_HTTP_NOT_FOUND:
        return "it has no stream at that path. If it never had, look the URL up in the camera's manual";
    case AVERROR(ECONNREFUSED):
        return "the connection was refused. Check that the camera is on, and its port";
    case AVERROR(EHOSTUNREACH):
    case AVERROR(ENETUNREACH):
    case AVERROR(ETIMEDOUT):
        return "it cannot be reached. Check that the camera is on, and its address";
    case AVERROR_EOF:
    case AVERROR(ECONNRESET):
    case AVERROR(EPIPE):
        return "it closed the connection. Check that it allows one more viewer";
    case AVERROR_INVALIDDATA:
    case AVERROR(EINVAL):
        return "its answer is not a camera's stream. Give the stream's URL, not a web page's or a playlist's";
    default:
        return NULL;
    }
}

static int explain_connection(const struct tl_network_stream *stream, int status, struct tl_error *err)
{
    struct tl_av_errors errors = tl_av_take_errors();
    if (stream->has_stalled)
        return tl_fail(err, "it did not answer in %g s. Check that the camera is on, and its address", stall_s(stream));
    if (status == AVERROR_HTTP_UNAUTHORIZED && *errors.digest && !av_match_name(errors.digest, "MD5,MD5-sess"))
        return tl_fail(err,
                       "it asks for a %s digest of the password, which FFmpeg may not be able to give. In the camera's "
                       "settings, set the digest algorithm to MD5 alone. Else check the password",
                       errors.digest);
    if (explain_status(status))
        return tl_fail(err, "%s", explain_status(status));
    return tl_fail(err, "%s. Check the URL in device_id", *errors.latest ? errors.latest : av_err2str(status));
}

static AVDictionary *make_options(bool is_rtsp, const char *transport)
{
    AVDictionary *options = NULL;
    if (is_rtsp) {
        av_dict_set(&options, "protocol_whitelist", strcmp(transport, "udp") ? "tcp,tls" : "tcp,tls,rtp,udp", 0);
        av_dict_set(&options, "rtsp_transport", transport, 0);
        av_dict_set(&options, "allowed_media_types", "video+audio", 0);
    } else {
        av_dict_set(&options, "protocol_whitelist", "http,https,tcp,tls", 0);
        av_dict_set(&options, "format_whitelist", HTTP_FORMATS, 0);
        av_dict_set(&options, "seekable", "0", 0);
        // Else the environment's proxy, which is for the internet, would get the camera's password.
        av_dict_set(&options, "http_proxy", "", 0);
    }
    av_dict_set(&options, "tls_verify", "0", 0); // cameras sign their own certificates
    av_dict_set_int(&options, "analyzeduration", ANALYSIS_NS / TL_MICROSECOND, 0);
    av_dict_set(&options, "fpsprobesize", "0", 0);
    av_dict_set(&options, "max_ts_probe", "0", 0); // else it waits for seven frames of H.264
    return options;
}

// FFmpeg's multipart demuxer needs a boundary before the first picture, which some cameras send only after each. Its
// raw one finds the pictures in anything, but is a frame later.
static int open_http(struct tl_network_stream *stream, const AVInputFormat **format, AVDictionary **options)
{
    int status =
        avio_open2(&stream->http, stream->url.full, AVIO_FLAG_READ, &(AVIOInterruptCB){should_abort, stream}, options);
    if (status < 0 || (status = av_probe_input_buffer2(stream->http, format, "", NULL, 0, 0)) < 0)
        return status;
    const unsigned char *first = stream->http->buf_ptr;
    while (first < stream->http->buf_end && av_isspace(*first))
        first++;
    if (av_match_name((*format)->name, "mpjpeg") && first < stream->http->buf_end && *first != '-')
        *format = av_find_input_format("mjpeg");
    stream->container->pb = stream->http;
    return av_dict_set(options, "protocol_whitelist", "none", 0);
}

static int connect_to(struct tl_network_stream *stream, const char *transport, struct tl_error *err)
{
    stream->container = avformat_alloc_context();
    if (!stream->container)
        return tl_fail(err, "out of memory");
    stream->container->interrupt_callback = (AVIOInterruptCB){should_abort, stream};
    stream->deadline_ns = tl_now_ns() + stream->stall_ns;

    AVDictionary *options = make_options(stream->is_rtsp, transport);
    const AVInputFormat *format = NULL;
    int status = stream->is_rtsp ? 0 : open_http(stream, &format, &options);
    if (status >= 0)
        status = avformat_open_input(&stream->container, stream->url.full, format, &options);
    stream->connected_ns = tl_now_ns();
    av_dict_free(&options);
    if (status < 0)
        return explain_connection(stream, status, err);

    int64_t size = stream->http ? avio_size(stream->http) : 0;
    if (size > 0 && size < MAX_FILE)
        return tl_fail(err, "that URL gives one picture or file, not a live stream. Give the stream's URL, or save the "
                            "file and use FileSource");
    return 0;
}

static int choose_tracks(struct tl_network_stream *stream, struct tl_error *err)
{
    stream->deadline_ns = tl_now_ns() + stream->stall_ns + ANALYSIS_NS;
    avformat_find_stream_info(stream->container, NULL); // a failure may concern a track that is of no use
    if (stream->has_stalled)
        return tl_fail(err, "it answered, but sent no picture for %g s. Check the camera", stall_s(stream));
    stream->video = tl_container_video(stream->container, err);
    if (!stream->video)
        return tl_fail(err, "its stream has no video. Look the URL up in the camera's manual");

    enum AVCodecID codec = stream->video->codecpar->codec_id;
    stream->is_video_parsed = stream->is_rtsp && (codec == AV_CODEC_ID_H264 || codec == AV_CODEC_ID_HEVC);
    stream->has_stamps = !av_match_name(stream->container->iformat->name, "mpjpeg,mjpeg,jpeg_pipe,h264,hevc");
    stream->has_b_frames = stream->video->codecpar->video_delay > 0;
    for (unsigned i = 0; i < stream->container->nb_streams && !stream->audio; i++)
        if (stream->container->streams[i]->codecpar->codec_type == AVMEDIA_TYPE_AUDIO)
            stream->audio = stream->container->streams[i];
    return 0;
}

int tl_network_stream_open(struct tl_network_stream *stream, struct tl_context *ctx,
                           const struct tl_camera_config *config, struct tl_error *err)
{
    stream->ctx = ctx;
    stream->stall_ns = config->stall_ns;
    if (tl_url_parse(&tl_camera_urls, config->device_id, &stream->url, err) < 0)
        return -1;
    stream->is_rtsp = *stream->url.scheme == 'r';
    if (connect_to(stream, config->transport, err) < 0 || choose_tracks(stream, err) < 0)
        return tl_fail(err, "cannot use the camera %s: %s", stream->url.shown, err->message);
    return 0;
}

void tl_network_stream_close(struct tl_network_stream *stream)
{
    stream->is_closing = true;
    stream->has_stalled = false;
    stream->deadline_ns = tl_now_ns() + TEARDOWN_NS;
    avformat_close_input(&stream->container);
    avio_closep(&stream->http);
}

static bool is_of(const AVPacket *packet, const AVStream *track)
{
    return track && packet->stream_index == track->index && packet->size > 0;
}

int tl_network_stream_read(struct tl_network_stream *stream, AVPacket *packet, struct tl_error *err)
{
    // Only time spent in here counts: between calls, a lossless reader may hold us up.
    int64_t began = tl_now_ns();
    stream->deadline_ns = began + stream->stall_ns - stream->waited_ns;
    for (;; av_packet_unref(packet)) {
        int status = av_read_frame(stream->container, packet);
        if (should_abort(stream))
            return tl_fail(err, "the camera %s sent no picture for %g s. Check it and the network", stream->url.shown,
                           stall_s(stream));
        if (status == AVERROR(EAGAIN))
            av_usleep(RETRY_US);
        else if (status < 0)
            return tl_fail(err, "lost the camera %s: %s. Check it and the network", stream->url.shown,
                           status == AVERROR_EOF ? "it closed the connection" : av_err2str(status));
        else if (is_of(packet, stream->video) || is_of(packet, stream->audio))
            break;
    }
    stream->waited_ns = is_of(packet, stream->video) ? 0 : stream->waited_ns + tl_now_ns() - began;
    return 0;
}
