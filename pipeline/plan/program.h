// What a worker does with each tile of a sweep: a straight list of steps over registers.
//
// A register is one dense array, the size of a tile. A column's elements and its validity mask are
// separate registers, so a filter copies nothing, and masks that nobody needs are never computed.
#pragma once

#include "stages/graph.h"

// The stages of a sweep may differ in shape after its first `cut_rank` axes, which alone are cut
// into tiles. A frame is one of those shapes.
typedef struct {
    Shape shape;
    int index;
} Frame;

// Along one axis of a source, a load follows the tile (map.from is a cut axis), or takes the same
// `count` positions every time (FIXED_AXIS).
typedef struct {
    AxisMap map;
    int64_t count;
} LoadAxis;

typedef struct Register Register;
typedef struct Step Step;

// One read of a source per tile.
typedef struct {
    const SourceInfo *source;
    LoadAxis axis[MAX_RANK];
    Register *records;
    // Set with the layout.
    bool decodes_on_gpu; // its chunks go to the GPU as stored
    const char *why_not; // if a GPU is used, and they do not
} Load;

struct Register {
    ElemType type;
    bool is_constant;
    Scalar constant;
    const Frame *frame; // it has an element for each of the frame's in the tile,
    const Load *load;   // or `per_record` bytes for each of the load's records
    int64_t per_record;
    Step *producer;
    Register *same_as; // set where a gather turned out to change nothing
    bool is_live;
    int last_step;
    int64_t offset_bytes; // in a worker's memory
};

typedef enum { STEP_CONVERT, STEP_GATHER, STEP_MAP, STEP_COUNT, STEP_TASK } StepKind;

// A STEP_COUNT takes elements, a mask and the two ends of a range, each of which may be NULL.
// These are places in Step.in for STEP_TASK, after the operands; and for the mask of a STEP_MAP's overflow
// check.
enum { IN_VALID = 0, IN_FLAGS, IN_BLANKED, IN_OPERANDS, IN_CHECKED = 3 };

struct Step {
    StepKind kind;
    int task; // what it runs, or which one first needed it and is charged for its time
    const Frame *frame;
    int n_in;
    Register **in;    // entries may be NULL
    Register *out[2]; // elements and mask
    bool is_root;     // runs even if no other step needs it
    MapOp op;
    int number;             // of a count's counter, or a checked map's fault
    Step *also;             // a count without the range, which this one does as well
    const InputInfo *input; // converted, or gathered from
    const Load *load;
    const Result *result; // gathered from: its elements, or with `of_mask` its mask
    bool of_mask;
    const View *view;
    const void *resident; // the runner's: that array on the device
};

enum { COUNT_ALL = -1 }; // stands for a counter where nothing can be missing

typedef struct {
    Task task;
    int present_counter, used_counter;
} PlannedTask;

typedef struct {
    Arena *arena;
    bool is_final;
    int cut_rank;
    Shape domain; // the cut axes
    VECTOR(Frame *) frames;
    VECTOR(Load *) loads;
    VECTOR(Step *) steps;
    VECTOR(PlannedTask *) tasks;
    VECTOR(Site) faults; // fault code k + 1 is an overflow at faults[k]
    int n_counters;
} Program;

// Compiles the stages, which must agree on `cut_rank` axes, and calls their `plan`. Unless
// `is_final`, results that are not there yet count as 1, which is good enough for an estimate.
MUST_USE Status program_compile(Arena *arena, Graph *graph, Stage *const *stages, int n_stages, int cut_rank,
                                bool is_final, Program *program);

// Drops what is not needed. Part of program_compile.
void program_prune(Program *program);

// For tiles of up to `tile` on the cut axes: places the registers, reusing dead ones, and returns
// a worker's bytes. Its scratch starts at *scratch_offset.
int64_t program_place(const Program *program, const Shape *tile, int64_t *scratch_offset);

// `tile` is a box on the cut axes.
void frame_box(const Frame *frame, const Box *tile, Box *box);
int64_t frame_count(const Frame *frame, const Shape *tile);
void load_selection(const Load *load, const Box *tile, Selection *selection);
int64_t load_count(const Load *load, const Shape *tile);
static inline int64_t load_bytes(const Load *load, const Shape *tile) {
    return size_mul(load_count(load, tile), load->source->record_bytes);
}
// Whether it reads the same records again for other tiles.
bool load_repeats(const Load *load, const Shape *domain);
// Where a gather finds each element of the tile.
void gather_map(const Step *step, const Box *tile, IndexMap *map);
