#include "pipeline/run/checkpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os.h"
#include "pipeline/config/yaml_tree.h"
#include "stages/handover.h"

// Change the number with anything that a checkpoint holds, the planner's sweeps and counters included.
static const char MAGIC[16] = "ppipe resume 1\n";

uint64_t checkpoint_fingerprint(Arena *arena, const Config *config, const Inputs *inputs) {
    Text text = {0};
    text_format(&text, "%s\n%s", PPIPE_VERSION, yaml_dump(arena, config->stages));
    for (int k = 0; k < inputs->count; k++) {
        const Entry *input = &config->inputs->entries.items[k];
        Value *options = value_new(arena, VALUE_MAP, input->value->at, NULL);
        EACH (option, input->value->entries)
            if (strcmp(option->key->text, "file") != 0) // the same files may be named another way
                value_add(arena, options, option->key->text, option->value);
        text_format(&text, "%s %d %d\n%s", input->key->text, inputs->infos[k].source->id,
                    inputs->origins[k].n_files, yaml_dump(arena, options));
    }
    EACH (path, inputs->catalog.paths) {
        struct stat status = {0};
        stat(*path, &status);
        char *real = realpath(*path, NULL);
        text_format(&text, "%s %jd %jd.%ld\n", real ? real : *path, (intmax_t)status.st_size,
                    (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
        free(real);
    }
    uint64_t fingerprint = hash_bytes(text.data, text.length);
    text_free(&text);
    return fingerprint;
}

// Each step is invertible, so a change within one word always shows. Returns 0 or an errno.
static int checksum(int fd, int64_t size_bytes, uint64_t *sum) {
    uint64_t words[8192];
    *sum = (uint64_t)size_bytes;
    for (int64_t done = 0; done < size_bytes; done += (int64_t)sizeof words) {
        int64_t length = min64(sizeof words, size_bytes - done);
        words[(length - 1) / 8] = 0;
        int error = read_fully(fd, words, length, done);
        if (error)
            return error;
        for (int64_t k = 0; k < ceil_div(length, 8); k++)
            *sum = scramble(*sum ^ words[k]);
    }
    return 0;
}

static void discard(Checkpoint *checkpoint, const char *why) {
    if (is_first_rank() && !checkpoint->is_quiet)
        print_safely(stderr, "ppipe: note: discarding %s, since %s; starting over\n", checkpoint->path, why);
    checkpoint->resumes = false;
}

// NULL if nothing is. Only the first rank reads it all; the others must find the same last word.
static const char *what_is_wrong(Checkpoint *checkpoint, CheckpointHeader *header, uint64_t *stored_sum) {
    int fd = checkpoint->in.fd;
    int64_t size_bytes = lseek(fd, 0, SEEK_END) - (int64_t)sizeof *stored_sum;
    uint64_t sum;
    if (size_bytes < (int64_t)sizeof *header || MOVE(&checkpoint->in.stream, *header) != STATUS_OK ||
        read_fully(fd, stored_sum, sizeof *stored_sum, size_bytes) ||
        (is_first_rank() && (checksum(fd, size_bytes, &sum) || sum != *stored_sum)))
        return "it is damaged";
    if (memcmp(header->magic, MAGIC, sizeof MAGIC) != 0)
        return "another version of ppipe wrote it";
    return header->fingerprint == checkpoint->header.fingerprint
               ? NULL
               : "it was made from other inputs or stages, or by another version of ppipe";
}

Status checkpoint_find(Checkpoint *checkpoint) {
    CheckpointHeader header;
    uint64_t sum = 0;
    memcpy(checkpoint->header.magic, MAGIC, sizeof MAGIC);
    checkpoint->in = file_stream(
        checkpoint->path ? open(checkpoint->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1, 0, true);
    bool is_there = checkpoint->in.fd >= 0;
    const char *wrong = is_there ? what_is_wrong(checkpoint, &header, &sum) : "";
    int64_t votes[] = {wrong != NULL, (int64_t)(sum >> 1), -(int64_t)(sum >> 1)};
    TRY(ranks_max(votes, COUNT_OF(votes)));
    checkpoint->resumes = !wrong && !votes[0] && votes[1] == -votes[2];
    checkpoint->exists = checkpoint->resumes;
    if (checkpoint->resumes)
        checkpoint->header = header;
    else if (is_there)
        discard(checkpoint, wrong ? wrong : "not all ranks can read it");
    return STATUS_OK;
}

static Status read_failure(const Checkpoint *checkpoint, Status status) {
    return status == STATUS_OUTPUT ? FAIL(status, "%s cannot be read: %s", checkpoint->path, failure_text())
                                   : status;
}

static Status move_files(void *output, Stream *stream) {
    TRY(MOVE(stream, ((Output *)output)->workspace.names.token));
    return output_move(output, stream);
}

Status checkpoint_open_output(Checkpoint *checkpoint, Output *output, const Graph *graph) {
    output_add_sinks(output, graph);
    if (checkpoint->resumes)
        TRY(read_failure(checkpoint, output_move(output, &checkpoint->in.stream)));
    if (is_first_rank()) {
        TRY(output_claim(output));
        if (checkpoint->resumes && !output_take_over(output))
            discard(checkpoint, "the unfinished results that go with it are missing or cut short");
        if (!checkpoint->resumes) {
            checkpoint_remove(checkpoint);
            TRY(output_create(output, graph));
        }
    }
    int64_t starts_over = !checkpoint->resumes;
    TRY(ranks_max(&starts_over, 1));
    checkpoint->exists = checkpoint->resumes = !starts_over;
    TRY(ranks_spread(0, move_files, output));
    return is_first_rank() ? STATUS_OK : output_join(output);
}

static Status move_stages(const Checkpoint *checkpoint, Plan *plan, Budget *budget, Stream *stream) {
    TRY(handover_sizes(&plan->graph, stream));
    for (int64_t k = 0; k < checkpoint->header.sweep; k++)
        EACH (stage, plan->schedule.sweeps.items[k].stages)
            TRY(handover_results(&plan->graph, *stage, budget, stream));
    return STATUS_OK;
}

Status checkpoint_restore_stages(Checkpoint *checkpoint, Plan *plan, Budget *budget) {
    return read_failure(checkpoint, move_stages(checkpoint, plan, budget, &checkpoint->in.stream));
}

// Each part follows its size.
static Status restore_sweep(Checkpoint *checkpoint, const Underway *underway) {
    FileStream *in = &checkpoint->in;
    TRY(underway->move_common(underway->context, &in->stream));
    for (int64_t part = 0, size_bytes; part < checkpoint->header.n_parts; part++) {
        TRY(MOVE(&in->stream, size_bytes));
        int64_t end = in->offset + size_bytes;
        if (part % ranks.count == ranks.own)
            TRY(underway->move_part(underway->context, &in->stream));
        in->offset = end;
    }
    return STATUS_OK;
}

Status checkpoint_restore_sweep(Checkpoint *checkpoint, const Underway *underway) {
    Status status = restore_sweep(checkpoint, underway);
    checkpoint_close(checkpoint);
    return read_failure(checkpoint, status);
}

typedef struct {
    Checkpoint *checkpoint;
    Output *output;
    Plan *plan;
    const Underway *underway;
    const char *path; // while it is being written
    FileStream out;
    int64_t size_bytes;
    Phrase trouble; // with the file, which does not end the run
} Saving;

static Status write_own(Saving *saving, int64_t *part_bytes) {
    const Underway *underway = saving->underway;
    Stream *stream = &saving->out.stream;
    if (is_first_rank()) {
        TRY(MOVE(stream, saving->checkpoint->header));
        TRY(output_move(saving->output, stream));
        TRY(move_stages(saving->checkpoint, saving->plan, NULL, stream));
        TRY(underway->move_common(underway->context, stream));
    }
    TRY(MOVE(stream, *part_bytes));
    int64_t start = saving->out.offset;
    TRY(underway->move_part(underway->context, stream));
    *part_bytes = saving->out.offset - start;
    return STATUS_OK;
}

static void note_trouble(Saving *saving, int error) {
    if (error && !*saving->trouble.text)
        saving->trouble = phrase("%s", strerror(error));
}

// Also makes the ranks wait for each other.
static Status share_trouble(Saving *saving) {
    Phrase *all = must_realloc(NULL, (size_t)ranks.count * sizeof *all);
    Status status = ranks_gather(&saving->trouble, sizeof *all, all);
    for (int rank = 0; status == STATUS_OK && rank < ranks.count; rank++)
        saving->trouble = *all[rank].text ? all[rank] : saving->trouble;
    free(all);
    return status;
}

// A dry run gives each rank's size, and so its place.
static Status write_parts(Saving *saving) {
    int64_t part_bytes = 0, offset = 0;
    TRY(write_own(saving, &part_bytes));
    int fd = is_first_rank() ? open(saving->path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666) : -1;
    note_trouble(saving, is_first_rank() && fd < 0 ? errno : 0);
    int64_t *sizes = must_realloc(NULL, (size_t)ranks.count * sizeof *sizes);
    Status status = ranks_gather(&saving->out.offset, sizeof *sizes, sizes);
    for (int rank = 0; status == STATUS_OK && rank < ranks.count; rank++) {
        offset += rank < ranks.own ? sizes[rank] : 0;
        saving->size_bytes += sizes[rank];
    }
    free(sizes);
    saving->out = file_stream(is_first_rank() ? fd : open(saving->path, O_WRONLY | O_CLOEXEC), offset, false);
    note_trouble(saving, saving->out.fd < 0 ? errno : 0);
    if (status == STATUS_OK)
        status = write_own(saving, &part_bytes);
    if (status == STATUS_OUTPUT)
        saving->trouble = phrase("%s", failure_text());
    else
        TRY(status);
    note_trouble(saving, !is_first_rank() && fsync(saving->out.fd) != 0 ? errno : 0);
    return share_trouble(saving);
}

// Opens it afresh, so that a network file system shows what the other ranks wrote.
static int seal(const Saving *saving) {
    uint64_t sum;
    int fd = open(saving->path, O_RDWR | O_CLOEXEC),
        error = fd < 0 ? errno : checksum(fd, saving->size_bytes, &sum);
    error = error ? error : write_fully(fd, &sum, sizeof sum, saving->size_bytes);
    sync_folder(saving->output->workspace.folder);
    if (!error && (fsync(fd) != 0 || rename(saving->path, saving->checkpoint->path) != 0))
        error = errno;
    if (fd >= 0)
        close(fd);
    sync_folder(saving->output->folder);
    return error;
}

Status checkpoint_save(Checkpoint *checkpoint, Output *output, Plan *plan, const Underway *underway,
                       bool *is_saved) {
    Saving saving = {checkpoint,
                     output,
                     plan,
                     underway,
                     workspace_path(&output->workspace, "checkpoint"),
                     file_stream(-1, 0, false)};
    checkpoint->header.n_parts = ranks.count;
    TRY(ranks_agree(output_sync(output)));
    Status status = write_parts(&saving);
    if (saving.out.fd >= 0)
        close(saving.out.fd);
    if (is_first_rank() && status == STATUS_OK && !*saving.trouble.text)
        note_trouble(&saving, seal(&saving));
    if (is_first_rank())
        unlink(saving.path);
    TRY(status);
    TRY(share_trouble(&saving));
    *is_saved = !*saving.trouble.text;
    checkpoint->exists |= *is_saved;
    failure_set("cannot write %s: %s", checkpoint->path, saving.trouble.text);
    return STATUS_OK;
}

void checkpoint_remove(Checkpoint *checkpoint) {
    if (checkpoint->path && is_first_rank())
        unlink(checkpoint->path);
    checkpoint->exists = false;
}

void checkpoint_close(Checkpoint *checkpoint) {
    if (checkpoint->in.stream.reads && checkpoint->in.fd >= 0)
        close(checkpoint->in.fd);
    checkpoint->in.fd = -1;
}
