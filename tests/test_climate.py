"""Climate jobs on a series of netCDF files, against xarray and CDO."""

import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose

STAGES = {
    "annual": {"op": "max", "input": "t", "axis": "time", "by": "year(t.time)"},
    "monthly": {"op": "mean", "input": "t", "axis": "time", "by": {"value": "t.time", "every": "month"}},
    "seasonal": {"op": "min", "input": "t", "axis": "time", "by": {"value": "t.time", "every": "season"}},
    "normal": {"op": "mean", "input": "t", "axis": "time", "by": "month(t.time)"},
    "anomaly": {"op": "compute", "input": "t - ungroup(normal)", "save": "values"},
    "area": {"op": "mean", "input": "t", "axis": ["lat", "lon"], "weights": "cos(radians(t.lat))"},
}
# CDO's cell areas are those of spherical polygons, which differ a little from the cosine.
PEERS = {
    "annual": (lambda t: t.groupby("time.year").max(), "yearmax all.nc", 0),
    "monthly": (lambda t: t.resample(time="MS").mean(), "monmean all.nc", 1e-10),
    "seasonal": (lambda t: t.resample(time="QS-DEC").min(), "seasmin all.nc", 0),
    "normal": (lambda t: t.groupby("time.month").mean(), "ymonmean all.nc", 1e-10),
    "anomaly": (
        lambda t: (t.groupby("time.month") - t.groupby("time.month").mean()).drop_vars("month"),
        "ymonsub all.nc -ymonmean all.nc",
        1e-10,
    ),
    "area": (lambda t: t.weighted(np.cos(np.radians(t.lat))).mean(["lat", "lon"]), "fldmean all.nc", 1e-4),
}


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
def test_jobs(ppipe, needs, unavailable, calendar):
    xarray, rng = needs("xarray"), np.random.default_rng(0)
    needs("cftime")
    values = rng.normal(285, 8, (800, 6, 6))
    values[rng.random(values.shape) < 0.05] = np.nan
    coordinates = {
        "time": xarray.date_range("2003-01-01 12:00", periods=800, calendar=calendar, use_cftime=True),
        "lat": ("lat", np.arange(40.0, 46), {"units": "degrees_north"}),
        "lon": ("lon", np.arange(6.0), {"units": "degrees_east"}),
    }
    t = xarray.DataArray(values, coordinates, ("time", "lat", "lon"), "t")
    t.to_netcdf(ppipe.folder / "all.nc", encoding={"t": {"_FillValue": 1e20}})
    for year, part in t.groupby("time.year"):
        part.to_netcdf(ppipe.folder / f"t_{year}.nc")  # each counts from its own first day
    ppipe.run({"inputs": {"t": {"file": "t_*.nc", "dataset": "t"}}, "stages": STAGES})
    dates = xarray.coders.CFDatetimeCoder(use_cftime=True)
    got = {}
    for name, (peer, _, _) in PEERS.items():
        group = xarray.load_dataset(ppipe.folder / "out.h5", group=f"results/{name}", decode_times=dates)
        got[name] = group["values" if name == "anomaly" else "value"]
        xarray.testing.assert_allclose(got[name], peer(t), rtol=0, atol=1e-10)
    if not shutil.which("cdo"):
        unavailable("there is no cdo")
    for name, (_, words, slack) in PEERS.items():
        subprocess.run(["cdo", "-s", *words.split(), "cdo.nc"], cwd=ppipe.folder, check=True)
        theirs = xarray.load_dataset(ppipe.folder / "cdo.nc").t.squeeze()
        assert_allclose(got[name], theirs, rtol=0, atol=slack, err_msg=name)
