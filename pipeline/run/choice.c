#include "pipeline/run/choice.h"

#include "base/os.h"
#include "pipeline/run/outlook.h"

// CUDA takes twice as long to start if it has to share a core. A start that is slower still waits for the
// driver.
static const double MOST_REST_SECONDS = 1;

void choice_open(Runner *runner, const RunOptions *options) {
    runner->devices.options = options;
    if (options->device == DEVICE_GPU)
        devices_start_gpu(&runner->devices);
}

static void give_up_gpu(Runner *runner, const char *why) {
    runner->choice.is_open = false;
    runner->choice.hindrance = phrase("no GPU is usable: %s", why);
    note(runner->notes, "running on the CPU, since %s", runner->choice.hindrance.text);
}

static Status glance_at_gpus(Runner *runner) {
    int count = 0;
    bool has_gpu = gpu_glance(&count) == STATUS_OK;
    Phrase why = phrase("%s", has_gpu ? "another rank has none" : failure_text());
    int64_t votes[] = {!has_gpu, has_gpu ? ceil_div(ranks.on_node, count) : 0};
    TRY(ranks_max(votes, COUNT_OF(votes)));
    runner->choice.is_open = true;
    runner->choice.ranks_on_gpu = (int)votes[1];
    if (votes[0])
        give_up_gpu(runner, why.text);
    return STATUS_OK;
}

static void load_nvcomp(Runner *runner) {
    if (runner->resources.has_nvcomp)
        devices_load_nvcomp(&runner->devices);
}

static Status adopt_gpu(Runner *runner) {
    Devices *devices = &runner->devices;
    if (devices->is_adopted)
        return STATUS_OK;
    devices_start_gpu(devices);
    load_nvcomp(runner);
    TRY(devices_adopt_gpu(devices, runner->notes, &runner->resources));
    if (!devices->gpu && devices->options->device == DEVICE_GPU)
        return FAIL(STATUS_RESOURCE, "no usable GPU: %s; --device cpu runs without one",
                    devices->failure.text);
    TRY(ranks_agree(STATUS_OK));
    if (!devices->is_adopted)
        give_up_gpu(runner, devices->failure.text);
    return STATUS_OK;
}

static void use(Runner *runner, bool gpu) {
    runner->device = gpu ? runner->devices.gpu : runner->devices.host;
    runner->resources.on_host = !gpu;
}

static bool would_fit_on_gpu(const Runner *runner) {
    Resources resources = runner->resources;
    resources.on_host = false;
    return plan_estimate(runner->plan, resources, &(Estimate){0}) == STATUS_OK;
}

Status choice_begin(Runner *runner) {
    DeviceChoice wanted = runner->devices.options->device;
    TRY(devices_open_host(&runner->devices));
    if (wanted != DEVICE_CPU)
        TRY(wanted == DEVICE_GPU ? adopt_gpu(runner) : glance_at_gpus(runner));
    use(runner, wanted == DEVICE_GPU);
    Status status = plan_estimate(runner->plan, runner->resources, &runner->estimate);
    if (status != STATUS_RESOURCE || !runner->choice.is_open)
        return status;
    // Tiles that must be large can fit in a GPU's memory and not in `memory`.
    if (would_fit_on_gpu(runner))
        TRY(adopt_gpu(runner));
    runner->choice.is_open = false;
    use(runner, runner->devices.is_adopted);
    return plan_estimate(runner->plan, runner->resources, &runner->estimate);
}

bool choice_is_open(const Sweeper *sweeper) {
    return sweeper->runner->choice.is_open && !sweeper->sweep->on_host && !sweeper->course->is_settled;
}

bool choice_review(Sweeper *sweeper) {
    Runner *runner = sweeper->runner;
    Choice *choice = &runner->choice;
    bool on_gpu = !runner->device->is_host;
    Outlook outlook = outlook_of(sweeper);
    Verdict verdict = verdict_of(&outlook, on_gpu, sweeper->course->moves);
    double cpu_seconds = outlook.cpu + outlook.later + outlook.deferred;
    bool is_longest = verdict != VERDICT_TOO_SOON && cpu_seconds > choice->cpu_seconds;
    if (!choice->reached_gpu && (is_longest || verdict == VERDICT_MOVE))
        choice->cpu_seconds = cpu_seconds, choice->verdict = verdict;
    if (runner->devices.gpu_asked) // a tick after the start, when workers rest
        load_nvcomp(runner);
    else if (verdict >= VERDICT_START_GPU)
        devices_start_gpu(&runner->devices);
    return verdict == VERDICT_MOVE;
}

int choice_resting_workers(const Sweeper *sweeper) {
    const Devices *devices = &sweeper->runner->devices;
    bool is_starting = !devices->has_answer && now_seconds() < devices->gpu_asked + MOST_REST_SECONDS;
    return devices->gpu_asked && is_starting ? (int)ceil_div(sweeper->executor.layout.workers, 4) : 0;
}

Status choice_confirm(Sweeper *sweeper, bool *moves) {
    TRY(adopt_gpu(sweeper->runner));
    *moves = sweeper->runner->devices.is_adopted;
    return STATUS_OK;
}

void choice_switch(Runner *runner) {
    use(runner, runner->device->is_host);
}

void choice_settle(Sweeper *sweeper, const char *why) {
    sweeper->course->is_settled = true;
    sweeper->runner->choice.hindrance = phrase("%s", why);
}

static const char *why_cpu_alone(const Runner *runner) {
    const Choice *choice = &runner->choice;
    return *choice->hindrance.text                ? choice->hindrance.text
           : runner->devices.gpu_asked            ? "too little was left once the GPU had started"
           : choice->verdict == VERDICT_NO_FASTER ? "the data could not get to a GPU any faster"
                                                  : "the job was too short to gain from starting a GPU";
}

const char *choice_reason(Arena *arena, const Runner *runner) {
    const Choice *choice = &runner->choice;
    if (runner->devices.options->device != DEVICE_AUTO)
        return NULL;
    if (!choice->reached_gpu)
        return arena_format(arena, "stayed on the CPU, since %s", why_cpu_alone(runner));
    if (!choice->is_open)
        return "took the GPU, since the job does not fit in `memory` on the CPU";
    const char *moved =
        arena_format(arena, "moved to the GPU after %s, since the CPU was on course for %s more",
                     seconds_text(fmax(0, choice->reached_gpu - runner->first_read)).text,
                     seconds_text(choice->cpu_seconds).text);
    if (!runner->device->is_host)
        return moved;
    return arena_format(arena, "%s; and back, since %s", moved,
                        *choice->hindrance.text ? choice->hindrance.text : "the GPU proved no faster");
}
