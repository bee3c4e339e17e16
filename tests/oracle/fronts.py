"""Pareto ranks, by comparing all pairs."""

import numpy as np


def ranks_of(columns, maximised, groups, fronts, keep_duplicates):
    """Each row's rank within its group; or `fronts`, if it is in none of that many."""
    places = [  # exact for every type
        np.unique(column, return_inverse=True)[1] * (-1 if flip else 1)
        for column, flip in zip(columns, maximised, strict=True)
    ]
    # In lexicographic order, so a row can dominate only later ones.
    distinct, first, copies = np.unique(
        np.stack([groups, *places], 1), axis=0, return_index=True, return_inverse=True
    )
    by_column, ranks = np.ascontiguousarray(distinct.T), np.zeros(len(distinct), "i8")
    for rest in np.split(np.arange(len(distinct)), np.flatnonzero(np.diff(by_column[0])) + 1):
        while len(rest):
            best, rest = rest[0], rest[1:]
            beaten = rest
            for column in by_column[2:]:
                beaten = beaten[column[beaten] >= column[best]]
            ranks[beaten] = np.maximum(ranks[beaten], ranks[best] + 1)
            rest = rest[ranks[rest] < fronts]
    copies = copies.ravel()
    return np.where(keep_duplicates | (first[copies] == np.arange(len(copies))), ranks[copies], fronts)
