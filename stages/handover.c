#include "stages/handover.h"

enum { PIECE_BYTES = 64 * 1024 };

// What nobody has filled is 0 in the elements and 1 in the mask.
static Status move_filled(uint8_t *bytes, int64_t size_bytes, bool is_mask, Stream *stream) {
    uint8_t other[PIECE_BYTES];
    bool reads = stream->reads;
    for (int64_t done = 0; bytes && done < size_bytes; done += PIECE_BYTES) {
        int64_t length = min64(PIECE_BYTES, size_bytes - done);
        TRY(stream_move(stream, reads ? other : bytes + done, length));
        for (int64_t i = 0; reads && i < length; i++)
            bytes[done + i] = is_mask ? bytes[done + i] & other[i] : bytes[done + i] | other[i];
    }
    return STATUS_OK;
}

Status handover_gathered(Task *task, Stream *stream) {
    const Stage *stage = task->stage;
    if (task->spec.rule != MERGE_CARRY)
        TRY(state_move(&task->state, stream));
    for (int k = 0; stage->fills_results && k < stage->n_results; k++) {
        const Result *result = &stage->results[k];
        int64_t count = shape_count(&result->shape);
        TRY(move_filled(result->data, count * type_size(result->type), false, stream));
        TRY(move_filled(result->valid, count, true, stream));
    }
    return stage->type->move ? stage->type->move(task, stream) : STATUS_OK;
}

Status handover_carry(Task *task, Ticket ticket, Stream *stream) {
    if (ticket == TICKET_OUTPUT)
        return task->takes_tickets ? MOVE(stream, task->n_packed) : STATUS_OK;
    return task->spec.rule == MERGE_CARRY ? state_move(&task->state, stream) : STATUS_OK;
}

Status handover_sizes(Graph *graph, Stream *stream) {
    return stream_move(stream, graph->sizes.items, graph->sizes.count * (int64_t)sizeof(OpenSize));
}

Status handover_results(const Graph *graph, Stage *stage, Budget *budget, Stream *stream) {
    graph_settle_shapes(graph, stage);
    TRY(MOVE(stream, stage->n_elements));
    TRY(MOVE(stream, stage->n_missing));
    TRY(MOVE(stream, stage->n_used));
    for (Result *result = stage->results; result < stage->results + stage->n_results; result++) {
        if (!result->is_saved && !result->data)
            TRY(result_allocate(result, budget));
        if (!result->is_saved)
            TRY(stream_move(stream, result->data, result_bytes(result)));
        result->is_ready = true;
    }
    return STATUS_OK;
}
