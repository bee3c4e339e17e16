// A block's Huffman codes, and its bits.
#include <string.h>

#include "kernels/codecs/deflate.h"

// The three alphabets: literals, the block's end and lengths; distances; and the lengths of their codes.
enum { END_OF_BLOCK = 256, N_SYMBOLS = 286, N_DISTANCES = 30, N_CODE_LENGTHS = 19 };
enum { REPEAT = 16, FEW_ZEROS = 17, MANY_ZEROS = 18 };
// Deflate allows 15 bits, but four codes of 14 fit the writer at once.
enum { LONGEST_CODE = 14, LONGEST_LENGTH_CODE = 7, MOST_STORED_BYTES = 65535 };

typedef struct {
    int size; // of the alphabet; once the code is made, without the unused symbols at its end
    uint32_t counts[N_SYMBOLS];
    uint8_t lengths[N_SYMBOLS];
    uint16_t bits[N_SYMBOLS];
} Code;

// A symbol, and the bits that follow its code.
typedef struct {
    int symbol, n_extra, extra;
} Token;

static inline void put_bits(BitWriter *writer, uint64_t bits, int count) {
    writer->bits |= bits << writer->count;
    writer->count += count;
}

// At most 56 bits may be put between two of these.
static inline void flush(BitWriter *writer) {
    memcpy(writer->to, &writer->bits, sizeof writer->bits);
    writer->to += writer->count >> 3;
    writer->bits >>= writer->count & ~7;
    writer->count &= 7;
}

static void pad_to_byte(BitWriter *writer) {
    put_bits(writer, 0, -writer->count & 7);
    flush(writer);
}

static inline void put_token(BitWriter *writer, const Code *code, Token token) {
    put_bits(writer, code->bits[token.symbol], code->lengths[token.symbol]);
    put_bits(writer, (uint64_t)token.extra, token.n_extra);
}

// Each power of two is split among 2^`finer` symbols.
static inline Token bucket(int value, int finer, int first_symbol) {
    int n_extra = 31 - __builtin_clz((unsigned)value | 1U << finer) - finer;
    return (Token){first_symbol + (n_extra << finer) + (value >> n_extra), n_extra,
                   value & ((1 << n_extra) - 1)};
}

static inline Token length_token(int length) {
    return length == LONGEST_MATCH ? (Token){N_SYMBOLS - 1} : bucket(length - 3, 2, END_OF_BLOCK + 1);
}

static inline Token distance_token(int distance) {
    return bucket(distance - 1, 1, 0);
}

// The used symbols, rarest first; at least two, since decoders want a complete code. Gives how many.
static int sort_symbols(const Code *code, uint16_t *order) {
    uint16_t other[N_SYMBOLS];
    uint32_t all_bits = 0;
    int count = 0;
    for (int k = 0; k < code->size; k++) {
        order[count] = (uint16_t)k;
        count += code->counts[k] > 0;
        all_bits |= code->counts[k];
    }
    for (; count < 2; count++)
        order[count] = count && order[0] == 0;
    for (int shift = 0; all_bits >> shift; shift += 5) {
        int starts[33] = {0};
        for (int k = 0; k < count; k++)
            starts[(code->counts[other[k] = order[k]] >> shift & 31) + 1]++;
        for (int digit = 1; digit < 32; digit++)
            starts[digit] += starts[digit - 1];
        for (int k = 0; k < count; k++)
            order[starts[code->counts[other[k]] >> shift & 31]++] = other[k];
    }
    return count;
}

// Huffman's tree, in which no symbol counts for less than `least`. Gives its depth.
static int choose_lengths(Code *code, const uint16_t *order, int count, uint32_t least) {
    uint32_t weight[2 * N_SYMBOLS];
    int parent[2 * N_SYMBOLS], depth[2 * N_SYMBOLS], root = 2 * count - 2, deepest = 0;
    for (int k = 0; k < count; k++)
        weight[k] = (uint32_t)max64(code->counts[order[k]], least);
    for (int node = count, leaf = 0, inner = count; node <= root; node++) {
        weight[node] = 0;
        for (int side = 0; side < 2; side++) {
            int child = leaf < count && (inner == node || weight[leaf] <= weight[inner]) ? leaf++ : inner++;
            parent[child] = node;
            weight[node] += weight[child];
        }
    }
    for (int node = root; node >= 0; node--) {
        depth[node] = node == root ? 0 : depth[parent[node]] + 1;
        if (node < count)
            code->lengths[order[node]] = (uint8_t)depth[node];
        deepest = (int)max64(deepest, depth[node]);
    }
    return deepest;
}

static uint16_t reversed(unsigned bits, int count) {
    bits = (bits & 0x5555) << 1 | (bits >> 1 & 0x5555);
    bits = (bits & 0x3333) << 2 | (bits >> 2 & 0x3333);
    bits = (bits & 0x0F0F) << 4 | (bits >> 4 & 0x0F0F);
    return (uint16_t)(__builtin_bswap16((uint16_t)bits) >> (16 - count));
}

// From the counts. Gives the bits that all their symbols take.
static int64_t make_code(Code *code, int longest) {
    uint16_t order[N_SYMBOLS];
    int count = sort_symbols(code, order);
    for (uint32_t least = 1; choose_lengths(code, order, count, least) > longest;)
        least *= 2;
    unsigned of_length[LONGEST_CODE + 1] = {0}, next[LONGEST_CODE + 1] = {0};
    int64_t total = 0;
    for (int k = 0; k < count; k++)
        of_length[code->lengths[order[k]]]++;
    for (int length = 1; length <= LONGEST_CODE; length++)
        next[length] = (next[length - 1] + of_length[length - 1]) << 1;
    while (!code->lengths[code->size - 1])
        code->size--;
    for (int k = 0; k < code->size; k++) {
        int length = code->lengths[k];
        code->bits[k] = length ? reversed(next[length]++, length) : 0;
        total += (int64_t)code->counts[k] * length;
    }
    return total;
}

// Gives the extra bits of the matches. Four tallies keep equal bytes from waiting for each other.
static int64_t count_symbols(const uint8_t *in, const Sequence *sequences, int n_sequences, Code *symbols,
                             Code *distances) {
    uint32_t tallies[4][256] = {{0}};
    int64_t n_extra = 0;
    for (const Sequence *sequence = sequences; sequence < sequences + n_sequences; sequence++) {
        const uint8_t *end = in + sequence->literals;
        for (; end - in >= 4; in += 4)
            for (int k = 0; k < 4; k++)
                tallies[k][in[k]]++;
        while (in < end)
            tallies[0][*in++]++;
        if (!sequence->length)
            continue;
        Token length = length_token(sequence->length), distance = distance_token(sequence->distance);
        symbols->counts[length.symbol]++;
        distances->counts[distance.symbol]++;
        n_extra += length.n_extra + distance.n_extra;
        in += sequence->length;
    }
    for (int k = 0; k < 256; k++)
        symbols->counts[k] = tallies[0][k] + tallies[1][k] + tallies[2][k] + tallies[3][k];
    symbols->counts[END_OF_BLOCK] = 1;
    return n_extra;
}

// Appends the tokens for a code's lengths to the `count` that there are, and gives the new count.
static int describe(const Code *code, Token *tokens, int count) {
    for (int k = 0, run; k < code->size; k += run) {
        int length = code->lengths[k];
        for (run = 1; k + run < code->size && code->lengths[k + run] == length && run < (length ? 6 : 138);)
            run++;
        if (run < 3 || (length && (k == 0 || code->lengths[k - 1] != length)))
            run = 1;
        tokens[count++] = run == 1   ? (Token){length}
                          : length   ? (Token){REPEAT, 2, run - 3}
                          : run < 11 ? (Token){FEW_ZEROS, 3, run - 3}
                                     : (Token){MANY_ZEROS, 7, run - 11};
    }
    return count;
}

static void put_codes(BitWriter *writer, const Code *symbols, const Code *distances, bool is_last) {
    static const uint8_t order[N_CODE_LENGTHS] = {16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                  11, 4,  12, 3, 13, 2, 14, 1, 15};
    Token tokens[N_SYMBOLS + N_DISTANCES];
    Code code = {N_CODE_LENGTHS};
    int n_tokens = describe(distances, tokens, describe(symbols, tokens, 0)), n_given = N_CODE_LENGTHS;
    for (int k = 0; k < n_tokens; k++)
        code.counts[tokens[k].symbol]++;
    make_code(&code, LONGEST_LENGTH_CODE);
    while (n_given > 4 && !code.lengths[order[n_given - 1]])
        n_given--;
    put_bits(writer, is_last, 1);
    put_bits(writer, 2, 2); // the block has codes of its own
    put_bits(writer, (uint64_t)symbols->size - (END_OF_BLOCK + 1), 5);
    put_bits(writer, (uint64_t)distances->size - 1, 5);
    put_bits(writer, (uint64_t)n_given - 4, 4);
    for (int k = 0; k < n_given; k++, flush(writer))
        put_bits(writer, code.lengths[order[k]], 3);
    for (int k = 0; k < n_tokens; k++, flush(writer))
        put_token(writer, &code, tokens[k]);
}

// By value, so that the writer stays in registers.
static BitWriter put_sequences(BitWriter writer, const uint8_t *in, const Sequence *sequences,
                               int n_sequences, const Code *symbols, const Code *distances) {
    for (const Sequence *sequence = sequences; sequence < sequences + n_sequences; sequence++) {
        const uint8_t *end = in + sequence->literals;
        for (; end - in >= 4; in += 4, flush(&writer))
            for (int k = 0; k < 4; k++)
                put_token(&writer, symbols, (Token){in[k]});
        for (; in < end; flush(&writer))
            put_token(&writer, symbols, (Token){*in++});
        if (!sequence->length)
            continue;
        put_token(&writer, symbols, length_token(sequence->length));
        put_token(&writer, distances, distance_token(sequence->distance));
        flush(&writer);
        in += sequence->length;
    }
    put_token(&writer, symbols, (Token){END_OF_BLOCK});
    flush(&writer);
    return writer;
}

static void put_stored(BitWriter *writer, const uint8_t *in, int64_t size_bytes, bool is_last) {
    for (int64_t done = 0, length; done < size_bytes; done += length) {
        length = min64(MOST_STORED_BYTES, size_bytes - done);
        put_bits(writer, is_last && done + length == size_bytes, 3);
        pad_to_byte(writer);
        put_bits(writer, (uint64_t)length | (uint64_t)(uint16_t)~length << 16, 32);
        flush(writer);
        writer->to = (uint8_t *)memcpy(writer->to, in + done, (size_t)length) + length;
    }
}

// Codes that save under 1% are not worth the time to write and to read them.
void deflate_block(BitWriter *writer, const uint8_t *in, int64_t size_bytes, const Sequence *sequences,
                   int n_sequences, bool is_last) {
    Code symbols = {N_SYMBOLS}, distances = {N_DISTANCES};
    int64_t n_bits = count_symbols(in, sequences, n_sequences, &symbols, &distances);
    n_bits += make_code(&symbols, LONGEST_CODE) + make_code(&distances, LONGEST_CODE);
    BitWriter coded = *writer;
    put_codes(&coded, &symbols, &distances, is_last);
    if (coded.to - writer->to + n_bits / 8 < size_bytes - size_bytes / 100)
        *writer = put_sequences(coded, in, sequences, n_sequences, &symbols, &distances);
    else
        put_stored(writer, in, size_bytes, is_last);
    if (is_last)
        pad_to_byte(writer);
}
