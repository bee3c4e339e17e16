#include "base/os.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

double now_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

int read_fully(int fd, void *data, int64_t size_bytes, int64_t offset) {
    for (int64_t done = 0; done < size_bytes;) {
        ssize_t got = pread(fd, (char *)data + done, (size_t)(size_bytes - done), offset + done);
        if (got == 0 || (got < 0 && errno != EINTR))
            return got ? errno : ENODATA;
        done += max64(got, 0);
    }
    return 0;
}

int write_fully(int fd, const void *data, int64_t size_bytes, int64_t offset) {
    for (int64_t done = 0; done < size_bytes;) {
        ssize_t put = pwrite(fd, (const char *)data + done, (size_t)(size_bytes - done), offset + done);
        if (put == 0 || (put < 0 && errno != EINTR))
            return put ? errno : ENOSPC;
        done += max64(put, 0);
    }
    return 0;
}

char *path_folder(Arena *arena, const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? arena_text(arena, path, slash == path ? 1 : (size_t)(slash - path))
                 : arena_text(arena, ".", 1);
}

const char *path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *path_join(Arena *arena, const char *folder, const char *path) {
    if (path[0] == '/' || strcmp(folder, ".") == 0)
        return arena_format(arena, "%s", path);
    return arena_format(arena, "%s/%s", strcmp(folder, "/") == 0 ? "" : folder, path);
}

char *path_absolute(Arena *arena, const char *path) {
    char folder[PATH_MAX];
    return path_join(arena, getcwd(folder, sizeof folder) ? folder : ".", path);
}

bool same_file(const char *a, const char *b) {
    struct stat x, y;
    return stat(a, &x) == 0 && stat(b, &y) == 0 && x.st_dev == y.st_dev && x.st_ino == y.st_ino;
}

void sync_folder(const char *folder) {
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
}

int open_scratch_file(const char *folder) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/.ppipe-scratch-XXXXXX", folder);
    int fd = mkstemp(path);
    if (fd >= 0)
        unlink(path);
    return fd;
}
