"""What every builder does around its network: input, normalisation, head, weights."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Literal, TypedDict

import keras
import numpy as np
from keras import layers

from densenet_keras.catalog.entries import IMAGENET_MEAN, IMAGENET_STD
from densenet_keras.errors import InputError
from densenet_keras.models import pretrained
from densenet_keras.models.anatomy import exit_name
from densenet_keras.models.checkpoints import HEAD, Checkpoint, LayerNames, read_checkpoint
from densenet_keras.models.layers import Preprocessing, Tensor
from densenet_keras.progress import remark
from densenet_keras.spec import ImageSpec, LabelSpec, ModelSpec

type Stem = Literal["imagenet", "cifar"]
type WeightsSource = str | PathLike[str] | None

# For each stem: the paper's image size, classes, and channel means and deviations.
_PAPER_SETTINGS: dict[str, tuple[int, int, Sequence[float], Sequence[float]]] = {
    "imagenet": (224, 1000, IMAGENET_MEAN, IMAGENET_STD),
    "cifar": (32, 10, (125.3, 123.0, 113.9), (63.0, 62.1, 66.7)),
}
_IMAGENET_CLASSES, _IMAGENET_CROP = 1000, 0.875
_KERAS_WEIGHTS = (".h5", ".hdf5", ".keras", ".json")


class TopAndInput(TypedDict, total=False):
    """Arguments of every builder. All but the last two are as in `keras.applications`."""

    include_top: bool
    input_shape: Sequence[int | None] | None
    pooling: Literal["avg", "max"] | None
    classes: int | Sequence[str] | None
    classifier_activation: str | None
    name: str
    # What each channel, in 0-255, is standardised by. The default is what the weights expect.
    mean: float | Sequence[float] | None
    std: float | Sequence[float] | None


class ModelOptions(TopAndInput, total=False):
    weights: WeightsSource | Checkpoint


def label_spec(classes: int | Sequence[str], multi_label: bool = False) -> LabelSpec:
    if isinstance(classes, str):
        raise InputError(f"classes must be a count or a list of names, not {classes!r}.")
    names = tuple(map(str, classes if isinstance(classes, Iterable) else range(classes)))
    if not names or len(set(names)) < len(names):
        raise InputError("classes must be a positive count, or a list of names with no repeats.")
    thresholds = (0.5,) * len(names) if multi_label else None
    return LabelSpec(names, thresholds, named=isinstance(classes, Iterable))


def classifier(classes: int, activation: str | None, name: str = HEAD) -> keras.Layer:
    # Float32 under mixed precision too, since a softmax in float16 overflows.
    return layers.Dense(classes, activation, dtype="float32", name=name)


def assemble(
    body: Callable[[Tensor], Tensor | list[Tensor]],
    *,
    family: str,
    stem: Stem,
    smallest_side: int,
    network: str,
    layer_names: LayerNames | None = None,
    longest_path: int = 0,
    any_size: bool = True,
    include_top: bool = True,
    weights: WeightsSource | Checkpoint = None,
    input_shape: Sequence[int | None] | None = None,
    pooling: Literal["avg", "max"] | None = None,
    classes: int | Sequence[str] | None = None,
    classifier_activation: str | None = "auto",
    name: str | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
) -> keras.Model:
    """A model around `body`, which turns standardised images into maps, or into a list of them
    with one for each exit. It names the layer that ends each stage block1, block2 and so on.

    Args:
        network: The catalog's name for it, by which published weights are found.
        layer_names: How a PyTorch checkpoint's keys become the body's layer names.
        longest_path: A bound on the layers in a row, for a graph too deep for Python's stack.
        any_size: Whether one built model can take images of any size.
    """
    if stem not in _PAPER_SETTINGS:
        raise InputError(f"stem must be 'imagenet' or 'cifar', not {stem!r}.")
    if pooling not in (None, "avg", "max"):
        raise InputError(f"pooling must be 'avg', 'max' or None, not {pooling!r}.")
    size, paper_classes, usual_mean, usual_std = _PAPER_SETTINGS[stem]
    published = None if isinstance(weights, Checkpoint) else pretrained.resolve(network, weights)
    if published:
        size, usual_mean, usual_std = published.size, published.mean, published.std
        weights = read_checkpoint(pretrained.fetch(published.repository, published.revision))
    elif isinstance(weights, str | PathLike) and Path(weights).suffix.lower() not in _KERAS_WEIGHTS:
        weights = read_checkpoint(Path(weights))
    checkpoint = weights if isinstance(weights, Checkpoint) else None

    side = size if include_top or not any_size else None
    default_shape = (side, side, checkpoint.channels if checkpoint else 3)
    height, width, channels = _checked_shape(input_shape or default_shape, smallest_side)
    image = ImageSpec(height or size, width or size)

    if checkpoint and include_top and classes is None and not checkpoint.classes:
        include_top, pooling = False, pooling or "avg"  # A random head would give random answers.
    if classes is None:
        classes = (checkpoint and checkpoint.classes) or paper_classes
    labels = label_spec(classes)
    # Names for a file's outputs describe its head. The published heads have names already.
    fits = checkpoint is not None and len(labels.names) == checkpoint.classes
    keeps_head = include_top and fits and not (published and labels.named)
    if keeps_head and not labels.named and classes == _IMAGENET_CLASSES:
        image = replace(image, crop=published.crop if published else _IMAGENET_CROP)
        labels = LabelSpec(pretrained.imagenet_class_names())
    if checkpoint and not published and include_top:
        classifier_activation = _guess_head(checkpoint, keeps_head, image, classifier_activation)
    activation = "softmax" if classifier_activation == "auto" else classifier_activation
    if activation == "sigmoid":
        labels = replace(labels, thresholds=(0.5,) * len(labels.names))

    origin = published.name if published else "trained" if weights else None
    statistics = _per_channel(mean, usual_mean, channels), _per_channel(std, usual_std, channels)
    if min(statistics[1]) <= 0:
        raise InputError(f"std must be positive, not {std}.")
    spec = ModelSpec(image, labels, origin, family)
    images = keras.Input((height, width, channels), name="images")
    maps = body(Preprocessing(spec, *statistics, longest_path, name="preprocessing")(images))
    outputs = _top(maps, len(labels.names) if include_top else 0, activation, pooling)
    model = keras.Model(images, outputs, name=name or network)

    if checkpoint:
        checkpoint.load_into(model, layer_names or {}, keeps_head)
    elif weights:
        model.load_weights(weights)
    return model


def _top(maps: Tensor, classes: int, activation: str | None, pooling: str | None) -> Tensor:
    if isinstance(maps, list):
        return [
            classifier(classes, activation, exit_name(number))(
                layers.GlobalAveragePooling2D(name=f"{exit_name(number)}_pool")(at_exit)
            )
            for number, at_exit in enumerate(maps, 1)
        ]
    if classes or pooling == "avg":
        features = layers.GlobalAveragePooling2D(name="avg_pool")(maps)
        return classifier(classes, activation)(features) if classes else features
    return layers.GlobalMaxPooling2D(name="max_pool")(maps) if pooling else maps


def _guess_head(
    checkpoint: Checkpoint, kept: bool, image: ImageSpec, activation: str | None
) -> str | None:
    """The activation for a head from a user's file. Says what the file leaves to be guessed."""
    if not kept:
        if checkpoint.classes:
            remark(f"{checkpoint.path} has {checkpoint.classes} outputs, so the head is new.")
        return activation
    if image.crop:
        remark(f"Taking the outputs of {checkpoint.path} for ImageNet's; `classes` names others.")
    if activation != "auto":
        return activation
    # A linear layer that is first in a Sequential has an activation after it. PyTorch's loss for
    # single labels takes none, so it is most likely a sigmoid.
    is_sigmoid = checkpoint.classes == 1 or checkpoint.head_name.endswith(".0")
    activation = "sigmoid" if is_sigmoid else "softmax"
    remark(
        f"{checkpoint.path} does not record its activation. Assuming a {activation}; "
        "`classifier_activation` sets another."
    )
    return activation


def _per_channel(
    given: float | Sequence[float] | None, usual: Sequence[float], channels: int
) -> Sequence[float]:
    if given is None:
        return usual if channels == 3 else (sum(usual) / 3,)
    if np.size(given) not in (1, channels):
        raise InputError(f"mean and std take one number, or one for each channel, not {given}.")
    return np.broadcast_to(given, channels).tolist()


def _checked_shape(
    shape: Sequence[int | None], smallest_side: int
) -> tuple[int | None, int | None, int]:
    if len(shape) != 3 or shape[2] is None or shape[2] not in (1, 3):
        raise InputError(
            f"input_shape must be (height, width, 3), or (height, width, 1) for grey, not {shape}."
        )
    if any(side is not None and side < smallest_side for side in shape[:2]):
        raise InputError(
            f"This network needs images of at least {smallest_side} x {smallest_side} pixels, "
            f"not {shape[0]} x {shape[1]}. Use a larger size; smaller images are scaled up to it."
        )
    return shape[0], shape[1], shape[2]
