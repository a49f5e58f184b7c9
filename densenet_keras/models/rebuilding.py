"""New models from the layers of an existing one."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
from keras import layers

from densenet_keras.errors import InputError
from densenet_keras.models.anatomy import (
    all_layers,
    head_of,
    heads_of,
    replay,
    replay_flat,
    spec_of,
    update_spec,
)
from densenet_keras.models.assembly import classifier, label_spec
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
    """A model with variables of its own. It may have another input size, and new heads."""
    shape = model.inputs[0].shape[1:]
    twins: dict[keras.Layer, keras.Layer] = {}

    def twin_of(layer: keras.Layer) -> keras.Layer:
        if isinstance(layer, keras.Model):
            given = layer.inputs[0].shape[1:]
            resized = size and (layer is model or given == shape)
            inputs = keras.Input((*size, shape[-1]), name="images") if size and resized else None
            return keras.models.clone_model(layer, inputs, clone_function=twin_of)
        if isinstance(layer, layers.Lambda):  # It has no state, and may not survive a config.
            return layer
        if layer in units:
            return type(layer).from_config(layer.get_config() | {"units": units[layer]})
        twins[layer] = type(layer).from_config(layer.get_config())
        return twins[layer]

    try:
        copy = twin_of(model)
    except (NotImplementedError, TypeError) as error:
        raise InputError(
            f"{model.name} cannot be copied, as one of its layers cannot be made again from its "
            f"config. Give that layer a get_config method. Keras says: {error}"
        ) from error
    for layer, twin in twins.items():
        twin.set_weights(layer.get_weights())
        for ours, theirs in zip(all_layers(twin), all_layers(layer), strict=True):
            ours.trainable = theirs.trainable
    return copy


def clone(model: keras.Model) -> keras.Model:
    """An equal model with variables of its own, made in the current distribution scope."""
    copy = type(model).from_config(model.get_config())
    if isinstance(copy, keras.Sequential):
        copy.build(model.input_shape)
    for ours, theirs in zip(all_layers(copy), all_layers(model), strict=True):
        ours.trainable = theirs.trainable
    copy.set_weights(model.get_weights())
    return copy


def refit(
    model: keras.Model, size: tuple[int, int] | None, class_names: Sequence[str] | None
) -> keras.Model:
    """The same layers behind another input size, or under a new head for other classes."""
    shape, heads = model.inputs[0].shape, heads_of(model)
    labels = label_spec(class_names) if class_names else spec_of(model).labels

    def call(operation: Any, *arguments: Any, **keywords: Any) -> Tensor:
        if isinstance(operation, keras.Model):  # It may insist on its own size, or hold the head.
            operation = rebuilt(operation, keras.Input(arguments[0].shape[1:]))
        elif operation in heads and class_names:
            activation = operation.get_config()["activation"]
            operation = classifier(len(class_names), activation, operation.name)
        return operation(*arguments, **keywords)

    def rebuilt(network: keras.Model, inputs: Tensor) -> keras.Model:
        return keras.Model(inputs, replay(network, inputs, call), name=network.name)

    # Cloned, so that each layer belongs to one graph and its `output` is unambiguous.
    refitted = clone(rebuilt(model, keras.Input((*(size or shape[1:3]), shape[3]), name="images")))
    update_spec(refitted, labels=labels)
    return refitted


def rest_after(model: keras.Model, layer: keras.Layer) -> keras.Model | None:
    """The network from a layer's output to the pooled features, if that output is all it needs."""
    if layer not in model.layers:
        return None
    try:
        return keras.Model(layer.output, head_of(model).input)
    except ValueError:  # The head reads earlier maps too.
        return None


def layers_up_to(model: keras.Model, last: keras.Layer) -> list[keras.Layer]:
    """A layer and all that feed it, within the model or nested model that holds it."""
    holders = (one for one in (model, *all_layers(model)) if last in getattr(one, "layers", ()))
    return keras.Model(next(holders).inputs[0], last.output).layers
