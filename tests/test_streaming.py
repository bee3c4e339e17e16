"""Nothing is held that can stream: short lanes, take, and subscripts of these and of scans."""

import h5py
import numpy as np
import pytest
from harness import TYPES, random_array

MANY = 17_000  # lanes, enough to stream


def memory_needed(ppipe, inputs, stages, memory="48M"):
    """Gives check's plan, for datasets that take no space."""
    with h5py.File(ppipe.folder / "data.h5", "w") as file:
        for name, (shape, dtype) in inputs.items():
            file.create_dataset(name, shape, dtype)
    ppipe.write_config(
        {"inputs": {name: {"file": "data.h5", "dataset": name} for name in inputs}, "stages": stages}
    )
    done = ppipe.call("check", "job.yaml", "--memory", memory)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("op", ["sum", "mean", "max", "min", "filter-count"])
@pytest.mark.parametrize(("shape", "axis"), [((10**10, 3), 1), ((3, 10**10), 0), ((10**8, 5, 40), 1)])
def test_short_lanes_need_no_state(cpu, op, shape, axis):
    member = "s.count" if op == "filter-count" else "s"
    stages = {"s": {"op": op, "input": "x * x", "axis": axis}, "m": {"op": "max", "input": member}}
    assert "passes: 1" in memory_needed(cpu, {"x": (shape, "f4")}, stages)


@pytest.mark.parametrize(
    ("shape", "axis", "subscript"),
    [
        ((10**9, 100), 1, "[:, -1]"),
        ((1000, 10**9), 1, "[:, -1]"),
        ((10**9, 100), 0, "[-1]"),
        ((10**11,), 0, "[-1]"),
    ],
)
def test_a_subscript_of_a_scan_holds_no_scan(cpu, shape, axis, subscript):
    stages = {
        "r": {"op": "prefix-max", "input": "x", "axis": axis, "save": "none"},
        "m": {"op": "max", "input": f"r{subscript}"},
    }
    assert "passes: 1" in memory_needed(cpu, {"x": (shape, "f4")}, stages)


@pytest.mark.parametrize(("table", "rest"), [((256,), ()), ((32, 100, 100), (100, 100))])
def test_a_take_from_a_small_table_is_a_gather(cpu, table, rest):
    count = 10**10 // int(np.prod(rest))
    inputs = {"t": (table, "f4"), "k": ((count,), "u1"), "x": ((count, *rest), "u2")}
    stages = {"rows": {"op": "take", "input": "t", "at": "k"}, "s": {"op": "sum", "input": "x - rows"}}
    assert "passes: 1" in memory_needed(cpu, inputs, stages)


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", [np.dtype("i2"), np.dtype("f4")], ids=str)
def test_short_lanes_feed_later_stages_in_one_pass(ppipe, dtype):
    x = random_array(np.random.default_rng(0), dtype, (MANY, 3))
    stages = {
        "top": {"op": "max", "input": "x", "axis": 1, "where": "x < 20"},
        "n": {"op": "filter-count", "input": "x", "where": "x == top", "axis": 1, "save": "indices"},
        "level": {"op": "mean", "input": "x - top", "axis": 1, "save": "value"},
        "run": {"op": "prefix-min", "input": "top.index + n.count + level.count"},
        "bins": {"op": "histogram", "input": "level", "range": [-50, 50], "weights": "run", "save": "value"},
    }
    assert ppipe.verify({"x": x}, stages, "--batch", "32K", markers={"x": 7}).timings["passes"] == 1


@pytest.mark.parametrize("seed", range(len(TYPES)))
def test_random_streams(ppipe, seed):
    """Little memory makes small arrays stream, and makes the planner hold what it cannot follow."""
    rng = np.random.default_rng(seed)
    shape, axis = [
        ((7000, 2), 1),
        ((2, 7000), 0),
        ((100, 3, 70), 1),
        ((90, 80, 2), 2),
        ((2, 2, 7000), [0, 1]),
    ][seed % 5]
    x = random_array(rng, TYPES[seed], shape, 0.02 * (TYPES[seed].kind == "f"))
    kept = len(shape) - np.size(axis)
    stages = {
        "r": {"op": "prefix-max", "input": "x", "axis": int(rng.integers(len(shape))), "save": "none"},
        "s": {"op": str(rng.choice(["sum", "min"])), "input": "x", "axis": axis, "where": "x != 3"},
        "of_scan": {"op": "max", "input": "r", "axis": axis},
        "centred": {"op": "mean", "input": "x - s"},
        "first": {"op": "compute", "input": "s[0] + of_scan[-1]", "save": "values"},
        "last": {"op": "compute", "input": f"s[{':, ' * (kept - 1)}-1]", "save": "values"},
        "column": {"op": "prefix-min", "input": f"r[{':, ' * (len(shape) - 1)}1]"},
        "outer": {"op": "sum", "input": "r[:, 0][None] + r[:, 1][None]"},
        "bins": {"op": "histogram", "input": "s", "bins": 9},
        "best": {"op": "max", "input": "s", "axis": 0},
        "rows": {"op": "take", "input": "s", "at": "best.index"}
        if kept == 1
        else {"op": "min", "input": "s"},
    }
    storage = {"chunks": tuple(-(-n // 3) for n in shape), "compression": "gzip"} if seed % 3 == 0 else {}
    ppipe.verify(
        {"x": x}, stages, "--memory", "2M", "--batch", "8K", "--threads", 2, markers={"x": 5}, **storage
    )


@pytest.mark.kernels
@pytest.mark.parametrize("row", [(), (3,), (2, 700)], ids=str)
def test_gathers(ppipe, row):
    rng = np.random.default_rng(1)
    count = 6000 if len(row) < 2 else 30
    arrays = {
        "t": random_array(rng, "i4", (9, *row), 0, 10),
        "k": rng.integers(-1, 9, count).astype("i1"),
        "x": random_array(rng, "f4", (count, *row)),
    }
    stages = {
        "rows": {"op": "take", "input": "t", "at": "k"},
        "rising": {"op": "prefix-max", "input": "k", "save": "none"},
        "halves": {"op": "take", "input": "t / 2", "at": "rising", "save": "none"},
        "s": {"op": "sum", "input": "x - rows.values * halves", "axis": 0},
        "one": {"op": "compute", "input": "rows[5]", "save": "values"},
    }
    ppipe.verify(arrays, stages, "--batch", "16K", markers={"t": 4, "k": 2})


@pytest.mark.parametrize(("dtype", "bad"), [("i2", 9), ("i8", -2), ("u8", 2**64 - 1)])
def test_a_gather_names_a_position_out_of_range(ppipe, dtype, bad):
    k = np.zeros(5000, dtype)
    k[4321] = bad
    stage = {"op": "take", "input": "t", "at": "k", "save": "none"}
    config = {"inputs": ppipe.write_data({"t": np.arange(9), "k": k}), "stages": {"s": stage}}
    assert f"position {bad} is out of range: the input has 9 rows" in ppipe.fail(config, 3)


@pytest.mark.parametrize("save", ["none", "value"])
def test_save_hides_nothing_from_later_stages(ppipe, save):
    x = random_array(np.random.default_rng(2), "i4", (6, 50), 0)
    stages = {
        op.replace("-", "_"): {"op": op, "input": "x", "axis": 1} for op in ["max", "mean", "filter-count"]
    }
    stages["bins"] = {"op": "histogram", "input": "x", "bins": 6, "range": [0, 9]}
    stages["rows"] = {"op": "take", "input": "x", "at": "max.index % 6"}
    stages = {name: {**stage, "save": save} for name, stage in stages.items()}
    everything = "max.index + mean.count + filter_count.count + bins + bins.overflow + rows[:, 0]"
    stages["all"] = {"op": "compute", "input": everything, "save": "values"}
    ppipe.verify({"x": x}, stages)
    assert ppipe.call("show", "out.h5").returncode == ppipe.call("verify", "out.h5").returncode == 0


def test_absurd_results_are_refused_before_they_are_planned(cpu):
    stage = {"op": "histogram", "input": "x", "bins": 2**24, "spacing": "log", "range": [1, 1e9]}
    config = {
        "inputs": cpu.write_data({"x": np.ones(3)}),
        "stages": {f"h{k}": dict(stage) for k in range(1000)},
    }
    assert "250.0 GiB of memory or more" in cpu.fail(config, 5, "--memory", "8G")
