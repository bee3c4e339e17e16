"""The league's jobs in CuPy, which is imported only when one runs."""

import math
from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np
from groups import rings_of
from windows import WINDOW


def batches(x: h5py.Dataset) -> Iterator[tuple[slice, Any]]:
    """Rows on the GPU, 64 MiB at a time. With two pinned buffers, reading overlaps the work."""
    import cupy
    import cupyx

    shape = (min(len(x), max(1, 2**26 * len(x) // x.nbytes)), *x.shape[1:])
    buffers, resident = [cupyx.empty_pinned(shape, x.dtype) for _ in range(2)], cupy.empty(shape, x.dtype)
    stream = cupy.cuda.get_current_stream()
    sent = [stream.record(), stream.record()]
    for k, first in enumerate(range(0, len(x), shape[0])):
        sent[k % 2].synchronize()
        block = buffers[k % 2][: len(x) - first]
        rows = slice(first, first + len(block))
        x.read_direct(block, rows)
        resident[: len(block)].set(block, stream)
        sent[k % 2] = stream.record()
        yield rows, resident[: len(block)]


def whole(x: h5py.Dataset, dtype: Any = None) -> Any:
    import cupy

    values = cupy.empty(x.shape, dtype or x.dtype)
    for rows, batch in batches(x):
        values[rows] = batch
    return values


def calibrated(u: h5py.Dataset, dark: h5py.Dataset, gain: h5py.Dataset) -> Iterator[tuple[slice, Any]]:
    offset, scale = whole(dark, "f8"), whole(gain, "f8")
    return ((rows, (batch - offset) * scale) for rows, batch in batches(u))


def total(parts: Iterator[Any]) -> Any:
    return sum(parts, next(parts)).get()


def joined(parts: Iterator[Any]) -> Any:
    import cupy

    return cupy.concatenate(list(parts)).get()


def float_sum(x: h5py.Dataset) -> Any:
    return total(batch.sum(dtype="f8") for _, batch in batches(x))


def pixel_mean(x: h5py.Dataset) -> Any:
    return total(batch.sum(0, dtype="f8") for _, batch in batches(x)) / len(x)


def calibrated_count(**inputs: h5py.Dataset) -> Any:
    return joined((batch > 30).sum((1, 2)) for _, batch in calibrated(**inputs))


def calibrated_sum(**inputs: h5py.Dataset) -> Any:
    return total(batch.sum(0) for _, batch in calibrated(**inputs))


def row_sums(p: h5py.Dataset) -> Any:
    squares = (batch.astype("f8") ** 2 for _, batch in batches(p))
    return joined(sum(each.T[1:], each.T[0]).max(keepdims=True) for each in squares).max()


def pedestal(u: h5py.Dataset, table: h5py.Dataset, cell: h5py.Dataset) -> Any:
    pedestals, cells = whole(table, "f8"), whole(cell)
    return joined((batch - pedestals[cells[rows]]).sum((1, 2)) for rows, batch in batches(u))


def rings(**inputs: h5py.Dataset) -> Any:
    import cupy

    ring = cupy.asarray(rings_of(len(inputs["dark"])))
    counts = cupy.bincount(ring)
    frames = (frame.ravel() for _, batch in calibrated(**inputs) for frame in batch)
    return joined((cupy.bincount(ring, frame) / counts)[None] for frame in frames)


def grouped_means(keys: Any, shape: tuple[int, ...], parts: Iterator[tuple[slice, Any]]) -> Any:
    """Rows of `shape`, by `keys` on the GPU."""
    import cupy

    _, numbers, counts = cupy.unique(keys, return_inverse=True, return_counts=True)
    totals = cupy.zeros((len(counts), *shape))
    for rows, batch in parts:
        cupy.add.at(totals, numbers[rows], batch)
    return (totals.T / counts).T.get()


def delays(delay: h5py.Dataset, **inputs: h5py.Dataset) -> Any:
    return grouped_means(whole(delay), inputs["dark"].shape, calibrated(**inputs))


def sparse(x: h5py.Dataset, ids: h5py.Dataset) -> Any:
    return grouped_means(whole(ids), (), batches(x))


def monthly_means(t: h5py.Dataset) -> Any:
    import cupy

    days = np.datetime64("2001-01-01") + t.file["time"][()].astype("i8")
    return grouped_means(cupy.asarray(days.astype("M8[M]").astype("i8")), t.shape[1:], batches(t))


def pixel_std(x: h5py.Dataset) -> Any:
    wide = (batch.astype("f8") for _, batch in batches(x))
    mean, square = total(np.stack([each.sum(0), (each * each).sum(0)]) for each in wide) / len(x)
    return np.sqrt(np.maximum(square - mean**2, 0))


def binning(u: h5py.Dataset) -> Any:
    rows = (batch.reshape(len(batch), -1, 4, u.shape[2]).sum(2, dtype="i8") for _, batch in batches(u))
    return joined(sum(each[..., k::4] for k in range(4)) for each in rows)


def log_histogram(x: h5py.Dataset) -> Any:
    return total(np.histogram(np.log10(batch), 1000, (1, 3))[0] for _, batch in batches(x))


def median(x: h5py.Dataset) -> Any:
    """CuPy's sort is far faster than its selection."""
    values = whole(x)
    values.sort()
    return values[(len(x) - 1) // 2 : len(x) // 2 + 1].get().mean()


def cell_percentile(x: h5py.Dataset) -> Any:
    import cupy

    return cupy.quantile(whole(x), 0.9, axis=0).get()


def top(x: h5py.Dataset) -> Any:
    return np.sort(joined(np.sort(batch)[-100:].copy() for _, batch in batches(x)))[::-1][:100]


def rolling_mean(x: h5py.Dataset) -> Any:
    sums = whole(x, "f8").cumsum()
    return max(float(sums[WINDOW - 1]), float((sums[WINDOW:] - sums[:-WINDOW]).max())) / WINDOW


def rolling_max(x: h5py.Dataset) -> Any:
    """Each step about doubles the window."""
    best, window = whole(x), 1
    for _ in range(math.ceil(math.log2(WINDOW))):
        step = min(window, WINDOW - window)
        best, window = np.maximum(best[step:], best[:-step]), window + step
    return best.max().get()
