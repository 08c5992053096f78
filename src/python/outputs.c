// The methods of ctx.outputs.
#include "native.h"

// Gives up the GIL only to wait: taking it back from a busy thread can cost milliseconds.
static void send_bag(struct tl_output *output, const struct tl_bag *bag, int64_t timestamp_ns)
{
    if (tl_try_write(output, bag, timestamp_ns) != TL_WRITE_FULL)
        return;
    PyThreadState *thread = PyEval_SaveThread();
    tl_write(output, bag, timestamp_ns);
    PyEval_RestoreThread(thread);
}

static PyObject *end_write(PyObject *self)
{
    PyObject *harness = tl_py_ports_harness(self);
    if (tl_py_seal_sent_pixels() < 0 || (harness && tl_py_harness_note_write(harness) < 0))
        return NULL;
    return Py_NewRef(Py_None);
}

static PyObject *write_one(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords)
{
    static const struct tl_py_signature signature = {
        "write", {"port", "bag", "timestamp_ns"}, .required = 2, .positional = 3};
    PyObject *values[3] = {0};
    int64_t timestamp_ns;
    if (tl_py_parse(&signature, args, count, keywords, values) < 0 || tl_py_timestamp(values[2], &timestamp_ns) < 0)
        return NULL;
    struct tl_output *output = tl_py_output(self, values[0]);
    if (!output)
        return NULL;

    struct tl_bag bag = tl_py_borrow_bag();
    TL_OWNED PyObject *spilled = NULL;
    int packed = tl_py_pack_bag(&bag, values[1], &spilled);
    if (packed == 0)
        send_bag(output, &bag, timestamp_ns == TL_NO_TIME ? tl_py_video_timestamp(values[1], &bag) : timestamp_ns);
    tl_py_return_bag(&bag);
    return packed < 0 ? NULL : end_write(self);
}

// Serves ctx.finish, since the ports know their node whichever thread calls.
static PyObject *finish(PyObject *self, PyObject *unused)
{
    (void)unused;
    struct tl_context *ctx = tl_py_ports_node(self);
    if (!ctx)
        return NULL;
    tl_finish(ctx);
    return Py_NewRef(Py_None);
}

static PyObject *report(PyObject *self, PyObject *args)
{
    const char *json;
    struct tl_context *ctx = PyArg_ParseTuple(args, "s", &json) ? tl_py_ports_node(self) : NULL;
    if (!ctx)
        return NULL;
    tl_send_report(ctx, json);
    return Py_NewRef(Py_None);
}

static PyObject *write_packed(PyObject *self, PyObject *args)
{
    PyObject *port, *packed;
    long long timestamp_ns;
    struct tl_bag bag;
    if (!PyArg_ParseTuple(args, "OOL", &port, &packed, &timestamp_ns) || tl_py_view_packed(packed, &bag) < 0)
        return NULL;
    struct tl_output *output = tl_py_output(self, port);
    if (!output)
        return NULL;
    send_bag(output, &bag, timestamp_ns);
    return end_write(self);
}

PyMethodDef tl_py_output_methods[] = {
    {"write", TL_METHOD(write_one), TL_FAST, "Sends a bag or a frame. Any thread may call it."},
    {"_write_packed", write_packed, METH_VARARGS, NULL},
    {"_report", report, METH_VARARGS, NULL},
    {"_begin_task", tl_py_begin_task, METH_O, NULL},
    {"_end_task", tl_py_end_task, METH_VARARGS, NULL},
    {"_set_concurrency", tl_py_set_concurrency, METH_VARARGS, NULL},
    {"_is_in_process", tl_py_is_in_process, METH_NOARGS, NULL},
    {"_kill_ns", tl_py_kill_ns, METH_NOARGS, NULL},
    {"_finish", finish, METH_NOARGS, NULL},
    {0},
};
