"""Operations on maps (batch x height x width x channels), each in its fastest stock form.

The forms for CPUs take float32 or bfloat16. They never cast a bfloat16 map to float32, which would
cost what bfloat16 saves. Sums over a map are still added up in float32, inside their ops.
"""

from collections.abc import Callable
from math import prod

import tensorflow as tf
from keras.ops import shape

from densenet_keras import private_api, processor

_UNIT_STRIDES = [1, 1, 1, 1]
_SLIDING = {"strides": _UNIT_STRIDES, "padding": "SAME"}


def has_bfloat16() -> bool:
    """Whether TensorFlow runs bfloat16 faster than float32 on this processor."""
    return processor.has_bfloat16() and private_api.onednn_is_on()


def suits_cpu_forms(x: tf.Tensor) -> bool:
    """Whether to use the forms tuned for CPUs. GPUs, XLA and float16 get plain ops."""
    on_cpu = not (private_api.inside_xla() or tf.config.get_visible_devices("GPU"))
    return on_cpu and x.dtype in (tf.float32, tf.bfloat16)


def is_cpu_bfloat16(x: tf.Tensor) -> bool:
    return x.dtype == tf.bfloat16 and suits_cpu_forms(x)


def join(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    return tf.concat([first, second], -1)


def channels(x: tf.Tensor, first: int | tf.Tensor, count: int | tf.Tensor) -> tf.Tensor:
    others = x.shape.rank - 1
    return tf.slice(x, [0] * others + [first], [-1] * others + [count])


def positions_in(x: tf.Tensor) -> tf.Tensor:
    """How many values each channel has."""
    return tf.cast(prod(shape(x)[:-1]), tf.float32)


def _as_rows(x: tf.Tensor) -> tf.Tensor:
    return tf.reshape(x, (-1, shape(x)[-1]))


def _as_maps(rows: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    return tf.reshape(rows, (*shape(like)[:-1], shape(rows)[-1]))


def channel_sums(x: tf.Tensor) -> tf.Tensor:
    # Summing each image first is faster, and loses less to rounding.
    of_images = tf.reduce_sum(x if suits_cpu_forms(x) else tf.cast(x, tf.float32), (1, 2))
    return tf.reduce_sum(tf.cast(of_images, tf.float32), 0)


def _channel_products(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    """The sum of x * y in each channel."""
    if not suits_cpu_forms(x):
        return channel_sums(tf.cast(x, tf.float32) * tf.cast(y, tf.float32))
    # This gradient happens to be that sum, taken in one pass with no product stored.
    sums = tf.raw_ops.DepthwiseConv2dNativeBackpropFilter(
        input=x, filter_sizes=(1, 1, shape(x)[-1], 1), out_backprop=y, **_SLIDING
    )
    return tf.reshape(sums, [-1])


def moments(x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each channel's mean and variance, in float32."""
    if is_cpu_bfloat16(x):
        # A sum of squares would be rounded to three digits before the mean's square is taken off.
        ones = tf.ones(shape(x)[-1:])
        return batch_norm(x, ones, ones, 1.0)[1:]
    mean = channel_sums(x) / positions_in(x)
    return mean, tf.nn.relu(_channel_products(x, x) / positions_in(x) - tf.square(mean))


def rounded_for(x: tf.Tensor, factors: tf.Tensor) -> tf.Tensor:
    """Float32 scales or shifts, at the values with which `scale_and_shift` applies them to x."""
    return tf.cast(tf.cast(factors, x.dtype), tf.float32) if suits_cpu_forms(x) else factors


def scale_and_shift(x: tf.Tensor, scale: tf.Tensor, shift: tf.Tensor) -> tf.Tensor:
    if not suits_cpu_forms(x):
        return tf.cast(tf.cast(x, tf.float32) * scale + shift, x.dtype)
    # As a 1x1 depthwise convolution, oneDNN does this and a following ReLU in one pass.
    scales = tf.reshape(tf.cast(scale, x.dtype), (1, 1, -1, 1))
    scaled = tf.raw_ops.DepthwiseConv2dNative(input=x, filter=scales, **_SLIDING)
    return tf.raw_ops.BiasAdd(value=scaled, bias=tf.cast(shift, x.dtype))


def scale_gradients(
    upstream: tf.Tensor, x: tf.Tensor, scale: tf.Tensor, mean: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """d = upstream * scale, and each channel's float32 sums of d and of d * (x - mean)."""
    if is_cpu_bfloat16(x):
        # These are the gradients of a frozen norm whose variance and epsilon add up to one.
        direct, centred, summed, *_ = tf.raw_ops.FusedBatchNormGradV3(
            y_backprop=upstream,
            x=x,
            scale=scale,
            reserve_space_1=mean,
            reserve_space_2=tf.fill(tf.shape(mean), 0.5),
            reserve_space_3=0.0,
            epsilon=0.5,
            is_training=False,
        )
    else:
        direct = tf.cast(tf.cast(upstream, tf.float32) * scale, x.dtype)
        summed = channel_sums(upstream)
        centred = _channel_products(upstream, x) - mean * summed
    return direct, summed * scale, centred * scale


def relu_gradient(upstream: tf.Tensor, activations: tf.Tensor) -> tf.Tensor:
    if not is_cpu_bfloat16(upstream):
        return tf.raw_ops.ReluGrad(gradients=upstream, features=activations)
    # Read as integers, the bits have the same signs, and need no conversion to be compared.
    gradients, features = (tf.bitcast(x, tf.int16) for x in (upstream, activations))
    return tf.bitcast(tf.raw_ops.ReluGrad(gradients=gradients, features=features), tf.bfloat16)


def with_batch_of_two(convolution: Callable[[tf.Tensor], tf.Tensor], x: tf.Tensor) -> tf.Tensor:
    """`convolution(x)`, with a single image repeated to make a batch of two.

    Given one image and a kernel that is not a constant, oneDNN picks a reference loop that is
    some 300 times slower.
    """
    if x.shape[0] not in (1, None) or not (private_api.onednn_is_on() and suits_cpu_forms(x)):
        return convolution(x)
    images = tf.shape(x)[0]
    repeated = tf.tile(x, (1 + tf.cast(images == 1, tf.int32), 1, 1, 1))
    repeated.set_shape((None, *x.shape[1:]))
    outputs = convolution(repeated)[:images]
    outputs.set_shape((x.shape[0], None, None, None))
    return outputs


def convolve(x: tf.Tensor, kernel: tf.Tensor, pointwise: bool) -> tf.Tensor:
    # As matrix products, 1x1 convolutions need no code generated and cached for each width.
    if pointwise and suits_cpu_forms(x):
        return _as_maps(_as_rows(x) @ _as_rows(kernel), x)
    return with_batch_of_two(lambda x: tf.raw_ops.Conv2D(input=x, filter=kernel, **_SLIDING), x)


def input_gradient(
    x: tf.Tensor, kernel: tf.Tensor, upstream: tf.Tensor, pointwise: bool
) -> tf.Tensor:
    if pointwise and suits_cpu_forms(x):
        return _as_maps(tf.matmul(_as_rows(upstream), _as_rows(kernel), transpose_b=True), x)
    return tf.raw_ops.Conv2DBackpropInput(
        input_sizes=tf.shape(x), filter=kernel, out_backprop=upstream, **_SLIDING
    )


def neighbours_in(x: tf.Tensor) -> tf.Tensor:
    """For each position, the nine that a 3x3 kernel carries it to, counted from 1; 0 is outside."""
    batch, height, width, _ = shape(x)
    numbers = tf.reshape(tf.range(1, batch * height * width + 1), (batch, height, width, 1))
    windows = tf.image.extract_patches(numbers, [1, 3, 3, 1], rates=_UNIT_STRIDES, **_SLIDING)
    return tf.reverse(windows, [3])


def kernel_gradient(
    x: tf.Tensor, kernel: tf.Tensor, upstream: tf.Tensor, neighbours: tf.Tensor | None
) -> tf.Tensor:
    """A 3x3 kernel needs the `neighbours` of each position; a 1x1 kernel has none."""
    if not suits_cpu_forms(x):
        return tf.raw_ops.Conv2DBackpropFilter(
            input=x, filter_sizes=tf.shape(kernel), out_backprop=upstream, **_SLIDING
        )
    # One matrix product, at nearly twice the speed of the convolution's own gradient. It unfolds
    # the outputs, which in a dense layer are far fewer than the inputs.
    rows, (height, width, inputs, outputs) = _as_rows(upstream), shape(kernel)
    if neighbours is not None:
        unfolded = tf.gather(tf.pad(rows, [(1, 0), (0, 0)]), neighbours)
        rows = tf.reshape(unfolded, (-1, height * width * outputs))
    product = tf.matmul(_as_rows(x), rows, transpose_a=True)
    return tf.transpose(tf.reshape(product, (inputs, height, width, outputs)), (1, 2, 0, 3))


def batch_norm(
    x: tf.Tensor, gamma: tf.Tensor, beta: tf.Tensor, epsilon: float
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The normalised maps, and the batch's mean and variance."""
    outputs, mean, unbiased, *_ = tf.raw_ops.FusedBatchNormV3(
        x=x, scale=gamma, offset=beta, mean=[], variance=[], epsilon=epsilon
    )
    return outputs, mean, tf.math.multiply_no_nan(unbiased, 1 - 1 / positions_in(x))
