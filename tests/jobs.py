"""A job with every kind of stage, state, carry and saved result, in several passes."""

import h5py
import numpy as np
from harness import random_array

STAGES = {
    "loud": {"op": "filter-count", "input": "x", "where": "x > 20", "save": ["values", "indices"]},
    "per_row": {"op": "filter-count", "input": "k", "where": "k > 0", "axis": [1, 2]},
    "rising": {"op": "prefix-max", "input": "x + drift", "save": ["values", "records"]},
    "falling": {"op": "prefix-min", "input": "k", "axis": 0, "save": ["values", "records"]},
    "peak": {"op": "max", "input": "x"},
    "floor": {"op": "min", "input": "k", "axis": 0},
    "total": {"op": "sum", "input": "x * 1e-3"},
    "level": {"op": "mean", "input": "x", "axis": 0},
    "front": {"op": "skyline", "input": "p", "sense": ["min", "max", "min"], "duplicates": "all"},
    "layers": {"op": "skyline", "input": "p", "ranks": "all", "where": "label < 20"},
    "podium": {"op": "skyline", "input": "p", "ranks": 3, "by": "label % 7", "where": "label > 950"},
    "bins": {"op": "histogram", "input": "x - level", "bins": 50, "weights": "k"},
    "gap": {"op": "compute", "input": "rising - peak", "save": "values"},
    "offset": {"op": "take", "input": "floor", "at": "k[:, 0, 0] % 12", "save": "none"},
    "excess": {"op": "sum", "input": "offset * 0.5", "axis": 0},
    "norm": {"op": "sum", "input": "p * p", "axis": 1},
    "longest": {"op": "max", "input": "norm"},
    "winners": {"op": "take", "input": "label", "at": "front.indices"},
    "kept": {"op": "take", "input": "x - level", "where": "per_row.count % 3 == 0"},
    "kept_peak": {"op": "max", "input": "kept", "axis": [1, 2]},
    "by_key": {"op": "mean", "input": "x", "by": "k", "weights": "abs(k) + 1"},
    "rings": {
        "op": "sum",
        "input": "x",
        "axis": [1, 2],
        "by": {"value": "index(x, 1) + index(x, 2)", "bins": 6},
    },
    "phases": {"op": "max", "input": "k", "axis": 0, "by": ["index(k, 0) % 3", "drift > 100"]},
    "binned": {"op": "sum", "input": "k", "block": [9, 4, 4]},
    "noise": {"op": "std", "input": "x", "axis": [0, 2], "ddof": 1},
    "scatter": {"op": "var", "input": "x - ungroup(by_key)", "by": "k // 50"},
    "smooth": {"op": "mean", "input": "x", "axis": 0, "window": 40, "center": True, "save": "none"},
    "dose": {"op": "prefix-sum", "input": "smooth - shift(x, 2, 0)", "axis": 0, "save": "none"},
    "doses": {"op": "sum", "input": "dose", "axis": [1, 2]},
    "recent": {"op": "min", "input": "label", "window": 1700, "min-count": 9},
    "quartiles": {"op": "quantile", "input": "x * 0.1", "q": [0.25, 0.75]},
    "typical": {"op": "median", "input": "k", "axis": 0},
    "best": {"op": "top", "input": "x", "k": 5, "axis": [0, 2]},
    "spectra": {
        "op": "histogram",
        "input": "x",
        "axis": [0, 2],
        "bins": 5,
        "weights": "k",
        "save": "variances",
    },
}


def every_stage(folder, rows):
    """The inputs' chunks cut across each other, and across the tiles."""
    rng = np.random.default_rng(rows)
    shape = (rows, 12, 25)
    points = rng.integers(0, 300, (rows * 40, 3))
    points[:, 2] = points[:, 1] - points[:, 0] + rng.integers(0, 30, len(points))
    with h5py.File(folder / "data.h5", "w") as file:
        packed = {"compression": "gzip", "maxshape": (None, 12, 25)}
        file.create_dataset("x", data=random_array(rng, "f4", shape, 0), chunks=(16, 5, 25), **packed)
        file.create_dataset("k", data=random_array(rng, "i2", shape), chunks=(7, 12, 10), **packed)
        file["drift"] = np.linspace(0, 500, rows).reshape(rows, 1, 1)
        file["p"] = points.astype("i4")
        file["label"] = np.arange(len(points)) % 1000
    inputs = {name: {"file": "data.h5", "dataset": name} for name in ["x", "k", "drift", "p", "label"]}
    inputs["k"]["missing"] = inputs["label"]["missing"] = 7
    return {"inputs": inputs, "stages": dict(STAGES)}


def endless(folder, stages=None):
    """Takes hours, and no space."""
    with h5py.File(folder / "data.h5", "w") as file:
        file.create_dataset("x", (2**46,), "u1")
    stages = stages or {"s": {"op": "max", "input": "x"}}
    return {"inputs": {"x": {"file": "data.h5", "dataset": "x"}}, "stages": stages}
