#include <string.h>

#include "base/os.h"
#include "pipeline/cli/changes.h"
#include "pipeline/cli/commands.h"
#include "pipeline/cli/export.h"
#include "pipeline/cli/signals.h"
#include "pipeline/write/output.h"

static bool is_chosen(const Export *export, const char *name) {
    EACH (stage, export->stages)
        if (strcmp(stage->name, name) == 0)
            return true;
    return false;
}

static Status find_stages(const Arguments *arguments, ArraySource *source, Export *export) {
    SCOPED hid_t results = H5Gopen2(source->file, "results", H5P_DEFAULT);
    bool are_named = arguments->operands.count > 1;
    Names names = are_named ? (Names){arguments->operands.items + 1, arguments->operands.count - 1}
                            : stored_members(export->arena, results);
    EACH (name, names) {
        StageArrays stage;
        Status status = arrays_of_stage(source, *name, &stage);
        if (are_named && status != STATUS_OK) // otherwise it is something that a user has added
            return status;
        if (are_named && !stage.values.count)
            return FAIL(STATUS_INPUT, "%s: stage \"%s\" saved no values; see its key `save`", source->path,
                        *name);
        if (stage.values.count && !is_chosen(export, *name))
            PUSH(export->arena, export->stages, stage);
    }
    return export->stages.count
               ? STATUS_OK
               : FAIL(STATUS_INPUT, "%s: no stage saved any values; see the key `save`", source->path);
}

// 0.1.0 wrote no _FillValue, and a real element may equal the marker, so nothing is guessed.
static void note_unmarked(const Export *export, bool is_csv) {
    EACH (stage, export->stages)
        EACH (each, stage->values) {
            const Array *array = *each;
            Scalar marker = type_fill_value(array->stored.type, stage->fills_high);
            if (stage->may_have_gaps && !scalar_is_missing(marker) && scalar_is_missing(array->fill) &&
                !(is_csv && array->found_at) && array_has(array, marker, export->control))
                note(export->notes,
                     "%s has no _FillValue, so its elements of %s are exported as numbers, though they may "
                     "stand "
                     "for missing ones; run the job again with a `fill`",
                     array->path, scalar_text(marker, array->stored.type).text);
        }
}

static Status write_file(Export *export, bool is_csv, Output *output) {
    note_unmarked(export, is_csv);
    TRY(output_claim(output));
    TRY(output_create_empty(output, &export->path));
    TRY(is_csv ? csv_write(export) : netcdf_write(export));
    signals_control.phase = PHASE_SAVING;
    return output_replace(output);
}

static Status export_from(const Arguments *arguments, ArraySource *source, bool is_csv) {
    Arena *arena = arguments->arena;
    Notes notes = {.show = arguments->is_quiet ? NULL : print_note};
    Export export = {.arena = arena,
                     .target = arguments->output,
                     .command = arguments->text,
                     .config = h5_text_dataset(arena, source->file, "provenance/resolved_config"),
                     .notes = &notes,
                     .control = &signals_control};
    TRY(find_stages(arguments, source, &export));
    if (is_csv)
        TRY(csv_choose(&export, arguments->operands.count > 1));
    Names sources = changes_input_paths(arena, source->file);
    PUSH(arena, sources, source->path);
    PUSH(arena, sources, NULL);
    Output output;
    TRY(output_check(arena, export.target, false,
                     (OverwriteRules){.sources = sources.items, .force = arguments->force}, &output));
    output.notes = &notes;
    signals_control.phase = PHASE_WORKING;
    signals_catch_stops();
    Status status = write_file(&export, is_csv, &output);
    output_close(&output, false);
    return status;
}

static Status export_result(const Arguments *arguments) {
    const char *target = arguments->output;
    if (!target)
        return FAIL(STATUS_CONFIG, "ppipe export needs a file to write: -o FILE.csv or -o FILE.nc");
    if (!path_has_suffix(target, ".csv") && !path_has_suffix(target, ".nc"))
        return FAIL(STATUS_CONFIG, "%s: the name of an export must end in .csv or .nc", target);
    SCOPED hid_t file = H5I_INVALID_HID;
    TRY(stored_open(arguments->path, &file));
    ArraySource source = {arguments->arena, arguments->path, file, stored_config(arguments->arena, file)};
    Status status = export_from(arguments, &source, path_has_suffix(target, ".csv"));
    arrays_close(&source);
    return status;
}

const Command command_export = {
    "export",
    "RESULT [STAGE...]",
    "a result file",
    "write results as CSV or flat netCDF",
    "Writes the main results of those stages, or of all that fit, to the file that -o names: a table (.csv) "
    "of\n"
    "results that share their first axis, or flat netCDF-4 (.nc). STAGE.DATASET takes another of a stage's "
    "results.",
    TAKES_EXPORT,
    export_result,
    .takes_many = true,
};
