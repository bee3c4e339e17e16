#include "kernels/cpu/runs.h"

#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>

enum { N_LOCKS = 1024 };

// Held for microseconds, so spinning beats sleeping.
static struct { alignas(64) atomic_bool held; } locks[N_LOCKS];

void page_lock(int64_t entry) {
    while (atomic_exchange_explicit(&locks[entry / PAGE_LANES % N_LOCKS].held, true, memory_order_acquire))
        sched_yield();
}

void page_unlock(int64_t entry) {
    atomic_store_explicit(&locks[entry / PAGE_LANES % N_LOCKS].held, false, memory_order_release);
}

bool run_next(const Lanes *lanes, bool shared, Run *run) {
    if (shared && run->count)
        page_unlock(run->state);
    int64_t lane = run->next;
    if (lane == lanes->outer * lanes->inner)
        return false;
    const IndexMap *kept = &lanes->kept;
    int64_t dense = kept->rank && kept->stride[kept->rank - 1] == 1 ? kept->extent[kept->rank - 1] : 1;
    run->state = index_at(kept, lane);
    run->offset = lane / lanes->inner * lanes->length * lanes->inner + lane % lanes->inner;
    run->count = min64(dense - lane % dense, PAGE_LANES - run->state % PAGE_LANES);
    if (lanes->inner > 1)
        run->count = min64(run->count, lanes->inner - lane % lanes->inner);
    run->next = lane + run->count;
    if (shared)
        page_lock(run->state);
    return true;
}
