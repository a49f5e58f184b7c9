"""Getting a model ready for the data, and setting it up for one training."""

from collections.abc import Iterator
from contextlib import contextmanager

import keras
import numpy as np

from densenet_keras.data import Dataset
from densenet_keras.data.examples import some_of
from densenet_keras.errors import InputError
from densenet_keras.models import feature_maps, head_of, load_model, spec_of, update_spec
from densenet_keras.models.anatomy import (
    all_layers,
    heads_of,
    last_activation_layer,
    preprocessing_of,
)
from densenet_keras.models.assembly import label_spec
from densenet_keras.models.dense_layers import DenseBlock, Transition
from densenet_keras.models.loading import ModelSource, create_with_best_weights, is_stored
from densenet_keras.models.overrides import overridden
from densenet_keras.models.rebuilding import refit
from densenet_keras.training.recipes import has_small_images


def model_for(source: ModelSource, data: Dataset, size: int | None) -> tuple[keras.Model, bool]:
    """The model to train, and whether its head already knows these classes."""
    if isinstance(source, keras.Model):
        _require_fit(source, data, size)
        model = source
    elif is_stored(source):
        model = load_model(source)
    else:
        shape = size and (size, size, 3)
        model = create_with_best_weights(str(source), classes=data.class_names, input_shape=shape)

    spec = spec_of(model)
    same_classes = set(spec.labels.names) == set(data.class_names)
    new_size = (
        (size, size) if size and (spec.image.height, spec.image.width) != (size, size) else None
    )
    if model is not source and (new_size or not same_classes):
        model = refit(model, new_size, None if same_classes else data.class_names)
    knows_classes = same_classes and spec.labels.multi_label == data.multi_label
    return model, knows_classes and spec.weights == "trained"


def _require_fit(model: keras.Model, data: Dataset, size: int | None) -> None:
    """A model in memory is trained in place, so its shapes cannot change."""
    spec, units = spec_of(model), head_of(model).units
    if units != len(data.class_names):
        raise InputError(
            f"The model has {units} outputs, but the data has {len(data.class_names)} classes "
            f"({some_of(data.class_names)}). Build it with classes=data.class_names."
        )
    if set(spec.labels.names) not in ({*data.class_names}, {*map(str, range(units))}):
        raise InputError(
            f"The model's classes are {some_of(spec.labels.names)}, but the data's are "
            f"{some_of(data.class_names)}. Build it with classes=data.class_names."
        )
    if size and (spec.image.height, spec.image.width) != (size, size):
        raise InputError(
            f"The model was built for {spec.image.height} x {spec.image.width} images. Build it "
            f"with input_shape=({size}, {size}, 3), or give fine_tune its name or file instead."
        )


def adopt_labels(model: keras.Model, data: Dataset) -> None:
    """Give the model the data's class names and the matching activation."""
    spec = spec_of(model)
    names = spec.labels.names if {*spec.labels.names} == {*data.class_names} else data.class_names
    last = last_activation_layer(model)
    if getattr(last, "activation", None) is not keras.activations.linear:
        if data.multi_label and not hasattr(last, "activation"):
            raise InputError(f"Multi-label data needs a sigmoid in place of the layer {last.name}.")
        for layer in (*heads_of(model)[:-1], last):
            layer.activation = keras.activations.get("sigmoid" if data.multi_label else "softmax")
    labels = label_spec(names, data.multi_label)
    update_spec(model, labels=labels)
    # Keras's cached graphs would keep the old activation.
    model.predict_function = model.test_function = model.train_function = None


def prefix_end(model: keras.Model) -> keras.Layer | None:
    """The last layer before the last two blocks: the `fast` recipe trains what follows it."""
    for network in (model, *(one for one in all_layers(model) if isinstance(one, keras.Model))):
        if (blocks := len(feature_maps(network))) > 2:
            names = {layer.name: layer for layer in network.layers}
            return names.get(f"transition{blocks - 2}", names[f"block{blocks - 2}"])
    return None


@contextmanager
def configured(
    model: keras.Model,
    *,
    frozen: list[keras.Layer],
    policy: str,
    dropout: float | None,
    memory_efficient: bool,
) -> Iterator[None]:
    """Change the layers for one training, and leave them afterwards as the user had them."""
    layers, heads = all_layers(model), heads_of(model)
    parts = [part for layer in frozen for part in reversed([layer, *all_layers(layer)])]
    lowered = [layer for layer in layers if policy != "float32" and layer not in heads]
    dense = [layer for layer in layers if isinstance(layer, DenseBlock | Transition)]
    blocks = [layer for layer in dense if memory_efficient and isinstance(layer, DenseBlock)]
    with (
        overridden(parts, "trainable", False),
        overridden(lowered, "dtype_policy", policy),
        overridden([layer for layer in dense if dropout and not layer.dropout], "dropout", dropout),
        overridden(blocks, "memory_efficient", True),
    ):
        yield


def adopt_paper_input(model: keras.Model, data: Dataset) -> None:
    """On small images, the papers standardise by the training set's own channel statistics."""
    if spec_of(model).weights is None and has_small_images(spec_of(model)):
        rows = np.unique(np.linspace(0, len(data.train) - 1, 5000).astype(int))
        values = data.train.pixels(rows).reshape(-1, model.inputs[0].shape[-1])
        deviation = np.maximum(values.std(axis=0, dtype=float), 1)
        preprocessing_of(model).set_statistics(values.mean(axis=0, dtype=float), deviation)
