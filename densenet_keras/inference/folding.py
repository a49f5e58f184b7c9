"""A network as a frozen inference graph in stock ops, with as little arithmetic as stays exact.

The network is walked once, in stock layers. Each convolution is held back until its result is
needed, so that the norm or pool after it can still change it. The layers are only read.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from densenet_keras.models.anatomy import as_input, call_for_inference, graph_of, replay_flat
from densenet_keras.models.layers import Convolution, SelfFolding
from densenet_keras.private_api import with_variables_as_constants

type Graph = tf.types.experimental.ConcreteFunction

# Larger batches are run in parts, which on a processor is no slower, and bounds the memory.
_PIXELS_AT_ONCE = 8 * 224 * 224
# These have no weights, and work in whatever precision their input has.
_PLAIN_LAYERS = (
    layers.Add,
    layers.AveragePooling2D,
    layers.Concatenate,
    layers.MaxPooling2D,
    layers.ReLU,
    layers.ZeroPadding2D,
)


def fold(
    part: keras.Model, *, size: tuple[int, int] | None = None, precision: str = "float32"
) -> Graph:
    """Any part of a network, as a function of a batch. Its outputs are float32.

    With a `size` it takes uint8 RGB pixels; otherwise float32 maps, as `part` does.
    """
    [inputs] = graph_of(part).inputs
    given = pixels_of(size) if size else tf.TensorSpec(inputs.shape, name="maps")

    def run(x: tf.Tensor) -> Any:
        return call_folded(part, as_input(x, inputs.shape[-1]) if size else x, precision)

    graph = frozen(run, [given])
    # Maps come in batches that their caller chose, and a GPU needs large ones.
    return in_chunks(graph, size) if size and not tf.config.get_visible_devices("GPU") else graph


def pixels_of(size: tuple[int, int]) -> tf.TensorSpec:
    return tf.TensorSpec((None, *size, 3), tf.uint8, "pixels")


def call_folded(graph: keras.Function, inputs: Any, precision: str = "float32") -> Any:
    """A Keras graph's outputs in float32, computed with folded ops. Trace it with `frozen`."""
    call = partial(_folded_call, tf.as_dtype(precision))
    return _computed(replay_flat(graph, inputs, call, whole=SelfFolding), tf.float32)


def frozen(function: Callable[..., Any], given: Sequence[tf.TensorSpec]) -> Graph:
    """`function`, which runs some layers, with their weights as they are now."""
    traced = tf.function(function, autograph=False).get_concrete_function(*given)
    # Layers that are not folded here, such as a user's own head, still read variables.
    if any(captured.dtype == tf.resource for captured in traced.captured_inputs):
        return self_contained(traced)
    traced.graph.variables = []  # Only their values were read, and they may be deleted.
    return traced


def self_contained(graph: Graph) -> Graph:
    """With whatever it captures written into it as constants, as a file needs."""
    if not graph.captured_inputs:
        return graph
    flat = with_variables_as_constants(graph)

    def structured(*inputs: tf.Tensor) -> Any:
        return tf.nest.pack_sequence_as(graph.structured_outputs, tf.nest.flatten(flat(*inputs)))

    return tf.function(structured, autograph=False).get_concrete_function(*inputs_of(graph))


def inputs_of(graph: Graph) -> Sequence[tf.TensorSpec]:
    return graph.structured_input_signature[0]


def in_chunks(graph: Graph, size: tuple[int, int]) -> Graph:
    """`graph` for any number of images of this size, none too."""
    chunk = max(1, _PIXELS_AT_ONCE // (size[0] * size[1]))
    results = tf.nest.flatten(graph.structured_outputs)

    def network(*inputs: tf.Tensor) -> Any:
        def add_chunk(index: tf.Tensor, arrays: list[tf.TensorArray]) -> tuple:
            outputs = graph(*(x[index * chunk : (index + 1) * chunk] for x in inputs))
            pairs = zip(arrays, tf.nest.flatten(outputs), strict=True)
            return index + 1, [array.write(index, rows) for array, rows in pairs]

        count = (tf.shape(inputs[0])[0] + chunk - 1) // chunk
        empty = [
            tf.TensorArray(x.dtype, count, infer_shape=False, element_shape=(None, *x.shape[1:]))
            for x in results
        ]
        _, arrays = tf.while_loop(
            lambda index, _: index < count, add_chunk, (0, empty), parallel_iterations=1
        )
        return tf.nest.pack_sequence_as(graph.structured_outputs, [x.concat() for x in arrays])

    return tf.function(network, autograph=False).get_concrete_function(*inputs_of(graph))


@dataclass(frozen=True)
class _PendingConvolution:
    inputs: tf.Tensor
    kernel: np.ndarray
    bias: np.ndarray | None
    strides: tuple[int, int]
    padding: str

    def normalised(self, scale: np.ndarray, shift: np.ndarray) -> _PendingConvolution:
        bias = shift if self.bias is None else self.bias * scale + shift
        return replace(self, kernel=self.kernel * scale, bias=bias)

    @property
    def commutes_with_pooling(self) -> bool:
        return self.kernel.shape[:2] == self.strides == (1, 1)

    @cached_property
    def result(self) -> tf.Tensor:
        x = self.inputs
        x = tf.nn.conv2d(x, _like(x, self.kernel), self.strides, self.padding)
        return x if self.bias is None else tf.nn.bias_add(x, _like(x, self.bias))


def _folded_call(dtype: tf.DType, operation: Any, *arguments: Any, **keywords: Any) -> Any:
    x: Any = arguments[0] if arguments else None
    if isinstance(operation, layers.Dropout | layers.Identity):
        return x
    if _is_plain_convolution(operation):
        kernel = _value(operation.kernel)
        bias = _value(operation.bias) if operation.use_bias else None
        strides, padding = tuple(operation.strides), operation.padding.upper()
        return _PendingConvolution(_computed(x, dtype), kernel, bias, strides, padding)
    is_norm = isinstance(operation, layers.BatchNormalization) and operation.axis in (-1, 3)
    if isinstance(x, _PendingConvolution):
        if is_norm:
            return x.normalised(*_scale_and_shift(operation))
        if type(operation) is layers.AveragePooling2D and x.commutes_with_pooling:
            return replace(x, inputs=operation.call(x.inputs))
    if is_norm and x.shape.rank == 4:
        return _normalised(_computed(x, dtype), *_scale_and_shift(operation))
    if isinstance(operation, SelfFolding):
        return operation.folded(_computed(x, dtype))
    if type(operation) in _PLAIN_LAYERS:
        return operation.call(_computed(x, dtype))

    arguments, keywords = _computed((arguments, keywords), tf.float32)
    if type(operation) is layers.Rescaling:  # Its own call would follow a half-precision policy.
        return arguments[0] * np.float32(operation.scale) + np.float32(operation.offset)
    if _is_plain_antialiased_resizing(operation):
        return _resized(arguments[0], operation)
    return call_for_inference(operation, *arguments, **keywords)


def _computed(structure: Any, dtype: tf.DType) -> Any:
    """With pending convolutions carried out, and floating-point tensors cast."""

    def compute(x: Any) -> Any:
        x = x.result if isinstance(x, _PendingConvolution) else x
        return tf.cast(x, dtype) if tf.is_tensor(x) and x.dtype.is_floating else x

    return keras.tree.map_structure(compute, structure)


def _value(variable: keras.Variable) -> np.ndarray:
    with tf.init_scope():
        return variable.numpy()


def _like(x: tf.Tensor, values: np.ndarray) -> np.ndarray:
    return values.astype(x.dtype.as_numpy_dtype, copy=False)


def _is_plain_convolution(layer: Any) -> bool:
    return (
        type(layer) in (layers.Conv2D, Convolution)
        and layer.activation is keras.activations.linear
        and (layer.groups, tuple(layer.dilation_rate)) == (1, (1, 1))
    )


def _is_plain_antialiased_resizing(layer: Any) -> bool:
    return (
        type(layer) is layers.Resizing
        and layer.antialias
        and not (layer.crop_to_aspect_ratio or layer.pad_to_aspect_ratio)
    )


def _scale_and_shift(norm: layers.BatchNormalization) -> tuple[np.ndarray, np.ndarray]:
    gamma = _value(norm.gamma) if norm.scale else np.float32(1)
    beta = _value(norm.beta) if norm.center else np.float32(0)
    scale = gamma / np.sqrt(_value(norm.moving_variance) + np.float32(norm.epsilon))
    return scale, beta - _value(norm.moving_mean) * scale


def _normalised(x: tf.Tensor, scale: np.ndarray, shift: np.ndarray) -> tf.Tensor:
    """As a 1x1 depthwise convolution, oneDNN does this and a following ReLU in one pass.

    The form is the same on every machine, since an export may be served on another.
    """
    scaled = tf.nn.depthwise_conv2d(x, _like(x, scale).reshape(1, 1, -1, 1), [1] * 4, "SAME")
    return tf.nn.bias_add(scaled, _like(x, shift))


def _resized(x: tf.Tensor, layer: layers.Resizing) -> tf.Tensor:
    """Two matrix products, since no portable format has TensorFlow's antialiased resizing."""
    _, height, width, channels = x.shape

    def weights(old: int, new: int) -> np.ndarray:
        with tf.init_scope():
            lines = np.eye(old, dtype=np.float32)[..., None]
            resized = tf.image.resize(lines, (old, new), layer.interpolation, antialias=True)
            return resized.numpy()[..., 0]

    # Each product works on the last axis, and the result is turned for the next.
    x = tf.reshape(tf.transpose(x, (0, 3, 1, 2)), (-1, width)) @ weights(width, layer.width)
    x = tf.transpose(tf.reshape(x, (-1, height, layer.width)), (0, 2, 1))
    x = tf.reshape(x, (-1, height)) @ weights(height, layer.height)
    return tf.transpose(tf.reshape(x, (-1, channels, layer.width, layer.height)), (0, 3, 2, 1))
