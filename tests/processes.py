"""Disturbs runs of job.yaml that are under way, and takes them up again."""

import contextlib
import os
import signal
import time
from pathlib import Path

from harness import Backend, Ppipe, Results, assert_same_bits

OFTEN = ["--set", "run.checkpoint=0.002s"]
DONE = ["data.h5", "job.yaml", "out.h5"]


def preloaded(ppipe, build, shim, **variables):
    """With a library of tests/shims, which a launcher put in front of it does not get."""
    words = [f"{name}={value}" for name, value in variables.items()]
    words += [f"LD_PRELOAD={build}/libshim_{shim}.so", "ASAN_OPTIONS=verify_asan_link_order=0"]
    return Ppipe(
        [Backend(each.name, ["env", *words, *each.command]) for each in ppipe.backends], ppipe.folder
    )


def unfinished(folder):
    return next(folder.glob(".out.h5.ppipe/*.h5"), None)


def wait_for_start(process, folder):
    """Until the run has files of its own."""
    while process.poll() is None and not unfinished(folder):
        time.sleep(0.001)


def children(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for each in lists for child in each.read_text().split()]


def identity(path):
    with contextlib.suppress(FileNotFoundError):
        status = path.stat()
        return status.st_ino, status.st_mtime_ns


def wait_for_change(process, path):
    before = identity(path)
    while process.poll() is None and identity(path) in (before, None):
        time.sleep(0.001)


def family(pid):
    """A process that a test started, and its descendants."""
    found = [pid]
    with contextlib.suppress(OSError):
        found += [each for child in children(pid) for each in family(child)]
    return found


def kill(process):
    for pid in family(process.pid) if process.poll() is None else []:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    return process.communicate()[1]


def interrupt(ppipe, number=signal.SIGTERM):
    """Leaves a checkpoint, early in the job."""
    process = ppipe.start(*OFTEN, "--batch", "4K", "--threads", 1)
    wait_for_change(process, ppipe.folder / "out.h5.checkpoint")
    process.send_signal(number)
    said = process.communicate()[1]
    assert process.returncode == (-number if number == signal.SIGKILL else 75), said
    assert "out.h5" not in ppipe.names()
    return said


def finish(ppipe, expected, resumed, *words):
    done = ppipe.call("run", "job.yaml", "-o", "out.h5", "--device", "cpu", *words)
    assert done.returncode == 0, done.stderr
    results = Results(ppipe.folder / "out.h5")
    assert_same_bits(results, expected)
    assert results.provenance["resumed"] == resumed and ppipe.names() == DONE
    return results, done.stderr
