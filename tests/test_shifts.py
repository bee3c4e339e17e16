"""shift against the oracle: of inputs, formulas, streams and results, however they are cut."""

import h5py
import numpy as np
import pytest
from generators import random_settings
from harness import random_array


def saved(**expressions):
    return {name: {"op": "compute", "input": text, "save": "values"} for name, text in expressions.items()}


def test_by_hand(ppipe):
    stages = saved(
        later="shift(x, 1)",
        earlier="shift(x, -2, 0)",
        same="shift(x, 0)",
        gone="shift(x, 4)",
        back="shift(shift(x, 1), -1)",
    )
    stages["far"] = {"op": "filter-count", "input": f"shift(x, {-(2**63)}) + shift(x, {2**64 - 1})"}
    results, gap = ppipe.verify({"x": np.array([1, 2, 3, 4], "i1")}, stages), -128
    assert results["later"]["values"].tolist() == [gap, 1, 2, 3]
    assert results["earlier"]["values"].tolist() == [3, 4, gap, gap]
    assert results["back"]["values"].tolist() == [1, 2, 3, gap]
    assert results["gone"]["n_used"] == results["far"]["count"] == 0


@pytest.mark.threads
@pytest.mark.parametrize("seed", range(24))
def test_any_expression(ppipe, seed):
    rng = np.random.default_rng(seed)
    shape = [(2500,), (3, 1100), (800, 3), (9, 11, 31), (50, 40), (2, 3, 400)][seed % 6]
    arrays = {name: random_array(rng, rng.choice(["f4", "f8", "i2", "i4"]), shape, 0) for name in "xy"}
    arrays["row"] = random_array(rng, "f4", shape[-1], 0)

    def shifted(text, rank=None):
        axis = int(rng.integers(-(rank or len(shape)), 0))
        n = shape[axis]
        return f"shift({text}, {rng.choice([1, 1, 2, 3, n // 2, n - 1, n]) * rng.choice([-1, 1])}, {axis})"

    def expression(depth):
        leaves = ["x", "x", "y", "rising", "smooth", "(x * 0 + row)", "(y - peaks)", "(x * 0 + index(x, 0))"]
        if depth == 0:
            return str(rng.choice(leaves if seed % 2 else leaves[:3]))
        a, b = expression(depth - 1), expression(int(rng.integers(depth)))
        return str(
            rng.choice(
                [
                    shifted(a),
                    f"({shifted(a)} - {b})",
                    f"where(ismissing({shifted(b)}), {a}, 1)",
                    f"({a} + {shifted('row', 1)})",
                ]
            )
        )

    axis = int(rng.integers(len(shape)))
    stages = {
        "rising": {"op": "prefix-max", "input": "x", "axis": axis, "save": "none"},
        "smooth": {"op": "min", "input": "y", "axis": axis, "window": 5, "center": True, "save": "none"},
        "peaks": {"op": "max", "input": "x", "axis": 0},
        "total": {"op": "sum", "input": expression(2), "axis": axis, "where": f"{shifted('y')} > -30"},
        "last": {"op": "max", "input": shifted(expression(1)) + "[-1]"},
    }
    stages |= saved(s=expression(2)) if seed % 4 < 2 else {}
    chunks = {"chunks": True} if seed % 5 == 0 else {}
    inputs = {"markers": {"y": 7}, **chunks}
    if seed % 5 > 2:
        del arrays["row"]
        stages = {"row": {"op": "max", "input": "x[None]", "axis": list(range(len(shape)))}} | stages
        inputs["chunks"] = tuple(int(rng.integers(n // 5, n)) + 1 for n in shape)
    ppipe.verify(arrays, stages, *random_settings(rng), "--batch", "4K", **inputs)


@pytest.mark.parametrize(
    ("shape", "chunks", "batch"),
    [((6, 40, 50), (1, 40, 50), "1M"), ((6, 40, 50), (2, 16, 16), "4K"), ((120, 100), (10, 100), "4K")],
)
def test_nine_shifts_decode_once(ppipe, shape, chunks, batch):
    x = random_array(np.random.default_rng(0), "u2", shape, 0)
    highest = " and ".join(f"x >= shift(shift(x, {i}, -2), {j}, -1)" for i in (0, -1, 1) for j in (1, 0, -1))
    stages = {"maxima": {"op": "filter-count", "input": "x", "where": highest, "save": "indices"}}
    results = ppipe.verify({"x": x}, stages, "--batch", batch, chunks=chunks, compression="gzip")
    assert results["maxima"]["count"] > 500
    assert results.timings["passes"] == 1 and results.timings["bytes_decoded"] == x.nbytes


def test_a_reduction_that_streams(ppipe):
    p = random_array(np.random.default_rng(1), "i2", (17_000, 2), 0)
    stages = {
        "norm": {"op": "max", "input": "p", "axis": 1, "save": "none"},
        "binned": {"op": "sum", "input": "shift(p, 3, 0)", "block": [40, 2], "save": "none"},
        "steps": {"op": "min", "input": "shift(norm, -700)", "where": "shift(norm, 1) > 90"},
    }
    ppipe.verify({"p": p}, stages | saved(s="binned - shift(binned, 1, 0)"), "--batch", "4K")


@pytest.mark.parametrize("axis", [0, 1, [0, 1]], ids=str)
def test_ranges_of_a_scan(ppipe, axis):
    x = random_array(np.random.default_rng(2), "i4", (7, 600), 0)
    stages = {"s": {"op": "prefix-sum", "input": "x", "axis": axis, "save": "none"}}
    stages |= saved(
        steps="s[1:] - s[:-1]", inside="s[2:-1, 550:]", sparse="shift(s[1::3], 1, 1)", thin="s[:, 5::7]"
    )
    ppipe.verify({"x": x}, stages, "--batch", "4K")


def test_ranges_and_blocks_of_a_scan_are_not_held(ppipe):
    n = 1_500_000
    with h5py.File(ppipe.folder / "data.h5", "w") as file:
        file.create_dataset("x", (n,), "u1", fillvalue=1)
    stages = {
        "s": {"op": "prefix-sum", "input": "x", "save": "none"},
        "pairs": {"op": "max", "input": "s[10:]", "block": 2, "save": "none"},
        "total": {"op": "sum", "input": "pairs"},
    }
    results = ppipe.run(
        {"inputs": {"x": {"file": "data.h5", "dataset": "x"}}, "stages": stages}, "--memory", "4M"
    )
    assert results["total"]["value"] == sum(range(12, n + 1, 2))


@pytest.mark.parametrize(
    ("text", "code", "message"),
    [
        ("shift(x)", 2, "shift takes 2 or 3 arguments"),
        ("shift(x, 1.5, 0)", 2, "a whole number"),
        ("shift(x, x, 0)", 2, "a whole number"),
        ("shift(x, 1)", 3, "needs an axis"),
        ("shift(x, 1, 2)", 3, "axis 2 is out of range"),
        ("shift(x, 1, time)", 3, 'there is no axis "time"'),
    ],
)
def test_refusals(cpu, text, code, message):
    assert message in cpu.fail(
        {"inputs": cpu.write_data({"x": np.zeros((4, 5))}), "stages": saved(s=text)}, code
    )
