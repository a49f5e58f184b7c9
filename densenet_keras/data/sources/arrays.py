"""Read images and labels that are already in Python."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from densenet_keras.data.examples import Example, Listing, class_name
from densenet_keras.errors import InputError


def read_arrays(images: Any, labels: Any, class_names: list[str] | None) -> Listing:
    """Images are rows of an array, or any image sources. They are not copied."""
    if hasattr(images, "__array__"):
        images = np.asarray(images)
    if not all(hasattr(part, "__len__") and not isinstance(part, str) for part in (images, labels)):
        raise InputError("Pass (images, labels) as two arrays or lists of the same length.")
    if len(images) != len(labels):
        raise InputError(f"There are {len(images)} images but {len(labels)} labels. Give one each.")
    if len(images) == 0:
        raise InputError("The arrays are empty. Pass at least one image.")
    names, declared, multi_label = _label_names(labels, class_names)
    examples = []
    for index, (image, own) in enumerate(zip(images, names, strict=True)):
        if isinstance(image, str | os.PathLike):
            path = str(os.fspath(image))
            examples.append(Example(path, path, path, own))
        else:
            examples.append(Example(f"image {index}", str(index), image, own))
    return Listing("arrays", examples, multi_label, declared)


def _label_names(
    labels: Any, class_names: list[str] | None
) -> tuple[list[tuple[str, ...]], list[str] | None, bool]:
    """Each image's labels by name, the classes if the labels imply them, and if multi-label."""
    rows = np.asarray(labels).tolist() if hasattr(labels, "__array__") else list(labels)
    rows = [
        list(row) if isinstance(row, list | tuple | set | np.ndarray) else [row] for row in rows
    ]
    widths = {len(row) for row in rows}
    is_numeric = not any(isinstance(value, str | bytes) for row in rows for value in row)
    if is_numeric and len(widths) == 1 and max(widths) > 1:
        class_names = class_names or [str(column) for column in range(max(widths))]
        rows = _marked_columns(np.array(rows), class_names)
    names = [tuple(filter(None, (_name(value, class_names) for value in row))) for row in rows]
    return names, class_names, any(len(row) != 1 for row in rows)


def _marked_columns(matrix: np.ndarray, class_names: Sequence[str]) -> list[list[int]]:
    if matrix.shape[1:] != (len(class_names),) or not np.isin(matrix, (0, 1)).all():
        raise InputError(
            f"Labels of shape {matrix.shape} must hold only 0 and 1, in one column for each of "
            f"the {len(class_names)} classes. Round soft labels, or pass one class for each image."
        )
    return [np.flatnonzero(row).tolist() for row in matrix]


def _name(value: Any, class_names: list[str] | None) -> str:
    """A label's name, which is empty for None and NaN."""
    if isinstance(value, str | bytes):
        return class_name(value.decode() if isinstance(value, bytes) else value)
    if value is None or np.isnan(value):
        return ""
    if value != int(value):
        raise InputError(f"The label {value} is not a class. Pass whole numbers or names.")
    if class_names is None:
        return str(int(value))
    if not 0 <= value < len(class_names):
        raise InputError(
            f"The label {value} is not a position in the {len(class_names)} class_names. Count "
            "from 0, and name every class."
        )
    return class_names[int(value)]
