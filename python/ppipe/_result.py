"""A job's result, and its stages."""

import ctypes
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _display
from ._file import Dataset, File
from ._library import TEXT, TYPES, Error, encode, library, succeed

if TYPE_CHECKING:
    import xarray
    from matplotlib.axes import Axes


class Stage(Mapping[str, Any]):
    """A stage's datasets, by name. Each is read when it is asked for, as a NumPy array or scalar."""

    __eq__, __hash__ = object.__eq__, object.__hash__  # a Mapping's would compare arrays

    def __init__(self, file: File, name: str) -> None:
        self._file, self._path, self.name = file, f"results/{name}", name

    @cached_property
    def attrs(self) -> dict[str, Any]:
        """Such as `op`, `n_elements`, `n_missing` and `n_used`."""
        return self._file.attributes(self._path)

    @cached_property
    def datasets(self) -> dict[str, Dataset]:
        """The same datasets unread, for reading in parts."""
        found = {}
        for name in self._file.names(self._path):
            if name[0] != "@" or name == "@value":  # a single value that was computed but not saved
                path = self._path + (name if name[0] == "@" else f"/{name}")
                kind, shape = self._file.describe(path)
                if kind < TEXT:
                    found[name.removeprefix("@")] = Dataset(self._file, path, kind, shape)
        for name, has_values in {scale for each in found.values() for scale in each._scales}:
            if has_values and name in found:
                found[name]._scales = [(name, True)]
            else:
                found.pop(name, None)
        return found

    def __getitem__(self, name: str) -> Any:
        # Listing the datasets takes longer than reading a small one. Only 1-D uint8 may be a bare axis.
        if "datasets" not in vars(self) and isinstance(name, str) and name.isidentifier():
            with suppress(Error):
                kind, shape = self._file.describe(path := f"{self._path}/{name}")
                if kind < TEXT and not (TYPES[kind] == "u1" and len(shape) == 1):
                    return Dataset(self._file, path, kind, shape)[()]
        if name not in self.datasets:
            raise KeyError(f"stage {self.name} has no {name!r}; it has: {', '.join(self) or 'nothing saved'}")
        return self.datasets[name][()]

    def __contains__(self, name: object) -> bool:
        return name in self.datasets

    def __iter__(self) -> Iterator[str]:
        return iter(self.datasets)

    def __len__(self) -> int:
        return len(self.datasets)

    def __repr__(self) -> str:
        return _display.as_text([self])

    def _repr_html_(self) -> str:
        return _display.as_html([self])

    def to_xarray(self, **options: Any) -> "xarray.Dataset":
        """With its coordinates and units. Large variables are read lazily. The options are those of
        xarray.decode_cf, such as decode_times=False."""
        from ._xarray import to_dataset

        return to_dataset(self.datasets, self.attrs, options)

    def plot(
        self, name: str | None = None, *, at: tuple[int, ...] = (), ax: "Axes | None" = None, **style: Any
    ) -> "Axes":
        """Draws the main dataset, or the named one, and gives the axes.

        at: positions on its leading axes. Those left beyond two take their first.
        style: for the matplotlib function that draws.
        """
        from ._plots import plot

        return plot(self, name, at, ax, style)


class Result(Mapping[str, Stage]):
    """The stages of a job, by name. It keeps its file open until it is closed or no longer used."""

    def __init__(self, file: File, path: Path | None) -> None:
        self._file = file
        self.path = path  # None if the job had no output
        self._stages = {name: Stage(file, name) for name in file.names("results") if name[0] != "@"}

    @cached_property
    def timings(self) -> dict[str, Any]:
        """What the file has under /timings."""
        return dict(self._file.value("timings"))

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """What the file has under /provenance."""
        return dict(self._file.value("provenance"))

    def __getitem__(self, name: str) -> Stage:
        if name not in self._stages:
            raise KeyError(f"there is no stage {name!r}; there are: {', '.join(self)}")
        return self._stages[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._stages)

    def __len__(self) -> int:
        return len(self._stages)

    def close(self) -> None:
        """Arrays that have been read stay valid."""
        self._file.close()

    def __enter__(self) -> "Result":
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    def _caption(self) -> str:
        where = f"{self.path}: " if self.path else ""
        return f"{where}{self._file.value('timings/wall'):.3g} s on {self._file.value('provenance/device')}"

    def __repr__(self) -> str:
        if not self._file.finalizer.alive:
            return "<ppipe.Result, closed>"
        return f"{_display.as_text(self.values())}\n{self._caption()}"

    def _repr_html_(self) -> str | None:
        return _display.as_html(self.values(), self._caption()) if self._file.finalizer.alive else None


def open(path: str | os.PathLike[str]) -> Result:
    """Opens a result file. Raises Error if it is none."""
    handle = ctypes.c_void_p()
    succeed(library.ppipe_result_open(encode(path), ctypes.byref(handle)))
    return Result(File(handle), Path(path).resolve())
