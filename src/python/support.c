// Errors, arguments and scratch bags.
#include "native.h"

PyObject *tl_py_raise(PyObject *kind, const struct tl_error *err)
{
    return PyErr_Format(kind, "%s", err->message);
}

PyObject *tl_py_wrong_type(const char *what, const char *expected, PyObject *given)
{
    TL_OWNED PyObject *name = PyType_GetName(Py_TYPE(given));
    return name ? PyErr_Format(PyExc_TypeError, "%s must be %s, not %U", what, expected, name) : NULL;
}

PyObject *tl_py_encode(PyObject *text)
{
    return PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace");
}

PyObject *tl_py_take_exception(void)
{
    TL_OWNED PyObject *type = NULL;
    TL_OWNED PyObject *traceback = NULL;
    PyObject *exception = NULL;
    PyErr_Fetch(&type, &exception, &traceback);
    PyErr_NormalizeException(&type, &exception, &traceback);
    if (traceback)
        PyException_SetTraceback(exception, traceback);
    return exception;
}

int tl_py_timestamp(PyObject *given, int64_t *timestamp_ns)
{
    *timestamp_ns = TL_NO_TIME;
    if (!given || given == Py_None)
        return 0;
    if (!PyIndex_Check(given)) {
        tl_py_wrong_type("timestamp_ns", "an int of nanoseconds", given);
        return -1;
    }
    int overflow;
    *timestamp_ns = PyLong_AsLongLongAndOverflow(given, &overflow);
    if (overflow)
        PyErr_SetString(PyExc_OverflowError, "timestamp_ns does not fit in 64 bits");
    return *timestamp_ns == -1 && PyErr_Occurred() ? -1 : 0;
}

PyTypeObject *tl_py_add_type(PyObject *module, PyType_Spec *spec)
{
    PyObject *type = PyType_FromSpec(spec);
    if (type && PyModule_AddType(module, (PyTypeObject *)type) < 0)
        Py_CLEAR(type);
    return (PyTypeObject *)type;
}

static int place_keyword(const struct tl_py_signature *signature, PyObject *name, PyObject *value, PyObject **values)
{
    for (size_t i = 0; signature->names[i]; i++) {
        if (PyUnicode_CompareWithASCIIString(name, signature->names[i]) != 0)
            continue;
        if (values[i]) {
            PyErr_Format(PyExc_TypeError, "%s() got %R twice", signature->function, name);
            return -1;
        }
        values[i] = value;
        return 0;
    }
    PyErr_Format(PyExc_TypeError, "%s() has no argument %R", signature->function, name);
    return -1;
}

int tl_py_parse(const struct tl_py_signature *signature, PyObject *const *args, Py_ssize_t count, PyObject *keywords,
                PyObject **values)
{
    if (count > signature->positional) {
        PyErr_Format(PyExc_TypeError, "%s() got %zd positional arguments, and takes at most %zd", signature->function,
                     count, signature->positional);
        return -1;
    }
    for (Py_ssize_t i = 0; i < count; i++)
        values[i] = args[i];

    Py_ssize_t named = keywords ? PyTuple_Size(keywords) : 0;
    for (Py_ssize_t i = 0; i < named; i++)
        if (place_keyword(signature, PyTuple_GetItem(keywords, i), args[count + i], values) < 0)
            return -1;

    for (Py_ssize_t i = count; i < signature->required; i++) {
        if (!values[i]) {
            PyErr_Format(PyExc_TypeError, "%s() needs the argument '%s'", signature->function, signature->names[i]);
            return -1;
        }
    }
    return 0;
}

static struct tl_bag spare;

struct tl_bag tl_py_borrow_bag(void)
{
    struct tl_bag bag = {.data = spare.data, .capacity = spare.capacity};
    spare.data = NULL;
    spare.capacity = 0;
    return bag;
}

void tl_py_return_bag(struct tl_bag *bag)
{
    if (spare.data)
        tl_bag_free(&spare);
    spare.data = bag->data;
    spare.capacity = bag->capacity;
}
