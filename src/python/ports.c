// The types of ctx.inputs and ctx.outputs, and how they find a port by its name.
#include "native.h"

// The ports of one direction that have been asked for, by the names that the node uses.
struct port_cache {
    void *(*find)(struct tl_context *ctx, const char *name, struct tl_error *err);
    PyObject *by_name;
    PyObject *last_name; // nearly always a constant in the caller's code, so the same object comes again
    void *last_port;
};

static void *find_input(struct tl_context *ctx, const char *name, struct tl_error *err)
{
    return tl_input(ctx, name, err);
}

static void *find_output(struct tl_context *ctx, const char *name, struct tl_error *err)
{
    return tl_output(ctx, name, err);
}

static struct port_cache inputs = {.find = find_input}, outputs = {.find = find_output};

static void *look_up(struct port_cache *cache, PyObject *name)
{
    if (!PyUnicode_Check(name))
        return tl_py_wrong_type("a port's name", "a str", name);
    PyObject *known = PyDict_GetItem(cache->by_name, name);
    if (known)
        return PyLong_AsVoidPtr(known);

    struct tl_error err;
    const char *text = PyUnicode_AsUTF8AndSize(name, NULL);
    if (!text)
        return NULL;
    void *port = cache->find(tl_py_node, text, &err);
    if (!port)
        return tl_py_raise(PyExc_ValueError, &err);
    TL_OWNED PyObject *address = PyLong_FromVoidPtr(port);
    return address && PyDict_SetItem(cache->by_name, name, address) == 0 ? port : NULL;
}

static void *port_named(struct port_cache *cache, PyObject *name)
{
    if (!tl_py_node)
        return tl_py_context();
    if (name == cache->last_name)
        return cache->last_port;
    void *port = look_up(cache, name);
    if (port) {
        TL_OWNED PyObject *previous = cache->last_name;
        cache->last_name = Py_NewRef(name);
        cache->last_port = port;
    }
    return port;
}

struct tl_input *tl_py_input(PyObject *name)
{
    return port_named(&inputs, name);
}

struct tl_output *tl_py_output(PyObject *name)
{
    return port_named(&outputs, name);
}

static bool add_type(PyObject *module, const char *name, PyMethodDef *methods, struct port_cache *cache)
{
    PyType_Slot slots[] = {{Py_tp_methods, methods}, {0}};
    PyType_Spec spec = {.name = name, .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, .slots = slots};
    cache->by_name = PyDict_New();
    return cache->by_name && tl_py_add_type(module, &spec);
}

int tl_py_add_port_types(PyObject *module)
{
    bool added = add_type(module, "tatolab._native.Inputs", tl_py_input_methods, &inputs) &&
                 add_type(module, "tatolab._native.Outputs", tl_py_output_methods, &outputs);
    return added ? 0 : -1;
}
