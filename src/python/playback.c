// What a node needs to send the bags of a recording. They come from a file, so nothing in them is trusted.
#include "native.h"

struct id_lookup {
    PyObject *function, *answer;
};

static const char *new_id(void *argument, const char *text, size_t size)
{
    struct id_lookup *lookup = argument;
    if (PyErr_Occurred())
        return NULL;
    Py_XDECREF(lookup->answer);
    lookup->answer = PyObject_CallFunction(lookup->function, "N", PyUnicode_DecodeLatin1(text, (Py_ssize_t)size, NULL));
    return lookup->answer && lookup->answer != Py_None ? PyUnicode_AsUTF8AndSize(lookup->answer, NULL) : NULL;
}

static const struct tl_bag *rewrite(PyObject *packed, struct tl_bag *view, const struct tl_bag_changes *changes,
                                    struct tl_bag *scratch)
{
    char *data;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(packed, &data, &size) < 0)
        return NULL;
    *view = (struct tl_bag){.data = (unsigned char *)data, .size = (size_t)size};
    struct tl_error err;
    const struct tl_bag *bag = tl_bag_rewrite(view, changes, scratch, &err);
    if (!bag || bag->overflowed)
        PyErr_SetString(PyExc_ValueError, bag ? "it is over 16 MiB" : err.message);
    return PyErr_Occurred() ? NULL : bag;
}

int tl_py_view_packed(PyObject *packed, struct tl_bag *bag)
{
    return rewrite(packed, bag, NULL, NULL) ? 0 : -1;
}

static PyObject *rewrite_bag(PyObject *module, PyObject *args)
{
    (void)module;
    PyObject *packed, *result = NULL;
    long long offset_ns;
    struct id_lookup lookup = {0};
    if (!PyArg_ParseTuple(args, "OLO", &packed, &offset_ns, &lookup.function))
        return NULL;
    struct tl_bag view, scratch = tl_py_borrow_bag();
    const struct tl_bag *bag = rewrite(packed, &view, &(struct tl_bag_changes){offset_ns, new_id, &lookup}, &scratch);
    if (bag)
        result = bag == &view ? Py_NewRef(packed) : PyBytes_FromStringAndSize((char *)bag->data, (Py_ssize_t)bag->size);
    tl_py_return_bag(&scratch);
    Py_XDECREF(lookup.answer);
    return result;
}

static PyObject *call_at(PyObject *module, PyObject *time)
{
    (void)module;
    int64_t time_ns;
    struct tl_context *ctx = tl_py_context();
    if (!ctx || tl_py_timestamp(time, &time_ns) < 0)
        return NULL;
    tl_call_at(ctx, time_ns);
    return Py_NewRef(Py_None);
}

static PyObject *stream_began_ns(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    struct tl_context *ctx = tl_py_context();
    return ctx ? PyLong_FromLongLong(tl_stream_began_ns(ctx)) : NULL;
}

PyMethodDef tl_py_playback_functions[] = {
    {"rewrite_bag", rewrite_bag, METH_VARARGS, NULL},
    {"call_at", call_at, METH_O, NULL},
    {"stream_began_ns", stream_began_ns, METH_NOARGS, NULL},
    {0},
};
