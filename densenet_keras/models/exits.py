"""Cutting a model with several exits into the part before each."""

from collections.abc import Sequence
from typing import NamedTuple

import keras
from keras import layers

from densenet_keras.models.layers import Tensor
from densenet_keras.private_api import call_that_made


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
                made_in[id(tensor)] = leg
                pending += call_that_made(tensor).input_tensors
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
