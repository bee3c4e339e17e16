"""Saving an array compressed. The peer is h5py with shuffle, its default level, and a chunk for each frame.

ppipe syncs its file to the disk, and h5py does not.
"""

import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import data
import h5py
import hdf5plugin
import numpy as np
from measure import Bench

SIDE = 512
ROW, COLUMN = np.ogrid[:SIDE, :SIDE]
FIELD = 280 + 20 * np.sin(ROW / 50) * np.cos(COLUMN / 70)

# One frame of each.
KINDS: dict[str, tuple[str, Callable[[np.random.Generator], Any]]] = {
    "counts": ("uint16 counts, 3 a pixel", lambda rng: rng.poisson(3, FIELD.shape).astype("u2")),
    "sparse": ("uint16 counts, 0.05 a pixel", lambda rng: rng.poisson(0.05, FIELD.shape).astype("u2")),
    "pedestal": ("uint16 noise on a pedestal", lambda rng: rng.normal(1000, 30, FIELD.shape).astype("u2")),
    "field": ("a smooth float32 field with noise", lambda rng: rng.normal(FIELD, 0.1).astype("f4")),
    "wide": ("int64 counts, 3 a pixel", lambda rng: rng.poisson(3, FIELD.shape)),
    "scaled": ("float64 counts times a gain", lambda rng: rng.poisson(20, FIELD.shape) * 1.37),
}

PEER_FILTERS: dict[str, Any] = {
    "gzip": {"compression": "gzip", "shuffle": True},
    "zstd": {**hdf5plugin.Zstd(), "shuffle": True},
    "bitshuffle": hdf5plugin.Bitshuffle(),
}


def frames(bench: Bench, kind: str, size_bytes: int) -> Path:
    frame = KINDS[kind][1]
    count = max(1, int(size_bytes * bench.scale) // frame(np.random.default_rng(0)).nbytes)
    return data.blocks(bench.folder / f"saving_{kind}_{count}.h5", count, lambda rng: frame(rng)[None])


def saved(codec: str) -> dict[str, Any]:
    return {"s": {"op": "compute", "input": "x", "save": "values", "compress": codec}}


def in_h5py(source: Path, target: Path, codec: str) -> float:
    """Gives the CPU seconds."""
    start = time.process_time()
    with h5py.File(source) as file, h5py.File(target, "w") as out:
        x = file["x"]
        values = out.create_dataset("x", x.shape, x.dtype, chunks=(1, SIDE, SIDE), **PEER_FILTERS[codec])
        for k, frame in enumerate(x):
            values[k] = frame
    return time.process_time() - start


def check(source: Path, result: Path) -> None:
    with h5py.File(source) as file, h5py.File(result) as ours:
        if not all(np.array_equal(a, b) for a, b in zip(file["x"], ours["results/s/values"], strict=True)):
            raise SystemExit(f"{source.name}: the saved values differ")


def one_thread(kind: str, codec: str, bench: Bench) -> None:
    source, result, other = frames(bench, kind, 2**27), bench.folder / "result.h5", bench.folder / "peer.h5"
    ours, theirs = [], []
    for _ in range(bench.repeats):
        ours.append(bench.ppipe(source, saved(codec), "cpu", repeats=1, settings=("threads=1",)).cpu)
        theirs += [in_h5py(source, other, codec)] if bench.with_peers else []
    check(source, result)
    seconds, size = statistics.median(ours), result.stat().st_size
    text = f"{seconds:.3f} CPU s, to 1/{source.stat().st_size / size:.1f}"
    if theirs:
        text += (
            f"; h5py {statistics.median(theirs):.3f}; {statistics.median(theirs) / seconds:.2f}x its speed"
        )
        text += f", {size / other.stat().st_size:.2f}x its size"
        other.unlink()
    bench.report(f"saving {KINDS[kind][0]} with {codec}, one thread", text)


def scaling(bench: Bench) -> None:
    """256 MiB for each core. The whole run adds copying the chunks into place, and the sync."""
    source = frames(bench, "counts", 2**28 * data.CORES)
    timings = {}
    for cores in sorted({min(each, data.CORES) for each in (1, 2, 4, 8, data.CORES)}):
        timing = timings[cores] = bench.ppipe(source, saved("gzip"), "cpu", cores)
        bench.report(
            f"saving {KINDS['counts'][0]} with gzip, {cores} core{'s' * (cores > 1)}",
            f"streams at {timing.rate:.2f} GB/s, {timings[1].stream / timing.stream:.1f}x one core; "
            f"{timing.whole:.2f} s in all, {timings[1].whole / timing.whole:.1f}x",
        )


JOBS: dict[str, Callable[[Bench], None]] = {
    **{kind: partial(one_thread, kind, "gzip") for kind in KINDS},
    "zstd": partial(one_thread, "counts", "zstd"),
    "bitshuffle": partial(one_thread, "counts", "bitshuffle"),
}
