"""Turns what NumPy, xarray and pandas hold into a job's inputs. Neither of the last two is imported here."""

import ctypes
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._library import ERROR_INPUT, TYPES, Error, encode, integers, library, succeed

EPOCH = "seconds since 1970-01-01"
PACKING = {"_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned"}


@dataclass
class Array:
    values: NDArray[Any]  # of one of TYPES
    mask: NDArray[np.bool_] | None = None
    units: str = ""
    calendar: str = ""
    axes: dict[int, tuple[str, "Array | None"]] = field(default_factory=dict)  # names and coordinates


def is_from(module: str, kind: str, thing: object) -> bool:
    return module in sys.modules and isinstance(thing, getattr(sys.modules[module], kind))


def times(
    microseconds: NDArray[np.int64], missing: NDArray[np.bool_], units: str, calendar: str = ""
) -> Array:
    """Always in seconds, so that any two can meet in an expression. Integers, if they are whole."""
    values = microseconds / 10**6 if (microseconds[~missing] % 10**6).any() else microseconds // 10**6
    return Array(np.asarray(values), missing if missing.any() else None, units, calendar)


def holds_mask(thing: Any) -> bool:
    return any(map(holds_mask, thing)) if isinstance(thing, list | tuple) else np.ma.isMaskedArray(thing)


def as_array(thing: Any) -> Any:
    """Keeps the masks of a list's items, and that which a netCDF4.Variable gives when it is read."""
    if isinstance(thing, list | tuple) and holds_mask(thing):
        return np.ma.stack([as_array(item) for item in thing])
    return np.asanyarray(thing)


def numbers(thing: Any) -> Array | None:
    """None if it holds neither numbers nor times. Copies only the types that ppipe lacks."""
    if is_from("pandas", "Series", thing) or is_from("pandas", "Index", thing):
        if hasattr(thing.dtype, "numpy_dtype") and thing.dtype.kind in "biuf":  # it has a mask of its own
            thing = np.ma.array(thing.to_numpy(thing.dtype.numpy_dtype, na_value=0), mask=thing.isna())
        elif getattr(thing.dtype, "tz", None):
            thing = thing.array.tz_convert(None)
    thing = as_array(thing)
    values = np.asarray(thing)
    mask = thing.mask if np.ma.isMaskedArray(thing) and thing.mask is not np.ma.nomask else None
    mask = None if mask is None else np.asarray(mask)
    kind, size = values.dtype.kind, values.dtype.itemsize
    if kind in "mM":
        missing = np.asarray(np.isnat(values) | (False if mask is None else mask))
        meaning = (EPOCH, "proleptic_gregorian") if kind == "M" else ("seconds",)
        return times(values.astype(f"{kind}8[us]").view(np.int64), missing, *meaning)
    if kind == "O" and values.size and is_from("cftime", "datetime", values.flat[0]):
        calendar = values.flat[0].calendar
        counts = sys.modules["cftime"].date2num(values, "microseconds since 1970-01-01", calendar)
        return times(np.asarray(counts, np.int64), np.zeros(values.shape, bool), EPOCH, calendar)
    if kind == "b":
        return Array(values.view(np.uint8), mask)
    if kind in "iuf" and size <= 8:
        return Array(values.astype(f"{kind}{max(size, 4) if kind == 'f' else size}", copy=False), mask)
    return None


def labelled(variable: Any) -> Array | None:
    """Of an xarray.DataArray."""
    array = numbers(variable.values)
    if array is None or array.units:
        return array
    attributes = variable.attrs
    return replace(
        array, units=str(attributes.get("units", "")), calendar=str(attributes.get("calendar", ""))
    )


def described(thing: Any) -> Array | None:
    """With the names and coordinates of its axes."""
    if is_from("xarray", "DataArray", thing):
        if PACKING & thing.attrs.keys():  # it was opened without decoding
            thing = sys.modules["xarray"].decode_cf(thing.to_dataset(name="_"), decode_times=False)["_"]
        array = labelled(thing)
        axes = [(str(name), labelled(thing[name]) if name in thing.coords else None) for name in thing.dims]
    elif is_from("pandas", "Series", thing):
        array, index = numbers(thing), thing.index
        name = index.name or ("time" if index.dtype.kind == "M" else None)
        axes = [] if name is None else [(str(name), numbers(index))]
    else:
        return numbers(thing)
    return array and replace(array, axes=dict(enumerate(axes)))


def members(thing: Any) -> Mapping[Any, Any] | list[tuple[Any, Any]] | None:
    """None unless it is a table."""
    if is_from("pandas", "DataFrame", thing):
        return [(name, column) for name, column in thing.items() if column.dtype.kind in "biufmM"]
    if isinstance(thing, np.ndarray) and thing.dtype.names:
        return {name: thing[name] for name in thing.dtype.names}
    return thing if isinstance(thing, Mapping) else None  # as an xarray.Dataset is


def flatten(name: str, thing: Any) -> Iterator[tuple[str, Array]]:
    """A table gives those of its members that hold numbers."""
    table = members(thing)
    if table is None:
        if array := described(thing):
            yield name, array
        return
    for key, member in table.items() if isinstance(table, Mapping) else table:
        yield from flatten(f"{name}.{str(key).replace('/', '_') or '_'}", member)


def add_array(job: int, name: str, array: Array) -> None:
    values, handle = array.values, ctypes.c_void_p()
    layout = values.ndim, integers(values.shape), integers(values.strides), values.ctypes.data
    succeed(
        library.ppipe_job_add_array(
            job, encode(name), TYPES.index(values.dtype), *layout, ctypes.byref(handle)
        )
    )
    if array.mask is not None:
        library.ppipe_array_set_mask(handle, integers(array.mask.strides), array.mask.ctypes.data)
    library.ppipe_array_set_units(handle, encode(array.units), encode(array.calendar) or None)
    for axis, (axis_name, scale) in array.axes.items():
        succeed(library.ppipe_array_name_axis(handle, axis, encode(axis_name)))
        if scale:
            # A coordinate is dense, and has no mask.
            dense = scale.values if scale.mask is None else np.where(scale.mask, np.nan, scale.values)
            scale.values, scale.mask = np.ascontiguousarray(dense), None
            elements = TYPES.index(scale.values.dtype), scale.values.ctypes.data
            meaning = encode(scale.units), encode(scale.calendar) or None
            succeed(library.ppipe_array_set_coordinate(handle, axis, *elements, *meaning))


def add_inputs(job: int, arrays: Mapping[str, Any]) -> list[Array]:
    """Gives what must stay alive while the job runs."""
    added = []
    for name, thing in arrays.items():
        found = list(flatten(str(name), thing))
        if not found:
            held = "no numeric column" if members(thing) is not None else np.asarray(thing).dtype
            raise Error(f"the array {name} holds {held}; ppipe takes integers, floats and times", ERROR_INPUT)
        for full_name, array in found:
            add_array(job, full_name, array)
            added.append(array)
    return added
