// Gives each page of a file that several ranks write a single writer. NFS clients write back whole
// pages, so two that share one can undo each other's bytes.
//
// A rank writes a page only when it has all of it. A part of a page, a fragment, waits here for the rest,
// and travels towards the first rank. That one writes what is still left, and so owns those pages for good.
// No byte may be added twice. Not thread-safe. Zero-initialise it but for `page_bytes`.
#pragma once

#include "base/arena.h"
#include "base/stream.h"

typedef struct {
    int64_t offset, size_bytes;
    char *data;
} Fragment;

typedef struct {
    int64_t page_bytes;
    Arena arena;
    VECTOR(Fragment) list; // by offset
} Fragments;

// The failures of these three are STATUS_OUTPUT with the system's reason alone, or the stream's.

// Copies bytes that lie within one page, and writes that page to `fd` if it is then whole.
MUST_USE Status fragments_add(Fragments *fragments, int fd, const void *data, int64_t size_bytes,
                              int64_t offset);
// Gives them all away, or adds those that it reads.
MUST_USE Status fragments_combine(Fragments *fragments, int fd, Stream *stream);
// Writes them as they are. Only for the first rank.
MUST_USE Status fragments_flush(Fragments *fragments, int fd);
void fragments_clear(Fragments *fragments);
