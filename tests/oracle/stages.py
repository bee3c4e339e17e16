"""The stages, as docs/stages.md defines them."""

import bisect
import math
from fractions import Fraction

import numpy as np

from oracle.expressions import Array, DoesNotFit, evaluate, together


def as_list(value):
    return value if isinstance(value, list) else [value]


def plus_zero(array):
    return np.asarray(array + array.dtype.type(0))


def exact_sum(values):
    infinite = {value for value in values if math.isinf(value)}
    if infinite:
        return infinite.pop() if len(infinite) == 1 else math.nan
    total = sum(map(Fraction, values))
    try:
        return float(total)
    except OverflowError:
        return math.inf if total > 0 else -math.inf


def skyline_rows(columns, maximised, keep_duplicates):
    """By comparing all pairs, on ranks, which are exact for every type."""
    ranks = np.stack(
        [
            np.unique(c, return_inverse=True)[1] * (-1 if flip else 1)
            for c, flip in zip(columns, maximised, strict=True)
        ],
        1,
    )
    distinct, first, copies = np.unique(ranks, axis=0, return_index=True, return_inverse=True)
    alive = np.ones(len(distinct), bool)
    rest = np.arange(len(distinct))  # in lexicographic order, so nothing later dominates rest[0]
    by_column = np.ascontiguousarray(distinct.T)
    while len(rest):
        best, rest = rest[0], rest[1:]
        beaten = rest
        for column in by_column[1:]:
            beaten = beaten[column[beaten] >= column[best]]
        alive[beaten] = False
        rest = rest[alive[rest]]
    return np.flatnonzero(alive[copies.ravel()]) if keep_duplicates else np.sort(first[alive])


class Stage:
    def __init__(self, options, names):
        self.options, self.names = options, names
        self.op = options["op"]
        self.saves = as_list(options.get("save", "values" if "prefix" in self.op else []))
        inputs = [evaluate(text, names) for text in as_list(options["input"])]
        if self.op == "skyline" and inputs[0].data.ndim == 2:
            inputs = [Array(d, m) for d, m in zip(inputs[0].data.T, inputs[0].missing.T, strict=True)]
        self.inputs, self.reduced = together(inputs)
        self.x, self.shape = self.inputs[0].data, self.inputs[0].data.shape
        missing = np.logical_or.reduce([column.missing for column in self.inputs])
        where = self.operand("where", 1)
        self.weights = self.operand("weights", 1)
        self.used = np.asarray(~missing & ~where.missing & (where.data != 0) & ~self.weights.missing)
        self.filtered = Array(self.x, np.asarray(~self.used), self.reduced)
        self.counts = {"n_elements": self.x.size, "n_missing": missing.sum(), "n_used": self.used.sum()}
        self.axes = tuple(
            sorted(a % self.x.ndim for a in as_list(options.get("axis", list(range(self.x.ndim)))))
        )
        self.kept = tuple(n for a, n in enumerate(self.shape) if a not in self.axes)
        self.members = {}

    def operand(self, key, default):
        return evaluate(self.options.get(key, default), self.names).broadcast(self.shape)

    def lanes(self):
        """Each lane's flat indices."""
        flat = np.moveaxis(np.arange(self.x.size).reshape(self.shape), self.axes, range(-len(self.axes), 0))
        return flat.reshape(math.prod(self.kept), math.prod(self.shape[a] for a in self.axes))

    def per_lane(self, name, values, dtype):
        missing = np.array([value is None or value != value for value in values], bool).reshape(self.kept)
        data = np.array([0 if value is None else value for value in values], dtype).reshape(self.kept)
        self.members[name] = Array(plus_zero(data), missing, (self.x.ndim, self.axes) if self.kept else None)
        return self.members[name]

    def filter_count(self):
        self.per_lane("count", self.used.ravel()[self.lanes()].sum(1), "i8")
        saved = {"values": self.x[self.used], "indices": np.flatnonzero(self.used)}
        return self.filtered, {key: saved[key] for key in self.saves if key in saved}

    def compute(self):
        return self.filtered, {"values": self.filtered.blanked()} if "values" in self.saves else {}

    def extreme(self):
        x, used, values, indices = self.x.ravel(), self.used.ravel(), [], []
        for lane in self.lanes():
            at = np.flatnonzero(used[lane])
            indices.append(at[getattr(np, "arg" + self.op)(x[lane[at]])] if len(at) else -1)
            values.append(x[lane[indices[-1]]] if len(at) else None)
        self.per_lane("index", indices, "i8")
        return self.per_lane("value", values, x.dtype), {}

    def total(self):
        lanes = [self.x.ravel()[lane[self.used.ravel()[lane]]].tolist() for lane in self.lanes()]
        self.per_lane("count", [len(lane) for lane in lanes], "i8")
        if self.op == "mean":
            return self.per_lane(
                "value", [exact_sum(lane) / len(lane) if lane else None for lane in lanes], "f8"
            ), {}
        if self.x.dtype.kind == "f":
            return self.per_lane("value", [exact_sum(lane) for lane in lanes], "f8"), {}
        if any(not -(2**63) <= sum(lane) < 2**63 for lane in lanes):
            raise DoesNotFit
        return self.per_lane("value", [sum(lane) for lane in lanes], "i8"), {}

    def prefix(self):
        x, used = self.x.ravel(), self.used.ravel()
        running = np.maximum if self.op == "prefix-max" else np.minimum
        values, missing, records = np.zeros_like(x), np.ones(x.size, bool), np.zeros(x.size, bool)
        for lane in self.lanes():
            at = lane[used[lane]]
            if len(at):
                best = running.accumulate(x[at])
                records[at] = np.concatenate([[True], best[1:] != best[:-1]])
                seen = np.cumsum(used[lane]) - (used[lane] if self.options.get("exclusive") else 0)
                values[lane], missing[lane] = best[seen - 1], seen == 0
        scan = Array(plus_zero(values).reshape(self.shape), missing.reshape(self.shape), self.reduced)
        saved = {"values": scan.blanked(self.op == "prefix-min")} if "values" in self.saves else {}
        if "records" in self.saves:
            saved.update(record_indices=np.flatnonzero(records), record_values=plus_zero(x[records]))
        return scan, saved

    def edges(self, axis, values):
        def own(key, default=None):
            value = self.options.get(key, default)
            return value[axis] if len(self.inputs) == 2 and isinstance(value, list) else value

        if own("edges"):
            return np.array(own("edges"), "f8") + 0.0
        is_log, bins = own("spacing") == "log", own("bins", 100)

        def usable(end):
            return end is not None and math.isfinite(end) and (end > 0 or not is_log)

        finite = [value for value in values if usable(value)]
        ends = [evaluate(end, self.names).objects().item() for end in own("range") or []]
        low, high = ends or (min(finite, default=None), max(finite, default=None))
        if not usable(low) and not usable(high):
            low, high = (1, 10) if is_log else (0, 1)
        elif not usable(high) or (
            usable(low) and high < low and isinstance((own("range") or [0, ""])[1], str)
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

    def histogram(self):
        columns = [column.data[self.used].tolist() for column in self.inputs]
        edges = [self.edges(axis, values).tolist() for axis, values in enumerate(columns)]
        slots = [
            [len(e) - 1 if x == e[-1] else bisect.bisect_right(e, x) for x in c]
            for e, c in zip(edges, columns, strict=True)
        ]
        bins, outside = {}, []
        for weight, *at in zip(self.weights.data[self.used].tolist(), *slots, strict=True):
            inside = len(at) == 1 or all(0 < slot < len(e) for slot, e in zip(at, edges, strict=True))
            (bins.setdefault(tuple(at), []) if inside else outside).append(weight)
        add, dtype = (exact_sum, "f8") if "weights" in self.options else (len, "i8")
        counts = np.zeros([len(e) + 1 for e in edges], dtype)
        for at, weights in bins.items():
            counts[at] = add(weights)
        if len(edges) == 1:
            found = {
                "counts": counts[1:-1],
                "edges": edges[0],
                "underflow": counts[0],
                "overflow": counts[-1],
            }
        else:
            found = {
                "counts": counts[1:-1, 1:-1],
                "edges_0": edges[0],
                "edges_1": edges[1],
                "outside": np.array(add(outside), dtype),
            }
        self.members = {key: Array.of(value) for key, value in found.items()}
        return self.members["counts"], {}

    def skyline(self):
        rows, columns = np.flatnonzero(self.used), [column.data for column in self.inputs]
        sense = self.options.get("sense", "min")
        maximised = [word == "max" for word in (sense if isinstance(sense, list) else [sense] * len(columns))]
        rows = rows[
            skyline_rows(
                [column[rows] for column in columns], maximised, self.options.get("duplicates") == "all"
            )
        ]
        dtype = columns[0].dtype if len({column.dtype for column in columns}) == 1 else "f8"
        self.members = {
            "indices": Array.of(rows),
            "points": Array.of(np.stack([c[rows].astype(dtype) for c in columns], 1)),
        }
        return self.members["points"], {}

    def take(self):
        at = evaluate(self.options["at"], self.names)
        rows = np.where(at.missing, -1, at.data.astype("i8"))
        spare = (1, *self.shape[1:])
        data = np.concatenate([self.x, np.zeros(spare, self.x.dtype)])[rows]
        missing = np.concatenate([self.inputs[0].missing, np.ones(spare, bool)])[rows]
        self.members["values"] = Array(np.asarray(data), np.asarray(missing))
        self.counts = {"n_elements": missing.size, "n_missing": missing.sum(), "n_used": (~missing).sum()}
        return self.members["values"], {}


METHODS = {
    "max": "extreme",
    "min": "extreme",
    "sum": "total",
    "mean": "total",
    "prefix-max": "prefix",
    "prefix-min": "prefix",
}


def run(inputs, stages):
    """Gives results[stage][dataset or count], as harness.Results does."""
    names, results = dict(inputs), {}
    for name, options in stages.items():
        stage = Stage(options, names)
        names[name], saved = getattr(stage, METHODS.get(stage.op, stage.op.replace("-", "_")))()
        names.update({f"{name}.{key}": member for key, member in stage.members.items()})
        results[name] = {key: member.blanked(stage.op == "min") for key, member in stage.members.items()}
        if "none" in stage.saves and stage.op != "filter-count":
            results[name] = {}
        if "value" in stage.saves:
            main = [key for key, member in stage.members.items() if member is names[name]] or ["count"]
            results[name] = {k: v for k, v in results[name].items() if k in main or k.startswith("edges")}
        results[name].update(saved, **{key: np.int64(count) for key, count in stage.counts.items()})
    return results
