"""`select` and `dims`, with xarray and cftime as the oracles."""

import h5py
import numpy as np
import pytest
from reading import job, read, values

pytestmark = pytest.mark.filterwarnings("ignore:this date/calendar/year zero")
DAYS = {"units": "days since 2001-01-01"}


def write(path, x=None, chunks=None, **axes):
    """The field x over `axes`, each a list of values or (values, attributes). It counts its elements."""
    with h5py.File(path, "w") as file:
        for name, axis in axes.items():
            numbers, attributes = axis if isinstance(axis, tuple) else (axis, {})
            file.create_dataset(name, data=numbers).attrs.update(attributes)
            file[name].make_scale(name)
        shape = [len(file[name]) for name in axes]
        x = np.arange(np.prod(shape)).reshape(shape) if x is None else x
        file.create_dataset("x", data=x, chunks=chunks, compression=chunks and "gzip")
        for k, name in enumerate(axes):
            file["x"].dims[k].attach_scale(file[name])
    return x


def test_a_region_and_a_period_of_joined_files(ppipe, needs):
    xarray, rng = needs("xarray"), np.random.default_rng(0)
    grid = {"lat": np.linspace(80, -80, 9), "lon": np.arange(0, 360, 30)}
    years = []
    for year in 2001, 2002, 2003:
        time = np.arange(365) + 0.5, {"units": f"days since {year}-1-1", "calendar": "noleap"}
        write(ppipe.folder / f"t_{year}.nc", rng.random((365, 9, 12)), (30, 9, 12), time=time, **grid)
        years.append(xarray.load_dataset(ppipe.folder / f"t_{year}.nc", engine="h5netcdf").x)
    want = xarray.concat(years, "time").sel(
        time=slice("2001-12", "2002-02"), lat=slice(60, 15), lon=slice(300, None)
    )
    select = {"time": ["2001-12", "2002-02"], "lat": [15, 60], "lon": [300, None]}
    results = read(ppipe, file="t_*.nc", select=select, slice="1::2")
    np.testing.assert_array_equal(results["s"]["values"], want[1::2])
    assert results.timings["bytes_decoded"] <= 4 * 30 * 9 * 12 * 8
    with xarray.open_dataset(ppipe.folder / "out.h5", group="results/s", engine="h5netcdf") as got:
        for name in select:
            np.testing.assert_array_equal(got[name], want[1::2][name])
    assert ppipe.call("verify", "out.h5").returncode == 0


@pytest.mark.parametrize(
    ("units", "calendar", "ends", "inside"),
    [
        ("days since 1850-1-1", "standard", ["1851", "1851"], ["1851", "1852"]),
        ("hours since 1-1-1 0:0:0.0", "standard", ["0001-02", "0001-02-03"], ["0001-02", "0001-02-04"]),
        ("hr since 1970-01-01T00:00:00Z", "julian", [None, "1970-01-03T11"], ["1969", "1970-01-03 12"]),
        ("minute since 2000-01-01 00:00 +05:30", "noleap", ["2000-01-01", None], ["2000", "2001"]),
        ("Day  since  2000-01-01", "360_day", ["2000-02-30", "2000-12"], ["2000-02-30", "2001"]),
        ("d since 1582-1-1", "gregorian", ["1582-10", "1582-10"], ["1582-10", "1582-11"]),
        (
            "s since 2003-06-01 11:50",
            "all_leap",
            ["2003-06-01T12:00"] * 2,
            ["2003-06-01 12", "2003-06-01 12:01"],
        ),
    ],
)
def test_dates_include_their_whole_last_unit(cpu, needs, units, calendar, ends, inside):
    time = np.arange(0, 900, 0.75)
    write(cpu.folder / "data.h5", time=(time, {"units": units, "calendar": calendar}))
    plainly = " ".join(units.lower().split()).replace("00:00 +", "00:00:00+")
    dates = [date.isoformat(" ") for date in needs("cftime").num2date(time, plainly, calendar)]
    want = [k for k, date in enumerate(dates) if inside[0] <= date < inside[1]]
    assert 0 < len(want) < len(time) and values(cpu, select={"time": ends}).tolist() == want


def test_ends_are_exact_and_included(cpu):
    big = 2**60
    x = write(cpu.folder / "data.h5", level=np.array([0.1, 0.2, 0.3, 0.4], "f4"), pulse=big + np.arange(5))
    assert (values(cpu, select={"level": [0.1, 0.3], "pulse": [big + 1, big + 2]}) == x[:3, 1:3]).all()
    assert values(cpu, select={"level": 0.2}).tolist() == x[1:2].tolist()


def test_select_takes_the_files_names_and_dims_renames(cpu):
    x = write(cpu.folder / "data.h5", time=([0, 1, 2], DAYS), lat=[10, 20, 30])
    stages = {"s": {"op": "sum", "input": "x * x.y", "axis": "y"}}
    spec = {"file": ["data.h5"], "join": "stack", "select": {"lat": [20, 30]}, "slice": ":, 1"}
    got = read(cpu, stages=stages, dims=["member", "y"], **spec)["s"]["value"]
    assert got.tolist() == [x[1, 1:] @ [20, 30]]
    assert "has 3 names, but" in cpu.fail(job(dims=["a", "b", "c"], **spec), 3)
    assert '"a" twice' in cpu.fail(job(dims=["a", "a"]), 2)


def test_what_is_not_selected_is_not_read(cpu):
    write(cpu.folder / "data.h5", chunks=(10,), time=(np.arange(100), DAYS))
    with h5py.File(cpu.folder / "data.h5", "r+") as file:
        file["x"].id.write_direct_chunk((0,), b"damaged")
    assert values(cpu, select={"time": ["2001-02", "2001-02"]}).tolist() == list(range(31, 59))
    cpu.fail(job(select={"time": ["2001-01", "2001-02"]}), 3)


@pytest.mark.parametrize(
    ("select", "code", "words"),
    [
        ({"lat": [30, 10]}, 2, "30 is above 10"),
        ({"time": ["2001-02", "2001-01"]}, 2, "2001-02 is after 2001-01"),
        ({"lat": [1, 2, 3]}, 2, "write [low, high]"),
        ({"lat": ["north", 3]}, 2, 'not "north"'),
        ({"lat": [11, 19]}, 3, "selects nothing; the coordinate spans 10 to 30"),
        ({"time": [1999, 2000]}, 3, "spans 2001-01-01 to 2001-01-03"),
        ({"time": ["2001-02-30", None]}, 3, "has no date 2001-02-30"),
        ({"time": [0.5, 1.5]}, 3, '"0.5" is not a date'),
        ({"lat": ["2001-01", None]}, 3, "is a date, but"),
        ({"lon": [0, 90]}, 3, "spans 0 to 270, but is not monotonic"),
        ({"age": ["2001", None]}, 3, "months have no fixed length"),
        ({"latt": [0, 1]}, 3, 'did you mean "lat"?'),
    ],
)
def test_refusals(cpu, select, code, words):
    age = [1], {"units": "months since 2001-1-1"}
    write(cpu.folder / "data.h5", time=([0, 1, 2], DAYS), lat=[30, 20, 10], lon=[180, 270, 0, 90], age=age)
    assert words in cpu.fail(job(select=select), code)


def test_coordinates_that_cannot_be_used(cpu):
    write(cpu.folder / "a.h5", time=([0], DAYS | {"calendar": "noleap"}), lat=[1, 2])
    write(cpu.folder / "b.h5", time=([1], DAYS | {"calendar": "360_day"}), lat=[1, 3])
    cpu.write_data({"x": [1, 2]})
    for select in {"time": [2001, 2001]}, {"lat": [1, 2]}:
        assert "cannot be used" in cpu.fail(job(file=["a.h5", "b.h5"], select=select), 3, "-q")
    assert "`slice` takes positions" in cpu.fail(job(select={"time": [0, 1]}), 3)


def test_a_time_without_dates_is_selected_by_its_numbers(cpu):
    write(cpu.folder / "data.h5", time=([0.5, 1.5, 2.5], {"units": "months since 1960-01-01"}))
    assert list(values(cpu, select={"time": [1.0, 3.0]})) == [1, 2]
    assert "numbers that are stored" in cpu.fail(job(select={"time": ["1960-02", "1960-03"]}), 3)
