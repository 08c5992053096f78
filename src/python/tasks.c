// Calls that overlap, and background work: what python/tatolab/_host/tasks.py needs of libtatolab.
#include "native.h"

PyObject *tl_py_task_getter;

int tl_py_enter_task(void)
{
    TL_OWNED PyObject *task = PyObject_CallNoArgs(tl_py_task_getter);
    if (task)
        tl_task_enter(PyLong_AsUnsignedLongLongMask(task));
    return task ? 0 : -1;
}

PyObject *tl_py_begin_task(PyObject *self, PyObject *is_call)
{
    struct tl_error err;
    struct tl_context *ctx = tl_py_ports_node(self);
    if (!ctx)
        return NULL;
    uint64_t task = tl_task_begin(ctx, is_call == Py_True, &err);
    return task ? PyLong_FromUnsignedLongLong(task) : tl_py_raise(PyExc_RuntimeError, &err);
}

PyObject *tl_py_end_task(PyObject *self, PyObject *args)
{
    unsigned long long task;
    const char *message = NULL, *trace = NULL;
    struct tl_context *ctx = PyArg_ParseTuple(args, "K|yy", &task, &message, &trace) ? tl_py_ports_node(self) : NULL;
    if (!ctx)
        return NULL;
    struct tl_error err;
    tl_fail(&err, "%s", message ? message : "");
    err.trace = trace && *trace ? trace : NULL;
    tl_task_end(ctx, task, message ? &err : NULL);
    return Py_NewRef(Py_None);
}

PyObject *tl_py_set_concurrency(PyObject *self, PyObject *args)
{
    unsigned concurrency;
    struct tl_context *ctx = PyArg_ParseTuple(args, "I", &concurrency) ? tl_py_ports_node(self) : NULL;
    if (ctx)
        tl_set_concurrency(ctx, concurrency);
    return ctx ? Py_NewRef(Py_None) : NULL;
}

PyObject *tl_py_is_in_process(PyObject *self, PyObject *unused)
{
    (void)unused;
    struct tl_context *ctx = tl_py_ports_node(self);
    return ctx ? PyBool_FromLong(tl_is_in_process(ctx)) : NULL;
}

PyObject *tl_py_kill_ns(PyObject *self, PyObject *unused)
{
    (void)unused;
    struct tl_context *ctx = tl_py_ports_node(self);
    return ctx ? PyLong_FromLongLong(tl_kill_ns(ctx)) : NULL;
}

static PyObject *track_tasks(PyObject *module, PyObject *getter)
{
    (void)module;
    TL_OWNED PyObject *previous = tl_py_task_getter;
    tl_py_task_getter = Py_NewRef(getter);
    return Py_NewRef(Py_None);
}

static PyObject *raise_postponed(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    return tl_py_flush_postponed() < 0 ? NULL : Py_NewRef(Py_None);
}

PyMethodDef tl_py_task_functions[] = {
    {"track_tasks", track_tasks, METH_O, NULL},
    {"raise_postponed", raise_postponed, METH_NOARGS, NULL},
    {0},
};
