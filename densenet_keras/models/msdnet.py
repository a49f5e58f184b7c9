"""The multi-scale dense network (Huang, Chen, Li, Wu, van der Maaten and Weinberger, 2018)."""

from collections.abc import Sequence
from itertools import accumulate
from math import ceil
from typing import NamedTuple, Unpack

import keras
from keras import layers

from densenet_keras.errors import InputError
from densenet_keras.models.anatomy import exit_name
from densenet_keras.models.assembly import ModelOptions, Stem, assemble
from densenet_keras.models.layers import Tensor, convolution, convolve, norm_relu

_MOST_LAYERS = 200


class _Design(NamedTuple):
    stem_maps: int
    growth_rate: int
    # How much wider each scale is than the finest, in its maps and in its bottlenecks.
    widths: tuple[int, ...]
    # The maps of an exit's convolutions; None keeps the width that they are given.
    exit_maps: int | None


_DESIGNS = {
    "cifar": _Design(16, 6, (1, 2, 4), 128),
    "imagenet": _Design(32, 16, (1, 2, 4, 4), None),
}


def MSDNet(
    exits: Sequence[int] = (1, 2, 3, 4, 5),
    growth_rate: int | None = None,
    *,
    stem: Stem = "cifar",
    **options: Unpack[ModelOptions],
) -> keras.Model:
    """Build an MSDNet. It takes RGB in 0-255, and has an output for each exit.

    >>> MSDNet(exits=(4, 2, 2, 2, 2, 2, 2), classes=100)

    Args:
        exits: The number of layers before each exit.
        growth_rate: The maps that a layer adds at the finest scale; 6 on CIFAR, 16 on ImageNet.
        stem: "cifar" has three scales; "imagenet" shrinks the image fourfold and has four.
        **options: As for `DenseNet`. Without its top, it gives its last and coarsest maps.
    """
    design = _DESIGNS.get(stem, _DESIGNS["cifar"])  # `assemble` refuses an unknown stem.
    growth = design.growth_rate if growth_rate is None else growth_rate
    depth, widths = sum(exits), design.widths
    if len(exits) < 2 or min(exits) < 1 or depth > _MOST_LAYERS or growth < 2 or growth % 2:
        raise InputError(
            f"An MSDNet needs two or more exits, each at least a layer after the last and none "
            f"past layer {_MOST_LAYERS}, and an even growth rate; got {exits} and {growth}."
        )
    # Fine maps only serve to make coarse ones, so the finest scale is dropped at these intervals.
    interval = ceil(depth / len(widths))

    def body(x: Tensor) -> Tensor | list[Tensor]:
        maps, at_exits = _first_layer(x, stem, design), []
        for number in range(1, depth + 1):
            kept = range((number - 1) // interval, len(widths))
            was_pruned = len(kept) < len(maps)
            maps = {s: _grown(maps, s, growth, widths, f"layer{number}_scale{s + 1}") for s in kept}
            if was_pruned:
                maps = {
                    s: _halved(x, widths[s], f"layer{number}_scale{s + 1}") for s, x in maps.items()
                }
            if number in accumulate(exits):
                at_exits.append(maps[len(widths) - 1])
        if not options.get("include_top", True):
            return at_exits[-1]
        return [_exit(x, design.exit_maps, exit_name(n)) for n, x in enumerate(at_exits, 1)]

    return assemble(
        body,
        family="msdnet",
        stem=stem,
        smallest_side=8 if stem == "cifar" else 32,
        network="msdnet",
        longest_path=10 * depth,
        **options,
    )


def _unit(x: Tensor, filters: int, size: int, name: str, strides: int = 1) -> Tensor:
    """Unlike in a DenseNet, the norm and the ReLU follow the convolution."""
    return norm_relu(convolve(x, filters, size, f"{name}_conv", strides), f"{name}_norm")


def _first_layer(x: Tensor, stem: Stem, design: _Design) -> dict[int, Tensor]:
    """The maps of each scale, numbered from the finest."""
    if stem == "imagenet":
        # The norm cancels this bias, but the published parameter counts include it.
        x = layers.ZeroPadding2D(3, name="stem_conv_pad")(x)
        x = norm_relu(
            convolution(design.stem_maps, 7, "stem_conv", 2, use_bias=True)(x), "stem_norm"
        )
        x = layers.ZeroPadding2D(1, name="stem_pool_pad")(x)
        maps = {0: layers.MaxPooling2D(3, strides=2, name="stem_pool")(x)}
    else:
        maps = {0: _unit(x, design.stem_maps, 3, "stem")}
    for scale, width in enumerate(design.widths[1:], 1):
        maps[scale] = _unit(maps[scale - 1], design.stem_maps * width, 3, f"stem{scale + 1}", 2)
    return maps


def _grown(
    maps: dict[int, Tensor], scale: int, growth: int, widths: Sequence[int], name: str
) -> Tensor:
    """A scale's maps with new ones: half from the next finer scale, if that still exists."""
    sources = {"finer": scale - 1, "same": scale} if scale - 1 in maps else {"same": scale}
    filters, new = growth * widths[scale] // len(sources), []
    for kind, source in sources.items():
        inner = min(maps[source].shape[-1], widths[source] * filters)
        x = _unit(maps[source], inner, 1, f"{name}_{kind}1")
        new.append(_unit(x, filters, 3, f"{name}_{kind}2", strides=1 + scale - source))
    return layers.Concatenate(name=name)([maps[scale], *new])


def _halved(x: Tensor, width: int, name: str) -> Tensor:
    return _unit(x, x.shape[-1] // width // 2 * width, 1, f"{name}_transition")


def _exit(x: Tensor, filters: int | None, name: str) -> Tensor:
    filters = filters or x.shape[-1]
    return _unit(_unit(x, filters, 3, f"{name}_unit1", 2), filters, 3, f"{name}_unit2", 2)
