#include "task.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "test.h"

static void *run_thread(void *argument)
{
    struct task *task = argument;
    task->run(task->argument);
    return NULL;
}

void task_start(struct task *task, enum task_kind kind, void (*run)(void *), void *argument)
{
    *task = (struct task){.run = run, .argument = argument};
    if (kind == AS_THREAD) {
        REQUIRE(pthread_create(&task->thread, NULL, run_thread, task) == 0);
        return;
    }
    pid_t pid = fork();
    REQUIRE(pid >= 0);
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        // cmocka catches these, and would run the remaining tests in the child.
        signal(SIGSEGV, SIG_DFL);
        signal(SIGBUS, SIG_DFL);
        run(argument);
        _exit(0);
    }
    task->pid = pid;
}

int task_wait(struct task *task)
{
    int status = 0;
    REQUIRE(task->pid ? waitpid(task->pid, &status, 0) == task->pid : pthread_join(task->thread, NULL) == 0);
    REQUIRE(WIFSIGNALED(status) || WEXITSTATUS(status) == 0);
    return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

void task_join(struct task *task)
{
    REQUIRE_EQUAL(task_wait(task), 0);
}

void nap(void)
{
    usleep(50);
}

void *shared_new(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    return memory;
}

void shared_free(void *memory, size_t size)
{
    munmap(memory, size);
}
