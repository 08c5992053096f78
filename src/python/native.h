// The extension tatolab._native. host.c runs the node loop with Python hooks, and harness.c its steps in a test. The
// other files wrap ports, bags, frames and effects. Everything here needs the GIL, which also guards every static
// variable. A function that returns NULL or -1 has set a Python exception.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "../node/sdk.h"

// Headers after 3.11 define these without a new reference, which aborts 3.11.
#undef Py_RETURN_NONE
#undef Py_RETURN_TRUE
#undef Py_RETURN_FALSE

static inline void tl_py_drop(PyObject **object)
{
    Py_XDECREF(*object);
}

// A reference that is given up at the end of its scope.
#define TL_OWNED __attribute__((cleanup(tl_py_drop), unused))

#define TL_METHOD(function) ((PyCFunction)(void (*)(void))(function))
#define TL_FAST (METH_FASTCALL | METH_KEYWORDS)

// exit.c

// Python's own exit can wait for ever. This starts a C thread, which needs no GIL to cut that short.
void tl_py_limit_exit_time(int status);

// stacks.c

// From now on, answers the runtime's requests for the stacks of this process.
int tl_py_serve_stacks(void);

// support.c

// Raises `kind` with the error's message. Returns NULL.
PyObject *tl_py_raise(PyObject *kind, const struct tl_error *err);
// Raises TypeError: "`what` must be `expected`, not <its type>". Returns NULL.
PyObject *tl_py_wrong_type(const char *what, const char *expected, PyObject *given);
// A str as UTF-8 bytes, with escapes for what UTF-8 cannot hold.
PyObject *tl_py_encode(PyObject *text);
// Clears the pending exception and returns it, with its traceback.
PyObject *tl_py_take_exception(void);
// None, and NULL, give TL_NO_TIME.
int tl_py_timestamp(PyObject *given, int64_t *timestamp_ns);
// Makes a type and adds it to the module, which keeps it alive.
PyTypeObject *tl_py_add_type(PyObject *module, PyType_Spec *spec);

struct tl_py_signature {
    const char *function;
    const char *names[4]; // ends with NULL
    Py_ssize_t required;
    Py_ssize_t positional;
};

// Sorts a fast call's arguments into `values`, which starts zeroed. The references are borrowed.
int tl_py_parse(const struct tl_py_signature *signature, PyObject *const *args, Py_ssize_t count, PyObject *keywords,
                PyObject **values);

// An empty bag that is the caller's alone until it is given back, whatever Python code runs meanwhile.
struct tl_bag tl_py_borrow_bag(void);
void tl_py_return_bag(struct tl_bag *bag);

// pack.c, unpack.c

// Fills an empty bag with a mapping. One that is too big is no error here: the bag is left `overflowed`. With
// `spilled`, arrays that do not fit go to shared memory, which it then holds: the caller drops it once the bag is sent.
int tl_py_pack_bag(struct tl_bag *bag, PyObject *mapping, PyObject **spilled);
// Appends a dict that no other code can reach, with its repr for each value that cannot be packed.
int tl_py_pack_attrs(struct tl_bag *bag, PyObject *attrs);
PyObject *tl_py_unpack_bag(struct tl_cursor cursor);
// The value under one of a bag's top-level keys.
PyObject *tl_py_unpack_member(struct tl_cursor cursor);

// arrays.c

enum tl_py_numpy_kind {
    TL_PY_NOT_NUMPY,
    TL_PY_NUMPY_SCALAR,
    TL_PY_NUMPY_ARRAY,
};

// The shared memory that takes the arrays of a bag that has no room for them.
struct tl_py_spill {
    PyObject *blocks; // a list
    struct tl_frame *last;
    size_t used; // of that
};

// Never imports numpy, and never fails.
enum tl_py_numpy_kind tl_py_numpy_kind(PyObject *value);
// These import numpy. The references are borrowed.
PyObject *tl_py_numpy(void);
PyObject *tl_py_array_type(void);
// The bool, int or float that a numpy scalar stands for; None when it is something else.
PyObject *tl_py_plain_scalar(PyObject *scalar);
// Returns 1, with no exception, for an array that a bag cannot hold. With `spilled`, it is copied to shared memory.
int tl_py_pack_array(struct tl_bag *bag, PyObject *value, struct tl_py_spill *spilled);
PyObject *tl_py_unpack_array(const struct tl_array_preface *preface, const struct tl_array *array);

// frame.c

int tl_py_add_frame_type(PyObject *module);
bool tl_py_is_frame(PyObject *value);
// If `err` is that the node holds too many frames, collects garbage. Returns whether that let any go.
bool tl_py_make_room(const struct tl_error *err);

// video_bag.c

// The class whose own `from_bag` this is, borrowed from it. NULL, with no exception, for any other function.
PyObject *tl_py_frame_type_built_by(PyObject *builder);
// As that class's `from_bag`, for a packed bag.
PyObject *tl_py_unpack_frame(PyObject *type, struct tl_cursor cursor);
// Appends a frame's bag. Returns its `color_info`, borrowed, which the caller appends; NULL when it has none.
PyObject *tl_py_start_video_bag(struct tl_bag *bag, PyObject *self);
// The time that a frame, or a video bag, gives itself. Else TL_NO_TIME.
int64_t tl_py_video_timestamp(PyObject *sent, const struct tl_bag *packed);

// postponed.c

// Keeps the pending exception for the input's next read, and clears it.
void tl_py_postpone(struct tl_input *input);
bool tl_py_has_postponed(struct tl_input *input);
// Raises what was kept for the input, if anything.
int tl_py_raise_postponed(struct tl_input *input);
// Raises one of those that are still kept, unless an exception is pending, and prints the others.
int tl_py_flush_postponed(void);

// writable_pixels.c

// Notes a writable array that keeps `frame` alive.
int tl_py_lend_pixels(struct tl_frame *frame, PyObject *array);
// Makes the noted arrays of frames that have been sent read-only.
int tl_py_seal_sent_pixels(void);

// effect.c

int tl_py_add_effect_type(PyObject *module);

// playback.c

extern PyMethodDef tl_py_playback_functions[];
// Points `bag` at the bytes of `packed`, once they have proved to be one. It owns nothing, and must not be changed.
int tl_py_view_packed(PyObject *packed, struct tl_bag *bag);

// recorded.c

extern PyMethodDef tl_py_recorded_functions[];

// ports.c

int tl_py_add_port_types(PyObject *module);
// The port of that name. `self` is the node's Inputs, or its Outputs.
struct tl_input *tl_py_input(PyObject *self, PyObject *name);
struct tl_output *tl_py_output(PyObject *self, PyObject *name);
// The node that they belong to.
struct tl_context *tl_py_ports_node(PyObject *self);
// Its harness, borrowed. NULL, with no exception, in a stream.
PyObject *tl_py_ports_harness(PyObject *self);

// harness.c

int tl_py_add_harness_type(PyObject *module);
// The harness whose node this thread works for, borrowed. NULL, with no exception, when there is none.
PyObject *tl_py_harness(void);
struct tl_context *tl_py_harness_node(PyObject *self);
// Raises once its node has ended.
int tl_py_harness_check_open(PyObject *self);
// Lets the test take what was written, so that no output ever fills.
int tl_py_harness_note_write(PyObject *self);

// guest.c

int tl_py_add_guest_type(PyObject *module);
// The connection whose frames an outside program last used, owned. NULL when there is none.
extern PyObject *tl_py_guest;
struct tl_context *tl_py_guest_context(PyObject *guest);

// arrivals.c: methods of ctx.inputs.

PyObject *tl_py_read_arrivals(PyObject *self, PyObject *args);
PyObject *tl_py_sent_from(PyObject *self, PyObject *args);

// inputs.c, outputs.c

// The next bag, built `into` that class unless it is None; or None. Sets `timestamp_ns` for a bag.
PyObject *tl_py_read(struct tl_input *input, PyObject *into, int64_t *timestamp_ns);
extern PyMethodDef tl_py_input_methods[], tl_py_output_methods[];

// tasks.c

// Methods of ctx.outputs, which knows its node whichever thread calls.
PyObject *tl_py_begin_task(PyObject *self, PyObject *is_call);
PyObject *tl_py_end_task(PyObject *self, PyObject *args);
PyObject *tl_py_set_concurrency(PyObject *self, PyObject *args);
PyObject *tl_py_is_in_process(PyObject *self, PyObject *unused);
PyObject *tl_py_kill_ns(PyObject *self, PyObject *unused);
extern PyMethodDef tl_py_task_functions[];
// Gives the ID of the task that Python is running. NULL in a node that has had none.
extern PyObject *tl_py_task_getter;
// Tells libtatolab of that task. An event loop's thread changes task at every `await`, so each use of the node asks.
int tl_py_enter_task(void);

// host.c

extern PyMethodDef tl_py_host_functions[];
// The running node. NULL, with no exception, outside a node and in the child of a fork.
extern struct tl_context *tl_py_node;
// As tl_py_node, but raises. In a test it is the node of this thread's harness, or else the test's own context. In an
// outside program it is tl_py_guest's.
struct tl_context *tl_py_context(void);
