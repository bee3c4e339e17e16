"""Runs programs and times them."""

import json
import os
import resource
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py

HERE = Path(__file__).parent
Inputs = Path | dict[str, dict[str, str]]  # a config's inputs; or a file, whose dataset x is the input x


def inputs_of(**paths: Path) -> dict[str, dict[str, str]]:
    return {name: {"file": str(path), "dataset": "x"} for name, path in paths.items()}


def cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(command: list[Any], cores: int = 0, limit_s: float | None = None) -> tuple[float, str]:
    """The whole process's seconds, and its output. With a limit, Python polls, which blurs short times."""
    pinned = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))] if cores else []
    start = time.perf_counter()
    done = subprocess.run(
        [*pinned, *map(str, command)], stdout=subprocess.PIPE, text=True, check=True, timeout=limit_s
    )
    return time.perf_counter() - start, done.stdout


def peer(*words: Any, cores: int = 0, limit_s: float | None = None) -> tuple[float, Any]:
    seconds, output = timed([sys.executable, HERE / "peers.py", *words], cores, limit_s)
    return seconds, json.loads(output)


@dataclass
class Timing:
    """Medians, in seconds; and the last run's small results."""

    whole: float
    stream: float
    stage: float
    cpu: float  # user and system time of the whole process
    size_bytes: int
    results: dict[str, Any]
    decode: str
    device: str

    @property
    def rate(self) -> float:
        return self.size_bytes / self.stream / 1e9


@dataclass
class Bench:
    build: Path
    folder: Path
    repeats: int
    scale: float  # of the data's size
    with_peers: bool

    def __post_init__(self) -> None:
        empty = self.build / "bench-empty"
        self.devices = (
            ["gpu", "cpu"] if empty.exists() and subprocess.run([empty]).returncode == 0 else ["cpu"]
        )
        self.figures_path = self.folder / "figures.json"
        kept = json.loads(self.figures_path.read_text()) if self.figures_path.exists() else {}
        self.figures: dict[str, Any] = {"measures": {}, "league": {}, **kept}

    def report(self, measure: str, value: str) -> None:
        """Keeps all that is known so far, so that a run that is cut short loses nothing."""
        print(f"| {measure} | {value} |", flush=True)
        self.figures["measures"][measure] = value
        self.figures_path.write_text(json.dumps(self.figures, indent=1))

    def command(
        self, inputs: Inputs, stages: dict[str, Any], device: str, settings: tuple[str, ...]
    ) -> list[Any]:
        config = {
            "inputs": inputs_of(x=inputs) if isinstance(inputs, Path) else inputs,
            "stages": stages,
            "output": "result.h5",
        }
        (self.folder / "job.yaml").write_text(json.dumps(config))
        (self.folder / "result.h5").unlink(missing_ok=True)
        options = ["-q", "--device", device, *(f"--set=run.{each}" for each in settings)]
        return [self.build / "ppipe", "run", self.folder / "job.yaml", *options]

    def ppipe(
        self,
        inputs: Inputs,
        stages: dict[str, Any],
        device: str,
        cores: int = 0,
        repeats: int = 0,
        prefix: tuple[str, ...] = (),
        settings: tuple[str, ...] = (),
    ) -> Timing:
        runs = []
        for _ in range(repeats or self.repeats):
            cpu_before = cpu_seconds_of_children()
            whole = timed([*prefix, *self.command(inputs, stages, device, settings)], cores)[0]
            cpu = cpu_seconds_of_children() - cpu_before
            with h5py.File(self.folder / "result.h5") as file:
                timings = file["timings"]
                busy = sum(stage[()] for stage in timings["stages"].values())
                runs.append((whole, timings["stream"][()], busy, cpu))
                decode = file["provenance/decode"].asstr()[()]
                used = file["provenance/device"].asstr()[()][:3]
                size_bytes = int(timings["bytes_decoded"][()])
                results = {
                    f"{name}.{key}": value[()]
                    for name, group in file["results"].items()
                    for key, value in group.items()
                    if isinstance(value, h5py.Dataset) and value.nbytes < 2**27
                }
        whole, stream, stage, cpu = map(statistics.median, zip(*runs, strict=True))
        return Timing(whole, stream, stage, cpu, size_bytes, results, decode, used)

    def ceiling(self, *words: Any, repeats: int = 0) -> float:
        return statistics.median(
            float(timed([self.build / "bench-ceilings", *words])[1]) for _ in range(repeats or self.repeats)
        )

    def peak_mib(
        self, inputs: Inputs, stages: dict[str, Any], device: str, settings: tuple[str, ...] = ()
    ) -> float:
        """Through a small Python process, since a child starts with its parent's peak."""
        script = (
            "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True);"
            "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
        )
        command = self.command(inputs, stages, device, settings)
        return int(timed([sys.executable, "-S", "-c", script, *command])[1]) / 1024
