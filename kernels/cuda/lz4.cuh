// An LZ4 block, decoded by one warp. Every lane follows the same tokens, and they share each copy.
// Every access is checked.
#pragma once

#include "kernels/cuda/elements.cuh"

// Sizes are at most this, so that no length overflows.
constexpr int MAX_LZ4_BYTES = 1 << 30;

struct Lz4Reader {
    const uint8_t *__restrict__ in;
    int at, end, lane;

    // A length of 15 goes on in further bytes, up to the first that is not 255.
    __device__ bool extend(int &length) {
        for (bool goes_on = length == 15; goes_on;) {
            int byte = at + lane < end ? in[at + lane] : 0;
            unsigned stops = __ballot_sync(WHOLE_WARP, byte != 255);
            goes_on = !stops;
            int last = goes_on ? WARP - 1 : __ffs((int)stops) - 1;
            length += 255 * last + shuffle(byte, last);
            at += last + 1;
            if (length > MAX_LZ4_BYTES)
                return false;
        }
        return at <= end;
    }
};

// A long run loads many bytes before it stores any, since a lone warp has nothing else to hide the wait.
__device__ inline void copy_literals(uint8_t *to, const uint8_t *from, int length, int lane) {
    constexpr int AHEAD = 16;
    int i = lane;
#pragma unroll 1
    for (; i + (AHEAD - 1) * WARP < length; i += AHEAD * WARP) {
        uint8_t bytes[AHEAD];
#pragma unroll
        for (int k = 0; k < AHEAD; k++)
            bytes[k] = from[i + k * WARP];
#pragma unroll
        for (int k = 0; k < AHEAD; k++)
            to[i + k * WARP] = bytes[k];
    }
#pragma unroll 4
    for (; i < length; i += WARP)
        to[i] = from[i];
}

// A match that overlaps itself repeats its first `distance` bytes, so no lane waits for another.
__device__ inline void copy_match(uint8_t *to, int distance, int length, int lane) {
    const uint8_t *from = to - distance;
    if (distance == 1) {
        uint8_t byte = *from;
#pragma unroll 8
        for (int i = lane; i < length; i += WARP)
            to[i] = byte;
        return;
    }
    int source = distance < WARP ? lane % distance : lane, step = distance <= WARP ? WARP % distance : WARP;
#pragma unroll 4
    for (int i = lane; i < length; i += WARP) {
        to[i] = from[source];
        source += step;
        source -= source >= distance ? distance : 0;
    }
}

// Takes only what the format allows: the last match starts 12 bytes or more before the end, and 5 literals
// follow it.
__device__ inline bool lz4_decode(Lz4Reader reader, uint8_t *out, int size) {
    for (int done = 0; reader.at < reader.end;) {
        int token = reader.in[reader.at++], literals = token >> 4, length = token & 15;
        if (!reader.extend(literals) || literals > reader.end - reader.at || literals > size - done)
            return false;
        copy_literals(out + done, reader.in + reader.at, literals, reader.lane);
        reader.at += literals;
        done += literals;
        if (reader.at == reader.end)
            return done == size && length == 0;
        if (reader.end - reader.at < 2 || size - done < 12)
            return false;
        int distance = reader.in[reader.at] | reader.in[reader.at + 1] << 8;
        reader.at += 2;
        if (!reader.extend(length) || distance == 0 || distance > done || length + 4 > size - 5 - done)
            return false;
        __syncwarp();
        copy_match(out + done, distance, length + 4, reader.lane);
        done += length + 4;
    }
    return false;
}
