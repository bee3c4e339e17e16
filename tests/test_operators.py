"""Bit operations, hexadecimal literals, rounding and conversion."""

import numpy as np
import pytest
from generators import SIMD
from harness import TYPES, random_array


def computed(*texts):
    return {f"s{k}": {"op": "compute", "input": text, "save": "values"} for k, text in enumerate(texts)}


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_each_type(ppipe, dtype):
    rng = np.random.default_rng(dtype.num)
    arrays = {"x": random_array(rng, dtype, 700), "n": rng.integers(0, 64, 700).astype("u1")}
    arrays["small"] = random_array(rng, dtype, 700, specials=0)
    x = "small" if dtype == "u8" else "x"
    texts = [
        f"round({x})",
        f"ceil({x})",
        f"clip({x}, 3, 20.5)",
        "clip(small, n, 40)",
        "isfinite(x)",
        "int(small)",
    ]
    texts += [
        "radians(x)",
        "degrees(x)",
        "int(small / 7)",
        "round(small / 2)",
        "small // 7",
        "x // (n - 9.0)",
    ]
    texts += ["int(where(abs(x * 1.0) < 1e18, x * 1.0, 0))", "isfinite(1 / x)"]
    if dtype.kind != "f":
        texts += [f"{x} >> n", "x >> 1", "x >> 63", "small << 3", "small << (n & 31)", f"xor({x}, n)"]
        texts += ["x >> 4 & 0xF", "1 + small << 2 | 0X1_f", "small >> 1 < small << 1", "xor(x > 3, n > 9)"]
    ppipe.verify(arrays, computed(*texts), "--set", f"run.simd={rng.choice(SIMD)}", markers={"small": 5})


def test_limits_of_int64(ppipe):
    arrays = {
        "f": np.array(
            [-(2.0**63), 2.0**63 - 1024, -0.9, np.nan, 2.5, -0.5, 0.49999999999999994, 2.0**52 + 1]
        ),
        "u": np.array([2**64 - 1, 0], "u8"),
        "n": np.array([63, 99], "i1"),
    }
    texts = ["int(f)", "round(f)", "ceil(f)", "-1 << n", "u >> n", "0 << n", "1 << 62", "int(-7.9)"]
    texts += ["u == 0xFFFF_FFFF_FFFF_FFFF", "-0x8000000000000000", "0x1e3", "f[0x2]"]
    results = ppipe.verify(arrays, computed(*texts), markers={"n": 99})
    assert results["s0"]["values"][:3].tolist() == [-(2**63), 2**63 - 1024, 0]


@pytest.mark.parametrize(
    ("text", "code", "said"),
    [
        ("i << 64", 3, "outside 0 to 63"),
        ("i >> -1", 3, "outside 0 to 63"),
        ("0 << i", 3, "outside 0 to 63"),
        ("1 >> i - 2", 3, "outside 0 to 63"),
        ("1 << 63", 3, "does not fit int64"),
        ("i << 57", 3, "does not fit int64"),
        ("int(f)", 3, "does not fit int64"),
        ("int(1 / (i - 1))", 3, "does not fit int64"),
        ("int(1e19)", 3, "does not fit int64"),
        ("int(0xFFFFFFFFFFFFFFFF)", 3, "does not fit int64"),
        ("f << 1", 3, "takes integers"),
        ("xor(i, 1.0)", 3, "takes integers"),
        ("i ^ 1", 2, "xor(a, b)"),
        ("0x10000000000000000", 2, "at most 64 bits"),
        ("0x", 2, "after the number"),
        ("0xFG", 2, "after the number"),
        ("atan2(f, f)", 2, '"arctan2"'),
        ("clip(f, 1)", 2, "takes 3 arguments"),
    ],
)
def test_refusals(ppipe, text, code, said):
    inputs = ppipe.write_data({"i": np.array([1, 64], "i2"), "f": np.array([1, 2.0**63])})
    assert said in ppipe.fail({"inputs": inputs, "stages": computed(text)}, code)
