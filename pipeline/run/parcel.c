#include "pipeline/run/parcel.h"

#include <string.h>

// Blocks double in size, so that a small parcel takes little and a large one gets huge pages.
static const int64_t FIRST_BLOCK_BYTES = 4 * KIB, LARGEST_BLOCK_BYTES = 8 * MIB;

struct ParcelBlock {
    ParcelBlock *next;
    int64_t size_bytes;    // with these fields
    int64_t written, read; // offsets from its start
};

static Status add_block(Parcel *parcel) {
    int64_t size_bytes =
        parcel->last ? min64(2 * parcel->last->size_bytes, LARGEST_BLOCK_BYTES) : FIRST_BLOCK_BYTES;
    void *block;
    parcel->is_full = true;
    if (size_bytes > parcel->room_bytes)
        return FAIL(STATUS_RESOURCE, "there is no room for a copy of the stages' states");
    TRY(budget_alloc(parcel->budget, size_bytes, "a copy of the stages' states", &block));
    parcel->is_full = false;
    parcel->room_bytes -= size_bytes;
    *(parcel->last ? &parcel->last->next : &parcel->first) = block;
    parcel->last = block;
    *parcel->last = (ParcelBlock){NULL, size_bytes, sizeof(ParcelBlock), sizeof(ParcelBlock)};
    return STATUS_OK;
}

static void drop_block(Parcel *parcel) {
    ParcelBlock *block = parcel->first;
    parcel->first = block->next;
    parcel->last = block->next ? parcel->last : NULL;
    budget_free(parcel->budget, block, block->size_bytes);
}

static Status write_bytes(Parcel *parcel, const char *data, int64_t size_bytes) {
    for (int64_t done = 0, length; done < size_bytes; done += length) {
        if (!parcel->last || parcel->last->written == parcel->last->size_bytes)
            TRY(add_block(parcel));
        ParcelBlock *block = parcel->last;
        length = min64(size_bytes - done, block->size_bytes - block->written);
        memcpy((char *)block + block->written, data + done, (size_t)length);
        block->written += length;
    }
    return STATUS_OK;
}

static Status read_bytes(Parcel *parcel, char *data, int64_t size_bytes) {
    for (int64_t done = 0, length; done < size_bytes; done += length) {
        ParcelBlock *block = parcel->first;
        if (!block)
            return FAIL(STATUS_RESOURCE, "the stages' states do not have the expected layout");
        length = min64(size_bytes - done, block->written - block->read);
        memcpy(data + done, (char *)block + block->read, (size_t)length);
        block->read += length;
        if (block->read == block->written)
            drop_block(parcel);
    }
    return STATUS_OK;
}

static Status move(Stream *stream, void *data, int64_t size_bytes) {
    return stream->reads ? read_bytes((Parcel *)stream, data, size_bytes)
                         : write_bytes((Parcel *)stream, data, size_bytes);
}

Parcel parcel_open(Budget *budget, int64_t room_bytes) {
    return (Parcel){{false, move}, budget, room_bytes};
}

void parcel_close(Parcel *parcel) {
    while (parcel->first)
        drop_block(parcel);
}
