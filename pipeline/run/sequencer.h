// Lets tiles through one at a time, in the order of their ticket numbers.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/portable.h"

typedef struct {
    _Atomic int64_t next;
    atomic_int sleepers;
    pthread_mutex_t lock;
    pthread_cond_t changed;
} Sequencer;

void sequencer_init(Sequencer *sequencer);
// False if the sequencer was broken instead.
bool sequencer_wait(Sequencer *sequencer, int64_t number);
void sequencer_pass(Sequencer *sequencer);
// Releases all who wait, now or later.
void sequencer_break(Sequencer *sequencer);
