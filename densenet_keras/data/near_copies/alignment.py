"""Lay one picture over another, and measure how much of their detail differs."""

import numpy as np

from densenet_keras.data.near_copies.detail import (
    Thumbnails,
    centres,
    coarse_detail,
    fine_detail,
    oriented,
    unit_length,
)
from densenet_keras.data.near_copies.search import NARROWER_VIEWS, VIEWS, blocks, describe, turned
from densenet_keras.prefetching import prefetched
from densenet_keras.progress import progress_bar

# The edges are left out: cropping loses them, and rotation fills the corners with black.
_COMPARED = 0.8
_PAIRS_AT_ONCE = 32
_COARSE_STEPS = 4
_FINE_STEPS = 1
_MOST_COARSE_DIFFERENCE = 0.25


def differences(firsts: Thumbnails, seconds: Thumbnails, pairs: np.ndarray) -> np.ndarray:
    """For each pair of rows, 0 if one is a copy of the other, and about 1 if they are unrelated."""

    def compare(part: np.ndarray) -> np.ndarray:
        return _differences(firsts(part[:, 0]), seconds(part[:, 1]))

    found = [np.zeros(0, np.float32)]
    with progress_bar("Comparing likely copies", len(pairs)) as advance:
        for part in prefetched(compare, blocks(pairs, _PAIRS_AT_ONCE)):
            found.append(part)
            advance(len(part))
    return np.concatenate(found)


def _differences(firsts: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    count, pictures = len(firsts), np.concatenate([firsts, seconds])
    coarse = coarse_detail(pictures)
    # Either picture may be the cropped one, so each is tried as the original.
    views = describe(coarse, NARROWER_VIEWS)
    fits = views @ np.roll(turned(views[:, 0]), count, axis=0).swapaxes(1, 2)
    best = fits.reshape(2, count, -1).swapaxes(0, 1).reshape(count, -1).argmax(axis=1)
    side, view, turn = np.unravel_index(best, (2, NARROWER_VIEWS, 8))
    original, copy = np.arange(count) + side * count, np.arange(count) + (1 - side) * count

    copies = _oriented(coarse[copy], turn)
    warps, difference = _align(coarse[original], copies, VIEWS[view], _COARSE_STEPS)
    result = np.ones(count, np.float32)
    if (near := difference < _MOST_COARSE_DIFFERENCE).any():
        copies = fine_detail(_oriented(pictures[copy[near]], turn[near]))
        originals = fine_detail(pictures[original[near]])
        result[near] = _align(originals, copies, warps[near], _FINE_STEPS)[1]
    return result


def _oriented(pictures: np.ndarray, turns: np.ndarray) -> np.ndarray:
    return np.stack([oriented(*one) for one in zip(pictures, turns, strict=True)])


def _align(
    originals: np.ndarray, copies: np.ndarray, warps: np.ndarray, steps: int
) -> tuple[np.ndarray, np.ndarray]:
    """Refine affine warps, and give 1 less the correlation that they reach.

    This is the inverse compositional form of Lucas and Kanade's method.
    """
    count, size = len(copies), copies.shape[-1]
    margin = round(size * (1 - _COMPARED) / 2)
    middle, before, after = (slice(margin + by, size - margin + by) for by in (0, -1, 1))
    y, x = np.meshgrid(centres(size)[middle], centres(size)[middle], indexing="ij")
    grid = np.stack([y, x, np.ones_like(y)]).reshape(3, -1)
    target = copies[:, middle, middle].reshape(count, -1)
    length = np.maximum(np.linalg.norm(target, axis=1, keepdims=True), 1)
    down = copies[:, after, middle] - copies[:, before, middle]
    across = copies[:, middle, after] - copies[:, middle, before]
    slopes = np.stack([down, across], axis=1).reshape(count, 2, 1, -1)
    jacobian = (slopes * grid).reshape(count, 6, -1) * (size / 4 / length[..., None])
    inverse = np.linalg.inv(jacobian @ jacobian.swapaxes(1, 2) + np.eye(6, dtype=np.float32))
    target = target / length

    for step in range(steps + 1):
        laid = unit_length(_sample(originals, warps[:, :2] @ grid))
        correlation = np.einsum("np,np->n", laid, target)
        if step < steps:
            error = laid / np.maximum(correlation, 0.5)[:, None] - target
            change = np.tile(np.eye(3, dtype=np.float32), (count, 1, 1))
            change[:, :2] -= (inverse @ (jacobian @ error[..., None])).reshape(count, 2, 3)
            warps = warps @ change
    return warps, 1 - correlation


def _sample(pictures: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Each picture's values at its places `[n, 2, p]`, interpolated bilinearly."""
    size = pictures.shape[-1]
    places = np.clip(places * (size / 2) + (size - 1) / 2, 0, size - 1.001)
    whole = np.floor(places)
    down, across = (places - whole).swapaxes(0, 1)
    at = (whole[:, 0] * size + whole[:, 1]).astype(np.intp)
    at += np.arange(len(pictures))[:, None] * size**2
    a, b, c, d = (pictures.ravel()[offset:].take(at) for offset in (0, 1, size, size + 1))
    top, bottom = a + (b - a) * across, c + (d - c) * across
    return top + (bottom - top) * down
