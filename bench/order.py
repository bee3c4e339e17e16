"""Quantiles and the top k."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import data
import h5py
import numpy as np
from arithmetic import racing
from contest import Contest, check
from measure import Bench, inputs_of

MEDIAN = {"s": {"op": "median", "input": "x"}}


def signal(bench: Bench, size: float = 1, dtype: str = "f4") -> tuple[str, Path]:
    count = max(1, int(32 * size * bench.scale))
    return f"{count}M {np.dtype(dtype)}", data.normal(bench.folder, (count * 2**20,), dtype, 0, 1)


def median(bench: Bench, size: float = 1, dtype: str = "f4") -> Contest:
    name, path = signal(bench, size, dtype)

    def peer(x: h5py.Dataset) -> Any:
        return np.median(x[()], overwrite_input=True)

    return Contest(f"median of {name}", {"x": path}, MEDIAN, "s.value", peer)


def cell_percentile(bench: Bench) -> Contest:
    """The file is chunked by time step."""
    shape = (max(2, int(3650 * bench.scale)), 96, 128)

    def make(part: Path) -> None:
        values = np.random.default_rng(0).normal(285, 10, shape).astype("f4")
        with h5py.File(part, "w") as file:
            file.create_dataset("x", data=values, chunks=(1, *shape[1:]))

    def peer(x: h5py.Dataset) -> Any:
        return np.quantile(x[()], 0.9, axis=0, overwrite_input=True)

    files = {"x": data.made(bench.folder / f"days_{shape[0]}.h5", make)}
    stages = {"s": {"op": "quantile", "input": "x", "q": 0.9, "axis": 0}}
    return Contest(f"90th percentile of each cell of float32 {shape}", files, stages, "s.value", peer)


def top_of(name: str, path: Path, k: int) -> Contest:
    def peer(x: h5py.Dataset) -> Any:
        values = x[()]
        return np.sort(values[np.argpartition(values, -k)[-k:]])[::-1]

    stages = {"s": {"op": "top", "input": "x", "k": k}}
    return Contest(f"top {k:,} of {name}", {"x": path}, stages, "s.values", peer)


def top(k: int, bench: Bench) -> Contest:
    return top_of(*signal(bench), k)


def top_of_ascending(k: int, bench: Bench) -> Contest:
    count = max(1, int(32 * bench.scale))
    path = data.blocks(
        bench.folder / f"ascending_{count}.h5", 1, lambda _: np.arange(count << 20, dtype="i4")
    )
    return top_of(f"{count}M ascending int32", path, k)


def median_against_max(label: str, path: Path, first_rows: int, bench: Bench) -> None:
    """The file's first rows repeat, so they have its median."""
    base = bench.ppipe(path, {"s": {"op": "max", "input": "x"}}, "gpu")
    timing = bench.ppipe(inputs_of(x=path), MEDIAN, "gpu")
    with h5py.File(path) as file:
        check(label, timing.results["s.value"], np.median(file["x"][:first_rows]))
    bench.report(
        f"median of {label}, GPU",
        f"{timing.size_bytes // base.size_bytes} passes at {timing.rate:.1f} GB/s, "
        f"{timing.rate / base.rate:.0%} of a plain max ({base.rate:.1f} GB/s)",
    )


def on_gpu(bench: Bench) -> None:
    if "gpu" not in bench.devices:
        return
    for dtype, size in ("f4", 64), ("f8", 32):
        median_against_max(*signal(bench, size, dtype), 32 * 2**20, bench)
    count = 16 * max(1, int(128 * bench.scale))
    path = data.bitshuffled_frames(bench.folder / f"bitshuffle_{count}.h5", count)
    median_against_max(f"{count / 128:g} GiB of bitshuffle+LZ4 uint16", path, 16, bench)


ON_CPU: dict[str, Callable[[Bench], None]] = {
    "median": racing(median),
    "median-float64": racing(partial(median, dtype="f8")),
    "cells": racing(cell_percentile),
    "top": racing(partial(top, 100)),
    "top-million": racing(partial(top, 10**6)),
    "top-ascending": racing(partial(top_of_ascending, 10**6)),
}
BOUNDED: dict[str, Callable[[Bench], None]] = {
    "median": lambda bench: median(bench, 8, "f8").within(bench, "48M"),
    "cells": lambda bench: cell_percentile(bench).within(bench, "48M"),
}
