#include <string.h>

#include "pipeline/cli/commands.h"

static const char options_help[] =
    "options:\n"
    "  -o, --output FILE   the result file, instead of the config's `output`\n"
    "  --set PATH=VALUE    set one config value, as in --set stages.spectrum.bins=64; VALUE is YAML\n"
    "  --device D          auto (the GPU if one is usable), cpu, gpu or gpu:N\n"
    "  --threads N         default: the CPUs that this process may use\n"
    "  --memory SIZE       ceiling on buffers and results (512M, 4GiB); default: half of what is allowed\n"
    "  --batch SIZE        bytes of input per batch, a hint; default: tuned\n"
    "  --force             replace an output file that is not a ppipe result\n"
    "  -q, --quiet         print only errors\n";

void print_usage(FILE *stream) {
    fprintf(stream,
            "ppipe streams arrays from HDF5 files through stages on the GPU or the CPU, and writes the "
            "results to HDF5.\n\n"
            "usage: ppipe run CONFIG [options]     run a job\n"
            "       ppipe check CONFIG [options]   check a job and print its plan\n"
            "       ppipe help TOPIC               the keys of `inputs`, of `run`, or of a stage\n"
            "       ppipe --version\n\n%s\nstages:\n",
            options_help);
    for (const StageType *const *type = stage_types; *type; type++)
        fprintf(stream, "  %-14s%s\n", (*type)->op, (*type)->summary);
    fputs("\nexit codes: 0 done, 2 command line or config, 3 input, 4 output, 5 device or memory, 75 "
          "interrupted\n",
          stream);
}

void print_command_help(const char *command) {
    printf("usage: ppipe %s CONFIG [options]\n\n%s\n\n%s\nkeys of `run:` in a config, which the options "
           "override:\n",
           command,
           strcmp(command, "run") == 0
               ? "Runs the stages of a YAML config, writes the result file, and prints a summary."
               : "Checks a config and its inputs, and prints the passes, the memory and the output's "
                 "size.\nNeeds no GPU, reads no bulk data and writes nothing.",
           options_help);
    options_print_help(stdout, run_options);
}

Status print_topic(const char *topic) {
    const StageType *type = stage_type_named(topic);
    if (type) {
        printf("%s: %s\n\n", type->op, type->summary);
        options_print_help(stdout, type->options);
    } else if (keyword_equal(topic, "inputs")) {
        printf("keys of an input:\n");
        options_print_help(stdout, input_options);
    } else if (strcmp(topic, "run") == 0 || strcmp(topic, "check") == 0) {
        print_command_help(topic);
    } else {
        return FAIL(
            STATUS_CONFIG,
            "no help for \"%s\"; the topics are inputs, run, check and the stages that ppipe --help lists",
            topic);
    }
    return STATUS_OK;
}
