"""Draws a stage with matplotlib. A large dataset is sampled, so that little of it is held."""

import math
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from ._file import Dataset

if TYPE_CHECKING:
    from ._result import Stage

MOST_POINTS = {1: 200_000, 2: 1500}  # along each axis of a line, and of a map
Style = dict[str, Any]


def label(name: str, dataset: Dataset) -> str:
    text = f"{name} [{dataset.attrs['units']}]" if "units" in dataset.attrs else name
    return text.replace("$", r"\$")


def name_dates(axis: Axis, scale: Dataset | None) -> None:
    """Labels an axis of times with their dates, in any calendar, if cftime is installed."""
    if scale is None or axis.get_label().get_text() != label(scale.dims[0], scale) or not find_spec("cftime"):
        return
    import cftime

    date = partial(
        cftime.num2date, units=scale.attrs.get("units", ""), calendar=scale.attrs.get("calendar", "standard")
    )
    with suppress(ValueError, OverflowError):  # it is no time
        first, last = map(date, sorted(axis.get_view_interval()))
        length = 10 if (last - first).days > 8 else 19
        axis.set_major_locator(MaxNLocator(4))
        axis.set_major_formatter(lambda value, _: str(date(value))[:length].replace(" ", "\n"))
        axis.set_label_text(scale.dims[0])


def sample(dataset: Dataset, key: tuple[int | slice, ...]) -> NDArray[np.float64]:
    """With NaN for what is missing."""
    values = np.asarray(dataset[key])
    return np.where(values == dataset.attrs.get("_FillValue", np.nan), np.nan, values.astype(float))


def places(stage: "Stage", name: str, axis: int, taken: slice) -> tuple[NDArray[np.float64], str]:
    """Where the elements lie along an axis, and its label."""
    dataset = stage.datasets[name]
    along = stage.attrs["axes"][axis] if name == stage.attrs.get("signal") else dataset.dims[axis]
    scale = stage.datasets.get(along)
    if scale and scale.shape == (dataset.shape[axis],):
        values = sample(scale, (taken,))
        if np.isfinite(values).all() and ((np.diff(values) > 0).all() or (np.diff(values) < 0).all()):
            return values, label(along, scale)
    own = dataset.dims[axis]
    positions = np.arange(*taken.indices(dataset.shape[axis]), dtype=float)
    return positions, "index" if own.startswith("dim_") else f"index along {own}"


def bin_edges(stage: "Stage", name: str, axis: int) -> tuple[NDArray[np.float64], str, str] | None:
    """If the axis runs over a histogram's bins: their edges, a label, and the scale that suits them."""
    edges_name = stage.datasets[name].dims[axis].replace("centers", "edges")
    if stage.attrs["op"] != "histogram" or not edges_name.startswith("edges") or edges_name not in stage:
        return None
    edges = stage[edges_name]
    finite = edges[np.isfinite(edges)].tolist() or [0]
    reach = (finite[-1] - finite[0]) / 10 or 1  # of a bin without an end
    edges = np.nan_to_num(edges, neginf=finite[0] - reach, posinf=finite[-1] + reach)
    is_log = len(edges) > 2 and edges[0] > 0 and edges[-1] > 10 * edges[0]
    is_log = is_log and np.allclose(edges[1:] / edges[:-1], edges[1] / edges[0])
    title = label(edges_name.replace("edges", "input"), stage.datasets[edges_name])
    return edges, title, "log" if is_log else "linear"


def draw_numbers(ax: Axes, numbers: dict[str, Any], style: Style) -> None:
    heights = np.nan_to_num(np.array(list(numbers.values()), float), posinf=0, neginf=0)
    ax.margins(x=0.5 / len(numbers), y=0.1)
    ax.bar_label(ax.bar(list(numbers), heights, **style), [str(value) for value in numbers.values()])


def draw_front(ax: Axes, stage: "Stage", style: Style) -> None:
    """Its first two columns, coloured by rank, group or the third."""
    points = stage["points"]
    shades = {name: stage[name] for name in ("rank", "group") if name in stage}
    shades.update({"column 2": points[:, 2]} if points.shape[1] > 2 else {})
    shade = None if {"c", "color"} & style.keys() else next(iter(shades), None)
    dots = ax.scatter(
        points[:, 0], points[:, 1], **{"s": 12, **({"c": shades[shade]} if shade else {}), **style}
    )
    ax.set(xlabel="column 0", ylabel="column 1")
    if shade:
        ax.figure.colorbar(dots, ax=ax, label=shade)


def draw_array(ax: Axes, stage: "Stage", name: str, at: tuple[int, ...], style: Style) -> str:
    """Gives what the title should add."""
    dataset = stage.datasets[name]
    # A map of the first quantile says more than one of quantiles along a line.
    ends_in_ranks = stage.attrs["op"] == "top" or dataset.dims[-1:] == ("quantile",)
    last = (0,) if ends_in_ranks and dataset.ndim - len(at) > 2 else ()
    at += (0,) * (dataset.ndim - len(at) - len(last) - 2)
    axes = range(len(at), dataset.ndim - len(last))
    steps = [max(1, math.ceil(dataset.shape[axis] / MOST_POINTS[len(axes)])) for axis in axes]
    values = sample(dataset, (*at, *(slice(None, None, step) for step in steps), *last))
    sides = []
    for axis, step in zip(axes, steps, strict=True):
        bins = bin_edges(stage, name, axis)
        if bins:  # a sampled bin stands for those that were passed over
            sides.append((np.append(bins[0][:-1:step], bins[0][-1]), *bins[1:]))
        else:
            sides.append((*places(stage, name, axis, slice(None, None, step)), "linear"))
    if not sides:
        draw_numbers(ax, {label(name, dataset): dataset[at]}, style)
    elif len(sides) == 1:
        ax.set(xlabel=sides[0][1], xscale=sides[0][2], ylabel=label(name, dataset))
        if len(sides[0][0]) > len(values):
            ax.stairs(values, sides[0][0], **style)
        else:
            ax.plot(sides[0][0], values, **{"marker": "." if len(values) < 100 else "", **style})
    elif values.size:
        ax.set(ylabel=sides[0][1], yscale=sides[0][2], xlabel=sides[1][1], xscale=sides[1][2])
        y, x = (cell_edges(side[0], count) for side, count in zip(sides, values.shape, strict=True))
        mesh = ax.pcolormesh(x, y, values, **{"rasterized": True, **style})
        ax.figure.colorbar(mesh, ax=ax, label=label(name, dataset))
    for shown, axis in zip((ax.xaxis, ax.yaxis), reversed(axes), strict=False):
        name_dates(shown, stage.datasets.get(dataset.dims[axis]))
    positions = [*enumerate(at), *((-1, position) for position in last)]
    fixed = [f", {dataset.dims[axis]}[{position}]" for axis, position in positions]
    return "".join(fixed) + (", sampled" if max(steps, default=1) > 1 else "")


def cell_edges(points: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    """From the centres of `count` cells, unless the points are their edges already."""
    if len(points) > count:
        return points
    halves = np.diff(points) / 2 if count > 1 else np.array([0.5])
    return np.concatenate(
        [points[:1] - halves[0], points[:-1] + halves[: count - 1], points[-1:] + halves[-1]]
    )


def plot(stage: "Stage", name: str | None, at: tuple[int, ...], ax: Axes | None, style: Style) -> Axes:
    if name is not None and name not in stage:
        raise KeyError(f"stage {stage.name} has no {name!r}; it has: {', '.join(stage)}")
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    singles = [each for each in ("value", "count") if each in stage and not stage.datasets[each].ndim]
    name = name or next(iter(singles), None) or stage.attrs.get("signal") or next(iter(stage), None)
    remark = ""
    if name is None:
        draw_numbers(
            ax, {count: stage.attrs[count] for count in ("n_elements", "n_missing", "n_used")}, style
        )
    elif stage.attrs["op"] == "skyline" and name == "points" and stage.datasets[name].shape[1] > 1:
        draw_front(ax, stage, style)
    else:
        remark = draw_array(ax, stage, name, tuple(at), style)
    ax.set_title(f"{stage.name}: {stage.attrs['op']}{remark}")
    return ax
