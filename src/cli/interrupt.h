// Asking a command to end: SIGINT, SIGTERM or SIGHUP, or a closed stdout. A second signal ends the process at once.
#pragma once

#include <stdbool.h>

#include <tatolab/error.h>

// Returns a descriptor that is readable from the first signal on, or -1. With `watch_stdout` also from when nothing
// reads stdout any longer. Call it once.
int tl_interrupt_open(bool watch_stdout, struct tl_error *err);

// The signal that came, or 0.
int tl_interrupt_signal(void);

// Dies of that signal, as shells expect of a command that did not finish. Returns if none came.
void tl_interrupt_pass_on(void);
