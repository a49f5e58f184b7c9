"""Pairing the images that a user names with a model's answers, wherever the model runs."""

from collections.abc import Callable, Iterable, Iterator
from itertools import tee
from typing import Any

from densenet_keras.errors import ImageError, InputError
from densenet_keras.images.listing import named_images
from densenet_keras.images.opening import ImageSource
from densenet_keras.spec import Answer, Prediction


def predictions_for(
    images: Any,
    top: int | None,
    answer: Callable[[Iterable[ImageSource]], Iterator[Answer | ImageError]],
) -> Iterator[Prediction]:
    if top is not None and top < 1:
        raise InputError(f"top must be 1 or more, not {top}.")
    to_name, to_read = tee(named_images(images))
    for outcome, (name, _) in zip(answer(source for _, source in to_read), to_name, strict=True):
        if isinstance(outcome, ImageError):
            yield Prediction(name, error=str(outcome))
        else:
            yield outcome.ranked(name, top)
