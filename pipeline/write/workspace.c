#include "pipeline/write/workspace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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
    struct flock whole = {.l_type = F_WRLCK};
    bool is_taken = fcntl(fd, F_OFD_SETLK, &whole) != 0 && (errno == EAGAIN || errno == EACCES);
    if (!is_taken && fstat(fd, &held) == 0 && stat(lock_path(workspace), &named) == 0 &&
        held.st_ino == named.st_ino)
        return 0;
    close(fd);
    return EBUSY;
}

void workspace_use_private(Workspace *workspace, const char *folder) {
    workspace->folder = folder;
    workspace->is_open = workspace->is_private = true;
}

int workspace_open(Workspace *workspace) {
    double deadline = now_seconds() + LOCK_PATIENCE_SECONDS;
    int error;
    while (((error = try_to_lock(workspace)) == EBUSY || error == ENOENT) && now_seconds() < deadline)
        usleep(20000);
    workspace->is_open = !error;
    if (error && error != EBUSY)
        rmdir(workspace->folder);
    return error ? error
                 : lease_take(workspace->arena, workspace->folder, workspace->names.token, &workspace->lease);
}

const char *workspace_path(const Workspace *workspace, const char *name) {
    return arena_format(workspace->arena, "%s/%016" PRIx64 ".%016" PRIx64 ".%s", workspace->folder,
                        workspace->names.token, workspace->names.id, name);
}

// Gives the last part of a run's file's name, or NULL for any other name.
static const char *parse_name(const char *name, WorkspaceNames *names) {
    char *rest;
    *names = (WorkspaceNames){.token = strtoull(name, &rest, 16)};
    if (rest != name + HEX_LENGTH || *rest != '.')
        return NULL;
    names->id = strtoull(rest + 1, &rest, 16);
    return rest == name + 2 * HEX_LENGTH + 1 && *rest == '.' ? rest + 1 : NULL;
}

static bool is_silent(const Workspace *workspace, uint64_t token) {
    EACH (run, workspace->lease.silent)
        if (run->token == token)
            return true;
    return false;
}

int workspace_take_over(Workspace *workspace, uint64_t id, bool *has_spared) {
    FolderNames files;
    int error = list_folder(workspace->arena, workspace->folder, &files);
    workspace->names.id = id ? id : workspace->names.token;
    *has_spared = false;
    EACH (file, files) {
        WorkspaceNames names;
        const char *name = parse_name(*file, &names),
                   *path = path_join(workspace->arena, workspace->folder, *file);
        if (!name)
            continue;
        if (names.id == id)
            error = rename(path, workspace_path(workspace, name)) == 0 ? error : errno;
        else if (is_silent(workspace, names.token))
            *has_spared = true;
        else
            unlink(path);
    }
    if (!error && !*has_spared) // their leases guard nothing now
        EACH (run, workspace->lease.silent)
            unlink(run->path);
    return error;
}

static void remove_own_files(const Workspace *workspace) {
    FolderNames files;
    if (list_folder(workspace->arena, workspace->folder, &files) != 0)
        return;
    EACH (file, files) {
        WorkspaceNames names;
        if (parse_name(*file, &names) && names.token == workspace->names.token)
            unlink(path_join(workspace->arena, workspace->folder, *file));
    }
}

void workspace_close(Workspace *workspace, bool keeps_files) {
    if (!workspace->is_open)
        return;
    if (!keeps_files)
        remove_own_files(workspace);
    workspace->is_open = false;
    if (workspace->is_private)
        return;
    lease_release(&workspace->lease);
    unlink(lock_path(workspace));
    close(workspace->lock_fd);
    rmdir(workspace->folder);
}
