// A frame's pixels must not change once readers can see them. A node that kept its writable array, to draw the next
// image in it, gets numpy's read-only error in place of torn frames downstream.
#include "native.h"

// Pairs of a weak reference to an array and the address of its frame, which is valid while the array lives.
static PyObject *lent;

// Returns 1 when the entry has to be looked at again later.
static int seal(PyObject *entry)
{
    TL_OWNED PyObject *array = PyObject_CallNoArgs(PyTuple_GetItem(entry, 0));
    if (!array)
        return -1;
    if (array == Py_None)
        return 0;
    if (tl_frame_canvas(PyLong_AsVoidPtr(PyTuple_GetItem(entry, 1))))
        return 1;
    TL_OWNED PyObject *done = PyObject_CallMethod(array, "setflags", "O", Py_False);
    return done ? 0 : -1;
}

static int keep(PyObject *entry)
{
    if (!lent && !(lent = PyList_New(0)))
        return -1;
    return PyList_Append(lent, entry);
}

int tl_py_seal_sent_pixels(void)
{
    if (!lent)
        return 0;
    TL_OWNED PyObject *entries = lent;
    lent = NULL;
    for (Py_ssize_t i = 0; i < PyList_Size(entries); i++) {
        PyObject *entry = PyList_GetItem(entries, i);
        int open = seal(entry);
        if (open < 0 || (open && keep(entry) < 0))
            return -1;
    }
    return 0;
}

int tl_py_lend_pixels(struct tl_frame *frame, PyObject *array)
{
    // Also forgets dead arrays, for a node that draws and never writes.
    if (tl_py_seal_sent_pixels() < 0)
        return -1;
    TL_OWNED PyObject *entry = Py_BuildValue("(NN)", PyWeakref_NewRef(array, NULL), PyLong_FromVoidPtr(frame));
    return entry ? keep(entry) : -1;
}
