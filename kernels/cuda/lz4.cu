// The plain LZ4 filter. A warp decodes one block, straight into its place.
#include "kernels/cuda/lz4.cuh"

#include "kernels/cuda/decode.cuh"

static __global__ void decode_packets(const Packet *packets, int *is_damaged) {
    Packet packet = packets[blockIdx.x];
    int lane = (int)threadIdx.x;
    if (packet.in_bytes == packet.out_bytes)
        copy_literals(packet.out, packet.in, (int)packet.out_bytes, lane);
    else if (!lz4_decode({packet.in, 0, (int)packet.in_bytes, lane}, packet.out, (int)packet.out_bytes) &&
             lane == 0)
        *is_damaged = 1;
}

cudaError_t launch_lz4(Launch &launch, const DecodeRequest *requests, int *is_damaged) {
    PacketTotals totals = total_packets(requests, LIST_LZ4);
    if (totals.count == 0)
        return cudaSuccess;
    CUDA_TRY(launch.reserve((size_t)totals.count * sizeof(Packet)));
    CUDA_TRY(gather_packets(launch, requests, LIST_LZ4, (Packet *)launch.scratch));
    decode_packets<<<(unsigned)totals.count, WARP, 0, launch.stream>>>((const Packet *)launch.scratch,
                                                                       is_damaged);
    return cudaGetLastError();
}
