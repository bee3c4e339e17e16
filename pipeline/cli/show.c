#include "pipeline/cli/commands.h"
#include "pipeline/cli/report.h"

static Status show(const Arguments *arguments) {
    return arguments->as_json ? print_json(arguments->arena, arguments->path)
                              : print_summary(arguments->arena, arguments->path, true);
}

const Command command_show = {
    "show",
    "RESULT",
    "a result file",
    "print a result's summary with plots, or as JSON",
    "Prints the summary that run printed, with plots of scans and of every 1-D or 2-D result.",
    TAKES_JSON,
    show,
};
