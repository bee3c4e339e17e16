"""Shows how far a long job has got, on standard error."""

import sys
import time


class ProgressBar:
    """A bar in a terminal or a notebook, after a second; in a log, a line every 10 seconds."""

    def __init__(self) -> None:
        self.is_live = sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)
        self.due = time.monotonic() + (1 if self.is_live else 10)
        self.first: tuple[float, int] | None = None  # when reading began, and what an earlier run had done
        self.width = 0

    def __call__(self, done_bytes: int, total_bytes: int) -> None:
        now = time.monotonic()
        start, start_bytes = self.first = self.first or (now, done_bytes)
        if now < self.due or now == start or sys.stderr is None:
            return
        self.due = now + (0.2 if self.is_live else 10)
        rate, share = (done_bytes - start_bytes) / (now - start), done_bytes / total_bytes
        left = f"{(total_bytes - done_bytes) / rate:,.0f} s" if rate > 0 else "?"
        line = f"{share:.0%} of {total_bytes / 1e9:,.2f} GB, {rate / 1e9:.2f} GB/s, {left} left"
        if self.is_live:
            line = f"[{'#' * int(20 * share):20}] {line}".ljust(self.width)
            self.width = len(line)
        print(f"\r{line}" if self.is_live else f"ppipe: {line}\n", end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self.width:
            print(f"\r{' ' * self.width}\r", end="", file=sys.stderr, flush=True)
        self.width = 0
