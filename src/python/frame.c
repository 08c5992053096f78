// The base of VideoFrame: one reference to a frame. Its pixels leave through the buffer protocol, so every array made
// from it holds the object, and with it the frame.
#include "frame.h"

#include <string.h>

#define MIB ((size_t)1024 * 1024)

static PyTypeObject *frame_type;

static size_t size_of(const struct frame *frame)
{
    return (size_t)(frame->shape[0] * frame->strides[0]);
}

// Python's collector counts objects, not pixels, so frames in dead reference cycles could use up the node's allowance
// before it runs. This runs it each time another quarter of the allowance (256 frames or 1 GiB) is in use.
static const size_t collection_step = 256 * MIB;
static size_t weight_held, weight_after_collection;

static size_t weight_of(const struct frame *frame)
{
    if (!tl_py_node && !frame->harness)
        return 0; // a test's own, and it has no allowance
    return size_of(frame) > 4 * MIB ? size_of(frame) : 4 * MIB;
}

static void collect_if_heavy(void)
{
    if (weight_held < weight_after_collection + collection_step)
        return;
    PyGC_Collect();
    weight_after_collection = weight_held;
}

bool tl_py_make_room(const struct tl_error *err)
{
    if (tl_error_code(err) != TL_ERR_FRAME_LIMIT)
        return false;
    size_t before = weight_held;
    int was_enabled = PyGC_Enable();
    PyGC_Collect();
    if (!was_enabled)
        PyGC_Disable();
    return weight_held < before;
}

// Takes `handle`.
static struct frame *wrap(PyObject *type, struct tl_frame *handle)
{
    collect_if_heavy();
    struct frame *frame = (struct frame *)PyType_GenericAlloc((PyTypeObject *)type, 0);
    if (!frame) {
        tl_frame_release(handle);
        return NULL;
    }
    const struct tl_frame_info *info = tl_frame_info(handle);
    frame->handle = handle;
    frame->harness = Py_XNewRef(tl_py_harness());
    frame->timestamp_ns = info->timestamp_ns;
    frame->shape[0] = info->height;
    frame->shape[1] = info->width;
    frame->shape[2] = 4;
    frame->strides[0] = (Py_ssize_t)info->width * 4;
    frame->strides[1] = 4;
    frame->strides[2] = 1;
    weight_held += weight_of(frame);
    return frame;
}

static void frame_dealloc(PyObject *self)
{
    struct frame *frame = (struct frame *)self;
    PyTypeObject *type = Py_TYPE(self);
    weight_held -= weight_of(frame);
    if (weight_after_collection > weight_held)
        weight_after_collection = weight_held;
    tl_frame_release(frame->handle);
    Py_XDECREF(frame->harness);
    Py_XDECREF(frame->color_info);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}

static PyObject *frame_construct(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    (void)type, (void)args, (void)keywords;
    return PyErr_Format(PyExc_TypeError, "a VideoFrame comes from ctx.new_frame, ctx.copy_frame, "
                                         "VideoFrame.from_bag or ctx.inputs.read(port, into=VideoFrame)");
}

static struct frame *make_uninitialized(PyObject *type, Py_ssize_t width, Py_ssize_t height, int64_t timestamp_ns)
{
    struct tl_error err;
    struct tl_context *ctx = tl_py_context();
    if (!ctx)
        return NULL;
    struct tl_frame *handle = tl_frame_new(ctx, (uint32_t)width, (uint32_t)height, timestamp_ns, &err);
    if (!handle && tl_py_make_room(&err))
        handle = tl_frame_new(ctx, (uint32_t)width, (uint32_t)height, timestamp_ns, &err);
    if (!handle)
        return (struct frame *)tl_py_raise(PyExc_RuntimeError, &err);
    return wrap(type, handle);
}

struct frame *tl_py_frame_like(struct frame *model)
{
    PyObject *type = (PyObject *)Py_TYPE((PyObject *)model);
    struct frame *frame = make_uninitialized(type, model->shape[1], model->shape[0], model->timestamp_ns);
    if (frame)
        frame->color_info = Py_XNewRef(model->color_info);
    return frame;
}

// A new frame that holds `pixels`, or zeros when that is NULL.
static struct frame *make(PyObject *type, Py_ssize_t width, Py_ssize_t height, int64_t timestamp_ns,
                          const uint8_t *pixels)
{
    struct frame *frame = make_uninitialized(type, width, height, timestamp_ns);
    if (!frame)
        return NULL;

    struct tl_frame *handle = frame->handle;
    PyThreadState *thread = size_of(frame) >= MIB ? PyEval_SaveThread() : NULL;
    if (pixels)
        memcpy(tl_frame_canvas(handle), pixels, size_of(frame));
    else
        memset(tl_frame_canvas(handle), 0, size_of(frame));
    if (thread)
        PyEval_RestoreThread(thread);
    return frame;
}

static PyObject *frame_blank(PyObject *type, PyObject *args)
{
    Py_ssize_t width, height;
    PyObject *timestamp;
    int64_t timestamp_ns;
    if (!PyArg_ParseTuple(args, "nnO", &width, &height, &timestamp) || tl_py_timestamp(timestamp, &timestamp_ns) < 0)
        return NULL;
    if (width < 1 || height < 1 || (size_t)width > TL_FRAME_MAX_BYTES / 4 / (size_t)height)
        return PyErr_Format(PyExc_ValueError, "cannot make a frame of %zdx%zd: one is at least 1x1 and at most %zu MiB",
                            width, height, TL_FRAME_MAX_BYTES / MIB);
    return (PyObject *)make(type, width, height, timestamp_ns, NULL);
}

static const uint8_t *pixels_of(struct frame *frame)
{
    struct tl_error err;
    if (!tl_py_context())
        return NULL;
    const uint8_t *pixels = tl_frame_pixels(frame->handle, &err);
    if (!pixels)
        tl_py_raise(PyExc_RuntimeError, &err);
    return pixels;
}

static PyObject *frame_copy(PyObject *type, PyObject *original)
{
    if (!tl_py_is_frame(original))
        return tl_py_wrong_type("the frame to copy", "a VideoFrame", original);
    struct frame *source = (struct frame *)original;
    const uint8_t *pixels = pixels_of(source);
    struct frame *copy = pixels ? make(type, source->shape[1], source->shape[0], source->timestamp_ns, pixels) : NULL;
    if (copy)
        copy->color_info = Py_XNewRef(source->color_info);
    return (PyObject *)copy;
}

PyObject *tl_py_open_frame(PyObject *type, const char *surface_id, size_t size, int64_t timestamp_ns,
                           PyObject *color_info)
{
    struct tl_error err;
    struct tl_context *ctx = tl_py_context();
    if (!ctx)
        return NULL;
    struct tl_frame *handle = tl_frame_open(ctx, surface_id, size, &err);
    if (!handle && tl_py_make_room(&err))
        handle = tl_frame_open(ctx, surface_id, size, &err);
    if (!handle)
        return tl_py_raise(PyExc_RuntimeError, &err);
    struct frame *frame = wrap(type, handle);
    if (!frame)
        return NULL;

    if (timestamp_ns != TL_NO_TIME)
        frame->timestamp_ns = timestamp_ns;
    frame->color_info = color_info == Py_None ? NULL : Py_XNewRef(color_info);
    return (PyObject *)frame;
}

static PyObject *get_surface_id(PyObject *self, void *unused)
{
    (void)unused;
    return PyUnicode_FromString(tl_frame_info(((struct frame *)self)->handle)->surface_id);
}

static PyObject *get_width(PyObject *self, void *unused)
{
    (void)unused;
    return PyLong_FromSsize_t(((struct frame *)self)->shape[1]);
}

static PyObject *get_height(PyObject *self, void *unused)
{
    (void)unused;
    return PyLong_FromSsize_t(((struct frame *)self)->shape[0]);
}

static PyObject *get_timestamp(PyObject *self, void *unused)
{
    (void)unused;
    return PyLong_FromLongLong(((struct frame *)self)->timestamp_ns);
}

static PyObject *get_color_info(PyObject *self, void *unused)
{
    (void)unused;
    PyObject *color_info = ((struct frame *)self)->color_info;
    return Py_NewRef(color_info ? color_info : Py_None);
}

static int frame_get_buffer(PyObject *self, Py_buffer *view, int flags)
{
    struct frame *frame = (struct frame *)self;
    view->obj = NULL;
    const uint8_t *pixels = pixels_of(frame);
    if (!pixels)
        return -1;
    uint8_t *writable = tl_frame_canvas(frame->handle);
    if (PyBuffer_FillInfo(view, self, writable ? writable : (void *)pixels, (Py_ssize_t)size_of(frame), !writable,
                          flags) < 0)
        return -1;
    if (flags & PyBUF_ND) {
        view->ndim = 3;
        view->shape = frame->shape;
        view->strides = view->strides ? frame->strides : NULL;
    }
    return 0;
}

static PyObject *frame_array(PyObject *self, PyObject *unused)
{
    (void)unused;
    // Through a memoryview, since numpy would hide a failure to get the buffer and make an array of one object.
    PyObject *numpy = tl_py_numpy();
    TL_OWNED PyObject *view = numpy ? PyMemoryView_FromObject(self) : NULL;
    TL_OWNED PyObject *array = view ? PyObject_CallMethod(numpy, "asarray", "O", view) : NULL;
    struct tl_frame *handle = ((struct frame *)self)->handle;
    if (!array || (tl_frame_canvas(handle) && tl_py_lend_pixels(handle, array) < 0))
        return NULL;
    return Py_NewRef(array);
}

bool tl_py_is_frame(PyObject *value)
{
    return PyObject_TypeCheck(value, frame_type);
}

static PyMethodDef methods[] = {
    {"from_bag", tl_py_frame_from_bag, METH_O | METH_CLASS,
     "The frame that a video bag names. Other keys are ignored."},
    {"to_bag", tl_py_frame_to_bag, METH_NOARGS, "A new video bag that names this frame."},
    {"_blank", frame_blank, METH_VARARGS | METH_CLASS, NULL},
    {"_copy", frame_copy, METH_O | METH_CLASS, NULL},
    {"_array", frame_array, METH_NOARGS, NULL},
    {0},
};

static PyGetSetDef attributes[] = {
    {"surface_id", get_surface_id},  {"width", get_width},           {"height", get_height},
    {"timestamp_ns", get_timestamp}, {"color_info", get_color_info}, {0},
};

int tl_py_add_frame_type(PyObject *module)
{
    static PyType_Slot slots[] = {
        {Py_tp_new, frame_construct}, {Py_tp_dealloc, frame_dealloc},      {Py_tp_methods, methods},
        {Py_tp_getset, attributes},   {Py_bf_getbuffer, frame_get_buffer}, {0},
    };
    static PyType_Spec spec = {
        .name = "tatolab._native.Frame",
        .basicsize = sizeof(struct frame),
        .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE,
        .slots = slots,
    };
    return tl_py_make_video_keys() == 0 && (frame_type = tl_py_add_type(module, &spec)) ? 0 : -1;
}
