"""Labelled images: as they are listed, and as they are checked and split for training."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from densenet_keras.data import findings, ties
from densenet_keras.data.decoding import CHECKING_SPEC, CacheDir, Decoded, Workers
from densenet_keras.data.examples import SPLITS, Example, Listing, Problem, natural_order, some_of
from densenet_keras.data.findings import Finding
from densenet_keras.data.holdout import choose_folds, choose_held_out
from densenet_keras.data.inspection import Inspection, left_out_by
from densenet_keras.data.old_dataset import OldMethods
from densenet_keras.data.seen import Seen
from densenet_keras.data.split import FACTS, Split
from densenet_keras.data.split_file import rows_listed_in, write_split
from densenet_keras.errors import InputError
from densenet_keras.spec import ImageSpec

_CLASSES_DESCRIBED = 50
_NOTHING = Seen()

# A model with one image input, a side, a (height, width) or a whole specification.
InputSize = ImageSpec | int | tuple[int, int] | Any


@dataclass(frozen=True)
class Unlearned:
    """The images that a model can fairly be scored on."""

    # "test", "validation" or "all".
    name: str
    split: Split
    # Those of the data, and one for each image of that split that was left out.
    problems: list[Problem]
    # How many images were left out as missing or unreadable, and how many as learned.
    unusable: int
    learned: int
    # What a reader of the score must be told, in whole sentences.
    notes: list[str]


class Dataset(OldMethods):
    """What `load_dataset` returns: labelled images, listed but not yet read. It never changes.

    Data that came with no splits is all in `train`. `prepare` checks and splits it.
    """

    train: Split
    validation: Split
    test: Split

    def __init__(self, listing: Listing, options: Any = None) -> None:
        self.source, self.reading = listing.source, listing.reading
        self.locations, self.options = listing.locations, listing.options
        self.multi_label = listing.multi_label
        self._examples = [e for e in listing.examples if e.labels or self.multi_label]
        self.problems = listing.problems + [
            Problem(example.name, "unlabelled", "It has no label, and is left out.")
            for example in listing.examples
            if not example.labels and not self.multi_label
        ]
        self._total = len(listing.examples) + sum(p.kind == "missing" for p in listing.problems)
        found = natural_order(label for example in self._examples for label in example.labels)
        self.class_names = listing.class_names or found
        if not self.class_names:
            raise InputError(f"No image in {self.source} has a label. Check the label column.")
        if unknown := natural_order(set(found) - set(self.class_names)):
            raise InputError(
                f"{self.source} has classes that class_names lacks: {some_of(unknown)}. Add them."
            )
        self._listed_in_training = self._counts(e for e in self._examples if e.split == "train")
        facts = np.zeros(len(self._examples), FACTS)
        facts["unit"] = ties.numbered(example.group for example in self._examples)
        whole = Split(self._examples, self.class_names, self.multi_label, facts)
        self.train, self.validation, self.test = map(whole.subset, self._rows_by_split())

    def __repr__(self) -> str:
        sizes = ", ".join(f"{len(split)} {name}" for name, split in self._splits().items())
        return f"<{type(self).__name__} {self.source}: {len(self.class_names)} classes; {sizes}>"

    @property
    def left_out(self) -> int:
        """How many listed images and table rows are in no split. `problems` says why."""
        return self._total - sum(map(len, self._splits().values()))

    def prepare(
        self,
        image: InputSize | None = None,
        *,
        seed: int = 0,
        seen: Seen = _NOTHING,
        hold_out: bool = True,
        cache_dir: CacheDir = None,
        workers: Workers | None = None,
    ) -> "Splits":
        """Decode each image once, leave out what would spoil training, and split the rest.

        >>> splits = load_dataset("photos/").prepare(224)

        Args:
            image: A model, a side or a (height, width). The pixels are kept at that size.
            seed: Decides which images are held out.
            seen: What the model has seen before. It is not scored on an image that it learned.
            hold_out: Take a tenth of the training images for validation, if there is none.
            cache_dir: Where the pixels go if they are too many for memory.
            workers: The processes of a cluster, to share the decoding among.
        """
        inspection = self._inspect(image, seen, cache_dir, workers)
        found = inspection.before_training()
        train, validation, test = self._rows_by_split(left_out_by(found))
        if hold_out and not validation:
            facts, labels = inspection.facts[train], [self._examples[row].labels for row in train]
            chosen = choose_held_out(
                labels, facts["unit"], seed, learned=facts["learned"], validated=facts["validated"]
            )
            train, validation = np.delete(train, chosen).tolist(), [train[i] for i in chosen]
        splits = Splits(self, inspection, found, [train, validation, test], seen)
        if hold_out and not validation:
            splits.require_trainable()
            raise InputError(
                f"The model has already learned the images in {self.source}, or their copies or "
                "groups, so none is left to validate it on. Add new images, or start from the "
                "published weights."
                if splits.train.learned.any()
                else f"{self.source} has too few different images or groups to hold any out for "
                "validation. Add some, or give a validation split."
            )
        return splits

    def restore(
        self,
        split_file: str | os.PathLike[str],
        image: InputSize | None = None,
        *,
        seen: Seen = _NOTHING,
        cache_dir: CacheDir = None,
        workers: Workers | None = None,
    ) -> "Splits":
        """As `prepare`, but with exactly the splits that `Splits.save` wrote."""
        rows = rows_listed_in(Path(split_file), self._examples)
        kept = {row for part in rows for row in part}
        inspection = self._inspect(image, seen, cache_dir, workers)
        if lost := [finding.problem for finding in inspection.unreadable if finding.row in kept]:
            raise InputError(f"The data has changed. {lost[0].file}: {lost[0].message}")
        found = [f for f in inspection.before_training() if not (f.leaves_out and f.row in kept)]
        return Splits(self, inspection, found, rows, seen)

    def unlearned(self, seen: Seen = _NOTHING, image: InputSize | None = None) -> Unlearned:
        """The test split, else the validation split, else everything; less what a model learned.

        With an `image`, as for `prepare`, the pixels are kept.
        """
        name = "test" if len(self.test) else "validation" if len(self.validation) else "all"
        rows = [row for row, e in enumerate(self._examples) if name in (e.split, "all")]
        # The other splits matter only in that they may hold learned images, with copies here.
        inspection = self._inspect(image, seen, rows=None if seen else rows)
        rows = rows if seen else list(range(len(rows)))
        unreadable = [
            f for f in inspection.unreadable if name in (inspection.examples[f.row].split, "all")
        ]
        learned = inspection.learned_among(rows)
        gone = left_out_by(unreadable + learned)
        split = self._split_of(inspection, [row for row in rows if row not in gone])
        where = self.source if name == "all" else f"the {name} split of {self.source}"
        if not len(split):
            first = (learned + unreadable)[0].problem
            raise InputError(
                f"No image in {where} is left to score. Give images that the model has not "
                f"learned. For one, {first.file}: {first.message}"
            )
        unusable = [p for p in self.problems if p.kind == "missing"]
        unusable += [finding.problem for finding in unreadable]
        notes = inspection.notes + _notes_on_scoring(name, split, seen, unusable, learned)
        return Unlearned(
            "validation" if name == "all" and split.validated.all() else name,
            split,
            self.problems + [finding.problem for finding in unreadable + learned],
            len(unusable),
            len(learned),
            notes,
        )

    def suggested_size(self, default: tuple[int, int]) -> tuple[int, int]:
        return default

    def require_trainable(self) -> None:
        """Refuse data that no classifier could be learned from."""
        learnable = [name for name, count in self._counts(self.train.examples).items() if count]
        if len(learnable) < 2 - self.multi_label:
            lost = [problem for problem in self.problems if problem.kind in findings.LEAVING_OUT]
            what = f'only one class, "{learnable[0]}",' if learnable else "no images"
            raise InputError(
                f"{self.source} has {what} to train on. Give at least two classes: one folder for "
                "each, inside train/ if there are splits, or a table with their labels."
                + (f" Some were left out, as {lost[0].file}: {lost[0].message}" if lost else "")
            )
        scored = self._counts(self.validation.examples + self.test.examples)
        unseen = [n for n in self.class_names if scored[n] and not self._listed_in_training[n]]
        if unseen and not self.multi_label:
            raise InputError(
                f"{self.source} has validation or test images of {some_of(unseen)}, but no "
                f"training images; training has {some_of(learnable)}. Rename or remove them."
            )

    def report(self) -> dict[str, Any]:
        """How the data was read, the counts of its images and its problems, ready for JSON."""
        splits = self._splits()
        examples = [example for split in splits.values() for example in split.examples]
        return {
            "images": len(examples),
            "classes": self._counts(examples),
            "splits": {name: len(split) for name, split in splits.items()},
            "multi_label": self.multi_label,
            "groups": len({example.group for example in examples} - {None}) or None,
            "reading": self.reading,
            "problems": [asdict(problem) for problem in self.problems],
        }

    def describe(self) -> str:
        """The report in words, as `check` and `train` print it."""
        report = self.report()
        lines = [self.reading]
        classes = [f"{count:>9,}  {name}" for name, count in report["classes"].items()]
        lines += classes[:_CLASSES_DESCRIBED]
        if more := len(classes[_CLASSES_DESCRIBED:]):
            lines.append(f"{'':>9}  and {more:,} more, which `check --json` lists")
        lines += self._remarks() + findings.summarise(self.problems)
        splits = ", ".join(f"{count:,} {name}" for name, count in report["splits"].items() if count)
        groups = f" in {report['groups']:,} groups" if report["groups"] else ""
        lines.append(
            f"{report['images']:,} usable images ({splits}){groups}, {len(classes):,} "
            f"{'labels' if self.multi_label else 'classes'}. Problems: {len(self.problems):,}."
        )
        return "\n".join(lines)

    def _remarks(self) -> list[str]:
        return []

    def _splits(self) -> dict[str, Split]:
        return dict(zip(SPLITS, (self.train, self.validation, self.test), strict=True))

    def _rows_by_split(self, without: Iterable[int] = ()) -> list[list[int]]:
        rows = sorted(set(range(len(self._examples))).difference(without))
        return [[row for row in rows if self._examples[row].split == name] for name in SPLITS]

    def _counts(self, examples: Iterable[Example]) -> dict[str, int]:
        counts = Counter(label for example in examples for label in example.labels)
        return {name: counts[name] for name in self.class_names}

    def _split_of(self, inspection: Inspection, rows: list[int]) -> Split:
        examples, facts = [inspection.examples[row] for row in rows], inspection.facts[rows]
        return Split(examples, self.class_names, self.multi_label, facts, inspection.decoded)

    def _inspect(
        self,
        image: InputSize | None,
        seen: Seen,
        cache_dir: CacheDir = None,
        workers: Workers | None = None,
        rows: list[int] | None = None,
    ) -> Inspection:
        examples = self._examples if rows is None else [self._examples[row] for row in rows]
        spec = CHECKING_SPEC if image is None else _spec_of(image)
        decoded = Decoded(examples, spec, image is not None, cache_dir, workers)
        inspection = Inspection(examples, decoded, seen)
        bad = [p for p in self.problems if p.kind == "missing"]
        bad += [finding.problem for finding in inspection.unreadable]
        if 2 * len(bad) > self._total or 2 * len(decoded.errors) > len(examples):
            raise InputError(
                f"{len(bad)} of the {self._total} images in {self.source} cannot be used, so the "
                f"path or the format is probably wrong. For one, {bad[0].file}: {bad[0].message}"
            )
        return inspection


class Splits(Dataset):
    """What `prepare` returns: usable images in three splits, with nothing leaking between them.

    It is a data set whose splits are settled, so preparing it again keeps them.
    """

    def __init__(
        self,
        data: Dataset,
        inspection: Inspection,
        found: Sequence[Finding],
        rows: Sequence[list[int]],
        seen: Seen,
    ) -> None:
        kept = ("source", "reading", "locations", "options", "multi_label", "class_names")
        vars(self).update({name: vars(data)[name] for name in kept})
        self._total, self._listed_in_training = data._total, data._listed_in_training
        self._inspection, self._seen_before = inspection, seen
        # How pictures become the pixels of the splits.
        self.image = inspection.decoded.image
        train, validation, self.test = (data._split_of(inspection, part) for part in rows)
        held_out = [example._replace(split="validation") for example in validation.examples]
        self.train, self.validation = train, replace(validation, examples=held_out)
        self._examples = train.examples + held_out + self.test.examples

        problems = data.problems + [finding.problem for finding in found]
        if len(train) and not isinstance(data, Splits):
            usable = (e for e in train.examples + validation.examples if e.split == "train")
            problems += findings.find_weak_classes(self._counts(usable))
        self.problems = list(dict.fromkeys(problems)) if isinstance(data, Splits) else problems

    @property
    def seen(self) -> Seen:
        """What a model has seen once it is trained on these splits."""
        return self._seen_before.with_learned(self.train).with_validated(self.validation)

    @property
    def units(self) -> np.ndarray:
        """`Split.units` of the training images, and then of the validation images."""
        return np.concatenate([self.train.units, self.validation.units])

    def folds(self, k: int, seed: int = 0) -> np.ndarray:
        """`Split.folds` of the training images and then the validation images, as one set."""
        labels = [example.labels for example in self.train.examples + self.validation.examples]
        return choose_folds(labels, self.units, k, seed)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write which images are in which split, for `Dataset.restore`."""
        write_split(Path(path), {name: split.examples for name, split in self._splits().items()})

    def _remarks(self) -> list[str]:
        remarks = list(self._inspection.notes)
        if learned := self.train.learned.sum():
            remarks.append(
                f"The model has already learned {learned:,} of the training images, and none of "
                f"the validation images; {self.validation.validated.sum():,} of those validated "
                "it before."
            )
        return remarks


def _spec_of(image: InputSize) -> ImageSpec:
    if isinstance(image, ImageSpec):
        return image
    size = getattr(image, "input_shape", None)
    size = size[1:3] if size else (image, image) if isinstance(image, int) else image
    if not (
        isinstance(size, Sequence)
        and len(size) == 2
        and all(type(n) is int and n > 0 for n in size)
    ):
        raise InputError(
            f"{image!r} gives no image size. Pass a side such as 224, a (height, width), or a "
            "model whose input has a fixed size."
        )
    return ImageSpec(*size)


def _notes_on_scoring(
    name: str, split: Split, seen: Seen, unusable: list[Problem], learned: list[Finding]
) -> list[str]:
    notes = findings.summarise(unusable)
    if learned:
        in_groups = sum(finding.problem.kind == "learned_group" for finding in learned)
        notes.append(
            f"Left out {len(learned):,} images that the model has learned, or copies of them."
            + f" Of those, {in_groups:,} only share a group with such images; if the ids just "
            "happen to agree, pass --group-column none." * bool(in_groups)
        )
    if validated := split.validated.sum():
        notes.append(
            f"{validated:,} of the {len(split):,} images scored were the model's validation "
            "images. They helped to choose its weights, so their scores lean high."
        )
    elif name == "all" and not learned and not seen.is_complete:
        notes.append(
            "The data has no test or validation split, and the model does not record which images "
            "it learned. If it was trained on these, this score is too high."
        )
    return notes
