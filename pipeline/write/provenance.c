#include "pipeline/write/provenance.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/os.h"
#include "pipeline/config/yaml_tree.h"
#include "pipeline/write/objects.h"

#define FIELD(name, type)                                                                                    \
    { #name, offsetof(Timings, name), type }
static const struct {
    const char *name;
    size_t offset;
    ElemType type;
} fields[] = {FIELD(wall, TYPE_F64),    FIELD(startup, TYPE_F64),    FIELD(stream, TYPE_F64),
              FIELD(read, TYPE_F64),    FIELD(decode, TYPE_F64),     FIELD(upload, TYPE_F64),
              FIELD(compute, TYPE_F64), FIELD(download, TYPE_F64),   FIELD(write, TYPE_F64),
              FIELD(passes, TYPE_I64),  FIELD(bytes_read, TYPE_I64), FIELD(bytes_decoded, TYPE_I64)};

// An array of `shape` for each field.
static bool write_fields(hid_t group, const Timings *timings, const Shape *shape) {
    int64_t *column = must_realloc(NULL, (size_t)shape_count(shape) * 8);
    bool good = true;
    for (int k = 0; k < COUNT_OF(fields); k++) {
        for (int64_t i = 0; i < shape_count(shape); i++)
            memcpy(&column[i], (const char *)&timings[i] + fields[k].offset, 8);
        good = good && put_array(group, fields[k].name, fields[k].type, shape, column);
    }
    free(column);
    return good;
}

static void add_busy(Timings *total, const Timings *other) {
    total->read += other->read;
    total->decode += other->decode;
    total->upload += other->upload;
    total->compute += other->compute;
    total->download += other->download;
    total->write += other->write;
    total->bytes_read += other->bytes_read;
    total->bytes_decoded += other->bytes_decoded;
}

bool timings_write(hid_t file, const Timings *of_rank, int ranks, const Graph *graph) {
    Timings total = of_rank[0];
    for (int rank = 1; rank < ranks; rank++)
        add_busy(&total, &of_rank[rank]);
    SCOPED hid_t group = put_group(file, "timings");
    SCOPED hid_t by_rank = ranks > 1 ? put_group(group, "ranks") : H5I_INVALID_HID;
    bool good = write_fields(group, &total, &(Shape){0}) &&
                (ranks == 1 || write_fields(by_rank, of_rank, &(Shape){1, {ranks}}));
    SCOPED hid_t stages = put_group(group, "stages");
    EACH (stage, graph->stages)
        good = good && ((*stage)->is_helper || put_real(stages, (*stage)->name, (*stage)->busy_seconds));
    return good;
}

// Where the chunks of some inputs were decoded.
static const char *decode_text(const InputInfo *const *infos, int count) {
    static const char *const texts[] = {"none", "cpu", "gpu", "cpu and gpu"};
    int sides = 0;
    for (int k = 0; k < count; k++) {
        const Source *source = (const Source *)infos[k]->source;
        sides |= source->was_decoded_on[0] | source->was_decoded_on[1] << 1;
    }
    return texts[sides];
}

// As a config would write it, which loses no byte.
static const char *escaped(Arena *arena, const char *raw) {
    Text text = {0};
    yaml_escape_variables(&text, raw);
    const char *copy = arena_text(arena, text_string(&text), text.length);
    text_free(&text);
    return copy;
}

// Only if some path is not UTF-8, so that `path` cannot hold it.
static bool write_escaped_paths(Arena *arena, hid_t group, const Shape *shape, const char *const *paths) {
    const char **texts = NEW_ARRAY(arena, const char *, shape_count(shape));
    bool is_needed = false;
    for (int64_t k = 0; k < shape_count(shape); k++) {
        texts[k] = escaped(arena, paths[k]);
        is_needed |= strstr(texts[k], "${0x") != NULL;
    }
    return !is_needed || put_texts(group, "escaped_path", shape, texts);
}

// The resolved config has only their matches, and `verify` looks for new ones.
static bool write_globs(Arena *arena, hid_t group, const Config *config, const Value *file) {
    VECTOR(const char *) globs = {0}, folders = {0};
    for (int k = 0; k < value_count(file); k++) {
        const char *glob, *folder = config_path_start(config, value_item(file, k), &glob);
        folder = strcmp(folder, ".") == 0 ? path_folder(arena, path_absolute(arena, "x"))
                                          : path_absolute(arena, folder);
        if (!strpbrk(glob, "*?[") || access(path_join(arena, folder, glob), F_OK) == 0)
            continue;
        PUSH(arena, globs, escaped(arena, glob));
        PUSH(arena, folders, escaped(arena, folder));
    }
    Shape shape = {1, {globs.count}};
    return !globs.count || (put_texts(group, "glob", &shape, globs.items) &&
                            put_texts(group, "glob_folder", &shape, folders.items));
}

static bool write_files(Arena *arena, hid_t parent, const Provenance *provenance, int input) {
    const InputInfo *info = provenance->inputs->infos[input];
    const InputOrigin *origin = input_of(info)->origin;
    const Value *options = provenance->config->inputs->entries.items[input].value;
    SCOPED hid_t group = put_group(parent, info->name);
    Shape shape = {1, {origin->n_files}};
    const char **paths = NEW_ARRAY(arena, const char *, origin->n_files);
    int64_t *sizes = NEW_ARRAY(arena, int64_t, origin->n_files),
            *times = NEW_ARRAY(arena, int64_t, origin->n_files);
    int64_t *rows = NEW_ARRAY(arena, int64_t, origin->n_files);
    for (int k = 0; k < origin->n_files; k++) {
        const InputFile *file = &origin->files[k];
        paths[k] = file->path, sizes[k] = file->size_bytes, times[k] = file->modified_ns,
        rows[k] = file->first_row;
    }
    return put_texts(group, "path", &shape, paths) && put_array(group, "size", TYPE_I64, &shape, sizes) &&
           put_array(group, "mtime_ns", TYPE_I64, &shape, times) &&
           put_array(group, "first_row", TYPE_I64, &shape, rows) &&
           put_text(group, "decode", decode_text(&info, 1)) &&
           write_escaped_paths(arena, group, &shape, paths) &&
           // An attribute comes from the first file alone.
           (origin->n_files < value_count(origin->paths) ||
            write_globs(arena, group, provenance->config, value_get(options, "file")));
}

static bool write_surroundings(hid_t group, const Provenance *provenance) {
    static const char *const slurm_ids[][2] = {{"slurm_job_id", "SLURM_JOB_ID"},
                                               {"slurm_step_id", "SLURM_STEP_ID"},
                                               {"slurm_restart_count", "SLURM_RESTART_COUNT"},
                                               {"slurm_node_list", "SLURM_JOB_NODELIST"},
                                               {"slurm_array_job_id", "SLURM_ARRAY_JOB_ID"},
                                               {"slurm_array_task_id", "SLURM_ARRAY_TASK_ID"}};
    char host[256] = "", start[32];
    struct tm parts;
    gethostname(host, sizeof host - 1);
    strftime(start, sizeof start, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&provenance->start, &parts));
    bool good = put_text(group, "start_time", start) && put_text(group, "host", host) &&
                put_text(group, "device_detail", provenance->device->detail) &&
                put_text(group, "libraries", provenance->libraries);
    for (int k = 0; k < COUNT_OF(slurm_ids); k++) {
        const char *id = getenv(slurm_ids[k][1]);
        good = good && (!id || put_text(group, slurm_ids[k][0], id));
    }
    return good;
}

bool provenance_write(Arena *arena, hid_t file, const Provenance *provenance) {
    const Inputs *inputs = provenance->inputs;
    const Value **paths = NEW_ARRAY(arena, const Value *, inputs->count);
    for (int k = 0; k < inputs->count; k++)
        paths[k] = input_of(inputs->infos[k])->origin->paths;
    SCOPED hid_t group = put_group(file, "provenance");
    bool good = put_text(group, "config", provenance->config->text) &&
                put_text(group, "resolved_config", config_resolved_text(arena, provenance->config, paths)) &&
                put_text(group, "command", provenance->command) &&
                put_text(group, "version", PPIPE_VERSION) &&
                put_text(group, "device", provenance->device->name) &&
                put_text(group, "decode", decode_text(inputs->infos, inputs->count)) &&
                put_integer(group, "ranks", provenance->ranks) &&
                put_integer(group, "threads", provenance->threads) &&
                put_integer(group, "resumed", provenance->resumed) && write_surroundings(group, provenance);
    SCOPED hid_t files = put_group(group, "inputs");
    for (int k = 0; k < inputs->count; k++)
        good = good && write_files(arena, files, provenance, k);
    return good;
}
