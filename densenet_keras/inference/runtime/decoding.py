"""From a request's tensor to the network's input, with the SavedModel's limits and refusals."""

from collections.abc import Sequence

import numpy as np
from google.protobuf.message import DecodeError

from densenet_keras.client.messages import declare
from densenet_keras.errors import ImageError, InputError
from densenet_keras.images import (
    MAX_IMAGES_PER_REQUEST,
    MAX_REQUEST_PIXELS,
    ImageSource,
    read_header,
    read_pixels,
)
from densenet_keras.images.header import REFUSALS, Header
from densenet_keras.images.limits import TOO_MANY_IMAGES, TOO_MANY_PIXELS
from densenet_keras.inference.runtime.interface import IMAGE_FEATURE
from densenet_keras.spec import ImageSpec

# The part of `tf.Example` that holds an image. TensorFlow's own class would import all of it.
_Example = declare(
    {
        "BytesList": {"value": (1, "[bytes]")},
        "Feature": {"bytes_list": (1, "BytesList")},
        "NamedFeature": {"key": (1, "string"), "value": (2, "Feature")},
        "Features": {"feature": (1, "[NamedFeature]")},
        "Example": {"features": (1, "Features")},
    }
)["Example"]


def from_files(files: Sequence[bytes] | np.ndarray, spec: ImageSpec) -> np.ndarray:
    """Every header is checked before any pixel is decoded.

    Pillow could read more kinds of file, but a server should hand strangers' bytes to few decoders.
    """
    checked_headers(files)
    return _fitted(files, spec)


def checked_headers(files: Sequence[bytes] | np.ndarray) -> list[Header]:
    """The files' headers, unless a file or the request as a whole must be refused."""
    _require_few_images(len(files))
    headers = [read_header(file) for file in files]
    for position, header in enumerate(headers):
        if header.refusal:
            raise InputError(f"Image {position}: {list(REFUSALS.values())[header.refusal]}")
    _require_few_pixels(sum(header.height * header.width for header in headers))
    return headers


def from_pictures(pictures: np.ndarray, spec: ImageSpec) -> np.ndarray:
    _require_few_images(len(pictures))
    _require_few_pixels(pictures.size // 3)
    is_ready = pictures.shape[1:3] == (spec.height, spec.width) and spec.crop is None
    return pictures if is_ready else _fitted(pictures, spec)


def from_examples(examples: np.ndarray, spec: ImageSpec) -> np.ndarray:
    _require_few_images(len(examples))
    return from_files([file_in(example) for example in examples], spec)


def file_in(example: bytes) -> bytes:
    """The image in a serialized `tf.Example`."""
    try:
        entries = _Example.FromString(example).features.feature
        [file] = {entry.key: entry.value for entry in entries}[IMAGE_FEATURE].bytes_list.value
    except DecodeError, KeyError, ValueError:
        raise InputError(
            f"Each input must be a serialized tf.Example with one file in {IMAGE_FEATURE}."
        ) from None
    return file


def _fitted(images: Sequence[ImageSource] | np.ndarray, spec: ImageSpec) -> np.ndarray:
    pixels = np.empty((len(images), spec.height, spec.width, 3), np.uint8)
    for position, image in enumerate(images):
        try:
            pixels[position] = read_pixels(image, spec)
        except ImageError as error:
            raise InputError(f"Image {position}: {error}") from None
    return pixels


def _require_few_images(count: int) -> None:
    if count > MAX_IMAGES_PER_REQUEST:
        raise InputError(TOO_MANY_IMAGES)


def _require_few_pixels(count: int) -> None:
    if count > MAX_REQUEST_PIXELS:
        raise InputError(TOO_MANY_PIXELS)
