"""Chunks that go to the GPU as stored. The CPU back end runs beside each, and must give the same bits."""

import re
import struct
import subprocess
import zlib

import h5py
import hdf5plugin
import numpy as np
import pytest
from harness import TYPES, Results, random_array
from test_reading import random_slice

FORCED = ["--set", "run.decode=gpu-unchecked"]
STORAGE = {
    "bitshuffle": dict(hdf5plugin.Bitshuffle()),
    "deflate": {"compression": "gzip"},
    "shuffle+deflate": {"compression": "gzip", "shuffle": True},
    "lz4": dict(hdf5plugin.LZ4()),
    "shuffle+lz4": {**hdf5plugin.LZ4(), "shuffle": True},
    "shuffle+zstd": {**hdf5plugin.Zstd(), "shuffle": True},
}


@pytest.fixture
def gpu(ppipe):
    if ppipe.backends[-1].name == "cpu":
        pytest.skip("needs a GPU or the test device")
    return ppipe


@pytest.fixture(params=STORAGE)
def storage(request, gpu):
    backend = gpu.backends[-1]
    if (
        request.param.endswith(("deflate", "zstd"))
        and backend.name == "gpu"
        and "nvCOMP" not in gpu.call("--version", backend=backend).stdout
    ):
        pytest.skip("ppipe was built without nvCOMP")
    return STORAGE[request.param]


def varied(rng, storage):
    """With some block size or level."""
    choices = {
        hdf5plugin.BSHUF_ID: [hdf5plugin.Bitshuffle(nelems=n) for n in (0, 0, 8, 24, 1000, 6000)],
        hdf5plugin.LZ4_ID: [hdf5plugin.LZ4(nbytes=n) for n in (0, 0, 13, 1001, 70_000)],
        hdf5plugin.ZSTD_ID: [hdf5plugin.Zstd(clevel=n) for n in (1, 3, 9, 19)],
        "gzip": [{"compression_opts": n} for n in (0, 1, 6, 9)],
    }[storage["compression"]]
    return {**storage, **choices[rng.integers(len(choices))]}


def copies(ppipe, specs, *words, **options):
    inputs = {name: {"file": "data.h5", "dataset": name, **spec} for name, spec in specs.items()}
    stages = {f"of_{name}": {"op": "compute", "input": name, "save": "values"} for name in inputs}
    return ppipe.run({"inputs": inputs, "stages": stages}, *words, **options)


def assert_gpu_gives(ppipe, expected, *words, specs=None, **options):
    results = copies(ppipe, specs or {name: {} for name in expected}, *FORCED, *words, **options)
    for name, array in expected.items():
        np.testing.assert_array_equal(results[f"of_{name}"]["values"], array, name, strict=True)
    assert results.provenance["decode"] == "gpu"
    return results


@pytest.mark.threads
@pytest.mark.parametrize("seed", [pytest.param(0, marks=pytest.mark.kernels), 1, 2, 3])
def test_random_layouts(gpu, storage, seed):
    """Every element size; odd blocks and tails; edge and unwritten chunks; slices."""
    rng = np.random.default_rng(seed)
    specs, expected = {}, {}
    with h5py.File(gpu.folder / "data.h5", "w") as file:
        for k, dtype in enumerate(TYPES):
            rank = rng.integers(1, 4)
            shape = tuple(int(n) for n in rng.integers(2, [90_000, 400, 60][rank - 1], rank))
            chunks = tuple(int(rng.integers(1 + n // 6, n + 1)) for n in shape)
            options = varied(rng, storage)
            stored = dtype.newbyteorder(rng.choice(["<", ">"]))
            dataset = file.create_dataset(f"x{k}", shape, stored, chunks=chunks, fillvalue=42, **options)
            array = np.full(shape, 42, dtype)
            written = tuple(slice(int(rng.integers(n)) * (k % 2), None) for n in shape)
            noise = random_array(
                rng, dtype, array[written].shape, rng.choice([0, 0.02]), rng.choice([1, 100])
            )
            array[written] = dataset[written] = np.sort(noise) if rng.random() < 0.3 else noise
            text = random_slice(rng, shape) if rng.random() < 0.4 else "..."
            specs[f"x{k}"], expected[f"x{k}"] = {"slice": text}, np.asarray(eval(f"array[{text}]"))
    assert_gpu_gives(gpu, expected, "--batch", rng.choice(["4K", "100K", "4M"]), "--threads", 3, specs=specs)


@pytest.mark.kernels
def test_records_of_an_odd_size(gpu, storage):
    table = np.zeros(5003, [("a", "u1"), ("b", "<i4"), ("c", ">u2")])
    table["b"] = np.arange(len(table)) ** 2 % 1001
    gpu.write_data({"x": table}, chunks=(1001,), **storage)
    assert_gpu_gives(gpu, {"x": table["b"]}, specs={"x": {"field": "b"}})


@pytest.mark.kernels
@pytest.mark.parametrize(("name", "unit"), [("bitshuffle", 8), ("lz4", 1)])
def test_repeats_at_every_short_distance(gpu, name, unit):
    """Bytes or bit rows that repeat, so that LZ4 finds matches that overlap themselves."""
    rng = np.random.default_rng(0)
    rows = [np.resize(rng.integers(0, 256, unit * period, "u1"), 8192) for period in range(1, 80)]
    gpu.write_data({"x": np.array(rows)}, chunks=(1, 8192), **STORAGE[name])
    assert_gpu_gives(gpu, {"x": np.array(rows)})


def test_chunks_larger_than_a_slot(gpu, storage):
    x = np.random.default_rng(0).integers(0, 2**31, (3, 1_300_000), "i4")
    gpu.write_data({"x": x}, chunks=(1, x.shape[1]), **storage)
    results = assert_gpu_gives(gpu, {"x": x})
    assert results.timings["bytes_decoded"] == x.nbytes and results.timings["decode"] > 0


def test_more_chunks_than_the_lists_hold(gpu, storage):
    x = np.arange(16 * 15_000, dtype="u2")
    gpu.write_data({"x": x}, chunks=(16,), **storage)
    assert_gpu_gives(gpu, {"x": x}, "--threads", 1)


def test_skipped_filters(gpu, storage):
    x = np.arange(4000, dtype="i4")
    gpu.write_data({"x": x}, chunks=(1000,), **storage)
    with h5py.File(gpu.folder / "data.h5", "r+") as file:
        file["x"].id.write_direct_chunk((1000,), x[1000:2000].tobytes(), filter_mask=3)
        if storage is STORAGE["shuffle+deflate"]:
            file["x"].id.write_direct_chunk((2000,), zlib.compress(x[2000:3000].tobytes()), filter_mask=1)
    assert_gpu_gives(gpu, {"x": x})


def test_a_detector_of_modules_with_gaps(gpu, storage):
    modules = np.random.default_rng(0).poisson(0.5, (2, 9, 30, 40)).astype("u2")
    layout, whole = h5py.VirtualLayout((9, 70, 44), "u2"), np.full((9, 70, 44), 65535, "u2")
    for k, frames in enumerate(modules):
        gpu.write_data({"data": frames}, f"module{k}.h5", chunks=(1, 30, 40), **storage)
        place = np.s_[:, 35 * k : 35 * k + 30, 2:42]
        layout[place], whole[place] = h5py.VirtualSource(f"module{k}.h5", "data", frames.shape), frames
    with h5py.File(gpu.folder / "data.h5", "w") as file:
        file.create_virtual_dataset("x", layout, fillvalue=65535)
    assert_gpu_gives(gpu, {"x": whole})


def test_what_the_gpu_refuses_the_cpu_decodes(ppipe):
    device = ppipe.only("test-device")
    if not device.backends:
        pytest.skip("needs the test device")
    x = np.arange(50_000, dtype="i4")
    device.write_data({"x": x}, chunks=(3000,), **STORAGE["bitshuffle"])
    assert (
        assert_gpu_gives(device, {"x": x}, env={"PPIPE_TEST_ON_DAMAGE": "2"}).timings["bytes_decoded"]
        == x.nbytes
    )


def test_damage_that_brings_the_gpu_down_is_still_named(ppipe):
    device = ppipe.only("test-device")
    if not device.backends:
        pytest.skip("needs the test device")
    inputs = device.write_data({"x": np.arange(50_000)}, chunks=(1000,), compression="gzip")
    with h5py.File(device.folder / "data.h5", "r+") as file:
        file["x"].id.write_direct_chunk((7000,), zlib.compress(bytes(8000))[:-1] + b"?")
    config = {"inputs": inputs, "stages": {"s": {"op": "max", "input": "x"}}}
    assert "the chunk at (7000,)" in device.fail(
        config, 3, *FORCED, "--batch", "8K", env={"PPIPE_TEST_ON_DAMAGE": "1"}
    )


def test_the_choice_is_shown_and_recorded(gpu):
    def plan(*words):
        return gpu.call("check", "job.yaml", *words, backend=gpu.backends[-1]).stdout

    gpu.write_data({"x": np.zeros((9, 1000), "u2")}, chunks=(1, 1000), **STORAGE["bitshuffle"])
    assert copies(gpu, {"x": {}}).provenance["decode"] == "cpu"
    assert "with a GPU, " in plan() and "decoded on the CPU, since that is faster" in plan()
    assert "/x is decoded on the GPU" in plan(*FORCED, "--device", "gpu")
    with h5py.File(gpu.folder / "data.h5", "w") as file:
        file.create_dataset("x", (64, 2**20), "u2", chunks=(1, 2**20), **STORAGE["bitshuffle"])
    assert "decoded on the GPU" in plan() and "since `decode` says so" in plan("--set", "run.decode=cpu")
    gpu.write_data({"x": np.zeros(1000)}, compression="lzf")
    assert "since the GPU takes only" in plan(*FORCED)


def test_the_choice_for_lz4_follows_its_contents(gpu):
    """Long runs suit a warp, and many short matches do not, unless the blocks are small."""

    def side(frame, block_bytes=0, damages=False):
        with h5py.File(gpu.folder / "data.h5", "w") as file:
            x = file.create_dataset("x", (32, 2**21), "u1", chunks=(1, 2**21), **hdf5plugin.LZ4(block_bytes))
            x[16] = frame
            if damages:
                x.id.write_direct_chunk((16, 0), x.id.read_direct_chunk((16, 0))[1][:-9])
        plan = gpu.call("check", "job.yaml", "--threads", 2, backend=gpu.backends[-1]).stdout
        return re.search("decoded on the (...)", plan)[1]

    inputs = {"x": {"file": "data.h5", "dataset": "x"}}
    gpu.write_config({"inputs": inputs, "stages": {"s": {"op": "max", "input": "x"}}})
    noise = np.random.default_rng(0).poisson(0.5, 2**21)
    assert [side(7), side(noise), side(noise, 2**14), side(7, damages=True)] == ["GPU", "CPU", "GPU", "CPU"]


def test_zstd_is_opt_in(gpu):
    gpu.write_data({"x": np.arange(1000)}, **STORAGE["shuffle+zstd"])
    assert copies(gpu, {"x": {}}, "--set", "run.decode=gpu").provenance["decode"] == "cpu"
    plan = gpu.call("check", "job.yaml", "--set", "run.decode=gpu", backend=gpu.backends[-1]).stdout
    assert "only with `decode: gpu-unchecked`" in plan


def damaged(rng, stored, is_lz4):
    data = bytearray(stored)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = int(
            rng.choice(
                [
                    rng.integers(len(data)),
                    rng.integers(min(len(data), 40)),
                    len(data) - 1 - rng.integers(min(len(data), 20)),
                ]
            )
        )
        kind = rng.integers(6)
        if kind < 2:
            data[at] ^= 1 << rng.integers(8)
        elif kind < 4:
            data[at] = rng.choice([0, 15, 240, 255, rng.integers(256)])
        elif kind == 4:
            data[at : at + 9] = rng.bytes(9)
        elif is_lz4 and len(data) > 40:  # takes a byte out of the first block, and keeps the framing whole
            size = struct.unpack(">I", data[12:16])[0]
            data[12:16] = struct.pack(">I", (size - 1) % 2**32)
            del data[16 + at % max(1, min(size, len(data) - 17))]
        else:
            del data[at + 1 :]
    return bytes(data)


def run_many(backend, folder, lines):
    """Gives an exit code for each. A lost GPU context needs a new process."""
    codes = []
    while len(codes) < len(lines):
        command = [*backend.command[:-1], backend.command[-1] + "-many"]
        with subprocess.Popen(
            command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as process:
            for k, line in enumerate(lines[len(codes) :]):
                print(f"{line} --device {backend.device}", file=process.stdin, flush=True)
                while (answer := process.stdout.readline()).startswith("====="):  # compute-sanitizer's
                    print(answer, end="")
                if answer.startswith("5 no usable GPU") and k:
                    break
                assert answer[:2] in ("0 ", "3 "), answer
                codes.append(int(answer[0]))
            rest = process.communicate()[0]
        assert process.returncode == 0, rest
    return codes


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4", "i8"])
@pytest.mark.parametrize("storage", ["bitshuffle", "lz4", "deflate", "shuffle+deflate"], indirect=True)
def test_damaged_chunks(gpu, storage, dtype, pytestconfig):
    """Each is refused on both sides or, since LZ4 has no checksum, gives the same bits on both."""
    rng, count = np.random.default_rng(np.dtype(dtype).itemsize), pytestconfig.getoption("damaged")
    with h5py.File(gpu.folder / "data.h5", "w") as file:
        for k in range(count):
            x = np.repeat(rng.poisson(rng.choice([0.01, 0.5, 30]), 3001), rng.choice([1, 3])).astype(dtype)
            dataset = file.create_dataset(f"x{k}", data=x, chunks=x.shape, **storage)
            stored = dataset.id.read_direct_chunk((0,))[1]
            dataset.id.write_direct_chunk((0,), damaged(rng, stored, storage["compression"] != "gzip"))
    inputs = {"x": {"file": "data.h5", "dataset": "x0"}}
    gpu.write_config(
        {
            "inputs": inputs,
            "stages": {"s": {"op": "compute", "input": "x", "save": "values"}},
            "run": {"decode": "gpu"},
        }
    )
    sides = [gpu.backends[-1], type(gpu.backends[-1])("cpu", gpu.backends[-1].command[-1:])]
    on_gpu, on_cpu = (
        run_many(
            side,
            gpu.folder,
            [f"run job.yaml -q --set inputs.x.dataset=x{k} -o {side.device}{k}.h5" for k in range(count)],
        )
        for side in sides
    )
    assert on_gpu == on_cpu and on_cpu.count(3) > count / 3
    for k in np.flatnonzero(np.array(on_cpu) == 0):
        first, second = (Results(gpu.folder / f"{side.device}{k}.h5")["s"]["values"] for side in sides)
        assert first.tobytes() == second.tobytes(), k
