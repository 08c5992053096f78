#include "web/polled_feeds.h"

#include <pthread.h>
#include <string.h>

#include "base/text.h"
#include "base/util.h"

#define MAX_FEEDS 96 // the routes' limits, and as many again that wait to be closed
#define PATIENCE_NS (10 * TL_SECOND)

static struct entry {
    struct tl_feed *feed; // NULL when free
    const struct tl_web_route *route;
    char id[TL_ID_SIZE];
    int64_t expiry_ns;
} entries[MAX_FEEDS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_t reaper;
static bool has_reaper, is_ending;

// Closing a feed waits for its writer, so no request does it.
static void *reap(void *unused)
{
    pthread_mutex_lock(&lock);
    for (;;) {
        struct entry *first = NULL;
        for (struct entry *entry = entries; entry < entries + MAX_FEEDS; entry++)
            if (entry->feed && (!first || entry->expiry_ns < first->expiry_ns))
                first = entry;
        if (!first && is_ending)
            break;
        if (!first) {
            pthread_cond_wait(&changed, &lock);
        } else if (!is_ending && tl_now_ns() < first->expiry_ns) {
            struct timespec until = {first->expiry_ns / TL_SECOND, first->expiry_ns % TL_SECOND};
            pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &until);
        } else {
            struct tl_feed *feed = first->feed;
            first->feed = NULL;
            pthread_mutex_unlock(&lock);
            tl_feed_close(feed);
            pthread_mutex_lock(&lock);
        }
    }
    pthread_mutex_unlock(&lock);
    return unused;
}

static unsigned count_open(const struct tl_web_route *route)
{
    unsigned count = 0;
    for (const struct entry *entry = entries; entry < entries + MAX_FEEDS; entry++)
        count += entry->feed && entry->expiry_ns && entry->route == route;
    return count;
}

int tl_polled_feeds_add(struct tl_web_request *request, struct tl_feed *feed, struct tl_error *err)
{
    struct entry added = {feed, request->route, .expiry_ns = tl_now_ns() + PATIENCE_NS}, *entry = entries;
    tl_make_id(added.id, 'f');
    pthread_mutex_lock(&lock);
    has_reaper = has_reaper || pthread_create(&reaper, NULL, reap, NULL) == 0;
    while (entry < entries + MAX_FEEDS && entry->feed)
        entry++;
    bool has_room = has_reaper && entry < entries + MAX_FEEDS && count_open(added.route) < added.route->limit;
    if (has_room)
        *entry = added;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
    if (!has_room) {
        tl_feed_close(feed);
        tl_fail(err, "%u feeds of %s are open, which is the limit. Close a window", added.route->limit,
                added.route->path);
        request->http->status = MHD_HTTP_SERVICE_UNAVAILABLE;
    }
    json_auto_t *answer = has_room ? json_pack("{ss}", "feed", added.id) : json_pack("{ss}", "error", err->message);
    return tl_web_reply_json(request, answer, err);
}

void tl_polled_feeds_end(void)
{
    pthread_mutex_lock(&lock);
    is_ending = true;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
    if (has_reaper)
        pthread_join(reaper, NULL);
}

// A feed that has ended, or is unknown, gives no content.
static int answer_feed(struct tl_web_request *request, struct tl_error *err)
{
    TL_AUTO_BUFFER struct tl_buffer lines = {0};
    bool goes_on = false;
    pthread_mutex_lock(&lock);
    for (struct entry *entry = entries; entry < entries + MAX_FEEDS; entry++) {
        if (!entry->feed || !entry->expiry_ns || strcmp(entry->id, tl_call_text(&request->call, "id")) != 0)
            continue;
        goes_on = !tl_call_flag(&request->call, "end") && tl_feed_drain(entry->feed, &lines);
        entry->expiry_ns = goes_on ? tl_now_ns() + PATIENCE_NS : 0;
        if (!goes_on)
            pthread_cond_signal(&changed);
    }
    pthread_mutex_unlock(&lock);
    request->http->status = goes_on ? MHD_HTTP_OK : MHD_HTTP_NO_CONTENT;
    return tl_web_reply_buffer(request, "application/x-ndjson", &lines, err);
}

static const struct tl_option options[] = {
    {.name = "id", .type = TL_OPTION_TEXT, .value_name = "id", .positional = true, .required = true},
    {.name = "end"},
    {0},
};

const struct tl_web_route tl_web_feed_route = {"/api/feed", answer_feed, 32, options};
