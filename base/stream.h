// Bytes on their way to, or from, a checkpoint or another rank. One function describes both
// directions of a format: it "moves" each field, and looks at `reads` only where the two differ.
// A reader must ask for the same sizes as the writer gave.
#pragma once

#include "base/status.h"

typedef struct Stream Stream;
struct Stream {
    bool reads;
    Status (*move)(Stream *stream, void *data, int64_t size_bytes);
};

MUST_USE static inline Status stream_move(Stream *stream, void *data, int64_t size_bytes) {
    return size_bytes ? stream->move(stream, data, size_bytes) : STATUS_OK;
}

#define MOVE(stream, field) stream_move(stream, &(field), sizeof(field))

// Through a file. Without one (a negative `fd`) it only counts what would be written.
typedef struct {
    Stream stream;
    int fd;
    int64_t offset;
    int64_t end;  // which it refuses to pass
    uint64_t crc; // CRC-32 of what it has written
} FileStream;

// Its failures are STATUS_OUTPUT, with the system's reason alone as the message.
FileStream file_stream(int fd, int64_t offset, bool reads);
