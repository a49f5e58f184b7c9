"""Walking a Keras graph, and finding its parts by the names that the builders give them."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise
from math import prod
from typing import Any

import keras
import numpy as np
from keras import ops

from densenet_keras import private_api
from densenet_keras.errors import InputError
from densenet_keras.models.layers import Composite, Preprocessing, Tensor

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


def cut_in_two(
    inputs: Tensor, crossing: Sequence[Tensor], outputs: Tensor
) -> tuple[keras.Model, keras.Model]:
    """The graph before and after some tensors, which pass between the two as one vector."""
    flat = [ops.reshape(x, (-1, prod(x.shape[1:]))) for x in crossing]
    ends = list(accumulate((x.shape[1] for x in flat), initial=0))
    vector = keras.Input((ends[-1],))
    restored = [
        ops.reshape(vector[:, start:end], (-1, *x.shape[1:]))
        for x, (start, end) in zip(crossing, pairwise(ends), strict=True)
    ]
    after = keras.Model(vector, keras.Model(crossing, outputs)(restored))
    return keras.Model(inputs, ops.concatenate(flat, axis=1)), after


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


def exit_name(number: int) -> str:
    return f"exit{number}"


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
