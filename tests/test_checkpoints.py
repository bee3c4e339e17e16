"""Signals, kills and full disks. scripts/test-kills runs the random ones 200 times."""

import contextlib
import os
import resource
import signal
import subprocess
from pathlib import Path

import jobs
import numpy as np
import pytest
from harness import Backend, Results, assert_same_bits
from processes import DONE, OFTEN, finish, interrupt, kill, unfinished, wait_for_change, wait_for_start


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


def overwrite(path, at, data):
    with open(path, "r+b") as file:
        file.seek(at)
        file.write(data)


SPOILERS = {
    "header": (lambda folder: flip_a_bit(folder / "out.h5.checkpoint", 0.0), "damaged"),
    "middle": (lambda folder: flip_a_bit(folder / "out.h5.checkpoint", 0.5), "damaged"),
    "checksum": (lambda folder: flip_a_bit(folder / "out.h5.checkpoint", 1.0), "damaged"),
    "cut": (lambda folder: os.truncate(folder / "out.h5.checkpoint", 3000), "damaged"),
    "empty": (lambda folder: os.truncate(folder / "out.h5.checkpoint", 0), "damaged"),
    "layout": (
        lambda folder: overwrite(folder / "out.h5.checkpoint", 0, b"ppipe resume 1"),
        "another version",
    ),
    "version": (lambda folder: overwrite(folder / "out.h5.checkpoint", 16, b"99"), "another version"),
    "index": (lambda folder: overwrite(folder / "out.h5.checkpoint", 64, b"\x7f"), "damaged"),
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


@pytest.mark.parametrize(
    ("file", "ranks"), [("h5", 1), ("0", 1), ("h5", 2)], ids=["dataset", "spool", "ranks"]
)
def test_damage_to_unfinished_results_is_found(ppipe, file, ranks, request):
    if ranks > 1:
        request.getfixturevalue("mpi")
    x = np.arange(1.0, 2_000_000)
    stage = {"op": "compute" if file == "h5" else "filter-count", "input": "x", "save": "values"}
    expected = ppipe.only("cpu").run({"inputs": ppipe.write_data({"x": x}), "stages": {"s": stage}})
    (ppipe.folder / "out.h5").unlink()
    interrupt(ppipe)
    path = next(ppipe.folder.glob(f".out.h5.ppipe/*.*.{file}"))
    overwrite(path, path.read_bytes().index(x[:4].tobytes()), bytes(4096))
    assert "results that go with it are damaged" in finish(ppipe.on_ranks(ranks), expected, 0)[1]


@pytest.mark.limits
def test_a_checkpoint_outlasts_a_lack_of_descriptors(ppipe, job):
    interrupt(ppipe)
    codes = set()
    for most in range(4, 11):  # the saved results alone need more
        done = ppipe.call(
            *["run", "job.yaml", "-o", "out.h5", "--device", "cpu"],
            preexec_fn=lambda most=most: resource.setrlimit(resource.RLIMIT_NOFILE, (most, most)),
        )
        assert "Too many open files" in done.stderr and "discarding" not in done.stderr, done.stderr
        codes.add(done.returncode)
    assert 4 in codes and codes <= {3, 4}
    finish(ppipe, job, 1)


@pytest.mark.parametrize(("ranks", "solve"), [(1, 1), (2, 1), (2, 2)])
def test_a_signal_cuts_the_last_skyline_solve_short(ppipe, ranks, solve, request):
    device = ppipe.only("test-device").on_ranks(ranks)
    if not device.backends:
        pytest.skip("needs the test device")
    if ranks > 1:
        request.getfixturevalue("mpi")
    p = np.random.default_rng(0).random((30_000, 7))
    stages = {"front": {"op": "skyline", "input": "p"}, "total": {"op": "sum", "input": "p[:, 0]"}}
    expected = ppipe.only("cpu").run({"inputs": ppipe.write_data({"p": p}), "stages": stages})
    (ppipe.folder / "out.h5").unlink()
    process = device.start("--batch", "64K", env={"PPIPE_TEST_TERM_AT_SOLVE": str(solve)})
    assert "run it again to resume" in process.communicate()[1] and process.returncode == 75
    if solve == 1:  # far more rows are left than the front has
        front_bytes = len(expected["front"]["indices"]) * (7 * 8 + 16)
        assert (ppipe.folder / "out.h5.checkpoint").stat().st_size > 2 * front_bytes
    assert finish(ppipe, expected, 1)[0].timings["bytes_read"] == 0


def test_a_signal_ends_a_run_that_is_stuck_before_it_starts(cpu):
    os.mkfifo(cpu.folder / "job.yaml")
    process = cpu.start()
    with open(cpu.folder / "job.yaml", "w"):
        process.terminate()
        assert process.communicate()[1] == "ppipe: interrupted\n" and process.returncode == 75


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
    wait_for_start(process, ppipe.folder)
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
            if process.returncode:  # killed before it could remove this
                (ppipe.folder / "out.h5.checkpoint").unlink(missing_ok=True)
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
