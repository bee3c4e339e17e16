// The ways in which a result can be compressed, for those who plan it. encode.h does it.
#pragma once

#include "base/portable.h"

// In the order of the choices of `compress`.
typedef enum { COMPRESS_NONE, COMPRESS_GZIP, COMPRESS_ZSTD, COMPRESS_BITSHUFFLE } Compression;

// The library that it needs and this build is without, or NULL.
const char *compression_lacks(Compression compression);
// The most that a chunk can come to.
int64_t encoded_bound(int64_t chunk_bytes);
// What a thread needs beside the chunk, with the room for its output.
int64_t encoder_bytes(Compression compression, int64_t chunk_bytes);
