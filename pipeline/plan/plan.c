#include "pipeline/plan/plan.h"

Status plan_make(Arena *arena, const Config *config, const InputInfo *inputs, int64_t memory_bytes,
                 Plan *plan) {
    *plan = (Plan){.graph = {.arena = arena, .hold_limit_bytes = min64(memory_bytes / 8, GIB)}};
    for (int k = 0; k < config->inputs->entries.count; k++)
        TRY(graph_add_input(&plan->graph, &inputs[k], config->inputs->entries.items[k].key));
    EACH (stage, config->stages->entries)
        TRY(graph_add_stage(&plan->graph, stage->key->text, stage->value));
    schedule_make(&plan->graph, min64(memory_bytes / 256, 32 * MIB), &plan->schedule);
    return STATUS_OK;
}

Status plan_sweep(Arena *arena, Plan *plan, const Sweep *sweep, Resources resources, bool is_final,
                  Program *program, Layout *layout) {
    resources.on_host |= sweep->on_host;
    TRY(program_compile(arena, &plan->graph, sweep->stages.items, sweep->stages.count, sweep->cut_rank,
                        is_final, program));
    return layout_choose(program, &resources, layout);
}

static void count_results(const Stage *stage, Resources *resources, Estimate *estimate) {
    for (const Result *result = stage->results; result < stage->results + stage->n_results; result++) {
        if (!result->is_saved)
            resources->held_bytes = size_add(resources->held_bytes, result_bytes(result));
        if (stage->is_helper)
            continue;
        if (shape_is_decided(&result->shape))
            estimate->output_bytes = size_add(estimate->output_bytes,
                                              size_mul(shape_count(&result->shape), type_size(result->type)));
        else
            estimate->output_grows = true;
    }
}

static Status estimate_sweep(Arena *arena, Plan *plan, const Sweep *sweep, Resources resources,
                             SweepEstimate *estimate) {
    Program program;
    Layout layout;
    TRY(plan_sweep(arena, plan, sweep, resources, false, &program, &layout));
    *estimate = (SweepEstimate){
        .host_bytes = layout.host_bytes, .workers = layout.workers, .may_spill = layout.may_spill};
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
    SweepEstimate *next = estimate->sweeps;
    EACH (sweep, plan->schedule.sweeps) {
        EACH (stage, sweep->stages)
            count_results(*stage, &resources, estimate);
        Arena arena = {0};
        Status status = estimate_sweep(&arena, plan, sweep, resources, next);
        arena_free(&arena);
        TRY(status);
        estimate->read_bytes = size_add(estimate->read_bytes, sweep->pass ? next->read_bytes : 0);
        estimate->peak_bytes = max64(estimate->peak_bytes, next++->host_bytes);
    }
    return STATUS_OK;
}
