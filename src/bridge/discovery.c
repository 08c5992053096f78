// One visit to the server, for `tatolab join` and `machines`. Nobody keeps a list of machines: each answers for itself.
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <tatolab/clock.h>

#include "bridge/connect.h"
#include "bridge/presence.h"
#include "bridge/run.h"
#include "wire/joined.h"
#include "wire/json.h"
#include "wire/servers.h"

// Looking up a name has no time limit of its own.
#define GIVE_UP_SECONDS 60
#define FLUSH_MS 5000
// Answers are taken until none has come for this long, and some round trips more.
#define QUIET_MS 300
#define QUIET_ROUND_TRIPS 4
#define LONGEST_NS (5 * TL_SECOND)
#define MOST_MACHINES 10000

static int compare(const json_t *one, const json_t *other)
{
    int order = strcmp(tl_json_get_text(one, "name", ""), tl_json_get_text(other, "name", ""));
    return order ? order : strcmp(tl_json_get_text(one, "identity", ""), tl_json_get_text(other, "identity", ""));
}

// A machine answers twice when two ask under one name.
static void insert_once(json_t *machines, json_t *machine)
{
    size_t at = json_array_size(machines);
    while (at && compare(json_array_get(machines, at - 1), machine) > 0)
        at--;
    if (!at || compare(json_array_get(machines, at - 1), machine) != 0)
        json_array_insert(machines, at, machine);
}

static json_t *gather(natsSubscription *answers, int64_t round_trip_ns)
{
    json_t *machines = json_array();
    int64_t quiet_ms = QUIET_MS + QUIET_ROUND_TRIPS * round_trip_ns / TL_MILLISECOND,
            until_ns = tl_now_ns() + LONGEST_NS;
    natsMsg *message = NULL;
    while (tl_now_ns() < until_ns && json_array_size(machines) < MOST_MACHINES &&
           natsSubscription_NextMsg(&message, answers, quiet_ms) == NATS_OK) {
        json_auto_t *machine = tl_presence_read(natsMsg_GetSubject(message), natsMsg_GetData(message),
                                                (size_t)natsMsg_GetDataLength(message));
        if (machine)
            insert_once(machines, machine);
        natsMsg_Destroy(message);
    }
    return machines;
}

static json_t *ask(natsConnection *connection, const json_t *joined, struct tl_error *err)
{
    char subject[TL_SUBJECT_SIZE];
    const char *name = tl_json_get_text(joined, "machine", ""), *complaint = NULL;
    natsSubscription *answers = NULL;
    natsStatus status = natsConnection_SubscribeSync(&answers, connection, tl_subject_here(subject, NULL, name));
    if (status == NATS_OK)
        status = natsConnection_PublishString(connection, tl_subject_who(subject, name), TL_WHO_IS_THERE);
    int64_t asked_ns = tl_now_ns();
    if (status == NATS_OK)
        status = natsConnection_FlushTimeout(connection, FLUSH_MS);
    int64_t round_trip_ns = tl_now_ns() - asked_ns;

    json_t *report = NULL;
    if (status != NATS_OK)
        tl_connect_fail(joined, status, err);
    else if (natsConnection_GetLastError(connection, &complaint) == NATS_NOT_PERMITTED)
        tl_fail(err,
                "the server does not let this login act as the machine %s: allow it to publish to %.*s> and to "
                "subscribe to tatolab.>",
                name, (int)(strlen(subject) - strlen("who")), subject);
    else
        report = json_pack("{s{sIsI}so}", "server", "max_payload", (json_int_t)natsConnection_GetMaxPayload(connection),
                           "round_trip_ns", (json_int_t)round_trip_ns, "machines", gather(answers, round_trip_ns));
    natsSubscription_Destroy(answers);
    return report;
}

// Without one, libnats prints what the server complains of.
static void ignore_error(natsConnection *connection, natsSubscription *subscription, natsStatus status, void *user)
{
    (void)connection, (void)subscription, (void)status, (void)user;
}

// One at a time: of a list, libnats reports only the last, and a server that is down would hide a wrong password.
static natsConnection *connect_to_any(natsOptions *options, const json_t *joined, struct tl_error *err)
{
    struct tl_servers servers;
    natsConnection *connection = NULL;
    if (tl_servers_parse(tl_json_get_text(joined, "url", ""), &servers, err) < 0)
        return NULL;
    for (size_t i = 0; i < servers.count && !connection; i++) {
        natsStatus status = natsOptions_SetServers(options, (const char *[]){servers.urls[i]}, 1);
        if (status == NATS_OK)
            status = natsConnection_Connect(&connection, options);
        if (status != NATS_OK && (i == 0 || (status != NATS_NO_SERVER && status != NATS_TIMEOUT)))
            tl_connect_fail(joined, status, err);
    }
    return connection;
}

static json_t *visit(const json_t *joined, struct tl_error *err)
{
    natsOptions *options = tl_joined_check(joined, err) < 0 ? NULL : tl_connect_options(joined, err);
    if (!options)
        return NULL;
    natsOptions_SetAllowReconnect(options, false);
    natsOptions_SetErrorHandler(options, ignore_error, NULL);
    natsConnection *connection = connect_to_any(options, joined, err);
    json_t *report = connection ? ask(connection, joined, err) : NULL;
    natsConnection_Destroy(connection);
    natsOptions_Destroy(options);
    return report;
}

int tl_bridge_discover(void)
{
    alarm(GIVE_UP_SECONDS);
    struct tl_error err = {.message = "out of memory"};
    json_auto_t *joined = json_loadf(stdin, 0, NULL);
    json_auto_t *report = visit(joined, &err);
    if (!report)
        report = json_pack("{so}", "error", tl_json_text(err.message));
    nats_CloseAndWait(FLUSH_MS);
    return json_dumpf(report, stdout, JSON_COMPACT) < 0 || fflush(stdout) != 0;
}
