#include "base/notes.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/status.h"

static bool is_first_of_kind(Notes *notes, const char *kind) {
    for (int k = 0; k < MAX_NOTE_KINDS; k++) {
        const char *earlier = NULL;
        if (atomic_compare_exchange_strong(&notes->kinds[k], &earlier, kind))
            return true;
        if (strcmp(earlier, kind) == 0)
            return false;
    }
    return true;
}

void note(Notes *notes, const char *format, ...) {
    if (!notes->show || !is_first_of_kind(notes, format))
        return;
    char text[FAILURE_TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    notes->show(notes->context, text);
}
