// Completion for bash. Where it offers nothing, bash offers files.
#include <string.h>

#include "pipeline/cli/commands.h"
#include "pipeline/cli/documents.h"
#include "pipeline/cli/topics.h"

static void print_commands(void) {
    for (const Command *const *command = commands; *command; command++)
        printf("%s ", (*command)->name);
}

static void print_topics(const Document *documents) {
    print_commands();
    for (const ConfigPart *part = config_parts; part->name; part++)
        printf("%s ", part->name);
    for (const StageType *const *type = stage_types; *type; type++)
        printf("%s ", (*type)->op);
    for (; documents->name; documents++)
        printf("%s ", documents->name);
}

// For a flag that stands for a key of `run` with choices.
static void print_values(const Flag *flag) {
    for (const Option *key = run_options; flag->path && key->name; key++) {
        if (!key->choices || strcmp(flag->path, phrase("run.%s", key->name).text) != 0)
            continue;
        printf("    *,%s,*) choices='", flag->name);
        for (const char *at = key->choices; *at; at++)
            putchar(*at == '|' ? ' ' : *at);
        puts("' ;;");
    }
}

void print_completion(const Document *all) {
    puts("# shellcheck shell=bash\n"
         "# Made by `ppipe help completion`.\n"
         "_ppipe() {\n"
         "  local word=${COMP_WORDS[COMP_CWORD]} command='' choices=''\n"
         "  ((COMP_CWORD == 1)) || command=${COMP_WORDS[1]}\n"
         "  case $command,${COMP_WORDS[COMP_CWORD - 1]},$word in");
    printf("    ,*) choices='");
    print_commands();
    printf("help --version --help' ;;\n    help,help,*) choices='");
    print_topics(all);
    puts("' ;;");
    for (const Flag *flag = NULL; (flag = next_flag(~0U, flag));)
        print_values(flag);
    for (const Command *const *command = commands; *command; command++) {
        printf("    %s,*,-*) choices='", (*command)->name);
        for (const Flag *flag = NULL; (flag = next_flag((*command)->options, flag));)
            printf("%s ", flag->name);
        puts("' ;;");
    }
    puts("  esac\n"
         "  mapfile -t COMPREPLY < <(compgen -W \"$choices\" -- \"$word\")\n"
         "}\n"
         "complete -o default -F _ppipe ppipe");
}
