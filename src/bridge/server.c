#include "bridge/server.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>

#include <tatolab/clock.h>

#include "base/error_code.h"
#include "bridge/connect.h"
#include "bridge/presence.h"
#include "wire/joined.h"
#include "wire/json.h"

#define RETRY_MS 250
// A refusal is worth asking about less often, as each one is a line in the server's log.
#define RETRY_REFUSED_MS 2000
#define PING_MS 1000
#define UNANSWERED_PINGS 4
#define WRITE_DEADLINE_MS 5000
#define FLUSH_MS 300
#define READ_BUFFER_SIZE (256 * 1024)
// For each subscription. Past that libnats drops packets, which shows as a gap.
#define PENDING_PACKETS 65536
#define PENDING_BYTES (16 * 1024 * 1024)
#define MOST_WAITING (8 * TL_MIB)
#define NOTE_OVERHEAD 512

// NULL when it is up.
static void set_state(struct tl_server *server, const struct tl_error *reason, bool is_closed)
{
    pthread_mutex_lock(&server->lock);
    server->is_up = server->state.is_up = !reason;
    server->state.is_closed |= is_closed;
    server->state.reason = reason ? *reason : (struct tl_error){0};
    server->has_news = true;
    pthread_mutex_unlock(&server->lock);
    eventfd_write(server->wake, 1);
}

static void set_lost(struct tl_server *server, natsConnection *connection, bool is_closed)
{
    struct tl_error reason;
    json_auto_t *url = tl_joined_shown_url(server->joined);
    tl_fail_as(&reason, TL_ERR_NO_SERVER, "the server %s is unreachable: the connection to it was lost",
               url ? json_string_value(url) : "");
    if (connection == server->connection)
        set_state(server, &reason, is_closed);
}

static void on_disconnected(natsConnection *connection, void *server)
{
    set_lost(server, connection, false);
}

static void on_closed(natsConnection *connection, void *server)
{
    set_lost(server, connection, true);
}

static void on_connected(natsConnection *connection, void *argument)
{
    struct tl_server *server = argument;
    server->max_payload = (size_t)natsConnection_GetMaxPayload(connection);
    set_state(server, NULL, false);
}

static void on_error(natsConnection *connection, natsSubscription *subscription, natsStatus status, void *argument)
{
    (void)connection, (void)subscription;
    struct tl_server *server = argument;
    int64_t now = tl_now_ns();
    if (server->logged_ns && now - server->logged_ns < 60 * TL_SECOND)
        return;
    server->logged_ns = now;
    if (status == NATS_NOT_PERMITTED)
        fprintf(stderr, "the server does not permit a subject that this machine needs: its log says which\n");
    else
        fprintf(stderr, "trouble with the server: %s\n", natsStatus_GetText(status));
}

static void on_note(natsConnection *connection, natsSubscription *subscription, natsMsg *message, void *argument)
{
    (void)connection, (void)subscription;
    struct tl_server *server = argument;
    int64_t now = tl_now_ns();
    size_t size = (size_t)natsMsg_GetDataLength(message);
    pthread_mutex_lock(&server->lock);
    bool fits = size <= TL_NOTE_MAX_SIZE && server->waiting < MOST_WAITING;
    struct tl_queued_note *note = fits ? malloc(sizeof *note) : NULL;
    if (note) {
        *note = (struct tl_queued_note){NULL, message, now};
        *(server->first ? &server->last->next : &server->first) = note;
        server->last = note;
        server->waiting += size + NOTE_OVERHEAD;
    }
    pthread_mutex_unlock(&server->lock);
    if (note)
        eventfd_write(server->wake, 1);
    else
        natsMsg_Destroy(message);
}

static natsSubscription *subscribe(natsConnection *connection, const char *subject, natsMsgHandler handler,
                                   void *argument)
{
    natsSubscription *subscription = NULL;
    if (natsConnection_Subscribe(&subscription, connection, subject, handler, argument) != NATS_OK)
        return NULL;
    natsSubscription_SetPendingLimits(subscription, PENDING_PACKETS, PENDING_BYTES);
    return subscription;
}

// No event loop of our own, which would save a thread's wake-up: under TLS libnats blocks in it for a record's rest.
static void set_options(natsOptions *options, struct tl_server *server)
{
    natsOptions_UseGlobalMessageDelivery(options, true);
    natsOptions_SetIOBufSize(options, READ_BUFFER_SIZE);
    natsOptions_SetMaxReconnect(options, -1);
    natsOptions_SetReconnectWait(options, RETRY_MS);
    natsOptions_SetReconnectJitter(options, RETRY_MS, RETRY_MS);
    natsOptions_SetReconnectBufSize(options, 1); // 0 would mean 8 MiB of stale bags
    natsOptions_SetPingInterval(options, PING_MS);
    natsOptions_SetMaxPingsOut(options, UNANSWERED_PINGS);
    natsOptions_SetWriteDeadline(options, WRITE_DEADLINE_MS);
    natsOptions_SetDisconnectedCB(options, on_disconnected, server);
    natsOptions_SetReconnectedCB(options, on_connected, server);
    natsOptions_SetClosedCB(options, on_closed, server);
    natsOptions_SetErrorHandler(options, on_error, server);
}

static natsStatus connect_once(struct tl_server *server, natsConnection **connection, struct tl_error *err)
{
    natsOptions *options = tl_connect_options(server->joined, err);
    if (!options) {
        // A file that it cannot use is no fault of the server.
        tl_fail_as(err, tl_error_code(err) ? tl_error_code(err) : TL_ERR_NO_BRIDGE, "%s", err->message);
        return NATS_ERR;
    }
    set_options(options, server);
    natsStatus status = natsConnection_Connect(connection, options);
    if (status != NATS_OK)
        tl_connect_fail(server->joined, status, err);
    natsOptions_Destroy(options);
    return status;
}

// From the first success on, libnats reconnects by itself, and also tries the other servers of a cluster.
static void *connect_at_first(void *argument)
{
    struct tl_server *server = argument;
    struct tl_error err;
    natsConnection *connection = NULL;
    for (natsStatus status; (status = connect_once(server, &connection, &err)) != NATS_OK;) {
        set_state(server, &err, false);
        nats_Sleep(status == NATS_NO_SERVER || status == NATS_TIMEOUT ? 2 * RETRY_MS : RETRY_REFUSED_MS);
    }
    server->connection = connection;
    char subject[TL_SUBJECT_SIZE];
    if (!subscribe(connection, tl_subject_to(subject, NULL, server->machine), on_note, server) ||
        !subscribe(connection, tl_subject_who(subject, NULL), on_note, server))
        set_lost(server, connection, true);
    else
        on_connected(connection, server);
    return NULL;
}

int tl_server_start(struct tl_server *server, const json_t *joined, const char *machine, struct tl_error *err)
{
    server->joined = json_deep_copy(joined);
    server->machine = machine;
    server->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    pthread_mutex_init(&server->lock, NULL);
    pthread_t thread;
    if (server->wake < 0 || (errno = pthread_create(&thread, NULL, connect_at_first, server)))
        return tl_fail_errno(err, "cannot start to connect to the server");
    pthread_detach(thread);
    return 0;
}

bool tl_server_take_state(struct tl_server *server, struct tl_server_state *state)
{
    if (!server->has_news)
        return false;
    pthread_mutex_lock(&server->lock);
    *state = server->state;
    server->has_news = false;
    pthread_mutex_unlock(&server->lock);
    return true;
}

struct tl_queued_note *tl_server_take_notes(struct tl_server *server)
{
    pthread_mutex_lock(&server->lock);
    struct tl_queued_note *first = server->first;
    server->first = NULL;
    server->waiting = 0;
    pthread_mutex_unlock(&server->lock);
    return first;
}

struct tl_queued_note *tl_queued_note_free(struct tl_queued_note *note)
{
    struct tl_queued_note *next = note->next;
    natsMsg_Destroy(note->message);
    free(note);
    return next;
}

// While libnats reconnects it holds the connection's lock for seconds, so nothing here touches it then.
void tl_server_publish(struct tl_server *server, const char *subject, const void *data, size_t size)
{
    if (server->is_up)
        natsConnection_Publish(server->connection, subject, data, (int)size);
}

void tl_server_send(struct tl_server *server, const char *subject, json_t *note)
{
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    if (json_object_set_new(note, "version", json_integer(TL_BRIDGE_VERSION)) == 0)
        tl_json_add(&text, note);
    json_decref(note);
    if (text.size && !text.failed)
        tl_server_publish(server, subject, text.data, text.size);
}

natsSubscription *tl_server_subscribe(struct tl_server *server, const char *subject, natsMsgHandler handler,
                                      void *argument)
{
    return server->is_up ? subscribe(server->connection, subject, handler, argument) : NULL;
}

void tl_server_flush(struct tl_server *server)
{
    if (server->is_up)
        natsConnection_FlushTimeout(server->connection, FLUSH_MS);
}
