#include "node/priority.h"

#include <dirent.h>
#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>

#define HIGH_NICE (-10)
// Below the kernel's interrupt threads and the audio servers.
#define REALTIME_PRIORITY 10

static int raise_thread(pid_t thread, bool is_realtime)
{
    if (is_realtime)
        return sched_setscheduler(thread, SCHED_RR, &(struct sched_param){.sched_priority = REALTIME_PRIORITY});
    return setpriority(PRIO_PROCESS, (id_t)thread, HIGH_NICE);
}

void tl_raise_priority(struct tl_context *ctx)
{
    bool is_realtime = strcmp(ctx->scheduling, "realtime") == 0;
    if (!is_realtime && strcmp(ctx->scheduling, "high") != 0)
        return;
    if (raise_thread(0, is_realtime) < 0) {
        tl_log(ctx, TL_WARN,
               "scheduling=\"%s\" was refused (%s), so it runs at normal priority. To allow it, add `USER - %s` to "
               "/etc/security/limits.conf and log in again, or give the service `%s`, or the container "
               "`--cap-add SYS_NICE`. Then restart the runtime",
               ctx->scheduling, strerror(errno), is_realtime ? "rtprio 10" : "nice -10",
               is_realtime ? "LimitRTPRIO=10" : "LimitNICE=-10");
        return;
    }
    DIR *threads = opendir("/proc/self/task");
    for (const struct dirent *entry; threads && (entry = readdir(threads));)
        raise_thread((pid_t)strtol(entry->d_name, NULL, 10), is_realtime);
    if (threads)
        closedir(threads);
}
