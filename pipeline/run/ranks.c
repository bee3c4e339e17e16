#include "pipeline/run/ranks.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/arena.h"
#include "pipeline/run/allocation.h"
#include "pipeline/run/messages.h"

Ranks ranks = {.count = 1, .on_node = 1, .on_same_cpus = 1};

static Status agreed_failure;
static char agreed_text[FAILURE_TEXT_BYTES];

static Status no_connection(Launch launch) {
    return FAIL(STATUS_CONFIG,
                "srun started %d tasks in a way that MPI (%s) cannot connect; give it --mpi=pmix, or -n 1",
                launch.tasks, ranks_library().text);
}

// An MPI_Init that cannot connect ends its process, with an exit code and words of its own. So where
// that may happen the task goes on in a child, and the parent stays to explain. Slurm signals both.
static Status start_in_child(Launch launch) {
    int ends[2], outcome = 0;
    char started = 0;
    pid_t child = pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0 ? fork() : -1;
    if (child <= 0) {
        if (child == 0)
            prctl(PR_SET_PDEATHSIG, SIGKILL);
        Status status = messages_start(launch.tasks, affinity_key());
        return child < 0 || write(ends[1], "y", 1) == 1 ? status : no_connection(launch);
    }
    waitpid(child, &outcome, 0);
    if (read(ends[0], &started, 1) != 1)
        return no_connection(launch);
    _exit(WIFEXITED(outcome) ? WEXITSTATUS(outcome) : 128 + WTERMSIG(outcome));
}

Status ranks_start(void) {
    Launch launch = launch_from_environment();
    if (launch.tasks == 1)
        return STATUS_OK;
    ranks.own = launch.own;
    if (launch.pmi == PMI_NONE)
        return no_connection(launch);
    return launch.pmi == PMI_OLDER ? start_in_child(launch) : messages_start(launch.tasks, affinity_key());
}

void ranks_stop(void) {
    messages_stop();
}

// Being stopped is only the effect of another rank's failure, if there is one.
static int first_to_blame(const uint8_t *statuses) {
    int found = -1;
    for (int rank = ranks.count - 1; rank >= 0; rank--)
        if (statuses[rank] &&
            (found < 0 || statuses[rank] != STATUS_INTERRUPTED || statuses[found] == STATUS_INTERRUPTED))
            found = rank;
    return found;
}

Status ranks_agree(Status status) {
    if (ranks.count == 1)
        return status;
    if (!agreed_failure) {
        if (status != STATUS_OK && status != STATUS_INTERRUPTED)
            ranks_raise_alarm();
        uint8_t *statuses = must_realloc(NULL, (size_t)ranks.count);
        messages_gather(&(uint8_t){(uint8_t)status}, 1, statuses);
        int blamed = first_to_blame(statuses);
        agreed_failure = blamed < 0 ? STATUS_OK : (Status)statuses[blamed];
        free(statuses);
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
    int64_t *all = must_realloc(NULL, (size_t)ranks.count * (size_t)count * sizeof *all);
    Status status = ranks_gather(values, count * (int)sizeof *all, all);
    for (int k = 0; status == STATUS_OK && k < ranks.count * count; k++)
        values[k % count] = max64(values[k % count], all[k]);
    free(all);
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
