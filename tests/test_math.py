"""The math functions: against mpmath, at their special values, and for the same bits everywhere."""

import hashlib
import itertools
import math

import mpmath
import numpy as np
import pytest
from generators import SIMD
from harness import assert_same_bits
from oracle.expressions import MATH

LARGEST, TINIEST = np.finfo("f8").max, 5e-324
TRUE = {
    **{name: getattr(mpmath, name.replace("arc", "a"), None) for name in MATH},
    "log2": lambda x: mpmath.log(x, 2),
    "power": lambda x, y: x**y,
}
CALLS = {name: f"{name}(x, y)" if name in ("arctan2", "hypot") else f"{name}(x)" for name in MATH}
CALLS["power"] = "x ** y"


def arguments(name, n):
    """Made with exact operations only, so that they are the same on every machine."""
    rng = np.random.default_rng(list(name.encode()))

    def even(low, high):
        return rng.random(n) * (high - low) + low

    def spread(low, high):
        """Of both signs, with these binary exponents."""
        return np.ldexp(even(1, 2), rng.integers(low, high, n)) * rng.choice([-1, 1], n)

    def beside(x):
        return np.concatenate([x, np.nextafter(x, -np.inf), np.nextafter(x, np.inf)])

    anything, subnormal, near_one = spread(-1074, 1024), spread(-1074, -1020), 1 + spread(-53, -1)
    if name == "power":
        bases = np.abs(np.concatenate([anything, near_one, even(0.7, 1.42), even(0, 20)]))
        fraction, exponent = np.frexp(bases)
        rough_log2 = exponent + 2 * fraction - 2
        pairs = [
            (
                bases,
                np.concatenate([even(-700, 700) for _ in range(4)]) / np.where(rough_log2, rough_log2, 1),
            ),
            (1.41 + even(0, 0.01), even(-2100, 2030)),
            (even(-30, 30), rng.integers(-200, 200, n)),
            (even(0, 100), spread(-1074, 3)),
            (np.full(n, 10), even(-325, 309)),
        ]
    elif name in ("arctan2", "hypot"):
        pairs = [
            (anything, spread(-1074, 1024)),
            (even(-1, 1), even(-1, 1)),
            (anything / 2, anything / 2 * even(-2, 2)),
            (subnormal, spread(-1074, -990)),
            (spread(-60, 60), spread(-60, 60)),
            (spread(1020, 1024), spread(1020, 1024)),
        ]
    else:
        with mpmath.workprec(200):
            quarters = [*range(1, 40), *np.floor(np.abs(spread(5, 60)))[: n // 3]]
            near_axes = beside(np.array([float(k * mpmath.pi / 2) for k in quarters]))
        # The doubles closest to a multiple of pi / 2: of all, and of those below a million.
        closest = [math.ldexp(6381956970095103, 797), math.ldexp(6411027962775774, -47)]
        angles = [even(-7, 7), anything, spread(-30, 24), near_axes, -near_axes, closest, beside([2.0**20])]
        logs = [np.abs(anything), np.abs(subnormal), near_one, even(0.5, 3), [LARGEST, TINIEST]]
        sines = [
            even(-1, 1),
            spread(-60, 0),
            subnormal,
            1 - np.abs(spread(-53, 0)),
            np.abs(spread(-53, 0)) - 1,
        ]
        growth = [even(-746, 711), even(-2, 2), spread(-60, 5), subnormal, even(709, 711), even(-746, -707)]
        x = np.concatenate(
            angles if name in ("sin", "cos", "tan")
            else logs if name.startswith("log")
            else sines if name in ("arcsin", "arccos")
            else [anything, even(-3, 3), spread(-30, 60)] if name == "arctan"
            else growth
        )  # fmt: skip
        pairs = [(x, x)]
    return {key: np.concatenate(parts) for key, parts in zip("xy", zip(*pairs, strict=True), strict=True)}


def compute(ppipe, arrays, texts, *words):
    stages = {f"s{k}": {"op": "compute", "input": text, "save": "values"} for k, text in enumerate(texts)}
    results = ppipe.run({"inputs": ppipe.write_data(arrays), "stages": stages}, *words)
    return [results[name]["values"] for name in stages]


def ulps_off(got, true):
    """An infinity counts as 2^1024."""
    limit = mpmath.ldexp(1, 1024)
    got, true = (max(-limit, min(mpmath.mpf(each), limit)) for each in (got, true))
    return float(abs(got - true) / mpmath.ldexp(1, max(mpmath.frexp(true)[1] - 53, -1074) if true else -1074))


@pytest.mark.parametrize("name", CALLS)
def test_within_two_ulp(ppipe, name):
    arrays = arguments(name, 300)
    (values,) = compute(ppipe, arrays, [CALLS[name]])
    assert not np.isnan(values).any()
    with mpmath.workprec(160):
        for got, *given in zip(values.tolist(), *(each.tolist() for each in arrays.values()), strict=True):
            true = TRUE[name](*map(mpmath.mpf, given[: 1 + ("y" in CALLS[name].removeprefix(name))]))
            assert ulps_off(got, true) < (1.5 if name == "hypot" else 1.25), given


def all_functions(ppipe, count):
    arrays, stages = {}, {}
    for name, call in CALLS.items():
        arrays |= {f"{key}_{name}": x for key, x in arguments(name, count).items()}
        text = call.replace("(x", f"(x_{name}").replace("x **", f"x_{name} **").replace(" y", f" y_{name}")
        stages[name] = {"op": "compute", "input": text, "save": "values"}
    return {"inputs": ppipe.write_data(arrays), "stages": stages}


@pytest.mark.kernels
def test_the_bits_are_the_same_on_every_machine(ppipe):
    """A change to the digest is a change to users' results."""
    config = all_functions(ppipe, 10_000)
    results = ppipe.run(config)
    for simd in SIMD if ppipe.only("cpu").backends else []:
        assert_same_bits(
            ppipe.only("cpu").run(config, "--set", f"run.simd={simd}", "--batch", "5000"), results
        )
    digest = hashlib.sha256(b"".join(results[name]["values"].astype("<f8").tobytes() for name in CALLS))
    assert digest.hexdigest()[:16] == "2eeb82d7fd7a4e86"


@pytest.mark.kernels
def test_special_values(ppipe):
    """NumPy has those of C's Annex F. Only a missing operand differs: it always gives a missing result."""
    magnitudes = [0, TINIEST, 1e-300, 0.5, 1, 1.5, 2, 3, 4, 800, 2**52 + 1, 2**53, 1e300, LARGEST, np.inf]
    specials = [np.nan, *(sign * float(each) for each in magnitudes for sign in (1, -1))]
    x, y = np.array(list(itertools.product(specials, repeat=2))).T
    for simd in SIMD:
        results = compute(ppipe, {"x": x, "y": y}, CALLS.values(), "--set", f"run.simd={simd}")
        for name, got in zip(CALLS, results, strict=True):
            function = getattr(np, name)
            operands = [x, y][: function.nin]
            want = np.where(np.isnan(operands).any(0), np.nan, function(*operands))
            np.testing.assert_allclose(got, want, rtol=1e-15, err_msg=name)
            assert (np.signbit(got) == np.signbit(want))[~np.isnan(want)].all(), name
            is_special = np.isin(np.abs(operands), [0, np.inf]).any(0)
            np.testing.assert_array_equal(got[is_special], want[is_special], err_msg=name)


def test_whole_answers_are_exact(ppipe):
    twos, tens = np.arange(-1074, 1024), np.arange(-307, 309)
    arrays = {
        "twos": np.ldexp(1.0, twos),
        "k": twos,
        "tens": [float(f"1e{k}") for k in tens],
        "d": np.arange(-22, 23),
    }
    got = compute(ppipe, arrays, ["log2(twos)", "2 ** k", "log10(tens)", "10 ** d"])
    for values, want in zip(
        got, [twos, arrays["twos"], tens, [float(f"1e{k}") for k in arrays["d"]]], strict=True
    ):
        np.testing.assert_array_equal(values, want)

    cases = []
    for odd in [*range(3, 400, 2), *range(9001, 9999, 14), 94906265, 2**53 - 1]:
        for n, shift in itertools.product(range(1, int(53 / math.log2(odd)) + 1), [0, 1, 11, 29]):
            root, power = odd << shift, (odd << shift) ** n
            if power < 2**1024:
                cases += [(root, n, power), (-root, n, (-root) ** n)]
                cases += [(power, 1 / n, root), (power, 3 / n, root**3)] * (n in (4, 8, 16, 32))
                cases += [(power, 0.5, root)] * (n == 2)
    cases += [(2.0**-k, -n, 2 ** (k * n)) for k in (1, 3, 10) for n in range(100)]
    x, y, want = np.array(cases, "f8").T
    np.testing.assert_array_equal(compute(ppipe, {"x": x, "y": y}, ["x ** y"])[0], want)


def test_constants_and_narrow_types_get_the_same_functions(ppipe):
    """A constant is worked out by the planner, and a frame's own value once for each block."""
    values = np.array([0.3, 0.71875, 1e22, 37], "f4")
    arrays = {
        "x": values.astype("f8"),
        "y": np.full(4, 3.0),
        "narrow": values,
        "i": np.full((4, 2000), 3, "i1"),
    }
    texts = []
    for call in CALLS.values():
        forms = [("x", "y"), ("narrow[:, None]", "i"), *((repr(float(each)), "3") for each in values)]
        texts += [
            call.replace("(x", f"({x}").replace("x **", f"{x} **").replace(" y", f" {y}") for x, y in forms
        ]
    results = compute(ppipe, arrays, texts)
    for k in range(0, len(texts), 6):
        want, narrow, *constants = results[k : k + 6]
        np.testing.assert_array_equal(narrow[:, -1], want, err_msg=texts[k])
        np.testing.assert_array_equal(constants, want, err_msg=texts[k])


def test_decades_are_edges(ppipe):
    edges = ppipe.stage(np.ones(3), op="histogram", bins=80, range=[1e-20, 1e20], spacing="log")["edges"]
    assert edges[::2].tolist() == [float(f"1e{k}") for k in range(-20, 21)]
