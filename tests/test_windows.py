"""`window` and prefix-sum against the oracle, however the lanes are cut."""

import h5py
import numpy as np
import pytest
from generators import SIMD, random_settings
from harness import TYPES, assert_same_bits, random_array

OPS = ["filter-count", "max", "min", "sum", "mean", "var", "std"]


def every_op(x, tag="", **options):
    return {op.replace("-", "_") + tag: {"op": op, "input": x, **options} for op in OPS}


def test_by_hand(ppipe):
    stages = {
        "trailing": {"op": "sum", "input": "x", "window": 3},
        "lenient": {"op": "mean", "input": "x", "window": 3, "min-count": 2},
        "even": {"op": "max", "input": "x", "window": 4, "center": True, "min-count": 1},
        "used": {"op": "filter-count", "input": "x", "window": 2, "where": "x > 1"},
        "so_far": {"op": "prefix-sum", "input": "x", "where": "x > 1"},
        "before": {"op": "prefix-sum", "input": "x", "exclusive": True},
    }
    nan = np.nan
    results = ppipe.verify({"x": np.array([1, 2, 3, nan, 9, 4, 5])}, stages)
    for name, values in {
        "trailing": [nan, nan, 6, nan, nan, nan, 18],
        "lenient": [nan, 1.5, 2, 2.5, 6, 6.5, 6],
        "even": [2, 3, 3, 9, 9, 9, 9],
        "used": [0, 1, 2, 1, 1, 2, 2],
        "so_far": [0, 2, 5, 5, 14, 18, 23],
        "before": [0, 1, 3, 6, 6, 15, 19],
    }.items():
        np.testing.assert_array_equal(results[name]["values"], values, name)


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_every_op_on_one_type(ppipe, dtype):
    rng = np.random.default_rng(dtype.num)
    x = random_array(rng, dtype, 1300 if dtype.itemsize > 2 else 4400, specials=0.01)
    stages = every_op("x", window=int(rng.integers(2, 70)), center=dtype.num % 2 == 0, **{"min-count": 2})
    stages["so_far"] = {"op": "prefix-sum", "input": "x", "exclusive": dtype.num % 3 == 0}
    stages["std"]["ddof"] = 1
    for name in ["sum", "so_far"] if dtype.kind != "f" and dtype.itemsize == 8 else []:
        stages[name]["where"] = "-1e15 < x < 1e15"
    ppipe.verify({"x": x}, stages, "--batch", "4K", markers={"x": 7} if dtype.num % 4 else None)


@pytest.mark.threads
@pytest.mark.parametrize("seed", range(24))
def test_any_axis_and_length(ppipe, seed):
    rng = np.random.default_rng(seed)
    shape = [(3000,), (5, 1100), (1100, 3), (9, 14, 31), (300, 9), (7, 2, 300), (2, 700, 2), (4, 5, 6, 17)][
        seed % 8
    ]
    x = random_array(rng, rng.choice(["f4", "f8", "i4"]), shape, specials=rng.choice([0, 0.01]))
    stages = {}
    for k, op in enumerate([*rng.choice(OPS, 2), "max", "prefix-sum"]):
        axis = int(rng.integers(x.ndim))
        stage = {"op": str(op), "input": "x", "axis": axis, "save": "none" if seed % 3 == 0 else "values"}
        stage |= {"where": "x > -20"} if rng.random() < 0.3 else {}
        if op == "prefix-sum":
            stage |= {"axis": list(range(axis, rng.integers(axis, x.ndim) + 1)), "exclusive": seed % 5 < 2}
        else:
            n = shape[axis]
            window = max(1, int(rng.choice([1, 2, 3, 5, n // 3, n // 2, n - 1, n, n + 1, 3 * n])))
            stage |= {
                "window": window,
                "center": bool(rng.random() < 0.5),
                "min-count": int(rng.integers(min(window, 3) + 1)),
            }
        stages[f"s{k}"] = stage
        stages[f"total{k}"] = {"op": "sum", "input": f"s{k}", "axis": axis}
    chunks = (
        {"chunks": tuple(int(rng.integers(n // 4, n)) + 1 for n in shape)}
        if seed % 2 or seed % 3 == 0
        else {}
    )
    ppipe.verify({"x": x}, stages, *random_settings(rng), "--batch", "4K", **chunks)


@pytest.mark.parametrize("batch", ["4K", "1M"])
def test_what_has_passed_is_forgotten(ppipe, batch):
    x = np.random.default_rng(0).normal(size=2000)
    clean = x.copy()
    x[[100, 400, 402, 700, 900, 901, 1020, 1200]] = (
        1e300,
        np.inf,
        -np.inf,
        5e-324,
        1.7e308,
        1.7e308,
        -1e300,
        1e-200,
    )
    x[1300:1340] = clean[1300:1340] = 0.1
    stages = every_op("x", window=10) | every_op("clean", "_clean", window=10)
    results = ppipe.verify({"x": x, "clean": clean}, stages, "--batch", batch)
    for op in OPS[1:]:
        for part in np.s_[110:400], np.s_[412:700], np.s_[1030:1200]:
            assert results[op]["values"][part].tobytes() == results[f"{op}_clean"]["values"][part].tobytes()
    assert results["sum"]["values"][901] == np.inf and results["var"]["values"][1330] == 0


@pytest.mark.kernels
def test_ties_and_the_whole_range(ppipe):
    rng = np.random.default_rng(1)
    arrays = {
        "wide": rng.normal(size=600) * 10.0 ** rng.integers(-320, 300, 600),
        "ties": rng.choice([1, 2.0**-53, -(2.0**-53), 2.0**-400, -(2.0**-400), 0, -1], 600),
        "tiny": rng.integers(-9, 9, 600) * 2.0 ** rng.choice([-1074, -540, -530], 600),
        "offset": (1e7 + rng.integers(0, 2, 600)).astype("f4"),
    }
    stages = {}
    for name in arrays:
        stages |= {f"{op}_{name}": {"op": op, "input": name, "window": 4} for op in ["mean", "var", "std"]}
        stages[f"so_far_{name}"] = {"op": "prefix-sum", "input": name}
    ppipe.verify(arrays, stages, "--batch", "4K")


@pytest.mark.parametrize("batch", ["100K", "16M"])
def test_long_lanes(ppipe, batch):
    """Digits outgrow a double within one large tile."""
    k = np.random.default_rng(2).integers(2**32 - 2**20, 2**32, 1_200_000).astype("u4")
    exact, n = np.cumsum(k, dtype="i8"), 700_001
    recent = exact - np.concatenate([np.zeros(n, "i8"), exact[:-n]])
    stages = {
        "so_far": {"op": "prefix-sum", "input": "k"},
        "level": {"op": "mean", "input": "k", "window": n, "min-count": 1},
        "peak": {"op": "max", "input": "-index(k, 0)", "window": n, "min-count": 1},
    }
    results = ppipe.run({"inputs": ppipe.write_data({"k": k}), "stages": stages}, "--batch", batch)
    at = np.arange(len(k))
    assert (results["so_far"]["values"] == exact).all()
    assert (results["level"]["values"] == recent / np.minimum(at + 1, n)).all()
    assert (results["peak"]["values"] == -np.maximum(at - n + 1, 0)).all()


@pytest.mark.parametrize("simd", SIMD)
@pytest.mark.parametrize("window", [3, 641, 1023])
def test_means_between_rare_gaps(cpu, simd, window):
    """While a window holds the same number of elements, their mean takes no division."""
    rng = np.random.default_rng(window)
    x = (
        rng.integers(2**23, 2**24, 9000) * rng.choice([-1, 1], 9000) * 2.0 ** rng.integers(-26, 0, 9000)
    ).astype("f4")
    x[[2000, 5000]] = np.nan, np.inf
    stages = {
        "full": {"op": "mean", "input": "x", "window": window},
        "any": {"op": "mean", "input": "x", "window": window, "min-count": 1},
        "whole": {"op": "mean", "input": "k", "window": window},
    }
    cpu.verify({"x": x, "k": rng.integers(-(2**47), 2**47, 9000)}, stages, "--set", f"run.simd={simd}")


def test_small_and_empty(ppipe):
    arrays = {"none": np.zeros((0, 3), "f4"), "flat": np.zeros((3, 0), "i2"), "one": np.array([-0.0])}
    stages = {"single": {"op": "prefix-sum", "input": "one[0]"}}
    for name in arrays:
        stages |= every_op(name, "_" + name, window=2**62, axis=0, center=True, **{"min-count": 0})
        stages[f"so_far_{name}"] = {"op": "prefix-sum", "input": name}
    ppipe.verify(arrays, stages)


def test_windows_feed_each_other_in_one_pass(ppipe):
    x = random_array(np.random.default_rng(3), "f4", (700, 6), specials=0)
    around = {"axis": 0, "center": True, "min-count": 1}
    stages = {
        "baseline": {"op": "mean", "input": "x", "window": 301, **around, "save": "none"},
        "noise": {"op": "std", "input": "x - baseline", "window": 8, **around},
        "across": {"op": "min", "input": "noise", "window": 3, "axis": 1, "center": True},
        "dose": {"op": "prefix-sum", "input": "x", "where": "x > baseline + noise", "axis": 0},
        "rise": {"op": "max", "input": "dose - shift(dose, 5, 0)"},
    }
    results = ppipe.verify({"x": x}, stages, "--batch", "4K", chunks=(100, 6), compression="gzip")
    assert results.timings["passes"] == 1 and results.timings["bytes_decoded"] == x.nbytes


def test_an_array_whose_length_the_data_decides(ppipe):
    rng = np.random.default_rng(4)
    stages = {
        "each": {"op": "sum", "input": "x", "by": "k"},
        "smooth": {"op": "mean", "input": "each", "window": 5, "center": True},
        "so_far": {"op": "prefix-sum", "input": "each - shift(each, -1)"},
    }
    ppipe.verify({"x": rng.normal(size=500), "k": rng.integers(0, 40, 500)}, stages)


def test_across_files_with_names_and_units(ppipe):
    x = random_array(np.random.default_rng(5), "i2", (90, 4), specials=0)
    for k, part in enumerate(np.split(x, [2, 50])):
        with h5py.File(ppipe.folder / f"part{k}.h5", "w") as file:
            file["x"] = part
            file["x"].attrs["units"] = "mm"
    stages = every_op("x", window=5, axis="time", center=True)
    joined = ppipe.run(
        {"inputs": {"x": {"file": "part*.h5", "dataset": "x", "dims": ["time", "place"]}}, "stages": stages}
    )
    with h5py.File(ppipe.folder / "out.h5") as file:
        units = {name for name, group in file["results"].items() if "units" in group["values"].attrs}
    assert units == {"max", "min", "sum", "mean", "std"}
    assert_same_bits(joined, ppipe.verify({"x": x}, every_op("x", window=5, axis=0, center=True)))


def test_memory_follows_the_window_and_not_the_data(cpu):
    with h5py.File(cpu.folder / "data.h5", "w") as file:
        file.create_dataset("x", (4_000_000,), "f4", fillvalue=0.5)
    stages = {
        "w": {"op": "sum", "input": "x", "window": 100_000, "save": "none"},
        "s": {"op": "max", "input": "w"},
    }
    config = {"inputs": {"x": {"file": "data.h5", "dataset": "x"}}, "stages": stages}
    assert cpu.run(config, "--memory", "4M")["s"]["value"] == 50_000
    assert "`memory` is" in cpu.fail(config, 5, "--memory", "4M", "--set", "stages.w.window=3000000")


def test_only_a_sum_that_is_given_must_fit(ppipe):
    big = 2**62
    arrays = {"x": np.array([big, big, -big, -big + 1, big]), "last": np.array([big, big])}
    stages = {
        "around": {"op": "sum", "input": "x", "window": 5, "center": True, "min-count": 1},
        "full": {"op": "sum", "input": "x", "window": 3},
        "before": {"op": "prefix-sum", "input": "last", "exclusive": True},
    }
    ppipe.verify(arrays, stages)
    for stage in {"op": "prefix-sum", "save": "none"}, {"op": "sum", "window": 2}:
        config = {"inputs": ppipe.write_data(arrays), "stages": {"s": {"input": "x", **stage}}}
        assert "a sum does not fit int64" in ppipe.fail(config, 3)


@pytest.mark.parametrize(
    ("stage", "code", "message"),
    [
        ({"window": 0, "axis": 0}, 2, '"window" must be 1 or more'),
        ({"window": 3, "axis": 0, "min-count": 4}, 2, "from 0 to the window's 3"),
        ({"center": True}, 2, '"center" needs "window"'),
        ({"window": 3, "axis": 0, "block": 2}, 2, 'give "window" or "block", not both'),
        ({"window": 3, "axis": 0, "weights": "x"}, 2, 'give "window" or "weights", not both'),
        ({"window": 3, "axis": [0, 1]}, 2, "along one axis"),
        ({"window": 3}, 3, 'needs an "axis"'),
        ({"op": "filter-count", "window": 3, "axis": 0, "save": "indices"}, 2, "values or none"),
        ({"op": "prefix-sum", "axis": [0, 2]}, 2, "must be adjacent"),
    ],
)
def test_refusals(cpu, stage, code, message):
    stages = {"s": {"op": "sum", "input": "x", **stage}}
    assert message in cpu.fail({"inputs": cpu.write_data({"x": np.zeros((4, 5, 6))}), "stages": stages}, code)
