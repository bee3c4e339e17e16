#include "pipeline/run/outlook.h"

#include "base/os.h"

// Measured on H100 nodes (docs/performance.md). Each further rank on a GPU adds to both its start and its
// close.
static const double START_SECONDS = 0.25, CLOSE_SECONDS = 0.11, SHARING_SECONDS = 0.08;
static const double MOVE_SECONDS = 0.03, MOVE_RATE = 1e9;
// Ranks flush their own states, and then all of them together: see Flush. Each rank adds this much to a
// flush.
static const double FLUSH_SHARE_A_RANK = 0.6;
// A worker's first tiles meet new pages and cold caches.
static const double WARM_UP_SECONDS = 0.01;
// The CPU reads into its caches, and a GPU's workers into memory.
static const double GPU_READ_FACTOR = 1.1;

// What is left, and what has been claimed, as shares of the sweep. The other ranks are taken to keep pace.
typedef struct {
    double left, claimed, skipped;
} Shares;

static double share_of(const Executor *executor, int64_t own_positions) {
    return (double)own_positions * ranks.count / (double)max64(1, shape_count(&executor->program.domain));
}

static Shares shares_of(Executor *executor) {
    const Scheduler *scheduler = &executor->scheduler;
    pthread_mutex_lock(&executor->lock);
    double claimed = share_of(executor, scheduler->claimed_positions),
           all = share_of(executor, scheduler->all_positions) / ranks.count;
    Shares shares = {scheduler_is_done(scheduler) ? 0 : fmax(0, all - claimed), claimed,
                     share_of(executor, scheduler->skipped_positions)};
    pthread_mutex_unlock(&executor->lock);
    return shares;
}

// The least that a GPU would need for the whole sweep: the time for what the workers would still do
// themselves, or for the link and its decoders. Its stages are taken to keep up, until it has been timed.
// INFINITY until a tile has been read.
static double foresee_gpu(const Sweeper *sweeper, Shares shares) {
    const Executor *executor = &sweeper->executor;
    GpuIntake intake = gpu_decoding_intake(&executor->program, &sweeper->runner->resources);
    double read = 0, host_seconds = 0;
    for (const Worker *worker = sweeper->workers; worker < sweeper->workers + executor->layout.workers;
         worker++) {
        read += share_of(executor, worker->spent.positions);
        host_seconds += worker->spent.host_seconds - intake.decoded_share * worker->spent.decode_seconds;
    }
    if (read == 0)
        return INFINITY;
    return fmax(GPU_READ_FACTOR * host_seconds / executor->layout.workers / (read + shares.skipped),
                intake.seconds * (1 - shares.skipped / shares.claimed) *
                    sweeper->runner->choice.ranks_on_gpu / ranks.count);
}

// In sweeps like this one. One that reads more counts as no more, since its work on a byte may be far less.
static double count_later(const Sweeper *sweeper) {
    const Schedule *schedule = &sweeper->runner->plan->schedule;
    const SweepEstimate *estimates = sweeper->runner->estimate.sweeps;
    int64_t own = sweeper->sweep - schedule->sweeps.items;
    double count = 0;
    for (int64_t k = own + 1; k < schedule->sweeps.count && sweeper->sweep->pass; k++)
        if (schedule->sweeps.items[k].pass)
            count += fmin(1, (double)estimates[k].read_bytes / (double)max64(1, estimates[own].read_bytes));
    return count;
}

static void add_stages(const Program *program, Outlook *outlook) {
    double moved_bytes = 0;
    EACH (planned, program->tasks) {
        const Task *task = &(*planned)->task;
        moved_bytes += (double)state_bytes(&task->layout) + (double)task_carry_bytes(task);
        outlook->deferred += task->deferred_seconds;
    }
    outlook->deferred *= ranks.count > 1 ? 1 + FLUSH_SHARE_A_RANK * ranks.count : 1;
    outlook->moving = MOVE_SECONDS + moved_bytes / MOVE_RATE;
}

static void add_start(const Runner *runner, Outlook *outlook) {
    const Devices *devices = &runner->devices;
    double sharing = SHARING_SECONDS * (runner->choice.ranks_on_gpu - 1), whole = START_SECONDS + sharing;
    if (!devices->gpu_asked)
        outlook->starting = whole, outlook->closing = CLOSE_SECONDS + sharing;
    else if (!devices->has_answer)
        outlook->starting = fmax(whole - (now_seconds() - devices->gpu_asked), whole / 10);
}

// The bits of doubles that are not negative are in the same order as they.
static Outlook longest_of_ranks(Outlook outlook) {
    int64_t votes[sizeof outlook / sizeof(double)];
    memcpy(votes, &outlook, sizeof outlook);
    ranks_vote(votes, COUNT_OF(votes));
    memcpy(&outlook, votes, sizeof outlook);
    return outlook;
}

// Tiles under way count as done, so a pace errs on the side of staying, and less so as the sweep goes on.
Outlook outlook_of(Sweeper *sweeper) {
    Course *course = sweeper->course;
    Shares shares = shares_of(&sweeper->executor);
    Outlook outlook = {.stayed = now_seconds() - sweeper->began};
    if (shares.claimed > 0)
        *(sweeper->executor.device->is_host ? &course->cpu_seconds : &course->gpu_seconds) =
            fmax(outlook.stayed - sweeper->rested - WARM_UP_SECONDS, WARM_UP_SECONDS / 10) / shares.claimed;
    double gpu_seconds = course->gpu_seconds > 0 || !sweeper->executor.device->is_host
                             ? course->gpu_seconds
                             : fmin(foresee_gpu(sweeper, shares), course->cpu_seconds);
    outlook.cpu = course->cpu_seconds * shares.left;
    outlook.gpu = gpu_seconds * shares.left;
    outlook.later = course->cpu_seconds * count_later(sweeper);
    add_stages(&sweeper->executor.program, &outlook);
    add_start(sweeper->runner, &outlook);
    return longest_of_ranks(outlook);
}
