// The commands, and their command lines.
#pragma once

#include "pipeline/library/request.h"

// Groups of options.
enum { TAKES_SETTINGS = 1, TAKES_OUTPUT = 2, TAKES_JSON = 4, TAKES_EXPORT = 8, TAKES_TOLERANCE = 16 };

// An option of the command line. One with a `path` stands for that config value.
typedef struct {
    const char *name, *letter, *value, *path;
    unsigned group;
    const char *help;
} Flag;

typedef struct {
    Arena *arena;
    const char *path; // the first operand
    VECTOR(const char *) operands;
    VECTOR(Override) overrides;
    const char *text;                 // as typed
    const char *output, *rtol, *atol; // or NULL
    double start;
    bool force, is_quiet, as_json, wants_help;
} Arguments;

typedef struct {
    const char *name;
    const char *operand, *noun; // "CONFIG", "a config"
    const char *summary, *description;
    unsigned options;
    Status (*run)(const Arguments *arguments);
    bool takes_many; // operands
} Command;

extern const Command command_run, command_check, command_init, command_show, command_verify, command_export,
    command_diff;
extern const Command *const commands[]; // ends with NULL
Phrase command_synopsis(const Command *command);

// `argv[0]` is the command's name.
MUST_USE Status dispatch(Arena *arena, int argc, char **argv);
MUST_USE Status arguments_parse(const Command *command, int argc, char **argv, Arguments *arguments);
// The flags of those groups in turn, from NULL to NULL.
const Flag *next_flag(unsigned groups, const Flag *after);
Phrase flag_synopsis(const Flag *flag);
// Shows a note on standard error, for Notes.show.
void print_note(void *unused, const char *text);
// For a command whose operand is a config. The caller frees it.
ppipe_job *library_job_of_arguments(const Arguments *arguments);

void print_usage(FILE *stream);
void print_command_help(const Command *command);
// `ppipe help`, with a command, a stage's op, a part of a config or a document.
MUST_USE Status print_topic(const char *topic);
