"""Sets of rows that belong together, written as a number for each row."""

from collections import defaultdict
from collections.abc import Hashable, Iterable

import numpy as np


def numbered(values: Iterable[Hashable]) -> np.ndarray:
    """For each row, the first row that has its value. Rows with None stand alone."""
    first: dict[Hashable, int] = {}
    rows = (row if v is None else first.setdefault(v, row) for row, v in enumerate(values))
    return np.fromiter(rows, np.int64)


def connected(count: int, pairs: np.ndarray) -> np.ndarray:
    """For each row, the first row that the pairs `[n, 2]` join it to, directly or by others."""
    from scipy.sparse import coo_array, csgraph  # Slow to import, and `--help` must be quick.

    graph = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(count, count))
    return numbered(csgraph.connected_components(graph, directed=False)[1].tolist())


def pairs_in(sets: np.ndarray) -> np.ndarray:
    """Pairs that would connect these sets."""
    rows = np.flatnonzero(sets != np.arange(len(sets)))
    return np.stack([sets[rows], rows], axis=1)


def shared(sets: np.ndarray) -> list[list[int]]:
    """The rows of each set that has more than one."""
    members = defaultdict(list)
    for first, row in pairs_in(sets).tolist():
        members[first].append(row)
    return [[first, *others] for first, others in sorted(members.items())]


def spread(marked: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """Mark every row whose set has a marked row."""
    return np.isin(sets, sets[marked])
