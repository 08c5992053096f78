// GStreamer's shmsink to shmsrc, unsynchronised, with a pool of buffers. In place, the pool takes its memory from the
// allocator that shmsink offers, and no pixel is copied. Otherwise shmsink copies each frame, as it must from any
// source that has buffers of its own.
//
//   shmsink sender|receiver in-place|copying WIDTH HEIGHT
#include <gst/gst.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "work.h"

#define FRAMES_IN_FLIGHT 8

static bool is_in_place;
static guint frame_size;
static GstPad *pad;
static GstBufferPool *pool;

static void play(GstElement *element)
{
    require(gst_element_set_state(element, GST_STATE_PLAYING) != GST_STATE_CHANGE_FAILURE, "start GStreamer");
}

static GstElement *make(const char *name, const char *socket_path)
{
    GstElement *element = gst_element_factory_make(name, NULL);
    require(element, "find GStreamer's shm plugin");
    g_object_set(element, "socket-path", socket_path, NULL);
    return element;
}

static void open_pool(GstCaps *caps)
{
    GstAllocator *allocator = NULL;
    GstAllocationParams params;
    gst_allocation_params_init(&params);
    if (is_in_place) {
        GstQuery *query = gst_query_new_allocation(caps, TRUE);
        require(gst_pad_peer_query(pad, query) && gst_query_get_n_allocation_params(query), "get shmsink's allocator");
        gst_query_parse_nth_allocation_param(query, 0, &allocator, &params);
    }
    pool = gst_buffer_pool_new();
    GstStructure *config = gst_buffer_pool_get_config(pool);
    gst_buffer_pool_config_set_params(config, caps, frame_size, FRAMES_IN_FLIGHT, FRAMES_IN_FLIGHT);
    gst_buffer_pool_config_set_allocator(config, allocator, &params);
    require(gst_buffer_pool_set_config(pool, config) && gst_buffer_pool_set_active(pool, TRUE), "make the pool");
}

// A bare pad pushes into the sink, which spares GStreamer an appsrc's queue and thread.
static GstElement *open_sink(const char *socket_path)
{
    GstElement *sink = make("shmsink", socket_path);
    g_object_set(sink, "shm-size", (FRAMES_IN_FLIGHT + 1) * frame_size, "sync", FALSE, "async", FALSE,
                 "enable-last-sample", FALSE, NULL);
    pad = gst_pad_new("src", GST_PAD_SRC);
    require(gst_pad_link(pad, gst_element_get_static_pad(sink, "sink")) == GST_PAD_LINK_OK, "link to shmsink");
    gst_pad_set_active(pad, TRUE);
    play(sink);

    GstCaps *caps = gst_caps_from_string("video/x-raw,format=RGBA");
    GstSegment segment;
    gst_segment_init(&segment, GST_FORMAT_TIME);
    gst_pad_push_event(pad, gst_event_new_stream_start("frames"));
    gst_pad_push_event(pad, gst_event_new_caps(caps));
    gst_pad_push_event(pad, gst_event_new_segment(&segment));
    open_pool(caps);
    return sink;
}

static void send_frame(struct side *side)
{
    GstBuffer *buffer = NULL;
    GstMapInfo map;
    require(gst_buffer_pool_acquire_buffer(pool, &buffer, NULL) == GST_FLOW_OK, "get a buffer");
    require(gst_buffer_map(buffer, &map, GST_MAP_WRITE), "map a buffer");
    stamp_pixels(map.data, map.size, side_message(side, false).number);
    gst_buffer_unmap(buffer, &map);
    require(gst_pad_push(pad, buffer) == GST_FLOW_OK, "push a buffer");
    side_advance(side);
}

// Runs on shmsrc's own thread.
static GstFlowReturn receive_frame(GstPad *own_pad, GstObject *parent, GstBuffer *buffer)
{
    (void)parent;
    GstMapInfo map;
    require(gst_buffer_map(buffer, &map, GST_MAP_READ) && map.size == frame_size, "receive a whole frame");
    int64_t number = read_stamp(map.data, map.size);
    gst_buffer_unmap(buffer, &map);
    gst_buffer_unref(buffer);
    side_receive(gst_pad_get_element_private(own_pad), (struct message){.number = number}, 0);
    return GST_FLOW_OK;
}

static GstElement *open_source(const char *socket_path, struct side *side)
{
    GstElement *source = make("shmsrc", socket_path);
    pad = gst_pad_new("sink", GST_PAD_SINK);
    gst_pad_set_element_private(pad, side);
    gst_pad_set_chain_function(pad, receive_frame);
    gst_pad_set_active(pad, TRUE);
    require(gst_pad_link(gst_element_get_static_pad(source, "src"), pad) == GST_PAD_LINK_OK, "link to shmsrc");
    play(source);
    return source;
}

static void await_file(const struct side *side, const char *name)
{
    while (!side_has_file(side, name))
        usleep(20000);
}

int main(int argc, char **argv)
{
    require(argc == 5, "understand the arguments");
    is_in_place = strcmp(argv[2], "in-place") == 0;
    frame_size = (guint)(4 * strtol(argv[3], NULL, 10) * strtol(argv[4], NULL, 10));
    gst_init(NULL, NULL);

    static struct side side;
    side_open(&side, argv[1]);
    const char *socket_path = g_strdup_printf("%s/socket", side.folder);
    if (strcmp(side.role, "receiver") == 0) {
        await_file(&side, "listening");
        GstElement *source = open_source(socket_path, &side);
        await_file(&side, "receiver.json");
        gst_element_set_state(source, GST_STATE_NULL);
        return 0;
    }
    GstElement *sink = open_sink(socket_path);
    side_make_file(&side, "listening");
    while (!side.is_done)
        send_frame(&side);
    await_file(&side, "receiver.json");
    // The shared memory has a name, which goes only with its last buffer.
    gst_buffer_pool_set_active(pool, FALSE);
    gst_element_set_state(sink, GST_STATE_NULL);
    return 0;
}
