#include "pipeline/run/messages.h"

#include <mpi.h>
#include <pthread.h>
#include <sched.h>

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/os.h"

enum { TAG_ALARM, TAG_FIRST_CHANNEL };
enum { TRIES_AWAKE = 2000 };

typedef struct Letter Letter;
struct Letter {
    Letter *next;
    MPI_Request request;
    char data[];
};

static int own_rank, n_ranks = 1; // constant once MPI has started

// Guards MPI and what follows. MPI's own failures end the job, as by default.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Letter *under_way;
static int64_t *n_sent, n_received; // the first for each rank
static bool is_started, is_alarmed;

Phrase ranks_library(void) {
    char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(text, &length);
    return phrase("%.*s", (int)strcspn(text, ",\n"), text);
}

Status messages_start(Launch launch, uint64_t cpu_key, Ranks *found) {
    int level, count;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
    MPI_Comm_size(MPI_COMM_WORLD, &count);
    is_started = true;
    if (launch.is_uncounted ? count < launch.tasks : count != launch.tasks)
        return FAIL(
            STATUS_CONFIG,
            "this is one of %s%d tasks, but MPI (%s) sees %d; start them with srun --mpi=pmix, or with "
            "that MPI's own mpirun",
            launch.is_uncounted ? "at least " : "", launch.tasks, ranks_library().text, count);
    if (level < MPI_THREAD_SERIALIZED)
        return FAIL(STATUS_CONFIG, "this MPI (%s) cannot be called from threads", ranks_library().text);
    MPI_Comm node;
    found->count = count;
    MPI_Comm_rank(MPI_COMM_WORLD, &found->own);
    n_ranks = count;
    own_rank = found->own;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &found->own_on_node);
    MPI_Comm_size(node, &found->on_node);
    uint64_t *keys = must_realloc(NULL, (size_t)found->on_node * sizeof *keys);
    MPI_Allgather(&cpu_key, 1, MPI_UINT64_T, keys, 1, MPI_UINT64_T, node);
    for (int k = 0; k < found->on_node; k++)
        found->on_same_cpus += k != found->own_on_node && keys[k] == cpu_key;
    free(keys);
    MPI_Comm_free(&node);
    n_sent = memset(must_realloc(NULL, (size_t)count * sizeof *n_sent), 0, (size_t)count * sizeof *n_sent);
    return STATUS_OK;
}

// These four need the lock.

static void post(int to, int tag, const void *data, int size_bytes) {
    Letter *letter = must_realloc(NULL, sizeof *letter + (size_t)size_bytes);
    letter->next = under_way;
    under_way = letter;
    n_sent[to]++;
    MPI_Isend(memcpy(letter->data, data, (size_t)size_bytes), size_bytes, MPI_BYTE, to, tag, MPI_COMM_WORLD,
              &letter->request);
}

// Each rank tells a few others, so that many can fail at once without a flood.
static void pass_on_alarm(void) {
    for (int step = 1; !is_alarmed && step < n_ranks; step *= 2)
        post((own_rank + step) % n_ranks, TAG_ALARM, "", 0);
    is_alarmed = true;
}

static void make_progress(void) {
    int flag;
    MPI_Iprobe(MPI_ANY_SOURCE, TAG_ALARM, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    if (flag)
        pass_on_alarm();
    for (Letter **link = &under_way, *letter; (letter = *link);) {
        MPI_Test(&letter->request, &flag, MPI_STATUS_IGNORE);
        if (flag) {
            *link = letter->next;
            free(letter);
        } else {
            link = &letter->next;
        }
    }
}

// MPI's own waits spin. Most of these are short, so it sleeps only after a while.
static void pause_briefly(int tries) {
    pthread_mutex_unlock(&lock);
    if (tries < TRIES_AWAKE)
        sched_yield();
    else
        usleep(100);
    pthread_mutex_lock(&lock);
    make_progress();
}

static Status unlock_with_status(void) {
    Status status = is_alarmed ? FAIL(STATUS_INTERRUPTED, "stopped") : STATUS_OK;
    pthread_mutex_unlock(&lock);
    return status;
}

void ranks_raise_alarm(void) {
    pthread_mutex_lock(&lock);
    pass_on_alarm();
    pthread_mutex_unlock(&lock);
}

Status ranks_check_alarm(void) {
    if (n_ranks == 1)
        return STATUS_OK;
    pthread_mutex_lock(&lock);
    make_progress();
    return unlock_with_status();
}

Status messages_send(int to, int channel, const void *data, int size_bytes, bool waits) {
    pthread_mutex_lock(&lock);
    if (!is_alarmed)
        post(to, TAG_FIRST_CHANNEL + channel, data, size_bytes);
    make_progress();
    // A large message may need the sender's help, and its receiver is usually waiting already.
    double deadline = now_seconds() + 1e-3;
    for (int tries = 0; under_way && !is_alarmed && (waits || now_seconds() < deadline);
         tries += tries < INT32_MAX)
        pause_briefly(tries);
    return unlock_with_status();
}

Status messages_receive(int from, int channel, void *data, int size_bytes) {
    pthread_mutex_lock(&lock);
    MPI_Request request;
    MPI_Status status;
    int is_done = 0, is_cancelled = 0;
    MPI_Irecv(data, size_bytes, MPI_BYTE, from, TAG_FIRST_CHANNEL + channel, MPI_COMM_WORLD, &request);
    for (int tries = 0; MPI_Test(&request, &is_done, &status), !is_done; tries += tries < INT32_MAX) {
        if (is_alarmed && !is_cancelled++)
            MPI_Cancel(&request);
        pause_briefly(tries);
    }
    MPI_Test_cancelled(&status, &is_cancelled);
    n_received += !is_cancelled;
    return unlock_with_status();
}

// Needs the lock, and gives it up.
static void complete(MPI_Request *request, bool sleeps) {
    for (int tries = sleeps ? TRIES_AWAKE : 0, is_done;
         MPI_Request_get_status(*request, &is_done, MPI_STATUS_IGNORE), !is_done; tries += tries < INT32_MAX)
        pause_briefly(tries);
    MPI_Wait(request, MPI_STATUS_IGNORE);
    pthread_mutex_unlock(&lock);
}

void messages_max(int64_t *values, int count, bool sleeps) {
    MPI_Request request;
    pthread_mutex_lock(&lock);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): that is how MPI defines MPI_IN_PLACE
    MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD, &request);
    complete(&request, sleeps);
}

void messages_gather(const void *own, int size_bytes, void *all) {
    MPI_Request request;
    pthread_mutex_lock(&lock);
    MPI_Iallgather(own, size_bytes, MPI_BYTE, all, size_bytes, MPI_BYTE, MPI_COMM_WORLD, &request);
    complete(&request, false);
}

void messages_broadcast(int root, void *data, int size_bytes) {
    MPI_Request request;
    pthread_mutex_lock(&lock);
    MPI_Ibcast(data, size_bytes, MPI_BYTE, root, MPI_COMM_WORLD, &request);
    complete(&request, false);
}

void messages_drain(void) {
    int64_t expected;
    pthread_mutex_lock(&lock);
    pass_on_alarm(); // now, since nothing may be sent after the count
    MPI_Reduce_scatter_block(n_sent, &expected, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    for (; n_received < expected; n_received++) {
        MPI_Status status;
        int size_bytes;
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
        MPI_Get_count(&status, MPI_BYTE, &size_bytes);
        void *data = must_realloc(NULL, (size_t)size_bytes);
        MPI_Recv(data, size_bytes, MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG, MPI_COMM_WORLD, &status);
        free(data);
    }
    pthread_mutex_unlock(&lock);
}

void messages_stop(void) {
    if (!is_started)
        return;
    pthread_mutex_lock(&lock);
    while (under_way)
        pause_briefly(0);
    pthread_mutex_unlock(&lock);
    free(n_sent);
    MPI_Finalize();
}
