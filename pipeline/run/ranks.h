// The processes that share a run. Without a launcher there is one, and MPI is never started.
//
// A rank that fails simply returns its status up to ranks_agree. That raises an alarm, which ends
// whatever the other ranks wait for with STATUS_INTERRUPTED, so they come to ranks_agree as well.
// Waiting never keeps a core from a worker.
#pragma once

#include "base/stream.h"
#include "base/text.h"
#include "pipeline/run/launch.h"

typedef struct {
    int own, count;
    int own_on_node, on_node;
    int on_same_cpus;   // ranks with this one's affinity, itself included
    int64_t page_bytes; // the largest page of any rank; 1 for a single rank, which shares none
} Ranks;

extern Ranks ranks;

static inline bool is_first_rank(void) {
    return ranks.own == 0;
}

// Refuses several tasks that cannot reach each other. `ranks.own` is set even then.
MUST_USE Status ranks_start(Launch launch);
// Gives that refusal.
MUST_USE Status ranks_refuse(Launch launch);
void ranks_stop(void);
Phrase ranks_library(void);

// Every rank calls these in the same order, from its main thread.

// Gives all ranks the same status and message: those of the lowest rank that has failed. Once that
// is a failure, it stays the answer.
MUST_USE Status ranks_agree(Status status);
// Gives each rank every rank's `own`, in order.
MUST_USE Status ranks_gather(const void *own, int size_bytes, void *all);
MUST_USE Status ranks_max(int64_t *values, int count);
MUST_USE Status ranks_min(int64_t *value);
// As ranks_max, without agreeing first, for while workers run. All ranks must be sure to come, failed or not.
void ranks_vote(int64_t *values, int count);
// The same, asleep. A thread that spins looks busy to the kernel, which may then put two workers on one CPU.
void ranks_vote_beside_workers(int64_t *values, int count);

typedef Status (*Mover)(void *context, Stream *stream);
// Through a tree, each rank reads what `root` writes.
MUST_USE Status ranks_spread(int root, Mover move, void *context);
// The other way, to the first rank: `move` must merge what it reads.
MUST_USE Status ranks_combine(Mover move, void *context);

// Any thread may call these.

// To the next rank, without waiting for it; or from the one before. Each `channel` keeps its order.
MUST_USE Status ranks_relay(int channel, bool receives, Mover move, void *context);
void ranks_raise_alarm(void);
// Fails if any rank has raised the alarm. Also helps sent data on its way.
MUST_USE Status ranks_check_alarm(void);
