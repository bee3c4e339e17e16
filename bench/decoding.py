"""Decoding on the GPU, against decoding on the CPU."""

import itertools
from pathlib import Path

import data
from measure import Bench, Timing, peer
from streaming import MAX, answers_of, standard_job


def bitshuffle(bench: Bench) -> None:
    frames = max(16, int(4096 * bench.scale))
    path, job = (
        data.bitshuffled_frames(bench.folder / f"bitshuffle_{frames}.h5", frames),
        standard_job(2, 4096),
    )
    label = f"{frames / 128:g} GiB bitshuffle+LZ4 (ratio {frames * 2**23 / path.stat().st_size:.1f})"
    timings = {"CPU": bench.ppipe(path, job, "cpu", repeats=2)}
    if "gpu" in bench.devices:
        timings["GPU"] = bench.ppipe(path, job, "gpu")
        timings["GPU with 4 cores"] = bench.ppipe(path, job, "gpu", cores=4, repeats=3)
        timings["GPU, decoding on the CPU"] = bench.ppipe(
            path, job, "gpu", repeats=1, settings=("decode=cpu",)
        )
    answers = [answers_of(timing) for timing in timings.values()]
    if "gpu" in bench.devices:
        timings["GPU, a max projection"] = bench.ppipe(
            path, {"top": MAX["top"] | {"axis": 0}}, "gpu", repeats=3
        )
    for name, timing in timings.items():
        bench.report(f"{label}: {name}", f"{timing.whole:.2f} s; streams at {timing.rate:.0f} GB/s")
    if bench.with_peers:
        seconds, answer = peer("processes", path, 2, 4096)
        answers.append(answer)
        bench.report(f"{label}: h5py + hdf5plugin, a process per core", f"{seconds:.2f} s")
    if any(answer != answers[0] for answer in answers):
        raise SystemExit(f"{label}: the contenders disagree")


def compare_sides(
    bench: Bench, label: str, path: Path, cores: int, repeats: int, has_auto: bool = True
) -> None:
    job = standard_job(120, 4096)
    sides: dict[str, Timing] = {
        side: bench.ppipe(path, job, "gpu", cores, repeats, settings=(f"decode={side}",))
        for side in ("cpu", "gpu-unchecked")
    }
    cpu, gpu = sides.values()
    if answers_of(cpu) != answers_of(gpu):
        raise SystemExit(f"{path}: the sides disagree")
    text = ", ".join(f"{side.rate:.1f} GB/s on the {side.decode.upper()}" for side in (cpu, gpu))
    if has_auto:
        auto = bench.ppipe(path, job, "gpu", cores, repeats)
        loss = auto.stream / min(cpu.stream, gpu.stream)
        text += f"; auto takes the {auto.decode.upper()}, in {loss:.2f}x the better time"
    bench.report(f"{label} chunks of 2 MiB, {cores or data.CORES} cores", text)


def deflate(bench: Bench) -> None:
    if "gpu" not in bench.devices:
        return
    for chunks, cores in (64, 0), (128, 0), (256, 0), (256, 4), (512, 0), (1024, 0), (4096, 0):
        count = max(1, int(chunks * bench.scale))
        path = data.gzip_frames(bench.folder / f"gzip_{count}.h5", count)
        compare_sides(bench, f"shuffle+gzip, {count:,}", path, cores, 3 if chunks < 4096 else 1)


def lz4_and_zstd(bench: Bench) -> None:
    if "gpu" not in bench.devices:
        return
    for codec, is_bright, chunks in itertools.product(("lz4", "zstd"), (True, False), (256, 2048)):
        count, name = max(1, int(chunks * bench.scale)), f"shuffle+{codec}" if is_bright else codec
        path = data.plugin_frames(bench.folder / f"{name}_{count}.h5", count, codec, is_bright)
        compare_sides(
            bench,
            f"{name} of mean {100 if is_bright else 0.5}, {count:,}",
            path,
            0,
            3,
            has_auto=codec == "lz4",
        )
