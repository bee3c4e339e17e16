// How the program that runs a job asks it to stop, and learns what ending it by force would cost.
// Any thread, and a signal handler, may use it. Zero-initialise it to start.
#pragma once

// In rising order of haste.
typedef enum {
    STOP_NONE,
    STOP_AND_SAVE, // a checkpoint
    STOP_NOW,
} StopRequest;

typedef enum {
    PHASE_PREPARING, // no file of the job is on the disk
    PHASE_WORKING,   // a request is met within seconds
    PHASE_SAVING,    // a checkpoint or the result, which takes as long as the disk needs
} JobPhase;

typedef struct {
    int stop; // a StopRequest; a plain int, since kernels poll it too
    _Atomic JobPhase phase;
} JobControl;

static inline StopRequest control_request(const JobControl *control) {
    return (StopRequest)__atomic_load_n(&control->stop, __ATOMIC_RELAXED);
}

// A request is never taken back, or made less urgent.
static inline void control_ask(JobControl *control, StopRequest request) {
    int none = STOP_NONE;
    if (request == STOP_NOW)
        __atomic_store_n(&control->stop, STOP_NOW, __ATOMIC_RELAXED);
    else
        __atomic_compare_exchange_n(&control->stop, &none, (int)request, 0, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED);
}
