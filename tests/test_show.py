"""The lines and maps that `show` draws of any main result."""

import h5py
import numpy as np
import pytest

SHADES = ".:+#"


def shown(cpu):
    """The plot's rows from the top, and all that was printed."""
    done = cpu.call("show", "out.h5", env={"LC_ALL": "C"})
    assert (done.returncode, done.stderr) == (0, "")
    return [line.split("|")[1].ljust(64) for line in done.stdout.splitlines() if "|" in line], done.stdout


def saved(cpu, x, **keys):
    inputs = cpu.write_data({"x": x})
    inputs["x"].update(keys)
    cpu.run({"inputs": inputs, "stages": {"s": {"op": "compute", "input": "x", "save": "values"}}})
    return shown(cpu)


def heights(rows):
    return [[9 - k for k, row in enumerate(rows) if row[column] == "*"] for column in range(64)]


def test_a_line_joins_its_points(cpu):
    cpu.stage(np.array([[0, -1], [9, 2]]), op="max", axis=1)
    rows, text = shown(cpu)
    assert heights(rows) == [[round(column / 7)] for column in range(64)] and "value by index" in text


def test_a_line_follows_its_scale(cpu):
    x = np.zeros(64)
    x[[0, 7, 63]] = [1, 10, 1]
    cpu.stage(x, op="filter-count", where="x > 0", save=["values", "indices"])
    rows, text = shown(cpu)
    assert heights(rows)[7] == [9] and "values by indices" in text


@pytest.mark.parametrize(("gap", "keys"), [(np.nan, {}), (np.inf, {}), (-5, {"missing": -5})], ids=str)
def test_what_is_missing_leaves_a_gap(cpu, gap, keys):
    drawn = heights(saved(cpu, np.array([1, 1, gap, 2, 2]), **keys)[0])
    assert (drawn[0], drawn[32], drawn[63]) == ([0], [], [9])
    rows, text = saved(cpu, np.array([[1, gap], [2, 5]]), **keys)
    assert (rows[-1], rows[0]) == ("." * 32 + " " * 32, ":" * 32 + "#" * 32) and "from 1 to 5" in text


def test_a_map_has_its_last_axis_across(cpu):
    rows, text = saved(cpu, np.tile(np.arange(4.0), (3, 1)))
    assert rows == ["".join(shade * 16 for shade in SHADES)] * 10 and "axis 1 across, axis 0 up" in text


@pytest.mark.parametrize("shape", [(2**40,), (2**20, 2**20)], ids=str)
def test_a_huge_result_is_sampled(cpu, shape):
    saved(cpu, np.ones((2,) * len(shape)))
    with h5py.File(cpu.folder / "out.h5", "r+") as file:
        del file["results/s/values"]
        file["results/s"].create_dataset("values", shape, "f4", fillvalue=3)
    rows, text = shown(cpu)
    assert rows[-1] == "*."[len(shape) - 1] * 64 and "sampled" in text


@pytest.mark.parametrize("x", [[1.7e308, -1.7e308], [5e-324, 0], [3.0]], ids=str)
def test_extreme_ranges(cpu, x):
    for array in np.array(x), np.array([x]), np.repeat([x], 100, 0).reshape(1, -1):
        rows = saved(cpu, array)[0]
        assert len(rows) == 10 and "".join(rows).strip()


@pytest.mark.parametrize(
    "x", [np.ones((2, 2, 2)), np.ones((0, 3)), np.full((2, 2), np.nan), np.full(2, np.nan)]
)
def test_what_cannot_be_drawn(cpu, x):
    assert saved(cpu, x)[0] == []


@pytest.mark.parametrize("axes", [["absent"], ["values", "values"], 7], ids=str)
def test_axes_that_another_program_changed(cpu, axes):
    saved(cpu, np.arange(5.0))
    with h5py.File(cpu.folder / "out.h5", "r+") as file:
        file["results/s"].attrs["axes"] = axes
    assert "values by index" in shown(cpu)[1]


def test_grouped_results(cpu):
    x = np.arange(12.0).reshape(3, 4)
    cpu.stage(x, op="mean", by={"value": "x // 3", "name": "third"})
    assert "value by third" in shown(cpu)[1]
    cpu.stage(x, op="histogram", axis=1, bins=4)
    assert "counts: centers across, axis 0 up" in shown(cpu)[1]
