"""Reading and setting the names of a model's outputs."""

from collections.abc import Sequence
from dataclasses import replace

import keras

from densenet_keras.errors import InputError
from densenet_keras.models.anatomy import head_of, spec_of, update_spec
from densenet_keras.models.assembly import label_spec
from densenet_keras.models.loading import ModelSource, open_model


def class_names_of(model: ModelSource) -> list[str]:
    """The names of a model's outputs, in order."""
    return list(spec_of(open_model(model)).labels.names)


def name_classes(model: keras.Model, names: Sequence[str]) -> None:
    """Name the outputs of a model with your own head. The names are saved and exported with it.

    >>> name_classes(model, ["cat", "dog"])
    """
    named, units = label_spec(names).names, head_of(model).units
    if len(named) != units:
        raise InputError(f"The model has {units} outputs. Give as many names, not {len(named)}.")
    update_spec(model, labels=replace(spec_of(model).labels, names=named))
