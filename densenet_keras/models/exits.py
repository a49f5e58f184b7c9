"""Models with several exits: stopping at one, and cutting the work into the part before each."""

from collections.abc import Sequence
from typing import NamedTuple

import keras
from keras import layers

from densenet_keras.errors import InputError
from densenet_keras.models.anatomy import exits_of
from densenet_keras.models.layers import Tensor
from densenet_keras.models.loading import ModelSource, open_model


def at_exit(model: ModelSource, number: int | None = None) -> keras.Model:
    """A plain model that stops at an exit, counted from 1; by default the last.

    It shares the weights, and runs nothing that only later exits need.

    >>> predict(at_exit("runs/msdnet", 2), "photo.jpg")
    """
    model = open_model(model)
    count = len(exits_of(model)) or 1
    if number is not None and not 1 <= number <= count:
        choices = f"Choose from 1 to {count}." if count > 1 else "Only an MSDNet has several."
        raise InputError(f"{model.name} has no exit {number}. {choices}")
    if count == 1:
        return model
    return keras.Model(model.inputs[0], model.outputs[(number or count) - 1], name=model.name)


class Leg(NamedTuple):
    """The work between two exits. `graph` gives the head's input, then what later legs read."""

    graph: keras.Function
    head: layers.Dense


def legs_to(model: keras.Model, heads: Sequence[layers.Dense]) -> list[Leg]:
    """Cut a model so that each operation runs once, and not before some head needs it."""
    made_in: dict[int, int] = {id(model.inputs[0]): -1}
    reads: list[dict[int, Tensor]] = [{} for _ in heads]
    for leg, head in enumerate(heads):
        pending = [head.input]
        while pending:
            tensor = pending.pop()
            if id(tensor) not in made_in:
                operation, index, _ = tensor._keras_history
                made_in[id(tensor)] = leg
                pending += operation._inbound_nodes[index].input_tensors
            elif made_in[id(tensor)] < leg:
                reads[leg][id(tensor)] = tensor

    carried = {key: tensor for read in reads for key, tensor in read.items()}
    return [
        Leg(
            keras.Function(
                list(reads[leg].values()),
                [head.input, *(x for key, x in carried.items() if made_in[key] == leg)],
            ),
            head,
        )
        for leg, head in enumerate(heads)
    ]
