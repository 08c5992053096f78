// A desktop window that shows one frame. Main thread only.
#pragma once

#include <tatolab/tatolab.h>

struct tl_sdl_window;

enum tl_scaling {
    TL_SCALING_FIT,
    TL_SCALING_FILL,
    TL_SCALING_STRETCH,
};

struct tl_sdl_params {
    const char *title;
    int width, height;
    enum tl_scaling scaling;
};

// Fails, with the reason, when there is no display that a person could see. Else call tl_sdl_disconnect.
int tl_sdl_connect(struct tl_error *err);
void tl_sdl_disconnect(void);

// Needs the display. Returns NULL and fills `err` on failure.
struct tl_sdl_window *tl_sdl_open(const struct tl_sdl_params *params, struct tl_error *err);
// Accepts NULL.
void tl_sdl_close(struct tl_sdl_window *window);

// Takes a new title and scaling, which the next update shows. The size is left as the user has it.
void tl_sdl_restyle(struct tl_sdl_window *window, const struct tl_sdl_params *params);

// A descriptor that is readable when tl_sdl_update has work, or -1 when that has to be polled.
int tl_sdl_fd(const struct tl_sdl_window *window);

// Copies the frame's pixels, for the next update to show.
int tl_sdl_set_frame(struct tl_sdl_window *window, struct tl_frame *frame, struct tl_error *err);

// Handles the window's events, and paints it if need be.
int tl_sdl_update(struct tl_sdl_window *window, struct tl_error *err);

// Whether the user has asked to close it.
bool tl_sdl_is_closed(const struct tl_sdl_window *window);
