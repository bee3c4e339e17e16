"""A stage as an xarray.Dataset, which xarray decodes as it would a netCDF file."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray
from xarray.backends import BackendArray
from xarray.core import indexing

from ._file import Dataset

EAGER_BYTES = 1 << 20
FOR_VIEWERS = {"NX_class", "signal", "axes", "value"}


class LazyArray(BackendArray):
    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.shape, self.dtype = dataset, dataset.shape, dataset.dtype

    def __deepcopy__(self, memo: object) -> "LazyArray":
        return self

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(
            key, self.shape, indexing.IndexingSupport.BASIC, lambda basic: np.asarray(self.dataset[basic])
        )


def variable_of(dataset: Dataset) -> xarray.Variable:
    is_small = dataset.size * dataset.dtype.itemsize <= EAGER_BYTES
    data = np.asarray(dataset) if is_small else indexing.LazilyIndexedArray(LazyArray(dataset))
    return xarray.Variable(dataset.dims, data, dataset.attrs)


def time_coder(variable: xarray.Variable) -> Any:
    """False for times that have no dates, such as months of a real calendar. Beside a missing time, xarray's
    nanoseconds would wrap around outside the years 1678 to 2262."""
    coder = xarray.coders.CFDatetimeCoder(time_unit="us" if "_FillValue" in variable.attrs else "ns")
    try:
        coder.decode(xarray.Variable((), 0, variable.attrs))
    except ValueError:
        return False
    return coder


def to_dataset(
    datasets: Mapping[str, Dataset], attributes: Mapping[str, Any], options: Mapping[str, Any]
) -> xarray.Dataset:
    raw = xarray.Dataset(
        {name: variable_of(dataset) for name, dataset in datasets.items()},
        attrs={key: value for key, value in attributes.items() if key not in FOR_VIEWERS},
    )
    if "decode_times" in options:
        return xarray.decode_cf(raw, **options)
    coders: Any = {name: time_coder(variable) for name, variable in raw.variables.items()}
    decoded = xarray.decode_cf(raw, decode_times=coders, **{"decode_timedelta": False, **options})
    # A fraction of a second comes back with the float's error, and ppipe's times are to the microsecond.
    return decoded.assign_coords(
        {
            name: axis.copy(data=axis.dt.round("us").values)
            for name, axis in decoded.coords.items()
            if axis.dtype.kind == "M" and raw[name].dtype.kind == "f"
        }
    )
