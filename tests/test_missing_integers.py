"""A missing integer in a result reads back as missing, or a note says that it cannot."""

import h5py
import numpy as np
import pytest

SAVERS = {
    "held": ({"op": "min", "input": "x", "axis": 1}, "value"),
    "formula": ({"op": "compute", "input": "x[:, 0]", "save": "values"}, "values"),
    "scan": ({"op": "prefix-max", "input": "x", "axis": 1}, "values"),
    "take": ({"op": "take", "input": "x", "at": "k"}, "values"),
}


def run(ppipe, x, stage):
    inputs = ppipe.write_data({"x": x, "k": np.arange(len(x))})
    inputs["x"]["missing"] = 7
    ppipe.run({"inputs": inputs, "stages": {"s": stage}}, "--batch", "16K")
    return ppipe.call("run", "job.yaml", "-o", "out.h5", "--device", "cpu").stderr


@pytest.mark.parametrize("rows", [5, 20_000])
@pytest.mark.parametrize("name", SAVERS)
def test_a_missing_integer_reads_back(ppipe, name, rows, needs):
    stage, dataset = SAVERS[name]
    x = np.ones((rows, 2), "i4")
    x[3] = 7
    assert run(ppipe, x, stage) == ""
    with needs("xarray").open_dataset(ppipe.folder / "out.h5", group="results/s") as group:
        missing = np.isnan(group[dataset].values).reshape(rows, -1)
    assert np.flatnonzero(missing.any(1)).tolist() == [3]
    (ppipe.folder / "out.h5").rename(ppipe.folder / "first.h5")
    inputs = {"y": {"file": "first.h5", "dataset": f"results/s/{dataset}"}}
    again = ppipe.run({"inputs": inputs, "stages": {"s": {"op": "sum", "input": "y"}}})["s"]
    assert (again["n_missing"], again["value"]) == (missing.sum(), (~missing).sum())


@pytest.mark.parametrize("name", SAVERS)
def test_no_marker_without_a_missing_element(ppipe, name):
    stage, dataset = SAVERS[name]
    assert run(ppipe, np.zeros((5, 2), "u2"), stage) == ""
    with h5py.File(ppipe.folder / "out.h5") as file:
        assert "_FillValue" not in file["results/s"][dataset].attrs


@pytest.mark.parametrize("name", SAVERS)
def test_a_real_element_that_equals_the_marker(ppipe, name):
    stage, dataset = SAVERS[name]
    marker = 65535 if name == "held" else 0
    said = run(ppipe, np.array([[marker, marker], [7, 7], [1, 2]], "u2"), stage)
    assert said.count("\n") == 1 and f"s/{dataset} the missing elements are written as {marker}" in said
    assert "`fill`" in said and "`dtype`" in said
    with h5py.File(ppipe.folder / "out.h5") as file:
        assert "_FillValue" not in file["results/s"][dataset].attrs


def test_verify_does_not_count_a_marker_that_an_older_file_lacks(cpu):
    run(cpu, np.array([[7, 7], [1, 2]], "i2"), SAVERS["held"][0])
    with h5py.File(cpu.folder / "out.h5", "r+") as file:
        del file["results/s/value"].attrs["_FillValue"]
    assert cpu.call("verify", "out.h5").returncode == 0


def test_a_marker_may_be_hexadecimal(cpu):
    cpu.write_data({"x": np.array([7, 2**32 - 1], "u4")})
    job = "inputs: {x: {file: data.h5, dataset: x, missing: 0xFFFFFFFF}}\nstages: {s: {op: max, input: x}}"
    assert cpu.run(job)["s"]["value"] == 7
