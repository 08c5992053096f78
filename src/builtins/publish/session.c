#include "publish/session.h"

#include <string.h>

#include "ffmpeg/av_log.h"
#include "ffmpeg/encoded_tags.h"
#include "tracks/format.h"

#define TIMEOUT_NS (5 * TL_SECOND)
#define FAREWELL_NS (500 * TL_MILLISECOND)

const struct tl_url_kind tl_publish_urls = {
    "url", (const char *const[]){"rtsp://", "rtmp://", "srt://", NULL},
    "url starts with rtsp://, rtmp:// or srt://. For a file use Mp4Sink, and for a browser WebViewer"};

// Each is set to send a packet as soon as it has one.
static const struct protocol {
    const char *scheme, *muxer, *options;
} protocols[] = {
    {"rtsp://", "rtsp", "rtsp_transport=tcp;protocol_whitelist=tcp,rtp"},
    {"rtmp://", "flv", "flvflags=no_duration_filesize;tcp_nodelay=1;protocol_whitelist=rtmp,tcp"},
    {"srt://", "mpegts", "pes_payload_size=0;pkt_size=1316;protocol_whitelist=srt"},
};

static const struct protocol *protocol_of(const struct tl_publish_session *session)
{
    const struct protocol *protocol = protocols;
    while (strcmp(protocol->scheme, session->url->scheme) != 0)
        protocol++;
    return protocol;
}

static int should_abort(void *argument)
{
    const struct tl_publish_session *session = argument;
    int64_t now_ns = tl_now_ns(), give_up_ns = session->give_up_ns;
    return now_ns > session->deadline_ns || (give_up_ns && now_ns > give_up_ns);
}

static int check_flv(const AVFormatContext *muxer, const struct tl_sample *first, struct tl_error *err)
{
    enum tl_codec codec = tl_sample_format(first)->codec;
    bool is_video = tl_sample_is_video(first);
    for (unsigned i = 0; i < muxer->nb_streams; i++)
        if ((muxer->streams[i]->codecpar->codec_type == AVMEDIA_TYPE_VIDEO) == is_video)
            return tl_fail(err,
                           "RTMP carries one track of video and one of audio. Link fewer, or use rtsp:// or srt://");
    if (avformat_query_codec(muxer->oformat, tl_av_codec_id(codec), FF_COMPLIANCE_NORMAL) == 0)
        return tl_fail(err, "this FFmpeg cannot send %s over RTMP. Use an %s, or rtsp:// or srt://",
                       tl_codec_name(codec), is_video ? "H264Encoder" : "AacEncoder");
    return 0;
}

AVStream *tl_publish_add_stream(struct tl_publish_session *session, const struct tl_sample *first, struct tl_error *err)
{
    const char *name = protocol_of(session)->muxer;
    int status = session->muxer ? 0 : avformat_alloc_output_context2(&session->muxer, NULL, name, session->url->full);
    if (status < 0) {
        tl_fail(err, "this FFmpeg cannot write %s (%s)", name, av_err2str(status));
        return NULL;
    }
    if (strcmp(name, "flv") == 0 && check_flv(session->muxer, first, err) < 0)
        return NULL;
    AVStream *stream = tl_track_format_add_stream(session->muxer, first);
    if (!stream)
        tl_fail(err, "out of memory");
    return stream;
}

static int explain(struct tl_publish_session *session, int status, struct tl_error *err)
{
    struct tl_av_errors errors = tl_av_take_errors();
    if (should_abort(session))
        return tl_fail(err, session->is_connected ? "it stopped taking data" : "it did not answer");
    switch (status) {
    case AVERROR_HTTP_UNAUTHORIZED:
    case AVERROR_HTTP_FORBIDDEN:
        return tl_fail(err, "it refused the user or the password. Check them in url");
    case AVERROR_HTTP_NOT_FOUND:
    case AVERROR_HTTP_BAD_REQUEST:
    case AVERROR_HTTP_OTHER_4XX:
        return tl_fail(err,
                       "it refused the stream. Check the path in url, and that the server allows publishing there");
    case AVERROR(ECONNREFUSED):
        return tl_fail(err, "the connection was refused. Check that the server runs, and its port");
    case AVERROR_PROTOCOL_NOT_FOUND:
        return tl_fail(err, "this FFmpeg was built without that protocol");
    case AVERROR_EOF:
    case AVERROR(ECONNRESET):
    case AVERROR(EPIPE):
        return tl_fail(err, "it closed the connection%s",
                       session->is_connected ? "" : ". Check the path, key or password in url");
    default:
        return tl_fail(err, "%s%s", *errors.latest && !session->is_connected ? errors.latest : av_err2str(status),
                       session->is_connected ? "" : ". Check that the server runs, and all of url");
    }
}

int tl_publish_connect(struct tl_publish_session *session, struct tl_error *err)
{
    AVFormatContext *muxer = session->muxer;
    muxer->interrupt_callback = (AVIOInterruptCB){should_abort, session};
    muxer->flush_packets = 1;
    muxer->max_delay = 0;
    session->deadline_ns = tl_now_ns() + TIMEOUT_NS;
    tl_av_take_errors();

    AVDictionary *options = NULL;
    int status = av_dict_parse_string(&options, protocol_of(session)->options, "=", ";", 0);
    if (status >= 0 && !(muxer->oformat->flags & AVFMT_NOFILE))
        status = avio_open2(&muxer->pb, muxer->url, AVIO_FLAG_WRITE, &muxer->interrupt_callback, &options);
    if (status >= 0)
        status = avformat_write_header(muxer, &options);
    av_dict_free(&options);
    session->is_connected = status >= 0;
    return status < 0 ? explain(session, status, err) : 0;
}

int tl_publish_write(struct tl_publish_session *session, AVPacket *packet, struct tl_error *err)
{
    session->deadline_ns = tl_now_ns() + TIMEOUT_NS;
    int status = av_write_frame(session->muxer, packet);
    return status < 0 ? explain(session, status, err) : 0;
}

void tl_publish_close(struct tl_publish_session *session)
{
    session->deadline_ns = tl_now_ns() + FAREWELL_NS;
    if (session->is_connected)
        av_write_trailer(session->muxer); // which alone closes RTSP's connection
    if (session->muxer)
        avio_closep(&session->muxer->pb);
    avformat_free_context(session->muxer);
    session->muxer = NULL;
    session->is_connected = false;
}
