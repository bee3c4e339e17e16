// Thin helpers over POSIX: time, whole reads and writes, and paths.
#pragma once

#include "base/arena.h"
#include "base/status.h"

double now_seconds(void);

// These retry short transfers. They return 0 or an errno; a file that ends early gives ENODATA.
MUST_USE int read_fully(int fd, void *data, int64_t size_bytes, int64_t offset);
MUST_USE int write_fully(int fd, const void *data, int64_t size_bytes, int64_t offset);
// The CRC-32 of a stretch of a file.
MUST_USE int file_crc(int fd, int64_t offset, int64_t size_bytes, uint64_t *crc);

// "a/b" for "a/b/c", and "." for "c".
char *path_folder(Arena *arena, const char *path);
const char *path_name(const char *path);
// In any letter case.
bool path_has_suffix(const char *path, const char *suffix);
// `path` itself if it is absolute.
char *path_join(Arena *arena, const char *folder, const char *path);
// From the working directory; links stay as they are.
char *path_absolute(Arena *arena, const char *path);
// The path that `path` will stand for once its missing folders are made: "b" for "missing/../b".
const char *path_once_made(Arena *arena, const char *path);
bool same_file(const char *a, const char *b);

// These two return 0 or an errno.
MUST_USE int make_folders(Arena *arena, const char *folder);
typedef VECTOR(const char *) FolderNames;
MUST_USE int list_folder(Arena *arena, const char *folder, FolderNames *names);

// Makes a folder's new names last. Some file systems cannot, so there is no failure to report.
void sync_folder(const char *folder);

// Opens a new file in `folder` that has no name, so that it cannot be left behind. -1 on failure.
int open_scratch_file(const char *folder);
