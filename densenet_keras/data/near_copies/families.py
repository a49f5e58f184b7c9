"""Decide which pictures are copies, and which merely look alike.

No one threshold does that: two radiographs can differ less than a photo and its re-saved copy.
But copies come in small families, while look-alikes run together into a crowd, which fills a
class or spans several. So a picture's copies must be much nearer to it than its crowd is.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from densenet_keras.data import ties
from densenet_keras.data.examples import Example
from densenet_keras.data.near_copies.alignment import differences
from densenet_keras.data.near_copies.detail import Thumbnails
from densenet_keras.data.near_copies.search import ALL_VIEWS, NARROWER_VIEWS, PLAIN_VIEW, Index
from densenet_keras.progress import progress_bar

_MOST_DIFFERENCE = 0.2
_UNRELATED = 0.6
# The tighter a crowd, the more of its pairs come close by chance, so the smaller the share of its
# difference that a copy may have. The share falls from a third to this.
_LEAST_SHARE = 1 / 8
# A few pictures may be copies although they fill a tiny class, or although some are mislabelled.
_FEW_OF_ONE_CLASS = 4
_FEW_OF_SEVERAL_CLASSES = 8
_AGREEMENT = 0.9
_LOOK_ALIKE = 0.3
# Roboflow names each copy of NAME.jpg as NAME_jpg.rf.HASH.jpg.
_ROBOFLOW_NAME = re.compile(r"([^/\\]+)\.rf\.[0-9a-f]{6,}\.\w+$")


class Families(NamedTuple):
    """By row: the first row of its family, and the difference at which it joins a crowd."""

    first: np.ndarray
    crowding: np.ndarray

    @property
    def look_alikes(self) -> np.ndarray:
        return self.crowding < _LOOK_ALIKE

    def are_copies(self, rows: np.ndarray, difference: np.ndarray) -> np.ndarray:
        """Whether pictures that differ so much from these rows are their copies."""
        crowding = self.crowding[rows]
        share = np.maximum(_MOST_DIFFERENCE * crowding / _UNRELATED**2, _LEAST_SHARE)
        return difference < share * crowding


def find_families(
    examples: Sequence[Example],
    thumbnails: Thumbnails,
    identical: np.ndarray,
    compared: np.ndarray,
    multi_label: bool,
) -> Families:
    """`identical` gives each row the first one with the same pixels, which stands for it."""
    count = len(examples)
    rows = np.flatnonzero(compared & (identical == np.arange(count)))
    labels = ties.numbered(tuple(sorted(example.labels)) for example in examples)
    classes = np.zeros(count, np.int64) if multi_label else labels
    with _own_threads():
        pairs, difference = _compare(thumbnails, rows, classes)
    sizes = np.bincount(classes[rows], minlength=count)[classes]
    alone = Families(identical, _crowding(pairs, difference, labels.tolist(), sizes)[identical])

    copies = pairs[alone.are_copies(pairs, difference[:, None]).all(axis=1)]
    links = [copies, ties.pairs_in(identical), _named_as_copies(examples, compared, sizes)]
    return alone._replace(first=ties.connected(count, np.concatenate(links)))


def _own_threads() -> threadpool_limits:
    """The work is already shared among the cores. BLAS's threads would double its cost."""
    return threadpool_limits(1, user_api="blas")


def _compare(
    thumbnails: Thumbnails, rows: np.ndarray, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The pairs that are at all alike, and how much they differ.

    Only a copy with the same label can flatter a score, so the thorough search keeps within each
    class. A quick one across them finds look-alikes and mislabelled copies.
    """
    searches = [
        (rows[at], NARROWER_VIEWS) for at in ties.shared(ties.numbered(classes[rows].tolist()))
    ]
    if len(set(classes[rows].tolist())) > 1:
        searches.append((rows, PLAIN_VIEW))
    found = [np.zeros((0, 2), np.int64)]
    with progress_bar("Looking for copies", sum(len(part) for part, _ in searches)) as advance:
        for part, views in searches:
            found.append(Index(thumbnails, part).candidates(thumbnails, part, views, advance))
    pairs = np.unique(np.sort(np.concatenate(found), axis=1), axis=0)
    difference = differences(thumbnails, thumbnails, pairs)
    return pairs[difference < _UNRELATED], difference[difference < _UNRELATED]


def _crowding(
    pairs: np.ndarray, difference: np.ndarray, labels: list[int], class_sizes: np.ndarray
) -> np.ndarray:
    """Join the pairs, nearest first, and note when each row's set becomes a crowd."""
    crowding = np.full(len(labels), _UNRELATED, np.float32)
    # Each row's set, as its rows and their labels. The rows of a crowd have None.
    sets: dict[int, tuple[list[int], Counter] | None] = {
        row: ([row], Counter([labels[row]])) for row in np.unique(pairs).tolist()
    }
    for at in np.argsort(difference, kind="stable"):
        ends = [sets[row] for row in pairs[at].tolist()]
        if ends[0] is ends[1]:
            continue
        *smaller, joined = sorted(filter(None, ends), key=lambda one: len(one[0]))
        rows, counts = joined
        for more_rows, more_counts in smaller:
            rows += more_rows
            counts.update(more_counts)
            sets.update(dict.fromkeys(more_rows, joined))
        if None in ends or _is_crowd(len(rows), max(counts.values()), class_sizes[rows[0]]):
            crowding[rows] = difference[at]
            sets.update(dict.fromkeys(rows))
    return crowding


def _is_crowd(size: int, agreeing: int, class_size: int) -> bool:
    if agreeing < _AGREEMENT * size:
        return size > _FEW_OF_SEVERAL_CLASSES
    return size > max(_FEW_OF_ONE_CLASS, class_size / 2)


def _named_as_copies(
    examples: Sequence[Example], compared: np.ndarray, class_sizes: np.ndarray
) -> np.ndarray:
    """Names tell of changes too heavy to find, unless all the originals had one name."""
    sets = ties.numbered(
        (name, frozenset(example.labels))
        if is_compared and (name := original_name(example))
        else None
        for example, is_compared in zip(examples, compared, strict=True)
    )
    plausible = np.bincount(sets)[sets] <= np.maximum(_FEW_OF_ONE_CLASS, class_sizes / 2)
    pairs = ties.pairs_in(sets)
    return pairs[plausible[pairs[:, 0]]]


def original_name(example: Example) -> str | None:
    match = _ROBOFLOW_NAME.search(example.name)
    return match and match[1]


def find_originals(
    families: Families, known: Thumbnails, rows: np.ndarray, others: Thumbnails, count: int
) -> np.ndarray:
    """For each of `count` other pictures, the one of `rows` that it is a near copy of, or -1."""
    offset = len(families.first)  # The index takes equal numbers for the same picture.
    asking = np.arange(count) + offset
    with _own_threads():
        with progress_bar("Looking for copies", count) as advance:
            index = Index(known, rows)
            pairs = index.candidates(lambda at: others(at - offset), asking, ALL_VIEWS, advance)
        pairs[:, 0] -= offset
        pairs = pairs[families.are_copies(pairs[:, 1], differences(others, known, pairs))]
    originals = np.full(count, -1)
    originals[pairs[:, 0]] = pairs[:, 1]
    return originals
