// Cuts a tile's lanes into parts, enough to fill the GPU. Where lanes are long rows a warp takes
// each part. Otherwise a thread does, and neighbouring threads read neighbouring lanes.
#pragma once

#include "kernels/cuda/elements.cuh"

struct Parts {
    bool by_warp;
    int64_t per_lane, length; // the last part of a lane may be shorter
    int64_t count;            // in the tile

    unsigned blocks() const {
        return (unsigned)ceil_div(by_warp ? count * WARP : count, THREADS);
    }
};

inline Parts cut_lanes(const Launch &launch, const Lanes &lanes, int element_bytes) {
    Parts parts;
    int64_t n_lanes = lanes.outer * lanes.inner;
    parts.by_warp = lanes.inner == 1 && lanes.length >= 2 * WARP;
    // Several waves of warps, so that the last, partly empty one costs little.
    int64_t wanted = ceil_div(launch.multiprocessors * (parts.by_warp ? 512 : 1024), n_lanes);
    parts.length = round_up(ceil_div(lanes.length, wanted), parts.by_warp ? 8192 / element_bytes : 16);
    parts.per_lane = ceil_div(lanes.length, parts.length);
    parts.count = parts.per_lane * n_lanes;
    return parts;
}

struct Part {
    int64_t lane;   // in the tile
    int64_t entry;  // among all parts, in C order of (outer, part, inner)
    int64_t first;  // position in the lane
    int64_t offset; // of its first element in the tile
    int64_t length;
};

__device__ inline Part part_at(const Lanes &lanes, const Parts &parts, int64_t outer, int64_t number,
                               int64_t inner) {
    Part part;
    part.lane = outer * lanes.inner + inner;
    part.entry = (outer * parts.per_lane + number) * lanes.inner + inner;
    part.first = number * parts.length;
    part.offset = (outer * lanes.length + part.first) * lanes.inner + inner;
    part.length = min64(parts.length, lanes.length - part.first);
    return part;
}

// The calling thread's (or warp's) part, in a launch of parts.blocks(). False if it has none.
__device__ inline bool own_part(const Lanes &lanes, const Parts &parts, Part &part) {
    int64_t entry = parts.by_warp ? thread_index() / WARP : thread_index(), row = entry / lanes.inner;
    part = part_at(lanes, parts, row / parts.per_lane, row % parts.per_lane, entry % lanes.inner);
    return entry < parts.count;
}

// Whether the calling thread is the one that writes its part's result.
__device__ inline bool leads_part(const Parts &parts) {
    return !parts.by_warp || threadIdx.x % WARP == 0;
}

// Calls visit(i, x, present) for the calling thread's share of its part.
template <class T, class Visit>
__device__ void visit_part(const Column &in, const Lanes &lanes, const Parts &parts, const Part &part,
                           Visit visit) {
    if (parts.by_warp) {
        visit_range<T>(in, part.offset, part.offset + part.length, threadIdx.x % WARP, WARP, visit);
        return;
    }
#pragma unroll 4
    for (int64_t l = 0; l < part.length; l++) {
        int64_t i = part.offset + l * lanes.inner;
        T x = ((const T *)in.data)[i];
        visit(i, x, is_present(in, i, x));
    }
}

// The first step of a maximum and of a scan: each part's best flipped element, and whether it has any.
cudaError_t find_part_bests(Launch &launch, const Column &in, bool flip, const Lanes &lanes,
                            const Parts &parts, void *best, uint8_t *seen);

// The second step goes over each lane's parts: a block does where they are many, else one thread.
struct LaneTeams {
    bool by_block;
    unsigned blocks, threads;
};

inline LaneTeams teams_for(const Lanes &lanes, bool by_block, int64_t work_per_lane) {
    int64_t n_lanes = lanes.outer * lanes.inner;
    if (!by_block)
        return {false, (unsigned)ceil_div(n_lanes, THREADS), THREADS};
    return {true, (unsigned)n_lanes, (unsigned)clamp64(round_up(work_per_lane / 4, WARP), WARP, 1024)};
}
