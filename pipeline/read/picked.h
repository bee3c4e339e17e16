// Reads the rows that a `take` keeps. A chunk that holds none of them is not touched.
//
// The selections here count picks along the picked axis. For a feed without a picking, reading and visiting
// are those of feed.h.
#pragma once

#include "pipeline/read/feed.h"

// Makes an open feed pick along an axis of its source.
void picked_open(Feed *feed, int axis, const Picking *picking);
MUST_USE Status picked_read(Feed *feed, Reader *reader, const Selection *selection, int64_t repeats,
                            char *records);
// The picked axis must be the first, and one row long in each chunk.
MUST_USE Status picked_visit(const Feed *feed, const Selection *selection, char *records, PieceVisitor visit,
                             void *context);
// Turns a selection into the box of the source that it spans, as feed_drop_passed needs it.
void picked_span(const Feed *feed, Selection *selection);
