#include "pipeline/run/ranks.h"

#include <string.h>
#include <unistd.h>

#include "pipeline/run/allocation.h"
#include "pipeline/run/messages.h"

Ranks ranks = {.count = 1, .on_node = 1, .on_same_cpus = 1, .page_bytes = 1};

static Status agreed_failure;
static char agreed_text[FAILURE_TEXT_BYTES];

Status ranks_refuse(Launch launch) {
    ranks.own = launch.own;
    return FAIL(STATUS_CONFIG,
                "srun started %d tasks in a way that MPI (%s) cannot connect; give it --mpi=pmix, or -n 1",
                launch.tasks, ranks_library().text);
}

Status ranks_start(Launch launch) {
    if (launch.tasks == 1 && !launch.is_uncounted)
        return STATUS_OK;
    if (launch.pmi == PMI_NONE)
        return ranks_refuse(launch);
    // Where the tasks are uncounted, the first may not know of the others, so each speaks for itself.
    ranks.own = launch.is_uncounted ? 0 : launch.own;
    TRY(messages_start(launch, affinity_key(), &ranks));
    ranks.page_bytes = ranks.count > 1 ? sysconf(_SC_PAGESIZE) : 1;
    return ranks_max(&ranks.page_bytes, 1);
}

void ranks_stop(void) {
    messages_stop();
}

void ranks_vote(int64_t *values, int count) {
    if (ranks.count > 1)
        messages_max(values, count, false);
}

void ranks_vote_beside_workers(int64_t *values, int count) {
    if (ranks.count > 1)
        messages_max(values, count, true);
}

// The highest is the one to report: that of the lowest rank that has failed. Being stopped is only the effect
// of another rank's failure, if there is one.
static int64_t blame_for(Status status) {
    return status ? (int64_t)(status != STATUS_INTERRUPTED) << 40 | (int64_t)(ranks.count - ranks.own) << 8 |
                        status
                  : 0;
}

Status ranks_agree(Status status) {
    if (ranks.count == 1)
        return status;
    if (!agreed_failure) {
        if (status != STATUS_OK && status != STATUS_INTERRUPTED)
            ranks_raise_alarm();
        int64_t blame = blame_for(status);
        ranks_vote(&blame, 1);
        int blamed = ranks.count - (int)(blame >> 8 & INT32_MAX);
        agreed_failure = (Status)(blame & 0xFF);
        if (!agreed_failure)
            return STATUS_OK;
        snprintf(agreed_text, sizeof agreed_text, "%s%s", blamed ? phrase("rank %d: ", blamed).text : "",
                 failure_text());
        messages_broadcast(blamed, agreed_text, sizeof agreed_text);
        messages_drain();
    }
    return FAIL(agreed_failure, "%s", agreed_text);
}

Status ranks_gather(const void *own, int size_bytes, void *all) {
    TRY(ranks_agree(STATUS_OK));
    if (ranks.count > 1)
        messages_gather(own, size_bytes, all);
    else
        memcpy(all, own, (size_t)size_bytes);
    return STATUS_OK;
}

Status ranks_max(int64_t *values, int count) {
    TRY(ranks_agree(STATUS_OK));
    ranks_vote(values, count);
    return STATUS_OK;
}

Status ranks_min(int64_t *value) {
    *value = -*value;
    Status status = ranks_max(value, 1);
    *value = -*value;
    return status;
}

enum { TREE_CHANNEL, FIRST_RELAY_CHANNEL };

typedef struct {
    Stream stream;
    int peer, channel;
} Link;

static Status move_over_link(Stream *stream, void *data, int64_t size_bytes) {
    const Link *link = (Link *)stream;
    for (int64_t done = 0; done < size_bytes; done += 4 * MIB) {
        int length = (int)min64(4 * MIB, size_bytes - done);
        TRY(stream->reads ? messages_receive(link->peer, link->channel, (char *)data + done, length)
                          : messages_send(link->peer, link->channel, (char *)data + done, length,
                                          link->channel == TREE_CHANNEL));
    }
    return STATUS_OK;
}

static Status exchange(int peer, int channel, bool reads, Mover move, void *context) {
    Link link = {{reads, move_over_link}, (peer + ranks.count) % ranks.count, channel};
    return move(context, &link.stream);
}

// In a binomial tree, a place's parent is the same without its lowest set bit.
static int reach_of(int place) {
    int reach = 1;
    while (reach < ranks.count && !(place & reach))
        reach *= 2;
    return reach;
}

Status ranks_spread(int root, Mover move, void *context) {
    int place = (ranks.own - root + ranks.count) % ranks.count;
    if (place)
        TRY(exchange(ranks.own - reach_of(place), TREE_CHANNEL, true, move, context));
    for (int step = reach_of(place) / 2; step; step /= 2)
        if (place + step < ranks.count)
            TRY(exchange(ranks.own + step, TREE_CHANNEL, false, move, context));
    return STATUS_OK;
}

Status ranks_combine(Mover move, void *context) {
    for (int step = 1; step < reach_of(ranks.own) && ranks.own + step < ranks.count; step *= 2)
        TRY(exchange(ranks.own + step, TREE_CHANNEL, true, move, context));
    return ranks.own ? exchange(ranks.own - reach_of(ranks.own), TREE_CHANNEL, false, move, context)
                     : STATUS_OK;
}

Status ranks_relay(int channel, bool receives, Mover move, void *context) {
    return exchange(ranks.own + (receives ? -1 : 1), FIRST_RELAY_CHANNEL + channel, receives, move, context);
}
