// Lets numbered tiles through one at a time, in order.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/portable.h"

typedef struct {
    _Atomic int64_t next;
    atomic_int sleepers;
    pthread_mutex_t lock;
    pthread_cond_t changed;
} Turnstile;

void turnstile_init(Turnstile *turnstile);
// False if the turnstile was broken instead.
bool turnstile_wait(Turnstile *turnstile, int64_t number);
void turnstile_pass(Turnstile *turnstile);
// Releases all who wait, now or later.
void turnstile_break(Turnstile *turnstile);
