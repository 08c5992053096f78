// The methods of ctx.inputs.
#include "native.h"

#include <stdlib.h>

// The function that builds `into` from a bag, which Python works out once for each class.
static PyObject *ask_for_builder(PyObject *into)
{
    static PyObject *find_builder;
    if (!find_builder) {
        TL_OWNED PyObject *module = PyImport_ImportModule("tatolab.stream._into");
        if (!module || !(find_builder = PyObject_GetAttrString(module, "builder_for")))
            return NULL;
    }
    return PyObject_CallFunctionObjArgs(find_builder, into, NULL);
}

static PyObject *builder_for(PyObject *into)
{
    static PyObject *last_into, *last_builder;
    if (into == last_into && last_builder)
        return Py_NewRef(last_builder);
    PyObject *builder = ask_for_builder(into);
    if (!builder)
        return NULL;
    TL_OWNED PyObject *previous_into = last_into;
    TL_OWNED PyObject *previous_builder = last_builder;
    last_into = Py_NewRef(into);
    last_builder = Py_NewRef(builder);
    return builder;
}

// One call of a reading method.
struct reading {
    struct tl_input *input;
    PyObject *builder; // owned; NULL for plain dicts

    // Of the last bag. `source` is NULL when there was none.
    int64_t timestamp_ns;
    const char *source;
};

static void end_reading(struct reading *reading)
{
    Py_XDECREF(reading->builder);
}

#define READING __attribute__((cleanup(end_reading))) struct reading

static int begin_reading(struct reading *reading, PyObject *self, const char *function, PyObject *const *args,
                         Py_ssize_t count, PyObject *keywords)
{
    PyObject *values[2] = {0};
    if (count == 1 && !keywords) {
        values[0] = args[0];
    } else {
        struct tl_py_signature signature = {function, {"port", "into"}, .required = 1, .positional = 1};
        if (tl_py_parse(&signature, args, count, keywords, values) < 0)
            return -1;
    }
    if (!(reading->input = tl_py_input(self, values[0])))
        return -1;
    // Before anything is read, so that a class that cannot be built costs no bag.
    if (values[1] && values[1] != Py_None && !(reading->builder = builder_for(values[1])))
        return -1;
    return tl_py_raise_postponed(reading->input);
}

static PyObject *build(PyObject *builder, struct tl_cursor cursor)
{
    if (!builder)
        return tl_py_unpack_bag(cursor);
    PyObject *frame_type = tl_py_frame_type_built_by(builder);
    if (frame_type)
        return tl_py_unpack_frame(frame_type, cursor);
    TL_OWNED PyObject *dict = tl_py_unpack_bag(cursor);
    return dict ? PyObject_CallFunctionObjArgs(builder, dict, NULL) : NULL;
}

static PyObject *take(struct reading *reading)
{
    struct tl_error err;
    struct tl_bag bag = tl_py_borrow_bag();
    int found = tl_read(reading->input, &bag, &err);
    PyObject *built = found > 0 ? build(reading->builder, tl_bag_cursor(&bag)) : NULL;
    reading->timestamp_ns = bag.timestamp_ns;
    reading->source = found > 0 ? bag.source : NULL;
    tl_py_return_bag(&bag);

    if (found >= 0)
        return found ? built : Py_NewRef(Py_None);
    tl_py_make_room(&err); // for the next bag: this one is dropped
    return tl_py_raise(PyExc_RuntimeError, &err);
}

PyObject *tl_py_read(struct tl_input *input, PyObject *into, int64_t *timestamp_ns)
{
    READING reading = {input};
    PyObject *bag = into == Py_None || (reading.builder = builder_for(into)) ? take(&reading) : NULL;
    if (reading.source)
        *timestamp_ns = reading.timestamp_ns;
    return bag;
}

static PyObject *read_one(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords)
{
    READING reading = {0};
    return begin_reading(&reading, self, "read", args, count, keywords) < 0 ? NULL : take(&reading);
}

static PyObject *read_with_timestamp(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords)
{
    READING reading = {0};
    TL_OWNED PyObject *bag =
        begin_reading(&reading, self, "read_with_timestamp", args, count, keywords) < 0 ? NULL : take(&reading);
    if (!bag)
        return NULL;
    if (!reading.source)
        return PyTuple_Pack(2, Py_None, Py_None);
    return Py_BuildValue("(OL)", bag, (long long)reading.timestamp_ns);
}

static PyObject *read_from_inbound_link(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords)
{
    READING reading = {0};
    TL_OWNED PyObject *bag =
        begin_reading(&reading, self, "read_from_inbound_link", args, count, keywords) < 0 ? NULL : take(&reading);
    return bag ? Py_BuildValue("(Oz)", bag, reading.source) : NULL;
}

static PyObject *read_all(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords)
{
    READING reading = {0};
    TL_OWNED PyObject *bags =
        begin_reading(&reading, self, "read_all", args, count, keywords) < 0 ? NULL : PyList_New(0);
    if (!bags)
        return NULL;
    // Only what is queued now, or a fast writer would keep the call from ever returning.
    for (uint64_t left = tl_input_queued(reading.input); left > 0; left--) {
        TL_OWNED PyObject *bag = take(&reading);
        if (bag && !reading.source)
            break;
        if (!bag && PyList_Size(bags) > 0 && PyErr_ExceptionMatches(PyExc_Exception)) {
            tl_py_postpone(reading.input);
            break;
        }
        if (!bag || PyList_Append(bags, bag) < 0)
            return NULL;
    }
    return Py_NewRef(bags);
}

static struct tl_input *sole_input(PyObject *self, const char *function, PyObject *const *args, Py_ssize_t count,
                                   PyObject *keywords)
{
    struct tl_py_signature signature = {function, {"port"}, .required = 1, .positional = 1};
    PyObject *name = NULL;
    return tl_py_parse(&signature, args, count, keywords, &name) < 0 ? NULL : tl_py_input(self, name);
}

static PyObject *has_data(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords)
{
    struct tl_input *input = sole_input(self, "has_data", args, count, keywords);
    return input ? PyBool_FromLong(tl_input_queued(input) > 0 || tl_py_has_postponed(input)) : NULL;
}

static PyObject *dropped(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords)
{
    struct tl_input *input = sole_input(self, "dropped", args, count, keywords);
    return input ? PyLong_FromUnsignedLongLong(tl_input_dropped(input)) : NULL;
}

static PyObject *finished(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords)
{
    struct tl_input *input = sole_input(self, "finished", args, count, keywords);
    return input ? PyBool_FromLong(tl_input_is_finished(input)) : NULL;
}

static PyObject *clear(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords)
{
    struct tl_input *input = sole_input(self, "clear", args, count, keywords);
    return input ? PyLong_FromUnsignedLongLong(tl_input_clear(input)) : NULL;
}

static PyObject *inbound_link_names(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords)
{
    struct tl_input *input = sole_input(self, "inbound_link_names", args, count, keywords);
    TL_OWNED PyObject *json = input ? PyImport_ImportModule("json") : NULL;
    if (!json)
        return NULL;
    char *text = tl_input_sources(input);
    PyObject *names = text ? PyObject_CallMethod(json, "loads", "s", text) : PyErr_NoMemory();
    free(text);
    return names;
}

// These three serve audio windows, in python/tatolab/_host/audio_windows.py.
static PyObject *queued(PyObject *self, PyObject *port)
{
    struct tl_input *input = tl_py_input(self, port);
    return input ? PyLong_FromUnsignedLongLong(tl_input_queued(input)) : NULL;
}

static PyObject *read_packed(PyObject *self, PyObject *port)
{
    struct tl_input *input = tl_py_input(self, port);
    if (!input)
        return NULL;
    struct tl_error err;
    struct tl_bag bag = tl_py_borrow_bag();
    int found = tl_read(input, &bag, &err);
    PyObject *result = found < 0    ? tl_py_raise(PyExc_RuntimeError, &err)
                       : found == 0 ? Py_NewRef(Py_None)
                                    : Py_BuildValue("(y#sLO)", bag.data, (Py_ssize_t)bag.size, bag.source,
                                                    (long long)bag.timestamp_ns, bag.follows_drop ? Py_True : Py_False);
    tl_py_return_bag(&bag);
    return result;
}

static PyObject *note_piece(PyObject *self, PyObject *args)
{
    PyObject *port, *stamp;
    int has_more;
    struct tl_bag piece = {0};
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(args, "OOp|y#", &port, &stamp, &has_more, &piece.data, &size) ||
        tl_py_timestamp(stamp, &piece.timestamp_ns) < 0)
        return NULL;
    piece.size = (size_t)size;
    struct tl_input *input = tl_py_input(self, port);
    if (input)
        tl_input_note_piece(input, piece.data ? &piece : NULL, has_more);
    return input ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef tl_py_input_methods[] = {
    {"read", TL_METHOD(read_one), TL_FAST, "The next bag, or None."},
    {"read_with_timestamp", TL_METHOD(read_with_timestamp), TL_FAST,
     "The next bag and its timestamp, or (None, None)."},
    {"read_from_inbound_link", TL_METHOD(read_from_inbound_link), TL_FAST, "The next bag and its source's address."},
    {"read_all", TL_METHOD(read_all), TL_FAST, "Every bag that is queued now."},
    {"has_data", TL_METHOD(has_data), TL_FAST, "Whether a bag is queued."},
    {"dropped", TL_METHOD(dropped), TL_FAST, "How many bags the input's links have lost."},
    {"finished", TL_METHOD(finished), TL_FAST, "Whether all its sources have finished, and it has been read out."},
    {"clear", TL_METHOD(clear), TL_FAST, "Drops the bags that are queued, and returns how many."},
    {"inbound_link_names", TL_METHOD(inbound_link_names), TL_FAST, "The addresses of its links' sources."},
    {"_queued", queued, METH_O, NULL},
    {"_read_packed", read_packed, METH_O, NULL},
    {"_read_arrivals", tl_py_read_arrivals, METH_VARARGS, NULL},
    {"_sent_from", tl_py_sent_from, METH_VARARGS, NULL},
    {"_note_piece", note_piece, METH_VARARGS, NULL},
    {0},
};
