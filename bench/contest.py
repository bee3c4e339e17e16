"""One job on one thread, done by ppipe and by its peers. Those in Python read with h5py."""

import importlib
import os
import shutil
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from measure import Bench, Timing, cpu_seconds_of_children


def give_peers_threads(count: int) -> None:
    """Libraries read these when they are imported."""
    os.environ.update(dict.fromkeys(["POLARS_MAX_THREADS", "OMP_NUM_THREADS"], str(count)))


def peer_threads() -> int:
    return int(os.environ["OMP_NUM_THREADS"])


def cpu_seconds() -> float:
    return time.process_time() + cpu_seconds_of_children()


def check(label: str, ours: Any, theirs: Any, tolerance: float = 0) -> None:
    """The peers' sums are not exact, so floats need only be close: by default, to their type's precision."""
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    slack = 0
    if theirs.dtype.kind == "f":
        slack = max(tolerance, 1e-10, 2 * np.finfo(theirs.dtype).eps) * np.abs(theirs).max()
    if ours.shape != theirs.shape or not (np.abs(ours - theirs) <= slack).all():
        raise SystemExit(f"{label}: the contenders disagree")


@dataclass
class Rival:
    """A peer whose library may be absent."""

    name: str
    modules: str  # that it imports, with blanks between
    peer: Callable[..., Any]
    tolerance: float = 0  # of the answer's largest element, for a peer that works in float32
    is_threaded: bool = False
    program: str | None = None  # that it runs

    def load(self) -> bool:
        """Keeps the import out of the peer's time."""
        try:
            for module in self.modules.split():
                importlib.import_module(module)
        except ImportError:
            return False
        return not self.program or bool(shutil.which(self.program))


@dataclass
class Contest:
    label: str
    files: dict[str, Path]  # by the name of the input; each has the dataset `dataset`
    stages: dict[str, Any]
    answer: str  # as stage.dataset
    # NumPy's way, if it has one. It takes the open datasets by name, and returns the answer, or a function
    # that fetches it from the file that it wrote.
    peer: Callable[..., Any] | None
    rivals: tuple[Rival, ...] = ()
    dataset: str = "x"

    @property
    def inputs(self) -> dict[str, dict[str, str]]:
        return {name: {"file": str(path), "dataset": self.dataset} for name, path in self.files.items()}

    @property
    def contenders(self) -> list[Rival]:
        return [*([Rival("NumPy", "numpy", self.peer)] if self.peer else []), *self.rivals]

    def run_peer(
        self, peer: Callable[..., Any], clock: Callable[[], float] = cpu_seconds
    ) -> tuple[float, Any]:
        """Its seconds run from opening the files to closing them, so Python's start is left out."""
        start = clock()
        with ExitStack() as stack:
            answer = peer(
                **{k: stack.enter_context(h5py.File(v))[self.dataset] for k, v in self.files.items()}
            )
        return clock() - start, answer() if callable(answer) else answer

    def stored_answer(self, bench: Bench) -> Any:
        """Of ppipe's last run."""
        with h5py.File(bench.folder / "result.h5") as file:
            return file["results"][self.answer.replace(".", "/")][()]

    def run_ppipe(self, bench: Bench, *settings: str) -> Timing:
        return bench.ppipe(self.inputs, self.stages, "cpu", repeats=1, settings=settings)

    def race(self, bench: Bench) -> None:
        """They take turns. ppipe's CPU seconds are its whole process's, with the result file."""
        give_peers_threads(1)
        rivals = self.contenders if bench.with_peers else []
        ours = []
        theirs: dict[str, list[float]] = {rival.name: [] for rival in rivals if rival.load()}
        for _ in range(bench.repeats):
            timing = self.run_ppipe(bench, "threads=1")
            ours.append(timing.cpu)
            for rival in rivals:
                if rival.name in theirs:
                    seconds, answer = self.run_peer(rival.peer)
                    check(f"{self.label}, {rival.name}", self.stored_answer(bench), answer, rival.tolerance)
                    theirs[rival.name].append(seconds)
        medians = {name: statistics.median(seconds) for name, seconds in theirs.items()}
        text = f"{statistics.median(ours):.3f} CPU s"
        for name in (rival.name for rival in rivals):
            text += f"; {name} {medians[name]:.3f}" if name in medians else f"; {name} is absent"
        if medians:
            lead = min(medians.values()) / statistics.median(ours)
            text += f"; {lead:.2f}x " + ("the speed of the best" if rivals[1:] else "its speed")
        bench.report(f"{self.label}, one thread", text)

    def within(self, bench: Bench, memory: str) -> None:
        timing = self.run_ppipe(bench, f"memory={memory}")
        if bench.with_peers and self.peer:
            check(self.label, timing.results[self.answer], self.run_peer(self.peer)[1])
        peak = bench.peak_mib(self.inputs, self.stages, "cpu", (f"memory={memory}",))
        bench.report(f"{self.label}, in --memory {memory}", f"{timing.whole:.2f} s; peak {peak:.0f} MiB")
