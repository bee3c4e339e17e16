// `ppipe init`: a starter config for a file's largest arrays. Each is opened as `run` would, so that the
// config works.
#include <ctype.h>

#include "base/os.h"
#include "pipeline/cli/candidates.h"
#include "pipeline/cli/commands.h"
#include "pipeline/config/yaml_tree.h"

enum { MOST_INPUTS = 24, MOST_TRIED = 200, MOST_NAMED = 4, MOST_FAILURES = 12 };

typedef struct {
    Arena *arena;
    const char *path;
    Candidates found;
    Table names;
    int n_inputs;
    bool has_anchor; // for the file's path
    Text inputs, stages, left_out;
} Starter;

// For a config's value, where $ starts a variable.
static const char *quoted(Arena *arena, const char *raw) {
    Text doubled = {0}, text = {0};
    yaml_escape_variables(&doubled, raw);
    text_append_quoted(&text, text_string(&doubled));
    const char *result = arena_text(arena, text.data, text.length);
    text_free(&doubled);
    text_free(&text);
    return result;
}

static bool is_taken(const Starter *starter, const char *name) {
    return table_get(&starter->names, name, strlen(name)) != NULL;
}

// Takes the names of the input's stages too.
static const char *take_name(Starter *starter, const Candidate *candidate) {
    static const char *const endings[] = {"", "_max", "_min", "_histogram", "_front"};
    Arena *arena = starter->arena;
    char *stem =
        arena_format(arena, "%.40s", candidate->field ? candidate->field : path_name(candidate->dataset));
    for (char *at = stem; *at; at++)
        *at = (char)(isalnum((unsigned char)*at) ? *at : '_');
    stem = is_valid_name(stem) ? stem : arena_format(arena, "x_%s", stem);
    for (int number = 1;; number++) {
        const char *name = number == 1 ? stem : arena_format(arena, "%s_%d", stem, number);
        bool is_free = true;
        for (int k = 0; k < COUNT_OF(endings); k++)
            is_free &= !is_taken(starter, phrase("%s%s", name, endings[k]).text);
        for (int k = 0; is_free && k < COUNT_OF(endings); k++)
            table_put(arena, &starter->names, phrase("%s%s", name, endings[k]).text,
                      strlen(name) + strlen(endings[k]), starter);
        if (is_free)
            return name;
    }
}

static const char *number_text(Arena *arena, double number) {
    return arena_format(arena, "%s", scalar_text(scalar_real(number), TYPE_F64).text);
}

static void add_stages(Starter *starter, const char *name, const RadarCodes *codes, const Shape *shape) {
    Arena *arena = starter->arena;
    const char *input =
        codes ? arena_format(arena, "%s * %s %c %s", number_text(arena, codes->gain), name,
                             codes->offset < 0 ? '-' : '+', number_text(arena, fabs(codes->offset)))
              : name;
    text_format(&starter->stages, "  %s_max: {op: max, input: %s}\n", name, input);
    if (shape_count(shape) > 1)
        text_format(&starter->stages,
                    "  %s_min: {op: min, input: %s}\n  %s_histogram: {op: histogram, input: %s, bins: 64}\n",
                    name, input, name, input);
    if (shape->rank == 2 && shape->extent[1] >= 2 && shape->extent[1] <= 12 &&
        shape->extent[0] > shape->extent[1])
        text_format(&starter->stages, "  # %s_front: {op: skyline, input: %s, sense: min}\n", name, input);
}

static Status open_alone(Arena *arena, const char *keys, Inputs *inputs) {
    Config *config = NEW(arena, Config);
    TRY(config_parse(arena, "init",
                     arena_format(arena, "inputs: {x: {%s}}\nstages: {s: {op: max, input: x}}", keys), NULL,
                     0, config));
    TRY(inputs_open(config, NULL, INT64_MAX, NEW(arena, Notes), inputs));
    EACH (store, inputs->catalog.stores)
        if ((*store)->lacked_filter)
            return FAIL(STATUS_INPUT, "%s %s", (*store)->name, (*store)->lacked_filter);
    return STATUS_OK;
}

static const char *file_text(const Starter *starter, const Candidate *candidate) {
    Text text = {0};
    EACH (path, candidate->files)
        text_format(&text, "%s%s", text.length ? ", " : "", quoted(starter->arena, *path));
    const char *result =
        text.length ? arena_format(starter->arena, "[%s]", text.data) : quoted(starter->arena, starter->path);
    text_free(&text);
    return result;
}

static const char *other_keys(Arena *arena, const Candidate *candidate) {
    const char *keys = arena_format(arena, "dataset: %s", quoted(arena, candidate->dataset));
    const RadarCodes *codes = candidate->codes;
    if (candidate->field)
        keys = arena_format(arena, "%s, field: %s", keys, quoted(arena, candidate->field));
    for (int k = 0; codes && k < codes->n_markers; k++)
        keys = arena_format(arena, "%s, %s%s%s", keys, k ? "" : "missing: [",
                            number_text(arena, codes->markers[k]), k + 1 == codes->n_markers ? "]" : "");
    return keys;
}

static void add_hint(Starter *starter, const Candidate *candidate, ElemType type) {
    if (candidate->codes)
        text_format(&starter->inputs, "  # ODIM radar codes: the stages apply their gain and offset%s.\n",
                    candidate->codes->n_markers ? ", and `missing` holds nodata and undetect" : "");
    if (candidate->files.count && !type_is_float(type))
        text_format(&starter->inputs,
                    "  # A detector's frames. If it marks the gaps between its modules, add `missing: %s`.\n",
                    type_is_signed_integer(type) ? "[-1, -2]" : scalar_text(type_highest(type), type).text);
}

static void try_candidate(Starter *starter, const Candidate *candidate) {
    Arena *arena = starter->arena;
    const char *file = file_text(starter, candidate), *keys = other_keys(arena, candidate);
    Inputs inputs = {0};
    if (open_alone(arena, arena_format(arena, "file: %s, %s", file, keys), &inputs) == STATUS_OK) {
        const InputInfo *info = inputs.infos[0];
        const char *name = take_name(starter, candidate);
        if (!candidate->files.count)
            file = starter->has_anchor ? "*file" : arena_format(arena, "&file %s", file);
        starter->has_anchor |= !candidate->files.count;
        add_hint(starter, candidate, info->type);
        text_format(&starter->inputs, "  %s: {file: %s, %s}   # %s %s%s%s\n", name, file, keys,
                    type_name(info->type), shape_text(&info->shape).text, info->units ? " in " : "",
                    info->units ? quoted(arena, info->units) : "");
        add_stages(starter, name, candidate->codes, &info->shape);
        starter->n_inputs++;
    } else {
        PUSH(arena, starter->found.failures, arena_format(arena, "%s", failure_text()));
    }
    inputs_close(&inputs);
}

// A line for each reason. `n_untried` candidates were too small to get a place.
static void list_left_out(Starter *starter, int n_untried) {
    Text *text = &starter->left_out;
    const Candidates *found = &starter->found;
    for (int k = 0; k < min64(found->failures.count, MOST_FAILURES); k++)
        text_format(text, "# left out: %s\n", quoted(starter->arena, found->failures.items[k]));
    if (found->failures.count > MOST_FAILURES)
        text_format(text, "# left out: %s more that cannot be read\n",
                    count_text(found->failures.count - MOST_FAILURES).text);
    EACH (omission, found->omissions) {
        text_format(text, "# left out: %s:", omission->reason);
        for (int k = 0; k < min64(omission->names.count, MOST_NAMED); k++)
            text_format(text, "%s %s", k ? "," : "", quoted(starter->arena, omission->names.items[k]));
        if (omission->names.count > MOST_NAMED)
            text_format(text, " and %s more", count_text(omission->names.count - MOST_NAMED).text);
        text_format(text, "\n");
    }
    if (n_untried)
        text_format(text, "# left out: %s smaller arrays\n", count_text(n_untried).text);
    if (found->is_cut)
        text_format(text, "# left out: the rest of the file, which has too many datasets to look at\n");
}

static Status fail_with_nothing(const Starter *starter) {
    const Candidates *found = &starter->found;
    if (found->failures.count)
        return FAIL(STATUS_INPUT, "%s has no dataset that can be read: %s", starter->path,
                    found->failures.items[0]);
    failure_set("%s has no dataset of numbers", starter->path);
    EACH (omission, found->omissions)
        failure_set("%s%s %s", failure_text(), omission == found->omissions.items ? "; left out:" : ";",
                    omission->reason);
    return STATUS_INPUT;
}

static Status print_config(Starter *starter) {
    int tried = 0, count = starter->found.candidates.count;
    for (; tried < min64(count, MOST_TRIED) && starter->n_inputs < MOST_INPUTS; tried++)
        try_candidate(starter, &starter->found.candidates.items[tried]);
    if (starter->n_inputs == 0)
        return fail_with_nothing(starter);
    list_left_out(starter, count - tried);
    const char *name = path_name(starter->path), *dot = strrchr(name, '.');
    printf(
        "# Save this as job.yaml. Then: ppipe check job.yaml; ppipe run job.yaml; ppipe show on the output.\n"
        "# `file` may also be a glob or a list. `ppipe --help` lists the stages, and `ppipe help OP` their "
        "keys.\n"
        "inputs:\n%s%s",
        text_string(&starter->inputs), text_string(&starter->left_out));
    printf("\nstages:\n%s\noutput: %s\n", text_string(&starter->stages),
           quoted(starter->arena, arena_format(starter->arena, "%.*s_results.h5",
                                               (int)min64(200, dot ? dot - name : 200), name)));
    return STATUS_OK;
}

static Status init(const Arguments *arguments) {
    Starter starter = {.arena = arguments->arena, .path = path_absolute(arguments->arena, arguments->path)};
    TRY(candidates_find(starter.arena, starter.path, &starter.found));
    Status status = print_config(&starter);
    text_free(&starter.inputs);
    text_free(&starter.stages);
    text_free(&starter.left_out);
    return status;
}

const Command command_init = {
    "init",
    "FILE.h5",
    "an HDF5 file",
    "print a starter config for a file's datasets",
    "Prints a working config for the largest numeric datasets and fields of an HDF5 or netCDF-4 file:\n"
    "    ppipe init data.h5 > job.yaml",
    0,
    init,
};
