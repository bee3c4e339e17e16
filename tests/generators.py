"""Seeded random expressions and run settings."""

from pathlib import Path

LITERALS = [
    "0",
    "1",
    "2",
    "-3",
    "7",
    "0.1",
    "-0.5",
    "2.0",
    "1e16",
    "16777217",
    "10000000000000001",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
    "1e300",
    "1_000",
]
SIMD = ["baseline"] + [
    level
    for level, flag in [("avx2", "avx2"), ("avx512", "avx512bw")]
    if flag in Path("/proc/cpuinfo").read_text()
]


class Writer:
    def __init__(self, rng, names, literals=LITERALS):
        self.rng, self.names, self.literals = rng, names, literals

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def expression(self, depth):
        if depth == 0:
            return self.pick(*self.literals) if self.rng.random() < 0.3 else self.pick(*self.names)
        a, b, c = (self.expression(int(self.rng.integers(depth))) for _ in range(3))
        order = ["<", "<=", ">", ">=", "==", "!="]
        return self.pick(
            f"({a} {self.pick(*'+-*/%')} {b})",
            f"({a} {self.pick(*'+-*')} {b} {self.pick(*'+-*%')} {c})",
            f"({a} {self.pick(*order)} {b})",
            f"({a} {self.pick(*order)} {b} {self.pick(*order)} {c})",
            f"({a} {self.pick('and', 'or')} {self.pick('', 'not ')}{b} {self.pick('and', 'or')} {c})",
            f"(({a} > 0) {self.pick(*'&|')} ({b} < 5))",
            f"{self.pick('abs', 'floor', 'sqrt', 'ismissing', '-')}({a})",
            f"{self.pick('minimum', 'maximum')}({a}, {b})",
            f"where({a}, {b}, {c})",
            f"(-{a} ** 2)",
        )


def random_settings(rng):
    return [
        "--threads",
        rng.choice([1, 2, 3, 7]),
        "--batch",
        rng.choice(["4K", "5000", "64K", "1M"]),
        "--set",
        f"run.simd={rng.choice(SIMD)}",
    ]
