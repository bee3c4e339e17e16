#include "stages/graph/coordinates.h"

#include "stages/expr/axes.h"
#include "stages/graph/bins.h"
#include "stages/graph/lineage.h"
#include "stages/graph/materialize.h"
#include "stages/graph/rows.h"

// The part of `whole`, a 1-D array, that an axis of `of` runs along.
static Status along_axis(Scope *scope, Node *whole, const Ranges *ranges, NodeAxis of, Site site,
                         Node **node) {
    for (; ranges; ranges = ranges->later)
        TRY(ranges->taken.node->kind == NODE_PICKED
                ? rows_pick((Graph *)scope, whole, 0, ranges->taken.node, &whole)
                : node_slice_like(scope, whole, ranges->taken, site, &whole));
    Shape shape = {1, {of.node->shape->extent[of.axis]}};
    View view = view_identity(1);
    TRY(node_view(scope, whole, arena_copy(scope->arena, &shape, sizeof shape),
                  arena_copy(scope->arena, &view, sizeof view), site, node));
    node_remember_axis(scope, *node, of.node, of.axis);
    return STATUS_OK;
}

static Status finish_centers(Task *task) {
    const Result *centers = &task->stage->results[0];
    for (int64_t i = 0; i < centers->shape.extent[0]; i++)
        ((double *)centers->data)[i] = bins_center(task->stage->lookup->result, i);
    return STATUS_OK;
}

// Keys, or the centres of bins.
static Node *values_of_scale(Graph *graph, const Result *scale, Site site) {
    static const StageType type = {.op = "centers", .works_on_host = true, .finish = finish_centers};
    Result *values = (Result *)scale;
    if (scale->spacing != NO_EDGES)
        values = helper_derive(graph, &type, values, &(Shape){1, {scale->shape.extent[0] - 1}}, site);
    return result_node(&graph->scope, values);
}

typedef struct {
    InputOpener *opener;
    Status status;
} Search;

static const void *take_coordinate(void *context, const InputInfo *input, int source_axis) {
    Search *search = context;
    const InputInfo *found = NULL;
    search->status =
        search->opener->coordinate(search->opener, input, (int)input->view.axis[source_axis].from, &found);
    return search->status == STATUS_OK ? found : input;
}

// A histogram's own axes have no names, but their centres do.
static int axis_of_bins(const Node *node, const char *name) {
    const Result *result = node->kind == NODE_RESULT || node->kind == NODE_STREAM ? node->result : NULL;
    for (int a = 0; result && result->scales && a < result->shape.rank; a++)
        if (result->scales[a] && strcmp(result->scales[a]->axis_name, name) == 0)
            return a;
    return -1;
}

Status coordinate_named(Graph *graph, Node *of, const char *name, Site site, Node **node) {
    Scope *scope = &graph->scope;
    Search search = {graph->opener};
    NodeAxis axis = {of, axis_of_bins(of, name)};
    Descent descent = {axis.axis < 0 ? NULL : of->result->scales[axis.axis], 0, 1};
    const InputInfo *input = NULL;
    const Ranges *ranges = NULL;
    *node = NULL;
    if (!descent.scale) {
        axis.axis = axis_named(scope, of, name);
        if (axis.axis < 0)
            return STATUS_OK;
        input = lineage_trace_node(graph, axis, take_coordinate, &search, &descent, &ranges);
    }
    if (search.status != STATUS_OK)
        return FAIL_IN(search.status, site, "%s", failure_text());
    if (!input && !descent.scale)
        return FAIL_IN(
            STATUS_INPUT, site,
            "the axis \"%.100s\" has no coordinate; for the positions along it, write index(..., %.100s)",
            name, name);
    Node *whole = input ? node_input(scope, input, site) : values_of_scale(graph, descent.scale, site);
    return along_axis(scope, whole, ranges, axis, site, node);
}

static const void *take_joined(void *context, const InputInfo *input, int source_axis) {
    (void)context;
    return source_axis == 0 ? input : NULL;
}

Status coordinate_of_sources(Scope *scope, Node *of, Site site, Node **node) {
    Graph *graph = (Graph *)scope;
    const InputInfo *input = NULL, *numbers;
    Descent descent;
    const Ranges *ranges = NULL;
    NodeAxis axis = {of, -1};
    while (!input && ++axis.axis < of->shape->rank)
        input = lineage_trace_node(graph, axis, take_joined, NULL, &descent, &ranges);
    if (!input && of->kind != NODE_INPUT)
        return FAIL_IN(STATUS_INPUT, site,
                       "source takes an input, or something that keeps an input's first axis");
    int own_axis;
    if (graph->opener->source_numbers(graph->opener, input ? input : of->input, &numbers, &own_axis) !=
        STATUS_OK)
        return FAIL_IN(STATUS_INPUT, site, "%s", failure_text());
    *node = node_input(scope, numbers, site);
    return input ? along_axis(scope, *node, ranges, axis, site, node) : STATUS_OK;
}

// The input that an axis first runs along, and the positions there of the axis's ends.
typedef struct {
    const InputInfo *input;
    int64_t source_axis, ends[2];
} Stretch;

static const void *take_first(void *stretch, const InputInfo *input, int source_axis) {
    ((Stretch *)stretch)->source_axis = source_axis;
    return input;
}

static bool find_stretch(Graph *graph, NodeAxis axis, Stretch *stretch) {
    Descent descent;
    int64_t length = axis.node->shape->extent[axis.axis];
    stretch->input = lineage_trace_node(graph, axis, take_first, stretch, &descent, NULL);
    stretch->ends[0] = descent.start;
    stretch->ends[1] = descent.start + (length - 1) * descent.step;
    return stretch->input && length > 1 && !descent.picking.count;
}

// Other years or a staggered grid may well be meant. A grid that is upside down, or whose longitudes start on
// the other side of the globe, hardly is.
void coordinates_compare(Scope *scope, Node *node, int axis, Node *other, int other_axis, Site site) {
    Graph *graph = (Graph *)scope;
    Stretch both[2];
    double ends[2][2];
    const char *units[2];
    if (!find_stretch(graph, (NodeAxis){node, axis}, &both[0]) ||
        !find_stretch(graph, (NodeAxis){other, other_axis}, &both[1]) ||
        both[0].input->source == both[1].input->source || table_get(&graph->compared, both, sizeof both))
        return;
    table_put(graph->arena, &graph->compared, both, sizeof both, graph);
    for (int k = 0; k < 2; k++)
        for (int end = 0; end < 2; end++)
            ends[k][end] = graph->opener->coordinate_at(both[k].input, (int)both[k].source_axis,
                                                        both[k].ends[end], &units[k]);
    bool are_angles =
        units[0] && units[1] && strncmp(units[0], "degree", 6) == 0 && strncmp(units[1], "degree", 6) == 0;
    if ((ends[0][1] - ends[0][0]) * (ends[1][1] - ends[1][0]) < 0 ||
        (are_angles && fabs(fabs(ends[0][0] - ends[1][0]) - 180) < 10))
        note(scope->notes,
             "%sin \"%.100s\", the axis \"%.100s\" runs from %g to %g in \"%s\", but from %g to %g in "
             "\"%s\"; ppipe "
             "pairs them by position",
             site.owner, site.value->text, axis_name(scope, node, axis), ends[1][0], ends[1][1],
             both[1].input->name, ends[0][0], ends[0][1], both[0].input->name);
}
