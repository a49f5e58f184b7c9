"""New models from the layers of an existing one."""

from collections.abc import Mapping
from typing import Any

import keras
from keras import layers

from densenet_keras.errors import InputError
from densenet_keras.models.anatomy import (
    all_layers,
    graph_of,
    replay,
    replay_flat,
)
from densenet_keras.models.layers import STOCK_LAYERS, Tensor


def call_copy(operation: Any, *arguments: Any, **keywords: Any) -> Tensor:
    """Call a stock copy of a layer, with equal weights."""
    if not isinstance(operation, keras.Layer):
        return operation(*arguments, **keywords)
    config = operation.get_config()
    if isinstance(operation, layers.Conv2D):
        config["kernel_initializer"] = "zeros"
    twin = STOCK_LAYERS.get(type(operation), type(operation)).from_config(config)
    outputs = twin(*arguments, **keywords)
    twin.set_weights(operation.get_weights())
    return outputs


def to_stock_layers(model: keras.Model) -> keras.Model:
    """A flat copy in stock Keras layers, to take apart or to open without this package.

    It gives the same outputs and takes the same input, but carries no class names.
    """
    images = keras.Input(model.inputs[0].shape[1:], name="images")
    return keras.Model(images, replay_flat(model, images, call_copy), name=model.name)


def copy_of(
    model: keras.Model, size: tuple[int, int] | None, units: Mapping[keras.Layer, int]
) -> keras.Model:
    """A model with variables of its own. It may have another input size, and new heads.

    Keras's `clone_model` would compile the copy too, which fails for a loss of the user's own.
    """
    old_shape = model.inputs[0].shape[1:]
    new_shape = (*size, old_shape[-1]) if size else old_shape
    twins: dict[keras.Layer, keras.Layer] = {}

    def twin_of(layer: Any) -> Any:
        # A Lambda has no state, and may not survive a config.
        if not isinstance(layer, keras.Layer) or isinstance(layer, layers.Lambda):
            return layer
        if layer not in twins:
            twins[layer] = rebuilt(layer) if isinstance(layer, keras.Model) else made_again(layer)
        return twins[layer]

    def made_again(layer: keras.Layer) -> keras.Layer:
        try:
            changes = {"units": units[layer]} if layer in units else {}
            return type(layer).from_config(layer.get_config() | changes)
        except (NotImplementedError, TypeError) as error:
            raise InputError(
                f"The layer {layer.name} cannot be made again from its config, so the model can be "
                f"neither copied nor saved. Give it a get_config method. Keras says: {error}"
            ) from error

    def rebuilt(network: keras.Model) -> keras.Model:
        shape = graph_of(network).inputs[0].shape[1:]
        inputs = keras.Input(new_shape if shape == old_shape else shape, name="images")
        if isinstance(network, keras.Sequential):
            return keras.Sequential([inputs, *map(twin_of, network.layers)], name=network.name)
        outputs = replay(network, inputs, lambda op, *args, **kwargs: twin_of(op)(*args, **kwargs))
        return keras.Model(inputs, outputs, name=network.name)

    copy = twin_of(model)
    for layer, twin in twins.items():
        if not isinstance(layer, keras.Model) and layer not in units:
            twin.set_weights(layer.get_weights())
            for ours, theirs in zip(all_layers(twin), all_layers(layer), strict=True):
                ours.trainable = theirs.trainable
    return copy
