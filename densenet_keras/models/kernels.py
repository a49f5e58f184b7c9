"""Operations on maps (batch x height x width x channels), each in its fastest stock form."""

import keras
import tensorflow as tf

_UNIT_STRIDES = [1, 1, 1, 1]


def available() -> bool:
    return keras.backend.backend() == "tensorflow"


def suits_cpu_forms(x: tf.Tensor) -> bool:
    """Whether to use the forms tuned for CPUs. GPUs, XLA and half precision get plain ops."""
    compiled = tf.__internal__.get_enclosing_xla_context() is not None
    return x.dtype == tf.float32 and not compiled and not tf.config.get_visible_devices("GPU")


def shape_of(x: tf.Tensor) -> list[int] | tf.Tensor:
    return x.shape.as_list() if x.shape.is_fully_defined() else tf.shape(x)


def positions_in(x: tf.Tensor) -> float | tf.Tensor:
    """How many values each channel has."""
    size = x.shape.num_elements() or tf.cast(tf.size(x, tf.int64), tf.float32)
    return size / x.shape[-1]


def channel_sums(x: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(x, tf.float32), (0, 1, 2))


def channel_products(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    """The sum of x * y in each channel."""
    if not suits_cpu_forms(x):
        return channel_sums(tf.cast(x, tf.float32) * tf.cast(y, tf.float32))
    # This gradient happens to be that sum, taken in one pass with no product stored.
    sums = tf.raw_ops.DepthwiseConv2dNativeBackpropFilter(
        input=x,
        filter_sizes=(1, 1, x.shape[-1], 1),
        out_backprop=y,
        strides=_UNIT_STRIDES,
        padding="VALID",
    )
    return tf.reshape(sums, (x.shape[-1],))


def moments(x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    positions = positions_in(x)
    mean = channel_sums(x) / positions
    return mean, tf.nn.relu(channel_products(x, x) / positions - tf.square(mean))


def scale_and_shift(x: tf.Tensor, scale: tf.Tensor, shift: tf.Tensor) -> tf.Tensor:
    if not suits_cpu_forms(x):
        return tf.cast(tf.cast(x, tf.float32) * scale + shift, x.dtype)
    # As a 1x1 depthwise convolution, oneDNN does this and a following ReLU in one pass.
    scaled = tf.raw_ops.DepthwiseConv2dNative(
        input=x, filter=tf.reshape(scale, (1, 1, -1, 1)), strides=_UNIT_STRIDES, padding="VALID"
    )
    return tf.raw_ops.BiasAdd(value=scaled, bias=shift)


def convolve(x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.Conv2D(input=x, filter=kernel, strides=_UNIT_STRIDES, padding="SAME")


def input_gradient(x: tf.Tensor, kernel: tf.Tensor, upstream: tf.Tensor) -> tf.Tensor:
    gradient = tf.raw_ops.Conv2DBackpropInput(
        input_sizes=shape_of(x),
        filter=kernel,
        out_backprop=upstream,
        strides=_UNIT_STRIDES,
        padding="SAME",
    )
    gradient.set_shape(x.shape)
    return gradient


def neighbours_in(x: tf.Tensor) -> tf.Tensor:
    """For each position, the nine that a 3x3 kernel carries it to, counted from 1; 0 is outside."""
    shape = shape_of(x)
    numbers = tf.range(1, shape[0] * shape[1] * shape[2] + 1)
    numbers = tf.reshape(numbers, (shape[0], shape[1], shape[2], 1))
    windows = tf.image.extract_patches(numbers, [1, 3, 3, 1], _UNIT_STRIDES, _UNIT_STRIDES, "SAME")
    return tf.reverse(windows, [3])


def kernel_gradient(
    x: tf.Tensor, kernel: tf.Tensor, upstream: tf.Tensor, neighbours: tf.Tensor
) -> tf.Tensor:
    if not suits_cpu_forms(x):
        return tf.raw_ops.Conv2DBackpropFilter(
            input=x,
            filter_sizes=kernel.shape,
            out_backprop=upstream,
            strides=_UNIT_STRIDES,
            padding="SAME",
        )
    # One matrix product, at nearly twice the speed of the convolution's own gradient. It unfolds
    # the outputs, which in a dense layer are far fewer than the inputs.
    size, _, inputs, outputs = kernel.shape
    unfolded = tf.reshape(upstream, (-1, outputs))
    if size > 1:
        unfolded = tf.gather(tf.pad(unfolded, [(1, 0), (0, 0)]), neighbours)
        unfolded = tf.reshape(unfolded, (-1, size * size * outputs))
    product = tf.matmul(unfolded, tf.reshape(x, (-1, inputs)), transpose_a=True)
    return tf.transpose(tf.reshape(product, (size, size, outputs, inputs)), (0, 1, 3, 2))


def batch_norm(
    x: tf.Tensor, gamma: keras.Variable, beta: keras.Variable, epsilon: float
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The normalised maps, and the batch's mean and variance."""
    outputs, mean, unbiased, *_ = tf.raw_ops.FusedBatchNormV3(
        x=x, scale=gamma.value, offset=beta.value, mean=[], variance=[], epsilon=epsilon
    )
    return outputs, mean, unbiased * (1 - 1 / positions_in(x))
