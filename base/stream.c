#include "base/stream.h"

#include <string.h>

#include "base/os.h"

static Status move_in_file(Stream *stream, void *data, int64_t size_bytes) {
    FileStream *file = (FileStream *)stream;
    int error = file->fd < 0    ? 0
                : stream->reads ? read_fully(file->fd, data, size_bytes, file->offset)
                                : write_fully(file->fd, data, size_bytes, file->offset);
    file->offset += size_bytes;
    return error ? FAIL(STATUS_OUTPUT, "%s", strerror(error)) : STATUS_OK;
}

FileStream file_stream(int fd, int64_t offset, bool reads) {
    return (FileStream){{reads, move_in_file}, fd, offset};
}
