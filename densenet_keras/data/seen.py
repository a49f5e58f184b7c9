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
from densenet_keras.data.near_copies.hashes import are_among
from densenet_keras.data.split import Split
from densenet_keras.data.split_file import FormatOneMarks
from densenet_keras.errors import InputError
from densenet_keras.spec import SPLIT_FILE, ModelSpec

_ROLES = ("learned", "validated", "tested")
_FILES_ONLY = (
    "Only exact copies of the learned images are known here. Give the run or the export folder, "
    "to leave out their near copies and groups too."
)


class _Marks(NamedTuple):
    """Sorted sets: checksums of files, perceptual hashes, and checksums of group ids."""

    files: np.ndarray = np.zeros(0, np.uint64)
    looks: np.ndarray = np.zeros((0, 2), np.uint64)
    groups: np.ndarray = np.zeros(0, np.uint64)

    @classmethod
    def of(cls, split: Split) -> _Marks:
        if split.decoded is None:
            raise InputError("These images have not been read. Call `prepare` on their data set.")
        files, looks = split.decoded.files[split.facts["row"]], split.facts["look"]
        groups = _group_checksums(split.examples)
        return cls().joined(cls(files, looks[looks.any(axis=1)], groups[groups != 0]))

    def joined(self, other: _Marks) -> _Marks:
        return _Marks(
            *(np.unique(np.concatenate(two), axis=0) for two in zip(self, other, strict=True))
        )

    def hold(self, decoded: Decoded, distinctive: np.ndarray) -> np.ndarray:
        """Which decoded images are among these. Only `distinctive` rows are known by their look."""
        found = np.isin(decoded.files, self.files)
        rows = distinctive[~found[distinctive]]
        found[rows] = are_among(self.looks, decoded.thumbnails, rows)
        return found


class Recognised(NamedTuple):
    """Boolean arrays by row, and what the user should be told of how they were found."""

    learned: np.ndarray
    learned_group: np.ndarray
    validated: np.ndarray
    notes: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class Seen:
    """The images that a model and its ancestors learned or were validated on, known by content.

    It holds about 22 bytes of hashes for each image, and no name or picture. `a | b` has seen
    what either has. `Seen()` has seen nothing, and is false.
    """

    _learned: _Marks = field(default_factory=_Marks)
    _validated: _Marks = field(default_factory=_Marks)
    # The scored images of the last training, which found no copy of them among those it learned.
    _tested: _Marks = field(default_factory=_Marks)
    _is_files_only: bool = False
    _format_one: tuple[FormatOneMarks, ...] = ()

    @classmethod
    def of(cls, spec: ModelSpec, run: Path | None = None) -> Seen:
        """What a model has seen. For a model of format 1, its run folder knows more."""
        if spec.seen:
            return cls.decode(spec.seen)
        if run and (run / SPLIT_FILE).is_file():
            marks = FormatOneMarks.of_run(run / SPLIT_FILE)
        else:
            marks = FormatOneMarks.of_model(spec.held_out)
        return cls(_format_one=(marks,) if marks.stamps or marks.training else ())

    @classmethod
    def decode(cls, text: str) -> Seen:
        try:
            with np.load(io.BytesIO(base64.b64decode(text))) as stored:
                learned, validated, tested = (
                    _Marks(
                        **{
                            k: stored[key]
                            for k in _Marks._fields
                            if (key := f"{role}_{k}") in stored
                        }
                    )
                    for role in _ROLES
                )
                return cls(learned, validated, tested, "files_only" in stored)
        except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(
                "The model's record of the images that it learned is damaged. Copy it again."
            ) from error

    def encode(self) -> str:
        """The text for `ModelSpec.seen`: an npz file in base64."""
        arrays = {
            f"{role}_{kind}": values
            for role, marks in zip(_ROLES, self._marks(), strict=True)
            for kind, values in marks._asdict().items()
            if len(values)
        }
        arrays |= {"files_only": np.array(True)} if self._is_files_only else {}
        np.savez_compressed(file := io.BytesIO(), allow_pickle=False, **arrays)
        return base64.b64encode(file.getvalue()).decode()

    def __bool__(self) -> bool:
        return bool(len(self._learned.files) or len(self._validated.files) or self._format_one)

    def __repr__(self) -> str:
        return f"<Seen: {len(self._learned.files):,} images learned>"

    def __or__(self, other: Seen) -> Seen:
        if not (self and other):
            return self or other
        return Seen(
            self._learned.joined(other._learned),
            self._validated.joined(other._validated),
            _Marks(np.intersect1d(self._tested.files, other._tested.files)),
            self._is_files_only or other._is_files_only,
            self._format_one + other._format_one,
        )

    @property
    def is_complete(self) -> bool:
        """Whether it knows the training images by content, which format 1 did not."""
        return bool(len(self._learned.files)) and not self._format_one

    def after_training(self, train: Split, validation: Split, test: Split) -> Seen:
        validated = _Marks.of(validation)
        return Seen(
            self._learned.joined(_Marks.of(train)),
            self._validated.joined(validated),
            _Marks(np.union1d(validated.files, _Marks.of(test).files)),
        )

    def with_learned(self, split: Split) -> Seen:
        """Also these images, as learned. That outweighs having been validated on."""
        return replace(self, _learned=self._learned.joined(_Marks.of(split)))

    def files_only(self) -> Seen:
        """What is safe to give to a stranger, who could test a guessed patient id on the rest."""
        learned, validated, tested = (_Marks(marks.files) for marks in self._marks())
        return Seen(learned, validated, tested, True, self._format_one)

    def has_tested(self, files: np.ndarray) -> np.ndarray:
        """Which of these files the last training compared with its own, and found no copy of."""
        return np.isin(files, self._tested.files)

    def recognise(
        self, examples: Sequence[Example], decoded: Decoded, distinctive: np.ndarray
    ) -> Recognised:
        # A hash can match by chance, so it does not overrule a comparison of the pixels.
        untested = distinctive[~self.has_tested(decoded.files[distinctive])]
        learned, validated = (m.hold(decoded, untested) for m in (self._learned, self._validated))
        notes = [_FILES_ONLY] * self._is_files_only
        for marks in self._format_one:
            its_training, its_validation, note = marks.recognise(examples)
            learned, validated = learned | its_training, validated | its_validation
            notes += note
        in_group = np.isin(_group_checksums(examples), self._learned.groups)
        return Recognised(learned, in_group, validated, notes)

    def _marks(self) -> tuple[_Marks, _Marks, _Marks]:
        return self._learned, self._validated, self._tested


def _group_checksums(examples: Iterable[Example]) -> np.ndarray:
    groups = (example.group for example in examples)
    values = (checksum(g.casefold().encode(errors="backslashreplace")) if g else 0 for g in groups)
    return np.fromiter(values, np.uint64)
