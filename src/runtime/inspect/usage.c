#include "runtime/inspect/usage.h"

#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/fd.h"
#include "runtime/supervise/node.h"

// Only from files that take no lock which the process might hold. Leaves zeros if it has gone.
static void read_numbers(pid_t pid, const char *name, uint64_t numbers[3])
{
    char path[40], text[128] = "", *at = text;
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    TL_AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool is_read = fd >= 0 && read(fd, text, sizeof text - 1) > 0;
    for (size_t i = 0; i < 3; i++)
        numbers[i] = is_read ? strtoull(at, &at, 10) : 0;
}

static void refresh(struct tl_node *node, struct tl_process *process)
{
    struct timespec time;
    clockid_t clock = 0;
    if (clock_getcpuclockid(process->pid, &clock) != 0 || clock_gettime(clock, &time) < 0)
        return;
    uint64_t cpu_ns = (uint64_t)(time.tv_sec * TL_SECOND + time.tv_nsec), pages[3], times_ns[3];
    if (cpu_ns <= process->usage.cpu_ns)
        return;
    read_numbers(process->pid, "statm", pages);
    if (!pages[0]) // it is ending, or the runtime is out of descriptors
        return;
    read_numbers(process->pid, "schedstat", times_ns);
    uint64_t page = (uint64_t)getpagesize(), resident = pages[1], shared = pages[2];
    struct tl_resources now = {cpu_ns, TL_MAX(times_ns[1], process->usage.cpu_wait_ns), resident * page,
                               (resident - TL_MIN(resident, shared)) * page};
    node->cpu_ns += now.cpu_ns - process->usage.cpu_ns;
    node->cpu_wait_ns += now.cpu_wait_ns - process->usage.cpu_wait_ns;
    process->usage = now;
}

static void add_process(struct tl_node *node, struct tl_resources *sum)
{
    if (node->process) {
        refresh(node, node->process);
        sum->memory_bytes += node->process->usage.memory_bytes;
        sum->private_bytes += node->process->usage.private_bytes;
    }
    sum->cpu_ns += node->cpu_ns;
    sum->cpu_wait_ns += node->cpu_wait_ns;
}

struct tl_resources tl_usage_read(struct tl_node *node)
{
    struct tl_resources sum = {0};
    add_process(node, &sum);
    for (struct tl_node *replica = node->replicas; replica; replica = replica->next_replica)
        add_process(replica, &sum);
    return sum;
}
