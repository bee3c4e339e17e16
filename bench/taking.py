"""Keeping some rows with take: how much of the file is read, and how fast many rows go by."""

from typing import Any

import data
import h5py
from arithmetic import racing
from contest import Contest
from measure import Bench, inputs_of


def few_frames(bench: Bench) -> None:
    count = max(100, int(1000 * bench.scale))
    frames = data.gzip_frames(bench.folder / f"gzip_{count}.h5", count)
    inputs = inputs_of(x=frames, score=data.positions(bench.folder, count, 100))
    timing = bench.ppipe(inputs, {"s": {"op": "take", "input": "x", "where": "score == 0"}}, "cpu")
    with h5py.File(bench.folder / "result.h5") as file:
        share = file["timings/bytes_read"][()] / frames.stat().st_size
    kept = len(timing.results["s.indices"]) / count
    bench.report(f"keeping {kept:.1%} of {count:,} gzip frames", f"reads {share:.2%} of the file")


def half_of_a_column(bench: Bench) -> Contest:
    def peer(x: h5py.Dataset) -> Any:
        values = x[()]
        return values[values > 0].max()

    count = max(1, int(32 * bench.scale))
    stages = {
        "kept": {"op": "take", "input": "x", "where": "x > 0", "save": "none"},
        "s": {"op": "max", "input": "kept"},
    }
    files = {"x": data.normal(bench.folder, (count * 2**20,), "f4", 0, 1)}
    return Contest(f"max of the positive rows of {count}M float32, taken", files, stages, "s.value", peer)


JOBS = {"frames": few_frames, "column": racing(half_of_a_column)}
