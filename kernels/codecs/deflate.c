// Cuts the rows into sequences, and those into blocks.
#include "kernels/codecs/deflate.h"

#include <string.h>

#include "kernels/codecs/codecs.h"

// A block is whole pieces of one row, and ends once it has enough symbols to pay for its codes.
enum { PIECE_BYTES = 32 * 1024, ENOUGH_SYMBOLS = 8 * 1024 };
enum { LEAST_RUN = 4, HASHED_BYTES = 5, SAMPLES = 1024, VAIN_MATCH_MISSES = 16 };
static_assert(ENOUGH_SYMBOLS + PIECE_BYTES / LEAST_RUN < MOST_SEQUENCES, "a block's sequences must fit");
// Costs are in eighths of a bit.
enum { BIT = 8, MATCH_COST = 26 * BIT };

typedef struct {
    Deflater *deflater;
    const uint8_t *in;
    int64_t done; // the end of the last sequence
    int n_sequences;
    int64_t n_matched; // bytes of the block
    uint8_t cost[256]; // of each literal, in the piece at hand
} Parser;

static inline uint64_t word_at(const uint8_t *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

// How many bytes from `at` on equal those `distance` before, up to `end`.
static inline int64_t match_length(const uint8_t *in, int64_t at, int64_t distance, int64_t end) {
    int64_t k = at;
    for (; k + 8 <= end; k += 8) {
        uint64_t different = word_at(in + k) ^ word_at(in + k - distance);
        if (different)
            return k - at + __builtin_ctzll(different) / 8;
    }
    while (k < end && in[k] == in[k - distance])
        k++;
    return k - at;
}

static inline void add_sequence(Parser *parser, int64_t at, int64_t length, int64_t distance) {
    parser->deflater->sequences[parser->n_sequences++] =
        (Sequence){(uint32_t)(at - parser->done), (uint16_t)length, (uint16_t)distance};
    parser->done = at + length;
    parser->n_matched += length;
}

// A run is a match at distance 1.
static void add_runs(Parser *parser, int64_t first, int64_t end) {
    const uint8_t *in = parser->in;
    first = max64(first, 1);
    for (int64_t at = first; at + LEAST_RUN <= end;) {
        if (memcmp(in + at, in + at - 1, LEAST_RUN) != 0) {
            at += LEAST_RUN;
            continue;
        }
        int64_t stop = at + match_length(in, at, 1, end);
        while (at > first && in[at - 1] == in[at - 2])
            at--;
        for (; stop - at >= LEAST_RUN; at = parser->done)
            add_sequence(parser, at, min64(stop - at, LONGEST_MATCH), 1);
        first = stop;
        at = stop + 1;
    }
}

// Roughly, in eighths.
static int log2_of(unsigned x) {
    int whole = 31 - __builtin_clz(x);
    return whole * BIT + (int)(x * BIT >> whole) - BIT;
}

static void estimate_costs(Parser *parser, int64_t first, int64_t end) {
    unsigned counts[256] = {0}, total = 0;
    for (int64_t at = first, step = (end - first) / SAMPLES | 1; at < end; at += step, total++)
        counts[parser->in[at]]++;
    for (int k = 0; k < 256; k++)
        parser->cost[k] = (uint8_t)(log2_of(total + 1) - log2_of(counts[k] + 1));
}

// The rest of a run would cost next to nothing.
static bool match_pays(const Parser *parser, int64_t at, int64_t length) {
    const uint8_t *in = parser->in + at;
    int cost = 0;
    for (int k = 0; k < length && cost <= MATCH_COST; k++)
        cost += k >= LEAST_RUN && memcmp(in + k - LEAST_RUN, in + k - LEAST_RUN + 1, LEAST_RUN) == 0
                    ? 0
                    : parser->cost[in[k]];
    return length >= LEAST_RUN && cost > MATCH_COST;
}

// Takes the match that covers `at`, for as long as it pays, after the runs from `first` up to it. Gives
// whether it took any.
static bool add_match(Parser *parser, int64_t first, int64_t at, int64_t distance, int64_t end) {
    const uint8_t *in = parser->in;
    int64_t start = at, length = match_length(in, at, distance, min64(end, at + LONGEST_MATCH));
    while (start > max64(first, distance) && in[start - 1] == in[start - 1 - distance])
        start--;
    length = min64(length + at - start, LONGEST_MATCH);
    if (!match_pays(parser, start, length))
        return false;
    add_runs(parser, first, start);
    do {
        add_sequence(parser, start, length, distance);
        start += length;
        length = match_length(in, start, distance, min64(end, start + LONGEST_MATCH));
    } while (match_pays(parser, start, length));
    return true;
}

// The longer no match is found, the fewer places are tried. One that does not pay has taken the time of
// several misses.
static void parse_piece(Parser *parser, int64_t first, int64_t end) {
    const uint8_t *in = parser->in;
    estimate_costs(parser, first, end);
    for (int64_t at = first, misses = 0; at + 8 <= end;) {
        uint64_t word = word_at(in + at), key = word << (64 - 8 * HASHED_BYTES);
        if (word == (word << 8 | word >> 56)) {
            at += 1 + match_length(in, at + 1, 1, end) + misses++ / 32;
            continue;
        }
        uint16_t *seen = &parser->deflater->seen[key * 0x9E3779B97F4A7C15U >> (64 - MATCH_HASH_BITS)];
        int64_t distance = (uint16_t)(at - *seen);
        *seen = (uint16_t)at;
        bool is_match = distance > 0 && distance <= min64(at, DEFLATE_WINDOW) &&
                        word_at(in + at - distance) << (64 - 8 * HASHED_BYTES) == key;
        if (is_match && add_match(parser, first, at, distance, end)) {
            first = parser->done;
            at = max64(first, at + 1);
            misses = 0;
        } else {
            misses += is_match ? VAIN_MATCH_MISSES : 1;
            at += 1 + misses / 32;
        }
    }
    add_runs(parser, first, end);
}

static void write_block(Parser *parser, BitWriter *writer, int64_t first, int64_t end, bool is_last) {
    add_sequence(parser, end, 0, 0);
    deflate_block(writer, parser->in + first, end - first, parser->deflater->sequences, parser->n_sequences,
                  is_last);
    parser->n_matched = parser->n_sequences = 0;
}

int64_t deflate_rows(Deflater *deflater, const uint8_t *in, int64_t n_rows, int64_t row_bytes, uint8_t *out) {
    static const uint8_t header[] = {0x78, 0x01}; // a window of 32 KiB, and the fastest level
    int64_t in_bytes = n_rows * row_bytes;
    Parser parser = {deflater, in};
    BitWriter writer = {(uint8_t *)memcpy(out, header, sizeof header) + sizeof header};
    memset(deflater->seen, 0, sizeof deflater->seen);
    for (int64_t block = 0, at = 0, end; at < in_bytes; at = end) {
        end = min64(at + PIECE_BYTES, at - at % row_bytes + row_bytes);
        parse_piece(&parser, at, end);
        if (end % row_bytes == 0 || end - block - parser.n_matched + parser.n_sequences >= ENOUGH_SYMBOLS) {
            write_block(&parser, &writer, block, end, end == in_bytes);
            block = end;
        }
    }
    return put_big_endian(writer.to, adler32_of(in, in_bytes), 4) - out;
}
