// The two things that `tatolab-bridge` does. Each returns the exit status.
#pragma once

// Carries bags between the runtime that started it and the joined server.
int tl_bridge_run(void);

// Reads the object of wire/joined.h on stdin, asks the server who is there, and prints the answer as JSON.
int tl_bridge_discover(void);
