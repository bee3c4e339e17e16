#include "pipeline/cli/progress_bar.h"

#include <unistd.h>

#include "base/os.h"
#include "base/text.h"
#include "pipeline/cli/commands.h"
#include "pipeline/run/ranks.h"

void progress_bar_update(void *context, int64_t done_bytes, int64_t total_bytes) {
    enum { WIDTH = 20 };
    ProgressBar *bar = context;
    double now = now_seconds();
    if (!bar->start)
        *bar = (ProgressBar){isatty(STDERR_FILENO), .start = now, .last_shown = now,
                             .resumed_bytes = done_bytes};
    if (!is_first_rank() || !total_bytes || now - bar->last_shown < (bar->on_terminal ? 0.2 : 10))
        return;
    bar->last_shown = now;
    double rate = (double)(done_bytes - bar->resumed_bytes) / (now - bar->start),
           share = (double)done_bytes / (double)total_bytes;
    Phrase line =
        phrase("%s of %s, %.2f GB/s, %s left", bytes_text(done_bytes).text, bytes_text(total_bytes).text,
               rate / 1e9, rate > 0 ? seconds_text((double)(total_bytes - done_bytes) / rate).text : "?");
    if (bar->on_terminal)
        fprintf(stderr, "\r[%-*.*s] %s\033[K", WIDTH, (int)(share * WIDTH), "####################",
                line.text);
    else
        fprintf(stderr, "ppipe: %.0f%%, %s\n", 100 * share, line.text);
    bar->is_drawn = bar->on_terminal;
}

void progress_bar_note(void *bar, const char *text) {
    progress_bar_clear(bar);
    print_note(NULL, text);
}

void progress_bar_clear(ProgressBar *bar) {
    if (bar->is_drawn)
        fputs("\r\033[K", stderr);
    bar->is_drawn = false;
}
