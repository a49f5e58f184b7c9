"""DenseNet (Huang, Liu, van der Maaten and Weinberger, 2017)."""

from collections.abc import Sequence
from typing import Unpack

import keras

from densenet_keras.catalog.families import IMAGENET_DENSENETS, units_per_block
from densenet_keras.errors import InputError
from densenet_keras.models.assembly import ModelOptions, Stem, assemble
from densenet_keras.models.dense_layers import DenseBlock, Transition
from densenet_keras.models.layers import NORM_EPSILON, Tensor, convolve, imagenet_stem

# torchvision's and timm's names. Our block owns the norm that follows it.
_LAYER_NAMES = {
    r"features\.(conv|norm)0": r"stem_\1",
    r"features\.denseblock(\d)\.denselayer(\d+)\.(\w+)": r"block\1_layer\2_\3",
    r"features\.transition(\d)\.norm": r"block\1_norm",
    r"features\.transition(\d)\.conv": r"transition\1_conv",
}


def DenseNet(
    blocks: Sequence[int] | None = None,
    growth_rate: int = 32,
    *,
    depth: int | None = None,
    bottleneck: bool = True,
    compression: float = 0.5,
    dropout: float = 0.0,
    stem: Stem | None = None,
    memory_efficient: bool | None = None,
    epsilon: float = NORM_EPSILON,
    **options: Unpack[ModelOptions],
) -> keras.Model:
    """Build any DenseNet. It takes RGB in 0-255.

    >>> DenseNet(blocks=(6, 12, 24, 16), growth_rate=32)  # DenseNet-121
    >>> DenseNet(depth=100, growth_rate=12)  # DenseNet-BC-100, for CIFAR

    Args:
        blocks: The number of layers in each dense block.
        growth_rate: The maps that each layer adds.
        depth: In place of `blocks`: the depth of a CIFAR network with three equal blocks.
        bottleneck: Whether a 1x1 convolution comes first in each layer (the B in BC).
        compression: The fraction of maps that a transition keeps (the C in BC).
        dropout: The rate after each convolution but the first.
        stem: "imagenet" shrinks the image fourfold; "cifar", the default with `depth`, does not.
        memory_efficient: True keeps only each block's maps for training and recomputes the rest,
            which takes longer and turns XLA off. The default recomputes only the cheap steps on
            a CPU, and nothing on a GPU.
        epsilon: What batch normalisation adds to the variance.
        **options: `include_top`, `weights`, `input_shape`, `pooling`, `classes` (a count or the
            names), `classifier_activation`, `name`, `mean` and `std`.
    """
    if depth is not None and blocks is None:
        blocks = (units_per_block(depth, 6 if bottleneck else 3, 4),) * 3
    elif depth is not None or not blocks:
        raise InputError("Give either blocks, such as (6, 12, 24, 16), or depth, such as 100.")
    if min(*blocks, growth_rate) < 1 or not 0 < compression <= 1 or not 0 <= dropout < 1:
        raise InputError(
            "blocks and growth_rate must be at least 1, compression in (0, 1] and dropout in "
            f"[0, 1); got {blocks}, {growth_rate}, {compression} and {dropout}."
        )
    stem = stem or ("cifar" if depth else "imagenet")

    def body(x: Tensor) -> Tensor:
        if stem == "imagenet":
            x = imagenet_stem(x, 2 * growth_rate, epsilon)
        else:
            is_bc = bottleneck and compression < 1
            x = convolve(x, 2 * growth_rate if is_bc else 16, 3, "stem_conv")
        for number, length in enumerate(blocks, 1):
            if number > 1:
                filters = max(1, int(x.shape[-1] * compression))
                x = Transition(filters, dropout, name=f"transition{number - 1}")(x)
            x = DenseBlock(
                length,
                growth_rate,
                bottleneck=bottleneck,
                dropout=dropout,
                memory_efficient=memory_efficient,
                epsilon=epsilon,
                name=f"block{number}",
            )(x)
        return x

    names = {shape: f"densenet{n}" for n, shape in IMAGENET_DENSENETS.items()}
    return assemble(
        body,
        family="densenet",
        stem=stem,
        smallest_side=2 ** (len(blocks) + (1 if stem == "imagenet" else -1)),
        network=names.get((tuple(blocks), growth_rate), "densenet"),
        layer_names=_LAYER_NAMES | {r"features\.norm5": f"block{len(blocks)}_norm"},
        **options,
    )
