// When `read_all` meets a bad bag it returns the good ones before it, and the exception waits here.
#include "native.h"

#include <stdlib.h>

static struct postponed {
    struct postponed *next;
    struct tl_input *input;
    PyObject *exception;
} * waiting;

static struct postponed **place_of(struct tl_input *input)
{
    struct postponed **place = &waiting;
    while (*place && (*place)->input != input)
        place = &(*place)->next;
    return place;
}

static void raise_and_remove(struct postponed **place)
{
    struct postponed *entry = *place;
    PyObject *exception = entry->exception;
    *place = entry->next;
    free(entry);
    PyErr_Restore(Py_NewRef((PyObject *)Py_TYPE(exception)), exception, PyException_GetTraceback(exception));
}

void tl_py_postpone(struct tl_input *input)
{
    struct postponed *entry = malloc(sizeof *entry);
    if (!entry) {
        PyErr_WriteUnraisable(NULL);
        return;
    }
    PyObject *exception = tl_py_take_exception();
    *entry = (struct postponed){waiting, input, exception};
    waiting = entry;
}

bool tl_py_has_postponed(struct tl_input *input)
{
    return *place_of(input);
}

int tl_py_raise_postponed(struct tl_input *input)
{
    struct postponed **place = place_of(input);
    if (!*place)
        return 0;
    raise_and_remove(place);
    return -1;
}

int tl_py_flush_postponed(void)
{
    if (!waiting)
        return 0;
    if (!PyErr_Occurred())
        raise_and_remove(&waiting);
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    while (waiting) {
        raise_and_remove(&waiting);
        PyErr_WriteUnraisable(NULL);
    }
    PyErr_Restore(type, value, traceback);
    return -1;
}
