// The types of ctx.inputs and ctx.outputs, and how they find a port by its name.
#include "native.h"

// The ports of one direction, with those that have been asked for by the names that the node uses.
struct ports {
    PyObject ob_base;
    PyObject *harness; // NULL in a stream
    PyObject *by_name;
    PyObject *last_name; // nearly always a constant in the caller's code, so the same object comes again
    void *last_port;
};

typedef void *(*port_finder)(struct tl_context *ctx, const char *name, struct tl_error *err);

static void *find_input(struct tl_context *ctx, const char *name, struct tl_error *err)
{
    return tl_input(ctx, name, err);
}

static void *find_output(struct tl_context *ctx, const char *name, struct tl_error *err)
{
    return tl_output(ctx, name, err);
}

PyObject *tl_py_ports_harness(PyObject *self)
{
    return ((struct ports *)self)->harness;
}

struct tl_context *tl_py_ports_node(PyObject *self)
{
    if (tl_py_task_getter && tl_py_enter_task() < 0)
        return NULL;
    if (tl_py_node)
        return tl_py_node;
    PyObject *harness = tl_py_ports_harness(self);
    if (harness)
        return tl_py_harness_check_open(harness) < 0 ? NULL : tl_py_harness_node(harness);
    if (tl_py_context())
        PyErr_SetString(PyExc_RuntimeError, "these ports belong to no node");
    return NULL;
}

static void *look_up(struct ports *ports, struct tl_context *ctx, port_finder find, PyObject *name)
{
    if (!PyUnicode_Check(name))
        return tl_py_wrong_type("a port's name", "a str", name);
    PyObject *known = PyDict_GetItem(ports->by_name, name);
    if (known)
        return PyLong_AsVoidPtr(known);

    struct tl_error err;
    const char *text = PyUnicode_AsUTF8AndSize(name, NULL);
    if (!text)
        return NULL;
    void *port = find(ctx, text, &err);
    if (!port)
        return tl_py_raise(PyExc_ValueError, &err);
    TL_OWNED PyObject *address = PyLong_FromVoidPtr(port);
    return address && PyDict_SetItem(ports->by_name, name, address) == 0 ? port : NULL;
}

static void *port_named(PyObject *self, port_finder find, PyObject *name)
{
    struct ports *ports = (struct ports *)self;
    struct tl_context *ctx = tl_py_ports_node(self);
    if (!ctx)
        return NULL;
    if (name == ports->last_name)
        return ports->last_port;
    void *port = look_up(ports, ctx, find, name);
    if (port) {
        TL_OWNED PyObject *previous = ports->last_name;
        ports->last_name = Py_NewRef(name);
        ports->last_port = port;
    }
    return port;
}

struct tl_input *tl_py_input(PyObject *self, PyObject *name)
{
    return port_named(self, find_input, name);
}

struct tl_output *tl_py_output(PyObject *self, PyObject *name)
{
    return port_named(self, find_output, name);
}

static PyObject *ports_construct(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    (void)args, (void)keywords;
    TL_OWNED PyObject *self = PyType_GenericAlloc(type, 0);
    struct ports *ports = (struct ports *)self;
    if (!self || !(ports->by_name = PyDict_New()))
        return NULL;
    ports->harness = Py_XNewRef(tl_py_harness());
    return Py_NewRef(self);
}

static void ports_dealloc(PyObject *self)
{
    struct ports *ports = (struct ports *)self;
    PyTypeObject *type = Py_TYPE(self);
    Py_XDECREF(ports->by_name);
    Py_XDECREF(ports->last_name);
    Py_XDECREF(ports->harness);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}

static bool add_type(PyObject *module, const char *name, PyMethodDef *methods)
{
    PyType_Slot slots[] = {{Py_tp_new, ports_construct}, {Py_tp_dealloc, ports_dealloc}, {Py_tp_methods, methods}, {0}};
    PyType_Spec spec = {
        .name = name,
        .basicsize = sizeof(struct ports),
        .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
        .slots = slots,
    };
    return tl_py_add_type(module, &spec);
}

int tl_py_add_port_types(PyObject *module)
{
    bool added = add_type(module, "tatolab._native.Inputs", tl_py_input_methods) &&
                 add_type(module, "tatolab._native.Outputs", tl_py_output_methods);
    return added ? 0 : -1;
}
