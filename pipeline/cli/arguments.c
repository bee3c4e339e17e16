#include <string.h>
#include <unistd.h>

#include "base/os.h"
#include "pipeline/cli/commands.h"
#include "pipeline/cli/signals.h"

static const Flag flags[] = {
    {"--output", "-o", "FILE", "output", TAKES_OUTPUT, "the result file, instead of the config's `output`"},
    {"--set", "", "PATH=VALUE", NULL, TAKES_SETTINGS,
     "set one config value, as in --set stages.spectrum.bins=64; VALUE is YAML"},
    {"--device", "", "D", "run.device", TAKES_SETTINGS, "auto (whichever is faster), cpu, gpu or gpu:N"},
    {"--threads", "", "N", "run.threads", TAKES_SETTINGS, "default: the CPUs that this process may use"},
    {"--memory", "", "SIZE", "run.memory", TAKES_SETTINGS,
     "ceiling on buffers and results (512M, 4GiB); default: half of what is allowed"},
    {"--batch", "", "SIZE", "run.batch", TAKES_SETTINGS, "bytes of input per batch, a hint; default: tuned"},
    {"--force", "", NULL, NULL, TAKES_OUTPUT, "replace an output file that is not a ppipe result"},
    {"--output", "-o", "FILE", NULL, TAKES_EXPORT, "the file to write, whose name ends in .csv or .nc"},
    {"--force", "", NULL, NULL, TAKES_EXPORT, "replace that file if it exists"},
    {"--rtol", "", "R", NULL, TAKES_TOLERANCE, "allow a difference of R times B's value; default: 0"},
    {"--atol", "", "A", NULL, TAKES_TOLERANCE, "and of A more; default: 0"},
    {"--json", "", NULL, NULL, TAKES_JSON, "print the file as JSON"},
    {"--quiet", "-q", NULL, NULL, TAKES_SETTINGS | TAKES_EXPORT | TAKES_TOLERANCE, "print only errors"},
    {"--help", "-h", NULL, NULL, ~0U, "print this help"},
};

const Flag *next_flag(unsigned groups, const Flag *after) {
    for (const Flag *flag = after ? after + 1 : flags; flag < flags + COUNT_OF(flags); flag++)
        if (flag->group & groups || flag->group == ~0U)
            return flag;
    return NULL;
}

Phrase flag_synopsis(const Flag *flag) {
    return phrase("%s%s%s%s%s", flag->letter, *flag->letter ? ", " : "", flag->name, flag->value ? " " : "",
                  flag->value ? flag->value : "");
}

static Status find_flag(const Command *command, const char *word, int *found, const char **attached) {
    Phrase name = phrase("%.*s", (int)strcspn(word, "="), word);
    Suggestion nearest = {.word = name.text};
    for (*found = 0; *found < COUNT_OF(flags); ++*found) {
        const char *letter = flags[*found].letter;
        if (!(flags[*found].group & command->options) && flags[*found].group != ~0U)
            continue;
        bool is_short = *letter && strncmp(word, letter, 2) == 0 && (flags[*found].value || !word[2]);
        *attached = is_short            ? (word[2] ? word + 2 + (word[2] == '=') : NULL)
                    : strchr(word, '=') ? strchr(word, '=') + 1
                                        : NULL;
        if (is_short || strcmp(name.text, flags[*found].name) == 0)
            return STATUS_OK;
        suggestion_offer(&nearest, flags[*found].name);
    }
    return FAIL(STATUS_CONFIG, "unknown option %s%s", word,
                nearest.best ? suggestion_hint(&nearest).text
                             : phrase("; see ppipe %s --help", command->name).text);
}

static Status add_set(Arguments *arguments, const char *assignment) {
    const char *equals = strchr(assignment, '=');
    if (!equals || equals == assignment)
        return FAIL(STATUS_CONFIG, "--set takes PATH=VALUE, as in stages.spectrum.bins=64, not \"%s\"",
                    assignment);
    const char *path = arena_text(arguments->arena, assignment, (size_t)(equals - assignment));
    PUSH(arguments->arena, arguments->overrides,
         (Override){arena_format(arguments->arena, "--set %s", path), path, equals + 1, true});
    return STATUS_OK;
}

// Takes one option and its value, moving *at past what it uses.
static Status take_option(const Command *command, int argc, char **argv, int *at, Arguments *arguments) {
    int k;
    const char *value;
    TRY(find_flag(command, argv[*at], &k, &value));
    const char *name = flags[k].name;
    if (flags[k].value && !value && *at + 1 < argc)
        value = argv[++*at];
    if (!flags[k].value != !value)
        return FAIL(STATUS_CONFIG, "%s %s", name, value ? "takes no value" : "needs a value");
    if (flags[k].path)
        PUSH(arguments->arena, arguments->overrides, (Override){name, flags[k].path, value, false});
    else if (value && strcmp(name, "--set") == 0)
        TRY(add_set(arguments, value));
    arguments->output = strcmp(name, "--output") == 0 ? value : arguments->output;
    arguments->rtol = strcmp(name, "--rtol") == 0 ? value : arguments->rtol;
    arguments->atol = strcmp(name, "--atol") == 0 ? value : arguments->atol;
    arguments->force |= strcmp(name, "--force") == 0;
    arguments->as_json |= strcmp(name, "--json") == 0;
    arguments->is_quiet |= strcmp(name, "--quiet") == 0;
    arguments->wants_help |= strcmp(name, "--help") == 0;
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

// The other options win over --set, so they go last.
static void put_sets_first(Arguments *arguments) {
    __typeof__(arguments->overrides) given = arguments->overrides, ordered = {0};
    for (int is_set = 1; is_set >= 0; is_set--)
        EACH (override, given)
            if (override->is_yaml == is_set)
                PUSH(arguments->arena, ordered, *override);
    arguments->overrides = ordered;
}

Status arguments_parse(const Command *command, int argc, char **argv, Arguments *arguments) {
    bool options_end = false;
    arguments->start = now_seconds();
    arguments->text = command_text(arguments->arena, argc, argv);
    for (int at = 1; at < argc; at++) {
        if (!options_end && strcmp(argv[at], "--") == 0)
            options_end = true;
        else if (!options_end && argv[at][0] == '-' && argv[at][1])
            TRY(take_option(command, argc, argv, &at, arguments));
        else if (arguments->operands.count && !command->takes_many)
            return FAIL(STATUS_CONFIG, "ppipe %s takes one %s, and got \"%s\" and \"%s\"", command->name,
                        command->operand, arguments->operands.items[0], argv[at]);
        else
            PUSH(arguments->arena, arguments->operands, argv[at]);
    }
    arguments->path = arguments->operands.count ? arguments->operands.items[0] : NULL;
    put_sets_first(arguments);
    return arguments->path || arguments->wants_help
               ? STATUS_OK
               : FAIL(STATUS_CONFIG, "ppipe %s needs %s: ppipe %s %s", command->name, command->noun,
                      command->name, command->operand);
}

void print_note(void *unused, const char *text) {
    (void)unused;
    if (!is_first_rank())
        return;
    if (isatty(STDERR_FILENO)) // the progress bar may be there
        fputs("\r\033[K", stderr);
    print_safely(stderr, "ppipe: note: %s\n", text);
}

ppipe_job *library_job_of_arguments(const Arguments *arguments) {
    ppipe_job *job = ppipe_job_from_file(arguments->path);
    EACH (override, arguments->overrides)
        job_add_override(job, *override);
    ppipe_job_set_force(job, arguments->force);
    ppipe_job_on_note(job, arguments->is_quiet ? NULL : print_note, NULL);
    job_give_process(job, &(Process){arguments->text, arguments->start, &signals_control});
    return job;
}
