#include "pipeline/cli/watchdog.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "pipeline/h5/activity.h"

enum { TICKS_PER_SECOND = 10 };

// How long a job may take to answer a request to stop. Ticks, unlike a clock, pause with a suspended job.
static const int patience_ticks[] = {[PHASE_PREPARING] = TICKS_PER_SECOND,
                                     [PHASE_WORKING] = 60 * TICKS_PER_SECOND,
                                     [PHASE_SAVING] = INT32_MAX};
// In processor time, so that a slow file system does not count.
static const double BRIEF_CALL_SECONDS = 3;

static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGABRT};
static struct sigaction earlier_actions[COUNT_OF(crashes)];

// Uses neither stdio nor the heap, which a crash may have left locked.
static _Noreturn void end_with(Status status, const char *path, const char *words) {
    char line[2 * H5_ACTIVITY_PATH_BYTES] = "ppipe: ", *end = line + strlen(line);
    for (; *path; path++)
        *end++ = (char)((uint8_t)*path < ' ' || *path == 0x7F ? '?' : *path);
    end = stpcpy(end, words);
    ssize_t written = write(STDERR_FILENO, line, (size_t)(end - line));
    (void)written;
    _exit(status);
}

void watchdog_end_interrupted(void) {
    end_with(STATUS_INTERRUPTED, "", "interrupted\n");
}

static bool is_inside_libhdf5(void) {
    void *frames[64];
    Dl_info library;
    for (int k = backtrace(frames, COUNT_OF(frames)); k--;)
        if (dladdr(frames[k], &library) && library.dli_fname && strstr(library.dli_fname, "/libhdf5"))
            return true;
    return false;
}

static void take_crash(int number) {
    if (*h5_current_file() && (h5_is_in_brief_call() || is_inside_libhdf5()))
        end_with(STATUS_INPUT, h5_current_file(),
                 ": libhdf5 crashed on this file, which is probably damaged\n");
    // The crash is ppipe's own, so it takes its usual course.
    for (int k = 0; k < COUNT_OF(crashes); k++)
        sigaction(crashes[k], &earlier_actions[k], NULL);
    raise(number);
}

static void catch_crashes(void) {
    static char spare_stack[128 * 1024]; // links that form a loop can overflow the real one
    stack_t stack;
    void *frame;
    backtrace(&frame, 1); // the first call loads a library, which a handler must not
    if (sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = spare_stack, .ss_size = sizeof spare_stack}, NULL);
    for (int k = 0; k < COUNT_OF(crashes); k++)
        sigaction(crashes[k], &(struct sigaction){.sa_handler = take_crash, .sa_flags = SA_ONSTACK},
                  &earlier_actions[k]);
}

static void *watch(void *context) {
    const JobControl *control = context;
    char path[H5_ACTIVITY_PATH_BYTES];
    for (int waited_ticks = 0;; usleep(1000000 / TICKS_PER_SECOND)) {
        if (h5_brief_call_seconds(path) > BRIEF_CALL_SECONDS)
            end_with(STATUS_INPUT, path,
                     ": libhdf5 loops for ever on this file, which is probably damaged\n");
        JobPhase phase = control->phase;
        waited_ticks = control_request(control) && phase != PHASE_SAVING ? waited_ticks + 1 : 0;
        if (waited_ticks > patience_ticks[phase])
            watchdog_end_interrupted();
    }
    return NULL;
}

// A system that refuses the thread leaves the job unwatched, and otherwise as it is.
void watchdog_start(const JobControl *control) {
    pthread_t thread;
    catch_crashes();
    if (pthread_create(&thread, NULL, watch, (void *)control) == 0)
        pthread_detach(thread);
}
