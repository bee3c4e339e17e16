"""Reductions of a range of positions around each one of a lane. None is missing."""

import math
from fractions import Fraction
from itertools import accumulate

from oracle.exact import rounded, rounded_root


def ranges(length, options):
    """Each position's window, as the arguments of a slice."""
    if "window" not in options:
        return [(0, at + (not options.get("exclusive"))) for at in range(length)]
    n = options["window"]
    before, after = (n // 2, (n - 1) // 2) if options.get("center") else (n - 1, 0)
    return [(max(at - before, 0), min(at + after + 1, length)) for at in range(length)]


def over_ranges(values, spans):
    totals = [0, *accumulate(values)]
    return [totals[end] - totals[first] for first, end in spans]


def extremes(best, lane, spans):
    worst = -math.inf if best is max else math.inf
    filled = [worst if value is None else value for value in lane]
    return [best(filled[first:end]) for first, end in spans]


def moments(op, lane, spans, counts, ddof):
    """In whole multiples of the lane's finest unit."""
    ratios = [(0, 1) if value is None or math.isinf(value) else value.as_integer_ratio() for value in lane]
    unit = max(below for _, below in ratios)
    whole = [above * (unit // below) for above, below in ratios]
    sums = over_ranges(whole, spans)
    if op == "integer-sum":
        return sums
    plus, minus = (over_ranges([value == end for value in lane], spans) for end in (math.inf, -math.inf))
    if op in ("var", "std"):
        finish, squares = rounded if op == "var" else rounded_root, over_ranges([w * w for w in whole], spans)
        return [
            None if p or m or n <= ddof else finish(Fraction(n * s2 - s1 * s1, n * (n - ddof) * unit * unit))
            for s1, s2, n, p, m in zip(sums, squares, counts, plus, minus, strict=True)
        ]
    totals = [
        math.nan if p and m else math.inf if p else -math.inf if m else rounded(Fraction(s, unit))
        for s, p, m in zip(sums, plus, minus, strict=True)
    ]
    return totals if op == "sum" else [t / n if n else None for t, n in zip(totals, counts, strict=True)]


def along_lane(op, lane, options):
    spans = ranges(len(lane), options)
    counts = over_ranges([value is not None for value in lane], spans)
    if op == "filter-count" or not lane:
        return counts
    least = options.get("min-count", options.get("window", 0))
    if op in ("max", "min"):
        values, least = extremes({"max": max, "min": min}[op], lane, spans), max(least, 1)
    else:
        values = moments(op, lane, spans, counts, options.get("ddof", 0))
    return [value if count >= least else None for value, count in zip(values, counts, strict=True)]
