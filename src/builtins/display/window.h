// A desktop window that shows one picture. Main thread only.
#pragma once

#include <tatolab/tatolab.h>

struct tl_window;

enum tl_scaling {
    TL_SCALING_FIT,
    TL_SCALING_FILL,
    TL_SCALING_STRETCH,
};

struct tl_window_params {
    const char *title;
    int width, height;
    enum tl_scaling scaling;
};

// Fails, with the reason, when there is no display that a person could see. Else call tl_display_disconnect.
int tl_display_connect(struct tl_error *err);
void tl_display_disconnect(void);

// Needs the display. Returns NULL and fills `err` on failure.
struct tl_window *tl_window_open(const struct tl_window_params *params, struct tl_error *err);
// Accepts NULL.
void tl_window_close(struct tl_window *window);

// A descriptor that is readable when tl_window_update has work, or -1 when that has to be polled.
int tl_window_fd(const struct tl_window *window);

// Copies the frame's pixels, for the next update to show.
int tl_window_set_picture(struct tl_window *window, struct tl_frame *frame, struct tl_error *err);

// Handles the window's events, and paints it if need be.
int tl_window_update(struct tl_window *window, struct tl_error *err);

// Whether the user has asked to close it.
bool tl_window_is_dismissed(const struct tl_window *window);
