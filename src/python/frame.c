// The base of VideoFrame: one reference to a frame. pixels.c gives its pixels.
#include "frame.h"

#include <string.h>

#define MIB ((size_t)1024 * 1024)

static PyTypeObject *frame_type;

static size_t size_of(const struct frame *frame)
{
    return tl_layout_size(tl_frame_layout(frame->handle), NULL);
}

// Python's collector counts objects, not pixels, so frames in dead reference cycles could use up the node's allowance
// before it runs. This runs it each time another quarter of the allowance (256 frames or 1 GiB) is in use.
static const size_t collection_step = 256 * MIB;
static size_t weight_held, weight_after_collection;

static size_t weight_of(const struct frame *frame)
{
    if (!tl_py_node && !frame->owner)
        return 0; // a test's own, and it has no allowance
    // An image may come to hold an RGBA view.
    bool is_image = tl_frame_layout(frame->handle)->format != TL_FORMAT_BYTES;
    size_t size = is_image ? (size_t)(frame->shape[0] * frame->strides[0]) : size_of(frame);
    return size > 4 * MIB ? size : 4 * MIB;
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
    frame->owner = Py_XNewRef(tl_py_node || tl_py_harness() ? tl_py_harness() : tl_py_guest);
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
    Py_XDECREF(frame->owner);
    Py_XDECREF(frame->color_info);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}

static PyObject *frame_construct(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    (void)type, (void)args, (void)keywords;
    return PyErr_Format(PyExc_TypeError, "a VideoFrame comes from ctx.new_frame, ctx.frame_from, ctx.copy_frame, "
                                         "VideoFrame.from_bag or ctx.inputs.read(port, into=VideoFrame)");
}

static struct frame *make_uninitialized(PyObject *type, const struct tl_layout *layout, int64_t timestamp_ns)
{
    struct tl_error err;
    if (!tl_layout_size(layout, &err))
        return (struct frame *)tl_py_raise(PyExc_ValueError, &err);
    struct tl_context *ctx = tl_py_context();
    if (!ctx)
        return NULL;
    struct tl_frame *handle = tl_frame_new_as(ctx, layout, timestamp_ns, &err);
    if (!handle && tl_py_make_room(&err))
        handle = tl_frame_new_as(ctx, layout, timestamp_ns, &err);
    if (!handle)
        return (struct frame *)tl_py_raise(PyExc_RuntimeError, &err);
    return wrap(type, handle);
}

struct frame *tl_py_frame_like(struct frame *model)
{
    const struct tl_frame_info *info = tl_frame_info(model->handle);
    struct tl_layout layout = {TL_FORMAT_RGBA, info->width, info->height};
    struct frame *frame = make_uninitialized((PyObject *)Py_TYPE((PyObject *)model), &layout, model->timestamp_ns);
    if (frame)
        frame->color_info = Py_XNewRef(model->color_info);
    return frame;
}

// A new frame that holds `source`, which has no gaps, or zeros when that has no pixels.
static struct frame *make(PyObject *type, const struct tl_layout *layout, int64_t timestamp_ns,
                          const struct tl_image *source)
{
    struct frame *frame = make_uninitialized(type, layout, timestamp_ns);
    if (!frame)
        return NULL;

    struct tl_error err;
    int status = 0;
    size_t size = size_of(frame);
    struct tl_image canvas = tl_image_at(layout, tl_frame_canvas(frame->handle));
    PyThreadState *thread = size >= MIB ? PyEval_SaveThread() : NULL;
    if (!source->planes[0])
        memset(canvas.planes[0], 0, size);
    else if (source->layout.format == layout->format)
        memcpy(canvas.planes[0], source->planes[0], size);
    else
        status = tl_image_convert(source, &canvas, &err);
    if (thread)
        PyEval_RestoreThread(thread);
    if (status == 0)
        return frame;
    Py_DECREF((PyObject *)frame);
    return (struct frame *)tl_py_raise(PyExc_RuntimeError, &err);
}

struct frame *tl_py_new_memory(size_t size, bool is_zeroed)
{
    struct tl_layout layout = {TL_FORMAT_BYTES, (uint32_t)size, 1};
    return is_zeroed ? make((PyObject *)frame_type, &layout, TL_NO_TIME, &(struct tl_image){0})
                     : make_uninitialized((PyObject *)frame_type, &layout, TL_NO_TIME);
}

static int parse_yuv(PyObject *yuv, struct tl_layout *layout)
{
    int matrix = 0, is_full_range = 0, is_chroma_centered = 0;
    if (!PyArg_ParseTuple(yuv, "ipp", &matrix, &is_full_range, &is_chroma_centered))
        return -1;
    layout->matrix = (enum tl_matrix)matrix;
    layout->is_full_range = is_full_range;
    layout->is_chroma_centered = is_chroma_centered;
    return 0;
}

static PyObject *frame_make(PyObject *type, PyObject *args)
{
    enum tl_format format;
    unsigned width, height;
    PyObject *timestamp, *data = Py_None, *yuv = Py_None, *data_format = NULL;
    int64_t timestamp_ns;
    if (!PyArg_ParseTuple(args, "O&IIO|OOO", tl_py_format, &format, &width, &height, &timestamp, &data, &yuv,
                          &data_format) ||
        tl_py_timestamp(timestamp, &timestamp_ns) < 0)
        return NULL;
    struct tl_layout layout = tl_layout_of(format, width, height);
    if (yuv != Py_None && parse_yuv(yuv, &layout) < 0)
        return NULL;

    struct tl_layout given = layout;
    Py_buffer view = {0};
    if ((data_format && !tl_py_format(data_format, &given.format)) ||
        (data != Py_None && PyObject_GetBuffer(data, &view, PyBUF_SIMPLE) < 0))
        return NULL;
    struct tl_image source = tl_image_at(&given, view.buf);
    PyObject *frame = view.obj && (size_t)view.len != tl_layout_size(&given, NULL)
                          ? PyErr_Format(PyExc_ValueError, "%zd bytes are no %ux%u frame", view.len, width, height)
                          : (PyObject *)make(type, &layout, timestamp_ns, &source);
    PyBuffer_Release(&view);
    return frame;
}

static PyObject *frame_copy(PyObject *type, PyObject *args)
{
    PyObject *original;
    enum tl_format format;
    if (!PyArg_ParseTuple(args, "OO&", &original, tl_py_format, &format))
        return NULL;
    if (!tl_py_is_frame(original))
        return tl_py_wrong_type("the frame to copy", "a VideoFrame", original);
    struct frame *source = (struct frame *)original;
    struct tl_image own;
    if (tl_py_view(source, tl_frame_layout(source->handle)->format, &own) < 0)
        return NULL;
    struct tl_layout layout = tl_layout_as(&own.layout, format);
    struct frame *copy = make(type, &layout, source->timestamp_ns, &own);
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

struct frame *tl_py_open_memory(const char *surface_id)
{
    return (struct frame *)tl_py_open_frame((PyObject *)frame_type, surface_id, strlen(surface_id), TL_NO_TIME, NULL);
}

static PyObject *get_format(PyObject *self, void *unused)
{
    (void)unused;
    return PyUnicode_FromString(tl_format_name(tl_frame_layout(((struct frame *)self)->handle)->format));
}

static PyObject *get_yuv(PyObject *self, void *unused)
{
    (void)unused;
    const struct tl_layout *layout = tl_frame_layout(((struct frame *)self)->handle);
    if (!tl_format_is_yuv(layout->format))
        return Py_NewRef(Py_None);
    return Py_BuildValue("(iii)", layout->matrix, layout->is_full_range, layout->is_chroma_centered);
}

static PyObject *get_size(PyObject *self, void *unused)
{
    (void)unused;
    return PyLong_FromSize_t(size_of((struct frame *)self));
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

bool tl_py_is_frame(PyObject *value)
{
    return PyObject_TypeCheck(value, frame_type);
}

static PyMethodDef methods[] = {
    {"from_bag", tl_py_frame_from_bag, METH_O | METH_CLASS,
     "The frame that a video bag names. Other keys are ignored."},
    {"to_bag", tl_py_frame_to_bag, METH_NOARGS, "A new video bag that names this frame."},
    {"_make", frame_make, METH_VARARGS | METH_CLASS, NULL},
    {"_copy", frame_copy, METH_VARARGS | METH_CLASS, NULL},
    {"_bytes", tl_py_frame_bytes, METH_O, NULL},
    {"_array", tl_py_frame_array, METH_VARARGS, NULL},
    {"_fill_tensor", tl_py_frame_fill_tensor, METH_VARARGS, NULL},
    {"_placement", tl_py_frame_placement, METH_O, NULL},
    {0},
};

static PyGetSetDef attributes[] = {
    {"surface_id", get_surface_id},
    {"width", get_width},
    {"height", get_height},
    {"timestamp_ns", get_timestamp},
    {"color_info", get_color_info},
    {"format", get_format},
    {"_yuv", get_yuv},
    {"_nbytes", get_size},
    {0},
};

int tl_py_add_frame_type(PyObject *module)
{
    static PyType_Slot slots[] = {
        {Py_tp_new, frame_construct},
        {Py_tp_dealloc, frame_dealloc},
        {Py_tp_methods, methods},
        {Py_tp_getset, attributes},
        {Py_bf_getbuffer, tl_py_frame_get_buffer},
        {0},
    };
    static PyType_Spec spec = {
        .name = "tatolab._native.Frame",
        .basicsize = sizeof(struct frame),
        .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE,
        .slots = slots,
    };
    frame_type = tl_py_make_video_keys() == 0 ? tl_py_add_type(module, &spec) : NULL;
    return frame_type ? tl_py_add_pixels_type(module) : -1;
}
