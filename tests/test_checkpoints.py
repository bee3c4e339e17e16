"""Signals, kills and full disks. scripts/test-kills runs the random ones 200 times."""

import contextlib
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import jobs
import numpy as np
import pytest
from harness import Backend, Results, assert_same_bits

OFTEN = ["--set", "run.checkpoint=0.002s"]
DONE = ["data.h5", "job.yaml", "out.h5"]


@pytest.fixture
def job(ppipe):
    """Writes job.yaml, and gives what an undisturbed run finds."""
    expected = ppipe.only("cpu").run(jobs.every_stage(ppipe.folder, 3000))
    (ppipe.folder / "out.h5").unlink()
    return expected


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
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            found += [each for child in children.read_text().split() for each in family(int(child))]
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


@pytest.mark.threads
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1, signal.SIGKILL])
def test_the_same_command_resumes(ppipe, job, number):
    said = interrupt(ppipe, number)
    assert number == signal.SIGKILL or "run it again to resume" in said
    assert "resuming" in finish(ppipe, job, 1)[1]


def test_a_resumed_run_reads_only_the_rest(ppipe):
    x = np.random.default_rng(0).random(4_000_000)
    config = {"inputs": ppipe.write_data({"x": x}), "stages": {"s": {"op": "prefix-max", "input": "x"}}}
    expected = ppipe.only("cpu").run(config)
    (ppipe.folder / "out.h5").unlink()
    interrupt(ppipe)
    assert 0 < finish(ppipe, expected, 1)[0].timings["bytes_read"] < x.nbytes


def test_other_memory_does_not_change_the_plan(ppipe, job):
    interrupt(ppipe)
    finish(ppipe, job, 1, "--memory", "24M")


def flip_a_bit(path, at):
    data = bytearray(path.read_bytes())
    data[int(at * (len(data) - 1))] ^= 4
    path.write_bytes(data)


def unfinished(folder):
    return next(folder.glob(".out.h5.ppipe/*.h5"))


SPOILERS = {
    "header": (lambda folder: flip_a_bit(folder / "out.h5.checkpoint", 0.0), "damaged"),
    "middle": (lambda folder: flip_a_bit(folder / "out.h5.checkpoint", 0.5), "damaged"),
    "checksum": (lambda folder: flip_a_bit(folder / "out.h5.checkpoint", 1.0), "damaged"),
    "cut": (lambda folder: os.truncate(folder / "out.h5.checkpoint", 3000), "damaged"),
    "empty": (lambda folder: os.truncate(folder / "out.h5.checkpoint", 0), "damaged"),
    "input": (lambda folder: os.utime(folder / "data.h5", (1, 1)), "other inputs or stages"),
    "lost results": (lambda folder: unfinished(folder).unlink(), "missing or cut short"),
    "cut results": (lambda folder: os.truncate(unfinished(folder), 9000), "missing or cut short"),
}


@pytest.mark.parametrize("name", SPOILERS)
def test_a_bad_checkpoint_is_discarded(ppipe, job, name):
    spoil, reason = SPOILERS[name]
    interrupt(ppipe)
    spoil(ppipe.folder)
    said = finish(ppipe, job, 0)[1]
    assert "discarding out.h5.checkpoint" in said and reason in said


def test_a_checkpoint_of_other_stages_is_discarded(ppipe, job):
    change = ["--set", "stages.loud.where=x > 21"]
    expected = ppipe.only("cpu").run(Path("job.yaml"), *change)
    (ppipe.folder / "out.h5").unlink()
    interrupt(ppipe)
    assert "other inputs or stages" in finish(ppipe, expected, 0, *change)[1]


@pytest.mark.parametrize("saves", [False, True])
def test_ctrl_c_leaves_nothing(ppipe, saves):
    stage = {"op": "filter-count", "input": "x", "where": "x > 0", "save": "values" if saves else "none"}
    ppipe.write_config(jobs.endless(ppipe.folder, {"s": stage}))
    process = ppipe.start(
        backend=ppipe.backends[-1], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    while process.poll() is None and not list(ppipe.folder.glob(".out.h5.ppipe/*.h5")):
        time.sleep(0.001)
    process.send_signal(signal.SIGINT)
    assert process.communicate()[1] == "ppipe: interrupted\n" and process.returncode == 75
    assert ppipe.names() == ["data.h5", "job.yaml"]


def test_a_second_run_at_the_same_output_is_refused(ppipe):
    ppipe.write_config(jobs.endless(ppipe.folder))
    first = ppipe.start(*OFTEN, "--threads", 1)
    wait_for_change(first, ppipe.folder / "out.h5.checkpoint")
    second = ppipe.call("run", "job.yaml", "-o", "out.h5", "--device", "cpu")
    first.terminate()
    assert second.returncode == 4 and "another run" in second.stderr
    assert "resume" in first.communicate()[1] and first.returncode == 75
    assert ppipe.names() == ["data.h5", "job.yaml", "out.h5.checkpoint"]


def test_two_runs_where_locks_do_not_work(ppipe, job):
    """The first is paused and loses its lock, so the second takes over its files."""
    first = ppipe.start(*OFTEN, "--batch", "4K", "--threads", 1)
    wait_for_change(first, ppipe.folder / "out.h5.checkpoint")
    first.send_signal(signal.SIGSTOP)
    (ppipe.folder / ".out.h5.ppipe/lock").unlink()
    finish(ppipe, job, 1)
    first.send_signal(signal.SIGCONT)
    assert "another run may have taken over" in first.communicate()[1] and first.returncode == 4
    assert_same_bits(Results(ppipe.folder / "out.h5"), job)
    assert ppipe.names() == DONE


def disturb_until_done(ppipe, expected, rng, rank_counts, disturb):
    """Gives how often it had to. Each run has another device, batch size, thread count and rank count."""
    out = ppipe.folder / "out.h5"
    for count in range(1000):
        launched = ppipe.on_ranks(rng.choice(rank_counts))
        process = launched.start(
            *OFTEN,
            *["--batch", rng.choice(["4K", "9K", "50K"]), "--threads", rng.integers(1, 4)],
            backend=launched.backends[rng.integers(len(launched.backends))],
        )
        wait_for_change(process, ppipe.folder / "out.h5.checkpoint")
        said = disturb(process)
        assert "discarding" not in said, said
        if out.exists():
            assert_same_bits(Results(out), expected, f"after {count} runs")
            out.unlink()
        if process.returncode == 0:
            assert ppipe.names() == DONE[:2]
            return count
    raise AssertionError("the job gets nowhere")


@pytest.mark.parametrize("rank_counts", [[1], [1, 2, 3]], ids=["alone", "ranks"])
def test_kills_at_random_moments(ppipe, job, rank_counts, request):
    if len(rank_counts) > 1:
        request.getfixturevalue("mpi")
    rng = np.random.default_rng(len(rank_counts))

    def disturb(process):
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(rng.exponential(0.2))
        return kill(process)

    kills = 0
    while kills < request.config.getoption("kills"):
        kills += disturb_until_done(ppipe, job, rng, rank_counts, disturb)


@pytest.mark.limits
def test_a_disk_that_fills_at_random_moments(ppipe, job, pytestconfig):
    """A file-size limit stands in for it, since that can be set on a running process."""
    rng = np.random.default_rng(0)

    def disturb(process):
        with contextlib.suppress(subprocess.TimeoutExpired, ProcessLookupError):
            process.wait(rng.exponential(0.2))
        if process.returncode is None:
            room = int(rng.choice([0, 100, 20_000, 200_000]))
            resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (room, room))
        said = process.communicate()[1]
        assert process.returncode == 0 or (process.returncode == 4 and "File too large" in said), said
        return said

    failures = 0
    while failures < pytestconfig.getoption("kills"):
        failures += disturb_until_done(ppipe, job, rng, [1], disturb)


@pytest.mark.limits
def test_a_checkpoint_that_does_not_fit_on_a_real_disk(ppipe):
    """On a file system of 1 MiB, in a mount namespace, the 2 MiB state has no room."""
    (ppipe.folder / "small").mkdir()
    mounted = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=1m none small && exec "$@"', "sh"]
    if subprocess.run([*mounted, "true"], cwd=ppipe.folder, capture_output=True).returncode:
        pytest.skip("cannot mount a tmpfs")
    ppipe.write_config(
        jobs.endless(ppipe.folder, {"s": {"op": "histogram", "input": "x", "bins": 2**18, "range": [0, 1]}})
    )
    process = ppipe.start(
        *OFTEN, "-o", "small/out.h5", backend=Backend("cpu", [*mounted, *ppipe.backends[0].command])
    )
    assert "No space left on device; going on without" in process.stderr.readline()
    process.terminate()
    last = process.communicate()[1].splitlines()[-1]
    assert (
        process.returncode == 4
        and last == "ppipe: cannot write small/out.h5.checkpoint: No space left on device"
    )
