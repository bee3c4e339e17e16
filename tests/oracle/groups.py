"""Which entry of a reduction's result each element belongs to: by lane, and by key or block."""

import math
from dataclasses import dataclass, field

import numpy as np

from oracle.bins import edges_of, slots_of
from oracle.expressions import Array, evaluate


@dataclass
class Layout:
    shape: tuple  # of the result, without the op's own axes
    cells: np.ndarray  # each element's flat position in the result, or -1
    keys: dict = field(default_factory=dict)  # the datasets that label the groups

    def members(self, used):
        """For each cell, the flat indices of its used elements, ascending."""
        found = [[] for _ in range(math.prod(self.shape))]
        for at, cell in enumerate(np.where(used, self.cells, -1).ravel().tolist()):
            if cell >= 0:
                found[cell].append(at)
        return found


def flat(places, shape):
    """`places` has an (array of positions, length) for each axis of the result."""
    cells, is_placed = np.zeros(shape, "i8"), np.ones(shape, bool)
    for positions, length in places:
        cells, is_placed = cells * length + positions, is_placed & (positions >= 0)
    return Layout(tuple(length for _, length in places), np.where(is_placed, cells, -1))


def own_places(shape):
    return list(zip(np.indices(shape, sparse=True), shape, strict=True))


def blocked(shape, lengths):
    """`lengths` maps axes to the lengths of their blocks."""
    return flat(
        [
            (at // lengths.get(a, 1), -(-n // lengths.get(a, 1)))
            for a, (at, n) in enumerate(own_places(shape))
        ],
        shape,
    )


def groups_of(key, names):
    """Each element's group, as the key has them; how many groups there are; the dataset's name and values."""
    options = key if isinstance(key, dict) else {"value": key}
    key = evaluate(options["value"], names)
    present, groups = key.data[~key.missing], np.full(key.data.shape, -1)
    if options.keys() & {"bins", "range", "spacing", "edges"}:
        edges = edges_of(options, present.tolist(), names)
        slots = np.array(slots_of(edges, present.tolist()), "i8")
        groups[~key.missing] = np.where(slots < len(edges), slots - 1, -1)
        return Array(groups, key.missing, key.reduced), len(edges) - 1, "key_edges", edges
    distinct, groups[~key.missing] = np.unique(present + present.dtype.type(0), return_inverse=True)
    return Array(groups, key.missing, key.reduced), len(distinct), "keys", distinct


def grouped(shape, axes, keys, names):
    """With no keys, these are the plain lanes."""
    places, labels = [], {}
    for k, key in enumerate(keys):
        groups, count, name, values = groups_of(key, names)
        places.append((groups.along(axes, shape).data, count))
        labels[f"{name}_{k}" if keys[1:] else name] = Array.of(values)
    kept, first = [place for a, place in enumerate(own_places(shape)) if a not in axes], min(axes, default=0)
    layout = flat(kept[:first] + places + kept[first:], shape)
    layout.keys = labels
    return layout
