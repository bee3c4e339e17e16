"""Groups, blocks and variances. CAL is (u - dark) * gain, on uint16 frames with float32 maps.

The peers' sums are not exact. Like ppipe, they find the groups within their time.
"""

from collections.abc import Callable
from typing import Any

import data
import h5py
import numpy as np
from arithmetic import CAL, against_max, detector, frames, maps, racing, rows_in
from contest import Contest, Rival, peer_threads
from measure import Bench

DELAYS, IDS = 8, 100_000


def ring_means(side: int) -> dict[str, Any]:
    radius = f"sqrt((index(u, 1) - {side // 2})**2 + (index(u, 2) - {side // 2})**2)"
    return {"s": {"op": "mean", "input": CAL, "axis": [1, 2], "by": f"floor({radius})"}}


def rings_of(side: int) -> Any:
    squares = (np.arange(side) - side // 2) ** 2
    return np.sqrt(squares[:, None] + squares).astype(np.intp).ravel()


def rings_by_bincount(u: Any, dark: Any, gain: Any) -> Any:
    ring, dark, gain = rings_of(len(dark)), dark[()].astype("f8"), gain[()].astype("f8")
    return np.array([np.bincount(ring, ((frame - dark) * gain).ravel()) for frame in u]) / np.bincount(ring)


def rings_by_sparse_product(u: Any, dark: Any, gain: Any) -> Any:
    """The gain is in the matrix, and the dark frame goes through it once."""
    from scipy.sparse import csr_array

    ring = rings_of(len(dark))
    matrix = csr_array((gain[()].astype("f8").ravel(), (ring.astype("i4"), np.arange(ring.size, dtype="i4"))))
    return (np.array([matrix @ frame.ravel() for frame in u]) - matrix @ dark[()].ravel()) / np.bincount(ring)


def rings(bench: Bench) -> Contest:
    label = f"mean of CAL for each of {rings_of(data.FRAME[0]).max() + 1} rings and each frame"
    rivals = (Rival("SciPy", "scipy.sparse", rings_by_sparse_product),)
    return Contest(label, detector(bench), ring_means(data.FRAME[0]), "s.value", rings_by_bincount, rivals)


def compressed_rings(bench: Bench) -> Contest:
    count = 16 * max(1, int(128 * bench.scale))
    path = data.bitshuffled_frames(bench.folder / f"bitshuffle_{count}.h5", count)
    files = {"u": path, **maps(bench, (2048, 2048), 0.5)}
    label = f"radial profiles of {count / 128:g} GiB of bitshuffle+LZ4 frames"
    rivals = (Rival("SciPy", "scipy.sparse", rings_by_sparse_product),)
    return Contest(label, files, ring_means(2048), "s.value", None, rivals)


def delays(bench: Bench) -> Contest:
    def peer(u: h5py.Dataset, dark: h5py.Dataset, gain: h5py.Dataset, delay: h5py.Dataset) -> Any:
        _, groups, counts = np.unique(delay[()], return_inverse=True, return_counts=True)
        offset, scale = dark[()].astype("f8"), gain[()].astype("f8")
        totals = np.zeros((len(counts), *offset.shape))
        for frame, group in zip(u, groups, strict=True):
            totals[group] += (frame - offset) * scale
        return totals / counts[:, None, None]

    files = detector(bench)
    files["delay"] = data.positions(bench.folder, rows_in(files["u"]), DELAYS)
    stages = {"s": {"op": "mean", "input": CAL, "axis": 0, "by": "delay", "save": "value"}}
    return Contest(f"mean image of CAL for each of {DELAYS} delays", files, stages, "s.value", peer)


def sparse(bench: Bench) -> Contest:
    def in_numpy(x: h5py.Dataset, ids: h5py.Dataset) -> Any:
        _, groups, counts = np.unique(ids[()], return_inverse=True, return_counts=True)
        return np.bincount(groups, x[()]) / counts

    def in_duckdb(x: h5py.Dataset, ids: h5py.Dataset) -> Any:
        import duckdb

        with duckdb.connect(config={"threads": peer_threads()}) as database:
            database.register("t", {"x": x[()], "id": ids[()]})
            return database.sql("select avg(x) as mean from t group by id order by id").fetchnumpy()["mean"]

    def in_polars(x: h5py.Dataset, ids: h5py.Dataset) -> Any:
        import polars

        table = polars.DataFrame({"x": x[()], "id": ids[()]})
        return table.group_by("id").agg(polars.col("x").mean()).sort("id")["x"].to_numpy()

    count = max(1, int(16 * bench.scale))
    ids = np.random.default_rng(0).integers(0, 2**62, IDS)
    files = {
        "x": data.normal(bench.folder, (count * 2**20,), "f8", 0, 1),
        "ids": data.blocks(bench.folder / f"ids_{count}_{IDS}.h5", count, lambda rng: rng.choice(ids, 2**20)),
    }
    stages = {"s": {"op": "mean", "input": "x", "by": "ids"}}
    rivals = (
        Rival("DuckDB", "duckdb", in_duckdb, is_threaded=True),
        Rival("Polars", "polars", in_polars, is_threaded=True),
    )
    label = f"mean of {count}M float64 by {IDS:,} sparse int64 ids"
    return Contest(label, files, stages, "s.value", in_numpy, rivals)


def pixel_std(bench: Bench) -> Contest:
    def peer(x: h5py.Dataset) -> Any:
        """In one pass, a frame at a time, which is NumPy's fastest way and loses digits to a large mean."""
        total, squares, wide = np.zeros((3, *x.shape[1:]))
        for frame in x:
            wide[...] = frame
            total += wide
            squares += np.square(wide, out=wide)
        return np.sqrt(np.maximum(squares / len(x) - (total / len(x)) ** 2, 0))

    files = {"x": frames(bench, data.FRAME, "f4", 0)}
    stages = {"s": {"op": "std", "input": "x", "axis": 0, "save": "value"}}
    return Contest("standard deviation of each float32 pixel", files, stages, "s.value", peer)


def binning(bench: Bench) -> Contest:
    def peer(u: h5py.Dataset) -> Any:
        """Rows and then columns, which is several times as fast as one sum over two axes."""
        count, height, width = u.shape
        binned = np.empty((count, height // 4, width // 4), "i8")
        for k, frame in enumerate(u):
            rows = frame.reshape(-1, 4, width).sum(1, dtype="u4")
            binned[k] = rows[:, 0::4] + rows[:, 1::4] + rows[:, 2::4] + rows[:, 3::4]
        return binned

    files = {"u": frames(bench, data.FRAME, "u2", 1000)}
    stages = {"s": {"op": "sum", "input": "u", "axis": [1, 2], "block": 4, "save": "value"}}
    return Contest("4 x 4 binning of uint16", files, stages, "s.value", peer)


def rings_on_gpu(bench: Bench) -> None:
    def peer(rounds: int, *first: Any) -> Any:
        return np.tile(rings_by_bincount(*first), (rounds, 1))

    against_max("mean of CAL for each ring and frame", ring_means(2048), "s.value", peer, bench)


ON_CPU: dict[str, Callable[[Bench], None]] = {
    "rings": racing(rings),
    "delays": racing(delays),
    "sparse": racing(sparse),
    "std": racing(pixel_std),
    "binning": racing(binning),
}
