"""ResNet (He, Zhang, Ren and Sun, 2016), and the baselines that differ from it by an option."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal, Unpack

import keras
from keras import layers

from densenet_keras.catalog.families import IMAGENET_RESNETS
from densenet_keras.errors import InputError
from densenet_keras.models.assembly import ModelOptions, Stem, assemble
from densenet_keras.models.layers import (
    Tensor,
    batch_norm,
    convolution,
    convolve,
    imagenet_stem,
    norm_relu,
)

type Shortcut = Literal["projection", "zero-padded", "none"]

# torchvision's and timm's names.
_LAYER_NAMES = {
    r"conv1": "stem_conv",
    r"bn1": "stem_norm",
    r"layer(\d)\.(\d+)\.conv(\d)": r"block\1_unit\2_conv\3",
    r"layer(\d)\.(\d+)\.bn(\d)": r"block\1_unit\2_norm\3",
    r"layer(\d)\.(\d+)\.downsample\.0": r"block\1_unit\2_shortcut_conv",
    r"layer(\d)\.(\d+)\.downsample\.1": r"block\1_unit\2_shortcut_norm",
}


@dataclass(frozen=True)
class _Unit:
    """One residual unit's design."""

    bottleneck: bool
    shortcut: Shortcut
    preactivation: bool
    highway: bool

    def __call__(
        self, x: Tensor, filters: int, strides: int, drop_rate: float, name: str
    ) -> Tensor:
        entry = norm_relu(x, f"{name}_norm0") if self.preactivation else x
        y = self._branch(entry, filters, strides, name)
        if drop_rate:
            y = layers.Dropout(drop_rate, noise_shape=(1, 1, 1, 1), name=f"{name}_survival")(y)
        if self.shortcut != "none":
            if strides > 1 or x.shape[-1] != y.shape[-1]:
                x = self._reshaped(x, entry, y.shape[-1], strides, f"{name}_shortcut")
            y = _gated(x, y, name) if self.highway else layers.Add(name=f"{name}_add")([x, y])
        return y if self.preactivation else layers.ReLU(name=f"{name}_relu")(y)

    def _branch(self, x: Tensor, filters: int, strides: int, name: str) -> Tensor:
        # A bottleneck strides in its 3x3 convolution, as the published weights expect.
        steps = (
            [(filters, 1, 1), (filters, 3, strides), (4 * filters, 1, 1)]
            if self.bottleneck
            else [(filters, 3, strides), (filters, 3, 1)]
        )
        for number, (maps, size, step) in enumerate(steps, 1):
            x = convolve(x, maps, size, f"{name}_conv{number}", step)
            if number < len(steps):
                x = norm_relu(x, f"{name}_norm{number}")
        return x if self.preactivation else batch_norm(f"{name}_norm{len(steps)}")(x)

    def _reshaped(self, x: Tensor, entry: Tensor, maps: int, strides: int, name: str) -> Tensor:
        if self.shortcut == "zero-padded":
            x = layers.MaxPooling2D(1, strides, name=f"{name}_subsample")(x)
            return keras.ops.pad(x, [(0, 0), (0, 0), (0, 0), (0, maps - x.shape[-1])])
        x = convolve(entry, maps, 1, f"{name}_conv", strides)
        return x if self.preactivation else batch_norm(f"{name}_norm")(x)


def _gated(carried: Tensor, transformed: Tensor, name: str) -> Tensor:
    # The negative bias starts each highway gate nearly closed, so that gradients pass.
    closed = keras.initializers.Constant(-2.0)
    gate = convolution(
        carried.shape[-1], 1, f"{name}_gate", use_bias=True, bias_initializer=closed
    )(carried)
    return carried + keras.ops.sigmoid(gate) * (transformed - carried)


def ResNet(
    blocks: Sequence[int],
    *,
    bottleneck: bool = False,
    stem: Stem = "imagenet",
    shortcut: Shortcut | None = None,
    preactivation: bool = False,
    width: int = 1,
    stochastic_depth: float = 0.0,
    highway: bool = False,
    **options: Unpack[ModelOptions],
) -> keras.Model:
    """Build any ResNet. It takes RGB in 0-255.

    >>> ResNet((3, 4, 6, 3), bottleneck=True, weights="imagenet")  # ResNet-50
    >>> ResNet((9, 9, 9), stem="cifar", shortcut="none")  # plain-56

    Args:
        blocks: The number of residual units at each resolution.
        bottleneck: Units of 1x1, 3x3 and 1x1 convolutions, instead of two 3x3.
        stem: "imagenet" starts with 64 maps at a quarter of the size; "cifar" with 16 at full size.
        shortcut: How a shortcut changes shape: "projection" (the default for ImageNet) or
            "zero-padded" (for CIFAR). "none" gives a plain network.
        preactivation: Normalise before each convolution, leaving the shortcut an identity.
        width: Multiplies the maps in every unit, as in Wide ResNet.
        stochastic_depth: The chance that a training step skips the last unit; earlier units are
            skipped in proportion.
        highway: Mix shortcut and branch by a learned gate, instead of adding them.
        **options: As for `DenseNet`.
    """
    shortcut = shortcut or ("projection" if stem == "imagenet" else "zero-padded")
    if shortcut not in ("projection", "zero-padded", "none"):
        raise InputError(
            f"shortcut must be 'projection', 'zero-padded' or 'none', not {shortcut!r}."
        )
    if not blocks or min(*blocks, width) < 1 or not 0 <= stochastic_depth < 1:
        raise InputError(
            "blocks and width must be at least 1, and stochastic_depth in [0, 1); "
            f"got {blocks}, {width} and {stochastic_depth}."
        )
    unit = _Unit(bottleneck, shortcut, preactivation, highway)
    first_filters = 64 if stem == "imagenet" else 16

    def body(x: Tensor) -> Tensor:
        if stem == "imagenet":
            x = imagenet_stem(x, first_filters)
        else:
            x = convolve(x, first_filters, 3, "stem_conv")
            x = x if preactivation else norm_relu(x, "stem_norm")
        positions = count(1)
        for number, units in enumerate(blocks, 1):
            filters = first_filters * width * 2 ** (number - 1)
            for index in range(units):
                strides = 2 if number > 1 and index == 0 else 1
                drop_rate = stochastic_depth * next(positions) / sum(blocks)
                x = unit(x, filters, strides, drop_rate, f"block{number}_unit{index}")
            if preactivation and number == len(blocks):
                x = norm_relu(x, "final_norm")
            x = layers.Identity(name=f"block{number}")(x)
        return x

    depths = {shape: depth for depth, shape in IMAGENET_RESNETS.items()}
    return assemble(
        body,
        family="wide-resnet"
        if width > 1
        else "stochastic-resnet"
        if stochastic_depth
        else "resnet",
        stem=stem,
        smallest_side=32 if stem == "imagenet" else 4,
        network=f"resnet{depths.get((tuple(blocks), bottleneck), '')}",
        layer_names=_LAYER_NAMES,
        longest_path=16 * sum(blocks),
        **options,
    )
