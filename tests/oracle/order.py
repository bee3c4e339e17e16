"""Quantiles and the best k of a list of Python's numbers."""

import math

import numpy as np


def quantiles(values, levels, method):
    """NumPy's, but for equal or infinite neighbours, where its arithmetic can give NaN."""
    if not values:
        return [math.nan] * len(levels)
    x = np.array(values, "f8")
    with np.errstate(all="ignore"):
        found, below, above = (np.quantile(x, levels, method=each) for each in (method, "lower", "higher"))
        if method in ("linear", "midpoint"):
            found = np.where(np.isinf(below) | np.isinf(above), below + above, found)
        return np.where(below == above, below, found).tolist()


def top_of(values, positions, k, is_min):
    """The values and the positions, padded to k. Python's sort is stable, also in reverse."""
    order = sorted(range(len(values)), key=values.__getitem__, reverse=not is_min)[:k]
    padding = k - len(order)
    return [values[i] for i in order] + [None] * padding, [positions[i] for i in order] + [-1] * padding
