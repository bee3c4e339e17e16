#include "pipeline/library/plan_text.h"

#include "pipeline/write/size.h"
#include "stages/graph/format.h"

static Phrase more_text(int count, const char *noun) {
    return count > 1 ? phrase(" and %s more %s%s", count_text(count - 1).text, noun, count > 2 ? "s" : "")
                     : phrase("%s", "");
}

static void print_array(FILE *out, const InputInfo *info) {
    const InputOrigin *origin = input_of(info)->origin;
    Phrase names = phrase("%s", "");
    bool has_names = false;
    for (int a = 0; a < info->shape.rank; a++) {
        names = phrase("%s%s%s", names.text, a ? ", " : "", info->axis_names[a] ? info->axis_names[a] : "-");
        has_names |= info->axis_names[a] != NULL;
    }
    print_safely(out, "  %s: %s %s%s, %s%s%s, from %s%s\n", info->name, type_name(info->type),
                 shape_text(&info->shape).text, has_names ? phrase(" along (%.200s)", names.text).text : "",
                 bytes_text(size_mul(shape_count(&info->shape), type_size(info->type))).text,
                 info->units ? ", in " : "", info->units ? info->units : "", info->source->label,
                 more_text(origin->files.count, origin->is_series ? "dataset" : "file").text);
    fprintf(out, "    %s\n", info->source->method);
}

static void print_inputs(FILE *out, const Inputs *inputs) {
    fprintf(out, "inputs:\n");
    for (int k = 0; k < inputs->count; k++) {
        const InputInfo *info = inputs->infos[k];
        if (info->members.label)
            print_safely(out, "  %s: a table of %s member%s (%s)\n", info->name,
                         count_text(info->members.count).text, info->members.count == 1 ? "" : "s",
                         info->members.label);
        else
            print_array(out, info);
        EACH (member, info->members)
            if (member->input)
                print_array(out, member->input);
    }
}

static void print_stage(FILE *out, const Stage *stage) {
    if (stage->is_helper) {
        print_safely(out, "    for %s%s\n", stage->owner, stage->name);
        return;
    }
    fprintf(out, "    %s: %s over %s", stage->name, stage->type->op, shape_text(&stage->shape).text);
    const char *separator = " -> ";
    EACH_RESULT (result, stage) {
        if (result->is_unwritten)
            continue;
        fprintf(out, "%s%s%s%s", separator, result->name, result->shape.rank ? " " : "",
                result->shape.rank ? shape_text(&result->shape).text : "");
        if (result->format)
            fprintf(out, " as %s%s%s", type_name(written_type(result)),
                    written_compression(result) ? " with " : "",
                    written_compression(result) ? value_get(stage->options, "compress")->text : "");
        separator = ", ";
    }
    fprintf(out, "\n");
}

static void print_decodes(FILE *out, const char *when, const SweepEstimate *estimate) {
    EACH (decode, estimate->decodes)
        print_safely(out, "    %s%s is decoded on the %s%s%s\n", when, decode->source->label,
                     decode->decodes_on_gpu ? "GPU" : "CPU", decode->why_not ? ", since " : "",
                     decode->why_not ? decode->why_not : "");
}

// `with_gpu` is NULL unless the device is yet to be chosen.
static void print_sweep(FILE *out, const Sweep *sweep, const SweepEstimate *estimate,
                        const SweepEstimate *with_gpu) {
    if (sweep->pass)
        fprintf(out, "  pass %d: reads %s in batches of %s, on %d thread%s\n", sweep->pass,
                bytes_text(estimate->read_bytes).text, bytes_text(estimate->tile_bytes).text,
                estimate->workers, estimate->workers > 1 ? "s" : "");
    else
        fprintf(out, estimate->read_bytes ? "  fetch, of at most %s:\n" : "  in memory:\n",
                bytes_text(estimate->read_bytes).text);
    EACH (stage, sweep->stages)
        print_stage(out, *stage);
    if (sweep->pass && estimate->most_repeats)
        fprintf(out, "    quantiles read this again: %s\n",
                estimate->most_repeats == 1
                    ? "once"
                    : phrase("usually once, and at most %d times", estimate->most_repeats).text);
    print_decodes(out, with_gpu ? "with a GPU, " : "", with_gpu ? with_gpu : estimate);
    if (estimate->may_spill)
        fprintf(out, "    these stages cut across the chunks, so decoded chunks wait in a scratch file "
                     "beside the output; more `memory` avoids that\n");
}

Status print_plan(FILE *out, Job *job) {
    Estimate estimate;
    TRY(plan_estimate(&job->plan, job->resources, &estimate));
    if (!out)
        return STATUS_OK;
    const Schedule *schedule = &job->plan.schedule;
    Estimate with_gpu;
    Resources of_gpu = job->resources;
    of_gpu.on_host = false;
    bool may_use_gpu = job->config->run.device == DEVICE_AUTO && gpu_toolkit() &&
                       plan_estimate(&job->plan, of_gpu, &with_gpu) == STATUS_OK;
    print_inputs(out, &job->inputs);
    fprintf(out, "plan, as sized for the %s:\n", job->resources.on_host ? "CPU" : "GPU");
    for (int k = 0; k < schedule->sweeps.count; k++)
        print_sweep(out, &schedule->sweeps.items[k], &estimate.sweeps[k],
                    may_use_gpu ? &with_gpu.sweeps[k] : NULL);
    if (job->config->run.device == DEVICE_AUTO)
        fprintf(out, "device: %s\n",
                may_use_gpu     ? "the CPU at first, then a GPU if there is one and it would finish sooner"
                : gpu_toolkit() ? "the CPU, since the job needs more `memory` on a GPU"
                                : "the CPU, since this ppipe was built without CUDA");
    fprintf(out, "passes: %lld%s\n", (long long)schedule->passes + estimate.most_repeats,
            !estimate.most_repeats     ? ""
            : estimate.depends_on_keys ? " at most, unless the keys make very many groups"
                                       : " at most");
    fprintf(out, "memory: %s of %s allowed%s\n", bytes_text(estimate.peak_bytes).text,
            bytes_text(job->resources.host_bytes).text,
            estimate.depends_on_keys ? ", with one group for each key; the rest depends on the keys"
            : estimate.holds_rows    ? ", and the rows that a skyline keeps, whose number the data decides"
                                     : "");
    print_safely(
        out, "output: %s%s%s, to %s\n",
        bytes_text(size_add(estimate.output_bytes, size_of_labels(&job->plan.graph, &job->inputs))).text,
        estimate.output_shrinks ? " before compression" : "",
        estimate.output_grows ? " and the results marked ?, whose size the data decides" : "",
        job->output_path ? job->output_path : "the file that -o names");
    return STATUS_OK;
}
