// numpy values in bags. numpy is reached through Python calls and the buffer protocol only, so any version serves, and
// a node that meets no array never imports it.
#include "frame.h"

#include <stdio.h>
#include <string.h>

// When a bag has no room for its arrays, those of this size or more go to shared memory. They share blocks, since a bag
// names only so many.
#define SPILL_BYTES ((size_t)1024)
#define SPILL_BLOCK_BYTES ((size_t)16 * 1024 * 1024)
#define SPILL_ALIGNMENT 64

// The dtype kinds whose bytes are the whole value: numbers, times and fixed-width strings.
static const char plain_kinds[] = "biufcmMSU";

static PyObject *numpy, *array_type, *scalar_type;

static int adopt(PyObject *module)
{
    TL_OWNED PyObject *array = PyObject_GetAttrString(module, "ndarray");
    TL_OWNED PyObject *scalar = array ? PyObject_GetAttrString(module, "generic") : NULL;
    if (!scalar)
        return -1;
    if (!PyType_Check(array) || !PyType_Check(scalar)) {
        PyErr_SetString(PyExc_ImportError, "the module named numpy is not numpy");
        return -1;
    }
    array_type = Py_NewRef(array);
    scalar_type = Py_NewRef(scalar);
    numpy = Py_NewRef(module);
    return 0;
}

PyObject *tl_py_numpy(void)
{
    if (numpy)
        return numpy;
    TL_OWNED PyObject *module = PyImport_ImportModule("numpy");
    if (!module && PyErr_ExceptionMatches(PyExc_ModuleNotFoundError)) {
        PyErr_Clear();
        return PyErr_Format(PyExc_ModuleNotFoundError,
                            "arrays and pixels need numpy, which this node's Python lacks. Install it in %V, as with "
                            "`uv pip install numpy`",
                            PySys_GetObject("prefix"), "the project's .venv");
    }
    return module && adopt(module) == 0 ? numpy : NULL;
}

PyObject *tl_py_array_type(void)
{
    return tl_py_numpy() ? array_type : NULL;
}

// Calls a function of _records.py, which only a node that meets a structured array imports.
static PyObject *call_records(const char *function, PyObject *argument)
{
    TL_OWNED PyObject *module = argument ? PyImport_ImportModule("tatolab.stream._records") : NULL;
    return module ? PyObject_CallMethod(module, function, "(O)", argument) : NULL;
}

enum tl_py_numpy_kind tl_py_numpy_kind(PyObject *value)
{
    if (!numpy) {
        TL_OWNED PyObject *module = Py_XNewRef(PyDict_GetItemString(PyImport_GetModuleDict(), "numpy"));
        if (!module || adopt(module) < 0) {
            PyErr_Clear(); // half imported, so this value is not one of its own
            return TL_PY_NOT_NUMPY;
        }
    }
    if (PyObject_TypeCheck(value, (PyTypeObject *)array_type))
        return TL_PY_NUMPY_ARRAY;
    return PyObject_TypeCheck(value, (PyTypeObject *)scalar_type) ? TL_PY_NUMPY_SCALAR : TL_PY_NOT_NUMPY;
}

// The text of one of the attributes of a value's dtype, such as `kind` or `str`.
static int dtype_text(PyObject *value, const char *attribute, char *out, size_t room)
{
    TL_OWNED PyObject *dtype = PyObject_GetAttrString(value, "dtype");
    TL_OWNED PyObject *text = dtype ? PyObject_GetAttrString(dtype, attribute) : NULL;
    const char *utf8 = text ? PyUnicode_AsUTF8AndSize(text, NULL) : NULL;
    if (!utf8)
        return -1;
    (void)snprintf(out, room, "%s", utf8);
    return 0;
}

static Py_ssize_t size_attribute(PyObject *object, const char *name)
{
    TL_OWNED PyObject *size = PyObject_GetAttrString(object, name);
    return size ? PyLong_AsSsize_t(size) : -1;
}

PyObject *tl_py_plain_scalar(PyObject *scalar)
{
    char kind[2];
    if (dtype_text(scalar, "kind", kind, sizeof kind) < 0)
        return NULL;
    switch (kind[0]) {
    case 'b':
        return PyBool_FromLong(PyObject_IsTrue(scalar));
    case 'i':
    case 'u':
        return PyNumber_Index(scalar);
    case 'f':
        return PyNumber_Float(scalar);
    default:
        return Py_NewRef(Py_None);
    }
}

// Whether this is the `dtype.str` of a plain array. numpy would also read records and objects out of such a text.
static bool is_plain(const char *dtype)
{
    if (strlen(dtype) < 3 || !strchr("<>|", dtype[0]) || !strchr(plain_kinds, dtype[1]))
        return false;
    const char *unit = dtype + 2 + strspn(dtype + 2, "0123456789");
    return !*unit || (*unit == '[' && !unit[strspn(unit, "[]0123456789YMWDhmsunpfa")]);
}

static int read_shape(PyObject *value, struct tl_array *array)
{
    TL_OWNED PyObject *shape = PyObject_GetAttrString(value, "shape");
    Py_ssize_t count = shape ? PyTuple_Size(shape) : -1;
    if (count > TL_ARRAY_MAX_DIMENSIONS)
        PyErr_Format(PyExc_ValueError, "an array in a bag has at most %d dimensions", TL_ARRAY_MAX_DIMENSIONS);
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++)
        array->shape[array->dimensions++] = PyLong_AsUnsignedLongLong(PyTuple_GetItem(shape, i));
    return PyErr_Occurred() ? -1 : 0;
}

static int view_in_c_order(PyObject *value, Py_buffer *view)
{
    if (PyObject_GetBuffer(value, view, PyBUF_SIMPLE) == 0)
        return 0;
    PyErr_Clear();
    TL_OWNED PyObject *copy = PyObject_CallMethod(value, "tobytes", NULL);
    return copy ? PyObject_GetBuffer(copy, view, PyBUF_SIMPLE) : -1;
}

// Notes in `preface` where the elements lie, if that is in shared memory and in order, as for a slice of rows.
static int find_shared(PyObject *value, struct tl_array_preface *preface)
{
    static PyObject *base_key;
    if (!base_key && !(base_key = PyUnicode_InternFromString("base")))
        return -1;
    TL_OWNED PyObject *owner = Py_NewRef(value);
    while (owner && PyObject_TypeCheck(owner, (PyTypeObject *)array_type)) {
        TL_OWNED PyObject *child = owner;
        owner = PyObject_GetAttr(child, base_key);
    }
    const uint8_t *start = NULL;
    struct tl_frame *frame = owner ? tl_py_shared_memory(owner, &start) : NULL;
    Py_buffer view;
    if (!frame || PyObject_GetBuffer(value, &view, PyBUF_SIMPLE) < 0) {
        if (frame)
            PyErr_Clear(); // it has gaps, and is copied
        return owner ? 0 : -1;
    }
    preface->offset = (uint32_t)((const uint8_t *)view.buf - start);
    preface->size = (uint32_t)view.len;
    memcpy(preface->surface_id, tl_frame_info(frame)->surface_id, sizeof preface->surface_id);
    PyBuffer_Release(&view);
    return tl_frame_canvas(frame) ? tl_py_lend_pixels(frame, value) : 0; // a slice that is sent is sealed too
}

static int spill(const struct tl_array *array, struct tl_array_preface *preface, struct tl_py_spill *spilled)
{
    if (!spilled->last || spilled->used + array->size > tl_frame_layout(spilled->last)->width) {
        bool is_large = array->size >= SPILL_BLOCK_BYTES;
        TL_OWNED PyObject *block = (PyObject *)tl_py_new_memory(is_large ? array->size : SPILL_BLOCK_BYTES, !is_large);
        if (!block || PyList_Append(spilled->blocks, block) < 0)
            return -1;
        spilled->last = ((struct frame *)block)->handle;
        spilled->used = 0;
    }
    memcpy(tl_frame_canvas(spilled->last) + spilled->used, array->data, array->size);
    memcpy(preface->surface_id, tl_frame_info(spilled->last)->surface_id, sizeof preface->surface_id);
    preface->offset = (uint32_t)spilled->used;
    preface->size = (uint32_t)array->size;
    preface->is_copy = true;
    spilled->used += (array->size + SPILL_ALIGNMENT - 1) / SPILL_ALIGNMENT * SPILL_ALIGNMENT;
    return 0;
}

static int pack_elements(struct tl_bag *bag, PyObject *value, struct tl_array_preface *preface, struct tl_array *array,
                         struct tl_py_spill *spilled)
{
    // Asked first, as a small broadcast array may stand for more bytes than there is memory.
    Py_ssize_t size = size_attribute(value, "nbytes");
    if (size < 0)
        return -1;
    if ((size_t)size > (spilled ? TL_FRAME_MAX_BYTES : TL_BAG_MAX_SIZE)) {
        bag->overflowed = true;
        return 0;
    }

    Py_buffer view;
    if (view_in_c_order(value, &view) < 0)
        return -1;
    array->data = view.buf;
    array->size = (size_t)view.len;
    int status = spilled && array->size >= SPILL_BYTES ? spill(array, preface, spilled) : 0;
    if (status == 0)
        tl_pack_prefaced_array(bag, preface, array);
    PyBuffer_Release(&view);
    return status;
}

int tl_py_pack_array(struct tl_bag *bag, PyObject *value, struct tl_py_spill *spilled)
{
    struct tl_array array = {0};
    struct tl_array_preface preface = {0};
    if (dtype_text(value, "str", array.dtype, sizeof array.dtype) < 0 || read_shape(value, &array) < 0)
        return -1;
    if ((PyObject *)Py_TYPE(value) != array_type && PyObject_HasAttrString(value, "_mask"))
        return 1;

    TL_OWNED PyObject *fields = NULL;
    if (!is_plain(array.dtype)) {
        TL_OWNED PyObject *dtype = PyObject_GetAttrString(value, "dtype");
        if (!(fields = call_records("encode", dtype)))
            return -1;
        if (fields == Py_None)
            return 1;
        preface.fields = PyBytes_AsString(fields);
        preface.fields_size = (size_t)PyBytes_Size(fields);
    }
    if (find_shared(value, &preface) < 0)
        return -1;
    if (!*preface.surface_id)
        return pack_elements(bag, value, &preface, &array, spilled);
    tl_pack_prefaced_array(bag, &preface, &array);
    return 0;
}

static bool size_fits(const struct tl_array *array, Py_ssize_t item_size)
{
    uint64_t size = (uint64_t)item_size;
    for (unsigned i = 0; i < array->dimensions; i++)
        if (__builtin_mul_overflow(size, array->shape[i], &size))
            return false;
    return item_size > 0 && size == array->size;
}

static PyObject *shape_of(const struct tl_array *array)
{
    TL_OWNED PyObject *shape = PyTuple_New(array->dimensions);
    for (unsigned i = 0; shape && i < array->dimensions; i++) {
        PyObject *length = PyLong_FromUnsignedLongLong(array->shape[i]);
        if (!length || PyTuple_SetItem(shape, i, length) < 0)
            return NULL;
    }
    return Py_XNewRef(shape);
}

// NULL, with or without an exception, unless it and the shape fit the bytes.
static PyObject *dtype_of(const struct tl_array_preface *preface, const struct tl_array *array)
{
    TL_OWNED PyObject *fields =
        preface->fields_size ? PyBytes_FromStringAndSize(preface->fields, (Py_ssize_t)preface->fields_size) : NULL;
    TL_OWNED PyObject *dtype = preface->fields_size     ? call_records("decode", fields)
                               : is_plain(array->dtype) ? PyObject_CallMethod(numpy, "dtype", "s", array->dtype)
                                                        : NULL;
    return dtype && size_fits(array, size_attribute(dtype, "itemsize")) ? Py_NewRef(dtype) : NULL;
}

static PyObject *fail_to_fit(void)
{
    if (PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_MemoryError))
        return NULL;
    PyErr_Clear();
    return PyErr_Format(PyExc_ValueError, "cannot read the bag: an array's dtype and shape do not fit its bytes");
}

static PyObject *copy_of(const void *data, size_t size, PyObject *shape, PyObject *dtype)
{
    TL_OWNED PyObject *result = PyObject_CallMethod(numpy, "empty", "OO", shape, dtype);
    Py_buffer view;
    if (!result || PyObject_GetBuffer(result, &view, PyBUF_WRITABLE) < 0)
        return fail_to_fit();
    if (size > 0)
        memcpy(view.buf, data, size);
    PyBuffer_Release(&view);
    return Py_NewRef(result);
}

PyObject *tl_py_unpack_array(const struct tl_array_preface *preface, const struct tl_array *array)
{
    if (!tl_py_numpy())
        return NULL;
    TL_OWNED PyObject *dtype = dtype_of(preface, array);
    TL_OWNED PyObject *shape = dtype ? shape_of(array) : NULL;
    if (!shape)
        return fail_to_fit();
    if (!*preface->surface_id)
        return copy_of(array->data, array->size, shape, dtype);

    TL_OWNED PyObject *owner = (PyObject *)tl_py_open_memory(preface->surface_id);
    struct frame *memory = (struct frame *)owner;
    struct tl_image own;
    if (!memory || tl_py_view(memory, tl_frame_layout(memory->handle)->format, &own) < 0)
        return NULL;
    if (preface->offset + array->size > tl_layout_size(&own.layout, NULL))
        return fail_to_fit();
    if (preface->is_copy)
        return copy_of(own.planes[0] + preface->offset, array->size, shape, dtype);
    return tl_py_array_in(memory, own.layout.format, shape, dtype, preface->offset);
}
