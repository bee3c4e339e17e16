// Which loads go to the GPU as stored, to be decoded there; and what that takes.
#pragma once

#include "pipeline/plan/program.h"
#include "pipeline/plan/resources.h"

// Whether it is worth loading nvCOMP for this source's sake.
bool shipping_may_need_nvcomp(const SourceInfo *source, const Resources *resources);

// Sets is_shipped and why_not of each load, as far as that does not depend on the tiles.
void shipping_choose(const Program *program, const Resources *resources);
// The bytes of input in a tile that keep the GPU's decoders busy; 0 if nothing is shipped.
int64_t shipping_tile_bytes(const Program *program, const Resources *resources);

enum { SHIPPED_LISTS_BYTES = 4 << 20 };

// In each worker's device memory: staging for stored bytes and the lists, then spare room for decoded chunks.
typedef struct {
    int64_t offset_bytes, staging_bytes, spare_bytes;
} ShippingRoom;

ShippingRoom shipping_room(const Program *program, const Shape *tile, int64_t offset_bytes);
