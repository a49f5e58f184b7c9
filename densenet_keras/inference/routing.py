"""Sending each image of a batch only as far as the first exit that is sure of it."""

from collections.abc import Sequence
from math import isfinite
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from densenet_keras.inference import folding
from densenet_keras.inference.folding import Network
from densenet_keras.models import spec_of
from densenet_keras.models.anatomy import as_input, heads_of
from densenet_keras.models.exits import Leg, legs_to
from densenet_keras.spec import LabelSpec


def confidence(probabilities: Any, labels: LabelSpec) -> tf.Tensor:
    """The chance that an answer is right: its best class, or its whole choice of labels."""
    if not labels.multi_label:
        return tf.reduce_max(probabilities, axis=-1)
    # Each label's odds are counted from its own threshold.
    thresholds = np.clip(np.array(labels.thresholds, np.float32), 1e-6, 1 - 1e-6)
    present, absent = probabilities * (1 - thresholds), (1 - probabilities) * thresholds
    return tf.reduce_prod(tf.maximum(present, absent) / (present + absent), axis=-1)


class Router:
    """A model cut at its exits, in stock ops. An infinite threshold closes an exit."""

    def __init__(self, model: keras.Model, thresholds: Sequence[float]) -> None:
        self._model, self._labels = model, spec_of(model).labels
        self._thresholds = {
            number: threshold
            for number, threshold in enumerate((*thresholds, 0.0), 1)
            if isfinite(threshold)
        }
        self._legs = legs_to(model, [heads_of(model)[number - 1] for number in self._thresholds])
        self._networks = list(map(self._folded, self._legs))
        given = [folding.pixels_for(model)]
        self._answer, self._embed = (
            tf.function(method, given, autograph=False) for method in (self.__call__, self.features)
        )

    def traced(self, pixels: np.ndarray, embeddings: bool) -> dict[str, tf.Tensor]:
        return self._answer(pixels) | ({"features": self._embed(pixels)} if embeddings else {})

    def _folded(self, leg: Leg) -> Network:
        images = self._model.inputs[0]

        def run(given: list[tf.Tensor]) -> tuple[dict[str, tf.Tensor], list[tf.Tensor]]:
            inputs = [as_input(x, images.shape[-1]) if x.dtype == tf.uint8 else x for x in given]
            features, *carried = folding.call_folded(leg.graph, inputs)
            return folding.classify(leg.head, features, self._labels), carried

        given = [
            folding.pixels_for(self._model) if x is images else tf.TensorSpec(x.shape)
            for x in leg.graph.inputs
        ]
        return folding.in_chunks(self._model, folding.frozen(self._model, run, given))

    def _advance(self, index: int, state: dict[int, tf.Tensor]) -> dict[str, tf.Tensor]:
        """Run one leg, and add to `state` what it made."""
        graph = self._legs[index].graph
        outputs, carried = self._networks[index]([state[id(x)] for x in graph.inputs])
        state.update(zip(map(id, graph.outputs[1:]), carried, strict=True))
        return outputs

    def at_every_exit(self, pixels: tf.Tensor) -> list[dict[str, tf.Tensor]]:
        """The `probabilities` and `features` at each open exit, with no image leaving."""
        state = {id(self._model.inputs[0]): pixels}
        return [self._advance(index, state) for index in range(len(self._legs))]

    def features(self, pixels: tf.Tensor) -> tf.Tensor:
        """Always the last exit's, so that any two embeddings can be compared."""
        return self.at_every_exit(pixels)[-1]["features"]

    def __call__(self, pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        """Each image's `probabilities`, and the `exit` that gave them."""
        state, rows = {id(self._model.inputs[0]): pixels}, tf.range(tf.shape(pixels)[0])
        answered, answers, exits = [], [], []
        for index, (number, threshold) in enumerate(self._thresholds.items()):
            probabilities = self._advance(index, state)["probabilities"]
            # Not "sure", so that NaN leaves at the last exit too.
            stays = confidence(probabilities, self._labels) < threshold
            leaving, staying = tf.where(~stays)[:, 0], tf.where(stays)[:, 0]
            answered.append(tf.gather(rows, leaving))
            answers.append(tf.gather(probabilities, leaving))
            exits.append(tf.fill(tf.shape(leaving), number))
            needed = {id(x) for leg in self._legs[index + 1 :] for x in leg.graph.inputs}
            state = {key: tf.gather(x, staying) for key, x in state.items() if key in needed}
            rows = tf.gather(rows, staying)
        order = tf.math.invert_permutation(tf.concat(answered, 0))
        return {
            "probabilities": tf.gather(tf.concat(answers, 0), order),
            "exit": tf.gather(tf.concat(exits, 0), order),
        }
