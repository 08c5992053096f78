#include "viewer/site.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#define BOUNDARY "frame"
#define MAX_CLIENTS 64
// A request for a newer frame is answered after this long anyway, and a stream repeats its last.
#define PATIENCE_NS TL_SECOND
#define FIRST_FRAME_NS (5 * TL_SECOND)
#define BLOCK_BYTES ((size_t)64 * 1024)

enum route {
    FRAME,
    STREAM,
};

// The page polls /frame.jpg, since Safari cannot fetch a multipart stream, and an <img> that shows one cannot tell that
// it has stalled.
static const struct tl_http_file files[] = {
#include "page.inc"
    {0},
};

static int64_t age_ms(const struct tl_picture *picture)
{
    return (tl_now_ns() - picture->taken_ns) / TL_MILLISECOND;
}

static void free_packet(void *packet)
{
    av_packet_free(&(AVPacket *){packet});
}

static int answer_frame(struct tl_pictures *pictures, struct tl_http_request *request, struct tl_error *err)
{
    const char *after = tl_http_argument(request, "after");
    int64_t seen = after ? strtoll(after, NULL, 10) : 0;
    struct tl_picture picture;
    tl_pictures_wait(pictures, seen, after ? PATIENCE_NS : FIRST_FRAME_NS, &picture);
    if (!picture.number || picture.number == seen) {
        const char *words = after ? "" : "no frame has reached the viewer yet\n";
        request->status = after ? MHD_HTTP_NO_CONTENT : MHD_HTTP_SERVICE_UNAVAILABLE;
        return tl_http_reply(request, "text/plain",
                             MHD_create_response_from_buffer(strlen(words), (void *)words, MHD_RESPMEM_PERSISTENT),
                             err);
    }
    if (tl_pictures_get(pictures, &picture, err) < 0)
        return -1;
    struct MHD_Response *response = MHD_create_response_from_buffer_with_free_callback_cls(
        (size_t)picture.jpeg->size, picture.jpeg->data, free_packet, picture.jpeg);
    if (tl_http_reply(request, "image/jpeg", response, err) < 0) {
        av_packet_free(&picture.jpeg);
        return -1;
    }
    tl_http_add_number(request, "X-Frame", picture.number);
    tl_http_add_number(request, "X-Timestamp-Ns", picture.timestamp_ns);
    tl_http_add_number(request, "X-Age-Ms", age_ms(&picture));
    return 0;
}

// One client's.
struct stream {
    struct tl_pictures *pictures;
    int socket;
    struct tl_picture picture;
    char head[192];
    size_t sent; // of the head, the JPEG and the boundary after it
};

static bool start_part(struct stream *stream)
{
    int64_t seen = stream->picture.number;
    av_packet_free(&stream->picture.jpeg);
    do {
        bool has_left = poll(&(struct pollfd){stream->socket, POLLRDHUP}, 1, 0) > 0;
        if (has_left || !tl_pictures_wait(stream->pictures, seen, PATIENCE_NS, &stream->picture))
            return false;
    } while (!stream->picture.number);
    if (tl_pictures_get(stream->pictures, &stream->picture, NULL) < 0)
        return false;
    snprintf(stream->head, sizeof stream->head,
             "%sContent-Type: image/jpeg\r\nContent-Length: %d\r\nX-Timestamp-Ns: %" PRId64 "\r\n\r\n",
             seen ? "" : "--" BOUNDARY "\r\n", stream->picture.jpeg->size, stream->picture.timestamp_ns);
    stream->sent = 0;
    return true;
}

// A browser shows a picture when the boundary after it comes, so that is sent with it.
static size_t copy_part(struct stream *stream, char *out, size_t room)
{
    static const char tail[] = "\r\n--" BOUNDARY "\r\n";
    const void *pieces[] = {stream->head, stream->picture.jpeg->data, tail};
    const size_t sizes[] = {strlen(stream->head), (size_t)stream->picture.jpeg->size, strlen(tail)};
    size_t used = 0, skip = stream->sent;
    for (size_t i = 0; i < FF_ARRAY_ELEMS(pieces); i++) {
        size_t from = FFMIN(skip, sizes[i]), count = FFMIN(sizes[i] - from, room - used);
        memcpy(out + used, (const char *)pieces[i] + from, count);
        used += count;
        skip -= from;
    }
    stream->sent += used;
    return used;
}

static ssize_t read_stream(void *user, uint64_t position, char *out, size_t room)
{
    (void)position;
    struct stream *stream = user;
    size_t used = stream->picture.jpeg ? copy_part(stream, out, room) : 0;
    if (used)
        return (ssize_t)used;
    return start_part(stream) ? (ssize_t)copy_part(stream, out, room) : MHD_CONTENT_READER_END_WITH_ERROR;
}

static void free_stream(void *user)
{
    struct stream *stream = user;
    av_packet_free(&stream->picture.jpeg);
    free(stream);
}

static int answer_stream(struct tl_pictures *pictures, struct tl_http_request *request, struct tl_error *err)
{
    struct stream *stream = calloc(1, sizeof *stream);
    struct MHD_Response *response = NULL;
    if (stream) {
        *stream = (struct stream){pictures, request->socket};
        response = MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES, read_stream, stream, free_stream);
    }
    if (response) // simple players take no chunks
        MHD_set_response_options(response, MHD_RF_HTTP_1_0_COMPATIBLE_STRICT, MHD_RO_END);
    else
        free(stream);
    return tl_http_reply(request, "multipart/x-mixed-replace; boundary=" BOUNDARY, response, err);
}

static int answer(void *pictures, size_t route, struct tl_http_request *request, struct tl_error *err)
{
    return (route == FRAME ? answer_frame : answer_stream)(pictures, request, err);
}

struct tl_http_site tl_viewer_site(const struct tl_http_guard *guard, struct tl_pictures *pictures)
{
    return (struct tl_http_site){
        .guard = guard,
        .routes = {[FRAME] = {"/frame.jpg", MAX_CLIENTS}, [STREAM] = {"/stream.mjpeg", MAX_CLIENTS, true}},
        .files = files,
        .answer = answer,
        .user = pictures,
        .token_advice = "the node logged",
        .page_advice = "There are /, /stream.mjpeg and /frame.jpg",
    };
}
