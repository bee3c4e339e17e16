"""Makes the benchmarks' files, unless they are there already."""

import math
import os
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin
import numpy as np
from numpy.typing import NDArray

CORES = len(os.sched_getaffinity(0))
FRAME = (1024, 1024)


def made(path: Path, make: Callable[[Path], None]) -> Path:
    if not path.exists():
        make(path.with_suffix(".part"))
        path.with_suffix(".part").rename(path)
        os.sync()
    return path


def uniform(path: Path, shape: tuple[int, ...]) -> Path:
    """Contiguous float32 in [0, 1)."""

    def make(part: Path) -> None:
        with h5py.File(part, "w") as file:
            x = file.create_dataset("x", shape, "f4")
            x[(-1,) * len(shape)] = 0
            offset, count = x.id.get_offset(), x.size
        with open(part, "r+b") as raw, ThreadPoolExecutor(CORES) as pool:

            def write(first: int) -> None:
                values = np.random.default_rng(first).random(min(2**22, count - first), np.float32)
                os.pwrite(raw.fileno(), values.data, offset + 4 * first)

            list(pool.map(write, range(0, count, 2**22)))
            os.fsync(raw.fileno())

    return made(path, make)


def blocks(
    path: Path, count: int, block: Callable[[np.random.Generator], NDArray[Any]], distinct: int = 32
) -> Path:
    """Contiguous: `count` random blocks, joined along axis 0. The first `distinct` repeat."""

    def make(part: Path) -> None:
        seed = zlib.crc32(path.name.encode())
        parts = [block(np.random.default_rng([seed, k])) for k in range(min(count, distinct))]
        rows, *rest = parts[0].shape
        with h5py.File(part, "w") as file:
            x = file.create_dataset("x", (count * rows, *rest), parts[0].dtype)
            for k in range(count):
                x[k * rows : (k + 1) * rows] = parts[k % distinct]

    return made(path, make)


def normal(folder: Path, shape: tuple[int, ...], dtype: str, mean: float, deviation: float) -> Path:
    """Contiguous, in blocks of about a million elements."""
    rows = math.gcd(shape[0], 2 ** max(0, 20 - (math.prod(shape[1:]) - 1).bit_length()))
    return blocks(
        folder / f"normal_{'x'.join(map(str, shape))}_{dtype}_{mean}_{deviation}.h5",
        shape[0] // rows,
        lambda rng: rng.normal(mean, deviation, (rows, *shape[1:])).astype(dtype),
    )


def positions(folder: Path, count: int, end: int) -> Path:
    """int32 in [0, end)."""
    return blocks(folder / f"positions_{count}_{end}.h5", 1, lambda rng: rng.integers(0, end, count, "i4"))


def gzip_frames(path: Path, count: int) -> Path:
    """Poisson uint16 of mean 100, a 2 MiB frame a chunk, shuffle and gzip level 4. 64 frames repeat."""

    def stored(seed: int) -> bytes:
        frame = np.random.default_rng(seed).poisson(100, FRAME).astype("u2")
        return zlib.compress(frame.view("u1").reshape(-1, 2).T.tobytes(), 4)

    def make(part: Path) -> None:
        with h5py.File(part, "w") as file, ThreadPoolExecutor(CORES) as pool:
            x = file.create_dataset(
                "x", (count, *FRAME), "u2", chunks=(1, *FRAME), shuffle=True, compression="gzip"
            )
            chunks = list(pool.map(stored, range(64)))
            for k in range(count):
                x.id.write_direct_chunk((k, 0, 0), chunks[k % 64])

    return made(path, make)


def fill_by_repeating(x: h5py.Dataset, distinct: int, frame: Callable[[int], NDArray[Any]]) -> None:
    with ThreadPoolExecutor(CORES) as pool:
        x[:distinct] = list(pool.map(frame, range(distinct)))
    x.file.flush()
    chunks = [x.id.read_direct_chunk((k, 0, 0))[1] for k in range(distinct)]
    for k in range(distinct, len(x)):
        x.id.write_direct_chunk((k, 0, 0), chunks[k % distinct])


def bitshuffled_frames(path: Path, count: int) -> Path:
    """Poisson uint16 of mean 0.5, a 4-megapixel frame a chunk, bitshuffle and LZ4. 16 frames repeat."""
    shape = (2048, 2048)

    def make(part: Path) -> None:
        with h5py.File(part, "w") as file:
            x = file.create_dataset("x", (count, *shape), "u2", chunks=(1, *shape), **hdf5plugin.Bitshuffle())
            fill_by_repeating(
                x, 16, lambda seed: np.random.default_rng(seed).poisson(0.5, shape).astype("u2")
            )

    return made(path, make)


def plugin_frames(path: Path, count: int, codec: str, is_bright: bool) -> Path:
    """Poisson uint16, a 2 MiB frame a chunk: of mean 100 and shuffled, or of mean 0.5. 64 frames repeat."""

    def frame(seed: int) -> NDArray[Any]:
        return np.random.default_rng(seed).poisson(100 if is_bright else 0.5, FRAME).astype("u2")

    def make(part: Path) -> None:
        options = {"lz4": hdf5plugin.LZ4(), "zstd": hdf5plugin.Zstd()}[codec]
        with h5py.File(part, "w") as file:
            x = file.create_dataset(
                "x", (count, *FRAME), "u2", chunks=(1, *FRAME), shuffle=is_bright, **options
            )
            fill_by_repeating(x, min(count, 64), frame)

    return made(path, make)


def small_chunks(path: Path, count: int) -> Path:
    def make(part: Path) -> None:
        chunk = zlib.compress(np.arange(256, dtype="f4").tobytes())
        with h5py.File(part, "w") as file:
            x = file.create_dataset("x", (count * 256,), "f4", chunks=(256,), compression="gzip")
            for k in range(count):
                x.id.write_direct_chunk((k * 256,), chunk)

    return made(path, make)


def small_files(folder: Path, count: int) -> Path:
    def make(part: Path) -> None:
        part.mkdir(exist_ok=True)
        with h5py.File(part / "0.h5", "w") as file:
            file.create_dataset("x", data=np.arange(4096, dtype="f4"), chunks=(1024,), compression="gzip")
        for k in range(1, count):
            (part / f"{k}.h5").write_bytes((part / "0.h5").read_bytes())

    return made(folder, make) / "*.h5"


def anticorrelated(rng: np.random.Generator, n: int, d: int) -> NDArray[Any]:
    """As Borzsonyi, Kossmann and Stocker define it: near a plane across the diagonal."""
    found, count = [], 0
    while count < n:
        centre = 0.25 + 0.5 * rng.random((12, 100_000), np.float32).mean(0)[:, None]
        shift = rng.uniform(-1, 1, (100_000, d)) * np.minimum(centre, 1 - centre)
        points = centre + shift - np.roll(shift, 1, 1)
        found.append(points[((points >= 0) & (points <= 1)).all(1)])
        count += len(found[-1])
    return np.concatenate(found)[:n]


def points(folder: Path, kind: str, n: int, d: int) -> Path:
    def make(part: Path) -> None:
        rng = np.random.default_rng(d)
        if kind == "anti":
            with ThreadPoolExecutor(CORES) as pool:
                table = np.concatenate(
                    list(pool.map(lambda child: anticorrelated(child, n // 20, d), rng.spawn(20)))
                )
        else:
            table = rng.random((n, d), np.float32)
        if kind == "front":  # integers, so that the sums are exact
            table = np.floor(table * (2**24 // d))
            table[:, -1] = -table[:, :-1].sum(1)
        elif kind == "chain":
            table[:] = rng.permutation(n)[:, None]
        elif kind == "correlated":
            table = table[:, :1] + 0.01 * table
        elif kind == "equal":
            table[:] = 1
        elif kind == "few values":
            table = np.floor(table * 4)
        elif kind == "constant column":
            table[:, 0] = 1
        elif kind == "wild scales":
            table *= np.logspace(-30, 30, d, dtype=np.float32)
        elif kind == "worst first":
            table = table[np.argsort(-table.sum(1))]
        with h5py.File(part, "w") as file:
            file["x"] = table.astype("f4")

    return made(folder / f"{kind} {n} {d}.h5".replace(" ", "_"), make)
