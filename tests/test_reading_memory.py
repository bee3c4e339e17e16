"""`memory` is a ceiling on every way of reading: the process stays within it and 40 MiB, or exits 5."""

import subprocess
import sys

import h5py
import numpy as np
import pytest
from harness import Results
from reading import job
from test_virtual import interleave

pytestmark = pytest.mark.limits
SUM = {"s": {"op": "sum", "input": "x"}}
# A child inherits its parent's peak, so a small process stands between.
MEASURE = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def within(cpu, mebibytes, config, *words):
    """The stage s, or the message of exit 5."""
    words = [
        "run",
        cpu.write_config(config),
        "-q",
        "-o",
        "out.h5",
        "--device",
        "cpu",
        "--threads",
        "8",
        *words,
    ]
    command = [
        sys.executable,
        "-S",
        "-c",
        MEASURE,
        *cpu.backends[0].command,
        *words,
        "--memory",
        f"{mebibytes}M",
    ]
    done = subprocess.run(command, cwd=cpu.folder, capture_output=True, text=True, check=True)
    status, peak_kib = map(int, done.stdout.split())
    assert status in (0, 5), done.stderr
    assert status == 5 or peak_kib <= (mebibytes + 40) * 1024
    return done.stderr if status else Results(cpu.folder / "out.h5")["s"]


def copies(cpu, count):
    """Links to data.h5 would share one of libhdf5's files."""
    content = (cpu.folder / "data.h5").read_bytes()
    for k in range(count):
        (cpu.folder / f"{k}.copy").write_bytes(content)
    return "*.copy"


def test_many_files_through_h5dread(cpu):
    x = np.arange(2**17) % 2
    cpu.write_data({"x": x}, chunks=(1000,), scaleoffset=0)
    assert within(cpu, 16, job(SUM, file=copies(cpu, 150)))["value"] == 150 * x.sum()


def test_many_chunk_indexes(cpu):
    cpu.write_data({"x": np.ones(1100, "i1")}, chunks=(1,))
    assert within(cpu, 4, job(SUM, file=copies(cpu, 130)))["value"] == 130 * 1100


def test_the_descriptions_of_many_files_count(cpu):
    cpu.write_data({"x": [1]})
    config = job(SUM, file=["data.h5"] * 4000)
    assert "the description of the files" in within(cpu, 1, config)
    assert within(cpu, 12, config)["value"] == 4000


def test_a_virtual_dataset_of_many_files(cpu):
    x = interleave(cpu, 40, 3000, chunks=(30, 3), compression="lzf")
    assert within(cpu, 4, job(SUM))["value"] == x.sum()
    words = ["--set", "run.reader=h5dread"]
    assert "keeping its sources open" in within(cpu, 4, job(SUM), *words)
    assert within(cpu, 48, job(SUM, slice=":4000"), *words)["value"] == x[:4000].sum()


@pytest.mark.parametrize("chunk", [100_000, 12_000_000])
def test_a_long_scale(cpu, chunk):
    length = 12_000_000
    with h5py.File(cpu.folder / "data.h5", "w") as file:
        scale = file.create_dataset("time", (length,), "f8", chunks=(chunk,), compression="lzf", fillvalue=2)
        scale[-1] = 5
        scale.make_scale()
        file.create_dataset("x", (length,), "i1").dims[0].attach_scale(scale)
    outcome = within(cpu, 4, job())
    if chunk == length:
        assert "a chunk of its dimension scale" in outcome
    else:
        with h5py.File(cpu.folder / "out.h5") as file:
            assert file["results/s/time"][-2:].tolist() == [2, 5]


def test_tiny_chunks(cpu):
    with h5py.File(cpu.folder / "data.h5", "w") as file:
        creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        creation.set_chunk((1,))
        creation.set_fill_value(np.array(3, "i1"))
        creation.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        h5py.h5d.create(file.id, b"x", h5py.h5t.NATIVE_INT8, h5py.h5s.create_simple((300_000,)), creation)
    assert within(cpu, 4, job(SUM))["value"] == 900_000
    assert within(cpu, 4, job(SUM, slice=":50000"), "--set", "run.reader=h5dread")["value"] == 150_000
