"""Choosing the images that int8 is calibrated on, and the others that it is judged on."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from densenet_keras.data import Dataset, Split
from densenet_keras.data.examples import Example
from densenet_keras.errors import ImageError, InputError
from densenet_keras.evaluation.scoring import run_folder_of
from densenet_keras.exporting.own_data import named_data, own_data
from densenet_keras.images import read_pixels
from densenet_keras.images.listing import image_files
from densenet_keras.prefetching import prefetched
from densenet_keras.progress import remark
from densenet_keras.spec import SPLIT_FILE, ImageSpec, LabelSpec

# Ranges hardly move after the first hundred images; a loss of one point shows in two thousand.
_MOST_TO_CALIBRATE = 100
_MOST_TO_JUDGE = 2000
_FEWEST_UNLABELLED = 20


@dataclass(frozen=True)
class Int8Images:
    calibration: list[Example]
    judging: list[Example]
    # Whether the images carry labels that the model knows.
    labelled: bool


def choose_images(source: Any, data: Any, labels: LabelSpec, held_out: str = "") -> Int8Images:
    """Training images to calibrate and validation images to judge; never the test's."""
    if isinstance(data, str | PathLike) and (files := _loose_files(Path(data))):
        tested = _test_file_names(source)
        untested = [file for file in files if Path(file).name not in tested]
        return _halved([Example(file, file, file, ()) for file in untested], data)
    if data is not None:
        data = named_data(source, data, "--int8")
        if not _knows_labels(labels, data) and not len(data.validation):
            return _halved(data.train.examples, data.source)
    data = own_data(source, data, "--int8", held_out)
    if not len(data.train):
        raise InputError(f"--int8 calibrates on training images, and {data.source} has none.")
    return Int8Images(
        _some(data.train, _MOST_TO_CALIBRATE),
        _some(data.validation, _MOST_TO_JUDGE),
        _knows_labels(labels, data),
    )


def _loose_files(folder: Path) -> list[str]:
    """The images of a folder that has them all at its top, or else none."""
    files = image_files(folder) if folder.is_dir() else []
    return files if all(Path(file).parent == folder for file in files) else []


def _test_file_names(source: Any) -> set[str]:
    """A run's table may have kept its test images in one folder with the others."""
    run = run_folder_of(source)
    keys = json.loads((run / SPLIT_FILE).read_bytes())["test"] if run else []
    return {Path(key).name for key in keys}


def _knows_labels(labels: LabelSpec, data: Dataset) -> bool:
    return set(data.class_names) <= set(labels.names) and labels.multi_label >= data.multi_label


def _halved(examples: Sequence[Example], where: Any) -> Int8Images:
    if len(examples) < _FEWEST_UNLABELLED:
        raise InputError(
            f"--int8 needs at least {_FEWEST_UNLABELLED} images that are not for testing, and "
            f"{where} has {len(examples)}. Give some hundreds, like those the model will see."
        )
    shuffled, count = _shuffled(examples), min(len(examples) // 2, _MOST_TO_CALIBRATE)
    return Int8Images(shuffled[:count], shuffled[count:][:_MOST_TO_JUDGE], labelled=False)


def _some(split: Split, most: int) -> list[Example]:
    return _shuffled(split.examples)[:most]


def _shuffled(examples: Sequence[Example]) -> list[Example]:
    return [examples[index] for index in np.random.default_rng(0).permutation(len(examples))]


def readable(examples: Sequence[Example], spec: ImageSpec) -> Iterator[tuple[Example, np.ndarray]]:
    """Each example that can be read, with its pixels."""
    errors = []

    def read(example: Example) -> np.ndarray | None:
        try:
            return read_pixels(example.source(), spec)
        except ImageError as error:
            errors.append(f"{example.name}: {error}")
            return None

    for example, pixels in zip(examples, prefetched(read, examples), strict=True):
        if pixels is not None:
            yield example, pixels
    if 2 * len(errors) > len(examples):
        raise InputError(
            f"{len(errors)} of {len(examples)} images cannot be read, so the path or the format is "
            f"probably wrong. {errors[0]}"
        )
    if errors:
        remark(f"Left out {len(errors):,} unreadable images, such as {errors[0]}")
