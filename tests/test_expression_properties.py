"""Seeded random expressions and chains of stages against the oracle."""

import numpy as np
import oracle
import pytest
from generators import LITERALS, Writer
from harness import TYPES, random_array


class WiderWriter(Writer):
    """Adds what the release that Writer's expressions also run on does not have."""

    def expression(self, depth):
        if depth == 0 or self.rng.random() < 0.7:
            return super().expression(depth)
        a, b, c = (self.expression(int(self.rng.integers(depth))) for _ in range(3))
        return self.pick(
            f"({a} // {b})",
            f"(int({a}) {self.pick('<<', '>>')} (int({b}) & 0x1F))",
            f"xor(int({a}), int({b}))",
            f"{self.pick('ceil', 'round', 'int', 'isfinite', 'radians', 'degrees')}({a})",
            f"clip({a}, {b}, {c})",
        )


def make_inputs(rng):
    shapes = {"a": (9, 7, 11), "b": (9, 7, 11), "c": (7, 11), "d": (9, 1, 1), "e": (), "w": (9,)}
    arrays = {
        name: random_array(rng, rng.choice(TYPES), shape, specials=rng.choice([0, 0.1]), spread=9)
        for name, shape in shapes.items()
    }
    markers = {"a": 3, "c": [0, 2]}
    return (
        arrays,
        markers,
        {name: oracle.Array.of(array, markers.get(name)) for name, array in arrays.items()},
    )


@pytest.mark.parametrize("seed", [pytest.param(0, marks=pytest.mark.kernels), *range(1, 30)])
def test_expressions(ppipe, seed):
    rng = np.random.default_rng(seed)
    arrays, markers, known = make_inputs(rng)
    subscripts = ["w[:, None, None]", "b[0]", "a[:, -1, None]", "c[3, 4]", "a[4:5]", "b[:, 2::9, -1:]"]
    writer = WiderWriter(rng, ["a", "b", "c", "d", "e", *subscripts])
    stages, overflowing = {}, None
    while len(stages) < 40:
        stage = {"op": "compute", "input": writer.expression(3), "save": "values"}
        try:
            oracle.evaluate(stage["input"], known)
            stages[f"s{len(stages)}"] = stage
        except oracle.DoesNotFit:
            overflowing = stage
    ppipe.verify(arrays, stages, "--batch", rng.choice(["4K", "1M"]), markers=markers)
    if overflowing and seed % 3 == 0:
        inputs = {
            name: {**spec, "missing": markers.get(name, "nan")}
            for name, spec in ppipe.write_data(arrays).items()
        }
        assert "does not fit int64" in ppipe.fail({"inputs": inputs, "stages": {"s": overflowing}}, 3)


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_scaled_and_shifted_values_compare_as_if_computed(ppipe, dtype):
    """These become ranges of x. Most bars are the result of an element, whose neighbours are there too."""
    rng = np.random.default_rng(TYPES.index(dtype))
    x = random_array(rng, dtype, (60,), specials=0.2, spread=100)
    with np.errstate(over="ignore"):
        beside = (
            [np.nextafter(x, dtype.type(end)) for end in (-np.inf, np.inf)] if dtype.kind == "f" else [x ^ 1]
        )
    x = np.concatenate([x, *beside])
    known, writer, stages = {"x": oracle.Array.of(x)}, Writer(rng, []), {}
    while len(stages) < 60:
        text = "x"
        for _ in range(rng.integers(1, 4)):
            sides = [text, writer.pick(*LITERALS, "273.15", "1e-320", ".inf")]
            text = "(" + f" {writer.pick(*'+-*/')} ".join(sides[:: writer.pick(1, -1)]) + ")"
        bar = (
            writer.pick(*LITERALS)
            if rng.random() < 0.3
            else text.replace("x", f"({x[np.isfinite(x)][rng.integers(40)].item()!r})")
        )
        test = f"{text} {writer.pick('<', '<=', '>', '>=', '==', '!=')} {bar}"
        stage = {"op": "compute", "input": writer.pick(test, test, test, f"not {text}"), "save": "values"}
        try:
            oracle.evaluate(stage["input"], known)
            stages[f"s{len(stages)}"] = stage
        except oracle.DoesNotFit:
            continue
    ppipe.verify({"x": x}, stages)


@pytest.mark.threads
@pytest.mark.parametrize("seed", range(24))
def test_chains(ppipe, seed):
    rng = np.random.default_rng(1000 + seed)
    arrays, markers, known = make_inputs(rng)
    writer = Writer(rng, ["a", "b", "c", "d"])
    stages = {}
    while len(stages) < 12:
        name, axis = f"s{len(stages)}", writer.pick(0, 1, 2, [0, 1], [1, 2], [0, 1, 2])
        x = f"{writer.pick('a', 'b')} {writer.pick(*'+-*')} {writer.expression(1)}"
        stage, handles = writer.pick(
            ({"op": writer.pick("max", "min"), "axis": axis}, [name, f"{name}.index"]),
            ({"op": writer.pick("sum", "mean"), "axis": axis}, [name, f"{name}.count"]),
            (
                {"op": writer.pick("prefix-max", "prefix-min"), "axis": axis, "save": "records"},
                [name, f"{name}[2]"],
            ),
            ({"op": "filter-count", "save": "values"}, [name, f"{name}.count"]),
            ({"op": "compute"}, [name]),
            ({"op": "histogram", "bins": 11, "weights": writer.expression(0)}, [name, f"{name}.edges[0]"]),
            ({"op": "skyline", "input": [f"({x})[:, 0, 1]", "w"]}, [f"{name}.indices[:, None, None][0]"]),
            ({"op": "take", "at": "floor(ismissing(w) + (w > 0) * 3 - 1)"}, [name]),
        )
        stage = {"input": x, **stage}
        if stage["op"] not in ("take", "skyline") and rng.random() < 0.5:
            stage["where"] = writer.expression(1)
        try:
            oracle.run(
                known, {**stages, name: stage, "probe": {"op": "compute", "input": f"a < {handles[-1]}"}}
            )
        except (oracle.DoesNotFit, ValueError, IndexError):  # an overflow, or shapes that do not fit
            continue
        stages[name] = stage
        writer.names += handles
    ppipe.verify(arrays, stages, "--batch", "4K", "--threads", 3, markers=markers)
