#include "stages/aggregate/brackets.h"

#include "stages/graph/graph.h"

// A bracket takes this much beside what is inside it: itself, its counters and extremes, and its place in the
// log.
static const int64_t BRACKET_BYTES = sizeof(Bracket) + 8 * (int64_t)BIN_INSIDE + 16 + 8;
// Passes take more than the first only for very many elements or entries. The second keeps numbers within
// int32.
static const int64_t USUAL_ROOM_BYTES = 32 * MIB, MOST_ROOM_BYTES = 8 * GIB;
// Keeping this few keys costs less than another pass.
static const int64_t FEW_KEYS = MIB;

// A bracket's allowance is 8 << level bytes: as many bins as `level` bits number.
enum { LEAST_LEVEL = 4, USUAL_LEVEL = 16, MOST_FIRST_BITS = 22, N_LEVELS = 48 };

typedef struct {
    int64_t share_bytes, room_bytes; // what the stage may take, and what its later passes do
    int64_t sample;                  // a size that leaves as many keys in the brackets as it has itself
    int level;                       // that every bracket is sure to get
} Allowance;

static int bit_length(uint64_t x) {
    return x ? 64 - __builtin_clzll(x) : 0;
}

static int64_t most_brackets(const Task *task) {
    return size_mul(task->n_entries, 2 * ((const Quantiles *)task->stage->parameters)->count);
}

static Allowance allowance_of(const Task *task, int n_sharing) {
    Allowance allowance;
    int64_t free_bytes = task->graph->memory_bytes / n_sharing, brackets = max64(1, most_brackets(task));
    EACH_RESULT (result, task->stage)
        free_bytes = max64(0, free_bytes - result_bytes(result));
    allowance.share_bytes = clamp64(free_bytes / 3, 64 * KIB, MOST_ROOM_BYTES);
    double spread = 4.5 * (double)((const Quantiles *)task->stage->parameters)->count *
                    (double)shape_count(&task->stage->shape);
    allowance.sample = (int64_t)fmin(cbrt(spread * spread * (double)task->n_entries), (double)INT32_MAX);
    int64_t wanted = size_add(allowance.sample * 2 * LOGGED_BYTES, size_mul(brackets, BRACKET_BYTES + 512));
    allowance.room_bytes = min64(allowance.share_bytes, max64(USUAL_ROOM_BYTES, wanted));
    int64_t bins = max64(0, allowance.room_bytes / brackets - BRACKET_BYTES) / 8;
    allowance.level = (int)clamp64(bit_length((uint64_t)bins) - 1, LEAST_LEVEL, USUAL_LEVEL);
    return allowance;
}

// After a sample and a guess that missed, each pass decides `level` bits, for as many entries as there is
// room for.
static int most_passes_by_sample(const Task *task, const Allowance *allowance, int key_bits) {
    // While the number of groups is undecided, this allows for many.
    int level = (int)min64(allowance->level, shape_is_decided(&task->stage->groups.shape) ? USUAL_LEVEL : 8);
    int64_t entry_bytes = most_brackets(task) / task->n_entries * (BRACKET_BYTES + ((int64_t)8 << level)),
            rounds = ceil_div(task->n_entries, max64(1, allowance->room_bytes / entry_bytes));
    return (int)min64(1 + size_mul(rounds, 1 + ceil_div(key_bits, level)), INT32_MAX / 4096);
}

static void plan_first_pass(const Task *task, const Allowance *allowance, Survey *survey) {
    int key_bits = 8 * type_size(task->stage->operands[0]->type),
        half = (int)max64(key_bits / 2, key_bits - allowance->level);
    int64_t entries = task->n_entries, count = shape_count(&task->stage->shape),
            kept_bytes = size_add(size_mul(count, LOGGED_BYTES), size_mul(entries, 16)),
            binned_bytes = key_bits <= 16 ? size_mul(entries, (int64_t)8 << key_bits) : INT64_MAX;
    bool keeps_all = kept_bytes <= allowance->share_bytes &&
                     (key_bits <= 16 || count <= max64(FEW_KEYS, 4 * allowance->sample));
    survey->most_passes = 1;
    if (binned_bytes <= min64(allowance->share_bytes, kept_bytes)) {
        survey->bits = key_bits;
    } else if (keeps_all || !entries) {
        survey->stride = 1;
        survey->log_capacity = entries ? count : 0;
    } else if (half <= MOST_FIRST_BITS && size_mul(entries, (int64_t)8 << half) <= allowance->room_bytes) {
        survey->bits = half;
        survey->most_passes = 2;
    } else {
        int64_t most = max64(0, allowance->room_bytes - size_mul(entries, 16)) / LOGGED_BYTES;
        survey->stride = ceil_div(count, clamp64(most / 16 * 15, 1, allowance->sample));
        survey->log_capacity = min64(most, count / survey->stride / 15 * 16 + 256);
        survey->most_passes = most_passes_by_sample(task, allowance, key_bits);
    }
    if (entries && !shape_is_decided(&task->stage->groups.shape))
        survey->most_passes = most_passes_by_sample(task, allowance, key_bits);
    survey->n_bins = entries << survey->bits;
    survey->later_bytes = survey->most_passes > 1 ? allowance->room_bytes : 0;
}

// A walk over the ranges that an entry's brackets cover. Zero-initialise all but the first two.
typedef struct {
    const Target *next, *end;
    bool has_started;
    Target range;
} Ranges;

static Ranges ranges_of(const Task *task, int64_t entry) {
    return (Ranges){targets_of(task->stage, entry), targets_of(task->stage, entry + 1)};
}

// Targets are the same or disjoint, but that two guesses may share an end.
static bool next_range(Ranges *ranges) {
    for (; ranges->next < ranges->end; ranges->next++) {
        Target target = *ranges->next;
        if (target.count == FOUND || (ranges->has_started && target.high <= ranges->range.high))
            continue;
        if (ranges->has_started && target.low <= ranges->range.high)
            target.low = ranges->range.high + 1;
        ranges->range = target;
        return ranges->has_started = true;
    }
    return false;
}

// The last offset of a key strictly inside, or 0 if there is none.
static uint64_t last_inside(Target range) {
    return range.high - range.low < 2 ? 0 : range.high - range.low - 2;
}

// What it takes to be sure of every rank inside: a bin for each key, or room for all of them.
static int64_t binning_bytes(Target range) {
    return last_inside(range) >> N_LEVELS ? INT64_MAX : 8 * ((int64_t)last_inside(range) + 1);
}

static int64_t finishing_bytes(Target range) {
    return min64(binning_bytes(range), size_add(8, size_mul(range.count, LOGGED_BYTES)));
}

static int finishing_level(Target range) {
    return (int)min64(bit_length((uint64_t)(finishing_bytes(range) - 1) / 8), N_LEVELS);
}

static int64_t refining_bytes(int level) {
    return (int64_t)8 << min64(level, USUAL_LEVEL);
}

// What the brackets of a pass would take, by the level at which each can finish.
typedef struct {
    int64_t count[N_LEVELS + 1], bytes[N_LEVELS + 1];
} Demand;

static int64_t demand_at(const Demand *demand, int level) {
    int64_t total = 0;
    for (int k = 0; k <= N_LEVELS; k++)
        total = size_add(total,
                         size_add(demand->count[k] * BRACKET_BYTES,
                                  k <= level ? demand->bytes[k] : demand->count[k] * refining_bytes(level)));
    return total;
}

// Takes the entries before the one that it returns: all that fit at the allowance's level, and at least one.
static int64_t choose_entries(const Task *task, const Allowance *allowance, Demand *demand) {
    int64_t total = 0;
    for (int64_t entry = 0; entry < task->n_entries; entry++) {
        int64_t before = total;
        for (Ranges ranges = ranges_of(task, entry); next_range(&ranges);)
            total += BRACKET_BYTES + min64(finishing_bytes(ranges.range), refining_bytes(allowance->level));
        if (before && total > allowance->room_bytes)
            return entry;
        for (Ranges ranges = ranges_of(task, entry); next_range(&ranges);) {
            int level = finishing_level(ranges.range);
            demand->count[level]++;
            demand->bytes[level] = size_add(demand->bytes[level], finishing_bytes(ranges.range));
        }
    }
    return task->n_entries;
}

static void add_bracket(Survey *survey, Target range, int level) {
    Bracket bracket = {range.low, range.high, (uint32_t)survey->n_bins};
    if (finishing_level(range) > level)
        bracket.shift = (uint8_t)(bit_length(last_inside(range)) - min64(level, USUAL_LEVEL));
    else
        bracket.keeps = finishing_bytes(range) < binning_bytes(range);
    assert(bracket.shift < 64);
    survey->n_bins += BIN_INSIDE + 1 + (bracket.keeps ? 0 : (int64_t)(last_inside(range) >> bracket.shift));
    survey->log_capacity += bracket.keeps ? range.count : 0;
    if (survey->brackets)
        survey->brackets[survey->n_brackets] = bracket;
    survey->n_brackets++;
}

static void plan_later_pass(const Task *task, const Allowance *allowance, Survey *survey) {
    Demand demand = {0};
    int64_t end = choose_entries(task, allowance, &demand);
    int level = allowance->level;
    while (level + 1 < N_LEVELS && demand_at(&demand, level + 1) <= allowance->room_bytes)
        level++;
    for (int64_t entry = 0; entry <= task->n_entries; entry++) {
        if (survey->first_brackets)
            survey->first_brackets[entry] = (int32_t)survey->n_brackets;
        if (entry < end)
            for (Ranges ranges = ranges_of(task, entry); next_range(&ranges);)
                add_bracket(survey, ranges.range, level);
    }
}

void survey_plan(const Task *task, int n_sharing, Survey *survey) {
    Allowance allowance = allowance_of(task, n_sharing);
    *survey = (Survey){.brackets = survey->brackets, .first_brackets = survey->first_brackets};
    (task->stage->outcome.passes ? plan_later_pass : plan_first_pass)(task, &allowance, survey);
}
