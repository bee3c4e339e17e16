#include "stages/aggregate/targets.h"

#include "base/team.h"
#include "kernels/selection.h"

// A guess reaches this many standard deviations of a sample's rank to each side, and as many ranks more.
static const double GUESS_MARGIN = 4.5;

// One entry's wanted ranks, and a walk up its keys.
typedef struct {
    const Findings *findings;
    Target *targets;
    int64_t count, n_ranks;
    int64_t *ranks, *places; // the second is scratch, for twice as many
    int64_t next,
        passed; // the first rank, and the number of the keys, that the walk has not, and has, passed
} Walk;

static Target found(uint64_t key) {
    return (Target){key, key, FOUND};
}

// The next `count` keys lie from `low` to `high`.
static void pass_range(Walk *walk, uint64_t low, uint64_t high, int64_t count) {
    walk->passed += count;
    for (; walk->next < walk->n_ranks && walk->ranks[walk->next] < walk->passed; walk->next++)
        if (walk->targets[walk->next].count != FOUND)
            walk->targets[walk->next] = low == high ? found(low) : (Target){low, high, count};
}

// The next `count` keys are these.
static void pass_keys(Walk *walk, uint64_t *keys, int64_t count) {
    int64_t n = 0;
    for (; walk->next + n < walk->n_ranks && walk->ranks[walk->next + n] < walk->passed + count; n++)
        walk->places[n] = walk->ranks[walk->next + n] - walk->passed;
    select_ranks(keys, count, walk->places, n);
    for (int64_t k = 0; k < n; k++)
        walk->targets[walk->next++] = found(keys[walk->places[k]]);
    walk->passed += count;
}

// The next keys lie from `low` to `high`, in bins of 2^shift from `origin` on.
static void pass_bins(Walk *walk, const int64_t *bins, uint64_t origin, int shift, uint64_t low,
                      uint64_t high) {
    uint64_t width_less_one = ((uint64_t)1 << shift) - 1;
    for (uint64_t bin = (low - origin) >> shift; bin <= (high - origin) >> shift; bin++) {
        uint64_t first = origin + (bin << shift);
        if (bins[bin])
            pass_range(walk, first < low ? low : first,
                       high - first < width_less_one ? high : first + width_less_one, bins[bin]);
    }
}

static void pass_bracket(Walk *walk, int64_t number, uint64_t lowest) {
    const Findings *findings = walk->findings;
    const Bracket *bracket = &findings->survey->brackets[number];
    const int64_t *bins = findings->counts + bracket->first_bin;
    const int32_t *starts = findings->starts;
    pass_range(walk, lowest, bracket->low - 1, bins[BIN_BELOW]);
    pass_range(walk, bracket->low, bracket->low, bins[BIN_LOW]);
    uint64_t least = ~findings->extremes[2 * number], greatest = findings->extremes[2 * number + 1];
    if (bracket->keeps && starts && starts[number + 1] - starts[number] == bins[BIN_INSIDE])
        pass_keys(walk, findings->keys + starts[number], bins[BIN_INSIDE]);
    else if (bracket->keeps) // there were more than expected
        pass_range(walk, bracket->low + 1, bracket->high - 1, bins[BIN_INSIDE]);
    else if (least <= greatest)
        pass_bins(walk, bins + BIN_INSIDE, bracket->low + 1, bracket->shift, least, greatest);
    pass_range(walk, bracket->high, bracket->high, bins[BIN_HIGH]);
}

static void pass_brackets(Walk *walk, int64_t entry, uint64_t highest) {
    const Survey *survey = walk->findings->survey;
    uint64_t lowest = 0;
    for (int64_t number = survey->first_brackets[entry]; number < survey->first_brackets[entry + 1];
         number++) {
        pass_bracket(walk, number, lowest);
        lowest = survey->brackets[number].high + 1;
    }
    pass_range(walk, lowest, highest, walk->count - walk->passed);
}

// Where a rank falls among `size` sampled keys. Beyond their ends, that is -1 and `size`.
static int64_t place_in_sample(const Walk *walk, int64_t k, int64_t size, int side) {
    double share = ((double)walk->ranks[k] + 0.5) / (double)walk->count, centre = share * (double)size;
    return clamp64((int64_t)floor(centre + side * GUESS_MARGIN * (sqrt(centre * (1 - share)) + 1)), -1, size);
}

// Ranks whose stretches of the sample overlap get one target.
static void guess(Walk *walk, uint64_t *sample, int64_t size, uint64_t highest) {
    int64_t *ends = walk->places, n_ends = 0;
    for (int64_t k = 0; k < walk->n_ranks; k++) {
        int64_t first = place_in_sample(walk, k, size, -1), last = place_in_sample(walk, k, size, 1);
        if (!n_ends || first > ends[n_ends - 1])
            ends[n_ends] = first, ends[n_ends + 1] = last, n_ends += 2;
        ends[n_ends - 1] = max64(ends[n_ends - 1], last);
        walk->targets[k].count = n_ends - 2;
    }
    bool is_open_below = ends[0] < 0, is_open_above = ends[n_ends - 1] == size;
    select_ranks(sample, size, ends + is_open_below, n_ends - is_open_below - is_open_above);
    for (int64_t end = 0, k = 0; end < n_ends; end += 2) {
        Target target = {ends[end] < 0 ? 0 : sample[ends[end]],
                         ends[end + 1] == size ? highest : sample[ends[end + 1]]};
        double inside = 1;
        for (int64_t i = ends[end] + 1; i < ends[end + 1]; i++)
            inside += sample[i] > target.low && sample[i] < target.high;
        target.count =
            (int64_t)((double)walk->count * fmin(1, (inside + 3 * sqrt(inside)) / fmax((double)size, 1)));
        for (; k < walk->n_ranks && walk->targets[k].count == end; k++)
            walk->targets[k] = target;
    }
}

static void take_first_pass(Walk *walk, int64_t entry, ElemType type) {
    const Findings *findings = walk->findings;
    int bits = findings->survey->bits;
    int64_t first = findings->starts ? findings->starts[entry] : 0,
            size = findings->starts ? findings->starts[entry + 1] - first : 0;
    uint64_t *sample = size ? findings->keys + first : &(uint64_t){0};
    if (bits)
        pass_bins(walk, findings->counts + (entry << bits), 0, 8 * type_size(type) - bits, 0,
                  highest_key(type));
    else if (size == walk->count)
        pass_keys(walk, sample, size);
    else
        guess(walk, sample, size, highest_key(type));
}

typedef struct {
    const Task *task;
    const Findings *findings;
    int64_t stretch; // of entries, for a thread at a time
    atomic_bool is_open;
} Narrowing;

// Says whether the entry's results are known.
static bool narrow_entry(const Stage *stage, int64_t entry, Walk walk) {
    const Quantiles *quantiles = stage->parameters;
    const Survey *survey = walk.findings->survey;
    ElemType type = stage->operands[0]->type;
    int64_t *count = (int64_t *)stage->results[QUANTILE_COUNT].data + entry;
    walk.targets = targets_of(stage, entry);
    if (!survey->brackets) {
        *count = 0;
        for (int64_t bin = entry << survey->bits; bin < (entry + 1) << survey->bits; bin++)
            *count += walk.findings->counts[bin];
    }
    walk.count = *count;
    walk.n_ranks = quantile_ranks(quantiles, walk.count, walk.ranks);
    for (int64_t k = 0; !survey->brackets && k < 2 * quantiles->count; k++)
        walk.targets[k] = k < walk.n_ranks ? (Target){0} : found(0);
    if (!survey->brackets)
        take_first_pass(&walk, entry, type);
    else if (survey->first_brackets[entry] < survey->first_brackets[entry + 1])
        pass_brackets(&walk, entry, highest_key(type));
    uint64_t *keys = (uint64_t *)walk.places;
    bool is_known = true;
    for (int64_t k = 0; k < walk.n_ranks; k++)
        keys[k] = walk.targets[k].low, is_known &= walk.targets[k].count == FOUND;
    quantile_values(quantiles, type, is_known ? walk.count : 0, walk.ranks, keys,
                    (double *)stage->results[QUANTILE_VALUE].data + entry * quantiles->count);
    return is_known;
}

static void narrow_stretch(void *context, int64_t number) {
    Narrowing *job = context;
    const Stage *stage = job->task->stage;
    int64_t most_ranks = 2 * ((const Quantiles *)stage->parameters)->count;
    Arena arena = {0};
    Walk walk = {.findings = job->findings, .ranks = NEW_ARRAY(&arena, int64_t, 3 * most_ranks)};
    walk.places = walk.ranks + most_ranks;
    bool is_known = true;
    for (int64_t entry = number * job->stretch;
         entry < min64(job->task->n_entries, (number + 1) * job->stretch); entry++)
        is_known &= narrow_entry(stage, entry, walk);
    if (!is_known)
        job->is_open = true;
    arena_free(&arena);
}

bool targets_narrow(const Task *task, const Findings *findings) {
    Narrowing job = {task, findings, 1 + task->n_entries / (16 * (int64_t)task->threads)};
    parallel_for(task->threads, ceil_div(task->n_entries, job.stretch), narrow_stretch, &job);
    return !job.is_open;
}
