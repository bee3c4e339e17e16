"""Windows and running sums of float32. Each feeds a max, so that it is computed and not written.

bottleneck's time is its read and its call: the max that checks its answer is left out.
Its means are float32, and not exact.
"""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import data
import h5py
import numpy as np
from contest import Rival, check
from measure import Bench

WINDOW = 1000
STREAMS: dict[str, dict[str, Any]] = {
    "rolling mean of 1,000": {"op": "mean", "window": WINDOW},
    "rolling max of 1,000": {"op": "max", "window": WINDOW},
    "rolling std of 1,000": {"op": "std", "window": WINDOW},
    "running sum": {"op": "prefix-sum"},
    "x - shift(x, 1)": {"op": "compute", "input": "x - shift(x, 1)"},
}


def feeding_max(stage: dict[str, Any]) -> dict[str, Any]:
    return {"w": {"input": "x", "save": "none", **stage}, "s": {"op": "max", "input": "w"}}


def rolling(op: str, bench: Bench) -> None:
    def peer(x: h5py.Dataset) -> Any:
        import bottleneck

        return getattr(bottleneck, f"move_{op}")(x[()], WINDOW)

    millions = max(1, int(32 * bench.scale))
    path = data.normal(bench.folder, (millions * 2**20,), "f4", 0, 1)
    label = f"rolling {op} of {WINDOW:,} over {millions}M float32, one thread"
    has_peer = bench.with_peers and Rival("bottleneck", "bottleneck", peer).load()
    ours, theirs = [], []
    for _ in range(bench.repeats):
        timing = bench.ppipe(
            path, feeding_max({"op": op, "window": WINDOW}), "cpu", repeats=1, settings=("threads=1",)
        )
        ours.append(timing.cpu)
        if has_peer:
            start = time.process_time()
            with h5py.File(path) as file:
                values = peer(file["x"])
            theirs.append(time.process_time() - start)
            if not np.isclose(timing.results["s.value"], np.nanmax(values), rtol=1e-2):
                raise SystemExit(f"{label}: the contenders disagree")
    text = f"{statistics.median(ours):.3f} CPU s"
    if theirs:
        lead = statistics.median(theirs) / statistics.median(ours)
        text += f"; h5py + bottleneck {statistics.median(theirs):.3f}; {lead:.2f}x its speed"
    bench.report(label, text)


def lengths(bench: Bench) -> None:
    path = data.normal(bench.folder, (max(1, int(32 * bench.scale)) * 2**20,), "f4", 0, 1)
    for op in "mean", "max":
        stages = (feeding_max({"op": op, "window": 10**power}) for power in (1, 3, 5, 7))
        seconds = (bench.ppipe(path, each, "cpu", settings=("threads=1",)).cpu for each in stages)
        bench.report(
            f"rolling {op} of 10, 1e3, 1e5 and 1e7, one thread",
            ", ".join(f"{s:.3f}" for s in seconds) + " CPU s",
        )


def on_gpu(bench: Bench) -> None:
    if "gpu" not in bench.devices:
        return
    count = max(1, int(1024 * bench.scale)) * 2**20
    path = data.normal(bench.folder, (count,), "f4", 0, 1)
    base = bench.ppipe(path, {"s": {"op": "max", "input": "x"}}, "gpu")
    for label, stage in STREAMS.items():
        timing = bench.ppipe(path, feeding_max(stage), "gpu")
        check(
            label,
            timing.results["s.index"],
            bench.ppipe(path, feeding_max(stage), "cpu", repeats=1).results["s.index"],
        )
        share = base.stream / timing.stream
        bench.report(
            f"{count / 2**28:g} GiB plain: {label} into a max, GPU",
            f"streams at {share * base.rate:.1f} GB/s, {share:.0%} of a plain max ({base.rate:.1f} GB/s)",
        )


ON_CPU: dict[str, Callable[[Bench], None]] = {
    **{op: partial(rolling, op) for op in ("mean", "max", "std")},
    "lengths": lengths,
}
