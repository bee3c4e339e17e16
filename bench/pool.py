"""Gives a single-threaded peer all cores, as its users would: a process for each share of the data."""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import h5py
from contest import Rival
from data import CORES


@dataclass
class Share:
    """A range of a dataset's first or second axis, with as much of h5py's interface as the peers use."""

    whole: h5py.Dataset
    axis: int
    part: range

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(self.part) if a == self.axis else n for a, n in enumerate(self.whole.shape))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Any:
        rows = slice(None) if rows == () else rows
        if self.axis:
            return self.whole[rows, self.part.start : self.part.stop]
        chosen = self.part[rows]
        return self.whole[slice(chosen.start, chosen.stop) if isinstance(chosen, range) else chosen]


# Children inherit their task, since a closure cannot be pickled.
tasks: list[Callable[[int], Any]] = []


def do_task(number: int) -> Any:
    return tasks[-1](number)


def in_processes(count: int, task: Callable[[int], Any]) -> list[Any]:
    tasks.append(task)
    with ProcessPoolExecutor(count, multiprocessing.get_context("fork")) as processes:
        return list(processes.map(do_task, range(count)))


@dataclass
class Split:
    axes: dict[str, int]  # of the inputs that are shared out
    combine: Callable[[list[Any]], Any]

    def pooled(self, rival: Rival) -> Rival:
        def peer(**datasets: h5py.Dataset) -> Any:
            axes = {name: axis for name, axis in self.axes.items() if name in datasets}
            length = min(datasets[name].shape[axis] for name, axis in axes.items())
            count = min(CORES, length)

            def on_share(k: int) -> Any:
                part = range(length * k // count, length * (k + 1) // count)
                return rival.peer(
                    **datasets | {name: Share(datasets[name], a, part) for name, a in axes.items()}
                )

            return self.combine(in_processes(count, on_share))

        return replace(rival, name=f"{rival.name} in processes", peer=peer, is_threaded=False)
