"""What two pictures are compared on: their detail, whatever their brightness and contrast."""

from collections.abc import Callable
from functools import cache

import numpy as np

# The grey thumbnails of some rows, uint8 [n, 64, 64].
type Thumbnails = Callable[[np.ndarray], np.ndarray]

# In grey levels. Anything fainter may be the noise of a compression.
_FAINT = 0.5


def coarse_detail(thumbnails: np.ndarray) -> np.ndarray:
    """Shapes of about a fifth of the picture, which survive a small shift: `[n, 32, 32]`."""
    return _detail(_blur(thumbnails, 2.0, step=2), 3.0)


def medium_detail(thumbnails: np.ndarray) -> np.ndarray:
    """The finest that compression and resizing leave alone: `[n, 32, 32]`."""
    return _detail(_blur(thumbnails, 1.0, step=2), 1.2)


def fine_detail(thumbnails: np.ndarray) -> np.ndarray:
    """Edges and texture, in which two pictures of like things differ: `[n, 64, 64]`."""
    return _detail(_blur(thumbnails, 0.7), 1.5)


def _detail(pictures: np.ndarray, sigma: float) -> np.ndarray:
    """Contrast is evened out, so that a shared outline cannot outweigh all that differs."""
    detail = pictures - _blur(pictures, sigma)
    power = detail**2
    floor = _FAINT**2 + 0.05 * power.mean(axis=(1, 2), keepdims=True)
    return detail / np.sqrt(_blur(power, 1.5 * sigma) + floor)


def _blur(pictures: np.ndarray, sigma: float, step: int = 1) -> np.ndarray:
    weights = _gaussian(pictures.shape[-1], sigma, step)
    return weights @ pictures.astype(np.float32, copy=False) @ weights.T


@cache
def _gaussian(size: int, sigma: float, step: int) -> np.ndarray:
    distances = (np.arange(0, size, step) + (step - 1) / 2)[:, None] - np.arange(size)
    # The far tails are cut, since arithmetic on subnormal numbers is slow.
    weights = np.exp(-0.5 * (distances / sigma) ** 2) * (abs(distances) < 4 * sigma)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def oriented(pictures: np.ndarray, turn: int) -> np.ndarray:
    """Square pictures in one of the eight ways that they can be mirrored and turned."""
    mirrored = pictures[..., :: -1 if turn & 2 else 1, :: -1 if turn & 1 else 1]
    return mirrored.swapaxes(-1, -2) if turn & 4 else mirrored


def unit_length(vectors: np.ndarray) -> np.ndarray:
    """The rounding errors of a blank picture are not scaled up, so it is like no other."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 0.1)


def centres(size: int) -> np.ndarray:
    """Where the pixels lie along a side that runs from -1 to 1."""
    return ((2 * np.arange(size) + 1) / size - 1).astype(np.float32)
