"""Expressions, parsed by Python itself and evaluated one element at a time. None is missing."""

import ast
import math
import operator
from dataclasses import dataclass, replace

import numpy as np


class DoesNotFit(Exception):
    pass


class Span(tuple):
    """As Array.reduced, for what is made of index(): the source's rank, and the axes that it lacks."""


@dataclass
class Array:
    data: np.ndarray
    missing: np.ndarray
    reduced: tuple = None  # the source's rank, and the axes that went
    is_literal: bool = False
    cells: np.ndarray = None  # of a reduction: where in it each element of the input belongs, or -1

    @staticmethod
    def of(data, markers=None, **rest):
        data = np.asarray(data)
        missing = np.asarray(data != data)
        for marker in [] if markers is None else np.ravel(markers).tolist():
            missing = missing | (data == marker)
        return Array(data, np.asarray(missing), **rest)

    def objects(self):
        return np.where(self.missing, None, self.data.astype(object))

    def lined_up(self, rank):
        if isinstance(self.reduced, Span):
            source, absent = self.reduced
            return self.expanded([a - max(0, source - rank) for a in absent if a >= source - rank])
        return self.expanded(self.reduced[1]) if self.reduced and self.reduced[0] == rank else self

    def expanded(self, axes):
        return Array(np.expand_dims(self.data, tuple(axes)), np.expand_dims(self.missing, tuple(axes)))

    def along(self, axes, shape):
        """Broadcasts, but lies along the reduced axes if it has their shape and remembers no others."""
        if self.lined_up(len(shape)) is self and self.data.shape == tuple(shape[a] for a in axes):
            return self.expanded([a for a in range(len(shape)) if a not in axes]).broadcast(shape)
        return self.broadcast(shape)

    def broadcast(self, shape):
        lined = self.lined_up(len(shape))
        return Array(np.broadcast_to(lined.data, shape), np.broadcast_to(lined.missing, shape))

    def blanked(self, highest=False):
        dtype = self.data.dtype
        blank = np.nan if dtype.kind == "f" else np.iinfo(dtype).max if highest else np.iinfo(dtype).min
        return np.where(self.missing, dtype.type(blank), self.data)


def spanned(operands, rank):
    """Lines up operands of which some remember axes of a source of this rank. The rest are its last axes."""
    lined = [operand.lined_up(rank) for operand in operands]
    shape = np.broadcast_shapes(*(operand.data.shape for operand in lined))
    absent = set(range(rank))
    for operand in operands:
        remembers = operand.reduced and operand.reduced[0] == rank
        absent &= set(operand.reduced[1] if remembers else range(rank - operand.data.ndim))
    absent, lined = tuple(sorted(absent)), [operand.broadcast(shape) for operand in lined]
    only_coordinates = all(isinstance(each.reduced, Span) or not each.data.ndim for each in operands)
    span = Span((rank, absent)) if len(shape) == rank and (absent or only_coordinates) else None
    return [Array(each.data.squeeze(absent), each.missing.squeeze(absent)) for each in lined], span


def together(operands):
    if ranks := [operand.reduced[0] for operand in operands if isinstance(operand.reduced, Span)]:
        return spanned(operands, max(ranks))
    rank = max(operand.data.ndim for operand in operands)
    shape = np.broadcast_shapes(*(operand.lined_up(rank).data.shape for operand in operands))
    reductions = {operand.reduced for operand in operands if operand.data.ndim == rank and operand.reduced}
    return [operand.broadcast(shape) for operand in operands], reductions.pop() if len(
        reductions
    ) == 1 else None


def apply(function, dtype, operands):
    operands, reduced = together(operands)
    values = [
        function(*row) for row in zip(*(operand.objects().ravel() for operand in operands), strict=True)
    ]
    if dtype == "i8" and any(value is not None and not -(2**63) <= value < 2**63 for value in values):
        raise DoesNotFit
    missing = np.array([value is None or value != value for value in values], bool)
    data = np.array([0 if value is None else value for value in values], dtype)
    shape = operands[0].data.shape
    return Array(data.reshape(shape), missing.reshape(shape), reduced)


def strict(function, convert=lambda x: x):
    return lambda *xs: None if None in xs else function(*map(convert, xs))


def in_numpy(function):
    return lambda *xs: float(function(*map(np.float64, xs)))


def shift(function):
    def checked(a, count):
        if not 0 <= count <= 63:
            raise DoesNotFit
        return function(a, count)

    return checked


def truncate(x):
    if math.isinf(x):
        raise DoesNotFit
    return int(x)


# NumPy's last bits may differ from ppipe's; test_math.py holds those against mpmath.
MATH = ["log", "log2", "log10", "exp", "sin", "cos", "tan", "sinh", "cosh", "tanh"]
MATH += ["arcsin", "arccos", "arctan", "arctan2", "hypot"]
# name: (on integers, on floats, whether float32 stays float32)
ARITHMETIC = {
    ast.Add: (operator.add, operator.add, False),
    ast.Sub: (operator.sub, operator.sub, False),
    ast.Mult: (operator.mul, operator.mul, False),
    ast.Mod: (lambda a, b: a % b if b else None, in_numpy(np.mod), False),
    ast.FloorDiv: (
        lambda a, b: a // b if b else None,
        lambda a, b: in_numpy(np.floor_divide)(a, b) if b else None,
        False,
    ),
    ast.Div: (None, in_numpy(np.divide), False),
    ast.Pow: (None, lambda a, b: a * a if b == 2 else in_numpy(np.power)(a, b), False),
    ast.BitAnd: (operator.and_, None, False),
    ast.BitOr: (operator.or_, None, False),
    ast.LShift: (shift(operator.lshift), None, False),
    ast.RShift: (shift(operator.rshift), None, False),
    "xor": (operator.xor, None, False),
    ast.USub: (operator.neg, operator.neg, True),
    "abs": (abs, abs, True),
    "minimum": (min, min, True),
    "maximum": (max, max, True),
    "floor": (math.floor, in_numpy(np.floor), False),
    "ceil": (math.ceil, in_numpy(np.ceil), False),
    "round": (round, in_numpy(np.rint), False),
    **{name: (None, in_numpy(getattr(np, name)), False) for name in ["sqrt", "radians", "degrees", *MATH]},
}
COMPARISONS = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


def result_type(operands, on_integers=True, keeps_float32=True):
    if on_integers and all(operand.data.dtype.kind != "f" for operand in operands):
        return "i8"
    return "f4" if keeps_float32 and all(operand.data.dtype == "f4" for operand in operands) else "f8"


def arithmetic(name, *operands):
    on_integers, on_floats, keeps_float32 = ARITHMETIC[name]
    dtype = result_type(operands, on_integers, keeps_float32)
    return apply(strict(on_integers) if dtype == "i8" else strict(on_floats, float), dtype, operands)


def compare(name, a, b):
    def rounded(x, other):
        return Array.of(x.data.astype("f4")) if x.is_literal and other.data.dtype == "f4" else x

    return apply(strict(COMPARISONS[name]), "u1", [rounded(a, b), rounded(b, a)])


def logic(decisive, a, b):
    def function(*xs):
        return (
            decisive
            if any(x is not None and bool(x) == decisive for x in xs)
            else None
            if None in xs
            else not decisive
        )

    return apply(function, "u1", [a, b])


def literal(number):
    dtype = (
        "f8"
        if isinstance(number, float) or not -(2**63) <= number < 2**64
        else "u8"
        if number >= 2**63
        else "i8"
    )
    return Array.of(np.array(number, dtype), is_literal=True)


def index(x, axis):
    rank = x.data.ndim
    axis = axis.data.item() % rank
    span = Span((rank, tuple(a for a in range(rank) if a != axis)))
    return Array.of(np.arange(x.data.shape[axis], dtype="i8"), reduced=span)


def shift(x, places, axis=None):
    axis = axis.data.item() % x.data.ndim if axis else 0
    length = x.data.shape[axis]
    sources = np.arange(length) - max(-length, min(places.data.item(), length))
    moves_in = np.expand_dims((sources < 0) | (sources >= length), tuple(range(1, x.data.ndim - axis)))
    data, missing = (np.take(part, sources, axis, mode="clip") for part in (x.data, x.missing))
    return Array(data, missing | moves_in, x.reduced)


def ungroup(result):
    data = np.append(result.data, np.zeros(1, result.data.dtype))[result.cells]
    return Array(np.asarray(data), np.asarray(np.append(result.missing, True)[result.cells]))


def call(name, operands):
    if name in ("index", "ungroup"):
        return {"index": index, "ungroup": ungroup}[name](*operands)
    if name == "shift":
        return shift(*operands)
    if name == "ismissing":
        return apply(lambda x: x is None, "u1", operands)
    if name == "isfinite":
        return apply(lambda x: x is not None and math.isfinite(x), "u1", operands)
    if name == "int":
        return apply(strict(truncate), "i8", operands)
    if name == "clip":
        return arithmetic("minimum", arithmetic("maximum", *operands[:2]), operands[2])
    if name == "where":
        return apply(
            lambda c, a, b: None if c is None else a if c else b, result_type(operands[1:]), operands
        )
    return arithmetic(name, *operands)


def evaluate(text, names):
    def walk(node):
        match node:
            case ast.Constant(value):
                return literal(value)
            case ast.Name(name):
                return names[name]
            case ast.Attribute(ast.Name(name), member):
                return names[f"{name}.{member}"]
            case ast.UnaryOp(ast.Not(), operand):
                return apply(strict(operator.not_), "u1", [walk(operand)])
            case ast.UnaryOp(op, operand):
                x = walk(operand)
                return literal(-x.data.item()) if x.is_literal else arithmetic(type(op), x)
            case ast.BinOp(left, op, right):
                return arithmetic(type(op), walk(left), walk(right))
            case ast.BoolOp(op, [*earlier, last]):
                return logic(
                    isinstance(op, ast.Or),
                    walk(ast.BoolOp(op, earlier) if earlier[1:] else earlier[0]),
                    walk(last),
                )
            case ast.Compare(left, [op], [right]):
                return compare(type(op), walk(left), walk(right))
            case ast.Compare(left, ops, rest):
                return logic(
                    False,
                    walk(ast.Compare(left, ops[:-1], rest[:-1])),
                    walk(ast.Compare(rest[-2], ops[-1:], rest[-1:])),
                )
            case ast.Call(ast.Name(name), operands):
                return call(name, [walk(operand) for operand in operands])
            case ast.Subscript(value, part):
                x, part = walk(value), eval(f"np.s_[{ast.unparse(part).strip('()')}]")
                return Array(np.asarray(x.data[part]), np.asarray(x.missing[part]))
        raise NotImplementedError(ast.dump(node))

    return replace(walk(ast.parse(str(text).replace(".inf", "1e999"), mode="eval").body), is_literal=False)
