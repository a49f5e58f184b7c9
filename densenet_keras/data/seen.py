"""What a model remembers of its images, so that it is never scored on one that it has learned."""

import base64
import io
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from densenet_keras.data.decoding import Decoded, checksum
from densenet_keras.data.examples import Example
from densenet_keras.data.split import Split
from densenet_keras.data.split_file import FormatOneMarks
from densenet_keras.errors import InputError
from densenet_keras.spec import SPLIT_FILE, ModelSpec

_NONE = np.zeros(0, np.uint64)


class _Marks(NamedTuple):
    """Sorted sets of numbers: checksums of files, perceptual hashes and checksums of group ids."""

    files: np.ndarray = _NONE
    looks: np.ndarray = _NONE
    groups: np.ndarray = _NONE

    @classmethod
    def of(cls, split: Split) -> "_Marks":
        if split.decoded is None:
            raise InputError("These images have not been read. Call `prepare` on their data set.")
        files = split.decoded.files[split.facts["row"]]
        marks = files, split.facts["look"], _group_checksums(split.examples)
        return cls(*(np.unique(values[values != 0]) for values in marks))

    def joined(self, other: "_Marks") -> "_Marks":
        return _Marks(*map(np.union1d, self, other))


class Recognised(NamedTuple):
    """Boolean arrays by row, and what the user should be told of how they were found."""

    learned: np.ndarray
    learned_group: np.ndarray
    validated: np.ndarray
    notes: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class Seen:
    """The images that a model and its ancestors learned or were validated on, known by content.

    It holds 14 bytes of hashes for each image, and no name or picture. `a | b` has seen what
    either has. `Seen()` has seen nothing, and is false.
    """

    _learned: _Marks = field(default_factory=_Marks)
    _validated: _Marks = field(default_factory=_Marks)
    _format_one: tuple[FormatOneMarks, ...] = ()

    @classmethod
    def of(cls, spec: ModelSpec, run: Path | None = None) -> "Seen":
        """What a model has seen. For a model of format 1, its run folder knows more."""
        if spec.seen:
            return cls.decode(spec.seen)
        if run and (run / SPLIT_FILE).is_file():
            marks = FormatOneMarks.of_run(run / SPLIT_FILE)
        else:
            marks = FormatOneMarks.of_model(spec.held_out)
        return cls(_format_one=(marks,) if marks.stamps or marks.training else ())

    @classmethod
    def decode(cls, text: str) -> "Seen":
        try:
            with np.load(io.BytesIO(base64.b64decode(text))) as stored:
                marks = [
                    _Marks(*(stored[f"{role}_{kind}"] for kind in _Marks._fields))
                    for role in ("learned", "validated")
                ]
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(
                "The model's record of the images that it learned is damaged. Copy it again."
            ) from error
        return cls(marks[0], marks[1])

    def encode(self) -> str:
        """The text for `ModelSpec.seen`."""
        roles = {"learned": self._learned, "validated": self._validated}
        arrays = {
            f"{role}_{kind}": values
            for role, marks in roles.items()
            for kind, values in marks._asdict().items()
        }
        np.savez_compressed(file := io.BytesIO(), allow_pickle=False, **arrays)
        return base64.b64encode(file.getvalue()).decode()

    def __bool__(self) -> bool:
        return bool(len(self._learned.files) or len(self._validated.files) or self._format_one)

    @property
    def is_complete(self) -> bool:
        """Whether it knows the training images by content, which format 1 did not."""
        return bool(len(self._learned.files)) and not self._format_one

    def __repr__(self) -> str:
        return f"<Seen: {len(self._learned.files):,} images learned>"

    def __or__(self, other: "Seen") -> "Seen":
        return Seen(
            self._learned.joined(other._learned),
            self._validated.joined(other._validated),
            self._format_one + other._format_one,
        )

    def with_learned(self, split: Split) -> "Seen":
        """Also these images, as learned. That outweighs having been validated on."""
        return replace(self, _learned=self._learned.joined(_Marks.of(split)))

    def with_validated(self, split: Split) -> "Seen":
        return replace(self, _validated=self._validated.joined(_Marks.of(split)))

    def recognise(self, examples: Sequence[Example], decoded: Decoded) -> Recognised:
        learned = np.isin(decoded.files, self._learned.files)
        validated = np.isin(decoded.files, self._validated.files)
        notes = []
        for marks in self._format_one:
            its_training, its_validation, note = marks.recognise(examples)
            learned, validated = learned | its_training, validated | its_validation
            notes += note
        in_group = np.isin(_group_checksums(examples), self._learned.groups)
        return Recognised(learned, in_group, validated, notes)


def _group_checksums(examples: Iterable[Example]) -> np.ndarray:
    groups = (example.group for example in examples)
    values = (checksum(g.casefold().encode(errors="backslashreplace")) if g else 0 for g in groups)
    return np.fromiter(values, np.uint64)
