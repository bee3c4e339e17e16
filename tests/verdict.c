// Prints the verdict of `device: auto` for each line of its input: the fields of an Outlook, in order, then 1
// on the GPU or 0, and the moves so far.
#include "pipeline/plan/verdict.h"

#include <stdio.h>
#include <stdlib.h>

int main(void) {
    static const char *const words[] = {[VERDICT_TOO_SOON] = "soon",
                                        [VERDICT_TOO_SHORT] = "short",
                                        [VERDICT_NO_FASTER] = "stay",
                                        [VERDICT_START_GPU] = "start",
                                        [VERDICT_MOVE] = "move"};
    for (char line[1024]; fgets(line, sizeof line, stdin);) {
        double x[10];
        char *rest = line;
        for (int k = 0; k < COUNT_OF(x); k++)
            x[k] = strtod(rest, &rest);
        Outlook outlook = {x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7]};
        puts(words[verdict_of(&outlook, x[8] > 0, (int)x[9])]);
        fflush(stdout);
    }
    return 0;
}
