#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os.h"
#include "pipeline/cli/commands.h"
#include "pipeline/cli/compare.h"

// Beside the result, where a file of its size has fitted before and all ranks can reach it.
static const char *scratch_path(Arena *arena, const char *result) {
    const char *folder = path_folder(arena, result), *temporary = getenv("TMPDIR");
    if (access(folder, W_OK) != 0)
        folder = ranks.count > 1 ? "." : temporary && *temporary ? temporary : "/tmp";
    return arena_format(arena, "%s/.%.100s.verify-%ld.h5", folder, path_name(result),
                        ranks.count > 1 ? 0L : (long)getpid());
}

// The stored `run:` suited another machine, and cannot change the results.
static Status load_config(const Arguments *arguments, hid_t file, Config *config) {
    Arena *arena = arguments->arena;
    const char *text = h5_text_dataset(arena, file, "provenance/resolved_config");
    if (!text)
        return FAIL(STATUS_INPUT, "%s has no /provenance/resolved_config to run", arguments->path);
    VECTOR(Override) overrides = {0};
    PUSH(arena, overrides, (Override){"verify", "run", "{}", true});
    EACH (override, arguments->overrides)
        PUSH(arena, overrides, *override);
    PUSH(arena, overrides, (Override){"verify", "output", scratch_path(arena, arguments->path), false});
    return config_parse(arena, arena_format(arena, "%s:/provenance/resolved_config", arguments->path), text,
                        overrides.items, overrides.count, config);
}

static const char *how_it_changed(const char *path, int64_t size_bytes, int64_t modified_ns) {
    struct stat status;
    return stat(path, &status) != 0       ? "is gone"
           : status.st_size != size_bytes ? "has changed size"
           : status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec != modified_ns
               ? "has changed, by its time"
               : NULL;
}

static void note_changes_of_input(Arena *arena, hid_t input, Table *seen) {
    SCOPED_STORED Stored paths = stored_dataset(input, "path");
    SCOPED_STORED Stored sizes = stored_dataset(input, "size");
    SCOPED_STORED Stored times = stored_dataset(input, "mtime_ns");
    const char **names = stored_texts(arena, &paths);
    if (!names || !sizes.is_numeric || !times.is_numeric || !shape_equal(&sizes.shape, &paths.shape) ||
        !shape_equal(&times.shape, &paths.shape))
        return;
    Slabs size = {&sizes}, time = {&times};
    while (slabs_next(&size) && slabs_next(&time))
        for (int64_t k = 0; k < size.count; k++) {
            const char *path = names[size.first + k];
            const char *change = table_get(seen, path, strlen(path))
                                     ? NULL
                                     : how_it_changed(path, scalar_load(sizes.type, size.buffer, k).i,
                                                      scalar_load(times.type, time.buffer, k).i);
            table_put(arena, seen, path, strlen(path), seen);
            if (change)
                print_safely(stderr, "ppipe: note: the input %s %s\n", path, change);
        }
    free(size.buffer);
    free(time.buffer);
}

static void note_changed_inputs(Arena *arena, hid_t file) {
    SCOPED hid_t inputs = H5Gopen2(file, "provenance/inputs", H5P_DEFAULT);
    Names names = stored_members(arena, inputs);
    Table seen = {0};
    EACH (name, names) {
        SCOPED hid_t input = H5Gopen2(inputs, *name, H5P_DEFAULT);
        note_changes_of_input(arena, input, &seen);
    }
}

static Status compare_with_fresh(const Arguments *arguments, hid_t stored, const char *fresh_path,
                                 const char *inexact) {
    SCOPED hid_t fresh = H5I_INVALID_HID;
    Status status = h5_open(fresh_path, &fresh);
    unlink(fresh_path);
    if (status == STATUS_OK)
        status = compare_results(arguments->arena, stored, fresh);
    if (status != STATUS_OK)
        return FAIL(
            status, "%s: %s%s", arguments->path, failure_text(),
            status == STATUS_DIFFERENT && inexact
                ? phrase(" (the config uses %s, whose last bits may differ between devices)", inexact).text
                : "");
    if (!arguments->is_quiet)
        print_safely(stdout, "%s: the results are the same, bit for bit\n", arguments->path);
    return STATUS_OK;
}

static Status verify(const Arguments *arguments) {
    SCOPED hid_t stored = H5I_INVALID_HID;
    Config config;
    TRY(stored_open(arguments->path, &stored));
    TRY(load_config(arguments, stored, &config));
    Job job = job_of_arguments(arguments, &config);
    job.never_resumes = true;
    Status status = job_run(&job);
    const char *inexact = job.plan.graph.inexact_function;
    job_close(&job);
    if (!is_first_rank())
        return status;
    if (status == STATUS_OK)
        status = compare_with_fresh(arguments, stored, job.output_path, inexact);
    if (status != STATUS_OK || !arguments->is_quiet)
        note_changed_inputs(arguments->arena, stored);
    return status;
}

const Command command_verify = {
    "verify",
    "RESULT",
    "a result file",
    "run a result's config again, and compare",
    "Runs the config stored in a result file again, and compares /results bit for bit. Names the first\n"
    "difference (exit 1), and any input that has changed. If an input has moved, give --set "
    "inputs.NAME.file=PATH.",
    TAKES_SETTINGS,
    verify,
};
