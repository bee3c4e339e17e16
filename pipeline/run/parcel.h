// A stream that is written to memory and then read once. It gives the memory back as it is read.
#pragma once

#include "base/budget.h"
#include "base/stream.h"

typedef struct ParcelBlock ParcelBlock;
typedef struct {
    Stream stream; // set `reads` once all is written
    Budget *budget;
    int64_t room_bytes; // that it may still take
    bool is_full;       // a write has failed for want of memory
    ParcelBlock *first, *last;
} Parcel;

Parcel parcel_open(Budget *budget, int64_t room_bytes);
// A parcel of zeros may be closed too.
void parcel_close(Parcel *parcel);

static inline bool parcel_is_empty(const Parcel *parcel) {
    return !parcel->first;
}
