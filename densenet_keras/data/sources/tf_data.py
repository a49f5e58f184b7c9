"""Read a `tf.data.Dataset`. It has no random access, so it is run once into a scratch file."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from densenet_keras.data.examples import Listing
from densenet_keras.data.scratch import Scratch
from densenet_keras.data.sources.arrays import read_arrays
from densenet_keras.errors import InputError
from densenet_keras.images import read_pixels


def read_tf_data(dataset: Any, class_names: list[str] | None) -> Listing:
    import tensorflow as tf

    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise InputError("The tf.data.Dataset never ends. Pass it without .repeat().")
    scratch = Scratch.on_disk()
    images, labels = [], []
    for element in dataset.as_numpy_iterator():
        image, label = _image_and_label(element)
        is_batch = np.ndim(image) == 4 or (np.ndim(image) == 1 and image.dtype == object)
        for one_image, one_label in (
            zip(image, label, strict=True) if is_batch else [(image, label)]
        ):
            images.append(_keep(one_image, scratch))
            labels.append(np.asarray(one_label).tolist())
    # keras.utils.image_dataset_from_directory leaves the names on the data set.
    listing = read_arrays(images, labels, class_names or getattr(dataset, "class_names", None))
    listing.source = "a tf.data.Dataset"
    return listing


def _image_and_label(element: Any) -> tuple[Any, Any]:
    if isinstance(element, Mapping) and {"image", "label"} <= element.keys():
        return element["image"], element["label"]
    if isinstance(element, tuple) and len(element) == 2:
        return element
    raise InputError(
        'The tf.data.Dataset must yield (image, label) pairs, or dicts with "image" and "label". '
        "Use .map() to make it so."
    )


def _keep(image: Any, scratch: Scratch) -> Any:
    """Put an image aside, and return the function that fetches it."""
    if isinstance(image, bytes):
        return partial(scratch.read, scratch.append(image), len(image))
    pixels = read_pixels(image)
    return partial(scratch.read_array, scratch.append(pixels.tobytes()), pixels.shape)
