#include "pipeline/read/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os.h"
#include "pipeline/h5/activity.h"
#include "pipeline/read/search.h"

static int64_t modified_ns(const struct stat *status) {
    return status->st_mtim.tv_sec * 1000000000 + status->st_mtim.tv_nsec;
}

// The superblock is at 0, 512, 1024, ... Its flags count from version 3 on.
static Writer read_writer(int fd, int64_t size_bytes) {
    enum { VERSION_AT = 8, FLAGS_AT = 11, OPEN_FOR_WRITING = 1, OPEN_FOR_SWMR = 4 };
    uint8_t start[FLAGS_AT + 1];
    for (int64_t at = 0; at < size_bytes && !read_fully(fd, start, sizeof start, at);
         at = max64(512, size_mul(at, 2)))
        if (memcmp(start, "\211HDF\r\n\032\n", VERSION_AT) == 0)
            return start[VERSION_AT] < 3                ? WRITER_NONE
                   : start[FLAGS_AT] & OPEN_FOR_SWMR    ? WRITER_SWMR
                   : start[FLAGS_AT] & OPEN_FOR_WRITING ? WRITER_ORDINARY
                                                        : WRITER_NONE;
    return WRITER_NONE;
}

static Status record(Catalog *catalog, const char *path, const FileIdentity **recorded) {
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return FAIL(STATUS_INPUT, "%s: cannot open it: %s", path, strerror(errno));
    fstat(fd, &status);
    Arena *arena = &catalog->file_arena;
    FileIdentity *identity = NEW(arena, FileIdentity);
    *identity = (FileIdentity){
        arena_format(arena, "%s", path), status.st_dev, status.st_ino, status.st_size, modified_ns(&status),
        read_writer(fd, status.st_size)};
    bool is_locked =
        identity->writer == WRITER_NONE && flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(fd);
    if (is_locked || identity->writer == WRITER_ORDINARY)
        note(catalog->notes,
             "%s is open for writing%s, and not in SWMR mode; whatever its writer has not flushed is absent, "
             "or reads as the fill value",
             path, is_locked ? "" : " or was never closed");
    table_put(arena, &catalog->identities, path, strlen(path), identity);
    PUSH(arena, catalog->paths, identity->path);
    *recorded = identity;
    return STATUS_OK;
}

// The device is left out, since its number changes when an automounter mounts a folder again.
static Status compare(const FileIdentity *identity, int fd) {
    struct stat status;
    fstat(fd, &status);
    bool is_modified =
        status.st_size != identity->size_bytes || modified_ns(&status) != identity->modified_ns;
    const char *change = status.st_ino != identity->inode                 ? "replaced"
                         : status.st_size < identity->size_bytes          ? "truncated"
                         : is_modified && identity->writer != WRITER_SWMR ? "modified"
                                                                          : NULL;
    return change ? FAIL(STATUS_INPUT,
                         "%s was %s during the run; run the job again when it has stopped changing",
                         identity->path, change)
                  : STATUS_OK;
}

Status identity_open_bytes(const FileIdentity *identity, int *fd) {
    *fd = open(identity->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (*fd < 0 && errno == ENOENT)
        return FAIL(STATUS_INPUT, "%s was removed during the run", identity->path);
    if (*fd < 0)
        return FAIL(STATUS_INPUT, "%s: cannot open it: %s", identity->path, strerror(errno));
    fcntl(*fd, F_SETFL, 0);
    return compare(identity, *fd);
}

// NFS answers stat from a cache, but asks the server at each open.
Status identity_check(const FileIdentity *identity) {
    int fd;
    Status status = identity_open_bytes(identity, &fd);
    if (fd >= 0)
        close(fd);
    return status;
}

const FileIdentity *identity_find(const Catalog *catalog, const char *path) {
    return table_get(&catalog->identities, path, strlen(path));
}

Status identity_check_all(const Catalog *catalog) {
    EACH (path, catalog->paths)
        TRY(identity_check(identity_find(catalog, *path)));
    return STATUS_OK;
}

Status identity_of(Catalog *catalog, const char *path, const FileIdentity **identity) {
    *identity = identity_find(catalog, path);
    return *identity ? identity_check(*identity) : record(catalog, path, identity);
}

// Returns the flags to open the file with.
static unsigned allow_for_writer(const FileIdentity *identity, hid_t access) {
    // This is the property that h5clear sets. On a file that is opened read-only it acts in memory alone.
    H5Pset(access, "clear_status_flags", &(hbool_t){identity->writer == WRITER_ORDINARY});
    return H5F_ACC_RDONLY | (identity->writer == WRITER_SWMR ? H5F_ACC_SWMR_READ : 0);
}

// By default the metadata cache may grow to 32 MiB of the file, and a chunk index takes nine times that in
// memory. Stores choose their own chunk caches.
static void limit_caches(hid_t access, OpenPurpose purpose) {
    H5AC_cache_config_t config = {.version = H5AC__CURR_CACHE_CONFIG_VERSION};
    H5Pget_mdc_config(access, &config);
    config.set_initial_size = true;
    config.initial_size = config.min_size = config.max_size = purpose == OPEN_TO_DESCRIBE ? MIB : 256 * KIB;
    if (purpose == OPEN_TO_DESCRIBE) {
        // It grows only for a large entry. The names of a large group are one, which each look-up needs.
        config.max_size = 32 * MIB;
        config.incr_mode = H5C_incr__off;
        config.decr_mode = H5C_decr__off;
    }
    H5Pset_mdc_config(access, &config);
    H5Pset_cache(access, 0, 1, 0, 1);
}

Status identity_open(Catalog *catalog, const char *path, OpenPurpose purpose, hid_t *file) {
    const FileIdentity *identity = identity_find(catalog, path);
    *file = H5I_INVALID_HID;
    if (!identity)
        TRY(record(catalog, path, &identity));
    SCOPED hid_t access = h5_file_access();
    limit_caches(access, purpose);
    unsigned flags =
        allow_for_writer(identity, access) | (purpose == OPEN_TO_READ_LIVE ? H5F_ACC_SWMR_READ : 0);
    Status status = h5_open_with(path, flags, access, file);
    int *fd = NULL;
    if (status == STATUS_OK && H5Fget_vfd_handle(*file, access, (void **)&fd) >= 0)
        return compare(identity, *fd);
    TRY(identity_check(identity));
    return status;
}

Status identity_open_and_keep(Catalog *catalog, const char *path, hid_t *file) {
    *file = H5I_INVALID_HID;
    if (!catalog->kept_path || strcmp(catalog->kept_path, path) != 0) {
        SCOPED hid_t opened = H5I_INVALID_HID;
        identity_close_kept(catalog);
        TRY(identity_open(catalog, path, OPEN_TO_DESCRIBE, &opened));
        H5Iinc_ref(catalog->kept_file = opened);
        catalog->kept_path = identity_find(catalog, path)->path;
    }
    h5_set_current_file(path);
    H5Iinc_ref(*file = catalog->kept_file);
    return STATUS_OK;
}

void identity_close_kept(Catalog *catalog) {
    if (catalog->kept_path)
        h5_close(catalog->kept_file);
    catalog->kept_path = NULL;
}

// libhdf5 reports a target that cannot be opened.
static herr_t before_link(const char *parent_path, const char *parent_group, const char *name,
                          const char *object, unsigned *flags, hid_t access, void *catalog) {
    (void)parent_group, (void)object;
    Arena arena = {0};
    const char *path = search_link_target(&arena, path_absolute(&arena, parent_path), name);
    const FileIdentity *identity = identity_find(catalog, path);
    if (identity || record(catalog, path, &identity) == STATUS_OK)
        *flags = allow_for_writer(identity, access);
    arena_free(&arena);
    return 0;
}

hid_t identity_link_access(Catalog *catalog) {
    hid_t access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_elink_cb(access, before_link, catalog);
    return access;
}
