"""Pillow's resampling in TensorFlow ops, to the bit.

TensorFlow's own resize rounds a few percent of the pixels the other way, and that alone moves a
DenseNet's probabilities by up to 0.02. So this uses Pillow's fixed-point arithmetic.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from densenet_keras.images.geometry import Box
from densenet_keras.spec import ImageSpec

# Pillow's weights are multiples of 1 / _ONE, so sums of them are exact in float64.
_ONE = 2**22
# A large picture is widened to float64 a strip at a time, which bounds the memory.
_STRIP_PIXELS = 2**18
# New lines are made in blocks, each a small matrix product with the old lines near it.
_BLOCK = 8


class _Mixture(NamedTuple):
    """`sources` is `[blocks, old]` and `weights` `[blocks, new, old]`. The last block is padded."""

    sources: tf.Tensor
    weights: tf.Tensor
    length: int


def _triangle(distance: tf.Tensor) -> tf.Tensor:
    return tf.nn.relu(1 - distance)


def _cubic(distance: tf.Tensor) -> tf.Tensor:
    """Keys' kernel, with a = -0.5."""
    near = (1.5 * distance - 2.5) * distance * distance + 1
    far = -0.5 * (((distance - 5) * distance + 8) * distance - 4)
    return tf.where(distance < 1, near, tf.where(distance < 2, far, 0))


# Each kernel, and the distance at which it ends.
_KERNELS = {"bilinear": (_triangle, 1), "bicubic": (_cubic, 2)}


def resize(columns: tf.Tensor, box: Box, spec: ImageSpec) -> tf.Tensor:
    """Resize the box of uint8 `[w, h, C]` to `[H, W, C]`: across, and then down.

    Each pass works on the first axis, where it mixes whole lines; hence the layout.
    """
    width, height, _ = tf.unstack(tf.shape(columns), 3)
    across = _mixture(width, box.left, box.right, spec.width, spec)
    down = _mixture(height, box.top, box.bottom, spec.height, spec)
    rows = _STRIP_PIXELS // width
    count = (height + rows - 1) // rows

    def add_strip(index: tf.Tensor, done: tf.TensorArray) -> tuple[tf.Tensor, tf.TensorArray]:
        strip = _mix_lines(columns[:, index * rows : (index + 1) * rows], across)
        return index + 1, done.write(index, tf.transpose(strip, [1, 0, 2]))

    empty = tf.TensorArray(tf.uint8, count, infer_shape=False, element_shape=[None] * 3)
    _, strips = tf.while_loop(
        lambda index, _: index < count, add_strip, (0, empty), parallel_iterations=1
    )
    return _mix_lines(strips.concat(), down)


def _mix_lines(picture: tf.Tensor, mixture: _Mixture) -> tf.Tensor:
    count, across, channels = tf.unstack(tf.shape(picture), 3)
    lines = tf.gather(tf.reshape(picture, [count, -1]), mixture.sources)
    mixed = tf.matmul(mixture.weights, tf.cast(lines, tf.float64))
    whole = tf.cast(tf.clip_by_value(mixed + 0.5, 0, 255), tf.uint8)
    return tf.reshape(whole, [-1, across, channels])[: mixture.length]


def _mixture(
    count: tf.Tensor, start: tf.Tensor, stop: tf.Tensor, length: int, spec: ImageSpec
) -> _Mixture:
    """How to make `length` new lines from those between `start` and `stop` of `count` old ones."""
    kernel, radius = _KERNELS[spec.interpolation]
    # Pillow takes the box in single precision, and computes in double.
    start, stop = tf.cast(start, tf.float32), tf.cast(stop, tf.float32)
    step = tf.cast(stop - start, tf.float64) / length
    stretch = tf.maximum(step, 1)
    new = np.pad(np.arange(length), (0, -length % _BLOCK), "edge").reshape(-1, _BLOCK, 1)
    centres = tf.cast(start, tf.float64) + step * (new + 0.5)
    first = tf.maximum(tf.cast(centres - radius * stretch + 0.5, tf.int32), 0)
    end = tf.minimum(tf.cast(centres + radius * stretch + 0.5, tf.int32), count)
    old = first[:, :1] + tf.range(tf.reduce_max(end - first[:, :1]))
    distances = tf.abs(tf.cast(old, tf.float64) - centres + 0.5) / stretch
    weights = tf.where((first <= old) & (old < end), kernel(distances), 0)
    weights *= _ONE / tf.reduce_sum(weights, axis=-1, keepdims=True)
    weights = tf.sign(weights) * tf.floor(tf.abs(weights) + 0.5) / _ONE
    return _Mixture(tf.minimum(old[:, 0], count - 1), weights, length)
