// The native part of `tatolab.connect()`: one connection to the runtime, which holds frames, reads an output or writes
// to an input. python/tatolab/_client/ has the rest.
#include "native.h"

#include <pthread.h>
#include <unistd.h>

struct guest {
    PyObject ob_base;
    struct guest *next;
    struct tl_context *ctx;   // unless it is a sender
    struct tl_sender *sender; // both are NULL once it is closed
    int sender_fd;
    PyObject *frames; // the guest that holds the frames of its bags; NULL for that one itself
    int users;        // calls under way that may have given up the GIL
    bool is_closing;
    int64_t timestamp_ns; // of the last bag read
};

static PyTypeObject *guest_type;
static struct guest *guests;
PyObject *tl_py_guest;

struct tl_context *tl_py_guest_context(PyObject *guest)
{
    return ((struct guest *)guest)->ctx;
}

// The child must not touch the parent's links and frames, nor keep them alive.
static void after_fork(void)
{
    for (struct guest *guest = guests; guest; guest = guest->next) {
        if (guest->ctx)
            tl_guest_abandon(guest->ctx);
        if (guest->sender)
            close(guest->sender_fd);
        guest->sender = NULL;
        guest->is_closing = true;
        guest->users++; // for good, so that nothing is freed
    }
    guests = NULL;
    tl_py_guest = NULL;
}

static void use_frames(struct guest *guest)
{
    TL_OWNED PyObject *previous = tl_py_guest;
    tl_py_guest = Py_NewRef(guest->frames ? guest->frames : (PyObject *)guest);
}

static PyObject *construct(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    (void)keywords;
    int fd, sends;
    PyObject *frames;
    if (!PyArg_ParseTuple(args, "ipO", &fd, &sends, &frames))
        return NULL;
    TL_OWNED PyObject *self = PyType_GenericAlloc(type, 0);
    struct guest *guest = (struct guest *)self;
    if (!self) {
        close(fd);
        return NULL;
    }
    struct tl_error err;
    PyThreadState *thread = PyEval_SaveThread();
    guest->sender = sends ? tl_sender_open(guest->sender_fd = fd, &err) : NULL;
    guest->ctx = sends ? NULL : tl_guest_open(fd, &err);
    PyEval_RestoreThread(thread);
    if (!guest->sender && !guest->ctx)
        return tl_py_raise(PyExc_ConnectionError, &err);
    guest->frames = PyObject_TypeCheck(frames, guest_type) ? Py_NewRef(frames) : NULL;
    guest->timestamp_ns = TL_NO_TIME;
    guest->next = guests;
    guests = guest;
    use_frames(guest);
    return Py_NewRef(self);
}

static void release(struct guest *guest)
{
    struct guest **at = &guests;
    while (*at && *at != guest)
        at = &(*at)->next;
    if (!*at)
        return;
    *at = guest->next;
    tl_sender_close(guest->sender);
    tl_guest_free(guest->ctx);
    guest->sender = NULL;
    guest->ctx = NULL;
}

static void dealloc(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    release((struct guest *)self);
    Py_XDECREF(((struct guest *)self)->frames);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}

static void leave(struct guest **used)
{
    struct guest *guest = *used;
    if (guest && !--guest->users && guest->is_closing && guest->frames) {
        release(guest);
        Py_CLEAR(guest->frames);
    }
}

#define USED __attribute__((cleanup(leave))) struct guest

static struct guest *use(PyObject *self)
{
    struct guest *guest = (struct guest *)self;
    if (guest->is_closing)
        return (struct guest *)PyErr_Format(PyExc_ValueError, "it has been closed, or is from before a fork");
    guest->users++;
    return guest;
}

// The one that holds frames lasts until the last of them is gone.
static PyObject *close_guest(PyObject *self, PyObject *unused)
{
    (void)unused;
    USED *guest = (struct guest *)self;
    guest->users++;
    if (guest->ctx && !guest->is_closing)
        tl_guest_interrupt(guest->ctx);
    guest->is_closing = true;
    if (tl_py_guest == self)
        Py_CLEAR(tl_py_guest);
    for (struct guest *other = guests; other && !tl_py_guest; other = other->next)
        if (!other->frames && !other->is_closing)
            use_frames(other);
    return Py_NewRef(Py_None);
}

static PyObject *make_current(PyObject *self, PyObject *unused)
{
    (void)unused;
    USED *guest = use(self);
    if (guest)
        use_frames(guest);
    return guest ? Py_NewRef(Py_None) : NULL;
}

static PyObject *end_of_bags(struct guest *guest)
{
    enum tl_guest_state state = guest->is_closing ? TL_GUEST_ENDED : tl_guest_state(guest->ctx);
    if (state == TL_GUEST_ENDED)
        return PyErr_Format(PyExc_EOFError, "the stream has stopped, or the subscription was closed");
    return state == TL_GUEST_CUT_OFF ? PyErr_Format(PyExc_ConnectionError, "the runtime has gone") : Py_NewRef(Py_None);
}

static PyObject *read_bag(PyObject *self, PyObject *const *args, Py_ssize_t count)
{
    if (((struct guest *)self)->is_closing)
        return end_of_bags((struct guest *)self);
    USED *guest = count == 2 ? use(self) : (struct guest *)PyErr_Format(PyExc_TypeError, "it takes two arguments");
    int64_t timeout_ns = guest ? PyLong_AsLongLong(args[1]) : -1;
    if (timeout_ns < 0)
        return NULL;
    for (int64_t give_up_ns = tl_now_ns() + timeout_ns;; timeout_ns = give_up_ns - tl_now_ns()) {
        if (tl_guest_state(guest->ctx) == TL_GUEST_WAITS) {
            PyThreadState *thread = PyEval_SaveThread();
            tl_guest_wait(guest->ctx, timeout_ns > 0 ? timeout_ns : 0);
            PyEval_RestoreThread(thread);
        }
        if (guest->is_closing)
            return end_of_bags(guest);
        use_frames(guest);
        PyObject *bag = tl_py_read(tl_guest_input(guest->ctx), args[0], &guest->timestamp_ns);
        if (bag != Py_None)
            return bag;
        Py_DECREF(bag);
        if (PyErr_CheckSignals() < 0 || !(bag = end_of_bags(guest)) || timeout_ns <= 0)
            return PyErr_Occurred() ? NULL : bag;
        Py_DECREF(bag);
    }
}

static PyObject *begin_sleep(PyObject *self, PyObject *unused)
{
    (void)unused;
    int fds[2];
    struct guest *guest = use(self); // until end_sleep
    if (!guest)
        return NULL;
    return tl_guest_begin_sleep(guest->ctx, fds) ? Py_BuildValue("(ii)", fds[0], fds[1]) : PyTuple_New(0);
}

static PyObject *end_sleep(PyObject *self, PyObject *unused)
{
    (void)unused;
    USED *guest = (struct guest *)self;
    tl_guest_end_sleep(guest->ctx, true);
    return Py_NewRef(Py_None);
}

static PyObject *counts(PyObject *self, PyObject *unused)
{
    (void)unused;
    struct guest *guest = (struct guest *)self;
    unsigned long long dropped = guest->ctx ? tl_input_dropped(tl_guest_input(guest->ctx)) : 0;
    return guest->timestamp_ns == TL_NO_TIME ? Py_BuildValue("(KO)", dropped, Py_None)
                                             : Py_BuildValue("(KL)", dropped, (long long)guest->timestamp_ns);
}

static PyObject *send_bag(PyObject *self, PyObject *args)
{
    PyObject *sent, *stamp;
    int64_t timestamp_ns;
    USED *guest =
        PyArg_ParseTuple(args, "OO", &sent, &stamp) && tl_py_timestamp(stamp, &timestamp_ns) == 0 ? use(self) : NULL;
    if (!guest)
        return NULL;
    use_frames(guest);
    struct tl_error err;
    struct tl_bag bag = tl_py_borrow_bag();
    TL_OWNED PyObject *spilled = NULL;
    PyObject *result = NULL;
    if (tl_py_pack_bag(&bag, sent, &spilled) == 0) {
        timestamp_ns = timestamp_ns == TL_NO_TIME ? tl_py_video_timestamp(sent, &bag) : timestamp_ns;
        enum tl_send_result state = tl_sender_send(guest->sender, &bag, timestamp_ns, &err);
        struct tl_context *maker = state == TL_SEND_QUEUED ? tl_py_context() : NULL;
        if (maker)
            tl_guest_note_sent(maker, &bag);
        if (state == TL_SEND_FAILED)
            tl_py_raise(PyExc_RuntimeError, &err);
        else if (!PyErr_Occurred() && tl_py_seal_sent_pixels() == 0)
            result = PyLong_FromLong(state);
    }
    tl_py_return_bag(&bag);
    return result;
}

static PyObject *connect_to_runtime(PyObject *unused, PyObject *none)
{
    (void)unused, (void)none;
    struct tl_error err;
    int fd = tl_guest_connect(&err);
    return fd < 0 ? tl_py_raise(PyExc_ConnectionError, &err) : PyLong_FromLong(fd);
}

int tl_py_add_guest_type(PyObject *module)
{
    static PyMethodDef methods[] = {
        {"connect", connect_to_runtime, METH_NOARGS | METH_STATIC, NULL},
        {"close", close_guest, METH_NOARGS, NULL},
        {"make_current", make_current, METH_NOARGS, NULL},
        {"read", TL_METHOD(read_bag), METH_FASTCALL, NULL},
        {"begin_sleep", begin_sleep, METH_NOARGS, NULL},
        {"end_sleep", end_sleep, METH_NOARGS, NULL},
        {"counts", counts, METH_NOARGS, NULL},
        {"send", send_bag, METH_VARARGS, NULL},
        {0},
    };
    static PyType_Slot slots[] = {{Py_tp_new, construct}, {Py_tp_dealloc, dealloc}, {Py_tp_methods, methods}, {0}};
    static PyType_Spec spec = {
        .name = "tatolab._native.Guest",
        .basicsize = sizeof(struct guest),
        .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
        .slots = slots,
    };
    if (pthread_atfork(NULL, NULL, after_fork) != 0)
        return PyErr_NoMemory() ? 0 : -1;
    return (guest_type = tl_py_add_type(module, &spec)) ? 0 : -1;
}
