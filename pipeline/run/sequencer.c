#include "pipeline/run/sequencer.h"

#include <sched.h>

static const int64_t BROKEN = INT64_MAX / 2;

void sequencer_init(Sequencer *sequencer) {
    *sequencer = (Sequencer){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
}

bool sequencer_wait(Sequencer *sequencer, int64_t number) {
    // A ticket is usually called within microseconds, sooner than a sleeping thread would wake.
    for (int tries = 0; tries < 1000 && atomic_load(&sequencer->next) < number; tries++)
        sched_yield();
    if (atomic_load(&sequencer->next) < number) {
        pthread_mutex_lock(&sequencer->lock);
        atomic_fetch_add(&sequencer->sleepers, 1);
        while (atomic_load(&sequencer->next) < number)
            pthread_cond_wait(&sequencer->changed, &sequencer->lock);
        atomic_fetch_sub(&sequencer->sleepers, 1);
        pthread_mutex_unlock(&sequencer->lock);
    }
    return atomic_load(&sequencer->next) == number;
}

static void wake(Sequencer *sequencer) {
    if (!atomic_load(&sequencer->sleepers))
        return;
    pthread_mutex_lock(&sequencer->lock);
    pthread_cond_broadcast(&sequencer->changed);
    pthread_mutex_unlock(&sequencer->lock);
}

void sequencer_pass(Sequencer *sequencer) {
    atomic_fetch_add(&sequencer->next, 1);
    wake(sequencer);
}

void sequencer_break(Sequencer *sequencer) {
    atomic_store(&sequencer->next, BROKEN);
    wake(sequencer);
}
