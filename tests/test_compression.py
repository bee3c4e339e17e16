"""`compress`: the same values, in chunks that other programs read, however the run went."""

import contextlib
import json
import resource
import shutil
import signal
import subprocess

import h5py
import hdf5plugin
import jobs
import numpy as np
import pytest
from harness import TYPES, assert_same_bits, random_array
from processes import finish, interrupt, kill
from test_checkpoints import disturb_until_done, flip_a_bit

FILTERS = {"gzip": [2, 1], "zstd": [2, 32015], "bitshuffle": [32008]}
CODECS = list(FILTERS)


def saving(x, codec, **options):
    return {"op": "compute", "input": x, "save": "values", "compress": codec, **options}


def layouts(ppipe):
    """The chunk shape and the filters of each chunked dataset."""
    found = {}

    def visit(path, item):
        if isinstance(item, h5py.Dataset) and item.chunks:
            creation = item.id.get_create_plist()
            found[path] = item.chunks, [creation.get_filter(k)[0] for k in range(creation.get_nfilters())]

    with h5py.File(ppipe.folder / "out.h5") as file:
        file["results"].visititems(visit)
    return found


@pytest.fixture
def packed_job(cpu):
    """Every stage is compressed, and some are cast. Gives what they find without compression."""
    config = jobs.every_stage(cpu.folder, 1500)
    casts = {
        "gap": {"dtype": "float32"},
        "falling": {"dtype": "int32", "fill": 99999},
        "loud": {"dtype": "uint16"},
    }
    stages = {name: {**stage, **casts.get(name, {})} for name, stage in config["stages"].items()}
    stages["gaps"] = {
        "op": "compute",
        "input": "k",
        "where": "abs(k) < 99",
        "save": "values",
        "dtype": "int8",
    }
    expected = cpu.run({**config, "stages": stages})
    (cpu.folder / "out.h5").unlink()
    for k, name in enumerate(name for name in stages if name != "offset"):
        stages[name]["compress"] = CODECS[k % 3]
    cpu.write_config({**config, "stages": stages})
    return expected


@pytest.mark.parametrize("codec", CODECS)
def test_every_type_reads_back(ppipe, codec):
    """In h5py, and in ppipe without libhdf5. The lengths leave bitshuffle a short block and a tail."""
    rng = np.random.default_rng(0)
    arrays = {f"x{k}": random_array(rng, dtype, (30_011 + k, 3), 0) for k, dtype in enumerate(TYPES)}
    arrays |= {"noise": rng.integers(0, 2**63, 70_000), "few": np.arange(5, dtype="u2")}
    stages = {f"s_{name}": saving(name, codec) for name in arrays}
    results = ppipe.run({"inputs": ppipe.write_data(arrays), "stages": stages})
    for name, x in arrays.items():
        assert results[f"s_{name}"]["values"].tobytes() == x.tobytes(), name
    assert [filters for _, filters in layouts(ppipe).values()] == [FILTERS[codec]] * len(arrays)
    assert (ppipe.folder / "out.h5").stat().st_size < 0.7 * sum(x.nbytes for x in arrays.values())
    (ppipe.folder / "out.h5").rename(ppipe.folder / "first.h5")
    inputs = {name: {"file": "first.h5", "dataset": f"results/s_{name}/values"} for name in arrays}
    config = {"inputs": inputs, "stages": {f"s_{name}": saving(name, "none") for name in arrays}}
    assert_same_bits(ppipe.run(config, "--set", "run.decode=gpu"), results)
    assert "H5Dread" not in ppipe.call("check", "job.yaml").stdout


SHAPES = [
    ((100_000,), "f8", (32768,)),
    ((50,), "f8", (50,)),
    ((30_000, 3), "f4", (21845, 3)),
    ((70, 32, 32), "u2", (32, 32, 32)),
    ((3, 300, 400), "u2", (1, 300, 400)),
    ((2, 701, 400), "f4", (1, 351, 400)),
    ((2, 2, 300_001), "f4", (1, 1, 150_001)),
    ((0, 4), "f4", None),
    ((), "f4", None),
]


@pytest.mark.threads
@pytest.mark.parametrize("words", [("--threads", 1), ("--threads", 4, "--batch", "20K")])
def test_chunks_hold_frames(ppipe, words):
    """Whether the result streams or is held."""
    arrays = {
        f"x{k}": (np.arange(np.prod(shape, dtype=int)) % 1009).astype(dtype).reshape(shape)
        for k, (shape, dtype, _) in enumerate(SHAPES)
    }
    stages = {f"s_{name}": saving(name, "zstd") for name in arrays}
    stages["held"] = {"op": "histogram", "input": ["x0", "x0"], "bins": [2, 140_001], "compress": "gzip"}
    stages["none"] = {"op": "filter-count", "input": "x0", "where": "x0 < 0", "save": "values"}
    stages["few"] = {**stages["none"], "where": "x0 == 1008", "compress": "bitshuffle"}
    stages["many"] = {**stages["few"], "where": "x0 > 1"}
    stages["none"]["compress"] = "gzip"
    results = ppipe.run({"inputs": ppipe.write_data(arrays), "stages": stages}, *words)
    x = arrays["x0"]
    for name, values in {"none": x[:0], "few": x[x == 1008], "many": x[x > 1]}.items():
        np.testing.assert_array_equal(results[name]["values"], values, strict=True)
    for name, values in arrays.items():
        np.testing.assert_array_equal(results[f"s_{name}"]["values"], values, strict=True)
    np.testing.assert_array_equal(results["held"]["counts"], np.histogram2d(x, x, [2, 140_001])[0])
    expected = {f"s_x{k}/values": chunk for k, (_, _, chunk) in enumerate(SHAPES) if chunk}
    expected |= {
        "held/counts": (1, 70_001),
        "held/uhi/storage/values": (1, 70_001),
        "few/values": (99,),
        "many/values": (32768,),
    }
    assert {path: chunk for path, (chunk, _) in layouts(ppipe).items()} == expected


@pytest.mark.parametrize(("ranks", "threads", "batch"), [(1, 3, "4K"), (2, 1, "9K"), (5, 2, "100K")])
def test_every_stage(ppipe, packed_job, ranks, threads, batch, request):
    if ranks > 1:
        request.getfixturevalue("mpi")
    finish(ppipe, packed_job, 0)
    alone = layouts(ppipe)
    shared = ppipe.on_ranks(ranks).run(ppipe.folder / "job.yaml", "--threads", threads, "--batch", batch)
    assert_same_bits(shared, packed_job)
    assert layouts(ppipe) == alone and len(alone) > 15
    with h5py.File(ppipe.folder / "out.h5") as file:
        assert file["results/gaps/values"].attrs["_FillValue"] == -128


def test_each_rank_compresses_its_share(cpu, mpi):
    """Each fills several segments of the spool."""
    x = np.random.default_rng(0).integers(0, 2**16, (112, 512, 512), "u2")
    config = {"inputs": cpu.write_data({"x": x}), "stages": {"s": saving("x", "bitshuffle")}}
    results = cpu.on_ranks(3).run(config, "--threads", 2)
    assert np.array_equal(results["s"]["values"], x) and results.rank_timings["write"].min() > 0


def test_kills_with_other_tiles_and_ranks(ppipe, packed_job, mpi, pytestconfig):
    rng, kills = np.random.default_rng(0), 0

    def disturb(process):
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(rng.exponential(0.1))
        return kill(process)

    while kills < pytestconfig.getoption("kills") // 2:
        kills += disturb_until_done(ppipe, packed_job, rng, [1, 2, 3], disturb)


def test_the_counts_of_missing_elements_outlast_a_kill(ppipe):
    x = np.arange(2_000_000.0) % 200 + 1
    x[0] = np.nan
    config = {"inputs": ppipe.write_data({"x": x}), "stages": {"s": saving("x", "zstd", dtype="uint8")}}
    expected = ppipe.only("cpu").run(config)
    (ppipe.folder / "out.h5").unlink()
    interrupt(ppipe, signal.SIGKILL)
    assert finish(ppipe, expected, 1)[0].timings["bytes_read"] < x.nbytes
    with h5py.File(ppipe.folder / "out.h5") as file:
        assert file["results/s/values"].attrs["_FillValue"] == 0


def test_damage_to_unfinished_chunks_is_found(cpu):
    x = np.arange(4_000_000.0)
    expected = cpu.run({"inputs": cpu.write_data({"x": x}), "stages": {"s": saving("x", "gzip")}})
    (cpu.folder / "out.h5").unlink()
    while not any(path.stat().st_size for path in cpu.folder.glob(".out.h5.ppipe/*.0")):
        interrupt(cpu)
    flip_a_bit(next(cpu.folder.glob(".out.h5.ppipe/*.0")), 0.5)
    assert "results that go with it are damaged" in finish(cpu, expected, 0)[1]


@pytest.mark.limits
def test_a_full_disk_leaves_the_old_result(cpu):
    """A file-size limit stands in for it. The disk never has to hold the result uncompressed."""
    x = np.random.default_rng(0).integers(0, 256, 1_000_000)
    config = {"inputs": cpu.write_data({"x": x}), "stages": {"s": saving("x", "gzip")}}

    def within(room):
        return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))}

    cpu.run(config, **within(x.nbytes // 6))
    old = (cpu.folder / "out.h5").read_bytes()
    with h5py.File(cpu.folder / "out.h5") as file:
        chunk_bytes = file["results/s/values"].id.get_storage_size()
    for room in 1000, chunk_bytes // 2, chunk_bytes + 2000, len(old) - 2000:
        assert "cannot write the result: File too large" in cpu.fail(config, 4, **within(room))
        assert (cpu.folder / "out.h5").read_bytes() == old


def test_gzip_opens_anywhere(cpu, needs, unavailable):
    x = np.array([[1.4, np.nan, 3], [4, 5, 6]])
    stages = {"s": saving("x", "gzip", dtype="int16", fill=-1)}
    cpu.run({"inputs": cpu.write_data({"x": x}), "stages": stages})
    for engine in "netcdf4", "h5netcdf":
        with needs("xarray").open_dataset(cpu.folder / "out.h5", group="results/s", engine=engine) as group:
            np.testing.assert_array_equal(group["values"], x.round())
    if not shutil.which("ncdump"):
        unavailable("there is no ncdump")
    assert "1, _, 3," in subprocess.check_output(["ncdump", "out.h5"], cwd=cpu.folder, text=True)


@pytest.mark.parametrize(("inputs", "bins"), [("x", 250_000), (["x", "x"], 500)])
def test_a_histogram_is_small_with_its_uhi_copy(cpu, inputs, bins):
    x = np.arange(300.0)
    counts = cpu.stage(x, op="histogram", input=inputs, bins=bins, compress="gzip", dtype="uint8")["counts"]
    with h5py.File(cpu.folder / "out.h5") as file:
        copy = file["results/s/uhi/storage/values"]
        np.testing.assert_array_equal(copy, np.pad(counts, int(counts.ndim == 1)).astype("i8"), strict=True)
        assert counts.sum() == 300 and copy.id.get_storage_size() < copy.nbytes / 50


def test_a_plugin_changes_nothing(cpu):
    x = np.arange(5000, dtype="i4")
    stages = {codec: saving("x", codec) for codec in CODECS}
    env = {"HDF5_PLUGIN_PATH": hdf5plugin.PLUGIN_PATH}
    results = cpu.run({"inputs": cpu.write_data({"x": x}), "stages": stages}, env=env)
    assert all(np.array_equal(results[codec]["values"], x) for codec in CODECS)


@pytest.mark.parametrize("codec", CODECS)
def test_the_commands_on_a_codec_that_the_build_has_or_lacks(cpu, codec):
    x = np.arange(2**18, dtype="f8") % 1000
    stages = {"s": saving("x", codec, dtype="uint16"), "few": saving("y", codec)}
    cpu.write_config({"inputs": cpu.write_data({"x": x, "y": x[:3]}), "stages": stages})
    library = {"zstd": "zstd", "bitshuffle": "lz4"}.get(codec)
    done = cpu.call("check", "job.yaml")
    if library and library not in cpu.call("--version").stdout.split("decoders: ")[1].split():
        assert done.returncode == 2 and f"built without lib{library}" in done.stderr
        return
    assert f"as uint16 with {codec}" in done.stdout and "output: 512.0 KiB before compression" in done.stdout
    cpu.run(cpu.folder / "job.yaml")
    shown = cpu.call("show", "out.h5").stdout
    assert "values [0, 1, 2]" in shown and "values by index; sampled" in shown
    assert json.loads(cpu.call("show", "out.h5", "--json").stdout)["results"]["s"]["values"] == x.tolist()
    assert cpu.call("verify", "out.h5").returncode == 0
    with h5py.File(cpu.folder / "out.h5", "r+") as file:
        file["results/s/values"][200_001] = 7
    done = cpu.call("verify", "out.h5")
    assert done.returncode == 1 and "values[200001] is 7 in the file, and 1 now" in done.stderr
