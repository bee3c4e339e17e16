#include "stages/graph/lineage.h"

// Depth first, and first operands first.
const void *lineage_trace(Graph *graph, const Result *result, int axis, AxisTaker take, void *context,
                          const Result **scale) {
    Arena arena = {0};
    VECTOR(NodeAxis) stack = {0};
    const void *taken = NULL;
    int walk = scope_begin_walk(&graph->scope);
    *scale = result->scales ? result->scales[axis] : NULL;
    if (result->lineage)
        PUSH(&arena, stack, result->lineage[axis]);
    while (stack.count && !taken && !*scale) {
        NodeAxis at = stack.items[--stack.count];
        Node *node = at.node;
        if (!node)
            continue;
        // An axis of one element that was broadcast says nothing of the longer one.
        if (node->visit == walk ||
            scope_shape(&graph->scope, node->shape).extent[at.axis] != result->shape.extent[axis])
            continue;
        node->visit = walk;
        bool is_result = node->kind == NODE_RESULT || node->kind == NODE_STREAM;
        // Keys label what is made from their groups. A histogram's bins label only the histogram.
        const Result *own = is_result && node->result->scales ? node->result->scales[at.axis] : NULL;
        *scale = own && own->is_key ? own : NULL;
        if (is_result && node->result->lineage)
            PUSH(&arena, stack, node->result->lineage[at.axis]);
        if (node->kind == NODE_TAKE)
            PUSH(&arena, stack, node->take->lineage[at.axis]);
        for (int a = 0; node->kind == NODE_INPUT && a < node->input->source->shape.rank; a++)
            if (node->input->view.axis[a].from == at.axis)
                taken = take(context, node->input, a);
        for (int a = 0; node->kind == NODE_VIEW && a < node->view->rank; a++)
            if (node->view->axis[a].from == at.axis)
                PUSH(&arena, stack, (NodeAxis){node->in[0], a});
        for (int k = COUNT_OF(node->in) - 1;
             node->kind != NODE_VIEW && node->kind != NODE_TAKE && !is_result && k >= 0; k--)
            if (node->in[k])
                PUSH(&arena, stack, (NodeAxis){node->in[k], at.axis});
    }
    arena_free(&arena);
    return taken;
}
