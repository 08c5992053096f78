// The module tatolab._native, and its functions that need no node. python/tatolab/_native.pyi describes it.
#include "native.h"

#include <stdlib.h>
#include <sys/mman.h>

static PyObject *pack(PyObject *module, PyObject *mapping)
{
    (void)module;
    PyObject *bytes = NULL;
    struct tl_bag bag = tl_py_borrow_bag();
    if (tl_py_pack_bag(&bag, mapping, NULL) == 0)
        bytes = bag.overflowed ? PyErr_Format(PyExc_ValueError, "the bag is over 16 MiB")
                               : PyBytes_FromStringAndSize((const char *)bag.data, (Py_ssize_t)bag.size);
    tl_py_return_bag(&bag);
    return bytes;
}

static PyObject *unpack(PyObject *module, PyObject *bytes)
{
    (void)module;
    char *data;
    Py_ssize_t size;
    if (PyBytes_AsStringAndSize(bytes, &data, &size) < 0)
        return NULL;
    return tl_py_unpack_bag((struct tl_cursor){.at = (unsigned char *)data, .end = (unsigned char *)data + size});
}

static PyObject *as_received(PyObject *module, PyObject *mapping)
{
    (void)module;
    PyObject *copy = NULL;
    TL_OWNED PyObject *spilled = NULL;
    struct tl_bag bag = tl_py_borrow_bag();
    if (tl_py_pack_bag(&bag, mapping, &spilled) == 0)
        copy = bag.overflowed ? PyErr_Format(PyExc_ValueError, "the bag is over 16 MiB, or an array in it over 256 MiB")
                              : tl_py_unpack_bag(tl_bag_cursor(&bag));
    tl_py_return_bag(&bag);
    return copy;
}

static PyObject *numpy(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    return Py_XNewRef(tl_py_numpy());
}

static PyObject *cast_name(PyObject *module, PyObject *text)
{
    (void)module;
    TL_OWNED PyObject *utf8 = PyUnicode_AsEncodedString(text, "utf-8", "replace");
    if (!utf8)
        return NULL;
    char name[TL_NAME_SIZE];
    tl_name_cast(PyBytes_AsString(utf8), name);
    return PyUnicode_FromString(name);
}

static PyObject *to_wall_ns(PyObject *module, PyObject *monotonic)
{
    (void)module;
    long long monotonic_ns = PyLong_AsLongLong(monotonic);
    if (monotonic_ns == -1 && PyErr_Occurred())
        return NULL;
    return PyLong_FromLongLong(tl_to_wall_ns(monotonic_ns));
}

static PyObject *hide_secrets(PyObject *module, PyObject *args)
{
    (void)module;
    const char *text, *config_json;
    if (!PyArg_ParseTuple(args, "ss", &text, &config_json))
        return NULL;
    char *hidden = tl_hide_secrets(text, config_json);
    PyObject *result = hidden ? PyUnicode_FromString(hidden) : PyErr_NoMemory();
    free(hidden);
    return result;
}

// Some builds of Python, conda's among them, have no os.memfd_create.
static PyObject *memory_file(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    int fd = memfd_create("tatolab-file", MFD_CLOEXEC);
    return fd < 0 ? PyErr_SetFromErrno(PyExc_OSError) : PyLong_FromLong(fd);
}

static PyObject *name_was(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *name = NULL, *former = NULL;
    return PyArg_ParseTuple(arguments, "ss", &name, &former) ? PyBool_FromLong(tl_name_was(name, former)) : NULL;
}

static PyMethodDef functions[] = {
    {"pack", pack, METH_O, NULL},
    {"unpack", unpack, METH_O, NULL},
    {"as_received", as_received, METH_O, NULL},
    {"numpy", numpy, METH_NOARGS, NULL},
    {"cast_name", cast_name, METH_O, NULL},
    {"name_was", name_was, METH_VARARGS, NULL},
    {"to_wall_ns", to_wall_ns, METH_O, NULL},
    {"hide_secrets", hide_secrets, METH_VARARGS, NULL},
    {"memory_file", memory_file, METH_NOARGS, NULL},
    {0},
};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    // A process is one node, or one test, so the state is static.
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "tatolab._native", .m_size = -1,
                                     .m_methods = functions};
    TL_OWNED PyObject *module = PyModule_Create(&definition);
    if (!module || PyModule_AddFunctions(module, tl_py_host_functions) < 0 || tl_py_add_frame_type(module) < 0 ||
        PyModule_AddFunctions(module, tl_py_task_functions) < 0 || tl_py_add_port_types(module) < 0 ||
        tl_py_add_effect_type(module) < 0 || PyModule_AddFunctions(module, tl_py_recorded_functions) < 0 ||
        PyModule_AddFunctions(module, tl_py_playback_functions) < 0 || tl_py_add_harness_type(module) < 0 ||
        tl_py_add_guest_type(module) < 0)
        return NULL;
    return Py_NewRef(module);
}
