"""Keys, blocks, ungroup, weights, variances, and histograms of any shape."""

import h5py
import numpy as np
import pytest
from harness import TYPES, random_array
from numpy.testing import assert_array_equal

NAN, INF = np.nan, np.inf
OPS = ["filter-count", "max", "min", "sum", "mean", "var", "std", "histogram"]


def each_op(ops=OPS, **options):
    return {
        op.replace("-", "_"): {
            "op": op,
            "input": "x",
            **({"bins": 4} if op == "histogram" else {}),
            **options,
        }
        for op in ops
    }


def saved(expression):
    return {"op": "compute", "input": expression, "save": "values"}


def verify(ppipe, stages, *words, markers=None, **arrays):
    return ppipe.verify({name: np.asarray(a) for name, a in arrays.items()}, stages, *words, markers=markers)


def one(ppipe, arrays, **stage):
    return verify(ppipe, {"s": {"input": "x", **stage}}, **arrays)["s"]


def config(ppipe, arrays, **stage):
    return {"inputs": ppipe.write_data(arrays), "stages": {"s": {"input": "x", **stage}}}


def expect(stage, **datasets):
    for name, values in datasets.items():
        assert_array_equal(stage[name], np.asarray(values), name)
        assert np.shape(stage[name]) == np.shape(values), name


def small(*shape, dtype="f4"):
    return random_array(np.random.default_rng(shape), dtype, shape, specials=0)


# Examples


def test_annual_maxima(ppipe):
    x = small(30, 3, 4)
    got = one(ppipe, {"x": x, "day": np.arange(30)}, op="max", axis=0, by="2000 + day // 10")
    years = x.reshape(3, 10, 3, 4)
    expect(got, keys=[2000, 2001, 2002], value=years.max(1), index=years.argmax(1) + [[[0]], [[10]], [[20]]])


def test_radial_profiles(ppipe):
    radius = "sqrt((index(x, 1) - 4)**2 + (index(x, 2) - 3)**2)"
    got = one(ppipe, {"x": small(9, 9, 9)}, op="mean", axis=[1, 2], by={"value": radius, "bins": 5})
    assert got["value"].shape == (9, 5) and (got["count"].sum(1) == 81).all()
    expect(got, key_edges=np.linspace(0, np.sqrt(41), 6))


def test_offsets_from_the_centres_of_halos(ppipe):
    stages = {
        "centre": {"op": "mean", "input": "pos", "axis": 0, "by": "halo_id", "weights": "mass"},
        "offset": saved("pos - ungroup(centre)"),
    }
    pos = [[0.0, 0, 0], [5, 5, 5], [4, 8, 12]]
    got = verify(ppipe, stages, pos=pos, halo_id=[9, 2, 9], mass=[3.0, 2, 1])
    expect(got["centre"], keys=[2, 9], value=[[5, 5, 5], [1, 2, 3]], weight=[[2] * 3, [4] * 3])
    expect(got["offset"], values=[[-1, -2, -3], [0, 0, 0], [3, 6, 9]])


def test_binned_frames(ppipe):
    x = small(3, 8, 12, dtype="u2")
    expect(one(ppipe, {"x": x}, op="sum", axis=[1, 2], block=4), value=x.reshape(3, 2, 4, 3, 4).sum((2, 4)))


# Keys


@pytest.mark.parametrize(
    "keys",
    [
        np.arange(5, dtype="u1"),
        np.array([-128, -1, 0, 127], "i1"),
        np.array([-(2**31), 5, 10**6, 2**31 - 1], "i4"),
        np.array([-(2**63), -1, 2**53, 2**53 + 1, 2**63 - 1], "i8"),
        np.array([0, 2**32, 2**63, 2**64 - 2, 2**64 - 1], "u8"),
        np.array([-INF, -1.5, 0, 1e-45, 0.1, INF], "f4"),
        np.array([-1e300, 5e-324, 1, 1 + 2**-52], "f8"),
    ],
    ids=lambda keys: str(keys.dtype),
)
@pytest.mark.kernels
def test_distinct_keys_ascend_in_their_type(ppipe, keys):
    got = verify(ppipe, each_op(by="k"), x=small(300), k=np.random.default_rng(0).choice(keys, 300))
    assert got["mean"]["keys"].tobytes() == keys.tobytes()


def test_zeros_are_one_key_and_nan_is_none(ppipe):
    got = one(ppipe, {"x": [1, 2, 4, 8, 16], "k": [-0.0, NAN, 0.0, -NAN, -1]}, op="sum", by="k")
    expect(got, keys=[-1, 0], value=[16, 5], n_used=3, n_missing=0)
    assert not np.signbit(got["keys"][1])


def test_an_element_with_a_missing_key_is_not_used(ppipe):
    got = verify(ppipe, each_op(by="k"), x=[1.0, 200, 3, 4], k=[5, -1, 5, 6], markers={"k": -1})
    expect(got["filter_count"], keys=[5, 6], count=[2, 1], n_used=3)
    assert got["histogram"]["edges"][-1] == 4


def test_groups_depend_on_the_key_alone(ppipe):
    arrays = {"x": [1, 9, NAN, 2], "k": [0, 1, 2, 3]}
    got = verify(ppipe, each_op(by="k", where="x > 5"), **arrays)
    expect(got["filter_count"], keys=[0, 1, 2, 3], count=[0, 1, 0, 0])
    expect(got["max"], value=[NAN, 9, NAN, NAN], index=[-1, 1, -1, -1])
    expect(got["sum"], value=[0, 9, 0, 0])
    expect(one(ppipe, arrays, op="mean", by={"value": "k", "bins": 3}, where="x > 5"), key_edges=[0, 1, 2, 3])


@pytest.mark.parametrize("length", [0, 5])
def test_no_groups_at_all(ppipe, length):
    got = verify(ppipe, each_op(axis=0, by="k"), x=np.ones((length, 2)), k=np.full(length, NAN))
    assert got["mean"]["value"].shape == (0, 2)


@pytest.mark.threads
def test_one_giant_group(ppipe):
    k = np.zeros(12_000, "i4")
    k[[0, 7000, -1]] = [5, -5, 10**9]
    got = verify(ppipe, each_op(by="k"), "--threads", 3, "--batch", "8K", x=small(12_000), k=k)
    expect(got["mean"], count=[1, 11_997, 1, 1])


@pytest.mark.parametrize(
    ("bins", "counts"),
    [
        ({"bins": 2}, [5, 1]),
        ({"bins": 2, "range": [0, 4]}, [2, 2]),
        ({"edges": [1, 2, 50, 60]}, [1, 2, 0]),
        ({"bins": 2, "spacing": "log"}, [3, 1]),
        ({"range": [200, 300]}, [0] * 100),
    ],
    ids=str,
)
def test_bins_as_keys(ppipe, bins, counts):
    arrays = {"x": np.ones(8), "k": [-1, 0, 1, 2, 4, 100, INF, NAN]}
    expect(one(ppipe, arrays, op="filter-count", by={"value": "k", **bins}), count=counts, n_used=sum(counts))


def test_several_keys_give_every_combination(ppipe):
    arrays = {"x": [1, 2, 4, 8], "a": [7, 3, 7, 7], "b": [0.5, 0.5, 1.5, 9]}
    got = one(ppipe, arrays, op="sum", by=["a", {"value": "b", "edges": [0, 1, 2]}])
    expect(got, value=[[2, 0], [1, 4]], keys_0=[3, 7], key_edges_1=[0, 1, 2])


def test_eight_keys(ppipe):
    got = one(ppipe, {"x": np.arange(256)}, op="max", by=[f"x // {128 >> k} % 2" for k in range(8)])
    expect(got, value=np.arange(256).reshape([2] * 8))


@pytest.mark.kernels
def test_many_sparse_ids(ppipe):
    rng = np.random.default_rng(0)
    k, x = rng.choice(rng.integers(-(2**63), 2**63, 100_000), 250_000), rng.integers(-99, 99, 250_000) / 4
    keys, groups = np.unique(k, return_inverse=True)
    got = ppipe.run(config(ppipe, {"x": x, "k": k}, op="mean", by="k"), "--threads", 3, "--batch", "256K")
    expect(got["s"], keys=keys, value=np.bincount(groups, x) / np.bincount(groups))


# Axes and lining up


@pytest.mark.parametrize("axis", [0, 1, 2, [0, 1], [0, 2], [1, 2]], ids=str)
def test_a_key_lies_along_the_reduced_axes_of_a_cube(ppipe, axis):
    k = np.arange(4 ** np.size(axis)).reshape([4] * np.size(axis)) % 3
    stages = each_op(axis=axis, by="k") | {
        "weighted": {"op": "mean", "input": "x", "axis": axis, "weights": "k"}
    }
    shape = [4] * (3 - np.size(axis))
    shape.insert(np.min(axis), 3)
    assert verify(ppipe, stages, x=small(4, 4, 4), k=k)["sum"]["value"].shape == tuple(shape)


def test_where_takes_the_reduced_axes_only_if_it_must(ppipe):
    for columns, counts in (3, [3, 0, 3]), (2, [2, 2]):
        arrays = {"x": np.ones((3, columns)), "m": [1, 0, 1]}
        expect(one(ppipe, arrays, op="filter-count", axis=0, where="m"), count=counts)


def test_a_reduced_key_keeps_to_its_own_axis(ppipe):
    stages = {
        "top": {"op": "max", "input": "x", "axis": 1},
        "s": {"op": "sum", "input": "x", "axis": 1, "by": "top"},
    }
    expect(verify(ppipe, stages, x=[[1, 2], [4, 3]])["s"], keys=[2, 4], value=[[3, 0], [0, 7]])


def test_a_key_that_differs_from_lane_to_lane(ppipe):
    got = one(ppipe, {"x": [[1, 2, 4], [8, 16, 32]], "k": [[0, 0, 1], [2, 1, 1]]}, op="sum", axis=1, by="k")
    expect(got, value=[[3, 4, 0], [0, 48, 8]])


@pytest.mark.kernels
@pytest.mark.parametrize("axis", [[0, 2], [1, 3], [3, 0], [0, 1, 3]], ids=str)
def test_axes_that_are_not_adjacent(ppipe, axis):
    x = small(5, 4, 6, 7)
    stages = each_op(axis=axis) | {"rest": saved("x - mean")}
    expect(verify(ppipe, stages, "--batch", "4K", x=x)["max"], value=x.max(tuple(axis)))


def test_index_remembers_its_axis(ppipe):
    stages = {
        "line": saved("index(x, -2)"),
        "plane": saved("10 * index(x, 0) + index(x, 2)"),
        "whole": saved("x + index(x, 0)"),
        "with_map": saved("index(x, 1) * m"),
        "masked": {"op": "sum", "input": "x", "where": "index(x, 0) == 1"},
    }
    got, at = verify(ppipe, stages, x=np.ones((3, 3, 3), "i2"), m=np.ones((3, 3))), np.indices((3, 3, 3))
    expect(got["line"], values=[0, 1, 2])
    expect(got["plane"], values=(10 * at[0] + at[2])[:, 0])
    expect(got["whole"], values=1 + at[0])
    expect(got["with_map"], values=at[1, 0])


@pytest.mark.kernels
def test_floor_division(ppipe):
    arrays = {
        "a": [7, -7, 7, -7, 7],
        "b": [2, 2, -2, -2, 0],
        "x": [1, -1, INF, 5.5, 1],
        "y": [0.1, INF, 2, -2, 0],
    }
    got = verify(
        ppipe, {"whole": saved("a // b"), "real": saved("x // y"), "mixed": saved("a // y * 2")}, **arrays
    )
    expect(got["whole"], values=[3, -4, -4, 3, -(2**63)], n_missing=1)
    expect(got["real"], values=[9, -1, NAN, -3, NAN])


# Blocks


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ({"block": 4}, (2, 3, 3)),
        ({"block": [1, 10, 2]}, (5, 1, 6)),
        ({"block": 2, "axis": 0}, (3, 10, 11)),
        ({"block": [2, 3], "axis": [0, 2]}, (3, 10, 4)),
        ({"block": 1, "axis": -1}, (5, 10, 11)),
        ({"block": 2**40, "axis": [1, 2]}, (5, 1, 1)),
    ],
    ids=str,
)
def test_blocks(ppipe, options, shape):
    stages = each_op(**options) | {"back": saved("ungroup(max)")}
    x = random_array(np.random.default_rng(0), "f4", (5, 10, 11))
    assert verify(ppipe, stages, "--batch", "4K", x=x)["std"]["value"].shape == shape


def test_the_index_of_a_block_is_within_the_lane(ppipe):
    expect(one(ppipe, {"x": [1, 5, 7, 7, 2]}, op="max", block=2), value=[5, 7, 2], index=[1, 2, 4])


def test_a_stack_larger_than_memory_can_be_binned(cpu):
    job = config(cpu, {}, op="sum", axis=[1, 2], block=4)
    with h5py.File(cpu.folder / "data.h5", "w") as file:
        file.create_dataset("x", (10**6, 1000, 1000), "u2", chunks=(1, 1000, 1000))
    job["inputs"]["x"] = {"file": "data.h5", "dataset": "x"}
    done = cpu.call("check", cpu.write_config(job), "-o", "out.h5", "--memory", "48M")
    assert done.returncode == 0, done.stderr


# Ungroup and save


def test_ungroup_ignores_where(ppipe):
    stages = {
        "base": {"op": "mean", "input": "x", "by": "month", "where": "index(x, 0) < 2"},
        "anomaly": saved("x - ungroup(base)"),
        "support": saved("ungroup(base.count)"),
    }
    got = verify(ppipe, stages, x=[10.0, 20, 11, 23, 5, 6], month=[1, 2, 1, 2, 3, NAN])
    expect(got["anomaly"], values=[0, 0, 1, 3, NAN, NAN])
    expect(got["support"], values=[1, 1, 1, 1, 0, -(2**63)])


@pytest.mark.kernels
@pytest.mark.parametrize(
    "options", [{}, {"axis": 0}, {"axis": 1, "by": "k"}, {"by": ["k", "x > 0"]}], ids=str
)
def test_ungroup_takes_any_reduction(ppipe, options):
    stages = each_op(**options)
    stages["histogram"]["range"] = [0, 9]
    members = ["filter_count.count", "max", "min.index", "sum", "var.mean", "std", "histogram.underflow"]
    stages |= {f"back{k}": saved(f"ungroup({member})") for k, member in enumerate(members)}
    assert verify(ppipe, stages, x=small(6, 6), k=np.arange(6) % 4)["back6"]["values"].shape == (6, 6)


@pytest.mark.parametrize(("save", "written"), [("none", []), ("value", ["key_edges_1", "keys_0", "value"])])
def test_save_hides_nothing_from_later_stages(ppipe, save, written):
    stages = each_op(OPS[1:], by=["k", {"value": "x", "bins": 2}], save=save) | {"later": saved("std.count")}
    got = verify(ppipe, stages, x=small(20), k=np.arange(20) % 3)
    assert sorted(name for name in got["std"] if not name.startswith("n_")) == written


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


# Large frames, of values whose sums are exact in float64


def frame_stages(**options):
    stages = each_op(["filter-count", "max", "sum", "mean", "var"], **options)
    stages["calibrated"] = {"op": "mean", "input": "(x - dark) * gain", **options}
    stages["weighted"] = {"op": "sum", "input": "x", "weights": "gain", **options}
    stages["histogram"] = {"op": "histogram", "input": "x", "edges": [0, 100, 999], **options}
    return stages


def frame_results(x, dark, gain, axis):
    """What frame_stages must give for one group, whose elements lie along the axis."""
    x, count = x.astype("i8"), x.shape[axis]
    return {
        ("filter_count", "count"): np.ones_like(x).sum(axis),
        ("max", "value"): x.max(axis),
        ("sum", "value"): x.sum(axis),
        ("mean", "value"): x.sum(axis) / count,
        ("var", "value"): (count * (x * x).sum(axis) - x.sum(axis) ** 2) / count**2,
        ("calibrated", "value"): ((x - dark) * gain).sum(axis) / count,
        ("weighted", "value"): (x * gain).sum(axis),
        ("histogram", "counts"): np.stack([(x < 100).sum(axis), (x >= 100).sum(axis)], -1),
    }


@pytest.fixture(params=["u2", "f4"])
def frames(request):
    rng, shape = np.random.default_rng(0), (203, 211)
    return {
        "x": rng.integers(0, 999, (7, *shape)).astype(request.param),
        "dark": (rng.integers(0, 4000, shape) / 8).astype("f4"),
        "gain": (rng.integers(1, 32, shape) / 16).astype("f4"),
    }


def expect_groups(got, groups, axis):
    for stage, name in groups[0]:
        expect(got[stage], **{name: np.stack([group[stage, name] for group in groups], axis)})


@pytest.mark.kernels
@pytest.mark.parametrize("batch", ["64K", "4M"])
def test_frames_with_a_key_for_each_pixel(ppipe, frames, batch):
    ring = np.hypot(*np.ogrid[-90:113, -100:111]).astype("i4")
    inputs = ppipe.write_data({**frames, "ring": ring})
    inputs["ring"]["missing"] = 50
    got = ppipe.run({"inputs": inputs, "stages": frame_stages(axis=[1, 2], by="ring")}, "--batch", batch)
    x, dark, gain = frames.values()
    masks = [ring == k for k in np.unique(ring) if k != 50]
    expect_groups(got, [frame_results(x[:, mask], dark[mask], gain[mask], 1) for mask in masks], 1)


@pytest.mark.kernels
@pytest.mark.parametrize("batch", ["64K", "4M"])
def test_frames_with_a_key_for_each_frame(ppipe, frames, batch):
    delay = np.array([0.5, -1, 0.5, NAN, 2, -1, 0.5])
    inputs = ppipe.write_data({**frames, "delay": delay})
    got = ppipe.run({"inputs": inputs, "stages": frame_stages(axis=0, by="delay")}, "--batch", batch)
    x, dark, gain = frames.values()
    expect_groups(got, [frame_results(x[delay == k], dark, gain, 0) for k in (-1, 0.5, 2)], 0)


@pytest.mark.kernels
def test_frames_in_blocks_and_by_pixel(ppipe, frames):
    stages = {f"b{n}": {"op": "sum", "input": "x", "axis": [1, 2], "block": n} for n in (2, 4, 7, 100)}
    got = ppipe.run({"inputs": ppipe.write_data(frames), "stages": stages | each_op(["var"], axis=0)})
    for name, stage in stages.items():
        sums = frames["x"].astype("f8")
        for axis in 1, 2:
            sums = np.add.reduceat(sums, range(0, sums.shape[axis], stage["block"]), axis)
        expect(got[name], value=sums)
    expect(got["var"], value=frame_results(*frames.values(), 0)["var", "value"])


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


@pytest.mark.parametrize(("frames", "groups"), [(1, 3), (5, 40), (7, 2000)])
def test_long_lanes_in_few_groups(ppipe, frames, groups):
    """A GPU sums these in shared memory."""
    rng = np.random.default_rng(groups)
    shape = frames, 67, 63
    along = {"axis": [1, 2], "by": "ring"}
    stages = {
        "calibrated": {"op": "mean", "input": "(u - dark) * gain", **along},
        "by_pixel": {"op": "mean", "input": "u * dark * 3", "axis": 0, "where": "gain > 0"},
        "masked": {"op": "mean", "input": "2 / (u - dark)", "where": "gain > 0", **along},
        "integers": {"op": "sum", "input": "u", **along},
        "wide": {"op": "sum", "input": "x", **along},
        "own_ids": {"op": "sum", "input": "x", "axis": [1, 2], "by": "u % 5"},
    }
    ring = rng.integers(0, groups, shape[1:]).astype("f4")
    dark = small(*shape[1:])
    ring[0, :9] = dark[0, 5:20] = NAN
    verify(
        ppipe,
        stages,
        u=rng.integers(0, 2**32, shape, "u4"),
        x=rng.normal(size=shape) * 10.0 ** rng.integers(-40, 40, shape),
        dark=dark,
        gain=rng.normal(size=shape[1:]),
        ring=ring,
    )
