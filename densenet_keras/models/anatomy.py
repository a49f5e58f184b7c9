"""Finding the parts of a model: its spec, its head, its blocks. Nobody else counts layers."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import keras
import numpy as np
from keras import layers

from densenet_keras import private_api
from densenet_keras.errors import InputError
from densenet_keras.models.layers import Composite, Preprocessing, Tensor
from densenet_keras.spec import LabelSpec, ModelSpec

_LUMA = np.array([[0.299], [0.587], [0.114]], np.float32)


def all_layers(model: keras.Layer) -> list[keras.Layer]:
    """Every layer, those inside dense blocks and nested models too."""
    return private_api.sublayers(model)


def weighted_layers(model: keras.Layer) -> Iterator[keras.Layer]:
    return (layer for layer in all_layers(model) if layer.weights and not all_layers(layer))


def graph_of(model: keras.Model) -> keras.Function:
    graph = private_api.graph_of_sequential(model) if isinstance(model, keras.Sequential) else model
    if not isinstance(graph, keras.Function):
        raise InputError(
            f"{model.name} has no graph of layers to read. Build it with the functional API, "
            "or as a Sequential model that starts with keras.Input."
        )
    return graph


def replay(model: keras.Model, inputs: Any, call: Callable[..., Any]) -> Any:
    """Walk a model's graph, with `call(operation, *arguments)` standing in for each step."""
    return private_api.run_graph(graph_of(model), inputs, call)


def replay_flat(
    model: keras.Model, inputs: Any, call: Callable[..., Any], whole: type | tuple[type, ...] = ()
) -> Any:
    """As `replay`, with nested models and our composite layers spelled out in stock layers.

    Layers of the kind `whole` are handed to `call` as they are.
    """

    def step(operation: Any, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(operation, Composite) and not isinstance(operation, whole):
            return operation.textbook(arguments[0], step)
        if isinstance(operation, keras.Model):
            return replay(operation, arguments[0], step)
        return call(operation, *arguments, **keywords)

    return replay(model, inputs, step)


def call_for_inference(operation: Any, *arguments: Any, **keywords: Any) -> Tensor:
    if isinstance(operation, keras.Layer):
        keywords["training"] = False  # Keras's random augmentations default to True.
    return operation(*arguments, **keywords)


def preprocessing_of(model: keras.Model) -> Preprocessing:
    for layer in all_layers(model):
        if isinstance(layer, Preprocessing):
            return layer
    raise InputError(
        f"The model {model.name} does not say what input it takes, as it holds none of our "
        "networks. Convert a keras.applications DenseNet with dk.from_keras_applications(model)."
    )


def exits_of(model: keras.Model) -> list[layers.Dense]:
    """The classifiers of a model that has one for each output, first to last; otherwise none."""
    names = {layer.name: layer for layer in model.layers}
    wanted = [exit_name(number) for number in range(1, len(graph_of(model).outputs) + 1)]
    return [names[name] for name in wanted] if names.keys() >= set(wanted) else []


def exit_name(number: int) -> str:
    return f"exit{number}"


def find_head(model: keras.Model) -> layers.Dense | None:
    """The final dense layer, with nothing after it but its activation."""
    if len(graph_of(model).outputs) > 1:
        return next(reversed(exits_of(model)), None)
    activations = (layers.Activation, layers.Softmax)
    last = next(layer for layer in reversed(model.layers) if not isinstance(layer, activations))
    if isinstance(last, keras.Model):
        return find_head(last)
    return last if isinstance(last, layers.Dense) else None


def head_of(model: keras.Model) -> layers.Dense:
    if (head := find_head(model)) is None:
        raise InputError(
            f"The model {model.name} does not end in a classifier. Build it with "
            "include_top=True, or end it with one Dense layer."
        )
    return head


def heads_of(model: keras.Model) -> list[layers.Dense]:
    """The classifier of each exit. Most models have one."""
    return exits_of(model) or [head_of(model)]


def body_of(model: keras.Model) -> keras.Model:
    """The network up to what its heads are given, with an output for each."""
    heads, graph = heads_of(model), graph_of(model)
    if heads[-1] in model.layers:
        features = [head.input for head in heads]
        features = features if len(heads) > 1 else features[0]
    else:  # A whole classifier behind other layers, such as augmentations.
        nodes = (node for _, level in sorted(graph._nodes_by_depth.items()) for node in level)
        inner = next(node for node in nodes if isinstance(node.operation, keras.Model))
        features = body_of(inner.operation)(*inner.arguments.args, **inner.arguments.kwargs)
    return keras.Model(graph.inputs[0], features, name=f"{model.name}_body")


def last_activation_layer(model: keras.Model) -> keras.Layer:
    last = model.layers[-1]
    return last_activation_layer(last) if isinstance(last, keras.Model) else last


def spec_of(model: keras.Model) -> ModelSpec:
    """The model's spec, kept true when a user has put their own input or head around it."""
    spec = preprocessing_of(model).spec
    height, width = graph_of(model).inputs[0].shape[1:3]
    if height and width:
        spec = replace(spec, image=replace(spec.image, height=height, width=width))
    if (head := find_head(model)) is None:
        return spec
    names, thresholds = spec.labels.names, spec.labels.thresholds
    if head.units != len(names):
        names, thresholds = tuple(map(str, range(head.units))), None
        spec = replace(spec, image=replace(spec.image, crop=None))
    activation = getattr(last_activation_layer(model), "activation", None)
    if activation is keras.activations.sigmoid or head.units == 1:
        thresholds = thresholds or (0.5,) * head.units
    return replace(spec, labels=LabelSpec(names, thresholds))


def update_spec(model: keras.Model, **changes: Any) -> None:
    preprocessing_of(model).spec = replace(spec_of(model), **changes)


def feature_maps(model: keras.Model) -> dict[str, Tensor]:
    """The maps after each block, finest first, for detection or segmentation.

    >>> pyramid = keras.Model(model.input, dk.feature_maps(model))
    """
    return {
        layer.name: layer.output for layer in model.layers if re.fullmatch(r"block\d+", layer.name)
    }


def as_input(pixels: Tensor, channels: int) -> Tensor:
    """RGB pixels as the floats, with the channels, that a model takes."""
    pixels = keras.ops.cast(pixels, "float32")
    return keras.ops.matmul(pixels, _LUMA) if channels == 1 else pixels


def logits_from(head: layers.Dense, features: Tensor) -> Tensor:
    """The head without its activation."""
    logits = keras.ops.matmul(keras.ops.cast(features, "float32"), head.kernel)
    return logits + head.bias if head.use_bias else logits


def activate(logits: Tensor, labels: LabelSpec) -> Tensor:
    return keras.ops.sigmoid(logits) if labels.multi_label else keras.ops.softmax(logits)


def probabilities_at_exits(model: keras.Model, pixels: np.ndarray) -> np.ndarray:
    """What Keras itself answers for RGB pixels: the reference for the faster forms."""
    images = as_input(pixels, model.inputs[0].shape[-1])
    outputs = keras.ops.stack(keras.tree.flatten(model(images, training=False)))
    if getattr(last_activation_layer(model), "activation", None) is keras.activations.linear:
        outputs = activate(outputs, spec_of(model).labels)
    return keras.ops.convert_to_numpy(outputs)


def probabilities(model: keras.Model, pixels: np.ndarray) -> np.ndarray:
    return probabilities_at_exits(model, pixels)[-1]
