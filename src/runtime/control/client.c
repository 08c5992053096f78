#include "runtime/control/client.h"

#include <unistd.h>

#include "base/heap.h"
#include "runtime/control/programs.h"
#include "runtime/frames.h"
#include "runtime/plan/load.h"
#include "wire/json.h"

#define SILENCE_NS (30 * TL_SECOND)

static void on_message(void *owner, const json_t *body)
{
    struct tl_client *client = owner;
    client->silent_until_ns = 0;
    tl_request_handle(client, body);
}

void tl_client_accept(struct tl_runtime *runtime, int fd)
{
    struct tl_client *client = tl_calloc(1, sizeof *client);
    if (!client) {
        close(fd);
        return;
    }
    client->peer = (struct tl_peer){.on_message = on_message, .owner = client};
    client->serial = ++runtime->serial;
    client->silent_until_ns = tl_now_ns() + SILENCE_NS;
    client->next = runtime->clients;
    runtime->clients = client;
    tl_peer_open(&client->peer, runtime, fd, NULL);
    tl_runtime_mark_dirty(runtime);
}

void tl_client_tell(struct tl_client *client, json_t *event)
{
    tl_peer_send(&client->peer, event, NULL, 0);
}

void tl_client_tap(struct tl_client *client, struct tl_graph_output *output, bool counts_as_reader)
{
    if (client->output && client->counts_as_reader)
        atomic_fetch_sub(&client->output->ring.header->attached, 1);
    if (output && counts_as_reader)
        atomic_fetch_add(&output->ring.header->attached, 1);
    client->output = output;
    client->counts_as_reader = counts_as_reader;
}

void tl_clients_forget_output(struct tl_runtime *runtime, const struct tl_graph_output *output)
{
    TL_EACH(client, runtime->clients) {
        if (client->output == output) {
            tl_client_tap(client, NULL, false);
            tl_client_tell(client, json_pack("{ss}", "event", "output_closed"));
        }
    }
}

static void forget(struct tl_runtime *runtime, struct tl_client *client)
{
    struct tl_stream *stream = client->stream;
    tl_loads_cancel(runtime, NULL, client);
    if (stream) {
        stream->owner = NULL;
        if (stream->journal)
            stream->journal->follower = NULL;
        tl_stream_end(stream, "stopped");
    }
    tl_programs_forget_client(runtime, client);
    tl_client_tap(client, NULL, false);
    tl_frames_remove_holder(runtime->frames, client->holder);
    TL_REMOVE(runtime->clients, client);
    free(client);
}

void tl_clients_reconcile(struct tl_runtime *runtime)
{
    for (struct tl_client *client = runtime->clients, *next; client; client = next) {
        next = client->next;
        if (client->silent_until_ns && tl_runtime_is_due(runtime, client->silent_until_ns))
            tl_peer_close(&client->peer);
        if (!tl_peer_is_open(&client->peer))
            forget(runtime, client);
    }
}

struct tl_client *tl_request_client(const struct tl_runtime *runtime, struct tl_request request)
{
    TL_EACH(client, runtime->clients)
        if (client->serial == request.client)
            return client;
    return NULL;
}

void tl_request_answer(struct tl_runtime *runtime, struct tl_request request, json_t *result, const int *fds,
                       size_t fd_count)
{
    struct tl_client *client = tl_request_client(runtime, request);
    if (client)
        tl_peer_send(&client->peer, json_pack("{sIso}", "id", (json_int_t)request.id, "result", result), fds, fd_count);
    else
        json_decref(result);
}

void tl_request_refuse_as(struct tl_runtime *runtime, struct tl_request request, enum tl_error_code code,
                          const char *why, const char *stream)
{
    struct tl_client *client = tl_request_client(runtime, request);
    if (client)
        tl_client_tell(client, json_pack("{sIsossss*}", "id", (json_int_t)request.id, "error", tl_json_text(why),
                                         "code", tl_error_code_name(code), "stream", stream));
}

void tl_request_refuse(struct tl_runtime *runtime, struct tl_request request, const char *why)
{
    tl_request_refuse_as(runtime, request, TL_ERR_OTHER, why, NULL);
}
