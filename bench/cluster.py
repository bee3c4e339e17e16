"""What ranks and checkpoints cost."""

import itertools
import os
import shutil

import data
from measure import Bench
from streaming import answers_of, plain_file, standard_job


def launcher(count: int, binding: str = "none") -> tuple[str, ...]:
    """The words that start so many ranks on this node."""
    os.environ.update(
        OMPI_ALLOW_RUN_AS_ROOT="1",
        OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
        OMPI_MCA_btl="self,vader",
        OMPI_MCA_pml="ob1",
        OMPI_MCA_rmaps_base_oversubscribe="1",
    )
    return ("mpirun", "--use-hwthread-cpus", "--bind-to", binding, "-n", str(count))


def ranks(bench: Bench) -> None:
    if not shutil.which("mpirun"):
        return
    path = plain_file(bench)
    jobs = {
        "the standard job": standard_job(0.75, 1),
        "prefix-max records": {"rising": {"op": "prefix-max", "input": "x", "save": "records"}},
    }
    for (label, job), binding in itertools.product(jobs.items(), ("hwthread", "none")):
        threads = bench.ppipe(path, job, "cpu")
        shared = bench.ppipe(path, job, "cpu", prefix=launcher(data.CORES, binding), settings=("threads=1",))
        if any(value.tobytes() != shared.results[key].tobytes() for key, value in threads.results.items()):
            raise SystemExit(f"{label}: the ranks disagree with the threads")
        bench.report(
            f"{label}, {data.CORES} CPU ranks of one thread, bound to {binding}",
            f"{shared.rate:.1f} GB/s, {shared.rate / threads.rate:.0%} of {data.CORES} threads",
        )


def checkpoints(bench: Bench) -> None:
    """The default saves one every 10 minutes, so its cost is that of one, spread over those."""
    path, job, interval = plain_file(bench), standard_job(0.75, 1), 0.02
    for device in bench.devices:
        off, default, often = (
            bench.ppipe(path, job, device, settings=(f"checkpoint={each}",))
            for each in ("off", "10m", f"{interval}s")
        )
        if answers_of(off) != answers_of(often):
            raise SystemExit("checkpoints change the answers")
        each_ms = 1e3 * (often.stream - off.stream) / (off.stream / interval)
        bench.report(
            f"checkpoints off, by default and every 20 ms, {device.upper()}",
            f"{off.rate:.1f}, {default.rate:.1f} and {often.rate:.1f} GB/s; about {each_ms:.0f} ms for one",
        )
