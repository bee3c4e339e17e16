#include "pipeline/read/checkpoint_signature.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/os.h"

int checkpoint_find_signature(const char *path, int64_t size_bytes, bool *is_found) {
    char ends[2][sizeof CHECKPOINT_SIGNATURE] = {"", ""};
    int64_t length = sizeof CHECKPOINT_SIGNATURE - 1;
    if (size_bytes < length)
        return 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno;
    int error = read_fully(fd, ends[0], length, 0);
    error = error ? error : read_fully(fd, ends[1], length, size_bytes - length);
    close(fd);
    *is_found = strcmp(ends[0], CHECKPOINT_SIGNATURE) == 0 || strcmp(ends[1], CHECKPOINT_SIGNATURE) == 0;
    return error;
}
