"""A skyline's `ranks` and `by`: against all pairs, and on tables whose ranks are known."""

import h5py
import numpy as np
import oracle
import pytest
from harness import TYPES, random_array
from processes import finish, interrupt


def skyline(x="x", **options):
    return {"op": "skyline", "input": x, **options}


def test_a_small_table(ppipe):
    x = np.array([[2, 2], [1, 1], [1, 1], [3, 0], [np.nan, 0], [3, 3], [2, 2], [5, 5], [0, 0]])
    stages = {
        "two": skyline(ranks=2, where="x[:, 0] > 0"),
        "copies": skyline(ranks="ALL", duplicates="all"),
        "one": skyline(ranks=1),
        "each": skyline(ranks="all", by="key"),
    }
    key = np.array([7, 7, -2, 7, 4, -2, 7, np.nan, np.nan])
    found = ppipe.run({"inputs": ppipe.write_data({"x": x, "key": key}), "stages": stages})
    listed = {name: (stage["indices"].tolist(), stage["rank"].tolist()) for name, stage in found.items()}
    assert listed == {
        "two": ([0, 1, 3], [1, 0, 0]),
        "copies": ([0, 1, 2, 3, 5, 6, 7, 8], [2, 1, 1, 1, 3, 2, 4, 0]),
        "one": ([8], [0]),
        "each": ([0, 1, 2, 3, 5], [1, 0, 0, 0, 1]),
    }
    assert (found["each"]["keys"].tolist(), found["each"]["group"].tolist()) == ([-2, 4, 7], [2, 2, 0, 2, 0])


@pytest.mark.parametrize(
    "seed", [pytest.param(0, marks=[pytest.mark.kernels, pytest.mark.threads]), *range(1, 14)]
)
def test_random_tables(ppipe, seed):
    rng = np.random.default_rng(seed)
    n, d = [(4000, 3), (33, 4), (1025, 9), (2500, 2), (2100, 1), (1100, 64), (3000, 5)][seed % 7]
    types = [TYPES[k] for k in rng.integers(len(TYPES), size=d)] if seed % 3 else [np.dtype("f4")] * d
    base = (rng.random((n, d)) + rng.choice([0, 2, 20]) * rng.random((n, 1))) * rng.choice([2, 6])
    arrays = {
        f"c{j}": np.where(rng.random(n) < 0.01, random_array(rng, dtype, n, 1), base[:, j].astype(dtype))
        for j, dtype in enumerate(types)
    }
    columns = list(arrays)
    arrays["key"] = random_array(rng, TYPES[seed % len(TYPES)], n, spread=rng.choice([2, 100]))
    sense = [str(word) for word in rng.choice(["min", "max"], d, p=[0.8, 0.2])]
    stages = {
        "every": skyline(columns, ranks="all", sense=sense),
        "some": skyline(columns, ranks=int(rng.integers(2, 9)), duplicates="all", where="c0 != 2"),
        "fronts": skyline(columns, by="key", sense=sense, duplicates=["first", "all"][seed % 2]),
        "both": skyline(
            columns,
            by=["key > 0", {"value": "c0", "bins": 3, "range": [0, 9]}],
            ranks=[3, "all"][seed % 2],
            duplicates=["first", "all"][seed // 2 % 2],
        ),
    }
    words = ["--batch", rng.choice(["4K", "4M"]), "--threads", [4, 1][seed % 4 // 3]]
    ppipe.verify(arrays, stages, *words, markers={"key": 1})


def long_table():
    """Enough rows for the CPU to prune, and to solve several times."""
    rng = np.random.default_rng(1)
    arrays = {
        "x": rng.integers(0, 11, (40_000, 3), "i2"),
        "y": rng.random((40_000, 3)),
        "key": rng.integers(0, 5, 40_000),
    }
    stages = {
        "copies": skyline(ranks="all"),
        "kept": skyline(ranks=12, duplicates="all", by="key > 2"),
        "three": skyline("y", ranks=3),
        "fronts": skyline("y", by="key"),
        "pairs": skyline(["y[:, 0]", "y[:, 2]"], by="key", ranks=4, sense="max"),
        "best": skyline("x[:, 0]", by="key", duplicates="all"),
    }
    return arrays, stages


@pytest.mark.threads
@pytest.mark.parametrize("ranks", [1, 3])
def test_many_batches(ppipe, ranks, request):
    if ranks > 1:
        request.getfixturevalue("mpi")
    ppipe.on_ranks(ranks).verify(*long_table(), "--batch", "32K", "--threads", 3)


def test_a_resumed_run(ppipe):
    arrays, stages = long_table()
    expected = ppipe.only("cpu").run({"inputs": ppipe.write_data(arrays), "stages": stages})
    (ppipe.folder / "out.h5").unlink()
    interrupt(ppipe)
    finish(ppipe, expected, 1)


@pytest.mark.parametrize("ranks", [5, "all"])
def test_a_signal_cuts_the_ranking_short(ppipe, ranks):
    device = ppipe.only("test-device")
    if not device.backends:
        pytest.skip("needs the test device")
    inputs = ppipe.write_data({"x": np.random.default_rng(0).integers(0, 9, (9000, 5))})
    expected = ppipe.only("cpu").run({"inputs": inputs, "stages": {"s": skyline(ranks=ranks)}})
    (ppipe.folder / "out.h5").unlink()
    process = device.start(env={"PPIPE_TEST_TERM_AT_SOLVE": "1"})
    assert "run it again to resume" in process.communicate()[1] and process.returncode == 75
    assert finish(ppipe, expected, 1)[0].timings["bytes_read"] == 0


def known_ranks(n):
    rng = np.random.default_rng(0)
    up, grid = rng.permutation(n), rng.integers(0, 4, (n, 4))
    a, b, layer = rng.integers(0, 2**11, (3, n))
    layer %= 3
    return {
        "line": (up.astype("f4"), up),
        "chain_of_2": (np.stack([up, up], 1), up),
        "chain_of_3": (np.stack([up, up // 7, up * 2], 1).astype("i4"), up),
        "plane": (np.stack([a, b, -a - b], 1).astype("f4"), np.zeros(n)),
        "planes": (np.stack([a, b, -a - b], 1) * 3 + layer[:, None] * 2**14, layer),
        "equal": (np.ones((n, 3), "u1"), np.zeros(n)),
        "grid": (grid.astype("i1"), grid.sum(1)),
    }


def test_degenerate_tables(ppipe):
    n = 35_000
    tables = known_ranks(n)
    stages = {f"of_{name}": skyline(name, ranks="all", duplicates="all") for name in tables}
    inputs = ppipe.write_data({name: table for name, (table, _) in tables.items()})
    results = ppipe.run({"inputs": inputs, "stages": stages})
    for name, (_, ranks) in tables.items():
        assert np.array_equal(results[f"of_{name}"]["indices"], np.arange(n)), name
        assert np.array_equal(results[f"of_{name}"]["rank"], ranks), name


@pytest.mark.big
def test_a_tree_with_several_roots(ppipe):
    side = 103
    grid = np.random.default_rng(2).permutation(np.indices([side] * 3, "i1").reshape(3, -1).T)
    assert np.array_equal(ppipe.stage(grid, op="skyline", ranks="all")["rank"], grid.sum(1))


@pytest.mark.big
def test_groups_that_a_gpu_prunes(ppipe):
    rng = np.random.default_rng(3)
    x, key = rng.random((2_400_000, 3), "f4"), rng.integers(0, 3, 2_400_000, "i1")
    stages = {"s": skyline(by="key", ranks=2)}
    # Whatever the corner's many fronts dominate is in neither, which leaves few for the oracle.
    candidates = np.flatnonzero(x.min(1) < 0.04)
    found = ppipe.run({"inputs": ppipe.write_data({"x": x, "key": key}), "stages": stages}, "--batch", "4M")[
        "s"
    ]
    for group in range(3):
        rows = candidates[key[candidates] == group]
        ranks = oracle.ranks_of(x[rows].T, [False] * 3, key[rows], 2, False)
        assert np.array_equal(found["indices"][found["group"] == group], rows[ranks < 2])
        assert np.array_equal(found["rank"][found["group"] == group], ranks[ranks < 2])


def test_only_the_wanted_fronts_must_fit_in_memory(ppipe):
    x = np.random.default_rng(4).random((300_000, 3))
    config = {"inputs": ppipe.write_data({"x": x}), "stages": {"s": skyline(ranks=3)}}
    assert np.array_equal(ppipe.run(config, "--memory", "8M")["s"]["rank"], ppipe.run(config)["s"]["rank"])
    (ppipe.folder / "out.h5").unlink()
    config["stages"]["s"]["ranks"] = "all"
    assert '"s"' in ppipe.fail(config, 5, "--memory", "8M")


def test_no_rows_and_no_groups(ppipe):
    stages = {
        "empty": skyline("none", ranks="all", by="none[:, 0]"),
        "unused": skyline(ranks=2, by="x[:, 0]", where="x[:, 0] > 9"),
        "keyless": skyline(ranks=2, by="nan"),
        "one_group": skyline(ranks=2, by="3"),
    }
    ppipe.verify({"none": np.zeros((0, 3)), "x": np.eye(3), "nan": np.full(3, np.nan)}, stages)


def test_ranks_and_groups_feed_later_stages(ppipe):
    rng = np.random.default_rng(6)
    stages = {
        "layers": skyline(ranks=4, by="key"),
        "sizes": {"op": "filter-count", "input": "layers.indices", "where": "1", "by": "layers.rank"},
        "labels": {"op": "take", "input": "layers.keys", "at": "layers.group"},
        "again": skyline("layers", by="layers.rank", sense="max", where="labels > 0"),
    }
    ppipe.verify({"x": rng.random((500, 3)), "key": rng.integers(0, 4, 500) * 2.5}, stages)
    with h5py.File(ppipe.folder / "out.h5") as file:
        assert file["results/layers"].attrs["signal"] == "points"


@pytest.mark.parametrize(
    ("options", "code", "said"),
    [
        ({"ranks": 0}, 2, "1 or more, or all"),
        ({"ranks": "some"}, 2, "a whole number or all"),
        ({"ranks": 1.5}, 2, "a whole number or all"),
        ({"by": "x"}, 3, "(4, 3)"),
        ({"block": 2}, 2, "block"),
    ],
)
def test_bad_options(cpu, options, code, said):
    config = {"inputs": cpu.write_data({"x": np.ones((4, 3))}), "stages": {"s": skyline(**options)}}
    assert said in cpu.fail(config, code)
