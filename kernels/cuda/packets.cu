// The packets of one list, over all the requests that share a launch.
#include "kernels/cuda/decode.cuh"

PacketTotals total_packets(const DecodeRequest *requests, int list) {
    PacketTotals totals = {};
    for (; requests; requests = requests->next) {
        totals.count += requests->args->lists[list].count;
        totals.largest = max64(totals.largest, requests->args->lists[list].largest);
    }
    return totals;
}

cudaError_t gather_packets(Launch &launch, const DecodeRequest *requests, int list, Packet *to) {
    for (; requests; requests = requests->next) {
        const DecodeList &own = requests->args->lists[list];
        if (own.count)
            CUDA_TRY(cudaMemcpyAsync(to, own.items, (size_t)own.count * sizeof *to, cudaMemcpyDeviceToDevice,
                                     launch.stream));
        to += own.count;
    }
    return cudaSuccess;
}
