"""Fused formulas: their limits, their broadcasts, and what is computed only once."""

import math

import numpy as np
import pytest
from generators import SIMD
from harness import random_array


@pytest.mark.kernels
@pytest.mark.parametrize("shape", [(20, 30, 131), (3, 1, 2500), (700, 2, 3)], ids=str)
def test_calibration(ppipe, shape):
    rng = np.random.default_rng(0)
    arrays = {
        "u": random_array(rng, "u2", shape),
        "dark": random_array(rng, "f4", shape[1:]),
        "gain": random_array(rng, "f4", shape[2:]),
        "monitor": random_array(rng, "i4", shape[:1], 0, 3),
    }
    stages = {
        "cal": {"op": "compute", "input": "(u - dark) * gain / monitor[:, None, None]"},
        "hits": {"op": "filter-count", "input": "u", "where": "cal > 30", "axis": [1, 2]},
        "image": {"op": "sum", "input": "cal", "axis": 0},
        "odd": {"op": "max", "input": "where(monitor[:, None, None] > 0, u % 7, -u)", "axis": 2},
    }
    ppipe.verify(arrays, stages, markers={"monitor": 2})


@pytest.mark.kernels
def test_more_than_one_formula_can_hold(ppipe):
    """More steps, more values at once and more axes than a single launch takes."""
    rng = np.random.default_rng(1)
    shape = (2, 3, 2, 2, 3, 2, 2, 3)
    arrays = {"x": random_array(rng, "f8", shape)}
    for k in range(8):
        arrays[f"a{k}"] = random_array(rng, "i2", [n if (a + k) % 2 else 1 for a, n in enumerate(shape)])
    nested = "x"
    for name in list(arrays)[1:]:
        nested = f"(x * {name} + 1) - ({nested}) * 0.5"
    ppipe.verify(arrays, {"s": {"op": "compute", "input": nested, "save": "values"}})


def test_a_map_is_computed_once_at_its_own_shape(ppipe):
    rng = np.random.default_rng(2)
    arrays = {"u": random_array(rng, "u1", (40, 50, 40)), "r": random_array(rng, "f4", (50, 40))}
    ppipe.verify(arrays, {"s": {"op": "max", "input": "u * sqrt(r * r + 1)", "axis": 0}})
    assert "copy of u * sqrt(r * r + 1)" in ppipe.call("check", "job.yaml").stdout.split("in memory:")[1]


def test_an_overflow_outside_a_subscript_is_not_computed(ppipe):
    big = np.ones(300, "i8")
    big[1] = 2**62
    arrays = {"x": np.zeros((300, 300), "i1"), "big": big}
    config = {
        "inputs": ppipe.write_data(arrays),
        "stages": {"s": {"op": "sum", "input": "(x + big * 4)[:, 0]"}},
    }
    assert ppipe.run(config)["s"]["value"] == 1200


@pytest.mark.threads
@pytest.mark.parametrize(
    "storage", [{}, {"chunks": (1, 150, 170), "compression": "lzf"}], ids=["plain", "frames"]
)
def test_tiles_that_hold_many_frames(ppipe, storage):
    rng = np.random.default_rng(3)
    x, gain = rng.integers(0, 99, (37, 150, 170)).astype("u2"), rng.integers(1, 9, (150, 170)) / 8
    inputs = {**ppipe.write_data({"x": x}, **storage), **ppipe.write_data({"gain": gain}, "gain.h5")}
    stages = {
        "image": {"op": "sum", "input": "x * gain", "axis": 0},
        "peak": {"op": "max", "input": "x", "axis": 0},
        "frames": {"op": "max", "input": "x * gain", "axis": [1, 2]},
    }
    results = ppipe.run({"inputs": inputs, "stages": stages}, "--threads", 3)
    np.testing.assert_array_equal(results["image"]["value"], (x * gain).sum(0))
    np.testing.assert_array_equal(results["peak"]["index"], x.argmax(0))
    np.testing.assert_array_equal(results["frames"]["index"], (x * gain).reshape(37, -1).argmax(1))


@pytest.mark.kernels
@pytest.mark.parametrize("formula", ["(u - dark) * gain", "2 - gain / (u + dark) * 3", "(dark - u) * u"])
def test_frames_wide_enough_for_a_thread_to_each_pixel(ppipe, formula):
    rng = np.random.default_rng(4)
    u = rng.integers(1, 50, (11, 200, 190)).astype("u2")
    dark, gain = (rng.integers(1, 40, u.shape[1:]).astype("f4") / 4 for _ in range(2))
    gain[7, 9] = np.nan
    values = eval(formula, {"u": u.astype("f8"), "dark": dark, "gain": gain})
    inputs = ppipe.write_data({"u": u, "dark": dark, "gain": gain})

    def alone(**stage):
        return ppipe.run({"inputs": inputs, "stages": {"s": {"input": formula, **stage}}})["s"]

    columns = np.nan_to_num(values).reshape(len(u), -1).T.tolist()
    assert alone(op="sum", axis=0)["value"].ravel().tolist() == [math.fsum(column) for column in columns]
    assert alone(op="sum", axis=[1, 2])["value"].tolist() == [
        math.fsum(row) for row in zip(*columns, strict=True)
    ]
    hits = alone(op="filter-count", input="u", where=f"{formula} > 1.5", axis=[1, 2])
    np.testing.assert_array_equal(hits["count"], (values > 1.5).sum((1, 2)))


@pytest.mark.parametrize("simd", SIMD)
@pytest.mark.parametrize("dtype", ["u2", "i4", "f4", "f8"])
def test_chains_on_each_instruction_set(cpu, simd, dtype):
    """Rows end within a vector, and a block of a grouped sum spans two of them."""
    rng = np.random.default_rng(5)
    arrays = {
        "u": random_array(rng, dtype, (3, 333)),
        "dark": random_array(rng, "f4", (333,)),
        "gain": random_array(rng, "f8", (333,)),
        "ring": np.arange(333) % 7,
    }
    formulas = ["(u - dark) * gain + 0.1", "3 - gain / (u + dark)", "(dark - u / gain) * -0.0", "u[1] / dark"]
    for formula in formulas:
        for stage in (
            {"op": "compute", "input": formula, "save": "values"},
            {"op": "filter-count", "input": "u", "where": f"{formula} >= 0"},
            {"op": "mean", "input": formula, "axis": 0},
            {"op": "mean", "input": formula, "axis": -1, "by": "ring"},
            {"op": "sum", "input": formula, "by": "ring"},
        ):
            cpu.verify(arrays, {"s": stage}, "--set", f"run.simd={simd}")


@pytest.mark.parametrize("columns", [2, 3, 4, 5, 8])
@pytest.mark.parametrize("rows", [64, 1000])
def test_every_column_of_a_table(ppipe, rows, columns):
    """The host splits them in one pass if they are in order, and its arrays have no padding."""
    arrays = {"p": random_array(np.random.default_rng(6), "f4", (rows, columns))}
    for order in range(columns), reversed(range(columns)):
        ppipe.verify(arrays, {"s": {"op": "skyline", "input": [f"p[:, {k}]" for k in order]}})


@pytest.mark.kernels
@pytest.mark.parametrize(
    "total", [{"axis": 0}, {"axis": [1, 2], "by": "index(u, 2) % 5"}], ids=["down", "rings"]
)
def test_a_chain_that_a_later_formula_reads_is_written(ppipe, total):
    """A sum would otherwise compute it on the way, and keep it to itself."""
    rng = np.random.default_rng(7)
    u, dark = rng.integers(0, 99, (11, 200, 190)).astype("u2"), rng.integers(0, 99, (200, 190)) / 4
    stages = {
        "total": {"op": "sum", "input": "u - dark", **total},
        "squares": {"op": "sum", "input": "(u - dark) * (u - dark)"},
    }
    got = ppipe.run({"inputs": ppipe.write_data({"u": u, "dark": dark}), "stages": stages})
    assert got["total"]["value"].sum() == (u - dark).sum()
    assert got["squares"]["value"] == ((u - dark) ** 2).sum()
