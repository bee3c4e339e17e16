"""The bins of a histogram or a key."""

import bisect
import math

import numpy as np

from oracle.expressions import evaluate


def edges_of(options, values, names):
    if options.get("edges"):
        return np.array(options.get("edges"), "f8") + 0.0
    is_log, bins = options.get("spacing") == "log", options.get("bins", 100)

    def usable(end):
        return end is not None and math.isfinite(end) and (end > 0 or not is_log)

    finite = [value for value in values if usable(value)]
    ends = [evaluate(end, names).objects().item() for end in options.get("range") or []]
    low, high = ends or (min(finite, default=None), max(finite, default=None))
    if not usable(low) and not usable(high):
        low, high = (1, 10) if is_log else (0, 1)
    elif not usable(high) or (
        usable(low) and high < low and isinstance((options.get("range") or [0, ""])[1], str)
    ):
        high = low
    elif not usable(low) or high < low:
        low = high
    low = math.nextafter(float(low), -math.inf) if float(low) > low else float(low)
    high = math.nextafter(float(high), math.inf) if float(high) < high else float(high)
    step, largest = 2.0 if is_log else 0.5, np.finfo("f8").max
    while True:
        if is_log:
            edges = np.array(
                [
                    low,
                    *(
                        math.pow(10, e)
                        for e in np.linspace(math.log10(low), math.log10(high), bins + 1)[1:-1]
                    ),
                    high,
                ]
            )
        else:
            edges = (
                np.linspace(low, high, bins + 1)
                if math.isfinite(high - low)
                else 2 * np.linspace(low / 2, high / 2, bins + 1)
            )
        if (edges[1:] > edges[:-1]).all():
            return edges + 0.0
        low, high = (
            (max(low / step, 5e-324), high * step) if is_log else (max(low - step, -largest), high + step)
        )
        high, step = min(high, largest), step * 2


def slots_of(edges, values):
    """0 is below the bins, and len(edges) above them."""
    edges = edges.tolist()
    return [len(edges) - 1 if x == edges[-1] else bisect.bisect_right(edges, x) for x in values]
