#include "pipeline/cli/standard_input.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/os.h"
#include "pipeline/config/yaml_tree.h"
#include "pipeline/run/ranks.h"

typedef struct {
    Arena arena;
    char *data;
    int64_t size_bytes;
} Piped;

static Status unless_error(int error) {
    return error ? FAIL(STATUS_CONFIG, "cannot read the config from standard input: %s", strerror(error))
                 : STATUS_OK;
}

// A byte more than a config may have, so that a longer one is refused as usual.
static int read_piped(Piped *piped) {
    piped->data = arena_alloc(&piped->arena, MAX_CONFIG_BYTES + 1);
    piped->size_bytes = (int64_t)fread(piped->data, 1, MAX_CONFIG_BYTES + 1, stdin);
    int error = ferror(stdin) ? errno : 0;
    clearerr(stdin);
    return error;
}

static Status move_piped(void *context, Stream *stream) {
    Piped *piped = context;
    TRY(MOVE(stream, piped->size_bytes));
    if (stream->reads)
        piped->data = arena_alloc(&piped->arena, (size_t)piped->size_bytes);
    return stream_move(stream, piped->data, piped->size_bytes);
}

static int replace_input(const Piped *piped) {
    int fd = memfd_create("config", MFD_CLOEXEC);
    if (fd < 0)
        return errno;
    int error = write_fully(fd, piped->data, piped->size_bytes, 0);
    error = !error && dup2(fd, STDIN_FILENO) < 0 ? errno : error;
    close(fd);
    return error;
}

Status standard_input_share(void) {
    if (ranks.count == 1)
        return STATUS_OK;
    Piped piped = {0};
    Status status = ranks_agree(unless_error(is_first_rank() ? read_piped(&piped) : 0));
    if (status == STATUS_OK)
        status = ranks_spread(0, move_piped, &piped);
    if (status == STATUS_OK)
        status = unless_error(replace_input(&piped));
    arena_free(&piped.arena);
    return status;
}
