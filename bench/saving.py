"""Saving an array compressed. The peer is h5py with shuffle, its default level, and a chunk for each frame.

ppipe syncs its file to the disk, and h5py does not.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import data
import h5py
import hdf5plugin
import numpy as np
from contest import Contest, Rival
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


def written(path: Path) -> Any:
    with h5py.File(path) as file:
        return file["x"][()]


def compressed(kind: str, codec: str, bench: Bench) -> Contest:
    target = bench.folder / "peer.h5"

    def in_h5py(x: h5py.Dataset) -> Any:
        with h5py.File(target, "w") as out:
            values = out.create_dataset("x", x.shape, x.dtype, chunks=(1, SIDE, SIDE), **PEER_FILTERS[codec])
            for k, frame in enumerate(x):
                values[k] = frame
        return partial(written, target)

    files, rivals = {"x": frames(bench, kind, 2**27)}, (Rival("h5py", "h5py", in_h5py),)
    return Contest(f"saving {KINDS[kind][0]} with {codec}", files, saved(codec), "s.values", None, rivals)


def one_thread(kind: str, codec: str, bench: Bench) -> None:
    contest = compressed(kind, codec, bench)
    contest.race(bench)
    size = (bench.folder / "result.h5").stat().st_size
    text = f"1/{contest.files['x'].stat().st_size / size:.1f} of the input's"
    if bench.with_peers:
        text += f"; {size / (bench.folder / 'peer.h5').stat().st_size:.2f}x h5py's"
    bench.report(f"{contest.label}, size", text)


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
