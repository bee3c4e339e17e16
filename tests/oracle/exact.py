"""Sums, variances and roots in fractions, rounded once."""

import math
from fractions import Fraction


def rounded(fraction):
    try:
        return float(fraction)
    except OverflowError:
        return math.inf if fraction > 0 else -math.inf


def exact_sum(values):
    if any(value != value for value in values):
        return math.nan
    infinite = {value for value in values if math.isinf(value)}
    if infinite:
        return infinite.pop() if len(infinite) == 1 else math.nan
    return rounded(sum(map(Fraction, values)))


def mean(values):
    return exact_sum(values) / len(values) if values else None


def variance(values, ddof):
    """A fraction, from the definition; or None."""
    if len(values) <= ddof or any(math.isinf(value) for value in values):
        return None
    values = [Fraction(value) for value in values]
    centre = sum(values) / len(values)
    return sum((value - centre) ** 2 for value in values) / (len(values) - ddof)


def rounded_root(fraction):
    """The root's first 64 bits or more, then a half if anything is left, round as the root itself does."""
    bits = max(0, 66 - (fraction.numerator.bit_length() - fraction.denominator.bit_length()) // 2)
    scaled = fraction * 4**bits
    whole = math.isqrt(math.floor(scaled))
    return rounded(Fraction(2 * whole + (whole * whole != scaled), 2 ** (bits + 1)))
