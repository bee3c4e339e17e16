"""`dtype` and `fill` change how a main result is written, and nothing else."""

import re

import h5py
import numpy as np
import pytest
from harness import TYPES, assert_same_bits, special_values
from oracle.formats import fits, written

# A stage over x, of shape (rows, 2), and its main result.
KINDS = {
    "held": ({"op": "min", "input": "x", "axis": 1}, "value"),
    "scalar": ({"op": "max", "input": "x"}, "value"),
    "grouped": ({"op": "sum", "input": "x", "by": "index(x, 0) % 3"}, "value"),
    "blocks": ({"op": "max", "input": "x", "axis": 0, "block": 2}, "value"),
    "formula": ({"op": "compute", "input": "x", "save": "values"}, "values"),
    "scan": ({"op": "prefix-max", "input": "x", "axis": 1}, "values"),
    "records": ({"op": "prefix-max", "input": "x", "save": "records"}, "record_values"),
    "kept": ({"op": "filter-count", "input": "x", "save": ["values", "indices"]}, "values"),
    "counted": ({"op": "filter-count", "input": "x", "axis": 1}, "count"),
    "take": ({"op": "take", "input": "x", "at": "index(x, 0) // 2"}, "values"),
    "front": ({"op": "skyline", "input": "x"}, "points"),
}


def marker_of(ppipe, path):
    with h5py.File(ppipe.folder / "out.h5") as file:
        marker = file["results"][path].attrs.get("_FillValue")
        assert marker is None or marker.dtype == file["results"][path].dtype
    return marker if marker is None else marker.item()


def edge_values(own):
    """Around the ends of every type, and halves."""
    ends = [int(end) for each in TYPES[:8] for end in (np.iinfo(each).min, np.iinfo(each).max)]
    near = [end + step for end in ends for step in (-1, 0, 1)] + [2**24 + 1, 2**53 + 1, 2**60 + 2**36 + 1]
    if own.kind != "f":
        return np.array([value for value in near if fits(value, own)], own)
    halves = [end + step for end in ends for step in (-0.51, -0.5, 0.49, 0.5)] + [
        1.5,
        2.5,
        -2.5,
        3.4028235e38,
    ]
    x = np.array([*map(float, near), *halves, *special_values(own)], own)
    return np.concatenate([x, np.nextafter(x, own.type(0))])


def saving(**options):
    return {"op": "compute", "input": "x", "save": "values", **options}


def test_every_pair_of_types(ppipe):
    arrays, stages, expected = {}, {}, {}
    for own in TYPES:
        for dtype in TYPES:
            name = f"{own}_{dtype}"
            x = np.array([each for each in edge_values(own) if each != each or fits(each.item(), dtype)], own)
            arrays[f"x_{name}"] = x = np.resize(x, 1500)
            stages[name] = saving(input=f"x_{name}", where=f"index(x_{name}, 0) % 7 > 0", dtype=dtype.name)
            expected[name] = written(x, (x != x) | (np.arange(len(x)) % 7 == 0), dtype)
    results = ppipe.run({"inputs": ppipe.write_data(arrays), "stages": stages})
    for name, values in expected.items():
        assert_same_bits({name: {"values": results[name]["values"]}}, {name: {"values": values}})


@pytest.mark.parametrize(
    ("own", "value", "dtype"),
    [
        ("f8", 255.5, "uint8"),
        ("f4", -0.51, "uint64"),
        ("f8", 2.0**63, "int64"),
        ("f4", 2.0**31, "int32"),
        ("f8", np.inf, "int16"),
        ("f8", -3.5e38, "float32"),
        ("i8", -1, "uint64"),
        ("u8", 2**63, "int64"),
        ("i2", -129, "int8"),
        ("u4", 65536, "uint16"),
    ],
)
def test_a_value_that_does_not_fit(ppipe, own, value, dtype):
    x = np.ones(3000, own)
    x[2500] = value
    config = {"inputs": ppipe.write_data({"x": x}), "stages": {"s": saving(dtype=dtype)}}
    found = re.search(
        f'stage "s": an element of values is (.*), which does not fit {dtype}', ppipe.fail(config, 3)
    )
    assert x.dtype.type(found[1]) == x[2500]
    config["stages"]["s"]["where"] = "x == 1"
    assert ppipe.run(config)["s"]["n_used"] == 2999


@pytest.mark.parametrize("rows", [9, 40_000])
@pytest.mark.parametrize("own", ["i2", "f4"])
def test_every_kind_of_result(ppipe, own, rows):
    """Against the same stages without the options, which later stages cannot tell from them."""
    x = np.random.default_rng(rows).uniform(8, 99, (rows, 2)).astype(own)
    x[2:4] = x[0, 0] = 7
    inputs = ppipe.write_data({"x": x})
    inputs["x"]["missing"] = 7
    stages = {name: stage for name, (stage, _) in KINDS.items()}
    stages |= {f"of_{name}": {"op": "sum", "input": name} for name in KINDS if name != "counted"}
    plain = ppipe.only("cpu").run({"inputs": inputs, "stages": stages})
    markers = {name: marker_of(ppipe, f"{name}/{main}") for name, (_, main) in KINDS.items()}
    for options in {"dtype": "int32"}, {"dtype": "float64"}, {"dtype": "uint32", "fill": 5}, {"fill": -3}:
        changed = {name: {**stage, **options} if name in KINDS else stage for name, stage in stages.items()}
        results = ppipe.run({"inputs": inputs, "stages": changed}, "--batch", "16K")
        expected = {name: dict(each) for name, each in plain.items()}
        for name, (stage, main) in KINDS.items():
            values = np.asarray(plain[name][main])
            missing = (values != values) | (values == markers[name])
            dtype = np.dtype(options.get("dtype", values.dtype))
            expected[name][main] = written(values, missing, dtype, options.get("fill"), stage["op"] == "min")
            usual = expected[name][main][missing][0] if missing.any() and dtype.kind != "f" else None
            assert marker_of(ppipe, f"{name}/{main}") == options.get("fill", usual), name
        assert_same_bits(results, expected, str(options))
    assert ppipe.call("verify", "out.h5", "--device", "cpu").returncode == 0


@pytest.mark.parametrize("name", ["held", "formula", "kept"])
def test_a_real_element_that_equals_the_fill(ppipe, name):
    stage = {**KINDS[name][0], "dtype": "uint8", "fill": 4}
    config = {"inputs": ppipe.write_data({"x": np.array([[1, 2], [3.5, 9]])}), "stages": {"s": stage}}
    assert "is 4 as uint8, and would read back as missing" in ppipe.fail(config, 3)


def test_a_fill_frees_the_usual_marker(ppipe, needs):
    inputs = ppipe.write_data({"x": np.array([0, 7, 3], "u2")})
    inputs["x"]["missing"] = 7
    ppipe.write_config({"inputs": inputs, "stages": {"s": saving(dtype="uint8")}})
    said = ppipe.call("run", "job.yaml", "-o", "out.h5", "--device", "cpu").stderr
    assert "`fill`" in said and "`dtype`" in said and marker_of(ppipe, "s/values") is None
    ppipe.run({"inputs": inputs, "stages": {"s": saving(fill=65535)}})
    with needs("xarray").open_dataset(ppipe.folder / "out.h5", group="results/s") as group:
        np.testing.assert_array_equal(group["values"], [0, np.nan, 3])


def test_a_histogram_keeps_its_other_datasets(ppipe):
    x = np.arange(300.0)
    plain = ppipe.stage(x, op="histogram", bins=3)
    narrow = ppipe.stage(x, op="histogram", bins=3, dtype="uint8", compress="gzip")
    assert_same_bits({"s": narrow}, {"s": {**plain, "counts": plain["counts"].astype("u1")}})


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ({"dtype": "unit8"}, 2, '"uint8"'),
        ({"dtype": "uint8", "fill": -1}, 2, "which uint8 cannot hold"),
        ({"dtype": "int8", "fill": 0.5}, 2, "which int8 cannot hold"),
        ({"dtype": "int8", "fill": "nan"}, 2, "which int8 cannot hold"),
        ({"dtype": "float32", "fill": 1e39}, 2, "which float32 cannot hold"),
        ({"fill": 40000}, 3, "which int16 cannot hold"),
        ({"compress": "lzf"}, 2, "gzip, zstd or bitshuffle"),
    ],
)
def test_bad_options(cpu, options, code, words):
    config = {"inputs": cpu.write_data({"x": np.ones(3, "i2")}), "stages": {"s": saving(**options)}}
    assert words in cpu.fail(config, code)
    assert cpu.call("check", "job.yaml").returncode == code


def test_a_stage_that_saves_nothing_gets_a_note(cpu):
    stages = {"s": saving(save="none", dtype="uint8")}
    cpu.write_config({"inputs": cpu.write_data({"x": np.ones(3)}), "stages": stages})
    done = cpu.call("check", "job.yaml")
    assert done.returncode == 0 and "see `save`" in done.stderr


@pytest.mark.parametrize("save", ["none", "value"])
def test_what_save_leaves_in_the_file(cpu, save):
    """Each stage comes with the datasets that `save: value` keeps. The tall input streams."""
    halves = {"value": "x", "bins": 2}
    kept = [({"op": op, "axis": 1}, {"value"}) for op in ("max", "min", "sum", "mean", "var", "std")]
    kept += [
        ({"op": "max", "input": "tall", "axis": 1}, {"value"}),
        ({"op": "mean", "block": 2}, {"value"}),
        ({"op": "sum", "weights": "x", "by": halves}, {"value", "key_edges"}),
        ({"op": "histogram", "bins": 3}, {"counts", "edges"}),
        ({"op": "histogram", "input": ["x", "x"], "by": "x % 2"}, {"counts", "edges_0", "edges_1", "keys"}),
        ({"op": "filter-count", "by": "x % 2"}, {"count", "keys"}),
        ({"op": "take", "at": "index(x, 0) % 2"}, {"values"}),
    ]
    inputs = cpu.write_data({"x": np.arange(24).reshape(6, 4), "tall": np.ones((200_000, 2), "u1")})
    stages = {f"s{k}": {"input": "x", **stage, "save": save} for k, (stage, _) in enumerate(kept)}
    cpu.run({"inputs": inputs, "stages": stages})
    with h5py.File(cpu.folder / "out.h5") as file:
        for group, (stage, names) in zip(file["results"].values(), kept, strict=True):
            assert group.attrs["n_used"] > 0
            if save == "none" and stage["op"] != "filter-count":
                assert not list(group), stage
            else:
                assert {name for name, item in group.items() if "CLASS" not in item.attrs} == names, stage


def test_every_stage_has_the_options(cpu):
    listed = cpu.call("--help").stdout.split("stages:\n")[1].split("\n\n")[0]
    for op in re.findall(r"^  (\S+)", listed, re.MULTILINE):
        keys = re.findall(r"^  (\S+)", cpu.call("help", op).stdout, re.MULTILINE)
        assert {"dtype", "fill", "compress"} <= set(keys), op
