// Runs libtatolab's node loop with Python hooks. The loop waits without the GIL. A hook takes it, and it is kept
// from one call of `process` to the next while there is work and no other thread to want it.
#include "native.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define CALLS_BETWEEN_COUNTS 16

// The items of the tuple that `prepare` returns: what the hooks are called with, then each hook or None.
enum hook {
    CONTEXT,
    START,
    PROCESS,
    STOP,
    TEARDOWN,
    ANSWER_CONFIG, // from the JSON of the runtime's request to that of the reply
    HOOK_COUNT
};

struct tl_context *tl_py_node;
static bool forked;

// Only hooks: ports, execution and config all come from the runtime.
static struct tl_node_class python_class;

static struct {
    PyThreadState *thread;        // NULL while the main thread has the GIL
    PyObject *prepare, *describe; // borrowed from the caller of run_node
    PyObject *count_threads;
    unsigned calls_with_gil;
    bool may_interrupt; // the hook that is running
    PyObject *prepared;
    PyObject *hooks[HOOK_COUNT]; // borrowed from `prepared`; NULL for none
    PyObject *trace;             // the bytes that the last error borrows
    PyObject *reply;             // the bytes that the last answer to `set` borrows
} host;

static struct tl_context *node_of_this_thread(void)
{
    if (tl_py_node)
        return tl_py_node;
    return tl_py_harness() ? tl_py_harness_node(tl_py_harness()) : NULL;
}

struct tl_context *tl_py_context(void)
{
    if (tl_py_task_getter && tl_py_enter_task() < 0)
        return NULL;
    struct tl_context *ctx = node_of_this_thread();
    if (!ctx && !(ctx = tl_py_guest ? tl_py_guest_context(tl_py_guest) : tl_harness_tester()))
        PyErr_SetString(PyExc_RuntimeError,
                        forked ? "a node's context and frames cannot be used in the child of a fork. Hand the results "
                                 "to the node's own process"
                               : "this works only inside a running node, or after tatolab.connect(). Start the stream "
                                 "with `tatolab run`");
    return ctx;
}

static void take_gil(void)
{
    if (host.thread)
        PyEval_RestoreThread(host.thread);
    host.thread = NULL;
}

static void release_gil(void)
{
    if (!host.thread)
        host.thread = PyEval_SaveThread();
    host.calls_with_gil = 0;
}

// A thread that had to ask for the GIL would wait 5 ms after each of its blocking calls.
static bool may_keep_gil(void)
{
    if (host.calls_with_gil++ % CALLS_BETWEEN_COUNTS)
        return true;
    TL_OWNED PyObject *others = PyObject_CallNoArgs(host.count_threads);
    if (!others)
        PyErr_Clear();
    return others && PyObject_Not(others) == 1;
}

static void after_fork(void)
{
    forked = true;
    tl_py_node = NULL;
}

// The child of a fork that comes back out of a hook must not go on as a second copy of the node.
static _Noreturn void end_forked_child(void)
{
    bool failed = PyErr_Occurred();
    if (failed)
        PyErr_Print(); // exits by itself for SystemExit
    _exit(failed);
}

// Fills `err` from the pending exception, and clears that. Returns 0 when it only asks to finish.
static int fail_with_exception(struct tl_error *err)
{
    TL_OWNED PyObject *exception = tl_py_take_exception();
    TL_OWNED PyObject *description = PyObject_CallFunctionObjArgs(host.describe, exception, NULL);
    if (description == Py_None) {
        tl_finish(tl_py_node);
        return 0;
    }

    const char *message;
    PyObject *trace;
    if (!description || !PyArg_ParseTuple(description, "yS", &message, &trace)) {
        PyErr_WriteUnraisable(exception);
        return tl_fail(err, "an exception that could not be described");
    }
    Py_XDECREF(host.trace);
    host.trace = Py_NewRef(trace);
    tl_fail(err, "%s", message);
    err->trace = PyBytes_AsString(trace);
    return -1;
}

static int call(enum hook hook, struct tl_error *err)
{
    if (!host.hooks[hook])
        return 0;
    take_gil();
    host.may_interrupt = hook == START || hook == PROCESS;
    PyObject *result = PyObject_CallFunctionObjArgs(host.hooks[hook], host.hooks[CONTEXT], NULL);
    host.may_interrupt = false;
    if (forked)
        end_forked_child();
    // No further bag may come. If one does, a call that only raised would leave it unread.
    if (hook != START && tl_py_flush_postponed() < 0)
        Py_CLEAR(result);

    // `process` outlives an ordinary exception, but sys.exit(1) means what it says.
    bool exits = !result && hook == PROCESS && PyErr_ExceptionMatches(PyExc_SystemExit);
    int status = result ? 0 : fail_with_exception(err);
    Py_XDECREF(result);
    if (hook != PROCESS || status < 0 || !may_keep_gil())
        release_gil();
    if (status < 0 && exits) {
        tl_abort(tl_py_node, err);
        return 0;
    }
    return status;
}

static const char *answer_config(const char *request)
{
    take_gil();
    Py_XDECREF(host.reply);
    host.reply = PyObject_CallFunction(host.hooks[ANSWER_CONFIG], "s", request);
    if (forked)
        end_forked_child();
    const char *reply = host.reply ? PyBytes_AsString(host.reply) : NULL;
    if (!reply)
        PyErr_WriteUnraisable(NULL);
    release_gil();
    return reply;
}

static int adopt_hooks(void)
{
    for (int i = 0; i < HOOK_COUNT; i++) {
        PyObject *hook = PyTuple_GetItem(host.prepared, i);
        if (!hook)
            return -1;
        host.hooks[i] = hook == Py_None ? NULL : hook;
    }
    if (!host.hooks[PROCESS])
        python_class.process = NULL; // so that the loop sleeps
    if (host.hooks[ANSWER_CONFIG])
        tl_on_config_request(tl_py_node, answer_config);
    return 0;
}

static int setup(struct tl_context *ctx, void *self, struct tl_error *err)
{
    (void)self;
    take_gil();
    tl_py_node = ctx;
    tl_on_wait(ctx, release_gil);
    host.prepared =
        PyObject_CallFunction(host.prepare, "sss", tl_config_json(ctx), tl_node_id(ctx), tl_runtime_id(ctx));
    if (forked)
        end_forked_child();
    int status = host.prepared && adopt_hooks() == 0 ? 0 : fail_with_exception(err);
    release_gil();
    return status;
}

static int start(struct tl_context *ctx, void *self, struct tl_error *err)
{
    (void)ctx, (void)self;
    return call(START, err);
}

static int process(struct tl_context *ctx, void *self, struct tl_error *err)
{
    (void)ctx, (void)self;
    return call(PROCESS, err);
}

static int stop(struct tl_context *ctx, void *self, struct tl_error *err)
{
    (void)ctx, (void)self;
    return call(STOP, err);
}

static int teardown(struct tl_context *ctx, void *self, struct tl_error *err)
{
    (void)ctx, (void)self;
    return call(TEARDOWN, err);
}

static PyObject *run_node(PyObject *module, PyObject *args)
{
    (void)module;
    static const struct tl_node_class *const classes[] = {&python_class, NULL};
    static char program[] = "tatolab-python";
    static char *argv[] = {program, NULL};

    python_class = (struct tl_node_class){
        .name = "Python", .setup = setup, .start = start, .process = process, .stop = stop, .teardown = teardown};
    if (!PyArg_ParseTuple(args, "OO", &host.prepare, &host.describe))
        return NULL;
    TL_OWNED PyObject *threads = PyImport_ImportModule("_thread");
    if (!threads || !(host.count_threads = PyObject_GetAttrString(threads, "_count")))
        return NULL;
    if (pthread_atfork(NULL, NULL, after_fork) != 0)
        return PyErr_NoMemory();
    if (tl_py_serve_stacks() < 0)
        return NULL;
    // Python's handler would only note the signal, and an idle node runs no Python to act on it.
    PyOS_setsig(SIGINT, SIG_DFL);

    release_gil();
    int status = tl_node_main(1, argv, classes);
    tl_py_limit_exit_time(status);
    take_gil();
    if (tl_py_flush_postponed() < 0)
        PyErr_WriteUnraisable(NULL);
    Py_CLEAR(host.prepared);
    Py_CLEAR(host.trace);
    Py_CLEAR(host.reply);
    return PyLong_FromLong(status);
}

static PyObject *abort_node(PyObject *module, PyObject *args)
{
    (void)module;
    const char *message, *trace;
    if (!PyArg_ParseTuple(args, "yy", &message, &trace))
        return NULL;
    if (!tl_py_node)
        return Py_NewRef(Py_False);
    struct tl_error err;
    tl_fail(&err, "%s", message);
    err.trace = trace;
    tl_abort(tl_py_node, &err);
    return Py_NewRef(Py_True);
}

static PyObject *note_import(PyObject *module, PyObject *args)
{
    (void)module;
    const char *path, *digest;
    if (!PyArg_ParseTuple(args, "ys", &path, &digest))
        return NULL;
    if (tl_py_node)
        tl_note_import(tl_py_node, path, digest);
    return Py_NewRef(Py_None);
}

static PyObject *note_exception_place(PyObject *module, PyObject *args)
{
    (void)module;
    const char *place;
    if (!PyArg_ParseTuple(args, "y", &place))
        return NULL;
    if (tl_py_node)
        tl_note_exception_place(tl_py_node, place);
    return Py_NewRef(Py_None);
}

static PyObject *note_breakpoint(PyObject *module, PyObject *args)
{
    (void)module;
    const char *place;
    int fd;
    if (!PyArg_ParseTuple(args, "zi", &place, &fd))
        return NULL;
    if (tl_py_node)
        tl_note_breakpoint(tl_py_node, place, fd);
    return Py_NewRef(Py_None);
}

static PyObject *is_being_interrupted(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    return PyBool_FromLong(host.may_interrupt && tl_py_node && tl_is_ending(tl_py_node));
}

static PyObject *write_log(PyObject *module, PyObject *args)
{
    (void)module;
    int level;
    PyObject *message, *target, *attrs;
    if (!PyArg_ParseTuple(args, "iUUO!", &level, &message, &target, &PyDict_Type, &attrs))
        return NULL;
    struct tl_context *ctx = node_of_this_thread();
    if (!ctx)
        return Py_NewRef(Py_False);
    TL_OWNED PyObject *message_bytes = tl_py_encode(message);
    TL_OWNED PyObject *target_bytes = message_bytes ? tl_py_encode(target) : NULL;
    if (!target_bytes)
        return NULL;

    struct tl_bag bag = tl_py_borrow_bag();
    struct tl_log_entry entry = {
        .level = (enum tl_level)level,
        .message = PyBytes_AsString(message_bytes),
        .message_size = (size_t)PyBytes_Size(message_bytes),
        .target = PyBytes_AsString(target_bytes),
        .attrs = PyDict_Size(attrs) > 0 ? &bag : NULL,
    };
    int packed = entry.attrs ? tl_py_pack_attrs(&bag, attrs) : 0;
    if (packed == 0)
        tl_log_write(ctx, &entry);
    tl_py_return_bag(&bag);
    return packed < 0 ? NULL : Py_NewRef(Py_True);
}

PyMethodDef tl_py_host_functions[] = {
    {"run_node", run_node, METH_VARARGS, NULL},
    {"abort", abort_node, METH_VARARGS, NULL},
    {"note_import", note_import, METH_VARARGS, NULL},
    {"is_being_interrupted", is_being_interrupted, METH_NOARGS, NULL},
    {"note_exception_place", note_exception_place, METH_VARARGS, NULL},
    {"note_breakpoint", note_breakpoint, METH_VARARGS, NULL},
    {"log", write_log, METH_VARARGS, NULL},
    {0},
};
