// The commands. `argv[0]` is the command's name.
#pragma once

#include "pipeline/run/job.h"

// What `run` and `check` take from the command line.
typedef struct {
    Config config;
    Job job;
    bool wants_help;
} Invocation;

// Parses the options, loads the config, and sets the job's first fields.
MUST_USE Status invocation_parse(Arena *arena, int argc, char **argv, Invocation *invocation);

MUST_USE Status dispatch(Arena *arena, int argc, char **argv);

MUST_USE Status command_run(Job *job);
MUST_USE Status command_check(Job *job);

// Prints what a result file holds, a line or two for each stage.
MUST_USE Status print_summary(Arena *arena, const char *path);

void print_usage(FILE *stream);
void print_command_help(const char *command);
// `ppipe help`, with a stage's op or a section of the config.
MUST_USE Status print_topic(const char *topic);
