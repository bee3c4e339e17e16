"""Files that are being written, that change during a run, or that are newer than libhdf5."""

import contextlib
import fcntl
import os
import re
import select
import shutil
import subprocess
import sys
import termios

import h5py
import numpy as np
import pytest
from reading import COPY, assert_both_readers_give, job, notes_of, values

WRITER = """
import sys, h5py, numpy
with h5py.File("live.h5", "w", libver=(sys.argv[1], "v110"), locking=True) as file:
    x = file.create_dataset("x", (0, 2), "i4", maxshape=(None, 2), chunks=(3, 2), compression="gzip")
    time = file.create_dataset("time", (0,), "i4", maxshape=(None,))
    time.make_scale()
    x.dims[0].attach_scale(time)
    if sys.argv[2] == "swmr":
        file.swmr_mode = True
    for line in sys.stdin:
        rows = int(line)
        time.resize(rows, 0), x.resize(rows, 0)
        time[:], x[:] = numpy.arange(rows), numpy.arange(2 * rows).reshape(rows, 2)
        file.flush()
        print(flush=True)
"""


def rows(count):
    return np.arange(2 * count, dtype="i4").reshape(count, 2)


@contextlib.contextmanager
def writer(ppipe, mode="swmr", libver="v110"):
    """Gives a process whose `grow` extends live.h5, which data.h5 links to and virtual.h5 maps."""
    layout = h5py.VirtualLayout((1, 2), "i4", maxshape=(None, 2))
    source = h5py.VirtualSource("live.h5", "x", (1, 2), maxshape=(None, 2))
    layout[0 : h5py.h5s.UNLIMITED] = source[0 : h5py.h5s.UNLIMITED]
    with (
        h5py.File(ppipe.folder / "data.h5", "w") as links,
        h5py.File(ppipe.folder / "virtual.h5", "w") as file,
    ):
        links["x"], links["on"] = h5py.ExternalLink("live.h5", "x"), h5py.ExternalLink("virtual.h5", "on")
        file["on"] = h5py.ExternalLink("live.h5", "x")
        file.create_virtual_dataset("x", layout)
    command = [sys.executable, "-c", WRITER, libver, mode]
    with subprocess.Popen(
        command, cwd=ppipe.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:

        def grow(count):
            os.write(process.stdin.fileno(), b"%d\n" % count)
            assert process.stdout.readline()

        process.grow = grow
        yield process


@contextlib.contextmanager
def paused(ppipe, config, *words):
    """Holds a run after it has opened its inputs, and sets `status` and `said` once it has ended.

    A last input causes two notes, and the pipe for them has room only for the first.
    """
    ppipe.write_data({"x": [1]}, "pause.h5")
    pause = {"file": "pause.h5", "dataset": "x", "missing": 0.5, "slice": "9:"}
    ppipe.write_config({**config, "inputs": {**config["inputs"], "pause": pause}})
    first = ppipe.call("check", "job.yaml").stderr.splitlines(keepends=True)[0]
    reading, writing = os.pipe()
    size = fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 1)
    filled = os.write(writing, bytes(size - len(first)))
    command = [*ppipe.backends[0].command, "run", "job.yaml", "-o", "out.h5", "--device", "cpu", *words]
    with (
        subprocess.Popen(command, cwd=ppipe.folder, stdout=subprocess.DEVNULL, stderr=writing) as process,
        open(reading, errors="replace") as pipe,
    ):
        os.close(writing)
        while int.from_bytes(fcntl.ioctl(reading, termios.FIONREAD, bytes(4)), sys.byteorder) == filled:
            assert process.poll() is None
            select.select([], [], [], 0.005)
        yield process
        process.said = pipe.read().splitlines()[2:]


def test_a_swmr_file_is_read_whether_its_writer_lives_or_not(ppipe):
    ways = [{"file": "live.h5"}, {}, {"dataset": "on"}, {"file": "virtual.h5"}]
    with writer(ppipe) as process:
        process.grow(100)
        for way in ways:
            assert_both_readers_give(ppipe, rows(100), **way)
        assert notes_of(ppipe, job()) == [] and 'dataset: "/x"' in ppipe.call("init", "data.h5").stdout
        process.grow(101)
        process.kill()
    before = (ppipe.folder / "live.h5").read_bytes()
    for way in ways:
        assert np.array_equal(values(ppipe, **way), rows(101))
    assert (ppipe.folder / "live.h5").read_bytes() == before


@pytest.mark.parametrize("reader", ["auto", "h5dread"])
def test_a_swmr_file_is_read_as_far_as_it_went(cpu, reader):
    with writer(cpu) as process:
        process.grow(100)
        with paused(cpu, job(), "--set", f"run.reader={reader}") as run:
            process.grow(500)
    assert (run.returncode, run.said) == (0, [])
    with h5py.File(cpu.folder / "out.h5") as file:
        assert np.array_equal(file["results/s/values"], rows(100))
        assert np.array_equal(file["results/s/time"], np.arange(100))


@pytest.mark.parametrize("libver", ["earliest", "v110"])
def test_an_ordinary_writer_gets_a_note(cpu, libver):
    with writer(cpu, "ordinary", libver) as process:
        process.grow(100)
        for name in "live.h5", "data.h5", "virtual.h5":
            (said,) = notes_of(cpu, job(file=name))
            assert "live.h5 is open for writing" in said
        assert np.array_equal(values(cpu), rows(100))
    with h5py.File(cpu.folder / "live.h5", locking=True):
        assert notes_of(cpu, job()) == []


def replace(path):
    shutil.copy2(path, path.with_suffix(".new"))
    path.with_suffix(".new").replace(path)


def modify(path):
    later = path.stat().st_mtime_ns + 10**9
    path.write_bytes(bytes(path.stat().st_size))
    os.utime(path, ns=(later, later))


CHANGES = {
    "replaced": replace,
    "modified": modify,
    "truncated": lambda path: os.truncate(path, 900),
    "removed": os.unlink,
}


@pytest.mark.parametrize(
    ("change", "victim", "dataset"),
    [
        *[(change, "target.h5", dataset) for change in CHANGES for dataset in ["plain", "chunked"]],
        ("replaced", "middle.h5", "plain"),
        ("modified", "data.h5", "chunked"),
        ("modified", "target.h5", "virtual"),
        ("modified", "raw.bin", "outside"),
    ],
)
def test_an_input_that_changes_during_the_run(cpu, change, victim, dataset):
    x = np.arange(1000)
    x.tofile(cpu.folder / "raw.bin")
    layout = h5py.VirtualLayout(x.shape, x.dtype)
    layout[:] = h5py.VirtualSource("target.h5", "plain", x.shape)
    with h5py.File(cpu.folder / "target.h5", "w") as file:
        file["plain"] = x
        file.create_dataset("chunked", data=x, chunks=(10,), compression="gzip")
    for name, target in {"middle.h5": "target.h5", "data.h5": "middle.h5"}.items():
        with h5py.File(cpu.folder / name, "w") as file:
            file.update({key: h5py.ExternalLink(target, key) for key in ["plain", "chunked"]})
            file.create_virtual_dataset("virtual", layout)
            file.create_dataset("outside", x.shape, x.dtype, external=[("raw.bin", 0, x.nbytes)])
    with paused(cpu, job(dataset=dataset)) as run:
        CHANGES[change](cpu.folder / victim)
    assert run.returncode == 3 and f"{victim} was {change} during the run" in run.said[0]
    assert not (cpu.folder / "out.h5").exists()


def test_the_middle_of_a_chain_of_links_is_an_input(cpu):
    cpu.write_data({"x": [1]}, "target.h5")
    for name, target in {"middle.h5": "target.h5", "data.h5": "middle.h5"}.items():
        with h5py.File(cpu.folder / name, "w") as file:
            file["x"] = h5py.ExternalLink(target, "x")
    done = cpu.call("run", cpu.write_config(job()), "-o", "middle.h5", "--force")
    assert done.returncode == 4 and "is an input" in done.stderr


@pytest.fixture
def new_format(monkeypatch):
    monkeypatch.setenv("LSAN_OPTIONS", "detect_leaks=0")  # libhdf5 1.10 leaks when it refuses such a dataset
    if h5py.version.hdf5_version_tuple < (2, 0):
        pytest.skip("this h5py cannot write it")


@pytest.mark.parametrize("dataset", ["gzip", "compound", "virtual", "with_attribute"])
def test_the_format_of_hdf5_2(cpu, dataset, new_format):
    x = np.arange(9)
    layout = h5py.VirtualLayout((2, 9), x.dtype)
    layout[0] = layout[1] = h5py.VirtualSource("old.h5", "x", x.shape)
    cpu.write_data({"x": x}, "old.h5")
    with h5py.File(cpu.folder / "data.h5", "w", libver="latest") as file:
        file["plain"], file["compound"], file["with_attribute"] = x, x.astype([("a", "i8")]), x
        file["with_attribute"].attrs["range"] = np.zeros((), [("low", "f4"), ("high", "f4")])
        file.create_dataset("gzip", data=x, compression="gzip")
        file.create_virtual_dataset("virtual", layout)
    spec = {"dataset": dataset} | ({"field": "a"} if dataset == "compound" else {})
    version = re.search(r"HDF5: (\S+)", cpu.call("--version").stdout)[1]
    if tuple(map(int, version.split("."))) >= ((1, 12) if dataset == "virtual" else (2, 0)):
        assert np.all(values(cpu, **spec) == x)
        return
    message = cpu.fail(job(COPY, **spec), 3)
    assert f"/{dataset} needs a newer libhdf5 than {version}" in message and "damaged" not in message
    assert "scripts/build-with-conda" in message and "docs/install.md" in message
    assert re.search(f"# left out: .*/{dataset} needs a newer libhdf5", cpu.call("init", "data.h5").stdout)


@pytest.mark.parametrize("compression", [None, "gzip"])
def test_a_coordinate_in_the_format_of_hdf5_2(cpu, compression, new_format):
    for name, lat in ("a.h5", [1, 2]), ("b.h5", [2, 1]):
        with h5py.File(cpu.folder / name, "w", libver="latest") as file:
            file["x"] = np.ones((1, 2))
            file.create_dataset("lat", data=lat, compression=compression).make_scale("lat")
            file["x"].dims[1].attach_scale(file["lat"])
    if "HDF5: 1." not in cpu.call("--version").stdout:
        assert "another order" in cpu.fail(job(file="?.h5"), 3)
        return
    (said,) = notes_of(cpu, job(file="?.h5"))
    assert "a.h5: /x is read without the coordinate of its axis 1, which needs a newer libhdf5" in said
