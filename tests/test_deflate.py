"""ppipe's deflate encoder against zlib: each chunk inflates to its bytes, and is about as small."""

import zlib

import h5py
import numpy as np
import pytest


def piece(rng):
    """Bytes that lead the encoder down one of its paths, in lengths around its limits."""
    length = int(rng.choice([1, 3, 4, 5, 257, 258, 259, 262, 517, 8192, 32768, 65536]) + rng.integers(3))
    period = int(rng.choice([1, 2, 3, 7, 255, 4097, 32767, 32768, 32769]))
    return [
        lambda: rng.integers(0, 256, length),
        lambda: rng.poisson(rng.choice([0.002, 0.05, 3]), length),
        lambda: np.resize(rng.integers(0, 256, period), period + length),
        lambda: np.repeat(rng.integers(0, 256, length // 4 + 1), rng.integers(3, 7)),
        lambda: rng.geometric(0.39, length),
    ][rng.integers(5)]().astype("u1")


def chunks_of(ppipe, arrays):
    """Checks each stored chunk, and gives the sizes: ppipe's, and zlib's at h5py's level."""
    stages = {
        f"s_{name}": {"op": "compute", "input": name, "save": "values", "compress": "gzip"} for name in arrays
    }
    ppipe.run({"inputs": ppipe.write_data(arrays), "stages": stages})
    sizes = {}
    with h5py.File(ppipe.folder / "out.h5") as file:
        for name, x in arrays.items():
            dataset = file[f"results/s_{name}/values"]
            assert dataset.chunks == x.shape
            stored = dataset.id.read_direct_chunk((0,) * x.ndim)[1]
            shuffled = x.reshape(-1, 1).view("u1").T.tobytes()
            inflater = zlib.decompressobj()
            assert inflater.decompress(stored) == shuffled and inflater.eof and not inflater.unused_data, name
            sizes[name] = len(stored), len(zlib.compress(shuffled, 4))
    return sizes


@pytest.mark.parametrize("seed", range(3))
def test_random_mixtures(cpu, seed):
    rng, arrays = np.random.default_rng(seed), {}
    for k in range(40):
        width = 2 ** (k % 4)
        rows = np.concatenate([piece(rng) for _ in range(rng.integers(1, 10))])
        rows = np.resize(rows, (width, -(-len(rows) // width)))
        arrays[f"x{k}"] = rows.T.copy().view(f"u{width}").reshape(1, -1)
    chunks_of(cpu, arrays)


def test_extremes(cpu):
    """Fibonacci's counts want the deepest tree, and runs of 5 the most sequences."""
    rng, counts = np.random.default_rng(0), [1, 1]
    while len(counts) < 21:
        counts.append(counts[-1] + counts[-2])
    arrays = {f"short{n}": np.zeros(n, "u1") for n in range(1, 12)}
    arrays["deep"] = rng.permutation(np.repeat(np.arange(21, dtype="u1"), counts))
    arrays["runs"] = np.repeat(rng.integers(0, 256, 2**20 // 5, "u1"), 5)
    arrays |= {"zeros": np.zeros(2**20, "u1"), "noise": rng.integers(0, 256, 2**20, "u1")}
    sizes = chunks_of(cpu, {name: x[None] for name, x in arrays.items()})
    assert sizes["zeros"][0] < 1200 and sizes["noise"][0] < 2**20 + 200


def test_usual_data_is_as_small_as_with_zlib(cpu):
    """Within a tenth, and 100 bytes: the ramp shrinks to a few blocks, each with its own codes."""
    rng = np.random.default_rng(0)
    row, column = np.ogrid[:256, :512]
    field = 280 + 20 * np.sin(row / 50) * np.cos(column / 70)
    arrays = {
        "counts": rng.poisson(3, field.shape).astype("u2"),
        "sparse": rng.poisson(0.05, field.shape).astype("u4"),
        "mask": (rng.random(field.shape) < 0.3).astype("u1"),
        "noisy": rng.normal(field, 0.1).astype("f4"),
        "rounded": rng.normal(field, 0.3).round(1).astype("f4"),
        "land": np.where(field > 285, np.nan, rng.normal(field, 0.1)),
        "ramp": row * 512 + column,
    }
    for name, (ours, theirs) in chunks_of(cpu, {name: x[None] for name, x in arrays.items()}).items():
        assert ours < 1.1 * theirs + 100, name
