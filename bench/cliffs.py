"""Ordinary jobs that become far slower or larger than they look, if planned naively."""

from pathlib import Path
from typing import Any

import data
import h5py
import numpy as np
from arithmetic import detector, rows_in, triples
from contest import Contest, check
from measure import Bench, inputs_of
from streaming import MAX


def read(path: Path) -> Any:
    with h5py.File(path) as file:
        return file["x"][()]


def save(bench: Bench, **arrays: Any) -> Path:
    """A peer writes its large results, as ppipe does."""
    with h5py.File(bench.folder / "peer.h5", "w") as file:
        file.update(arrays)
    return bench.folder / "peer.h5"


def against_max(bench: Bench, label: str, path: Path, stages: dict[str, Any], answer: Any) -> None:
    """`answer` is that of the stage `top`."""
    for device in bench.devices:
        base, timing = (bench.ppipe(path, job, device) for job in (MAX, stages))
        check(label, timing.results["top.value"], answer)
        bench.report(
            f"{label}, {device.upper()}",
            f"{timing.whole:.2f} s, {timing.whole / base.whole:.1f}x the time of a plain max; "
            f"peak {bench.peak_mib(path, stages, device):.0f} MiB",
        )


def short_lanes(bench: Bench) -> None:
    path = triples(bench)
    answer = read(path).sum(1, dtype="f8").max()
    for text, saving in ("saved", {}), ("not saved", {"save": "none"}):
        stages = {"s": {"op": "sum", "input": "x", "axis": 1, **saving}, "top": {"op": "max", "input": "s"}}
        against_max(bench, f"sum of ({rows_in(path):,}, 3) over axis 1, {text}", path, stages, answer)


def gather(bench: Bench) -> None:
    def peer(table: h5py.Dataset, at: h5py.Dataset) -> Any:
        values = table[()][at[()]]
        save(bench, values=values)
        return values

    count = int(10**7 * bench.scale)
    files = {
        "table": data.normal(bench.folder, (256,), "f4", 0, 1),
        "at": data.positions(bench.folder, count, 256),
    }
    stages = {"s": {"op": "take", "input": "table", "at": "at"}}
    Contest(f"take of {count:,} positions from a table of 256", files, stages, "s.values", peer).race(bench)


def end_of_scan(bench: Bench) -> None:
    rows = max(1, int(2**18 * bench.scale))
    path = data.uniform(bench.folder / f"rows_{rows}.h5", (rows, 1024))
    stages = {
        "r": {"op": "prefix-max", "input": "x", "axis": 1, "save": "none"},
        "top": {"op": "max", "input": "r[:, -1]"},
    }
    against_max(bench, f"max(r[:, -1]) of a {bench.scale:g} GiB scan", path, stages, read(path).max())


def two_slices(bench: Bench) -> None:
    count = max(2, int(128 * bench.scale))
    path = data.gzip_frames(bench.folder / f"gzip_{count}.h5", count)
    x = inputs_of(x=path)["x"]
    inputs = {"later": x | {"slice": "1:"}, "earlier": x | {"slice": ":-1"}}
    label, answer = (
        "max of the difference of gzip frames sliced 1: and :-1",
        np.diff(read(path).view("i2"), axis=0).max(),
    )
    for device in bench.devices:
        base = bench.ppipe(path, MAX, device)
        timing = bench.ppipe(inputs, {"top": {"op": "max", "input": "later - earlier"}}, device)
        check(label, timing.results["top.value"], answer)
        bench.report(
            f"{label}, {device.upper()}",
            f"{timing.stream / base.stream:.2f}x the time of a plain max; "
            f"bytes_decoded {timing.size_bytes:,}, {timing.size_bytes / base.size_bytes:.2f}x the dataset",
        )


def map_formula(bench: Bench) -> None:
    files, formula = detector(bench), "sqrt(dark * dark + gain * gain) / (1 + gain * gain) / sqrt(dark)"
    dark, gain = (read(files[name]).astype("f8") for name in ("dark", "gain"))
    weight = np.sqrt(dark * dark + gain * gain) / (1 + gain * gain) / np.sqrt(dark)
    inputs = inputs_of(**files, weight=save(bench, x=weight))
    label = "max of a 2-D formula times a stack of frames"
    for device in bench.devices:
        inline, ready = (
            bench.ppipe(inputs, {"top": {"op": "max", "input": f"u * ({text})"}}, device)
            for text in (formula, "weight")
        )
        check(label, inline.results["top.value"], ready.results["top.value"])
        bench.report(
            f"{label}, {device.upper()}",
            f"{inline.stream:.3f} s, {inline.stream / ready.stream:.2f}x the time with that map in a file",
        )


def skyline_of_ties(bench: Bench) -> None:
    def peer(x: h5py.Dataset) -> Any:
        table = x[()]
        indices = np.flatnonzero(table == table.min())
        save(bench, indices=indices, points=table[indices])
        return indices

    n = int(10**7 * bench.scale)
    files = {"x": data.points(bench.folder, "few values", n, 1)}
    stages = {"s": {"op": "skyline", "input": "x", "duplicates": "all"}}
    Contest(f"1-D skyline of {n:,} rows, a quarter tied", files, stages, "s.indices", peer).race(bench)


def skyline_of_all(bench: Bench) -> None:
    def peer(x: h5py.Dataset) -> Any:
        table = x[()]
        order = np.lexsort(table.T[::-1])
        second = table[order, 1]
        indices = np.sort(order[np.r_[True, second[1:] < np.minimum.accumulate(second)[:-1]]])
        save(bench, indices=indices, points=table[indices])
        return indices

    n = int(2 * 10**6 * bench.scale)
    files, stages = {"x": data.points(bench.folder, "front", n, 2)}, {"s": {"op": "skyline", "input": "x"}}
    Contest(f"skyline of {n:,} rows of 2, all on the front", files, stages, "s.indices", peer).race(bench)


JOBS = {
    "short-lanes": short_lanes,
    "take": gather,
    "scan": end_of_scan,
    "slices": two_slices,
    "formula": map_formula,
    "skyline-ties": skyline_of_ties,
    "skyline-front": skyline_of_all,
}
