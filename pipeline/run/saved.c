#include "pipeline/run/saved.h"

#include <stdatomic.h>

#include "base/team.h"
#include "pipeline/run/ranks.h"

static const int64_t SHARED_PAGES_BYTES = 4 * MIB; // on each rank

static Status move_files(void *output, Stream *stream) {
    TRY(MOVE(stream, ((Output *)output)->workspace.names.token));
    return output_move(output, stream);
}

Status saved_share_files(Output *output) {
    if (ranks.count == 1)
        return STATUS_OK;
    if (is_first_rank())
        TRY(output_sync(output));
    TRY(ranks_spread(0, move_files, output));
    return is_first_rank() ? STATUS_OK : output_reopen(output);
}

typedef struct {
    const Output *output;
    int threads;
} Gathering;

static Status combine_logs(void *context, Stream *stream) {
    const Gathering *gathering = context;
    EACH (sink, gathering->output->sinks)
        TRY(sink_combine(*sink, gathering->threads, stream));
    return STATUS_OK;
}

Status saved_gather(Output *output, int threads) {
    TRY(ranks_combine(combine_logs, &(Gathering){output, threads}));
    EACH (sink, output->sinks)
        TRY(sink_flush(*sink));
    return STATUS_OK;
}

// A tile range shares a page at each end.
int64_t saved_most_rounds(const Output *output, const Graph *graph) {
    return output->sinks.count
               ? min64(max64(16, SHARED_PAGES_BYTES / (2 * ranks.page_bytes * output->sinks.count)),
                       format_most_rounds(graph))
               : INT64_MAX;
}

// The sweep had room for one thread's work at least, and has given that back.
Status saved_finish(const Stage *stage, const Budget *budget, int threads) {
    int64_t fitting = (budget->limit_bytes - budget->used_bytes) / max64(1, format_threads_bytes(stage, 1));
    EACH_RESULT (result, stage)
        if (result->sink)
            TRY(sink_finish(result->sink, (int)clamp64(fitting, 1, threads)));
    return STATUS_OK;
}

Status saved_publish(Output *output) {
    if (ranks.count == 1)
        return STATUS_OK;
    TRY(saved_gather(output, 1));
    TRY(ranks_agree(output_sync(output)));
    return output_reopen(output);
}

typedef struct {
    const Sink *sink;
    const JobControl *control;
    atomic_bool is_damaged;
    atomic_int error;
} Checking;

static void check_extent(void *context, int64_t k) {
    Checking *checking = context;
    bool is_intact;
    if (k % ranks.count != ranks.own || checking->is_damaged || checking->error ||
        control_request(checking->control))
        return;
    int error = sink_check(checking->sink, &checking->sink->log->extents.list.items[k], &is_intact);
    if (error)
        checking->error = error;
    else if (!is_intact)
        checking->is_damaged = true;
}

Status saved_check(Output *output, int threads, const JobControl *control, bool *is_intact) {
    Checking checking = {.control = control};
    EACH (sink, output->sinks) {
        checking.sink = *sink;
        parallel_for(threads, (*sink)->log->extents.list.count, check_extent, &checking);
        sink_resume(*sink);
    }
    if (checking.error)
        return FAIL(STATUS_OUTPUT, "the unfinished results in %s cannot be read: %s",
                    output->workspace.folder, strerror(checking.error));
    int64_t votes[] = {checking.is_damaged, control_request(control)};
    TRY(ranks_max(votes, COUNT_OF(votes)));
    *is_intact = !votes[0];
    return votes[1] ? FAIL(STATUS_INTERRUPTED, "interrupted") : STATUS_OK;
}
