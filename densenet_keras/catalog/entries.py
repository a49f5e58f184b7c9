"""What the catalog records about a family of networks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

IMAGENET_MEAN, IMAGENET_STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


@dataclass(frozen=True)
class Weights:
    """A published `model.safetensors` on Hugging Face, and the input that it was trained on."""

    # The network's name and a tag, as in "densenet121.tv_in1k".
    name: str
    repository: str
    # A commit, so that a later upload cannot change our answers.
    revision: str
    licence: str
    # The fraction of a photo that the centre crop keeps.
    crop: float
    size: int = 224
    mean: tuple[float, ...] = IMAGENET_MEAN
    std: tuple[float, ...] = IMAGENET_STD


@dataclass(frozen=True)
class Family:
    name: str
    # The function that builds it, as "module:function" in `densenet_keras.models`.
    builder: str
    # Patterns of names, each with a function from its groups to the builder's arguments.
    names: Mapping[str, Callable[..., dict[str, Any]]]
    # For each data set, rows of name, trainable parameters, multiply-adds and published error.
    presets: Mapping[str, Sequence[tuple[str, int, int, float | None]]] = field(repr=False)
    # A network's default weights come before its others.
    weights: Sequence[Weights] = ()
    # An image's height and width must be multiples of this.
    side_multiple: int = 1


@dataclass(frozen=True)
class Preset:
    name: str
    parameters: int
    multiply_adds: int
    dataset: str
    published_error: float | None
    weights: str | None
