// Notes from other machines, as a list of [sender, note], to a bridge that reads one output and has no server. All that
// they can make it ask of its runtime is `want` and `unwant`, and it keeps nothing once their leases have run out.
#include <sys/socket.h>

#include "base/fd.h"
#include "bridge/dispatch.h"
#include "support/fuzz.h"
#include "wire/json.h"

#define START (1000 * TL_SECOND)

static void tell_of_import(struct tl_bridge *bridge, const char *op, int ring_fd)
{
    json_auto_t *body = json_pack("{sssi}", "output", "garage/porch/meter/level", "holder", 1);
    REQUIRE(tl_remotes_take_message(bridge, op, &(struct tl_message){body, {ring_fd}, 1}, NULL) == 0);
}

static void check_messages(struct tl_bridge *bridge, struct tl_channel *runtime, json_t *wanted)
{
    for (;;) {
        TL_AUTO_MESSAGE struct tl_message message = {0};
        REQUIRE(tl_channel_flush(&bridge->control, NULL) == 0);
        if (tl_channel_receive(runtime, &message, NULL) <= 0)
            return;
        const char *op = tl_json_get_text(message.body, "op", "");
        const char *address = tl_json_get_text(message.body, "address", NULL);
        if (strcmp(op, "want") == 0) {
            REQUIRE(tl_is_output_address(address) && !json_object_get(wanted, address));
            json_object_set_new(wanted, address, json_true());
        } else if (strcmp(op, "unwant") == 0) {
            REQUIRE(json_object_del(wanted, address) == 0);
        } else {
            REQUIRE(strcmp(op, "server") == 0 || strcmp(op, "import") == 0);
        }
    }
}

static void hear(struct tl_bridge *bridge, const char *sender, const char *data, size_t size, int64_t now_ns)
{
    char subject[TL_SUBJECT_SIZE];
    tl_bridge_on_note(bridge, tl_subject_to(subject, sender, bridge->machine), data, size, now_ns);
    tl_bridge_tick(bridge, now_ns);

    json_auto_t *machine = tl_presence_read(subject, data, size);
    const json_t *outputs = json_object_get(machine, "outputs");
    if (machine)
        require_name(tl_json_get_text(machine, "name", ""));
    for (size_t i = 0; i < json_array_size(outputs); i++)
        REQUIRE(tl_is_output_address(json_string_value(json_array_get(outputs, i))));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct tl_pool pool;
    REQUIRE(pool.table || tl_pool_create(&pool, NULL) == 0);
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    struct tl_channel runtime = {.fd = ends[0]};
    struct tl_bridge bridge = {.machine = "office", .instance = 2, .control.fd = ends[1], .pool = pool};
    bridge.server_state.is_up = true;
    pthread_mutex_init(&bridge.lock, NULL);
    struct tl_ring ring;
    TL_AUTO_CLOSE int ring_fd = tl_ring_create(&ring, tl_ring_entries_for(1), NULL);
    tell_of_import(&bridge, "output", ring_fd);

    int64_t now_ns = START;
    tl_bridge_tick(&bridge, now_ns);
    hear(&bridge, "garage", (const char *)data, size, now_ns);
    json_auto_t *notes = parse_json(data, size), *wanted = json_object();
    for (size_t i = 0; i < json_array_size(notes); i++) {
        const json_t *pair = json_array_get(notes, i);
        const char *sender = json_string_value(json_array_get(pair, 0));
        TL_AUTO_FREE char *note = json_dumps(json_array_get(pair, 1), 0);
        if (note)
            hear(&bridge, sender, note, strlen(note), now_ns += 700 * TL_MILLISECOND);
    }
    tl_bridge_tick(&bridge, now_ns + TL_SILENCE_NS);
    check_messages(&bridge, &runtime, wanted);
    REQUIRE(!json_object_size(wanted) && !bridge.exports && !bridge.leases);

    tell_of_import(&bridge, "remove_output", -1);
    tl_ring_unmap(&ring);
    tl_channel_close(&bridge.control);
    tl_channel_close(&runtime);
    return 0;
}
