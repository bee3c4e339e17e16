"""Calibration, exact sums and math functions. CAL is (u - dark) * gain, on uint16 frames with float32 maps.

The peers work in float64, a frame at a time.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import data
import h5py
import numpy as np
from contest import Contest, check
from measure import Bench, inputs_of

CAL = "(u - dark) * gain"
CAL_SUM = {"s": {"op": "sum", "input": CAL, "axis": 0}}
MODULE, CELLS = (512, 128), 32  # a detector module whose pixels each have memory cells


def cal_count(threshold: float) -> dict[str, Any]:
    return {"s": {"op": "filter-count", "input": "u", "where": f"{CAL} > {threshold}", "axis": [1, 2]}}


def count_in_numpy(threshold: float, u: Any, dark: Any, gain: Any) -> Any:
    dark, gain = dark[()].astype("f8"), gain[()].astype("f8")
    return [np.count_nonzero((frame - dark) * gain > threshold) for frame in u]


def sum_in_numpy(u: Any, dark: Any, gain: Any) -> Any:
    dark, gain, total = dark[()].astype("f8"), gain[()].astype("f8"), np.zeros(dark.shape)
    for frame in u:
        total += (frame - dark) * gain
    return total


def frames(bench: Bench, shape: tuple[int, int], dtype: str, mean: float, size: float = 1) -> Path:
    """`size` times 256 MiB."""
    count = int(size * bench.scale * 2**28 / (shape[0] * shape[1] * np.dtype(dtype).itemsize))
    return data.normal(bench.folder, (max(1, count), *shape), dtype, mean, 15)


def maps(bench: Bench, shape: tuple[int, int], level: float) -> dict[str, Path]:
    return {
        "dark": data.normal(bench.folder, shape, "f4", level, level / 100),
        "gain": data.normal(bench.folder, shape, "f4", 1, 0.05),
    }


def detector(bench: Bench) -> dict[str, Path]:
    return {"u": frames(bench, data.FRAME, "u2", 1000), **maps(bench, data.FRAME, 1000)}


def triples(bench: Bench, size: float = 1) -> Path:
    return data.normal(bench.folder, (max(1, int(64 * size * bench.scale)) * 2**18, 3), "f4", 0, 1)


def rows_in(path: Path) -> int:
    with h5py.File(path) as file:
        return len(file["x"])


def float_sum(bench: Bench) -> Contest:
    def peer(x: h5py.Dataset) -> Any:
        return sum(frame.sum(dtype="f8") for frame in x)

    files, stages = {"x": frames(bench, data.FRAME, "f4", 0)}, {"s": {"op": "sum", "input": "x"}}
    return Contest("sum of float32 of mixed signs", files, stages, "s.value", peer)


def pixel_mean(bench: Bench) -> Contest:
    def peer(x: h5py.Dataset) -> Any:
        total = np.zeros(x.shape[1:])
        for frame in x:
            total += frame
        return total / len(x)

    files, stages = {"x": frames(bench, data.FRAME, "f4", 0)}, {"s": {"op": "mean", "input": "x", "axis": 0}}
    return Contest("mean of each float32 pixel", files, stages, "s.value", peer)


def calibrated_count(bench: Bench) -> Contest:
    peer = partial(count_in_numpy, 30)
    return Contest("count of CAL > 30 in each frame", detector(bench), cal_count(30), "s.count", peer)


def calibrated_sum(bench: Bench) -> Contest:
    return Contest("sum of CAL for each pixel", detector(bench), CAL_SUM, "s.value", sum_in_numpy)


def row_sums(bench: Bench, size: float = 1) -> Contest:
    def peer(p: h5py.Dataset) -> Any:
        rows = 2**15  # which stay in the cache
        return max((p[k : k + rows].astype("f8") ** 2).sum(1).max() for k in range(0, len(p), rows))

    stages = {
        "squares": {"op": "sum", "input": "p**2", "axis": 1, "save": "none"},
        "s": {"op": "max", "input": "squares"},
    }
    path = triples(bench, size)
    label = f"max of the row sums of p**2, float32 ({rows_in(path):,}, 3)"
    return Contest(label, {"p": path}, stages, "s.value", peer)


def pedestal(bench: Bench, size: float = 1) -> Contest:
    def peer(u: h5py.Dataset, table: h5py.Dataset, cell: h5py.Dataset) -> Any:
        pedestals = table[()].astype("f8")
        return [(frame - pedestals[k]).sum() for frame, k in zip(u, cell[()], strict=True)]

    files = {"u": frames(bench, MODULE, "u2", 1000, size)}
    count = rows_in(files["u"])
    files["table"] = data.normal(bench.folder, (CELLS, *MODULE), "f4", 1000, 10)
    files["cell"] = data.positions(bench.folder, count, CELLS)
    stages = {
        "pedestal": {"op": "take", "input": "table", "at": "cell", "save": "none"},
        "s": {"op": "sum", "input": "u - pedestal", "axis": [1, 2]},
    }
    label = f"sum for each of {count:,} frames, less a pedestal taken from {CELLS} memory cells"
    return Contest(label, files, stages, "s.value", peer)


def log_histogram(bench: Bench) -> Contest:
    def peer(x: h5py.Dataset) -> Any:
        rows = 2**16  # which stay in the cache
        return sum(np.histogram(np.log10(x[k : k + rows]), 1000, (1, 3))[0] for k in range(0, len(x), rows))

    path = data.normal(bench.folder, (max(1, int(32 * bench.scale)) * 2**20,), "f8", 100, 15)
    stages = {"s": {"op": "histogram", "input": "log10(x)", "bins": 1000, "range": [1, 3]}}
    return Contest("histogram of log10 of float64", {"x": path}, stages, "s.counts", peer)


def against_max(
    label: str, stages: dict[str, Any], answer: str, peer: Callable[..., Any], bench: Bench
) -> None:
    """The frames repeat, so the peer takes how often, the first 16, and the maps."""
    if "gpu" not in bench.devices:
        return
    rounds = max(1, int(128 * bench.scale))
    path = data.bitshuffled_frames(bench.folder / f"bitshuffle_{16 * rounds}.h5", 16 * rounds)
    files = maps(bench, (2048, 2048), 0.5)
    base = bench.ppipe(path, {"s": {"op": "max", "input": "x"}}, "gpu")
    timing = bench.ppipe(inputs_of(u=path, **files), stages, "gpu")
    with h5py.File(path) as u, h5py.File(files["dark"]) as dark, h5py.File(files["gain"]) as gain:
        check(label, timing.results[answer], peer(rounds, u["x"][:16], dark["x"], gain["x"]))
    share = base.stream / timing.stream
    bench.report(
        f"{rounds / 8:g} GiB bitshuffle+LZ4: {label}, GPU",
        f"streams at {share * base.rate:.1f} GB/s, {share:.0%} of a plain max ({base.rate:.1f} GB/s)",
    )


def racing(contest: Callable[[Bench], Contest]) -> Callable[[Bench], None]:
    return lambda bench: contest(bench).race(bench)


ON_CPU = {
    "sum": racing(float_sum),
    "mean": racing(pixel_mean),
    "cal-count": racing(calibrated_count),
    "cal-sum": racing(calibrated_sum),
    "row-sums": racing(row_sums),
    "pedestal": racing(pedestal),
    "log10": racing(log_histogram),
}
ON_GPU = {
    "cal-count": partial(
        against_max,
        "count of CAL > 3 in each frame",
        cal_count(3),
        "s.count",
        lambda rounds, *first: rounds * count_in_numpy(3, *first),
    ),
    "cal-sum": partial(
        against_max,
        "sum of CAL for each pixel",
        CAL_SUM,
        "s.value",
        lambda rounds, *first: rounds * sum_in_numpy(*first),
    ),
}
BOUNDED: dict[str, Callable[[Bench], None]] = {
    "row-sums": lambda bench: row_sums(bench, 10).within(bench, "48M"),
    "pedestal": lambda bench: pedestal(bench, 10).within(bench, "48M"),
}
