"""Find the few pictures that each one could be a copy of, without comparing every pair.

A picture is described by the 64 lowest frequencies of its middle. A copy's middle is some other
part of the original, so each picture is looked up under a few dozen views: crops, shifts and
rotations. Mirroring only changes signs, so descriptors are turned to one standard orientation.
"""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import product

import numpy as np

from densenet_keras.data.near_copies.detail import (
    Thumbnails,
    centres,
    coarse_detail,
    unit_length,
)
from densenet_keras.prefetching import prefetched

_FREQUENCIES = 8
_MIDDLE = 0.75
_CANDIDATES = 4
_LEAST_SIMILARITY = 0.65
# Where the standard orientation is a close call, a copy may get one of the runners-up.
_ORIENTATIONS_INDEXED = 3
# A large index is divided into cells of about this size, and a query searches the nearest one.
_CELL = 6000
_CELLS_PER_ENTRY = 4
_PICTURES_AT_ONCE = 256
_QUERIES_PER_CELL = 32
_PRODUCTS_AT_ONCE = 2**20


def _view(scale: float = 1, down: float = 0, across: float = 0, degrees: float = 0) -> list:
    cos, sin = scale * np.cos(np.radians(degrees)), scale * np.sin(np.radians(degrees))
    return [[cos, -sin, down], [sin, cos, across], [0, 0, 1]]


# Each maps a copy's (y, x, 1) to the original's, where a picture runs from -1 to 1.
VIEWS = np.array(
    [
        *(_view(s, *at) for s in (1, 0.88, 0.77) for at in product((0, -0.11, 0.11), repeat=2)),
        *(_view(0.77, *at) for at in product((0, -0.22, 0.22), repeat=2) if any(at)),
        *(_view(s, degrees=d) for s in (1, 0.85) for d in (-18, -9, 9, 18)),
    ],
    np.float32,
)
# For a search in one direction only, where the picture that is looked up may be the cropped one.
_WIDER_VIEWS = np.linalg.inv(VIEWS[np.linalg.det(VIEWS) < 0.9])
_ALL_VIEWS = np.concatenate([VIEWS, _WIDER_VIEWS])
PLAIN_VIEW, NARROWER_VIEWS, ALL_VIEWS = 1, len(VIEWS), len(_ALL_VIEWS)


@cache
def _waves(views: int) -> np.ndarray:
    """The cosine waves of each view, as weights on the pixels: `[1024, views * 64]`."""
    grid = np.stack([*np.meshgrid(centres(32), centres(32), indexing="ij"), np.ones((32, 32))])
    places = (np.linalg.inv(_ALL_VIEWS[:views]) @ grid.reshape(3, -1))[:, :2, :, None] / _MIDDLE
    inside = np.clip((1.1 - abs(places)) / 0.2, 0, 1)
    waves = inside * np.cos(np.pi / 2 * (places + 1) * np.arange(_FREQUENCIES))
    weights = np.einsum("vpi,vpj->pvij", waves[:, 0], waves[:, 1])
    weights /= np.linalg.norm(weights, axis=0)
    return weights.reshape(len(weights), -1).astype(np.float32)


def describe(coarse: np.ndarray, views: int = PLAIN_VIEW) -> np.ndarray:
    """Unit vectors `[n, views, 64]`. The first view is the picture as it is."""
    flat = coarse.reshape(len(coarse), -1)
    return unit_length((flat @ _waves(views)).reshape(len(flat), views, -1))


def _turns() -> tuple[np.ndarray, np.ndarray]:
    """How each of `detail.oriented`'s turns reorders a descriptor, and which signs it changes."""
    down, across = np.indices((_FREQUENCIES, _FREQUENCIES))
    order = down * _FREQUENCIES + across
    signs = [a**down * b**across for a in (1, -1) for b in (1, -1)]
    orders, signs = [order] * 4 + [order.T] * 4, signs + [sign.T for sign in signs]
    return np.reshape(orders, (8, -1)), np.reshape(signs, (8, -1)).astype(np.float32)


_ORDERS, _SIGNS = _turns()


def turned(descriptors: np.ndarray) -> np.ndarray:
    """`[n, 64]` in all eight orientations: `[n, 8, 64]`."""
    return descriptors[:, _ORDERS] * _SIGNS


def _standard(descriptors: np.ndarray, count: int) -> np.ndarray:
    """The orientations in which the slope points most nearly one fixed way: `[n * count, 64]`."""
    slopes = [1, _FREQUENCIES]
    direction = np.array([np.cos(np.pi / 8), np.sin(np.pi / 8)], np.float32)
    fit = (descriptors[:, _ORDERS[:, slopes]] * _SIGNS[:, slopes]) @ direction
    best = np.argsort(-fit, axis=1)[:, :count].ravel()
    repeated = np.repeat(descriptors, count, axis=0)
    return np.take_along_axis(repeated, _ORDERS[best], axis=1) * _SIGNS[best]


def blocks(rows: np.ndarray, size: int = _PICTURES_AT_ONCE) -> Iterator[np.ndarray]:
    return (rows[start : start + size] for start in range(0, len(rows), size))


def _descriptors(thumbnails: Thumbnails, rows: np.ndarray, views: int, turns: int) -> np.ndarray:
    """`[rows * views * turns, 64]`, made from a few thumbnails at a time."""
    described = (describe(coarse_detail(thumbnails(part)), views) for part in blocks(rows))
    return np.concatenate([_standard(d.reshape(-1, _FREQUENCIES**2), turns) for d in described])


class Index:
    """Pictures to be found again, by their rows in rising order. No row is offered for itself."""

    def __init__(self, thumbnails: Thumbnails, rows: np.ndarray) -> None:
        self._entries = _descriptors(thumbnails, rows, PLAIN_VIEW, _ORIENTATIONS_INDEXED)
        self._rows = np.repeat(rows, _ORIENTATIONS_INDEXED)
        count = len(self._entries)
        cells = count * _CELLS_PER_ENTRY // _CELL if count > 2 * _CELL else 1
        self._centres = self._entries[np.random.default_rng(0).choice(count, cells, replace=False)]
        homes = self._nearest_cells(self._entries, min(cells, _CELLS_PER_ENTRY))
        self._cells = {cell: at // homes.shape[1] for cell, at in _positions(homes.ravel())}

    def candidates(
        self, thumbnails: Thumbnails, rows: np.ndarray, views: int, advance: Callable[[int], None]
    ) -> np.ndarray:
        """Pairs `[n, 2]` of one of these rows and an indexed row that could be its copy."""

        def search(part: np.ndarray) -> np.ndarray:
            asking = np.repeat(part, views)
            found, similarity = self._nearest(_descriptors(thumbnails, part, views, 1), asking)
            order = np.lexsort((-similarity, asking))
            hits = np.stack([asking, found], axis=1)[order[similarity[order] > _LEAST_SIMILARITY]]
            # Several views may find one partner. Each row keeps its best few different ones.
            hits = hits[np.sort(np.unique(hits[:, 0] << 32 | hits[:, 1], return_index=True)[1])]
            rank = np.arange(len(hits)) - np.searchsorted(hits[:, 0], hits[:, 0])
            advance(len(part))
            return hits[rank < _CANDIDATES]

        at_once = _QUERIES_PER_CELL * max(len(self._centres), 256) // views
        return np.concatenate(list(prefetched(search, blocks(rows, at_once))))

    def _nearest(self, queries: np.ndarray, asking: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found, similarity = np.zeros(len(queries), np.int64), np.zeros(len(queries), np.float32)
        for cell, its_queries in _positions(self._nearest_cells(queries, 1)[:, 0]):
            if cell not in self._cells:
                continue
            members = self._cells[cell][: 4 * _CELL]  # Only look-alikes crowd a cell so.
            entries, rows = self._entries[members].T, self._rows[members]
            for part in blocks(its_queries, _PRODUCTS_AT_ONCE // len(rows)):
                products = queries[part] @ entries
                # A picture would find its own entries, which lie side by side.
                first = np.searchsorted(rows, asking[part])
                for offset in range(_ORIENTATIONS_INDEXED):
                    at = np.minimum(first + offset, len(rows) - 1)
                    is_own = rows[at] == asking[part]
                    products[is_own, at[is_own]] = -1
                best = products.argmax(axis=1)
                found[part], similarity[part] = rows[best], products[np.arange(len(part)), best]
        return found, similarity

    def _nearest_cells(self, descriptors: np.ndarray, count: int) -> np.ndarray:
        cells = []
        for part in blocks(descriptors, _PRODUCTS_AT_ONCE // len(self._centres)):
            products, best = part @ self._centres.T, []
            for _ in range(count):
                best.append(products.argmax(axis=1))
                products[np.arange(len(part)), best[-1]] = -np.inf
            cells.append(np.stack(best, axis=1))
        return np.concatenate(cells)


def _positions(values: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """Each value, and where it occurs, in rising order."""
    order = np.argsort(values, kind="stable")
    distinct, starts = np.unique(values[order], return_index=True)
    return zip(distinct.tolist(), np.split(order, starts[1:]), strict=True)
