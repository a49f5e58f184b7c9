"""Turning whatever the user calls a model into class probabilities."""

from collections.abc import Iterable, Iterator
from os import PathLike
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, cast

from densenet_keras.client import Client, is_url
from densenet_keras.errors import ImageError
from densenet_keras.images import ImageSource
from densenet_keras.images.answering import predictions_for
from densenet_keras.locations import locate
from densenet_keras.spec import Answer, LabelSpec, Prediction

if TYPE_CHECKING:
    import keras

    from densenet_keras.inference.early_exit import Cascade


class Predictor(Protocol):
    @property
    def labels(self) -> LabelSpec: ...

    def answers(
        self, sources: Iterable[ImageSource], embeddings: bool = False
    ) -> Iterator[Answer | ImageError]:
        """For each image, in order: the model's answer, or why it has none."""


PredictorSource: TypeAlias = "Predictor | Cascade | keras.Model | str | PathLike[str]"


def has_layers(model: str) -> bool:
    """Whether a name or path means a Keras model, and not an export or a server."""
    return locate(model).has_layers


def open_predictor(model: PredictorSource) -> Predictor:
    """Open a Keras model, run folder, `.keras` file, export, pretrained name or server URL."""
    if isinstance(model, str) and is_url(model):
        return Client(model)
    if hasattr(model, "answers"):
        return cast(Predictor, model)
    from densenet_keras.inference.local import open_local

    return open_local(model)


def stream_predictions(
    model: PredictorSource, images: Any, top: int | None = None, *, embeddings: bool = False
) -> Iterator[Prediction]:
    """As `predict`, one image at a time and in constant memory."""
    return predictions_for(
        images, top, lambda sources: open_predictor(model).answers(sources, embeddings)
    )


def predict(
    model: PredictorSource, images: Any, top: int | None = None, *, embeddings: bool = False
) -> list[Prediction]:
    """The best classes for each image. An unreadable image gets an `error` in their place.

    >>> predict("densenet121", "photo.jpg")[0].classes

    Args:
        model: A Keras model, run folder, `.keras` file, export, pretrained name, server URL or
            cascade.
        images: Files, folders, encoded bytes, Pillow images or arrays in 0-255; one or many.
        top: How many classes to give. The default is 5, or every label of a multi-label model.
        embeddings: Also give each image's pooled features, as its `embedding`.
    """
    return list(stream_predictions(model, images, top, embeddings=embeddings))
