#include "pipeline/write/lease.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/os.h"
#include "base/table.h"
#include "base/text.h"

static const double WATCH_SECONDS = 5;
// A lease this old is not watched. Clocks that disagree by more only cost the early refusal.
static const int64_t STALE_SECONDS = 600;

// Containers on one host may have its name, and yet not see its processes.
static uint64_t host_key(void) {
    char names[2][256] = {"", ""};
    gethostname(names[0], sizeof names[0] - 1);
    if (readlink("/proc/self/ns/pid", names[1], sizeof names[1]) < 0)
        names[1][0] = '\0';
    return hash_bytes(names, sizeof names);
}

// A zombie has no executable either.
static bool process_is_gone(uint64_t process) {
    return access(phrase("/proc/%" PRIu64 "/exe", process).text, F_OK) != 0 && errno == ENOENT &&
           access("/proc/self/exe", F_OK) == 0;
}

// Fills in the token, the host and the process.
static bool parse_name(const char *name, uint64_t fields[3]) {
    char *rest = strchr(name, '.');
    if (strncmp(name, "lease.", strlen("lease.")) != 0)
        return false;
    for (int k = 0; k < 3; k++) {
        if (*rest != '.')
            return false;
        fields[k] = strtoull(rest + 1, &rest, 16);
    }
    return !*rest;
}

// Opens the file, since only that makes NFS ask its server. Returns 0 or an errno.
static int read_time(const char *path, int64_t *renewed_ns) {
    struct stat status = {0};
    int fd = open(path, O_RDONLY | O_CLOEXEC), error = fd < 0 || fstat(fd, &status) != 0 ? errno : 0;
    if (fd >= 0)
        close(fd);
    *renewed_ns = status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec;
    return error;
}

// Drops the runs that have ended from the list, and sets *has_recent if another is worth watching.
static int look_at_others(Lease *lease, bool *has_recent) {
    int n_left = 0;
    *has_recent = false;
    EACH (run, lease->silent) {
        uint64_t fields[3];
        int64_t renewed_ns;
        if (parse_name(path_name(run->path), fields) && fields[1] == host_key() &&
            process_is_gone(fields[2])) {
            unlink(run->path);
            continue;
        }
        int error = read_time(run->path, &renewed_ns);
        if (error == ENOENT)
            continue;
        if (error || (run->renewed_ns && renewed_ns != run->renewed_ns))
            return error ? error : EBUSY;
        run->renewed_ns = renewed_ns;
        *has_recent |= time(NULL) - renewed_ns / 1000000000 < STALE_SECONDS;
        lease->silent.items[n_left++] = *run;
    }
    lease->silent.count = n_left;
    return 0;
}

static void *renew(void *context) {
    Lease *lease = context;
    for (struct timespec next;; utimensat(AT_FDCWD, lease->path, NULL, 0)) {
        clock_gettime(CLOCK_REALTIME, &next);
        next.tv_sec++;
        if (sem_timedwait(&lease->released, &next) == 0)
            return NULL;
    }
}

int lease_take(Arena *arena, const char *folder, uint64_t token, Lease *lease) {
    char *path = arena_format(arena, "%s/lease.%" PRIx64 ".%" PRIx64 ".%x", folder, token, host_key(),
                              (unsigned)getpid());
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return errno;
    close(fd);
    lease->path = path;
    FolderNames names;
    int error = list_folder(arena, folder, &names);
    EACH (name, names) {
        uint64_t fields[3];
        if (parse_name(*name, fields) && fields[0] != token)
            PUSH(arena, lease->silent, (SilentRun){fields[0], path_join(arena, folder, *name)});
    }
    double deadline = now_seconds() + WATCH_SECONDS;
    for (bool has_recent;
         !error && !(error = look_at_others(lease, &has_recent)) && has_recent && now_seconds() < deadline;)
        usleep(50000);
    // Without the thread this run looks silent, which keeps its files too.
    lease->has_renewer = !error && sem_init(&lease->released, 0, 0) == 0 &&
                         pthread_create(&lease->renewer, NULL, renew, lease) == 0;
    return error;
}

void lease_release(Lease *lease) {
    if (lease->has_renewer) {
        sem_post(&lease->released);
        pthread_join(lease->renewer, NULL);
    }
    if (lease->path)
        unlink(lease->path);
    *lease = (Lease){0};
}
