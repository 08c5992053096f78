// What nodes use: who takes the CPU from whom, and what leaks.
#include <math.h>
#include <sched.h>

#include "client/diagnose/diagnosis.h"

#define LEAST_WAITING 0.15
#define HOG_CORES 0.4
#define SPINNING_CALLS 5000
#define LEAST_LEAK (6.0 * TL_MIB)
#define LEAST_FRAMES 32
#define MANY_THREADS 64
#define MANY_DESCRIPTORS 128

static int count_cores(void)
{
    cpu_set_t set;
    return sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 1;
}

static struct tl_diag_node *find_busiest(const struct tl_diagnosis *diag, const struct tl_diag_node *but, double *cores,
                                         int *busy_nodes)
{
    struct tl_diag_node *busiest = NULL;
    TL_EACH_NODE(node, diag) {
        *cores += node == but ? 0 : node->load.cores;
        *busy_nodes += node != but && node->load.cores > 0.1;
        if (node != but && (!busiest || node->load.cores > busiest->load.cores))
            busiest = node;
    }
    return busiest;
}

static void report_hog(struct tl_diagnosis *diag, struct tl_diag_node *hog, const struct tl_diag_node *victim,
                       int busy_nodes)
{
    if (hog->is_hog)
        return;
    hog->is_hog = true;
    json_t *finding = tl_finding_add_cause(diag, hog, "cpu_hog");
    tl_explain(finding, "it uses %.0f%% of a core, of the %d that there are", 100 * hog->load.cores, count_cores());
    if (busy_nodes > 1)
        tl_explain(finding, ", and is the busiest of %d busy nodes", busy_nodes);
    tl_explain(finding, ". So %s/%s cannot get the CPU that it needs", victim->stream, victim->name);
    tl_advise(finding, "Have it do less, with fewer threads or replicas, or give %s `scheduling=\"high\"`",
              victim->name);
    tl_refer_to_history(finding, hog);
}

bool tl_blame_the_cpu(struct tl_diagnosis *diag, struct tl_diag_node *node, double share)
{
    // With the time that it waited for a core, it would have done it all.
    if (node->load.waiting < LEAST_WAITING || share < 0.75 * (1 - node->load.waiting))
        return false;
    double cores = 0;
    int busy_nodes = 0;
    struct tl_diag_node *hog = find_busiest(diag, node, &cores, &busy_nodes);
    // Its own threads or replicas may be what it waits for.
    if (node->load.cores > 0.6 * count_cores() && node->load.cores > 1)
        return false;
    bool is_a_node = hog && cores >= HOG_CORES * count_cores();
    if (is_a_node)
        report_hog(diag, hog, node, busy_nodes);
    node->has_fault = true;
    json_t *finding = tl_finding_add(diag, node, is_a_node ? TL_SEVERITY_INFO : TL_SEVERITY_WARN, "cpu_starved");
    tl_explain(finding, "it does %.0f%% of its work, since it waits for a core %.0f%% of the time",
               100 * fmin(share, 1), 100 * node->load.waiting);
    if (!is_a_node && diag->busiest.cores > 0 && diag->busiest.group != tl_diag_node_pid(node, 0))
        tl_explain(finding, ". The busiest process is %s (%d), at %.0f%% of a core", diag->busiest.name,
                   diag->busiest.pid, 100 * diag->busiest.cores);
    if (is_a_node)
        tl_advise(finding, "See to %s/%s first", hog->stream, hog->name);
    else
        tl_advise(
            finding,
            "Stop what else runs on this machine, raise any limit on its CPU, or give the node `scheduling=\"high\"`");
    return true;
}

static double count_bags(const struct tl_diag_node *node, int seconds)
{
    double bags = 0;
    const char *port = NULL;
    json_t *sent = NULL;
    const json_t *before = tl_at(node->snapshots.before, "components/metrics/sent_bags_by_output_port");
    json_object_foreach((json_t *)tl_at(node->snapshots.now, "components/metrics/sent_bags_by_output_port"), port, sent)
        bags += (double)(json_integer_value(sent) - tl_json_get_int(before, port, 0)) * seconds;
    TL_EACH_INBOUND(link, node)
        bags += tl_trend_last(&link->trend, TL_RECEIVED, seconds).sum;
    return bags;
}

static void check_spinning(struct tl_diagnosis *diag, struct tl_diag_node *node)
{
    struct tl_stretch calls = tl_trend_last(&node->trend, TL_CALLS, 2);
    if (!tl_is_at(node->snapshots.now, "execution", "continuous") || calls.seconds < 2 || calls.min < SPINNING_CALLS ||
        node->load.cores + node->load.waiting < 0.7 || (!node->inbound && !node->outbound) ||
        100 * count_bags(node, 2) > calls.sum)
        return;
    node->is_hog = true;
    json_t *finding = tl_finding_add_cause(diag, node, "cpu_hog");
    tl_explain(finding,
               "it spins: `process` is called %.0f times a second, at %.0f%% of a core, and hardly ever has a bag to "
               "read or write",
               calls.mean, 100 * node->load.cores);
    tl_advise(finding, node->inbound ? "Make it `reactive`, so that it sleeps until a bag comes"
                                     : "Give it an `interval_ms`, or have it wait for its device");
}

// Over each span from the longest down, so that a slow leak shows, and also one that has only just begun.
static double find_rise(const struct tl_diag_node *node, int column, double least, int *seconds)
{
    for (*seconds = node->trend.seconds - 1; *seconds >= 4; *seconds /= 2) {
        double rise = tl_trend_steady_rise(&node->trend, column, *seconds);
        if (rise >= least && (*seconds >= 8 || *seconds == node->trend.seconds - 1))
            return rise;
    }
    return 0;
}

static void check_leaks(struct tl_diagnosis *diag, struct tl_diag_node *node)
{
    const struct tl_workload *load = &node->load;
    int frame_seconds = 0, seconds = 0;
    double frames = find_rise(node, TL_FRAMES_HELD, LEAST_FRAMES, &frame_seconds);
    double memory = tl_trend_at(&node->trend, TL_PRIVATE_MEMORY, 0),
           bytes = find_rise(node, TL_PRIVATE_MEMORY, fmax(LEAST_LEAK, memory / 50), &seconds);
    bool leaks_threads = load->threads >= MANY_THREADS && load->new_threads > 0,
         leaks_files = load->descriptors >= MANY_DESCRIPTORS && load->new_descriptors > 0;
    if (!(frames > 0 || bytes > 0 || leaks_threads || leaks_files))
        return;
    json_t *finding = tl_finding_add_cause(diag, node, "leak");
    if (frames > 0)
        tl_explain(
            finding,
            "it holds ever more frames: %.0f now, %.0f more than %d s ago. At 256, or 1 GiB, it can read no more",
            tl_trend_at(&node->trend, TL_FRAMES_HELD, 0), frames, frame_seconds);
    else if (leaks_threads)
        tl_explain(finding, "it has ever more threads: %jd now, and %jd more each second", (intmax_t)load->threads,
                   (intmax_t)load->new_threads);
    else if (leaks_files)
        tl_explain(finding, "it has ever more files or sockets open: %jd now, and %jd more each second",
                   (intmax_t)load->descriptors, (intmax_t)load->new_descriptors);
    else
        tl_explain(finding, "its memory grows steadily: by %.0f MiB in %d s, to %.0f MiB", bytes / TL_MIB, seconds,
                   memory / TL_MIB);
    tl_advise(finding, "Unless a buffer of a set size is still filling, look for what it keeps or starts for each bag "
                       "and never lets go");
    tl_refer_to_history(finding, node);
}

void tl_check_resources(struct tl_diagnosis *diag, struct tl_diag_node *node)
{
    if (!node->has_fault && tl_diag_node_is(node, "Running"))
        check_spinning(diag, node);
    if (!node->has_fault && tl_diag_node_is(node, "Running"))
        check_leaks(diag, node);
}
