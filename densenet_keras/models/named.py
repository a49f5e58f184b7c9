"""Models by name, or from a checkpoint alone."""

from itertools import count, takewhile
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Unpack

import keras

from densenet_keras.catalog import FAMILIES, parse_name
from densenet_keras.errors import InputError
from densenet_keras.models.assembly import TopAndInput, WeightsSource
from densenet_keras.models.checkpoints import Checkpoint, read_checkpoint

# Importing the builders also registers their layers, which Keras needs to open a saved model.
_BUILDERS = {
    family.name: resolve_name(f"densenet_keras.models.{family.builder}") for family in FAMILIES
}


def create_model(name: str, /, **options: Any) -> keras.Model:
    """Build a network by name, with random weights unless the name or `weights` gives others.

    >>> create_model("densenet-bc-40-12", classes=100)
    >>> create_model("densenet121.ra_in1k")
    >>> create_model("resnet50", weights="imagenet", include_top=False)
    """
    network, _, tag = name.lower().partition(".")
    family, arguments = parse_name(network)
    arguments = {"name": network, "weights": tag or None, **arguments, **options}
    return _BUILDERS[family.name](**arguments)


def from_checkpoint(path: str | PathLike[str], **options: Unpack[TopAndInput]) -> keras.Model:
    """The DenseNet or ResNet in a checkpoint of torchvision's or timm's layout, with its weights.

    >>> from_checkpoint("chexnet.pth.tar", classes=findings, classifier_activation="sigmoid")
    """
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}. Give a .safetensors or .pth checkpoint.")
    checkpoint = read_checkpoint(Path(path))
    return _BUILDERS[checkpoint.family](**_architecture(checkpoint), weights=checkpoint, **options)


def _architecture(checkpoint: Checkpoint) -> dict[str, Any]:
    def blocks(pattern: str) -> tuple[int, ...]:
        return tuple(takewhile(bool, (checkpoint.count(pattern.format(n)) for n in count(1))))

    if checkpoint.family == "densenet":
        return {
            "blocks": blocks(r"features\.denseblock{}\.denselayer\d+\.conv2\.weight"),
            "growth_rate": len(checkpoint.body["features.conv0.weight"]) // 2,
        }
    if checkpoint.family == "resnet":
        bottleneck = "layer1.0.conv3.weight" in checkpoint.body
        return {"blocks": blocks(r"layer{}\.\d+\.conv1\.weight"), "bottleneck": bottleneck}
    return {}


class DenseNetOptions(TopAndInput, total=False):
    dropout: float
    memory_efficient: bool | None
    epsilon: float


def DenseNet121(
    *, weights: WeightsSource = "imagenet", **options: Unpack[DenseNetOptions]
) -> keras.Model:
    """Build DenseNet-121, which takes RGB in 0-255. `DenseNet` describes the options.

    >>> DenseNet121(classes=["cat", "dog"])
    """
    return create_model("densenet121", weights=weights, **options)


def DenseNet161(
    *, weights: WeightsSource = "imagenet", **options: Unpack[DenseNetOptions]
) -> keras.Model:
    """Build DenseNet-161, which takes RGB in 0-255. `DenseNet` describes the options.

    >>> DenseNet161(classes=["cat", "dog"])
    """
    return create_model("densenet161", weights=weights, **options)


def DenseNet169(
    *, weights: WeightsSource = "imagenet", **options: Unpack[DenseNetOptions]
) -> keras.Model:
    """Build DenseNet-169, which takes RGB in 0-255. `DenseNet` describes the options.

    >>> DenseNet169(classes=["cat", "dog"])
    """
    return create_model("densenet169", weights=weights, **options)


def DenseNet201(
    *, weights: WeightsSource = "imagenet", **options: Unpack[DenseNetOptions]
) -> keras.Model:
    """Build DenseNet-201, which takes RGB in 0-255. `DenseNet` describes the options.

    >>> DenseNet201(classes=["cat", "dog"])
    """
    return create_model("densenet201", weights=weights, **options)


def DenseNet264(
    *, weights: WeightsSource = None, **options: Unpack[DenseNetOptions]
) -> keras.Model:
    """Build DenseNet-264, which takes RGB in 0-255. `DenseNet` describes the options.

    >>> DenseNet264(classes=["cat", "dog"])
    """
    return create_model("densenet264", weights=weights, **options)
