"""Turning whatever the user calls a model into class probabilities."""

from collections.abc import Iterable, Iterator
from itertools import tee
from os import PathLike
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, cast

import numpy as np

from densenet_keras.client import Client, is_url
from densenet_keras.errors import ImageError, InputError
from densenet_keras.images import ImageSource, named_images
from densenet_keras.inference.runtime import is_export
from densenet_keras.spec import LabelSpec, Prediction

if TYPE_CHECKING:
    import keras


class Predictor(Protocol):
    @property
    def labels(self) -> LabelSpec: ...

    def probabilities(self, sources: Iterable[ImageSource]) -> Iterator[np.ndarray | ImageError]:
        """For each image, in order: its probabilities in class order, or why it has none."""


PredictorSource: TypeAlias = "Predictor | keras.Model | str | PathLike[str]"


def has_layers(model: str) -> bool:
    """Whether a name or path means a Keras model, and not an export or a server."""
    return not is_url(model) and not is_export(model)


def open_predictor(model: PredictorSource) -> Predictor:
    """Open a Keras model, run folder, `.keras` file, export, pretrained name or server URL."""
    if isinstance(model, str) and is_url(model):
        return Client(model)
    if hasattr(model, "probabilities"):
        return cast(Predictor, model)
    from densenet_keras.inference.local import open_local

    return open_local(model)


def stream_predictions(
    model: PredictorSource, images: Any, top: int | None = None
) -> Iterator[Prediction]:
    """As `predict`, one image at a time and in constant memory."""
    if top is not None and top < 1:
        raise InputError(f"top must be at least 1, not {top}.")
    predictor = open_predictor(model)
    if isinstance(predictor, Client):
        yield from predictor.stream(images, top)
        return
    named, again = tee(named_images(images))
    rows = predictor.probabilities(source for _, source in again)
    for (name, _), row in zip(named, rows, strict=True):
        if isinstance(row, ImageError):
            yield Prediction(name, error=str(row))
        else:
            yield predictor.labels.rank(name, row.tolist(), top)


def predict(model: PredictorSource, images: Any, top: int | None = None) -> list[Prediction]:
    """The best classes for each image. An unreadable image gets an `error` in their place.

    >>> predict("densenet121", "photo.jpg")[0].classes

    Args:
        model: A Keras model, run folder, `.keras` file, export, pretrained name or server URL.
        images: Files, folders, encoded bytes, Pillow images or arrays in 0-255; one or many.
        top: How many classes to give. The default is 5, or every label of a multi-label model.
    """
    return list(stream_predictions(model, images, top))
