"""Operations on maps (batch x height x width x channels), each in its fastest stock form."""

from collections.abc import Callable
from typing import Any
from weakref import WeakValueDictionary

import keras
import tensorflow as tf
from tensorflow.python.util._pywrap_util_port import IsMklEnabled

_UNIT_STRIDES = [1, 1, 1, 1]
_SLIDING = {"strides": _UNIT_STRIDES, "padding": "SAME"}
# A node lives as long as its graph does, and so does its entry here.
_constants: WeakValueDictionary[tuple[int, str], tf.Tensor] = WeakValueDictionary()


def available() -> bool:
    return keras.backend.backend() == "tensorflow"


def suits_cpu_forms(x: tf.Tensor) -> bool:
    """Whether to use the forms tuned for CPUs. GPUs, XLA and half precision get plain ops."""
    compiled = tf.__internal__.get_enclosing_xla_context() is not None
    return x.dtype == tf.float32 and not compiled and not tf.config.get_visible_devices("GPU")


def constant(value: Any) -> tf.Tensor:
    """One node for each value in a graph. Repeats would be a third of all there is to trace."""
    if not tf.inside_function() or tf.is_tensor(value):
        return tf.convert_to_tensor(value)
    key = (id(tf.compat.v1.get_default_graph()), repr(value))
    if (node := _constants.get(key)) is None:
        with tf.control_dependencies(None), tf.device(None):
            node = _constants[key] = tf.constant(value)
    return node


def reshape(x: tf.Tensor, *shape: int) -> tf.Tensor:
    return tf.raw_ops.Reshape(tensor=x, shape=constant(shape))


def join(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.ConcatV2(values=[first, second], axis=constant(-1))


def split(x: tf.Tensor, *sizes: int) -> list[tf.Tensor]:
    return tf.raw_ops.SplitV(
        value=x, size_splits=constant(sizes), axis=constant(-1), num_split=len(sizes)
    )


def shape_of(x: tf.Tensor) -> tf.Tensor:
    return constant(x.shape.as_list()) if x.shape.is_fully_defined() else tf.shape(x)


def positions_in(x: tf.Tensor) -> float | tf.Tensor:
    """How many values each channel has."""
    size = x.shape.num_elements() or tf.cast(tf.size(x, tf.int64), tf.float32)
    return size / x.shape[-1]


def sum_over(x: tf.Tensor, *axes: int) -> tf.Tensor:
    return tf.raw_ops.Sum(input=tf.cast(x, tf.float32), axis=constant(axes))


def channel_sums(x: tf.Tensor) -> tf.Tensor:
    return sum_over(x, 0, 1, 2)


def channel_products(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    """The sum of x * y in each channel."""
    if not suits_cpu_forms(x):
        return channel_sums(tf.cast(x, tf.float32) * tf.cast(y, tf.float32))
    # This gradient happens to be that sum, taken in one pass with no product stored.
    sums = tf.raw_ops.DepthwiseConv2dNativeBackpropFilter(
        input=x, filter_sizes=constant((1, 1, x.shape[-1], 1)), out_backprop=y, **_SLIDING
    )
    return reshape(sums, -1)


def scale_and_shift(x: tf.Tensor, scale: tf.Tensor, shift: tf.Tensor) -> tf.Tensor:
    if not suits_cpu_forms(x):
        return tf.cast(tf.cast(x, tf.float32) * scale + shift, x.dtype)
    # As a 1x1 depthwise convolution, oneDNN does this and a following ReLU in one pass.
    scales = reshape(scale, 1, 1, -1, 1)
    scaled = tf.raw_ops.DepthwiseConv2dNative(input=x, filter=scales, **_SLIDING)
    return tf.raw_ops.BiasAdd(value=scaled, bias=shift)


def never_alone(convolution: Callable[[tf.Tensor], tf.Tensor], x: tf.Tensor) -> tf.Tensor:
    """Convolve a lone image as a batch of two.

    Given one image and a kernel that is not a constant, oneDNN picks a reference loop that is
    some 300 times slower.
    """
    if x.shape[0] not in (1, None) or not (IsMklEnabled() and suits_cpu_forms(x)):
        return convolution(x)
    images = tf.shape(x)[0]
    repeated = tf.tile(x, (1 + tf.cast(images == 1, tf.int32), 1, 1, 1))
    repeated.set_shape((None, *x.shape[1:]))
    outputs = convolution(repeated)[:images]
    outputs.set_shape((x.shape[0], None, None, None))
    return outputs


def convolve(x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    return never_alone(lambda x: tf.raw_ops.Conv2D(input=x, filter=kernel, **_SLIDING), x)


def input_gradient(x: tf.Tensor, kernel: tf.Tensor, upstream: tf.Tensor) -> tf.Tensor:
    gradient = tf.raw_ops.Conv2DBackpropInput(
        input_sizes=shape_of(x), filter=kernel, out_backprop=upstream, **_SLIDING
    )
    gradient.set_shape(x.shape)
    return gradient


def neighbours_in(x: tf.Tensor) -> tf.Tensor:
    """For each position, the nine that a 3x3 kernel carries it to, counted from 1; 0 is outside."""
    batch, height, width, _ = tf.unstack(shape_of(x))
    numbers = tf.reshape(tf.range(1, batch * height * width + 1), (batch, height, width, 1))
    windows = tf.image.extract_patches(numbers, [1, 3, 3, 1], rates=_UNIT_STRIDES, **_SLIDING)
    return tf.reverse(windows, [3])


def kernel_gradient(
    x: tf.Tensor, kernel: tf.Tensor, upstream: tf.Tensor, neighbours: tf.Tensor
) -> tf.Tensor:
    size, _, inputs, outputs = kernel.shape
    if size == 1 or not suits_cpu_forms(x):
        return tf.raw_ops.Conv2DBackpropFilter(
            input=x, filter_sizes=shape_of(kernel), out_backprop=upstream, **_SLIDING
        )
    # One matrix product, at nearly twice the speed of the convolution's own gradient. It unfolds
    # the outputs, which in a dense layer are far fewer than the inputs.
    rows = tf.raw_ops.Pad(input=reshape(upstream, -1, outputs), paddings=constant([(1, 0), (0, 0)]))
    unfolded = reshape(gather(rows, neighbours, axis=0), -1, size * size * outputs)
    product = tf.raw_ops.MatMul(a=unfolded, b=reshape(x, -1, inputs), transpose_a=True)
    product = reshape(product, size, size, outputs, inputs)
    return tf.raw_ops.Transpose(x=product, perm=constant((0, 1, 3, 2)))


def gather(x: tf.Tensor, indices: tf.Tensor, axis: int) -> tf.Tensor:
    return tf.raw_ops.GatherV2(params=x, indices=indices, axis=constant(axis))


def batch_norm(
    x: tf.Tensor, gamma: keras.Variable, beta: keras.Variable, epsilon: float
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The normalised maps, and the batch's mean and variance."""
    outputs, mean, unbiased, *_ = tf.raw_ops.FusedBatchNormV3(
        x=x, scale=gamma.value, offset=beta.value, mean=[], variance=[], epsilon=epsilon
    )
    return outputs, mean, unbiased * (1 - 1 / positions_in(x))
