"""Slices of one dataset share one decoding of each chunk, and so do the tiles of a broadcast."""

import itertools
import sys
import zlib

import h5py
import numpy as np
import oracle
import pytest
from harness import Backend, Ppipe, Results, assert_same_bits
from processes import finish, interrupt
from test_reading_memory import MEASURE

GZIP = {"compression": "gzip", "compression_opts": 1}
ON_CPU = ["--set", "run.decode=cpu"]
SHAPE = (120, 60, 70)
CHUNKS = [(1, 60, 70), (16, 60, 70), (120, 7, 9), (7, 11, 13)]
DIFFERENCE = {
    "change": {"op": "compute", "input": "s0 - s1"},
    "total": {"op": "sum", "input": "change * change", "axis": 0},
}
SCAN = {"so_far": {"op": "prefix-max", "input": "s0 - s1"}}


def numbers(shape=SHAPE):
    return np.random.default_rng(0).integers(0, 999, shape, "i4")


def text_of(slices):
    return ", ".join(f"{each.start or ''}:{each.stop or ''}:{each.step or ''}" for each in slices)


def neighbours(axis, distance=1):
    return [(*[slice(None)] * axis, each) for each in (slice(None, -distance), slice(distance, None))]


def job(slices, stages, file="data.h5"):
    inputs = {
        f"s{k}": {"file": file, "dataset": "x", "slice": text_of(each)} for k, each in enumerate(slices)
    }
    return {"inputs": inputs, "stages": stages}


def assert_right(results, x, slices):
    """Against NumPy, since the oracle is slow on so many integers."""
    s = [x[each].astype("i8") for each in slices]
    answers = {
        "total": ("value", lambda: ((s[0] - s[1]) ** 2).sum(0)),
        "so_far": ("values", lambda: np.maximum.accumulate((s[0] - s[1]).ravel()).reshape(s[0].shape)),
        "weighted": ("value", lambda: sum((k + 1) * each for k, each in enumerate(s)).sum(1)),
    }
    (name,) = answers.keys() & results.keys()
    key, answer = answers[name]
    np.testing.assert_array_equal(results[name][key], answer(), strict=True)


def timings_of(ppipe, x, slices, stages, *words):
    """Of each back end, whose results must be right."""
    all_timings = []
    for backend in ppipe.backends:
        results = ppipe.only(backend.name).run(job(slices, stages), *words)
        assert_right(results, x, slices)
        all_timings.append(results.timings)
    return all_timings


def decoded(ppipe, x, slices, stages, *words):
    """The most that a back end decodes on the CPU, in datasets."""
    all_timings = timings_of(ppipe, x, slices, stages, *ON_CPU, *words)
    return max(timings["bytes_decoded"] for timings in all_timings) / x.nbytes


@pytest.mark.threads
@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize("chunks", CHUNKS, ids=str)
def test_a_difference_decodes_each_chunk_once(ppipe, chunks, axis):
    x = numbers()
    ppipe.write_data({"x": x}, chunks=chunks, **GZIP)
    for stages, words in [
        (DIFFERENCE, ["--threads", 4]),
        (DIFFERENCE, ["--threads", 4, "--batch", "9K"]),
        (DIFFERENCE, ["--threads", 2, "--memory", "4M"]),
        (SCAN, ["--threads", 3, "--batch", "40K"]),
    ]:
        assert decoded(ppipe, x, neighbours(axis), stages, *words) == 1, words


@pytest.mark.parametrize("chunks", CHUNKS, ids=str)
def test_shared_chunks_are_not_read_again(ppipe, chunks):
    x = numbers()
    ppipe.write_data({"x": x}, chunks=chunks, **GZIP)
    with h5py.File(ppipe.folder / "data.h5") as file:
        stored_bytes = file["x"].id.get_storage_size()
    for timings in timings_of(ppipe, x, neighbours(0), DIFFERENCE, *ON_CPU, "--threads", 1):
        # The first chunk of `:-1` is read together with its neighbours, which `1:` has decoded.
        assert stored_bytes <= timings["bytes_read"] <= stored_bytes + 256 * 1024


@pytest.mark.threads
@pytest.mark.parametrize("chunks", CHUNKS, ids=str)
@pytest.mark.parametrize("reach", [(8, 0, 0), (0, 2, 2), (2, 0, 2)], ids=str)
def test_nine_shifts(ppipe, chunks, reach):
    x = numbers()
    ppipe.write_data({"x": x}, chunks=chunks, **GZIP)
    slices = [
        tuple(
            slice(start, start + length - most)
            for start, length, most in zip(starts, SHAPE, reach, strict=True)
        )
        for starts in itertools.product(*(range(most + 1) for most in reach))
    ]
    stages = {"weighted": {"op": "sum", "input": " + ".join(f"{k + 1} * s{k}" for k in range(9)), "axis": 1}}
    assert decoded(ppipe, x, slices, stages, "--threads", 4, "--batch", "300K") == 1


@pytest.mark.threads
@pytest.mark.parametrize("seed", range(12))
def test_random_slices_of_files_with_other_chunks(ppipe, seed):
    rng = np.random.default_rng(seed)
    x = numbers((60, 20, 24))
    for k, part in enumerate(np.split(x, np.sort(rng.choice(np.arange(1, 60), 3, replace=False)))):
        chunks = tuple(int(rng.integers(1, length + 1)) for length in part.shape)
        ppipe.write_data({"x": part}, f"part{k}.h5", chunks=chunks, **GZIP)
    steps = rng.choice([1, 1, 2, 3], 3)
    slices = [
        tuple(
            slice(start, start + length - 6, step)
            for start, length, step in zip(rng.integers(0, 7, 3), x.shape, steps, strict=True)
        )
        for _ in range(3)
    ]
    stages = {"s": {"op": str(rng.choice(["sum", "prefix-min"])), "input": "s0 * s1 - s2", "axis": seed % 3}}
    words = ["--threads", 3, "--batch", rng.choice(["4K", "30K", "1M"])]
    results = ppipe.run(job(slices, stages, "part*.h5"), *ON_CPU, *words)
    known = {f"s{k}": oracle.Array.of(x[each], None) for k, each in enumerate(slices)}
    assert_same_bits(results, oracle.run(known, stages))
    assert results.timings["bytes_decoded"] <= x.nbytes


def test_even_and_odd_frames(ppipe):
    x = numbers()
    ppipe.write_data({"x": x}, chunks=(5, 60, 70), **GZIP)
    assert decoded(ppipe, x, [np.s_[0::2,], np.s_[1::2,]], DIFFERENCE, "--batch", "64K") == 1


def test_distant_slices_share_only_if_memory_holds_what_lies_between(ppipe):
    x = numbers((600, 60, 70))
    ppipe.write_data({"x": x}, chunks=(1, 60, 70), **GZIP)
    slices, words = neighbours(0, 200), ["--threads", 2, "--batch", "64K"]
    assert decoded(ppipe, x, slices, DIFFERENCE, *words) == 1
    assert decoded(ppipe, x, slices, DIFFERENCE, *words, "--memory", "3M") == 800 / 600
    assert "scratch file" not in ppipe.call("check", "job.yaml", *words, "--memory", "3M").stdout


@pytest.mark.parametrize(("distance", "least", "most"), [(100, 100, 140), (1000, 0, 40)])
def test_what_waits_is_bounded_in_any_memory(cpu, distance, least, most):
    with h5py.File(cpu.folder / "data.h5", "w") as file:
        file.create_dataset("x", (4000, 512, 512), "i4", chunks=(1, 512, 512), **GZIP)[0] = 1
    cpu.write_config(job(neighbours(0, distance), {"top": {"op": "max", "input": "s0 - s1"}}))
    plan = cpu.call("check", "job.yaml", "--device", "cpu", "--threads", 2, "--memory", "8G").stdout
    amount, unit = plan.split("memory: ")[1].split()[:2]
    assert unit == "MiB" and least < float(amount) < most


def test_a_damaged_chunk_ends_every_slice(ppipe):
    ppipe.write_data({"x": numbers()}, chunks=CHUNKS[0], **GZIP)
    with h5py.File(ppipe.folder / "data.h5", "r+") as file:
        file["x"].id.write_direct_chunk((77, 0, 0), b"not deflate")
    message = ppipe.fail(job(neighbours(0), DIFFERENCE), 3, *ON_CPU, "--threads", 4, "--batch", "20K")
    assert "the chunk at (77, 0, 0)" in message


@pytest.mark.parametrize("chunks", CHUNKS, ids=str)
def test_a_gpu_that_decodes_gives_the_same(ppipe, chunks):
    x = numbers()
    ppipe.write_data({"x": x}, chunks=chunks, **GZIP)
    results = ppipe.run(job(neighbours(0), DIFFERENCE), "--set", "run.decode=gpu")
    assert_right(results, x, neighbours(0))


@pytest.mark.usefixtures("mpi")
@pytest.mark.parametrize(
    ("shape", "chunks", "axis"),
    [((960, 30, 70), (1, 30, 70), 0), ((1920, 30, 35), (4, 10, 35), 0), ((30, 960, 70), (30, 2, 10), 1)],
    ids=str,
)
def test_ranks_decode_twice_only_where_their_ranges_meet(ppipe, shape, chunks, axis):
    x = numbers(shape)
    ppipe.write_data({"x": x}, chunks=chunks, **GZIP)
    edges = 3 * 12  # a rank has 8 ranges, or a few more
    most = 1 + edges * chunks[axis] / shape[axis]
    assert (
        decoded(ppipe.on_ranks(3), x, neighbours(axis), DIFFERENCE, "--threads", 3, "--batch", "16K") <= most
    )


@pytest.mark.threads
@pytest.mark.parametrize(("chunks", "axis"), [((1, 60, 70), 0), ((7, 11, 13), 0), ((900, 4, 5), 2)], ids=str)
def test_a_resumed_run_decodes_the_rest_once(ppipe, chunks, axis):
    x = numbers((900, 60, 70))
    ppipe.write_data({"x": x}, chunks=chunks, **GZIP)
    undisturbed = ppipe.only("cpu").run(job(neighbours(axis), DIFFERENCE))
    assert_right(undisturbed, x, neighbours(axis))
    (ppipe.folder / "out.h5").unlink()
    interrupt(ppipe)
    results = finish(ppipe, undisturbed, 1, "--threads", 4, "--batch", "50K")[0]
    assert 0 < results.timings["bytes_decoded"] <= x.nbytes


@pytest.mark.limits
@pytest.mark.usefixtures("mpi")
@pytest.mark.parametrize(
    ("shape", "chunks", "axis", "op"),
    [((1024, 256, 256), (1, 256, 256), 0, "prefix-max"), ((64, 32, 32768), (64, 1, 1024), 1, "compute")],
    ids=str,
)
def test_chunks_do_not_wait_for_another_rank(cpu, shape, chunks, axis, op):
    """The ranges are so short that each rank leaves the other a part of most chunks."""
    stored = zlib.compress(np.ones(chunks, "i4").tobytes())
    with h5py.File(cpu.folder / "data.h5", "w") as file:
        dataset = file.create_dataset("x", shape, "i4", chunks=chunks, **GZIP)
        for origin in itertools.product(*map(range, (0, 0, 0), shape, chunks)):
            dataset.id.write_direct_chunk(origin, stored)

    def peak_mib(formula):
        stages = {
            "both": {"op": op, "input": formula, "save": "none"},
            "top": {"op": "max", "input": "both"},
        }
        cpu.write_config(job(neighbours(axis), stages))
        command = [sys.executable, "-S", "-c", MEASURE, *cpu.on_ranks(2).backends[0].command]
        words = ["-q", "-o", "out.h5", "--device", "cpu", "--threads", 1, "--memory", "4G", "--batch", "512K"]
        done = Ppipe([Backend("cpu", command)], cpu.folder).call("run", "job.yaml", *words)
        status, peak_kib = map(int, done.stdout.split())
        assert status == 0, done.stderr
        assert Results(cpu.folder / "out.h5")["top"]["value"] == 2
        return peak_kib / 1024

    assert peak_mib("s0 + s1") < peak_mib("s0 + s0") + 48


BROADCASTS = {
    "map": ((12, 300, 400), (300, 400), (150, 400), "w"),
    "map in columns": ((12, 300, 400), (300, 400), (300, 16), "w"),
    "factor for each row": ((400_000, 3), (400_000,), (50_000,), "w[:, None]"),
    "factor for each column": ((300, 4, 1200), (300, 1200), (70, 500), "w[:, None, :]"),
}


def broadcast_job(ppipe, name):
    """With `--memory 3M`, w is too large to hold. Also gives the answer, and the size of the inputs."""
    shape, own_shape, chunks, term = BROADCASTS[name]
    x, w = numbers(shape), numbers(own_shape).astype("i8")
    inputs = ppipe.write_data({"x": x}) | ppipe.write_data({"w": w}, "w.h5", chunks=chunks, **GZIP)
    config = {"inputs": inputs, "stages": {"s": {"op": "sum", "input": f"x * {term}"}}}
    return config, (x * eval(term, {"w": w})).sum(), x.nbytes + w.nbytes


@pytest.mark.threads
@pytest.mark.parametrize("name", BROADCASTS)
def test_a_broadcast_input_is_decoded_once(ppipe, name):
    config, answer, size_bytes = broadcast_job(ppipe, name)
    for words in ["--threads", 1], ["--threads", 3, "--batch", "8K"]:
        results = ppipe.run(config, *ON_CPU, "--memory", "3M", *words)
        assert (results["s"]["value"], results.timings["bytes_decoded"]) == (answer, size_bytes), words


@pytest.mark.usefixtures("mpi")
@pytest.mark.parametrize("name", BROADCASTS)
def test_each_rank_decodes_a_broadcast_input_at_most_once(cpu, name):
    config, answer, size_bytes = broadcast_job(cpu, name)
    results = cpu.on_ranks(2).run(config, "--memory", "3M", "--threads", 2, "--batch", "8K")
    assert results["s"]["value"] == answer
    assert results.timings["bytes_decoded"] <= size_bytes + 8 * np.prod(BROADCASTS[name][1])
