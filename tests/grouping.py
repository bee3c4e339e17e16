"""What the tests of groups share."""

import numpy as np
from harness import random_array
from numpy.testing import assert_array_equal

NAN, INF = np.nan, np.inf
OPS = ["filter-count", "max", "min", "sum", "mean", "var", "std", "histogram"]


def each_op(ops=OPS, **options):
    return {
        op.replace("-", "_"): {
            "op": op,
            "input": "x",
            **({"bins": 4} if op == "histogram" else {}),
            **options,
        }
        for op in ops
    }


def saved(expression):
    return {"op": "compute", "input": expression, "save": "values"}


def verify(ppipe, stages, *words, markers=None, **arrays):
    return ppipe.verify({name: np.asarray(a) for name, a in arrays.items()}, stages, *words, markers=markers)


def one(ppipe, arrays, **stage):
    return verify(ppipe, {"s": {"input": "x", **stage}}, **arrays)["s"]


def config(ppipe, arrays, **stage):
    return {"inputs": ppipe.write_data(arrays), "stages": {"s": {"input": "x", **stage}}}


def expect(stage, **datasets):
    for name, values in datasets.items():
        assert_array_equal(stage[name], np.asarray(values), name)
        assert np.shape(stage[name]) == np.shape(values), name


def small(*shape, dtype="f4"):
    return random_array(np.random.default_rng(shape), dtype, shape, specials=0)
