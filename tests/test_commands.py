"""init, show and verify."""

import json
import os
import pty
import re
import shutil
import subprocess
from pathlib import Path

import h5py
import jobs
import numpy as np
import pytest
import yaml
from harness import ROOT, Results

GOLDEN = ROOT / "tests/golden"
NASTY = 'a\x1b[31m"b\\ $HOME ${X} #: \n\u2028\x9b\x07é'


def succeeds(ppipe, *words, **options):
    done = ppipe.call(*words, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def has_no_escapes(text):
    return not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f]", text)


def run_starter(ppipe, path):
    text = succeeds(ppipe, "init", path)
    (ppipe.folder / "elsewhere").mkdir(exist_ok=True)
    (ppipe.folder / "elsewhere/job.yaml").write_text(text)
    return text, ppipe.run(Path("elsewhere/job.yaml"))


def test_init_on_awkward_names(cpu):
    names = ["1st", "and", "a/x", "b/x", "x_max", "no", NASTY]
    with h5py.File(cpu.folder / "my $data [1].h5", "w") as file:
        for k, name in enumerate(names):
            file[name] = np.arange(10 + k)
        file[NASTY].attrs["units"] = NASTY
        file["table"] = np.ones(3, [("a b", "f4"), ("text", "S3"), ("inner", [("c", "i2", (2,))])])
        file["words"], file["one"] = "text", 7
    text, results = run_starter(cpu, "my $data [1].h5")
    assert has_no_escapes(text) and len(yaml.safe_load(text)["inputs"]) == len(names) + 3
    assert sorted(stage["value"] for name, stage in results.items() if name.endswith("_max")) == [
        1,
        1,
        7,
        *range(9, 16),
    ]


def test_init_takes_the_largest_of_many(cpu):
    cpu.write_data({f"x{k}b": np.arange(k) for k in range(300)})
    text, results = run_starter(cpu, "data.h5")
    assert results["x299b_max"]["value"] == 298 and "left out: 276 smaller" in text


def test_init_on_public_files(cpu, corpus):
    started = 0
    for path in sorted(path for path in corpus.rglob("*") if path.is_file() and h5py.is_hdf5(path)):
        done = cpu.call("init", path, env={"HDF5_PLUGIN_PATH": "/absent"})
        assert done.returncode == 0 or (done.returncode == 3 and "has no dataset" in done.stderr), done.stderr
        if done.returncode == 0:
            cpu.write_config(done.stdout)
            started += "passes" in succeeds(cpu, "check", "job.yaml")
    assert started > 50


@pytest.mark.parametrize("command", ["init", "show", "verify"])
def test_files_of_the_wrong_kind(cpu, command):
    cpu.write_data({"words": np.bytes_("text")})
    (cpu.folder / "notes.txt").write_text("notes")
    for path, words in [
        ("absent.h5", "No such file"),
        ("notes.txt", "not an HDF5 file"),
        ("data.h5", "no dataset of numbers" if command == "init" else "not a ppipe result"),
    ]:
        done = cpu.call(command, path)
        assert (done.returncode, done.stdout) == (3, "") and words in done.stderr
    assert cpu.call(command).returncode == cpu.call(command, "data.h5", "--force").returncode == 2


@pytest.mark.parametrize("command", ["show", "verify"])
def test_a_later_format_is_refused(cpu, command):
    with h5py.File(shutil.copy(GOLDEN / "format1.h5", cpu.folder), "r+") as file:
        file.attrs["ppipe_format"] = 2
    done = cpu.call(command, "format1.h5")
    assert done.returncode == 3 and "result format 2" in done.stderr


def test_show_repeats_the_summary(cpu):
    summary = succeeds(cpu, "run", ROOT / "configs/quickstart.yaml", "-o", "out.h5")
    shown = succeeds(cpu, "show", "out.h5", env={"LC_ALL": "C"})
    assert set(summary.splitlines()) < set(shown.splitlines()) and shown.isascii()
    assert "█" in succeeds(cpu, "show", "out.h5", env={"LC_ALL": "C.UTF-8"})


def drawn(cpu, x, **stage):
    """The plot's rows, from the top."""
    cpu.stage(x, **stage)
    lines = succeeds(cpu, "show", "out.h5", env={"LC_ALL": "C"}).splitlines()
    return [line.split("|")[1].ljust(64) for line in lines if "|" in line]


def test_plots(cpu):
    bars = drawn(cpu, np.repeat([0, 1, 3], [10, 5, 1]), op="histogram", bins=4, range=[0, 4])
    assert [sum(row[column] == "#" for row in bars) for column in (0, 16, 32, 48)] == [10, 5, 0, 1]
    scan = drawn(cpu, np.where(np.arange(10**5) < 50_000, 1, 9), op="prefix-max")
    assert (scan[0].strip(), scan[0][-1], scan[-1][0], "".join(scan[1:-1]).strip()) == (
        "*" * 32,
        "*",
        "*",
        "",
    )
    front = drawn(cpu, np.array([[0, 9], [63, 0], [10, 3], [20, 5]]), op="skyline")
    assert [(k, row.index("*")) for k, row in enumerate(front) if "*" in row] == [(0, 0), (6, 10), (9, 63)]


def marks_in(rows):
    return [(k, at, mark) for k, row in enumerate(rows) for at, mark in enumerate(row) if mark != " "]


def test_plots_of_ranks_and_groups(cpu):
    points = np.array([[0, 9], [63, 0], [10, 3], [20, 5], [20, 5]])
    ranked = drawn(cpu, points, op="skyline", ranks="all")
    assert marks_in(ranked) == [(0, 0, "0"), (4, 20, "1"), (6, 10, "0"), (9, 63, "0")]
    by = ["x[:, 1] > 8", {"value": "x[:, 0]", "edges": [0, 50, 70]}]
    grouped = drawn(cpu, points, op="skyline", ranks=2, by=by)
    assert marks_in(grouped) == [(0, 0, "C"), (4, 20, "a"), (6, 10, "A"), (9, 63, "B")]
    assert "A: 0, 0 to 50; B: 0, 50 to 70; C: 1, 0 to 50; lower case" in succeeds(cpu, "show", "out.h5")
    chain = np.arange(64)[:, None] * [1, 1, 1]
    three = drawn(cpu, chain, op="skyline", ranks="all")
    assert sorted((at, mark) for _, at, mark in marks_in(three)) == sorted(
        [(rank, str(rank // 7)) for rank in range(64)] * 3
    )
    assert "column 1 across, column 2 up; digits: rank // 7" in succeeds(cpu, "show", "out.h5")
    many = drawn(cpu, chain[:, :2], op="skyline", by="x[:, 0]")
    assert "".join(mark for _, mark in sorted(each[1:] for each in marks_in(many)))[23:29] == "XYZ~~~"


@pytest.mark.parametrize(
    "x", [[], [np.nan], [np.inf, -np.inf], [1.7e308, -1.7e308, 1.7e308], [5e-324, 0], [3.0]], ids=str
)
def test_plots_of_odd_data(cpu, x):
    stages = {
        "bins": {"op": "histogram", "input": "x", "weights": "x"},
        "plane": {"op": "histogram", "input": ["x", "x"], "bins": [200, 1]},
        "scan": {"op": "prefix-min", "input": "x"},
        "front": {"op": "skyline", "input": ["x", "-x"]},
    }
    cpu.run({"inputs": cpu.write_data({"x": np.array(x)}), "stages": stages})
    assert "counts per bin" in succeeds(cpu, "show", "out.h5")
    assert list(
        json.loads(succeeds(cpu, "show", "out.h5", "--json"), parse_constant=pytest.fail)["results"]
    ) == list(stages)


def test_json_holds_the_golden_file(cpu):
    shown = json.loads(succeeds(cpu, "show", "--json", GOLDEN / "format1.h5"), parse_constant=pytest.fail)
    stored = Results(GOLDEN / "format1.h5")
    assert (shown["ppipe_format"], shown["timings"]["passes"]) == (1, stored.timings["passes"])
    assert shown["provenance"]["config"] == (GOLDEN / "format1.yaml").read_text()
    for name, stage in stored.items():
        for key, value in stage.items():
            np.testing.assert_array_equal(np.array(shown["results"][name][key], value.dtype), value)
    assert "counts per bin" in succeeds(cpu, "show", GOLDEN / "format1.h5")


def test_json_gives_only_the_shape_of_a_large_array(cpu):
    cpu.stage(np.zeros((1100, 1000), "u1"), op="compute", save="values")
    assert json.loads(succeeds(cpu, "show", "out.h5", "--json"))["results"]["s"]["values"] == {
        "dtype": "uint8",
        "shape": [1100, 1000],
    }


def test_names_from_files_cannot_reach_the_terminal(cpu):
    with h5py.File(cpu.folder / "data.h5", "w") as file:
        file[NASTY] = file["x"] = np.arange(5.0)
        file["x"].attrs["units"] = NASTY
    config = {
        "inputs": {"x": {"file": "data.h5", "dataset": "x"}},
        "stages": {"s": {"op": "max", "input": "x"}},
    }
    cpu.run(config)
    with h5py.File(cpu.folder / "out.h5", "r+") as file:
        file["results"].move("s", NASTY)
    for words in (
        ["show", "out.h5"],
        ["check", "job.yaml"],
        ["verify", "out.h5"],
        ["check", "job.yaml", "--set", "inputs.x.dataset=y"],
    ):
        done = cpu.call(*words)
        assert has_no_escapes(done.stdout + done.stderr) and "\n\u2028" not in done.stdout + done.stderr
    text = succeeds(cpu, "show", "out.h5", "--json")
    assert has_no_escapes(text) and json.loads(text)["results"][NASTY]["units"] == {"value": NASTY}


def test_verify_the_golden_file(ppipe):
    for backend in ppipe.backends:
        moved = ["--set", f"inputs.x.file={GOLDEN}/input.h5", "--device", backend.device]
        shutil.copy(GOLDEN / "format1.h5", ppipe.folder)
        assert "the same, bit for bit" in succeeds(ppipe, "verify", "format1.h5", *moved, backend=backend)
    assert ppipe.names() == ["format1.h5"]


def test_verify_on_ranks(cpu, mpi):
    cpu.run(jobs.every_stage(cpu.folder, 100))
    assert succeeds(cpu.on_ranks(3), "verify", "out.h5", "--batch", "8K").count("the same") == 1


CHANGES = {
    "/results/rising/values[1200, 7] is -1 in the file, and 1200007 now": lambda results: results[
        "rising/values"
    ].__setitem__((1200, 7), -1),
    "/results/top/value is 5 in the file": lambda results: results["top/value"].__setitem__((), 5),
    "/results/top@n_used is 3 in the file": lambda results: results["top"].attrs.__setitem__("n_used", 3),
    "/results/top/index is absent in the file": lambda results: results["top"].__delitem__("index"),
    "/results/top is absent in the file": lambda results: results.__delitem__("top"),
    "/results/top/more is int64 (2,) in the file, and absent now": lambda results: results["top"].__setitem__(
        "more", [1, 2]
    ),
}


@pytest.fixture
def result(cpu):
    stages = {"top": {"op": "max", "input": "x"}, "rising": {"op": "prefix-max", "input": "x"}}
    cpu.run(
        {
            "inputs": cpu.write_data({"x": np.arange(1_300_000, dtype="i4").reshape(-1, 1000)}),
            "stages": stages,
        }
    )
    return cpu.folder / "out.h5"


@pytest.mark.parametrize("message", CHANGES, ids=range(len(CHANGES)))
def test_verify_names_the_first_difference(cpu, result, message):
    with h5py.File(result, "r+") as file:
        CHANGES[message](file["results"])
    before = result.read_bytes()
    done = cpu.call("verify", "out.h5")
    assert done.returncode == 1 and message in done.stderr and "the input" not in done.stderr
    assert result.read_bytes() == before and cpu.names() == ["data.h5", "job.yaml", "out.h5"]


def test_verify_names_an_input_that_changed(cpu, result):
    os.utime(cpu.folder / "data.h5", (1, 1))
    done = cpu.call("verify", result, cwd="/")
    assert done.returncode == 0 and "data.h5 has changed" in done.stderr
    with h5py.File(cpu.folder / "data.h5", "r+") as file:
        file["x"][0, 0] = 2**30
    done = cpu.call("verify", "out.h5", "-q")
    assert (
        done.returncode == 1
        and "data.h5 has changed" in done.stderr
        and "/results/top/value is" in done.stderr
    )
    (cpu.folder / "data.h5").unlink()
    done = cpu.call("verify", "out.h5")
    assert done.returncode == 3 and "data.h5 is gone" in done.stderr


def test_progress_on_a_terminal(cpu):
    cpu.write_config(jobs.endless(cpu.folder))
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [*cpu.backends[0].command, "run", "job.yaml", "-o", "out.h5", "--device", "cpu"],
        cwd=cpu.folder,
        stderr=theirs,
    ) as process:
        os.close(theirs)
        seen = b""
        while b"left" not in seen:
            seen += os.read(ours, 200)
        process.terminate()
    os.close(ours)
    assert re.match(rb"\r\[ +\] .* of 64.0 TiB, [\d.]+ GB/s, .* left", seen)
