"""Submits the scripts of configs/slurm to a real one-node Slurm on loopback."""

import os
import pty
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import jobs
import numpy as np
import pytest
from harness import MPI_ENVIRONMENT, ROOT, Results, assert_same_bits

pytestmark = [pytest.mark.slurm, pytest.mark.xdist_group("slurm")]

SETTINGS = """
ClusterName=local
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser=root
AuthInfo=socket={folder}/munge.sock,cred_expire=5
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmdParameters=config_overrides
MailProg=/bin/true
NodeName={host} NodeAddr=127.0.0.1 CPUs=16 RealMemory=32000
PartitionName=main Nodes=ALL Default=YES State=UP
"""


def wait_until(condition, what):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


class Slurm:
    def __init__(self, folder, build):
        path = f"{build}:{os.environ['PATH']}:/usr/sbin"
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("SLURM_")}
        self.env = {**inherited, **MPI_ENVIRONMENT, "SLURM_CONF": f"{folder}/slurm.conf", "PATH": path}

    def __call__(self, *words, **options):
        return subprocess.run(
            list(map(str, words)), env=self.env, capture_output=True, text=True, timeout=300, **options
        )

    def submit(self, ppipe, name, *words, before=()):
        """The script as it is shipped, but for its request for GPUs."""
        script = re.sub(r"#SBATCH --gpus.*\n", "", (ROOT / "configs/slurm" / name).read_text())
        assert "ppipe run --device gpu " in script
        (ppipe.folder / name).write_text(script)
        done = self(
            "sbatch", "--parsable", *before, name, "job.yaml", "--device=cpu", *words, cwd=ppipe.folder
        )
        assert done.returncode == 0, done.stderr + "".join(
            log.read_text() for log in ppipe.folder.glob("slurm-*")
        )
        return done.stdout.strip()

    def field(self, job, name):
        return re.search(rf"\b{name}=(\S+)", self("scontrol", "show", "job", job).stdout)[1]


@pytest.fixture(scope="module")
def slurm(build, mpi, unavailable):
    programs = {
        name: shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
        for name in ["munged", "slurmctld", "slurmd"]
    }
    if os.geteuid() != 0 or not all(programs.values()):
        unavailable("Slurm needs root, and munged, slurmctld and slurmd")
    with tempfile.TemporaryDirectory() as name:  # a socket's path must be short
        folder, host = Path(name), socket.gethostname().split(".")[0]
        (folder / "slurm.conf").write_text(SETTINGS.format(host=host, folder=folder, ports=free_ports(2)))
        (folder / "munge.key").write_bytes(os.urandom(64))
        (folder / "munge.key").chmod(0o600)
        slurm, daemons = Slurm(folder, build), []
        munge = [f"--{part}-file={folder}/munge.{part}" for part in ["key", "pid", "seed", "log"]]
        try:
            for name, words in [
                ("munged", ["-F", "-f", f"--socket={folder}/munge.sock", *munge]),
                ("slurmctld", ["-D"]),
                ("slurmd", ["-D"]),
            ]:
                with open(folder / f"{name}.out", "w") as log:
                    daemons.append(
                        subprocess.Popen([programs[name], *words], env=slurm.env, stdout=log, stderr=log)
                    )
                wait_until((folder / "munge.sock").exists, "munged")
            wait_until(
                lambda: "idle" in slurm("sinfo", "-h").stdout or any(each.poll() for each in daemons),
                "the node",
            )
            if any(each.poll() for each in daemons):
                unavailable(
                    "Slurm does not start: " + "".join(log.read_text() for log in folder.glob("*.out"))
                )
            yield slurm
            slurm("scancel", "--partition=main")
        finally:
            for daemon in reversed(daemons):
                daemon.send_signal(signal.SIGTERM)
                daemon.wait()


def undisturbed(ppipe, rows):
    expected = ppipe.only("cpu").run(jobs.every_stage(ppipe.folder, rows))
    (ppipe.folder / "out.h5").unlink()
    return expected


@pytest.mark.parametrize(("script", "ranks"), [("one_gpu.sbatch", 1), ("many_nodes.sbatch", 4)])
def test_one_job(slurm, ppipe, script, ranks):
    expected = undisturbed(ppipe, 300)
    job = slurm.submit(ppipe, script, "-o", "out.h5", "--batch", "8K", before=["--wait"])
    results = Results(ppipe.folder / "out.h5")
    assert_same_bits(results, expected)
    assert [results.provenance[key] for key in ["ranks", "slurm_job_id", "slurm_step_id"]] == [
        ranks,
        job,
        "0",
    ]


def test_a_job_array(slurm, ppipe):
    for run in range(3):
        ppipe.write_data({"x": np.arange(10 + run)}, f"run_{run}.h5")
    inputs = {"x": {"file": "run_${SLURM_ARRAY_TASK_ID}.h5", "dataset": "x"}}
    ppipe.write_config({"inputs": inputs, "stages": {"s": {"op": "max", "input": "x"}}})
    slurm.submit(ppipe, "array.sbatch", before=["--wait"])
    for run in range(3):
        results = Results(ppipe.folder / f"results/run_{run}.h5")
        assert (results["s"]["value"], results.provenance["slurm_array_task_id"]) == (9 + run, str(run))


@pytest.mark.parametrize("tasks", [1, 2])
def test_signal_requeue_and_resume(slurm, ppipe, tasks):
    expected = undisturbed(ppipe, 12_000)
    slowly = ["--batch", "4K", "--set", "run.checkpoint=0.002s"]
    job = slurm.submit(ppipe, "requeue.sbatch", "-o", "out.h5", *slowly, before=[f"--ntasks={tasks}"])
    wait_until((ppipe.folder / "out.h5.checkpoint").exists, "a checkpoint")
    slurm("scancel", "--signal=USR1", job, check=True)
    wait_until(lambda: slurm.field(job, "Restarts") == "1", "the requeue")
    wait_until(lambda: slurm.field(job, "JobState") in ("COMPLETED", "FAILED"), "the second start")
    results = Results(ppipe.folder / "out.h5")
    assert_same_bits(results, expected)
    assert [results.provenance[key] for key in ["ranks", "resumed", "slurm_restart_count"]] == [tasks, 1, "1"]
    assert "run it again to resume" in (ppipe.folder / f"slurm-{job}.out").read_text()


@pytest.mark.parametrize("plugin", ["none", "pmi2"])
def test_the_wrong_mpi_plugin_is_refused(slurm, ppipe, plugin):
    undisturbed(ppipe, 10)
    done = slurm(
        "srun", "-n3", f"--mpi={plugin}", "ppipe", "run", "job.yaml", "-o", "out.h5", cwd=ppipe.folder
    )
    if done.returncode == 0 and plugin == "pmi2":  # this MPI speaks it
        assert Results(ppipe.folder / "out.h5").provenance["ranks"] == 3
        return
    assert done.returncode == 2 and done.stderr.count("--mpi=pmix") == 1, done.stderr
    assert ppipe.names() == ["data.h5", "job.yaml"]


@pytest.mark.parametrize("plugin", ["none", "pmix"])
def test_a_command_in_an_interactive_shell_runs_alone(slurm, ppipe, plugin):
    expected = undisturbed(ppipe, 10)
    ours, theirs = pty.openpty()
    shell = ["bash", "--norc", "-ic", "[[ -t 0 ]] && ppipe run job.yaml -q -o out.h5; exit 0"]
    subprocess.run(
        ["srun", "-n3", f"--mpi={plugin}", "--pty", *shell],
        **{
            "cwd": ppipe.folder,
            "env": slurm.env,
            "stdin": theirs,
            "stdout": theirs,
            "timeout": 300,
            "check": True,
        },
    )
    os.close(theirs)
    os.close(ours)
    results = Results(ppipe.folder / "out.h5")
    assert_same_bits(results, expected)
    assert (results.provenance["ranks"], results.provenance["slurm_step_id"]) == (1, "0")
