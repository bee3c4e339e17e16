#include <stdlib.h>
#include <unistd.h>

#include "base/os.h"
#include "pipeline/cli/changes.h"
#include "pipeline/cli/commands.h"
#include "pipeline/cli/compare.h"
#include "pipeline/cli/progress_bar.h"
#include "pipeline/cli/signals.h"
#include "pipeline/h5/activity.h"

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

static Status compare_with_fresh(const Arguments *arguments, hid_t stored, const Job *job) {
    SCOPED hid_t fresh = H5I_INVALID_HID;
    Status status = h5_open(job->output_path, &fresh);
    unlink(job->output_path);
    job->control->phase = PHASE_PREPARING; // nothing is left to tidy
    h5_set_current_file(arguments->path);
    if (status == STATUS_OK)
        status = compare_results(arguments->arena, stored, fresh);
    if (status != STATUS_OK)
        return FAIL(status, "%s: %s", arguments->path, failure_text());
    if (!arguments->is_quiet)
        print_safely(stdout, "%s: the results are the same, bit for bit\n", arguments->path);
    return STATUS_OK;
}

static Status verify(const Arguments *arguments) {
    SCOPED hid_t stored = H5I_INVALID_HID;
    Config config;
    TRY(stored_open(arguments->path, &stored));
    TRY(load_config(arguments, stored, &config));
    ProgressBar bar = {0};
    Job job = {.arena = arguments->arena,
               .config = &config,
               .command = arguments->text,
               .never_resumes = true,
               .notes = {arguments->is_quiet ? NULL : progress_bar_note, &bar},
               .progress = {arguments->is_quiet ? NULL : progress_bar_update, &bar},
               .control = &signals_control,
               .start = arguments->start};
    Status status = job_run(&job);
    progress_bar_clear(&bar);
    job_close(&job);
    if (!is_first_rank())
        return status;
    if (status == STATUS_OK)
        status = compare_with_fresh(arguments, stored, &job);
    if (status == STATUS_OK && arguments->is_quiet)
        return status;
    // Even with -q, these notes explain a failure.
    const char *failure = arena_format(arguments->arena, "%s", failure_text());
    changes_note(arguments->arena, stored, arguments->path, &(Notes){.show = print_note});
    return FAIL(status, "%s", failure);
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
