"""`device: auto`. ppipe-moves takes its verdicts from the test, and so moves at known tiles."""

import signal
import subprocess

import jobs
import numpy as np
import pytest
from harness import Backend, Ppipe, Results, assert_same_bits
from processes import OFTEN, finish, wait_for_change


@pytest.fixture
def device(ppipe):
    if not ppipe.only("test-device").backends:
        pytest.skip("needs the test device")
    return ppipe.only("test-device")


@pytest.fixture
def mover(ppipe):
    """On a GPU, or else on the test device."""
    backends = ppipe.only("gpu").backends or ppipe.only("test-device").backends
    if not backends:
        pytest.skip("needs a GPU or the test device")
    *wrapper, program = backends[0].command
    return Ppipe([Backend(backends[0].name, [*wrapper, f"{program}-moves"])], ppipe.folder)


@pytest.fixture
def rigged(device):
    """For the settings of the test device."""
    return Ppipe([Backend("test-device", [f"{device.backends[0].command[-1]}-moves"])], device.folder)


def used_gpu(results):
    return results.provenance["device"].startswith(("gpu: ", "test device"))


def script(verdicts, rounds=3, **settings):
    named = {"VERDICTS": verdicts, "ROUNDS": rounds, **settings}
    return {f"PPIPE_TEST_{name}": str(value) for name, value in named.items()}


def auto(ppipe, config, *words, env=None):
    """The results, and what the run printed."""
    done = ppipe.call("run", ppipe.write_config(config), "-o", "out.h5", *words, env=env)
    assert done.returncode == 0, done.stderr
    return Results(ppipe.folder / "out.h5"), done


def every_stage(ppipe, rows=200):
    config = jobs.every_stage(ppipe.folder, rows)
    return config, auto(ppipe, config, "--device", "cpu")[0]


def small_job(ppipe):
    inputs = ppipe.write_data({"x": np.arange(90_000)}, chunks=(1000,), compression="gzip")
    return {"inputs": inputs, "stages": {"s": {"op": "sum", "input": "x"}}, "run": {"batch": "8K"}}


TOTAL = 90_000 * 89_999 // 2


@pytest.mark.threads
@pytest.mark.parametrize(
    ("verdicts", "rounds", "threads"), [("m", 2, 3), ("-m", 1, 1), ("s--m-", 3, 2), ("c", 10**6, 3)]
)
def test_every_stage_moves_to_and_fro(mover, verdicts, rounds, threads):
    config, expected = every_stage(mover)
    results, done = auto(mover, config, "--batch", "16K", "--threads", threads, env=script(verdicts, rounds))
    assert_same_bits(results, expected)
    assert used_gpu(results) and done.stderr == ""
    assert f"\ndevice: {results.provenance['device_reason']}\n" in done.stdout
    assert results.provenance["device_reason"].startswith("moved to the GPU after ")
    assert results.timings["passes"] == expected.timings["passes"]


@pytest.mark.parametrize(("verdicts", "rounds", "ranks"), [("m", 1, 3), ("-c", 2, 2)])
def test_ranks_move_together(mover, mpi, verdicts, rounds, ranks):
    config, expected = every_stage(mover, 100)
    words = ["--batch", "16K", "--threads", 2]
    results, _ = auto(mover.on_ranks(ranks), config, *words, env=script(verdicts, rounds))
    assert_same_bits(results, expected)
    assert used_gpu(results) and results.provenance["ranks"] == ranks


def test_compressed_results_are_the_same_after_moves(mover):
    x = np.random.default_rng(1).integers(0, 99, (700, 900))
    stages = {
        "all": {"op": "compute", "input": "x * 3", "save": "values", "compress": "gzip", "dtype": "int16"},
        "few": {"op": "filter-count", "input": "x", "where": "x > 50", "save": "values", "compress": "gzip"},
    }
    config = {"inputs": mover.write_data({"x": x}), "stages": stages}
    results, _ = auto(mover, config, "--batch", "64K", env=script("m", 7, START_MS=20))
    assert np.array_equal(results["all"]["values"], x * 3)
    assert np.array_equal(results["few"]["values"], x[x > 50])


def test_a_skyline_moves_for_its_last_solve_alone(rigged):
    points = np.random.default_rng(2).random((3000, 5))
    config = {"inputs": rigged.write_data({"p": points}), "stages": {"s": {"op": "skyline", "input": "p"}}}
    expected, _ = auto(rigged, config, "--device", "cpu")
    results, _ = auto(rigged, config, env=script("m", 10**6))
    assert_same_bits(results, expected)
    done = rigged.call("run", "job.yaml", "-o", "out.h5", env=script("m", 10**6, TERM_AT_SOLVE=1))
    assert done.returncode == 75  # so the test device did solve it
    finish(rigged, expected, 1)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_checkpoints_between_moves(mover, number):
    config, expected = every_stage(mover)
    (mover.folder / "out.h5").unlink()
    process = mover.start(*OFTEN, "--batch", "4K", "--device", "auto", env=script("m"))
    for _ in range(3):
        wait_for_change(process, mover.folder / "out.h5.checkpoint")
    process.send_signal(number)
    process.communicate()
    assert process.returncode in (75, -signal.SIGKILL)
    results, _ = auto(mover, config, "--batch", "32K", env=script("m"))
    assert_same_bits(results, expected)
    assert used_gpu(results) and results.provenance["resumed"]


def test_the_gpu_is_named_if_it_did_any_of_the_work(rigged):
    results, _ = auto(rigged, small_job(rigged), "--set", "run.decode=gpu", env=script("mm" + "-" * 99))
    assert results["s"]["value"] == TOTAL and results.timings["bytes_decoded"] == 8 * 90_000
    assert used_gpu(results) and results.provenance["decode"] == "cpu and gpu"
    assert "; and back, since " in results.provenance["device_reason"]


@pytest.mark.parametrize(
    ("verdicts", "settings", "why", "noted"),
    [
        ("s", {}, "too little was left once the GPU had started", False),
        ("m", {"GPUS": "-"}, "no GPU is usable: gpu:0 is busy", True),
        ("m", {"GPUS": ""}, "no GPU is usable: none is visible", True),
        ("m", {"DEVICE_BYTES": 100}, "the job does not fit on the GPU", False),
    ],
)
def test_what_keeps_a_job_on_the_cpu(rigged, verdicts, settings, why, noted):
    results, done = auto(rigged, small_job(rigged), env=script(verdicts, **settings))
    assert results["s"]["value"] == TOTAL and results.provenance["device"] == "cpu"
    assert f"device: stayed on the CPU, since {why}\n" in done.stdout
    assert done.stderr == (f"ppipe: note: running on the CPU, since {why}\n" if noted else "")


@pytest.mark.threads
@pytest.mark.parametrize(("threads", "ranks"), [(3, 1), (1, 1), (2, 2)])
def test_workers_rest_while_the_gpu_starts(rigged, request, threads, ranks):
    if ranks > 1:
        request.getfixturevalue("mpi")
    config, expected = every_stage(rigged, 100)
    env = script("s", 10**6, START_MS=100)
    results, _ = auto(rigged.on_ranks(ranks), config, "--batch", "4K", "--threads", threads, env=env)
    assert_same_bits(results, expected)


def test_all_ranks_stay_if_one_has_no_gpu(rigged, mpi):
    busy = 'if [ $OMPI_COMM_WORLD_RANK = 1 ]; then export PPIPE_TEST_GPUS=-; fi; exec "$@"'
    rigged.backends = [Backend("test-device", ["sh", "-c", busy, "sh", *rigged.backends[0].command])]
    results, done = auto(rigged.on_ranks(2), small_job(rigged), env=script("m", 1))
    assert results["s"]["value"] == TOTAL and results.provenance["device"] == "cpu"
    assert "another rank has none" in done.stderr
    assert "rank 1: no usable GPU" in rigged.on_ranks(2).fail(small_job(rigged), 5)


def test_a_state_that_fills_memory_stays_where_it_is(mover):
    x = np.random.default_rng(3).integers(0, 2**20, 50_000)
    stage = {"op": "histogram", "input": "x", "bins": 2**20, "range": [0, 2**20]}
    config = {"inputs": mover.write_data({"x": x}), "stages": {"s": stage}}
    reasons = []
    for memory in "44M", "200M":
        results, _ = auto(mover, config, "--memory", memory, "--threads", 2, env=script("m", 20))
        assert np.array_equal(results["s"]["counts"], np.bincount(x, minlength=2**20))
        reasons.append(results.provenance["device_reason"])
    assert "`memory` has no room to move" in reasons[0] and reasons[1].startswith("moved")


@pytest.mark.parametrize("call", [1, 4, 9, 20, 60])
def test_a_gpu_that_fails_after_a_move(rigged, call):
    config = small_job(rigged)
    assert "on purpose" in rigged.fail(config, 5, "--device", "auto", env=script("m", FAIL_AT=call))


def test_a_tiny_job_does_not_start_the_gpu(device):
    """It would have found that one busy, and said so."""
    config = {"inputs": device.write_data({"x": [1, 2]}), "stages": {"s": {"op": "max", "input": "x"}}}
    results, done = auto(device, config, env={"PPIPE_TEST_GPUS": "-"})
    assert results.provenance["device"] == "cpu" and done.stderr == ""
    assert "device: stayed on the CPU, since the job was too short" in done.stdout
    assert "device: the CPU at first, then a GPU" in device.call("check", "job.yaml").stdout
    assert "device_reason" not in device.run(config).provenance


@pytest.mark.threads
def test_an_endless_formula_goes_to_the_gpu(device):
    """By its own measurements. The GPU then ends it."""
    config = jobs.endless(device.folder, {"s": {"op": "sum", "input": "sin(x + 0.5) * exp(x + 0.5)"}})
    words = ["--device", "auto", "--threads", 2]
    assert "on purpose" in device.fail(config, 5, *words, env={"PPIPE_TEST_FAIL_AT": "1"})


@pytest.fixture
def verdict(build):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([build / "ppipe-verdict"], **pipes) as process:

        def ask(cpu, gpu, later=0, deferred=0, starting=0, closing=0, stayed=1, on_gpu=0, moves=0):
            words = cpu, gpu, later, deferred, MOVE, starting, closing, stayed, on_gpu, moves
            print(*words, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        yield ask


START, CLOSE, MOVE, TICK = 0.25, 0.11, 0.03, 0.005


def simulate(verdict, on_cpu, on_gpu, foreseen):
    """The time of a job whose tiles take so long on each device."""
    now, left, side, moves, since, asked = 0, 1, 0, 0, 0, None
    known = [on_cpu, foreseen]
    while left > 0:
        step = max(TICK, (now - since) / 20)
        whole = [on_cpu, on_gpu][side]
        now, left, known[side] = now + min(step, left * whole), left - step / whole, whole
        starting = START if asked is None else max(0, asked + START - now)
        times = {"starting": starting, "closing": CLOSE * (asked is None), "stayed": now - since}
        said = left > 0 and verdict(known[0] * left, known[1] * left, **times, on_gpu=side, moves=moves)
        if said in ("start", "move") and asked is None:
            asked = now
        if said == "move":
            now = max(now, asked + START) + MOVE
            side, moves, since = 1 - side, moves + 1, now
    return now if asked is None else max(now, asked + START) + CLOSE


@pytest.mark.parametrize("share", [0.02, 0.3, 0.7, 0.95, 1.5, 4])
def test_the_verdicts_keep_near_the_faster_device(verdict, share):
    for on_cpu in np.geomspace(0.01, 300, 25):
        on_gpu = on_cpu * share
        best = min(on_cpu, START + MOVE + on_gpu + CLOSE)
        assert simulate(verdict, on_cpu, on_gpu, on_gpu) <= 1.25 * best + 0.05, on_cpu
        if on_cpu > 2:  # a GPU that is slower than it seemed is left again
            assert simulate(verdict, on_cpu, on_gpu, on_cpu / 50) <= 1.25 * best + 0.05, on_cpu


def test_verdicts_on_more_than_the_tiles(verdict):
    unstarted = {"starting": START, "closing": CLOSE}
    assert verdict(0, 0, deferred=0.2, **unstarted) == "short"
    assert verdict(0, 0, deferred=2, stayed=0, **unstarted) == "move"
    assert verdict(0.2, 0.02, **unstarted) == "short"
    assert verdict(0.2, 0.05, later=2, **unstarted) == "start"
    assert verdict(0, 0.5, on_gpu=1) == "stay" and verdict(0, 60, on_gpu=1) == "move"
    assert verdict(1, 60, deferred=99, on_gpu=1) == "stay"
    assert verdict(1, 60, on_gpu=1, moves=9) == "soon"
