// Reading a recording with no runtime: frames and the memory of shared arrays come from the file, and not from a pool.
#include "frame.h"

static PyObject *unpack_value(struct tl_cursor *cursor, PyObject *elements);

// None for a value that is no shared array. Kept out of line, so that the array's
// description is not on the stack once for each level of nesting.
__attribute__((noinline)) static PyObject *copy_shared_array(const struct tl_value *value, PyObject *elements)
{
    struct tl_array_preface preface;
    struct tl_array array;
    if (!tl_value_prefaced_array(value, &preface, &array) || !*preface.surface_id)
        return Py_NewRef(Py_None);
    TL_OWNED PyObject *found = PyObject_CallFunction(elements, "sII", preface.surface_id, preface.offset, preface.size);
    Py_buffer view;
    if (!found || PyObject_GetBuffer(found, &view, PyBUF_SIMPLE) < 0)
        return NULL;
    *preface.surface_id = '\0';
    array.data = view.buf;
    array.size = (size_t)view.len; // which the dtype and shape are checked against
    PyObject *copy = tl_py_unpack_array(&preface, &array);
    PyBuffer_Release(&view);
    return copy;
}

static PyObject *unpack_map(struct tl_cursor *cursor, size_t count, PyObject *elements)
{
    TL_OWNED PyObject *dict = PyDict_New();
    for (size_t i = 0; dict && i < count; i++) {
        TL_OWNED PyObject *key = unpack_value(cursor, elements);
        TL_OWNED PyObject *item = key ? unpack_value(cursor, elements) : NULL;
        if (!item || PyDict_SetItem(dict, key, item) < 0)
            return NULL;
    }
    return Py_XNewRef(dict);
}

static PyObject *unpack_list(struct tl_cursor *cursor, size_t count, PyObject *elements)
{
    TL_OWNED PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < count; i++) {
        TL_OWNED PyObject *item = unpack_value(cursor, elements);
        if (!item || PyList_Append(list, item) < 0)
            return NULL;
    }
    return Py_XNewRef(list);
}

// The bag has been checked, so it is whole, has text keys and does not nest too deep.
static PyObject *unpack_value(struct tl_cursor *cursor, PyObject *elements)
{
    struct tl_cursor before = *cursor;
    struct tl_value value;
    if (!tl_unpack(cursor, &value))
        return tl_py_unpack_member(before);
    if (value.type == TL_MAP)
        return unpack_map(cursor, value.count, elements);
    if (value.type == TL_LIST)
        return unpack_list(cursor, value.count, elements);
    TL_OWNED PyObject *array = copy_shared_array(&value, elements);
    return array == Py_None ? tl_py_unpack_member(before) : Py_XNewRef(array);
}

// `elements(surface ID, offset, size)` gives the bytes of each shared array.
static PyObject *unpack_recorded(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *packed, *elements;
    struct tl_bag bag;
    if (!PyArg_ParseTuple(args, "OO", &packed, &elements) || tl_py_view_packed(packed, &bag) < 0)
        return NULL;
    struct tl_cursor cursor = tl_bag_cursor(&bag);
    return unpack_value(&cursor, elements);
}

static int convert(const struct tl_layout *layout, const Py_buffer *pixels, const Py_buffer *out, struct tl_error *err)
{
    struct tl_layout rgba = tl_layout_of(TL_FORMAT_RGBA, layout->width, layout->height);
    size_t size = tl_layout_size(layout, err);
    if (!size)
        return -1;
    if ((size_t)pixels->len != size || (size_t)out->len != tl_layout_size(&rgba, NULL))
        return tl_fail(err, "a frame's pixels do not fit its size");
    struct tl_image source = tl_image_at(layout, pixels->buf), target = tl_image_at(&rgba, out->buf);
    return tl_image_convert(&source, &target, err);
}

// By the same code as `frame.cpu()`. Only for formats of single bytes, since `pixels` may lie at any address.
static PyObject *fill_rgba(PyObject *module, PyObject *args)
{
    (void)module;
    struct tl_layout layout = {0};
    int matrix, is_full_range, is_chroma_centered;
    Py_buffer pixels, out;
    if (!PyArg_ParseTuple(args, "O&(II)(ipp)y*w*", tl_py_format, &layout.format, &layout.width, &layout.height, &matrix,
                          &is_full_range, &is_chroma_centered, &pixels, &out))
        return NULL;
    layout.matrix = (enum tl_matrix)matrix;
    layout.is_full_range = is_full_range;
    layout.is_chroma_centered = is_chroma_centered;

    struct tl_error err;
    PyThreadState *thread = PyEval_SaveThread();
    int status = convert(&layout, &pixels, &out, &err);
    PyEval_RestoreThread(thread);
    PyBuffer_Release(&pixels);
    PyBuffer_Release(&out);
    return status < 0 ? tl_py_raise(PyExc_ValueError, &err) : Py_NewRef(Py_None);
}

PyMethodDef tl_py_recorded_functions[] = {
    {"unpack_recorded", unpack_recorded, METH_VARARGS, NULL},
    {"fill_rgba", fill_rgba, METH_VARARGS, NULL},
    {0},
};
