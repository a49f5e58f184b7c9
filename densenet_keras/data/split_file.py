"""A run's split.json, which lists its images; and the marks that models of format 1 carry."""

import hashlib
import json
import os
import zlib
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from densenet_keras.data.examples import SPLITS, Example
from densenet_keras.errors import ImageError, InputError
from densenet_keras.images import read_pixels
from densenet_keras.spec import FORMAT_VERSION, check_format_version

_STAMP_BYTES = 65_536
# Format 1 held out a tenth. Below this share, too few of the images can be its own to matter.
_SHARE_THAT_SHOWS_OLD_DATA = 0.005


def write_split(path: Path, splits: Mapping[str, Sequence[Example]]) -> None:
    keys = {name: [example.key for example in examples] for name, examples in splits.items()}
    stored = {"format_version": FORMAT_VERSION, **keys}
    path.write_text(json.dumps(stored, indent=1), encoding="utf-8")


def rows_listed_in(path: Path, examples: Sequence[Example]) -> list[list[int]]:
    """The rows of a saved split's training, validation and test images, in its order."""
    stored = _read(path)
    rows: dict[str, deque[int]] = defaultdict(deque)
    for row, example in enumerate(examples):
        rows[example.key].append(row)

    def row_of(key: str) -> int:
        if not rows[key]:
            raise InputError(
                f"The data has changed: {path} lists {key}, which is no longer there. Put it "
                "back, or start a new run."
            )
        return rows[key].popleft()

    return [[row_of(key) for key in stored[name]] for name in SPLITS]


def _read(path: Path) -> dict[str, Any]:
    try:
        stored = json.loads(path.read_text(encoding="utf-8"))
        check_format_version(stored, str(path))
        return stored | {name: list(stored[name]) for name in SPLITS}
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"The saved split {path} cannot be read ({error}). Restore the file, or train again."
        ) from error


class FormatOneMarks(NamedTuple):
    """Format 1 knew its validation images by content, and its training images by name at most."""

    # The checksum of each validation image, by a digest of its key.
    stamps: Mapping[str, str]
    training: frozenset[str] = frozenset()

    @classmethod
    def of_model(cls, held_out: str) -> FormatOneMarks:
        return cls(dict(mark.split(":") for mark in held_out.split()))

    @classmethod
    def of_run(cls, path: Path) -> FormatOneMarks:
        stored = _read(path)
        stamps = zip(stored["validation"], stored.get("validation_stamps", ()), strict=False)
        return cls({_digest(key): str(stamp) for key, stamp in stamps}, frozenset(stored["train"]))

    def recognise(self, examples: Sequence[Example]) -> tuple[np.ndarray, np.ndarray, list[str]]:
        """Which rows it learned, which it was validated on, and a note if that is a guess."""
        known = set(self.stamps.values()) - {"None"}
        stamps = [_stamp(example) for example in examples]
        validated = np.array([stamp in known for stamp in stamps], bool)
        named = np.array([example.key in self.training for example in examples], bool)
        # Names such as cat/1.jpg recur in unrelated data, so the validation images must agree.
        expected = [self.stamps.get(_digest(example.key)) for example in examples]
        agreeing = [old == new for old, new in zip(expected, stamps, strict=True) if old]
        if named.any() and (np.mean(agreeing) > 0.5 if agreeing else not validated.any()):
            return named, validated, []
        if validated.mean() < _SHARE_THAT_SHOWS_OLD_DATA:
            return np.zeros_like(named), validated, []
        # A class with none of its validation images is new.
        labels = {label for example in compress(examples, validated) for label in example.labels}
        trainable = (e.split != "test" and labels.issuperset(e.labels[:1]) for e in examples)
        learned = np.fromiter(trainable, bool) & ~validated
        note = (
            "The model is from a release that did not record its training images by content. "
            f"{validated.sum():,} of its validation images are here, so the {learned.sum():,} "
            "images beside them are taken to be its training images."
        )
        return learned, validated, [note] if learned.any() else []


def _digest(key: str) -> str:
    return hashlib.blake2b(key.encode(errors="backslashreplace"), digest_size=6).hexdigest()


def _stamp(example: Example) -> str:
    """Format 1's checksum, of the last bytes of an image."""
    source = example.source()
    try:
        if isinstance(source, str):
            with Path(source).open("rb") as file:
                file.seek(max(0, file.seek(0, os.SEEK_END) - _STAMP_BYTES))
                return str(zlib.crc32(file.read()))
        data = source if isinstance(source, bytes) else read_pixels(source).tobytes()
    except OSError, ImageError:
        return "None"
    return str(zlib.crc32(data[-_STAMP_BYTES:]))
