// The rules by which operands line up. The first that applies decides:
//   1. the very axis that a coordinate remembers;
//   2. names;
//   3. the axes that a reduced result kept;
//   4. the axes of a stage's lanes;
//   5. NumPy's rule, with a note where it may not be what was meant.
// No rule transposes, so each gives the axes that an operand runs along as a bit for each.
#include <inttypes.h>
#include <string.h>

#include "stages/expr/axes.h"

static uint32_t all_axes(int rank) {
    return (uint32_t)(((uint64_t)1 << rank) - 1);
}

static uint32_t last_axes(int count, int rank) {
    return all_axes(rank) & ~all_axes(rank - count);
}

// Which of the axes `kept` an operand's axis `a` becomes, if it runs along `axes`.
static int place_among(uint32_t kept, uint32_t axes, int a) {
    while (a--)
        axes &= axes - 1;
    return __builtin_popcount(kept & ((axes & -axes) - 1));
}

// Rules 1 and 2 give 0 where they do not apply.

static uint32_t by_lineage(Scope *scope, Node *node, Node *like) {
    uint32_t axes = 0;
    for (int a = 0; a < node->shape->rank; a++) {
        int found = scope->find_axis(scope, node, a, like);
        if (found < 0 || axes >> found)
            return 0;
        axes |= (uint32_t)1 << found;
    }
    return axes;
}

static bool is_fully_named(Scope *scope, Node *node) {
    for (int a = 0; a < node->shape->rank; a++)
        if (axis_named(scope, node, axis_name(scope, node, a)) != a)
            return false;
    return true;
}

static uint32_t axes_of_same_names(Scope *scope, Node *node, Node *like, bool *is_in_order) {
    uint32_t axes = 0;
    *is_in_order = true;
    for (int a = 0; a < node->shape->rank; a++) {
        int found = axis_named(scope, like, axis_name(scope, node, a));
        if (found < 0 || axes >> found & 1)
            return 0;
        *is_in_order &= !(axes >> found);
        axes |= (uint32_t)1 << found;
    }
    return axes;
}

static Status by_names(Scope *scope, Node *node, Node *like, Site site, uint32_t *axes) {
    bool is_in_order;
    *axes = node->shape->rank && is_fully_named(scope, like)
                ? axes_of_same_names(scope, node, like, &is_in_order)
                : 0;
    if (*axes && !is_in_order)
        return FAIL_IN(
            STATUS_INPUT, site,
            "the axes %s and %s are in different orders, and ppipe does not transpose; if the names "
            "are wrong, give the input `dims`",
            axes_text(scope, node).text, axes_text(scope, like).text);
    return STATUS_OK;
}

static Status by_identity(Scope *scope, Node *node, Node *like, Site site, uint32_t *axes) {
    *axes = node->reduction.home ? by_lineage(scope, node, like) : 0;
    if (!*axes)
        TRY(by_names(scope, node, like, site, axes));
    for (int a = 0; *axes && a < node->shape->rank; a++) {
        int place = place_among(UINT32_MAX, *axes, a);
        int64_t own = node->shape->extent[a], other = like->shape->extent[place];
        if (own == other && axis_name(scope, node, a))
            scope->compare_axes(scope, node, a, like, place, site);
        if (own != other && min64(own, other) >= 0 && own != 1 && other != 1)
            return FAIL_IN(STATUS_INPUT, site,
                           "shapes %s and %s do not broadcast together: the axis \"%.100s\" has the lengths "
                           "%" PRId64 " and %" PRId64,
                           shape_text(like->shape).text, shape_text(node->shape).text,
                           axis_name(scope, node, a), other, own);
    }
    return STATUS_OK;
}

// Rule 3. A coordinate of an array of lower rank goes with the last axes, as that array would; for a 1-D
// array that is left to rule 5, with its doubts.
static uint32_t by_kept_axes(const Node *node, int rank) {
    Reduction own = node->reduction;
    int more = rank - own.source_rank;
    return own.source_rank && (more == 0 || (more > 0 && own.home && own.source_rank > 1))
               ? (all_axes(own.source_rank) & ~own.dropped) << more
               : 0;
}

// Rule 4.
static uint32_t by_lanes(const Node *node, const Shape *shape, LaneRule lanes) {
    const Shape *own = node->shape;
    if (__builtin_popcount(lanes.axes) != own->rank || own->rank == shape->rank)
        return 0;
    bool broadcasts = true;
    for (int a = 0; a < own->rank; a++) {
        if (own->extent[a] != shape->extent[place_among(UINT32_MAX, lanes.axes, a)])
            return 0;
        broadcasts &= own->extent[a] == 1 || own->extent[a] == shape->extent[a + shape->rank - own->rank];
    }
    return lanes.is_preferred || !broadcasts ? lanes.axes : 0;
}

// The notes of rule 5, for a node that goes with the last axes of `like`.
static void note_doubts(Scope *scope, Node *node, Node *like, Site site) {
    const Shape *own = node->shape, *shape = like->shape;
    int first = shape->rank - own->rank;
    for (int a = 0; a < own->rank; a++) {
        const char *name = axis_name(scope, node, a), *other = axis_name(scope, like, first + a);
        if (name && other && strcmp(name, other) != 0 && own->extent[a] != 1 &&
            shape->extent[first + a] != 1) {
            note(
                scope->notes,
                "%sin \"%.100s\", the axis \"%.100s\" of %s meets the axis \"%.100s\" of %s, by position; if "
                "they are the same, name them alike with `dims`",
                site.owner, site.value->text, name, axes_text(scope, node).text, other,
                axes_text(scope, like).text);
            return;
        }
    }
    // A length that the data decides may turn out to be the last axis's.
    for (int a = 0; own->rank == 1 && (own->extent[0] > 1 || own->extent[0] < 0) && a < first; a++)
        if (shape->extent[a] == own->extent[0] &&
            (shape->extent[first] == own->extent[0] || own->extent[0] < 0))
            note(scope->notes,
                 "%sin \"%.100s\", an operand of shape %s goes along the last axis of %s, but would fit axis "
                 "%d too; to say which is meant, write a subscript such as [None, :] or [:, None] after it, "
                 "or name the axes with `dims`",
                 site.owner, site.value->text, shape_text(own).text, shape_text(shape).text, a);
}

// Gives the node `shape`, which has the axes `kept`, and of which the node runs along `axes`.
static Status spread(Scope *scope, Node **node, const Shape *shape, uint32_t kept, uint32_t axes,
                     const NodeAxis *lineage, Site site) {
    static const View no_axes = {0};
    const Shape *from = (*node)->shape;
    if (shape_equal(from, shape))
        return STATUS_OK;
    View *view = from->rank ? NEW(scope->arena, View) : NULL;
    for (int a = 0; view && a < from->rank; a++)
        view->axis[view->rank++] = (AxisMap){place_among(kept, axes, a), 0, 1};
    TRY(node_view(scope, *node, shape, view ? view : &no_axes, site, node));
    (*node)->lineage = lineage;
    return STATUS_OK;
}

static Status check_rank(const Node *node, const Shape *shape, Site site) {
    return node->shape->rank <= shape->rank ? STATUS_OK
                                            : FAIL_IN(STATUS_INPUT, site, "shape %s does not broadcast to %s",
                                                      shape_text(node->shape).text, shape_text(shape).text);
}

// Rule 3, for a coordinate whose array has more axes than `like`: that has the ones that it remembers, or
// else the last ones.
static uint32_t by_place_in_home(const Node *node, const Node *like) {
    Reduction own = node->reduction;
    if (!own.home || own.source_rank <= like->shape->rank)
        return 0;
    uint32_t kept = like->reduction.source_rank == own.source_rank
                        ? all_axes(own.source_rank) & ~like->reduction.dropped
                        : last_axes(like->shape->rank, own.source_rank),
             runs = by_kept_axes(node, own.source_rank), axes = 0;
    for (int a = 0; !(runs & ~kept) && a < node->shape->rank; a++)
        axes |= (uint32_t)1 << place_among(kept, runs, a);
    return axes;
}

Status node_line_up(Scope *scope, Node **node, Node *like, LaneRule lanes, Site site) {
    const Shape *shape = like->shape;
    uint32_t axes;
    TRY(check_rank(*node, shape, site));
    TRY(by_identity(scope, *node, like, site, &axes));
    axes = axes || (*node)->reduction.source_rank != shape->rank ? axes : by_kept_axes(*node, shape->rank);
    axes = axes ? axes : by_lanes(*node, shape, lanes);
    axes = axes ? axes : by_kept_axes(*node, shape->rank) | by_place_in_home(*node, like);
    if (!axes)
        note_doubts(scope, *node, like, site);
    return node_broadcast_along(scope, node, like, axes ? axes : last_axes((*node)->shape->rank, shape->rank),
                                site);
}

Status node_broadcast_along(Scope *scope, Node **node, Node *like, uint32_t axes, Site site) {
    return spread(scope, node, like->shape, UINT32_MAX, axes, axes_of(scope, like, UINT32_MAX), site);
}

Status node_broadcast_to(Scope *scope, Node **node, const Shape *shape, Site site) {
    TRY(check_rank(*node, shape, site));
    uint32_t axes = by_kept_axes(*node, shape->rank);
    return spread(scope, node, shape, UINT32_MAX, axes ? axes : last_axes((*node)->shape->rank, shape->rank),
                  NULL, site);
}

// Where several operands meet: the axes `kept` of some array.
typedef struct {
    Node *const *nodes;
    int count;
    uint32_t *axes; // that each operand runs along
    uint32_t kept;
    Node *like; // that array, or NULL
    Reduction reduction;
} Meeting;

// Places what rules 1 and 2 can, among the operands that have as many axes as `like`.
static Status meet_by_identity(Scope *scope, Meeting *meeting, Site site, bool *has_stray) {
    int rank = meeting->like->shape->rank;
    *has_stray = false;
    for (int k = 0; k < meeting->count; k++) {
        Node *node = meeting->nodes[k];
        if (node->shape->rank) // naming each node as it is used keeps that from recursing deeply
            axis_name(scope, node, 0);
        meeting->axes[k] = node == meeting->like ? meeting->kept : 0;
        for (int other = 0; other < meeting->count && !meeting->axes[k]; other++)
            if (other != k && meeting->nodes[other]->shape->rank == rank &&
                (node->shape->rank < rank || other < k))
                TRY(by_identity(scope, node, meeting->nodes[other], site, &meeting->axes[k]));
        *has_stray |= node->shape->rank && !meeting->axes[k];
    }
    return STATUS_OK;
}

static void meet_by_position(Scope *scope, Meeting *meeting, Site site) {
    int rank = meeting->like->shape->rank;
    bool agree = true;
    for (int k = 0; k < meeting->count; k++) {
        Node *node = meeting->nodes[k];
        Reduction own = node->reduction, common = meeting->reduction;
        meeting->axes[k] = meeting->axes[k] ? meeting->axes[k] : by_kept_axes(node, rank);
        if (!meeting->axes[k]) {
            note_doubts(scope, node, meeting->like, site);
            meeting->axes[k] = last_axes(node->shape->rank, rank);
        }
        if (node->shape->rank != rank || !own.source_rank)
            continue;
        agree &=
            !common.source_rank || (own.source_rank == common.source_rank && own.dropped == common.dropped);
        meeting->reduction = common.home ? common : own;
    }
    meeting->reduction = agree ? meeting->reduction : (Reduction){0};
}

static uint32_t by_identity_in_home(Scope *scope, Node *node, Node *home) {
    bool is_in_order = true;
    uint32_t axes = by_lineage(scope, node, home);
    axes = axes ? axes : axes_of_same_names(scope, node, home, &is_in_order);
    return is_in_order ? axes : 0;
}

static bool fits_last_axes(const Shape *own, const Shape *shape) {
    bool fits = true;
    for (int a = 0; a < own->rank; a++) {
        int64_t extent = shape->extent[a + shape->rank - own->rank];
        fits &= own->extent[a] == extent || min64(own->extent[a], extent) <= 1;
    }
    return fits;
}

// Coordinates of an array with more axes than any operand span the axes that they run along. A plain array of
// a coordinate's shape has its axes. False, with nothing changed, if an operand has no place in that array.
static bool meet_in_home(Scope *scope, Meeting *meeting, const Node *coordinate) {
    Node *home = coordinate->reduction.home;
    int rank = home->shape->rank;
    uint32_t *placed = NEW_ARRAY(scope->arena, uint32_t, meeting->count), kept = 0;
    for (int k = 0; k < meeting->count; k++) {
        Node *node = meeting->nodes[k];
        uint32_t axes = by_identity_in_home(scope, node, home);
        axes = axes ? axes : by_kept_axes(node, rank);
        axes = axes || !shape_equal(node->shape, coordinate->shape) ? axes : by_kept_axes(coordinate, rank);
        if (!axes && !node->reduction.home && !fits_last_axes(node->shape, home->shape))
            return false;
        kept |= placed[k] = axes ? axes : last_axes(node->shape->rank, rank);
    }
    *meeting =
        (Meeting){meeting->nodes, meeting->count, placed, kept, home, {rank, all_axes(rank) & ~kept, home}};
    return true;
}

// Whether the node is a coordinate of named axes, none of which the array of the coordinate `other` has.
static bool is_foreign(Scope *scope, Node *node, const Node *other) {
    bool foreign = node->reduction.home && other->reduction.home && is_fully_named(scope, node);
    for (int a = 0; foreign && a < node->shape->rank; a++)
        foreign = axis_named(scope, other->reduction.home, axis_name(scope, node, a)) < 0;
    return foreign;
}

// Two coordinates of different arrays span their axes in the order in which they are written.
static bool meet_side_by_side(Scope *scope, Meeting *meeting) {
    Node *first = meeting->nodes[0], *second = meeting->nodes[meeting->count - 1];
    int rank = first->shape->rank + second->shape->rank;
    if (meeting->count != 2 || rank > MAX_RANK || !is_foreign(scope, first, second) ||
        !is_foreign(scope, second, first))
        return false;
    meeting->like = NULL;
    meeting->kept = all_axes(rank);
    meeting->axes[0] = all_axes(first->shape->rank);
    meeting->axes[1] = last_axes(second->shape->rank, rank);
    return true;
}

static Status meet(Scope *scope, Meeting *meeting, Site site) {
    Node *widest = meeting->nodes[0], *coordinate = NULL;
    bool has_stray;
    for (int k = 1; k < meeting->count; k++)
        widest = meeting->nodes[k]->shape->rank > widest->shape->rank ? meeting->nodes[k] : widest;
    for (int k = 0, rank = widest->shape->rank; k < meeting->count; k++)
        if (meeting->nodes[k]->reduction.home && meeting->nodes[k]->reduction.source_rank > rank)
            coordinate = meeting->nodes[k], rank = coordinate->reduction.source_rank;
    meeting->like = widest;
    meeting->kept = all_axes(widest->shape->rank);
    TRY(meet_by_identity(scope, meeting, site, &has_stray));
    if (has_stray && meet_side_by_side(scope, meeting))
        return STATUS_OK;
    if (!has_stray || !coordinate || !meet_in_home(scope, meeting, coordinate))
        meet_by_position(scope, meeting, site);
    return STATUS_OK;
}

static Status common_shape(Scope *scope, const Meeting *meeting, Site site, Shape *shape) {
    *shape = (Shape){__builtin_popcount(meeting->kept)};
    bool is_widest = meeting->like && meeting->like->shape->rank == shape->rank && !meeting->reduction.home;
    for (int a = 0; a < shape->rank; a++)
        shape->extent[a] = is_widest ? meeting->like->shape->extent[a] : 1;
    for (int k = 0; k < meeting->count; k++) {
        const Shape *from = meeting->nodes[k]->shape;
        for (int a = 0; a < from->rank; a++) {
            int64_t own = from->extent[a],
                    *common = &shape->extent[place_among(meeting->kept, meeting->axes[k], a)];
            if (own == *common || own == 1)
                continue;
            if (own >= 0 && *common >= 0 && *common != 1)
                return FAIL_IN(STATUS_INPUT, site, "shapes %s and %s do not broadcast together%s",
                               shape_text(shape).text, shape_text(from).text,
                               subscript_hint(shape, from).text);
            *common = own >= 0 || *common == 1 ? own
                      : *common >= 0           ? *common
                                               : scope_join_sizes(scope, own, *common);
        }
    }
    return shape_count(shape) < INT64_MAX
               ? STATUS_OK
               : FAIL_IN(STATUS_INPUT, site, "shape %s has more than 2^63 elements", shape_text(shape).text);
}

Status node_broadcast_together(Scope *scope, Node **nodes, int count, Site site, Reduction *reduction) {
    Meeting meeting = {nodes, count, NEW_ARRAY(scope->arena, uint32_t, count)};
    Shape shape;
    TRY(meet(scope, &meeting, site));
    TRY(common_shape(scope, &meeting, site, &shape));
    *reduction = meeting.reduction;
    const Shape *common = meeting.like && shape_equal(&shape, meeting.like->shape)
                              ? meeting.like->shape
                              : arena_copy(scope->arena, &shape, sizeof shape);
    for (int k = 0; k < count; k++) {
        bool gains_axes = meeting.like && nodes[k]->shape->rank && nodes[k]->shape->rank < shape.rank;
        TRY(spread(scope, &nodes[k], common, meeting.kept, meeting.axes[k],
                   gains_axes ? axes_of(scope, meeting.like, meeting.kept) : NULL, site));
    }
    return STATUS_OK;
}
