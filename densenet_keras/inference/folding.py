"""A model as a frozen inference graph in stock ops, with as little arithmetic as stays exact.

The model's twin in stock layers is walked once. Each convolution is held back until its result
is needed, so that the norm or pool after it can still change it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeAlias

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from densenet_keras.models import at_exit, head_of, kernels, spec_of
from densenet_keras.models.anatomy import (
    activate,
    all_layers,
    as_input,
    body_of,
    call_for_inference,
    replay_flat,
)
from densenet_keras.models.layers import Convolution
from densenet_keras.models.overrides import overridden
from densenet_keras.spec import LabelSpec

Network: TypeAlias = tf.types.experimental.ConcreteFunction

# Larger batches are run in parts, which is no slower and bounds the memory.
_PIXELS_AT_ONCE = 8 * 224 * 224


@dataclass(frozen=True)
class _PendingConvolution:
    inputs: tf.Tensor
    kernel: np.ndarray
    bias: np.ndarray | None
    strides: tuple[int, int]
    padding: str

    def normalised(self, scale: np.ndarray, shift: np.ndarray) -> "_PendingConvolution":
        bias = shift if self.bias is None else self.bias * scale + shift
        return replace(self, kernel=self.kernel * scale, bias=bias)

    @property
    def commutes_with_pooling(self) -> bool:
        return self.kernel.shape[:2] == self.strides == (1, 1)

    @cached_property
    def result(self) -> tf.Tensor:
        outputs = tf.nn.conv2d(self.inputs, self.kernel, self.strides, self.padding)
        return outputs if self.bias is None else tf.nn.bias_add(outputs, self.bias)


def _value(variable: keras.Variable) -> np.ndarray:
    with tf.init_scope():
        return variable.numpy()


def _computed(structure: Any) -> Any:
    return keras.tree.map_structure(
        lambda x: x.result if isinstance(x, _PendingConvolution) else x, structure
    )


def _is_plain_convolution(layer: Any) -> bool:
    return (
        type(layer) in (layers.Conv2D, Convolution)
        and layer.activation is keras.activations.linear
        and (layer.groups, tuple(layer.dilation_rate)) == (1, (1, 1))
    )


def _scale_and_shift(norm: layers.BatchNormalization) -> tuple[np.ndarray, np.ndarray]:
    gamma = _value(norm.gamma) if norm.scale else np.float32(1)
    beta = _value(norm.beta) if norm.center else np.float32(0)
    scale = gamma / np.sqrt(_value(norm.moving_variance) + np.float32(norm.epsilon))
    return scale, beta - _value(norm.moving_mean) * scale


def _folded_call(operation: Any, *arguments: Any, **keywords: Any) -> Any:
    x: Any = arguments[0] if arguments else None
    if isinstance(operation, layers.Dropout | layers.Identity):
        return x
    if _is_plain_convolution(operation):
        bias = _value(operation.bias) if operation.use_bias else None
        strides, padding = tuple(operation.strides), operation.padding.upper()
        return _PendingConvolution(_computed(x), _value(operation.kernel), bias, strides, padding)
    if isinstance(x, _PendingConvolution):
        if isinstance(operation, layers.BatchNormalization) and operation.axis in (-1, 3):
            return x.normalised(*_scale_and_shift(operation))
        if isinstance(operation, layers.AveragePooling2D) and x.commutes_with_pooling:
            return replace(x, inputs=operation(x.inputs))

    arguments, keywords = _computed((arguments, keywords))
    x = _computed(x)
    if (
        isinstance(operation, layers.BatchNormalization)
        and operation.axis in (-1, 3)
        and x.shape.rank == 4
    ):
        return kernels.scale_and_shift(x, *_scale_and_shift(operation))
    # Keras's own call costs more to trace than these ops do to run.
    if type(operation) is layers.Concatenate:
        return tf.concat(x, operation.axis)
    if type(operation) is layers.ReLU and not (
        operation.max_value is not None or operation.negative_slope or operation.threshold
    ):
        return tf.nn.relu(x)
    return call_for_inference(operation, *arguments, **keywords)


def call_folded(graph: keras.Function, inputs: Any) -> Any:
    """A Keras graph's outputs, computed with folded ops. Trace it with `frozen`."""
    return _computed(replay_flat(graph, inputs, _folded_call))


def classify(head: layers.Dense, features: tf.Tensor, labels: LabelSpec) -> dict[str, tf.Tensor]:
    # Not `logits_from`, whose variables would cost a pass of freezing.
    logits = features @ _value(head.kernel)
    logits = logits + _value(head.bias) if head.use_bias else logits
    return {"probabilities": activate(logits, labels), "features": features}


@contextmanager
def _in_float32(model: keras.Model) -> Iterator[None]:
    """Set mixed precision aside: CPUs run it slowly, and stock TF Serving not at all."""
    mixed = [layer for layer in all_layers(model) if layer.compute_dtype != "float32"]
    default = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")
    try:
        with overridden(mixed, "dtype_policy", "float32"):
            yield
    finally:
        keras.config.set_dtype_policy(default)


def pixels_for(model: keras.Model) -> tf.TensorSpec:
    image = spec_of(model).image
    return tf.TensorSpec((None, image.height, image.width, 3), tf.uint8, "pixels")


def frozen(model: keras.Model, function: Callable[[Any], Any], given: Any) -> Network:
    """`function`, which runs some of the model's layers, with their weights as constants."""
    with _in_float32(model):
        traced = tf.function(function, autograph=False).get_concrete_function(given)
    if not traced.captured_inputs:
        return traced
    # Layers that are not folded here, such as a user's own head, still read variables.
    flat = convert_variables_to_constants_v2(traced)

    def structured(inputs: Any) -> Any:
        outputs = tf.nest.flatten(flat(*tf.nest.flatten(inputs)))
        return tf.nest.pack_sequence_as(traced.structured_outputs, outputs)

    return tf.function(structured, autograph=False).get_concrete_function(given)


def in_chunks(model: keras.Model, graph: Network) -> Network:
    """`graph` for any number of images, none too."""
    ((given,), _), image = graph.structured_input_signature, spec_of(model).image
    chunk = max(1, _PIXELS_AT_ONCE // (image.height * image.width))
    results = tf.nest.flatten(graph.structured_outputs)

    def network(inputs: Any) -> Any:
        def extend(start: tf.Tensor, so_far: list[tf.Tensor]) -> tuple:
            part = tf.nest.map_structure(lambda x: x[start : start + chunk], inputs)
            pairs = zip(so_far, tf.nest.flatten(graph(part)), strict=True)
            return start + chunk, [tf.concat(pair, 0) for pair in pairs]

        _, outputs = tf.while_loop(
            lambda start, _: start < tf.shape(tf.nest.flatten(inputs)[0])[0],
            extend,
            (0, [tf.zeros((0, *result.shape[1:]), result.dtype) for result in results]),
            shape_invariants=(tf.TensorShape(()), [result.shape for result in results]),
            parallel_iterations=1,
        )
        return tf.nest.pack_sequence_as(graph.structured_outputs, outputs)

    return tf.function(network, autograph=False).get_concrete_function(given)


def fold(model: keras.Model, finish: Callable[[Any], Any]) -> Network:
    """`finish(model(pixels))` as a function of uint8 RGB."""

    def network(pixels: tf.Tensor) -> Any:
        return finish(call_folded(model, as_input(pixels, model.inputs[0].shape[-1])))

    return frozen(model, network, pixels_for(model))


def folded_graph(model: keras.Model) -> Network:
    """From uint8 RGB at the model's size to its `probabilities` and pooled `features`."""
    head, labels = head_of(model), spec_of(model).labels
    return fold(body_of(at_exit(model)), partial(classify, head, labels=labels))


def folded_network(model: keras.Model) -> Network:
    """As `folded_graph`, in bounded memory."""
    return in_chunks(model, folded_graph(model))
