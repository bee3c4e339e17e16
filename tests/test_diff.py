"""ppipe diff, and configs from standard input."""

import shutil

import h5py
import numpy as np
import pytest
import yaml
from harness import ROOT, Results

GOLDEN = ROOT / "tests/golden"
COPY = {"s": {"op": "compute", "input": "x", "save": "values"}}


def make(cpu, name, x, stages=COPY, *words):
    cpu.run({"inputs": cpu.write_data({"x": np.asarray(x)}), "stages": stages}, *words)
    (cpu.folder / "out.h5").rename(cpu.folder / name)


def diff(cpu, code, *words, files=("a.h5", "b.h5")):
    done = cpu.call("diff", *files, *words)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout if code < 2 else done.stderr


def test_how_a_job_ran_is_no_difference(cpu):
    x = [1.5, np.nan, np.inf]
    make(cpu, "a.h5", x)
    make(cpu, "b.h5", x, {"s": {**COPY["s"], "compress": "gzip"}}, "--threads", 1)
    with h5py.File(cpu.folder / "b.h5", "r+") as file:
        file["results/s"].attrs["remark"] = "mine"
    assert diff(cpu, 0).splitlines() == [
        "the results are the same, bit for bit",
        "the configs differ:",
        "    stages.s.compress is absent in a.h5, and gzip in b.h5",
    ]
    assert diff(cpu, 0, "-q") == ""


def test_where_and_by_how_much(cpu):
    a = np.full((1100, 1000), 8, "f4")
    b = a.copy()
    b[0, 3], b[1099, 7], b[1099, 8] = 10, 4, np.nan
    make(cpu, "a.h5", a)
    make(cpu, "b.h5", b)
    assert diff(cpu, 1).splitlines()[:3] == [
        "/results/s/values[0, 3] is 8 in a.h5, and 10 in b.h5",
        "    3 of 1,100,000 elements differ, by up to 4 at [1099, 7] (relative: up to 1); "
        "1 missing in one file alone",
        "/results/s@n_missing is 0 in a.h5, and 1 in b.h5",
    ]
    assert "[1099, 8] is 8 in a.h5, and missing in b.h5" in diff(cpu, 1, "--atol", "1e30")


@pytest.mark.parametrize(
    ("a", "b", "agrees", "differs"),
    [
        ([1.0, np.nan, np.inf], [2.0, np.nan, np.inf], "--rtol=0.5", "--rtol=0.49"),
        ([2.0], [1.0], "--rtol=0.5 --atol=0.5", "--rtol=0.5"),
        ([2**62], [2**62 + 1], "--atol=1", "--atol=0.5"),
        ([0.0], [-0.0], "--atol=0", ""),
        ([1.0], [np.inf], None, "--rtol=9"),
        (np.ones(2, "f4"), np.ones(2), None, "--rtol=9"),
        (np.ones((2, 3)), np.ones((3, 2)), None, "--rtol=9"),
    ],
)
def test_tolerances(cpu, a, b, agrees, differs):
    make(cpu, "a.h5", a)
    make(cpu, "b.h5", b)
    assert "/results/s/values" in diff(cpu, 1, *differs.split())
    assert not agrees or "within the tolerance" in diff(cpu, 0, *agrees.split())


def test_coordinates_and_units_count_whatever_the_tolerance(cpu):
    inputs = {"t": {"file": str(ROOT / "sample_data/tasmax_2019.nc"), "dataset": "tasmax"}}
    cpu.run({"inputs": inputs, "stages": {"s": {"op": "max", "input": "t", "axis": 0}}})
    for message, change in {
        "/results/s/lat[0] is": lambda group: group["lat"].__setitem__(0, 40.25),
        "/results/s/value@units is": lambda group: group["value"].attrs.__setitem__("units", "degC"),
        "/results/s/lon@units is": lambda group: group["lon"].attrs.__delitem__("units"),
        "/results/s/lon is": lambda group: group.__delitem__("lon"),
    }.items():
        shutil.copy(cpu.folder / "out.h5", cpu.folder / "b.h5")
        with h5py.File(cpu.folder / "b.h5", "r+") as file:
            change(file["results/s"])
        for files in ("out.h5", "b.h5"), ("b.h5", "out.h5"):
            assert message in diff(cpu, 1, "--atol=1", files=files)


def test_bins_follow_the_tolerance_and_every_stage_is_listed(cpu):
    stages = {"h": {"op": "histogram", "input": "x", "bins": 2}, "top": {"op": "max", "input": "x"}}
    make(cpu, "a.h5", [0.0, 0.1, 1.0], stages)
    make(cpu, "b.h5", [0.0, 0.1, 1.0 + 1e-12], stages)
    said = diff(cpu, 1)
    assert "h/edges[1]" in said and "top/value is 1 in" in said and "same inputs and stages" in said
    diff(cpu, 0, "--rtol=1e-9")
    make(cpu, "b.h5", [0.0, 0.1, 1.0], {"h": {**stages["h"], "bins": 3}})
    said = diff(cpu, 1)
    assert (
        "/results/top is a group in a.h5, and absent" in said and "stages.h.bins is 2 in a.h5, and 3" in said
    )


def test_a_result_of_the_first_release_equals_a_new_one(cpu):
    cpu.run(GOLDEN / "format1.yaml")
    for files in ("out.h5", GOLDEN / "format1.h5"), (GOLDEN / "format1.h5", "out.h5"):
        assert "inputs.x.file is [" in diff(cpu, 0, files=files)


def test_bad_calls(cpu):
    make(cpu, "a.h5", [1])
    assert "two result files" in diff(cpu, 2, files=["a.h5"])
    assert "--rtol takes a number" in diff(cpu, 2, "--rtol", "-1")
    assert "b.h5: cannot open" in diff(cpu, 3)
    assert "data.h5 is not a ppipe result" in diff(cpu, 3, files=["a.h5", "data.h5"])


def piped(cpu):
    return yaml.safe_dump({"inputs": cpu.write_data({"x": np.arange(5)}), "stages": COPY, "output": "out.h5"})


def test_a_config_from_standard_input(cpu):
    text = piped(cpu)
    assert "passes: 1" in cpu.call("check", "-", input=text).stdout
    assert cpu.call("run", "-q", "-", input=text).returncode == 0
    got = Results(cpu.folder / "out.h5")
    assert got["s"]["values"].tolist() == [0, 1, 2, 3, 4] and got.provenance["config"] == text
    done = cpu.call("run", "-", input="inputs: {}\nstage: {}\n")
    assert done.returncode == 2 and "stdin:2:1" in done.stderr
    with open(cpu.folder / cpu.write_config(text)) as file:
        assert "is the config" in cpu.call("run", "-", "-o", "job.yaml", "--force", stdin=file).stderr


def test_ranks_share_standard_input(cpu, mpi):
    done = cpu.on_ranks(2).call("run", "-", "--device", "cpu", input=piped(cpu))
    assert done.returncode == 0, done.stderr
    assert Results(cpu.folder / "out.h5").provenance["ranks"] == 2
