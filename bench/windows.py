"""Windows and running sums of float32. Each feeds a max, so that it is computed and not written."""

from collections.abc import Callable
from functools import partial
from typing import Any

import data
import h5py
import numpy as np
from arithmetic import racing
from contest import Contest, Rival, check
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


def rolling(op: str, bench: Bench) -> Contest:
    def peer(x: h5py.Dataset) -> Any:
        """Its sums are float32, and drift. Its time leaves out the max."""
        import bottleneck

        return partial(np.nanmax, getattr(bottleneck, f"move_{op}")(x[()], WINDOW))

    millions = max(1, int(32 * bench.scale))
    files = {"x": data.normal(bench.folder, (millions * 2**20,), "f4", 0, 1)}
    label = f"rolling {op} of {WINDOW:,} over {millions}M float32"
    rivals = (Rival("bottleneck", "bottleneck", peer, 1e-2),)
    return Contest(label, files, feeding_max({"op": op, "window": WINDOW}), "s.value", None, rivals)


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
    **{op: racing(partial(rolling, op)) for op in ("mean", "max", "std")},
    "lengths": lengths,
}
