// What a worker does with each tile of a sweep: a straight list of steps over registers.
//
// A register is one dense array, the size of a tile. A column's elements and its validity mask are
// separate registers, so a filter copies nothing, and masks that nobody needs are never computed.
// On the CPU, a program that computes much goes through its tile in *strips*, whose registers stay in the
// cache.
#pragma once

#include "stages/graph/graph.h"
#include "stages/task/task.h"

// The stages of a sweep may differ in shape, but for the `cut_rank` axes that are cut into tiles. A frame is
// one of those shapes, and how it follows the tiles: the positions [a, b) of a cut axis stand for its own
// [a * scale + lead, b * scale + lead), as far as it has them.
typedef struct {
    Shape shape;
    int64_t cut[MAX_RANK]; // the cut axis that each of its axes follows, or FIXED_AXIS if tiles hold it whole
    int64_t scale[MAX_RANK]; // its positions for each one of that axis: a block's length, or 1
    int64_t lead[MAX_RANK];  // how far it runs ahead of the tiles, for the sake of a shift
} Frame;

// Along one axis of a source, a load has `count` positions. It follows the tile through them as a frame does
// (map.from is a cut axis), and takes a `halo` of more at the end; or it takes all every time (FIXED_AXIS).
typedef struct {
    AxisMap map;
    int64_t count, scale, lead, halo;
} LoadAxis;

typedef struct Formula Formula;
typedef struct Register Register;
typedef struct Step Step;

// One read of a source per tile.
typedef struct {
    const SourceInfo *source;
    LoadAxis axis[MAX_RANK];
    const Picked *picked; // or NULL. Along its axis, `axis` counts picks.
    Register *records;
    // Set with the layout.
    bool decodes_on_gpu; // its chunks go to the GPU as stored
    const char *why_not; // if a GPU is used, and they do not
    int cache;           // the number of the load whose chunk cache it uses: its own, or an earlier one's
} Load;

struct Register {
    ElemType type;
    bool is_constant;
    Scalar constant;
    bool has_no_nan;    // although it is of floats
    const Frame *frame; // it has an element for each of the frame's in the strip,
    const Load *load;   // or `per_record` bytes for each of the load's records
    int64_t per_record;
    Step *producer;
    Register *same_as; // set where a gather turned out to change nothing
    bool is_live;
    bool is_written; // a step that is no part of a formula needs it
    int n_users, last_step;
    int alias;            // from 1 on, if the host may use its elements where they already lie in a row
    int64_t offset_bytes; // in a worker's memory
};

typedef enum {
    STEP_CONVERT,
    STEP_GATHER, // from a load, a held result or a register of another frame, through a view
    STEP_TAKE,   // likewise from a held result, in the rows in[0]; it always becomes part of a formula
    STEP_INDEX,  // the positions that its view sees; likewise
    STEP_MAP,
    STEP_FORMULA,
    STEP_COUNT, // takes elements, a mask and the two ends of a range, each of which may be NULL
    STEP_TASK,
    STEP_PAD, // in[0], of the frame `part`, among copies of the constant in[1]
    STEP_SAVE,
    STEP_DATE, // gives a part of each date, and a mask
} StepKind;

// Places in Step.in for STEP_TASK. A STEP_MAP and a STEP_TAKE have those of an Instruction.
enum { IN_VALID, IN_FLAGS, IN_FILLED, IN_IDS, IN_LOW, IN_HIGH, IN_OPERANDS };

struct Step {
    StepKind kind;
    int task; // what it runs, or which one first needed it and is charged for its time
    const Frame *frame;
    int n_in, n_out;
    Register **in, **out; // entries may be NULL
    bool is_root;         // runs even if no other step needs it
    bool is_in_place;     // a conversion that overwrites its records
    MapOp op;
    int number;             // of a count's counter; or the code of the step's check, if it has one
    Step *also;             // a count without the range, which this one does as well
    const InputInfo *input; // converted, or gathered from
    const Load *load;
    const Result *result; // saved, or gathered from: its elements, or with `of_mask` its mask
    bool of_mask;
    const View *view;
    const Take *take;
    const DateRule *date;
    const Frame
        *part; // of a pad: the same as its frame, but shorter along `axis`, where it starts at `first`
    int axis;
    int64_t first;
    const void *resident; // the runner's: that array on the device
    Formula *formula;
};

typedef VECTOR(Step *) Steps;

// Whether a gather takes one position of an input's last axis, as p[:, 0] does.
static inline bool takes_column(const Step *step) {
    return step->load && step->view->rank > 1 && step->view->axis[step->view->rank - 1].from == FIXED_AXIS;
}

// These stand for a counter where nothing can be missing, and where the stage's `tally` has the count.
enum { COUNT_ALL = -1, COUNT_TALLY = -2 };

// Of a streamed result's elements. The second counts only if the first is not COUNT_ALL.
typedef struct {
    int present, like_fill;
} SavedCounters;

typedef struct {
    Task task;
    const Frame *frame;
    int present_counter, used_counter;
    SavedCounters saved[MAX_RESULTS];
} PlannedTask;

typedef struct {
    Arena *arena;
    bool is_final;
    bool runs_in_strips; // after its conversions, which come first
    int cut_rank;
    Shape domain; // the cut axes, and as much more as scans that run ahead or behind need
    VECTOR(Frame *) frames;
    VECTOR(Load *) loads;
    Steps steps;
    Steps residents; // that read a held result, on their own or in a formula
    VECTOR(PlannedTask *) tasks;
    VECTOR(Complaint) complaints; // for the check codes, from 1
    int n_counters, n_aliases;
} Program;

// How a stream's results follow each cut axis, as for a Frame.
typedef struct {
    int64_t scale[MAX_RANK], lead[MAX_RANK];
} Pace;

// The one frame of a shape at a pace, which is NULL for that of the tiles. With a `stage`, it is that stage's
// own.
const Frame *program_frame(Program *program, const Shape *shape, const Stage *stage, const Pace *pace);

// The same frame with `extent` positions along an axis, of which the first is the old frame's `first`.
const Frame *program_part_frame(Program *program, const Frame *frame, int axis, int64_t first,
                                int64_t extent);

// Once all steps are there: adds tiles before and after the others, until every scan sees all of its lanes.
void program_extend_domain(Program *program);

// The same frame with only one position on each of the axes that are not among `axes`.
const Frame *program_narrow_frame(Program *program, const Frame *frame, uint32_t axes);

// For tiles and strips of up to these extents on the cut axes: places the registers, reusing dead ones, and
// returns a worker's bytes. Its scratch starts at *scratch_offset.
int64_t program_place(const Program *program, const Shape *tile, const Shape *strip, int64_t *scratch_offset);

// `tile` is a box on the cut axes, and so is a strip: a part of it, or all.
void frame_box(const Frame *frame, const Box *tile, Box *box);
// At most, for a tile of that shape.
int64_t frame_count(const Frame *frame, const Shape *tile);
void load_selection(const Load *load, const Box *tile, Selection *selection);
// A selection as large as any that a tile of that shape has.
void load_largest(const Load *load, const Shape *tile, Selection *selection);
// The positions that no later tile takes again. They may lie beyond the load's ends.
void load_passed(const Load *load, const Box *tile, Selection *selection);
// Whether tiles of that shape take some records twice, by their halos.
bool load_overlaps(const Load *load, const Shape *tile, const Shape *domain);
int64_t load_count(const Load *load, const Shape *tile);
// The first position that the first tile would take along an axis that it follows, if the load had no ends.
static inline int64_t load_start(const LoadAxis *axis) {
    return axis->map.start + axis->map.step * axis->lead;
}
static inline int64_t load_bytes(const Load *load, const Shape *tile) {
    return size_mul(load_count(load, tile), load->source->record_bytes);
}
// For how many positions of a tile each of its records stands, by broadcasting.
int64_t load_repeats(const Load *load, const Shape *tile);
// The first axis along which parts of `whole` take the same records again; or the rank.
int load_repeating_axis(const Load *load, const Shape *part, const Shape *whole);
// Returns where a gather finds the strip's first element, and sets the strides along its frame's axes.
int64_t gather_strides(const Step *step, const Box *tile, const Box *strip, int64_t *stride);
