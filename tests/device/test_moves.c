// Takes the place of the verdicts of `device: auto`, so that a job moves at the same tiles in every run. The
// linker puts these functions in front of the real ones.
//
//   PPIPE_TEST_ROUNDS=n      every epoch ends after n rounds of tile ranges
//   PPIPE_TEST_VERDICTS=text a letter for each epoch, over and over:
//                            m moves after it, s only starts the GPU, - stays, c cuts it short and moves
#include <stdlib.h>

#include "pipeline/plan/scheduler.h"
#include "pipeline/plan/verdict.h"
#include "pipeline/run/saved.h"

static size_t n_epochs;
static bool is_drained;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
void __real_scheduler_begin_epoch(Scheduler *scheduler, int64_t rounds);
Status __real_saved_gather(Output *output, int threads);

void __wrap_scheduler_begin_epoch(Scheduler *scheduler, int64_t rounds) {
    const char *most = getenv("PPIPE_TEST_ROUNDS");
    n_epochs++;
    is_drained = false;
    __real_scheduler_begin_epoch(scheduler, most ? strtoll(most, NULL, 10) : rounds);
}

// Every epoch ends with this.
Status __wrap_saved_gather(Output *output, int threads) {
    is_drained = true;
    return __real_saved_gather(output, threads);
}

Verdict __wrap_verdict_of(const Outlook *outlook, bool on_gpu, int moves) {
    const char *letters = getenv("PPIPE_TEST_VERDICTS");
    (void)outlook, (void)on_gpu, (void)moves;
    switch (letters && *letters ? letters[(n_epochs - 1) % strlen(letters)] : '-') {
    case 'm': return is_drained ? VERDICT_MOVE : VERDICT_TOO_SHORT;
    case 's': return VERDICT_START_GPU;
    case 'c': return VERDICT_MOVE;
    default: return VERDICT_TOO_SHORT;
    }
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
