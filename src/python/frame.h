// What the files that handle frames share.
#pragma once

#include "native.h"

struct frame {
    PyObject ob_base;
    struct tl_frame *handle;
    PyObject *harness;    // whose node holds it, or NULL
    PyObject *color_info; // or NULL
    int64_t timestamp_ns;
    Py_ssize_t shape[3], strides[3];
};

// frame.c

// The frame with that ID, as an object of `type`. Borrows `color_info`, which may be NULL or None. With TL_NO_TIME it
// has the frame's own timestamp.
PyObject *tl_py_open_frame(PyObject *type, const char *surface_id, size_t size, int64_t timestamp_ns,
                           PyObject *color_info);

// A new frame with the size, timestamp and colour of `model`, whose pixels hold leftovers.
struct frame *tl_py_frame_like(struct frame *model);

// video_bag.c

int tl_py_make_video_keys(void);
PyObject *tl_py_frame_from_bag(PyObject *type, PyObject *mapping);
PyObject *tl_py_frame_to_bag(PyObject *self, PyObject *unused);
