// What a Python node's call has read, for `repro`. It is copied here because a ring may overwrite a bag while a slow
// call still works on it, and it is in shared memory so that it outlasts a crash.
//
// Two captures follow the node's page in its memfd. The call under way uses one. When it fails, the page's
// `failed_calls` advances, so that the next calls use the other. That count is also the seqlock for a reader.
#pragma once

#include <tatolab/bag.h>

#include "base/util.h"
#include "shm/node_page.h"

// Each is followed by the bag's bytes, with no padding.
struct tl_captured_bag {
    int64_t timestamp_ns;
    uint32_t size;
    uint32_t input;
};

#define TL_CAPTURE_SIZE (17 * TL_MIB)
#define TL_CAPTURES_AT (64 * TL_KIB)
#define TL_NODE_MEMORY_SIZE (TL_CAPTURES_AT + 2 * TL_CAPTURE_SIZE)

struct tl_capture {
    _Atomic uint32_t size;
    _Atomic uint32_t left_out; // bags that did not fit
    // Once the call has failed.
    _Atomic int64_t failed_ns;
    char reason[1024];
    unsigned char bags[TL_CAPTURE_SIZE - 1040];
};

_Static_assert(sizeof(struct tl_capture) == TL_CAPTURE_SIZE, "each starts on a page");
_Static_assert(sizeof(struct tl_node_page) <= TL_CAPTURES_AT, "the page must fit");

// Steps over the next bag of a copy, which may have been scribbled on. False at its end.
static inline bool tl_capture_next(struct tl_cursor *cursor, struct tl_captured_bag *about, struct tl_bag *bag)
{
    if ((size_t)(cursor->end - cursor->at) < sizeof *about)
        return false;
    memcpy(about, cursor->at, sizeof *about);
    cursor->at += sizeof *about;
    if (about->size > (size_t)(cursor->end - cursor->at))
        return false;
    *bag = (struct tl_bag){.data = (unsigned char *)cursor->at, .size = about->size};
    cursor->at += about->size;
    return true;
}
