// What an output has lately sent. A ring still has its last bags, and the frames of the last few, so this waits for
// none.
#pragma once

#include "client/inspect/probe.h"
#include "client/inspect/summary.h"

#define TL_FIELDS_SAMPLED 16

struct tl_content {
    struct tl_content *next;
    char channel[TL_ADDRESS_SIZE];
    uint64_t ring, next_bag, next_picture;
    int bags, error_bags;      // the latter have text under the key `error`
    int64_t first_ns, last_ns; // when the first and the last of them were written

    struct tl_sampled_stamps {
        int64_t first_ns, last_ns;
        int backwards;
        int64_t least_age_ns; // in size, as the bag was written
    } stamps;

    // Set when each of its last bags was larger than the one before.
    struct tl_sampled_growth {
        size_t from, to;
        int64_t span_ns;
    } growth;

    // The gaps between its last bags.
    struct tl_sampled_gaps {
        int64_t usual_ns, longest_ns;
        int64_t most_ns; // six in seven are no longer
        int long_ones;   // of ten times the usual, and half a second
    } gaps;

    struct tl_sampled_pictures {
        int count, changes;
        int black, white, transparent; // how many were
        int colours;                   // in the last, up to 32
        bool is_gray, is_depth;
        uint64_t hash;
        int64_t first_ns, last_ns;
        bool is_one_frame; // the last bags all name the same one, and earlier bags each had their own
    } pictures;

    struct tl_sampled_audio {
        int blocks, rate;
        double seconds; // of all those blocks
        struct tl_numbers values;
        int malformed;
        char problem[200];
    } audio;

    // Each float, array or list of them, by its path in the bag.
    struct tl_sampled_field {
        char path[64];
        bool has_changed;
        int bags, bad_bags; // a bad one is mostly NaN, all infinite, or astronomical
        struct tl_numbers last, last_bad;
        int changes, repeats; // in a row: up to the last change, and since
        int64_t changed_ns;
    } fields[TL_FIELDS_SAMPLED];
};

// Set `probe`, and zero the rest. It must not move.
struct tl_content_sampler {
    struct tl_probe probe;
    struct tl_content *samples;
};

// Adds what is new on that output to its sample. Returns 0 also when the output has gone, or TL_CANCELLED.
int tl_sampler_look(struct tl_content_sampler *sampler, const char *channel, struct tl_error *err);
// An empty one for an output that was not looked at.
const struct tl_content *tl_sampler_find(const struct tl_content_sampler *sampler, const char *channel);
void tl_sampler_close(struct tl_content_sampler *sampler);
