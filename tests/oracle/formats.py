"""What `dtype` and `fill` make of a result, in Python's exact arithmetic."""

import math

import numpy as np


def fits(value, dtype):
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return math.isinf(value) or np.isfinite(dtype.type(value))
    return math.isfinite(value) and np.iinfo(dtype).min <= round(value) <= np.iinfo(dtype).max


def written(values, missing, dtype, fill=None, fills_high=False):
    """All present values must fit."""
    dtype = np.dtype(dtype)
    if fill is None:
        fill = np.nan if dtype.kind == "f" else np.iinfo(dtype).max if fills_high else np.iinfo(dtype).min
    present = np.where(missing, values.dtype.type(0), values)
    result = (np.rint(present) if values.dtype.kind == "f" and dtype.kind != "f" else present).astype(dtype)
    return np.where(missing, dtype.type(fill), result)
