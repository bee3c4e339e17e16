// Calls libppipe as scripts say. usage: ppipe-library ROUNDS SCRIPT...
//
// Each script has a thread, runs ROUNDS times, and writes SCRIPT.out. A line is a command and its arguments,
// with tabs between them; each answer is a line of JSON.
#include <dirent.h>
#include <fcntl.h>
#include <fenv.h>
#include <hdf5.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/table.h"
#include "base/text.h"
#include "base/types.h"
#include "pipeline/library/ppipe.h"

enum { MOST_WORDS = 80, BITSHUFFLE = 32008 };

typedef struct {
    const char *path;
    int64_t rounds;
    pthread_t thread, caller;
    FILE *out;
    ppipe_job *job;
    ppipe_array *array;
    ppipe_result *result;
    const char *memory; // a file, mapped read-only
    size_t memory_bytes;
    ppipe_stop stop; // what the progress callback answers,
    int64_t stop_at; // once this many bytes are done
} Script;

static void put_text(Script *script, const char *text) {
    Text quoted = {0};
    text_append_quoted(&quoted, text);
    fputs(text_string(&quoted), script->out);
    text_free(&quoted);
}

static void answer(Script *script, const char *kind, const char *text) {
    fprintf(script->out, "[\"%s\", ", kind);
    put_text(script, text);
    fputs("]\n", script->out);
}

static bool went_well(Script *script, ppipe_status status) {
    if (status != PPIPE_OK)
        answer(script, "error", phrase("%d %.250s", status, ppipe_error()).text);
    return status == PPIPE_OK;
}

static void take_note(void *context, const char *text) {
    Script *script = context;
    answer(script, pthread_equal(pthread_self(), script->caller) ? "note" : "note on another thread", text);
}

static ppipe_stop take_progress(void *context, int64_t done_bytes, int64_t total_bytes) {
    Script *script = context;
    fprintf(script->out, "[\"progress\", [%jd, %jd]]\n", (intmax_t)done_bytes, (intmax_t)total_bytes);
    return done_bytes >= script->stop_at ? script->stop : PPIPE_CONTINUE;
}

static int count_entries(const char *path) {
    DIR *folder = opendir(path);
    int count = 0;
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

// What a job must leave as it found it. A thread that has been joined may be listed a moment longer.
static void put_state(Script *script) {
    Text settings = {0};
    struct rlimit limit;
    struct sigaction action;
    sigset_t blocked;
    H5E_auto2_t report;
    usleep(20000);
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    for (char **variable = environ; *variable; variable++)
        text_format(&settings, "%s ", *variable);
    for (int k = 0; k < RLIM_NLIMITS && getrlimit(k, &limit) == 0; k++)
        text_format(&settings, "%ju ", (uintmax_t)limit.rlim_cur);
    for (int k = 1; k < SIGSYS && sigaction(k, NULL, &action) == 0; k++)
        text_format(&settings, "%jx %d ", (uintmax_t)(uintptr_t)action.sa_handler, sigismember(&blocked, k));
    H5Eget_auto2(H5E_DEFAULT, &report, NULL);
    text_format(&settings, "%d %d", report != NULL, fegetround());
    uint64_t hash = hash_bytes(settings.data, settings.length);
    text_free(&settings);
    struct mallinfo2 heap = mallinfo2();
    fprintf(
        script->out,
        "[\"state\", {\"settings\": %ju, \"threads\": %d, \"files\": %d, \"objects\": %zd, \"heap\": %zu}]\n",
        (uintmax_t)hash, count_entries("/proc/self/task"), count_entries("/proc/self/fd"),
        H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL), heap.uordblks + heap.hblkhd);
}

// A filter of the program's own, which treats its values as bitshuffle's does.
static herr_t add_values(hid_t creation, hid_t type, hid_t space) {
    unsigned values[8] = {0, 5, (unsigned)H5Tget_size(type)}, flags;
    size_t count = 5;
    (void)space;
    H5Pget_filter_by_id2(creation, BITSHUFFLE, &flags, &count, values + 3, 0, NULL, NULL);
    return H5Pmodify_filter(creation, BITSHUFFLE, flags, count + 3, values);
}

// NOLINTNEXTLINE(readability-non-const-parameter)
static size_t refuse_chunk(unsigned flags, size_t count, const unsigned *values, size_t size, size_t *room,
                           void **chunk) {
    (void)flags, (void)count, (void)values, (void)size, (void)room, (void)chunk;
    return 0;
}

static void put_filter(Script *script) {
    char name[32] = "";
    hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_filter(creation, BITSHUFFLE, 0, 0, NULL);
    H5Pget_filter2(creation, 0, NULL, NULL, NULL, sizeof name, name, NULL);
    H5Pclose(creation);
    answer(script, "filter", name);
}

// `box` is NULL, or the starts and then the counts.
static void put_item(Script *script, const char *path, const int64_t *box) {
    ppipe_type type;
    int rank;
    int64_t shape[PPIPE_MAX_RANK], count = 1;
    if (!went_well(script, ppipe_result_describe(script->result, path, &type, &rank, shape)) ||
        type == PPIPE_GROUP)
        return;
    for (int a = 0; a < rank; a++)
        count *= shape[a] = box ? box[rank + a] : shape[a];
    int64_t size = count * (type == PPIPE_TEXT ? (int64_t)sizeof(char *) : type_size((ElemType)type));
    void *data = malloc((size_t)size + 1);
    if (went_well(script,
                  ppipe_result_read(script->result, path, box, box ? box + rank : NULL, type, data, size))) {
        fprintf(script->out, "[\"item\", [\"%s\", %d, [", path, type);
        for (int a = 0; a < rank; a++) {
            const char *scale = NULL;
            bool has_values = false;
            went_well(script, ppipe_result_scale(script->result, path, a, &scale, &has_values));
            fprintf(script->out, "%s[%jd, \"%s\"]", a ? ", " : "", (intmax_t)shape[a],
                    has_values ? scale : "");
        }
        fputs(type == PPIPE_TEXT ? "], [" : "], [\"", script->out);
        for (int64_t k = 0; type == PPIPE_TEXT && k < count; k++) {
            fputs(k ? ", " : "", script->out);
            put_text(script, ((const char **)data)[k]);
        }
        for (int64_t k = 0; type != PPIPE_TEXT && k < size; k++)
            fprintf(script->out, "%02x", ((uint8_t *)data)[k]);
        fputs(type == PPIPE_TEXT ? "]]]\n" : "\"]]]\n", script->out);
    }
    free(data);
}

static void put_tree(Script *script, const char *path) {
    const char *const *names;
    put_item(script, path, NULL);
    if (went_well(script, ppipe_result_list(script->result, path, &names)))
        for (; *names; names++)
            put_tree(script, phrase("%s%s%s", path, **names == '@' ? "" : "/", *names).text);
}

static void end_job(Script *script) {
    ppipe_job_free(script->job);
    ppipe_result_close(script->result);
    script->job = NULL, script->result = NULL, script->stop = PPIPE_CONTINUE;
}

static void begin_job(Script *script, ppipe_job *job) {
    end_job(script);
    script->job = job;
    ppipe_job_on_note(job, take_note, script);
    ppipe_job_on_progress(job, take_progress, script);
}

static void map_file(Script *script, const char *path) {
    int fd = open(path, O_RDONLY);
    if (script->memory)
        munmap((void *)script->memory, script->memory_bytes);
    script->memory_bytes = (size_t)lseek(fd, 0, SEEK_END);
    script->memory = mmap(NULL, script->memory_bytes, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
}

// `number` has each word as a number. An address is an offset in the mapped file.
static void obey(Script *script, char *const *word, const int64_t *number) {
    ppipe_job *job = script->job;
    const char *plan;
#define IS(name) (strcmp(word[0], name) == 0)
    if (IS("file") || IS("text"))
        begin_job(script, IS("file") ? ppipe_job_from_file(word[1]) : ppipe_job_from_text(word[1]));
    else if (IS("end"))
        end_job(script);
    else if (IS("set"))
        ppipe_job_set(job, word[1], word[2]);
    else if (IS("output"))
        ppipe_job_set_output(job, word[1]);
    else if (IS("force"))
        ppipe_job_set_force(job, true);
    else if (IS("map") && word[1])
        map_file(script, word[1]);
    else if (IS("array")) // name, type, address, rank, the shape, and perhaps the strides
        went_well(script, ppipe_job_add_array(job, word[1], (ppipe_type)number[2], (int)number[4], number + 5,
                                              word[5 + number[4]] ? number + 5 + number[4] : NULL,
                                              script->memory + number[3], &script->array));
    else if (IS("mask")) // address, and perhaps the strides
        ppipe_array_set_mask(script->array, word[2] ? number + 2 : NULL, script->memory + number[1]);
    else if (IS("units"))
        ppipe_array_set_units(script->array, word[1], word[2]);
    else if (IS("axis"))
        went_well(script, ppipe_array_name_axis(script->array, (int)number[1], word[2]));
    else if (IS("coordinate")) // axis, type, address, units, calendar
        went_well(script, ppipe_array_set_coordinate(script->array, (int)number[1], (ppipe_type)number[2],
                                                     script->memory + number[3], word[4], word[5]));
    else if (IS("stop"))
        ppipe_job_stop(job, (ppipe_stop)number[1]);
    else if (IS("stop at"))
        script->stop = (ppipe_stop)number[1], script->stop_at = number[2];
    else if (IS("check") && went_well(script, ppipe_job_check(job, &plan)))
        answer(script, "plan", plan);
    else if (IS("run") || IS("open")) {
        ppipe_result_close(script->result);
        if (went_well(script, IS("run") ? ppipe_job_run(job, &script->result)
                                        : ppipe_result_open(word[1], &script->result)))
            answer(script, "done", job && ppipe_job_output(job) ? ppipe_job_output(job) : "");
    } else if (IS("tree") && script->result)
        put_tree(script, word[1]);
    else if (IS("box"))
        put_item(script, word[1], number + 2);
    else if (IS("read")) // type, size
        went_well(script, ppipe_result_read(script->result, word[1], NULL, NULL, (ppipe_type)number[2],
                                            &(int64_t){0}, number[3]));
    else if (IS("register")) // whether it is sound
        H5Zregister(&(H5Z_class2_t){H5Z_CLASS_T_VERS, BITSHUFFLE, 1, 1, "theirs", NULL,
                                    number[1] ? add_values : NULL, refuse_chunk});
    else if (IS("filter"))
        put_filter(script);
    else if (IS("own"))
        ppipe_own_hdf5();
    else if (IS("round up"))
        fesetround(FE_UPWARD);
    else if (IS("state"))
        put_state(script);
}

static void *follow(void *context) {
    Script *script = context;
    FILE *in = fopen(script->path, "r");
    script->out = fopen(phrase("%s.out", script->path).text, "w");
    script->caller = pthread_self();
    if (!in || !script->out)
        abort();
    for (int round = 0; round < script->rounds && fseek(in, 0, SEEK_SET) == 0; round++)
        for (char line[16384]; fgets(line, sizeof line, in);) {
            char *word[MOST_WORDS] = {0}, *rest;
            int64_t number[MOST_WORDS] = {0};
            for (int k = 0; k < MOST_WORDS - 1 && (word[k] = strtok_r(k ? NULL : line, "\t\n", &rest)); k++)
                number[k] = strtoll(word[k], NULL, 10);
            if (word[0])
                obey(script, word, number);
        }
    end_job(script);
    fclose(in);
    fclose(script->out);
    return NULL;
}

int main(int argc, char **argv) {
    static Script scripts[8];
    int count = (int)min64(argc - 2, COUNT_OF(scripts));
    for (int k = 0; k < count; k++) {
        scripts[k] = (Script){argv[k + 2], (int)strtol(argv[1], NULL, 10)};
        if (pthread_create(&scripts[k].thread, NULL, follow, &scripts[k]) != 0)
            abort();
    }
    for (int k = 0; k < count; k++)
        pthread_join(scripts[k].thread, NULL);
    return 0;
}
