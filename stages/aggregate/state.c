#include "stages/aggregate/state.h"

#include "base/team.h"

// What a thread clears at a time, which is a huge page; and combines.
static const int64_t CLEARED_BYTES = 2 * MIB, COMBINED_BYTES = 64 * KIB;

static int64_t item_bytes(const StateLayout *layout, int plane) {
    return (int64_t)layout->planes[plane].width * type_size(layout->planes[plane].type);
}

int64_t state_entry_bytes(const StateLayout *layout) {
    int64_t total = 0;
    for (int plane = 0; plane < MAX_PLANES; plane++)
        total += item_bytes(layout, plane);
    return total;
}

int64_t state_bytes(const StateLayout *layout) {
    return size_mul(layout->n_entries, state_entry_bytes(layout));
}

int state_copies(const StateLayout *layout, int workers, bool on_host) {
    return on_host && state_bytes(layout) <= 4 * MIB ? workers : 1;
}

MapArgs state_clearing(const StateLayout *layout, int plane, void *data, int64_t count) {
    const PlaneLayout *own = &layout->planes[plane];
    return (MapArgs){MAP_COPY, count * own->width, {{own->type, NULL, own->initial}}, own->type, data};
}

typedef struct {
    Device *device;
    MapArgs all;
    int64_t stretch;
} Clearing;

static Status clear_stretch(void *context, int64_t number) {
    const Clearing *clearing = context;
    MapArgs args = clearing->all;
    args.out = (char *)args.out + number * clearing->stretch * type_size(args.type);
    args.count = min64(clearing->stretch, args.count - number * clearing->stretch);
    return clearing->device->launch(clearing->device, KERNEL_map, &args);
}

// On the host all threads clear it, since the system takes long to supply new pages.
static Status open_plane(State *state, int plane) {
    const StateLayout *layout = &state->layout;
    int64_t stride =
        round_up(min64(size_mul(layout->n_entries, item_bytes(layout, plane)), INT64_MAX / 2), 256);
    char *data;
    TRY(pool_alloc(state->pool, ON_DEVICE, stride * state->n_copies, state->purpose, &data));
    for (int copy = 0; copy < state->n_copies; copy++)
        state->copies[copy].plane[plane] = data + copy * stride;
    Clearing clearing = {state->pool->device, state_clearing(layout, plane, data, 0)};
    int size = type_size(clearing.all.type);
    clearing.all.count = stride * state->n_copies / size;
    clearing.stretch = clearing.device->is_host ? CLEARED_BYTES / size : clearing.all.count;
    return parallel_try(state->workers, ceil_div(clearing.all.count, clearing.stretch), clear_stretch,
                        &clearing);
}

Status state_open(State *state, const StateLayout *layout, Pool *pool, int workers, const char *purpose) {
    int n_copies = state_copies(layout, workers, pool->device->is_host);
    *state = (State){*layout, pool, purpose, workers, n_copies, n_copies < workers};
    if (!layout->n_entries)
        return STATUS_OK;
    TRY(pool_alloc(pool, ON_HOST, n_copies * (int64_t)sizeof(Planes), purpose, &state->copies));
    memset(state->copies, 0, (size_t)n_copies * sizeof(Planes));
    for (int plane = 0; plane < MAX_PLANES; plane++)
        if (layout->planes[plane].width)
            TRY(open_plane(state, plane));
    return STATUS_OK;
}

// A stretch of every plane, on the host.
typedef struct {
    const State *state;
    int64_t first, count;
    Planes total, other;
} Stretch;

static Status copy_stretch(const Stretch *stretch, int copy, const Planes *on_host, bool to_host) {
    const State *state = stretch->state;
    for (int plane = 0; plane < MAX_PLANES; plane++) {
        int64_t size = item_bytes(&state->layout, plane);
        if (!size)
            continue;
        void *held = (char *)state->copies[copy].plane[plane] + stretch->first * size;
        TRY(device_copy_now(state->pool->device, to_host ? on_host->plane[plane] : held,
                            to_host ? held : on_host->plane[plane], stretch->count * size));
    }
    return STATUS_OK;
}

static Status serialize_stretch(const Stretch *stretch, Stream *stream) {
    const StateLayout *layout = &stretch->state->layout;
    TRY(copy_stretch(stretch, 0, &stretch->total, true));
    for (int copy = 1; !stream->reads && copy < stretch->state->n_copies; copy++) {
        TRY(copy_stretch(stretch, copy, &stretch->other, true));
        layout->combine(layout, stretch->count, &stretch->total, &stretch->other);
    }
    const Planes *moved = stream->reads ? &stretch->other : &stretch->total;
    for (int plane = 0; plane < MAX_PLANES; plane++)
        TRY(stream_move(stream, moved->plane[plane], stretch->count * item_bytes(layout, plane)));
    if (!stream->reads)
        return STATUS_OK;
    layout->combine(layout, stretch->count, &stretch->total, &stretch->other);
    return copy_stretch(stretch, 0, &stretch->total, false);
}

// The number and the size of the entries come first, so that a state of another layout is never taken for
// one.
static Status check_layout(const State *state, Stream *stream) {
    int64_t own[] = {state->layout.n_entries, state_entry_bytes(&state->layout)}, found[] = {own[0], own[1]};
    TRY(MOVE(stream, found));
    return memcmp(own, found, sizeof own) == 0 ? STATUS_OK
                                               : FAIL(STATUS_OUTPUT, "%s has another layout", state->purpose);
}

Status state_serialize(State *state, Stream *stream) {
    const StateLayout *layout = &state->layout;
    TRY(check_layout(state, stream));
    if (!layout->n_entries)
        return STATUS_OK;
    Stretch stretch = {.state = state};
    int64_t most = round_up(min64(layout->n_entries, MIB / state_entry_bytes(layout)), 8);
    Buffer buffer = {0};
    Status status = buffer_reserve(&buffer, 2 * most * state_entry_bytes(layout));
    char *next = buffer.data;
    for (int plane = 0; plane < MAX_PLANES && status == STATUS_OK; plane++)
        if (item_bytes(layout, plane)) {
            stretch.total.plane[plane] = next;
            stretch.other.plane[plane] = next + most * item_bytes(layout, plane);
            next += 2 * most * item_bytes(layout, plane);
        }
    for (; stretch.first < layout->n_entries && status == STATUS_OK; stretch.first += most) {
        stretch.count = min64(most, layout->n_entries - stretch.first);
        status = serialize_stretch(&stretch, stream);
    }
    buffer_free(&buffer);
    return status;
}

static int64_t entries_combined(const StateLayout *layout) {
    return ceil_div(COMBINED_BYTES, state_entry_bytes(layout));
}

static Planes planes_from(const State *state, int copy, int64_t first) {
    Planes planes = state->copies[copy];
    for (int plane = 0; plane < MAX_PLANES; plane++)
        if (planes.plane[plane])
            planes.plane[plane] = (char *)planes.plane[plane] + first * item_bytes(&state->layout, plane);
    return planes;
}

static void collect_stretch(void *context, int64_t number) {
    const State *state = context;
    const StateLayout *layout = &state->layout;
    int64_t most = entries_combined(layout), first = number * most;
    Planes total = planes_from(state, 0, first);
    for (int copy = 1; copy < state->n_copies; copy++) {
        Planes other = planes_from(state, copy, first);
        layout->combine(layout, min64(most, layout->n_entries - first), &total, &other);
    }
}

void state_collect(State *state) {
    const StateLayout *layout = &state->layout;
    if (!layout->n_entries || state->n_copies == 1)
        return;
    parallel_for(state->workers, ceil_div(layout->n_entries, entries_combined(layout)), collect_stretch,
                 state);
    state->n_copies = 1;
}
