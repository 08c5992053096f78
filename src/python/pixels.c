// A frame's pixels, on their way to Python. They leave through the buffer protocol, so every array made from them holds
// the frame. Whatever converts them does so without the GIL.
#include "frame.h"

#include <string.h>

// A frame's bytes in one format, with no shape.
struct pixels {
    PyObject ob_base;
    struct frame *frame;
    struct tl_image image;
};

static PyTypeObject *pixels_type;

int tl_py_format(PyObject *name, void *format)
{
    const char *text = PyUnicode_Check(name) ? PyUnicode_AsUTF8AndSize(name, NULL) : NULL;
    for (enum tl_format each = 0; text && tl_format_name(each); each++)
        if (strcmp(text, tl_format_name(each)) == 0) {
            *(enum tl_format *)format = each;
            return true;
        }
    PyErr_Clear();
    PyErr_Format(PyExc_ValueError, "%R is no pixel format", name);
    return false;
}

int tl_py_view(struct frame *frame, enum tl_format format, struct tl_image *view)
{
    struct tl_error err;
    if (!frame->owner && !tl_py_context())
        return -1;
    PyThreadState *thread = format == tl_frame_layout(frame->handle)->format ? NULL : PyEval_SaveThread();
    int status = tl_frame_view(frame->handle, format, view, &err);
    if (thread)
        PyEval_RestoreThread(thread);
    if (status < 0)
        tl_py_raise(PyExc_RuntimeError, &err);
    return status;
}

// Only a frame's own format is ever writable: a write to a converted copy would be lost.
static bool is_writable(struct frame *frame, const struct tl_image *image)
{
    return tl_frame_canvas(frame->handle) == image->planes[0];
}

static int fill_buffer(Py_buffer *view, PyObject *owner, struct frame *frame, const struct tl_image *image, int flags)
{
    Py_ssize_t size = (Py_ssize_t)tl_layout_size(&image->layout, NULL);
    return PyBuffer_FillInfo(view, owner, image->planes[0], size, !is_writable(frame, image), flags);
}

int tl_py_frame_get_buffer(PyObject *self, Py_buffer *view, int flags)
{
    struct frame *frame = (struct frame *)self;
    struct tl_image image;
    view->obj = NULL;
    if (tl_py_view(frame, TL_FORMAT_RGBA, &image) < 0 || fill_buffer(view, self, frame, &image, flags) < 0)
        return -1;
    if (flags & PyBUF_ND) {
        view->ndim = 3;
        view->shape = frame->shape;
        view->strides = view->strides ? frame->strides : NULL;
    }
    return 0;
}

static int pixels_get_buffer(PyObject *self, Py_buffer *view, int flags)
{
    struct pixels *pixels = (struct pixels *)self;
    view->obj = NULL;
    return fill_buffer(view, self, pixels->frame, &pixels->image, flags);
}

static void pixels_dealloc(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    Py_XDECREF((PyObject *)((struct pixels *)self)->frame);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}

static PyObject *pixels_of(struct frame *frame, enum tl_format format)
{
    struct tl_image image;
    struct pixels *pixels =
        tl_py_view(frame, format, &image) < 0 ? NULL : (struct pixels *)PyType_GenericAlloc(pixels_type, 0);
    if (pixels) {
        pixels->frame = (struct frame *)Py_NewRef((PyObject *)frame);
        pixels->image = image;
    }
    return (PyObject *)pixels;
}

PyObject *tl_py_frame_bytes(PyObject *self, PyObject *name)
{
    enum tl_format format;
    TL_OWNED PyObject *pixels = tl_py_format(name, &format) ? pixels_of((struct frame *)self, format) : NULL;
    return pixels ? PyMemoryView_FromObject(pixels) : NULL;
}

PyObject *tl_py_array_in(struct frame *frame, enum tl_format format, PyObject *shape, PyObject *dtype, size_t offset)
{
    PyObject *array_type = tl_py_array_type();
    TL_OWNED PyObject *pixels = array_type ? pixels_of(frame, format) : NULL;
    TL_OWNED PyObject *array =
        pixels ? PyObject_CallFunction(array_type, "OOOn", shape, dtype, pixels, (Py_ssize_t)offset) : NULL;
    if (!array ||
        (is_writable(frame, &((struct pixels *)pixels)->image) && tl_py_lend_pixels(frame->handle, array) < 0))
        return NULL;
    return Py_NewRef(array);
}

PyObject *tl_py_frame_array(PyObject *self, PyObject *args)
{
    enum tl_format format;
    PyObject *shape, *dtype;
    Py_ssize_t offset;
    if (!PyArg_ParseTuple(args, "O&OOn", tl_py_format, &format, &shape, &dtype, &offset))
        return NULL;
    return tl_py_array_in((struct frame *)self, format, shape, dtype, (size_t)offset);
}

struct tl_frame *tl_py_shared_memory(PyObject *owner, const uint8_t **start)
{
    const struct pixels *pixels = (struct pixels *)owner;
    if (Py_TYPE(owner) != pixels_type || pixels->image.layout.format != TL_FORMAT_BYTES)
        return NULL;
    *start = pixels->image.planes[0];
    return pixels->frame->handle;
}

static int parse_tensor(PyObject *tuple, void *result)
{
    struct tl_tensor *tensor = result;
    struct tl_error err;
    int fit, is_channels_first, is_float;
    if (!PyArg_ParseTuple(tuple, "O&IIipp", tl_py_format, &tensor->format, &tensor->width, &tensor->height, &fit,
                          &is_channels_first, &is_float))
        return false;
    tensor->fit = (enum tl_fit)fit;
    tensor->is_channels_first = is_channels_first;
    tensor->is_float = is_float;
    return tl_tensor_size(tensor, &err) || tl_py_raise(PyExc_ValueError, &err);
}

PyObject *tl_py_frame_fill_tensor(PyObject *self, PyObject *args)
{
    struct frame *frame = (struct frame *)self;
    struct tl_tensor tensor;
    struct tl_image own;
    Py_buffer out;
    if (tl_py_view(frame, tl_frame_layout(frame->handle)->format, &own) < 0 ||
        !PyArg_ParseTuple(args, "O&w*", parse_tensor, &tensor, &out))
        return NULL;
    struct tl_error err;
    PyThreadState *thread = PyEval_SaveThread();
    int status = (size_t)out.len == tl_tensor_size(&tensor, NULL) ? tl_image_to_tensor(&own, &tensor, out.buf, &err)
                                                                  : tl_fail(&err, "the array is not the tensor's size");
    PyEval_RestoreThread(thread);
    PyBuffer_Release(&out);
    return status < 0 ? tl_py_raise(PyExc_RuntimeError, &err) : Py_NewRef(Py_None);
}

PyObject *tl_py_frame_placement(PyObject *self, PyObject *tuple)
{
    struct tl_tensor tensor;
    if (!parse_tensor(tuple, &tensor))
        return NULL;
    const struct tl_layout *layout = tl_frame_layout(((struct frame *)self)->handle);
    struct tl_placement placement = tl_tensor_placement(&tensor, layout->width, layout->height);
    struct tl_rect from = placement.source, to = placement.target;
    return Py_BuildValue("(IIII)(IIII)", from.x, from.y, from.width, from.height, to.x, to.y, to.width, to.height);
}

int tl_py_add_pixels_type(PyObject *module)
{
    static PyType_Slot slots[] = {{Py_tp_dealloc, pixels_dealloc}, {Py_bf_getbuffer, pixels_get_buffer}, {0}};
    static PyType_Spec spec = {
        .name = "tatolab._native._Pixels",
        .basicsize = sizeof(struct pixels),
        .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
        .slots = slots,
    };
    return (pixels_type = tl_py_add_type(module, &spec)) ? 0 : -1;
}
