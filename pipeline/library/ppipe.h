// libppipe runs ppipe's jobs inside a program. library.md in the manual has an example.
//
// The library prints nothing, and changes no signal handler, limit or environment variable. A failure is a
// status, with a message in ppipe_error(). The one exception: if the system refuses the few bytes that
// describe a job, it calls abort().
//
// Any number of threads may each use a job or a result of their own. Text is UTF-8. All that is passed in is
// copied, except the elements of arrays. A pointer may be NULL only where that is said.
#ifndef PPIPE_H
#define PPIPE_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct ppipe_job ppipe_job;
typedef struct ppipe_array ppipe_array;
typedef struct ppipe_result ppipe_result;

// The command's exit codes.
typedef enum {
    PPIPE_OK = 0,
    PPIPE_ERROR_CONFIG = 2, // also a wrong argument
    PPIPE_ERROR_INPUT = 3,
    PPIPE_ERROR_OUTPUT = 4,
    PPIPE_ERROR_RESOURCE = 5,
    PPIPE_INTERRUPTED = 75
} ppipe_status;

typedef enum {
    PPIPE_INT8,
    PPIPE_INT16,
    PPIPE_INT32,
    PPIPE_INT64,
    PPIPE_UINT8,
    PPIPE_UINT16,
    PPIPE_UINT32,
    PPIPE_UINT64,
    PPIPE_FLOAT32,
    PPIPE_FLOAT64,
    PPIPE_TEXT, // only in results; an element is a const char *
    PPIPE_GROUP // likewise; it has no elements
} ppipe_type;

enum { PPIPE_MAX_RANK = 32 };

const char *ppipe_version(void);
// The message of the call that has just failed, until this thread's next call.
const char *ppipe_error(void);
// For a program that makes no other use of this libhdf5, before any job. libhdf5 then skips its clean-up at
// exit, which can crash after a failed write, and no plugin takes part in writing results.
void ppipe_own_hdf5(void);

// ---- Describing a job

// The config is read and checked by each ppipe_job_check and ppipe_job_run. Relative paths in a file start at
// its folder, and all others at the working directory. The path "-" is standard input.
ppipe_job *ppipe_job_from_file(const char *path);
ppipe_job *ppipe_job_from_text(const char *yaml);
// Also frees its arrays, but not their elements. `job` may be NULL.
void ppipe_job_free(ppipe_job *job);

// Sets one value of the config, as --set does: ("run.device", "cpu"), ("stages.spectrum.range", "[0, 10]").
void ppipe_job_set(ppipe_job *job, const char *path, const char *yaml);
// Names the result file, as -o does: `path` is not YAML, and has no variables.
void ppipe_job_set_output(ppipe_job *job, const char *path);
// As --force.
void ppipe_job_set_force(ppipe_job *job, bool force);

// ---- Arrays in memory
//
// They are read in place, so their elements, masks and coordinates must stay as they are while the job is
// checked or run. Elements have the machine's byte order, and need no alignment. Strides are in bytes, and
// may be zero or negative; NULL stands for C order. A job with such an array saves no checkpoints.

// Adds an input. With names such as "runs.mass" and "runs.radius", arrays are the members of a table. The
// config may give the input `select`, `slice`, `dims` and `missing`. `array` may be NULL.
ppipe_status ppipe_job_add_array(ppipe_job *job, const char *name, ppipe_type type, int rank,
                                 const int64_t *shape, const int64_t *strides, const void *first,
                                 ppipe_array **array);
// A byte for each element, which is nonzero if that element is missing.
void ppipe_array_set_mask(ppipe_array *array, const int64_t *strides, const void *first);
// As netCDF's attributes. `calendar` may be NULL.
void ppipe_array_set_units(ppipe_array *array, const char *units, const char *calendar);
ppipe_status ppipe_array_name_axis(ppipe_array *array, int axis, const char *name);
// For an axis that has a name: a value for each position, one after another. `units` and `calendar` may be
// NULL.
ppipe_status ppipe_array_set_coordinate(ppipe_array *array, int axis, ppipe_type type, const void *values,
                                        const char *units, const char *calendar);

// ---- Running a job

typedef enum {
    PPIPE_CONTINUE,
    PPIPE_STOP_AND_SAVE, // with a checkpoint, if the job has an output and reads only files
    PPIPE_STOP_NOW
} ppipe_stop;

// Callbacks come on the thread that called ppipe_job_check or ppipe_job_run. Of that job's functions they may
// call only ppipe_job_stop. NULL turns one off.
//
// A note tells of something doubtful that does not stop the job.
void ppipe_job_on_note(ppipe_job *job, void (*callback)(void *context, const char *text), void *context);
// Called as a run starts, every 50 ms, and when it has succeeded. Both counts are 0 until the job is planned.
void ppipe_job_on_progress(ppipe_job *job,
                           ppipe_stop (*callback)(void *context, int64_t done_bytes, int64_t total_bytes),
                           void *context);
// Asks the run that is under way, or else the next, to end with PPIPE_INTERRUPTED. It opens its inputs first,
// and succeeds if it is already writing its result. Safe on any thread, and in a signal handler.
void ppipe_job_stop(ppipe_job *job, ppipe_stop how);

// As `ppipe check`. *plan lasts until the job is checked again or freed. `plan` may be NULL.
ppipe_status ppipe_job_check(ppipe_job *job, const char **plan);
// As `ppipe run`, as often as you like. *result is for the caller to close, and NULL after a failure.
// `result` may be NULL if the job has an output. Without an output the result is in a file in $TMPDIR, which
// has no name once this returns.
ppipe_status ppipe_job_run(ppipe_job *job, ppipe_result **result);
// The result file that the last check or run named, until the next; or NULL.
const char *ppipe_job_output(const ppipe_job *job);

// ---- Results
//
// A result is a result file, read on demand. A path names a group or a dataset in it, or after an @ an
// attribute: "results/peak/value", "results/peak@n_used", "timings/wall". Text that these functions give
// lasts until the result is closed. Only a result of over 256 KiB keeps a descriptor open.

ppipe_status ppipe_result_open(const char *path, ppipe_result **result);
// `result` may be NULL.
void ppipe_result_close(ppipe_result *result);

// What is under a path: a group's members in order, then the attributes as "@name", then NULL.
ppipe_status ppipe_result_list(ppipe_result *result, const char *path, const char *const **names);
ppipe_status ppipe_result_describe(ppipe_result *result, const char *path, ppipe_type *type, int *rank,
                                   int64_t shape[PPIPE_MAX_RANK]);
// The path of the dataset that labels an axis of another, or NULL. *has_values is false if that one only
// names the axis.
ppipe_status ppipe_result_scale(ppipe_result *result, const char *path, int axis, const char **scale,
                                bool *has_values);
// Reads a box of elements in C order: with `start` and `count` NULL all of them, as it must be for text and
// attributes. Fails unless they have that type, and take `size_bytes`.
ppipe_status ppipe_result_read(ppipe_result *result, const char *path, const int64_t *start,
                               const int64_t *count, ppipe_type type, void *elements, int64_t size_bytes);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
