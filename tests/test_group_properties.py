"""Seeded random groups, blocks, weights and statistics against the oracle."""

import numpy as np
import oracle
import pytest
from generators import Writer, random_settings
from harness import TYPES, assert_same_bits, random_array

OPS = ["filter-count", "max", "min", "sum", "mean", "var", "std", "histogram"]


class Job:
    def __init__(self, seed):
        self.rng = rng = np.random.default_rng([5, seed])
        self.pick = Writer(rng, []).pick
        shape = [self.pick(1, 2, 3, 5, 17, 70, 300) for _ in range(rng.integers(1, 5))]
        if seed % 4 == 3:  # where an operand fits any axis
            shape = [{1: 1500, 2: 37, 3: 11, 4: 6}[len(shape)]] * len(shape)
        while np.prod(shape) > 1500:
            shape[int(np.argmax(shape))] //= 2
        if seed % 20 == 8:
            shape[rng.integers(len(shape))] = 0
        self.shape, self.stages = tuple(shape), {}
        self.arrays = {"x": random_array(rng, TYPES[seed % len(TYPES)], shape, self.pick(0, 0.02))}
        self.markers = {"x": 3} if seed % 3 else {}

    def chance(self, share):
        return self.rng.random() < share

    def operand(self, axes, dtype, spread, specials):
        """A new input that lines up in one of the ways in which keys and weights may."""
        shape = self.pick(
            self.shape,
            tuple(self.shape[a] for a in sorted(axes)),
            tuple(self.pick(1, n) for n in self.shape),
            self.shape[self.rng.integers(len(self.shape)) :],
        )
        name = f"a{len(self.arrays)}"
        array = random_array(self.rng, dtype, shape, 0, spread)
        array = array.round(self.pick(0, 1)) if array.dtype.kind == "f" else array
        self.arrays[name] = np.where(
            self.rng.random(shape) < specials, random_array(self.rng, dtype, shape, 1), array
        )
        if self.chance(0.3):
            self.markers[name] = 1
        return name

    def key(self, axes, spread):
        if self.chance(0.25):
            value = f"index(x, {self.pick(*axes)}) {self.pick('% 3', '// 40')}"
        else:
            value = self.operand(axes, self.pick(*TYPES), spread, self.pick(0, 0.02) if spread > 1 else 0)
        bins = self.pick(
            {},
            {"bins": 3},
            {"bins": 4, "range": [-1, 2]},
            {"edges": [-1e30, 0, 0.5, 2]},
            {"bins": 2, "spacing": "log"},
        )
        return value if self.chance(0.5) else {"value": value, **bins}

    def own_keys(self, op):
        if op in ("var", "std"):
            return {"ddof": self.pick(0, 1, 2)}
        if op == "top":
            return {"k": self.pick(1, 2, 5, 20), "sense": self.pick("max", "min")}
        if op == "quantile":
            q = self.pick(0, 1, 0.9, [0.3], [1, 0.5, 0.25, 0.5], self.rng.random(11).tolist())
            return {"q": q, "method": self.pick("linear", "lower", "higher", "nearest", "midpoint")}
        return {}

    def add_stage(self, op):
        rank, name = len(self.shape), f"s{len(self.stages)}"
        stage, axes = {"op": op, "input": "x"}, list(range(rank))
        if self.chance(0.8):
            axes = sorted(self.rng.choice(rank, self.rng.integers(1, rank + 1), replace=False).tolist())
            stage["axis"] = axes if axes[1:] else axes[0] - self.pick(0, rank)
        n_lanes = np.prod([n for a, n in enumerate(self.shape) if a not in axes])
        match self.pick("key", "key", "keys", "block", "lanes"):
            case "key":
                stage["by"] = self.key(axes, self.pick(1, 3, 100) if n_lanes < 50 else 2)
            case "keys":
                stage["by"] = [self.key(axes, 1) for _ in range(self.pick(2, 3) if n_lanes < 50 else 2)]
            case "block":
                lengths = [self.pick(1, 2, 3, 4, 16, 1000) for _ in axes]
                stage["block"] = self.pick(lengths, lengths[0])
        if op == "sum" or self.chance(0.3):  # which keeps sums of integers within int64
            stage["where"] = "-1000 < x < 20"
        if op in ("sum", "mean", "histogram") and self.chance(0.5):
            dtype = np.dtype(self.pick("i1", "u2", "i4", "f4", "f8"))
            stage["weights"] = self.operand(axes, dtype, 5, self.pick(0, 0.02))
        stage.update(self.own_keys(op))
        if op == "histogram":
            stage.update(
                self.pick(
                    {"bins": 3},
                    {"bins": 4, "range": [-20, 50]},
                    {"input": ["x", "x % 7.0", "x > 0"], "bins": 2},
                )
            )
        if op == "histogram" and "weights" in stage:
            stage["save"] = "variances"
        elif op != "filter-count" and self.chance(0.2):
            stage["save"] = self.pick("none", "value")
        self.stages[name] = stage
        if op not in ("histogram", "top") and not np.ndim(stage.get("q")) and self.chance(0.4):
            member = {"filter-count": ".count", "max": ".index", "var": ".mean"}.get(op, "")
            self.stages[f"{name}_back"] = {
                "op": "compute",
                "input": f"ungroup({name}{member})",
                "save": "values",
            }


def verify(ppipe, job):
    storage = (
        job.pick({}, {"chunks": True}, {"compression": "gzip", "shuffle": True}) if all(job.shape) else {}
    )
    inputs = ppipe.write_data(job.arrays, **storage)
    if storage:
        chunks = tuple(int(job.rng.integers(1, n + 1)) for n in job.shape)
        inputs |= ppipe.write_data({"x": job.arrays["x"]}, "x.h5", **{**storage, "chunks": chunks})
    for name, marker in job.markers.items():
        inputs[name]["missing"] = marker
    known = {name: oracle.Array.of(array, job.markers.get(name)) for name, array in job.arrays.items()}
    expected, words = oracle.run(known, job.stages), random_settings(job.rng)
    assert_same_bits(ppipe.run({"inputs": inputs, "stages": job.stages}, *words), expected, f"with {words}")


@pytest.mark.threads
@pytest.mark.parametrize("seed", range(60))
def test_random_groups(ppipe, seed):
    job = Job(seed)
    for op in job.rng.permutation(OPS)[:6].tolist():
        job.add_stage(op)
    verify(ppipe, job)


@pytest.mark.threads
@pytest.mark.parametrize("seed", range(30))
def test_random_order_statistics(ppipe, seed):
    job = Job(seed)
    for op in ["quantile", "top", "median", "top", "quantile"]:
        job.add_stage(op)
    verify(ppipe, job)
