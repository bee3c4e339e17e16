// Which file an input's path led to when the job first looked, and who was writing it. Every opening of an
// input goes through here, so a file that is replaced, truncated or modified later fails with STATUS_INPUT.
// A file in SWMR mode may grow. Calls that take the catalog need the HDF5 lock while workers run.
#pragma once

#include "pipeline/read/catalog.h"

// What the superblock says.
typedef enum { WRITER_NONE, WRITER_SWMR, WRITER_ORDINARY } Writer;

typedef struct {
    const char *path;
    uint64_t device, inode;
    int64_t size_bytes, modified_ns;
    Writer writer;
} FileIdentity;

// Records a path that is new, with a note if a writer other than SWMR's has it open. Checks one that is not.
MUST_USE Status identity_of(Catalog *catalog, const char *path, const FileIdentity **identity);
// NULL if the path has not been recorded.
const FileIdentity *identity_find(const Catalog *catalog, const char *path);
// Thread-safe.
MUST_USE Status identity_check(const FileIdentity *identity);
MUST_USE Status identity_check_all(const Catalog *catalog);

// Gives a descriptor that the caller closes, also after a failure unless it is negative. Thread-safe.
MUST_USE Status identity_open_bytes(const FileIdentity *identity, int *fd);

typedef enum {
    OPEN_TO_DESCRIBE,
    OPEN_TO_READ,      // with a small metadata cache, as many may be open at once
    OPEN_TO_READ_LIVE, // in SWMR mode, which the sources of a virtual dataset inherit
} OpenPurpose;

// What libhdf5 takes for a file that is open to read: with an empty metadata cache, and with a full one.
enum { OPEN_FILE_BYTES = 640 * 1024, METADATA_CACHE_BYTES = 2560 * 1024 };

MUST_USE Status identity_open(Catalog *catalog, const char *path, OpenPurpose purpose, hid_t *file);
// To describe it. The file also stays open until another is kept, since the next call often wants the same.
// Not while workers run.
MUST_USE Status identity_open_and_keep(Catalog *catalog, const char *path, hid_t *file);
void identity_close_kept(Catalog *catalog);
// A new dataset access list, for H5Oopen and H5Dopen2, with which external links are followed by these rules.
hid_t identity_link_access(Catalog *catalog);
