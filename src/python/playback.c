// What a node needs to send the bags of a recording. They come from a file, so nothing in them is trusted.
#include "native.h"

static int note_place(void *places, const struct tl_bag_place *place)
{
    const struct tl_value *value = &place->value;
    TL_OWNED PyObject *item =
        Py_BuildValue("(nnN)", (Py_ssize_t)place->from, (Py_ssize_t)place->to,
                      value->type == TL_INT ? PyLong_FromLongLong(value->integer)
                                            : PyUnicode_DecodeLatin1(value->data, (Py_ssize_t)value->size, NULL));
    return item ? PyList_Append(places, item) : -1;
}

// `places` is a list, or NULL when the bag is only being checked.
static int walk_bag(PyObject *packed, struct tl_bag *bag, PyObject *places)
{
    char *data;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(packed, &data, &size) < 0)
        return -1;
    *bag = (struct tl_bag){.data = (unsigned char *)data, .size = (size_t)size};
    struct tl_error err;
    if (tl_bag_walk(bag, places ? note_place : NULL, places, &err) == 0)
        return 0;
    if (!PyErr_Occurred())
        PyErr_SetString(PyExc_ValueError, err.message);
    return -1;
}

int tl_py_view_packed(PyObject *packed, struct tl_bag *bag)
{
    return walk_bag(packed, bag, NULL);
}

static PyObject *ids_and_times(PyObject *module, PyObject *packed)
{
    (void)module;
    struct tl_bag bag;
    TL_OWNED PyObject *places = PyList_New(0);
    return places && walk_bag(packed, &bag, places) == 0 ? Py_NewRef(places) : NULL;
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
    {"ids_and_times", ids_and_times, METH_O, NULL},
    {"call_at", call_at, METH_O, NULL},
    {"stream_began_ns", stream_began_ns, METH_NOARGS, NULL},
    {0},
};
