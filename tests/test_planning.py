"""Passes, shared reads and memory."""

import os
import subprocess

import h5py
import numpy as np
import pytest

RNG = np.random.default_rng(0)
ARRAYS = {
    "a": RNG.random(5000),
    "b": RNG.random(3000),
    "p": RNG.random((4000, 3)),
    "cube": RNG.random((50, 8, 9)),
    "dark": RNG.random((8, 9)),
}
TOP = {"op": "max", "input": "a"}


@pytest.mark.parametrize(
    ("stages", "passes", "reads"),
    [
        (
            {
                "f": {"op": "filter-count", "input": "a", "where": "a > 0.5"},
                "r": {"op": "prefix-max", "input": "f"},
                "m": {"op": "min", "input": "r - a"},
            },
            1,
            "a",
        ),
        ({"m": TOP, "h": {"op": "histogram", "input": "a", "range": [0, "m"]}}, 2, "a a"),
        ({"h": {"op": "histogram", "input": "a"}, "g": {"op": "histogram", "input": "b"}}, 2, "a a b b"),
        (
            {
                "m": TOP,
                "n": {"op": "max", "input": "b"},
                "c": {"op": "filter-count", "input": "b", "where": "b > m / 2"},
            },
            2,
            "a b",
        ),
        (
            {
                "s": {"op": "skyline", "input": "p"},
                "m": {"op": "max", "input": "p"},
                "h": {"op": "sum", "input": "p[:, 0] * p[:, 2]"},
            },
            1,
            "p",
        ),
        (
            {"m": {"op": "max", "input": "cube - dark", "axis": 0}, "n": {"op": "mean", "input": "m + dark"}},
            1,
            "cube dark",
        ),
        (
            {
                "r": {"op": "prefix-max", "input": "a", "save": "none"},
                "m": {"op": "mean", "input": "r"},
                "c": {"op": "filter-count", "input": "r", "where": "r > m"},
            },
            2,
            "a a",
        ),
    ],
    ids=["chained", "range", "automatic", "put_off", "columns", "broadcast", "scan_again"],
)
def test_fewest_passes_and_reads(ppipe, stages, passes, reads):
    results = ppipe.verify(ARRAYS, stages, "--batch", "8K")
    assert results.timings["passes"] == passes
    assert results.timings["bytes_read"] == sum(ARRAYS[name].nbytes for name in reads.split())
    assert f"passes: {passes}\n" in ppipe.call("check", "job.yaml").stdout


def test_two_inputs_on_one_dataset_share_its_read(ppipe):
    ppipe.write_data({"p": ARRAYS["p"]})
    inputs = {name: {"file": "data.h5", "dataset": "p", "slice": f":, {k}"} for k, name in enumerate("xyz")}
    results = ppipe.run(
        {"inputs": inputs, "stages": {"s": {"op": "max", "input": "x + y"}, "t": {"op": "min", "input": "z"}}}
    )
    assert results["s"]["value"] == ARRAYS["p"][:, :2].sum(1).max()
    assert results.timings["bytes_read"] == ARRAYS["p"].nbytes


def test_take_reads_only_where_it_must(ppipe):
    x = np.arange(2_000_000)
    results = ppipe.verify(
        {"x": x, "at": np.array([[5, -1], [1_999_999, 5]])}, {"s": {"op": "take", "input": "x", "at": "at"}}
    )
    assert results.timings["bytes_read"] < x.nbytes / 10


def test_an_operand_too_large_to_hold_is_read_again(ppipe):
    rng = np.random.default_rng(1)
    x, y = rng.random((3, 200_000)), rng.random(200_000)
    config = {
        "inputs": ppipe.write_data({"x": x, "y": y}, compression="gzip"),
        "stages": {"s": {"op": "max", "input": "x - y", "axis": 1}},
    }
    assert np.array_equal(ppipe.run(config, "--memory", "2M")["s"]["index"], (x - y).argmax(1))


@pytest.mark.parametrize(("threads", "batch"), [(4, 32), (16, 16), (40, 8)])
def test_many_threads_keep_large_frames_whole(cpu, threads, batch):
    with h5py.File(cpu.folder / "data.h5", "w") as file:
        file.create_dataset("u", (256, 2048, 2048), "u2", chunks=(1, 2048, 2048), compression="gzip")
        file.create_dataset("gain", (2048, 2048), "f4")
    inputs = {name: {"file": "data.h5", "dataset": name} for name in ("u", "gain")}
    stage = {"op": "mean", "input": "u * gain", "axis": [1, 2], "by": "index(u, 2) // 3"}
    cpu.write_config({"inputs": inputs, "stages": {"s": stage}, "output": "out.h5"})
    plan = cpu.call("check", "job.yaml", "--device", "cpu", "--threads", threads, "--memory", "8G").stdout
    assert f"in batches of {batch}.0 MiB, on {threads} threads" in plan


def test_a_job_that_cannot_fit_says_what_it_needs(ppipe):
    with h5py.File(ppipe.folder / "data.h5", "w") as file:
        file.create_dataset("x", (10**6, 10**9), "f4", chunks=(1, 10**6))
    config = {
        "inputs": {"x": {"file": "data.h5", "dataset": "x"}},
        "stages": {"s": {"op": "max", "input": "x", "axis": 0}},
    }
    message = ppipe.fail(config, 5, "--memory", "1G")
    assert "needs 11.2 GiB of memory or more" in message and "`memory` is 1.0 GiB" in message
    assert ppipe.call("check", "job.yaml", "--memory", "1G").returncode == 5


@pytest.mark.big
@pytest.mark.limits
def test_memory_does_not_grow_with_the_input(ppipe):
    with h5py.File(ppipe.folder / "data.h5", "w") as file:
        file.create_dataset("x", (2**28,), "f4")[-1] = 1
    stages = {"m": {"op": "max", "input": "x"}, "r": {"op": "prefix-max", "input": "x", "save": "records"}}
    ppipe.write_config(
        {"inputs": {"x": {"file": "data.h5", "dataset": "x"}}, "stages": stages, "output": "out.h5"}
    )
    # Through a shell, since a child of this process would inherit its peak.
    script = '"$@" & while grep VmHWM /proc/$!/status; do sleep 0.02; done 2>/dev/null; wait $!'
    command = [*ppipe.backends[0].command, "run", "job.yaml", "-q", "--device", "cpu", "--memory", "32M"]
    done = subprocess.run(
        ["sh", "-c", script, "sh", *command], cwd=ppipe.folder, capture_output=True, text=True, check=True
    )
    os.unlink(ppipe.folder / "data.h5")
    assert int(done.stdout.split()[-2]) < 64 * 1024
