// Bitshuffle+LZ4. A warp decodes one block into shared memory, and transposes it on the way out.
#include "kernels/cuda/decode.cuh"
#include "kernels/cuda/lz4.cuh"

// From a byte of each of 8 rows of bits, one byte of each of 8 elements.
static __device__ uint64_t gather_bits(const uint8_t *rows, int row_bytes) {
    uint64_t x = 0, t;
#pragma unroll
    for (int k = 0; k < 8; k++)
        x |= (uint64_t)rows[k * row_bytes] << 8 * k;
    t = (x ^ x >> 7) & 0x00AA00AA00AA00AAU, x ^= t ^ t << 7;
    t = (x ^ x >> 14) & 0x0000CCCC0000CCCCU, x ^= t ^ t << 14;
    t = (x ^ x >> 28) & 0x00000000F0F0F0F0U, x ^= t ^ t << 28;
    return x;
}

template <class Element>
static __device__ void transpose_aligned(const uint8_t *rows, int row_bytes, uint8_t *out, int lane) {
    constexpr int N = sizeof(Element) == 1 ? 8 : pack_length<Element>;
    for (int i = lane; i < row_bytes; i += WARP) {
        Pack<Element, N> packs[8 / N] = {};
#pragma unroll
        for (int byte = 0; byte < (int)sizeof(Element); byte++) {
            uint64_t bytes = gather_bits(rows + 8 * byte * row_bytes + i, row_bytes);
#pragma unroll
            for (int e = 0; e < 8; e++)
                packs[e / N].item[e % N] |= (Element)((Element)(bytes >> 8 * e & 255) << 8 * byte);
        }
#pragma unroll
        for (int k = 0; k < 8 / N; k++)
            ((Pack<Element, N> *)out)[i * (8 / N) + k] = packs[k];
    }
}

static __device__ void transpose(const uint8_t *rows, const BitBlock &block, int lane) {
    int width = block.width, row_bytes = block.out_bytes / width / 8;
    switch ((uintptr_t)block.out % (width == 1 ? 8 : 16) ? 0 : width) {
    case 1: return transpose_aligned<uint8_t>(rows, row_bytes, block.out, lane);
    case 2: return transpose_aligned<uint16_t>(rows, row_bytes, block.out, lane);
    case 4: return transpose_aligned<uint32_t>(rows, row_bytes, block.out, lane);
    case 8: return transpose_aligned<uint64_t>(rows, row_bytes, block.out, lane);
    }
    for (int k = lane; k < row_bytes * width; k += WARP) {
        int i = k / width, byte = k % width;
        uint64_t bytes = gather_bits(rows + 8 * byte * row_bytes + i, row_bytes);
        for (int e = 0; e < 8; e++)
            block.out[(8 * i + e) * width + byte] = (uint8_t)(bytes >> 8 * e);
    }
}

static __global__ void decode_blocks(const BitBlock *blocks, int64_t count, int room_bytes, int *is_damaged) {
    extern __shared__ uint8_t rooms[];
    int lane = threadIdx.x % WARP;
    if (thread_index() / WARP >= count)
        return;
    BitBlock block = blocks[thread_index() / WARP];
    uint8_t *rows = rooms + threadIdx.x / WARP * room_bytes;
    if (block.width == 0) {
        for (int i = lane; i < block.out_bytes; i += WARP)
            block.out[i] = block.in[i];
    } else if (lz4_decode({block.in, 0, block.in_bytes, lane}, rows, block.out_bytes)) {
        __syncwarp();
        transpose(rows, block, lane);
    } else if (lane == 0) {
        *is_damaged = 1;
    }
}

cudaError_t launch_bit_blocks(Launch &launch, const DecodeList &list, int *is_damaged) {
    if (list.count == 0)
        return cudaSuccess;
    int room_bytes = (int)round_up(list.largest, 16), warps = (int)min64(4, MAX_BIT_BLOCK_BYTES / room_bytes);
    decode_blocks<<<(unsigned)ceil_div(list.count, warps), warps * WARP, (size_t)(warps * room_bytes),
                    launch.stream>>>((const BitBlock *)list.items, list.count, room_bytes, is_damaged);
    return cudaGetLastError();
}
