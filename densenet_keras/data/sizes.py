"""How large a data set's images are, and what input suits them."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from densenet_keras.data.examples import Example
from densenet_keras.errors import ImageError
from densenet_keras.images import upright_size

_SAMPLE = 200
# Photos up to 16:9 lose little by being squeezed, and published weights are used to squares.
_FAR_FROM_SQUARE = 1.9
_NEARLY_ALL = 0.9
_THUMBNAIL_AREA = 64 * 64
# A DenseNet halves its input five times.
_STRIDE = 32


class Sizes:
    """The upright (height, width) of a fixed sample of the images, read from their headers."""

    def __init__(self, examples: Sequence[Example]) -> None:
        rows = np.random.default_rng(0).choice(len(examples), min(len(examples), _SAMPLE), False)
        sizes = []
        for row in rows:
            with suppress(ImageError):
                sizes.append(upright_size(examples[row].source()))
        self._sizes = sorted(sizes, key=lambda size: (math.prod(size), size))
        self._is_sample = len(examples) > _SAMPLE

    @property
    def median(self) -> tuple[int, int]:
        return self._sizes[len(self._sizes) // 2] if self._sizes else (0, 0)

    @property
    def are_thumbnails(self) -> bool:
        small = sum(math.prod(size) <= _THUMBNAIL_AREA for size in self._sizes)
        return small >= _NEARLY_ALL * max(len(self._sizes), 1)

    def suggested(self, default: tuple[int, int]) -> tuple[int, int]:
        ratios = np.array([width / height for height, width in self._sizes])
        wide, tall = (ratios >= _FAR_FROM_SQUARE).sum(), (1 / ratios >= _FAR_FROM_SQUARE).sum()
        if max(wide, tall) < _NEARLY_ALL * max(len(ratios), 1):
            return default
        area, ratio = math.prod(default), np.median(ratios if wide > tall else 1 / ratios)
        short = _rounded(math.sqrt(area / ratio))
        # A very thin strip cannot keep its shape, since its short side has been widened.
        long = _rounded(min(math.sqrt(area * ratio), 1.25 * area / short))
        return (short, long) if wide > tall else (long, short)

    def report(self) -> dict[str, Any] | None:
        if not self._sizes:
            return None
        sizes = {"smallest": self._sizes[0], "median": self.median, "largest": self._sizes[-1]}
        return {name: list(size) for name, size in sizes.items()} | {"measured": len(self._sizes)}

    def describe(self) -> list[str]:
        if not self._sizes:
            return []
        smallest, median, largest = (
            "{} x {}".format(*size) for size in (self._sizes[0], self.median, self._sizes[-1])
        )
        spread = median if smallest == largest else f"{smallest} to {largest}, median {median}"
        sample = f" in a sample of {len(self._sizes)}" * self._is_sample
        return [f"Sizes (height x width){sample}: {spread}."]


def _rounded(side: float) -> int:
    return max(1, round(side / _STRIDE)) * _STRIDE
