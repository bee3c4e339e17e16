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


def to_dataset(
    datasets: Mapping[str, Dataset], attributes: Mapping[str, Any], options: Mapping[str, Any]
) -> xarray.Dataset:
    raw = xarray.Dataset(
        {name: variable_of(dataset) for name, dataset in datasets.items()},
        attrs={key: value for key, value in attributes.items() if key not in FOR_VIEWERS},
    )
    return xarray.decode_cf(raw, **options)
