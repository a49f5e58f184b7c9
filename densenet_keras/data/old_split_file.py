"""Save which images were held out, and recognise the same data later."""

import hashlib
import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from densenet_keras.data.examples import Example
from densenet_keras.errors import ImageError, InputError
from densenet_keras.images import read_pixels
from densenet_keras.spec import FORMAT_VERSION, check_format_version

_STAMP_BYTES = 65_536
_STAMPS_COMPARED = 100


def write_split(path: Path, splits: Mapping[str, Sequence[Example]]) -> None:
    stored = {
        "format_version": FORMAT_VERSION,
        **{name: [example.key for example in examples] for name, examples in splits.items()},
        # Names such as cat/1.jpg recur in unrelated data, so the contents must agree as well.
        "validation_stamps": [_stamp(example) for example in splits["validation"]],
    }
    path.write_text(json.dumps(stored, indent=1), encoding="utf-8")


def marks_of(examples: Sequence[Example]) -> str:
    """Enough to know these images again, without their names. It travels with a model."""
    return _marks((example.key, _stamp(example)) for example in examples)


def read_marks(path: Path) -> str:
    """The marks of the validation images in a saved split."""
    try:
        stored = json.loads(path.read_text(encoding="utf-8"))
        check_format_version(stored, str(path))
        return _marks(zip(stored["validation"], stored["validation_stamps"], strict=True))
    except InputError:
        raise
    except (OSError, ValueError, KeyError) as error:
        raise InputError(
            f"The saved split {path} cannot be read ({error}). Restore the file, or train again."
        ) from error


def find_marked(marks: str, examples: Sequence[Example]) -> list[int]:
    """The rows that were marked, or none if the marks were made for other data."""
    stamps = dict(mark.split(":") for mark in marks.split())
    rows = [row for row, example in enumerate(examples) if _digest(example.key) in stamps]
    sample = [examples[row] for row in rows[:: len(rows) // _STAMPS_COMPARED + 1]]
    unchanged = sum(str(_stamp(example)) == stamps[_digest(example.key)] for example in sample)
    return rows if 2 * unchanged > len(sample) else []


def _marks(keys_and_stamps: Iterable[tuple[str, int | None]]) -> str:
    return " ".join(f"{_digest(key)}:{stamp}" for key, stamp in keys_and_stamps)


def _digest(key: str) -> str:
    return hashlib.blake2b(key.encode(errors="backslashreplace"), digest_size=6).hexdigest()


def _stamp(example: Example) -> int | None:
    """A checksum of the image's end, which is quick to read and holds pixels, not headers."""
    source = example.source()
    try:
        if isinstance(source, str):
            with Path(source).open("rb") as file:
                file.seek(max(0, Path(source).stat().st_size - _STAMP_BYTES))
                return zlib.crc32(file.read())
        data = source if isinstance(source, bytes) else read_pixels(source).tobytes()
    except (OSError, ImageError):
        return None
    return zlib.crc32(data[-_STAMP_BYTES:])
