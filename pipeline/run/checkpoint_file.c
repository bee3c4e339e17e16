#include "pipeline/run/checkpoint_file.h"

#include <errno.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/os.h"
#include "pipeline/write/overwrite.h"

static const int64_t SIGNATURE_BYTES = sizeof CHECKPOINT_SIGNATURE - 1;

static void stamp(CheckpointHeader *header) {
    memset(header->magic, 0, sizeof header->magic);
    memset(header->version, 0, sizeof header->version);
    snprintf(header->magic, sizeof header->magic, "%s%d\n", CHECKPOINT_SIGNATURE, CHECKPOINT_LAYOUT);
    snprintf(header->version, sizeof header->version, "%s", PPIPE_VERSION);
}

static int64_t table_bytes(int64_t n_parts) {
    return (1 + n_parts) * (int64_t)sizeof(Section);
}

int64_t checkpoint_index_bytes(int64_t n_parts) {
    return (int64_t)(sizeof(CheckpointHeader) + sizeof(uint64_t)) + table_bytes(n_parts);
}

static uint64_t index_crc(const CheckpointIndex *index) {
    return crc32_z(crc32_z(0, (const Bytef *)&index->header, sizeof index->header),
                   (const Bytef *)index->sections, (size_t)table_bytes(index->header.n_parts));
}

int checkpoint_index_write(int fd, CheckpointIndex *index, int64_t end) {
    int64_t size_bytes = table_bytes(index->header.n_parts), at = sizeof index->header;
    stamp(&index->header);
    index->crc = index_crc(index);
    int error = write_fully(fd, &index->header, at, 0);
    error = error ? error : write_fully(fd, index->sections, size_bytes, at);
    error = error ? error : write_fully(fd, &index->crc, sizeof index->crc, at + size_bytes);
    return error ? error : write_fully(fd, CHECKPOINT_SIGNATURE, SIGNATURE_BYTES, end);
}

// These two return 0, ENODATA for damage, or another errno.

static int read_table(Arena *arena, int fd, int64_t file_bytes, CheckpointIndex *index) {
    int64_t n_parts = index->header.n_parts, at = sizeof index->header;
    char ending[sizeof CHECKPOINT_SIGNATURE] = "";
    if (n_parts < 1 || n_parts > min64(MIB, file_bytes / (int64_t)sizeof(Section)))
        return ENODATA;
    index->sections = NEW_ARRAY(arena, Section, 1 + n_parts);
    int error = read_fully(fd, index->sections, table_bytes(n_parts), at);
    error = error ? error : read_fully(fd, &index->crc, sizeof index->crc, at + table_bytes(n_parts));
    error = error ? error : read_fully(fd, ending, SIGNATURE_BYTES, file_bytes - SIGNATURE_BYTES);
    return error                                                                         ? error
           : index->crc == index_crc(index) && strcmp(ending, CHECKPOINT_SIGNATURE) == 0 ? 0
                                                                                         : ENODATA;
}

static int check_sections(int fd, const CheckpointIndex *index) {
    for (const Section *section = index->sections; section <= index->sections + index->header.n_parts;
         section++) {
        uint64_t crc;
        int error = file_crc(fd, section->offset, section->size_bytes, &crc);
        if (error || crc != section->crc)
            return error ? error : ENODATA;
    }
    return 0;
}

int checkpoint_index_read(Arena *arena, int fd, bool checks_sections, CheckpointIndex *index,
                          CheckpointState *state) {
    CheckpointHeader own, *header = &index->header;
    struct stat status;
    stamp(&own);
    int error = fstat(fd, &status) == 0 ? read_fully(fd, header, sizeof *header, 0) : errno;
    if (!error && memcmp(header->magic, own.magic, SIGNATURE_BYTES) == 0 &&
        (memcmp(header->magic, own.magic, sizeof own.magic) != 0 ||
         memcmp(header->version, own.version, sizeof own.version) != 0)) {
        *state = CHECKPOINT_OF_OTHER_VERSION;
        return 0;
    }
    error = error ? error : read_table(arena, fd, status.st_size, index);
    error = error || !checks_sections ? error : check_sections(fd, index);
    *state = error ? CHECKPOINT_DAMAGED : CHECKPOINT_SOUND;
    return error == ENODATA ? 0 : error;
}

FileStream section_open(int fd, const Section *section) {
    FileStream stream = file_stream(fd, section->offset, true);
    stream.end = section->offset + section->size_bytes;
    return stream;
}

Status section_close(const FileStream *stream) {
    return stream->offset == stream->end ? STATUS_OK
                                         : FAIL(STATUS_OUTPUT, "it does not have the expected layout");
}
