// Describes a job: its config, its settings and its arrays.
#include "pipeline/library/request.h"

#include <stdlib.h>

#include "stages/expr/syntax.h"

_Static_assert((int)PPIPE_INT8 == TYPE_I8 && (int)PPIPE_UINT8 == TYPE_U8 && (int)PPIPE_FLOAT64 == TYPE_F64 &&
                   (int)PPIPE_MAX_RANK == MAX_RANK,
               "arrays are described alike");
_Static_assert((int)PPIPE_ERROR_CONFIG == STATUS_CONFIG && (int)PPIPE_ERROR_RESOURCE == STATUS_RESOURCE &&
                   (int)PPIPE_INTERRUPTED == STATUS_INTERRUPTED && (int)PPIPE_STOP_NOW == STOP_NOW,
               "statuses and requests have the same numbers");

const char *ppipe_version(void) {
    return PPIPE_VERSION;
}

const char *ppipe_error(void) {
    return failure_text();
}

void ppipe_own_hdf5(void) {
    h5_take_over();
}

static const char *kept(Arena *arena, const char *text) {
    return text ? arena_text(arena, text, strlen(text)) : NULL;
}

static ppipe_job *job_new(const char *path, const char *text) {
    ppipe_job *job = must_realloc(NULL, sizeof *job);
    *job = (ppipe_job){.control = &job->own_control};
    job->path = kept(&job->arena, path);
    job->text = kept(&job->arena, text);
    return job;
}

ppipe_job *ppipe_job_from_file(const char *path) {
    return job_new(path, NULL);
}

ppipe_job *ppipe_job_from_text(const char *yaml) {
    return job_new(NULL, yaml);
}

void ppipe_job_free(ppipe_job *job) {
    if (!job)
        return;
    free(job->plan);
    text_free(&job->output);
    arena_free(&job->arena);
    free(job);
}

void job_add_override(ppipe_job *job, Override override) {
    Arena *arena = &job->arena;
    PUSH(arena, job->overrides,
         (Override){kept(arena, override.origin), kept(arena, override.path), kept(arena, override.text),
                    override.is_yaml});
}

void job_give_process(ppipe_job *job, const Process *process) {
    job->process = arena_copy(&job->arena, process, sizeof *process);
    job->control = process->control;
}

void ppipe_job_set(ppipe_job *job, const char *path, const char *yaml) {
    job_add_override(job, (Override){path, path, yaml, true});
}

void ppipe_job_set_output(ppipe_job *job, const char *path) {
    job_add_override(job, (Override){"output", "output", path, false});
}

void ppipe_job_set_force(ppipe_job *job, bool force) {
    job->force = force;
}

void ppipe_job_on_note(ppipe_job *job, void (*callback)(void *context, const char *text), void *context) {
    job->on_note = callback;
    job->note_context = context;
}

void ppipe_job_on_progress(ppipe_job *job,
                           ppipe_stop (*callback)(void *context, int64_t done_bytes, int64_t total_bytes),
                           void *context) {
    job->on_progress = callback;
    job->progress_context = context;
}

void ppipe_job_stop(ppipe_job *job, ppipe_stop how) {
    if (how != PPIPE_CONTINUE)
        control_ask(job->control, how == PPIPE_STOP_AND_SAVE ? STOP_AND_SAVE : STOP_NOW);
}

const char *ppipe_job_output(const ppipe_job *job) {
    return job->output.length ? text_string(&job->output) : NULL;
}

#define REFUSE(array, format, ...)                                                                           \
    FAIL(PPIPE_ERROR_CONFIG, "the array %s%s%s " format, (array)->name, (array)->member ? "." : "",          \
         (array)->member ? (array)->member : "", __VA_ARGS__)

static void set_strides(const Shape *shape, int64_t element_bytes, const int64_t *given, int64_t *strides) {
    if (given)
        memcpy(strides, given, (size_t)shape->rank * sizeof *strides);
    else if (shape_count(shape))
        shape_strides(shape, element_bytes, strides);
}

// For an array that has its name and shape.
static ppipe_status set_elements(MemoryArray *array, ppipe_type type, const int64_t *strides,
                                 const void *first) {
    if ((unsigned)type >= TYPE_COUNT)
        return REFUSE(array, "needs a type of numbers, not %d", (int)type);
    array->type = (ElemType)type;
    if (size_mul(shape_count(&array->shape), type_size(array->type)) == INT64_MAX)
        return REFUSE(array, "is impossibly large: %s", shape_text(&array->shape).text);
    if (!first && shape_count(&array->shape))
        return REFUSE(array, "has shape %s, but a null pointer", shape_text(&array->shape).text);
    array->data = first;
    set_strides(&array->shape, type_size(array->type), strides, array->stride);
    return PPIPE_OK;
}

static ppipe_status set_name(ppipe_job *job, const char *name, MemoryArray *array) {
    const char *dot = strchr(name, '.');
    array->name = arena_text(&job->arena, name, strcspn(name, "."));
    array->member = dot ? kept(&job->arena, dot + 1) : NULL;
    if (!is_valid_name(array->name) || (dot && (!dot[1] || strchr(dot, '/'))))
        return FAIL(PPIPE_ERROR_CONFIG,
                    "\"%.200s\" cannot name an array: use letters, digits and _, as in x or runs.mass", name);
    EACH (each, job->arrays) {
        const MemoryArray *other = &(*each)->memory;
        if (strcmp(other->name, array->name) == 0 &&
            (!other->member || !array->member || strcmp(other->member, array->member) == 0))
            return REFUSE(array, "%s", "has a name that is taken");
    }
    return PPIPE_OK;
}

ppipe_status ppipe_job_add_array(ppipe_job *job, const char *name, ppipe_type type, int rank,
                                 const int64_t *shape, const int64_t *strides, const void *first,
                                 ppipe_array **array) {
    Arena *arena = &job->arena;
    MemoryArray memory = {.shape.rank = rank};
    ppipe_status status = set_name(job, name, &memory);
    if (status != PPIPE_OK)
        return status;
    if (rank < 0 || rank > MAX_RANK)
        return REFUSE(&memory, "may have 0 to %d axes, not %d", MAX_RANK, rank);
    for (int a = 0; a < rank; a++)
        if ((memory.shape.extent[a] = shape[a]) < 0)
            return REFUSE(&memory, "has a negative length along axis %d", a);
    if ((status = set_elements(&memory, type, strides, first)) != PPIPE_OK)
        return status;
    ppipe_array *added = arena_copy(arena, &(ppipe_array){memory, arena}, sizeof *added);
    if (job->arrays.count)
        job->arrays.items[job->arrays.count - 1]->memory.next = &added->memory;
    PUSH(arena, job->arrays, added);
    if (array)
        *array = added;
    return PPIPE_OK;
}

void ppipe_array_set_mask(ppipe_array *array, const int64_t *strides, const void *first) {
    array->memory.mask = first;
    set_strides(&array->memory.shape, 1, strides, array->memory.mask_stride);
}

static void set_meaning(Arena *arena, MemoryArray *array, const char *units, const char *calendar) {
    array->units = units && *units ? kept(arena, units) : NULL;
    array->calendar = array->units ? kept(arena, calendar) : NULL;
}

void ppipe_array_set_units(ppipe_array *array, const char *units, const char *calendar) {
    set_meaning(array->arena, &array->memory, units, calendar);
}

ppipe_status ppipe_array_name_axis(ppipe_array *array, int axis, const char *name) {
    MemoryArray *memory = &array->memory;
    if (axis < 0 || axis >= memory->shape.rank)
        return REFUSE(memory, "has no axis %d", axis);
    for (int a = 0; a < memory->shape.rank; a++)
        if (!*name || (a != axis && memory->axis_names[a] && strcmp(memory->axis_names[a], name) == 0))
            return REFUSE(memory, "needs a name of its own for axis %d, not \"%.200s\"", axis, name);
    memory->axis_names[axis] = kept(array->arena, name);
    return PPIPE_OK;
}

ppipe_status ppipe_array_set_coordinate(ppipe_array *array, int axis, ppipe_type type, const void *values,
                                        const char *units, const char *calendar) {
    MemoryArray *memory = &array->memory;
    if (axis < 0 || axis >= memory->shape.rank || !memory->axis_names[axis])
        return REFUSE(memory, "has no axis %d with a name", axis);
    MemoryArray coordinate = {memory->name, memory->axis_names[axis],
                              .shape = {1, {memory->shape.extent[axis]}}};
    ppipe_status status = set_elements(&coordinate, type, NULL, values);
    set_meaning(array->arena, &coordinate, units, calendar);
    if (status == PPIPE_OK)
        memory->coordinates[axis] = arena_copy(array->arena, &coordinate, sizeof coordinate);
    return status;
}
