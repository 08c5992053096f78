// The whole of the terminal on stdout, showing text that may be longer than it is. The terminal is given back as it was
// found, also for as long as the command is suspended or in the background.
#pragma once

#include <termios.h>

#include <tatolab/error.h>

#include "base/buffer.h"

struct tl_screen {
    int events_fd; // call tl_screen_take_events when this is readable
    int signals_fd;
    bool is_entered;
    struct termios saved;
    int first_line, page_lines;
};

// Of the terminal on stdout; 0 when that is none.
int tl_terminal_width(void);

// Call it before any thread is started, since it blocks signals. Nothing changes on the terminal until the first show.
int tl_screen_open(struct tl_screen *screen, struct tl_error *err);
void tl_screen_close(struct tl_screen *screen);

// Acts on keys, a resize or Ctrl-Z; show the text again afterwards. False when the user wants to leave.
bool tl_screen_take_events(struct tl_screen *screen);

// Each line of `text` ends with a line break and fits the width. `status` is ASCII, and begins the bottom line.
// False when the terminal has gone.
bool tl_screen_show(struct tl_screen *screen, const char *text, const char *status);
