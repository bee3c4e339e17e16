"""What messages and viewers say of groups."""

import h5py
import numpy as np
import pytest
from grouping import config, expect, saved, small, verify

# Messages


@pytest.mark.parametrize(
    ("stage", "code", "word"),
    [
        ({"by": "k", "block": 2}, 2, "block"),
        ({"by": ["k"] * 9}, 2, "8"),
        ({"by": {"bins": 3}}, 2, "value"),
        ({"by": {"value": "k", "bims": 3}}, 2, "bims"),
        ({"by": {"value": "k", "bins": 2**24 + 1}}, 2, "bins"),
        ({"by": {"value": "k", "edges": [2, 1]}}, 2, "edges"),
        ({"by": "absent"}, 2, "absent"),
        ({"block": 0}, 2, "block"),
        ({"block": [2, 2], "axis": [0]}, 2, "block"),
        ({"op": "var", "ddof": -1}, 2, "ddof"),
        ({"op": "var", "ddof": 0.5}, 2, "ddof"),
        ({"op": "max", "weights": "x"}, 2, "weights"),
        ({"op": "prefix-max", "by": "k"}, 2, "by"),
        ({"op": "histogram", "input": ["x"] * 9}, 2, "8"),
        ({"op": "histogram", "save": "variances"}, 2, "weights"),
        ({"input": "ungroup(x)"}, 2, "ungroup"),
        ({"by": "k", "axis": 1}, 3, "shape"),
        ({"weights": "k", "axis": 1}, 3, "shape"),
        ({"input": "index(x, 2)"}, 3, "axis"),
        ({"input": "(k * 0 - 9223372036854775807 - 1) // -1"}, 3, "int64"),
        ({"input": "k * 0 + 9223372036854775807", "by": "k % 2"}, 3, "int64"),
    ],
    ids=str,
)
def test_refusals(ppipe, stage, code, word):
    assert word in ppipe.fail(
        config(ppipe, {"x": small(4, 6), "k": np.arange(4)}, **{"op": "sum", **stage}), code
    )


@pytest.mark.parametrize(
    ("stage", "use", "word"),
    [
        ({"op": "filter-count", "by": "x > 0"}, "s", "s.count"),
        ({"op": "filter-count", "block": 2}, "s", "s.count"),
        ({"op": "filter-count", "block": 2}, "ungroup(s)", "s.count"),
        ({"op": "histogram", "by": "x > 0"}, "ungroup(s)", "ungroup"),
    ],
    ids=str,
)
def test_refused_uses_of_a_result(ppipe, stage, use, word):
    job = config(ppipe, {"x": small(6)}, **stage)
    job["stages"]["later"] = saved(use)
    assert word in ppipe.fail(job, 2)


def test_too_many_groups_for_the_memory(ppipe):
    """Each of 4,000 keys would have 4,000 lanes."""
    job = config(ppipe, {"stamp": np.arange(4000) * 0.37}, op="mean", axis=0, by="stamp")
    with h5py.File(ppipe.folder / "data.h5", "r+") as file:
        file.create_dataset("x", (4000, 4000), "u1")
    job["inputs"]["x"] = {"file": "data.h5", "dataset": "x"}
    message = ppipe.fail(job, 5, "--memory", "64M", "-q")
    assert "stamp" in message and "bins" in message


def test_too_many_keys_for_the_memory(ppipe):
    job = config(ppipe, {}, op="max", by="index(x, 0) * 0.37")
    with h5py.File(ppipe.folder / "data.h5", "r+") as file:
        file.create_dataset("x", (2**32,), "u1")
    job["inputs"]["x"] = {"file": "data.h5", "dataset": "x"}
    message = ppipe.fail(job, 5, "--memory", "48M", "-q")
    assert "index(x, 0) * 0.37" in message and "bins" in message


@pytest.mark.parametrize(("distinct", "is_noted"), [(5000, True), (8, False)])
def test_a_float_that_was_not_meant_as_a_key(cpu, distinct, is_noted):
    job = config(cpu, {"x": np.ones(5000), "k": np.arange(5000) % distinct * 0.37}, op="mean", by="k")
    done = cpu.call("run", cpu.write_config(job), "-o", "out.h5", "--device", "cpu")
    notes = [line for line in done.stderr.splitlines() if "note" in line and "bins" in line]
    assert (done.returncode, len(notes)) == (0, is_noted), done.stderr


@pytest.mark.parametrize(
    ("key", "depends"), [("k", True), ({"value": "k", "bins": 5, "range": [0, 9]}, False)]
)
def test_check_says_when_memory_depends_on_the_keys(cpu, key, depends):
    job = config(cpu, {"x": small(9), "k": np.arange(9)}, op="mean", by=key)
    done = cpu.call("check", cpu.write_config(job), "-o", "out.h5")
    assert (done.returncode, "depends on the keys" in done.stdout) == (0, depends), done.stderr


# Viewers

LABELS = {  # by, and the values of each group axis
    "bare": ("halo_id", {"halo_id": [3, 8]}),
    "named": ({"value": "halo_id", "name": "halo"}, {"halo": [3, 8]}),
    "call": ("floor(mass)", {"floor": [0, 1, 4]}),
    "formula": ("halo_id + 1", {"group": [4, 9]}),
    "binned": ({"value": "mass", "edges": [0, 2, 6]}, {"mass": [1, 4]}),
    "twice": (["halo_id > 5", "halo_id * 2"], {"group": [0, 1], "group_": [6, 16]}),
    "taken": ({"value": "halo_id", "name": "count"}, {"count_": [3, 8]}),
}


@pytest.fixture
def labelled(cpu):
    stages = {name: {"op": "mean", "input": "x", "axis": 1, "by": by} for name, (by, _) in LABELS.items()}
    return verify(cpu, stages, x=small(5, 4), halo_id=[8, 3, 3, 8], mass=[0.5, 1, 1.5, 4])


@pytest.mark.parametrize("engine", ["netCDF4", "h5netcdf"])
def test_xarray_sees_group_axes(cpu, labelled, needs, engine):
    xarray, _ = needs("xarray"), needs(engine)
    for name, (_, axes) in LABELS.items():
        dataset = xarray.load_dataset(cpu.folder / "out.h5", group=f"results/{name}", engine=engine.lower())
        assert dataset["value"].dims[1:] == dataset["count"].dims[1:] == tuple(axes)
        assert not any("phony" in dimension for dimension in dataset.dims)
        expect(dataset, value=labelled[name]["value"], **axes)


def test_silx_sees_group_axes(cpu, labelled, needs):
    nxdata = needs("silx.io.nxdata")
    with h5py.File(cpu.folder / "out.h5") as file:
        for name, (_, axes) in LABELS.items():
            plot = nxdata.NXdata(file["results"][name])
            assert (plot.issues, plot.signal_dataset_name, plot.axes_dataset_names[1:]) == (
                [],
                "value",
                list(axes),
            )
            assert [list(axis) for axis in plot.axes[1:]] == list(axes.values())
