"""Further peers for the league, which use threads of their own."""

from functools import partial
from typing import Any

import groups
import h5py
import numpy as np
from contest import Rival, peer_threads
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


def rolling(op: str) -> tuple[Rival, ...]:
    return with_polars(lambda series: getattr(series, f"rolling_{op}")(WINDOW).max)


RINGS = (Rival("pyFAI", "pyFAI.integrator.azimuthal", rings_in_pyfai, 1e-4, is_threaded=True),)
MONTHLY_MEANS = (Rival("xarray, flox and dask", "flox.xarray", months_in_xarray, 1e-5, is_threaded=True),)
MEDIAN = with_polars(lambda series: series.median())
TOP = with_polars(lambda series: series.top_k(100).sort(descending=True).to_numpy())
