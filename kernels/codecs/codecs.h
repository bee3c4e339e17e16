// Undoes HDF5's chunk filters. Every decoder treats its input as untrusted, and is thread-safe.
#pragma once

#include "base/budget.h"

enum {
    FILTER_DEFLATE = 1,
    FILTER_SHUFFLE = 2,
    FILTER_FLETCHER32 = 3,
    FILTER_LZF = 32000,
    FILTER_BLOSC = 32001,
    FILTER_LZ4 = 32004,
    FILTER_BITSHUFFLE = 32008,
    FILTER_ZSTD = 32015,
};

enum { MAX_FILTERS = 32, MAX_FILTER_VALUES = 8 };

typedef struct {
    int id;
    int n_values;
    unsigned values[MAX_FILTER_VALUES]; // the first of HDF5's cd_values
} Filter;

// What one thread keeps between chunks. Zero-initialise it to start.
typedef struct {
    Buffer steps[2], block;
    void *inflater, *unzstd;
} Decoder;

void decoder_free(Decoder *decoder);

// One filter's work. A decoder sets `out_bytes`, or fails with STATUS_INPUT; `wants_room` then says
// whether a larger `room_bytes` might help.
typedef struct {
    Decoder *decoder;
    const Filter *filter;
    const char *name; // of the filter, for messages; filter_undo sets it
    const uint8_t *in;
    int64_t in_bytes;
    uint8_t *out;
    int64_t room_bytes, out_bytes;
    bool wants_room;
} Decoding;

// Whether this build decodes the filter, with these settings.
bool filter_is_built_in(const Filter *filter);
MUST_USE Status filter_undo(Decoding *job);
// "zstd", or NULL for a filter that ppipe has not heard of.
const char *filter_name(int id);
// "deflate shuffle ...": the filters in this build.
const char *filters_built_in(char *text, size_t size_bytes);

// Undoes the filters that `skipped` (a bit for each) leaves, in reverse order. The result must be
// exactly `chunk_bytes` long.
MUST_USE Status chunk_decode(Decoder *decoder, const Filter *filters, int n_filters, uint32_t skipped,
                             const void *stored, int64_t stored_bytes, void *chunk, int64_t chunk_bytes);

// For the decoders.

Status undo_deflate(Decoding *job);
Status undo_zstd(Decoding *job);
Status undo_blosc(Decoding *job);
Status undo_lz4(Decoding *job);
Status undo_lzf(Decoding *job);
Status undo_shuffle(Decoding *job);
Status undo_bitshuffle(Decoding *job);
Status undo_fletcher32(Decoding *job);

// The fifth of bitshuffle's values names its compressor: 0 for none, or one of these.
enum { BITSHUFFLE_LZ4 = 2, BITSHUFFLE_ZSTD = 3 };
static inline unsigned filter_value(const Filter *filter, int k) {
    return k < filter->n_values ? filter->values[k] : 0;
}

// Steps through the blocks of a bitshuffled chunk. All offsets and sizes are in bytes, and checked.
typedef struct {
    const uint8_t *in;
    int64_t in_bytes;
    bool is_compressed;
    int64_t width, block_bytes;
    int64_t out_bytes, shuffled_bytes; // what the blocks hold; the tail follows as it is
    int64_t at, stored, done, size;    // the present block: where it is in `in`, and in the chunk
} BitWalk;

// These give false for damage. After the last block `size` is 0, and the tail is at `at`.
bool bit_walk_start(BitWalk *walk, const Filter *filter, const uint8_t *in, int64_t in_bytes);
bool bit_walk_next(BitWalk *walk);

// The same for the LZ4 filter, which has no tail. A block is stored as it is if `stored` equals `size`.
typedef struct {
    const uint8_t *in;
    int64_t in_bytes, out_bytes, block_bytes;
    int64_t at, stored, done, size;
} Lz4Walk;

bool lz4_walk_start(Lz4Walk *walk, const uint8_t *in, int64_t in_bytes);
bool lz4_walk_next(Lz4Walk *walk);
// In one block, which need not be sound.
int64_t lz4_count_sequences(const uint8_t *in, int64_t in_bytes);

// Each gives whether the block decoded to exactly `out_bytes`.
bool lz4_block(const uint8_t *in, int64_t in_bytes, uint8_t *out, int64_t out_bytes);
bool zstd_block(Decoder *decoder, const uint8_t *in, int64_t in_bytes, uint8_t *out, int64_t out_bytes);

// Whether it is framed as one whole zstd frame of `out_bytes`, with no dictionary. Its blocks are not looked
// into.
bool zstd_is_plain_frame(const uint8_t *in, int64_t in_bytes, int64_t out_bytes);

// The CRC-32 of zlib. libdeflate computes it several times as fast, which shows in the time to save a result.
uint32_t crc32_of(const void *data, int64_t size_bytes);
uint32_t adler32_of(const void *data, int64_t size_bytes);

// Interleaves `width` rows of `count` bytes.
void unshuffle(const uint8_t *in, int64_t count, int64_t width, uint8_t *out);

// Sets out_bytes, if there is room for that many.
MUST_USE Status decoding_expect(Decoding *job, uint64_t size_bytes);
MUST_USE Status decoding_damaged(const Decoding *job);

static inline uint64_t big_endian(const uint8_t *bytes, int count) {
    uint64_t value = 0;
    for (int k = 0; k < count; k++)
        value = value << 8 | bytes[k];
    return value;
}

// Gives the end.
static inline uint8_t *put_big_endian(uint8_t *to, int64_t value, int count) {
    for (int k = 0; k < count; k++)
        to[k] = (uint8_t)(value >> 8 * (count - 1 - k));
    return to + count;
}
