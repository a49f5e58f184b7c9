"""Decode each image once, in parallel, and keep its pixels, its checksums and a thumbnail."""

import hashlib
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image

from densenet_keras.data.examples import Example
from densenet_keras.data.scratch import Scratch
from densenet_keras.errors import ImageError
from densenet_keras.images import ImageSource, read_pixels
from densenet_keras.prefetching import CORES, prefetched
from densenet_keras.progress import progress_bar, remark
from densenet_keras.spec import ImageSpec

THUMBNAIL = 64
# Enough to tell images apart when no model gives a size.
CHECKING_SPEC = ImageSpec(128, 128, interpolation="bilinear")
_IMAGES_PER_TASK = 16
_BYTES_PER_EXCHANGE = 32 * 2**20

type CacheDir = str | os.PathLike[str] | None


class Workers(Protocol):
    """The processes of a cluster, which all prepare the same data at the same time."""

    @property
    def index(self) -> int: ...

    @property
    def count(self) -> int: ...

    def all_gather(self, data: bytes) -> Sequence[bytes]:
        """What each worker passed, in the order of their indices. The lengths may differ."""


class Decoded:
    """What decoding showed, by position in `examples`.

    `files` are checksums of the images as stored, and `pictures` of their resized pixels.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        image: ImageSpec,
        keep_pixels: bool = True,
        cache_dir: CacheDir = None,
        workers: Workers | None = None,
    ) -> None:
        self.image, self.has_pixels, self._examples = image, keep_pixels, examples
        self._shape = (image.height, image.width, 3)
        count, size = len(examples), len(examples) * math.prod(self._shape)
        self._pixels = Scratch.with_room_for(size, cache_dir) if keep_pixels else None
        if keep_pixels and not self._pixels:
            remark(
                f"There is no room on disk to keep {size / 1e9:.1f} GB of resized images, so they "
                "will be decoded each time they are used."
            )
        self._thumbnails = Scratch.for_bytes(count * THUMBNAIL**2, cache_dir)
        # Workers exchange one layout, though only some of them may have room for the pixels.
        pixels = [("pixels", np.uint8, self._shape)] * keep_pixels
        thumbnail = ("thumbnail", np.uint8, (THUMBNAIL, THUMBNAIL))
        self._record = np.dtype([("file", "<u8"), ("picture", "<u8"), thumbnail, *pixels])
        self.files, self.pictures = np.zeros((2, count), np.uint64)
        self.errors: dict[int, str] = {}

        done = 0
        with progress_bar("Checking images", count) as advance:
            for records in self._shared(workers) if workers else self._records(range(count)):
                rows = slice(done, done := done + len(records))
                self.files[rows], self.pictures[rows] = records["file"], records["picture"]
                self._thumbnails.append(records["thumbnail"].tobytes())
                if self._pixels:
                    self._pixels.append(records["pixels"].tobytes())
                advance(len(records))
        for row in set(np.flatnonzero(self.files == 0).tolist()) - self.errors.keys():
            self._decode([row])  # Another worker failed on it, and this one needs the reason too.
            self.errors.setdefault(row, "Another worker cannot read it. Copy it there again.")

    def pixels(self, rows: Sequence[int] | np.ndarray) -> np.ndarray:
        """uint8 `[n, H, W, 3]`. Any thread may call it."""
        if self._pixels:
            return self._pixels.read_arrays(rows, self._shape)
        sources = (self._examples[row].source() for row in rows)
        decoded = list(prefetched(lambda source: read_pixels(source, self.image), sources))
        return np.array(decoded, np.uint8).reshape(-1, *self._shape)

    def thumbnails(self, rows: Sequence[int] | np.ndarray) -> np.ndarray:
        """The whole of each image in grey, squeezed into a square: uint8 `[n, 64, 64]`."""
        return self._thumbnails.read_arrays(rows, (THUMBNAIL, THUMBNAIL))

    def _records(self, rows: range) -> Iterator[np.ndarray]:
        size = max(1, min(_IMAGES_PER_TASK, len(rows) // (4 * CORES)))
        tasks = (rows[start : start + size] for start in range(0, len(rows), size))
        # Threads suffice, since Pillow releases the interpreter while it decodes and resizes.
        return prefetched(self._decode, tasks, ahead=2 * CORES)

    def _shared(self, workers: Workers) -> Iterator[np.ndarray]:
        """Each worker decodes its part of every round, and all of them receive the whole."""
        rows = range(len(self._examples))
        fitting = _BYTES_PER_EXCHANGE // self._record.itemsize
        share = max(1, min(fitting, math.ceil(len(rows) / workers.count)))
        for start in range(0, len(rows), share * workers.count):
            own = rows[start + share * workers.index :][:share]
            for data in workers.all_gather(b"".join(r.tobytes() for r in self._records(own))):
                yield np.frombuffer(data, self._record)

    def _decode(self, rows: Sequence[int]) -> np.ndarray:
        """A record for each image. That of an unreadable image is all zeros."""
        records = np.zeros(len(rows), self._record)
        for record, row in zip(records, rows, strict=True):
            source = self._examples[row].source()
            try:
                pixels = read_pixels(source, self.image)
                record["thumbnail"] = self._thumbnail(source, pixels)
            except ImageError as error:
                self.errors[row] = str(error)
                continue
            record["file"], record["picture"] = _file_checksum(source), checksum(pixels.tobytes())
            if self.has_pixels:
                record["pixels"] = pixels
        return records

    def _thumbnail(self, source: ImageSource, pixels: np.ndarray) -> np.ndarray:
        if self.image.crop or min(self._shape[:2]) < 1.5 * THUMBNAIL:
            # These pixels lack the edges or the detail, and it must not depend on the model.
            pixels = read_pixels(source, replace(CHECKING_SPEC, white=self.image.white))
        grey = Image.fromarray(pixels).convert("L")
        return np.asarray(grey.resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BILINEAR))


def checksum(data: bytes) -> int:
    """48 bits, never zero. Among a million images, two agree by chance once in 500 data sets."""
    return int.from_bytes(hashlib.sha256(data).digest()[:6]) or 1


def _file_checksum(source: ImageSource) -> int:
    if isinstance(source, str | os.PathLike):
        return checksum(Path(source).read_bytes())
    return checksum(source if isinstance(source, bytes) else read_pixels(source).tobytes())
