"""Decode each image once, in parallel, keeping its pixels and a fingerprint of them."""

import hashlib
import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

import numpy as np

from densenet_keras.data.examples import Example
from densenet_keras.data.scratch import Scratch
from densenet_keras.errors import ImageError
from densenet_keras.images import read_pixels
from densenet_keras.progress import progress_bar, remark
from densenet_keras.spec import ImageSpec

# Enough to tell images apart when no model gives a size.
_FINGERPRINT_SPEC = ImageSpec(128, 128, interpolation="bilinear")
_MAX_THREADS = 16
_MAX_CHUNK = 32

Result = TypeVar("Result")


class Decoded:
    """What decoding has shown so far, by row of `examples`. Pixels are kept only with a spec."""

    def __init__(self, examples: Sequence[Example], spec: ImageSpec | None = None) -> None:
        self.spec = spec
        self.has_pixels = True
        self.fingerprints: dict[int, bytes] = {}
        self.errors: dict[int, ImageError] = {}
        self._examples = examples
        self._fitted = spec or _FINGERPRINT_SPEC
        self._shape = (self._fitted.height, self._fitted.width, 3)
        self._kept: dict[int, tuple[Scratch, int]] = {}

    def decode(self, rows: Sequence[int], cache_dir: str | os.PathLike | None) -> None:
        new = [row for row in rows if row not in self.fingerprints and row not in self.errors]
        if not new:
            return
        size = len(new) * math.prod(self._shape)
        scratch = Scratch.with_room_for(size, cache_dir) if self.spec else None
        if self.spec and not scratch:
            remark(
                f"There is no room on disk to keep {size / 1e9:.1f} GB of resized images, so they "
                "will be decoded each time they are used."
            )
        with progress_bar("Checking images", len(new)) as advance:
            for _ in _in_parallel(partial(self._decode_one, scratch), new):
                advance(1)

    def pixels(self, rows: Sequence[int]) -> np.ndarray:
        if self.spec is None:
            raise RuntimeError("Call Dataset.check(spec) first, and take the split after it.")
        batch = np.empty((len(rows), *self._shape), np.uint8)
        run = map if all(row in self._kept for row in rows) else _in_parallel
        for index, pixels in enumerate(run(self._pixels_of, rows)):
            batch[index] = pixels
        return batch

    def _decode_one(self, scratch: Scratch | None, row: int) -> None:
        try:
            data = self._pixels_of(row).tobytes()
        except ImageError as error:
            # A copy, since the traceback would keep the half-decoded picture alive.
            self.errors[row] = type(error)(*error.args)
            return
        if scratch:
            self._kept[row] = scratch, scratch.append(data)
        self.fingerprints[row] = hashlib.sha1(data, usedforsecurity=False).digest()

    def _pixels_of(self, row: int) -> np.ndarray:
        if row not in self._kept:
            return read_pixels(self._examples[row].source(), self._fitted)
        scratch, start = self._kept[row]
        return scratch.read_array(start, self._shape)


def _in_parallel(work: Callable[[int], Result], rows: Sequence[int]) -> Iterator[Result]:
    """Threads suffice, since Pillow releases the interpreter while it decodes and resizes."""
    threads = min(os.cpu_count() or 1, _MAX_THREADS)
    size = max(1, min(_MAX_CHUNK, len(rows) // (8 * threads)))
    chunks = (rows[start : start + size] for start in range(0, len(rows), size))
    pool = ThreadPoolExecutor(threads)
    try:
        for results in pool.map(lambda chunk: [work(row) for row in chunk], chunks):
            yield from results
    finally:
        pool.shutdown(cancel_futures=True)
