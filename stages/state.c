#include "stages/state.h"

#include <stdlib.h>

#include "base/arena.h"

static bool has_plane(const StateSpec *spec, int plane) {
    return spec->length > 0 && (spec->rule == MERGE_ADD ? spec->wanted[plane] : plane < 2);
}

static ElemType plane_type(const StateSpec *spec, int plane) {
    if (spec->rule != MERGE_ADD && plane == 0)
        return spec->type;
    return spec->rule == MERGE_CARRY ? TYPE_U8 : TYPE_I64;
}

static int64_t plane_bytes(const StateSpec *spec, int plane) {
    return size_mul(spec->length, type_size(plane_type(spec, plane)));
}

int64_t state_bytes(const StateSpec *spec) {
    int64_t total = size_mul(spec->length, 8 * (int64_t)spec->later_planes);
    for (int plane = 0; plane < MAX_PLANES; plane++)
        if (has_plane(spec, plane))
            total = size_add(total, plane_bytes(spec, plane));
    return total;
}

int state_copies(const StateSpec *spec, int workers, bool on_host) {
    return on_host && spec->rule != MERGE_CARRY && state_bytes(spec) <= 4 * MIB ? workers : 1;
}

static Status add_plane(State *state, int plane) {
    const StateSpec *spec = &state->spec;
    ElemType type = plane_type(spec, plane);
    Scalar initial = spec->rule != MERGE_BEST ? scalar_int(0)
                     : plane == 0             ? type_lowest(type)
                                              : scalar_int(-1);
    Device *device = state->pool->device;
    int64_t stride = round_up(min64(plane_bytes(spec, plane), INT64_MAX / 2), 256);
    char *data;
    TRY(pool_alloc(state->pool, ON_DEVICE, stride * state->n_copies, state->purpose, &data));
    MapArgs fill = {.op = MAP_COPY,
                    .count = stride * state->n_copies / type_size(type),
                    .in = {{type, NULL, initial}},
                    .type = type,
                    .out = data};
    TRY(device->launch(device, KERNEL_map, &fill));
    for (int copy = 0; copy < state->n_copies; copy++)
        state->copies[copy].plane[plane] = data + copy * stride;
    return STATUS_OK;
}

Status state_open(State *state, const StateSpec *spec, Pool *pool, int workers, const char *purpose) {
    int n_copies = state_copies(spec, workers, pool->device->is_host);
    *state = (State){.spec = *spec,
                     .pool = pool,
                     .purpose = purpose,
                     .n_copies = n_copies,
                     .shared = n_copies < workers,
                     .lock = PTHREAD_MUTEX_INITIALIZER};
    size_t size = sizeof(Planes) * (size_t)n_copies;
    state->copies = memset(must_realloc(NULL, size), 0, size);
    for (int plane = 0; plane < MAX_PLANES; plane++)
        if (has_plane(spec, plane))
            TRY(add_plane(state, plane));
    return STATUS_OK;
}

Status state_require(State *state, int plane) {
    pthread_mutex_lock(&state->lock);
    Status status = state->copies[0].plane[plane] ? STATUS_OK : add_plane(state, plane);
    pthread_mutex_unlock(&state->lock);
    return status;
}

Planes state_planes(State *state, int worker) {
    if (!state->spec.later_planes)
        return state->copies[worker % state->n_copies];
    pthread_mutex_lock(&state->lock);
    Planes planes = state->copies[worker % state->n_copies];
    pthread_mutex_unlock(&state->lock);
    return planes;
}

static void merge(const StateSpec *spec, int64_t length, Planes *into, const Planes *from) {
    for (int plane = 0; spec->rule == MERGE_ADD && plane < MAX_PLANES; plane++)
        for (int64_t i = 0; from->plane[plane] && i < length; i++)
            ((int64_t *)into->plane[plane])[i] += ((const int64_t *)from->plane[plane])[i];
    for (int64_t i = 0; spec->rule == MERGE_BEST && i < length; i++) {
        uint64_t *held = (uint64_t *)into->plane[1] + i, index = ((const uint64_t *)from->plane[1])[i];
        Scalar value = scalar_load(spec->type, from->plane[0], i);
        Order order = scalar_compare(value, scalar_load(spec->type, into->plane[0], i));
        if (order == ORDER_GREATER || (order == ORDER_EQUAL && index < *held)) {
            scalar_store(spec->type, into->plane[0], i, value);
            *held = index;
        }
    }
}

// A stretch of every plane, on the host.
typedef struct {
    State *state;
    int64_t first, length;
    Planes total, other;
} Stretch;

static Status copy_stretch(const Stretch *stretch, int copy, const Planes *on_host, bool to_host) {
    const State *state = stretch->state;
    for (int plane = 0; plane < MAX_PLANES; plane++) {
        if (!on_host->plane[plane])
            continue;
        int size = type_size(plane_type(&state->spec, plane));
        void *held = (char *)state->copies[copy].plane[plane] + stretch->first * size;
        TRY(device_copy_now(state->pool->device, to_host ? on_host->plane[plane] : held,
                            to_host ? held : on_host->plane[plane], stretch->length * size));
    }
    return STATUS_OK;
}

static Status move_stretch(Stretch *stretch, Stream *stream) {
    const StateSpec *spec = &stretch->state->spec;
    TRY(copy_stretch(stretch, 0, &stretch->total, true));
    for (int copy = 1; !stream->reads && copy < stretch->state->n_copies; copy++) {
        TRY(copy_stretch(stretch, copy, &stretch->other, true));
        merge(spec, stretch->length, &stretch->total, &stretch->other);
    }
    const Planes *moved = stream->reads ? &stretch->other : &stretch->total;
    for (int plane = 0; plane < MAX_PLANES; plane++)
        if (moved->plane[plane])
            TRY(stream_move(stream, moved->plane[plane],
                            stretch->length * type_size(plane_type(spec, plane))));
    if (!stream->reads)
        return STATUS_OK;
    merge(spec, stretch->length, &stretch->total, &stretch->other);
    return copy_stretch(stretch, 0, &stretch->total, false);
}

Status state_move(State *state, Stream *stream) {
    const StateSpec *spec = &state->spec;
    if (spec->length == 0)
        return STATUS_OK;
    if (spec->rule == MERGE_CARRY) {
        TRY(pool_move(state->pool, state->copies[0].plane[0], plane_bytes(spec, 0), stream));
        return pool_move(state->pool, state->copies[0].plane[1], plane_bytes(spec, 1), stream);
    }
    bool exists[MAX_PLANES];
    for (int plane = 0; plane < MAX_PLANES; plane++)
        exists[plane] = state->copies[0].plane[plane] != NULL;
    TRY(MOVE(stream, exists));
    int64_t n_planes = 0;
    for (int plane = 0; plane < MAX_PLANES; plane++) {
        n_planes += exists[plane];
        if (exists[plane])
            TRY(state_require(state, plane));
    }
    Stretch stretch = {.state = state};
    int64_t most = min64(spec->length, MIB / 8 / max64(n_planes, 1));
    Buffer buffer = {0};
    Status status = buffer_reserve(&buffer, 16 * most * n_planes);
    for (int plane = 0, k = 0; plane < MAX_PLANES && status == STATUS_OK; plane++)
        if (exists[plane]) {
            stretch.total.plane[plane] = buffer.data + 8 * most * k++;
            stretch.other.plane[plane] = buffer.data + 8 * most * k++;
        }
    for (; stretch.first < spec->length && status == STATUS_OK; stretch.first += most) {
        stretch.length = min64(most, spec->length - stretch.first);
        status = move_stretch(&stretch, stream);
    }
    buffer_free(&buffer);
    return status;
}

Status state_collect(State *state) {
    state->merged = state->copies[0];
    for (int copy = 1; copy < state->n_copies; copy++)
        merge(&state->spec, state->spec.length, &state->merged, &state->copies[copy]);
    for (int plane = 0; state->spec.rule != MERGE_CARRY && plane < MAX_PLANES; plane++)
        TRY(pool_download(state->pool, state->copies[0].plane[plane], plane_bytes(&state->spec, plane),
                          state->purpose, &state->merged.plane[plane]));
    return STATUS_OK;
}

void state_close(State *state) {
    free(state->copies);
    state->copies = NULL;
}
