"""What clusters do to a run, imitated on one machine: see tests/shims and the test device."""

import os
import pty
import signal
import struct
import time

import jobs
import numpy as np
import pytest
from harness import ROOT, Backend, Results, assert_same_bits
from processes import (
    DONE,
    OFTEN,
    children,
    finish,
    kill,
    preloaded,
    unfinished,
    wait_for_change,
    wait_for_start,
)

QUICKSTART = ROOT / "configs/quickstart.yaml"


def signal_tasks(launcher, number):
    """As Slurm does when it tracks processes by cgroup: the tasks' own children get nothing."""
    for task in children(launcher.pid):
        os.kill(task, number)


@pytest.mark.parametrize(("ranks", "batch"), [(2, "4K"), (3, "50K")])
def test_ranks_on_nfs(cpu, build, mpi, ranks, batch):
    config = jobs.every_stage(cpu.folder, 700)
    alone = cpu.run(config)
    assert_same_bits(preloaded(cpu, build, "nfs").on_ranks(ranks).run(config, "--batch", batch), alone)


def test_ranks_on_nfs_share_the_copying_of_a_large_spool(cpu, build, mpi):
    stages = {"s": {"op": "filter-count", "input": "x", "where": "x > 0", "save": ["values", "indices"]}}
    x = np.random.default_rng(0).integers(0, 10, 2_700_001, dtype="u1")
    preloaded(cpu, build, "nfs").on_ranks(2).verify({"x": x}, stages)


def test_ranks_on_nfs_stop_in_the_middle_of_an_epoch_and_resume(cpu, build, mpi):
    expected = cpu.run(jobs.every_stage(cpu.folder, 6000))
    (cpu.folder / "out.h5").unlink()
    for ranks in 2, 3, 2:
        earlier = unfinished(cpu.folder)
        process = preloaded(cpu, build, "nfs").on_ranks(ranks).start("--batch", "4K", "--threads", 2)
        while process.poll() is None and unfinished(cpu.folder) in (earlier, None):
            time.sleep(0.001)
        time.sleep(0.03)
        os.kill(children(process.pid)[-1], signal.SIGUSR1)  # one rank is enough
        said = process.communicate()[1]
        assert process.returncode == 75 and "discarding" not in said, said
    finish(preloaded(cpu, build, "nfs").on_ranks(2), expected, 1)


def test_ranks_do_not_finish_their_epoch_after_a_signal(cpu, mpi):
    """The first epoch is 512 MiB for each rank, and this formula makes it last."""
    cpu.write_config(jobs.endless(cpu.folder, {"s": {"op": "sum", "input": "sqrt(sqrt(x + 2) + 1) / 3"}}))
    process = cpu.on_ranks(2).start("--batch", "4K", "--threads", 1)
    wait_for_start(process, cpu.folder)
    signal_tasks(process, signal.SIGTERM)
    assert "run it again to resume" in process.communicate()[1] and process.returncode == 75
    (done_bytes,) = struct.unpack_from("q", (cpu.folder / "out.h5.checkpoint").read_bytes(), 72)
    assert 0 < done_bytes < 2**29


def under_another_launcher(ppipe, build, **variables):
    hidden = "OMPI_COMM_WORLD_SIZE,PMIX_RANK"
    return preloaded(ppipe, build, "hidden_variables", PPIPE_TEST_HIDDEN=hidden, **variables).on_ranks(2)


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGINT])
def test_a_task_of_pmi2_passes_signals_on(cpu, build, mpi, number):
    cpu.write_config(jobs.endless(cpu.folder))
    launched = under_another_launcher(cpu, build, SLURM_STEP_NUM_TASKS=2, PMI_SIZE=2, PMI_RANK=0)
    process = launched.start("--threads", 1, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_for_start(process, cpu.folder)
    assert all(children(task) for task in children(process.pid))
    signal_tasks(process, number)
    assert "interrupted" in process.communicate()[1] and process.returncode == 75
    assert cpu.names()[2:] == (["out.h5.checkpoint"] if number == signal.SIGUSR1 else [])


def test_a_launcher_that_gives_no_size(cpu, build, mpi):
    assert under_another_launcher(cpu, build, PALS_RANKID=0).run(QUICKSTART).provenance["ranks"] == 2


def test_tasks_without_a_size_that_mpi_does_not_connect(cpu):
    for variables in {"PALS_RANKID": "2"}, {"PALS_RANKID": "0", "PALS_LOCAL_SIZE": "3"}:
        assert "one of at least 3 tasks" in cpu.fail(QUICKSTART, 2, env=variables)
    assert cpu.run(QUICKSTART, env={"PALS_RANKID": "0"}).provenance["ranks"] == 1


@pytest.mark.parametrize("offered", [{}, {"PMIX_RANK": "0"}], ids=["none", "pmix"])
def test_a_command_in_the_shell_of_srun_runs_alone(cpu, offered):
    step = {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0", "SLURM_PTY_PORT": "1", **offered}
    script = 'export SLURM_TASK_PID=$$; set -m; "$@"; exit $?'
    shell = Backend(
        "cpu", ["setsid", "--wait", "--ctty", "bash", "-c", script, "bash", *cpu.backends[0].command]
    )
    ours, theirs = pty.openpty()
    done = cpu.call("run", QUICKSTART, "-o", "out.h5", backend=shell, env=step, stdin=theirs)
    os.close(theirs)
    os.close(ours)
    assert done.returncode == 0 and Results(cpu.folder / "out.h5").provenance["ranks"] == 1, done.stderr


def test_a_task_on_the_terminal_of_srun_is_still_one_of_several(cpu):
    step = {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0", "SLURM_PTY_PORT": "1"}
    task = Backend("cpu", ["sh", "-c", 'SLURM_TASK_PID=$$ exec "$@"', "sh", *cpu.backends[0].command])
    done = cpu.call("run", QUICKSTART, "-o", "out.h5", backend=task, env=step)
    assert done.returncode == 2 and "started 4 tasks" in done.stderr


def test_ranks_that_are_bound_to_few_cpus(cpu, mpi):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    bound = Backend("cpu", ["mpirun", "-n", "1", "taskset", "-c", str(cpus[0]), *cpu.backends[0].command])
    words = ["run", QUICKSTART, "-o", "out.h5", "--device", "cpu"]
    assert "bound each rank to 1 CPU" in cpu.call(*words, backend=bound).stderr
    assert cpu.call(*words, "--threads", 1, backend=bound).stderr == ""
    assert cpu.on_ranks(2).call(*words).stderr == ""


def on_node(ppipe, build, name, fcntl_is_local=True):
    local = {"PPIPE_TEST_LOCAL_FCNTL": 1} if fcntl_is_local else {}
    return preloaded(ppipe, build, "node", PPIPE_TEST_NODE=name, **local)


@pytest.mark.parametrize("fcntl_is_local", [False, True], ids=["flock", "all locks"])
def test_a_run_on_another_node_is_refused_where_locks_are_local(cpu, build, fcntl_is_local):
    stage = {"op": "filter-count", "input": "x", "where": "x > 0", "save": "values"}
    cpu.write_config(jobs.endless(cpu.folder, {"s": stage}))
    first = on_node(cpu, build, "a", fcntl_is_local).start("--threads", 1)
    wait_for_start(first, cpu.folder)
    own = unfinished(cpu.folder)
    second = on_node(cpu, build, "b", fcntl_is_local).start()
    try:
        assert "another run" in second.communicate(timeout=120)[1] and second.returncode == 4 and own.exists()
    finally:
        kill(second)
        first.terminate()
    assert "resume" in first.communicate()[1] and first.returncode == 75


def stall(process, folder):
    """As if it had happened an hour ago, so that no run waits to see whether it is over."""
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    (lease,) = folder.glob(".out.h5.ppipe/lease.*")
    os.utime(lease, (time.time() - 3600,) * 2)


def test_the_files_of_a_silent_run_on_another_node_are_kept(cpu, build, job):
    first = on_node(cpu, build, "a").start("--batch", "4K", "--threads", 1)
    wait_for_start(first, cpu.folder)
    stall(first, cpu.folder)
    second = on_node(cpu, build, "b").call("run", "job.yaml", "-o", "out.h5", "--device", "cpu")
    first.send_signal(signal.SIGCONT)
    assert second.returncode == 0 and "killed on another node, or has stalled" in second.stderr
    assert "stalled" not in first.communicate()[1] and first.returncode == 0
    assert_same_bits(Results(cpu.folder / "out.h5"), job)
    assert cpu.names() == DONE


def test_the_checkpoint_of_a_silent_run_on_another_node_is_taken_over(cpu, build, job):
    first = on_node(cpu, build, "a").start(*OFTEN, "--batch", "4K", "--threads", 1)
    wait_for_change(first, cpu.folder / "out.h5.checkpoint")
    stall(first, cpu.folder)
    try:
        finish(on_node(cpu, build, "b"), job, 1)
    finally:
        first.send_signal(signal.SIGCONT)
    assert "another run may have taken over" in first.communicate()[1] and first.returncode == 4
    assert_same_bits(Results(cpu.folder / "out.h5"), job)
    assert cpu.names() == DONE


def test_the_files_of_a_dead_run_are_removed(cpu, job):
    first = cpu.start("--batch", "4K", "--threads", 1)
    wait_for_start(first, cpu.folder)
    kill(first)
    assert "stalled" not in finish(cpu, job, 0)[1]


@pytest.fixture
def device(ppipe):
    if not ppipe.only("test-device").backends:
        pytest.skip("needs the test device")
    return ppipe.only("test-device")


def test_a_busy_gpu_is_passed_over(device):
    assert device.run(QUICKSTART, env={"PPIPE_TEST_GPUS": "-b"}).provenance["device_detail"] == "b"
    assert "gpu:0 is busy" in device.fail(QUICKSTART, 5, "--device", "gpu:0", env={"PPIPE_TEST_GPUS": "-b"})
    assert "gpu:0 is busy" in device.fail(QUICKSTART, 5, env={"PPIPE_TEST_GPUS": "--"})


def test_only_ranks_on_one_gpu_divide_its_memory(device, mpi):
    """Each rank sees a single GPU, as under --gpus-per-task=1, with little room to spare."""
    config = {
        "inputs": device.write_data({"x": np.arange(9000)}),
        "stages": {"s": {"op": "prefix-max", "input": "x"}},
    }
    words = ["run", device.write_config(config), "-o", "out.h5", "--device", "gpu", "--threads", 1]
    rooms = ({"PPIPE_TEST_DEVICE_BYTES": str(int(1000 * 1.5**k))} for k in range(20))
    room = next(room for room in rooms if device.call(*words, env=room).returncode == 0)
    assert "on the GPU" in device.on_ranks(2).fail(config, 5, "--threads", 1, env=room)
    script = 'PPIPE_TEST_GPUS=$OMPI_COMM_WORLD_RANK exec "$@"'
    device.backends = [Backend("test-device", ["sh", "-c", script, "sh", *device.backends[0].command])]
    assert device.on_ranks(2).run(config, "--threads", 1, env=room)["s"]["values"][-1] == 8999


def test_the_cpu_decodes_if_nvcomp_does_not_run(device):
    inputs = device.write_data({"x": np.arange(9000)}, chunks=(1000,), compression="gzip")
    config = {"inputs": inputs, "stages": {"s": {"op": "max", "input": "x"}}, "run": {"decode": "gpu"}}
    assert device.run(config).provenance["decode"] == "gpu"
    done = device.call(
        "run", "job.yaml", "-o", "out.h5", "--device", "gpu", env={"PPIPE_TEST_NO_NVCOMP": "1"}
    )
    assert done.returncode == 0 and "note: the CPU decodes deflate and zstd" in done.stderr
    results = Results(device.folder / "out.h5")
    assert (results["s"]["value"], results.provenance["decode"]) == (8999, "cpu")
