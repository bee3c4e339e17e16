"""The Python package and the process around it: signals, threads, forks, descriptors and other libraries."""

import json
import os
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT

pytestmark = pytest.mark.packaging

SUM = {"stages": {"s": {"op": "sum", "input": "x"}}}
ENDLESS = np.broadcast_to(np.uint8(0), (2**30, 2**20))


def python(*words):
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_ctrl_c_cancels_while_other_threads_run(package, devices):
    """The signal comes from a thread that needs the GIL, once the job is reading."""
    for device in devices:
        is_reading = threading.Event()
        thread = threading.Thread(
            target=lambda e=is_reading: e.wait() and os.kill(os.getpid(), signal.SIGINT)
        )
        thread.start()
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        with pytest.raises(KeyboardInterrupt):
            package.run(
                SUM, {"x": ENDLESS}, "out.h5", device=device, progress=lambda *_, e=is_reading: e.set()
            )
        signal.signal(signal.SIGINT, before)
        for each in threading.enumerate():
            if each.name == "ppipe":
                each.join()
        assert os.listdir() == []
        assert package.run(SUM, {"x": [1, 2]}, device=device)["s"]["value"] == 3


def test_ctrl_c_does_not_wait_for_a_job_that_is_stuck(package):
    os.mkfifo("job.yaml")

    def interrupt():
        with open("job.yaml", "w"):  # this waits until the job reads it
            os.kill(os.getpid(), signal.SIGINT)
            has_returned.wait()

    has_returned, thread = threading.Event(), threading.Thread(target=interrupt)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    thread.start()
    with pytest.raises(KeyboardInterrupt):
        package.run("job.yaml")
    signal.signal(signal.SIGINT, before)
    has_returned.set()
    thread.join()


def test_progress(package, monkeypatch, capsys):
    seen = []
    package.run(SUM, {"x": np.ones(1000)}, device="cpu", progress=lambda *counts: seen.append(counts))
    assert seen[-1] == (8000, 8000)
    package.run(SUM, {"x": np.ones(1000)}, device="cpu")
    assert capsys.readouterr() == ("", "")

    class Hasty(package._progress.ProgressBar):
        def __call__(self, *counts):
            self.is_live, self.due = True, 0
            super().__call__(*counts)
            if self.width:
                raise TimeoutError

    monkeypatch.setattr(package._jobs, "ProgressBar", Hasty)
    with pytest.raises(TimeoutError):
        package.run(SUM, {"x": ENDLESS}, device="cpu")
    _, bar, blank, end = capsys.readouterr().err.split("\r")
    assert "0% of 1,125,899.91 GB, " in bar and (blank, end) == (" " * len(bar), "")


def test_threads_each_run_jobs(package, devices):
    def total(k):
        return package.run(SUM, {"x": np.arange(1000 * k)}, device=devices[k % len(devices)])["s"]["value"]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total, range(12))) == [sum(range(1000 * k)) for k in range(12)]


def test_results_hold_few_descriptors(package):
    def count():
        return len(os.listdir("/proc/self/fd"))

    scan = {"stages": {"s": {"op": "prefix-max", "input": "x"}}}
    before = count()
    small = [package.run(SUM, {"x": k}, device="cpu") for k in range(20)]
    large = package.run(scan, {"x": np.ones(100_000)}, device="cpu")["s"]
    assert count() <= before + 1 and large["values"].all()
    del large
    assert count() <= before and [result["s"]["value"] for result in small] == list(range(20))


def test_the_child_of_a_fork_runs_jobs(package):
    script = """
        import multiprocessing, numpy, ppipe

        def front(seed):
            points = numpy.random.default_rng(seed).dirichlet([1] * 4, 3000)
            stages = {"f": {"op": "skyline", "input": "p"}}
            return len(ppipe.run({"stages": stages}, {"p": points}, device="cpu", threads=3)["f"]["indices"])

        print(front(0))
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(*pool.map(front, [1, 2]))
    """
    assert python("-Wignore::DeprecationWarning", "-c", textwrap.dedent(script)).split() == ["3000"] * 3


@pytest.mark.parametrize("order", ["ppipe h5py netCDF4", "netCDF4 h5py ppipe"])
def test_beside_h5py_and_netcdf4(package, needs, monkeypatch, order):
    needs("netCDF4")
    monkeypatch.delenv("HDF5_PLUGIN_PATH")  # so that netCDF4 sets it
    assert python(ROOT / "tests/neighbours.py", *order.split()) == "fine\n"


@pytest.mark.parametrize("scope", ["RTLD_LOCAL", "RTLD_GLOBAL"])
def test_the_systems_libhdf5_is_left_alone(package, scope):
    """A distribution's h5py loads that one."""
    originals = json.loads((Path(package.__file__).parent / "lib/originals.json").read_text())
    script = f"""
        import ctypes
        theirs = ctypes.CDLL({next(iter(originals.values()))!r}, ctypes.{scope})
        import ppipe
        stage = dict(op="prefix-max", input="x", compress="bitshuffle")
        result = ppipe.run(dict(stages=dict(s=stage)), dict(x=[1, 3, 2]), device="cpu")
        print(*result["s"]["values"], theirs.H5Zfilter_avail(32008) > 0)
    """
    assert python("-c", textwrap.dedent(script)) == "1 3 3 False\n"
