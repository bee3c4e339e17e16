"""Quantiles and the top k: their rules, and their passes and memory on data that is hard to select from."""

import h5py
import numpy as np
import pytest
from grouping import INF, NAN, config, expect, one, saved, small, verify
from harness import TYPES, assert_same_bits, random_array
from processes import finish, interrupt

LEVELS = [0.5, 0, 0.999, 0.1, 1]
TIGHT = ["--memory", "12M", "--threads", 3]


@pytest.mark.parametrize(
    ("method", "values"),
    [
        ("linear", [15, 25, 17.5]),
        ("lower", [10, 20, 10]),
        ("higher", [20, 30, 20]),
        ("nearest", [10, 30, 20]),
        ("midpoint", [15, 25, 15]),
    ],
)
def test_methods(ppipe, method, values):
    got = one(ppipe, {"x": [50, 20, NAN, 10, 40, 30]}, op="quantile", q=[0.125, 0.375, 0.1875], method=method)
    expect(got, value=values, count=5)


def test_infinities_zeros_and_empty_lanes(ppipe):
    x = [[-INF, 1], [1, INF], [INF, INF], [-INF, INF], [-0.0, -0.0], [NAN, NAN], [NAN, INF]]
    got = one(ppipe, {"x": x}, op="median", axis=1)
    expect(got, value=[-INF, INF, INF, NAN, 0, NAN, INF], count=[2, 2, 2, 2, 2, 0, 1])
    assert not np.signbit(got["value"][4])


def test_ties_go_to_the_lowest_index_and_short_lanes_are_padded(ppipe):
    x = np.array([[3, 7, 7, 3], [9, 0, 0, 0]], "i2")
    top = {"op": "top", "input": "x", "k": 3, "axis": 1, "where": "x > 0"}
    stages = {"most": top, "least": {**top, "sense": "min"}, "later": {"op": "sum", "input": "least"}}
    got = verify(ppipe, stages, x=x)
    expect(got["most"], values=[[7, 7, 3], [9, -32768, -32768]], indices=[[1, 2, 0], [0, -1, -1]])
    expect(got["least"], values=[[3, 3, 7], [9, -32768, -32768]], indices=[[0, 3, 1], [0, -1, -1]])
    expect(got["later"], value=22, count=4)


def test_results_feed_later_stages(ppipe):
    stages = {
        "centre": {"op": "median", "input": "x"},
        "mad": {"op": "median", "input": "abs(x - centre)"},
        "common": {"op": "median", "input": "x", "axis": 1},
        "flat": saved("x - common"),
        "ends": {"op": "quantile", "input": "x", "q": [0.05, 0.95], "axis": 1},
        "width": {"op": "top", "input": "ends[:, 1] - ends[:, 0]", "k": 2},
        "rows": {"op": "take", "input": "x", "at": "width.indices"},
    }
    verify(ppipe, stages, "--batch", "4K", x=small(50, 50))


def awkward(kind, dtype, count):
    rng = np.random.default_rng(count)
    noise = rng.normal(0, 1000, count).astype(dtype)
    near_one = np.ones(count, dtype).view(f"u{noise.itemsize}") + rng.integers(0, 5000, count, "u2")
    return {
        "noise": lambda: noise,
        "ascending": lambda: np.sort(noise),
        "descending": lambda: np.sort(noise)[::-1],
        "constant": lambda: np.full(count, 7, dtype),
        "ties": lambda: np.where(rng.random(count) < 0.7, noise.dtype.type(0), noise),
        "two values": lambda: (np.arange(count) % 2 * 1000).astype(dtype),
        "last bits": lambda: near_one.view(dtype),
    }[kind]()


@pytest.mark.parametrize("dtype", ["i2", "f4", "f8"])
@pytest.mark.parametrize(
    "kind", ["noise", "ascending", "descending", "constant", "ties", "two values", "last bits"]
)
def test_stages_share_two_passes_on_any_data(ppipe, kind, dtype):
    x = awkward(kind, dtype, 400_000)
    stages = {
        "q": {"op": "quantile", "input": "x", "q": LEVELS},
        "m": {"op": "median", "input": "x"},
        "t": {"op": "top", "input": "x", "k": 12_000},
    }
    got = ppipe.run({"inputs": ppipe.write_data({"x": x}), "stages": stages}, *TIGHT)
    expect(got["q"], value=np.quantile(x.astype("f8"), LEVELS), count=x.size)
    expect(got["m"], value=np.median(x.astype("f8")))
    order = np.argsort(-x, kind="stable")[:12_000]
    expect(got["t"], values=x[order], indices=order)
    assert got.timings["passes"] <= (1 if dtype == "i2" else 2)
    assert got.timings["bytes_decoded"] == got.timings["passes"] * x.nbytes


def most_passes(ppipe, *words):
    said = ppipe.call("check", "job.yaml", "-o", "out.h5", *words).stdout
    return int(said.split("passes: ")[1].split()[0])


@pytest.mark.threads
@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_groups_that_do_not_fit_take_no_more_passes_than_check_says(ppipe, dtype):
    rng = np.random.default_rng(dtype.num)
    x = random_array(rng, dtype, (150_000, 2), spread=100 if dtype.itemsize == 1 else 30_000)
    ids = (rng.random(len(x)) ** 3 * 50).astype("u1")
    job = config(ppipe, {"x": x, "ids": ids}, op="quantile", q=LEVELS, method="lower", axis=0, by="ids")
    words = ["--memory", "4M", "--threads", 3]
    got = ppipe.run(job, *words)
    lanes = [[lane[lane == lane].astype("f8") for lane in x[ids == k].T] for k in range(50)]
    expect(got["s"], value=[[np.quantile(lane, LEVELS, method="lower") for lane in pair] for pair in lanes])
    assert got.timings["passes"] <= most_passes(ppipe, *words)


@pytest.mark.parametrize("shape", [(700, 30, 100), (40_000, 7, 9)], ids=str)
def test_each_cell_of_a_file_that_is_chunked_by_time_step(ppipe, shape):
    x = np.random.default_rng(0).normal(285, 10, shape).astype("f4")
    inputs = ppipe.write_data({"x": x}, chunks=(1 + shape[0] // 1000, *shape[1:]))
    stages = {"s": {"op": "quantile", "input": "x", "q": 0.9, "axis": 0}}
    got = ppipe.run({"inputs": inputs, "stages": stages}, "--memory", "8M", "--threads", 2)
    expect(got["s"], value=np.quantile(x.astype("f8"), 0.9, axis=0))
    assert got.timings["passes"] <= (1 if shape[0] == 700 else most_passes(ppipe, "--memory", "8M"))


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "i8"])
@pytest.mark.parametrize(("shape", "axis"), [((3, 20_000), 1), ((20_000, 3), 0), ((2, 300, 70), 1)], ids=str)
def test_whole_lanes_take_one_pass(ppipe, dtype, shape, axis):
    stages = {
        "few": {"op": "quantile", "input": "x", "q": LEVELS, "axis": axis, "where": "x != 5"},
        "grouped": {"op": "median", "input": "x", "axis": axis, "by": {"value": "x % 3", "edges": [0, 1, 2]}},
    }
    x = random_array(np.random.default_rng(axis), dtype, shape)
    assert verify(ppipe, stages, x=x).timings["passes"] == 1


def test_other_reductions_share_the_read_of_whole_lanes(ppipe):
    stages = {
        "mean": {"op": "mean", "input": "x * 0.5", "axis": 0},
        "cells": {"op": "quantile", "input": "x", "q": 0.9, "axis": 0},
        "yearly": {
            "op": "median",
            "input": "x",
            "axis": 0,
            "by": {"value": "index(x, 0)", "edges": [0, 9, 50]},
        },
        "all": {"op": "median", "input": "x"},
        "best": {"op": "top", "input": "x", "k": 3, "axis": [1, 2]},
        "bins": {"op": "histogram", "input": "x", "bins": 5, "range": [-9, 9]},
    }
    x = small(50, 7, 30)
    assert verify(ppipe, stages, "--batch", "4K", x=x).timings["bytes_decoded"] == x.nbytes


@pytest.mark.parametrize("dtype", ["u2", "f4", "f8"])
def test_any_amount_fits_in_48m(cpu, dtype):
    with h5py.File(cpu.folder / "data.h5", "w") as file:
        file.create_dataset("x", (2**44,), dtype)
    inputs = {"x": {"file": "data.h5", "dataset": "x"}}
    cpu.write_config({"inputs": inputs, "stages": {"s": {"op": "quantile", "input": "x", "q": LEVELS}}})
    assert most_passes(cpu, "--memory", "48M") <= {"u2": 1, "f4": 2, "f8": 7}[dtype]


def hard_job(ppipe):
    x = awkward("noise", "f8", 600_000).reshape(-1, 100)
    stages = {
        "all": {"op": "quantile", "input": "x", "q": LEVELS},
        "narrow": {"op": "median", "input": "floor(x) % 2 + x * 1e-14", "by": "index(x, 0) % 3"},
        "cells": {"op": "median", "input": "x", "axis": 0},
        "best": {"op": "top", "input": "floor(x)", "k": 500, "by": "index(x, 0) % 3"},
    }
    return {"inputs": ppipe.write_data({"x": x}), "stages": stages}


def test_ranks_agree(ppipe, mpi):
    job = hard_job(ppipe)
    expected = ppipe.only("cpu").run(job)
    got = ppipe.on_ranks(3).run(job, "--memory", "32M", "--batch", "64K", "--threads", 1)
    assert_same_bits(got, expected)
    assert got.timings["passes"] > expected.timings["passes"]


def test_a_run_resumes_again_and_again(cpu):
    job = hard_job(cpu)
    expected = cpu.run(job)
    (cpu.folder / "out.h5").unlink()
    cpu.write_config({**job, "run": {"memory": "32M"}})
    for _ in range(4):
        interrupt(cpu)
    finish(cpu, expected, 1)


def test_a_list_of_levels_labels_its_axis(cpu):
    stages = {
        "s": {"op": "quantile", "input": "x", "q": [0.75, 0.25], "axis": 1},
        "again": {"op": "quantile", "input": "s", "q": [0], "axis": 0},
        "mixed": {"op": "sum", "input": "s * s.quantile", "axis": "quantile"},
    }
    got = cpu.run({"inputs": cpu.write_data({"x": np.arange(15).reshape(3, 5)}), "stages": stages})
    expect(got["mixed"], value=[2.5, 7.5, 12.5])
    with h5py.File(cpu.folder / "out.h5") as file:
        scales = [file["results/s/value"].dims[1][0], *(dim[0] for dim in file["results/again/value"].dims)]
        assert [(scale.name.split("/")[-1], list(scale)) for scale in scales] == [
            ("quantile", [0.75, 0.25]),
            ("quantile", [0.75, 0.25]),
            ("quantile_", [0]),
        ]


@pytest.mark.parametrize(
    ("stage", "table"),
    [
        ({"op": "quantile", "q": [0.1, 1]}, ["quantile value", "0.1 0.5", "1 5"]),
        ({"op": "median", "by": {"value": "x // 3", "name": "third"}}, ["third value", "0 1", "1 4"]),
        ({"op": "quantile", "q": [0, 1], "axis": 1}, ["axis 0 quantile 0 quantile 1", "0 0 2", "1 3 5"]),
        ({"op": "top", "k": 12, "where": "x > 3"}, ["1 5 at 5", "2 4 at 4", "3 none", "and 2 more"]),
        ({"op": "top", "k": 2, "axis": 1}, ["axis 0 place 1 place 2", "1 5 at 2 4 at 1"]),
    ],
    ids=str,
)
def test_show_prints_a_table(cpu, stage, table):
    cpu.stage(np.arange(6).reshape(2, 3), **stage)
    lines = [" ".join(line.split()) for line in cpu.call("show", "out.h5").stdout.splitlines()]
    assert [line for line in lines if line in table] == table, lines


@pytest.mark.parametrize(
    ("stage", "code", "words"),
    [
        ({"op": "quantile", "q": 90}, 2, "for that percentile, write 0.9"),
        ({"op": "quantile", "q": [0.5, -1]}, 2, "must be from 0 to 1"),
        ({"op": "quantile", "q": []}, 2, "has no value"),
        ({"op": "quantile"}, 2, '"q"'),
        ({"op": "top", "k": 0}, 2, "1 or more"),
        ({"op": "top", "k": 2**62}, 5, "memory"),
        ({"op": "top", "k": 2**62, "axis": 1}, 5, "memory"),
    ],
    ids=str,
)
def test_mistakes(cpu, stage, code, words):
    assert words in cpu.fail(config(cpu, {"x": small(5, 3)}, **stage), code)
