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

static void merge(const StateSpec *spec, Planes *into, const Planes *from) {
    for (int plane = 0; spec->rule == MERGE_ADD && plane < MAX_PLANES; plane++)
        for (int64_t i = 0; from->plane[plane] && i < spec->length; i++)
            ((int64_t *)into->plane[plane])[i] += ((const int64_t *)from->plane[plane])[i];
    for (int64_t i = 0; spec->rule == MERGE_BEST && i < spec->length; i++) {
        uint64_t *held = (uint64_t *)into->plane[1] + i, index = ((const uint64_t *)from->plane[1])[i];
        Scalar value = scalar_load(spec->type, from->plane[0], i);
        Order order = scalar_compare(value, scalar_load(spec->type, into->plane[0], i));
        if (order == ORDER_GREATER || (order == ORDER_EQUAL && index < *held)) {
            scalar_store(spec->type, into->plane[0], i, value);
            *held = index;
        }
    }
}

Status state_collect(State *state) {
    state->merged = state->copies[0];
    for (int copy = 1; copy < state->n_copies; copy++)
        merge(&state->spec, &state->merged, &state->copies[copy]);
    for (int plane = 0; state->spec.rule != MERGE_CARRY && plane < MAX_PLANES; plane++)
        TRY(pool_download(state->pool, state->copies[0].plane[plane], plane_bytes(&state->spec, plane),
                          state->purpose, &state->merged.plane[plane]));
    return STATUS_OK;
}

void state_close(State *state) {
    free(state->copies);
    state->copies = NULL;
}
