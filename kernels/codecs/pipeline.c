#include <inttypes.h>
#include <string.h>

#include "base/text.h"
#include "kernels/codecs/codecs.h"

static const struct {
    int id;
    bool is_built;
    const char *name;
    Status (*undo)(Decoding *job);
} codecs[] = {
    {FILTER_DEFLATE, HAVE_LIBDEFLATE, "deflate", undo_deflate},
    {FILTER_SHUFFLE, true, "shuffle", undo_shuffle},
    {FILTER_FLETCHER32, true, "fletcher32", undo_fletcher32},
    {FILTER_ZSTD, HAVE_ZSTD, "zstd", undo_zstd},
    {FILTER_LZ4, HAVE_LZ4, "lz4", undo_lz4},
    {FILTER_BITSHUFFLE, true, "bitshuffle", undo_bitshuffle},
    {FILTER_BLOSC, HAVE_BLOSC, "blosc", undo_blosc},
    {FILTER_LZF, true, "lzf", undo_lzf},
    {4, false, "szip", NULL},
    {5, false, "nbit", NULL},
    {6, false, "scaleoffset", NULL},
    {305, false, "lzo", NULL},
    {307, false, "bzip2", NULL},
    {32013, false, "zfp", NULL},
    {32017, false, "sz", NULL},
    {32026, false, "blosc2", NULL},
};

static int find(int id) {
    for (int k = 0; k < COUNT_OF(codecs); k++)
        if (codecs[k].id == id)
            return k;
    return -1;
}

const char *filter_name(int id) {
    return find(id) < 0 ? NULL : codecs[find(id)].name;
}

bool filter_is_built_in(const Filter *filter) {
    static const bool compressors[] = {true,
                                       false, [BITSHUFFLE_LZ4] = HAVE_LZ4, [BITSHUFFLE_ZSTD] = HAVE_ZSTD};
    if (filter->id == FILTER_BITSHUFFLE)
        return filter_value(filter, 2) > 0 && filter_value(filter, 4) <= BITSHUFFLE_ZSTD &&
               compressors[filter_value(filter, 4)];
    if (filter->id == FILTER_SHUFFLE)
        return filter_value(filter, 0) > 0;
    return find(filter->id) >= 0 && codecs[find(filter->id)].is_built;
}

const char *filters_built_in(char *text, size_t size_bytes) {
    Phrase all = phrase("%s", "");
    for (int k = 0; k < COUNT_OF(codecs); k++)
        if (codecs[k].is_built)
            all = phrase("%s%s%s", all.text, *all.text ? " " : "", codecs[k].name);
    snprintf(text, size_bytes, "%s", all.text);
    return text;
}

Status filter_undo(Decoding *job) {
    job->wants_room = false;
    if (!filter_is_built_in(job->filter))
        return FAIL(STATUS_INPUT, "this build cannot decode filter %d with these settings", job->filter->id);
    job->name = filter_name(job->filter->id);
    return codecs[find(job->filter->id)].undo(job);
}

Status chunk_decode(Decoder *decoder, const Filter *filters, int n_filters, uint32_t skipped,
                    const void *stored, int64_t stored_bytes, void *chunk, int64_t chunk_bytes) {
    Decoding job = {.decoder = decoder, .in = stored, .in_bytes = stored_bytes};
    uint32_t left = ~skipped & (uint32_t)(((uint64_t)1 << n_filters) - 1);
    for (int step = 0; left; step++) {
        int k = 31 - __builtin_clz(left);
        left &= ~(1U << k);
        job.filter = &filters[k];
        // Between two filters the data may be somewhat longer than the chunk.
        job.room_bytes = left ? chunk_bytes + chunk_bytes / 4 + 4 * KIB : chunk_bytes;
        job.out = chunk;
        if (left) {
            TRY(buffer_reserve(&decoder->steps[step % 2], job.room_bytes));
            job.out = (uint8_t *)decoder->steps[step % 2].data;
        }
        TRY(filter_undo(&job));
        job.in = job.out;
        job.in_bytes = job.out_bytes;
    }
    if (job.in_bytes != chunk_bytes)
        return FAIL(STATUS_INPUT, "it holds %" PRId64 " bytes, and should hold %" PRId64, job.in_bytes,
                    chunk_bytes);
    if (job.in != chunk)
        memcpy(chunk, job.in, (size_t)chunk_bytes);
    return STATUS_OK;
}
