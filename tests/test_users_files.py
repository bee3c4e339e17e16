"""A run never loses a file of the user's, and says what is true of the ones that it reads."""

import os
import re

import h5py
import jobs
import numpy as np
import pytest
from processes import wait_for_start

RUN = ["run", "job.yaml", "--device", "cpu"]
MAX = {"s": {"op": "max", "input": "x"}}


@pytest.fixture
def config(cpu):
    return {"inputs": cpu.write_data({"x": np.arange(10)}), "stages": MAX}


@pytest.mark.parametrize("contents", [b"the state of a long simulation", b"1", b""])
def test_a_file_with_the_name_of_the_checkpoint(cpu, config, contents):
    own = cpu.folder / "out.h5.checkpoint"
    own.write_bytes(contents)
    assert "out.h5.checkpoint exists and is not a ppipe checkpoint" in cpu.fail(config, 4)
    assert cpu.call("check", "job.yaml", "-o", "out.h5").returncode == 4
    assert own.read_bytes() == contents
    cpu.run(config, "--force")
    assert not contents or own.read_bytes() == contents  # the run needed no checkpoint


def test_a_folder_with_that_name(cpu, config):
    (cpu.folder / "out.h5.checkpoint").mkdir()
    assert "it is a folder" in cpu.fail(config, 4)
    cpu.run(config, "--force")
    assert (cpu.folder / "out.h5.checkpoint").is_dir()


@pytest.mark.parametrize("force", [[], ["--force"]], ids=["plain", "force"])
def test_such_a_file_that_appears_during_the_run(cpu, force):
    cpu.write_config(jobs.endless(cpu.folder))
    process = cpu.start("--threads", 1, *force)
    wait_for_start(process, cpu.folder)
    own = cpu.folder / "out.h5.checkpoint"
    own.write_text("mine")
    process.terminate()
    said = process.communicate()[1]
    assert (process.returncode, own.read_bytes() == b"mine") == ((75, False) if force else (4, True)), said


@pytest.mark.parametrize(
    "path",
    [
        "new/../data.h5",
        "a/b/../../data.h5",
        "a/./b//.././../data.h5",
        "a/../link/../data.h5",
        "a/../alias.h5",
    ],
)
def test_an_input_behind_folders_that_are_yet_to_be_made(cpu, config, path):
    (cpu.folder / "old").mkdir()
    (cpu.folder / "link").symlink_to("old")
    (cpu.folder / "alias.h5").symlink_to("data.h5")
    before = (cpu.folder / "data.h5").read_bytes()
    assert "is an input" in cpu.fail(config, 4, "-o", path, "--force")
    assert (cpu.folder / "data.h5").read_bytes() == before


def test_other_files_behind_such_folders(cpu, config):
    (cpu.folder / "notes.txt").write_text("notes")
    assert "--force" in cpu.fail(config, 4, "-o", "new/../notes.txt")
    assert "is the config" in cpu.fail(config, 4, "-o", "new/../job.yaml", "--force")
    assert (
        cpu.call(*RUN, "-o", "new/../out.h5").returncode == cpu.call("show", "new/../out.h5").returncode == 0
    )


@pytest.mark.parametrize("name", ["first.h5", "middle.h5", "data.h5"])
def test_a_file_in_a_chain_of_external_links(cpu, config, name):
    for source, target in ("first.h5", "middle.h5"), ("middle.h5", "data.h5"):
        with h5py.File(cpu.folder / source, "w") as file:
            file["x"] = h5py.ExternalLink(target, "x")
    config["inputs"]["x"]["file"] = "first.h5"
    assert "is an input" in cpu.fail(config, 4, "-o", name, "--force")


def test_a_glob_tells_checkpoints_by_their_contents(cpu):
    cpu.write_config(jobs.endless(cpu.folder))
    process = cpu.start("--threads", 1)
    wait_for_start(process, cpu.folder)
    process.terminate()
    process.communicate()
    (cpu.folder / "out.h5.checkpoint").rename(cpu.folder / "own.h5.checkpoint")
    cpu.write_data({"x": np.arange(3)}, "one.h5")
    cpu.write_data({"x": np.arange(9)}, "old.h5.checkpoint")
    config = {"inputs": {"x": {"file": "o[lnw]*", "dataset": "x"}}, "stages": MAX}
    assert "old.h5.checkpoint is an input" in cpu.fail(config, 4, "-o", "old.h5", "--force")
    for output in "new.h5", "own.h5":
        done = cpu.call(*RUN, "-o", output)
        assert done.returncode == 0 and "all 12" in done.stdout, done.stderr


def test_verify_notes_new_matches_of_a_glob(cpu):
    for k in range(2):
        cpu.write_data({"x": np.arange(5 + k)}, f"run_{k}.h5")
    cpu.run({"inputs": {"x": {"file": "*.h5", "dataset": "x"}}, "stages": MAX})
    assert cpu.call("verify", "out.h5", "--device", "cpu").stderr == ""
    for k in range(2, 15):
        cpu.write_data({"x": np.arange(5 + k)}, f"run_{k}.h5")
    done = cpu.call("verify", cpu.folder / "out.h5", "--device", "cpu", cwd="/")
    assert done.returncode == 0 and "the same" in done.stdout and done.stderr.count("\n") == 1
    assert "run_2.h5" in done.stderr and "and 3 more" in done.stderr and "run_1.h5" not in done.stderr


def test_verify_with_names_in_latin_1(cpu):
    folder = cpu.folder / os.fsdecode(b"donn\xe9es $1")
    folder.mkdir()
    for k, name in enumerate([b"\xe9t\xe9.h5", b"\xe8t\xe8.h5"]):
        with h5py.File(folder / os.fsdecode(name), "w") as file:
            file[b"temp\xe9rature"] = np.arange(5 + k)
    (folder / "job.yaml").write_text(
        'inputs: {x: {file: "?t?.h5", dataset: a}}\nstages: {s: {op: sum, input: x}}'
    )
    dataset = os.fsdecode(b"inputs.x.dataset=temp\xe9rature")
    done = cpu.call("run", folder / "job.yaml", "--set", dataset, "-o", folder / "out.h5")
    assert done.returncode == 0 and "25" in done.stdout, done.stderr
    done = cpu.call("verify", folder / "out.h5", "--device", "cpu")
    assert (done.returncode, done.stderr) == (0, "") and "the same" in done.stdout
    os.utime(folder / os.fsdecode(b"\xe8t\xe8.h5"), (1, 1))
    assert cpu.call("verify", folder / "out.h5").stderr.count("has changed") == 1


@pytest.mark.parametrize(
    "stage",
    [
        {"op": "histogram", "input": "x", "bins": 2**18},
        {"op": "histogram", "input": "x", "bins": 2**18, "spacing": "log", "weights": "x"},
        {"op": "histogram", "input": ["x", "x"], "bins": [512, 512]},
        {"op": "prefix-max", "input": "x"},
    ],
    ids=["linear", "log", "2-D", "coordinate"],
)
def test_check_gives_the_size_of_the_result(cpu, stage):
    inputs = cpu.write_data({"x": np.arange(1, 2**18, dtype="f4")})
    with h5py.File(cpu.folder / "data.h5", "r+") as file:
        file["time"] = np.arange(1.0, 2**18)
        file["time"].make_scale("time")
        file["x"].dims[0].attach_scale(file["time"])
    cpu.run({"inputs": inputs, "stages": {"s": stage}})
    told = float(re.search(r"output: ([\d.]+) MiB", cpu.call("check", "job.yaml").stdout)[1])
    assert told * 2**20 == pytest.approx((cpu.folder / "out.h5").stat().st_size, rel=0.1)


# In the size of the heap's first object. libhdf5 1.10 loops for ever on the first, and crashes on the second.
@pytest.mark.limits
@pytest.mark.parametrize(("byte", "bit"), [(24, 3), (27, 4)], ids=["loop", "crash"])
def test_a_flipped_bit_in_the_heap_of_units(cpu, config, byte, bit):
    path = cpu.folder / "data.h5"
    with h5py.File(path, "r+") as file:
        file["x"].attrs["units"] = "kelvin"
    data = bytearray(path.read_bytes())
    data[data.index(b"GCOL") + byte] ^= 1 << bit
    path.write_bytes(data)
    assert "data.h5" in cpu.fail(config, 3)


@pytest.mark.limits
def test_a_calendar_that_cannot_be_read_is_not_taken_for_none(cpu, config):
    path = cpu.folder / "data.h5"
    with h5py.File(path, "r+") as file:
        file["x"].attrs.update({"units": np.bytes_("days since 2000-01-01"), "calendar": "noleap"})
    path.write_bytes(path.read_bytes().replace(b"GCOL", b"GCOX"))
    assert "damaged attribute calendar" in cpu.fail(config, 3)
