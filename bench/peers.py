"""The standard job without ppipe: count above a threshold, max, and a 4,096-bin histogram on [0, top].

usage: peers.py processes FILE THRESHOLD TOP      prints the answers as JSON
       peers.py moocore FILE                      prints the skyline's size and its seconds
"""

import json
import multiprocessing
import os
import sys
import time
from typing import Any

import h5py
import hdf5plugin  # noqa: F401 (lets h5py read bitshuffle)
import numpy as np

BINS = 4096
Answers = tuple[int, float, Any]


def block_rows(x: h5py.Dataset, size_bytes: int) -> int:
    return int(max(1, size_bytes * x.shape[0] // x.nbytes))


def on_numpy(path: str, threshold: float, top: float, share: int, shares: int) -> Answers:
    """Blocks that stay in the cache, read into one buffer. Integers are counted with bincount."""
    count, peak, bins = 0, -np.inf, np.zeros(BINS, np.int64)
    with h5py.File(path) as file:
        x = file["x"]
        rows = block_rows(x, 2**21)
        buffer = np.empty((rows, *x.shape[1:]), x.dtype)
        for first in range(share * rows, len(x), shares * rows):
            block = buffer[: len(x) - first]
            x.read_direct(block, np.s_[first : first + len(block)])
            count += int(np.count_nonzero(block > threshold))
            peak = max(peak, block.max())
            bins += (
                np.bincount(block.ravel(), minlength=BINS)
                if top == BINS
                else np.histogram(block, BINS, (0, top))[0]
            )
    return count, float(peak), bins


def on_processes(path: str, threshold: float, top: float) -> Answers:
    cores = len(os.sched_getaffinity(0))
    with multiprocessing.get_context("fork").Pool(cores) as pool:
        parts = pool.starmap(on_numpy, [(path, threshold, top, k, cores) for k in range(cores)])
    return sum(part[0] for part in parts), max(part[1] for part in parts), sum(part[2] for part in parts)


def main(peer: str, path: str, *numbers: str) -> None:
    if peer == "moocore":
        import moocore

        with h5py.File(path) as file:
            table = file["x"][()].astype("f8")
        start = time.perf_counter()
        print(json.dumps([int(moocore.is_nondominated(table).sum()), time.perf_counter() - start]))
    else:
        count, peak, bins = on_processes(path, *map(float, numbers))
        print(json.dumps([count, peak, bins.tolist()]))


if __name__ == "__main__":
    main(*sys.argv[1:])
