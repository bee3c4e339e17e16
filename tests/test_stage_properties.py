"""Seeded random jobs against the oracle: every type, size, axis, thread count and batch size."""

import numpy as np
import pytest
from generators import SIMD, random_settings
from harness import TYPES, random_array


def five_stages(x, tag=""):
    stages = {
        "kept": {"op": "filter-count", "input": x, "where": f"{x} > 10", "save": ["values", "indices"]},
        "top": {"op": "max", "input": x},
        "bottom": {"op": "min", "input": x, "where": f"{x} != 0"},
        "fixed": {"op": "histogram", "input": x, "bins": 37, "range": [-50, 61]},
        "auto": {"op": "histogram", "input": f"kept{tag}", "bins": 11},
        "rising": {"op": "prefix-max", "input": x, "save": ["values", "records"]},
        "falling": {
            "op": "prefix-min",
            "input": f"kept{tag}",
            "exclusive": True,
            "save": ["values", "records"],
        },
        "front": {"op": "skyline", "input": x, "duplicates": "all"},
    }
    return {name + tag: stage for name, stage in stages.items()}


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize(
    "boundaries", [(0, 1, 2, 8, 16, 32, 64), (192, 256, 512, 1024, 2048), (4096, 8192, 16384)], ids=str
)
def test_sizes_around_every_block_and_batch(ppipe, dtype, boundaries):
    rng = np.random.default_rng([dtype.num, *boundaries])
    sizes = sorted({n + d for n in boundaries for d in (-1, 0, 1) if n + d >= 0})
    arrays = {f"x{n}": random_array(rng, dtype, n, specials=rng.choice([0, 0.02])) for n in sizes}
    for array in list(arrays.values())[1::2]:  # the answer in the tail, where it is most easily lost
        array[-1:] = 127
    stages = {key: stage for name in arrays for key, stage in five_stages(name, "_" + name).items()}
    ppipe.verify(arrays, stages, *random_settings(rng), *(["--batch", "4K"] if dtype.num % 2 else []))


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_every_stage_on_one_type(ppipe, dtype):
    rng = np.random.default_rng(dtype.num)
    arrays = {
        "x": random_array(rng, dtype, 20_011),
        "cube": random_array(rng, dtype, (70, 3, 67), specials=0),
    }
    arrays["ramp"] = np.sort(random_array(rng, dtype, 9_001, specials=0))
    stages = (
        five_stages("x")
        | five_stages("ramp", "_ramp")
        | {
            "logs": {"op": "histogram", "input": "x", "bins": 20, "range": [0.5, 200], "spacing": "log"},
            "given": {"op": "histogram", "input": "x", "edges": [-1e30, -3, 0, 0.5, 1, 99, 1e30]},
            "many": {"op": "histogram", "input": "x", "bins": 100_000, "range": [-100, 100]},
            "both": {"op": "histogram", "input": ["x", "x * 0.5"], "bins": [5, 7], "weights": "x"},
            "average": {"op": "mean", "input": "x", "where": "abs(x * 1.0) < 1e300"},
            "pair": {"op": "skyline", "input": ["cube[:, 0, 0]", "cube[:, 1, 5]"], "sense": ["min", "max"]},
        }
    )
    for axis in range(3):
        for op in ["max", "sum", "prefix-min", "filter-count"]:
            stages[f"{op[:3]}{axis}"] = {"op": op, "input": "cube", "axis": axis, "where": "cube % 3 != 1"}
    ppipe.verify(arrays, stages, markers={"cube": 7})


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_values_within_a_range_are_saved_without_a_mask(ppipe, dtype):
    """The last ones do need it."""
    rng = np.random.default_rng(dtype.num)
    arrays = {name: random_array(rng, dtype, 3 * 4096 + 5) for name in "xyz"}
    ranges = ["x > 10", "x <= 0", "x == 0", "x > -20 and x < 90", "x > 5 and x < 3", "x < 1e30", "x / 2 > 7"]
    stages = {
        f"s{k}": {"op": "filter-count", "input": "x", "where": where, "save": "values"}
        for k, where in enumerate([*ranges, "x != 0", "y > 10", "x > 10 and y > 10"])
    }
    stages["all"] = {"op": "filter-count", "input": "x", "save": "values"}
    stages["marked"] = {"op": "filter-count", "input": "z", "where": "z > 3", "save": "values"}
    ppipe.verify(arrays, stages, markers={"z": 7})


@pytest.mark.threads
@pytest.mark.parametrize("seed", range(30))
def test_axes(ppipe, seed):
    rng = np.random.default_rng(seed)
    shape = [int(rng.choice([1, 2, 3, 5, 17, 70, 300])) for _ in range(rng.integers(1, 5))]
    while np.prod(shape) > 25_000:
        shape[int(np.argmax(shape))] //= 2
    storage = (
        {"chunks": tuple(int(rng.integers(1, n + 1)) for n in shape), "compression": "gzip"}
        if seed % 2
        else {}
    )
    if seed % 10 == 8:
        shape[rng.integers(len(shape))] = 0
    dtype = TYPES[seed % len(TYPES)]
    stages = {}
    for k, op in enumerate(["max", "min", "mean", "sum", "filter-count", "prefix-max", "prefix-min"] * 2):
        first = int(rng.integers(len(shape)))
        axes = list(range(first, int(rng.integers(first, len(shape))) + 1))
        stages[f"s{k}"] = {"op": op, "input": "x", "axis": axes if axes[1:] else first - len(shape) * (k % 2)}
        if k >= 7 or op == "sum":
            stages[f"s{k}"]["where"] = "-1000 < x < 20"
        if "prefix" in op:
            stages[f"s{k}"].update(
                exclusive=bool(rng.integers(2)), save=["values", "records"] if seed % 3 else "none"
            )
            stages[f"t{k}"] = {"op": "filter-count", "input": "x", "where": f"x >= s{k}", "axis": 0}
    if seed % 3 == 0:  # with nothing that needs slabs, tiles follow the chunks
        stages = {
            name: {**stage, "axis": 0} if "prefix" in stage["op"] else stage for name, stage in stages.items()
        }
    ppipe.verify(
        {"x": random_array(rng, dtype, shape)}, stages, *random_settings(rng), markers={"x": 3}, **storage
    )


@pytest.mark.threads
def test_states_that_threads_share(ppipe):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(3, 600_000)).astype("f4")
    stages = {op: {"op": op, "input": "x", "axis": 0} for op in ["max", "sum", "filter-count"]}
    stages = {name.replace("-", "_"): stage for name, stage in stages.items()}
    stages["fine"] = {"op": "histogram", "input": "x", "bins": 2**20, "range": [-3, 3]}
    stages["heavy"] = {**stages["fine"], "weights": "floor(x * 100)"}
    results = ppipe.run({"inputs": ppipe.write_data({"x": x}), "stages": stages}, "--threads", 4)
    assert np.array_equal(results["max"]["index"], x.argmax(0))
    assert np.array_equal(results["sum"]["value"], x.astype(np.longdouble).sum(0).astype("f8"))
    assert (results["filter_count"]["count"] == 3).all()
    edges, x = np.linspace(-3, 3, 2**20 + 1), x.astype("f8")
    assert np.array_equal(results["fine"]["counts"], np.histogram(x, edges)[0])
    assert np.array_equal(results["heavy"]["counts"], np.histogram(x, edges, weights=np.floor(x * 100))[0])


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_values_on_and_beside_the_edges(ppipe, dtype):
    rng = np.random.default_rng(dtype.num)
    arrays, stages = {}, {}
    for k in range(14):
        scale = 2.0 ** rng.integers(-30 if dtype.kind == "f" else 2, 8 * dtype.itemsize + 2)
        low, high = sorted(float(end) for end in (rng.normal(size=2) + rng.choice([0, 1000])) * scale)
        bins = int(rng.choice([1, 3, 100, 1000, 4096]))
        stages[f"h{k}"] = {"op": "histogram", "input": f"x{k}", "bins": bins, "range": [low, high]}
        edges = np.linspace(low, high, bins + 1)
        if k % 4 == 3:
            stages[f"h{k}"].update(spacing="log", range=[abs(high) / 1e4, abs(high)])
            edges = np.geomspace(abs(high) / 1e4, abs(high), bins + 1)
        near = edges.astype(dtype)
        beside = (
            [np.nextafter(near, dtype.type(way)) for way in (-np.inf, np.inf)]
            if dtype.kind == "f"
            else [near - 1, near + 1]
        )
        arrays[f"x{k}"] = np.concatenate([near, *beside, random_array(rng, dtype, 50, specials=0.5)])
    ppipe.verify(arrays, stages)


@pytest.mark.parametrize("simd", SIMD)
def test_each_instruction_set(ppipe, simd):
    rng = np.random.default_rng(5)
    arrays = {f"x{dtype}": random_array(rng, dtype, 3001) for dtype in TYPES}
    stages = {key: stage for name in arrays for key, stage in five_stages(name, name).items()}
    assert ppipe.only("cpu").backends, "the instruction sets are the CPU back end's"
    results = ppipe.only("cpu").verify(arrays, stages, "--set", f"run.simd={simd}")
    assert results.provenance["device_detail"] == simd


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2"])
def test_histograms_of_few_distinct_integers(ppipe, dtype):
    """The CPU counts those by value, and the fewest in pairs."""
    rng, info = np.random.default_rng(0), np.iinfo(dtype)
    arrays = {}
    for span in 1, 2, 31, 32, 64, 65, 129, 130:
        low = [info.min, info.max - span + 1][span % 2]
        arrays[f"x{span}"] = rng.integers(low, low + span, 32 * span**2 + 1001 + span, dtype)
    stages = {f"of_{name}": {"op": "histogram", "input": name, "bins": 200} for name in arrays}
    ppipe.verify(arrays, stages, "--batch", "4M")


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_counts_with_rare_special_values(ppipe, dtype):
    """Most stretches have none, and some have only infinities."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=100_003).astype(dtype)
    x[[5, 20_000, 20_064, 50_000, 50_001, -1]] = [np.nan, np.inf, -np.inf, np.nan, np.nan, np.nan]
    for where in "x > 0.5", "-1 < x < 1":
        ppipe.verify({"x": x}, {"s": {"op": "filter-count", "input": "x", "where": where}})
