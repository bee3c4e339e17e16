// The interface of a stage. docs/architecture.md walks through adding one.
//
// A stage's life: `bind` once, against the shapes of its operands. Then, for the sweep that it is
// part of: `plan`, `begin`, `process` for every tile (on many threads at once), `settle`, `finish`.
#pragma once

#include "base/options.h"
#include "stages/expr/node.h"
#include "stages/state.h"

enum { MAX_OPERANDS = MAX_SKYLINE_COLUMNS, MAX_RESULTS = 5, MAX_SCALARS = 4 };

// An axis of an expression.
typedef struct {
    Node *node;
    int axis;
} NodeAxis;

// A dataset of /results/<stage>.
struct Result {
    const char *name;
    Stage *stage;
    ElemType type;
    Shape shape;
    const char *units;
    Reduction reduction;
    bool is_saved;       // asked for by `save`: streamed to the file, never in memory, and not usable by name
    bool may_be_missing; // if so, an integer result has `valid`
    bool is_ready;       // its stage has finished
    void *data;          // missing elements hold what is written for them
    uint8_t *valid;

    // For viewers. Each may be NULL.
    NodeAxis *lineage;                                     // what each of its axes runs along
    const Result *positions;                               // the flat indices that go with packed values
    const Result *edges[2];                                // of a histogram's bins
    enum { EDGES_GIVEN, EDGES_LINEAR, EDGES_LOG } spacing; // of such edges

    struct Sink *sink; // the writer's, for a saved result
};

typedef struct StageType StageType;

struct Stage {
    const StageType *type;
    const char *name;
    const char *owner;    // `stage "peak": `, to start a message
    const Value *options; // checked
    Site site;            // of its input
    bool is_helper;       // added for another stage's sake, and not written

    // The operands and `where` have the stage's shape. An element is used if `where` is true and no
    // operand is missing. The first n_inputs operands are `input`, which @n_missing counts.
    Shape shape;
    Node *operands[MAX_OPERANDS];
    int n_operands, n_inputs;
    Node *where; // or NULL
    bool has_axis;
    int axis_first, axis_count;
    Node *scalars[MAX_SCALARS]; // single values that are known when its sweep begins
    Node *lookup;               // a whole NODE_RESULT that it reads on the host

    // Set by `bind`.
    bool needs_slabs;   // tiles must be runs of the C order; otherwise any box will do
    bool needs_flags;   // Work.flags
    bool needs_blanks;  // Work.blanked
    bool only_counts;   // `process` is needed only if a later stage uses its output
    bool counts_itself; // sets n_elements, n_missing and n_used
    bool fills_results; // `process` writes each element of its results once, instead of keeping a state
    Result results[MAX_RESULTS];
    int n_results;
    Node *value; // what its name stands for, or NULL
    void *parameters;

    int64_t n_elements, n_missing, n_used;
    double busy_seconds;
};

// A stage's part in one sweep.
typedef struct {
    Stage *stage;
    Graph *graph;
    bool is_replay; // a scan that runs again only to feed other stages, and saves nothing
    Scalar scalars[MAX_SCALARS];

    // Set by `plan`. Scratch is device memory that lasts for one call of `process`.
    StateSpec spec;
    int64_t scratch_per_element, scratch_fixed;
    int64_t host_bytes; // what `begin` and `finish` allocate
    bool takes_tickets;

    // From `begin` on.
    Pool *pool; // lasts for the sweep
    int threads;
    State state;
    int64_t n_packed; // by its Packer so far: the carry of TICKET_OUTPUT
    void *own;        // for `begin` to set
} Task;

typedef struct Work Work;

// Steps that tiles take one at a time, in order. Every tile must take each one that its task uses.
typedef enum { TICKET_CARRY, TICKET_OUTPUT, N_TICKETS } Ticket;

// What the runner does for `process`.
typedef struct {
    Status (*launch)(Work *work, KernelId kernel, const void *args);
    // Waits for device memory and gives it on the host, until the next call with the same `slot` (0 or 1).
    Status (*fetch)(Work *work, int slot, const void *data, int64_t size_bytes, const void **on_host);
    // Writes `count` elements from device memory to a saved result, from flat index `first` on.
    Status (*save)(Work *work, const Result *result, const void *data, int64_t first, int64_t count);
    Status (*wait_ticket)(Work *work, Ticket ticket);
    Status (*pass_ticket)(Work *work, Ticket ticket);
    // A worker has the device to itself, and is timed, from a launch until a fetch, a wait or a
    // pause. Pause before waiting for a lock of the stage's own; resume before using the device directly.
    Status (*pause)(Work *work);
    Status (*resume)(Work *work);
} WorkOps;

// One tile of one task.
struct Work {
    const WorkOps *ops;
    Task *task;
    int worker;
    Box box;       // within the stage's shape
    int64_t count; // of elements
    // in[0] is present exactly where the element is used. With several operands, in[0].valid alone
    // says so, and the others have no mask of their own.
    Column in[MAX_OPERANDS];
    const uint8_t *flags; // 1 where used
    const void *blanked;  // in[0] as it is written: with NaN or the lowest integer where unused
    void *out;            // a scan's values and mask, where later stages need them
    uint8_t *out_valid;
    char *scratch;
};

// Every rank gets all the state (SIFT_CLEAR comes first), and keeps what is good of its share. The first rank
// gathers those.
typedef enum { SIFT_CLEAR, SIFT_SHARE, SIFT_GATHERED } Sifting;

struct StageType {
    const char *op, *summary;
    const Option *options;
    int most_inputs;
    bool works_on_host; // only moves elements, so a sweep of such stages alone stays off the GPU

    // Called with the inputs and the axes bound. Sets the fields that Stage marks.
    Status (*bind)(Graph *graph, Stage *stage);
    // Pure, and also called by `check`, when scalars that depend on data are placeholders.
    Status (*plan)(Task *task);
    Status (*begin)(Task *task);
    // If no task of a sweep wants a tile, it is not read. Without this hook, all are wanted.
    bool (*wants)(const Task *task, const Box *box);
    Status (*process)(Work *work);
    // Last work on the device, before the state is merged. Unless the stage has `move`, it is also called
    // before each checkpoint.
    Status (*settle)(Task *task);
    // For state outside task->state. Writes it to the stream, or adds what it reads.
    Status (*move)(Task *task, Stream *stream);
    // For such state, if what several ranks hold needs a last filtering: see Sifting.
    Status (*sift)(Task *task, Sifting step, int share, int n_shares);
    // Fills the results from task->state.merged. Those of a decided shape are already allocated.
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
        "axis", OPTION_INTEGER, "work along this axis, or these adjacent axes, and keep the others",         \
            .list_depth = 1                                                                                  \
    }

// For `bind`.

// Binds the expression under `key`, if there is one, broadcast to the stage's shape.
MUST_USE Status stage_bind_operand(Graph *graph, Stage *stage, const char *key, Node **node);
Result *stage_add_result(Stage *stage, const char *name, ElemType type, const Shape *shape);
// One element per lane.
Result *stage_add_lane_result(Graph *graph, Stage *stage, const char *name, ElemType type);
// A saved result, of the stage's shape. Without one it is 1-D, and as long as what Packer appends to it.
Result *stage_add_saved_result(Graph *graph, Stage *stage, const char *name, ElemType type,
                               const Shape *shape);
// Says that `count` axes of a result, from `first` on, run along those of `node` from `node_first` on.
void result_follows(Graph *graph, Result *result, int first, int count, Node *node, int node_first);
Result *stage_result(Stage *stage, const char *name);
Node *result_node(Graph *graph, Result *result);

// For the later hooks.

int64_t stage_lane_count(const Stage *stage);
int64_t result_bytes(const Result *result);
MUST_USE Status result_allocate(Result *result, Budget *budget);
void result_set_missing(Result *result, int64_t index, bool highest);

#define LAUNCH(work, kernel, args) (work)->ops->launch(work, KERNEL_##kernel, args)
void work_lanes(const Work *work, Lanes *lanes);
// Takes the next piece of the scratch. A task may take up to 8 beyond what it planned, for alignment.
void *work_scratch(Work *work, int64_t size_bytes);
MUST_USE Status work_fetch_count(Work *work, const int64_t *on_device, int64_t *count);
// Saves a whole tile's elements, which must be a slab.
MUST_USE Status work_save_tile(Work *work, const Result *result, const void *data);
