#include "pipeline/h5/activity.h"

#include <pthread.h>
#include <stdio.h>
#include <time.h>

static _Thread_local char current_file[H5_ACTIVITY_PATH_BYTES];
static _Thread_local bool is_in_brief_call;

// One is enough, since libhdf5 is used by one thread at a time.
static struct {
    pthread_mutex_t lock;
    const char *path; // NULL between calls
    clockid_t clock;  // of the calling thread
    double start;
} brief_call = {PTHREAD_MUTEX_INITIALIZER};

void h5_set_current_file(const char *path) {
    snprintf(current_file, sizeof current_file, "%s", path);
}

const char *h5_current_file(void) {
    return current_file;
}

bool h5_is_in_brief_call(void) {
    return is_in_brief_call;
}

static double seconds_on(clockid_t clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

bool h5_begin_brief_call(hid_t id) {
    if (is_in_brief_call)
        return false;
    H5Fget_name(id, current_file, sizeof current_file);
    pthread_mutex_lock(&brief_call.lock);
    brief_call.path = current_file;
    pthread_getcpuclockid(pthread_self(), &brief_call.clock);
    brief_call.start = seconds_on(brief_call.clock);
    pthread_mutex_unlock(&brief_call.lock);
    return is_in_brief_call = true;
}

void h5_end_brief_call(const bool *is_outermost) {
    if (!*is_outermost)
        return;
    pthread_mutex_lock(&brief_call.lock);
    brief_call.path = NULL;
    pthread_mutex_unlock(&brief_call.lock);
    is_in_brief_call = false;
}

double h5_brief_call_seconds(char path[H5_ACTIVITY_PATH_BYTES]) {
    pthread_mutex_lock(&brief_call.lock);
    double seconds = brief_call.path ? seconds_on(brief_call.clock) - brief_call.start : 0;
    snprintf(path, H5_ACTIVITY_PATH_BYTES, "%s", brief_call.path ? brief_call.path : "");
    pthread_mutex_unlock(&brief_call.lock);
    return seconds;
}
