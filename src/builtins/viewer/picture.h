// The latest frame, and its JPEG. The first client to ask for a frame encodes it, on its own thread, and the others
// share the result. So nothing is encoded while no one watches, and a client that is slow holds only one JPEG. Any
// thread.
#pragma once

#include <libavcodec/avcodec.h>

#include <tatolab/tatolab.h>

struct tl_picture {
    int64_t number; // rises with each frame, also from one process to the next; 0 before the first
    int64_t timestamp_ns;
    int64_t taken_ns; // the timestamp if that is on our clock, else the arrival
    AVPacket *jpeg;   // the caller's to free; NULL when none was asked for
};

struct tl_pictures;

// NULL on failure.
struct tl_pictures *tl_pictures_new(struct tl_context *ctx, struct tl_error *err);
// Accepts NULL.
void tl_pictures_free(struct tl_pictures *self);

// Takes the reference.
void tl_pictures_put(struct tl_pictures *self, struct tl_frame *frame, int64_t timestamp_ns);

// Ends every wait, now and later.
void tl_pictures_end(struct tl_pictures *self);

// Waits for a frame that is not number `seen`, but not for longer than `timeout_ns`. Describes the latest frame,
// with no JPEG. False once they have ended.
bool tl_pictures_wait(struct tl_pictures *self, int64_t seen, int64_t timeout_ns, struct tl_picture *picture);

// The latest frame with its JPEG, once there has been one.
int tl_pictures_get(struct tl_pictures *self, struct tl_picture *picture, struct tl_error *err);
