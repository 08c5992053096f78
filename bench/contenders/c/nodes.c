// Tatolab: ordinary nodes, which use only the public API, with every counter on. A node's name is its report's.
#include <string.h>

#include <tatolab/tatolab.h>

#include "work.h"

// How many writes are timed together, since reading a thread's CPU clock costs more than a write.
#define BURST 250
// The number of the bags that are sent while taps attach. Readers pass over them.
#define GREETING 0

struct node {
    struct side side;
    struct tl_input *input;
    struct tl_output *output;
    struct tl_bag bag, burst[BURST];
    bool awaits_taps, lingers;
    uint32_t width, height;
    int64_t more_a_call; // than one bag
};

static int setup(struct tl_context *ctx, void *self, struct tl_error *err)
{
    (void)err;
    struct node *node = self;
    side_open(&node->side, tl_node_name(ctx));
    node->input = tl_input(ctx, "in", NULL);
    node->output = tl_output(ctx, "out", NULL);
    node->awaits_taps = node->lingers = tl_config_bool(ctx, "tapped");
    node->width = (uint32_t)tl_config_int(ctx, "width");
    node->height = (uint32_t)tl_config_int(ctx, "height");
    node->more_a_call = tl_config_int(ctx, "more_a_call");
    if (tl_config_has(ctx, "interval_ns"))
        tl_set_interval(ctx, tl_config_int(ctx, "interval_ns"));
    return 0;
}

static int finish_if_done(struct tl_context *ctx, const struct node *node)
{
    if (node->side.is_done && !node->lingers)
        tl_finish(ctx);
    return 0;
}

static void pack(struct tl_bag *bag, struct message message)
{
    tl_bag_clear(bag);
    tl_pack_map(bag, 3);
    tl_pack_text(bag, "i");
    tl_pack_int(bag, message.number);
    tl_pack_text(bag, "sent_ns");
    tl_pack_int(bag, message.sent_ns);
    tl_pack_text(bag, "data");
    tl_pack_bytes(bag, message_data, DATA_SIZE);
}

static void write_bag(struct node *node)
{
    require(tl_write(node->output, &node->bag, TL_NO_TIME) == TL_WRITE_DONE, "write");
}

static void send_message(struct node *node, struct message message)
{
    pack(&node->bag, message);
    write_bag(node);
}

static inline bool is_key(const struct tl_value *key, const char *name)
{
    return key->type == TL_TEXT && key->size == strlen(name) && memcmp(key->data, name, strlen(name)) == 0;
}

// In one pass, as msgpack-c does for ZeroMQ.
static struct message unpack(const struct tl_bag *bag)
{
    struct tl_cursor cursor = tl_bag_cursor(bag);
    struct tl_value map, key, value, data = {0};
    struct message message = {-1, -1};
    require(tl_unpack(&cursor, &map) && map.type == TL_MAP, "unpack");
    while (tl_unpack(&cursor, &key) && tl_unpack(&cursor, &value)) {
        if (is_key(&key, "i") && value.type == TL_INT)
            message.number = value.integer;
        else if (is_key(&key, "sent_ns") && value.type == TL_INT)
            message.sent_ns = value.integer;
        else if (is_key(&key, "data"))
            data = value;
    }
    if (message.number == GREETING)
        return message;
    require(bag->size == MESSAGE_SIZE && data.type == TL_BYTES, "unpack");
    check_data(data.data, data.size);
    return message;
}

static bool read_message(struct node *node, struct message *message)
{
    while (tl_read(node->input, &node->bag, NULL) > 0) {
        *message = unpack(&node->bag);
        if (message->number != GREETING)
            return true;
    }
    return false;
}

// A tapped sender greets until the file `go` is there, and stays after its last bag so that slow taps can catch up.
static int send_next(struct tl_context *ctx, void *self, struct tl_error *err)
{
    (void)err;
    struct node *node = self;
    node->awaits_taps = node->awaits_taps && !side_has_file(&node->side, "go");
    if (node->awaits_taps) {
        send_message(node, (struct message){.number = GREETING});
        side_make_file(&node->side, "greeting");
        return 0;
    }
    for (int64_t i = 0; i <= node->more_a_call && !node->side.is_done; i++) {
        send_message(node, side_message(&node->side, node->side.interval_ns || node->lingers));
        side_advance(&node->side);
    }
    return finish_if_done(ctx, node);
}

static int receive_next(struct tl_context *ctx, void *self, struct tl_error *err)
{
    (void)err;
    struct node *node = self;
    struct message message;
    if (!read_message(node, &message))
        return 0;
    // Only a gap that the link owns up to is let pass. The report shows it.
    if (node->bag.follows_drop)
        node->side.index = message.number - FIRST_NUMBER;
    side_receive(&node->side, message, message.sent_ns != NOT_TIMED);
    return finish_if_done(ctx, node);
}

// Runs by the clock, so no writer ever has to wake it.
static int poll_all(struct tl_context *ctx, void *self, struct tl_error *err)
{
    (void)err;
    struct node *node = self;
    for (struct message message; read_message(node, &message);)
        side_receive(&node->side, message, 0);
    return finish_if_done(ctx, node);
}

static int serve(struct tl_context *ctx, void *self, struct tl_error *err)
{
    (void)ctx, (void)err;
    struct node *node = self;
    send_message(node, side_message(&node->side, true));
    return 0;
}

static int ping(struct tl_context *ctx, void *self, struct tl_error *err)
{
    struct node *node = self;
    struct message message;
    if (!read_message(node, &message))
        return 0;
    side_receive(&node->side, message, 2);
    return node->side.is_done ? finish_if_done(ctx, node) : serve(ctx, self, err);
}

static int echo(struct tl_context *ctx, void *self, struct tl_error *err)
{
    (void)err;
    struct node *node = self;
    struct message message;
    if (!read_message(node, &message))
        return 0;
    send_message(node, message);
    side_receive(&node->side, message, 0);
    return finish_if_done(ctx, node);
}

// Samples the thread's CPU time for 1,000 writes. Packing is left out, and so is waiting for a reader that is full.
static int send_burst(struct tl_context *ctx, void *self, struct tl_error *err)
{
    (void)err;
    struct node *node = self;
    struct side *side = &node->side;
    int64_t wanted = side->count - side->index < BURST ? side->count - side->index : BURST, written = 0;
    for (int64_t i = 0; i < wanted; i++)
        pack(&node->burst[i], (struct message){FIRST_NUMBER + side->index + i, NOT_TIMED});

    int64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    while (written < wanted && tl_try_write(node->output, &node->burst[written], TL_NO_TIME) == TL_WRITE_DONE)
        written++;
    if (written == BURST)
        side_sample(side, (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns) * 1000 / BURST);
    else
        tl_call_at(ctx, tl_now_ns() + TL_MILLISECOND);
    while (written--)
        side_advance(side);
    return finish_if_done(ctx, node);
}

static int send_frame(struct tl_context *ctx, void *self, struct tl_error *err)
{
    struct node *node = self;
    node->awaits_taps = node->awaits_taps && !side_has_file(&node->side, "go");
    if (node->awaits_taps)
        return 0;
    struct tl_frame *frame = tl_frame_new(ctx, node->width, node->height, TL_NO_TIME, err);
    if (!frame)
        return -1;
    stamp_pixels(tl_frame_canvas(frame), (size_t)4 * node->width * node->height, FIRST_NUMBER + node->side.index);
    tl_bag_clear(&node->bag);
    tl_pack_frame(&node->bag, frame, 0);
    write_bag(node);
    tl_frame_release(frame);
    side_advance(&node->side);
    return finish_if_done(ctx, node);
}

static int receive_frame(struct tl_context *ctx, void *self, struct tl_error *err)
{
    struct node *node = self;
    int status = tl_read(node->input, &node->bag, err);
    if (status <= 0)
        return status;
    struct tl_frame *frame = tl_frame_from_bag(ctx, &node->bag, err);
    const uint8_t *pixels = frame ? tl_frame_pixels(frame, err) : NULL;
    require(pixels, "open a frame");
    const struct tl_frame_info *info = tl_frame_info(frame);
    int64_t number = read_stamp(pixels, (size_t)4 * info->width * info->height);
    tl_frame_release(frame);
    if (node->bag.follows_drop)
        node->side.index = number - FIRST_NUMBER;
    side_receive(&node->side, (struct message){.number = number}, 0);
    return finish_if_done(ctx, node);
}

// As many as ZeroMQ queues by default.
static const struct tl_port in[] = {{.name = "in", .delivery = TL_LOSSLESS, .capacity = 1000}, {0}};
static const struct tl_port out[] = {{.name = "out"}, {0}};
static const struct tl_config_field config[] = {
    {.name = "interval_ns", .type = TL_CONFIG_INT}, {.name = "tapped", .type = TL_CONFIG_BOOL},
    {.name = "more_a_call", .type = TL_CONFIG_INT}, {.name = "width", .type = TL_CONFIG_INT},
    {.name = "height", .type = TL_CONFIG_INT},      {0},
};

#define CLASS(...)                                                                                                     \
    &(struct tl_node_class)                                                                                            \
    {                                                                                                                  \
        .config = config, .state_size = sizeof(struct node), .setup = setup, __VA_ARGS__                               \
    }

int main(int argc, char **argv)
{
    const struct tl_node_class *const classes[] = {
        CLASS(.name = "Sender", .outputs = out, .process = send_next),
        CLASS(.name = "Receiver", .inputs = in, .process = receive_next),
        CLASS(.name = "Poller", .inputs = in, .execution = TL_CONTINUOUS, .process = poll_all),
        CLASS(.name = "Ping", .inputs = in, .outputs = out, .start = serve, .process = ping),
        CLASS(.name = "Echo", .inputs = in, .outputs = out, .process = echo),
        CLASS(.name = "BurstSender", .outputs = out, .process = send_burst),
        CLASS(.name = "FrameSender", .outputs = out, .process = send_frame),
        CLASS(.name = "FrameReceiver", .inputs = in, .process = receive_frame),
        NULL,
    };
    return tl_node_main(argc, argv, classes);
}
