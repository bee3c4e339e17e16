"""Weights, variances, and histograms of any shape."""

import h5py
import numpy as np
import pytest
from grouping import INF, NAN, OPS, each_op, expect, one, small, verify
from harness import TYPES, random_array

# Weights


@pytest.mark.parametrize(
    ("x", "w", "total", "mean", "weight"),
    [
        ([1, 2], [3, 1], 5, 1.25, 4),
        ([1.0, 2, NAN], [3, NAN, 5], 3, 1, 3),
        ([1e16, 1, -1e16], [3, 2, 3], 2, 0.25, 8),
        ([INF, 1], [0, 1], NAN, NAN, 1),
        ([0, 1], [INF, 1], NAN, NAN, INF),
        ([INF, 1], [-2, 1], -INF, INF, -1),
        ([1, 2], [1, -1], -1, NAN, 0),
        ([1, 2], [NAN, NAN], 0, NAN, 0),
        ([0.1, -0.30000000000000004], [3, 1], 0, 0, 4),
        ([2**53 + 1, -(2**53)], [1, 1], 0, 0, 2),
        ([1e200, 1e200], [1e200, -1e200], NAN, NAN, 0),
    ],
    ids=str,
)
def test_weights(ppipe, x, w, total, mean, weight):
    got = verify(ppipe, each_op(["sum", "mean"], weights="w"), x=x, w=w)
    expect(got["sum"], value=total, weight=weight)
    expect(got["mean"], value=mean, weight=weight)


@pytest.mark.kernels
def test_centres_of_mass(ppipe):
    f = np.zeros((4, 4, 4), "u2")
    f[0, 1, 3], f[1, 0, :2], f[3] = 9, [1, 3], 1
    stages = {
        f"c{a}": {"op": "mean", "input": f"index(f, {a})", "axis": [1, 2], "weights": "f"} for a in (1, 2)
    }
    got = verify(ppipe, stages, f=f)
    expect(got["c1"], value=[1, 0, NAN, 1.5])
    expect(got["c2"], value=[3, 0.75, NAN, 1.5], weight=[9, 4, 0, 16])


# Variances


@pytest.mark.parametrize(
    ("x", "ddof", "var", "std"),
    [
        ([1, 3], 0, 1, 1),
        ([1, 3], 1, 2, np.sqrt(2)),
        ([1, 3], 2, NAN, NAN),
        ([NAN], 0, NAN, NAN),
        ([1, INF], 0, NAN, NAN),
        ([0.1] * 7, 0, 0, 0),
        ([1.7e308] * 3, 0, 0, 0),
        ([1e15 + 0.25, 1e15 + 0.75], 0, 0.0625, 0.25),
        ([1e300, -1e300], 0, INF, 1e300),
        ([1e-300, -1e-300], 0, 0, 1e-300),
        ([5e-324, -5e-324], 0, 0, 5e-324),
        ([2**63 - 1, 2**63 - 3], 0, 1, 1),
        ([-(2**63), 2**63 - 1], 0, 2.0**126, 2.0**63),
        (np.array([2**64 - 1, 2**64 - 5], "u8"), 0, 4, 2),
    ],
    ids=str,
)
def test_variances(ppipe, x, ddof, var, std):
    got = verify(ppipe, each_op(["var", "std"], ddof=ddof), x=x)
    expect(got["var"], value=var)
    expect(got["std"], value=std)


@pytest.mark.kernels
@pytest.mark.parametrize("axis", [0, 1])
def test_variances_of_every_scale(ppipe, axis):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(6, 40))
    x = (
        noise * np.array([1e300, 1e-300, 1e-160, 1e-3, 0, 1])[:, None]
        + np.array([0, 0, 0, 1e9, 0.1, 0])[:, None]
    )
    x[5] *= 10.0 ** rng.integers(-300, 300, 40)
    got = verify(ppipe, each_op(["var", "std"], axis=axis, ddof=1), x=x if axis else x.T)
    assert np.isfinite(got["std"]["value"]).all() and got["std"]["value"][4] == 0


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_statistics_of_each_type(ppipe, dtype):
    x = random_array(np.random.default_rng(dtype.num), dtype, (9, 70))
    stages = each_op([op for op in OPS if op != "sum"], axis=1, by="index(x, 1) % 3")
    stages["pixels"] = {"op": "std", "input": "x", "axis": 0}
    stages["binned"] = {"op": "mean", "input": "x", "block": 4}
    stages["weighted"] = {"op": "sum", "input": "x", "axis": 0, "weights": "index(x, 0) - 2"}
    verify(ppipe, stages, x=x, markers={"x": 7})


def test_units(cpu):
    job = {"inputs": cpu.write_data({"x": small(9)}), "stages": each_op(["var", "std"])}
    with h5py.File(cpu.folder / "data.h5", "r+") as file:
        file["x"].attrs["units"] = "K"
    cpu.run(job)
    with h5py.File(cpu.folder / "out.h5") as file:
        assert ["units" in file[f"results/{op}/value"].attrs for op in ("var", "std")] == [False, True]


# Histograms


def test_a_histogram_for_each_lane(ppipe):
    arrays = {"x": [[0, 1, 1], [3, 4, 4]]}
    expect(one(ppipe, arrays, op="histogram", axis=1, bins=2), counts=[[3, 0], [0, 3]], edges=[0, 2, 4])
    got = one(ppipe, arrays, op="histogram", axis=0, edges=[1, 2, 3])
    expect(got, counts=[[0, 1], [1, 0], [1, 0]], underflow=[1, 0, 0], overflow=[0, 1, 1])


@pytest.mark.kernels
@pytest.mark.parametrize("count", [1, 2, 3, 8])
def test_histograms_of_several_inputs_for_each_group(ppipe, count):
    rng = np.random.default_rng(count)
    columns = {f"x{k}": random_array(rng, TYPES[-1 - k], 400, spread=9) for k in range(count)}
    stage = {"op": "histogram", "input": list(columns) if count > 1 else "x0", "bins": 2}
    stages = {
        "plain": stage,
        "grouped": {**stage, "by": "k", "range": [[-7, 8]] * count if count > 1 else [-7, 8]},
        "weighted": {**stage, "by": "k", "weights": "w", "save": "variances"},
    }
    got = verify(ppipe, stages, k=np.arange(400) % 3, w=small(400), **columns)
    assert got["weighted"]["variances"].shape == got["grouped"]["counts"].shape == (3, *[2] * count)


def test_variances_of_a_weighted_histogram(ppipe):
    arrays = {"x": [0, 0, 1, 9], "w": [2, -3, 0.1, 5]}
    got = one(ppipe, arrays, op="histogram", edges=[0, 1, 2], weights="w", save="variances")
    expect(got, counts=[-1, 0.1], variances=[13, 0.1 * 0.1], overflow=5)


def test_uhi_is_for_whole_histograms_of_one_or_two_inputs(cpu):
    options = {
        "two": {"input": ["x", "x"]},
        "three": {"input": ["x"] * 3},
        "lanes": {"axis": 0},
        "groups": {"by": "x > 0"},
    }
    stages = {name: {"op": "histogram", "input": "x", "bins": 2, **each} for name, each in options.items()}
    verify(cpu, stages, x=small(4, 4))
    with h5py.File(cpu.folder / "out.h5") as file:
        assert [name for name in stages if "uhi" in file["results"][name]] == ["two"]
