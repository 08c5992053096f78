// The node that has a replicated node's ports. See replica.h.
#include "node/control.h"
#include "node/input.h"
#include "node/loop.h"
#include "node/replicas/replica.h"
#include "wire/json.h"

// How far the others may run ahead of a slow bag.
#define JOBS_PER_REPLICA 8
// Then `process` returns, which lets go of the frames that it has passed on.
#define STEPS_PER_CALL 16

// One bag, from when it is given to a replica until its results have been sent on.
struct job {
    struct replica *replica;
    bool is_done;
    bool is_stale;  // it is from an earlier dispatcher, so its place in the order is not known
    uint64_t *ends; // once it is done: for each output, the count of the replica's results up to its last
};

struct replica {
    struct tl_output *feeds;
    struct tl_input *results, *done;
    struct job *working_on;
    size_t jobs;
    int64_t exits;
    bool accepts, is_gone, is_ending;
    uint64_t last_given; // a count of all jobs, so that they take turns
};

struct dispatcher {
    struct tl_context *ctx;
    size_t inputs, outputs, count;
    struct replica *replicas;
    struct job *jobs; // a queue
    uint64_t *ends;
    size_t first, queued, capacity;
    uint64_t given;
    struct tl_bag bag;
};

static uint64_t count_fed(const struct dispatcher *self, const struct replica *replica)
{
    uint64_t count = 0;
    for (size_t i = 0; i < self->inputs; i++)
        count += tl_ring_head(&replica->feeds[i].ring);
    return count;
}

static struct tl_backlog backlog_of(const struct tl_input *input)
{
    return tl_reader_backlog(&input->ends->reader);
}

static struct job *add_job(struct dispatcher *self, struct replica *replica)
{
    size_t slot = (self->first + self->queued++) % self->capacity;
    self->jobs[slot] = (struct job){.replica = replica, .ends = self->ends + slot * self->outputs};
    replica->jobs++;
    replica->last_given = ++self->given;
    return replica->working_on = &self->jobs[slot];
}

// It gets no other bag until then, so all that it has written by now belongs to this one.
static void end_job(const struct dispatcher *self, struct replica *replica)
{
    for (size_t i = 0; i < self->outputs; i++)
        replica->working_on->ends[i] = backlog_of(&replica->results[i]).sent;
    replica->working_on->is_done = true;
    replica->working_on = NULL;
}

static void count_loss(const struct dispatcher *self, const char *why)
{
    tl_bump(&self->ctx->page->lost_with_replicas, 1);
    tl_log(self->ctx, TL_WARN, "a bag was lost, as %s", why);
}

// `state` was sent before the reports are read, so a replica that reported and then ended has lost nothing.
static void follow(struct dispatcher *self, struct replica *replica, const json_t *state)
{
    while (tl_read(replica->done, &self->bag, NULL) > 0) {
        replica->is_ending |= self->bag.size > 1;
        if (replica->working_on && (uint64_t)self->bag.timestamp_ns >= count_fed(self, replica))
            end_job(self, replica);
    }
    int64_t exits = tl_json_get_int(state, "exits", 0);
    replica->accepts = tl_json_get_bool(state, "accepts");
    replica->is_gone = tl_json_get_bool(state, "gone");
    if (exits != replica->exits && replica->working_on) {
        if (!replica->working_on->is_stale)
            count_loss(self, "its replica ended before it was done with it");
        end_job(self, replica);
    }
    replica->is_ending &= exits == replica->exits;
    replica->exits = exits;
}

static void follow_all(struct dispatcher *self)
{
    tl_context_lock(self->ctx);
    json_auto_t *states = json_incref(self->ctx->replicas);
    tl_context_unlock(self->ctx);
    for (size_t i = 0; i < self->count; i++)
        follow(self, &self->replicas[i], json_array_get(states, i));
}

// Sends on one result from each output that has one before `ends`, which may be NULL for no limit.
static bool pass_results(struct dispatcher *self, const struct replica *replica, const uint64_t *ends, bool is_stale)
{
    bool has_passed = false;
    for (size_t i = 0; i < self->outputs; i++) {
        struct tl_backlog backlog = backlog_of(&replica->results[i]);
        if (!backlog.queued || (ends && backlog.sent - backlog.queued >= ends[i]))
            continue;
        has_passed = true;
        if (tl_read(&replica->results[i], &self->bag, NULL) <= 0 || is_stale)
            count_loss(self, is_stale ? "it was on its way when the dispatcher ended" : "it had too many frames");
        else
            tl_write(&self->ctx->outputs[i], &self->bag, self->bag.timestamp_ns);
    }
    return has_passed;
}

static bool collect(struct dispatcher *self)
{
    bool has_moved = false;
    struct job *job = self->queued ? &self->jobs[self->first] : NULL;
    if (job && pass_results(self, job->replica, job->is_done ? job->ends : NULL, job->is_stale)) {
        has_moved = true;
    } else if (job && job->is_done) {
        job->replica->jobs--;
        self->first = (self->first + 1) % self->capacity;
        self->queued--;
        has_moved = true;
    }
    // What a replica writes for no bag, as in `start` or `stop`, has no place in the order.
    for (size_t i = 0; i < self->count; i++)
        has_moved |= !self->replicas[i].jobs && pass_results(self, &self->replicas[i], NULL, false);
    return has_moved;
}

static struct replica *find_idle(const struct dispatcher *self)
{
    struct replica *idle = NULL;
    for (struct replica *it = self->replicas; it < self->replicas + self->count; it++)
        if (it->accepts && !it->is_ending && !it->working_on && (!idle || it->last_given < idle->last_given))
            idle = it;
    return idle;
}

// A bag stays in its link until a replica is idle, so that the link's own profile decides what is dropped.
static bool dispatch(struct dispatcher *self)
{
    struct replica *replica = self->queued < self->capacity ? find_idle(self) : NULL;
    bool may_read = replica && tl_control_order(self->ctx) != TL_ORDER_STOP;
    struct tl_input *input = may_read ? tl_inputs_oldest(self->ctx, self->inputs) : NULL;
    if (!input || tl_read(input, &self->bag, NULL) <= 0)
        return false;
    tl_replica_wrap(&self->bag, tl_input_dropped(input));
    if (tl_try_write(&replica->feeds[input - self->ctx->inputs], &self->bag, self->bag.timestamp_ns) == TL_WRITE_DONE)
        add_job(self, replica);
    else
        count_loss(self, "no replica could take it");
    return true;
}

static bool step(struct dispatcher *self)
{
    follow_all(self);
    bool has_dispatched = dispatch(self);
    return collect(self) || has_dispatched;
}

static bool have_all_gone(const struct dispatcher *self)
{
    bool have_gone = true;
    for (size_t i = 0; i < self->count; i++)
        have_gone = have_gone && self->replicas[i].is_gone;
    return have_gone;
}

static void free_lists(struct dispatcher *self)
{
    free(self->replicas);
    free(self->jobs);
    free(self->ends);
    tl_bag_free(&self->bag);
}

// The replicas outlive a dispatcher that is killed, and may still have work from it.
static void adopt_work(struct dispatcher *self, struct replica *replica, const json_t *state)
{
    replica->exits = tl_json_get_int(state, "exits", 0);
    uint64_t fed = count_fed(self, replica);
    if (!fed)
        return;
    add_job(self, replica)->is_stale = true;
    // The last report says how far the replica has got, and stays in the ring after it has been read.
    const struct tl_ring *reports = &replica->done->ends->ring;
    uint64_t head = tl_ring_head(reports);
    bool is_idle = head && (uint64_t)tl_load(&tl_ring_entry(reports, head - 1)->timestamp_ns, relaxed) >= fed;
    if (is_idle || tl_json_get_bool(state, "gone"))
        end_job(self, replica);
}

static int setup(struct tl_context *ctx, void *state, struct tl_error *err)
{
    struct dispatcher *self = state;
    tl_context_lock(ctx);
    json_auto_t *states = json_incref(ctx->replicas);
    tl_context_unlock(ctx);
    *self = (struct dispatcher){.ctx = ctx, .count = json_array_size(states)};
    self->inputs = ctx->own_inputs;
    self->outputs = ctx->own_outputs;
    self->capacity = JOBS_PER_REPLICA * self->count;
    if (!self->count || ctx->input_count != self->inputs + self->count * (self->outputs + 1) ||
        ctx->output_count != self->outputs + self->count * self->inputs)
        return tl_fail(err, "this program is only for a node with replicas");
    self->replicas = calloc(self->count, sizeof *self->replicas);
    self->jobs = calloc(self->capacity, sizeof *self->jobs);
    self->ends = calloc(self->capacity * self->outputs + 1, sizeof *self->ends);
    if (!self->replicas || !self->jobs || !self->ends) {
        free_lists(self);
        return tl_fail_errno(err, "cannot list the replicas");
    }
    for (size_t i = 0; i < self->count; i++) {
        struct tl_input *results = &ctx->inputs[self->inputs + i * (self->outputs + 1)];
        self->replicas[i] =
            (struct replica){&ctx->outputs[self->outputs + i * self->inputs], results, results + self->outputs};
        adopt_work(self, &self->replicas[i], json_array_get(states, i));
    }
    return 0;
}

static int process(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)err;
    struct dispatcher *self = state;
    int steps = 0;
    while (step(self) && ++steps < STEPS_PER_CALL)
        continue;
    if (steps == STEPS_PER_CALL)
        tl_call_at(ctx, 0);
    if (have_all_gone(self))
        tl_finish(ctx);
    return 0;
}

// The replicas are told to end only once they have been given every bag, and may write until they have gone.
static int stop(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)err;
    struct dispatcher *self = state;
    for (bool has_said = false;;) {
        atomic_store(&ctx->is_alerted, false);
        enum tl_order order = tl_control_order(ctx);
        uint64_t arrivals = tl_inputs_status(ctx).arrivals;
        if (step(self))
            continue;
        if (have_all_gone(self))
            return 0;
        if (!has_said && (order == TL_ORDER_STOP || (!self->queued && !tl_inputs_oldest(ctx, self->inputs)))) {
            tl_loop_tell(ctx, "read_out");
            has_said = true;
        }
        tl_loop_sleep(ctx, order, arrivals);
    }
}

static int teardown(struct tl_context *ctx, void *state, struct tl_error *err)
{
    (void)ctx, (void)err;
    free_lists(state);
    return 0;
}

int tl_dispatcher_main(int argc, char **argv)
{
    static const struct tl_node_class class = {.name = "Dispatcher",
                                               .state_size = sizeof(struct dispatcher),
                                               .setup = setup,
                                               .process = process,
                                               .stop = stop,
                                               .teardown = teardown};
    static const struct tl_node_class *const classes[] = {&class, NULL};
    return tl_node_main(argc, argv, classes);
}
