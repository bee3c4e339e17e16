// Compresses the chunks of a result, as HDF5's filters would. Thread-safe, with an Encoder for each thread.
#pragma once

#include "kernels/codecs/codecs.h"
#include "kernels/codecs/compression.h"
#include "kernels/codecs/deflate.h"

enum { MOST_WRITTEN_FILTERS = 2 };

// The filters that a dataset of `width`-byte elements declares. Gives how many.
int compression_filters(Compression compression, int width, Filter *filters);

// What one thread keeps between chunks. Zero-initialise it to start.
typedef struct {
    Buffer shuffled;
    Deflater *deflater;
    void *zstd;
} Encoder;

void encoder_free(Encoder *encoder);

// `out` has room for encoded_bound(in_bytes).
typedef struct {
    Encoder *encoder;
    const uint8_t *in;
    int64_t in_bytes, width;
    uint8_t *out;
    int64_t out_bytes;
} Encoding;

// Sets `out_bytes`. Fails only for want of memory.
MUST_USE Status chunk_encode(Compression compression, Encoding *job);

// For the encoders.

// Splits `count` elements into `width` rows of bytes.
void shuffle(const uint8_t *in, int64_t count, int64_t width, uint8_t *out);
// `count` is a multiple of 8, and `spare` has room for the block and for `count` more bytes.
void shuffle_bits(const uint8_t *in, int64_t count, int64_t width, uint8_t *spare, uint8_t *out);
