// `ppipe init`: a starter config for a file's largest arrays. Each is opened as `run` would, so that the
// config works.
#include <ctype.h>
#include <stdlib.h>

#include "base/os.h"
#include "pipeline/cli/commands.h"
#include "pipeline/config/yaml_tree.h"
#include "pipeline/read/locate.h"

enum { MOST_INPUTS = 24, MOST_TRIED = 200, MOST_SEEN = 20000 };

typedef struct {
    const char *dataset, *field;
    int64_t weight; // for choosing: its elements, but less for what only labels others
    int order;
} Candidate;

typedef struct {
    Arena *arena;
    const char *path;
    VECTOR(Candidate) candidates;
    Table names;
    int n_inputs;
    Text inputs, stages, left_out;
} Starter;

static void add_fields(Starter *starter, Candidate candidate, hid_t type, int depth) {
    H5T_class_t kind = H5Tget_class(type);
    if (kind == H5T_INTEGER || kind == H5T_FLOAT || kind == H5T_ENUM || kind == H5T_BITFIELD) {
        candidate.order = starter->candidates.count;
        PUSH(starter->arena, starter->candidates, candidate);
    } else if (kind == H5T_ARRAY && depth < MAX_RANK) {
        SCOPED hid_t element = H5Tget_super(type);
        add_fields(starter, candidate, element, depth + 1);
    }
    for (int k = 0; kind == H5T_COMPOUND && depth < MAX_RANK && k < H5Tget_nmembers(type); k++) {
        SCOPED hid_t member = H5Tget_member_type(type, (unsigned)k);
        char *name = H5Tget_member_name(type, (unsigned)k);
        const char *field = arena_format(starter->arena, "%s%s%s", candidate.field ? candidate.field : "",
                                         candidate.field ? "." : "", name);
        H5free_memory(name);
        add_fields(starter, (Candidate){candidate.dataset, field, candidate.weight}, member, depth + 1);
    }
}

static bool add_dataset(void *context, const char *name, hid_t dataset) {
    Starter *starter = context;
    SCOPED hid_t type = H5Dget_type(dataset);
    SCOPED hid_t space = H5Dget_space(dataset);
    Shape shape;
    const char *role = h5_text_attribute(starter->arena, dataset, "CLASS");
    if (h5_shape(space, &shape) && !h5_is_bare_dimension(dataset))
        add_fields(starter,
                   (Candidate){arena_format(starter->arena, "%s", name), NULL,
                               role && strcmp(role, DIMENSION_SCALE_CLASS) == 0 ? 1 : shape_count(&shape)},
                   type, 0);
    return starter->candidates.count < MOST_SEEN;
}

static int heaviest_first(const void *a, const void *b) {
    const Candidate *x = a, *y = b;
    return x->weight != y->weight ? (x->weight < y->weight) - (x->weight > y->weight) : x->order - y->order;
}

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

static void add_stages(Starter *starter, const char *name, const InputInfo *info) {
    const Shape *shape = &info->shape;
    text_format(&starter->stages, "  %s_max: {op: max, input: %s}\n", name, name);
    if (shape_count(shape) > 1)
        text_format(&starter->stages,
                    "  %s_min: {op: min, input: %s}\n  %s_histogram: {op: histogram, input: %s, bins: 64}\n",
                    name, name, name, name);
    if (shape->rank == 2 && shape->extent[1] >= 2 && shape->extent[1] <= 12 &&
        shape->extent[0] > shape->extent[1])
        text_format(&starter->stages, "  # %s_front: {op: skyline, input: %s, sense: min}\n", name, name);
}

static Status open_alone(Arena *arena, const char *keys, Inputs *inputs) {
    Config *config = NEW(arena, Config);
    TRY(config_parse(arena, "init",
                     arena_format(arena, "inputs: {x: {%s}}\nstages: {s: {op: max, input: x}}", keys), NULL,
                     0, config));
    TRY(inputs_open(arena, config, NULL, NEW(arena, Notes), inputs));
    EACH (store, inputs->catalog.stores)
        if ((*store)->lacked_filter)
            return FAIL(STATUS_INPUT, "%s %s", (*store)->name, (*store)->lacked_filter);
    return STATUS_OK;
}

static void try_candidate(Starter *starter, const Candidate *candidate) {
    Arena *arena = starter->arena;
    const char *keys = arena_format(arena, "dataset: %s%s%s", quoted(arena, candidate->dataset),
                                    candidate->field ? ", field: " : "",
                                    candidate->field ? quoted(arena, candidate->field) : "");
    const char *file = quoted(arena, starter->path);
    Inputs inputs = {0};
    if (open_alone(arena, arena_format(arena, "file: %s, %s", file, keys), &inputs) == STATUS_OK) {
        const InputInfo *info = &inputs.infos[0];
        const char *name = take_name(starter, candidate);
        text_format(&starter->inputs, "  %s: {file: %s%s, %s}   # %s %s%s%s\n", name,
                    starter->n_inputs ? "*file" : "&file ", starter->n_inputs ? "" : file, keys,
                    type_name(info->type), shape_text(&info->shape).text, info->units ? " in " : "",
                    info->units ? quoted(arena, info->units) : "");
        add_stages(starter, name, info);
        starter->n_inputs++;
    } else {
        text_format(&starter->left_out, "# left out: %s\n", quoted(arena, failure_text()));
    }
    inputs_close(&inputs);
}

static Status print_config(Starter *starter) {
    int tried = 0, count = starter->candidates.count;
    if (count == 0)
        return FAIL(STATUS_INPUT, "%s has no dataset of numbers", starter->path);
    qsort(starter->candidates.items, (size_t)count, sizeof(Candidate), heaviest_first);
    for (; tried < min64(count, MOST_TRIED) && starter->n_inputs < MOST_INPUTS; tried++)
        try_candidate(starter, &starter->candidates.items[tried]);
    if (starter->n_inputs == 0)
        return FAIL(STATUS_INPUT, "%s has no dataset that can be read: %s", starter->path, failure_text());
    const char *name = path_name(starter->path), *dot = strrchr(name, '.');
    printf(
        "# Save this as job.yaml. Then: ppipe check job.yaml; ppipe run job.yaml; ppipe show on the output.\n"
        "# `file` may also be a glob or a list. `ppipe --help` lists the stages, and `ppipe help OP` their "
        "keys.\n"
        "inputs:\n%s%s",
        text_string(&starter->inputs), text_string(&starter->left_out));
    if (tried < count)
        printf("# left out: %s smaller arrays\n", count_text(count - tried).text);
    printf("\nstages:\n%s\noutput: %s\n", text_string(&starter->stages),
           quoted(starter->arena, arena_format(starter->arena, "%.*s_results.h5",
                                               (int)min64(200, dot ? dot - name : 200), name)));
    return STATUS_OK;
}

static Status init(const Arguments *arguments) {
    SCOPED hid_t file = H5I_INVALID_HID;
    TRY(h5_open(arguments->path, &file));
    Starter starter = {.arena = arguments->arena, .path = path_absolute(arguments->arena, arguments->path)};
    each_dataset(file, add_dataset, &starter);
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
