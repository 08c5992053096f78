// The compiled part of GlslPixelEffect. Whatever waits for the compiler or the GPU does so without the GIL.
#include "frame.h"

#include <string.h>

struct effect {
    PyObject ob_base;
    struct tl_effect *handle;
    PyObject *harness; // whose node compiled it, or NULL
    size_t dial_count;
};

static int read_dials(PyObject *pairs, struct tl_dial dials[TL_EFFECT_MAX_DIALS])
{
    if (PyTuple_Size(pairs) > TL_EFFECT_MAX_DIALS) {
        PyErr_Format(PyExc_ValueError, "an effect has %d dials at most, not %zd", TL_EFFECT_MAX_DIALS,
                     PyTuple_Size(pairs));
        return -1;
    }
    for (Py_ssize_t i = 0; i < PyTuple_Size(pairs); i++) {
        int type = 0;
        if (!PyArg_ParseTuple(PyTuple_GetItem(pairs, i), "si", &dials[i].name, &type))
            return -1;
        dials[i].type = (enum tl_dial_type)type;
    }
    return 0;
}

static PyObject *effect_construct(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    (void)keywords;
    const char *glsl;
    PyObject *pairs;
    struct tl_dial dials[TL_EFFECT_MAX_DIALS];
    struct tl_context *ctx = tl_py_context();
    if (!ctx || !PyArg_ParseTuple(args, "sO!", &glsl, &PyTuple_Type, &pairs) || read_dials(pairs, dials) < 0)
        return NULL;
    TL_OWNED PyObject *self = PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;

    struct effect *effect = (struct effect *)self;
    struct tl_error err;
    effect->harness = Py_XNewRef(tl_py_harness());
    effect->dial_count = (size_t)PyTuple_Size(pairs);
    PyThreadState *thread = PyEval_SaveThread();
    effect->handle = tl_effect_compile(ctx, glsl, dials, effect->dial_count, &err);
    PyEval_RestoreThread(thread);
    return effect->handle ? Py_NewRef(self) : tl_py_raise(PyExc_RuntimeError, &err);
}

static void effect_dealloc(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    PyThreadState *thread = PyEval_SaveThread();
    tl_effect_free(((struct effect *)self)->handle);
    PyEval_RestoreThread(thread);
    Py_XDECREF(((struct effect *)self)->harness);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}

static PyObject *effect_apply(PyObject *self, PyObject *args)
{
    struct effect *effect = (struct effect *)self;
    union tl_dial_value values[TL_EFFECT_MAX_DIALS];
    PyObject *source;
    const char *packed;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "Oy#", &source, &packed, &size))
        return NULL;
    if (!tl_py_is_frame(source))
        return tl_py_wrong_type("the frame", "a VideoFrame or a video bag", source);
    if ((size_t)size != effect->dial_count * sizeof *values)
        return PyErr_Format(PyExc_ValueError, "the values do not match the effect's dials");
    memcpy(values, packed, (size_t)size);
    TL_OWNED PyObject *target = (PyObject *)tl_py_frame_like((struct frame *)source);
    if (!target)
        return NULL;

    struct tl_error err;
    PyThreadState *thread = PyEval_SaveThread();
    int status = tl_effect_apply(effect->handle, ((struct frame *)source)->handle, ((struct frame *)target)->handle,
                                 values, &err);
    PyEval_RestoreThread(thread);
    return status == 0 ? Py_NewRef(target) : tl_py_raise(PyExc_RuntimeError, &err);
}

int tl_py_add_effect_type(PyObject *module)
{
    static PyMethodDef methods[] = {{"apply", effect_apply, METH_VARARGS, NULL}, {0}};
    static PyType_Slot slots[] = {
        {Py_tp_new, effect_construct}, {Py_tp_dealloc, effect_dealloc}, {Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {
        .name = "tatolab._native.Effect",
        .basicsize = sizeof(struct effect),
        .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
        .slots = slots,
    };
    return tl_py_add_type(module, &spec) ? 0 : -1;
}
