// Reading bags as they are, many to a call, for the recorder.
//
// A link can fill in 10 ms, and a thread that has the GIL may lose its core for longer. So a batch is gathered without
// the GIL, and for long enough that the writing thread is usually done with the one before.
#include "frame.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define BATCH_BYTES ((size_t)1 << 20)
#define BATCH_NS 50000000
#define QUIET_NS 1500000
// Polling spares the recorded node a system call for each bag.
#define NAP_NS 200000

// Each bag of a batch is this, then its source's address, then its data. spool.py reads them.
struct heading {
    int64_t timestamp_ns, written_ns;
    uint64_t dropped;
    uint32_t source_size, data_size;
};

struct batch {
    char *data;
    size_t size, capacity;
    struct tl_arrival last;
};

static bool append(struct batch *batch, const struct tl_bag *bag)
{
    struct heading heading = {bag->timestamp_ns, batch->last.written_ns, batch->last.dropped,
                              (uint32_t)strlen(bag->source), (uint32_t)bag->size};
    size_t end = batch->size + sizeof heading + heading.source_size + heading.data_size;
    if (end > batch->capacity) {
        char *data = realloc(batch->data, 2 * end);
        if (!data)
            return false;
        batch->data = data;
        batch->capacity = 2 * end;
    }
    char *at = mempcpy(batch->data + batch->size, &heading, sizeof heading);
    memcpy(mempcpy(at, bag->source, heading.source_size), bag->data, bag->size);
    batch->size = end;
    return true;
}

// A bag with frames ends the batch, so that the caller has its say on how many are held. One whose frames find no room
// is no error here: its link counts it as dropped. False when out of memory.
static bool gather(struct tl_input *input, struct tl_bag *bag, struct batch *batch)
{
    struct tl_error err;
    int64_t began = tl_now_ns(), last_bag_ns = began;
    for (int64_t now = began; now - began < BATCH_NS && now - last_bag_ns < QUIET_NS; now = tl_now_ns()) {
        if (tl_read_arrival(input, bag, &batch->last, &err) <= 0) {
            nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
            continue;
        }
        if (!append(batch, bag))
            return false;
        if (batch->last.frame_count || batch->size >= BATCH_BYTES)
            break;
        last_bag_ns = now;
    }
    return true;
}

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

PyObject *tl_py_read_arrivals(PyObject *self, PyObject *args)
{
    PyObject *port, *frame_type;
    struct tl_input *input = PyArg_ParseTuple(args, "OO", &port, &frame_type) ? tl_py_input(self, port) : NULL;
    if (!input)
        return NULL;

    struct batch batch = {0};
    struct tl_bag bag = tl_py_borrow_bag();
    PyThreadState *thread = PyEval_SaveThread();
    bool is_whole = gather(input, &bag, &batch);
    PyEval_RestoreThread(thread);
    tl_py_return_bag(&bag);

    TL_OWNED PyObject *bags =
        is_whole ? PyBytes_FromStringAndSize(batch.data, (Py_ssize_t)batch.size) : PyErr_NoMemory();
    free(batch.data);
    TL_OWNED PyObject *frames = bags ? open_frames(frame_type, &batch.last) : NULL;
    return frames ? PyTuple_Pack(2, bags, frames) : NULL;
}

PyObject *tl_py_sent_from(PyObject *self, PyObject *args)
{
    PyObject *port;
    const char *source;
    struct tl_input *input = PyArg_ParseTuple(args, "Os", &port, &source) ? tl_py_input(self, port) : NULL;
    return input ? PyLong_FromUnsignedLongLong(tl_input_sent_from(input, source)) : NULL;
}
