"""Labelled images in three splits, and what is wrong with them."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from densenet_keras.data import findings
from densenet_keras.data.decoding import Decoded
from densenet_keras.data.examples import SPLITS, Example, Listing, Problem, natural_order, some_of
from densenet_keras.data.holdout import choose_held_out
from densenet_keras.data.split import Split
from densenet_keras.data.split_file import find_marked, read_marks, write_split
from densenet_keras.errors import InputError
from densenet_keras.spec import ImageSpec


class Dataset:
    """What `load_dataset` returns. Data that came with no splits is all in `train`.

    The splits and problems are worked out afresh from the listing, the decoding done so far and
    the held-out rows, so the methods may be called in any order, and more than once.
    """

    train: Split
    validation: Split
    test: Split
    problems: list[Problem]

    def __init__(self, listing: Listing, options: Mapping[str, Any] | None = None) -> None:
        self.options = dict(options or {})
        self.source = listing.source
        self.multi_label = listing.multi_label
        self._listed = [e for e in listing.examples if e.labels or self.multi_label]
        self._listing_problems = listing.problems + [
            Problem(example.name, "unlabelled", "It has no label, and is left out.")
            for example in listing.examples
            if not example.labels and not self.multi_label
        ]
        self._total = len(listing.examples) + sum(p.kind == "missing" for p in listing.problems)
        found = natural_order(label for example in self._listed for label in example.labels)
        self.class_names = listing.class_names or found
        if not found and not self.class_names:
            raise InputError(f"No image in {self.source} has a label. Check the label column.")
        if unknown := natural_order(set(found) - set(self.class_names)):
            raise InputError(
                f"{self.source} has classes that class_names lacks: {some_of(unknown)}. Add them."
            )
        self._decoded = Decoded(self._listed)
        self._held_out: set[int] = set()
        self._guards_training = False
        self._refresh()

    def __repr__(self) -> str:
        sizes = ", ".join(f"{len(split)} {name}" for name, split in self._splits().items())
        return f"<Dataset {self.source}: {len(self.class_names)} classes; {sizes}>"

    @property
    def left_out(self) -> int:
        """How many listed images and table rows are in no split. `problems` says why."""
        return self._total - sum(map(len, self._splits().values()))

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
        if spec and spec != self._decoded.spec:
            self._decoded, self._guards_training = Decoded(self._listed, spec), False
        self._guards_training |= len(splits) > 1
        wanted = SPLITS if self._guards_training else splits
        rows = [row for row, example in enumerate(self._examples()) if example.split in wanted]
        self._decoded.decode(rows, cache_dir)
        self._refresh()
        bad = [p for p in self.problems if p.kind in ("missing", "unreadable")]
        unreadable = sum(row in self._decoded.errors for row in rows)
        if 2 * len(bad) > self._total or 2 * unreadable > len(rows):
            raise InputError(
                f"{len(bad)} of the {self._total} images in {self.source} cannot be used, so the "
                f"path or the format is probably wrong. For one, {bad[0].file}: {bad[0].message}"
            )

    def report(self) -> dict[str, Any]:
        """Counts of the usable images, and the problems, ready for JSON."""
        splits = self._splits()
        return {
            "images": sum(map(len, splits.values())),
            "classes": self._counts(e for split in splits.values() for e in split.examples),
            "splits": {name: len(split) for name, split in splits.items()},
            "multi_label": self.multi_label,
            "problems": [asdict(problem) for problem in self.problems],
        }

    def require_trainable(self) -> None:
        """Refuse data that no classifier could be learned from."""
        learnable = [name for name, count in self._counts(self.train.examples).items() if count]
        listed = self._counts(example for example in self._listed if example.split == "train")
        if len(learnable) < 2 - self.multi_label:
            lost = [problem for problem in self.problems if problem.kind in findings.LEAVING_OUT]
            what = f'only one class, "{learnable[0]}",' if learnable else "no images"
            raise InputError(
                f"{self.source} has {what} to train on. Give at least two classes: one folder for "
                "each, inside train/ if there are splits, or a table with their labels."
                + (f" Some were left out, as {lost[0].file}: {lost[0].message}" if lost else "")
            )
        scored = self._counts(self.validation.examples + self.test.examples)
        unseen = [name for name in self.class_names if scored[name] and not listed[name]]
        if unseen and not self.multi_label:
            raise InputError(
                f"{self.source} has validation or test images of {some_of(unseen)}, but no "
                f"training images; training has {some_of(learnable)}. Rename or remove them."
            )

    def hold_out(self, seed: int, fraction: float = 0.1) -> None:
        """Move a stratified part of `train` to `validation`, unless the data came with one.

        After an earlier split, only classes that it lacks give up images.
        """
        if not 0 < fraction < 1:
            raise InputError(f"The validation fraction is {fraction}. Give one between 0 and 1.")
        if len(self.validation) and not self._held_out:
            return
        validated = {label for example in self.validation.examples for label in example.labels}
        candidates = {
            row: example
            for row, example in zip(self.train.rows, self.train.examples, strict=True)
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
        rows = find_marked(marks, self._listed) if marks else []
        if rows and all(example.split != "validation" for example in self._listed):
            self._held_out = {row for row in rows if self._listed[row].split == "train"}
            self._refresh()
        return bool(rows)

    def _splits(self) -> dict[str, Split]:
        return dict(zip(SPLITS, (self.train, self.validation, self.test), strict=True))

    def _examples(self) -> list[Example]:
        return [
            example._replace(split="validation") if row in self._held_out else example
            for row, example in enumerate(self._listed)
        ]

    def _counts(self, examples: Iterable[Example]) -> dict[str, int]:
        counts = Counter(label for example in examples for label in example.labels)
        return {name: counts[name] for name in self.class_names}

    def _refresh(self) -> None:
        examples, errors = self._examples(), self._decoded.errors
        found = [
            (row, Problem(examples[row].name, "unreadable", str(errors[row])), True)
            for row in sorted(errors)
        ]
        if self._guards_training:
            found += findings.compare(examples, self._decoded.fingerprints)
        left_out = {row for row, _, must_go in found if must_go}
        self.train, self.validation, self.test = (
            Split(
                examples,
                [row for row, e in enumerate(examples) if e.split == name and row not in left_out],
                self._decoded,
                self.class_names,
                self.multi_label,
            )
            for name in SPLITS
        )
        self.problems = self._listing_problems + [problem for _, problem, _ in found]
        if self._guards_training and len(self.train):
            usable = (e for row, e in enumerate(self._listed) if row not in left_out)
            counts = self._counts(example for example in usable if example.split == "train")
            self.problems += findings.find_weak_classes(counts)
