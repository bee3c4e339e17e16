"""The climate recipes, against xarray and CDO."""

import shutil
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose
from recipes import SAMPLES, recipe


def by_area(t, axes):
    part = t.sel(time=slice("2020-06", "2020-08"), lat=slice(42, 53), lon=slice(0, 15))
    return part.weighted(np.cos(np.radians(part.lat))).mean(axes)


def p90(t):
    return t.quantile(0.9, "time").drop_vars("quantile")


def longest_dry_spell(pr):
    def longest(is_dry):
        return np.diff(np.flatnonzero(np.r_[True, ~is_dry, True])).max() - 1

    return (pr < 1).reduce(lambda days, axis: np.apply_along_axis(longest, axis, days), "time")


# For each config and stage: xarray's way, CDO's, and how far off CDO may be.
REGION = "-sellonlatbox,0,15,42,53 -selyear,2020 -selmon,6/8 all.nc"
PEERS = {
    "normals": {
        "annual": (lambda t: t.groupby("time.year").max(), "yearmax all.nc", 0),
        "monthly": (lambda t: t.resample(time="MS").mean(), "monmean all.nc", 1e-10),
        "seasonal": (lambda t: t.resample(time="QS-DEC").min(), "seasmin all.nc", 0),
        "normal": (lambda t: t.groupby("time.month").mean(), "ymonmean all.nc", 1e-10),
        # CDO's ydaymean goes by the date, so it differs after February of a leap year.
        "daily": (lambda t: t.groupby("time.dayofyear").mean(), None, 0),
        "anomaly": (
            lambda t: (t.groupby("time.month") - t.groupby("time.month").mean()).drop_vars("month"),
            "ymonsub all.nc -ymonmean all.nc",
            1e-10,
        ),
    },
    # CDO's cell areas are those of spherical polygons, which differ a little from the cosine.
    "region": {
        "series": (lambda t: by_area(t, ["lat", "lon"]), f"fldmean {REGION}", 1e-3),
        "summer": (lambda t: by_area(t, t.dims), None, 0),
    },
    # CDO's percentiles come from a histogram.
    "hot_days": {
        "p90": (p90, None, 0),
        "hot": (lambda t: (t > p90(t)).groupby("time.year").sum(), None, 0),
    },
    "rain": {
        "dry_spell": (longest_dry_spell, "timmax -consecsum -ltc,1 all.nc", 0),
        "wettest": (
            lambda pr: pr.rolling(time=5).sum().groupby("time.year").max(),
            "--timestat_date last yearmax -runsum,5 all.nc",
            0,
        ),
    },
}


def write_model_run(xarray, folder):
    """360-day years with gaps. Each file counts from its own first day."""
    rng = np.random.default_rng(0)
    values = rng.normal(285, 8, (800, 6, 6))
    values[rng.random(values.shape) < 0.05] = np.nan
    coordinates = {
        "time": xarray.date_range("2019-01-01 12:00", periods=800, calendar="360_day", use_cftime=True),
        "lat": ("lat", np.arange(40.0, 46), {"units": "degrees_north"}),
        "lon": ("lon", np.arange(6.0), {"units": "degrees_east"}),
    }
    t = xarray.DataArray(values, coordinates, ("time", "lat", "lon"), "tasmax")
    for year, part in t.groupby("time.year"):
        part.to_netcdf(folder / f"tasmax_{year}.nc")


@pytest.mark.parametrize(
    ("name", "data"), [*((name, "samples") for name in PEERS), ("normals", "model"), ("region", "model")]
)
def test_jobs(ppipe, needs, unavailable, name, data):
    xarray, folder, words = needs("xarray"), SAMPLES, []
    needs("cftime")
    if data == "model":
        write_model_run(xarray, ppipe.folder)
        folder, words = ppipe.folder, ["--set=inputs.t.file=tasmax_*.nc"]
    recipe(ppipe, name, *words)
    dates = {"decode_times": xarray.coders.CFDatetimeCoder(use_cftime=True)}
    files = sorted(folder.glob("rain.nc" if name == "rain" else "tasmax_*.nc"))
    field = xarray.concat([xarray.load_dataarray(file, **dates) for file in files], "time").drop_encoding()
    field.rename("x").to_netcdf(ppipe.folder / "all.nc", encoding={"x": {"_FillValue": 1e20}})
    got = {}
    for stage, (peer, _, _) in PEERS[name].items():
        group = xarray.load_dataset(ppipe.folder / "out.h5", group=f"results/{stage}", **dates)
        got[stage] = next(group[key] for key in ["value", "values", "count"] if key in group)
        xarray.testing.assert_allclose(got[stage], peer(field), rtol=0, atol=1e-10)
    if not shutil.which("cdo"):
        unavailable("there is no cdo")
    for stage, (_, command, slack) in PEERS[name].items():
        if command:
            subprocess.run(["cdo", "-s", *command.split(), "cdo.nc"], cwd=ppipe.folder, check=True)
            theirs = xarray.load_dataset(ppipe.folder / "cdo.nc").x.squeeze()
            assert_allclose(got[stage], theirs, rtol=0, atol=slack, err_msg=stage)
        if data == "samples":
            assert ppipe.call("export", "out.h5", stage, "-o", f"{stage}.nc").returncode == 0
            listed = subprocess.check_output(
                ["cdo", "-s", "outputf,%.17g", "-setmissval,nan", f"{stage}.nc"], cwd=ppipe.folder, text=True
            )
            assert_allclose(np.array(listed.split(), "f8"), got[stage].values.ravel(), 0, 0, err_msg=stage)
