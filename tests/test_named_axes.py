"""Axis names, coordinates and dates in expressions. The arrays are cubes, so no shape can tell axes apart."""

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from reading import notes_of
from test_calendars import CALENDARS

pytestmark = pytest.mark.filterwarnings("ignore:this date/calendar/year zero")
RNG = np.random.default_rng(0)


@pytest.fixture
def xarray(needs):
    return needs("xarray")


@pytest.fixture
def cube(ppipe, xarray):
    data = xarray.Dataset(
        {
            "t": (("time", "lat", "lon"), RNG.integers(1, 99, (4, 4, 4))),
            "zonal": (("time", "lat"), RNG.integers(1, 99, (4, 4))),
            "swapped": (("lon", "lat"), RNG.integers(1, 99, (4, 4))),
            "other": (("depth",), np.arange(4)),
        },
        {"time": [3, 5, 8, 13], "lat": [60, 40, 20, 0], "lon": [0, 90, 180, 270]},
    )
    data.to_netcdf(ppipe.folder / "cube.nc")
    return data


def job(**stages):
    names = "t", "zonal", "swapped", "other", "lat"
    return {"inputs": {name: {"file": "cube.nc", "dataset": name} for name in names}, "stages": stages}


FORMULAS = {
    "t + t.lat": lambda d: d.t + d.lat,
    "t + lat": lambda d: d.t + d.lat,
    "t * zonal": lambda d: d.t * d.zonal,
    "t.time * 1000 + t.lon": lambda d: d.time * 1000 + d.lon,
    "t + index(t, lat)": lambda d: d.t + d.lat.copy(data=np.arange(4)),
    "t[1] + lat": lambda d: d.t[1] + d.lat,
    "t[:, :, 2] - t.time": lambda d: d.t[:, :, 2] - d.time,
    "t - peak": lambda d: d.t - d.t.max("lat"),
    "peak + peak.time": lambda d: d.t.max("lat") + d.time,
    "t + sums.lat": lambda d: d.t + d.lat,
    "sums * sums.odd": lambda d: (s := d.t.groupby((d.time % 2).rename("odd")).sum()) * s.odd,
}


@pytest.mark.parametrize("formula", FORMULAS)
def test_operands_meet_as_in_xarray(ppipe, xarray, cube, formula):
    ppipe.run(
        job(
            peak={"op": "max", "input": "t", "axis": "lat"},
            sums={"op": "sum", "input": "t", "axis": "time", "by": {"value": "t.time % 2", "name": "odd"}},
            s={"op": "compute", "input": formula, "save": "values"},
        )
    )
    got = xarray.load_dataset(ppipe.folder / "out.h5", group="results/s")["values"]
    xarray.testing.assert_equal(got, FORMULAS[formula](cube).reset_coords(drop=True))


def test_names_work_wherever_numbers_do(ppipe, cube):
    config = job(
        north={"op": "sum", "input": "t", "where": "lat > 30", "axis": ["lon", "lat"]},
        rising={"op": "prefix-max", "input": "t", "axis": "lat"},
        pairs={"op": "max", "input": "t", "axis": ["lon", 0], "block": [2, 4]},
        rest={"op": "sum", "input": "pairs", "axis": "lon"},
        positional={"op": "sum", "input": "t * lat[:, None, None]"},
    )
    got, t = ppipe.run(config), cube.t.values
    assert_array_equal(got["north"]["value"], t[:, :2].sum((1, 2)))
    assert_array_equal(got["rising"]["values"], np.maximum.accumulate(t, 1))
    assert_array_equal(got["rest"]["value"], t.reshape(1, 4, 4, 2, 2).max((1, 4)).sum(2))
    assert got["positional"]["value"] == (t * cube.lat.values[:, None, None]).sum()
    del config["stages"]["positional"]
    assert not notes_of(ppipe, config)


def test_dims_name_a_plain_array(ppipe):
    x, flags = RNG.integers(0, 9, (2, 3, 3, 3)), np.array([1, 0, 1])
    inputs = ppipe.write_data({"x": x, "flags": flags})
    inputs["x"] |= {"slice": "1", "dims": ["frame", "y", "x"]}
    inputs["flags"]["dims"] = ["frame"]
    got = ppipe.run({"inputs": inputs, "stages": {"s": {"op": "sum", "input": "x * flags", "axis": "x"}}})
    assert_array_equal(got["s"]["value"], x[1].sum(2) * flags[:, None])


@pytest.mark.parametrize(
    ("stage", "code", "words"),
    [
        ({"input": "t + swapped"}, 3, "(lon, lat) and (time, lat, lon) are in different orders"),
        ({"input": "t", "axis": "latt"}, 3, 'no axis "latt" among (time, lat, lon)'),
        ({"input": "t", "axis": ["lat", 1]}, 2, "each axis must be named once"),
        ({"input": "t.height"}, 2, "it has time, lat, lon"),
        ({"input": "other.depth"}, 3, "index(..., depth)"),
        ({"input": "year(t.lat)"}, 3, "time"),
        ({"input": "t", "by": {"value": "t.time", "every": "year"}}, 3, "time"),
        ({"input": "t", "by": {"value": "t.time", "every": "year", "bins": 3}}, 2, "not both"),
    ],
)
def test_mistakes(cpu, cube, stage, code, words):
    assert words in cpu.fail(job(s={"op": "max", **stage}), code)


def test_a_doubtful_meeting_gets_a_note(cpu, cube):
    (note,) = notes_of(cpu, job(s={"op": "max", "input": "t + other"}))
    assert '"depth"' in note and '"lon"' in note
    inputs = cpu.write_data({"q": np.ones((3, 3)), "v": np.ones(3)})
    (note,) = notes_of(cpu, {"inputs": inputs, "stages": {"s": {"op": "max", "input": "q + v"}}})
    assert "would fit axis 0 too" in note


def test_source_numbers_the_files(ppipe):
    parts = [np.arange(n * 2).reshape(n, 2) + n for n in (3, 0, 5, 1)]
    for k, part in enumerate(parts):
        ppipe.write_data({"x": part}, f"part{k}.h5")
    stages = {"s": {"op": "sum", "input": "x", "by": "source(x)"}}
    inputs = {"x": {"file": "part*.h5", "dataset": "x", "slice": "1:"}}
    got = ppipe.run({"inputs": inputs, "stages": stages})["s"]
    assert_array_equal(got["keys"], [0, 2, 3])
    assert_array_equal(got["value"], [parts[0][1:].sum(), parts[2].sum(), parts[3].sum()])


def times(ppipe, xarray, values, units, calendar):
    xarray.Dataset({"t": ("n", values, {"units": units, "calendar": calendar})}).to_netcdf(
        ppipe.folder / "t.nc"
    )
    return {"t": {"file": "t.nc", "dataset": "t"}}


def start_of(date, period):
    if period == "season":
        back = date.replace(day=1, hour=0, minute=0, second=0, microsecond=0)
        skips = date.year == 1 and not date.has_year_zero
        return back.replace(year=date.year - (date.month < 3) * (1 + skips), month=date.month // 3 * 3 or 12)
    fields = {"month": 1, "day": 1, "hour": 0, "minute": 0, "second": 0, "microsecond": 0}
    return date.replace(**dict(list(fields.items())[["year", "month", "day", "hour"].index(period) :]))


@pytest.mark.parametrize("calendar", CALENDARS)
def test_dates_and_periods_are_cftimes(ppipe, xarray, needs, calendar):
    cftime, units = needs("cftime"), "hours since 1582-10-1 6:0:0"
    values = np.r_[np.arange(-2000, 3000, 7.25), RNG.integers(-(10**7), 10**7, 300)]
    parts = {"year": "year", "month": "month", "day": "day", "dayofyear": "dayofyr", "hour": "hour"}
    periods = ["year", "season", "month", "day", "hour"]
    stages = {part: {"op": "compute", "input": f"{part}(t)", "save": "values"} for part in parts}
    for period in periods:
        stages[f"by_{period}"] = {"op": "filter-count", "input": "t", "by": {"value": "t", "every": period}}
    got = ppipe.run({"inputs": times(ppipe, xarray, values, units, calendar), "stages": stages})
    dates = cftime.num2date(values, units, calendar)
    for part, field in parts.items():
        assert_array_equal(got[part]["values"], [getattr(date, field) for date in dates], strict=True)
    for period in periods:
        starts = cftime.date2num([start_of(date, period) for date in dates], units, calendar)
        keys, counts = np.unique(starts.astype("f8"), return_counts=True)
        assert_array_equal(got[f"by_{period}"]["keys"], keys, strict=True)
        assert_array_equal(got[f"by_{period}"]["count"], counts)


def test_months_are_a_unit_only_in_360_day(ppipe, xarray):
    stages = {"s": {"op": "compute", "input": "year(t) * 100 + month(t)", "save": "values"}}
    inputs = times(ppipe, xarray, [0.5, 13.0, np.nan], "months since 2000-01-01", "360_day")
    got = ppipe.run({"inputs": inputs, "stages": stages})["s"]
    assert list(got["values"][:2]) == [200001, 200102] and got["n_missing"] == 1
    times(ppipe, xarray, [0.5], "months since 2000-01-01", "noleap")
    assert "no fixed length in the noleap" in ppipe.fail({"inputs": inputs, "stages": stages}, 3)


def test_a_periods_key_lies_in_it_far_from_the_epoch(ppipe, xarray):
    inputs = times(ppipe, xarray, 730_000 + (np.arange(24) + 0.5) / 24, "days since 0001-01-01", "noleap  ")
    stages = {
        "m": {"op": "filter-count", "input": "t", "by": {"value": "t", "every": "hour"}},
        "s": {"op": "compute", "input": "hour(m.keys)", "save": "values"},
    }
    assert_array_equal(ppipe.run({"inputs": inputs, "stages": stages})["s"]["values"], np.arange(24))


@pytest.mark.parametrize(
    ("where", "notes"), [("t >= 2008-10-15", 1), ("2008-01 < t", 1), ("t > 2008 - 10", 0)]
)
def test_a_bare_date_is_a_subtraction_with_a_note(cpu, xarray, where, notes):
    inputs = times(cpu, xarray, [0, 3000], "days since 2001-01-01", "standard")
    job = {"inputs": inputs, "stages": {"s": {"op": "filter-count", "input": "t", "where": where}}}
    assert ["looks like a date" in note for note in notes_of(cpu, job)] == [True] * notes


@pytest.mark.parametrize(
    ("units", "notes"),
    [("day since 2001-1-1 0:0", 0), ("hours since 2001-01-01", 1), ("days since 1970-01-01", 1), ("days", 0)],
)
def test_times_in_other_units_meet_with_a_note(cpu, units, notes):
    inputs = cpu.write_data({"a": np.arange(3), "b": np.arange(3)})
    with h5py.File(cpu.folder / "data.h5", "r+") as file:
        file["a"].attrs["units"], file["b"].attrs["units"] = "days since 2001-01-01", units
    job = {"inputs": inputs, "stages": {"s": {"op": "max", "input": "a - b"}}}
    assert ["meet as plain numbers" in note for note in notes_of(cpu, job)] == [True] * notes


@pytest.mark.parametrize(
    ("axis", "values", "words"),
    [
        ("lat", [60, 0, -60], '"lat" runs from -60 to 60 in "a", but from 60 to -60 in "b"'),
        ("lon", [-180, -60, 60], '"lon" runs from 0 to 240 in "a", but from -180 to 60 in "b"'),
        ("lon", [60, 180, 300], None),
    ],
)
def test_different_grids_meet_with_a_note(cpu, xarray, axis, values, words):
    grid = {"lat": [-60, 0, 60], "lon": [0, 120, 240]}
    for name, own in ("a", grid), ("b", grid | {axis: values}):
        coordinates = {key: (key, each, {"units": "degrees"}) for key, each in own.items()}
        xarray.Dataset({"x": (("lat", "lon"), np.ones((3, 3)))}, coordinates).to_netcdf(
            cpu.folder / f"{name}.nc"
        )
    inputs = {name: {"file": f"{name}.nc", "dataset": "x"} for name in "ab"}
    notes = notes_of(cpu, {"inputs": inputs, "stages": {"s": {"op": "sum", "input": "a - 2 * b"}}})
    assert [words in note for note in notes] == [True] * bool(words)
