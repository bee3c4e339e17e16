#!/usr/bin/env python3
"""Derives the polynomials and constants of kernels/math/constants.h, and writes it. Needs mpmath."""

import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mpmath import mp, mpf

mp.prec = 400
HEADER = Path(__file__).resolve().parent.parent / "kernels/math/constants.h"


def in_parts(name: str, value: Any, *bits: int) -> str:
    """Doubles that add up to the value. All but the last have so few bits that their products are exact."""
    lines = []
    for k, width in enumerate([*bits, 53], 1):
        with mp.workprec(width):
            part = +value
        value -= part
        lines.append(f"#define {name}_{k} ({float(part).hex()})\n")
    return "".join(lines)


def polynomial(name: str, role: str, term: Callable[[int], Any], reach: Any, count: int) -> str:
    """Fits the series of term(n) z^n for z up to reach squared, at Chebyshev's points."""
    series = [term(n) for n in range(60)][::-1]
    fit, error = mp.chebyfit(lambda z: mp.polyval(series, z), [0, (1.001 * reach) ** 2], count, error=True)
    horner = float(fit[0]).hex()
    for coefficient in fit[1:]:
        horner = f"{float(coefficient).hex()} + z * ({horner})"
    return (
        f"\n// {role}, where z = x^2 and |x| <= {float(reach):.3f}. The fit is within 2^{mp.mag(error)}.\n"
        f"MATH_RULE double {name}(double z) {{ return {horner}; }}\n"
    )


def two_over_pi(words: int) -> str:
    with mp.workprec(64 * words + 64):
        bits = int(mp.ldexp(2 / mp.pi, 64 * (words - 1)))
    items = ", ".join(f"0x{bits >> 64 * k & 2**64 - 1:016X}" for k in reversed(range(words)))
    return (
        "\n// The binary digits of 2 / pi. The point follows word 0.\n"
        f"RULE uint64_t two_over_pi_word(int k) {{ static const uint64_t words[] = {{{items}}};\n"
        "return words[k]; }\n"
    )


def main() -> None:
    fac, log_reach, exp_reach = mp.factorial, 3 - 2 * mp.sqrt(2), mp.ln2 / 2
    pieces = [
        "// Written by scripts/math_constants.py. NAME_1 + NAME_2 + ... is the constant NAME.\n",
        '#pragma once\n\n#include "kernels/math/twofold.h"\n\n',
        in_parts("LN_2", +mp.ln2, 42),
        in_parts("LOG10_2", mp.log10(2), 42),
        in_parts("LOG2_E", 1 / mp.ln2, 27),
        in_parts("LOG10_E", 1 / mp.ln10, 27),
        in_parts("TWO_THIRDS", mpf(2) / 3, 53),
        in_parts("HALF_PI", mp.pi / 2, 33, 33, 33),
        in_parts("QUARTER_PI", mp.pi / 4, 50),
        polynomial("log_tail", "(2 atanh x - 2x) / x^3", lambda n: mpf(2) / (2 * n + 3), log_reach, 7),
        polynomial(
            "fine_log_tail", "(2 atanh x - 2x - 2x^3/3) / x^5", lambda n: mpf(2) / (2 * n + 5), log_reach, 8
        ),
        polynomial("sinh_tail", "(sinh x - x) / x^3", lambda n: 1 / fac(2 * n + 3), exp_reach, 6),
        polynomial("cosh_tail", "(cosh x - 1 - x^2/2) / x^4", lambda n: 1 / fac(2 * n + 4), exp_reach, 5),
        polynomial("sin_tail", "(sin x - x) / x^3", lambda n: -((-1) ** n) / fac(2 * n + 3), mp.pi / 4, 7),
        polynomial(
            "cos_tail", "(cos x - 1 + x^2/2) / x^4", lambda n: (-1) ** n / fac(2 * n + 4), mp.pi / 4, 6
        ),
        polynomial(
            "atan_tail", "(atan x - x) / x^3", lambda n: -(mpf(-1) ** n) / (2 * n + 3), mp.sqrt(2) - 1, 11
        ),
        two_over_pi(20),
    ]
    HEADER.write_text("".join(pieces))
    subprocess.run(["clang-format", "-i", HEADER], check=True)


if __name__ == "__main__":
    main()
