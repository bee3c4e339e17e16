"""An open result file, and its datasets, which are read on demand."""

import ctypes
import itertools
import math
import operator
import threading
import weakref
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._library import GROUP, MAX_RANK, TEXT, TYPES, decode, encode, integers, library, succeed

PIECE_BYTES = 32 << 20  # the most that one call reads, so that Ctrl-C is heard and steps take little memory


class File:
    """Paths are those of ppipe.h. Any thread may use it."""

    def __init__(self, handle: ctypes.c_void_p) -> None:
        self.handle, self.lock = handle, threading.Lock()
        self.finalizer = weakref.finalize(self, library.ppipe_result_close, handle)
        self.finalizer.atexit = False

    def __reduce__(self) -> str:
        raise TypeError(
            "a ppipe result is an open file, so it cannot be pickled; pass its arrays or its path"
        )

    def close(self) -> None:
        with self.lock:
            self.finalizer()

    def call(self, function: Callable[..., int], path: str, *arguments: object) -> None:
        """Needs the lock, as does any text that the function gives."""
        if not self.finalizer.alive:
            raise ValueError("the ppipe result is closed")
        succeed(function(self.handle, encode(path), *arguments))

    def names(self, path: str) -> list[str]:
        found = ctypes.POINTER(ctypes.c_char_p)()
        with self.lock:
            self.call(library.ppipe_result_list, path, ctypes.byref(found))
            return [decode(name) for name in itertools.takewhile(bool, (found[k] for k in itertools.count()))]

    def describe(self, path: str) -> tuple[int, tuple[int, ...]]:
        kind, rank, shape = ctypes.c_int(), ctypes.c_int(), (ctypes.c_int64 * MAX_RANK)()
        with self.lock:
            self.call(library.ppipe_result_describe, path, ctypes.byref(kind), ctypes.byref(rank), shape)
        return kind.value, tuple(shape[: rank.value])

    def scale(self, path: str, axis: int) -> tuple[str, bool]:
        """The name of an axis, and whether the dataset of that name has its coordinate."""
        scale, has_values = ctypes.c_char_p(), ctypes.c_bool()
        with self.lock:
            self.call(library.ppipe_result_scale, path, axis, ctypes.byref(scale), ctypes.byref(has_values))
            return decode(scale.value).rpartition("/")[2] if scale.value else f"dim_{axis}", has_values.value

    def read_into(self, path: str, out: NDArray[Any], start: list[int] | None = None) -> None:
        box = (integers(start), integers(out.shape)) if start else (None, None)
        with self.lock:
            self.call(
                library.ppipe_result_read, path, *box, TYPES.index(out.dtype), out.ctypes.data, out.nbytes
            )

    def value(self, path: str) -> Any:
        """All of it, in Python's own types. A group gives a dict."""
        kind, shape = self.describe(path)
        if kind == GROUP:
            return {name: self.value(f"{path}/{name}") for name in self.names(path) if name[0] != "@"}
        if kind != TEXT:
            self.read_into(path, out := np.empty(shape, TYPES[kind]))
            return out.tolist()
        texts = (ctypes.c_char_p * math.prod(shape))()
        with self.lock:
            self.call(library.ppipe_result_read, path, None, None, TEXT, texts, ctypes.sizeof(texts))
            return np.array([decode(text or b"") for text in texts], "O").reshape(shape).tolist()

    def attributes(self, path: str) -> dict[str, Any]:
        return {name[1:]: self.value(path + name) for name in self.names(path) if name[0] == "@"}


class Dataset:
    """An unread array of a result. A subscript of whole numbers and slices reads that part."""

    def __init__(self, file: File, path: str, kind: int, shape: tuple[int, ...]) -> None:
        self._file, self._path = file, path
        self.dtype: np.dtype[Any] = TYPES[kind]
        self.shape, self.ndim, self.size = shape, len(shape), math.prod(shape)

    @cached_property
    def attrs(self) -> dict[str, Any]:
        """Such as `units`, `calendar` and `_FillValue`."""
        found = self._file.attributes(self._path)
        if "_FillValue" in found:
            found["_FillValue"] = np.array(found["_FillValue"], self.dtype).flat[0]
        return found

    @cached_property
    def _scales(self) -> list[tuple[str, bool]]:
        return [self._file.scale(self._path, axis) for axis in range(self.ndim)]

    @property
    def dims(self) -> tuple[str, ...]:
        """The names of its axes."""
        return tuple(name for name, _ in self._scales)

    def __repr__(self) -> str:
        return f"<ppipe.Dataset {self._path}: {self.dtype} {self.shape}>"

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[...], dtype)

    def __getitem__(self, key: Any) -> Any:
        items = list(key) if isinstance(key, tuple) else [key]
        rest = next((k for k, item in enumerate(items) if item is ...), len(items))
        items[rest : rest + 1] = [slice(None)] * (self.ndim - len(items) + (rest < len(items)))
        if len(items) != self.ndim:
            raise IndexError(f"too many indices for shape {self.shape}")
        ranges, after = [], list[int | slice]()
        for item, length in zip(items, self.shape, strict=True):
            if isinstance(item, slice):
                taken = range(length)[item]
                ascending = slice(None, None, 1 if taken.step > 0 else -1)
                after.append(ascending)
                ranges.append(taken[ascending])
            elif isinstance(item, bool) or not isinstance(item, int | np.integer):
                raise TypeError(
                    "a ppipe.Dataset takes whole numbers, slices and ...; index the array it gives"
                )
            elif not -length <= item < length:
                raise IndexError(f"index {item} is out of range for an axis of length {length}")
            else:
                after.append(0)
                ranges.append(range(place := operator.index(item) % length, place + 1))
        out = np.empty([len(each) for each in ranges], self.dtype)
        if out.size:
            self._read(ranges, out)
        return out[tuple(after)]

    def _read(self, ranges: list[range], out: NDArray[Any]) -> None:
        """The ranges ascend, and none is empty."""
        spans = tuple(each[-1] + 1 - each[0] for each in ranges)
        if math.prod(spans) * out.itemsize > PIECE_BYTES:
            axis = next(axis for axis, each in enumerate(ranges) if len(each) > 1)
            for half in slice(len(ranges[axis]) // 2), slice(len(ranges[axis]) // 2, None):
                part = [*ranges[:axis], ranges[axis][half], *ranges[axis + 1 :]]
                self._read(part, out[(slice(None),) * axis + (half,)])
            return
        box = out if spans == out.shape else np.empty(spans, self.dtype)
        self._file.read_into(self._path, box, None if spans == self.shape else [each[0] for each in ranges])
        if box is not out:
            out[...] = box[tuple(slice(None, None, each.step) for each in ranges)]
