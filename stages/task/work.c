#include "stages/task/work.h"

void work_lanes(const Work *work, Lanes *lanes) {
    const Stage *stage = work->task->stage;
    lanes_of_box(&work->box, &stage->shape, stage->axis_first, stage->axis_count, lanes);
}

void *work_scratch(Work *work, int64_t size_bytes) {
    char *piece = work->scratch;
    work->scratch += round_up(size_bytes, 256);
    return piece;
}

Status work_fetch_count(Work *work, const int64_t *on_device, int64_t *count) {
    const void *fetched;
    TRY(work->ops->fetch(work, on_device, sizeof *count, &fetched));
    memcpy(count, fetched, sizeof *count);
    return STATUS_OK;
}

Complaint position_complaint(Arena *arena, Site site, ElemType type, int64_t rows) {
    return (Complaint){site, "position ",
                       arena_format(arena, " is out of range: the input has %lld rows", (long long)rows),
                       type};
}

Status position_load(Arena *arena, Site site, const Result *at, int64_t place, int64_t rows, int64_t *row) {
    Scalar position = scalar_load(at->type, at->data, place);
    int128 wide = at->valid && !at->valid[place] ? -1 : scalar_to_wide(position);
    *row = (int64_t)wide;
    if (wide >= -1 && wide < rows)
        return STATUS_OK;
    Complaint range = position_complaint(arena, site, at->type, rows);
    return complain(&range, position.i);
}

Status complain(const Complaint *complaint, int64_t value) {
    Scalar found = complaint->type == TYPE_U64 ? scalar_uint((uint64_t)value) : scalar_int(value);
    return FAIL_IN(STATUS_INPUT, complaint->site, "%s%s%s", complaint->before,
                   complaint->after ? scalar_text(found, complaint->type).text : "",
                   complaint->after ? complaint->after : "");
}
