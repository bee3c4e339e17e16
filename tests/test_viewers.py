"""Result files, through the real readers."""

import shutil
import subprocess

import h5py
import numpy as np
import pytest
from harness import ROOT

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
ENGINES = ["netcdf4", "h5netcdf"]
CONFIGS = [*sorted((ROOT / "configs").glob("*.yaml")), ROOT / "tests/golden/format1.yaml"]


@pytest.fixture(params=ENGINES)
def open_group(request, cpu, needs):
    xarray, _ = needs("xarray"), needs({"netcdf4": "netCDF4"}.get(request.param, request.param))
    return lambda name, **options: xarray.load_dataset(
        cpu.folder / "out.h5", group=f"results/{name}", engine=request.param, **options
    )


def nothing_used(cpu):
    stages = {
        op.replace("-", "_"): {"op": op, "input": "x", "where": "x[:, 0] > 9" if op == "skyline" else "x > 9"}
        for op in ["skyline", "histogram", "prefix-max", "filter-count"]
    }
    stages["prefix_max"]["save"], stages["filter_count"]["save"] = "records", ["values", "indices"]
    return {"inputs": cpu.write_data({"x": np.ones((4, 4))}), "stages": stages}


@pytest.fixture(params=[*CONFIGS, nothing_used], ids=lambda each: getattr(each, "stem", "empty"))
def results(request, cpu):
    return cpu.run(request.param(cpu) if callable(request.param) else request.param)


def test_xarray_gives_every_dataset(results, open_group):
    for name, stage in results.items():
        dataset = open_group(name, decode_times=False, mask_and_scale=False)
        assert sorted(dataset.data_vars) == sorted(key for key in stage if not key.startswith("n_"))
        assert not any("phony" in dimension for dimension in dataset.dims)
        for key, array in dataset.data_vars.items():
            np.testing.assert_array_equal(array.values, stage[key])


def test_ncdump(results, cpu, unavailable):
    if not shutil.which("ncdump"):
        unavailable("there is no ncdump")
    text = subprocess.check_output(["ncdump", cpu.folder / "out.h5"], text=True)
    assert all(f"group: {name} {{" in text for name in results)


def test_silx(results, cpu, needs):
    nxdata = needs("silx.io.nxdata")
    with h5py.File(cpu.folder / "out.h5") as file:
        plotted = [name for name, stage in results.items() if any(np.ndim(each) for each in stage.values())]
        assert [name for name, group in file["results"].items() if "NX_class" in group.attrs] == plotted
        for name in plotted:
            assert nxdata.NXdata(file["results"][name]).issues == []
        assert nxdata.get_default(file).group.name == f"/results/{plotted[0]}"


def test_what_silx_plots(cpu, needs):
    nxdata = needs("silx.io.nxdata")
    results = cpu.run(ROOT / "tests/golden/format1.yaml")
    with h5py.File(cpu.folder / "out.h5") as file:
        bins, some = (nxdata.NXdata(file["results"][name]) for name in ["bins", "some"])
        edges = results["bins"]["edges"]
        np.testing.assert_allclose(bins.axes[0], (edges[1:] + edges[:-1]) / 2)
        assert (bins.signal_dataset_name, some.signal_dataset_name, some.axes_dataset_names) == (
            "counts",
            "values",
            ["indices"],
        )


def test_uhi(cpu, needs):
    uhi, boost = needs("uhi.io.hdf5"), needs("boost_histogram")
    x, y = np.random.default_rng(0).lognormal(size=(2, 999))
    stages = {
        "linear": {"input": "x", "bins": 7, "range": [0.5, 4]},
        "log": {"input": "x", "bins": 5, "range": [0.5, 4], "spacing": "log", "weights": "y"},
        "given": {"input": "x", "edges": [0.2, 1, 1.5]},
        "plane": {"input": ["x", "y"], "bins": [3, 4], "spacing": ["linear", "log"]},
    }
    results = cpu.run(
        {
            "inputs": cpu.write_data({"x": x, "y": y}),
            "stages": {name: {"op": "histogram", **each} for name, each in stages.items()},
        }
    )
    with h5py.File(cpu.folder / "out.h5") as file:
        for name, stage in results.items():
            histogram = boost.Histogram(uhi.read(file["results"][name]["uhi"]))
            np.testing.assert_array_equal(histogram.values(), stage["counts"])
            for axis, key in zip(
                histogram.axes, ["edges"] if "edges" in stage else ["edges_0", "edges_1"], strict=True
            ):
                np.testing.assert_allclose(axis.edges, stage[key], rtol=1e-15)
            if "edges" in stage:
                assert list(histogram.values(flow=True)[[0, -1]]) == [stage["underflow"], stage["overflow"]]


def write_years(folder, xarray, units):
    for year, days in enumerate([3, 2]):
        coordinates = {
            "time": ("time", 360 * year + np.arange(days), {"units": units[year], "calendar": "360_day"}),
            "lat": ("lat", [-10.0, 0, 10, 20], {"units": "degrees_north"}),
        }
        values = np.arange(days * 16.0).reshape(days, 4, 4) + 100 * year
        xarray.Dataset({"t": (("time", "lat", "index"), values, {"units": "K"})}, coordinates).to_netcdf(
            folder / f"{year}.nc", engine="h5netcdf"
        )


def test_coordinates_follow_their_axes(cpu, open_group, needs):
    write_years(cpu.folder, needs("xarray"), ["days since 2000-01-01"] * 2)
    source = {"file": "?.nc", "dataset": "t"}
    inputs = {"t": source, "part": {**source, "slice": "1::2, 1:, 0"}, "time": {**source, "dataset": "time"}}
    stages = {
        "top": {"op": "max", "input": "t", "axis": 0},
        "by_day": {"op": "mean", "input": "2 * (top - t)", "axis": [1, 2]},
        "sliced": {"op": "prefix-max", "input": "part", "axis": 0},
        "column": {"op": "compute", "input": "top[:, 0, None]", "save": "values"},
        "when": {"op": "take", "input": "time", "at": "top.index"},
    }
    cpu.run({"inputs": inputs, "stages": stages})
    top = open_group("top")
    assert top["value"].dims == ("lat", "index_") and list(top.coords) == ["lat"]
    assert top["value"].sel(lat=10)[0] == 124 and (top["value"].units, top["lat"].units) == (
        "K",
        "degrees_north",
    )
    assert list(open_group("by_day", decode_times=False)["time"]) == [0, 1, 2, 360, 361]
    sliced = open_group("sliced")
    assert [str(day)[:10] for day in sliced["time"].values] == ["2000-01-02", "2001-01-01"]
    assert list(sliced["lat"]) == [0, 10, 20]
    assert open_group("column")["values"].dims == ("lat", "dim_0")
    when = open_group("when")["values"]
    assert when.dims == ("lat", "index") and str(when.values[0, 0])[:10] == "2001-01-02"


def test_times_from_different_epochs_are_joined(cpu, open_group, needs):
    write_years(cpu.folder, needs("xarray"), ["days since 2000-01-01", "hours since 2001-01-01"])
    stages = {name: {"op": "max", "input": "t", "axis": 2} for name in ["s", "again"]}
    cpu.run({"inputs": {"t": {"file": "?.nc", "dataset": "t"}}, "stages": stages})
    for name in stages:
        assert [str(time)[5:13] for time in open_group(name)["time"].values] == [
            *["01-01 00", "01-02 00", "01-03 00"],
            *["01-16 00", "01-16 01"],
        ]


def test_broken_scales_do_not_stop_a_run(cpu):
    inputs = cpu.write_data({"x": np.ones((3, 4)), "y": np.ones((3, 4)), "short": np.arange(2)})
    with h5py.File(cpu.folder / "data.h5", "r+") as file:
        file["x"].attrs["DIMENSION_LIST"] = [1.5]
        file["short"].make_scale()
        file["y"].dims[1].attach_scale(file["short"])
    assert (
        list(
            cpu.run({"inputs": inputs, "stages": {"s": {"op": "sum", "input": "x + y", "axis": 0}}})["s"][
                "value"
            ]
        )
        == [6] * 4
    )
