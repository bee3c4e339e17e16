"""The oracle's groups and statistics against plain NumPy, on data whose sums are exact."""

import math
import statistics
from fractions import Fraction

import numpy as np
import oracle
from numpy.testing import assert_allclose, assert_array_equal
from oracle.exact import rounded, rounded_root, variance

X = np.random.default_rng(0).integers(1, 50, (6, 6, 6)).astype("f8")
KEY = np.array([7, -2, 7, 30, -2, 7])


def found(stages=None, **stage):
    known = {"x": oracle.Array.of(X), "k": oracle.Array.of(KEY)}
    return oracle.run(known, {**(stages or {}), "s": {"input": "x", **stage}})["s"]


def test_keys_along_each_axis():
    for axis in range(3):
        for op in ["max", "min", "sum", "mean", "var", "std"]:
            want = np.stack([getattr(np, op)(X.compress(k == KEY, axis), axis) for k in (-2, 7, 30)], axis)
            assert_allclose(found(op=op, axis=axis, by="k")["value"], want, rtol=1e-14)


def test_blocks_and_ungroup():
    sums = np.add.reduceat(np.add.reduceat(X, [0, 4], 0), [0, 5], 2)
    stage = {"op": "sum", "input": "x", "axis": [2, 0], "block": [5, 4]}
    assert_array_equal(found(**stage)["value"], sums)
    spread = found({"b": stage}, op="compute", input="ungroup(b)", save="values")["values"]
    assert_array_equal(spread, sums.repeat([4, 2], 0).repeat([5, 1], 2))
    assert_array_equal(found(op="max", axis=1, block=3)["index"][:, 1], 3 + X[:, 3:].argmax(1))


def test_weights_and_index():
    centre = found(op="mean", input="index(x, 1)", axis=[1, 2], weights="x")["value"]
    assert_array_equal(centre, X.sum(2) @ np.arange(6) / X.sum((1, 2)))
    assert_array_equal(found(op="sum", axis=0, weights="k")["value"], np.tensordot(KEY, X, 1))
    plane = found(op="compute", input="index(x, 0) * 10 + index(x, 2) // 2", save="values")["values"]
    assert_array_equal(plane, np.arange(6)[:, None] * 10 + np.arange(6) // 2)


def test_histograms():
    inputs, ends = ["x", "x % 7", "x % 5"], [[5, 40], [0, 6], [0, 4]]
    got = found(op="histogram", input=inputs, axis=[0, 2], bins=3, range=ends, weights="x", save="variances")
    for lane in range(6):
        x = X[:, lane].ravel()
        for name, weights in ("counts", x), ("variances", x * x):
            assert_array_equal(
                got[name][lane], np.histogramdd([x, x % 7, x % 5], 3, ends, weights=weights)[0]
            )
        assert got["outside"][lane] == x[(x < 5) | (x > 40)].sum()


def test_variances_and_roots():
    rng = np.random.default_rng(0)
    for x in (rng.random(300) * 2.0 ** rng.integers(-1070, 1020, 300)).tolist():
        assert rounded_root(Fraction(x)) == math.sqrt(x) and rounded_root(Fraction(x) ** 2) == x
    values = (1e9 + rng.random(20)).tolist()
    assert rounded(variance(values, 1)) == statistics.variance(values)
