// What the files that handle frames share.
#pragma once

#include "native.h"

struct frame {
    PyObject ob_base;
    struct tl_frame *handle;
    PyObject *owner;      // the harness or connection that holds it, or NULL
    PyObject *color_info; // or NULL
    int64_t timestamp_ns;
    Py_ssize_t shape[3], strides[3]; // as RGBA
};

// frame.c

// The frame with that ID, as an object of `type`. Borrows `color_info`, which may be NULL or None. With TL_NO_TIME it
// has the frame's own timestamp.
PyObject *tl_py_open_frame(PyObject *type, const char *surface_id, size_t size, int64_t timestamp_ns,
                           PyObject *color_info);

// A new RGBA frame with the size, timestamp and colour of `model`, whose pixels hold leftovers.
struct frame *tl_py_frame_like(struct frame *model);
// The memory of an array, as a frame of the base type: one that a bag names, or a new one.
struct frame *tl_py_open_memory(const char *surface_id);
struct frame *tl_py_new_memory(size_t size, bool is_zeroed);

// pixels.c

int tl_py_add_pixels_type(PyObject *module);
// Parses a format's name, for `O&`.
int tl_py_format(PyObject *name, void *format);
// As tl_frame_view, but raises.
int tl_py_view(struct frame *frame, enum tl_format format, struct tl_image *view);
// A numpy array over that view, which becomes read-only when the frame is sent.
PyObject *tl_py_array_in(struct frame *frame, enum tl_format format, PyObject *shape, PyObject *dtype, size_t offset);
// The frame, borrowed, if `owner` is the last `base` of a shared array. Else NULL, with no exception.
struct tl_frame *tl_py_shared_memory(PyObject *owner, const uint8_t **start);

int tl_py_frame_get_buffer(PyObject *self, Py_buffer *view, int flags);
PyObject *tl_py_frame_bytes(PyObject *self, PyObject *name);
PyObject *tl_py_frame_array(PyObject *self, PyObject *args);
PyObject *tl_py_frame_fill_tensor(PyObject *self, PyObject *args);
PyObject *tl_py_frame_placement(PyObject *self, PyObject *tuple);

// video_bag.c

int tl_py_make_video_keys(void);
PyObject *tl_py_frame_from_bag(PyObject *type, PyObject *mapping);
PyObject *tl_py_frame_to_bag(PyObject *self, PyObject *unused);
