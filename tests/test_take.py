"""take with `where`, and with `at` on rows that are too large to hold."""

import h5py
import numpy as np
import pytest
from harness import random_array
from numpy.testing import assert_array_equal

TABLES = ["x", "x[:, 1]", "x * gain - index(x, 0)", "x - level", "x + w[:, None, None]", "rising", "down"]
TABLES += ["binned", "sums", "ungroup(typical)", "peak[:, None] + x[:, 0]", "peak", "y[1::2]", "first"]
TABLES += ["shift(x, 1, 0) + shift(x, -1, 2)", "rolling"]
USES = [
    "s",
    "s[1:] - s[:-1]",
    "s[::3]",
    "s * 2 + twin",
    "index(s, 0) + s",
    "shift(s, 2, 0) - shift(s, -1, 0)",
    "smooth",
]
STAGES = {
    "level": {"op": "mean", "input": "x", "axis": 0},
    "peak": {"op": "max", "input": "x", "axis": [1, 2]},
    "rising": {"op": "prefix-max", "input": "x", "axis": 2, "save": "none"},
    "down": {"op": "prefix-min", "input": "x", "axis": 0, "save": "none"},
    "binned": {"op": "max", "input": "x", "axis": [1, 2], "block": 2},
    "sums": {"op": "sum", "input": "x", "axis": 2},
    "typical": {"op": "mean", "input": "x", "axis": 0, "by": "w % 3"},
    "rolling": {"op": "mean", "input": "x", "axis": 2, "window": 3, "center": True},
    "first": {"op": "take", "input": "x", "at": "index(w, 0)"},
}


@pytest.mark.parametrize("seed", range(2 * len(TABLES)))
def test_any_expression_loses_its_rows(ppipe, seed):
    rng = np.random.default_rng(seed)
    table, rows = TABLES[seed % len(TABLES)], int(rng.choice([1, 7, 300, 4500]))
    arrays = {
        "x": random_array(rng, rng.choice(["i2", "f4"]), (rows, 3, 4)),
        "y": random_array(rng, "u1", (2 * rows, 5)),
        "gain": rng.random((3, 4)),
        "w": rng.integers(0, 100, rows),
    }
    where = f"w < {rng.choice([0, 2, 50, 100])}"
    stages = {name: stage for name, stage in STAGES.items() if name in table}
    stages["s"] = {"op": "take", "input": table, "where": where}
    stages["twin"] = {"op": "take", "input": table, "where": where, "save": "value"}
    stages["smooth"] = {"op": "max", "input": "s", "axis": 0, "window": 5, "center": True}
    stages["used"] = {"op": "compute", "input": USES[seed % len(USES)], "save": "values"}
    stages["again"] = {"op": "take", "input": "s", "where": "s.indices % 3 > 0"}
    stages["lowest"] = {"op": "min", "input": "again", "axis": 0}
    storage = [{}, {"chunks": True}, {"compression": "gzip"}][rng.integers(3)]
    ppipe.verify(arrays, stages, "--batch", rng.choice(["4K", "1M"]), **storage)


@pytest.mark.parametrize("chunk", [None, 1, 5])
def test_few_frames_cost_little_reading(ppipe, chunk):
    rng = np.random.default_rng(0)
    x, score = rng.integers(0, 99, (1000, 32, 32), "u2"), rng.permutation(1000)
    storage = {"chunks": (chunk, 32, 32), "compression": "gzip"} if chunk else {}
    inputs = ppipe.write_data({"x": x}, **storage) | ppipe.write_data({"score": score}, "scores.h5")
    stages = {"s": {"op": "take", "input": "x", "where": "score < 10"}}
    results = ppipe.run({"inputs": inputs, "stages": stages}, "--set", "run.decode=gpu")
    assert_array_equal(results["s"]["values"], x[score < 10], strict=True)
    assert_array_equal(results["s"]["indices"], np.flatnonzero(score < 10), strict=True)
    assert results.timings["bytes_decoded"] <= score.nbytes + 10 * (chunk or 1) * x[0].nbytes * 1.5


def test_rows_that_are_left_out_cannot_fail(ppipe):
    x = np.where(np.arange(40) % 2, 2**62, 3)[:, None] * np.ones(500, int)
    inputs = ppipe.write_data({"x": x}, chunks=(1, 500), compression="gzip")
    with h5py.File(ppipe.folder / "data.h5", "r+") as file:
        file["x"].id.write_direct_chunk((1, 0), b"damaged")
    stages = {"s": {"op": "take", "input": "x * 4", "where": "index(x, 0) % 2 == 0"}}
    assert_array_equal(ppipe.run({"inputs": inputs, "stages": stages})["s"]["values"], x[::2] * 4)


@pytest.mark.parametrize("key", [{"where": "index(x, 0) % 3 > 0"}, {"at": "at"}])
def test_kept_frames_stream_on(cpu, key):
    at = np.r_[-1, 2999:1000:-1]
    inputs = cpu.write_data({"at": at})
    with h5py.File(cpu.folder / "data.h5", "r+") as file:
        x = file.create_dataset("x", (3000, 64, 64), "u2", chunks=(1, 64, 64), fillvalue=1)
        x[2999] = 5
    stages = {
        "s": {"op": "take", "input": "x", **key, "save": "none"},
        "binned": {"op": "sum", "input": "s", "axis": [1, 2], "block": 2, "save": "none"},
        "total": {"op": "sum", "input": "binned"},
    }
    inputs["x"] = {"file": "data.h5", "dataset": "x"}
    results = cpu.run({"inputs": inputs, "stages": stages}, "--memory", "8M", "--threads", 2)
    assert results["total"]["value"] == (2004 - ("at" in key)) * 64 * 64


def test_sparse_picks_leave_no_chunks_behind(cpu):
    x = np.arange(3_000_000, dtype="i4")
    inputs = cpu.write_data({"x": x}, chunks=(20_000,), compression="lzf", shuffle=True)
    stages = {"s": {"op": "take", "input": "x", "where": "index(x, 0) % 7001 == 5"}}
    results = cpu.run({"inputs": inputs, "stages": stages}, "--memory", "8M")
    assert_array_equal(results["s"]["values"], x[5::7001])
    assert results.timings["bytes_decoded"] <= x.nbytes


def test_kept_rows_keep_their_coordinate(ppipe, needs):
    xarray, rng = needs("xarray"), np.random.default_rng(0)
    time = ("time", np.arange(0.0, 6000, 2), {"units": "days since 2000-01-01"})
    data = xarray.Dataset({"t": (("time", "lat"), rng.random((3000, 2)))}, {"time": time, "lat": [5, 9]})
    data.to_netcdf(ppipe.folder / "t.nc")
    stages = {
        "hot": {"op": "take", "input": "t[1:]", "where": "t[1:, 0] > 0.3"},
        "hotter": {"op": "take", "input": "hot[::2]", "where": "hot[::2, 1] > 0.1"},
        "annual": {"op": "max", "input": "hotter", "axis": "time", "by": "year(hotter.time)"},
    }
    ppipe.run({"inputs": {"t": {"file": "t.nc", "dataset": "t"}}, "stages": stages})
    hot = xarray.load_dataset(ppipe.folder / "t.nc").t[1:]
    hot = hot[hot.values[:, 0] > 0.3][::2]
    hot = hot[hot.values[:, 1] > 0.1]
    got = {name: xarray.load_dataset(ppipe.folder / "out.h5", group=f"results/{name}") for name in stages}
    xarray.testing.assert_equal(got["hotter"]["values"], hot)
    xarray.testing.assert_equal(got["annual"]["value"], hot.groupby("time.year").max())


@pytest.mark.parametrize(
    ("where", "words"),
    [("x > 0", "reduce each row first"), ("v > 0", "has shape (3,)"), ("index(x, 1) > 0", "along axis 1")],
)
def test_a_condition_has_a_value_for_each_row(ppipe, where, words):
    inputs = ppipe.write_data({"x": np.ones((4, 4)), "v": np.ones(3)})
    job = {"inputs": inputs, "stages": {"s": {"op": "take", "input": "x", "where": where}}}
    assert words in ppipe.fail(job, 3)


def test_a_table_keeps_its_rows_together(ppipe):
    runs = np.zeros(50, [("mass", "f4"), ("position", "i2", 3)])
    runs["mass"], runs["position"] = np.arange(50) % 7, np.arange(150).reshape(50, 3)
    stages = {
        "heavy": {"op": "take", "input": "runs", "where": "runs.mass > 4", "compress": "gzip"},
        "total": {"op": "sum", "input": "heavy.position[:, 1] * heavy.mass"},
    }
    got = ppipe.run({"inputs": ppipe.write_data({"runs": runs}), "stages": stages})
    with h5py.File(ppipe.folder / "out.h5") as file:
        assert file["results/heavy/mass"].compression == file["results/heavy/position"].compression == "gzip"
    heavy = runs[runs["mass"] > 4]
    assert_array_equal(got["heavy"]["position"], heavy["position"], strict=True)
    assert_array_equal(got["heavy"]["indices"], np.flatnonzero(runs["mass"] > 4))
    assert got["total"]["value"] == heavy["position"][:, 1] @ heavy["mass"]
