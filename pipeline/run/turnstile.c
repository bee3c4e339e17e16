#include "pipeline/run/turnstile.h"

#include <sched.h>

static const int64_t BROKEN = INT64_MAX / 2;

void turnstile_init(Turnstile *turnstile) {
    *turnstile = (Turnstile){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
}

bool turnstile_wait(Turnstile *turnstile, int64_t number) {
    // A turn usually comes within microseconds, sooner than a sleeping thread would wake.
    for (int tries = 0; tries < 1000 && atomic_load(&turnstile->next) < number; tries++)
        sched_yield();
    if (atomic_load(&turnstile->next) < number) {
        pthread_mutex_lock(&turnstile->lock);
        atomic_fetch_add(&turnstile->sleepers, 1);
        while (atomic_load(&turnstile->next) < number)
            pthread_cond_wait(&turnstile->changed, &turnstile->lock);
        atomic_fetch_sub(&turnstile->sleepers, 1);
        pthread_mutex_unlock(&turnstile->lock);
    }
    return atomic_load(&turnstile->next) == number;
}

static void wake(Turnstile *turnstile) {
    if (!atomic_load(&turnstile->sleepers))
        return;
    pthread_mutex_lock(&turnstile->lock);
    pthread_cond_broadcast(&turnstile->changed);
    pthread_mutex_unlock(&turnstile->lock);
}

void turnstile_pass(Turnstile *turnstile) {
    atomic_fetch_add(&turnstile->next, 1);
    wake(turnstile);
}

void turnstile_break(Turnstile *turnstile) {
    atomic_store(&turnstile->next, BROKEN);
    wake(turnstile);
}
