#include "stages/summer.h"

#include "base/team.h"

// A limb takes under 2^32 from each addend. Carrying this often leaves room for the tiles in flight.
static const int64_t CARRY_EVERY = (int64_t)1 << 28;
// Limbs above the highest piece, for carries to end in.
enum { HEADROOM = 2 };

static SumPlanes as_sums(Planes planes) {
    SumPlanes sums;
    for (int k = 0; k < N_SUM_PLANES; k++)
        sums.plane[k] = planes.plane[k];
    return sums;
}

void summer_plan(Summer *summer, Task *task, ElemType type, int64_t length, int64_t most_addends) {
    summer->type = type;
    summer->carries = most_addends > (type_size(type) <= 2 ? CARRY_EVERY << 16 : CARRY_EVERY);
    StateSpec *spec = &task->spec;
    *spec = (StateSpec){.rule = MERGE_ADD, .length = length};
    for (int k = first_limb(type); k <= last_limb(type) + summer->carries * HEADROOM; k++)
        spec->wanted[k] = true;
    spec->wanted[PLANE_PLUS_INFINITY] = spec->wanted[PLANE_MINUS_INFINITY] = type_is_float(type);
    if (type_is_float(type) && state_bytes(spec) > 4 * MIB)
        *spec = (StateSpec){.rule = MERGE_ADD, .length = length, .later_planes = type == TYPE_F32 ? 3 : 4};
}

// Carries move up limb by limb, so with them the planes must have no gaps.
static Status add_planes(const Summer *summer, Work *work, Column addends) {
    State *state = &work->task->state;
    SumSurveyArgs survey = {addends, work->count, work_scratch(work, N_SUM_PLANES)};
    const void *fetched;
    TRY(LAUNCH(work, sum_survey, &survey));
    TRY(work->ops->fetch(work, 0, survey.reached, N_SUM_PLANES, &fetched));
    const uint8_t *reached = fetched;
    Planes planes = state_planes(state, work->worker);
    int lowest = N_LIMBS, highest = -1;
    for (int k = 0; k < N_SUM_PLANES; k++) {
        if (reached[k] && !planes.plane[k])
            TRY(state_require(state, k));
        if (k < N_LIMBS && reached[k])
            highest = k + HEADROOM;
    }
    planes = state_planes(state, work->worker);
    for (int k = N_LIMBS - 1; k >= 0; k--)
        if (planes.plane[k])
            lowest = k, highest = (int)max64(highest, k);
    for (int k = lowest; summer->carries && k <= highest; k++)
        if (!planes.plane[k])
            TRY(state_require(state, k));
    return STATUS_OK;
}

Status summer_prepare(Summer *summer, Work *work, Column addends, SumPlanes *sums) {
    State *state = &work->task->state;
    if (state->spec.later_planes)
        TRY(add_planes(summer, work, addends));
    *sums = as_sums(state_planes(state, work->worker));
    if (!summer->carries)
        return STATUS_OK;
    // A copy of its own is small, so a thread carries it at every tile.
    int64_t before = atomic_fetch_add(&summer->addends, work->count);
    if (state->n_copies > 1 || before / CARRY_EVERY != (before + work->count) / CARRY_EVERY)
        TRY(LAUNCH(work, sum_carry, &((SumCarryArgs){state->spec.length, *sums})));
    return STATUS_OK;
}

Status summer_settle(const Summer *summer, Task *task) {
    Device *device = task->pool->device;
    for (int copy = 0; summer->carries && copy < task->state.n_copies; copy++)
        TRY(device->launch(device, KERNEL_sum_carry,
                           &(SumCarryArgs){task->spec.length, as_sums(task->state.copies[copy])}));
    return STATUS_OK;
}

SumPlanes summer_merged(const Task *task) {
    return as_sums(task->state.merged);
}

enum { STRETCH = 16384 };

typedef struct {
    SumPlanes sums;
    int lowest, highest;
    int64_t first, count;
    double *reals;
} Rounding;

static void round_stretch(void *context, int64_t stretch) {
    const Rounding *job = context;
    for (int64_t i = stretch * STRETCH; i < min64(job->count, (stretch + 1) * STRETCH); i++)
        job->reals[i] = sum_to_real(&job->sums, job->lowest, job->highest, job->first + i);
}

void summer_round(const Task *task, int64_t first, int64_t count, double *reals) {
    Rounding job = {summer_merged(task), N_LIMBS, -1, first, count, reals};
    for (int k = 0; k < N_LIMBS; k++)
        if (job.sums.plane[k])
            job.lowest = (int)min64(job.lowest, k), job.highest = k;
    parallel_for(task->threads, ceil_div(count, STRETCH), round_stretch, &job);
}
