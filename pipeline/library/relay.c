#include "pipeline/library/relay.h"

#include <errno.h>
#include <fenv.h>
#include <locale.h>
#include <signal.h>

static const long TICK_NS = 50000000;

typedef struct {
    Status (*work)(Job *job, void *context);
    void *context;
    pthread_mutex_t lock; // guards what follows
    pthread_cond_t ended;
    Text notes; // that wait, each with its NUL
    int64_t done_bytes, total_bytes;
    bool has_ended;
    Status status;
    char failure[FAILURE_TEXT_BYTES];
} Relay;

static void keep_note(void *context, const char *text) {
    Relay *relay = context;
    pthread_mutex_lock(&relay->lock);
    text_append(&relay->notes, text, strlen(text) + 1);
    pthread_mutex_unlock(&relay->lock);
}

static void keep_progress(void *context, int64_t done_bytes, int64_t total_bytes) {
    Relay *relay = context;
    pthread_mutex_lock(&relay->lock);
    relay->done_bytes = done_bytes;
    relay->total_bytes = total_bytes;
    pthread_mutex_unlock(&relay->lock);
}

static void show_progress(void *context, int64_t done_bytes, int64_t total_bytes) {
    ppipe_job *request = context;
    if (request->on_progress)
        ppipe_job_stop(request, request->on_progress(request->progress_context, done_bytes, total_bytes));
}

// The threads that the job starts inherit this. A write beyond a file-size limit then fails, and does not
// kill.
static void block_signals(void) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    sigset_t blocked;
    sigfillset(&blocked);
    for (int k = 0; k < COUNT_OF(faults); k++)
        sigdelset(&blocked, faults[k]);
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
}

static void *work_apart(void *context) {
    Relay *relay = context;
    Job job = {.notes = {keep_note, relay}, .progress = {keep_progress, relay}};
    block_signals();
    fesetenv(FE_DFL_ENV);
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    uselocale(plain);
    Status status = relay->work(&job, relay->context);
    uselocale(LC_GLOBAL_LOCALE);
    if (plain)
        freelocale(plain);
    pthread_mutex_lock(&relay->lock);
    relay->status = status;
    snprintf(relay->failure, sizeof relay->failure, "%s", failure_text());
    relay->has_ended = true;
    pthread_cond_signal(&relay->ended);
    pthread_mutex_unlock(&relay->lock);
    return NULL;
}

// Waits for a tick, and passes on what has come. False once the work has ended.
static bool pass_on(Relay *relay, ppipe_job *request, bool shows_progress) {
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += (until.tv_nsec + TICK_NS) / 1000000000;
    until.tv_nsec = (until.tv_nsec + TICK_NS) % 1000000000;
    pthread_mutex_lock(&relay->lock);
    while (!relay->has_ended && pthread_cond_timedwait(&relay->ended, &relay->lock, &until) != ETIMEDOUT) {
    }
    Text notes = relay->notes;
    relay->notes = (Text){0};
    int64_t done_bytes = relay->done_bytes, total_bytes = relay->total_bytes;
    bool has_ended = relay->has_ended;
    pthread_mutex_unlock(&relay->lock);
    for (size_t at = 0; request->on_note && at < notes.length; at += strlen(notes.data + at) + 1)
        request->on_note(request->note_context, notes.data + at);
    text_free(&notes);
    if (shows_progress && (!has_ended || relay->status == STATUS_OK))
        show_progress(request, has_ended ? total_bytes : done_bytes, total_bytes);
    return !has_ended;
}

// Expressions nest deeply, so the stack is as large as a main thread's usually is.
static int start_thread(pthread_t *thread, Relay *relay) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 * MIB);
    int error = pthread_create(thread, &attributes, work_apart, relay);
    pthread_attr_destroy(&attributes);
    return error;
}

Status relay_run(ppipe_job *request, bool shows_progress, Status (*work)(Job *job, void *context),
                 void *context) {
    if (request->process)
        return work(
            &(Job){.notes = {request->on_note, request->note_context}, .progress = {show_progress, request}},
            context);
    Relay relay = {work, context, PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&relay.ended, &attributes);
    pthread_condattr_destroy(&attributes);
    if (shows_progress)
        show_progress(request, 0, 0);
    pthread_t thread;
    int error = start_thread(&thread, &relay);
    while (!error && pass_on(&relay, request, shows_progress)) {
    }
    if (!error)
        pthread_join(thread, NULL);
    pthread_cond_destroy(&relay.ended);
    return error ? FAIL(STATUS_RESOURCE, "cannot start a thread: %s", strerror(error))
                 : FAIL(relay.status, "%s", relay.failure);
}
