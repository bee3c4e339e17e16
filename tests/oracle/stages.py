"""The stages, as docs/stages.md defines them."""

import math

import numpy as np

from oracle.bins import edges_of, slots_of
from oracle.exact import exact_sum, mean, rounded, rounded_root, variance
from oracle.expressions import Array, DoesNotFit, Span, evaluate, together
from oracle.fronts import ranks_of
from oracle.groups import blocked, grouped
from oracle.order import quantiles, top_of
from oracle.windows import along_lane


def as_list(value):
    return value if isinstance(value, list) else [value]


def plus_zero(array):
    return np.asarray(array + array.dtype.type(0))


class Stage:
    def __init__(self, options, names):
        self.options, self.names = options, names
        self.op = options["op"]
        self.saves = as_list(
            options.get("save", "values" if "prefix" in self.op or "window" in options else [])
        )
        inputs = [evaluate(text, names) for text in as_list(options["input"])]
        if self.op == "skyline" and inputs[0].data.ndim == 2:
            inputs = [Array(d, m) for d, m in zip(inputs[0].data.T, inputs[0].missing.T, strict=True)]
        self.inputs, self.reduced = together(inputs)
        if isinstance(self.reduced, Span) and "weights" in options:
            (*self.inputs, _), self.reduced = together([*inputs, evaluate(options["weights"], names)])
        self.x, self.shape = self.inputs[0].data, self.inputs[0].data.shape
        listed = [a % self.x.ndim for a in as_list(options.get("axis", list(range(self.x.ndim))))]
        self.axes = tuple(sorted(listed))
        self.kept = tuple(n for a, n in enumerate(self.shape) if a not in self.axes)
        if "block" in options:
            lengths = np.broadcast_to(options["block"], len(listed)).tolist()
            self.layout = blocked(self.shape, dict(zip(listed, lengths, strict=True)))
        else:
            self.layout = grouped(self.shape, self.axes, as_list(options.get("by", [])), names)
        missing = np.logical_or.reduce([column.missing for column in self.inputs])
        where = evaluate(options.get("where", 1) if self.op != "take" else 1, names)
        try:
            where = where.broadcast(self.shape)
        except ValueError:
            where = where.along(self.axes, self.shape)
        self.weights = evaluate(options.get("weights", 1), names).along(self.axes, self.shape)
        self.used = np.asarray(
            ~missing & ~where.missing & (where.data != 0) & ~self.weights.missing & (self.layout.cells >= 0)
        )
        self.filtered = Array(self.x, np.asarray(~self.used), self.reduced)
        self.counts = {"n_elements": self.x.size, "n_missing": missing.sum(), "n_used": self.used.sum()}
        self.members = dict(self.layout.keys)

    def lanes(self):
        """Each lane's flat indices."""
        flat = np.moveaxis(np.arange(self.x.size).reshape(self.shape), self.axes, range(-len(self.axes), 0))
        return flat.reshape(math.prod(self.kept), math.prod(self.shape[a] for a in self.axes))

    def used_of(self, array):
        """The array's used elements in each lane, group or block, as Python's numbers."""
        values = array.ravel().tolist()
        return [[values[at] for at in cell] for cell in self.layout.members(self.used)]

    def used_positions(self):
        """Likewise, where each is within its lane."""
        lanes, within_lane = self.lanes(), np.zeros(self.x.size, "i8")
        within_lane[lanes] = np.arange(lanes.shape[1])
        return self.used_of(within_lane)

    def per_cell(self, name, values, dtype, own_shape=()):
        shape = (*self.layout.shape, *own_shape)
        missing = np.array([value is None or value != value for value in values], bool).reshape(shape)
        data = np.array([0 if value is None else value for value in values], dtype).reshape(shape)
        keeps_axes = self.kept and not own_shape and not self.options.keys() & {"by", "block"}
        reduced = (self.x.ndim, self.axes) if keeps_axes else None
        self.members[name] = Array(plus_zero(data), missing, reduced, cells=self.layout.cells)
        return self.members[name]

    def filter_count(self):
        self.per_cell("count", [len(cell) for cell in self.layout.members(self.used)], "i8")
        saved = {"values": self.x[self.used], "indices": np.flatnonzero(self.used)}
        return self.filtered, {key: saved[key] for key in self.saves if key in saved}

    def compute(self):
        return self.filtered, {"values": self.filtered.blanked()} if "values" in self.saves else {}

    def extreme(self):
        cells = self.used_of(self.x)
        values = [{"max": max, "min": min}[self.op](cell, default=None) for cell in cells]
        found = zip(cells, values, self.used_positions(), strict=True)
        self.per_cell("index", [at[cell.index(best)] if cell else -1 for cell, best, at in found], "i8")
        return self.per_cell("value", values, self.x.dtype), {}

    def total(self):
        cells = self.used_of(self.x)
        self.per_cell("count", [len(cell) for cell in cells], "i8")
        if "weights" in self.options:
            return self.weighted_total()
        if self.op == "mean":
            return self.per_cell("value", [mean(cell) for cell in cells], "f8"), {}
        if self.x.dtype.kind == "f":
            return self.per_cell("value", [exact_sum(cell) for cell in cells], "f8"), {}
        if any(not -(2**63) <= sum(cell) < 2**63 for cell in cells):
            raise DoesNotFit
        return self.per_cell("value", [sum(cell) for cell in cells], "i8"), {}

    def weighted_total(self):
        weights = self.weights.data.astype("f8")
        values = [exact_sum(cell) for cell in self.used_of(self.x.astype("f8") * weights)]
        totals = [exact_sum(cell) for cell in self.used_of(weights)]
        self.per_cell("weight", totals, "f8")
        if self.op == "mean":
            values = [value / total if total else None for value, total in zip(values, totals, strict=True)]
        return self.per_cell("value", values, "f8"), {}

    def spread(self):
        cells, finish = self.used_of(self.x), rounded if self.op == "var" else rounded_root
        self.per_cell("count", [len(cell) for cell in cells], "i8")
        self.per_cell("mean", [mean(cell) for cell in cells], "f8")
        variances = [variance(cell, self.options.get("ddof", 0)) for cell in cells]
        return self.per_cell("value", [None if v is None else finish(v) for v in variances], "f8"), {}

    def quantile(self):
        cells, q = self.used_of(self.x), self.options.get("q", 0.5)
        self.per_cell("count", [len(cell) for cell in cells], "i8")
        found = [quantiles(cell, as_list(q), self.options.get("method", "linear")) for cell in cells]
        return self.per_cell("value", [value for cell in found for value in cell], "f8", np.shape(q)), {}

    def top(self):
        k, is_min = self.options["k"], self.options.get("sense") == "min"
        cells = zip(self.used_of(self.x), self.used_positions(), strict=True)
        found = [top_of(values, positions, k, is_min) for values, positions in cells]
        self.per_cell("indices", [at for _, positions in found for at in positions], "i8", (k,))
        return self.per_cell("values", [x for values, _ in found for x in values], self.x.dtype, (k,)), {}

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

    def running(self):
        op = self.op.removeprefix("prefix-")
        if op == "sum" and self.x.dtype.kind != "f":
            op = "integer-sum"
        dtype = {"max": self.x.dtype, "min": self.x.dtype, "filter-count": "i8", "integer-sum": "i8"}.get(
            op, "f8"
        )
        x, values = self.filtered.objects().ravel(), np.empty(self.x.size, object)
        for lane in self.lanes():
            values[lane] = along_lane(op, x[lane].tolist(), self.options)
        missing = np.array([value is None or value != value for value in values], bool)
        values[missing] = 0
        if op == "integer-sum" and any(not -(2**63) <= value < 2**63 for value in values):
            raise DoesNotFit
        result = Array(
            plus_zero(values.astype(dtype)).reshape(self.shape), missing.reshape(self.shape), self.reduced
        )
        return result, {} if "none" in self.saves else {"values": result.blanked(op == "min")}

    def edges(self, axis, values):
        own = {
            key: value[axis] if self.inputs[1:] and isinstance(value, list) else value
            for key, value in self.options.items()
            if key in ("bins", "range", "spacing", "edges")
        }
        return edges_of(own, values, self.names)

    def histogram(self):
        columns = [column.data[self.used].tolist() for column in self.inputs]
        edges = [self.edges(axis, values) for axis, values in enumerate(columns)]
        slots = [slots_of(e, c) for e, c in zip(edges, columns, strict=True)]
        n_cells, lengths = math.prod(self.layout.shape), [len(e) - 1 for e in edges]
        beyond = {
            name: [[] for _ in range(n_cells)]
            for name in (["outside"] if edges[1:] else ["underflow", "overflow"])
        }
        bins, cells = {}, self.layout.cells[self.used].tolist()
        for weight, cell, *at in zip(self.weights.data[self.used].tolist(), cells, *slots, strict=True):
            if all(0 < slot <= n for slot, n in zip(at, lengths, strict=True)):
                bins.setdefault((cell, *(slot - 1 for slot in at)), []).append(weight)
            else:
                beyond["outside" if at[1:] else "overflow" if at[0] else "underflow"][cell].append(weight)
        add, dtype = (exact_sum, "f8") if "weights" in self.options else (len, "i8")

        def per_bin(add):
            sums = np.zeros([n_cells, *lengths], dtype)
            for at, weights in bins.items():
                sums[at] = add(weights)
            return Array.of(sums.reshape([*self.layout.shape, *lengths]))

        self.members["counts"] = per_bin(add)
        self.members.update(
            {f"edges_{k}" if edges[1:] else "edges": Array.of(e) for k, e in enumerate(edges)}
        )
        for name, weights in beyond.items():
            self.per_cell(name, [add(cell) for cell in weights], dtype)
        saved = {}
        if "variances" in self.saves:
            saved["variances"] = per_bin(lambda cell: exact_sum([float(w) * float(w) for w in cell])).data
        return self.members["counts"], saved

    def skyline(self):
        rows, columns = np.flatnonzero(self.used), [column.data for column in self.inputs]
        sense = self.options.get("sense", "min")
        maximised = [word == "max" for word in (sense if isinstance(sense, list) else [sense] * len(columns))]
        fronts, groups = self.options.get("ranks", 1), self.layout.cells[rows]
        fronts = len(rows) if fronts == "all" else fronts
        keep_duplicates = self.options.get("duplicates") == "all"
        ranks = ranks_of([column[rows] for column in columns], maximised, groups, fronts, keep_duplicates)
        rows, groups, ranks = rows[ranks < fronts], groups[ranks < fronts], ranks[ranks < fronts]
        dtype = columns[0].dtype if len({column.dtype for column in columns}) == 1 else "f8"
        self.members["indices"] = Array.of(rows)
        self.members["points"] = Array.of(np.stack([c[rows].astype(dtype) for c in columns], 1))
        if "ranks" in self.options:
            self.members["rank"] = Array.of(ranks)
        if "by" in self.options:
            self.members["group"] = Array.of(groups)
        return self.members["points"], {}

    def take(self):
        at = evaluate(self.options.get("at") or self.options["where"], self.names)
        if "where" in self.options:
            at = self.members["indices"] = Array.of(np.flatnonzero(~at.missing & (at.data != 0)))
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
    "var": "spread",
    "std": "spread",
    "median": "quantile",
    "prefix-max": "prefix",
    "prefix-min": "prefix",
    "prefix-sum": "running",
}


def run(inputs, stages, names=None):
    """Gives results[stage][dataset or count], as harness.Results does. `names` gets what later stages see."""
    names, results = {} if names is None else names, {}
    names.update(inputs)
    for name, options in stages.items():
        stage = Stage(options, names)
        method = "running" if "window" in options else METHODS.get(stage.op, stage.op.replace("-", "_"))
        names[name], saved = getattr(stage, method)()
        names.update({f"{name}.{key}": member for key, member in stage.members.items()})
        results[name] = {key: member.blanked(stage.op == "min") for key, member in stage.members.items()}
        if "none" in stage.saves and stage.op != "filter-count":
            results[name] = {}
        if "value" in stage.saves:
            main = [key for key, member in stage.members.items() if member is names[name]] or ["count"]
            results[name] = {
                k: v for k, v in results[name].items() if k in main or k.startswith(("edges", "key"))
            }
        results[name].update(saved, **{key: np.int64(count) for key, count in stage.counts.items()})
    return results
