"""Layouts, filters, types and joins: the values are right, and each chunk is decoded once."""

import resource
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np
import pytest
from harness import TYPES, random_array
from reading import COPY, assert_both_readers_give, read, values

CODECS = [
    hdf5plugin.Zstd(),
    hdf5plugin.LZ4(),
    hdf5plugin.LZ4(nbytes=100),
    hdf5plugin.Blosc(),
    hdf5plugin.Blosc("zstd", 3, 2),
    hdf5plugin.Bitshuffle(),
    hdf5plugin.Bitshuffle(nelems=24),
    hdf5plugin.Bitshuffle(cname="zstd"),
    hdf5plugin.Bitshuffle(cname="none"),
    {"compression": h5py.h5z.FILTER_LZF, "compression_opts": ()},
    {"compression": 1, "compression_opts": (4,)},
    None,
]


def random_slice(rng, shape):
    def item(n):
        start, stop = sorted(rng.integers(-n, n + 2, 2) % (n + 2))
        return rng.choice(
            [
                ":",
                f"{start}:{stop}",
                f"{start - n - 1}:",
                f"::{rng.integers(1, n + 1)}",
                f"{start}:{stop}:3",
                str(rng.integers(-n, n)),
            ]
        )

    return ", ".join(item(n) for n in shape[: rng.integers(1, len(shape) + 1)])


def random_creation(rng, shape, dtype, codec, fill):
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_fill_value(np.array(fill, dtype))
    if codec is None and rng.random() < 0.5:
        return creation, shape
    creation.set_chunk(tuple(int(rng.integers(1 + n // 12, n + 1)) for n in shape))
    steps = [creation.set_shuffle, creation.set_fletcher32][: rng.integers(3)] if codec else []
    if codec:
        # Bitshuffle needs whole elements, so nothing that changes the length may come before it.
        at = rng.integers(len(steps) + 1) if codec["compression"] != hdf5plugin.BSHUF_ID else 0
        steps.insert(
            at, lambda: creation.set_filter(codec["compression"], 1, tuple(codec["compression_opts"]))
        )
    for step in steps:
        step()
    return creation, tuple(
        h5py.h5s.UNLIMITED if rng.random() < 0.3 else n + int(rng.choice([0, 0, 40])) for n in shape
    )


@pytest.mark.threads
@pytest.mark.parametrize("seed", range(60))
def test_random_layouts(ppipe, seed):
    rng = np.random.default_rng(seed)
    inputs, expected = {}, {}
    options = {
        "userblock_size": int(rng.choice([0, 512, 4096])),
        "libver": ("earliest" if seed % 2 else "v110", "v110"),
    }
    with h5py.File(ppipe.folder / "data.h5", "w", **options) as file:
        for k in range(4):
            rank = rng.integers(1, 4)
            shape = tuple(int(n) for n in rng.integers(1, [20_000, 200, 40][rank - 1], rank))
            dtype = TYPES[rng.integers(len(TYPES))].newbyteorder(rng.choice(["<", ">"]))
            creation, limits = random_creation(rng, shape, dtype, CODECS[(seed + 5 * k) % len(CODECS)], 42)
            h5py.h5d.create(
                file.id,
                f"x{k}".encode(),
                h5py.h5t.py_create(dtype),
                h5py.h5s.create_simple(shape, limits),
                creation,
            )
            array = np.full(shape, 42, dtype.newbyteorder("="))
            written = tuple(slice(int(rng.integers(n)) * (k % 2), None) for n in shape)
            array[written] = file[f"x{k}"][written] = random_array(
                rng, array.dtype, array[written].shape, spread=3
            )
            text = random_slice(rng, shape) if rng.random() < 0.6 else "..."
            inputs[f"x{k}"] = {"file": "data.h5", "dataset": f"x{k}", "slice": text}
            expected[f"x{k}"] = np.asarray(eval(f"array[{text}]"))
    stages = {f"of_{name}": {"op": "compute", "input": name, "save": "values"} for name in inputs}
    for reader in ["auto", "h5dread"]:
        results = ppipe.run(
            {"inputs": inputs, "stages": stages},
            "--set",
            f"run.reader={reader}",
            "--batch",
            rng.choice(["4K", "20K", "4M"]),
            "--threads",
            rng.choice([1, 4]),
        )
        for name, array in expected.items():
            np.testing.assert_array_equal(
                results[f"of_{name}"]["values"], array, f"{inputs[name]} by {reader}", strict=True
            )


@pytest.mark.threads
@pytest.mark.parametrize(
    "chunks", [(1, 60, 70), (300, 7, 9), (41, 60, 70), (300, 60, 70), (7, 11, 13)], ids=str
)
@pytest.mark.parametrize(
    "words", [(), ("--batch", "16K"), ("--memory", "MOST")], ids=["tuned", "small_batch", "small_memory"]
)
def test_each_chunk_is_decoded_once(ppipe, chunks, words):
    x = np.random.default_rng(0).integers(0, 9, (300, 60, 70), "i4")
    ppipe.write_data({"x": x}, chunks=chunks, compression="gzip", compression_opts=1)
    words = [word.replace("MOST", str(2**20 + 4 * 4 * int(np.prod(chunks)))) for word in words]
    with h5py.File(ppipe.folder / "data.h5") as file:
        stored_bytes = file["x"].id.get_storage_size()
    for stage, key, expected in [
        ({"op": "max", "axis": 0}, "value", x.max(0)),
        ({"op": "compute", "save": "values"}, "values", x),
    ]:
        results = read(ppipe, "--threads", 4, *words, stages={"s": {"input": "x", **stage}})
        assert np.array_equal(results["s"][key], expected)
        assert (results.timings["bytes_decoded"], results.timings["bytes_read"]) == (x.nbytes, stored_bytes)


def test_check_tells_of_the_scratch_file_and_the_slow_path(ppipe):
    inputs = ppipe.write_data({"x": np.zeros((300, 60, 70), "i4")}, chunks=(300, 7, 9), compression="gzip")
    ppipe.write_config({"inputs": inputs, "stages": COPY})
    assert "scratch file" in ppipe.call("check", "job.yaml", "--memory", "2M").stdout
    roomy = ppipe.call("check", "job.yaml").stdout
    assert "scratch file" not in roomy and "fast path" in roomy
    ppipe.write_data({"x": np.arange(100)}, scaleoffset=0)
    assert (
        "slow path), because ppipe has no decoder of its own for filter 6"
        in ppipe.call("check", "job.yaml").stdout
    )
    assert np.array_equal(values(ppipe), np.arange(100))


@pytest.mark.parametrize(
    "storage", [{}, {"chunks": (10, 64, 64), "compression": "gzip"}], ids=["contiguous", "chunked"]
)
def test_a_slice_reads_only_what_it_needs(ppipe, storage):
    x = np.arange(200 * 64 * 64, dtype="f4").reshape(200, 64, 64)
    ppipe.write_data({"x": x}, **storage)
    results = read(ppipe, slice="20:140:60")
    assert np.array_equal(results["s"]["values"], x[20:140:60])
    assert (
        results.timings["bytes_read"]
        <= results.timings["bytes_decoded"]
        == (20 if storage else 2) * x[0].nbytes
    )


def test_globs_lists_and_joins(ppipe):
    folder = ppipe.folder / "odd [name]"
    folder.mkdir()
    for number in [1, 2, 10]:
        ppipe.write_data(
            {"x": np.full((number, 2), number), "frame": np.full(3, number), "one": number},
            f"odd [name]/s.{number}.h5",
        )
    ppipe.write_data({"other": [0]}, "odd [name]/s.5.h5")
    ppipe.write_data({"x": [[7, 7]]}, "odd [name]/s[1].h5")
    (folder / "job.yaml").write_text("""
inputs:
  a: {file: "s.*.h5", dataset: x, skip-absent: yes, slice: ":, 0"}
  b: {file: [s.10.h5, "s.[12].h5"], dataset: frame, join: stack}
  c: {file: "s.*.h5", dataset: one, join: stack, skip_absent: true}
  d: {file: "s[1].h5", dataset: x}
stages:
  sa: &copy {op: compute, input: a, save: values}
  sb: {<<: *copy, input: b}
  sc: {<<: *copy, input: c}
  sd: {<<: *copy, input: d}
""")
    results = ppipe.run(folder / "job.yaml")
    assert results["sa"]["values"].tolist() == [1, 2, 2] + [10] * 10
    assert results["sb"]["values"].tolist() == [[10] * 3, [1] * 3, [2] * 3]
    assert results["sc"]["values"].tolist() == [1, 2, 10]
    assert results["sd"]["values"].tolist() == [[7, 7]]


def test_a_glob_skips_an_earlier_result(ppipe):
    ppipe.write_data({"x": [1, 2]})
    for _ in range(2):
        assert values(ppipe, file="*.h5").tolist() == [1, 2]


@pytest.mark.kernels
def test_each_file_has_its_own_packing(ppipe):
    stored = [
        (
            np.array([-1, 5, -2], ">i2"),
            {"_FillValue": np.int16(-1), "_Unsigned": "true", "scale_factor": np.float32(0.1)},
        ),
        (np.array([1, 2, 3], "u1"), {"missing_value": [2, 3], "add_offset": 100, "valid_range": [5, 6]}),
        (np.array([0.5, 9], "f8"), {}),
        (np.array([1e20, 0.25], "f4"), {"missing_value": 1e20, "scale_factor": 2.0}),
    ]
    for k, (array, attributes) in enumerate(stored):
        with h5py.File(ppipe.folder / f"y{k}.nc", "w") as file:
            file.create_dataset("x", data=array).attrs.update(attributes)
    tenth = float(np.float32(0.1))
    expected = np.array([np.nan, 5 * tenth, 65534 * tenth, 101, np.nan, np.nan, 0.5, np.nan, np.nan, 0.5])
    assert_both_readers_give(ppipe, expected, file="y*.nc", missing=9)
    assert_both_readers_give(ppipe, expected[1::3], file="y*.nc", missing=9, slice="1::3")
    assert values(ppipe, file="y0.nc", raw=True).tolist() == [-1, 5, -2]


def test_compound_fields_share_one_read(ppipe):
    inner = np.dtype([("b", ">f4"), ("v", "i2", (2, 3))])
    table = np.zeros(
        3000,
        [("flag", "?"), ("a", inner), ("dotted.name", "u8"), ("points", [("x", "i1"), ("y", "f8")], (4,))],
    )
    rng = np.random.default_rng(0)
    columns = {
        "flag": table["flag"],
        "a.b": table["a"]["b"],
        "a.v": table["a"]["v"],
        "dotted.name": table["dotted.name"],
        "points.y": table["points"]["y"],
    }
    for column in columns.values():
        column[...] = rng.integers(0, 5, column.shape)
    ppipe.write_data({"x": table})
    inputs = {f"x{k}": {"file": "data.h5", "dataset": "x", "field": field} for k, field in enumerate(columns)}
    stages = {f"of_{name}": {"op": "compute", "input": name, "save": "values"} for name in inputs}
    results = ppipe.run({"inputs": inputs, "stages": stages}, "--batch", "4K")
    for name, column in zip(stages, columns.values(), strict=True):
        assert np.array_equal(results[name]["values"], column)
    assert results.timings["bytes_read"] == table.nbytes
    assert_both_readers_give(ppipe, table["a"]["v"][5:, 1, ::2], field="a.v", slice="5:, 1, ::2")


@pytest.mark.kernels
def test_odd_types(ppipe):
    every = np.arange(2**16, dtype="u2")
    brain = h5py.h5t.IEEE_F32LE.copy()
    brain.set_fields(15, 7, 8, 0, 7)
    brain.set_precision(16)
    brain.set_size(2)
    narrow = h5py.h5t.STD_I32BE.copy()
    narrow.set_precision(17)
    narrow.set_size(3)
    with h5py.File(ppipe.folder / "data.h5", "w") as file:
        file["half"] = every.view("f2").astype(">f2")
        h5py.h5d.create(file.id, b"brain", brain, h5py.h5s.create_simple(every.shape)).write(
            h5py.h5s.ALL, h5py.h5s.ALL, every, brain
        )
        h5py.h5d.create(file.id, b"narrow", narrow, h5py.h5s.create_simple((2,))).write(
            h5py.h5s.ALL, h5py.h5s.ALL, np.array([-65536, 5], "i4")
        )
        file["long"] = np.array([1.5, -2], np.longdouble)
        file["null"] = h5py.Empty("f4")
        file["scalar"] = np.int16(3)
        file["texts"] = np.array([("a", 1), ("bb", 2)], [("name", h5py.string_dtype()), ("n", "i2")])
        file.create_group("header").attrs["table"] = np.array([[1, 2], [3, 4]], ">u2")
    expected = {
        "half": every.view("f2").astype("f4"),
        "brain": (every.astype("u4") << 16).view("f4"),
        "narrow": np.array([-65536, 5], "i4"),
        "long": np.array([1.5, -2]),
        "null": np.zeros(0, "f4"),
        "scalar": np.array(3, "i2"),
        "texts": np.array([1, 2], "i2"),
        "header": np.array([[1, 2], [3, 4]], "u2"),
    }
    inputs = {name: {"file": "data.h5", "dataset": name} for name in expected}
    inputs["texts"]["field"], inputs["header"]["attribute"] = "n", "table"
    results = ppipe.run(
        {"inputs": inputs, "stages": {f"of_{name}": {**COPY["s"], "input": name} for name in inputs}}
    )
    for name, array in expected.items():
        np.testing.assert_array_equal(results[f"of_{name}"]["values"], array, name, strict=True)


def test_unwritten_data_holds_the_fill_value(ppipe):
    with h5py.File(ppipe.folder / "data.h5", "w", userblock_size=512) as file:
        file.create_dataset("x", (5,), "i4", fillvalue=-3)
        file.create_dataset("never", (6,), "i4", fillvalue=-3, chunks=(2,), fill_time="never")[:2] = 1
    assert_both_readers_give(ppipe, np.full(5, -3, "i4"))
    assert_both_readers_give(ppipe, np.array([1, 1, -3, -3, -3, -3], "i4"), dataset="never")


def test_many_small_chunks(ppipe):
    x = np.arange(3000 * 5, dtype="i2").reshape(3000, 5)
    with h5py.File(ppipe.folder / "data.h5", "w") as file:
        file.create_dataset("x", (3100, 5), "i2", chunks=(1, 5), compression="lzf", fillvalue=1)[:3000] = x
    assert_both_readers_give(ppipe, np.concatenate([x, np.ones((100, 5), "i2")]))


def test_links_and_external_storage(ppipe):
    (ppipe.folder / "far").mkdir()
    x = np.arange(1000, dtype="i4")
    ppipe.write_data({"pad": np.zeros(99), "y": x}, "far/target.h5")
    x.tofile(ppipe.folder / "far/raw.bin")
    with h5py.File(ppipe.folder / "far/data.h5", "w") as file:
        file["x"] = h5py.ExternalLink("target.h5", "y")
        file.create_dataset("outside", (900,), "i4", external=[("raw.bin", 400, 3600)])
    assert_both_readers_give(ppipe, x, file="far/data.h5")
    assert_both_readers_give(ppipe, x[100:], file="far/data.h5", dataset="outside")


@pytest.mark.threads
@pytest.mark.parametrize("kind", ["blocks", "interleaved"])
def test_virtual_datasets(ppipe, kind):
    rng = np.random.default_rng(0)
    layout, expected = h5py.VirtualLayout((12, 70, 30), "u2"), np.full((12, 70, 30), 9, "u2")
    places = (
        [np.s_[:6, :30], np.s_[:6, 40:], np.s_[6:, :30], np.s_[7, 40:]]
        if kind == "blocks"
        else [np.s_[::2], np.s_[1::2]]
    )
    for k, place in enumerate(places):
        expected[place] = rng.integers(0, 5, expected[place].shape)
        padded = np.concatenate([expected[place][:2], expected[place]])
        ppipe.write_data(
            {"data": padded}, f"module{k}.h5", chunks=(3, *padded.shape[1:]), **hdf5plugin.Bitshuffle()
        )
        layout[place] = h5py.VirtualSource(f"module{k}.h5", "data", padded.shape, "u2")[2:]
    with h5py.File(ppipe.folder / "data.h5", "w") as file:
        file.create_virtual_dataset("x", layout, fillvalue=9)
    assert_both_readers_give(ppipe, expected, "--batch", "4K", "--threads", 3)
    assert_both_readers_give(ppipe, expected[1::2, 20:50], slice="1::2, 20:50")
    assert "fast path" in ppipe.call("check", "job.yaml").stdout


def test_inputs_open_without_locks(ppipe):
    with h5py.File(ppipe.folder / "data.h5", "w", locking=True) as file:
        file["x"] = [1, 2, 3]
        file.flush()
        config = {"inputs": {"x": {"file": "data.h5", "dataset": "x"}}, "stages": COPY}
        assert ppipe.run(config, env={"HDF5_USE_FILE_LOCKING": "TRUE"})["s"]["values"].tolist() == [1, 2, 3]


@pytest.mark.threads
def test_more_files_than_descriptors(ppipe):
    for k in range(400):
        ppipe.write_data(
            {"x": np.full(300, k)},
            f"part{k}.h5",
            **({"chunks": (10,), "compression": "gzip"} if k % 2 else {}),
        )
    config = {"inputs": {"x": {"file": "part*.h5", "dataset": "x"}}, "stages": COPY}
    for reader in ["auto", "h5dread"]:
        results = ppipe.run(
            config,
            "--batch",
            "8K",
            "--threads",
            4,
            "--set",
            f"run.reader={reader}",
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128)),
        )
        assert np.array_equal(results["s"]["values"], np.repeat(np.arange(400), 300))


@pytest.mark.limits
@pytest.mark.parametrize("storage", [{}, {"compression": "gzip"}], ids=["unfiltered", "gzip"])
def test_neighbouring_chunks_come_in_one_read(cpu, storage):
    def reads_so_far():  # Linux adds those of a child when it has ended
        return int(Path("/proc/self/io").read_text().split("syscr:")[1].split()[0])

    counts = []
    for chunks in 1, 1000:
        x = np.random.default_rng(0).integers(0, 99, (1000, 100), "i2")
        cpu.write_data({"x": x}, chunks=(1000 // chunks, 100), **storage)
        before = reads_so_far()
        assert np.array_equal(values(cpu), x)
        counts.append(reads_so_far() - before)
    assert counts[1] < counts[0] + 200
