"""The Python package, in this process: its jobs, arrays and results."""

import datetime
import gc
import os
import pickle
import tracemalloc
import weakref
from pathlib import Path

import jobs
import numpy as np
import pytest
import yaml
from harness import COUNTS, ROOT, TYPES, Results, assert_same_bits

pytestmark = pytest.mark.packaging


@pytest.fixture
def run(package, devices):
    """Runs stages on arrays on each device, whose bits must agree."""

    def on_each(stages, inputs=None, **arrays):
        first, *rest = (package.run({"inputs": inputs, "stages": stages}, arrays, device=d) for d in devices)
        for other in rest:
            assert_same_bits(other, first)
        return first

    return on_each


def copy_of(expression="x"):
    return {"op": "compute", "input": expression, "save": "values"}


def test_a_job_gives_what_the_command_gives(package, devices, cpu, needs):
    config = jobs.every_stage(cpu.folder, 200)
    expected = cpu.run(config)
    for device, given in zip(
        devices * 3, [config, "job.yaml", yaml.safe_dump(config, sort_keys=False)], strict=False
    ):
        result = package.run(given, device=device, threads=2)
        got = {
            name: {key: stage.attrs[key] if key in COUNTS else stage[key] for key in expected[name]}
            for name, stage in result.items()
        }
        assert_same_bits(got, expected)
        assert result.provenance["device"].startswith(device) and result.provenance["threads"] == 2
        assert result.provenance["inputs"]["x"]["path"] == [str(cpu.folder / "data.h5")]
        assert result.timings["wall"] > 0 and list(result.timings["stages"]) == list(expected)
        assert result.path is None
    assert cpu.names() == ["data.h5", "job.yaml", "out.h5"]
    plan = cpu.call("check", "job.yaml", "--device", "cpu", "--memory", "1G").stdout
    assert package.check(Path("job.yaml"), device="cpu", memory="1G") == plan


def test_output_settings_and_open(package, cpu):
    config = {
        "stages": {"h": {"op": "histogram", "input": "x"}},
        "output": "own.h5",
        "run": {"device": "cpu"},
    }
    first = package.run(config, {"x": [1, 2, 2, 3]}, settings={"stages.h.bins": 2})
    second = package.run(config, {"x": [1, 2, 2, 3]}, settings={"stages.h.edges": np.arange(5)})
    assert first["h"]["counts"].tolist() == [1, 3] and first.path == second.path == cpu.folder / "own.h5"
    with package.open("own.h5") as opened:
        assert opened["h"]["counts"].tolist() == Results("own.h5")["h"]["counts"].tolist() == [0, 1, 2, 1]
        with pytest.raises(KeyError, match="it has: counts, edges"):
            opened["h"]["dim_0"]
        assert list(opened["h"]) == ["counts", "edges", "underflow", "overflow", "centers"]
    with pytest.raises(ValueError, match="closed"):
        opened["h"]["counts"]
    Path("$precious").write_text("not a result")
    with pytest.raises(package.Error, match="precious exists"):
        package.run(config, {"x": 1}, "$precious")
    assert package.run(config, {"x": 1}, "$precious", force=True).path.name == "$precious"


def test_a_dict_means_what_its_yaml_would(package, cpu):
    name = os.fsdecode(b'$a: "b" \\ #\t\xe9 \xe2\x80\xa8\xf0\x9f\x98\x80.h5')
    cpu.write_data({"x": np.arange(5.0)})
    Path("data.h5").rename(name)
    stage = {"op": "histogram", "input": "no", "edges": (np.float32(-1e30), np.int8(2), 1e22), "axis": None}
    inputs = {"no": {"file": Path(name), "dataset": "x", "missing": [-np.inf, np.nan, 4]}}
    scan = {"op": "prefix-max", "input": "no", "exclusive": np.True_}
    result = package.run({"inputs": inputs, "stages": {"null": stage, "s": scan}}, device="cpu")
    assert result["null"]["counts"].tolist() == [2, 2] and result["s"]["values"][1:].tolist() == [0, 1, 2, 3]
    Path("again.yaml").write_text(result.provenance["resolved_config"])
    assert cpu.call("run", "again.yaml", "-o", "again.h5").returncode == 0
    assert Results("again.h5")["null"]["counts"].tolist() == [2, 2]


@pytest.mark.parametrize(
    "change",
    [["stages.s.op", "maximal"], ["inputs.x.dataset", "y"], ["output", "data.h5"], ["run.memory", "1K"]],
)
def test_a_failure_is_the_commands(package, cpu, change):
    cpu.stage(np.arange(5), op="max")
    done = cpu.call(
        "run", "job.yaml", "--set=output=new.h5", "--set=run.device=cpu", "--set", "=".join(change)
    )
    with pytest.raises(package.Error) as caught:
        package.run("job.yaml", settings=dict([("output", "new.h5"), ("run.device", "cpu"), change]))
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.exit_code == done.returncode > 0
    assert done.stderr.strip().endswith(str(error).removeprefix(change[0]))


def test_what_is_refused(package):
    peak = {"stages": {"s": {"op": "max", "input": "x"}}}
    circle = {}
    circle["stages"] = circle
    for call, code, text in [
        (lambda: package.run(peak, {"x": ["a"]}), 3, "the array x holds <U1"),
        (lambda: package.run(peak, {"x": [1j]}), 3, "holds complex128"),
        (lambda: package.run(peak, {"x": {"a": ["b"]}}), 3, "holds no numeric column"),
        (lambda: package.run(peak, {"x y": 1}), 2, '"x y" cannot name an array'),
        (lambda: package.run(peak, {"x": 1}, thread=2), 2, 'did you mean "threads"'),
        (lambda: package.run(peak, {"x": 1}, "a\0b"), 2, "null character"),
        (lambda: package.run({"stages": {"s": {"op": max}}}), 2, "cannot hold a builtin_function"),
        (lambda: package.run(circle), 2, "nested"),
        (lambda: package.check("absent.yaml"), 2, "cannot open the config"),
        (lambda: package.open(ROOT / "sample_data/trace.h5"), 3, "is not a ppipe result"),
    ]:
        with pytest.raises(package.Error, match=text) as caught:
            call()
        assert caught.value.exit_code == code


def test_a_note_is_a_warning_at_the_callers_line(package):
    config = {"inputs": {"x": {"missing": 0.5}}, "stages": {"s": {"op": "max", "input": "x"}}}
    with pytest.warns(package.Note, match="has no effect") as caught:
        package.run(config, {"x": [1, 2]}, device="cpu")
    assert [warning.filename for warning in caught] == [__file__]


def test_arrays_of_every_type_and_layout(run):
    whole = np.random.default_rng(1).integers(0, 100, (6, 7))
    arrays = [whole.astype(dtype)[::-1, 1::2].T for dtype in [*TYPES, ">i4", ">f8", "f2", "?", "q"]]
    unaligned = np.frombuffer(b"." + whole.tobytes(), whole.dtype, offset=1)
    arrays += [unaligned, np.broadcast_to(whole[0], (3, 7)), whole[:0], np.float32(2.5), whole.tolist()]
    result = run(
        {f"s{k}": copy_of(f"x{k}") for k in range(len(arrays))}, **{f"x{k}": x for k, x in enumerate(arrays)}
    )
    for stage, x in zip(result.values(), arrays, strict=True):
        np.testing.assert_array_equal(stage["values"], x)
        assert stage["values"].shape == np.shape(x)
    assert [stage["values"].dtype for stage in result.values()][: len(TYPES)] == TYPES


def test_masked_arrays(run):
    x = np.ma.masked_where(
        np.arange(1200).reshape(30, 40) % 7 == 0, np.arange(1200).astype("u1").reshape(30, 40)
    )
    stages = {f"m{name}": {"op": "mean", "input": name, "axis": 0} for name in "xyz"}
    arrays = {"x": x.T[::-2], "y": x.astype("f2"), "z": np.ma.array(x.data)}
    result = run({**stages, "gone": {"op": "max", "input": "w"}}, w=np.ma.masked, **arrays)
    for name, each in arrays.items():
        np.testing.assert_array_equal(result[f"m{name}"]["value"], each.astype("f8").mean(0))
    assert result["gone"].attrs["n_missing"] == 1


def test_masks_in_lists_and_netcdf_variables(run, needs, tmp_path):
    row = np.ma.array([1.0, 1e20], mask=[0, 1])
    with needs("netCDF4").Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("n", 2)
        file.createVariable("v", "f4", ("n",), fill_value=1e20)[:] = row
        result = run(
            {f"m{name}": {"op": "max", "input": name} for name in "xy"}, x=[[row, [0, 0]]], y=file["v"]
        )
    assert [stage["value"] for stage in result.values()] == [1, 1]


def test_times_are_seconds_whatever_their_values(run, needs):
    pandas = needs("pandas")
    start = np.array(["2020-01-01", "2020-01-02"], "M8[ns]")
    wait = np.array([21_600_000, 250], "m8[ms]")
    table = pandas.DataFrame({"start": start, "stop": start + wait, "wait": wait})
    stages = {
        "apart": copy_of("t.stop - t.start"),
        "wait": copy_of("t.wait"),
        "late": {"op": "filter-count", "input": "t.stop", "where": "t.stop >= cut"},
    }
    result = run(stages, t=table, cut=np.datetime64("2020-01-02"))
    assert result["apart"]["values"].tolist() == result["wait"]["values"].tolist() == [21600, 0.25]
    assert result["late"]["count"] == 1


def test_awkward_times_come_back_to_xarray(run, needs):
    xarray = needs("xarray")
    far = np.array(["2020-01-01", "NaT", "1500-03-01", "2300-01-01"], "M8[D]")
    fine = xarray.DataArray(
        [1, 2], {"time": np.array(["2020-01-01T00:00:00.1", "2021-06-01T12:00:00.123457"], "M8[ns]")}
    )
    months = xarray.DataArray([1, 2], {"time": ("time", [0, 1], {"units": "months since 2000-01-01"})})
    result = run({f"s{name}": copy_of(name) for name in "xyz"}, x=far, y=fine, z=months)
    np.testing.assert_array_equal(result["sx"].to_xarray()["values"], far)
    xarray.testing.assert_equal(result["sy"].to_xarray()["values"], fine)
    xarray.testing.assert_equal(result["sz"].to_xarray()["values"], months)


def test_arrays_are_neither_copied_nor_kept(package):
    x = np.ma.array(np.ones((2000, 2000), "u1"), mask=np.eye(2000, dtype=bool))[::2].T
    watched = weakref.ref(x.mask.base)
    gc.disable()
    tracemalloc.start()
    try:
        result = package.run({"stages": {"s": {"op": "sum", "input": "x"}}}, {"x": x}, device="cpu")
        assert tracemalloc.get_traced_memory()[1] < 500_000
        del x
        assert watched() is None and result["s"]["value"] == 1999 * 1000
    finally:
        tracemalloc.stop()
        gc.enable()


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
def test_xarray_in_and_out(run, needs, calendar):
    xarray = needs("xarray")
    time = xarray.date_range("1999-11-20T06", periods=200, freq="12h", calendar=calendar)
    values = np.random.default_rng(2).integers(0, 99, (3, 200, 4)).astype("f4")
    coords = {
        "time": time,
        "lat": ("lat", [60.0, 30, 0, -30], {"units": "degrees_north"}),
        "run": list("abc"),
    }
    t = xarray.DataArray(values, coords, ["run", "time", "lat"], attrs={"units": "K"}).transpose()
    stages = {"m": {"op": "max", "input": "t", "axis": "time", "by": {"value": "t.time", "every": "month"}}}
    select = {"time": [datetime.date(1999, 12, 1), np.datetime64("2000-02-10T23")], "lat": [0, 90]}
    got = run(stages, {"t": {"select": select}}, t=t)["m"].to_xarray()["value"]
    expected = t.sel(time=slice("1999-12-01", "2000-02-10"), lat=slice(90, 0)).resample(time="MS").max()
    xarray.testing.assert_equal(got, expected.drop_vars("run").transpose(*got.dims))
    assert (got.units, got.lat.units) == ("K", "degrees_north")


def test_an_xarray_dataset_that_was_not_decoded(run, needs):
    xarray = needs("xarray")
    packed = {"scale_factor": 0.5, "_FillValue": np.int16(-1)}
    days = ("time", [0, 31, 32], {"units": "days since 2000-01-01"})
    data = xarray.Dataset({"a": ("time", np.array([2, -1, 6], "i2"), packed), "b": "text"}, {"time": days})
    stage = run({"s": {"op": "mean", "input": "d.a", "by": "month(d.a.time)"}}, d=data)["s"]
    assert stage["value"].tolist() == [1, 3] and stage["count"].tolist() == [1, 1]


def test_tables(run, needs):
    pandas = needs("pandas")
    columns = {
        "name": list("abcd"),
        "kind": [1, 2, 1, 2],
        "mass": pandas.array([5, None, 7, 3], "Int16"),
        "v m/s@1": [0.5, 1.5, 2.5, 3.5],
        "good": [True, True, False, True],
    }
    frame = pandas.DataFrame(columns, pandas.date_range("2020-01-30", periods=4, tz="UTC"))
    records = np.array([(1, (2.0,)), (3, (4.0,))], [("a", "u1"), ("at", [("x", ">f4")])])
    stages = {
        "heaviest": {"op": "max", "input": "runs.mass", "by": "runs.kind"},
        "rows": {"op": "take", "input": "runs", "at": "heaviest.index"},
        "monthly": {"op": "sum", "input": "mass", "by": "month(mass.time)"},
        "dot": {"op": "sum", "input": "records.a * records.at.x"},
    }
    result = run(stages, runs=frame, mass=frame["mass"], records=records)
    rows = {name: values.tolist() for name, values in result["rows"].items() if name != "kind_"}
    assert rows == {"kind": [1, 2], "mass": [7, 3], "v m_s@1": [2.5, 3.5], "good": [0, 1]}
    assert result["monthly"]["value"].tolist() == [5, 10] and result["dot"]["value"] == 14


def test_subscripts_of_a_dataset(package, monkeypatch):
    monkeypatch.setattr(package._file, "PIECE_BYTES", 200)
    rng, x = np.random.default_rng(3), np.arange(7 * 9 * 11).reshape(7, 9, 11)
    dataset = package.run({"stages": {"s": copy_of()}}, {"x": x}, device="cpu")["s"].datasets["values"]
    ends = [None, *range(-12, 12)]
    for _ in range(150):
        key = [
            rng.integers(-7, 7)
            if rng.random() < 0.3
            else slice(*rng.choice(ends, 2), rng.choice([1, 3, -1, -4]))
            for _ in range(rng.integers(4))
        ]
        if rng.random() < 0.4:
            key.insert(rng.integers(len(key) + 1), ...)
        np.testing.assert_array_equal(dataset[tuple(key)], x[tuple(key)], strict=True)
    for key, error in [(7, IndexError), ((0, 0, 0, 0), IndexError), ([1], TypeError), (None, TypeError)]:
        with pytest.raises(error):
            dataset[key]


def test_a_large_result_is_read_lazily(package, needs):
    needs("xarray")
    x = np.broadcast_to(np.arange(2000, dtype="i4"), (1000, 2000))
    result = package.run({"stages": {"s": copy_of()}}, {"x": x}, device="cpu")
    result["s"].to_xarray()  # for its imports
    tracemalloc.start()
    try:
        assert "int32 (dim_0: 1000, dim_1: 2000)" in repr(result)
        assert result["s"].to_xarray().copy(deep=True)["values"][7, [3, 9]].values.tolist() == [3, 9]
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def test_a_result_shows_itself(package):
    stages = {"peak": {"op": "max", "input": "x"}, "twice": {"op": "compute", "input": "2 * peak"}}
    stages["quiet"] = {"op": "sum", "input": "x", "save": "none"}
    result = package.run({"stages": stages}, {"x": np.array([3, 9, 4], "u1")}, "<b>.h5", device="cpu")
    assert [line.split() for line in repr(result).splitlines()[:-1]] == [
        ["peak", "max", "value", "uint8", "9"],
        ["index", "int64", "1"],
        ["twice", "compute", "value", "int64", "18"],
        ["quiet", "sum", "3", "used,", "nothing", "saved"],
    ]
    html = result._repr_html_()
    assert html.count("<tr>") == 5 and ">18</td>" in html and "&lt;b&gt;.h5" in html
    assert result["twice"]["value"] == 18 and ">9</td>" in result["peak"]._repr_html_()


@pytest.mark.filterwarnings("ignore:.*cannot tell them apart")
def test_every_stage_is_what_xarray_reads_from_the_file_and_has_a_plot(package, cpu, needs):
    xarray, figure = needs("xarray"), needs("matplotlib.figure").Figure()
    climate = package.run(ROOT / "configs/climate.yaml", output="climate.h5", device="cpu")
    every = package.run(jobs.every_stage(cpu.folder, 50), output="every.h5", device="cpu")
    for result in climate, every:
        with xarray.open_datatree(result.path, engine="h5netcdf", phony_dims="sort") as tree:
            for name, stage in result.items():
                expected = tree[f"results/{name}"].to_dataset()
                if "value" not in stage.attrs:
                    xarray.testing.assert_identical(stage.to_xarray().assign_attrs(expected.attrs), expected)
                figure.clear()
                ax = stage.plot(ax=figure.subplots())
                assert ax.has_data() and ax.get_title().startswith(f"{name}: ")


def test_what_plots_draw(package, needs):
    figure, x = needs("matplotlib.figure").Figure(), np.random.default_rng(4).uniform(1, 1000, (2, 3, 4, 5))
    stages = {
        "bins": {"op": "histogram", "input": "x", "bins": 6, "spacing": "log"},
        "by": {"op": "max", "input": "k", "by": "k * 10", "where": "k != 2"},
        "copy": copy_of(),
        "front": {"op": "skyline", "input": ["k", "-k"]},
        "long": copy_of("zeros"),
    }
    arrays = {"x": x, "k": [1, 2, 3], "zeros": np.zeros(300_000, "u1")}
    result = package.run({"stages": stages}, arrays, device="cpu")
    ax = result["bins"].plot(ax=figure.add_subplot())
    counts, edges, _ = ax.patches[0].get_data()
    assert ax.get_xscale() == "log" and counts.tolist() == np.histogram(x, edges)[0].tolist()
    line = result["by"].plot(ax=figure.add_subplot(), color="red").lines[0]
    np.testing.assert_array_equal(line.get_xydata(), [[10, 1], [20, np.nan], [30, 3]])
    ax = result["copy"].plot("values", at=(1,), ax=figure.add_subplot())
    assert (ax.collections[0].get_array() == x[1, 0]).all() and ax.get_title().endswith("dim_0[1], dim_1[0]")
    assert result["front"].plot(ax=figure.add_subplot()).collections[0].get_offsets().tolist() == [
        [k, -k] for k in (1, 2, 3)
    ]
    ax = result["long"].plot(ax=figure.add_subplot())
    assert len(ax.lines[0].get_xdata()) == 150_000 and ax.get_title().endswith("sampled")


def test_plots_of_dates_quantiles_and_open_bins(package, needs):
    xarray, figure = needs("xarray"), needs("matplotlib.figure").Figure()
    needs("cftime")
    time = xarray.date_range("2000-01-01", periods=90, calendar="360_day")
    x = xarray.DataArray(
        np.arange(1080.0).reshape(90, 3, 4), {"time": time}, ["time", "y", "x"], attrs={"units": r"$\foo$"}
    )
    stages = {
        "line": {"op": "max", "input": "x", "axis": [1, 2]},
        "ends": {"op": "quantile", "input": "x", "axis": 0, "q": [0, 1]},
        "bins": {"op": "histogram", "input": "x", "edges": [-np.inf, 0, 10, np.inf]},
    }
    result = package.run({"stages": stages}, {"x": x}, device="cpu")
    line, ends, bins = (stage.plot(ax=figure.add_subplot()) for stage in result.values())
    figure.draw_without_rendering()
    assert line.xaxis.get_major_formatter()(line.lines[0].get_xdata()[59]) == "2000-02-30"
    assert (ends.collections[0].get_array() == x.values[0]).all() and ends.get_title().endswith("quantile[0]")
    assert bins.patches[0].get_data().edges.tolist() == [-1, 0, 10, 11]
    assert result["line"] != result["ends"]
    with pytest.raises(TypeError, match="must map names to arrays"):
        package.run({"stages": stages}, x.values)
