#include "pipeline/plan/schedule.h"

#include <limits.h>
#include <stdlib.h>

// A level is a pass number times this, plus how many steps in memory follow that pass.
enum { PASS = 1 << 16 };

typedef struct Group Group;
typedef struct Unit Unit;

struct Unit {
    Stage *stage;
    VECTOR(Unit *) needs, needed_by;
    VECTOR(int) sources;
    bool is_pass;
    int level; // 0 until it is known
    Group *group;
};

struct Group {
    const Shape *shape; // of the axes that may be cut
    int cut_rank, level, order;
    int64_t largest; // element count
    bool is_pass;
    Table sources;
    VECTOR(Unit *) units; // none once it has joined another
};

typedef struct {
    Arena arena;
    Graph *graph;
    int64_t most_row_elements;
    Table units; // by stage
    VECTOR(Group *) groups;
} Grouper;

static Unit *unit_of(const Grouper *grouper, const Stage *stage) {
    return table_get(&grouper->units, &stage, sizeof(Stage *));
}

static void need(Grouper *grouper, Unit *unit, const Stage *stage) {
    Unit *needed = unit_of(grouper, stage);
    PUSH(&grouper->arena, unit->needs, needed);
    PUSH(&grouper->arena, needed->needed_by, unit);
}

// An undecided size needs the first stage that has a result of that size, or those of the sizes that it comes
// from.
static void need_size(Grouper *grouper, Unit *unit, int64_t extent) {
    const OpenSize *size = extent < 0 ? &grouper->graph->scope.sizes.items[-1 - extent] : NULL;
    if (size && size->joined[0]) {
        need_size(grouper, unit, size->joined[0]);
        if (!size->range.step)
            need_size(grouper, unit, size->joined[1]);
        return;
    }
    for (int k = 0; size && k < grouper->graph->stages.count; k++)
        EACH_RESULT (result, grouper->graph->stages.items[k])
            if (result->shape.rank && result->shape.extent[0] == extent) {
                need(grouper, unit, result->stage);
                return;
            }
}

static void need_sizes(Grouper *grouper, Unit *unit, const Shape *shape) {
    for (int a = 0; a < shape->rank; a++)
        need_size(grouper, unit, shape->extent[a]);
}

static void find_stage_leaves(Grouper *grouper, Unit *unit, const Stage *stage, int walk);

static void find_leaves(Grouper *grouper, Unit *unit, Node *node, int walk) {
    if (!node || node->visit == walk || node->is_constant)
        return;
    node->visit = walk;
    const InputInfo *input = node->kind == NODE_INPUT    ? node->input
                             : node->kind == NODE_PICKED ? node->picked->input
                                                         : NULL;
    if (input && !input->source->is_row_numbers &&
        (!unit->sources.count || unit->sources.items[unit->sources.count - 1] != input->source->id))
        PUSH(&grouper->arena, unit->sources, input->source->id);
    for (int k = 0; node->kind == NODE_PICKED && k < node->picked->picking.count; k++)
        need(grouper, unit, node->picked->picking.links[k].picks->stage);
    if (node->kind == NODE_RESULT)
        need(grouper, unit, node->result->stage);
    if (node->kind == NODE_STREAM)
        find_stage_leaves(grouper, unit, node->result->stage, walk);
    if (node->kind == NODE_INDEX || node->kind == NODE_SIZE)
        need_sizes(grouper, unit, node->kind == NODE_SIZE ? node->sizes : node->shape);
    for (int k = 0; k < COUNT_OF(node->in); k++)
        find_leaves(grouper, unit, node->in[k], walk);
}

static void find_stage_leaves(Grouper *grouper, Unit *unit, const Stage *stage, int walk) {
    for (int k = 0; k < stage->n_operands; k++)
        find_leaves(grouper, unit, stage->operands[k], walk);
    for (int k = 0; k < MAX_SCALARS; k++)
        find_leaves(grouper, unit, stage->scalars[k], walk);
    find_leaves(grouper, unit, stage->where, walk);
    find_leaves(grouper, unit, stage->lookup, walk);
    find_leaves(grouper, unit, stage->groups.ids, walk);
}

static void find_needs(Grouper *grouper, Unit *unit) {
    const Stage *stage = unit->stage;
    find_stage_leaves(grouper, unit, stage, scope_begin_walk(&grouper->graph->scope));
    need_sizes(grouper, unit, &stage->shape);
    unit->is_pass =
        unit->sources.count && (!stage->type->works_on_host || stage->operands[0]->flow.has_stream);
}

static int earliest_level(Unit *unit) {
    if (unit->level)
        return unit->level;
    int after = 0;
    EACH (needed, unit->needs)
        after = (int)max64(after, earliest_level(*needed));
    return unit->level = unit->is_pass ? (after / PASS + 1) * PASS : after + 1;
}

static bool share_a_read(const Group *a, const Group *b) {
    if (a->units.count < b->units.count)
        return share_a_read(b, a);
    EACH (unit, b->units)
        EACH (source, (*unit)->sources)
            if (table_get(&a->sources, source, sizeof *source))
                return true;
    return !a->sources.count && !b->sources.count && shape_equal(a->shape, b->shape);
}

// Whether `rider` only counts what it computes from memory, as a later pass of its shape may well compute
// anyway.
static bool rides_along(const Group *pass, const Group *rider) {
    bool only_counts = pass->level > rider->level && pass->is_pass && !rider->sources.count &&
                       shape_equal(pass->shape, rider->shape) && rider->cut_rank >= pass->cut_rank;
    EACH (unit, rider->units)
        only_counts &=
            !(*unit)->stage->aggregate && !(*unit)->stage->cuts.needs_slabs && !(*unit)->stage->columns;
    return only_counts;
}

// On how many axes the two could be tiled together, or -1.
static int common_cut_rank(const Grouper *grouper, const Group *a, const Group *b) {
    int rank = (int)min64(a->cut_rank, b->cut_rank), same = 0;
    if (!a->units.count || !b->units.count ||
        !(rides_along(a, b) || (a->is_pass == b->is_pass && share_a_read(a, b))))
        return -1;
    if (shape_equal(a->shape, b->shape))
        return rank;
    if (!shape_is_decided(a->shape) || !shape_is_decided(b->shape) || !shape_count(a->shape) ||
        !shape_count(b->shape))
        return -1;
    while (same < rank && a->shape->extent[same] == b->shape->extent[same])
        same++;
    return same && max64(a->largest, b->largest) / shape_span(a->shape, 0, same) <= grouper->most_row_elements
               ? same
               : -1;
}

static void add_unit(Grouper *grouper, Group *group, Unit *unit) {
    unit->group = group;
    PUSH(&grouper->arena, group->units, unit);
    EACH (source, unit->sources)
        table_put(&grouper->arena, &group->sources, source, sizeof *source, unit);
}

static bool try_to_join(Grouper *grouper, Group *into, Group *from) {
    int cut_rank = common_cut_rank(grouper, into, from);
    if (cut_rank < 0)
        return false;
    into->cut_rank = cut_rank;
    into->largest = max64(into->largest, from->largest);
    EACH (unit, from->units)
        add_unit(grouper, into, *unit);
    from->units.count = 0;
    return true;
}

static bool takes_any_box(const Stage *stage) {
    bool takes = stage->aggregate && !stage->cuts.whole_lanes && !stage->cuts.whole_axes &&
                 !stage->cuts.needs_slabs && !stage_uses_streams(stage);
    EACH_RESULT (result, stage)
        takes &= result->storage == RESULT_HELD || result->storage == RESULT_BORROWED;
    return takes;
}

static bool read_the_same(const Unit *a, const Unit *b) {
    EACH (own, a->sources)
        EACH (other, b->sources)
            if (*own == *other)
                return true;
    return false;
}

// Whole lanes along a leading axis would share a read with nothing, so others are cut as they are.
static void lend_cuts(Grouper *grouper, Unit *unit) {
    const Stage *stage = unit->stage;
    if (!stage->cuts.holds_results || !stage->cuts.whole_axes ||
        stage->cuts.flow.cut_rank <= stage->axis_first ||
        stage_lane_length(stage) > grouper->most_row_elements)
        return;
    EACH (each, grouper->graph->stages) {
        Unit *other = unit_of(grouper, *each);
        if (takes_any_box(*each) && shape_equal(&(*each)->shape, &stage->shape) &&
            earliest_level(other) == earliest_level(unit) && read_the_same(unit, other)) {
            (*each)->cuts.whole_axes = stage->cuts.whole_axes;
            (*each)->cuts.flow.cut_rank = stage->cuts.flow.cut_rank;
        }
    }
}

// A stage may link groups that shared nothing before, so it is offered to them all.
static void place_early(Grouper *grouper, Unit *unit) {
    Shape *shape = NEW(&grouper->arena, Shape);
    *shape = stage_cut_shape(unit->stage);
    Group *own = NEW(&grouper->arena, Group), *home = own;
    *own = (Group){.shape = shape,
                   .cut_rank = unit->stage->cuts.flow.cut_rank,
                   .level = earliest_level(unit),
                   .order = grouper->groups.count,
                   .largest = unit->stage->cuts.flow.widest,
                   .is_pass = unit->is_pass};
    add_unit(grouper, own, unit);
    EACH (group, grouper->groups)
        if ((*group)->level == own->level &&
            (home == own ? try_to_join(grouper, *group, own) : try_to_join(grouper, home, *group)))
            home = home == own ? *group : home;
    if (home == own)
        PUSH(&grouper->arena, grouper->groups, own);
}

// A group that nobody is waiting for need not read data that a later one reads anyway.
static void put_off(Grouper *grouper, int index) {
    Group *group = grouper->groups.items[index];
    int deadline = INT_MAX;
    EACH (unit, group->units)
        EACH (user, (*unit)->needed_by)
            deadline = (int)min64(deadline, (*user)->group->level);
    for (int later = index + 1; later < grouper->groups.count; later++)
        if (grouper->groups.items[later]->level < deadline &&
            (group->is_pass || grouper->groups.items[later]->is_pass) &&
            try_to_join(grouper, grouper->groups.items[later], group))
            return;
}

static int compare_groups(const void *a, const void *b) {
    const Group *x = *(Group *const *)a, *y = *(Group *const *)b;
    return x->level != y->level ? x->level - y->level : x->order - y->order;
}

void schedule_make(Graph *graph, int64_t most_row_elements, Schedule *schedule) {
    Grouper grouper = {.graph = graph, .most_row_elements = most_row_elements};
    EACH (stage, graph->stages) {
        Unit *unit = NEW(&grouper.arena, Unit);
        unit->stage = *stage;
        table_put(&grouper.arena, &grouper.units, stage, sizeof(Stage *), unit);
    }
    EACH (stage, graph->stages)
        find_needs(&grouper, unit_of(&grouper, *stage));
    EACH (stage, graph->stages)
        lend_cuts(&grouper, unit_of(&grouper, *stage));
    EACH (stage, graph->stages)
        place_early(&grouper, unit_of(&grouper, *stage));
    if (grouper.groups.items)
        qsort(grouper.groups.items, (size_t)grouper.groups.count, sizeof(Group *), compare_groups);
    for (int index = grouper.groups.count - 1; index >= 0; index--)
        put_off(&grouper, index);

    *schedule = (Schedule){0};
    EACH (group, grouper.groups) {
        Sweep sweep = {.cut_rank = (*group)->cut_rank,
                       .pass = (*group)->is_pass ? (*group)->level / PASS : 0,
                       .on_host = true};
        EACH (unit, (*group)->units) {
            PUSH(graph->arena, sweep.stages, (*unit)->stage);
            sweep.on_host &= (*unit)->stage->type->works_on_host && !(*group)->is_pass;
        }
        if (sweep.stages.count)
            PUSH(graph->arena, schedule->sweeps, sweep);
        schedule->passes = (int)max64(schedule->passes, max64(sweep.pass, 1));
    }
    arena_free(&grouper.arena);
}
