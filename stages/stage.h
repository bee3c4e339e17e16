// A stage as it is bound, and the interface of a kind of stage. docs/architecture.md walks through adding
// one.
//
// What belongs to a stage is split by how long it lasts. A Stage is fixed once it is bound, but for its
// Outcome and the contents of its results. A Task is its part in one sweep, and a Work its part in one tile
// (stages/task/task.h).
#pragma once

#include "base/options.h"
#include "base/status.h"
#include "kernels/codecs/compression.h"
#include "kernels/skyline.h"
#include "stages/expr/node.h"

enum { MAX_OPERANDS = MAX_SKYLINE_COLUMNS, MAX_KEYS = 8, MAX_SCALARS = 16, MAX_RESULTS = 20 };

typedef struct Aggregate Aggregate;
typedef struct Graph Graph;
typedef struct Stage Stage;
typedef struct StageType StageType;
typedef struct Task Task;
typedef struct Work Work;

typedef enum {
    RESULT_HELD,      // in memory
    RESULT_STREAMED,  // `node`, written to the file tile by tile
    RESULT_COMPACTED, // appended to the file by a Compaction
    RESULT_BORROWED,  // `lender`, a held result of a helper
} Storage;

// What a task gives: an aggregate's finalize kernel writes these, and a scan the first two.
typedef enum {
    OUTPUT_VALUE,
    OUTPUT_MASK,
    OUTPUT_COMPANION,
    OUTPUT_SECOND,
    N_OUTPUTS,
    OUTPUT_NONE = N_OUTPUTS
} OutputKind;

// What `dtype`, `fill` and `compress` ask of a result's dataset: see stages/graph/format.h.
typedef struct {
    ElemType type;
    Compression compression;
    bool has_fill;
    Scalar fill;
} Format;

// A dataset of /results/<stage>.
struct Result {
    const char *name;
    Stage *stage;
    ElemType type;
    Shape shape;
    const char *units;
    Reduction reduction;
    Storage storage;
    OutputKind output;
    int64_t first_entry; // of the aggregate's state, that its first element comes from
    int own_rank;        // of its last axes, such as bins, that are neither kept nor groups
    Result *lender;
    Node *node;           // its elements, if it is streamed
    bool is_unwritten;    // `save` leaves it out of the file
    bool is_file_only;    // asked for by `save`, so later stages cannot name it
    bool may_be_missing;  // if so, a held integer result has `valid`
    bool fills_high;      // a missing integer is written as the type's highest value, not its lowest
    const Format *format; // or NULL, if it is written as it is

    // For viewers. Each pointer may be NULL.
    bool is_positions; // or keys: nothing to plot
    bool has_uhi, is_key;
    NodeAxis *lineage;       // what each of its axes runs along; an entry without a node, along nothing
    const Result *positions; // the flat indices that go with compacted values
    const Result **scales;   // of a reduction's result, for each axis: its keys or edges, or NULL
    const char *axis_name;   // of the axis that it is such a scale of
    enum { NO_EDGES, EDGES_GIVEN, EDGES_LINEAR, EDGES_LOG } spacing;

    // From the stage's sweep on.
    void *data; // of a held result; missing elements hold the fill value
    uint8_t *valid;
    int64_t n_missing, n_like_fill; // of written integers: the missing ones, and real ones that look the same
    struct Sink *sink;              // the writer's, unless it is held and has no format
};

// What to say if a kernel's check fails: `before`, the value that it found, and `after`.
typedef struct {
    Site site;
    const char *before, *after; // without `after`, the value is left out
    ElemType type;              // of the value
} Complaint;

// What a stage's `process` and its aggregate take of each tile: see Work.
// COLUMN_RANGE accepts a range of the operand in place of its mask and the flags.
enum { COLUMN_OPERANDS = 1, COLUMN_FLAGS = 2, COLUMN_FILLED = 4, COLUMN_RANGE = 8 };

// How a stage's shape may be cut into tiles.
typedef struct {
    Flow flow;
    bool needs_slabs;   // tiles must be runs of the C order; otherwise any box will do
    bool whole_lanes;   // tiles hold whole lanes or blocks, and flow.cut_rank counts axes of the results
    bool holds_results; // even so, its results are held and do not stream
    // A bit for each axis that tiles never cut, and that flow.cut_rank skips: those of whole lanes, which may
    // be another stage's.
    uint32_t whole_axes;
} Cuts;

// What `axis`, `by` and `block` make of a reduction.
typedef struct {
    Shape shape;      // of its results, without the op's own axes
    int first, count; // the axes of that which ids number, in C order
    Node *ids;        // int32, of the stage's shape; NULL if it needs none
    bool by_position; // they vary only along the lanes
    bool has_periods; // a key has `every`, so neighbouring frames mostly share their group
    bool has_blocks;
    int64_t block[MAX_RANK];  // for each axis of the stage; 1 for those that are kept
    Result *scales[MAX_KEYS]; // each key's distinct values or edges
} Groups;

static inline int64_t groups_count(const Groups *groups) {
    return shape_span(&groups->shape, groups->first, groups->first + groups->count);
}

// The results from one id to the next.
static inline int64_t groups_stride(const Groups *groups) {
    return shape_span(&groups->shape, groups->first + groups->count, groups->shape.rank);
}

// What running a stage has found so far.
typedef struct {
    int64_t n_elements, n_missing, n_used;
    int64_t passes; // that it has finished
    int64_t is_done;
} Outcome;

struct Stage {
    const StageType *type;
    const char *name;
    const char *owner;    // `stage "peak": `, to start a message
    const Value *options; // checked
    Site site;            // of its input

    // The operands and `where` have the stage's shape. An element is used if `where` is true, no operand is
    // missing, and it has a group. The first n_inputs operands are `input`, which @n_missing counts.
    Shape shape;
    Node *operands[MAX_OPERANDS];
    int n_operands, n_inputs;
    Node *where;                // or NULL
    Node *scalars[MAX_SCALARS]; // single values that are known when its sweep begins
    Node *lookup;               // a whole NODE_RESULT that it reads on the host
    uint32_t axes;              // a bit for each that its lanes run along: all, without `axis`
    int axis_first, axis_count;
    int8_t listed_axes[MAX_RANK]; // in the order in which `axis` has them
    bool has_axis;
    bool is_helper; // added for another stage's sake, and not written

    // A stage over a table is one stage for each member. They have one name, and one group in the file.
    Stage *first_member; // NULL for the first itself
    Stage *next_member;

    // Set by `bind`.
    bool leaves_gaps;           // its stream may have missing elements even if all of its input is used
    unsigned columns;           // COLUMN_*
    int aggregated;             // the operand that the aggregate takes; the next, if there is one, weighs it
    const Aggregate *aggregate; // or NULL
    int64_t parameter;          // the aggregate's own, as is `variant`: min for max, say
    int variant, n_results;
    int64_t own_extent;        // of the axis that the op adds to a reduction's results, such as k; or 0
    const Complaint *overflow; // if the aggregate's value may not fit its type
    int64_t lookahead;         // how far beyond a position of its one axis it reads; see stage_lookahead
    Groups groups;
    Cuts cuts;
    Result results[MAX_RESULTS];
    const Result *tally; // or NULL: a held result whose elements add up to @n_used
    const Result *shown; // or NULL: a single held value that is written as @value, for the summary
    Node *value;         // what its name stands for, or NULL
    const void *parameters;

    Outcome outcome;
    double busy_seconds;
};

// Every hook but `bind` is optional. A stage that only has an aggregate needs no other.
struct StageType {
    const char *op, *summary;
    const Option *options;
    int most_inputs;
    bool takes_tables;  // and is then bound once for each member; its first result gets the member's name
    bool works_on_host; // only moves elements, so a sweep of such stages alone stays off the GPU

    // Called with the inputs and the axes bound. It binds `where`, and sets the fields that Stage marks.
    Status (*bind)(Graph *graph, Stage *stage);
    // Pure, and also called by `check`, when scalars that depend on data are placeholders.
    Status (*plan)(Task *task);
    Status (*begin)(Task *task);
    // If no task of a sweep wants a tile, it is not read. Without this hook, all are wanted.
    bool (*wants)(const Task *task, const Box *box);
    // Works on one tile, on many threads at once. It takes the place of the aggregate's update by lanes.
    Status (*process)(Work *work);
    // Called after the aggregate has filled its results.
    Status (*finish)(Task *task);
};

// The stages that a config can name, ending with NULL.
extern const StageType *const stage_types[];
const StageType *stage_type_named(const char *op);

// Rows of an option table that most stages share.
#define OPTION_OP                                                                                            \
    { "op", OPTION_TEXT, "the kind of stage", .required = true }
#define OPTION_INPUT                                                                                         \
    { "input", OPTION_EXPRESSION, "an input, an earlier stage or an expression", .required = true }
#define OPTION_WHERE                                                                                         \
    { "where", OPTION_EXPRESSION, "use only the elements where this is true" }
#define OPTION_AXIS                                                                                          \
    {                                                                                                        \
        "axis", OPTION_AXIS_ID,                                                                              \
            "work along this axis (a number or a name), or these adjacent axes, and keep the others",        \
            .list_depth = 1                                                                                  \
    }
#define OPTION_SAVE                                                                                          \
    {                                                                                                        \
        "save", OPTION_CHOICE, "write only the main result, or nothing; later stages still see all",         \
            .choices = "all|value|none"                                                                      \
    }

extern const Option key_options[];
// clang-format off
#define OPTIONS_OF_GROUPS \
    {"axis", OPTION_AXIS_ID, "work along this axis (a number or a name), or these axes, and keep the others", .list_depth = 1}, \
    {"by", OPTION_EXPRESSION, "a result for each distinct value of this key, or of each key in a list; or for " \
        "each bin of {value: KEY, bins: N}", .list_depth = 1, .keys = key_options}, \
    {"block", OPTION_INTEGER, "a result for each block of this length, or of one for each axis", \
        .list_depth = 1, .excludes = "by"}
// Every stage has these. The choices are in the order of ElemType and of Compression.
#define OPTIONS_OF_FORMAT \
    {"dtype", OPTION_CHOICE, "write the main result in this type; later stages see no change", \
        .choices = "int8|int16|int32|int64|uint8|uint16|uint32|uint64|float32|float64"}, \
    {"fill", OPTION_NUMBER, "write its missing elements as this, which becomes its _FillValue"}, \
    {"compress", OPTION_CHOICE, "write it in compressed chunks", .choices = "none|gzip|zstd|bitshuffle"}
// clang-format on

static inline bool stage_has_own_group(const Stage *stage) {
    return !stage->is_helper && !stage->first_member;
}

static inline bool stage_reduces(const Stage *stage, int axis) {
    return stage->axes >> axis & 1;
}

// Makes the whole of its shape one lane.
static inline void stage_use_all_axes(Stage *stage) {
    stage->axes = (uint32_t)(((uint64_t)1 << stage->shape.rank) - 1);
    stage->axis_first = 0;
    stage->axis_count = stage->shape.rank;
}

static inline bool stage_axes_are_adjacent(const Stage *stage) {
    return stage->axes >> stage->axis_first == ((uint64_t)1 << stage->axis_count) - 1;
}

static inline Shape stage_shape_without(const Stage *stage, uint32_t axes) {
    Shape shape = {0};
    for (int a = 0; a < stage->shape.rank; a++)
        if (!(axes >> a & 1))
            shape.extent[shape.rank++] = stage->shape.extent[a];
    return shape;
}

// The stage's shape with only the axes of its lanes, or only the others.
static inline Shape stage_axes_shape(const Stage *stage, bool reduced) {
    return stage_shape_without(stage, reduced ? ~stage->axes : stage->axes);
}

static inline Shape stage_kept_shape(const Stage *stage) {
    return stage_axes_shape(stage, false);
}

static inline int64_t stage_lane_length(const Stage *stage) {
    int64_t length = 1;
    for (int a = 0; a < stage->shape.rank; a++)
        length = stage_reduces(stage, a) ? size_mul(length, shape_span(&stage->shape, a, a + 1)) : length;
    return length;
}

// A stage that looks ahead gets lanes that are this much longer, and writes each position this much later.
static inline int64_t stage_lookahead(const Stage *stage) {
    return stage->lookahead ? clamp64(stage_lane_length(stage) - 1, 0, stage->lookahead) : 0;
}

// Of the lanes along `axes`, those whose elements alternate in C order: the span of the axes after them.
static inline int64_t stage_neighbouring_lanes(const Stage *stage, uint32_t axes) {
    return axes ? shape_span(&stage->shape, 32 - __builtin_clz(axes), stage->shape.rank) : 1;
}

// The axis of the results that a kept axis becomes.
static inline int stage_result_axis(const Stage *stage, int axis) {
    int kept_before = axis - __builtin_popcount(stage->axes & (((uint32_t)1 << axis) - 1));
    return stage->groups.has_blocks ? axis
                                    : kept_before + (axis > stage->axis_first ? stage->groups.count : 0);
}

static inline bool stage_uses_streams(const Stage *stage) {
    bool any = (stage->where && stage->where->flow.has_stream) ||
               (stage->groups.ids && stage->groups.ids->flow.has_stream);
    for (int k = 0; k < stage->n_operands; k++)
        any |= stage->operands[k]->flow.has_stream;
    return any;
}

// The axes that tiles may cut, of which the first cuts.flow.cut_rank are.
static inline Shape stage_cut_shape(const Stage *stage) {
    return stage->cuts.whole_lanes && stage->groups.has_blocks
               ? stage->groups.shape
               : stage_shape_without(stage, stage->cuts.whole_axes);
}

// Visits a pointer to each result of a stage.
// NOLINTBEGIN(bugprone-macro-parentheses): `result` is a name to declare
#define EACH_RESULT(result, stage)                                                                           \
    for (__typeof__(&(stage)->results[0]) result = (stage)->results;                                         \
         result < (stage)->results + (stage)->n_results; result++)
// NOLINTEND(bugprone-macro-parentheses)
