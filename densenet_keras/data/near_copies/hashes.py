"""Perceptual hashes of 128 bits, which survive re-saving, resizing and mirroring.

Each bit is the sign of a random sum over a picture's detail. Stored models hold such hashes, so
the way they are made must never change.
"""

import hashlib
from functools import cache

import numpy as np

from densenet_keras.data.near_copies.detail import Thumbnails, medium_detail, oriented
from densenet_keras.data.near_copies.search import blocks

_BITS = 128
_MOST_BITS_CHANGED = 14
_ROUNDING = 0.05
# So many hashes agree in 16 bits only among millions of images, or among look-alikes.
_MOST_COMPARED = 256


@cache
def _weights() -> np.ndarray:
    """Signs `[8, 1024, 128]`, for each orientation. NumPy does not promise its random streams."""
    stream = hashlib.shake_128(b"densenet_keras").digest(_BITS * 32 * 32 // 8)
    signs = (
        np.unpackbits(np.frombuffer(stream, np.uint8)).reshape(_BITS, 32, 32) * np.float32(2) - 1
    )
    return np.stack([oriented(signs, turn).reshape(_BITS, -1).T for turn in range(8)])


def _hashes(thumbnails: np.ndarray, turns: int) -> np.ndarray:
    """`[turns, n, 2]` words of 64 bits. Those of a blank picture are zero."""
    sums = medium_detail(thumbnails).reshape(len(thumbnails), -1) @ _weights()[:turns]
    return np.packbits(sums > _ROUNDING, axis=-1).view("<u8")


def hashes_of(thumbnails: Thumbnails, rows: np.ndarray) -> np.ndarray:
    """uint64 `[n, 2]`."""
    parts = (_hashes(thumbnails(part), 1)[0] for part in blocks(rows))
    return np.concatenate([np.zeros((0, 2), np.uint64), *parts])


def are_among(known: np.ndarray, thumbnails: Thumbnails, rows: np.ndarray) -> np.ndarray:
    """Whether each picture, in some orientation, has nearly one of the known hashes.

    Hashes that differ in few bits nearly always agree in one of their eight pieces of 16 bits,
    so only those are compared.
    """
    found = np.zeros(len(rows), bool)
    if not len(known):
        return found
    pieces = np.ascontiguousarray(known).view(np.uint16).T
    orders = np.argsort(pieces, axis=1)
    pieces = np.take_along_axis(pieces, orders, axis=1)
    for part in blocks(np.arange(len(rows))):
        own = _hashes(thumbnails(rows[part]), 8).reshape(-1, 2)
        for piece, order, wanted in zip(pieces, orders, own.view(np.uint16).T, strict=True):
            first = np.searchsorted(piece, wanted)
            counts = np.minimum(np.searchsorted(piece, wanted, "right") - first, _MOST_COMPARED)
            asking = np.repeat(np.arange(len(own)), counts)
            at = np.arange(len(asking)) + (first + counts - counts.cumsum())[asking]
            changed = np.bitwise_count(own[asking] ^ known[order[at]]).sum(axis=1)
            found[part[asking[changed <= _MOST_BITS_CHANGED] % len(part)]] = True
    return found
