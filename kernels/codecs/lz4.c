// The LZ4 filter's framing: the total size (8 bytes, big-endian) and the block size (4), then each
// block after its stored size (4). A block that did not shrink is stored as it is.
#include <string.h>

#include "kernels/codecs/codecs.h"

bool lz4_walk_start(Lz4Walk *walk, const uint8_t *in, int64_t in_bytes) {
    if (in_bytes < 12)
        return false;
    *walk = (Lz4Walk){.in = in,
                      .in_bytes = in_bytes,
                      .out_bytes = (int64_t)big_endian(in, 8),
                      .block_bytes = (int64_t)big_endian(in + 8, 4),
                      .at = 12};
    return walk->out_bytes >= 0;
}

bool lz4_walk_next(Lz4Walk *walk) {
    walk->at += walk->stored;
    walk->done += walk->size;
    walk->size = min64(walk->block_bytes, walk->out_bytes - walk->done);
    if (walk->size == 0 || walk->in_bytes - walk->at < 4)
        return walk->done == walk->out_bytes;
    walk->stored = (int64_t)big_endian(walk->in + walk->at, 4);
    walk->at += 4;
    return walk->stored <= walk->in_bytes - walk->at;
}

// A length of 15 goes on in further bytes, up to the first that is not 255.
static int64_t read_length(const uint8_t *in, int64_t in_bytes, int64_t *at, int64_t length) {
    for (bool goes_on = length == 15; goes_on && *at < in_bytes; ++*at) {
        length += in[*at];
        goes_on = in[*at] == 255;
    }
    return length;
}

int64_t lz4_count_sequences(const uint8_t *in, int64_t in_bytes) {
    int64_t count = 0;
    for (int64_t at = 0; at < in_bytes; count++) {
        int token = in[at++];
        int64_t literals = read_length(in, in_bytes, &at, token >> 4);
        at += literals + 2; // and the match's distance
        read_length(in, in_bytes, &at, token & 15);
    }
    return count;
}

Status undo_lz4(Decoding *job) {
    Lz4Walk walk;
    if (!lz4_walk_start(&walk, job->in, job->in_bytes))
        return decoding_damaged(job);
    TRY(decoding_expect(job, (uint64_t)walk.out_bytes));
    while (lz4_walk_next(&walk)) {
        if (walk.size == 0)
            return STATUS_OK;
        if (walk.stored == walk.size)
            memcpy(job->out + walk.done, job->in + walk.at, (size_t)walk.size);
        else if (!lz4_block(job->in + walk.at, walk.stored, job->out + walk.done, walk.size))
            break;
    }
    return decoding_damaged(job);
}
