// The LZ4 filter's framing: the total size (8 bytes, big-endian) and the block size (4), then each
// block after its stored size (4). A block that did not shrink is stored as it is.
#include <string.h>

#include "kernels/codecs/codecs.h"

Status undo_lz4(Decoding *job) {
    if (job->in_bytes < 12)
        return decoding_damaged(job);
    TRY(decoding_expect(job, big_endian(job->in, 8)));
    int64_t block_bytes = (int64_t)big_endian(job->in + 8, 4), at = 12;
    for (int64_t done = 0; done < job->out_bytes; done += block_bytes) {
        if (block_bytes == 0 || job->in_bytes - at < 4)
            return decoding_damaged(job);
        int64_t size = min64(block_bytes, job->out_bytes - done),
                stored = (int64_t)big_endian(job->in + at, 4);
        at += 4;
        if (stored > job->in_bytes - at ||
            (stored != size && !lz4_block(job->in + at, stored, job->out + done, size)))
            return decoding_damaged(job);
        if (stored == size)
            memcpy(job->out + done, job->in + at, (size_t)size);
        at += stored;
    }
    return STATUS_OK;
}
