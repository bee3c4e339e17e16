"""Decoding on the GPU, against decoding on the CPU."""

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


def deflate(bench: Bench) -> None:
    if "gpu" not in bench.devices:
        return
    for chunks, cores in (64, 0), (256, 0), (256, 4), (512, 0), (1024, 0), (4096, 0):
        count = max(1, int(chunks * bench.scale))
        path = data.gzip_frames(bench.folder / f"gzip_{count}.h5", count)
        sides: dict[str, Timing] = {
            side: bench.ppipe(
                path,
                standard_job(120, 4096),
                "gpu",
                cores,
                3 if chunks < 4096 else 1,
                settings=(f"decode={side}",),
            )
            for side in ("cpu", "gpu", "auto")
        }
        if answers_of(sides["cpu"]) != answers_of(sides["gpu"]):
            raise SystemExit(f"{path}: the sides disagree")
        best = min(sides["cpu"].stream, sides["gpu"].stream)
        rates = ", ".join(
            f"{sides[side].rate:.1f} GB/s on the {sides[side].decode.upper()}" for side in ("cpu", "gpu")
        )
        auto = sides["auto"]
        bench.report(
            f"shuffle+gzip, {count:,} chunks of 2 MiB, {cores or data.CORES} cores",
            f"{rates}; auto takes the {auto.decode.upper()}, in {auto.stream / best:.2f}x the better time",
        )
