// A stand-in for a GPU, so that the real transfer code runs under the sanitizers on any machine.
//
// Its memory is separate and starts poisoned. Each queue is a thread that runs late, so a missing
// wait gives a wrong answer, or a report from ThreadSanitizer. It computes with the CPU kernels.
//
//   PPIPE_TEST_FAIL_AT=n        the nth call fails, and every call after it
//   PPIPE_TEST_DEVICE_BYTES=n   its memory
//   PPIPE_TEST_ON_DAMAGE=1      damaged chunks make it fail, as they can nvCOMP; with 2, it calls all chunks
//   damaged
//   PPIPE_TEST_GPUS=text        a visible GPU for each letter, which is its UUID; "-" is one that is busy
//   PPIPE_TEST_NO_NVCOMP=1      deflate and zstd make it fail, as nvCOMP does on too old a driver
//   PPIPE_TEST_START_MS=n       it takes so long to open
//   PPIPE_TEST_TERM_AT_SOLVE=n  the process gets SIGTERM as its nth skyline solve starts
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/os.h"
#include "tests/device/test_decode.h"

enum { POISON = 0xA5 };

// One recording of an event.
typedef struct Mark Mark;
struct Mark {
    Mark *next;
    double time; // 0 until its queue gets there
};

struct Event {
    Event *next;
    Mark *mark;
};

typedef struct Command Command;
struct Command {
    _Alignas(int128) Command *next; // a kernel's arguments follow the command, and may hold one of those
    enum { COPY, LAUNCH, RECORD, AWAIT, STOP } kind;
    void *to;
    const void *from;
    int64_t size_bytes;
    KernelId kernel;
    Mark *mark;
};

// Each has its own lock, so that the sanitizer sees no order between queues but what events make.
typedef struct {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    Command *first, *last;
    Mark *marks;
    Event *events;
} TestQueue;

static Device *cpu;
static TestQueue queues[N_QUEUES];
static _Atomic int64_t calls_left, bytes_left, n_solves;

static int64_t setting(const char *name, int64_t fallback) {
    const char *text = getenv(name);
    return text ? strtoll(text, NULL, 10) : fallback;
}

static Status count_call(void) {
    return atomic_fetch_sub_explicit(&calls_left, 1, memory_order_relaxed) > 1
               ? STATUS_OK
               : FAIL(STATUS_RESOURCE, "the test device failed on purpose");
}

static double wait_for_mark(Mark *mark) {
    for (double time;; usleep(20)) {
        __atomic_load(&mark->time, &time, __ATOMIC_ACQUIRE);
        if (time > 0)
            return time;
    }
}

// A GPU need not write the chain that a sum takes.
static void run_kernel(KernelId kernel, const void *args) {
    cpu->launch(cpu, kernel, args);
    const Chain *chain = kernel == KERNEL_sum ? &((const SumArgs *)args)->chain : NULL;
    if (chain && chain->rows)
        memset(chain->out, POISON, (size_t)(chain->rows * chain->columns) * sizeof(double));
}

static void execute(const Command *command) {
    double now = now_seconds();
    if (command->kind == COPY)
        memcpy(command->to, command->from, (size_t)command->size_bytes);
    else if (command->kind == LAUNCH)
        run_kernel(command->kernel, command + 1);
    else if (command->kind == RECORD)
        __atomic_store(&command->mark->time, &now, __ATOMIC_RELEASE);
    else if (command->kind == AWAIT)
        wait_for_mark(command->mark);
}

static void *serve(void *context) {
    TestQueue *queue = context;
    for (uint64_t served = 0;; served++) {
        pthread_mutex_lock(&queue->lock);
        while (!queue->first)
            pthread_cond_wait(&queue->changed, &queue->lock);
        Command *command = queue->first;
        queue->first = command->next;
        pthread_mutex_unlock(&queue->lock);
        if (scramble(served + (uint64_t)(queue - queues) * 1000003) >> 58 == 0)
            usleep(100);
        bool stops = command->kind == STOP;
        execute(command);
        free(command);
        if (stops)
            return NULL;
    }
}

static void submit(Queue id, Command command, const void *args, size_t args_bytes) {
    TestQueue *queue = &queues[id];
    Command *queued = must_realloc(NULL, sizeof command + args_bytes);
    *queued = command;
    if (args)
        memcpy(queued + 1, args, args_bytes);
    pthread_mutex_lock(&queue->lock);
    *(queue->first ? &queue->last->next : &queue->first) = queued;
    queue->last = queued;
    pthread_cond_signal(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
}

static Mark *submit_mark(Queue id) {
    Mark *mark = must_realloc(NULL, sizeof *mark);
    pthread_mutex_lock(&queues[id].lock);
    *mark = (Mark){.next = queues[id].marks};
    queues[id].marks = mark;
    pthread_mutex_unlock(&queues[id].lock);
    submit(id, (Command){.kind = RECORD, .mark = mark}, NULL, 0);
    return mark;
}

static Status allocate(Device *device, MemoryKind kind, int64_t size_bytes, void **data) {
    (void)device;
    TRY(count_call());
    if (kind == MEMORY_DEVICE && size_bytes > atomic_load(&bytes_left))
        return FAIL(STATUS_RESOURCE, "the test device is out of memory");
    *data = bulk_alloc(size_bytes);
    if (!*data)
        return FAIL(STATUS_RESOURCE, "out of memory");
    memset(*data, POISON, (size_t)size_bytes);
    atomic_fetch_sub(&bytes_left, kind == MEMORY_DEVICE ? (int64_t)malloc_usable_size(*data) : 0);
    return STATUS_OK;
}

static void release(Device *device, MemoryKind kind, void *data) {
    (void)device;
    atomic_fetch_add(&bytes_left, kind == MEMORY_DEVICE ? (int64_t)malloc_usable_size(data) : 0);
    free(data);
}

static Status copy(Device *device, Queue queue, void *to, const void *from, int64_t size_bytes) {
    (void)device;
    TRY(count_call());
    submit(queue, (Command){.kind = COPY, .to = to, .from = from, .size_bytes = size_bytes}, NULL, 0);
    return STATUS_OK;
}

static Status drain(Device *device, Queue queue) {
    (void)device;
    wait_for_mark(submit_mark(queue));
    return count_call();
}

static Status launch(Device *device, KernelId kernel, const void *args) {
#define SIZE(name, Args) sizeof(Args),
    static const size_t sizes[] = {EACH_KERNEL(SIZE)};
    TRY(count_call());
    if (kernel == KERNEL_skyline && ++n_solves == setting("PPIPE_TEST_TERM_AT_SOLVE", 0))
        raise(SIGTERM);
    submit(QUEUE_COMPUTE, (Command){.kind = LAUNCH, .kernel = kernel}, args, sizes[kernel]);
    return kernel == KERNEL_skyline ? drain(device, QUEUE_COMPUTE) : STATUS_OK;
}

static Status record(Device *device, Queue id, Event **event) {
    (void)device;
    TRY(count_call());
    if (!*event) {
        *event = must_realloc(NULL, sizeof **event);
        pthread_mutex_lock(&queues[id].lock);
        (*event)->next = queues[id].events;
        queues[id].events = *event;
        pthread_mutex_unlock(&queues[id].lock);
    }
    (*event)->mark = submit_mark(id);
    return STATUS_OK;
}

static Status await(Device *device, Queue queue, Event *event) {
    (void)device;
    TRY(count_call());
    submit(queue, (Command){.kind = AWAIT, .mark = event->mark}, NULL, 0);
    return STATUS_OK;
}

static Status wait_event(Device *device, Event *start, Event *end, double *seconds) {
    (void)device;
    TRY(count_call());
    double time = wait_for_mark(end->mark);
    if (start)
        *seconds += time - wait_for_mark(start->mark);
    return STATUS_OK;
}

static Status decode(Device *device, int workers, const DecodeArgs *args, bool *is_sound, double *seconds) {
    (void)device, (void)workers;
    double start = now_seconds();
    int64_t on_damage = setting("PPIPE_TEST_ON_DAMAGE", 0);
    TRY(count_call());
    if (setting("PPIPE_TEST_NO_NVCOMP", 0) && args->lists[LIST_DEFLATE].count + args->lists[LIST_ZSTD].count)
        return FAIL(STATUS_RESOURCE, "no kernel image");
    int64_t compressed = 0;
    for (int list = LIST_BLOCKS; list <= LIST_ZSTD; list++)
        compressed += args->lists[list].count;
    *is_sound = on_damage == 2 && compressed ? false : test_decode(args);
    *seconds += now_seconds() - start;
    if (!*is_sound && on_damage == 1)
        atomic_store(&calls_left, 0);
    return count_call();
}

static void close_device(Device *device) {
    (void)device;
    for (int id = 0; id < N_QUEUES; id++)
        submit((Queue)id, (Command){.kind = STOP}, NULL, 0);
    for (int id = 0; id < N_QUEUES; id++)
        pthread_join(queues[id].thread, NULL);
    for (TestQueue *queue = queues; queue < queues + N_QUEUES; queue++) {
        for (Mark *next; queue->marks; queue->marks = next)
            next = queue->marks->next, free(queue->marks);
        for (Event *next; queue->events; queue->events = next)
            next = queue->events->next, free(queue->events);
    }
    cpu->close(cpu);
}

static const char *visible_gpus(void) {
    const char *letters = getenv("PPIPE_TEST_GPUS");
    return letters ? letters : "a";
}

Status gpu_count(int *count) {
    *count = (int)strlen(visible_gpus());
    return STATUS_OK;
}

Status gpu_glance(int *count) {
    TRY(gpu_count(count));
    return *count ? STATUS_OK : FAIL(STATUS_RESOURCE, "none is visible");
}

Status gpu_open(int ordinal, Device **device) {
    static Device test = {.name = "test device",
                          .allocate = allocate,
                          .release = release,
                          .copy = copy,
                          .launch = launch,
                          .drain = drain,
                          .close = close_device,
                          .record = record,
                          .await = await,
                          .wait = wait_event,
                          .decode = decode};
    const char *gpus = visible_gpus();
    usleep((useconds_t)(1000 * setting("PPIPE_TEST_START_MS", 0)));
    if (ordinal >= (int)strlen(gpus))
        return FAIL(STATUS_RESOURCE, "there is no gpu:%d; %zu visible", ordinal, strlen(gpus));
    if (gpus[ordinal] == '-')
        return FAIL(STATUS_RESOURCE, "gpu:%d is busy", ordinal);
    test.uuid[0] = (uint8_t)(test.detail[0] = gpus[ordinal]);
    TRY(cpu_open(SIMD_AUTO, &cpu));
    calls_left = setting("PPIPE_TEST_FAIL_AT", INT64_MAX);
    bytes_left = test.free_bytes = setting("PPIPE_TEST_DEVICE_BYTES", 4 * GIB);
    for (TestQueue *queue = queues; queue < queues + N_QUEUES; queue++) {
        *queue = (TestQueue){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
        if (pthread_create(&queue->thread, NULL, serve, queue) != 0)
            abort();
    }
    *device = &test;
    return STATUS_OK;
}

const char *gpu_toolkit(void) {
    return "the test device";
}

const char *gpu_nvcomp(void) {
    return "its stand-in for nvCOMP";
}

bool gpu_load_nvcomp(void) {
    return true;
}
