"""Models by name."""

from collections.abc import Callable
from typing import Any

import keras

from densenet_keras.catalog import parse_name
from densenet_keras.models.densenet import DenseNet
from densenet_keras.models.fractalnet import FractalNet
from densenet_keras.models.msdnet import MSDNet
from densenet_keras.models.resnet import ResNet

Builder = Callable[..., keras.Model]
_BUILDERS: dict[str, Builder] = {
    "DenseNet": DenseNet,
    "ResNet": ResNet,
    "FractalNet": FractalNet,
    "MSDNet": MSDNet,
}


def create_model(name: str, /, **options: Any) -> keras.Model:
    """Build a network by name, with random weights unless the name or `weights` gives others.

    >>> create_model("densenet-bc-40-12", classes=100)
    >>> create_model("densenet121.ra_in1k")
    >>> create_model("resnet50", weights="imagenet", include_top=False)
    """
    network, _, tag = name.lower().partition(".")
    builder, arguments = parse_name(network)
    return _BUILDERS[builder](**{"name": network, "weights": tag or None, **arguments, **options})


def _builder(depth: int, default_weights: str | None = "imagenet") -> Builder:
    def build(*, weights: str | None = default_weights, **options: Any) -> keras.Model:
        return create_model(f"densenet{depth}", weights=weights, **options)

    build.__name__ = build.__qualname__ = f"DenseNet{depth}"
    build.__doc__ = f"""Build DenseNet-{depth}, which takes RGB in 0-255. Options: see `DenseNet`.

    >>> DenseNet{depth}(classes=["cat", "dog"])
    """
    return build


DenseNet121 = _builder(121)
DenseNet161 = _builder(161)
DenseNet169 = _builder(169)
DenseNet201 = _builder(201)
DenseNet264 = _builder(264, default_weights=None)
