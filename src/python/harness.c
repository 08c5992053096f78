// The native part of NodeHarness. Whatever points into its context holds this object: ports, frames and effects.
#include "native.h"

struct harness {
    PyObject ob_base;
    struct tl_harness *handle;
    PyObject *after_write; // NULL once closed. It must not lead back here: the collector sees none of these objects.
};

static PyTypeObject *harness_type;
static _Thread_local PyObject *current;

PyObject *tl_py_harness(void)
{
    return current;
}

static struct tl_harness *handle_of(PyObject *self)
{
    return ((struct harness *)self)->handle;
}

struct tl_context *tl_py_harness_node(PyObject *self)
{
    return tl_harness_node(handle_of(self));
}

int tl_py_harness_check_open(PyObject *self)
{
    if (((struct harness *)self)->after_write)
        return 0;
    // In a stream, the end of its process would have ended the node's threads.
    PyErr_SetString(current == self ? PyExc_SystemExit : PyExc_RuntimeError, "the node in this harness has ended");
    return -1;
}

int tl_py_harness_note_write(PyObject *self)
{
    TL_OWNED PyObject *callback = Py_XNewRef(((struct harness *)self)->after_write);
    TL_OWNED PyObject *result = callback ? PyObject_CallFunctionObjArgs(callback, self, NULL) : Py_NewRef(Py_None);
    return result ? 0 : -1;
}

// The names are borrowed from `tuples`. Free the result with PyMem_Free.
static struct tl_port *read_ports(PyObject *tuples)
{
    struct tl_port *ports = PyMem_Calloc((size_t)PyTuple_Size(tuples) + 1, sizeof *ports);
    if (!ports)
        return (struct tl_port *)PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < PyTuple_Size(tuples); i++) {
        int is_lossless = 0;
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuples, i), "sIp", &ports[i].name, &ports[i].capacity, &is_lossless)) {
            PyMem_Free(ports);
            return NULL;
        }
        ports[i].delivery = is_lossless ? TL_LOSSLESS : TL_ORDERED;
    }
    return ports;
}

static struct tl_harness *open_handle(const char *name, PyObject *inputs, PyObject *outputs)
{
    struct tl_port *input_ports = read_ports(inputs), *output_ports = input_ports ? read_ports(outputs) : NULL;
    struct tl_harness_params params = {name, input_ports, output_ports, (size_t)PyTuple_Size(inputs),
                                       (size_t)PyTuple_Size(outputs)};
    struct tl_error err;
    struct tl_harness *handle = output_ports ? tl_harness_open(&params, &err) : NULL;
    if (output_ports && !handle) {
        PyGC_Collect(); // harnesses in dead cycles may have what it lacks
        if (!(handle = tl_harness_open(&params, &err)))
            tl_py_raise(PyExc_RuntimeError, &err);
    }
    PyMem_Free(input_ports);
    PyMem_Free(output_ports);
    return handle;
}

static PyObject *harness_construct(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    (void)keywords;
    const char *name;
    PyObject *inputs, *outputs, *after_write;
    if (!PyArg_ParseTuple(args, "sO!O!O", &name, &PyTuple_Type, &inputs, &PyTuple_Type, &outputs, &after_write))
        return NULL;
    if (tl_py_node)
        return PyErr_Format(PyExc_RuntimeError, "a NodeHarness is for tests, and cannot be made inside a running node");
    TL_OWNED PyObject *self = PyType_GenericAlloc(type, 0);
    struct harness *harness = (struct harness *)self;
    if (!self || !(harness->handle = open_handle(name, inputs, outputs)))
        return NULL;
    harness->after_write = Py_NewRef(after_write);
    return Py_NewRef(self);
}

static void harness_dealloc(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    Py_XDECREF(((struct harness *)self)->after_write);
    tl_harness_free(handle_of(self));
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}

static PyObject *make_current(PyObject *unused, PyObject *harness)
{
    (void)unused;
    if (harness != Py_None && !PyObject_TypeCheck(harness, harness_type))
        return tl_py_wrong_type("the harness", "a Harness or None", harness);
    Py_CLEAR(tl_py_guest); // a test that also connects now means the harness's frames
    PyObject *previous = current;
    current = harness == Py_None ? NULL : Py_NewRef(harness);
    return previous ? previous : Py_NewRef(Py_None);
}

static PyObject *close_ports(PyObject *self, PyObject *unused)
{
    (void)unused;
    Py_CLEAR(((struct harness *)self)->after_write);
    return Py_NewRef(Py_None);
}

static struct tl_input *input_named(PyObject *self, const char *name)
{
    struct tl_error err;
    struct tl_input *input = tl_input(tl_py_harness_node(self), name, &err);
    if (!input)
        tl_py_raise(PyExc_ValueError, &err);
    return input;
}

static PyObject *feed(PyObject *self, PyObject *args)
{
    const char *port;
    PyObject *sent, *stamp;
    int64_t timestamp_ns;
    if (!PyArg_ParseTuple(args, "sOO", &port, &sent, &stamp) || tl_py_timestamp(stamp, &timestamp_ns) < 0)
        return NULL;
    struct tl_input *input = input_named(self, port);
    if (!input)
        return NULL;

    struct tl_bag bag = tl_py_borrow_bag();
    PyObject *is_done = NULL;
    TL_OWNED PyObject *spilled = NULL;
    if (tl_py_pack_bag(&bag, sent, &spilled) == 0) {
        timestamp_ns = timestamp_ns == TL_NO_TIME ? tl_py_video_timestamp(sent, &bag) : timestamp_ns;
        enum tl_write_result result = tl_try_write(tl_harness_feed(handle_of(self), input), &bag, timestamp_ns);
        is_done = result == TL_WRITE_DONE || result == TL_WRITE_FULL
                      ? PyBool_FromLong(result == TL_WRITE_DONE)
                      : PyErr_Format(PyExc_RuntimeError, "a harness cannot be used in the child of a fork");
    }
    tl_py_return_bag(&bag);
    return is_done;
}

static PyObject *drain(PyObject *self, PyObject *args)
{
    const char *port;
    if (!PyArg_ParseTuple(args, "s", &port))
        return NULL;
    struct tl_error err;
    struct tl_output *output = tl_output(tl_py_harness_node(self), port, &err);
    if (!output)
        return tl_py_raise(PyExc_ValueError, &err);

    struct tl_bag bag = tl_py_borrow_bag();
    int found = tl_read(tl_harness_drain(handle_of(self), output), &bag, &err);
    PyObject *result = found < 0 ? tl_py_raise(PyExc_RuntimeError, &err)
                       : found == 0
                           ? Py_NewRef(Py_None)
                           : Py_BuildValue("(y#L)", bag.data, (Py_ssize_t)bag.size, (long long)bag.timestamp_ns);
    tl_py_return_bag(&bag);
    return result;
}

static PyObject *counts(PyObject *self, PyObject *args)
{
    const char *port;
    struct tl_input *input = PyArg_ParseTuple(args, "s", &port) ? input_named(self, port) : NULL;
    if (!input)
        return NULL;
    return Py_BuildValue("(KK)", (unsigned long long)tl_input_queued(input),
                         (unsigned long long)tl_input_dropped(input));
}

static PyObject *finish_input(PyObject *self, PyObject *args)
{
    const char *port;
    struct tl_input *input = PyArg_ParseTuple(args, "s", &port) ? input_named(self, port) : NULL;
    if (input)
        tl_harness_finish_input(input);
    return input ? Py_NewRef(Py_None) : NULL;
}

static PyObject *is_due(PyObject *self, PyObject *unused)
{
    (void)unused;
    return PyBool_FromLong(tl_harness_is_due(handle_of(self)));
}

static PyObject *is_ending(PyObject *self, PyObject *unused)
{
    (void)unused;
    return PyBool_FromLong(tl_is_ending(tl_py_harness_node(self)));
}

// An exception stays pending: it is for the test, not for the log.
static int call_hook(struct tl_context *ctx, void *hook, struct tl_error *err)
{
    (void)ctx, (void)err;
    Py_XDECREF(PyObject_CallNoArgs(hook));
    tl_py_flush_postponed();
    return 0;
}

static PyObject *call(PyObject *self, PyObject *args)
{
    PyObject *hook;
    int is_process;
    if (!PyArg_ParseTuple(args, "Op", &hook, &is_process))
        return NULL;
    if (is_process)
        tl_harness_process(handle_of(self), call_hook, hook);
    else
        call_hook(NULL, hook, NULL);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static void add_record(const struct tl_log_entry *entry, void *list)
{
    if (PyErr_Occurred())
        return;
    TL_OWNED PyObject *attrs = entry->attrs ? tl_py_unpack_bag(tl_bag_cursor(entry->attrs)) : PyDict_New();
    TL_OWNED PyObject *record =
        attrs ? Py_BuildValue("(iy#O)", entry->level, entry->message, (Py_ssize_t)entry->message_size, attrs) : NULL;
    if (record)
        PyList_Append(list, record);
}

static PyObject *take_records(PyObject *self, PyObject *unused)
{
    (void)unused;
    TL_OWNED PyObject *list = PyList_New(0);
    if (list)
        tl_harness_take_records(handle_of(self), add_record, list);
    return PyErr_Occurred() ? NULL : Py_XNewRef(list);
}

int tl_py_add_harness_type(PyObject *module)
{
    static PyMethodDef methods[] = {
        {"make_current", make_current, METH_O | METH_STATIC, NULL},
        {"close_ports", close_ports, METH_NOARGS, NULL},
        {"feed", feed, METH_VARARGS, NULL},
        {"drain", drain, METH_VARARGS, NULL},
        {"counts", counts, METH_VARARGS, NULL},
        {"finish_input", finish_input, METH_VARARGS, NULL},
        {"is_due", is_due, METH_NOARGS, NULL},
        {"is_ending", is_ending, METH_NOARGS, NULL},
        {"call", call, METH_VARARGS, NULL},
        {"take_records", take_records, METH_NOARGS, NULL},
        {0},
    };
    static PyType_Slot slots[] = {
        {Py_tp_new, harness_construct}, {Py_tp_dealloc, harness_dealloc}, {Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {
        .name = "tatolab._native.Harness",
        .basicsize = sizeof(struct harness),
        .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
        .slots = slots,
    };
    return (harness_type = tl_py_add_type(module, &spec)) ? 0 : -1;
}
