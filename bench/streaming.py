"""The streaming stages and the reader."""

import os
import statistics
from pathlib import Path
from typing import Any

import data
from measure import Bench, Timing, peer, timed

MAX = {"top": {"op": "max", "input": "x"}}


def standard_job(threshold: float, top: float) -> dict[str, Any]:
    return {
        "above": {"op": "filter-count", "input": "x", "where": f"x > {threshold}"},
        **MAX,
        "bins": {"op": "histogram", "input": "x", "bins": 4096, "range": [0, top]},
    }


def answers_of(timing: Timing) -> list[Any]:
    """Of the standard job, as the peers give them."""
    return [
        timing.results["above.count"],
        timing.results["top.value"],
        timing.results["bins.counts"].tolist(),
    ]


def plain_file(bench: Bench, gib: float = 8) -> Path:
    frames = max(1, int(gib * 256 * bench.scale))
    return data.uniform(bench.folder / f"plain_{frames}.h5", (frames, *data.FRAME))


def against_peers(bench: Bench, label: str, path: Path, threshold: float, top: float) -> None:
    ours = {device: bench.ppipe(path, standard_job(threshold, top), device) for device in bench.devices}
    runs = [peer("processes", path, threshold, top) for _ in range(3 * bench.with_peers)]
    answers = [*map(answers_of, ours.values()), *(run[1] for run in runs)]
    if any(answer != answers[0] for answer in answers):
        raise SystemExit(f"{label}: the contenders disagree")
    theirs = statistics.median(run[0] for run in runs) if runs else 0
    if theirs:
        bench.report(f"{label}: h5py + NumPy, a process per core", f"{theirs:.2f} s")
    for device, timing in ours.items():
        lead = f", {theirs / timing.whole:.1f}x that" if theirs else ""
        bench.report(
            f"{label}: ppipe, {device.upper()}",
            f"{timing.whole:.2f} s{lead}; streams at {timing.rate:.1f} GB/s",
        )


def plain(bench: Bench) -> None:
    path = plain_file(bench)
    against_peers(bench, f"{8 * bench.scale:g} GiB float32", path, 0.75, 1)
    bare = path.stat().st_size / bench.ceiling("read", path, data.CORES) / 1e9
    bench.report("ceiling: a bare threaded pread", f"{bare:.1f} GB/s")
    cheap = bench.ppipe(
        path, {name: stage for name, stage in standard_job(0.75, 1).items() if name != "bins"}, "cpu"
    )
    bench.report("count + max alone, CPU", f"{cheap.rate:.1f} GB/s, {cheap.rate / bare:.0%} of that")
    for device in bench.devices:
        peaks = [bench.peak_mib(plain_file(bench, gib), standard_job(0.75, 1), device) for gib in (0.8, 8)]
        bench.report(
            f"peak host memory at {0.8 * bench.scale:g} and {8 * bench.scale:g} GiB, {device.upper()}",
            f"{peaks[0]:.0f} and {peaks[1]:.0f} MiB",
        )


def gzip(bench: Bench) -> None:
    frames, label = int(1024 * bench.scale), f"{2 * bench.scale:g} GiB shuffle+gzip uint16"
    path = data.gzip_frames(bench.folder / f"gzip_{frames}.h5", frames)
    against_peers(bench, label, path, 120, 4096)
    bench.report(f"{label}: a max alone, CPU", f"{bench.ppipe(path, MAX, 'cpu', repeats=3).rate:.1f} GB/s")


def expressions(bench: Bench) -> None:
    path = plain_file(bench)
    variants: dict[str, dict[str, Any]] = {
        "max over the first axis": {"axis": 0},
        "max over the middle axis": {"axis": 1},
        "max over the last two axes": {"axis": [1, 2]},
        "max where x > 0.25 and x < 0.75": {"where": "x > 0.25 and x < 0.75"},
        "max where 2 * x + 1 > 2": {"where": "2 * x + 1 > 2"},
        "max where x * x + x > 1": {"where": "x * x + x > 1"},
    }
    for device in bench.devices:
        base = bench.ppipe(path, MAX, device).rate
        bench.report(f"a plain max, {device.upper()}", f"{base:.1f} GB/s")
        for label, options in variants.items():
            rate = bench.ppipe(path, {"top": MAX["top"] | options}, device, repeats=3).rate
            bench.report(f"{label}, {device.upper()}", f"{rate:.1f} GB/s, {rate / base:.0%} of that")


def disk(bench: Bench) -> None:
    path = plain_file(bench)
    size_bytes = path.stat().st_size
    bare = bench.ceiling("write", bench.folder / "bare.bin", size_bytes, repeats=2)
    bench.report("ceiling: a bare write + fsync", f"{bare:.2f} s, {size_bytes / bare / 1e9:.1f} GB/s")
    for device in bench.devices:
        whole = bench.ppipe(path, {"rising": {"op": "prefix-max", "input": "x"}}, device, repeats=2).whole
        bench.report(
            f"prefix-max of {8 * bench.scale:g} GiB, saved, {device.upper()}",
            f"{whole:.2f} s, {bare / whole:.0%} of that rate",
        )
    with open(path, "rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    cold = bench.ppipe(path, standard_job(0.75, 1), bench.devices[0], repeats=1)
    bench.report(
        f"the standard job with a cold cache, {bench.devices[0].upper()}",
        f"{cold.whole:.2f} s; streams at {cold.rate:.1f} GB/s",
    )


def tiny(bench: Bench) -> None:
    path, job = data.uniform(bench.folder / "tiny.h5", (1000,)), standard_job(0.75, 1)
    bench.report(
        "a tiny job, start to exit, CPU", f"{1e3 * bench.ppipe(path, job, 'cpu', repeats=15).whole:.0f} ms"
    )
    if "gpu" in bench.devices:
        pairs = [
            (bench.ppipe(path, job, "gpu", repeats=1).whole, timed([bench.build / "bench-empty"])[0])
            for _ in range(7)
        ]
        whole, empty = map(statistics.median, zip(*pairs, strict=True))
        bench.report(
            "a tiny job, start to exit, GPU",
            f"{1e3 * whole:.0f} ms, {whole / empty:.2f}x an empty CUDA program ({1e3 * empty:.0f} ms)",
        )


def scaling(bench: Bench) -> None:
    limited = ("sh", "-c", 'ulimit -n 256 && exec "$@"', "sh")
    files = [
        bench.ppipe(
            data.small_files(bench.folder / f"files_{n}", n), MAX, "cpu", repeats=3, prefix=limited
        ).whole
        for n in (1000, 10_000)
    ]
    bench.report("1,000 and 10,000 small files under ulimit -n 256", f"{files[0]:.2f} and {files[1]:.2f} s")
    chunks = [
        bench.ppipe(data.small_chunks(bench.folder / f"chunks_{n}.h5", n), MAX, "cpu", repeats=3).whole
        for n in (20_000, 200_000)
    ]
    bench.report("20,000 and 200,000 chunks of 1 KiB", f"{chunks[0]:.3f} and {chunks[1]:.3f} s")


def kernels(bench: Bench) -> None:
    if "gpu" not in bench.devices:
        return
    rows: dict[str, list[str]] = {}
    for line in timed([bench.build / "bench-kernels"])[1].splitlines():
        name, dtype, ours, theirs = line.split(",")
        if theirs:
            rows.setdefault(f"kernel: {name}, GB/s", []).append(
                f"{dtype} {ours} ({float(ours) / float(theirs):.2f}x CUB)"
            )
        else:
            bench.report(f"ceiling: a bare {name}", f"{ours} GB/s")
    for name, cells in rows.items():
        bench.report(name, ", ".join(cells))
