// `ppipe init`: a starter config for a file's largest arrays. Each is opened as `run` would, so that the
// config works.
#include <assert.h>
#include <ctype.h>

#include "base/os.h"
#include "pipeline/cli/commands.h"
#include "pipeline/cli/starter.h"
#include "pipeline/config/yaml_tree.h"
#include "pipeline/read/files.h"

enum { MOST_ARRAYS = 24, MOST_MAIN = 3, MOST_TRIED = 200, MOST_NAMED = 4, MOST_FAILURES = 12 };
// Each array that is offered opens every file, so there are fewer for a long series.
enum { MOST_OPENINGS = 10000 };

// The value of `file`.
typedef struct {
    const char *text, *anchor;
    bool has_anchor;
} Files;

typedef struct {
    const char *name, *objective; // the latter is its last column of floats
    int n_objectives;
} OfferedTable;

typedef struct {
    Arena *arena;
    Texts paths;
    const char *path; // the first, which the candidates come from
    Files first, all;
    Candidates found;
    Table names, tables;
    int n_arrays;
    int64_t most_weight;
    bool has_time;
    Text inputs, stages, suggestions, left_out;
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

static const char *quoted_list(Arena *arena, Texts texts) {
    Text text = {0};
    EACH (each, texts)
        text_format(&text, "%s%s", text.length ? ", " : "", quoted(arena, *each));
    const char *result = arena_format(arena, "[%s]", text_string(&text));
    text_free(&text);
    return result;
}

static Status expand(Arena *arena, const char *path, Texts *paths) {
    Value *matches;
    TRY(files_expand(arena, &(Config){.folder = "."}, value_new(arena, VALUE_TEXT, (Location){"init"}, path),
                     NULL, &matches));
    EACH (match, matches->entries)
        PUSH(arena, *paths, match->value->text);
    return STATUS_OK;
}

// A glob from what the names start and end with, if it matches just those files. Otherwise a list.
// Numbered files need not come in the glob's order, since a shell puts 10 before 9.
static const char *files_text(Arena *arena, Texts paths) {
    const char *first = paths.items[0];
    size_t length = strlen(first), start = length, end = length;
    EACH (path, paths) {
        size_t own = strlen(*path), k = 0;
        while (k < start && (*path)[k] == first[k])
            k++;
        start = k;
        for (k = 0; k < end && k < own && (*path)[own - 1 - k] == first[length - 1 - k];)
            k++;
        end = k;
    }
    end = end < length - start ? end : length - start;
    while (start && isdigit((unsigned char)first[start - 1]))
        start--;
    while (end && isdigit((unsigned char)first[length - end]))
        end--;
    const char *glob = arena_format(arena, "%.*s*%s", (int)start, first, first + length - end);
    Texts matches = {0};
    Table given = {0};
    bool are_numbered = true;
    EACH (path, paths) {
        table_put(arena, &given, *path, strlen(*path), &given);
        are_numbered &= start + strspn(*path + start, "0123456789._-") + end >= strlen(*path);
    }
    bool is_same = expand(arena, glob, &matches) == STATUS_OK && matches.count == paths.count;
    EACH (match, matches)
        is_same = is_same && (are_numbered ? table_get(&given, *match, strlen(*match)) != NULL
                                           : strcmp(*match, paths.items[match - matches.items]) == 0);
    return is_same ? quoted(arena, glob) : quoted_list(arena, paths);
}

// A name from the last part of a path that has one beside its wildcards.
static const char *stem_of(Arena *arena, const char *path, bool is_glob) {
    char *stem = arena_format(arena, "%.40s", path_name(path));
    if (is_glob) {
        size_t length = strcspn(stem, "*[");
        while (length && stem[length - 1] == '_')
            length--;
        stem[length] = '\0';
    }
    return *stem                       ? stem
           : strrchr(path, '/') > path ? stem_of(arena, path_folder(arena, path), is_glob)
                                       : "data";
}

// Takes the names of its stages too.
static const char *take_name(Starter *starter, const char *wanted) {
    Arena *arena = starter->arena;
    char *stem = arena_format(arena, "%.40s", wanted);
    for (char *at = stem; *at; at++)
        *at = (char)(isalnum((unsigned char)*at) ? *at : '_');
    stem = is_valid_name(stem) ? stem : arena_format(arena, "x_%s", stem);
    for (int number = 1;; number++) {
        const char *name = number == 1 ? stem : arena_format(arena, "%s_%d", stem, number);
        bool is_free = true;
        for (const char *const *ending = stage_endings; *ending; ending++)
            is_free &= !table_get(&starter->names, phrase("%s%s", name, *ending).text,
                                  strlen(name) + strlen(*ending));
        for (const char *const *ending = stage_endings; is_free && *ending; ending++)
            table_put(arena, &starter->names, phrase("%s%s", name, *ending).text,
                      strlen(name) + strlen(*ending), starter);
        if (is_free)
            return name;
    }
}

// How a candidate is written as an input.
typedef struct {
    const Candidate *candidate;
    Files *files;
    bool lists_matches, is_stacked, skips_absent;
} Spelling;

static const char *keys_text(Arena *arena, const Spelling *spelling) {
    const Candidate *candidate = spelling->candidate;
    const RadarCodes *codes = candidate->codes;
    const char *keys = arena_format(
        arena, "dataset: %s%s%s",
        spelling->lists_matches ? quoted_list(arena, candidate->matches)
                                : quoted(arena, candidate->table ? candidate->table : candidate->dataset),
        spelling->is_stacked ? ", join: stack" : "", spelling->skips_absent ? ", skip-absent: true" : "");
    if (candidate->field && !candidate->table)
        keys = arena_format(arena, "%s, field: %s", keys, quoted(arena, candidate->field));
    for (int k = 0; codes && k < codes->n_markers; k++)
        keys = arena_format(arena, "%s, %s%s%s", keys, k ? "" : "missing: [",
                            scalar_text(scalar_real(codes->markers[k]), TYPE_F64).text,
                            k + 1 == codes->n_markers ? "]" : "");
    return keys;
}

// Closes what `inputs` held.
static Status open_alone(Arena *arena, const Spelling *spelling, Inputs *inputs) {
    Config *config = NEW(arena, Config);
    const char *member = spelling->candidate->member;
    inputs_close(inputs);
    TRY(config_parse(arena, "init",
                     arena_format(arena, "inputs: {x: {file: %s, %s}}\nstages: {s: {op: max, input: x%s%s}}",
                                  spelling->files->text, keys_text(arena, spelling), member ? "." : "",
                                  member ? member : ""),
                     NULL, 0, config));
    TRY(inputs_open(config, NULL, NULL, INT64_MAX, NEW(arena, Notes), inputs));
    EACH (store, inputs->catalog.stores)
        if ((*store)->lacked_filter)
            return FAIL(STATUS_INPUT, "%s %s", (*store)->name, (*store)->lacked_filter);
    return inputs->all.count ? STATUS_OK
                             : FAIL(STATUS_INPUT, "%s cannot be read", spelling->candidate->dataset);
}

// Finds a way to join the candidate, and leaves it open as the first of inputs->all.
static Status open_candidate(Starter *starter, Spelling *spelling, Inputs *inputs) {
    Arena *arena = starter->arena;
    const Candidate *candidate = spelling->candidate;
    const Shape *shape = &candidate->shape;
    bool is_frame = shape->rank == 0 || (shape->rank == 2 && is_image(shape->extent[0], shape->extent[1]));
    spelling->files = &starter->first;
    spelling->is_stacked = is_frame && candidate->matches.count;
    Status status = open_alone(arena, spelling, inputs);
    if (status != STATUS_OK && candidate->is_detector && candidate->matches.count) { // some links dangle
        spelling->lists_matches = true;
        status = open_alone(arena, spelling, inputs);
    }
    if (status != STATUS_OK || starter->paths.count == 1)
        return status;
    // Among fields in time, one without a time is the same in every file.
    int time = time_axis(inputs->all.items[0]);
    if (time < 0 && starter->has_time)
        return STATUS_OK;
    spelling->files = &starter->all;
    spelling->is_stacked = time > 0 || (time < 0 && is_frame);
    spelling->skips_absent = open_alone(arena, spelling, inputs) != STATUS_OK;
    if (spelling->skips_absent)
        TRY(open_alone(arena, spelling, inputs));
    // A first coordinate that starts again in each file, such as a latitude, is not what they continue.
    const GridAxis *first = input_grid_axis(inputs->all.items[0], 0);
    if (time >= 0 || spelling->is_stacked || shape->rank < 2 || !first || first->direction != ORDER_EQUAL)
        return STATUS_OK;
    spelling->is_stacked = true;
    if (open_alone(arena, spelling, inputs) == STATUS_OK)
        return STATUS_OK;
    spelling->is_stacked = false;
    return open_alone(arena, spelling, inputs);
}

static const char *description(Arena *arena, const InputInfo *info) {
    const char *text = arena_format(arena, "%s %s", type_name(info->type), shape_text(&info->shape).text);
    bool has_names = info->shape.rank;
    for (int a = 0; a < info->shape.rank; a++)
        has_names &= info->axis_names[a] && is_valid_name(info->axis_names[a]);
    for (int a = 0; has_names && a < info->shape.rank; a++)
        text = arena_format(arena, "%s%s%s", text, a ? ", " : " along ", info->axis_names[a]);
    return info->units ? arena_format(arena, "%s in %s", text, quoted(arena, info->units)) : text;
}

static void add_input(Starter *starter, const char *name, Files *files, const char *keys,
                      const char *comment) {
    const char *file = files->has_anchor ? arena_format(starter->arena, "*%s", files->anchor)
                                         : arena_format(starter->arena, "&%s %s", files->anchor, files->text);
    text_format(&starter->inputs, "  %s: {file: %s, %s}   # %s\n", name, file, keys, comment);
    files->has_anchor = true;
}

static void offer_member(Starter *starter, Offer *offer, const Spelling *spelling) {
    Arena *arena = starter->arena;
    const Candidate *candidate = offer->candidate;
    const char *keys = keys_text(arena, spelling),
               *key = arena_format(arena, "%s %s", spelling->files->anchor, keys);
    OfferedTable *table = table_get(&starter->tables, key, strlen(key));
    if (!table) {
        table_put(arena, &starter->tables, key, strlen(key), table = NEW(arena, OfferedTable));
        table->name = take_name(starter, stem_of(arena, candidate->table, candidate->matches.count));
        add_input(starter, table->name, spelling->files, keys, "a table");
    }
    offer->name = take_name(starter, candidate->member);
    offer->array = arena_format(arena, "%s.%s", table->name, candidate->member);
    text_format(&starter->stages, "  # %s is %s\n", offer->array, description(arena, &offer->input->info));
    starter_stages(arena, offer, &starter->stages);
    if (offer->input->info.shape.rank != 1 || !type_is_float(offer->input->info.type))
        return;
    if (++table->n_objectives == 2)
        starter_table_stages(table->name, table->objective, offer->array, &starter->suggestions);
    table->objective = offer->array;
}

static void offer_array(Starter *starter, Offer *offer, const Spelling *spelling) {
    Arena *arena = starter->arena;
    const Candidate *candidate = offer->candidate;
    offer->name = offer->array =
        take_name(starter, candidate->field ? candidate->field
                                            : stem_of(arena, candidate->dataset, candidate->matches.count));
    starter_hints(offer, &starter->inputs);
    add_input(starter, offer->name, spelling->files,
              arena_format(arena, "%s%s", keys_text(arena, spelling), starter_keys(arena, offer)),
              description(arena, &offer->input->info));
    starter_stages(arena, offer, &starter->stages);
}

static void try_candidate(Starter *starter, Candidate *candidate) {
    Arena *arena = starter->arena;
    Spelling spelling = {candidate};
    Inputs inputs = {0};
    candidate->is_offered = open_candidate(starter, &spelling, &inputs) == STATUS_OK;
    if (candidate->is_offered) {
        starter->most_weight = max64(starter->most_weight, candidate->weight);
        Offer offer = {candidate, inputs.all.items[0],
                       .is_main = starter->n_arrays++ < MOST_MAIN &&
                                  candidate->weight >= starter->most_weight / 100};
        starter->has_time |= time_axis(offer.input) >= 0;
        (candidate->table ? offer_member : offer_array)(starter, &offer, &spelling);
    } else if (!candidate->matches.count) { // a glob's matches are tried one by one
        PUSH(arena, starter->found.failures, arena_format(arena, "%s", failure_text()));
    }
    inputs_close(&inputs);
}

// Returns how many were too small to get a place.
static int try_candidates(Starter *starter) {
    int n_tried = 0, n_untried = 0,
        most_arrays = (int)clamp64(MOST_OPENINGS / starter->paths.count, 1, MOST_ARRAYS);
    EACH (each, starter->found.candidates) {
        Candidate *candidate = *each;
        if (candidate->series && candidate->series->is_offered)
            continue;
        if (candidate->is_label && starter->n_arrays)
            candidates_leave_out(&starter->found, candidate->dataset, "coordinates and their bounds");
        else if (n_tried++ < MOST_TRIED && starter->n_arrays < most_arrays)
            try_candidate(starter, candidate);
        else
            n_untried += !candidate->matches.count;
    }
    return n_untried;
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

static const char *output_name(const Starter *starter) {
    const char *name = path_name(starter->path), *dot = strrchr(name, '.');
    return starter->paths.count > 1 ? "results.h5"
                                    : arena_format(starter->arena, "%.*s_results.h5",
                                                   (int)min64(200, dot ? dot - name : 200), name);
}

static Status print_config(Starter *starter) {
    int n_untried = try_candidates(starter);
    if (starter->n_arrays == 0)
        return fail_with_nothing(starter);
    list_left_out(starter, n_untried);
    printf(
        "# Save this as job.yaml. Then: ppipe check job.yaml; ppipe run job.yaml; ppipe show on the output.\n"
        "# `file` may also be a glob or a list. `ppipe --help` lists the stages, and `ppipe help OP` their "
        "keys.\n"
        "inputs:\n%s%s",
        text_string(&starter->inputs), text_string(&starter->left_out));
    printf("\nstages:\n%s%s\noutput: %s\n", text_string(&starter->stages), text_string(&starter->suggestions),
           quoted(starter->arena, output_name(starter)));
    return STATUS_OK;
}

static Status init(const Arguments *arguments) {
    Arena *arena = arguments->arena;
    Starter starter = {.arena = arena};
    EACH (operand, arguments->operands)
        TRY(expand(arena, *operand, &starter.paths));
    assert(starter.paths.items); // an operand is required, and one that matches nothing fails
    starter.path = starter.paths.items[0];
    starter.first = (Files){quoted(arena, starter.path), "file"};
    starter.all = (Files){starter.paths.count > 1 ? files_text(arena, starter.paths) : NULL, "files"};
    TRY(candidates_find(starter.arena, starter.path, &starter.found));
    Status status = print_config(&starter);
    text_free(&starter.inputs);
    text_free(&starter.stages);
    text_free(&starter.suggestions);
    text_free(&starter.left_out);
    return status;
}

const Command command_init = {
    "init",
    "FILE.h5...",
    "an HDF5 file",
    "print a starter config for a file's datasets",
    "Prints a working config for the largest numeric datasets and tables of an HDF5 or netCDF-4 file.\n"
    "Several files are joined:\n"
    "    ppipe init data.h5 > job.yaml\n"
    "    ppipe init tas_*.nc > job.yaml",
    0,
    init,
    .takes_many = true,
};
