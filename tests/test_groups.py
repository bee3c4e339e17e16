"""Keys, lining up, blocks and ungroup."""

import h5py
import numpy as np
import pytest
from grouping import INF, NAN, OPS, config, each_op, expect, one, saved, small, verify
from harness import random_array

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
@pytest.mark.parametrize("count", [100_000, 600_000])
def test_many_sparse_ids(ppipe, count):
    """Among the most keys, hundreds meet another's tag. The threads share their state."""
    rng = np.random.default_rng(0)
    k, x = rng.choice(rng.integers(-(2**63), 2**63, count), 2 * count), rng.integers(-99, 99, 2 * count) / 4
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
