# mypy: ignore-errors
"""The methods that change a data set, until their callers use `prepare`."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from densenet_keras.data import old_findings as findings
from densenet_keras.data.examples import SPLITS, Example, Problem
from densenet_keras.data.old_decoding import Decoded
from densenet_keras.data.old_holdout import choose_held_out
from densenet_keras.data.old_split_file import find_marked, read_marks, write_split
from densenet_keras.data.split import FACTS, Split
from densenet_keras.errors import InputError
from densenet_keras.spec import ImageSpec


class OldMethods:
    def _start(self):
        if not hasattr(self, "_decoded"):
            self._decoded, self._held_out = Decoded(self._examples), set()
            self._guards_training, self._listing_problems = False, self.problems
            self._refresh()

    def _old_split(self, examples, rows):
        facts = np.zeros(len(rows), FACTS)
        facts["row"] = facts["unit"] = rows
        own = [examples[row] for row in rows]
        return Split(own, self.class_names, self.multi_label, facts, self._decoded)

    def check(
        self,
        spec: ImageSpec | None = None,
        splits: Sequence[str] = SPLITS,
        cache_dir: str | os.PathLike | None = None,
    ) -> None:
        """Decode each image once, leave out the unusable ones, and list `problems`.

        With a `spec`, the resized pixels are kept for `Split.pixels`, under `cache_dir` if they
        are too many for memory.

        Checking one split prepares to score it, so only unreadable images go. Checking several
        prepares to train: all three are decoded and compared, and training loses the images that
        have clashing labels or a copy in another split.
        """
        self._start()
        if spec and spec != self._decoded.spec:
            self._decoded, self._guards_training = Decoded(self._examples, spec), False
        self._guards_training |= len(splits) > 1
        wanted = SPLITS if self._guards_training else splits
        rows = [row for row, example in enumerate(self._now()) if example.split in wanted]
        self._decoded.decode(rows, cache_dir)
        self._refresh()
        bad = [p for p in self.problems if p.kind in ("missing", "unreadable")]
        unreadable = sum(row in self._decoded.errors for row in rows)
        if 2 * len(bad) > self._total or 2 * unreadable > len(rows):
            raise InputError(
                f"{len(bad)} of the {self._total} images in {self.source} cannot be used, so the "
                f"path or the format is probably wrong. For one, {bad[0].file}: {bad[0].message}"
            )

    def hold_out(self, seed: int, fraction: float = 0.1) -> None:
        """Move a stratified part of `train` to `validation`, unless the data came with one.

        After an earlier split, only classes that it lacks give up images.
        """
        self._start()
        if not 0 < fraction < 1:
            raise InputError(f"The validation fraction is {fraction}. Give one between 0 and 1.")
        if len(self.validation) and not self._held_out:
            return
        validated = {label for example in self.validation.examples for label in example.labels}
        candidates = {
            row: example
            for row, example in zip(
                self.train.facts["row"].tolist(), self.train.examples, strict=True
            )
            if not self._held_out or set(example.labels) - validated
        }
        rows, examples = list(candidates), candidates.values()
        ties = [
            *findings.sharing(enumerate(map(self._decoded.fingerprints.get, rows))),
            *findings.sharing(enumerate(example.group for example in examples)),
        ]
        chosen = choose_held_out([e.labels for e in examples], ties, seed, fraction) if rows else []
        if not chosen and not self._held_out:
            raise InputError(
                f"{self.source} has too few different images or groups to hold any out for "
                "validation. Add some, or give a validation split."
            )
        self._held_out = self._held_out | {rows[position] for position in chosen}
        self._refresh()

    def save_split(self, path: str | os.PathLike) -> None:
        write_split(Path(path), {name: split.examples for name, split in self._splits().items()})

    def restore_split(self, path: str | os.PathLike) -> bool:
        """Hold out the images that a saved split did. False, with no change, for other data."""
        return self.hold_out_marked(read_marks(Path(path)))

    def hold_out_marked(self, marks: str) -> bool:
        """As `restore_split`, from the marks that a trained model carries."""
        self._start()
        rows = find_marked(marks, self._examples) if marks else []
        if rows and all(example.split != "validation" for example in self._examples):
            self._held_out = {row for row in rows if self._examples[row].split == "train"}
            self._refresh()
        return bool(rows)

    def _now(self) -> list[Example]:
        return [
            example._replace(split="validation") if row in self._held_out else example
            for row, example in enumerate(self._examples)
        ]

    def _refresh(self) -> None:
        examples, errors = self._now(), self._decoded.errors
        found = [
            (row, Problem(examples[row].name, "unreadable", str(errors[row])), True)
            for row in sorted(errors)
        ]
        if self._guards_training:
            found += findings.compare(examples, self._decoded.fingerprints)
        left_out = {row for row, _, must_go in found if must_go}
        self.train, self.validation, self.test = (
            self._old_split(
                examples,
                [row for row, e in enumerate(examples) if e.split == name and row not in left_out],
            )
            for name in SPLITS
        )
        self.problems = self._listing_problems + [problem for _, problem, _ in found]
        if self._guards_training and len(self.train):
            usable = (e for row, e in enumerate(self._examples) if row not in left_out)
            counts = self._counts(example for example in usable if example.split == "train")
            self.problems += findings.find_weak_classes(counts)
