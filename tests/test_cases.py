"""Small inputs that other tools get wrong, and the traps of textbook kernels."""

import math

import h5py
import numpy as np
import pytest

nan, inf = np.nan, np.inf


@pytest.mark.parametrize(
    ("x", "bins", "ends", "filled", "underflow", "overflow"),
    [
        (np.array([29, 57, 58]), 100, [0, 100], {29: 1, 57: 1, 58: 1}, 0, 0),
        (np.array([1.0]), 10, [0.9, 1.1], {5: 1}, 0, 0),
        (np.array([1, 1, 2, 2, 3, 3, 10, 10]), 9, [1, 10], {0: 2, 1: 2, 2: 2, 8: 2}, 0, 0),
        (np.array([2, 6, 7, 2, 3, 0, 2, 2, 6, 999]), 7, [0, 12], {0: 1, 1: 5, 3: 2, 4: 1}, 0, 1),
        (np.array([-60, -1, 10, 63], "i1"), 4, [-60, 64], {0: 1, 1: 1, 2: 1, 3: 1}, 0, 0),
        (np.array([-32768, 0, 32766], "i2"), 100, [-32768, 32767], {0: 1, 50: 1, 99: 1}, 0, 0),
        (np.array([nan, -5, 0.5]), 2, [0, 1], {1: 1}, 1, 0),
        (np.array([-inf, -3e38, 1, 3e38, inf], "f4"), 4, [0, 1], {3: 1}, 2, 2),
        (np.array([2**63 - 1, -(2**63)]), 2, [-(2**63), 2**63 - 1], {0: 1, 1: 1}, 0, 0),
    ],
)
def test_histogram(ppipe, x, bins, ends, filled, underflow, overflow):
    found = ppipe.stage(x, op="histogram", bins=bins, range=ends)
    assert {int(i): found["counts"][i] for i in np.flatnonzero(found["counts"])} == filled
    assert (found["underflow"], found["overflow"], found["n_missing"]) == (
        underflow,
        overflow,
        (x != x).sum(),
    )


def test_ranges_from_the_data_never_fail(ppipe):
    arrays = {
        "huge": np.array([2**53]),
        "odd": np.array([2**63 - 1]),
        "none": np.array([nan, inf]),
        "one": np.array([3.0]),
        "wide": np.array([-1.7e308, 1.7e308]),
        "low": np.array([-4.0, -2.0]),
        "top": np.array([np.finfo("f8").max]),
    }
    stages = {
        f"{name}_{spacing}": {"op": "histogram", "input": name, "spacing": spacing}
        for name in arrays
        for spacing in ("linear", "log")
    }
    stages |= {
        "peak": {"op": "max", "input": "low"},
        "wrong_side": {"op": "histogram", "input": "low", "bins": 2, "range": [0, "peak"]},
        "upper_stays": {"op": "histogram", "input": "low", "bins": 2, "range": ["-peak", 1]},
    }
    results = ppipe.verify(arrays, stages)
    assert results["huge_linear"]["counts"].sum() == results["odd_linear"]["counts"].sum() == 1
    assert results["none_linear"]["edges"][[0, -1]].tolist() == [0, 1]
    assert results["low_log"]["edges"][[0, -1]].tolist() == [1, 10]
    assert results["wrong_side"]["edges"].tolist() == [-0.5, 0, 0.5]
    assert results["upper_stays"]["edges"].tolist() == [0.5, 1, 1.5]


@pytest.mark.parametrize(
    ("x", "value", "index"),
    [([1, nan, 2], 2, 2), ([-2.0, -1.0], -1, 1), ([-inf, -inf], -inf, 0), ([5, 7, 7], 7, 1)],
)
def test_max(ppipe, x, value, index):
    found = ppipe.stage(np.array(x), op="max")
    assert (found["value"], found["index"]) == (value, index)


def test_a_max_leaves_its_input_alone(ppipe):
    x = np.arange(5000.0)[::-1]
    stages = {"top": {"op": "max", "input": "x"}, "copy": {"op": "compute", "input": "x", "save": "values"}}
    assert np.array_equal(ppipe.verify({"x": x}, stages)["copy"]["values"], x)


def test_prefix_max(ppipe):
    assert ppipe.stage(np.array([1, 3, nan, 5, 4]), op="prefix-max")["values"].tolist() == [1, 3, 3, 5, 5]


def test_a_long_negative_scan(ppipe):
    x = np.arange(-3_000_000, -1_000_000, dtype="i4") - np.random.default_rng(0).integers(
        0, 5000, 2_000_000, "i4"
    )
    assert np.array_equal(ppipe.stage(x, op="prefix-max")["values"], np.maximum.accumulate(x))


@pytest.mark.parametrize(
    ("x", "where", "count"),
    [
        (np.array([10000000000000001]), "x > 1e16", 1),
        (np.array([0.1], "f4"), "x > 0.1", 0),
        (np.array([0.1], "f4"), "x == 0.1", 1),
        (np.array([2**64 - 1, 0], "u8"), "x > -1", 2),
        (np.array([4, 5, 6]), "x & 1 == 1", 1),
        (np.arange(2**20, dtype="i4"), "x > 750000", 298_575),
    ],
)
def test_filter_count(ppipe, x, where, count):
    assert ppipe.stage(x, op="filter-count", where=where)["count"] == count


@pytest.mark.parametrize(
    ("rows", "dtype", "options", "front"),
    [
        ([(1, 0.5), (1, 0.4), (1, 0.3), (2, 0.45), (2, 0.2), (3, 0.1)], "f8", {}, [2, 4, 5]),
        ([(1, 1), (1, 1), (2, 1)], "i4", {}, [0]),
        ([(1, 1), (1, 1), (2, 1)], "i4", {"duplicates": "all"}, [0, 1]),
        ([(0.9, 2e-9, 0.9, 0.9), (0.9, 1e-9, 0.9, 0.9)], "f4", {}, [1]),
        ([(0, inf, 0), (1, 1, 1), (inf, 0, 2)], "f8", {}, [0, 1, 2]),
        ([(nan, 0), (1, 1), (2, 2)], "f8", {}, [1]),
        ([(-0.0, 2), (0.0, 1)], "f8", {}, [1]),
        ([(-128, 1), (5, 1)], "i1", {"sense": ["max", "min"]}, [1]),
        ([(2**53 + 1, 0), (2**53, 0)], "i8", {}, [1]),
        (np.zeros((0, 3)), "f4", {}, []),
    ],
)
def test_skyline(ppipe, rows, dtype, options, front):
    table = np.array(rows, dtype)
    found = ppipe.stage(table, op="skyline", **options)
    assert found["indices"].tolist() == front
    assert np.array_equal(found["points"], table[front])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_sums_are_fsum_on_cancelling_data(ppipe, dtype):
    rng = np.random.default_rng(2)
    reach = 30 if dtype == "f4" else 290
    large = (rng.normal(size=40_000) * 10.0 ** rng.integers(-reach, reach, 40_000)).astype(dtype)
    x = rng.permutation(np.concatenate([large, -large, rng.normal(size=1000).astype(dtype) / 1000]))
    assert ppipe.stage(x, "--batch", "8K", op="sum")["value"] == math.fsum(x.tolist())


def test_sums_round_once(ppipe):
    tiny, big = 5e-324, np.finfo("f8").max
    lanes = [
        [1, 2**-53, 0],
        [1, 2**-53, tiny],
        [1 + 2**-52, 2**-53, 0],
        [big, big, -big],
        [big, big, 0],
        [inf, -inf, 0],
        [-0.0] * 3,
        [tiny, tiny, -3 * tiny],
    ]
    found = ppipe.verify({"x": np.array(lanes)}, {"s": {"op": "sum", "input": "x", "axis": 1}})["s"]["value"]
    assert found[:5].tolist() == [1, 1 + 2**-52, 1 + 2**-51, big, inf]


def test_an_integer_sum_must_fit_only_at_the_end(ppipe):
    assert ppipe.stage(np.array([2**63 - 1, 2**63 - 1, -(2**63)]), op="sum")["value"] == 2**63 - 2
    config = {
        "inputs": ppipe.write_data({"x": np.array([2**63], "u8")}),
        "stages": {"s": {"op": "sum", "input": "x"}},
    }
    assert "does not fit int64" in ppipe.fail(config, 3)


def test_a_reduced_result_lines_up_on_square_data(ppipe):
    x = np.random.default_rng(0).random((6, 6))
    stages = {
        "rowmax": {"op": "max", "input": "x", "axis": 1},
        "lined": {"op": "compute", "input": "x - 2 * rowmax", "save": "values"},
        "ended": {"op": "compute", "input": "x - rowmax[:]", "save": "values"},
    }
    results = ppipe.verify({"x": x}, stages)
    assert np.array_equal(results["lined"]["values"], x - 2 * x.max(1, keepdims=True))
    assert np.array_equal(results["ended"]["values"], x - x.max(1))


@pytest.mark.big
def test_more_than_2_to_the_32_elements(ppipe):
    n = 2**32 + 2**20
    with h5py.File(ppipe.folder / "data.h5", "w") as file:  # sparse on disk
        x = file.create_dataset("x", (n,), "u1")
        x[5], x[2**32 + 7] = 9, 200
    stages = {
        "zeros": {"op": "filter-count", "input": "x", "where": "x == 0"},
        "others": {"op": "filter-count", "input": "x", "where": "x > 0", "save": "indices"},
        "top": {"op": "max", "input": "x"},
        "bins": {"op": "histogram", "input": "x", "bins": 2, "range": [0, 255]},
        "rising": {"op": "prefix-max", "input": "x", "save": "records"},
    }
    results = ppipe.only("cpu", "gpu").run(
        {"inputs": {"x": {"file": "data.h5", "dataset": "x"}}, "stages": stages}, "--memory", "512M"
    )
    (ppipe.folder / "data.h5").unlink()
    assert results["zeros"]["count"] == n - 2
    assert results["others"]["indices"].tolist() == [5, 2**32 + 7]
    assert (results["top"]["value"], results["top"]["index"]) == (200, 2**32 + 7)
    assert results["bins"]["counts"].tolist() == [n - 1, 1]
    assert results["rising"]["record_indices"].tolist() == [0, 5, 2**32 + 7]


@pytest.mark.big
def test_a_sum_of_more_addends_than_a_limb_holds(ppipe):
    n = 2**31 + 2**24
    with h5py.File(ppipe.folder / "data.h5", "w") as file:
        file.create_dataset("x", (n,), "u4", fillvalue=2**32 - 1)
    config = {
        "inputs": {"x": {"file": "data.h5", "dataset": "x"}},
        "stages": {"s": {"op": "mean", "input": "x"}},
    }
    assert ppipe.only("cpu", "gpu").run(config, "--threads", 1)["s"]["value"] == 2**32 - 1
