// Presents a tile to an aggregate as lanes. Where the reduced axes are not adjacent, or are cut into blocks,
// the elements must first be gathered into another order.
#pragma once

#include "stages/task/work.h"

typedef struct {
    Lanes lanes;
    bool is_gathered;
    IndexMap gather; // from an element of the lanes to its place in the tile
    // For blocks, from each lane to its first position in the whole lane, and to its place in the tile's
    // results.
    IndexMap starts, results;
} Arrangement;

// A tile of whole blocks comes in parts, in each of which all blocks have one shape. Any other has one part.
int arrangement_count(const Work *work);
// False if that part is empty.
bool arrangement_of(const Work *work, int part, Arrangement *arrangement);
// Whether any tile of the stage may need gathering.
bool arrangement_may_gather(const Stage *stage);
