"""Skylines against all pairs, heavy with ties, infinities and mixed types, at sizes that reach every path."""

import numpy as np
import pytest
from harness import TYPES, random_array


def near_a_plane(rng, n, d, levels):
    points = rng.random((n, d))
    return np.floor((points / points.sum(1, keepdims=True) + 0.05 * rng.random((n, 1))) * levels)


@pytest.mark.parametrize(
    "seed", [pytest.param(0, marks=[pytest.mark.kernels, pytest.mark.threads]), *range(1, 24)]
)
def test_random_tables(ppipe, seed):
    rng = np.random.default_rng(seed)
    n = [9000, 31, 33, 1023, 1025, 5000, 20_000, 40_000][seed % 8]
    d = int(rng.choice([2, 3, 4] if n > 9000 else [1, 2, 3, 5, 9, 17, 64]))
    types = [TYPES[k] for k in rng.integers(len(TYPES), size=d)] if seed % 3 else [np.dtype("f4")] * d
    base = near_a_plane(rng, n, d, rng.choice([4, 30, 120]))
    sense = [str(word) for word in rng.choice(["min", "max"], d)]
    arrays = {}
    for j, dtype in enumerate(types):
        column = (126 - base[:, j] if sense[j] == "max" else base[:, j]).astype(dtype)
        arrays[f"c{j}"] = np.where(
            rng.random(n) < 0.3 / n * (seed % 4) * 5, random_array(rng, dtype, n, specials=1), column
        )
    columns = list(arrays)
    stages = {
        "first": {"op": "skyline", "input": columns, "sense": sense},
        "all": {"op": "skyline", "input": columns, "sense": sense, "duplicates": "all", "where": "c0 != 2"},
    }
    ppipe.verify(
        arrays,
        stages,
        "--batch",
        rng.choice(["4K", "64K", "4M"]),
        "--threads",
        rng.choice([1, 4]),
        markers={"c0": 5},
    )


def few_columns(order):
    """A front of 250 steps with many copies of each, among rows that tie with it in one column."""
    rng = np.random.default_rng(7)
    n = 90_000
    a = rng.integers(0, 500, n)
    b = 250 - a // 2 + (rng.random(n) < 0.1)
    rows = {"sorted": np.argsort(a), "reversed": np.argsort(-a), "shuffled": np.arange(n)}[order]
    a, b = a[rows], b[rows]
    arrays = {
        "a": a.astype("f4"),
        "b": b.astype("i2"),
        "even": (a // 2).astype("u1"),
        "huge": (b - 1) * 2**54,
        "zeros": np.where(a < 300, rng.choice([0.0, -0.0], n), a).astype("f4"),
        "late": np.where(rng.random(n) < 0.01, np.nan, a // 200),
        "worst": np.full(n, 2**64 - 1, "u8"),
    }
    inputs = {
        "steps": {"input": ["a", "b"]},
        "copies": {"input": ["even", "b"], "sense": "max"},
        "wide": {"input": ["even", "huge"]},
        "zero": {"input": "zeros"},
        "last": {"input": "late", "sense": "max", "where": "b != 3"},
        "flat": {"input": ["zeros", "worst"]},
    }
    stages = {
        f"{name}_{duplicates}": {"op": "skyline", "duplicates": duplicates, **options}
        for name, options in inputs.items()
        for duplicates in ["first", "all"]
    }
    return arrays, stages


@pytest.mark.parametrize("order", ["sorted", "reversed", pytest.param("shuffled", marks=pytest.mark.kernels)])
@pytest.mark.parametrize(("threads", "batch"), [(1, "4M"), pytest.param(4, "64K", marks=pytest.mark.threads)])
def test_one_and_two_columns(ppipe, order, threads, batch):
    ppipe.verify(*few_columns(order), "--threads", threads, "--batch", batch)


@pytest.mark.usefixtures("mpi")
def test_one_and_two_columns_on_ranks(ppipe):
    ppipe.on_ranks(3).verify(*few_columns("shuffled"), "--threads", 2, "--batch", "64K")


def degenerate_tables(n):
    rng = np.random.default_rng(0)
    up = rng.permutation(n).astype("f8")
    a, b = rng.integers(0, 2**20, (2, n)).astype("f8")
    distinct = np.unique(np.stack([a, b], 1), axis=0, return_index=True)[1]
    return {
        "all_on_a_line": (np.stack([up, -up], 1), np.arange(n)),
        "all_on_a_plane": (np.stack([a, b, -a - b], 1), np.sort(distinct)),
        "all_equal": (np.ones((n, 3), "f4"), [0]),
        "worst_first": (np.repeat(np.arange(n, 0, -1, dtype="i4")[:, None], 4, 1), [n - 1]),
        "constant_column": (np.stack([up, np.zeros(n), -up], 1).astype("f4"), np.arange(n)),
        "wild_scales": (np.stack([up * 1e-300, -up * 1e300], 1), np.arange(n)),
    }


@pytest.mark.parametrize("n", [70_000, pytest.param(2_200_000, marks=pytest.mark.big)])
def test_degenerate_tables(ppipe, n):
    tables = degenerate_tables(n)
    stages = {f"of_{name}": {"op": "skyline", "input": name} for name in tables}
    stages["copies"] = {"op": "skyline", "input": "all_equal", "duplicates": "all"}
    results = ppipe.run(
        {"inputs": ppipe.write_data({name: table for name, (table, _) in tables.items()}), "stages": stages}
    )
    for name, (table, rows) in tables.items():
        assert np.array_equal(results[f"of_{name}"]["indices"], rows), name
        assert np.array_equal(results[f"of_{name}"]["points"], table[rows]), name
    assert np.array_equal(results["copies"]["indices"], np.arange(n))


@pytest.mark.big
@pytest.mark.threads
def test_a_stream_that_is_sieved(ppipe):
    table = np.random.default_rng(3).random((2_500_000, 3), "f4")
    # Whatever a row near the corner dominates cannot be on the front, which leaves few for the oracle.
    candidates = np.flatnonzero(~(table > table[table.max(1).argmin()]).all(1))
    wanted = candidates[
        ppipe.verify({"x": table[candidates]}, {"s": {"op": "skyline", "input": "x"}})["s"]["indices"]
    ]
    assert np.array_equal(ppipe.stage(table, "--batch", "1M", op="skyline")["indices"], wanted)


def test_a_table_larger_than_memory(ppipe):
    table = np.random.default_rng(4).random((600_000, 4))
    assert np.array_equal(
        ppipe.stage(table, "--memory", "8M", op="skyline")["indices"],
        ppipe.stage(table, op="skyline")["indices"],
    )


def test_a_front_larger_than_memory(ppipe):
    up = np.arange(400_000.0)
    config = {
        "inputs": ppipe.write_data({"x": np.stack([up, -up], 1)}),
        "stages": {"s": {"op": "skyline", "input": "x"}},
    }
    assert 'skyline "s"' in ppipe.fail(
        config, 5, "--memory", "8M", env={"PPIPE_TEST_DEVICE_BYTES": "1000000000"}
    ).replace("stage", "skyline")


def test_points_keep_the_sign_of_zero(ppipe):
    points = ppipe.stage(np.array([[-0.0, 1], [1, 0.0], [2, -0.0]], "f4"), op="skyline")["points"]
    assert np.signbit(points).tolist() == [[True, False], [False, False]]


def test_a_front_feeds_later_stages(ppipe):
    rng = np.random.default_rng(6)
    stages = {
        "front": {"op": "skyline", "input": "p"},
        "names": {"op": "take", "input": "id", "at": "front.indices"},
        "scaled": {"op": "compute", "input": "front * names[:, None]", "save": "values"},
        "widest": {"op": "max", "input": "front", "axis": 1},
        "running": {"op": "prefix-max", "input": "front[:, -1] - widest"},
        "again": {"op": "skyline", "input": "front", "sense": "max", "where": "names > 100"},
        "near": {"op": "filter-count", "input": "p", "where": "p <= front[0] + 0.1"},
    }
    ppipe.verify({"p": rng.random((3000, 3)), "id": np.arange(3000, dtype="i4")}, stages)
