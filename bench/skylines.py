"""The skyline. On the GPU its time is the stage's own, from /timings. On the CPU that would add up the
threads, so the time is that of the whole stream, reading included."""

import importlib.util
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import data
import h5py
import numpy as np
from contest import Contest, Rival
from measure import Bench, inputs_of, peer

FRONT = {"front": {"op": "skyline", "input": "x"}}
ALL_FRONTS = {"front": {**FRONT["front"], "ranks": "all", "duplicates": "all"}}
MOOCORE_LIMIT_S = 45


def both(bench: Bench, path: Path, repeats: int = 3) -> tuple[int, str]:
    timings = {device: bench.ppipe(path, FRONT, device, repeats=repeats) for device in bench.devices}
    rows = [timing.results["front.indices"] for timing in timings.values()]
    if not np.array_equal(rows[0], rows[-1]):
        raise SystemExit(f"{path}: the devices disagree")
    times = [
        f"{device.upper()} {1e3 * (t.stage if device == 'gpu' else t.stream):.1f} ms"
        for device, t in timings.items()
    ]
    return len(rows[0]), f"{len(rows[0]):,} rows; " + ", ".join(times)


def moocore(path: Path) -> tuple[int, float] | None:
    try:
        size, seconds = peer("moocore", path, limit_s=MOOCORE_LIMIT_S)[1]
    except subprocess.TimeoutExpired:
        return None
    return size, seconds


def standard(bench: Bench) -> None:
    n = int(10**6 * bench.scale)
    paths = {
        f"{kind} {d}": data.points(bench.folder, kind, n, d) for d in (4, 8, 12) for kind in ("indep", "anti")
    }
    theirs = {}
    if bench.with_peers and importlib.util.find_spec("moocore"):
        with ThreadPoolExecutor(max(1, data.CORES // 2)) as pool:  # it uses one thread
            theirs = dict(zip(paths, pool.map(moocore, paths.values()), strict=True))
    for name, path in paths.items():
        size, text = both(bench, path)
        if name == "anti 8":
            text += f", on 2 cores {1e3 * bench.ppipe(path, FRONT, 'cpu', cores=2, repeats=3).stream:.0f} ms"
        if name in theirs:
            found = theirs[name]
            if found and found[0] != size:
                raise SystemExit(f"{name}: moocore finds {found[0]} rows, and ppipe {size}")
            text += f"; moocore {1e3 * found[1]:,.0f} ms" if found else f"; moocore over {MOOCORE_LIMIT_S} s"
        bench.report(f"skyline, {name}, {n:,} rows", text)


def large(bench: Bench) -> None:
    n = int(2e8 * bench.scale)
    path = data.uniform(bench.folder / f"indep_{n}.h5", (n, 4))
    for device in bench.devices:
        rate, base = (
            bench.ppipe(path, stages, device, repeats=3).rate
            for stages in (FRONT, {"top": {"op": "max", "input": "x"}})
        )
        bench.report(
            f"skyline, indep 4, {n:,} rows, {device.upper()}",
            f"streams at {rate:.1f} GB/s, {rate / base:.0%} of a plain max",
        )
    bench.report(
        f"skyline, anti 8, {n // 20:,} rows", both(bench, data.points(bench.folder, "anti", n // 20, 8), 1)[1]
    )


def degenerate(bench: Bench) -> None:
    cases = [
        ("front", 1, 2),
        ("front", 10, 2),
        ("front", 1, 3),
        ("equal", 1, 4),
        ("few values", 1, 8),
        ("constant column", 1, 8),
        ("wild scales", 1, 8),
        ("worst first", 1, 8),
        ("indep", 1, 64),
    ]
    for kind, millions, d in cases:
        n = int(millions * 10**6 * bench.scale)
        bench.report(
            f"skyline, {kind.replace('front', 'all on the front')}, {n:,} rows of {d}",
            both(bench, data.points(bench.folder, kind, n, d), 1)[1],
        )


def all_ranks(rows: int, bench: Bench) -> Contest:
    def in_moocore(x: h5py.Dataset) -> Any:
        import moocore

        return moocore.pareto_rank(x[()])

    n = int(rows * bench.scale)
    files, rivals = (
        {"x": data.points(bench.folder, "indep", n, 3)},
        (Rival("moocore", "moocore", in_moocore),),
    )
    return Contest(f"all ranks of {n:,} rows of 3", files, ALL_FRONTS, "front.rank", None, rivals)


def ranks_against_moocore(bench: Bench) -> None:
    for rows in (300_000, 10**6):
        all_ranks(rows, bench).race(bench)


def time_ranks(bench: Bench, kind: str, d: int, repeats: int) -> None:
    n = int(10**6 * bench.scale)
    path, texts, found = data.points(bench.folder, kind, n, d), [], []
    for device in bench.devices:
        timings = [bench.ppipe(path, stages, device, repeats=repeats) for stages in (FRONT, ALL_FRONTS)]
        first, every = (timing.stage if device == "gpu" else timing.stream for timing in timings)
        texts.append(f"{device.upper()} {1e3 * every:.0f} ms, {every / first:.1f}x the first front's time")
        found.append(timings[1].results["front.rank"])
    if not np.array_equal(found[0], found[-1]):
        raise SystemExit(f"{path}: the devices disagree")
    bench.report(
        f"all ranks, {kind}, {n:,} rows of {d}", f"{found[0].max() + 1:,} fronts; " + "; ".join(texts)
    )


def ranks_against_first_front(bench: Bench) -> None:
    for d in (8, 3):
        time_ranks(bench, "indep", d, 3)


def degenerate_ranks(bench: Bench) -> None:
    for kind, d in [
        ("indep", 2),
        ("correlated", 3),
        ("chain", 3),
        ("front", 3),
        ("equal", 4),
        ("few values", 8),
    ]:
        time_ranks(bench, kind, d, 1)


def grouped(bench: Bench) -> None:
    n = int(10**7 * bench.scale)
    for count in (10, 10_000):
        inputs = inputs_of(
            x=data.points(bench.folder, "indep", n, 4), key=data.positions(bench.folder, n, count)
        )
        stages = {"front": {**FRONT["front"], "by": "key"}}
        timings = {device: bench.ppipe(inputs, stages, device, repeats=1) for device in bench.devices}
        rows = [timing.results["front.indices"] for timing in timings.values()]
        if not np.array_equal(rows[0], rows[-1]):
            raise SystemExit(f"{count} groups: the devices disagree")
        times = ", ".join(f"{device.upper()} {1e3 * t.stream:.0f} ms" for device, t in timings.items())
        bench.report(
            f"skyline, indep 4, {n:,} rows in {count:,} groups",
            f"{len(rows[0]):,} rows; {times} with the read",
        )


RANKS: dict[str, Callable[[Bench], None]] = {
    "moocore": ranks_against_moocore,
    "first-front": ranks_against_first_front,
    "degenerate": degenerate_ranks,
}
