"""netCDF's data model, and joined grids and times, with netCDF4, xarray and cftime as the oracles."""

import h5py
import numpy as np
import pytest
from reading import COPY, job, notes_of, values

DAYS = "days since 2001-01-01"


@pytest.fixture
def create(ppipe, needs):
    return lambda name="data.h5", **options: needs("netCDF4").Dataset(ppipe.folder / name, "w", **options)


@pytest.fixture
def write(create):
    """A file with the field x over `axes`, each a list of values or (values, attributes)."""

    def field(name, **axes):
        with create(name) as file:
            for axis, scale in axes.items():
                numbers, attributes = scale if isinstance(scale, tuple) else (scale, {})
                numbers = np.asarray(numbers)
                file.createDimension(axis, len(numbers))
                file.createVariable(axis, numbers.dtype, axis)[:] = numbers
                file[axis].setncatts(attributes)
            file.createVariable("x", "f4", tuple(axes))[:] = 1

    return field


def time(numbers, units=DAYS, calendar=None):
    return numbers, {"units": units} | ({"calendar": calendar} if calendar else {})


def scales(ppipe):
    """Those of the stage s that have values."""
    with h5py.File(ppipe.folder / "out.h5") as file:
        found = {key: each for key, each in file["results/s"].items() if each.is_scale}
        return {key: each[()].tolist() for key, each in found.items() if each.attrs["NAME"] == key.encode()}


def as_floats(ppipe, **spec):
    return ppipe.run(job({"s": {**COPY["s"], "input": "x * 1.0"}}, **spec))["s"]["values"]


def by_netcdf4(needs, path, name):
    with needs("netCDF4").Dataset(path) as file:
        return np.ma.filled(file[name][:].astype("f8"), np.nan)


def test_a_variable_named_like_a_dimension(ppipe, create):
    with create() as file:
        for group in file, file.createGroup("inner"):
            group.createDimension("k", 2), group.createDimension("n", 3)
            group.createVariable("n", "i4", ("k", "n"))[:] = [[1, 2, 3], [4, 5, 6]]
        file["n"].gain = 7
    for name in "n", "inner/n":
        assert values(ppipe, dataset=name).tolist() == [[1, 2, 3], [4, 5, 6]]
    assert values(ppipe, dataset="n", attribute="gain").tolist() == [7]
    assert "/k is a netCDF dimension with no variable" in ppipe.fail(job(dataset="k"), 3)
    assert values(ppipe, dataset="k", raw=True).tolist() == [0, 0]
    starter = ppipe.call("init", "data.h5").stdout
    assert 'dataset: "/n"' in starter and "left out: netCDF dimensions with no variable" in starter


@pytest.mark.parametrize("dtype", ["f4", ">f8", "i4", "u8", "i2"])
@pytest.mark.parametrize("has_coordinate", [True, False])
@pytest.mark.filterwarnings("ignore:endian-ness")
def test_record_variables_are_as_long_as_their_dimension(ppipe, create, needs, dtype, has_coordinate):
    for k, (records, written) in enumerate([(3, [1, 2]), (2, [9, 4]), (2, [])]):
        with create(f"{k}.nc") as file:
            file.createDimension("time", None)
            file.createVariable("time" if has_coordinate else "y", "f8", "time")[:] = 5 * k + np.arange(
                records
            )
            variable = file.createVariable("x", dtype, "time", endian="big" if ">" in dtype else "native")
            variable[: len(written)] = written
    expected = np.concatenate([by_netcdf4(needs, ppipe.folder / f"{k}.nc", "x") for k in range(3)])
    stages = {"s": {**COPY["s"], "input": "x * 1.0"}, "top": {"op": "max", "input": "x"}}
    results = ppipe.run(job(stages, file="?.nc"))
    np.testing.assert_array_equal(results["s"]["values"], expected)
    assert (results["top"]["index"], results["top"]["n_missing"]) == (3, 3)
    assert scales(ppipe) == ({"time": [0, 1, 2, 5, 6, 10, 11]} if has_coordinate else {})
    assert notes_of(ppipe, job(file="?.nc")) == []
    assert values(ppipe, file="?.nc", raw=True).tolist() == [1, 2, 9, 4]


def test_padding_on_several_axes(ppipe, create):
    with create() as file:
        file.createDimension("a", None), file.createDimension("b", None)
        file.createVariable("a", "i4", "a")[:2] = [5, 6]
        file.createVariable("full", "i4", ("a", "b"))[:3, :4] = 0
        file.createVariable("x", "i2", ("a", "b"), fill_value=-1)[:2, :2] = [[1, 2], [3, 4]]
        file.createVariable("bytes", "u1", ("a", "b"))[:2, :2] = [[1, 2], [3, 4]]
        file.createVariable("rows", "u1", "a")[:2] = [255, 0]
    expected = np.pad([[1.0, 2], [3, 4]], [(0, 1), (0, 2)], constant_values=np.nan)
    for name in "x", "bytes":
        np.testing.assert_array_equal(as_floats(ppipe, dataset=name), expected)
    np.testing.assert_array_equal(scales(ppipe)["a"], [5, 6, np.nan])
    np.testing.assert_array_equal(as_floats(ppipe, join="stack", slice="0, 1:"), expected[1:])
    np.testing.assert_array_equal(as_floats(ppipe, dataset="rows"), [255, 0, np.nan])
    assert "255, counts as missing" in notes_of(ppipe, job(dataset="bytes"))[0]


@pytest.mark.parametrize("marked_by", ["_NCProperties", "dimensions", "nothing"])
def test_the_default_fill_value(ppipe, create, needs, marked_by):
    types = ["f4", "f8", "i4", "u4", "i8", "u8", "i2", "u2", "i1", "u1"]
    with create() as file:
        file.createDimension("n", 4)
        for dtype in types:
            file.createVariable(dtype, dtype, "n")[:2] = [1, 2]
        file.createVariable("own", "f4", "n", fill_value=1)[:] = [
            0,
            1,
            2,
            needs("netCDF4").default_fillvals["f4"],
        ]
    with h5py.File(ppipe.folder / "data.h5", "a") as file:
        if marked_by != "_NCProperties":
            del file.attrs["_NCProperties"]
        for name in types if marked_by == "nothing" else []:
            file[name].attrs.clear()
    inputs = {name: {"file": "data.h5", "dataset": name} for name in [*types, "own"]}
    inputs["raw"] = {**inputs["f4"], "raw": True}
    results = ppipe.run({"inputs": inputs, "stages": {f"of_{x}": {"op": "max", "input": x} for x in inputs}})
    wide = 0 if marked_by == "nothing" else 2
    assert [each["n_missing"] for each in results.values()] == [wide] * 6 + [0] * 4 + [1, 0]


def test_not_a_time(ppipe, needs):
    times = np.array(["2001-01-01", "NaT", "2001-01-04"], "M8[ns]")
    needs("xarray").Dataset({"x": ("n", times)}).to_netcdf(ppipe.folder / "data.h5", engine="h5netcdf")
    np.testing.assert_array_equal(as_floats(ppipe), (times - times[0]) / np.timedelta64(1, "D"))
    assert values(ppipe, raw=True)[1] == -(2**63)


@pytest.mark.kernels
def test_not_a_duration(ppipe, needs):
    durations = np.array([3, "NaT", 1], "m8[s]")
    needs("xarray").Dataset({"x": ("k", durations)}).to_netcdf(ppipe.folder / "data.h5")
    np.testing.assert_array_equal(as_floats(ppipe), [3, np.nan, 1])


@pytest.mark.parametrize("key", ["bounds", "climatology"])
@pytest.mark.parametrize("repeats_units", [False, True])
@pytest.mark.parametrize("name", ["time", "centred", "inner/time"])
def test_bounds_share_the_units_and_calendar_of_their_time(cpu, create, key, repeats_units, name):
    for year in 2000, 2001:
        units = f"days since {year}-1-1"
        with create(f"{year}.nc") as file:
            file.createDimension("time", 2), file.createDimension("end", 2)
            file.createVariable(name, "f8", "time")[:] = [0.5, 1.5]
            file[name].setncatts({"units": units, "calendar": "noleap", key: name.split("/")[-1] + "_ends"})
            for suffix in "_ends", "_other":
                file.createVariable(name + suffix, "f8", ("time", "end"))[:] = [[0, 1], [1, 2]]
            if repeats_units:
                file[name + "_ends"].units = units
        with h5py.File(cpu.folder / f"{year}.link", "w") as file:
            file["x"] = h5py.ExternalLink(f"{year}.nc", name + "_ends")
    for spec in {"file": "*.nc", "dataset": name + "_ends"}, {"file": "*.link"}:
        assert values(cpu, **spec).tolist() == [[0, 1], [1, 2], [365, 366], [366, 367]]
    assert values(cpu, file="*.nc", dataset=name + "_other").tolist() == [[0, 1], [1, 2]] * 2


def test_unsigned_false(ppipe, needs):
    with h5py.File(ppipe.folder / "data.h5", "w") as file:
        for name, more in {"x": {}, "packed": {"scale_factor": 0.5, "_FillValue": np.uint8(254)}}.items():
            file[name] = np.array([1, 2, 255, 254], "u1")
            file[name].attrs.update({"_Unsigned": "false", **more})
    expected = needs("xarray").load_dataset(ppipe.folder / "data.h5", engine="netcdf4")
    np.testing.assert_array_equal(values(ppipe), expected["x"].values, strict=True)
    np.testing.assert_array_equal(values(ppipe, dataset="packed"), [0.5, 1, -0.5, np.nan])
    np.testing.assert_array_equal(as_floats(ppipe, missing=255), [1, 2, np.nan, -2])


@pytest.mark.kernels
def test_markers_are_rounded_to_float16(ppipe):
    markers = [-999.9, 1e-7, 2049, 2051, 65519, 0.1]
    stored = np.array([*markers, 2050, 1], "f2")
    with h5py.File(ppipe.folder / "data.h5", "w") as file:
        file.create_dataset("x", data=stored).attrs["missing_value"] = markers[:3]
    assert np.isnan(values(ppipe, missing=markers[3:])).tolist() == [True] * 6 + [False] * 2


def test_keys_that_do_nothing_get_a_note(cpu):
    cpu.write_data({"x": np.arange(365, dtype="u2")})
    assert notes_of(cpu, job(missing=[65535, float("nan")], slice="5:")) == []
    (said,) = notes_of(cpu, job({"s": {"op": "max", "input": "x"}}, missing=[3, 4294967295]))
    assert "`missing: 4294967295` has no effect" in said and "uint16" in said
    (said,) = notes_of(cpu, job(slice="2001:2005"))
    assert 'input "x" is empty' in said and "(365,)" in said


@pytest.mark.parametrize(
    ("second", "words"),
    [
        ({"time": [2, 3], "lat": [60.0, -60]}, "the same values of lat"),
        ({"time": [2, 3], "lat": np.array([60, -60], "i2")}, "the same values of lat"),
        ({"lat": [-60.0, 60], "time": [2, 3]}, "the axes (lat, time)"),
        ({"lat": [-60.0, 60], "time": [2, 3, 4]}, "the axes (lat, time)"),
    ],
)
def test_grids_in_another_order(cpu, write, second, words):
    write("a.nc", time=[0, 1], lat=[-60.0, 60])
    write("b.nc", **second)
    message = cpu.fail(job(file="?.nc"), 3)
    assert words in message and "a.nc" in message and "b.nc" in message


@pytest.mark.parametrize("length", [3, 5000])
@pytest.mark.parametrize("storage", ["variable", "fixed", "characters"])
def test_coordinates_of_text(cpu, create, storage, length):
    names = [f"site {k}" for k in range(length)]
    files = {"first": names, "same": names, "swapped": names[:-2] + names[:-3:-1], "other": [*names[:-1], ""]}
    for name, texts in files.items():
        if storage == "fixed" and name != "first":
            with h5py.File(cpu.folder / name, "w") as file:
                file["site"], file["x"] = np.char.ljust(np.array(texts, "S"), 12), np.ones((1, length), "f4")
                file["site"].make_scale("site"), file["x"].dims[1].attach_scale(file["site"])
            continue
        with create(name) as file:
            file.createDimension("k", 1), file.createDimension("site", length), file.createDimension("c", 10)
            if storage == "characters":
                characters = np.array(texts, "S10").view("S1").reshape(-1, 10)
                file.createVariable("site", "S1", ("site", "c"), zlib=True)[:] = characters
            else:
                file.createVariable("site", str, "site")[:] = np.array(texts, object)
            file.createVariable("x", "f4", ("k", "site"))[:] = 1
    assert notes_of(cpu, job(file=["first", "same"])) == []
    assert "same values of site" in cpu.fail(job(file=["first", "swapped"]), 3)
    assert notes_of(cpu, job(file=["first", "swapped"], raw=True)) == []
    (said,) = notes_of(cpu, job(file=["first", "same", "other"]))
    assert "coordinate site" in said and "other: /x has other values" in said


def test_labels_name_axes_too(cpu):
    for name, labels in {
        "a.h5": "yx",
        "b.h5": "xy",
        "c.h5": ["dim_0", "dim_1"],
        "d.h5": ["dim_1", "dim_0"],
    }.items():
        with h5py.File(cpu.folder / name, "w") as file:
            for axis, label in zip(file.create_dataset("x", (2, 2), "i4").dims, labels, strict=True):
                axis.label = label
    assert "the axes (x, y)" in cpu.fail(job(file="[ab].h5", join="stack"), 3)
    assert notes_of(cpu, job(file="[cd].h5")) == notes_of(cpu, job(file="[ab].h5", raw=True)) == []


@pytest.mark.parametrize("lat", [[10.0, 20, 30], ([-60.0, 0, 60], {"units": "km"})], ids=["values", "units"])
def test_other_grids_get_a_note_and_no_values(cpu, write, lat):
    write("a.nc", time=[0], lat=[-60.0, 0, 60], lon=[1.0, 2])
    for k, name in enumerate(["b.nc", "c.nc"]):
        write(name, time=[k + 1], lat=lat, lon=np.array([1, 2], "f4"))
    (said,) = notes_of(cpu, job(file="?.nc"))
    assert "coordinate lat" in said and "b.nc" in said and "a.nc" in said
    assert scales(cpu) == {"time": [0, 1, 2], "lon": [1, 2]}


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (["jan.nc", "feb.nc"], None),
        (["feb.nc", "jan.nc"], "turns back in /*/jan.nc: /x, where 2001-01-01 follows 2001-02-02"),
        (["jan.nc", "again.nc", "jan2.nc"], "repeats in /*/again.nc"),
        (["plain.h5", "plain.h5"], "plain.h5 is listed twice"),
        (["plain.h5", "link.h5"], "link.h5 is listed twice, also as"),
    ],
)
def test_files_out_of_order(cpu, write, files, words):
    write("jan.nc", time=time([0, 1])), write("jan2.nc", time=time([0, 1]))
    write("feb.nc", time=time([0, 1], "days since 2001-2-1")), write("again.nc", time=time([1, 2]))
    cpu.write_data({"x": [1]}, "plain.h5")
    (cpu.folder / "link.h5").symlink_to("plain.h5")
    said = notes_of(cpu, job(file=files))
    assert len(said) == bool(words) and (not words or words.replace("/*", str(cpu.folder)) in said[0])


@pytest.mark.parametrize("calendar", [None, "noleap", "360_day", "julian"])
def test_joined_times(ppipe, write, needs, calendar):
    cftime = needs("cftime")
    parts = [
        time(np.array([0, 1], "i4"), DAYS, calendar),
        time(np.array([0, 1], "i8"), "days since 2002-1-1 00:00:00", calendar),
        time(np.arange(5000.0) + 1.5, "hours since 2004-02-28T12:00:00Z", calendar),
    ]
    expected = []
    for k, (numbers, attributes) in enumerate(parts):
        write(f"{k}.nc", time=(numbers, attributes))
        dates = cftime.num2date(numbers, attributes["units"], calendar or "standard")
        expected += list(cftime.date2num(dates, "minutes since 2001-01-01") / 1440)
    assert values(ppipe, "--batch", "4K", file="?.nc", dataset="time").tolist() == expected
    assert values(ppipe, file="?.nc", dataset="time", slice="1::3").tolist() == expected[1::3]
    assert notes_of(ppipe, job(file="?.nc", slice="2::2")) == []
    assert scales(ppipe) == {"time": expected[2::2]}
    with h5py.File(ppipe.folder / "out.h5") as file:
        assert file["results/s/time"].attrs["units"] == DAYS


def test_joined_times_keep_their_conventions(ppipe):
    stored = [
        (np.array([[1, -1]], ">i2"), {"units": "s since 2000-1-1", "_FillValue": np.int16(-1)}),
        (np.array([[3, 4]], "u1"), {"units": "min since 2000-1-1", "scale_factor": 0.5}),
        (np.array([[2**62 + 1, -(2**63)]]), {"units": "nanoseconds since 2000-1-1 0:0:1"}),
    ]
    for k, (array, attributes) in enumerate(stored):
        with h5py.File(ppipe.folder / f"{k}.nc", "w") as file:
            file.create_dataset("x", data=array, compression="gzip").attrs.update(attributes)
    expected = [[1, np.nan], [90, np.nan], [(2**62 + 1 + 10**9) / 10**9, np.nan]]
    np.testing.assert_array_equal(values(ppipe, file="?.nc", missing=4), expected)


@pytest.mark.parametrize(
    ("first", "second", "outcome"),
    [
        (time([0], DAYS, "noleap"), time([1], DAYS, "360_day"), "the calendar 360_day"),
        (time([0], DAYS, "noleap"), time([1], DAYS, "365_day"), [0, 1]),
        (time([0], DAYS), time([1], DAYS, "proleptic_gregorian"), [0, 1]),
        (time([0], DAYS), time([-(10**6)], DAYS, "proleptic_gregorian"), "differ before 1582-10-15"),
        (
            time([0], "days since 1-1-1"),
            time([600_000], "days since 1-1-1", "proleptic_gregorian"),
            [0, 600_002.0],
        ),
        (time([0], "months since 2001-1-1"), time([1], "months since 2001-1-1"), [0, 1]),
        (time([0], "months since 2001-1-1"), time([0], "months since 2002-1-1"), "no fixed length"),
        (time([0]), time([1], "days"), "has units days"),
    ],
)
def test_calendars_must_agree(cpu, write, first, second, outcome):
    write("a.nc", time=first), write("b.nc", time=second)
    said = notes_of(cpu, job(file="?.nc"))
    if isinstance(outcome, str):
        assert len(said) == 1 and outcome in said[0] and scales(cpu) == {}
        assert outcome in cpu.fail(job(file="?.nc", dataset="time"), 3, "-q")
    else:
        assert said == [] and scales(cpu) == {"time": outcome}
        np.testing.assert_array_equal(
            values(cpu, file="?.nc", dataset="time"), np.array(outcome), strict=True
        )
