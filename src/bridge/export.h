// An output that other machines want. It sends only what the runtime has wired to it.
#pragma once

#include "bridge/bridge.h"
#include "bridge/congestion.h"
#include "bridge/net_bag.h"

// What the runtime says of an address. The words are tl_offer_names.
enum tl_offer {
    TL_OFFER_UNKNOWN,
    TL_OFFER_READY,
    TL_OFFER_NOT_RUNNING,
    TL_OFFER_NOT_EXPOSED
};

extern const char *const tl_offer_names[];

struct tl_export {
    struct tl_export *next;
    char address[TL_ADDRESS_SIZE]; // `stream/node/port`
    char subject[TL_SUBJECT_SIZE];
    size_t leases;
    enum tl_offer offer;
    bool has_failed;
    bool has_news; // for its readers

    struct tl_reader_end *ends; // of its link, after those of ended streams that are still draining
    struct tl_cwnd window;
    int64_t held_up_ns; // when the network first kept it waiting since its queue was last empty, or 0
    int64_t mark_ns;
    uint64_t ring, reached; // for marks, which go on after the last link has ended
    bool has_ended;         // so they say that it ended there

    // The bag that is going out.
    struct tl_net_bag net_bag;
    struct tl_held_frames frames;
    size_t size, sent;
};

struct tl_export *tl_export_find(const struct tl_bridge *bridge, const char *address);
// NULL when out of memory.
struct tl_export *tl_export_new(struct tl_bridge *bridge, const char *address);
void tl_export_free(struct tl_bridge *bridge, struct tl_export *export);

// `add_source`, `cut_source` or `remove_source`.
int tl_export_take_message(struct tl_bridge *bridge, struct tl_message *message, struct tl_error *err);
// `ended`: passes on where the output's last ring ended, for readers that were away at the time.
void tl_export_take_end(struct tl_bridge *bridge, const json_t *body);
// No further bag of it leaves, nor the rest of one.
void tl_export_stop(struct tl_bridge *bridge, struct tl_export *export);

// Whether it has yet to send the last bags of a stream that has ended.
bool tl_export_is_draining(const struct tl_export *export);

// Sends one packet. False when it has none, or may not.
bool tl_export_send(struct tl_bridge *bridge, struct tl_export *export);
void tl_export_tick(struct tl_bridge *bridge, struct tl_export *export, int64_t now_ns);
