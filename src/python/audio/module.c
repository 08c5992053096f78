// The module tatolab._audio, which python/tatolab/_audio.pyi describes. It is apart from tatolab._native so that only
// nodes with an audio window load libswresample.
#include "../native.h"
#include "audio/resampler.h"

struct object {
    PyObject head;
    struct tl_resampler *resampler;
};

static struct tl_resampler *resampler_of(PyObject *self)
{
    return ((struct object *)self)->resampler;
}

static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    (void)keywords;
    struct tl_audio_format target = {0};
    int is_i16 = 0;
    if (!PyArg_ParseTuple(args, "iip", &target.rate, &target.channels, &is_i16))
        return NULL;
    target.type = is_i16 ? TL_I16 : TL_F32;
    TL_OWNED PyObject *self = PyType_GenericAlloc(type, 0);
    if (self && !(((struct object *)self)->resampler = tl_resampler_new(target, NULL)))
        return PyErr_NoMemory();
    return Py_XNewRef(self);
}

static void destroy(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    tl_resampler_free(resampler_of(self));
    PyObject_Free(self);
    Py_DECREF(type);
}

static PyObject *push(PyObject *self, PyObject *args)
{
    struct tl_bag bag = {0};
    Py_ssize_t size = 0;
    long long timestamp_ns = 0;
    int follows_drop = 0;
    if (!PyArg_ParseTuple(args, "y#sLp", &bag.data, &size, &bag.source, &timestamp_ns, &follows_drop))
        return NULL;
    bag.size = (size_t)size;
    bag.follows_drop = follows_drop;

    struct tl_error err;
    struct tl_audio audio;
    if (tl_audio_bag_parse(&bag, &audio, &err) < 0)
        return PyErr_Format(PyExc_ValueError, "%s", err.message);
    if (tl_resampler_breaks(resampler_of(self), &audio, &bag))
        return Py_NewRef(Py_False);
    if (tl_resampler_push(resampler_of(self), &audio, timestamp_ns, &err) < 0)
        return PyErr_Format(PyExc_ValueError, "%s", err.message);
    return Py_NewRef(Py_True);
}

static PyObject *end_run(PyObject *self, PyObject *unused)
{
    (void)unused;
    tl_resampler_end_run(resampler_of(self));
    return Py_NewRef(Py_None);
}

static PyObject *queued(PyObject *self, PyObject *unused)
{
    (void)unused;
    return PyLong_FromLong(tl_resampler_queued(resampler_of(self)).count);
}

static int parse_count(PyObject *self, PyObject *given, int *count)
{
    long value = PyLong_AsLong(given);
    if (value >= 0 && value <= tl_resampler_queued(resampler_of(self)).count) {
        *count = (int)value;
        return 0;
    }
    if (!PyErr_Occurred())
        PyErr_SetString(PyExc_ValueError, "not that many samples are queued");
    return -1;
}

static PyObject *peek(PyObject *self, PyObject *count)
{
    struct tl_audio audio = tl_resampler_queued(resampler_of(self));
    if (parse_count(self, count, &audio.count) < 0)
        return NULL;
    struct tl_bag bag = {0};
    tl_audio_bag_start(&bag, &audio, 0);
    PyObject *packed =
        bag.overflowed ? PyErr_Format(PyExc_ValueError, "a window of %d channels is over 16 MiB", audio.format.channels)
                       : PyBytes_FromStringAndSize((const char *)bag.data, (Py_ssize_t)bag.size);
    tl_bag_free(&bag);
    return packed;
}

static PyObject *consume(PyObject *self, PyObject *given)
{
    int count = 0;
    if (parse_count(self, given, &count) < 0)
        return NULL;
    tl_resampler_consume(resampler_of(self), count);
    return Py_NewRef(Py_None);
}

static PyMethodDef methods[] = {
    {"push", push, METH_VARARGS, NULL}, {"end_run", end_run, METH_NOARGS, NULL}, {"queued", queued, METH_NOARGS, NULL},
    {"peek", peek, METH_O, NULL},       {"consume", consume, METH_O, NULL},      {0},
};

PyMODINIT_FUNC PyInit__audio(void);

PyMODINIT_FUNC PyInit__audio(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tatolab._audio", .m_size = -1};
    PyType_Slot slots[] = {{Py_tp_new, create}, {Py_tp_dealloc, destroy}, {Py_tp_methods, methods}, {0}};
    PyType_Spec spec = {"tatolab._audio.Resampler", sizeof(struct object), 0, Py_TPFLAGS_DEFAULT, slots};
    TL_OWNED PyObject *module = PyModule_Create(&definition);
    TL_OWNED PyObject *type = module ? PyType_FromSpec(&spec) : NULL;
    return type && PyModule_AddObjectRef(module, "Resampler", type) == 0 ? Py_NewRef(module) : NULL;
}
