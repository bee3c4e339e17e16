#include "pipeline/run/checkpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os.h"
#include "pipeline/config/yaml_tree.h"
#include "pipeline/run/saved.h"
#include "stages/graph/snapshot.h"

uint64_t checkpoint_fingerprint(Arena *arena, const Config *config, const Inputs *inputs) {
    Text text = {0};
    text_format(&text, "%s", yaml_dump(arena, config->stages));
    for (int k = 0; k < inputs->count; k++) {
        const Entry *input = &config->inputs->entries.items[k];
        Value *options = value_new(arena, VALUE_MAP, input->value->at, NULL);
        EACH (option, input->value->entries)
            if (strcmp(option->key->text, "file") != 0) // the same files may be named another way
                value_add(arena, options, option->key->text, option->value);
        text_format(&text, "%s\n%s", input->key->text, yaml_dump(arena, options));
    }
    EACH (input, inputs->all)
        text_format(&text, "%s %d %d %s\n", (*input)->info.name, (*input)->info.source->id,
                    (*input)->origin->files.count, shape_text(&(*input)->info.source->shape).text);
    EACH (path, inputs->catalog.paths) {
        const FileIdentity *file = identity_find(&inputs->catalog, *path);
        char *real = realpath(*path, NULL);
        text_format(&text, "%s %jd %jd\n", real ? real : *path, (intmax_t)file->size_bytes,
                    (intmax_t)file->modified_ns);
        free(real);
    }
    uint64_t fingerprint = hash_bytes(text.data, text.length);
    text_free(&text);
    return fingerprint;
}

static void discard(Checkpoint *checkpoint, const char *why) {
    note(checkpoint->output->notes, "discarding %s, since %s; starting over", checkpoint->path, why);
    checkpoint->exists = checkpoint->resumes = false;
}

static Status read_failure(const Checkpoint *checkpoint, Status status) {
    return status == STATUS_OUTPUT ? FAIL(status, "%s cannot be read: %s", checkpoint->path, failure_text())
                                   : status;
}

// Only the first rank reads the whole file.
static Status read_index(Checkpoint *checkpoint, CheckpointIndex *index, CheckpointState *state) {
    int fd = open(checkpoint->path, O_RDONLY | O_CLOEXEC);
    checkpoint->in = file_stream(fd, 0, true);
    int error =
        fd < 0 ? errno : checkpoint_index_read(checkpoint->output->arena, fd, is_first_rank(), index, state);
    return error ? read_failure(checkpoint, FAIL(STATUS_OUTPUT, "%s", strerror(error))) : STATUS_OK;
}

// Sets `resumes`, on the first rank.
static Status judge(Checkpoint *checkpoint, CheckpointIndex *index) {
    CheckpointState state = CHECKPOINT_DAMAGED;
    TRY(overwrite_find_checkpoint(&checkpoint->output->rules, &checkpoint->resumes));
    if (!checkpoint->resumes)
        return STATUS_OK;
    TRY(read_index(checkpoint, index, &state));
    if (state == CHECKPOINT_DAMAGED)
        discard(checkpoint, "it is damaged");
    else if (state == CHECKPOINT_OF_OTHER_VERSION)
        discard(checkpoint, "another version of ppipe wrote it");
    else if (index->header.fingerprint != checkpoint->header.fingerprint)
        discard(checkpoint, "it was made from other inputs or stages");
    return STATUS_OK;
}

Status checkpoint_find(Checkpoint *checkpoint) {
    CheckpointIndex index = {0};
    CheckpointState state = CHECKPOINT_SOUND;
    if (is_first_rank())
        TRY(judge(checkpoint, &index));
    int64_t verdict[] = {checkpoint->resumes, (int64_t)index.crc};
    TRY(ranks_max(verdict, COUNT_OF(verdict)));
    checkpoint->exists = checkpoint->resumes = verdict[0];
    if (!checkpoint->resumes) {
        checkpoint_close(checkpoint);
        return STATUS_OK;
    }
    if (!is_first_rank())
        TRY(read_index(checkpoint, &index, &state));
    if (state != CHECKPOINT_SOUND || (int64_t)index.crc != verdict[1])
        return FAIL(STATUS_OUTPUT, "the ranks do not see the same %s", checkpoint->path);
    checkpoint->header = index.header;
    checkpoint->sections = index.sections;
    checkpoint->in = section_open(checkpoint->in.fd, &index.sections[0]);
    return STATUS_OK;
}

static Status move_output(Output *output, Stream *stream) {
    TRY(output_move(output, stream));
    EACH (sink, output->sinks)
        TRY(sink_serialize(*sink, stream));
    return STATUS_OK;
}

// Discards the checkpoint unless its files are as it left them.
static Status resume_output(Checkpoint *checkpoint, int threads, const JobControl *control) {
    Output *output = checkpoint->output;
    bool is_whole = true, is_intact;
    TRY(read_failure(checkpoint, move_output(output, &checkpoint->in.stream)));
    if (is_first_rank())
        TRY(output_take_over(output, &is_whole));
    int64_t is_lacking = !is_whole;
    TRY(ranks_max(&is_lacking, 1));
    if (is_lacking) {
        discard(checkpoint, "the unfinished results that go with it are missing or cut short");
        return STATUS_OK;
    }
    TRY(saved_share_files(output));
    TRY(saved_check(output, threads, control, &is_intact));
    if (!is_intact)
        discard(checkpoint, "the unfinished results that go with it are damaged");
    return STATUS_OK;
}

Status checkpoint_open_output(Checkpoint *checkpoint, const Graph *graph, int threads,
                              const JobControl *control) {
    Output *output = checkpoint->output;
    output_add_sinks(output, graph, (Writers){ranks.own, ranks.count, ranks.page_bytes});
    if (is_first_rank())
        TRY(output_claim(output));
    if (checkpoint->resumes)
        TRY(resume_output(checkpoint, threads, control));
    if (checkpoint->resumes)
        return STATUS_OK;
    EACH (sink, output->sinks)
        sink_reset(*sink);
    checkpoint_close(checkpoint);
    checkpoint_remove(checkpoint);
    if (is_first_rank())
        TRY(output_create(output, graph));
    return saved_share_files(output);
}

static Status move_stages(const Checkpoint *checkpoint, Plan *plan, Budget *budget, Stream *stream) {
    TRY(snapshot_sizes(&plan->graph, stream));
    for (int64_t k = 0; k <= checkpoint->header.sweep; k++)
        EACH (stage, plan->schedule.sweeps.items[k].stages)
            TRY(snapshot_stage(&plan->graph, *stage, true, budget, stream));
    return STATUS_OK;
}

Status checkpoint_restore_stages(Checkpoint *checkpoint, Plan *plan, Budget *budget) {
    return read_failure(checkpoint, move_stages(checkpoint, plan, budget, &checkpoint->in.stream));
}

static Status restore_sweep(Checkpoint *checkpoint, const Underway *underway) {
    TRY(underway->move_common(underway->context, &checkpoint->in.stream));
    TRY(section_close(&checkpoint->in));
    for (int64_t part = ranks.own; part < checkpoint->header.n_parts; part += ranks.count) {
        FileStream in = section_open(checkpoint->in.fd, &checkpoint->sections[1 + part]);
        TRY(underway->move_part(underway->context, &in.stream));
        TRY(section_close(&in));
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
    Plan *plan;
    const Underway *underway;
    Arena arena;
    const char *path; // while it is being written
    int fd;
    Section common, part; // that this rank writes; they may be empty
    int64_t end;          // of all parts
    Phrase trouble;       // with the file, which does not end the run
} Saving;

static Status write_common(Saving *saving, Stream *stream) {
    TRY(move_output(saving->checkpoint->output, stream));
    TRY(move_stages(saving->checkpoint, saving->plan, NULL, stream));
    return saving->underway->move_common(saving->underway->context, stream);
}

// Writes at the sections' offsets, and sets their sizes and checksums. Without a file it only measures.
static Status write_own(Saving *saving) {
    FileStream common = file_stream(saving->fd, saving->common.offset, false),
               part = file_stream(saving->fd, saving->part.offset, false);
    if (is_first_rank())
        TRY(write_common(saving, &common.stream));
    if (ranks.own < saving->checkpoint->header.n_parts)
        TRY(saving->underway->move_part(saving->underway->context, &part.stream));
    saving->common = (Section){saving->common.offset, common.offset - saving->common.offset, common.crc};
    saving->part = (Section){saving->part.offset, part.offset - saving->part.offset, part.crc};
    return STATUS_OK;
}

static void note_trouble(Saving *saving, int error) {
    if (error && !*saving->trouble.text)
        saving->trouble = phrase("%s", strerror(error));
}

// Also makes the ranks wait for each other.
static Status share_trouble(Saving *saving) {
    Phrase *all = NEW_ARRAY(&saving->arena, Phrase, ranks.count);
    TRY(ranks_gather(&saving->trouble, sizeof *all, all));
    for (int rank = ranks.count - 1; rank >= 0; rank--)
        saving->trouble = *all[rank].text ? all[rank] : saving->trouble;
    return STATUS_OK;
}

static void open_for_writing(Saving *saving, int flags) {
    saving->fd = open(saving->path, flags | O_WRONLY | O_CLOEXEC, 0666);
    note_trouble(saving, saving->fd < 0 ? errno : 0);
}

// A dry run gives each rank's size, and so its place.
static Status write_sections(Saving *saving) {
    int64_t *sizes = NEW_ARRAY(&saving->arena, int64_t, ranks.count);
    TRY(write_own(saving));
    saving->common.offset = is_first_rank() ? checkpoint_index_bytes(saving->checkpoint->header.n_parts) : 0;
    saving->part.offset = saving->common.offset + saving->common.size_bytes;
    if (is_first_rank())
        open_for_writing(saving, O_CREAT | O_TRUNC);
    TRY(ranks_gather(&(int64_t){saving->part.offset + saving->part.size_bytes}, sizeof *sizes, sizes));
    for (int rank = 0; rank < ranks.count; rank++) {
        saving->part.offset += rank == ranks.own ? saving->end : 0;
        saving->end += round_up(sizes[rank], ranks.page_bytes);
    }
    if (!is_first_rank())
        open_for_writing(saving, 0);
    Status status = write_own(saving);
    if (status == STATUS_OUTPUT)
        saving->trouble = phrase("%s", failure_text());
    else
        TRY(status);
    note_trouble(saving, !is_first_rank() && fsync(saving->fd) != 0 ? errno : 0);
    return share_trouble(saving);
}

static void seal(Saving *saving, Section *sections) {
    const Output *output = saving->checkpoint->output;
    CheckpointIndex index = {saving->checkpoint->header, sections};
    note_trouble(saving, checkpoint_index_write(saving->fd, &index, saving->end));
    note_trouble(saving, fsync(saving->fd) != 0 ? errno : 0);
    sync_folder(output->workspace.folder);
    if (!*saving->trouble.text &&
        overwrite_replace(&output->rules, OUTPUT_CHECKPOINT, saving->path) != STATUS_OK)
        saving->trouble = phrase("%s", failure_text());
    sync_folder(output->folder);
}

static Status write_file(Saving *saving) {
    Section *sections = NEW_ARRAY(&saving->arena, Section, 1 + ranks.count);
    TRY(write_sections(saving));
    TRY(ranks_gather(&saving->part, sizeof *sections, sections + 1));
    sections[0] = saving->common;
    if (is_first_rank() && !*saving->trouble.text)
        seal(saving, sections);
    return share_trouble(saving);
}

Status checkpoint_save(Checkpoint *checkpoint, Plan *plan, const Underway *underway, bool *is_saved) {
    Saving saving = {checkpoint, plan, underway,
                     .path = workspace_path(&checkpoint->output->workspace, "checkpoint"), .fd = -1};
    checkpoint->header.n_parts = underway->is_combined ? 1 : ranks.count;
    TRY(saved_gather(checkpoint->output, 1));
    TRY(ranks_agree(output_sync(checkpoint->output)));
    Status status = write_file(&saving);
    if (saving.fd >= 0)
        close(saving.fd);
    if (is_first_rank())
        unlink(saving.path);
    arena_free(&saving.arena);
    TRY(status);
    *is_saved = !*saving.trouble.text;
    checkpoint->exists |= *is_saved;
    failure_set("cannot write %s: %s", checkpoint->path, saving.trouble.text);
    return STATUS_OK;
}

void checkpoint_remove(Checkpoint *checkpoint) {
    if (is_first_rank())
        overwrite_remove_checkpoint(&checkpoint->output->rules);
    checkpoint->exists = false;
}

void checkpoint_close(Checkpoint *checkpoint) {
    if (checkpoint->in.stream.reads && checkpoint->in.fd >= 0)
        close(checkpoint->in.fd);
    checkpoint->in.fd = -1;
}
