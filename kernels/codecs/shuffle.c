#include <string.h>

#include "kernels/codecs/encode.h"

static inline void interleave(const uint8_t *restrict in, int64_t count, int64_t width,
                              uint8_t *restrict out) {
    for (int64_t i = 0; i < count; i++)
        for (int64_t row = 0; row < width; row++)
            out[i * width + row] = in[row * count + i];
}

void unshuffle(const uint8_t *in, int64_t count, int64_t width, uint8_t *out) {
    switch (width) { // a constant width lets the compiler vectorise
    case 1: memcpy(out, in, (size_t)count); break;
    case 2: interleave(in, count, 2, out); break;
    case 4: interleave(in, count, 4, out); break;
    case 8: interleave(in, count, 8, out); break;
    default: interleave(in, count, width, out);
    }
}

static inline void split(const uint8_t *restrict in, int64_t count, int64_t width, uint8_t *restrict out) {
    for (int64_t i = 0; i < count; i++)
        for (int64_t row = 0; row < width; row++)
            out[row * count + i] = in[i * width + row];
}

void shuffle(const uint8_t *in, int64_t count, int64_t width, uint8_t *out) {
    switch (width) {
    case 1: memcpy(out, in, (size_t)count); break;
    case 2: split(in, count, 2, out); break;
    case 4: split(in, count, 4, out); break;
    default: assert(width == 8); split(in, count, 8, out);
    }
}

Status undo_shuffle(Decoding *job) {
    int64_t width = filter_value(job->filter, 0);
    assert(width > 0); // filter_is_built_in
    int64_t count = job->in_bytes / width;
    TRY(decoding_expect(job, (uint64_t)job->in_bytes));
    unshuffle(job->in, count, width, job->out);
    memcpy(job->out + count * width, job->in + count * width, (size_t)(job->in_bytes % width));
    return STATUS_OK;
}
