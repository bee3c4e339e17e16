// LZF, which h5py writes and libhdf5 cannot read. A control byte below 32 starts that many literals
// and one more. Otherwise its top three bits are a match's length less 2 (7: add the next byte), and
// its low five bits and the next byte are the distance less 1.
#include <string.h>

#include "kernels/codecs/codecs.h"

Status undo_lzf(Decoding *job) {
    const uint8_t *in = job->in;
    uint8_t *out = job->out;
    int64_t at = 0, done = 0, end = job->in_bytes, room = job->room_bytes;
    while (at < end) {
        int64_t control = in[at++], length = control < 32 ? control + 1 : (control >> 5) + 2;
        if (end - at < (control < 32 ? length : length == 9 ? 2 : 1))
            return decoding_damaged(job);
        length += control >= 32 && length == 9 ? in[at++] : 0;
        if (length > room - done)
            return decoding_expect(job, UINT64_MAX);
        if (control < 32) {
            memcpy(out + done, in + at, (size_t)length);
            at += length;
        } else {
            int64_t distance = ((control & 31) << 8 | in[at++]) + 1;
            if (distance > done)
                return decoding_damaged(job);
            for (int64_t i = done; i < done + length; i++) // the two ranges may overlap
                out[i] = out[i - distance];
        }
        done += length;
    }
    return decoding_expect(job, (uint64_t)done);
}
