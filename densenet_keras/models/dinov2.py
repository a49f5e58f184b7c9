"""DINOv2 (Oquab et al., 2023): a vision transformer that learned from photos without labels.

Between its blocks the tokens travel as a map, as in the other families. Each position holds the
class token and then that patch's token, so the map's average is the class token and the mean
patch, which is what the head reads.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, Unpack

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from densenet_keras.catalog import nearest_size
from densenet_keras.catalog.families import DINOV2
from densenet_keras.errors import InputError
from densenet_keras.models.assembly import ModelOptions, assemble
from densenet_keras.models.layers import (
    Apply,
    Composite,
    SelfFolding,
    Tensor,
    as_float32,
    convolution,
    register,
)
from densenet_keras.models.transformer import TransformerBlock

_PATCH = DINOV2.side_multiple
# The positions were learned on images of 518 pixels, which is 37 patches.
_LEARNED_SIDE = 37
_LAYER_NAMES = {
    r"embeddings\.patch_embeddings\.projection": "stem_conv",
    r"embeddings\.cls_token": "stem.class_token",
    r"embeddings\.position_embeddings": "stem.positions",
    r"embeddings\.mask_token": None,
    r"encoder\.layer\.(\d+)\.attention\.attention\.(\w+)": r"layer\1_\2",
    r"encoder\.layer\.(\d+)\.attention\.output\.dense": r"layer\1_output",
    r"encoder\.layer\.(\d+)\.layer_scale(\d)\.lambda1": r"layer\1_scale\2.weight",
    r"encoder\.layer\.(\d+)\.(?:mlp\.)?(\w+)": r"layer\1_\2",
    r"layernorm": "final_norm",
}


def DINOv2(
    blocks: Sequence[int] = (3, 3, 3, 3),
    width: int = 384,
    heads: int = 6,
    **options: Unpack[ModelOptions],
) -> keras.Model:
    """Build a DINOv2, by default the small one. It takes RGB in 0-255, in patches of 14 pixels.

    Args:
        blocks: The transformer layers in each block. Blocks only mark where maps can be read.
        width: The size of a token.
        heads: The attention heads in each layer.
        **options: As for `DenseNet`.
    """

    def body(x: Tensor) -> Tensor:
        x = WholePatches(name="whole_patches")(x)
        x = convolution(width, _PATCH, "stem_conv", strides=_PATCH, use_bias=True)(x)
        x = Embeddings(name="stem")(x)
        for number, (length, end) in enumerate(zip(blocks, accumulate(blocks), strict=True), 1):
            is_last = number == len(blocks)
            x = TransformerBlock(end - length, end, width, heads, is_last, name=f"block{number}")(x)
        return x

    return assemble(
        body,
        family=DINOV2.name,
        stem="imagenet",
        smallest_side=_PATCH,
        network="dinov2-small" if (sum(blocks), width, heads) == (12, 384, 6) else "dinov2",
        layer_names=_LAYER_NAMES,
        any_size=False,
        **options,
    )


@register
class WholePatches(Composite):
    """Refuses a size whose last rows or columns would be ignored, in a resized copy too."""

    def build(self, input_shape: tuple) -> None:
        height, width = input_shape[1:3]
        nearest = nearest_size(DINOV2.name, (height or 224, width or 224))
        if (height, width) != nearest:
            raise InputError(
                f"DINOv2 needs a fixed height and width that are multiples of {_PATCH}, not "
                f"{height} x {width}. Use {nearest[0]} x {nearest[1]}."
            )

    def call(self, images: Tensor) -> Tensor:
        return images

    def textbook(self, x: Tensor, apply: Apply) -> Tensor:
        return x


@register
class Embeddings(SelfFolding):
    """Adds its position to each patch, and puts the class token before it."""

    def build(self, input_shape: tuple) -> None:
        small, (_, *self._grid, width) = keras.initializers.TruncatedNormal(0, 0.02), input_shape
        self.class_token = self.add_weight((width,), small, name="class_token")
        # The first is the class token's.
        self.positions = self.add_weight((1 + _LEARNED_SIDE**2, width), small, name="positions")

    def fused_weights(self) -> tuple[tf.Tensor, tf.Tensor]:
        positions, (down, across) = as_float32(self.positions), map(_bicubic, self._grid)
        learned = tf.reshape(positions[1:], (_LEARNED_SIDE, _LEARNED_SIDE, -1))
        resized = tf.einsum("ia,ajc->ijc", down, tf.einsum("jb,abc->ajc", across, learned))
        return as_float32(self.class_token) + positions[0], resized

    def fused(self, x: tf.Tensor, weights: Any) -> tf.Tensor:
        class_token, positions = weights
        return tf.concat([tf.zeros_like(x) + class_token, x + positions], -1)

    def textbook(self, x: Tensor, apply: Apply) -> Tensor:
        class_token, positions = (one.numpy() for one in self.constants("float32"))
        parts = [
            apply(layers.Rescaling(0.0, class_token, name=f"{self.name}_class_token"), x),
            apply(layers.Rescaling(1.0, positions, name=f"{self.name}_positions"), x),
        ]
        return apply(layers.Concatenate(name=self.name), parts)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return (*input_shape[:-1], 2 * input_shape[-1])


def _bicubic(side: int) -> np.ndarray:
    """The matrix that resizes a row of positions as PyTorch does. TensorFlow's kernel differs."""
    centres = (np.arange(side) + 0.5) * _LEARNED_SIDE / side - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    d, a = np.abs(taps - centres[:, None]), -0.75
    shares = np.where(d <= 1, ((a + 2) * d - a - 3) * d**2 + 1, a * (((d - 5) * d + 8) * d - 4))
    sources = np.eye(_LEARNED_SIDE)[taps.clip(0, _LEARNED_SIDE - 1).astype(int)]
    return np.einsum("it,its->is", shares, sources).astype(np.float32)
