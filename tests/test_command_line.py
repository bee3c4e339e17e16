"""The commands, the result file, and what a failure leaves behind."""

import os
import resource

import h5py
import numpy as np
import pytest
from harness import ROOT, Results, assert_same_bits

STAGES = {
    "loud": {"op": "filter-count", "input": "x", "where": "x > 5", "save": "values"},
    "rising": {"op": "prefix-max", "input": "x"},
    "bins": {"op": "histogram", "input": "loud"},
    "front": {"op": "skyline", "input": ["x", "x % 7"]},
}


@pytest.fixture
def config(ppipe):
    return {"inputs": ppipe.write_data({"x": np.arange(40_000)}), "stages": STAGES}


def test_help_and_version(ppipe):
    assert "ppipe run CONFIG" in ppipe.call("--help").stdout
    assert "--set PATH=VALUE" in ppipe.call("check", "--help").stdout
    assert "spacing" in ppipe.call("help", "histogram").stdout
    version = ppipe.call("--version").stdout
    assert version.startswith("ppipe 0.") and "HDF5: " in version and "decoders: " in version


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([], "usage"),
        (["rnu"], 'did you mean "run"'),
        (["run"], "needs a config"),
        (["run", "absent.yaml"], "No such file"),
        (["run", "job.yaml"], "no result file"),
        (["run", "job.yaml", "--thread", "2"], '"--threads"'),
        (["run", "job.yaml", "-o"], "needs a value"),
        (["run", "job.yaml", "--threads", "0"], "from 1"),
        (["run", "job.yaml", "--device", "tpu"], "auto, cpu, gpu"),
        (["run", "data.h5"], "not a config"),
    ],
)
def test_bad_command_lines(ppipe, config, words, said):
    ppipe.write_config(config)
    done = ppipe.call(*words)
    assert done.returncode == 2 and said in done.stderr, done.stderr


def test_the_result_file(ppipe, config):
    results = ppipe.run(config, "--threads", 3)
    with h5py.File(ppipe.folder / "out.h5") as file:
        assert dict(file.attrs) == {"ppipe_format": 1, "default": "results"}
        assert file["results"].attrs["NX_class"] == "NXentry"
        assert {name: group.attrs["op"] for name, group in file["results"].items()} == {
            name: stage["op"] for name, stage in STAGES.items()
        }
        files, status = file["provenance/inputs/x"], os.stat(ppipe.folder / "data.h5")
        assert (files["path"].asstr()[0], files["size"][0], files["mtime_ns"][0]) == (
            str(ppipe.folder / "data.h5"),
            status.st_size,
            status.st_mtime_ns,
        )
    timings, provenance = results.timings, results.provenance
    assert set(timings) == {
        "wall",
        "startup",
        "stream",
        "read",
        "decode",
        "upload",
        "compute",
        "download",
        "write",
        "passes",
        "bytes_read",
        "bytes_decoded",
    }
    assert (
        timings["wall"] >= timings["startup"] + timings["stream"]
        and min(timings["read"], timings["compute"], timings["write"]) > 0
    )
    assert (timings["upload"] > 0) == (timings["download"] > 0) == (provenance["device"] != "cpu")
    assert list(results.stage_seconds) == list(STAGES) and min(results.stage_seconds.values()) > 0
    assert provenance["config"] == (ppipe.folder / "job.yaml").read_text()
    assert provenance["command"].startswith("ppipe run job.yaml -o out.h5")
    assert (provenance["ranks"], provenance["threads"], provenance["resumed"]) == (1, 3, 0)


def test_the_golden_file_of_format_1(ppipe):
    assert_same_bits(ppipe.run(ROOT / "tests/golden/format1.yaml"), Results(ROOT / "tests/golden/format1.h5"))


def test_the_summary_and_quiet(ppipe, config):
    ppipe.write_config(config)
    done = ppipe.call("run", "job.yaml", "-o", "out.h5", "--device", "cpu")
    assert "count 39,994" in done.stdout and "2 passes" in done.stdout and done.stderr == ""
    done = ppipe.call("run", "job.yaml", "-o", "out.h5", "-q")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_check_writes_nothing_and_needs_no_gpu(ppipe, config):
    ppipe.write_config(config)
    done = ppipe.call(
        "check", "job.yaml", "-o", "new/out.h5", "--device", "gpu", env={"CUDA_VISIBLE_DEVICES": ""}
    )
    assert done.returncode == 0 and all(
        word in done.stdout for word in ["int64 (40000,)", "passes: 2", "memory: ", "output: "]
    )
    assert sorted(path.name for path in ppipe.folder.iterdir()) == ["data.h5", "job.yaml"]


def test_without_a_gpu(ppipe, config):
    ppipe.write_config(config)
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    done = ppipe.call("run", "job.yaml", "-o", "out.h5", "--device", "gpu", env=hidden)
    assert done.returncode == 5 and "no usable GPU" in done.stderr and not (ppipe.folder / "out.h5").exists()
    done = ppipe.call("run", "job.yaml", "-o", "out.h5", env=hidden)
    assert done.returncode == 0 and "running on the CPU" in done.stderr
    assert "GPU" in ppipe.fail(config, 5, "--device", "gpu:99")


def test_what_may_be_overwritten(ppipe, config):
    cpu = ppipe.only("cpu")
    (cpu.folder / "out.h5").write_text("notes")
    assert "--force" in cpu.fail(config, 4)
    assert (cpu.folder / "out.h5").read_text() == "notes"
    cpu.run(config, "--force")
    cpu.run(config)
    (cpu.folder / "link.h5").symlink_to("data.h5")
    for path, words in [
        ("data.h5", "is an input"),
        ("link.h5", "is an input"),
        ("job.yaml", "is the config"),
        (".", "a folder"),
        ("/dev/null", "not a regular file"),
        ("job.yaml/x.h5", "Not a directory"),
    ]:
        assert words in cpu.fail(config, 4, "--force", "-o", path)


@pytest.mark.limits
@pytest.mark.parametrize("saves", [True, False], ids=["saved", "in_memory"])
def test_a_full_disk_leaves_the_earlier_result(ppipe, config, saves):
    if not saves:
        config["stages"] = {"bins": {"op": "histogram", "input": "x", "bins": 40_000}}
    ppipe.run(config)
    earlier = (ppipe.folder / "out.h5").read_bytes()
    for room in [0, 1500, 100_000, 400_000, len(earlier) - 9000]:
        message = ppipe.fail(
            config, 4, preexec_fn=lambda room=room: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        )
        assert "out.h5: cannot write the result: File too large" in message
        assert (ppipe.folder / "out.h5").read_bytes() == earlier


@pytest.mark.threads
def test_a_device_that_fails_at_any_call(ppipe, config):
    failing = ppipe.only("test-device")
    if not failing.backends:
        pytest.skip("needs the test device")
    failing.run(config)
    earlier = (ppipe.folder / "out.h5").read_bytes()
    for call in [*range(1, 60, 2), *range(60, 900, 53)]:
        assert "failed on purpose" in failing.fail(
            config, 5, "--batch", "16K", "--threads", 3, env={"PPIPE_TEST_FAIL_AT": str(call)}
        )
    assert (ppipe.folder / "out.h5").read_bytes() == earlier


def test_a_small_device(ppipe, config):
    small = ppipe.only("test-device")
    if not small.backends:
        pytest.skip("needs the test device")
    config["stages"] = {"rising": STAGES["rising"]}
    assert small.run(config, env={"PPIPE_TEST_DEVICE_BYTES": "100000"})["rising"]["values"][-1] == 39_999
    assert "on the GPU" in small.fail(config, 5, env={"PPIPE_TEST_DEVICE_BYTES": "1000"})
