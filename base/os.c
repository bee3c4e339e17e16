#include "base/os.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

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

int file_crc(int fd, int64_t offset, int64_t size_bytes, uint64_t *crc) {
    int64_t step = clamp64(size_bytes, 1, 256 * KIB);
    uint8_t *buffer = must_realloc(NULL, (size_t)step);
    int error = 0;
    *crc = 0;
    for (int64_t done = 0; done < size_bytes && !error; done += step) {
        int64_t length = min64(step, size_bytes - done);
        error = read_fully(fd, buffer, length, offset + done);
        *crc = error ? 0 : crc32_z(*crc, buffer, (size_t)length);
    }
    free(buffer);
    return error;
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

bool path_has_suffix(const char *path, const char *suffix) {
    return strlen(path) >= strlen(suffix) && strcasecmp(path + strlen(path) - strlen(suffix), suffix) == 0;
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

static bool is_missing(const char *path) {
    struct stat status;
    return lstat(path, &status) != 0 && errno == ENOENT;
}

const char *path_once_made(Arena *arena, const char *path) {
    if (!strstr(path, "/..") || !is_missing(path))
        return path;
    const char *folder = path_once_made(arena, path_folder(arena, path)), *name = path_name(path);
    // A folder that is yet to be made is no link, so ".." leads back to where it is made.
    if (strcmp(name, "..") == 0 && is_missing(folder)) {
        while (strcmp(folder, ".") != 0 && (!*path_name(folder) || strcmp(path_name(folder), ".") == 0))
            folder = path_folder(arena, folder);
        return path_folder(arena, folder);
    }
    return !*name || strcmp(name, ".") == 0 ? folder : path_join(arena, folder, name);
}

int make_folders(Arena *arena, const char *folder) {
    if (access(folder, F_OK) == 0 || strcmp(folder, ".") == 0)
        return 0;
    int error = make_folders(arena, path_folder(arena, folder));
    return error ? error : mkdir(folder, 0777) == 0 || errno == EEXIST ? 0 : errno;
}

int list_folder(Arena *arena, const char *folder, FolderNames *names) {
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, NULL);
    *names = (FolderNames){0};
    if (count < 0)
        return errno;
    for (int k = 0; k < count; k++) {
        PUSH(arena, *names, arena_format(arena, "%s", entries[k]->d_name));
        free(entries[k]);
    }
    free(entries);
    return 0;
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
