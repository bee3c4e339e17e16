// Preloaded, it makes each process an NFS client at its worst, for the files in a run's hidden folder.
//
// Opening a file caches all of it, and reads see only that copy. Writes stay in the copy until fsync or
// close, and then go out as whole pages, with whatever stale bytes those hold.
#undef _FILE_OFFSET_BITS // it defines the functions under their own names

#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_FILES = 256, MOST_FDS = 1024, MOST_BYTES = 64 << 20, LEAST_PAGE_BYTES = 4096 };

typedef struct {
    ino_t inode;
    char *bytes;
    off_t size;
    bool is_dirty[MOST_BYTES / LEAST_PAGE_BYTES];
} Cache;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Cache caches[MOST_FILES];
static Cache *_Atomic cache_of_fd[MOST_FDS];

static Cache *cache_of(int fd) {
    return fd >= 0 && fd < MOST_FDS ? cache_of_fd[fd] : NULL;
}

static void resize(Cache *cache, off_t size) {
    if (size > MOST_BYTES)
        abort();
    if (size > cache->size)
        memset(cache->bytes + cache->size, 0, (size_t)(size - cache->size));
    cache->size = size;
}

static void write_back(Cache *cache, int fd) {
    off_t page = getpagesize();
    for (off_t at = 0; at < cache->size; at += page)
        if (cache->is_dirty[at / page] && syscall(SYS_pwrite64, fd, cache->bytes + at,
                                                  cache->size - at < page ? cache->size - at : page, at) < 0)
            abort();
    memset(cache->is_dirty, 0, sizeof cache->is_dirty);
}

static void flush(int fd) {
    if (!cache_of(fd))
        return;
    pthread_mutex_lock(&lock);
    write_back(cache_of(fd), fd);
    pthread_mutex_unlock(&lock);
}

static void revalidate(int fd, const struct stat *status, bool is_truncated) {
    pthread_mutex_lock(&lock);
    Cache *cache = caches;
    while (cache->bytes && cache->inode != status->st_ino)
        if (++cache == caches + MOST_FILES)
            abort();
    cache->inode = status->st_ino;
    cache->bytes = cache->bytes ? cache->bytes : malloc(MOST_BYTES);
    cache->size = is_truncated ? 0 : cache->size;
    write_back(cache, fd);
    cache->size = syscall(SYS_pread64, fd, cache->bytes, MOST_BYTES, 0);
    cache_of_fd[fd] = cache;
    pthread_mutex_unlock(&lock);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved
int open64(const char *path, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    int mode = va_arg(arguments, int);
    va_end(arguments);
    bool is_remote = strstr(path, ".ppipe/");
    int fd =
        (int)syscall(SYS_openat, AT_FDCWD, path, is_remote ? (flags & ~O_ACCMODE) | O_RDWR : flags, mode);
    struct stat status;
    if (is_remote && fd >= 0 && fd < MOST_FDS && fstat(fd, &status) == 0)
        revalidate(fd, &status, flags & O_TRUNC);
    return fd;
}

ssize_t pread64(int fd, void *data, size_t size, off64_t offset) {
    Cache *cache = cache_of(fd);
    if (!cache)
        return syscall(SYS_pread64, fd, data, size, offset);
    pthread_mutex_lock(&lock);
    size_t left = offset < cache->size ? (size_t)(cache->size - offset) : 0,
           length = left < size ? left : size;
    memcpy(data, cache->bytes + offset, length);
    pthread_mutex_unlock(&lock);
    return (ssize_t)length;
}

ssize_t pwrite64(int fd, const void *data, size_t size, off64_t offset) {
    Cache *cache = cache_of(fd);
    if (!cache || !size)
        return syscall(SYS_pwrite64, fd, data, size, offset);
    pthread_mutex_lock(&lock);
    off_t end = offset + (off_t)size;
    resize(cache, end > cache->size ? end : cache->size);
    memcpy(cache->bytes + offset, data, size);
    for (off_t page = offset / getpagesize(); page * getpagesize() < end; page++)
        cache->is_dirty[page] = true;
    pthread_mutex_unlock(&lock);
    return (ssize_t)size;
}

// As for a server that cannot copy by itself. ppipe always gives both offsets.
ssize_t copy_file_range(int from_fd, off64_t *from, int to_fd, off64_t *to, size_t size, unsigned flags) {
    char buffer[10000];
    (void)flags;
    ssize_t got = pread64(from_fd, buffer, size < sizeof buffer ? size : sizeof buffer, *from);
    if (got <= 0 || pwrite64(to_fd, buffer, (size_t)got, *to) != got)
        return got ? -1 : 0;
    *from += got;
    *to += got;
    return got;
}

int ftruncate64(int fd, off64_t size) {
    flush(fd);
    if (cache_of(fd))
        resize(cache_of(fd), size);
    return (int)syscall(SYS_ftruncate, fd, size);
}

int fsync(int fd) {
    flush(fd);
    return 0;
}

int close(int fd) {
    flush(fd);
    if (cache_of(fd))
        cache_of_fd[fd] = NULL;
    return (int)syscall(SYS_close, fd);
}

// libhdf5 may call these names instead.
int open(const char *path, int flags, ...) __attribute__((alias("open64")));
ssize_t pread(int fd, void *data, size_t size, off_t offset) __attribute__((alias("pread64")));
ssize_t pwrite(int fd, const void *data, size_t size, off_t offset) __attribute__((alias("pwrite64")));
int ftruncate(int fd, off_t size) __attribute__((alias("ftruncate64")));
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
