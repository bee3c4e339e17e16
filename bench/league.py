"""The league: each job on one core, on all cores and on the GPU, beside the peers that can use the same.

Times on one core are CPU seconds, and the others are wall time. ppipe's are its whole process's. A peer runs
in a new process, so it starts CUDA as ppipe does, but its time leaves out Python's start and its imports.
"""

import os
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import arithmetic
import climate
import data
import groups
import numpy as np
import on_cupy
import order
import saving
import skylines
import specialists
import windows
from contest import Contest, Rival, check, cpu_seconds, give_peers_threads
from measure import Bench
from pool import Split, in_processes


@dataclass
class Job:
    contest: Callable[[Bench], Contest]
    split: Split | None  # how a process for each core shares the contest's peers
    on_gpu: Callable[..., Any] | None
    more: tuple[Rival, ...] = ()


LONG_SECONDS = 2.5
BY_FRAME = Split({"u": 0}, np.concatenate)
BY_PIXEL = Split({"x": 1, "u": 1, "dark": 0, "gain": 0}, partial(np.concatenate, axis=-2))
JOBS = {
    "sum": Job(arithmetic.float_sum, Split({"x": 0}, sum), on_cupy.float_sum),
    "mean": Job(arithmetic.pixel_mean, BY_PIXEL, on_cupy.pixel_mean),
    "cal-count": Job(arithmetic.calibrated_count, BY_FRAME, on_cupy.calibrated_count),
    "cal-sum": Job(arithmetic.calibrated_sum, BY_PIXEL, on_cupy.calibrated_sum),
    "row-sums": Job(arithmetic.row_sums, Split({"p": 0}, max), on_cupy.row_sums),
    "pedestal": Job(arithmetic.pedestal, Split({"u": 0, "cell": 0}, np.concatenate), on_cupy.pedestal),
    "rings": Job(groups.rings, BY_FRAME, on_cupy.rings, specialists.RINGS),
    "delays": Job(groups.delays, BY_PIXEL, on_cupy.delays),
    "sparse": Job(groups.sparse, None, on_cupy.sparse),
    "std": Job(groups.pixel_std, BY_PIXEL, on_cupy.pixel_std),
    "binning": Job(groups.binning, BY_FRAME, on_cupy.binning),
    "monthly": Job(climate.monthly_means, None, on_cupy.monthly_means, specialists.MONTHLY_MEANS),
    "log10": Job(arithmetic.log_histogram, Split({"x": 0}, sum), on_cupy.log_histogram),
    "median": Job(order.median, None, on_cupy.median, specialists.MEDIAN),
    "cells": Job(order.cell_percentile, BY_PIXEL, on_cupy.cell_percentile),
    "top": Job(
        partial(order.top, 100), Split({"x": 0}, specialists.best_of_all), on_cupy.top, specialists.TOP
    ),
    "ranks": Job(partial(skylines.all_ranks, 300_000), None, None),
    "rolling-mean": Job(
        partial(windows.rolling, "mean"), None, on_cupy.rolling_mean, specialists.rolling("mean")
    ),
    "rolling-max": Job(
        partial(windows.rolling, "max"), None, on_cupy.rolling_max, specialists.rolling("max")
    ),
    "gzip": Job(partial(saving.compressed, "counts", "gzip"), None, None, specialists.GZIP),
}


def time_rival(bench: Bench, contest: Contest, rival: Rival, hardware: str) -> float | None:
    """None if it is not installed. Its answer is checked against ppipe's last."""

    def once(_: int) -> float | None:
        cores = sorted(os.sched_getaffinity(0))[: 1 if hardware == "core" else None]
        os.sched_setaffinity(0, cores)
        give_peers_threads(len(cores) if rival.is_threaded else 1)
        if not rival.load():
            return None
        seconds, answer = contest.run_peer(
            rival.peer, cpu_seconds if hardware == "core" else time.perf_counter
        )
        check(f"{contest.label}, {rival.name}", contest.stored_answer(bench), answer, rival.tolerance)
        return seconds

    seconds: float | None = in_processes(1, once)[0]
    return seconds


def rivals_on(hardware: str, job: Job, contest: Contest) -> list[Rival]:
    rivals = [*contest.contenders, *job.more]
    if hardware == "gpu":
        return [Rival("CuPy", "cupy", job.on_gpu, 1e-6)] if job.on_gpu else []
    if hardware == "core":
        return [rival for rival in rivals if " in " not in rival.name]  # those are others' pools
    pooled = [job.split.pooled(rival) for rival in contest.contenders] if job.split else []
    return pooled + [rival for rival in rivals if rival.is_threaded]


def compete(bench: Bench, job: Job, contest: Contest, hardware: str) -> dict[str, Any]:
    """They take turns. A peer that is far behind or takes long has only one; CuPy has one more, to compile
    its kernels."""
    timings, absent = [], []
    rivals = rivals_on(hardware, job, contest) if bench.with_peers else []
    theirs: dict[str, list[float]] = {}
    for repeat in range(bench.repeats):
        device = "gpu" if hardware == "gpu" else "cpu"
        timings.append(bench.ppipe(contest.inputs, contest.stages, device, int(hardware == "core"), 1))
        for rival in rivals:
            if repeat == 0 and hardware == "gpu":
                time_rival(bench, contest, rival, hardware)
            if (seconds := time_rival(bench, contest, rival, hardware)) is not None:
                theirs.setdefault(rival.name, []).append(seconds)
        best = min(map(min, theirs.values()), default=0)
        absent += [rival.name for rival in rivals if rival.name not in theirs]
        limit = min(2 * best, LONG_SECONDS)
        rivals = [rival for rival in rivals if rival.name in theirs and min(theirs[rival.name]) < limit]
    return {
        "ppipe": statistics.median(each.cpu if hardware == "core" else each.whole for each in timings),
        "stream": statistics.median(each.stream for each in timings),
        "peers": {name: statistics.median(seconds) for name, seconds in theirs.items()},
        "absent": absent,
    }


def describe(bench: Bench, contest: Contest) -> dict[str, Any]:
    """With the rate of a bare read of its largest file, on all cores. Leaves all its files in the cache."""
    sizes = {path: path.stat().st_size for path in contest.files.values()}
    for path in sizes:
        bench.ceiling("read", path, data.CORES, repeats=1)
    largest = max(sizes, key=sizes.__getitem__)
    rate = sizes[largest] / bench.ceiling("read", largest, data.CORES)
    return {
        "label": contest.label,
        "bytes": sum(sizes.values()),
        "read_rate": rate,
        "scale": bench.scale,
        "repeats": bench.repeats,
    }


def check_own_answers(contest: Contest, answers: set[bytes]) -> None:
    if len(answers) > 1:
        raise SystemExit(f"{contest.label}: ppipe's own runs disagree")


def times_text(seconds: dict[str, float], absent: list[str]) -> str:
    return "; ".join([*(f"{k} {v:.3f} s" for k, v in seconds.items()), *(f"{k} is absent" for k in absent)])


def play(name: str, bench: Bench) -> None:
    job = JOBS[name]
    contest = job.contest(bench)
    record, answers = describe(bench, contest), set()
    hardware = ["core", "cores", "gpu"][: 1 + len(bench.devices)]
    for each in hardware:
        record[each] = compete(bench, job, contest, each)
        answers.add(contest.stored_answer(bench).tobytes())
    check_own_answers(contest, answers)
    bench.figures["league"][name] = record
    for each in hardware:
        found = record[each]
        bench.report(
            f"{contest.label}, {each}",
            times_text({"ppipe": found["ppipe"], **found["peers"]}, found["absent"]),
        )


def headline(bench: Bench) -> None:
    """A job too long for one core. Each peer runs once, on the CPU with a process for each core."""
    contest = groups.compressed_rings(bench)
    seconds, answers, absent = (
        {"a bare read": bench.ceiling("read", contest.files["u"], data.CORES)},
        set(),
        [],
    )
    for device in [*bench.devices, "auto"]:
        seconds[f"ppipe, {device}"] = bench.ppipe(contest.inputs, contest.stages, device).whole
        answers.add(contest.stored_answer(bench).tobytes())
    check_own_answers(contest, answers)
    rivals = [BY_FRAME.pooled(rival) for rival in [*contest.contenders, *specialists.RINGS]]
    rivals += rivals_on("gpu", JOBS["rings"], contest) if "gpu" in bench.devices else []
    for rival in rivals if bench.with_peers else []:
        if (found := time_rival(bench, contest, rival, "cores")) is None:
            absent.append(rival.name)
        else:
            seconds[rival.name] = found
    bench.report(contest.label, times_text(seconds, absent))
