// A node is a class of hooks, run in a process of its own by tl_node_main.
#ifndef TATOLAB_NODE_H
#define TATOLAB_NODE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "api.h"
#include "error.h"

// A running node, which the library owns until the process ends. Any thread may call the functions that take it, unless
// they say otherwise; the child of a fork may not.
struct tl_context;

enum tl_execution {
    TL_EXECUTION_DEFAULT, // reactive with an input, else continuous
    TL_REACTIVE,          // `process` runs when a bag arrives, and again while bags are queued and it read one
    TL_CONTINUOUS,        // `process` runs every interval; back to back at 0
    TL_MANUAL,            // `process` runs only for tl_call_at and tl_watch_fd
};

enum tl_delivery {
    TL_ORDERED,  // a queue; when it is full the oldest bag is dropped
    TL_NEWEST,   // only the latest bag
    TL_LOSSLESS, // a queue; when it is full the writer waits
};

struct tl_port {
    const char *name;
    const char *help;
    enum tl_delivery delivery; // inputs only
    uint32_t capacity;         // inputs only; 0 is the profile's default
};

enum tl_config_type {
    TL_CONFIG_TEXT,
    TL_CONFIG_INT,
    TL_CONFIG_FLOAT,
    TL_CONFIG_BOOL,
};

struct tl_config_field {
    const char *name;
    const char *help;
    enum tl_config_type type;
    bool required;
    const char *fallback;       // the default as a user would type it: "30", "true", "bars". NULL for none.
    const char *const *choices; // for text; ends with NULL
    double min, max;            // for numbers; give both, or neither
};

// `self` is the node's state, which the library allocates, zeroes and owns. `err` is never NULL. Returns 0 or -1.
typedef int (*tl_hook)(struct tl_context *ctx, void *self, struct tl_error *err);

// Lists end with a zeroed entry and may be NULL, as may every hook. Hooks run one at a time, on the main thread.
struct tl_node_class {
    const char *name;
    const char *help;
    enum tl_execution execution;
    int64_t interval_ns;
    const struct tl_port *inputs;
    const struct tl_port *outputs;
    const struct tl_config_field *config;
    size_t state_size; // the state is aligned as by malloc

    // Runs while the stream loads, in the project folder, in a process of its own. A failure refuses the whole load.
    // Its context has only the config, tl_check_is_linked and tl_declare_unpaced.
    tl_hook check;
    tl_hook setup;    // a failure puts the node in Error, and it is started again
    tl_hook start;    // once every node of the stream is set up; fails like `setup`
    tl_hook process;  // a failure is logged and counted, and the node goes on
    tl_hook stop;     // after `start` passed; may still write
    tl_hook teardown; // after `setup` passed
};

// Call tl_node_main instead.
TL_API int tl_node_main_versioned(int api_version, int argc, char **argv, const struct tl_node_class *const *classes);

// A node program's whole `main`: call it once, on the main thread. `classes` ends with NULL, and is borrowed with all
// that it points to until the process ends. Returns the exit status. The program's command lines:
//
//   PROGRAM --describe        prints every class as JSON
//   PROGRAM --check [CLASS]   checks the JSON config on stdin; a further word lists the linked ports, with commas
//   PROGRAM [CLASS]           runs as a node, under the runtime; the first class by default
static inline int tl_node_main(int argc, char **argv, const struct tl_node_class *const *classes)
{
    return tl_node_main_versioned(TL_API_VERSION, argc, argv, classes);
}

// The config, defaults filled in. A field with no value gives NULL, 0 or false. The context owns the text, as it does
// the node's ID and name.
TL_API bool tl_config_has(const struct tl_context *ctx, const char *name);
TL_API const char *tl_config_text(const struct tl_context *ctx, const char *name);
TL_API int64_t tl_config_int(const struct tl_context *ctx, const char *name);
TL_API double tl_config_float(const struct tl_context *ctx, const char *name);
TL_API bool tl_config_bool(const struct tl_context *ctx, const char *name);

// From `setup`: the node takes changes to `fields` from `tatolab set` while it runs. A change to any other restarts it.
// `fields` ends with NULL and is borrowed for good; NULL is all of them. `hook` runs on the main thread between two
// calls of `process`, and sees the new config. If it fails, `set` gives its error and the old config stays. A changed
// field's old text is freed once the hook has passed. The class's `check` does not run.
TL_API void tl_on_config(struct tl_context *ctx, tl_hook hook, const char *const *fields);

TL_API const char *tl_node_id(const struct tl_context *ctx);
TL_API const char *tl_node_name(const struct tl_context *ctx);
// As it was when the node started. Empty in a test's harness.
TL_API const char *tl_node_stream_name(const struct tl_context *ctx);

// From `check`: this source runs as fast as its readers let it, so every link downstream of it becomes lossless.
TL_API void tl_declare_unpaced(struct tl_context *ctx);

// Replaces the class's interval. From a hook only.
TL_API void tl_set_interval(struct tl_context *ctx, int64_t interval_ns);
// Calls `process` at that time, in place of the next tick. From a hook only.
TL_API void tl_call_at(struct tl_context *ctx, int64_t time_ns);
// Also calls `process` while `fd` is readable. Borrows it until another, or -1, replaces it. From a hook only.
TL_API void tl_watch_fd(struct tl_context *ctx, int fd);

// Ends the node once the current hook returns: `stop` and `teardown` run, and it shows as Stopped.
TL_API void tl_finish(struct tl_context *ctx);
// Ends the node as tl_finish does, but in Error, so that it is restarted. Copies `err`, which must not be NULL.
TL_API void tl_abort(struct tl_context *ctx, const struct tl_error *err);
// Whether the node is about to end. A hook that may block for long polls this. A hook that delays the stop gets SIGURG,
// so that its system call fails with EINTR.
TL_API bool tl_is_ending(struct tl_context *ctx);

// Counts what a device or the network lost before it reached this node.
TL_API void tl_count_lost(struct tl_context *ctx, uint64_t count);

#endif
