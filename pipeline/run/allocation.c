#include "pipeline/run/allocation.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/table.h"
#include "base/text.h"

// The numbers on a file's first line; -1 for "max" and for what is not there.
static void read_numbers(const char *folder, const char *name, int64_t numbers[2]) {
    char path[2 * PATH_MAX], line[128] = "", *rest = line;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file && !fgets(line, sizeof line, file))
        line[0] = '\0';
    if (file)
        fclose(file);
    for (int k = 0; k < 2; k++) {
        int64_t number = strtoll(rest, &rest, 10);
        numbers[k] = number > 0 ? number : -1;
    }
}

static int64_t memory_limit(const char *folder) {
    int64_t v2[2], v1[2];
    read_numbers(folder, "memory.max", v2);
    read_numbers(folder, "memory.limit_in_bytes", v1);
    return v2[0] > 0 ? v2[0] : v1[0] > 0 ? v1[0] : INT64_MAX;
}

static int64_t cpu_limit(const char *folder) {
    int64_t v2[2], quota[2], period[2];
    read_numbers(folder, "cpu.max", v2);
    read_numbers(folder, "cpu.cfs_quota_us", quota);
    read_numbers(folder, "cpu.cfs_period_us", period);
    return v2[0] > 0 && v2[1] > 0          ? ceil_div(v2[0], v2[1])
           : quota[0] > 0 && period[0] > 0 ? ceil_div(quota[0], period[0])
                                           : INT64_MAX;
}

// The smallest limit up the tree, since Slurm sets it on a parent. Lines are "id:controllers:path",
// with no controllers for version 2.
static int64_t cgroup_limit(const char *controller, int64_t (*limit_in)(const char *folder)) {
    static const char root[] = "/sys/fs/cgroup";
    int64_t limit = INT64_MAX;
    char line[PATH_MAX], folder[PATH_MAX + sizeof root];
    FILE *file = fopen("/proc/self/cgroup", "re");
    while (file && fgets(line, sizeof line, file)) {
        char *controllers = strchr(line, ':'), *path = controllers ? strchr(++controllers, ':') : NULL;
        if (!path)
            continue;
        *path++ = '\0';
        if (*controllers && !strstr(phrase(",%s,", controllers).text, phrase(",%s,", controller).text))
            continue;
        snprintf(folder, sizeof folder, "%s/%s%.*s", root, controllers, (int)strcspn(path, "\n"), path);
        for (; strlen(folder) >= strlen(root); *strrchr(folder, '/') = '\0')
            limit = min64(limit, limit_in(folder));
    }
    if (file)
        fclose(file);
    return limit;
}

uint64_t affinity_key(void) {
    cpu_set_t sets[8] = {0};
    sched_getaffinity(0, sizeof sets, sets);
    return hash_bytes(sets, sizeof sets);
}

int allowed_cpus(int on_same_cpus, int on_node) {
    cpu_set_t sets[8]; // one holds 1,024
    int64_t count = sched_getaffinity(0, sizeof sets, sets) == 0 ? CPU_COUNT_S(sizeof sets, sets)
                                                                 : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)max64(1, min64(count / on_same_cpus, cgroup_limit("cpu", cpu_limit) / on_node));
}

int64_t allowed_memory_bytes(int on_node) {
    int64_t allowed = min64(size_mul(sysconf(_SC_PHYS_PAGES), sysconf(_SC_PAGESIZE)),
                            cgroup_limit("memory", memory_limit)) /
                      on_node;
    struct rlimit limit;
    return getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur < (rlim_t)allowed ? (int64_t)limit.rlim_cur
                                                                                 : allowed;
}
