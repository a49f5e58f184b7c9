"""Somewhere to put bytes aside: in memory, or in a file that vanishes with the process."""

import io
import math
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np

_MEMORY_BYTES = 256 * 2**20
# Training caches feature maps on the same disk, and the user needs it too.
_SHARE_OF_FREE_DISK = 0.4


class Scratch:
    """Safe across threads. The file is read and not mapped, so resident memory stays flat."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._lock = threading.Lock()
        weakref.finalize(self, file.close)

    @classmethod
    def on_disk(cls, folder: Path | None = None) -> Scratch:
        return cls(tempfile.TemporaryFile(dir=folder))

    @classmethod
    def with_room_for(cls, size: int, folder: str | os.PathLike | None) -> Scratch | None:
        """Memory for a little, disk for more, and nothing for what would not fit."""
        if size <= _MEMORY_BYTES:
            return cls(io.BytesIO())
        folder = Path(folder or tempfile.gettempdir())
        folder.mkdir(parents=True, exist_ok=True)
        fits = size <= _SHARE_OF_FREE_DISK * shutil.disk_usage(folder).free
        return cls.on_disk(folder) if fits else None

    @classmethod
    def for_bytes(cls, size: int, folder: str | os.PathLike | None) -> Scratch:
        """As `with_room_for`, for what must be kept however full the disk is."""
        return cls.with_room_for(size, folder) or cls.on_disk(Path(folder) if folder else None)

    def append(self, data: bytes) -> int:
        """Store the bytes, and return where they start."""
        with self._lock:
            start = self._file.seek(0, os.SEEK_END)
            self._file.write(data)
            return start

    def read(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)

    def read_array(self, start: int, shape: tuple[int, ...]) -> np.ndarray:
        return np.frombuffer(self.read(start, math.prod(shape)), np.uint8).reshape(shape)

    def read_arrays(self, rows: Sequence[int] | np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Some of the uint8 arrays, by position, where all that were stored have one shape."""
        batch, size = np.empty((len(rows), *shape), np.uint8), math.prod(shape)
        for index, row in enumerate(rows):
            batch[index] = self.read_array(int(row) * size, shape)
        return batch
