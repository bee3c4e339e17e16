"""The skyline. On the GPU its time is the stage's own, from /timings. On the CPU that would add up the
threads, so the time is that of the whole stream, reading included."""

import importlib.util
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import data
import numpy as np
from measure import Bench, peer

FRONT = {"front": {"op": "skyline", "input": "x"}}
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
