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
    EACH (stage, graph->stages) {
        if (!stage_has_own_group(*stage))
            continue;
        double seconds = 0;
        for (const Stage *each = *stage; each; each = each->next_member)
            seconds += each->busy_seconds;
        good = good && put_real(stages, (*stage)->name, seconds);
    }
    return good;
}

// A bit for each side on which chunks of the input were decoded.
static int decode_sides(const InputInfo *info) {
    const Source *source = (const Source *)info->source;
    int sides = source ? source->was_decoded_on[0] | source->was_decoded_on[1] << 1 : 0;
    EACH (member, info->members)
        sides |= member->input ? decode_sides(member->input) : 0;
    return sides;
}

static const char *const decode_texts[] = {"none", "cpu", "gpu", "cpu and gpu"};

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

// For a table, that of the first member that is used. Those of the others differ only in their rows.
static const InputOrigin *origin_of(const InputInfo *info) {
    EACH (member, info->members)
        if (member->input)
            return input_of(member->input)->origin;
    return input_of(info)->origin;
}

static const int64_t *first_rows(Arena *arena, const InputOrigin *origin) {
    int64_t *rows = NEW_ARRAY(arena, int64_t, origin->files.count);
    for (int k = 0; k < origin->files.count; k++)
        rows[k] = origin->files.items[k].first_row;
    return rows;
}

static bool write_rows(Arena *arena, hid_t group, const InputInfo *info) {
    Shape shape = {1, {origin_of(info)->files.count}};
    const int64_t *rows = first_rows(arena, origin_of(info));
    bool good = put_array(group, "first_row", TYPE_I64, &shape, rows);
    EACH (member, info->members) {
        const int64_t *own = member->input ? first_rows(arena, origin_of(member->input)) : rows;
        if (memcmp(own, rows, (size_t)shape.extent[0] * sizeof *rows) != 0)
            good = good &&
                   put_array(group, arena_format(arena, "first_row_%s", member->name), TYPE_I64, &shape, own);
    }
    return good;
}

static bool write_files(Arena *arena, hid_t parent, const Config *config, const InputInfo *info) {
    const InputOrigin *origin = origin_of(info);
    SCOPED hid_t group = put_group(parent, info->name);
    int count = origin->files.count;
    Shape shape = {1, {count}};
    const char **paths = NEW_ARRAY(arena, const char *, count),
               **datasets = NEW_ARRAY(arena, const char *, count);
    int64_t *sizes = NEW_ARRAY(arena, int64_t, count), *times = NEW_ARRAY(arena, int64_t, count);
    for (int k = 0; k < count; k++) {
        const InputFile *file = &origin->files.items[k];
        paths[k] = file->path, datasets[k] = file->dataset, sizes[k] = file->size_bytes,
        times[k] = file->modified_ns;
    }
    return put_texts(group, "path", &shape, paths) &&
           (!origin->is_series || put_texts(group, "dataset", &shape, datasets)) &&
           put_array(group, "size", TYPE_I64, &shape, sizes) &&
           put_array(group, "mtime_ns", TYPE_I64, &shape, times) && write_rows(arena, group, info) &&
           put_text(group, "decode", decode_texts[decode_sides(info)]) &&
           write_escaped_paths(arena, group, &shape, paths) &&
           // An attribute may come from the first file alone.
           (origin_n_paths(origin) < value_count(origin->paths) ||
            write_globs(arena, group, config, value_get(input_of(info)->options, "file")));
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
                (!provenance->device_reason || put_text(group, "device_reason", provenance->device_reason)) &&
                put_text(group, "libraries", provenance->libraries);
    for (int k = 0; k < COUNT_OF(slurm_ids); k++) {
        const char *id = getenv(slurm_ids[k][1]);
        good = good && (!id || put_text(group, slurm_ids[k][0], id));
    }
    return good;
}

bool provenance_write(Arena *arena, hid_t file, const Provenance *provenance) {
    const Inputs *inputs = provenance->inputs;
    ResolvedInput *found = NEW_ARRAY(arena, ResolvedInput, inputs->count);
    int sides = 0;
    for (int k = 0; k < inputs->count; k++) {
        const InputOrigin *origin = origin_of(inputs->infos[k]);
        found[k] = (ResolvedInput){origin->paths, origin->is_series ? origin_matches(arena, origin) : NULL};
        sides |= decode_sides(inputs->infos[k]);
    }
    SCOPED hid_t group = put_group(file, "provenance");
    bool good =
        put_text(group, "config", provenance->config->text) &&
        put_text(group, "resolved_config", config_resolved_text(arena, provenance->config, found)) &&
        put_text(group, "command", provenance->command) && put_text(group, "version", PPIPE_VERSION) &&
        put_text(group, "device", provenance->device->name) &&
        put_text(group, "decode", decode_texts[sides]) && put_integer(group, "ranks", provenance->ranks) &&
        put_integer(group, "threads", provenance->threads) &&
        put_integer(group, "resumed", provenance->resumed) && write_surroundings(group, provenance);
    SCOPED hid_t files = put_group(group, "inputs");
    for (int k = 0; k < inputs->count; k++)
        good = good && write_files(arena, files, provenance->config, inputs->infos[k]);
    return good;
}
