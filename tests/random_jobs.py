"""Seeded random jobs in the language of 0.1.0, whose stages use each other's results.

Only shapes are followed, not values, so a job may be large, and may overflow or take a row that is not there.
Left out are log, log10, exp, ** other than a square, and log-spaced inner edges: their last bits may change.
"""

import json
import math
import re
from dataclasses import dataclass, replace

from generators import LITERALS, Writer
from random_inputs import Dataset

MOST_ELEMENTS = 150_000
SMALL_LITERALS = ["0", "1", "2", "-3", "7", "0.1", "-0.5", "2.0"]


@dataclass
class Operand:
    text: str
    shape: tuple
    is_integer: bool = False  # where that is known
    source: tuple = None  # of a reduced result: the shape that it lines up with, or () if that is not known


def subscripted(x, subscript):
    """`subscript` holds ":", None and integers."""
    lengths, shape = iter(x.shape), []
    for each in subscript:
        length = 1 if each is None else next(lengths)
        shape += [] if isinstance(each, int) else [length]
    return Operand(f"{x.text}[{', '.join(map(str, subscript))}]", (*shape, *lengths), x.is_integer)


class Job:
    def __init__(self, rng):
        self.rng, self.pick = rng, Writer(rng, []).pick
        self.literals = self.pick(SMALL_LITERALS, SMALL_LITERALS, LITERALS)
        self.datasets, self.inputs, self.stages = {}, {}, {}
        self.operands, self.results = [], []
        self.pick(self.add_frames, self.add_frames, self.add_table)()
        adders = [self.extreme, self.total, self.total, self.total, self.count, self.scan, self.compute]
        adders += [self.take, self.histogram, self.skyline]
        for k in range(rng.integers(2, 11)):
            self.name = f"s{k}"
            self.stages[self.name] = self.pick(*adders)(self.lead())

    def chance(self, probability):
        return bool(self.rng.random() < probability)

    def below(self, end):
        return int(self.rng.integers(end))

    def random_shape(self, *choices):
        shape = [self.pick(*lengths) for lengths in choices]
        while math.prod(shape) > MOST_ELEMENTS // 2:
            shape[shape.index(max(shape))] //= 2
        if self.chance(0.05):
            shape[self.below(len(shape))] = 0
        return tuple(shape)

    def add_input(self, name, shape, dtype=None):
        self.datasets[name] = Dataset(self.rng, name, shape, dtype)
        self.inputs[name] = self.datasets[name].keys
        self.operands.append(Operand(name, shape, self.datasets[name].is_integer))
        return self.operands[-1]

    def add_slices(self, x):
        """Returns views of x's dataset that have one shape."""
        axis = self.pick(0, 0, self.below(len(x.shape)))
        length = x.shape[axis]
        if length < 4:
            return []
        kept, cuts = self.pick(
            ([length - 1], ["1:", ":-1"]),
            ([length - 2], ["2:", "1:-1", ":-2"]),
            ([length // 2], [":-1:2", "1::2"]),
            ([length // 2], [f":{length // 2}", f"{-(length // 2)}:"]),
            ([], ["0", "-1", "2"]),
        )
        shape, views = (*x.shape[:axis], *kept, *x.shape[axis + 1 :]), []
        for k, cut in enumerate(cuts):
            views.append(replace(x, text=f"{x.text}{k}", shape=shape))
            self.inputs[views[-1].text] = {**self.inputs[x.text], "slice": ":, " * axis + cut}
        self.operands += views
        return views

    def add_main(self, shape):
        self.mains = [self.add_input("a", shape), self.add_input("b", shape)]
        if self.chance(0.25):
            self.mains = self.add_slices(self.mains[0]) or self.mains
        self.add_input("e", ())
        self.add_input("w", self.mains[0].shape[:1])
        self.add_input("cell", self.mains[0].shape[:1], self.pick("u1", "i2", "i8"))
        return self.mains[0].shape

    def add_frames(self):
        sides = [[1, 2, 3, 8, 17, 64, 70, 300]] * self.pick(2, 2, 2, 3)
        shape = self.add_main(self.random_shape([1, 2, 5, 9, 17, 70, 600], *sides))
        self.add_input("dark", shape[-2:])
        self.add_input("gain", shape[1:])
        self.add_input("d", (shape[0], *[1] * len(shape[1:])))
        self.add_input("table", (self.pick(1, 4), *shape[1:]))

    def add_table(self):
        columns = [[1, 2, 3, 3, 4, 5, 8, 33]] * self.pick(0, 1, 1, 1)
        shape = self.add_main(self.random_shape([1, 7, 255, 1025, 4096, 9001, 20_011, 70_001], *columns))
        self.add_input("c", shape[1:])
        self.add_input("table", (self.pick(3, 256, 5000), *shape[1:]))

    def add_result(self, shape, *members, is_integer=False, source=None):
        """The members "" (the bare name), "index" and so on."""
        for member in members:
            is_whole = is_integer or member in ("index", "indices", "count")
            self.results.append(Operand(f"{self.name}.{member}".rstrip("."), shape, is_whole, source))
            self.operands.append(self.results[-1])

    def position(self, length):
        return self.pick(0, -1, self.below(length), self.below(length) - length)

    def lead(self):
        """The operand that gives a stage its shape."""
        least = self.pick(0, 10, 100, 100)
        arrays = [x for x in self.results if x.shape and math.prod(x.shape) >= least]
        x = self.pick(*self.pick(self.mains, self.mains, arrays[-2:], arrays[-2:], arrays) or self.mains)
        if self.chance(0.06):
            x = self.pick(*self.operands)
        if x.shape and self.chance(0.25 if x.shape[1:] else 0.05):
            subscript = [self.position(n) if n and self.chance(0.35) else ":" for n in x.shape]
            if len(x.shape) < 4 and self.chance(0.25):
                subscript.insert(self.below(len(subscript) + 1), None)
            return subscripted(x, subscript)
        other = self.pick(*self.operands)
        shape = x.shape + other.shape
        if len(other.shape) == 1 and 1 < len(shape) < 4 and math.prod(shape) < 50_000 and self.chance(0.15):
            column = subscripted(x, [":"] * len(x.shape) + [None])
            return Operand(f"({column.text} {self.pick(*'+-*')} {other.text}[:])", shape)
        return x

    def fitted(self, x, shape):
        """The text of x, subscripted so that it broadcasts to the shape; or None."""
        if x.shape == shape or not x.shape:
            return x.text
        subscript, free = [], list(shape)
        for length in reversed(x.shape):
            if length in free or (length == 1 and free):
                while free.pop() != length and length != 1:
                    subscript.insert(0, None)
                subscript.insert(0, ":")
            elif length:
                subscript.insert(0, self.position(length))
            else:
                return None
        return x.text if set(subscript) == {":"} and x.source is None else subscripted(x, subscript).text

    def writer(self, x):
        """Writes expressions that broadcast to x."""
        names = [x.text]
        for y in self.operands + self.results * 2 + self.mains * 2:
            if y.source and y.source == x.shape and self.chance(0.5):
                names.append(f"({x.text} {self.pick('-', '/', '>=')} {y.text})")
            elif text := self.fitted(y, x.shape):
                names.append(text)
        return Writer(self.rng, names, self.literals)

    def formula(self, x):
        """An expression of x's shape."""
        if self.chance(0.35):
            return x.text
        writer = self.writer(x)
        a, b, c = (writer.expression(depth) for depth in (0, 0, self.pick(1, 1, 2, 3)))
        return self.pick(
            f"({x.text} - {a}) * {b}",
            f"({x.text} - {a}) * {b} > {writer.pick(*self.literals)}",
            f"{x.text} {self.pick(*'+-*/%')} {c}",
            f"{c} {self.pick(*'+-*/')} {x.text}",
            f"{x.text} {self.pick(*'+-*')} {a}",
            f"{x.text} ** 2",
            f"where({c}, {x.text}, {a})",
            f"{self.pick('minimum', 'maximum')}({x.text}, {a})",
            f"{x.text} {self.pick(*'&|') if x.is_integer else '%'} 5",
        )

    def condition(self, x):
        writer = self.writer(x)
        return self.pick(
            writer.expression(2),
            f"{writer.expression(1)} {self.pick('<', '>=', '!=')} {writer.expression(0)}",
            f"{self.formula(x)} {self.pick('<', '>')} {self.pick(*self.literals)}",
            f"-50 < {x.text} <= 1e30",
        )

    def stage(self, op, x, **keys):
        where = {"where": self.condition(x)} if self.chance(0.35) else {}
        return {"op": op, "input": self.formula(x), **where, **keys}

    def lanes(self, x):
        """The key `axis`, if any, and the shape that is kept."""
        rank = len(x.shape)
        if not rank or self.chance(0.2):
            return {}, ()
        first = self.below(rank)
        last = self.pick(first, first + self.below(rank - first))
        axis = list(range(first, last + 1)) if last > first else self.pick(first, first - rank)
        return {"axis": axis}, x.shape[:first] + x.shape[last + 1 :]

    def reduction(self, op, x, companion):
        axis, kept = self.lanes(x)
        stage = self.stage(op, x, **axis)
        self.add_result(kept, companion, self.pick("", "", "value"), source=x.shape)
        return stage

    def extreme(self, x):
        return self.reduction(self.pick("max", "min"), x, "index")

    def total(self, x):
        return self.reduction(self.pick("sum", "sum", "mean"), x, "count")

    def count(self, x):
        axis, kept = self.lanes(x) if self.chance(0.6) else ({}, ())
        stage = self.stage("filter-count", x, **axis, where=self.condition(x))
        if self.chance(0.4):
            stage["save"] = self.pick("values", "indices", ["values", "indices"])
        self.add_result(kept, "count", source=x.shape)
        if not axis:
            self.add_result(x.shape, "", source=())
        return stage

    def scan(self, x):
        stage = self.stage(self.pick("prefix-max", "prefix-min"), x, **self.lanes(x)[0])
        stage.update(
            exclusive=self.chance(0.3), save=self.pick("values", "records", "none", ["values", "records"])
        )
        self.add_result(x.shape, "", source=())
        return stage

    def compute(self, x):
        stage = self.stage("compute", x, save=self.pick("none", "values"))
        self.add_result(x.shape, "", source=())
        return stage

    def take(self, x):
        """The input never overflows, since only in 0.1.0 may a row that is left out fail the run."""
        table = next(each for each in self.operands if each.text == "table")
        x = self.pick(x, table) if x.shape and not x.text.startswith("(") else table
        rows, most = x.shape[0], MOST_ELEMENTS // max(1, math.prod(x.shape[1:]))
        fitting = [
            each
            for each in self.operands + self.results * 2
            if each.is_integer and math.prod(each.shape) <= most and len(each.shape + x.shape) < 6
        ]
        at = self.pick(*fitting, *[each for each in fitting if each.text == "cell"], Operand("0", ()))
        positions = [f"{at.text} % {rows}", f"{at.text} % {rows + 1} - 1"] * 3
        stage = {
            "op": "take",
            "input": self.pick(x.text, x.text, f"{x.text} * 0.5", f"{x.text} > 1"),
            "at": self.pick(*positions, at.text, f"where({at.text} < {rows}, maximum({at.text}, -1), -1)"),
        }
        is_integer = x.is_integer and "0.5" not in stage["input"]
        self.add_result(at.shape + x.shape[1:], self.pick("", "values"), is_integer=is_integer)
        return stage

    def binning(self):
        """The keys for one axis of a histogram."""
        scalars = [x.text for x in self.operands if not x.shape]
        ends = self.pick([-50, 61], [0, 1], [-1e30, 1e300], [0, self.pick(*scalars)], scalars[-1:] + [7.5])
        return {"bins": self.pick(1, 2, 11, 100, 300), "range": ends, "edges": [-1e30, -3, 0, 0.5, 1, 99]}

    def histogram(self, x):
        axes = [self.binning() for _ in range(self.pick(1, 1, 2))]
        keys = self.pick(["bins"], ["bins", "range"], ["bins", "range"], ["edges"])
        stage = self.stage("histogram", x)
        stage.update({key: [each[key] for each in axes] if axes[1:] else axes[0][key] for key in keys})
        shape = tuple(len(each["edges"]) - 1 if "edges" in keys else each["bins"] for each in axes)
        if keys == ["bins"] and set(shape) == {1}:
            stage["spacing"] = "log"
        if self.chance(0.5):
            stage["weights"] = self.pick(self.formula(x), self.writer(x).expression(1))
        if axes[1:]:
            stage["input"] = [stage["input"], self.formula(x)]
        self.add_result((), self.pick("underflow", "overflow") if len(axes) == 1 else "outside")
        self.add_result((shape[0] + 1,), "edges" if len(axes) == 1 else "edges_0")
        self.add_result(shape, self.pick("", "counts"), is_integer="weights" not in stage)
        return stage

    def skyline(self, x):
        """The front's length is not known here, so later stages see only the mean of its rows."""
        if not x.shape or 0 in x.shape[1:]:
            return self.total(x)
        rows = subscripted(x, [":", *[0] * len(x.shape[1:])])
        stage = self.stage("skyline", rows, duplicates=self.pick("first", "all"))
        if len(x.shape) == 2 and x.shape[1] <= 5 and self.chance(0.7):
            stage["input"], columns = self.formula(x), x.shape[1]
        else:
            columns = self.pick(1, 2, 3)
            each = (subscripted(x, [":", *map(self.position, x.shape[1:])]) for _ in range(columns))
            stage["input"] = [self.formula(column) for column in each]
        stage["sense"] = self.pick("min", "max", [self.pick("min", "max") for _ in range(columns)])
        front = self.name
        self.stages[front] = stage
        if self.chance(0.5) and not x.text.startswith("("):
            self.stages[f"{front}_rows"] = {"op": "take", "input": x.text, "at": f"{front}.indices"}
            total, shape = f"{front}_rows", x.shape[1:]
        else:
            total, shape = self.pick(front, f"{front}.points"), (columns,)
        self.stages[f"{front}_mean"] = {"op": "mean", "input": total, "axis": 0}
        self.operands.append(Operand(f"{front}_mean", shape, source=()))
        return stage

    def drop(self, name):
        """Removes a stage, and those that need it."""
        self.stages.pop(name, None)
        for user in [user for user, stage in self.stages.items() if name in words_in(stage)]:
            self.drop(user)

    def config(self):
        used = words_in(self.stages) | {"e"}
        return {
            "inputs": {name: dict(keys) for name, keys in self.inputs.items() if name in used},
            "stages": self.stages,
        }

    def write_data(self, folder):
        used = {keys.get("attribute", keys["dataset"]) for keys in self.config()["inputs"].values()}
        for name in sorted(used):
            self.datasets[name].write(folder)


def words_in(value):
    return set(re.findall(r"\w+", json.dumps(value)))
