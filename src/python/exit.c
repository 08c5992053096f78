// Limits how long a node's process takes to exit.
#include "native.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

// How long a node that has ended may take over its executors and exit handlers. The runtime kills it after 5.
#define EXIT_SECONDS 4

static void *exit_when_late(void *status)
{
    struct timespec left = {.tv_sec = EXIT_SECONDS};
    while (nanosleep(&left, &left) < 0 && errno == EINTR)
        continue;
    // Python stops being initialised once the node's own work is done. What is left is to free modules and unload
    // libraries, which for one as large as torch takes seconds on a busy machine.
    if (Py_IsInitialized()) {
        dprintf(STDERR_FILENO,
                "the node's exit was cut short after %d s: an executor's work or an atexit handler had not ended\n",
                EXIT_SECONDS);
    } else {
        dprintf(STDOUT_FILENO, "the node's work was done, so its exit waited only %d s for Python's own clean-up\n",
                EXIT_SECONDS);
        fflush(NULL);
    }
    _exit(*(int *)status);
}

void tl_py_limit_exit_time(int status)
{
    static int kept_status;
    kept_status = status;
    pthread_t thread;
    if (pthread_create(&thread, NULL, exit_when_late, &kept_status) == 0)
        pthread_detach(thread);
}
