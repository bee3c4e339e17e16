"""One job on one thread, done by ppipe and by h5py + NumPy or other libraries."""

import importlib
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from measure import Bench, Timing, inputs_of


def check(label: str, ours: Any, theirs: Any) -> None:
    """NumPy's float sums are not exact, so floats need only be close: to the precision of NumPy's answer."""
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    slack = (
        max(1e-10, 2 * np.finfo(theirs.dtype).eps) * np.abs(theirs).max() if theirs.dtype.kind == "f" else 0
    )
    if ours.shape != theirs.shape or not (np.abs(ours - theirs) <= slack).all():
        raise SystemExit(f"{label}: the contenders disagree")


@dataclass
class Rival:
    """A peer whose library may be absent."""

    name: str
    module: str
    peer: Callable[..., Any]

    def load(self) -> bool:
        """Keeps the import out of the peer's time."""
        try:
            importlib.import_module(self.module)
        except ImportError:
            return False
        return True


@dataclass
class Contest:
    label: str
    files: dict[str, Path]  # by the name of the input; each has a dataset x
    stages: dict[str, Any]
    answer: str  # as stage.dataset
    # NumPy's way, if it has one. It takes the open datasets by name, and returns the answer.
    peer: Callable[..., Any] | None
    rivals: tuple[Rival, ...] = ()

    def run_peer(self, peer: Callable[..., Any]) -> tuple[float, Any]:
        """Its CPU seconds run from opening the files to closing them, so Python's start is left out."""
        start = time.process_time()
        with ExitStack() as stack:
            answer = peer(**{k: stack.enter_context(h5py.File(v))["x"] for k, v in self.files.items()})
        return time.process_time() - start, answer

    def run_ppipe(self, bench: Bench, *settings: str) -> Timing:
        return bench.ppipe(inputs_of(**self.files), self.stages, "cpu", repeats=1, settings=settings)

    def race(self, bench: Bench) -> None:
        """They take turns. ppipe's CPU seconds are its whole process's, with the result file."""
        in_numpy = [Rival("NumPy", "numpy", self.peer)] if self.peer else []
        rivals = [*in_numpy, *self.rivals] if bench.with_peers else []
        ours = []
        theirs: dict[str, list[float]] = {rival.name: [] for rival in rivals if rival.load()}
        for _ in range(bench.repeats):
            timing = self.run_ppipe(bench, "threads=1")
            ours.append(timing.cpu)
            for rival in rivals:
                if rival.name in theirs:
                    seconds, answer = self.run_peer(rival.peer)
                    check(f"{self.label}, {rival.name}", timing.results[self.answer], answer)
                    theirs[rival.name].append(seconds)
        medians = {name: statistics.median(seconds) for name, seconds in theirs.items()}
        text = f"{statistics.median(ours):.3f} CPU s"
        for name in (rival.name for rival in rivals):
            text += f"; h5py + {name} {medians[name]:.3f}" if name in medians else f"; {name} is absent"
        if medians:
            lead = min(medians.values()) / statistics.median(ours)
            text += f"; {lead:.2f}x " + ("the speed of the best" if rivals[1:] else "its speed")
        bench.report(f"{self.label}, one thread", text)

    def within(self, bench: Bench, memory: str) -> None:
        timing = self.run_ppipe(bench, f"memory={memory}")
        if bench.with_peers and self.peer:
            check(self.label, timing.results[self.answer], self.run_peer(self.peer)[1])
        peak = bench.peak_mib(inputs_of(**self.files), self.stages, "cpu", (f"memory={memory}",))
        bench.report(f"{self.label}, in --memory {memory}", f"{timing.whole:.2f} s; peak {peak:.0f} MiB")
