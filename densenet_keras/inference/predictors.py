"""Turning whatever the user calls a model into class probabilities."""

from collections.abc import Iterable, Iterator
from os import PathLike
from typing import TYPE_CHECKING, Any, Protocol, cast

from densenet_keras.client import Client
from densenet_keras.errors import ImageError, InputError
from densenet_keras.images import ImageSource
from densenet_keras.images.answering import predictions_for
from densenet_keras.inference.runtime import require_precision
from densenet_keras.locations import Location, locate
from densenet_keras.predictions import Predictions
from densenet_keras.spec import Answer, LabelSpec, Prediction

if TYPE_CHECKING:
    from densenet_keras.inference.early_exit import Cascade
    from densenet_keras.models import ModelSource


class Predictor(Protocol):
    @property
    def labels(self) -> LabelSpec: ...

    def answers(
        self, sources: Iterable[ImageSource], embeddings: bool = False
    ) -> Iterator[Answer | ImageError]:
        """For each image, in order: the model's answer, or why it has none."""


type PredictorSource = Predictor | Cascade | ModelSource


def open_predictor(model: PredictorSource, *, precision: str = "float32") -> Predictor:
    """Open a Keras model, run folder, `.keras` file, export, pretrained name or server URL."""
    source = locate(model) if isinstance(model, str | PathLike) else model
    is_server = isinstance(source, Location) and source.kind == "server"
    if not (is_server or hasattr(source, "answers")):
        from densenet_keras.inference.local import open_local

        require_precision(precision)
        return open_local(source, precision)
    if precision != "float32":
        raise InputError("A server chooses its own precision. Give --precision to `serve` instead.")
    return Client(str(source)) if is_server else cast(Predictor, source)


def stream_predictions(
    model: PredictorSource,
    images: Any,
    top: int | None = None,
    *,
    embeddings: bool = False,
    precision: str = "float32",
) -> Iterator[Prediction]:
    """As `predict`, one image at a time and in constant memory."""

    def answer(sources: Iterable[ImageSource]) -> Iterator[Answer | ImageError]:
        return open_predictor(model, precision=precision).answers(sources, embeddings)

    return predictions_for(images, top, answer)


def predict(
    model: PredictorSource,
    images: Any,
    top: int | None = None,
    *,
    embeddings: bool = False,
    precision: str = "float32",
) -> Predictions:
    """The best classes for each image. An unreadable image gets an `error` in their place.

    >>> predict("densenet121", "photo.jpg")[0].classes

    Args:
        model: A Keras model, run folder, `.keras` file, export, pretrained name, server URL or
            cascade.
        images: Files, folders, encoded bytes, Pillow images or arrays in 0-255; one or many.
        top: How many classes to give. The default is 5, or every label of a multi-label model.
        embeddings: Also give each image's pooled features, as its `embedding`.
        precision: "bfloat16" is faster where the processor has it, and moves scores a little.
    """
    return Predictions(
        stream_predictions(model, images, top, embeddings=embeddings, precision=precision)
    )
