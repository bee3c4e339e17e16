// Runs one command of ppipe for each line of its input, and prints each exit code and message.
// A test with thousands of cases then starts CUDA once.
#include <string.h>

#include "pipeline/cli/commands.h"

int main(void) {
    for (char line[4096]; fgets(line, sizeof line, stdin);) {
        char *words[64], *rest;
        int count = 0;
        for (char *word = strtok_r(line, " \n", &rest); word && count < COUNT_OF(words);
             word = strtok_r(NULL, " \n", &rest))
            words[count++] = word;
        Arena arena = {0};
        Status status = dispatch(&arena, count, words);
        printf("%d %s\n", status, status == STATUS_OK ? "" : failure_text());
        fflush(stdout);
        arena_free(&arena);
    }
    return 0;
}
