#include "client/diagnose/processes.h"

#include <dirent.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <tatolab/clock.h>

#include "base/fd.h"
#include "base/text.h"
#include "base/util.h"

// The fields of /proc/PID/stat, numbered as in proc(5).
#define GROUP_FIELD 5
#define FIRST_TIME_FIELD 14
#define LAST_TIME_FIELD 15
#define THREADS_FIELD 20
#define THREADS_EXAMINED 8

struct entry {
    pid_t pid, group;
    char name[16];
    int64_t ticks, threads;
    int64_t descriptors;
    struct {
        pid_t id;
        int64_t waited_ns;
    } first_threads[THREADS_EXAMINED];
};

// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name to declare
#define EACH_ENTRY(item, census)                                                                                       \
    for (struct entry *item = (void *)(census)->entries.data;                                                          \
         item && (char *)item < (census)->entries.data + (census)->entries.size; item++)
// NOLINTEND(bugprone-macro-parentheses)

// A process may end at any moment. Its files then read as empty.
static const char *read_proc(struct tl_buffer *text, pid_t pid, const char *name)
{
    char path[320];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    tl_buffer_clear(text);
    tl_read_file(path, text, 4 * TL_KIB, NULL);
    return tl_buffer_text(text);
}

static void add_entry(struct tl_census *census, pid_t pid)
{
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    const char *name = strchr(read_proc(&text, pid, "stat"), '(');
    char *at = name ? strrchr(name, ')') : NULL;
    if (!at || strlen(at) < strlen(") S "))
        return;
    struct entry entry = {pid};
    *at = '\0';
    tl_text_copy(entry.name, sizeof entry.name, name + 1);
    at += strlen(") S");
    for (int field = 4; field <= THREADS_FIELD; field++) {
        entry.threads = strtoll(at, &at, 10);
        entry.group = field == GROUP_FIELD ? (pid_t)entry.threads : entry.group;
        entry.ticks += field >= FIRST_TIME_FIELD && field <= LAST_TIME_FIELD ? entry.threads : 0;
    }
    tl_buffer_add(&census->entries, &entry, sizeof entry);
}

// Calls `visit` with each number in a folder, if it is not NULL, and returns how many there are.
static int64_t list_numbers(const char *path, void (*visit)(void *user, int64_t index, pid_t number), void *user)
{
    DIR *folder = opendir(path);
    int64_t count = 0;
    for (const struct dirent *item; folder && (item = readdir(folder));) {
        if (*item->d_name < '0' || *item->d_name > '9')
            continue;
        if (visit)
            visit(user, count, (pid_t)strtol(item->d_name, NULL, 10));
        count++;
    }
    if (folder)
        closedir(folder);
    return count;
}

static void visit_process(void *census, int64_t index, pid_t pid)
{
    (void)index;
    add_entry(census, pid);
}

void tl_census_take(struct tl_census *census)
{
    census->at_ns = tl_now_ns();
    list_numbers("/proc", visit_process, census);
}

static struct entry *find(const struct tl_census *census, pid_t pid)
{
    EACH_ENTRY(entry, census)
    if (entry->pid == pid)
        return entry;
    return NULL;
}

static void visit_thread(void *user, int64_t index, pid_t thread)
{
    struct entry *entry = user;
    TL_AUTO_BUFFER struct tl_buffer text = {0};
    const char *waited = index < THREADS_EXAMINED ? strchr(read_proc(&text, thread, "schedstat"), ' ') : NULL;
    if (!waited)
        return;
    entry->first_threads[index].id = thread;
    entry->first_threads[index].waited_ns = strtoll(waited, NULL, 10);
}

void tl_census_examine(struct tl_census *census, pid_t pid)
{
    struct entry *entry = find(census, pid);
    if (!entry)
        return;
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    list_numbers(path, visit_thread, entry);
    snprintf(path, sizeof path, "/proc/%d/fd", pid);
    entry->descriptors = list_numbers(path, NULL, NULL);
}

void tl_census_free(struct tl_census *census)
{
    tl_buffer_free(&census->entries);
}

static double per_second(const struct tl_census censuses[2], double amount)
{
    return fmax(amount, 0) * TL_SECOND / (double)TL_MAX(censuses[1].at_ns - censuses[0].at_ns, 1);
}

static double cores_of(const struct tl_census censuses[2], const struct entry *now)
{
    const struct entry *before = find(&censuses[0], now->pid);
    return per_second(censuses, (double)(now->ticks - (before ? before->ticks : 0)) / (double)sysconf(_SC_CLK_TCK));
}

// A node leads a process group, which its children are in.
void tl_workload_add_process(struct tl_workload *load, const struct tl_census censuses[2], pid_t pid)
{
    const struct entry *before = find(&censuses[0], pid), *now = find(&censuses[1], pid);
    if (!before || !now)
        return;
    EACH_ENTRY(entry, &censuses[1])
    load->cores += entry->group == pid ? cores_of(censuses, entry) : 0;
    for (size_t i = 0; i < THREADS_EXAMINED; i++) {
        double waited_ns = (double)(now->first_threads[i].waited_ns - before->first_threads[i].waited_ns);
        if (now->first_threads[i].id == before->first_threads[i].id)
            load->waiting = fmax(load->waiting, fmin(per_second(censuses, waited_ns / TL_SECOND), 1));
    }
    load->threads += now->threads;
    load->new_threads += now->threads - before->threads;
    load->descriptors += now->descriptors;
    load->new_descriptors += now->descriptors - before->descriptors;
}

struct tl_busiest tl_census_busiest(const struct tl_census censuses[2])
{
    struct tl_busiest busiest = {0};
    EACH_ENTRY(entry, &censuses[1])
    {
        double cores = entry->pid == getpid() ? 0 : cores_of(censuses, entry);
        if (cores > busiest.cores) {
            busiest = (struct tl_busiest){entry->pid, entry->group, .cores = cores};
            memcpy(busiest.name, entry->name, sizeof busiest.name);
        }
    }
    return busiest;
}
