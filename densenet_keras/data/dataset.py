"""Labelled images: as they are listed, and as they are checked and split for training."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np

from densenet_keras.data import findings, ties
from densenet_keras.data.decoding import CHECKING_SPEC, CacheDir, Decoded, Workers
from densenet_keras.data.description import Described
from densenet_keras.data.examples import SPLITS, Example, Listing, Problem, natural_order, some_of
from densenet_keras.data.findings import Finding
from densenet_keras.data.holdout import choose_folds
from densenet_keras.data.inspection import Inspection, left_out_by
from densenet_keras.data.options import DataOptions
from densenet_keras.data.pool import Folder, check_pool, list_pool
from densenet_keras.data.seen import Seen
from densenet_keras.data.sizes import Sizes
from densenet_keras.data.split import FACTS, Split
from densenet_keras.data.split_file import rows_listed_in, write_split
from densenet_keras.data.unlearned import Unlearned
from densenet_keras.errors import InputError
from densenet_keras.images import white_level
from densenet_keras.spec import ImageSpec, ModelSpec

# Smaller pictures of different things can be all but equal, so only exact copies count.
_LEAST_SIDE_WITH_DETAIL = 16
_NOTHING = Seen()

# A model with one image input, a side, a (height, width) or a whole specification.
type InputSize = ImageSpec | int | tuple[int, int] | Any


class Dataset(Described):
    """What `load_dataset` returns: labelled images, listed but not yet read. It never changes.

    Data that came with no splits is all in `train`. `prepare` checks and splits it.
    """

    def __init__(self, listing: Listing) -> None:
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

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self):
            raise AttributeError(f"A data set never changes. Load it again for another {name}.")
        super().__setattr__(name, value)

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
    ) -> Splits:
        """Decode each image once, leave out what would spoil training, and split the rest.

        >>> splits = load_dataset("photos/").prepare(224)

        Args:
            image: A model, a side or a (height, width). The pixels are kept at that size.
            seed: Decides which images are held out.
            seen: What a model has seen, so as not to score it on an image that it has learned.
                A model given as `image` brings its own.
            hold_out: Take a tenth of the training images for validation, if there is none.
            cache_dir: Where the pixels go if they are too many for memory.
            workers: The processes of a cluster, to share the decoding among.
        """
        if not seen and (spec := _model_spec(image)):
            seen = Seen.of(spec)
        inspection = self._inspect(self._examples, image, seen, cache_dir, workers)
        found = inspection.before_training()
        train, validation, test = self._rows_by_split(left_out_by(found))
        if hold_out and self._lacks_validation(validation, found):
            train, validation = inspection.hold_out(train, validation, seed)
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
    ) -> Splits:
        """As `prepare`, but with exactly the splits that `Splits.save` wrote."""
        rows = rows_listed_in(Path(split_file), self._examples)
        kept = {row for part in rows for row in part}
        inspection = self._inspect(self._examples, image, seen, cache_dir, workers)
        if lost := [finding.problem for finding in inspection.unreadable if finding.row in kept]:
            raise InputError(f"The data has changed. {lost[0].file}: {lost[0].message}")
        found = [f for f in inspection.before_training() if not (f.leaves_out and f.row in kept)]
        return Splits(self, inspection, found, rows, seen)

    def unlearned(self, seen: Seen = _NOTHING, image: InputSize | None = None) -> Unlearned:
        """The test split, else the validation split, else everything; less what a model learned.

        With an `image`, as for `prepare`, the pixels are kept.
        """
        name = "test" if len(self.test) else "validation" if len(self.validation) else "all"
        scored = [example for example in self._examples if name in (example.split, "all")]
        inspection = self._inspect(scored, image, seen)
        files = inspection.decoded.files
        is_cleared = not seen or seen.has_tested(files[files != 0]).all()
        if not is_cleared and len(scored) < len(self._examples):
            # The other splits may hold learned images, of which these are crops or group-mates.
            others = [example for example in self._examples if example.split != name]
            inspection = self._inspect(scored + others, image, seen)

        rows = range(len(scored))
        found = inspection.learned_among(rows) + [f for f in inspection.unreadable if f.row in rows]
        split = self._split_of(inspection, sorted(set(rows) - left_out_by(found)))
        if not len(split):
            where = self.source if name == "all" else f"the {name} split of {self.source}"
            why = "".join(f" For one, {f.problem.file}: {f.problem.message}" for f in found[:1])
            raise InputError(
                f"No image in {where} is left to score. Give images that the model has not "
                f"learned.{why}"
            )
        problems = self.problems + [finding.problem for finding in found]
        return Unlearned.of(name, split, problems, seen, inspection.notes)

    def suggested_size(self, default: tuple[int, int]) -> tuple[int, int]:
        """The (height, width) to train at: `default`, unless the images are far from square.

        Then it is their shape, at about as many pixels, in multiples of 32.
        """
        return self._sizes.suggested(default)

    @property
    def has_thumbnails(self) -> bool:
        """Whether nearly all the images have at most 64 x 64 pixels."""
        return self._sizes.are_thumbnails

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

    def _lacks_validation(self, rows: list[int], found: Sequence[Finding]) -> bool:
        """The user's own split stands, unless the model knew part of it, or a source had none."""
        learned = (self._examples[f.row] for f in found if f.problem.kind in findings.LEARNED)
        if not rows or any(example.split == "validation" for example in learned):
            return True
        counts = self._counts(self._examples[row] for row in rows)
        return len(self.locations) > 1 and not all(counts.values())

    def _rows_by_split(self, without: Iterable[int] = ()) -> list[list[int]]:
        rows = sorted(set(range(len(self._examples))).difference(without))
        return [[row for row in rows if self._examples[row].split == name] for name in SPLITS]

    def _split_of(self, inspection: Inspection, rows: list[int]) -> Split:
        examples, facts = [inspection.examples[row] for row in rows], inspection.facts[rows]
        return Split(examples, self.class_names, self.multi_label, facts, inspection.decoded)

    @cached_property
    def _sizes(self) -> Sizes:
        return Sizes(self._examples)

    @cached_property
    def _white(self) -> int | None:
        return white_level(example.source for example in self.train.examples or self._examples)

    def _inspect(
        self,
        examples: Sequence[Example],
        image: InputSize | None,
        seen: Seen,
        cache_dir: CacheDir = None,
        workers: Workers | None = None,
    ) -> Inspection:
        spec = _image_spec(image)
        spec = replace(spec, white=spec.white or self._white)
        decoded = Decoded(examples, spec, image is not None, cache_dir, workers)
        bad = [p for p in self.problems if p.kind == "missing"]
        bad += [Problem(examples[row].name, "", why) for row, why in sorted(decoded.errors.items())]
        if 2 * len(bad) > self._total or 2 * len(decoded.errors) > len(examples):
            raise InputError(
                f"{len(bad)} of the {self._total} images in {self.source} cannot be used, so the "
                f"path or the format is probably wrong. For one, {bad[0].file}: {bad[0].message}"
            )
        has_detail = min(self._sizes.median) >= _LEAST_SIDE_WITH_DETAIL
        return Inspection(examples, decoded, seen, self.multi_label, has_detail, workers)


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
        self.source, self.reading = data.source, data.reading
        self.locations, self.options = data.locations, data.options
        self.multi_label, self.class_names = data.multi_label, data.class_names
        self._total, self._listed_in_training = data._total, data._listed_in_training
        self._sizes, self._white = data._sizes, data._white
        self._inspection, self._seen_before = inspection, seen
        # How pictures become the pixels of the splits.
        self.image = inspection.decoded.image
        train, validation, self.test = (data._split_of(inspection, part) for part in rows)
        held_out = [example._replace(split="validation") for example in validation.examples]
        self.train, self.validation = train, replace(validation, examples=held_out)
        self._examples = self._in_splits()

        problems = data.problems + [finding.problem for finding in found]
        if isinstance(data, Splits):  # Some of them have been found for a second time.
            problems = list(dict.fromkeys(problems))
        elif len(train):
            usable = (e for e in train.examples + validation.examples if e.split == "train")
            problems += findings.find_weak_classes(self._counts(usable))
        self.problems = problems

    @property
    def seen(self) -> Seen:
        """What a model has seen once it is trained on these splits."""
        return self._seen_before.after_training(self.train, self.validation, self.test)

    @property
    def units(self) -> np.ndarray:
        """`Split.units` of the training images, and then of the validation images."""
        return np.concatenate([self.train.units, self.validation.units])

    def folds(self, k: int, seed: int = 0) -> np.ndarray:
        """`Split.folds` of the training images and then the validation images, as one set."""
        labels = [example.labels for example in self.train.examples + self.validation.examples]
        return choose_folds(labels, self.units, k, seed)

    def unlabelled(
        self,
        folders: Folder | Sequence[Folder],
        *,
        cache_dir: CacheDir = None,
        workers: Workers | None = None,
    ) -> Split:
        """The readable images at any depth in some folders, each once, at these splits' size.

        None is a labelled image, a near copy of one, or in a group with validation or test
        images. What is left out is printed.
        """
        folders = [folders] if isinstance(folders, str | os.PathLike) else folders
        examples = list_pool(folders, DataOptions(**self.options))
        scored = self.validation.examples + self.test.examples
        return check_pool(examples, self._inspection, scored, cache_dir, workers)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write which images are in which split, for `Dataset.restore`."""
        write_split(Path(path), {name: split.examples for name, split in self._splits().items()})

    def _decisions(self) -> list[str]:
        lines = super()._decisions()
        if white := self.image.white:
            lines.append(f"Range: in 16-bit images, {white:,} is taken as white.")
        if white and (self._white or 0) > white:
            lines.append(
                f"That is the model's own range, and these images reach {self._white:,}, so their "
                "brightest parts are lost. To keep them, start from the published weights."
            )
        lines += self._inspection.describe()
        if learned := self.train.learned.sum():
            lines.append(
                f"The model has already learned {learned:,} of the training images, and none of "
                f"the {len(self.validation):,} validation images. It was validated on "
                f"{self.validation.validated.sum():,} of those before."
            )
        return lines


def _model_spec(image: InputSize | None) -> ModelSpec | None:
    """The record that one of our models carries in a layer."""
    specs = (getattr(layer, "spec", None) for layer in getattr(image, "layers", ()))
    return next((spec for spec in specs if isinstance(spec, ModelSpec)), None)


def _image_spec(image: InputSize | None) -> ImageSpec:
    if image is None or isinstance(image, ImageSpec):
        return image or CHECKING_SPEC
    if spec := _model_spec(image):
        return spec.image
    size = getattr(image, "input_shape", ())[1:3] or image
    match (size, size) if isinstance(size, Integral) else size:
        case (Integral() as height, Integral() as width) if min(int(height), int(width)) > 0:
            return ImageSpec(int(height), int(width))
    raise InputError(
        f"{image!r} gives no image size. Pass a side such as 224, a (height, width), or a model "
        "whose input has a fixed size."
    )
