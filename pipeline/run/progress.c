#include "pipeline/run/progress.h"

#include <unistd.h>

#include "base/os.h"
#include "base/text.h"

void progress_start(Progress *progress, int64_t total_bytes, int64_t resumed_bytes, bool is_quiet) {
    double now = now_seconds();
    *progress = (Progress){.is_quiet = is_quiet,
                           .on_terminal = isatty(STDERR_FILENO),
                           .start = now,
                           .last_shown = now,
                           .total_bytes = total_bytes,
                           .earlier_bytes = resumed_bytes,
                           .resumed_bytes = resumed_bytes};
}

void progress_update(Progress *progress, int64_t sweep_bytes) {
    enum { WIDTH = 20 };
    double now = now_seconds();
    if (progress->is_quiet || !progress->total_bytes ||
        now - progress->last_shown < (progress->on_terminal ? 0.2 : 10))
        return;
    progress->last_shown = now;
    int64_t done = min64(progress->earlier_bytes + sweep_bytes, progress->total_bytes);
    double rate = (double)(done - progress->resumed_bytes) / (now - progress->start),
           share = (double)done / (double)progress->total_bytes;
    Phrase line =
        phrase("%s of %s, %.2f GB/s, %s left", bytes_text(done).text, bytes_text(progress->total_bytes).text,
               rate / 1e9, rate > 0 ? seconds_text((double)(progress->total_bytes - done) / rate).text : "?");
    if (progress->on_terminal)
        fprintf(stderr, "\r[%-*.*s] %s\033[K", WIDTH, (int)(share * WIDTH), "####################",
                line.text);
    else
        fprintf(stderr, "ppipe: %.0f%%, %s\n", 100 * share, line.text);
    progress->has_bar = progress->on_terminal;
}

void progress_clear(Progress *progress) {
    if (progress->has_bar)
        fputs("\r\033[K", stderr);
    progress->has_bar = false;
}
