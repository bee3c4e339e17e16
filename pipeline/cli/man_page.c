// The man page, in roff.
#include <string.h>

#include "pipeline/cli/commands.h"
#include "pipeline/cli/documents.h"
#include "pipeline/cli/topics.h"

// `Words in backticks` become bold. No line starts with what roff would take for a request.
static void put(const char *text) {
    bool is_bold = false;
    for (const char *at = text; *at; at++) {
        if ((at == text || at[-1] == '\n') && strchr(".'", *at))
            fputs("\\&", stdout);
        if (*at == '`')
            fputs((is_bold = !is_bold) ? "\\fB" : "\\fR", stdout);
        else if (*at == '-' || *at == '\\')
            fputs(*at == '-' ? "\\-" : "\\e", stdout);
        else if (*at == '|') // a long list of choices may break here
            fputs("|\\:", stdout);
        else
            putchar(*at);
    }
}

static void put_line(const char *request, const char *text) {
    fputs(request, stdout);
    put(text);
    putchar('\n');
}

static void put_entry(const char *term, const char *meaning) {
    put_line(".TP\n", term);
    put_line("", meaning);
}

static void put_key(const Option *key) {
    put_line(".TP\n", phrase("`%s`", key->name).text);
    put(key->help);
    put(key->choices ? phrase(" [%s]", key->choices).text : "");
    put(key->fallback ? phrase(" (default: %s)", key->fallback).text : "");
    put_line("", key->required ? " (required)" : "");
}

static void put_part(const char *heading, const Option *keys) {
    put_line(".SS ", heading);
    for (; keys->name; keys++)
        put_key(keys);
}

static void put_commands(const Document *documents) {
    puts(".SH COMMANDS");
    for (const Command *const *command = commands; *command; command++) {
        put_line(".SS ", command_synopsis(*command).text);
        put_line("", (*command)->description);
        for (const Flag *flag = NULL; (flag = next_flag((*command)->options, flag));)
            put_entry(phrase("`%s`", flag_synopsis(flag).text).text, flag->help);
    }
    puts(".SS ppipe help TOPIC\nPrints a command's options or a stage's keys, or one of these:");
    for (const ConfigPart *part = config_parts; part->name; part++)
        put_entry(phrase("`%s`", part->name).text, part->heading);
    for (; documents->name; documents++)
        put_entry(phrase("`%s`", documents->name).text, documents->summary);
}

static bool same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

// The first stage that has this very key.
static const StageType *first_with(const Option *key) {
    for (const StageType *const *type = stage_types; *type; type++)
        for (const Option *own = (*type)->options; own->name; own++)
            if (same_text(own->name, key->name) && same_text(own->help, key->help) &&
                same_text(own->choices, key->choices) && same_text(own->fallback, key->fallback))
                return *type;
    return NULL;
}

// A key is described once, and later stages refer to that.
static void put_stage(const StageType *type) {
    put_line(".SS ", type->op);
    put_line("", type->summary);
    for (const StageType *const *earlier = stage_types; *earlier != type; earlier++) {
        Text shared = {0};
        for (const Option *key = type->options; key->name; key++)
            if (first_with(key) == *earlier)
                text_format(&shared, "%s`%s`", shared.length ? ", " : "", key->name);
        if (shared.length) {
            text_format(&shared, ": as for %s", (*earlier)->op);
            put_line(".PP\n", shared.data);
        }
        text_free(&shared);
    }
    for (const Option *key = type->options; key->name; key++)
        if (first_with(key) == type)
            put_key(key);
}

void print_man_page(const Document *all) {
    puts(".TH PPIPE 1 \"\" \"ppipe " PPIPE_VERSION "\" \"User Commands\"\n.nh\n.ad l");
    put_line(".SH NAME\n", "ppipe - stream HDF5 arrays through stages on a GPU or a CPU");
    puts(".SH SYNOPSIS\n.nf");
    for (const Command *const *command = commands; *command; command++)
        put_line("", command_synopsis(*command).text);
    put_line("", "ppipe help TOPIC\nppipe --version");
    put_line(".fi\n.SH DESCRIPTION\n",
             "`ppipe` reads arrays from HDF5 and netCDF-4 files, passes them through the stages of a YAML\n"
             "config, and writes results and timings to an HDF5 file. The same inputs and config give the\n"
             "same results, bit for bit, on any device and any number of threads or ranks.");
    put_commands(all);
    puts(".SH CONFIG");
    for (const ConfigPart *part = config_parts; part->name; part++)
        put_part(part->heading, part->keys);
    put_part("keys of `run`", run_options);
    puts(".SH STAGES");
    for (const StageType *const *type = stage_types; *type; type++)
        put_stage(*type);
    put_line(".SH SIGNALS\n",
             "On SIGTERM, SIGUSR1 or SIGHUP a run saves OUTPUT.checkpoint and exits with 75. The same\n"
             "command resumes from it, or after a crash from the last periodic one. SIGINT stops a run\n"
             "without saving.");
    puts(".SH EXIT STATUS");
    for (const ExitCode *code = exit_codes; code->meaning; code++)
        put_entry(phrase("`%d`", (int)code->status).text, code->meaning);
    puts(".SH ENVIRONMENT");
    put_entry("`HDF5_PLUGIN_PATH`", "where libhdf5 looks for filters that ppipe does not decode itself");
    put_line(".SH SEE ALSO\n",
             "The manual in `share/doc/ppipe`, and the recipes and Slurm scripts in `share/ppipe/configs`,\n"
             "under the prefix that ppipe is installed in.");
}
