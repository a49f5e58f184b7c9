"""What every builder does around its network: input, normalisation, head, weights."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from os import PathLike
from typing import Literal, TypedDict

import keras
from keras import layers

from densenet_keras.catalog import PUBLISHED_WEIGHTS
from densenet_keras.errors import InputError
from densenet_keras.models import pretrained
from densenet_keras.models.anatomy import exit_name
from densenet_keras.models.layers import Preprocessing, Tensor
from densenet_keras.spec import ImageSpec, LabelSpec, ModelSpec

Stem = Literal["imagenet", "cifar"]

IMAGENET_MEAN, IMAGENET_STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
# For each stem: the paper's image size, classes, and channel means and deviations.
_PAPER_SETTINGS: dict[str, tuple[int, int, Sequence[float], Sequence[float]]] = {
    "imagenet": (224, 1000, IMAGENET_MEAN, IMAGENET_STD),
    "cifar": (32, 10, (125.3, 123.0, 113.9), (63.0, 62.1, 66.7)),
}


class ModelOptions(TypedDict, total=False):
    """The arguments of every builder, which mean what they do in `keras.applications`."""

    include_top: bool
    weights: str | PathLike[str] | None
    input_shape: Sequence[int | None] | None
    pooling: Literal["avg", "max"] | None
    classes: int | Sequence[str] | None
    classifier_activation: str | None
    name: str


def label_spec(classes: int | Sequence[str], multi_label: bool = False) -> LabelSpec:
    if isinstance(classes, str):
        raise InputError(f"classes must be a count or a list of names, not {classes!r}.")
    names = tuple(map(str, classes if isinstance(classes, Iterable) else range(classes)))
    if not names or len(set(names)) < len(names):
        raise InputError("classes must be a positive count, or a list of names with no repeats.")
    return LabelSpec(names, (0.5,) * len(names) if multi_label else None)


def classifier(classes: int, activation: str | None, name: str = "predictions") -> keras.Layer:
    # Float32 under mixed precision too, since a softmax in float16 overflows.
    return layers.Dense(classes, activation, dtype="float32", name=name)


def assemble(
    body: Callable[[Tensor], Tensor | list[Tensor]],
    *,
    family: str,
    stem: Stem,
    smallest_side: int,
    network: str,
    longest_path: int = 0,
    include_top: bool = True,
    weights: str | PathLike[str] | None = None,
    input_shape: Sequence[int | None] | None = None,
    pooling: Literal["avg", "max"] | None = None,
    classes: int | Sequence[str] | None = None,
    classifier_activation: str | None = "softmax",
    name: str | None = None,
) -> keras.Model:
    if stem not in _PAPER_SETTINGS:
        raise InputError(f"stem must be 'imagenet' or 'cifar', not {stem!r}.")
    if pooling not in (None, "avg", "max"):
        raise InputError(f"pooling must be 'avg', 'max' or None, not {pooling!r}.")
    size, paper_classes, mean, std = _PAPER_SETTINGS[stem]
    default_shape = (size, size, 3) if include_top else (None, None, 3)
    height, width, channels = _checked_shape(input_shape or default_shape, smallest_side)
    published = pretrained.resolve(network, weights)

    image = ImageSpec(height or size, width or size)
    multi_label = classifier_activation == "sigmoid"
    labels = label_spec(paper_classes if classes is None else classes, multi_label)
    unnamed = not isinstance(classes, Iterable)
    keeps_head = bool(published) and include_top and unnamed and len(labels.names) == paper_classes
    if published and keeps_head:
        image = replace(image, crop=PUBLISHED_WEIGHTS[published])
        labels = replace(labels, names=pretrained.imagenet_class_names())
    spec = ModelSpec(image, labels, published or ("trained" if weights else None), family)
    if channels == 1:
        mean, std = (sum(mean) / 3,), (sum(std) / 3,)

    images = keras.Input((height, width, channels), name="images")
    x = body(Preprocessing(spec, mean, std, longest_path, name="preprocessing")(images))
    if isinstance(x, list):  # The maps of each exit.
        x = [
            classifier(len(labels.names), classifier_activation, exit_name(number))(
                layers.GlobalAveragePooling2D(name=f"{exit_name(number)}_pool")(maps)
            )
            for number, maps in enumerate(x, 1)
        ]
    elif include_top:
        x = layers.GlobalAveragePooling2D(name="avg_pool")(x)
        x = classifier(len(labels.names), classifier_activation)(x)
    elif pooling == "avg":
        x = layers.GlobalAveragePooling2D(name="avg_pool")(x)
    elif pooling == "max":
        x = layers.GlobalMaxPooling2D(name="max_pool")(x)
    model = keras.Model(images, x, name=name or network)

    if published:
        pretrained.load_into(model, published, with_head=keeps_head)
    elif weights:
        model.load_weights(weights)
    return model


def _checked_shape(shape: Sequence[int | None], smallest_side: int) -> Sequence[int | None]:
    if len(shape) != 3 or shape[2] not in (1, 3):
        raise InputError(
            f"input_shape must be (height, width, 3), or (height, width, 1) for grey, not {shape}."
        )
    if any(side is not None and side < smallest_side for side in shape[:2]):
        raise InputError(
            f"This network needs images of at least {smallest_side} x {smallest_side} pixels, "
            f"not {shape[0]} x {shape[1]}. Use a larger size; smaller images are scaled up to it."
        )
    return shape
