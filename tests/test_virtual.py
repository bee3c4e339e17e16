"""Virtual datasets, with h5py as the oracle."""

import resource

import h5py
import hdf5plugin
import numpy as np
import pytest
from reading import assert_both_readers_give, job, notes_of, read, values
from test_reading import random_slice

UNLIMITED = h5py.h5s.UNLIMITED
STORAGE = [{}, {"chunks": True, "compression": "gzip"}, {"chunks": True}, {"chunks": True, "scaleoffset": 0}]


def space(shape, *slabs):
    """Each slab has (start, count, stride, block) for each axis."""
    selection = h5py.h5s.create_simple(shape, (UNLIMITED,) * len(shape))
    for k, slab in enumerate(slabs):
        selection.select_hyperslab(
            *zip(*slab, strict=True), op=h5py.h5s.SELECT_OR if k else h5py.h5s.SELECT_SET
        )
    return selection


def write_virtual(path, shape, mappings, dtype="i4", libver="v110"):
    """Each mapping is (selection, file, selection there). Sources and result are all called x."""
    creation = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    creation.set_fill_value(np.array(-7, dtype))
    for to, name, source in mappings:
        creation.set_virtual(to, name.encode(), b"x", source)
    with h5py.File(path, "w", libver=(libver, "v110")) as file:
        h5py.h5d.create(file.id, b"x", h5py.h5t.py_create(np.dtype(dtype)), space(shape), creation)


def by_h5py(ppipe, name="data.h5"):
    with h5py.File(ppipe.folder / name) as file:
        return file["x"][()]


def interleave(ppipe, writers, frames, name="data.h5", prefix="", **storage):
    """Returns the frames, of which writer k has k, k + writers, ..."""
    x = np.arange(writers * frames * 3, dtype="i4").reshape(-1, 3)
    for k in range(writers):
        ppipe.write_data({"x": x[k::writers]}, f"{prefix}{name[0]}{k}.src", **storage)
    mappings = [
        (space(x.shape, [(k, frames, writers, 1), (0, 1, 1, 3)]), f"{name[0]}{k}.src", space((frames, 3)))
        for k in range(writers)
    ]
    write_virtual(ppipe.folder / name, x.shape, mappings)
    return x


@pytest.mark.threads
@pytest.mark.parametrize("seed", range(16))
def test_random_regular_mappings(ppipe, seed):
    rng = np.random.default_rng(seed)
    rank = int(rng.integers(1, 4))
    ways, blocks = rng.integers(1, 4, rank), rng.choice([1, 1, 2, 5], rank)
    counts = rng.integers(1, [2500, 30, 8][rank - 1], rank)
    shape, mappings = tuple(ways * blocks * counts + rng.integers(0, 2, rank)), []
    for k, place in enumerate(list(np.ndindex(*ways))[:6]):
        to = list(zip(place * blocks, counts, ways * blocks, blocks, strict=True))
        taken = [
            [(1, 1, 1, n * block), (0, n * block, 2, 1), (2, n, block + 1, block)][rng.integers(3)]
            for n, block in zip(counts, blocks, strict=True)
        ]
        source = rng.integers(0, 99, 2 * counts * blocks + 2).astype("i2" if seed % 5 == 4 else "i4")
        storage = STORAGE[seed % 4] if seed < 12 else {"chunks": (1, *source.shape[1:]), **hdf5plugin.LZ4()}
        ppipe.write_data({"x": source}, f"{k}.src", **storage)
        mappings.append((space(shape, to), f"{k}.src", space(source.shape, taken)))
    write_virtual(ppipe.folder / "data.h5", shape, mappings)
    expected, words = by_h5py(ppipe), ["--batch", "4K", "--threads", 3, "--set", "run.decode=gpu"]
    np.testing.assert_array_equal(values(ppipe, *words), expected, strict=True)
    assert "it is virtual" not in ppipe.call("check", "job.yaml").stdout
    stacked = np.stack([expected] * 2)
    text = ":, " + random_slice(rng, shape)
    got = values(ppipe, *words, file=["data.h5"] * 2, join="stack", slice=text)
    np.testing.assert_array_equal(got, eval(f"stacked[{text}]", {"stacked": stacked}), text, strict=True)


def test_interleaved_frames_are_read_once(ppipe):
    x = interleave(ppipe, 4, 5000, chunks=(7, 3), compression="lzf")
    results = read(ppipe, "--batch", "16K")
    assert np.array_equal(results["s"]["values"], x) and results.timings["bytes_decoded"] == x.nbytes
    assert "fast path" in ppipe.call("check", "job.yaml").stdout and notes_of(ppipe, job()) == []


@pytest.mark.parametrize("kind", ["irregular", "reshaped", "overlapping", "nested"])
def test_mappings_that_only_libhdf5_can_read(ppipe, kind):
    ppipe.write_data({"x": np.arange(6, dtype="i4")}, "a.src", chunks=(2,), compression="gzip")
    write_virtual(ppipe.folder / "inner.src", (6,), [(space((6,)), "a.src", space((6,)))])
    write_virtual(ppipe.folder / "broken.src", (6,), [(space((6,)), "gone.src", space((6,)))])

    def row(k, start=0, length=6):
        return [(k, 1, 1, 1), (start, 1, 1, length)]

    targets = {
        "irregular": [[row(0, 0, 2), row(1, 2, 4)]],
        "reshaped": [[[(0, 1, 1, 2), (0, 1, 1, 3)]]],
        "overlapping": [[row(0)], [row(0, 1)]],
        "nested": [[row(0)]],
    }[kind]
    names = ["inner.src", "broken.src"] if kind == "nested" else ["a.src", "gone.src"]
    mappings = [(space((3, 7), *slabs), names[0], space((6,))) for slabs in targets]
    write_virtual(
        ppipe.folder / "data.h5", (3, 7), [*mappings, (space((3, 7), row(2)), names[1], space((6,)))]
    )
    np.testing.assert_array_equal(values(ppipe, slice=":2"), by_h5py(ppipe)[:2])
    assert "slow path), because it is virtual" in ppipe.call("check", "job.yaml").stdout
    assert "gone.src" in ppipe.fail(job(), 3)


@pytest.mark.parametrize(
    ("source_shape", "libver", "words"),
    [((8200,), "v110", "very slow with 4,100 interleaved"), ((4100, 2), "earliest", "lists 4,100 blocks")],
)
def test_slow_interleaving_gets_a_note(cpu, source_shape, libver, words):
    cpu.write_data({"x": np.ones(source_shape, "i4")}, "a.src")
    to = space((8200, 2), [(0, 4100, 2, 1), (0, 1, 1, 2)])
    write_virtual(cpu.folder / "data.h5", (8200, 2), [(to, "a.src", space(source_shape))], libver=libver)
    (said,) = notes_of(cpu, job(slice="2"))
    assert words in said


def test_only_the_sources_that_are_read_must_exist(ppipe):
    x = interleave(ppipe, 3, 4)
    (ppipe.folder / "d1.src").unlink()
    for text in ["::3", "2::6, 1:", "2:4", "1:1"]:
        assert_both_readers_give(ppipe, eval(f"x[{text}]", {"x": x}), slice=text)
    for text in [":", "::2", "-2, 0"]:
        ppipe.write_config(job(slice=text))
        done = ppipe.call("check", "job.yaml")
        assert done.returncode == 3 and "d1.src: cannot open it" in done.stderr


@pytest.mark.parametrize("join", ["concat", "stack"])
def test_what_a_virtual_source_lacks(cpu, join):
    cpu.write_data({"x": np.arange(4, dtype="i4")}, "a.src")
    inner = [
        (space((12,), [(4 * k, 1, 1, 4)]), name, space((4,))) for k, name in enumerate(["a.src", "gone"])
    ]
    write_virtual(cpu.folder / "inner.src", (12,), inner)
    every_other = space((2, 12), [(1, 1, 1, 1), (0, 6, 2, 1)]), "inner.src", space((12,), [(1, 6, 2, 1)])
    write_virtual(cpu.folder / "data.h5", (2, 12), [every_other])
    row = "0, 1, " if join == "stack" else "1, "
    assert values(cpu, join=join, slice=row + "0:4:2").tolist() == [1, 3]
    assert notes_of(cpu, job(join=join, slice=row + "0:4:2")) == []
    for part in "4", "0:8:6", ":":
        message = cpu.fail(job(join=join, slice=row + part), 3)
        assert "gone" in message and message.count("is virtual") == 1
    (note,) = notes_of(cpu, job(join=join, slice=row + "2::8"))
    assert "inner.src: x is virtual, and 1 of the cells" in note
    assert values(cpu, join=join, slice=row + "2::8").tolist() == [3, -7]


def test_unmapped_cells_get_a_note(cpu):
    cpu.write_data({"x": np.arange(4, dtype="i4")}, "a.src")
    for name in "data.h5", "more.h5":
        write_virtual(cpu.folder / name, (8,), [(space((8,), [(0, 4, 2, 1)]), "a.src", space((4,)))])
    for reader in "auto", "h5dread":
        (said,) = notes_of(cpu, job(file=["data.h5", "more.h5"], slice="2:"), "--set", f"run.reader={reader}")
        assert "3 of the cells that are read have no source" in said
    assert notes_of(cpu, job(slice="::2")) == []


@pytest.mark.parametrize("block", [1, 3])
def test_unlimited_mappings_end_where_their_sources_do(ppipe, block):
    mappings = []
    for k, frames in enumerate([8, 4]):
        ppipe.write_data({"x": np.arange(2 * frames, dtype="i4").reshape(-1, 2) + 100 * k}, f"{k}.src")
        to = space((1, 4), [(k * block, UNLIMITED, 2 * block, block), (1, 1, 1, 2)])
        mappings.append((to, f"{k}.src", space((1, 2), [(0, 1, 1, UNLIMITED), (0, 1, 1, 2)])))
    write_virtual(ppipe.folder / "data.h5", (1, 4), mappings)
    expected = by_h5py(ppipe)
    assert_both_readers_give(ppipe, expected)
    (ppipe.folder / "1.src").unlink()
    assert_both_readers_give(ppipe, expected[:block], slice=f":{block}")
    assert "1.src" in ppipe.fail(job(), 3)


def test_a_numbered_series_with_a_gap(ppipe):
    x = np.arange(10, dtype="i4")
    for k in range(5):
        ppipe.write_data({"x": x[2 * k : 2 * k + 2]}, f"{k}.src")
    write_virtual(
        ppipe.folder / "data.h5", (2,), [(space((2,), [(0, UNLIMITED, 2, 2)]), "%b.src", space((2,)))]
    )
    assert_both_readers_give(ppipe, x)
    for k in 1, 2:
        (ppipe.folder / f"{k}.src").unlink()
    assert_both_readers_give(ppipe, x[6:], slice="-4:")
    assert "1.src" in ppipe.fail(job(), 3)


def test_mappings_in_a_circle(cpu):
    halves = [(space((4,), [(k, 1, 1, 2)]), ".", space((4,), [(2 - k, 1, 1, 2)])) for k in (0, 2)]
    write_virtual(cpu.folder / "data.h5", (4,), halves)
    assert "lead in a circle" in cpu.fail(job(), 3)


@pytest.mark.parametrize("prefix", ["${ORIGIN}/raw", "/nowhere:raw", "${ORIGIN}/raw:/nowhere"])
def test_sources_behind_a_prefix(cpu, prefix):
    (cpu.folder / "raw").mkdir()
    x, env = interleave(cpu, 2, 3, prefix="raw/"), {"HDF5_VDS_PREFIX": prefix}
    assert np.array_equal(cpu.run(job(), env=env)["s"]["values"], x)
    if prefix.endswith("nowhere"):
        assert "libhdf5 would not find" in cpu.fail(job(), 3, "--set", "run.reader=h5dread", env=env)
    else:
        assert np.array_equal(cpu.run(job(), "--set", "run.reader=h5dread", env=env)["s"]["values"], x)


@pytest.mark.threads
def test_more_sources_than_descriptors(cpu):
    x = np.concatenate([interleave(cpu, 20, 2, f"{letter}.h5") for letter in "abcdef"])

    def limit(count):
        return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))}

    for reader in "auto", "h5dread":
        words = ["--threads", 4, "--set", f"run.reader={reader}"]
        assert np.array_equal(cpu.run(job(file="?.h5"), *words, **limit(64))["s"]["values"], x)
    assert "raise `ulimit -n`" in cpu.fail(job(file="?.h5"), 3, *words, **limit(32))
