#include "pipeline/write/workspace.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/os.h"
#include "base/table.h"

// A killed run's lock outlives it for a moment, as does its GPU context.
static const double LOCK_PATIENCE_SECONDS = 3;

// A file is named "<token>.<id>.<name>".
enum { HEX_LENGTH = 16 };

static uint64_t new_token(void) {
    struct {
        char host[256];
        struct timespec now;
        int64_t process;
    } seed = {.process = getpid()};
    gethostname(seed.host, sizeof seed.host);
    clock_gettime(CLOCK_REALTIME, &seed.now);
    return hash_bytes(&seed, sizeof seed) | 1;
}

void workspace_name(Arena *arena, const char *target, Workspace *workspace) {
    const char *name = path_name(target);
    if (strlen(name) > 200)
        name = arena_format(arena, "%.200s%" PRIx64, name, hash_bytes(name, strlen(name)));
    uint64_t token = new_token();
    *workspace = (Workspace){
        .arena = arena,
        .folder = path_join(arena, path_folder(arena, target), arena_format(arena, ".%s.ppipe", name)),
        .names = {token, token}};
}

static int make_folders(Arena *arena, const char *folder) {
    if (access(folder, F_OK) == 0 || strcmp(folder, ".") == 0)
        return 0;
    int error = make_folders(arena, path_folder(arena, folder));
    return error ? error : mkdir(folder, 0777) == 0 || errno == EEXIST ? 0 : errno;
}

static const char *lock_path(const Workspace *workspace) {
    return path_join(workspace->arena, workspace->folder, "lock");
}

// A run that ends removes the lock file and the folder, perhaps between two of these steps.
static int try_to_lock(Workspace *workspace) {
    struct stat held, named;
    int error = make_folders(workspace->arena, workspace->folder);
    int fd = workspace->lock_fd = error ? -1 : open(lock_path(workspace), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        return error ? error : errno;
    if ((flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) && fstat(fd, &held) == 0 &&
        stat(lock_path(workspace), &named) == 0 && held.st_ino == named.st_ino)
        return 0;
    close(fd);
    return EBUSY;
}

int workspace_open(Workspace *workspace) {
    double deadline = now_seconds() + LOCK_PATIENCE_SECONDS;
    int error;
    while (((error = try_to_lock(workspace)) == EBUSY || error == ENOENT) && now_seconds() < deadline)
        usleep(20000);
    workspace->is_open = !error;
    if (error && error != EBUSY)
        rmdir(workspace->folder);
    return error;
}

const char *workspace_path(const Workspace *workspace, const char *name) {
    return arena_format(workspace->arena, "%s/%016" PRIx64 ".%016" PRIx64 ".%s", workspace->folder,
                        workspace->names.token, workspace->names.id, name);
}

static void each_file(const Workspace *workspace, void (*visit)(const Workspace *, const char *path,
                                                                WorkspaceNames names, const char *name)) {
    struct dirent **entries = NULL;
    int count = scandir(workspace->folder, &entries, NULL, NULL);
    for (int k = 0; k < count; k++) {
        char *name = entries[k]->d_name, *rest;
        WorkspaceNames names = {.token = strtoull(name, &rest, 16)};
        if (rest == name + HEX_LENGTH && *rest == '.')
            names.id = strtoull(rest + 1, &rest, 16);
        if (rest == name + 2 * HEX_LENGTH + 1 && *rest == '.')
            visit(workspace, path_join(workspace->arena, workspace->folder, name), names, rest + 1);
        free(entries[k]);
    }
    free(entries);
}

static void take_or_remove(const Workspace *workspace, const char *path, WorkspaceNames names,
                           const char *name) {
    if (names.id != workspace->names.id || rename(path, workspace_path(workspace, name)) != 0)
        unlink(path);
}

void workspace_take_over(Workspace *workspace, uint64_t id) {
    workspace->names.id = id ? id : workspace->names.token;
    each_file(workspace, take_or_remove);
}

static void remove_own(const Workspace *workspace, const char *path, WorkspaceNames names, const char *name) {
    (void)name;
    if (names.token == workspace->names.token)
        unlink(path);
}

void workspace_close(Workspace *workspace, bool keeps_files) {
    if (!workspace->is_open)
        return;
    if (!keeps_files)
        each_file(workspace, remove_own);
    unlink(lock_path(workspace));
    close(workspace->lock_fd);
    rmdir(workspace->folder);
    workspace->is_open = false;
}
