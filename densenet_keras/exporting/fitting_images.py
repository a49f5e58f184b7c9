"""The images that int8, early exits and `unsure` are fitted and judged on. Never the test's."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from densenet_keras.data import Dataset, Seen, Split, Splits
from densenet_keras.data.examples import Example, Listing
from densenet_keras.errors import InputError
from densenet_keras.images import read_pixels
from densenet_keras.images.listing import image_files
from densenet_keras.inference.routing import Arrays, joined
from densenet_keras.models import Classifier
from densenet_keras.prefetching import prefetched
from densenet_keras.progress import progress_bar, remark
from densenet_keras.runs import dataset_for
from densenet_keras.spec import SPLIT_FILE, ImageSpec

# Ranges hardly move after the first hundred images; a loss of one point shows in two thousand.
_MOST_TO_CALIBRATE = 100
_MOST_TO_JUDGE = 2000
_FEWEST_UNLABELLED = 20
_BATCH_SIZE = 16


@dataclass(frozen=True)
class Int8Images:
    calibration: Split
    judging: Split
    # Whether the images carry labels that the model knows.
    labelled: bool


def seen_by(classifier: Classifier) -> Seen:
    return Seen.of(classifier.spec, classifier.run_folder)


def splits_for(classifier: Classifier, dataset: Dataset, image: ImageSpec | None = None) -> Splits:
    """The data, with the images that validated the model's training as its validation split."""
    seen = seen_by(classifier)
    if not seen and not len(dataset.validation):
        remark(
            "The model does not record which images it learned, so a tenth of these will judge "
            "it. If it was trained on them, the figures are too good; give it others."
        )
    return dataset.prepare(image, seen=seen)


def unlearned_images(classifier: Classifier, data: Any) -> Split:
    """Every image outside the test split that the model is known not to have learned."""
    dataset, seen = dataset_for(classifier.origin, data), seen_by(classifier)
    if not seen and not len(dataset.validation):
        raise InputError(
            "The model does not record which images it learned, and a precision measured on those "
            "would be false. Give --data with a validation split of images that it has not seen."
        )
    splits = dataset.prepare(seen=seen)
    if not seen.is_complete:
        return splits.validation
    old, new = splits.validation, splits.train.subset(~splits.train.learned)
    return replace(old, examples=old.examples + new.examples, facts=np.r_[old.facts, new.facts])


def int8_images(classifier: Classifier, data: Any) -> Int8Images:
    """Training images to calibrate and validation images to judge. Labels are optional."""
    labels = classifier.spec.labels
    dataset = _flat_folder(classifier, data) or dataset_for(classifier.origin, data)
    has_known_classes = set(dataset.class_names) <= set(labels.names)
    labelled = has_known_classes and labels.multi_label >= dataset.multi_label
    if not labelled and not len(dataset.validation):
        return _halved(dataset.prepare(hold_out=False))
    splits = splits_for(classifier, dataset)
    if not len(splits.train):
        raise InputError(f"--int8 calibrates on training images, and {dataset.source} has none.")
    train, validation = _shuffled(splits.train), _shuffled(splits.validation)
    return Int8Images(
        splits.train.subset(train[:_MOST_TO_CALIBRATE]),
        splits.validation.subset(validation[:_MOST_TO_JUDGE]),
        labelled,
    )


def batches_of(images: Split, spec: ImageSpec) -> Iterator[np.ndarray]:
    def read(row: int) -> np.ndarray:
        return read_pixels(images.source(row), spec)

    pixels = prefetched(read, range(len(images)), ahead=_BATCH_SIZE)
    while batch := list(islice(pixels, _BATCH_SIZE)):
        yield np.stack(batch)


def answers_to(
    network: Callable[[np.ndarray], Arrays], images: Split, spec: ImageSpec, title: str
) -> Arrays:
    """A network's outputs for all the images, with a progress bar."""
    parts = []
    with progress_bar(title, len(images)) as advance:
        for pixels in batches_of(images, spec):
            parts.append(network(pixels))
            advance(len(pixels))
    return joined(parts)


def _flat_folder(classifier: Classifier, data: Any) -> Dataset | None:
    """A folder that has all its images at its top, as data with one nameless class."""
    is_folder = isinstance(data, str | PathLike) and Path(data).is_dir()
    files = image_files(Path(data)) if is_folder else []
    if not files or any(Path(file).parent != Path(data) for file in files):
        return None
    # A run's table may have kept its test images in one folder with the others.
    run = classifier.run_folder
    keys = json.loads((run / SPLIT_FILE).read_bytes())["test"] if run else []
    tested = {Path(key).name for key in keys}
    splits = ("test" if Path(file).name in tested else "train" for file in files)
    examples = [Example(f, f, f, ("",), split) for f, split in zip(files, splits, strict=True)]
    return Dataset(Listing(str(data), examples))


def _halved(splits: Splits) -> Int8Images:
    images, rows = splits.train, _shuffled(splits.train)
    if len(rows) < _FEWEST_UNLABELLED:
        raise InputError(
            f"--int8 needs at least {_FEWEST_UNLABELLED} images that are not for testing, and "
            f"{splits.source} has {len(rows)}. Give some hundreds, like those the model will see."
        )
    if splits.left_out:
        remark(f"Left out {splits.left_out:,} images that are unreadable or repeated.")
    calibration, rest = np.split(rows, [min(len(rows) // 2, _MOST_TO_CALIBRATE)])
    return Int8Images(images.subset(calibration), images.subset(rest[:_MOST_TO_JUDGE]), False)


def _shuffled(images: Split) -> np.ndarray:
    return np.random.default_rng(0).permutation(len(images))
