"""Compound datasets and groups as tables, and `take` of them."""

import h5py
import numpy as np
import pytest
from harness import assert_same_bits
from reading import notes_of

N = 3000


@pytest.fixture
def runs():
    rng = np.random.default_rng(0)
    fields = [("mass", "f8"), ("cost", ">i2"), ("name", "S5"), ("at", [("x", "f4")]), ("size", "u1", (3,))]
    table = np.zeros(N, fields)
    table["mass"], table["cost"], table["at"]["x"] = rng.random(N), rng.integers(0, 999, N), rng.random(N)
    table["size"] = rng.integers(1, 200, (N, 3))
    return table


def columns(runs):
    return {"mass": runs["mass"], "cost": runs["cost"], "at.x": runs["at"]["x"], "size": runs["size"]}


def job(stages, **spec):
    return {"inputs": {"t": {"file": "data.h5", "dataset": "t", **spec}}, "stages": stages}


def saved(expression):
    return {"op": "compute", "input": expression, "save": "values"}


def write(ppipe, runs, kind, name="data.h5", **options):
    group = {f"t/{key}": column for key, column in (columns(runs) | {"name": runs["name"]}).items()}
    ppipe.write_data({"t": runs} if kind == "compound" else group, name, **options)


@pytest.mark.parametrize("kind", ["compound", "group"])
def test_members_are_read_only_if_used(ppipe, runs, kind):
    write(ppipe, runs[:1000], kind, "a.h5"), write(ppipe, runs[1000:], kind, "b.h5")
    stages = {"s": saved("t.mass * t.cost + t.at.x")}
    results = ppipe.run(job(stages, file="?.h5", slice="5:", missing=int(runs["cost"][5])))
    want = np.where(runs["cost"] == runs["cost"][5], np.nan, runs["mass"] * runs["cost"] + runs["at"]["x"])
    np.testing.assert_array_equal(results["s"]["values"], want[5:])
    assert results.timings["bytes_read"] == (N - 5) * (runs.itemsize if kind == "compound" else 14)


@pytest.mark.parametrize("kind", ["compound", "group"])
@pytest.mark.parametrize("count", [5, 2 * N])
def test_take_writes_each_member(ppipe, runs, kind, count):
    write(ppipe, runs, kind, compression="gzip")
    at = np.random.default_rng(1).integers(0, N, count)
    config = job(
        {
            "rows": {"op": "take", "input": "t", "at": "at"},
            "ratio": saved("rows.mass / rows.size[:, 0]"),
            "dear": {"op": "max", "input": "rows.cost"},
            "one": {"op": "take", "input": "rows", "at": "dear.index"},
        }
    )
    config["inputs"] |= ppipe.write_data({"at": at}, "at.h5")
    results = ppipe.run(config, "--batch", "4K")
    assert results["rows"].keys() - columns(runs).keys() == {"n_elements", "n_missing", "n_used"}
    assert (results["rows"]["n_elements"], results["rows"]["n_used"]) == (6 * count, 6 * count)
    for name, column in columns(runs).items():
        np.testing.assert_array_equal(
            results["rows"][name], column[at].astype(column.dtype.name), strict=True
        )
        np.testing.assert_array_equal(results["one"][name], column[at][runs["cost"][at].argmax()])
    np.testing.assert_array_equal(results["ratio"]["values"], runs["mass"][at] / runs["size"][at, 0])


def test_the_winning_rows_open_as_one_table(ppipe, runs, needs):
    write(ppipe, runs, "compound")
    stages = {
        "front": {"op": "skyline", "input": ["t.mass", "t.cost"]},
        "winners": {"op": "take", "input": "t", "at": "front.indices"},
    }
    (note,) = notes_of(ppipe, job(stages))
    assert "3,000 rows" in note and "leaves out: name holds text" in note
    rows = runs[ppipe.run(job(stages))["front"]["indices"]]
    with needs("xarray").open_dataset(
        ppipe.folder / "out.h5", group="results/winners", engine="netcdf4"
    ) as got:
        assert len({got[name].dims[0] for name in columns(rows)}) == 1
        assert all((got[name].values == column).all() for name, column in columns(rows).items())
    assert ppipe.call("verify", "out.h5").returncode == ppipe.call("show", "out.h5").returncode == 0
    assert "t: a table of 5 members" in ppipe.call("check", "job.yaml").stdout


def test_each_member_is_cast_and_compressed(ppipe, runs):
    write(ppipe, runs, "compound")
    take = {"op": "take", "input": "t", "at": "index(t.mass, 0)[::2]", "dtype": "float32", "compress": "gzip"}
    ppipe.run(job({"s": take}))
    with h5py.File(ppipe.folder / "out.h5") as file:
        for name, column in columns(runs).items():
            np.testing.assert_array_equal(file["results/s"][name], column[::2].astype("f4"), strict=True)
            assert file["results/s"][name].compression == "gzip"


def test_ranks_share_a_take_of_a_table(cpu, mpi, runs):
    write(cpu, runs, "group")
    stages = {
        "front": {"op": "skyline", "input": ["t.mass", "t.cost"]},
        "few": {"op": "take", "input": "t", "at": "front.indices"},
        "many": {"op": "take", "input": "few", "at": "t.cost % 2", "compress": "gzip"},
    }
    assert_same_bits(cpu.on_ranks(2).run(job(stages), "--batch", "4K"), cpu.run(job(stages)))


def test_take_chooses_the_most_common_length(cpu):
    arrays = {
        "a": [1, 2],
        "b": [3, 4],
        "c": [5, 6, 7],
        "d": [8, 9, 10],
        "e": np.arange(9),
        "f": 1,
        "g/h": [1, 2],
    }
    cpu.write_data({f"t/{name}": array for name, array in arrays.items()})
    config = job({"s": {"op": "take", "input": "t", "at": "1"}})
    assert {name: x for name, x in cpu.run(config)["s"].items() if len(name) == 1} == {"c": 6, "d": 9}
    (note,) = notes_of(cpu, config)
    assert all(
        words in note for words in ["a has shape (2,)", "e has shape (9,)", "f has", "g is no dataset"]
    )


def test_take_of_a_wide_table_with_awkward_names(cpu):
    names = ["km/h", ".", "values", "n used", *[f"c{k}" for k in range(100)]]
    table = np.arange(3 * len(names)).view([(name, "i8") for name in names])
    config = job({"s": {"op": "take", "input": "t", "at": "at"}})
    config["inputs"]["at"] = cpu.write_data({"t": table, "at": [2, -1]})["at"]
    got = cpu.run(config)["s"]
    for name, link in zip(names, ["km%2Fh", "%2E", *names[2:]], strict=True):
        assert got[link].tolist() == [table[name][2], -(2**63)]
    assert got["n_missing"] == len(names)


def test_select_and_dims_apply_where_they_fit(cpu):
    with h5py.File(cpu.folder / "data.h5", "w") as file:
        file["time"], file["x"], file["mask"] = [0.0, 1, 2, 3], np.arange(8).reshape(4, 2), [1, 0]
        file["time"].make_scale("time"), file["x"].dims[0].attach_scale(file["time"])
    stages = {"s": saved("t.x * t.x.time[:, None]"), "mask": saved("t.mask"), "time": saved("t.time")}
    results = cpu.run(job(stages, dataset="/", select={"time": [1, 2]}))
    assert [stage["values"].tolist() for stage in results.values()] == [[[2, 3], [8, 10]], [1, 0], [1, 2]]
    assert 'no "depth"' in cpu.fail(job(stages, dataset="/", select={"depth": [1, 2]}), 3)
    stages = {"s": {"op": "sum", "input": "t.x", "axis": "row"}}
    assert cpu.run(job(stages, dataset="/", dims=["row"]))["s"]["value"].tolist() == [12, 16]


def test_a_glob_of_groups(cpu):
    cpu.write_data({"step1/a": [1, 2], "step1/b": [3, 4], "step2/a": [5], "step2/b": [6]})
    stages = {"s": {"op": "sum", "input": "t.a * t.b", "by": "source(t.a)"}}
    assert cpu.run(job(stages, dataset="step*"))["s"]["value"].tolist() == [11, 30]


def test_members_that_cannot_be_joined(cpu):
    cpu.write_data({"t/a": [1, 2], "t/b": [3, 4], "t/version": 1}, "a.h5")
    cpu.write_data({"t/a": [5], "t/b": [6], "t/version": 1}, "b.h5")
    config = job({"s": {"op": "take", "input": "t", "at": "2"}}, file="?.h5")
    assert cpu.run(config)["s"]["b"] == 6 and "version cannot be read" in notes_of(cpu, config)[0]
    cpu.write_data({"t/a": [5]}, "b.h5")
    assert "b.h5 has no dataset /t/b" in cpu.fail(config, 3)
    assert cpu.run(job({"s": saved("t.a")}, file="?.h5"))["s"]["values"].tolist() == [1, 2, 5]


@pytest.mark.parametrize("kind", ["compound", "group"])
@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("t", "so name a member, as in t."),
        ("t.mas", 'did you mean "mass"?'),
        ("t.velocity", "its members are"),
        ("t.name", "t.name holds text"),
        ("rows", "so name a member, as in rows."),
        ("rows.name", 'has no member "name"'),
    ],
)
def test_refusals(cpu, runs, kind, expression, words):
    write(cpu, runs[:3], kind)
    stages = {"rows": {"op": "take", "input": "t", "at": "0"}, "s": {"op": "max", "input": expression}}
    assert words in cpu.fail(job(stages), 3, "-q")
