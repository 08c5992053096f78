// Python objects to a bag's bytes, with nothing in between.
//
// Packing an unusual value runs Python code, which may change the containers above it. So each item is held while it
// is packed, and a container whose size changed is an error.
#include "native.h"

// How many steps of the way to a refused value its message shows.
#define SHOWN_DEPTH 12

struct packer {
    struct tl_bag *bag;
    struct tl_py_spill spill; // once it has blocks
    // Set in place of an exception when a value is refused. The path grows as the stack unwinds.
    PyObject *kind, *problem, *path;
};

static int pack_value(struct packer *packer, PyObject *value, unsigned depth);

// Takes `problem`, which may be NULL after an exception.
static int refuse(struct packer *packer, PyObject *kind, PyObject *problem)
{
    packer->kind = kind;
    packer->problem = problem;
    return -1;
}

static int refuse_type(struct packer *packer, PyObject *value)
{
    TL_OWNED PyObject *name = PyType_GetName(Py_TYPE(value));
    if (!name)
        return -1;
    return refuse(packer, PyExc_TypeError,
                  PyUnicode_FromFormat("a bag cannot hold a value of type %U. It takes None, bool, int, float, str, "
                                       "bytes, lists, tuples, mappings, and numpy numbers and arrays",
                                       name));
}

static int refuse_depth(struct packer *packer)
{
    return refuse(packer, PyExc_ValueError,
                  PyUnicode_FromFormat("it nests more than %d deep, or contains itself", TL_BAG_MAX_DEPTH));
}

static int refuse_change(struct packer *packer)
{
    return refuse(packer, PyExc_RuntimeError, PyUnicode_FromString("it changed size while it was being sent"));
}

// Notes that the refused value lies under `key`, or at `index` when that is NULL.
static int fail_under(struct packer *packer, PyObject *key, Py_ssize_t index, unsigned depth)
{
    if (!packer->problem || depth > SHOWN_DEPTH)
        return -1;
    TL_OWNED PyObject *rest = packer->path;
    packer->path =
        key ? PyUnicode_FromFormat("[%R]%V", key, rest, "") : PyUnicode_FromFormat("[%zd]%V", index, rest, "");
    if (!packer->path)
        Py_CLEAR(packer->problem);
    return -1;
}

static int pack_text(struct packer *packer, PyObject *text)
{
    Py_ssize_t size;
    const char *utf8 = PyUnicode_AsUTF8AndSize(text, &size);
    if (utf8) {
        tl_pack_text_n(packer->bag, utf8, (size_t)size);
        return 0;
    }
    if (!PyErr_ExceptionMatches(PyExc_UnicodeEncodeError))
        return -1;
    PyErr_Clear();
    return refuse(packer, PyExc_ValueError, PyUnicode_FromString("the text is not valid Unicode. Send it as bytes"));
}

static int pack_int(struct packer *packer, PyObject *number)
{
    int overflow;
    long long small = PyLong_AsLongLongAndOverflow(number, &overflow);
    if (!overflow) {
        tl_pack_int(packer->bag, small);
        return 0;
    }
    unsigned long long big = PyLong_AsUnsignedLongLong(number);
    if (PyErr_Occurred()) {
        PyErr_Clear();
        return refuse(packer, PyExc_TypeError, PyUnicode_FromString("the int does not fit in 64 bits"));
    }
    tl_pack_uint(packer->bag, big);
    return 0;
}

static int pack_pair(struct packer *packer, PyObject *key, PyObject *value, unsigned depth)
{
    if (!PyUnicode_CheckExact(key) && !PyUnicode_Check(key))
        return refuse(packer, PyExc_TypeError, PyUnicode_FromFormat("the key %R is not a str", key));
    if (pack_text(packer, key) < 0 || pack_value(packer, value, depth) < 0)
        return fail_under(packer, key, 0, depth);
    return 0;
}

// `depth` counts the containers around the dict.
static int pack_dict(struct packer *packer, PyObject *dict, unsigned depth)
{
    if (depth >= TL_BAG_MAX_DEPTH)
        return refuse_depth(packer);
    Py_ssize_t count = PyDict_Size(dict), position = 0;
    tl_pack_map(packer->bag, (size_t)count);
    for (Py_ssize_t i = 0; i < count && !packer->bag->overflowed; i++) {
        PyObject *key, *value;
        if (!PyDict_Next(dict, &position, &key, &value))
            return refuse_change(packer);
        TL_OWNED PyObject *held_key = Py_NewRef(key);
        TL_OWNED PyObject *held_value = Py_NewRef(value);
        if (pack_pair(packer, key, value, depth + 1) < 0)
            return -1;
    }
    return 0;
}

static int pack_sequence(struct packer *packer, PyObject *sequence, bool is_list, unsigned depth)
{
    if (depth >= TL_BAG_MAX_DEPTH)
        return refuse_depth(packer);
    Py_ssize_t count = is_list ? PyList_Size(sequence) : PyTuple_Size(sequence);
    tl_pack_list(packer->bag, (size_t)count);
    for (Py_ssize_t i = 0; i < count && !packer->bag->overflowed; i++) {
        TL_OWNED PyObject *item = Py_XNewRef(is_list ? PyList_GetItem(sequence, i) : PyTuple_GetItem(sequence, i));
        if (!item) {
            PyErr_Clear();
            return refuse_change(packer);
        }
        if (pack_value(packer, item, depth + 1) < 0)
            return fail_under(packer, NULL, i, depth + 1);
    }
    return 0;
}

static int pack_frame(struct packer *packer, PyObject *frame, unsigned depth)
{
    if (depth >= TL_BAG_MAX_DEPTH)
        return refuse_depth(packer);
    PyObject *color_info = tl_py_start_video_bag(packer->bag, frame);
    return color_info ? pack_value(packer, color_info, depth + 1) : 0;
}

static int is_mapping(PyObject *value)
{
    static PyObject *mapping_type;
    if (!mapping_type) {
        TL_OWNED PyObject *module = PyImport_ImportModule("collections.abc");
        if (!module || !(mapping_type = PyObject_GetAttrString(module, "Mapping")))
            return -1;
    }
    return PyObject_IsInstance(value, mapping_type);
}

static int pack_mapping(struct packer *packer, PyObject *mapping, unsigned depth)
{
    TL_OWNED PyObject *dict = PyDict_New();
    if (!dict || PyDict_Update(dict, mapping) < 0)
        return -1;
    return pack_dict(packer, dict, depth);
}

static int pack_buffer(struct packer *packer, PyObject *value)
{
    Py_buffer view;
    if (PyObject_GetBuffer(value, &view, PyBUF_SIMPLE) < 0) {
        PyErr_Clear(); // a view with gaps has to be copied first
        TL_OWNED PyObject *copy = PyBytes_FromObject(value);
        if (!copy || PyObject_GetBuffer(copy, &view, PyBUF_SIMPLE) < 0)
            return -1;
    }
    tl_pack_bytes(packer->bag, view.buf, (size_t)view.len);
    PyBuffer_Release(&view);
    return 0;
}

static int pack_numpy_scalar(struct packer *packer, PyObject *scalar, unsigned depth)
{
    TL_OWNED PyObject *plain = tl_py_plain_scalar(scalar);
    if (!plain)
        return -1;
    return plain == Py_None ? refuse_type(packer, scalar) : pack_value(packer, plain, depth);
}

static int pack_numpy_array(struct packer *packer, PyObject *array)
{
    int result = tl_py_pack_array(packer->bag, array, packer->spill.blocks ? &packer->spill : NULL);
    if (result <= 0)
        return result;
    return refuse(packer, PyExc_TypeError,
                  PyUnicode_FromString("a bag cannot hold an array of objects, or a masked one. "
                                       "Send plain arrays, or use tolist()"));
}

static int pack_unusual(struct packer *packer, PyObject *value, unsigned depth)
{
    if (tl_py_is_frame(value))
        return pack_frame(packer, value, depth);
    if (PyUnicode_Check(value))
        return pack_text(packer, value);
    if (PyLong_Check(value))
        return pack_int(packer, value);
    if (PyFloat_Check(value)) {
        tl_pack_float(packer->bag, PyFloat_AsDouble(value));
        return 0;
    }
    if (PyBytes_Check(value))
        return pack_buffer(packer, value);
    if (PyList_Check(value) || PyTuple_Check(value))
        return pack_sequence(packer, value, PyList_Check(value), depth);

    enum tl_py_numpy_kind kind = tl_py_numpy_kind(value);
    if (kind == TL_PY_NUMPY_SCALAR)
        return pack_numpy_scalar(packer, value, depth);
    if (kind == TL_PY_NUMPY_ARRAY)
        return pack_numpy_array(packer, value);
    if (PyObject_CheckBuffer(value))
        return pack_buffer(packer, value);

    int mapping = is_mapping(value);
    if (mapping < 0)
        return -1;
    return mapping ? pack_mapping(packer, value, depth) : refuse_type(packer, value);
}

static int pack_value(struct packer *packer, PyObject *value, unsigned depth)
{
    PyTypeObject *type = Py_TYPE(value);
    if (type == &PyLong_Type)
        return pack_int(packer, value);
    if (type == &PyUnicode_Type)
        return pack_text(packer, value);
    if (type == &PyDict_Type)
        return pack_dict(packer, value, depth);
    if (type == &PyList_Type || type == &PyTuple_Type)
        return pack_sequence(packer, value, type == &PyList_Type, depth);

    if (type == &PyFloat_Type)
        tl_pack_float(packer->bag, PyFloat_AsDouble(value));
    else if (type == &PyBytes_Type)
        tl_pack_bytes(packer->bag, PyBytes_AsString(value), (size_t)PyBytes_Size(value));
    else if (type == &PyBool_Type)
        tl_pack_bool(packer->bag, value == Py_True);
    else if (value == Py_None)
        tl_pack_nil(packer->bag);
    else
        return pack_unusual(packer, value, depth);
    return 0;
}

static int raise_refusal(struct packer *packer)
{
    if (packer->problem)
        PyErr_Format(packer->kind, "cannot send bag%V: %U", packer->path, "", packer->problem);
    Py_CLEAR(packer->problem);
    Py_CLEAR(packer->path);
    return -1;
}

int tl_py_pack_bag(struct tl_bag *bag, PyObject *mapping, PyObject **spilled)
{
    if (!PyDict_CheckExact(mapping) && !tl_py_is_frame(mapping)) {
        int fits = is_mapping(mapping);
        if (fits == 0)
            tl_py_wrong_type("a bag", "a mapping with str keys, or a VideoFrame", mapping);
        if (fits <= 0)
            return -1;
    }
    struct packer packer = {.bag = bag};
    int status = pack_value(&packer, mapping, 0);
    // Only then, since C nodes that know no shared arrays can read whatever fits.
    if (status == 0 && bag->overflowed && spilled) {
        tl_bag_clear(bag);
        packer.spill.blocks = *spilled = PyList_New(0);
        status = *spilled ? pack_value(&packer, mapping, 0) : -1;
    }
    return status < 0 ? raise_refusal(&packer) : 0;
}

static int pack_escaped(struct tl_bag *bag, PyObject *text)
{
    TL_OWNED PyObject *utf8 = tl_py_encode(text);
    if (!utf8)
        return -1;
    tl_pack_text_n(bag, PyBytes_AsString(utf8), (size_t)PyBytes_Size(utf8));
    return 0;
}

static int pack_attr(struct tl_bag *bag, PyObject *value)
{
    struct packer packer = {.bag = bag};
    size_t start = bag->size;
    if (pack_value(&packer, value, 1) == 0)
        return 0;
    Py_XDECREF(packer.problem);
    Py_XDECREF(packer.path);
    PyErr_Clear();
    bag->size = start;

    TL_OWNED PyObject *text = PyObject_Repr(value);
    if (text)
        return pack_escaped(bag, text);
    PyErr_Clear();
    tl_pack_text(bag, "<repr() failed>");
    return 0;
}

int tl_py_pack_attrs(struct tl_bag *bag, PyObject *attrs)
{
    PyObject *key, *value;
    tl_pack_map(bag, (size_t)PyDict_Size(attrs));
    for (Py_ssize_t position = 0; PyDict_Next(attrs, &position, &key, &value);)
        if (pack_escaped(bag, key) < 0 || pack_attr(bag, value) < 0)
            return -1;
    return 0;
}
