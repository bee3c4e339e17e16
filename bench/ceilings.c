// What the machine can do with no work attached. Prints seconds.
// usage: bench-ceilings read FILE THREADS     a threaded pread of the whole file, in 256 KiB blocks
//        bench-ceilings write FILE BYTES      write and fsync a new file, then remove it
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/os.h"
#include "base/team.h"

typedef struct {
    int fd;
    int64_t size_bytes;
    _Atomic int64_t next;
} Reading;

static void read_blocks(void *context, int64_t thread) {
    Reading *job = context;
    char *block = bulk_alloc(256 * KIB);
    (void)thread;
    for (int64_t at; (at = atomic_fetch_add(&job->next, 256 * KIB)) < job->size_bytes;)
        if (!block || read_fully(job->fd, block, min64(256 * KIB, job->size_bytes - at), at))
            abort();
    free(block);
}

static void write_blocks(int fd, int64_t size_bytes) {
    static char block[4 * MIB];
    for (size_t i = 0; i < sizeof block; i++)
        block[i] = (char)(i % 251);
    for (int64_t at = 0; at < size_bytes; at += (int64_t)sizeof block)
        if (write_fully(fd, block, min64(sizeof block, size_bytes - at), at))
            abort();
    if (fsync(fd) != 0)
        abort();
}

int main(int argc, char **argv) {
    bool reads = argc == 4 && strcmp(argv[1], "read") == 0;
    int fd = argc != 4 ? -1
             : reads   ? open(argv[2], O_RDONLY)
                       : open(argv[2], O_WRONLY | O_CREAT | O_EXCL, 0666);
    if (fd < 0)
        return 2;
    int64_t number = strtoll(argv[3], NULL, 10);
    double start = now_seconds();
    if (reads)
        parallel_for((int)number, number, read_blocks,
                     &(Reading){.fd = fd, .size_bytes = lseek(fd, 0, SEEK_END)});
    else
        write_blocks(fd, number);
    printf("%f\n", now_seconds() - start);
    return reads ? 0 : unlink(argv[2]);
}
