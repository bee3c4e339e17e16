// Which loads go to the GPU as stored, to be decoded there; and what that takes.
#pragma once

#include "pipeline/plan/program.h"
#include "pipeline/plan/resources.h"

// Whether it is worth loading nvCOMP for this source's sake.
bool gpu_decoding_may_need_nvcomp(const SourceInfo *source, const Resources *resources);

// Sets decodes_on_gpu and why_not of each load, as far as that does not depend on the tiles.
void gpu_decoding_choose(const Program *program, const Resources *resources);
// The bytes of input in a tile that keep the GPU's decoders busy; 0 if it decodes nothing.
int64_t gpu_decoding_tile_bytes(const Program *program, const Resources *resources);

// What it would take to get all of a program's loads onto one GPU, decoded.
typedef struct {
    double seconds;       // on the link and in the GPU's decoders
    double decoded_share; // of the bytes in chunks, that the GPU would decode
} GpuIntake;

GpuIntake gpu_decoding_intake(const Program *program, const Resources *resources);

enum { DECODE_LISTS_BYTES = 4 << 20 };

// In each worker's device memory: staging for stored bytes and the lists, then spare room for decoded chunks.
typedef struct {
    int64_t offset_bytes, staging_bytes, spare_bytes;
} GpuDecodingRoom;

GpuDecodingRoom gpu_decoding_room(const Program *program, const Shape *tile, int64_t offset_bytes);
