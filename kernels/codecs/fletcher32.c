// HDF5's Fletcher-32: over big-endian 16-bit words, stored little-endian after the data.
#include <string.h>

#include "kernels/codecs/codecs.h"

// Modulo 65535, except that only 0 gives 0.
static uint64_t fold(uint64_t sum) {
    return sum ? (sum - 1) % 65535 + 1 : 0;
}

static uint32_t fletcher32(const uint8_t *data, int64_t size_bytes) {
    enum { STRETCH_BYTES = 1 << 20 }; // short enough for the sums to fit
    uint64_t low = 0, high = 0;
    for (int64_t first = 0; first < size_bytes; first += STRETCH_BYTES) {
        int64_t end = min64(size_bytes, first + STRETCH_BYTES), i = first;
        for (; i + 1 < end; i += 2)
            high += low += (uint64_t)(data[i] << 8 | data[i + 1]);
        if (i < end)
            high += low += (uint64_t)data[i] << 8;
        low = fold(low);
        high = fold(high);
    }
    return (uint32_t)(high << 16 | low);
}

Status undo_fletcher32(Decoding *job) {
    if (job->in_bytes < 4)
        return decoding_damaged(job);
    TRY(decoding_expect(job, (uint64_t)job->in_bytes - 4));
    uint32_t stored = __builtin_bswap32((uint32_t)big_endian(job->in + job->out_bytes, 4)),
             sum = fletcher32(job->in, job->out_bytes);
    uint32_t before_1_6_3 = (sum & 0x00FF00FFU) << 8 | (sum >> 8 & 0x00FF00FFU);
    if (stored != sum && stored != before_1_6_3)
        return FAIL(STATUS_INPUT, "its fletcher32 checksum does not match");
    memcpy(job->out, job->in, (size_t)job->out_bytes);
    return STATUS_OK;
}
