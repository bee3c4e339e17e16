// The layout of a checkpoint: sections of opaque bytes, each with a checksum.
//
//   header | a Section for each | CRC-32 of those | the common section | a part per rank | signature
//
// The first rank writes all up to its own part, and the end. Every other part starts on a page of its own,
// since NFS cannot take two writers on one.
#pragma once

#include "base/arena.h"
#include "base/stream.h"

// Raise it with any change to what a checkpoint holds, the planner's sweeps and the stages' states included.
enum { CHECKPOINT_LAYOUT = 4 };

typedef struct {
    char magic[16];   // the signature and the layout's number
    char version[32]; // of ppipe
    uint64_t fingerprint;
    int64_t planned_bytes; // the `memory` that shaped the plan, which a resumed run must keep
    int64_t sweep;         // that was under way
    int64_t done_bytes;    // for the progress display
    int64_t n_parts;
} CheckpointHeader;

typedef struct {
    int64_t offset, size_bytes;
    uint64_t crc;
} Section;

typedef struct {
    CheckpointHeader header;
    Section *sections; // the common one, then the parts
    uint64_t crc;      // of the two above
} CheckpointIndex;

// Where the common section starts.
int64_t checkpoint_index_bytes(int64_t n_parts);
// Fills in the magic, the version and the checksum, and writes the index, and the signature at `end`.
// Returns 0 or an errno.
MUST_USE int checkpoint_index_write(int fd, CheckpointIndex *index, int64_t end);

typedef enum { CHECKPOINT_SOUND, CHECKPOINT_DAMAGED, CHECKPOINT_OF_OTHER_VERSION } CheckpointState;

// With `checks_sections` it reads the whole file. Returns 0, or the errno of a failure that says nothing
// about the file's contents.
MUST_USE int checkpoint_index_read(Arena *arena, int fd, bool checks_sections, CheckpointIndex *index,
                                   CheckpointState *state);

// A stream that cannot read beyond the section.
FileStream section_open(int fd, const Section *section);
// Fails unless the stream has been read to its end.
MUST_USE Status section_close(const FileStream *stream);
