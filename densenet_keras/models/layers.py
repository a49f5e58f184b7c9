"""The pieces that every family shares."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from numpy.typing import ArrayLike

from densenet_keras.models import kernels
from densenet_keras.spec import ModelSpec

type Tensor = Any
# Calls a layer on a tensor. Callers pass their own to copy, fold or count a network.
type Apply = Callable[..., Tensor]

register = keras.saving.register_keras_serializable(package="densenet_keras")

# PyTorch's values, which the published weights expect. Keras's momentum of 0.99 would leave
# stale statistics after a short run.
NORM_MOMENTUM, NORM_EPSILON = 0.9, 1e-5


class Composite(keras.Layer):
    """A layer that computes what `textbook` spells out in stock layers, only faster."""

    def textbook(self, x: Tensor, apply: Apply) -> Tensor:
        raise NotImplementedError


class SelfFolding(Composite):
    """A composite whose fast form runs on weights that are first combined with each other."""

    def fused_weights(self) -> Any:
        """A nest of float32 tensors, computed from the variables."""
        raise NotImplementedError

    def fused(self, x: tf.Tensor, weights: Any) -> tf.Tensor:
        raise NotImplementedError

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return self.fused(x, self._fused_weights_as(x.dtype))

    def folded(self, x: tf.Tensor) -> tf.Tensor:
        """The output, in a graph that captures today's weights.

        Written into the graph, they would be copied ten times over as TensorFlow optimises it.
        """
        return self.fused(x, self.constants(x.dtype))

    def constants(self, dtype: Any) -> Any:
        with tf.init_scope():
            return self._fused_weights_as(dtype)

    def _fused_weights_as(self, dtype: Any) -> Any:
        return tf.nest.map_structure(lambda weight: tf.cast(weight, dtype), self.fused_weights())


def as_float32(x: keras.Variable | tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.convert_to_tensor(x), tf.float32)


@register
class Preprocessing(Composite):
    """Standardises pixels in 0-255, and carries the model's spec."""

    def __init__(
        self,
        spec: ModelSpec,
        mean: Sequence[float],
        std: Sequence[float],
        longest_path: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.spec, self.longest_path = spec, longest_path
        # Keras recurses through a graph, to build it and to load it. ResNet-1202 is 4,000 deep.
        sys.setrecursionlimit(max(sys.getrecursionlimit(), longest_path + 300))
        self.set_statistics(mean, std)

    def set_statistics(self, mean: ArrayLike, std: ArrayLike) -> None:
        # Arrays, which Keras does not wrap for tracking as it does lists.
        self.mean, self.std = np.array(mean, float), np.array(std, float)

    def call(self, x: Tensor) -> Tensor:
        return (x - self.mean.astype(self.compute_dtype)) / self.std.astype(self.compute_dtype)

    def textbook(self, x: Tensor, apply: Apply) -> Tensor:
        scale, offset = (1 / self.std).tolist(), (-self.mean / self.std).tolist()
        return apply(layers.Rescaling(scale, offset, name=self.name), x)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return input_shape

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "spec": self.spec.to_dict(),
            "mean": self.mean.tolist(),
            "std": self.std.tolist(),
            "longest_path": self.longest_path,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Preprocessing:
        config = keras.saving.deserialize_keras_object(config)
        return cls(**{**config, "spec": ModelSpec.from_dict(config["spec"])})


@register
class BatchNorm(layers.BatchNormalization):
    """Keras's batch normalisation, trained by TensorFlow's fused kernel instead of a dozen ops."""

    def call(self, inputs: Tensor, training: bool | None = None, mask: Tensor = None) -> Tensor:
        gamma, beta = self.gamma.value, self.beta.value
        if training and self.trainable:
            outputs, mean, variance = kernels.batch_norm(inputs, gamma, beta, self.epsilon)
            track_statistics([self], kernels.join(mean, variance))
            return outputs
        if kernels.is_cpu_bfloat16(inputs):  # Keras would cast the maps to float32 and back.
            moving = self.moving_mean.value, self.moving_variance.value
            return tf.compat.v1.nn.fused_batch_norm(
                inputs, gamma, beta, *moving, self.epsilon, is_training=False
            )[0]
        return super().call(inputs, training, mask)

    def compute_output_spec(self, inputs: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return keras.KerasTensor(inputs.shape, self.compute_dtype)


def track_statistics(norms: Sequence[layers.BatchNormalization], batch: tf.Tensor) -> None:
    """Move each norm's mean and variance towards the batch's, which come joined in that order."""
    moving = [variable for norm in norms for variable in (norm.moving_mean, norm.moving_variance)]
    sizes = [variable.shape[0] for variable in moving]
    momenta = np.repeat(np.repeat([norm.momentum for norm in norms], 2), sizes).astype(np.float32)
    old = tf.concat([variable.value for variable in moving], 0)
    new = tf.stop_gradient(old * momenta + batch * (1 - momenta))
    for variable, value in zip(moving, tf.split(new, sizes), strict=True):
        variable.assign(value)


def batch_norm(name: str, epsilon: float = NORM_EPSILON, **kwargs: Any) -> BatchNorm:
    return BatchNorm(momentum=NORM_MOMENTUM, epsilon=epsilon, name=name, **kwargs)


@register
class FanOutNormal(keras.Initializer):
    """He's initialisation, as the papers' code applies it: variance 2 / fan-out.

    Drawn by NumPy, which `keras.utils.set_random_seed` seeds too, in a fraction of the time.
    """

    def __call__(self, shape: Sequence[int], dtype: str | None = None) -> Tensor:
        generator = np.random.default_rng(np.random.randint(2**31))
        deviation = (2 / (shape[0] * shape[1] * shape[3])) ** 0.5
        values = generator.standard_normal(shape, np.float32) * deviation
        return keras.ops.convert_to_tensor(values, dtype)


@register
class Convolution(layers.Conv2D):
    """Keras's convolution, kept off oneDNN's slow path for single images."""

    def convolution_op(self, inputs: Tensor, kernel: Tensor) -> Tensor:
        return kernels.with_batch_of_two(partial(super().convolution_op, kernel=kernel), inputs)


# The stock layer that each of ours extends.
STOCK_LAYERS = {BatchNorm: layers.BatchNormalization, Convolution: layers.Conv2D}


def convolution(filters: int, size: int, name: str, strides: int = 1, **kwargs: Any) -> keras.Layer:
    padding = "same" if strides == 1 else "valid"
    options = {"use_bias": False, "kernel_initializer": FanOutNormal(), **kwargs}
    return Convolution(filters, size, strides, padding, name=name, **options)


def convolve(x: Tensor, filters: int, size: int, name: str, strides: int = 1) -> Tensor:
    # At stride 2, Keras's "same" pads one side more, which shifts the published weights' windows.
    if strides > 1 and size > 1:
        x = layers.ZeroPadding2D(size // 2, name=f"{name}_pad")(x)
    return convolution(filters, size, name, strides)(x)


def norm_relu(x: Tensor, name: str, epsilon: float = NORM_EPSILON) -> Tensor:
    return layers.ReLU(name=f"{name}_relu")(batch_norm(name, epsilon)(x))


def imagenet_stem(x: Tensor, filters: int, epsilon: float = NORM_EPSILON) -> Tensor:
    x = norm_relu(convolve(x, filters, 7, "stem_conv", strides=2), "stem_norm", epsilon)
    x = layers.ZeroPadding2D(1, name="stem_pool_pad")(x)
    return layers.MaxPooling2D(3, strides=2, name="stem_pool")(x)
