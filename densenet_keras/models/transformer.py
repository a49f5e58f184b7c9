"""DINOv2's transformer layers. Their weights live in ordinary, named Keras sub-layers."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf
from keras import layers, ops

from densenet_keras.models.layers import Apply, SelfFolding, Tensor, as_float32, register

_EPSILON = 1e-6
# A kernel and a bias.
type Affine = tuple[tf.Tensor, tf.Tensor]


class TransformerLayer(SelfFolding):
    """Attention and then a two-layer perceptron, each normalised before and scaled after."""

    def __init__(self, width: int, heads: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width, self.heads = width, heads

        def named(part: str) -> dict[str, Any]:
            name = f"{self.name}_{part}"
            return {"name": name, "dtype": self.dtype_policy, "trainable": self.trainable}

        self.norm1, self.norm2 = _norm(**named("norm1")), _norm(**named("norm2"))
        self.attention = layers.MultiHeadAttention(heads, width // heads, **named("attention"))
        self.fc1 = layers.Dense(4 * width, "gelu", **named("fc1"))
        self.fc2 = layers.Dense(width, **named("fc2"))
        self.scale1, self.scale2 = (
            layers.EinsumDense("btc,c->btc", (None, width), kernel_initializer="ones", **named(n))
            for n in ("scale1", "scale2")
        )

    def build(self, input_shape: tuple) -> None:
        self.attention.build(input_shape, input_shape)
        for role in ("query", "key", "value", "output"):
            projection = getattr(self.attention, f"{role}_dense")
            # Checkpoints are matched by name, and Keras does not pass `trainable` on when loading.
            projection.name, projection.trainable = f"{self.name}_{role}", self.trainable
        for layer in (self.norm1, self.scale1, self.norm2, self.fc1, self.scale2):
            layer.build(input_shape)
        self.fc2.build((*input_shape[:-1], self.fc1.units))

    def textbook(self, x: Tensor, apply: Apply) -> Tensor:
        normed = apply(self.norm1, x)
        x = x + apply(self.scale1, apply(self.attention, normed, normed))
        return x + apply(self.scale2, apply(self.fc2, apply(self.fc1, apply(self.norm2, x))))

    def fused_weights(self) -> list[Affine]:
        """Four matrices, which take in every scale and shift of the layer."""
        attention = self.attention
        projections = [
            _affine(attention.query_dense, attention.key_dim**-0.5),
            _affine(attention.key_dense),
            _affine(attention.value_dense),
        ]
        kernel, bias = (tf.concat(parts, -1) for parts in zip(*projections, strict=True))
        return [
            _after(self.norm1, kernel, bias),
            _affine(attention.output_dense, as_float32(self.scale1.kernel)),
            _after(self.norm2, *_affine(self.fc1)),
            _affine(self.fc2, as_float32(self.scale2.kernel)),
        ]

    def fused(self, x: tf.Tensor, weights: Any) -> tf.Tensor:
        # On rows, oneDNN runs each product with its bias and its GELU or its sum as one op.
        to_heads, from_heads, fc1, fc2 = weights
        rows, tokens = tf.reshape(x, (-1, self.width)), x.shape[1]
        split = (-1, tokens, 3, self.heads, self.width // self.heads)
        projected = tf.reshape(_dense(_standardised(rows), to_heads), split)
        queries, keys, values = tf.unstack(tf.transpose(projected, (2, 0, 3, 1, 4)))
        attended = tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True)) @ values
        attended = tf.reshape(tf.transpose(attended, (0, 2, 1, 3)), (-1, self.width))
        rows = _dense(attended, from_heads) + rows
        rows = _dense(tf.nn.gelu(_dense(_standardised(rows), fc1)), fc2) + rows
        return tf.reshape(rows, (-1, tokens, self.width))


def _norm(name: str, **kwargs: Any) -> keras.Layer:
    return layers.LayerNormalization(epsilon=_EPSILON, name=name, **kwargs)


def _affine(layer: keras.Layer, scale: Any = 1.0) -> Affine:
    bias = tf.reshape(as_float32(layer.bias), [-1])
    return tf.reshape(as_float32(layer.kernel), (-1, bias.shape[0])) * scale, bias * scale


def _after(norm: keras.Layer, kernel: tf.Tensor, bias: tf.Tensor) -> Affine:
    gamma, beta = as_float32(norm.gamma)[:, None], as_float32(norm.beta)[:, None]
    return gamma * kernel, bias + tf.reduce_sum(beta * kernel, 0)


def _dense(rows: tf.Tensor, weights: Affine) -> tf.Tensor:
    return tf.nn.bias_add(tf.matmul(rows, weights[0]), weights[1])


def _standardised(x: tf.Tensor) -> tf.Tensor:
    # Not in the form of tf.nn.moments, which oneDNN fuses with an epsilon of 1e-3 in place of ours.
    centred = as_float32(x)
    centred -= tf.reduce_mean(centred, -1, keepdims=True)
    variance = tf.reduce_mean(tf.square(centred), -1, keepdims=True)
    return tf.cast(centred * tf.math.rsqrt(variance + _EPSILON), x.dtype)


@register
class TransformerBlock(SelfFolding):
    """The transformer's layers from `start` up to `end`, and in the last block a final norm."""

    def __init__(
        self, start: int, end: int, width: int, heads: int, is_last: bool, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.start, self.end, self.is_last = start, end, is_last
        self.width, self.heads = width, heads
        settings = {"dtype": self.dtype_policy, "trainable": self.trainable}
        self.steps = [
            TransformerLayer(width, heads, name=f"layer{index}", **settings)
            for index in range(start, end)
        ]
        self.norm = _norm("final_norm", **settings) if is_last else None

    def build(self, input_shape: tuple) -> None:
        for layer in [*self.steps, *([self.norm] if self.norm else [])]:
            layer.build((None, None, self.width))

    def textbook(self, x: Tensor, apply: Apply) -> Tensor:
        tokens = _as_tokens(x)
        for layer in self.steps:
            tokens = apply(layer, tokens)
        tokens = apply(self.norm, tokens) if self.norm else tokens
        return apply(layers.Identity(name=self.name), _as_maps(tokens, x.shape))

    def fused_weights(self) -> tuple[list[Any], list[tf.Tensor]]:
        final = self.norm.weights if self.norm else []
        return [layer.fused_weights() for layer in self.steps], list(map(as_float32, final))

    def fused(self, x: tf.Tensor, weights: Any) -> tf.Tensor:
        tokens, (of_steps, final) = _as_tokens(x), weights
        for layer, its_weights in zip(self.steps, of_steps, strict=True):
            tokens = layer.fused(tokens, its_weights)
        if final:
            tokens = _standardised(tokens) * final[0] + final[1]
        return _as_maps(tokens, x.shape)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        names = ("start", "end", "width", "heads", "is_last")
        return super().get_config() | {name: getattr(self, name) for name in names}


def _as_tokens(maps: Tensor) -> Tensor:
    _, rows, columns, channels = maps.shape
    flat, width = ops.reshape(maps, (-1, rows * columns, channels)), channels // 2
    return ops.concatenate([flat[:, :1, :width], flat[:, :, width:]], 1)


def _as_maps(tokens: Tensor, shape: Sequence[int]) -> Tensor:
    repeated = ops.tile(tokens[:, :1], (1, shape[1] * shape[2], 1))
    return ops.reshape(ops.concatenate([repeated, tokens[:, 1:]], 2), (-1, *shape[1:]))
