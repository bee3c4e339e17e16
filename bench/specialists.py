"""Further peers for the league, which can use several cores."""

import zlib
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import groups
import h5py
import numpy as np
import saving
from contest import Rival, peer_threads
from pool import in_processes
from windows import WINDOW


def rings_in_pyfai(u: h5py.Dataset, dark: h5py.Dataset, gain: h5py.Dataset) -> Any:
    """Pixels are 1 mm, and not split. The edges lie just below whole radii, which float32 may round down."""
    from pyFAI.detectors import Detector
    from pyFAI.integrator.azimuthal import AzimuthalIntegrator

    centre, count = (len(dark) // 2 + 0.5) * 1e-3, int(groups.rings_of(len(dark)).max()) + 1
    integrator = AzimuthalIntegrator(1, centre, centre, detector=Detector(1e-3, 1e-3, max_shape=dark.shape))
    integrate = partial(
        integrator.integrate1d,
        npt=count,
        unit="r_mm",
        radial_range=(-3e-4, count - 3e-4),
        method=("no", "csr", "cython"),
        correctSolidAngle=False,
    )
    offset, scale = dark[()], gain[()]
    return np.array([integrate((frame - offset) * scale).intensity for frame in u])


def months_in_xarray(t: h5py.Dataset) -> Any:
    import xarray

    with xarray.open_dataset(t.file.filename, chunks={"time": 128}) as file:
        return file["t"].resample(time="MS").mean().compute(num_workers=peer_threads()).values


def in_polars(x: h5py.Dataset) -> Any:
    import polars

    return polars.Series(x[()])


def best_of_all(parts: list[Any]) -> Any:
    return np.sort(np.concatenate(parts))[::-1][: len(parts[0])]


def with_polars(peer: Any) -> tuple[Rival, ...]:
    return (Rival("Polars", "polars", lambda x: peer(in_polars(x)), 1e-4, is_threaded=True),)


def rolling_in_processes(op: str, x: h5py.Dataset) -> Any:
    import bottleneck

    def best_of_share(k: int) -> Any:
        first, end = (len(x) * each // peer_threads() for each in (k, k + 1))
        return bottleneck.nanmax(getattr(bottleneck, f"move_{op}")(x[first : end + WINDOW - 1], WINDOW))

    return max(in_processes(peer_threads(), best_of_share))


def rolling(op: str) -> tuple[Rival, ...]:
    pooled = Rival(
        "bottleneck in processes", "bottleneck", partial(rolling_in_processes, op), 1e-2, is_threaded=True
    )
    return *with_polars(lambda series: getattr(series, f"rolling_{op}")(WINDOW).max), pooled


def gzip_in_threads(x: h5py.Dataset) -> Any:
    """zlib at h5py's level lets go of the GIL, and h5py writes its chunks as they are."""
    target = Path(x.file.filename).with_name("peer.h5")

    def packed(k: int) -> bytes:
        return zlib.compress(x[k].view("u1").reshape(-1, x.dtype.itemsize).T.tobytes(), 4)

    with h5py.File(target, "w") as out, ThreadPoolExecutor(peer_threads()) as threads:
        values = out.create_dataset(
            "x", x.shape, x.dtype, chunks=(1, *x.shape[1:]), compression="gzip", shuffle=True
        )
        for k, chunk in enumerate(threads.map(packed, range(len(x)))):
            values.id.write_direct_chunk((k, 0, 0), chunk)
    return partial(saving.written, target)


RINGS = (Rival("pyFAI", "pyFAI.integrator.azimuthal", rings_in_pyfai, 1e-4, is_threaded=True),)
MONTHLY_MEANS = (
    Rival(
        "xarray, flox and dask", "flox.xarray dask.array netCDF4", months_in_xarray, 1e-5, is_threaded=True
    ),
)
MEDIAN = with_polars(lambda series: series.median())
TOP = with_polars(lambda series: series.top_k(100).sort(descending=True).to_numpy())
GZIP = (Rival("zlib in threads", "zlib", gzip_in_threads, is_threaded=True),)
