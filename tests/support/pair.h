// A rig with one link, and both of its ends in the test's own thread.
#pragma once

#include "rig.h"

struct pair {
    struct rig rig;
    struct tl_link *link;
    struct sender sender;
    struct receiver receiver;
};

static inline void pair_open(struct pair *pair, uint32_t capacity, bool lossless)
{
    rig_open(&pair->rig, capacity, 3);
    pair->link = rig_link(&pair->rig, capacity, lossless);
    sender_open(&pair->sender, &pair->rig);
    receiver_open(&pair->receiver, &pair->rig, 0);
}

static inline void pair_close(struct pair *pair)
{
    receiver_close(&pair->receiver);
    sender_close(&pair->sender);
    rig_require_no_frame_is_left(&pair->rig);
    rig_close(&pair->rig);
}

#define AUTO_PAIR __attribute__((cleanup(pair_close)))
