#include "base/team.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>

#include "base/os.h"

typedef struct {
    void (*body)(void *context, int64_t item);
    void *context;
    int64_t count;
    _Atomic int64_t next;
} Loop;

static pthread_mutex_t one_loop = PTHREAD_MUTEX_INITIALIZER, lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_places = PTHREAD_COND_INITIALIZER, has_ended = PTHREAD_COND_INITIALIZER;
static Loop *current;
static int n_helpers;
static atomic_int open_places, n_busy; // changed under `lock`

static void work_on(Loop *loop) {
    for (int64_t item; (item = atomic_fetch_add(&loop->next, 1)) < loop->count;)
        loop->body(loop->context, item);
}

// The next loop, or the end of this one, usually comes sooner than a sleeping thread would wake.
static void linger(atomic_int *value, bool until_zero) {
    for (double until = now_seconds() + 1e-3;
         (atomic_load(value) == 0) != until_zero && now_seconds() < until;)
        sched_yield();
}

static void *help(void *unused) {
    for (;;) {
        linger(&open_places, false);
        pthread_mutex_lock(&lock);
        while (!open_places)
            pthread_cond_wait(&has_places, &lock);
        open_places--;
        n_busy++;
        Loop *loop = current;
        pthread_mutex_unlock(&lock);
        work_on(loop);
        pthread_mutex_lock(&lock);
        open_places = 0; // nothing is left to claim
        if (--n_busy == 0)
            pthread_cond_signal(&has_ended);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

// The child of a fork has no helpers, though they seem to wait, or to hold a lock.
static void forget_helpers(void) {
    pthread_mutex_init(&one_loop, NULL);
    pthread_mutex_init(&lock, NULL);
    pthread_cond_init(&has_places, NULL);
    pthread_cond_init(&has_ended, NULL);
    n_helpers = 0;
    open_places = 0;
    n_busy = 0;
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, forget_helpers);
}

void parallel_for(int threads, int64_t count, void (*body)(void *context, int64_t item), void *context) {
    Loop loop = {.body = body, .context = context, .count = count};
    int wanted = (int)(min64(threads, count) - 1);
    if (wanted < 1) {
        work_on(&loop);
        return;
    }
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&one_loop);
    pthread_mutex_lock(&lock);
    current = &loop;
    open_places = wanted;
    pthread_mutex_unlock(&lock);
    pthread_cond_broadcast(&has_places);
    for (pthread_t id; n_helpers < wanted && pthread_create(&id, NULL, help, NULL) == 0; n_helpers++)
        pthread_detach(id);
    work_on(&loop);
    pthread_mutex_lock(&lock);
    open_places = 0;
    pthread_mutex_unlock(&lock);
    linger(&n_busy, true);
    pthread_mutex_lock(&lock);
    while (n_busy)
        pthread_cond_wait(&has_ended, &lock);
    current = NULL;
    pthread_mutex_unlock(&lock);
    pthread_mutex_unlock(&one_loop);
}

typedef struct {
    Status (*body)(void *context, int64_t item);
    void *context;
    pthread_mutex_t lock; // guards what follows
    int64_t failed;
    Status status;
    char failure[FAILURE_TEXT_BYTES];
} Trial;

static void try_item(void *context, int64_t item) {
    Trial *trial = context;
    Status status = trial->body(trial->context, item);
    if (status == STATUS_OK)
        return;
    pthread_mutex_lock(&trial->lock);
    if (item < trial->failed) {
        trial->failed = item;
        trial->status = status;
        snprintf(trial->failure, sizeof trial->failure, "%s", failure_text());
    }
    pthread_mutex_unlock(&trial->lock);
}

Status parallel_try(int threads, int64_t count, Status (*body)(void *context, int64_t item), void *context) {
    Trial trial = {body, context, PTHREAD_MUTEX_INITIALIZER, count};
    parallel_for(threads, count, try_item, &trial);
    return trial.status == STATUS_OK ? STATUS_OK : FAIL(trial.status, "%s", trial.failure);
}
