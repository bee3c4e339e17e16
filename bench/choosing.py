"""`device: auto` against the faster of the two devices, in whole-process times."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import data
from cluster import launcher
from measure import Bench
from skylines import FRONT
from streaming import MAX, plain_file, standard_job

HEAVY = {"total": {"op": "sum", "input": "sin(x) * exp(-x) + log(1 + x) * cos(3 * x)"}}
FEW_CORES, RANKS = 4, 4


def tiny_file(bench: Bench) -> Path:
    return data.uniform(bench.folder / "tiny.h5", (1000,))


def gzip_file(bench: Bench) -> Path:
    frames = max(64, int(2048 * bench.scale))
    return data.gzip_frames(bench.folder / f"gzip_{frames}.h5", frames)


def bitshuffled_file(bench: Bench) -> Path:
    frames = max(16, int(2048 * bench.scale))
    return data.bitshuffled_frames(bench.folder / f"bitshuffle_{frames}.h5", frames)


def points_file(rows: int, bench: Bench) -> Path:
    return data.points(bench.folder, "anti", int(rows * bench.scale), 8)


CASES: dict[str, tuple[str, Callable[[Bench], Path], dict[str, Any]]] = {
    "tiny": ("a tiny job", tiny_file, standard_job(0.75, 1)),
    "max": ("a max of plain float32", plain_file, MAX),
    "plain": ("the standard job on plain float32", plain_file, standard_job(0.75, 1)),
    "gzip": ("the standard job on shuffle+gzip", gzip_file, standard_job(110, 4096)),
    "bitshuffle": ("the standard job on bitshuffle+LZ4", bitshuffled_file, standard_job(2, 4096)),
    "formula": ("a sum of four math functions", plain_file, HEAVY),
    "skyline": ("a skyline of few anticorrelated rows of 8", partial(points_file, 10**6), FRONT),
    "skyline-large": ("a skyline of ten times as many", partial(points_file, 10**7), FRONT),
}


def compare(bench: Bench, name: str, cores: int, ranks: int) -> None:
    label, make, stages = CASES[name]
    path, prefix = make(bench), launcher(ranks) if ranks > 1 else ()
    run = partial(bench.ppipe, path, stages, cores=cores, prefix=prefix)
    auto = run("auto")
    timings = {device: run(device, repeats=1) for device in bench.devices}
    # A device that is far behind needs no repeats.
    if bench.repeats > 1:
        timings |= {device: run(device) for device, once in timings.items() if once.whole < 1.5 * auto.whole}
    for timing in timings.values():
        if any(value.tobytes() != auto.results[key].tobytes() for key, value in timing.results.items()):
            raise SystemExit(f"{label}: the devices disagree")
    best = min(timing.whole for timing in timings.values())
    bench.report(
        f"{label}, {cores} cores" + (f" in {ranks} ranks" if ranks > 1 else ""),
        ", ".join(f"{device.upper()} {timing.whole:.3f} s" for device, timing in timings.items())
        + f"; auto {auto.whole:.3f} s, with the {auto.device.upper()}: {auto.whole / best:.2f}x the faster"
        + ("" if auto.whole <= 1.25 * best + 0.05 else ", which is over 1.25x plus 50 ms"),
    )


def on_all_cores_and_few(name: str, bench: Bench) -> None:
    for cores in sorted({data.CORES, min(FEW_CORES, data.CORES)}, reverse=True):
        compare(bench, name, cores, 1)


def on_ranks(bench: Bench) -> None:
    for name in ["plain", "bitshuffle", "skyline-large"] if shutil.which("mpirun") else []:
        compare(bench, name, data.CORES, RANKS)


JOBS: dict[str, Callable[[Bench], None]] = {
    **{name: partial(on_all_cores_and_few, name) for name in CASES},
    "ranks": on_ranks,
}
