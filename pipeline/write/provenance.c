#include "pipeline/write/provenance.h"

#include <stdlib.h>
#include <unistd.h>

#include "pipeline/config/yaml_tree.h"
#include "pipeline/write/objects.h"

bool timings_write(hid_t file, const Timings *timings, const Graph *graph) {
    SCOPED hid_t group = put_group(file, "timings");
#define REAL(name) put_real(group, #name, timings->name)
#define INTEGER(name) put_integer(group, #name, timings->name)
    bool good = REAL(wall) && REAL(startup) && REAL(stream) && REAL(read) && REAL(decode) && REAL(upload) &&
                REAL(compute) && REAL(download) && REAL(write) && INTEGER(passes) && INTEGER(bytes_read) &&
                INTEGER(bytes_decoded);
    SCOPED hid_t stages = put_group(group, "stages");
    EACH (stage, graph->stages)
        good = good && ((*stage)->is_helper || put_real(stages, (*stage)->name, (*stage)->busy_seconds));
    return good;
}

const char *library_versions(Arena *arena) {
    char codecs[256];
    return arena_format(arena, "GPU: %s\nHDF5: %s\nlibyaml: %s\ndecoders: %s",
                        gpu_toolkit() ? gpu_toolkit() : "none (built without CUDA)", h5_version().text,
                        yaml_library_version(), filters_built_in(codecs, sizeof codecs));
}

static bool write_files(Arena *arena, hid_t parent, const char *name, const InputOrigin *origin) {
    SCOPED hid_t group = put_group(parent, name);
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
           put_array(group, "first_row", TYPE_I64, &shape, rows);
}

static bool write_surroundings(Arena *arena, hid_t group, const Provenance *provenance) {
    static const char *const slurm_ids[][2] = {{"slurm_job_id", "SLURM_JOB_ID"},
                                               {"slurm_step_id", "SLURM_STEP_ID"},
                                               {"slurm_array_job_id", "SLURM_ARRAY_JOB_ID"},
                                               {"slurm_array_task_id", "SLURM_ARRAY_TASK_ID"}};
    char host[256] = "", start[32];
    struct tm parts;
    gethostname(host, sizeof host - 1);
    strftime(start, sizeof start, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&provenance->start, &parts));
    bool good = put_text(group, "start_time", start) && put_text(group, "host", host) &&
                put_text(group, "device_detail", provenance->device->detail) &&
                put_text(group, "libraries", library_versions(arena));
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
        paths[k] = inputs->origins[k].paths;
    SCOPED hid_t group = put_group(file, "provenance");
    bool good = put_text(group, "config", provenance->config->text) &&
                put_text(group, "resolved_config", config_resolved_text(arena, provenance->config, paths)) &&
                put_text(group, "command", provenance->command) &&
                put_text(group, "version", PPIPE_VERSION) &&
                put_text(group, "device", provenance->device->name) && put_integer(group, "ranks", 1) &&
                put_integer(group, "threads", provenance->threads) && put_integer(group, "resumed", 0) &&
                write_surroundings(arena, group, provenance);
    SCOPED hid_t files = put_group(group, "inputs");
    for (int k = 0; k < inputs->count; k++)
        good = good && write_files(arena, files, inputs->infos[k].name, &inputs->origins[k]);
    return good;
}
