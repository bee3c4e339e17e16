#include "pipeline/plan/plan.h"

#include "pipeline/plan/compile.h"
#include "stages/graph/format.h"
#include "stages/graph/groups.h"

Status plan_make(Arena *arena, const Config *config, const InputInfo *const *inputs, InputOpener *opener,
                 int64_t memory_bytes, Notes *notes, Plan *plan) {
    graph_open(&plan->graph, arena, memory_bytes, notes);
    plan->graph.opener = opener;
    for (int k = 0; k < config->inputs->entries.count; k++)
        TRY(graph_add_input(&plan->graph, inputs[k], config->inputs->entries.items[k].key));
    EACH (stage, config->stages->entries)
        TRY(graph_add_stage(&plan->graph, stage_type_named(value_get(stage->value, "op")->text),
                            stage->key->text, stage->value));
    schedule_make(&plan->graph, min64(memory_bytes / 256, 32 * MIB), &plan->schedule);
    return STATUS_OK;
}

bool sweep_is_done(const Sweep *sweep) {
    bool all_done = true;
    EACH (stage, sweep->stages)
        all_done &= (*stage)->outcome.is_done;
    return all_done;
}

Status plan_sweep(Arena *arena, Plan *plan, const Sweep *sweep, Resources resources, bool is_final,
                  Program *program, Layout *layout) {
    resources.on_host |= sweep->on_host;
    VECTOR(Stage *) left = {0};
    EACH (stage, sweep->stages)
        if (!(*stage)->outcome.is_done)
            PUSH(arena, left, *stage);
    TRY(program_compile(arena, &plan->graph, left.items, left.count, sweep->cut_rank, is_final,
                        resources.on_host, program));
    return layout_choose(program, &resources, layout);
}

// As the sizes now stand.
static int64_t held_bytes(const Scope *scope, Stage *stage) {
    int64_t bytes = 0;
    EACH_RESULT (result, stage) {
        Shape shape = scope_shape(scope, &result->shape);
        if (result->storage == RESULT_HELD)
            bytes = size_add(bytes, size_mul(shape_count(&shape), type_size(result->type)));
    }
    return bytes;
}

Status plan_blame_groups(const Plan *plan, const Sweep *sweep, Status status) {
    const Stage *most = NULL;
    int64_t most_bytes = plan->graph.memory_bytes / 32; // smaller results are not what filled it
    if (status != STATUS_RESOURCE)
        return status;
    for (const Sweep *each = sweep; each < plan->schedule.sweeps.items + plan->schedule.sweeps.count; each++)
        EACH (stage, each->stages) {
            int64_t bytes = held_bytes(&plan->graph.scope, *stage);
            if (bytes > most_bytes && !(*stage)->is_helper)
                most = *stage, most_bytes = bytes;
        }
    return most ? FAIL(status, "%s%s", failure_text(), groups_blame(&plan->graph, most).text) : status;
}

static void count_results(const Stage *stage, Resources *resources, Estimate *estimate) {
    EACH_RESULT (result, stage) {
        if (result->storage == RESULT_HELD && !result->data)
            resources->held_bytes = size_add(resources->held_bytes, result_bytes(result));
        estimate->depends_on_keys |= !shape_is_decided(&result->shape) && result->axis_name;
        estimate->holds_rows |= result->storage == RESULT_HELD && result->is_positions &&
                                !shape_is_decided(&result->shape) && !stage->is_helper && !result->scales;
        if (stage->is_helper || result->is_unwritten)
            continue;
        estimate->output_shrinks |= written_compression(result) != COMPRESS_NONE;
        if (shape_is_decided(&result->shape))
            estimate->output_bytes =
                size_add(estimate->output_bytes,
                         size_mul(shape_count(&result->shape), type_size(written_type(result))));
        else
            estimate->output_grows = true;
    }
}

static Status estimate_sweep(Arena *arena, Plan *plan, const Sweep *sweep, Resources resources,
                             SweepEstimate *estimate) {
    Program program;
    Layout layout;
    if (resources.held_bytes > resources.host_bytes) // before the plan, which can take long for so much
        return FAIL(STATUS_RESOURCE, "the job needs %s of memory or more (for results), and `memory` is %s",
                    bytes_text(resources.held_bytes).text, bytes_text(resources.host_bytes).text);
    TRY(plan_sweep(arena, plan, sweep, resources, false, &program, &layout));
    *estimate = (SweepEstimate){
        .host_bytes = layout.host_bytes, .workers = layout.workers, .may_spill = layout.may_spill};
    estimate->ring_bytes = SLOTS_PER_WORKER * layout.slot_bytes * layout.workers;
    estimate->batch_bytes = layout.slot_bytes ? layout.worker_bytes * layout.workers : 0;
    EACH (planned, program.tasks)
        estimate->most_repeats = (int)max64(estimate->most_repeats, (*planned)->task.most_repeats);
    EACH (load, program.loads) {
        estimate->read_bytes = size_add(estimate->read_bytes, load_bytes(*load, &program.domain));
        estimate->tile_bytes += load_bytes(*load, &layout.tiling.tile);
        if ((*load)->source->chunk_bytes)
            PUSH(plan->graph.arena, estimate->decodes,
                 (DecodeEstimate){(*load)->source, (*load)->decodes_on_gpu, (*load)->why_not});
    }
    return STATUS_OK;
}

Status plan_estimate(Plan *plan, Resources resources, Estimate *estimate) {
    *estimate =
        (Estimate){.sweeps = NEW_ARRAY(plan->graph.arena, SweepEstimate, plan->schedule.sweeps.count)};
    EACH (sweep, plan->schedule.sweeps) {
        SweepEstimate *next = &estimate->sweeps[sweep - plan->schedule.sweeps.items];
        if (sweep_is_done(sweep))
            continue;
        EACH (stage, sweep->stages)
            count_results(*stage, &resources, estimate);
        Arena arena = {0};
        Status status = estimate_sweep(&arena, plan, sweep, resources, next);
        arena_free(&arena);
        TRY(plan_blame_groups(plan, sweep, status));
        estimate->read_bytes = size_add(
            estimate->read_bytes, sweep->pass ? size_mul(next->read_bytes, 1 + (next->most_repeats > 0)) : 0);
        estimate->most_repeats += sweep->pass ? next->most_repeats : 0;
        estimate->ring_bytes = max64(estimate->ring_bytes, next->ring_bytes);
        estimate->batch_bytes = max64(estimate->batch_bytes, next->batch_bytes);
        estimate->peak_bytes = max64(estimate->peak_bytes, next->host_bytes);
    }
    return STATUS_OK;
}
