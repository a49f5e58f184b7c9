"""Pillow's resampling in TensorFlow ops, to the bit.

TensorFlow's own resize rounds a few percent of the pixels the other way, and that alone moves a
DenseNet's probabilities by up to 0.02. So this uses Pillow's fixed-point arithmetic.
"""

import tensorflow as tf

from densenet_keras.images.geometry import Box
from densenet_keras.spec import ImageSpec

_ONE = 2**22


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

    Each pass works on the first axis, where it copies whole lines; hence the layout.
    """
    narrow = _resize_lines(columns, box.left, box.right, spec.width, spec)
    return _resize_lines(tf.transpose(narrow, [1, 0, 2]), box.top, box.bottom, spec.height, spec)


def _resize_lines(
    picture: tf.Tensor, start: tf.Tensor, stop: tf.Tensor, length: int, spec: ImageSpec
) -> tf.Tensor:
    count, across, channels = tf.unstack(tf.shape(picture), 3)
    lines = tf.reshape(picture, [count, across * channels])
    sources, weights = _taps(count, start, stop, length, spec)

    def add_tap(tap: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        chosen = tf.cast(tf.gather(lines, tf.gather(sources, tap)), tf.int32)
        return tap + 1, total + chosen * tf.gather(weights, tap)

    # One tap at a time, so that a large picture is never copied into wider numbers.
    taps, half = tf.shape(sources)[0], tf.fill([length, across * channels], _ONE // 2)
    _, total = tf.while_loop(lambda tap, _: tap < taps, add_tap, (0, half), parallel_iterations=1)
    whole = tf.bitwise.right_shift(total, _ONE.bit_length() - 1)
    return tf.reshape(
        tf.cast(tf.clip_by_value(whole, 0, 255), tf.uint8), [length, across, channels]
    )


def _taps(
    count: tf.Tensor, start: tf.Tensor, stop: tf.Tensor, length: int, spec: ImageSpec
) -> tuple[tf.Tensor, tf.Tensor]:
    """The lines that each new one mixes, `[taps, length]`, and weights `[taps, length, 1]`."""
    kernel, radius = _KERNELS[spec.interpolation]
    # Pillow takes the box in single precision, and computes in double.
    start, stop = tf.cast(start, tf.float32), tf.cast(stop, tf.float32)
    step = tf.cast(stop - start, tf.float64) / length
    stretch = tf.maximum(step, 1)
    centres = tf.cast(start, tf.float64) + (tf.range(length, dtype=tf.float64) + 0.5) * step
    first = tf.maximum(tf.cast(centres - radius * stretch + 0.5, tf.int32), 0)
    end = tf.minimum(tf.cast(centres + radius * stretch + 0.5, tf.int32), count)
    sources = first + tf.range(tf.reduce_max(end - first))[:, None]
    distances = tf.abs(tf.cast(sources, tf.float64) - centres + 0.5) / stretch
    weights = tf.where(sources < end, kernel(distances), 0)
    weights *= _ONE / tf.reduce_sum(weights, axis=0)
    fixed = tf.cast(weights + 0.5 * tf.sign(weights), tf.int32)
    return tf.minimum(sources, count - 1), fixed[..., None]
