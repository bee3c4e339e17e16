#include "pipeline/plan/verdict.h"

#include <math.h>

// How long a device is watched before it is judged. A GPU's tiles are large, and its first ones slow. Both
// double with each round trip, so that moving never takes much of the time.
static const double CPU_STAY_SECONDS = 0.02, GPU_STAY_SECONDS = 0.25;
// The other device must take less than this share of the time.
static const double CLEAR_LEAD = 0.9;
static const double GPU_SHARE_OF_DEFERRED = 0.1;
// Against a GPU that takes less than this share of its time, the CPU may as well wait for the start. Its
// tiles would save next to nothing, and a solve that it has begun takes long to break off.
static const double FAR_AHEAD = 0.1;
// A CPU that has not been timed is tried if the sweep has this many times as long to go as a move takes.
static const double MOVES_IN_TRIAL = 40;

static Verdict verdict_on_gpu(const Outlook *outlook) {
    double going = outlook->cpu + outlook->deferred + outlook->moving;
    bool pays = outlook->cpu > 0 ? going < CLEAR_LEAD * outlook->gpu : MOVES_IN_TRIAL * going < outlook->gpu;
    return pays ? VERDICT_MOVE : VERDICT_NO_FASTER;
}

// The CPU goes on with the tiles while the GPU starts. Once that is open, later sweeps choose for themselves.
static Verdict verdict_on_cpu(const Outlook *outlook) {
    double tiles = outlook->cpu + (outlook->starting > 0 ? outlook->later : 0);
    double share = outlook->cpu > 0 ? outlook->gpu / outlook->cpu : 1;
    double going = outlook->starting + fmax(0, tiles - outlook->starting) * share +
                   outlook->deferred * GPU_SHARE_OF_DEFERRED + outlook->moving + outlook->closing;
    if (going >= CLEAR_LEAD * (tiles + outlook->deferred))
        return outlook->cpu > 0 && share >= CLEAR_LEAD ? VERDICT_NO_FASTER : VERDICT_TOO_SHORT;
    return outlook->starting > 0 && outlook->cpu > 0 && share > FAR_AHEAD ? VERDICT_START_GPU : VERDICT_MOVE;
}

Verdict verdict_of(const Outlook *outlook, bool on_gpu, int moves) {
    bool has_tiles = outlook->cpu > 0 || outlook->gpu > 0;
    if (has_tiles && outlook->stayed < ldexp(on_gpu ? GPU_STAY_SECONDS : CPU_STAY_SECONDS, moves / 2))
        return VERDICT_TOO_SOON;
    return on_gpu ? verdict_on_gpu(outlook) : verdict_on_cpu(outlook);
}
