#include <string.h>

#include "pipeline/cli/commands.h"

// An option with a `path` stands for that config value.
static const struct {
    const char *name, *letter;
    bool takes_value;
    const char *path;
} flags[] = {
    {"--output", "-o", true, "output"},   {"--set", "", true, NULL},
    {"--device", "", true, "run.device"}, {"--threads", "", true, "run.threads"},
    {"--memory", "", true, "run.memory"}, {"--batch", "", true, "run.batch"},
    {"--force", "", false, NULL},         {"--quiet", "-q", false, NULL},
    {"--help", "-h", false, NULL},
};

typedef struct {
    Arena *arena;
    const char *config_path;
    VECTOR(Override) sets, options;
} Arguments;

static Status find_flag(const char *word, int *found, const char **attached) {
    Phrase name = phrase("%.*s", (int)strcspn(word, "="), word);
    Suggestion nearest = {.word = name.text};
    for (*found = 0; *found < COUNT_OF(flags); ++*found) {
        const char *letter = flags[*found].letter;
        bool is_short = *letter && strncmp(word, letter, 2) == 0 && (flags[*found].takes_value || !word[2]);
        *attached = is_short            ? (word[2] ? word + 2 + (word[2] == '=') : NULL)
                    : strchr(word, '=') ? strchr(word, '=') + 1
                                        : NULL;
        if (is_short || strcmp(name.text, flags[*found].name) == 0)
            return STATUS_OK;
        suggestion_offer(&nearest, flags[*found].name);
    }
    return FAIL(STATUS_CONFIG, "unknown option %s%s", word,
                nearest.best ? suggestion_hint(&nearest).text : "; see ppipe --help");
}

static Status add_set(Arguments *arguments, const char *assignment) {
    const char *equals = strchr(assignment, '=');
    if (!equals || equals == assignment)
        return FAIL(STATUS_CONFIG, "--set takes PATH=VALUE, as in stages.spectrum.bins=64, not \"%s\"",
                    assignment);
    const char *path = arena_text(arguments->arena, assignment, (size_t)(equals - assignment));
    PUSH(arguments->arena, arguments->sets,
         (Override){arena_format(arguments->arena, "--set %s", path), path, equals + 1, true});
    return STATUS_OK;
}

// Takes one option and its value, moving *at past what it uses.
static Status take_option(Arguments *arguments, int argc, char **argv, int *at, Invocation *invocation) {
    int k;
    const char *value;
    TRY(find_flag(argv[*at], &k, &value));
    const char *name = flags[k].name;
    if (flags[k].takes_value && !value && *at + 1 < argc)
        value = argv[++*at];
    if (flags[k].takes_value != (value != NULL))
        return FAIL(STATUS_CONFIG, "%s %s", name, value ? "takes no value" : "needs a value");
    if (flags[k].path)
        PUSH(arguments->arena, arguments->options, (Override){name, flags[k].path, value, false});
    else if (value)
        TRY(add_set(arguments, value));
    invocation->job.force |= strcmp(name, "--force") == 0;
    invocation->job.is_quiet |= strcmp(name, "--quiet") == 0;
    invocation->wants_help |= strcmp(name, "--help") == 0;
    return STATUS_OK;
}

// Quoted so that a shell would give the same words back.
static const char *command_text(Arena *arena, int argc, char **argv) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%";
    Text text = {0};
    text_format(&text, "ppipe");
    for (int k = 0; k < argc; k++) {
        const char *quote = *argv[k] && !argv[k][strspn(argv[k], plain)] ? "" : "'";
        text_format(&text, " %s", quote);
        for (const char *at = argv[k]; *at; at++)
            text_append(&text, *at == '\'' ? "'\\''" : at, *at == '\'' ? 4 : 1);
        text_format(&text, "%s", quote);
    }
    const char *command = arena_text(arena, text.data, text.length);
    text_free(&text);
    return command;
}

Status invocation_parse(Arena *arena, int argc, char **argv, Invocation *invocation) {
    Arguments arguments = {.arena = arena};
    bool options_end = false;
    for (int at = 1; at < argc; at++) {
        if (!options_end && strcmp(argv[at], "--") == 0)
            options_end = true;
        else if (!options_end && argv[at][0] == '-')
            TRY(take_option(&arguments, argc, argv, &at, invocation));
        else if (arguments.config_path)
            return FAIL(STATUS_CONFIG, "ppipe %s takes one config, and got \"%s\" and \"%s\"", argv[0],
                        arguments.config_path, argv[at]);
        else
            arguments.config_path = argv[at];
    }
    if (invocation->wants_help)
        return STATUS_OK;
    if (!arguments.config_path)
        return FAIL(STATUS_CONFIG, "ppipe %s needs a config: ppipe %s CONFIG.yaml", argv[0], argv[0]);
    EACH (option, arguments.options) // these win over --set
        PUSH(arena, arguments.sets, *option);
    invocation->job.arena = arena;
    invocation->job.config = &invocation->config;
    invocation->job.command = command_text(arena, argc, argv);
    return config_load(arena, arguments.config_path, arguments.sets.items, arguments.sets.count,
                       &invocation->config);
}
