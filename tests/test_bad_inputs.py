"""Damaged, absent and unfit inputs are exit 3, by name. They never read as zeros."""

import h5py
import hdf5plugin
import numpy as np
import pytest


def job(stage=None, **spec):
    return {
        "inputs": {"x": {"file": "data.h5", "dataset": "x", **spec}},
        "stages": {"s": {"op": "max", "input": "x", **(stage or {})}},
    }


def overwrite(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"file": "absent.h5"}, ["absent.h5", "No such file"]),
        ({"file": "absent*.h5"}, ["no file matches", "absent*.h5"]),
        ({"file": "job.yaml"}, ["not an HDF5 file"]),
        ({"file": "."}, ["a folder"]),
        ({"dataset": "group/signl"}, ["data.h5", 'did you mean "/group/signal"', "/table, /text, /x"]),
        ({"dataset": "nowhere", "skip-absent": True}, ["has no dataset /nowhere"]),
        ({"dataset": "group"}, ["is a group", "/group/signal"]),
        ({"dataset": "text"}, ["/text holds text"]),
        ({"dataset": "table"}, ["needs a `field`", "a, b"]),
        ({"dataset": "table", "field": "c"}, ['no field "c"', "a, b"]),
        ({"field": "a"}, ["not a compound"]),
        ({"attribute": "scale"}, ['no attribute "scale"', "gain"]),
        ({"slice": "0, 0, 0"}, ["too many entries", "(4, 3)"]),
        ({"slice": "-5"}, ["index -5", "out of range"]),
    ],
)
def test_what_is_not_there(ppipe, spec, words):
    ppipe.write_data(
        {
            "x": np.zeros((4, 3)),
            "group/signal": [1],
            "text": [b"a"],
            "table": np.zeros(2, [("a", "i4"), ("b", "f4")]),
        }
    )
    with h5py.File(ppipe.folder / "data.h5", "a") as file:
        file["x"].attrs["gain"] = 2
    message = ppipe.only("cpu").fail(job(**spec), 3)
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    ("stage", "words"),
    [
        ({"axis": 2}, "axis 2 is out of range for shape (4, 3)"),
        ({"where": "x[:, 0] > 0"}, "shape (4,) does not broadcast to (4, 3)"),
        ({"input": "x + x[:, 0]"}, "shapes (4, 3) and (4,) do not broadcast"),
        ({"input": "x[4]"}, "index 4 is out of range"),
        ({"input": "x & 1"}, "& takes integers"),
        ({"op": "skyline", "input": "x[None]"}, "(n, d) array"),
        ({"op": "skyline", "sense": ["min", "max"]}, "the input has 3 columns"),
        ({"op": "histogram", "range": [0, "x"]}, "must be one value"),
        ({"op": "take", "at": "x"}, "must be integers"),
        ({"op": "take", "at": "4"}, "position 4 is out of range"),
        ({"op": "take", "at": "-2"}, "position -2 is out of range"),
        ({"input": "where(x > 1, (x == 0) + 9223372036854775807, 0)"}, "(column 23 of"),
    ],
)
def test_shapes_and_types_that_do_not_fit(ppipe, stage, words):
    ppipe.write_data({"x": np.zeros((4, 3))})
    assert words in ppipe.fail(job(stage), 3)


@pytest.mark.parametrize(
    ("second", "units", "words"),
    [
        (np.zeros((2, 4)), "m", "shape (2, 4)"),
        (np.zeros((2, 3), "f4"), "m", "type float32"),
        (np.zeros((2, 3)), "km", "units km"),
    ],
)
def test_files_that_do_not_match(ppipe, second, units, words):
    for name, array, unit in [("a.h5", np.zeros((5, 3)), "m"), ("b.h5", second, units)]:
        with h5py.File(ppipe.folder / name, "w") as file:
            file.create_dataset("x", data=array).attrs["units"] = unit
    message = ppipe.only("cpu").fail(job(file=["a.h5", "b.h5"]), 3)
    assert f"b.h5: /x has {words}" in message and "a.h5: /x" in message


@pytest.mark.parametrize("storage", [{}, {"chunks": (1000,), "compression": "gzip"}])
def test_a_short_file(ppipe, storage):
    ppipe.write_data({"x": np.arange(50_000)}, **storage)
    path = ppipe.folder / "data.h5"
    path.write_bytes(path.read_bytes()[:-100])
    assert "data.h5 is shorter than it should be" in ppipe.fail(job(), 3)


@pytest.mark.threads
@pytest.mark.parametrize(
    "storage",
    [
        {"compression": "gzip"},
        {"fletcher32": True},
        {"compression": "lzf"},
        hdf5plugin.Zstd(),
        hdf5plugin.LZ4(),
        hdf5plugin.Bitshuffle(),
        hdf5plugin.Blosc(),
    ],
    ids=["gzip", "fletcher32", "lzf", "zstd", "lz4", "bitshuffle", "blosc"],
)
def test_a_damaged_chunk(ppipe, storage):
    ppipe.write_data({"x": np.arange(60_000) // 7}, chunks=(5000,), **storage)
    with h5py.File(ppipe.folder / "data.h5") as file:
        overwrite(ppipe.folder / "data.h5", file["x"].id.get_chunk_info(7).byte_offset, b"\xfe" * 14)
    for reader in ["auto", "h5dread"]:
        message = ppipe.fail(
            job({"op": "prefix-max"}), 3, "--batch", "4K", "--threads", 4, "--set", f"run.reader={reader}"
        )
        assert "data.h5: /x" in message and (reader != "auto" or "chunk at (35000,)" in message)
    assert ppipe.run(job(slice=":35000"))["s"]["value"] == 4999


def test_damage_that_cannot_be_seen_reads_as_in_h5py(cpu):
    x = np.random.default_rng(0).integers(0, 2**62, 500) * (np.arange(500) < 250)
    for storage in {"fletcher32": True}, {"compression": "lzf"}, hdf5plugin.Zstd():
        path = cpu.folder / cpu.write_data({"x": x}, chunks=x.shape, **storage)["x"]["file"]
        with h5py.File(path) as file:
            chunk = file["x"].id.get_chunk_info(0)
        at = path.read_bytes().find(x[100].tobytes()[:3], chunk.byte_offset)
        if "fletcher32" in storage:
            overwrite(path, chunk.byte_offset, bytes(chunk.size))
        else:
            overwrite(path, at, bytes([x[100] & 255 ^ 1]))
        with h5py.File(path) as file:
            damaged = file["x"][()]
        got = cpu.run(job({"op": "compute", "save": "values"}))["s"]["values"]
        assert np.array_equal(got, damaged) and not np.array_equal(got, x)


def test_a_filter_that_is_missing(ppipe):
    ppipe.write_data({"x": np.arange(5000)}, chunks=(2500,), **hdf5plugin.BZip2())
    message = ppipe.fail(job(), 3, env={"HDF5_PLUGIN_PATH": "/absent"})
    assert "data.h5: /x needs filter 307 (bzip2)" in message and "HDF5_PLUGIN_PATH" in message


def test_a_plugin_finds_libhdf5_in_the_command(cpu, build):
    x = np.arange(5000)
    with h5py.File(cpu.folder / "data.h5", "w") as file:
        stored = file.create_dataset(
            "x", x.shape, x.dtype, chunks=x.shape, compression=300, allow_unknown_filter=True
        )
        stored.id.write_direct_chunk((0,), (~x).tobytes())
    assert cpu.run(job(), env={"HDF5_PLUGIN_PATH": str(build / "plugins")})["s"]["value"] == 4999


@pytest.mark.parametrize("damage", ["no file", "no dataset", "too small"])
def test_a_virtual_source_that_is_absent(ppipe, damage):
    layout = h5py.VirtualLayout((2, 10), "i8")
    for k in range(2):
        layout[k] = h5py.VirtualSource(f"part{k}.h5", "data", (10,), "i8")
    with h5py.File(ppipe.folder / "data.h5", "w") as file:
        file.create_virtual_dataset("x", layout)
    ppipe.write_data({"data": np.arange(10)}, "part0.h5")
    if damage != "no file":
        ppipe.write_data({"data" if damage == "too small" else "other": np.arange(5)}, "part1.h5")
    for reader in ["auto", "h5dread"]:
        message = ppipe.only("cpu").fail(job(), 3, "--set", f"run.reader={reader}")
        assert "data.h5: /x is virtual" in message and "part1.h5" in message


def test_short_external_storage(ppipe):
    (ppipe.folder / "raw.bin").write_bytes(bytes(39))
    with h5py.File(ppipe.folder / "data.h5", "w") as file:
        file.create_dataset("x", (10,), "i4", external=[("raw.bin", 0, 40)])
    assert "raw.bin, which is shorter" in ppipe.fail(job(), 3)


def test_names_from_files_cannot_reach_the_terminal(ppipe):
    ppipe.write_data({"\x1b[2Jy": [1]})
    message = ppipe.only("cpu").fail(job(), 3)
    assert "\x1b" not in message and "\\x1b[2Jy" in message
