// The failures that all decoders share.
#include "kernels/codecs/codecs.h"

Status decoding_damaged(const Decoding *job) {
    return FAIL(STATUS_INPUT, "its %s data is damaged", job->name);
}

Status decoding_expect(Decoding *job, uint64_t size_bytes) {
    job->wants_room = size_bytes > (uint64_t)job->room_bytes;
    job->out_bytes = (int64_t)size_bytes;
    return job->wants_room ? FAIL(STATUS_INPUT, "its %s data is longer than a chunk", job->name) : STATUS_OK;
}
