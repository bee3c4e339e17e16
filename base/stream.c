#include "base/stream.h"

#include <string.h>
#include <zlib.h>

#include "base/os.h"

static Status move_in_file(Stream *stream, void *data, int64_t size_bytes) {
    FileStream *file = (FileStream *)stream;
    if (size_bytes < 0 || size_bytes > file->end - file->offset)
        return FAIL(STATUS_OUTPUT, "it does not have the expected layout");
    if (file->fd >= 0 && !stream->reads)
        file->crc = crc32_z(file->crc, data, (size_t)size_bytes);
    int error = file->fd < 0    ? 0
                : stream->reads ? read_fully(file->fd, data, size_bytes, file->offset)
                                : write_fully(file->fd, data, size_bytes, file->offset);
    file->offset += size_bytes;
    return error ? FAIL(STATUS_OUTPUT, "%s", strerror(error)) : STATUS_OK;
}

FileStream file_stream(int fd, int64_t offset, bool reads) {
    return (FileStream){{reads, move_in_file}, fd, offset, INT64_MAX};
}
