"""Stages as a table, for a terminal or a notebook. Only the smallest datasets are read."""

from collections.abc import Iterable, Iterator
from html import escape
from typing import TYPE_CHECKING

import numpy as np

from ._file import Dataset

if TYPE_CHECKING:
    from ._result import Stage

HEADINGS = "stage", "op", "dataset", "type", "value"


def row_of(name: str, dataset: Dataset) -> tuple[str, str, str]:
    axes = ", ".join(f"{axis}: {length}" for axis, length in zip(dataset.dims, dataset.shape, strict=True))
    shown = (
        " ".join(np.array2string(np.asarray(dataset), precision=6).split()) if dataset.size <= 8 else "..."
    )
    value = f"{shown if dataset.ndim else dataset[()]!s} {dataset.attrs.get('units', '')}".strip()
    return name, f"{dataset.dtype} ({axes})" if axes else str(dataset.dtype), value


def rows(stages: Iterable["Stage"]) -> Iterator[tuple[str, ...]]:
    for stage in stages:
        own = [row_of(name, each) for name, each in stage.datasets.items() if each.dims != (name,)]
        for k, row in enumerate(own or [("", "", f"{stage.attrs['n_used']:,} used, nothing saved")]):
            yield (*(("", "") if k else (stage.name, stage.attrs["op"])), *row)


def as_text(stages: Iterable["Stage"]) -> str:
    table = list(rows(stages))
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in table)


def as_html(stages: Iterable["Stage"], caption: str = "") -> str:
    def line(tag: str, cells: Iterable[str]) -> str:
        return (
            "<tr>" + "".join(f'<{tag} style="text-align: left">{escape(c)}</{tag}>' for c in cells) + "</tr>"
        )

    body = "".join(line("td", row) for row in rows(stages))
    footer = f"<small>{escape(caption)}</small>" if caption else ""
    return f"<table><thead>{line('th', HEADINGS)}</thead><tbody>{body}</tbody></table>{footer}"
