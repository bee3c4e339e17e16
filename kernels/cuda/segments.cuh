// Cuts a tile's lanes into segments, enough to fill the GPU. Where lanes are long rows a warp takes
// each segment. Otherwise a thread does, and neighbouring threads read neighbouring lanes.
#pragma once

#include "kernels/cuda/elements.cuh"

struct Segments {
    bool by_warp;
    int64_t per_lane, length; // the last segment of a lane may be shorter
    int64_t count;            // in the tile

    unsigned blocks() const {
        return (unsigned)ceil_div(by_warp ? count * WARP : count, THREADS);
    }
};

inline Segments cut_lanes(const Launch &launch, const Lanes &lanes, int element_bytes) {
    Segments segments;
    int64_t n_lanes = lanes.outer * lanes.inner;
    segments.by_warp = lanes.inner == 1 && lanes.length >= 2 * WARP;
    // Several waves of warps, so that the last, partly empty one costs little.
    int64_t wanted = ceil_div(launch.multiprocessors * (segments.by_warp ? 512 : 1024), n_lanes);
    segments.length = round_up(ceil_div(lanes.length, wanted), segments.by_warp ? 8192 / element_bytes : 16);
    segments.per_lane = ceil_div(lanes.length, segments.length);
    segments.count = segments.per_lane * n_lanes;
    return segments;
}

struct Segment {
    int64_t lane;   // in the tile
    int64_t entry;  // among all segments, in C order of (outer, segment, inner)
    int64_t first;  // position in the lane
    int64_t offset; // of its first element in the tile
    int64_t length;
};

__device__ inline Segment segment_at(const Lanes &lanes, const Segments &segments, int64_t outer,
                                     int64_t number, int64_t inner) {
    Segment segment;
    segment.lane = outer * lanes.inner + inner;
    segment.entry = (outer * segments.per_lane + number) * lanes.inner + inner;
    segment.first = number * segments.length;
    segment.offset = (outer * lanes.length + segment.first) * lanes.inner + inner;
    segment.length = min64(segments.length, lanes.length - segment.first);
    return segment;
}

// The calling thread's (or warp's) segment, in a launch of segments.blocks(). False if it has none.
__device__ inline bool own_segment(const Lanes &lanes, const Segments &segments, Segment &segment) {
    int64_t entry = segments.by_warp ? thread_index() / WARP : thread_index(), row = entry / lanes.inner;
    segment =
        segment_at(lanes, segments, row / segments.per_lane, row % segments.per_lane, entry % lanes.inner);
    return entry < segments.count;
}

// Whether the calling thread is the one that writes its segment's result.
__device__ inline bool leads_segment(const Segments &segments) {
    return !segments.by_warp || threadIdx.x % WARP == 0;
}

// Calls visit(i, x, present) for the calling thread's share of its segment.
template <class T, class Visit>
__device__ void visit_segment(const Column &in, const Lanes &lanes, const Segments &segments,
                              const Segment &segment, Visit visit) {
    if (segments.by_warp) {
        visit_range<T>(in, segment.offset, segment.offset + segment.length, threadIdx.x % WARP, WARP, visit);
        return;
    }
#pragma unroll 4
    for (int64_t l = 0; l < segment.length; l++) {
        int64_t i = segment.offset + l * lanes.inner;
        T x = ((const T *)in.data)[i];
        visit(i, x, is_present(in, i, x));
    }
}

// The first step of a maximum and of a scan: each segment's best flipped element, and whether it has any.
cudaError_t find_segment_bests(Launch &launch, const Column &in, bool flip, const Lanes &lanes,
                               const Segments &segments, void *best, uint8_t *seen);

// The second step goes over each lane's segments: a block does where they are many, else one thread.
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
