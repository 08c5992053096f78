// Reading bags as they are, many to a call, for the recorder.
#include "frame.h"

#include <string.h>

#define BATCH_BAGS 1024
#define BATCH_BYTES ((size_t)1 << 20)

static PyObject *open_frames(PyObject *type, const struct tl_arrival *arrival)
{
    TL_OWNED PyObject *frames = PyTuple_New((Py_ssize_t)arrival->frame_count);
    for (size_t i = 0; frames && i < arrival->frame_count; i++) {
        const char *id = arrival->surface_ids[i];
        PyObject *frame = tl_py_open_frame(type, id, strlen(id), TL_NO_TIME, NULL);
        if (!frame || PyTuple_SetItem(frames, (Py_ssize_t)i, frame) < 0)
            return NULL;
    }
    return Py_XNewRef(frames);
}

static int append(PyObject *batch, PyObject *frame_type, const struct tl_bag *bag, const struct tl_arrival *arrival)
{
    TL_OWNED PyObject *frames = open_frames(frame_type, arrival);
    TL_OWNED PyObject *item =
        frames ? Py_BuildValue("(sy#LLKO)", bag->source, bag->data, (Py_ssize_t)bag->size, (long long)bag->timestamp_ns,
                               (long long)arrival->written_ns, (unsigned long long)arrival->dropped, frames)
               : NULL;
    return item ? PyList_Append(batch, item) : -1;
}

PyObject *tl_py_read_arrivals(PyObject *self, PyObject *args)
{
    PyObject *port, *frame_type;
    struct tl_input *input = PyArg_ParseTuple(args, "OO", &port, &frame_type) ? tl_py_input(self, port) : NULL;
    TL_OWNED PyObject *batch = input ? PyList_New(0) : NULL;
    if (!batch)
        return NULL;

    struct tl_error err;
    struct tl_arrival arrival = {0};
    struct tl_bag bag = tl_py_borrow_bag();
    size_t bytes = 0;
    int status = 0;
    // A bag with frames ends the batch, so that the caller has its say on how many are held. One whose frames find no
    // room is no error here: its link counts it as dropped.
    for (int count = 0; status == 0 && count < BATCH_BAGS && bytes < BATCH_BYTES && !arrival.frame_count; count++) {
        if (tl_read_arrival(input, &bag, &arrival, &err) <= 0)
            break;
        bytes += bag.size;
        status = append(batch, frame_type, &bag, &arrival);
    }
    tl_py_return_bag(&bag);
    return status < 0 ? NULL : Py_BuildValue("(On)", batch, (Py_ssize_t)bytes);
}

PyObject *tl_py_sent_from(PyObject *self, PyObject *args)
{
    PyObject *port;
    const char *source;
    struct tl_input *input = PyArg_ParseTuple(args, "Os", &port, &source) ? tl_py_input(self, port) : NULL;
    return input ? PyLong_FromUnsignedLongLong(tl_input_sent_from(input, source)) : NULL;
}
