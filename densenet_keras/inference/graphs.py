"""A classifier's answers as folded graphs: one graph, or one for each open exit of a cascade."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import isfinite
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from densenet_keras.inference import folding
from densenet_keras.inference.familiarity import Familiarity
from densenet_keras.inference.folding import Graph
from densenet_keras.inference.routing import PIXELS, STAYS, Router, Step
from densenet_keras.models import Classifier
from densenet_keras.models.anatomy import all_layers, as_input
from densenet_keras.models.exits import Leg, legs_to
from densenet_keras.spec import LabelSpec


@dataclass(frozen=True)
class Graphs:
    """What every fast form is made from. `routing` names the graphs' inputs and outputs."""

    steps: list[Graph]
    # The exit that each graph ends at. A plain model has none.
    exits: tuple[int, ...]
    size: tuple[int, int]

    @classmethod
    def of(
        cls,
        classifier: Classifier,
        thresholds: Sequence[float] | None = None,
        precision: str = "float32",
    ) -> Graphs:
        """A cascade has a threshold for each exit but the last. Infinity closes an exit."""
        classifier = in_float32(classifier)
        size = classifier.spec.image.height, classifier.spec.image.width
        if thresholds is None:
            plain = classifier.at_exit()
            graph = _graph_of(plain, Leg(plain.body, plain.head), {}, None, precision)
            return cls([graph], (), size)
        opened = {n: one for n, one in enumerate(thresholds, 1) if isfinite(one)}
        exits = (*opened, len(classifier.heads))
        legs = legs_to(classifier.network, [classifier.heads[number - 1] for number in exits])
        carried = [maps for leg in legs for maps in leg.graph.outputs[1:]]
        names = {id(maps): f"maps{number}" for number, maps in enumerate(carried, 1)}
        graphs = [
            _graph_of(classifier, leg, names, opened.get(number), precision)
            for number, leg in zip(exits, legs, strict=True)
        ]
        return cls(graphs, exits, size)

    def self_contained(self) -> Graphs:
        return replace(self, steps=list(map(folding.self_contained, self.steps)))

    def router(self, ops: Any = np) -> Router:
        """For NumPy arrays; or with `keras.ops`, for use inside another graph."""

        def step(graph: Graph) -> Step:
            chunked = folding.in_chunks(graph, self.size)

            def run(state: Mapping[str, Any]) -> dict[str, Any]:
                outputs = chunked(*(state[given.name] for given in folding.inputs_of(graph)))
                return tf.nest.map_structure(np.asarray, outputs) if ops is np else outputs

            return run

        return Router(list(map(step, self.steps)), self.exits, ops)


def in_float32(classifier: Classifier) -> Classifier:
    """The classifier itself, or if it has layers in mixed precision, a copy without."""
    if all(layer.compute_dtype == "float32" for layer in all_layers(classifier.network)):
        return classifier
    copy = classifier.copy()
    for layer in (copy.network, *all_layers(copy.network)):
        layer.dtype_policy = "float32"
    return copy


def familiarity_of(classifier: Classifier, head: keras.layers.Dense) -> Familiarity | None:
    return Familiarity.of(classifier.spec.familiar, head.name, head.kernel.shape[0])


def _graph_of(
    classifier: Classifier,
    leg: Leg,
    names: Mapping[int, str],
    threshold: float | None,
    precision: str,
) -> Graph:
    """`names` are those of the maps that pass from one leg to another, by their `id`."""
    spec, familiarity = classifier.spec, familiarity_of(classifier, leg.head)
    kernel, bias = classifier.head_weights(leg.head)
    reads = {names.get(id(x), PIXELS): x for x in leg.graph.inputs}
    given = {name: tf.TensorSpec(x.shape, name=name) for name, x in reads.items()}
    if PIXELS in given or familiarity:
        given[PIXELS] = folding.pixels_of((spec.image.height, spec.image.width))

    def run(*tensors: tf.Tensor) -> dict[str, tf.Tensor]:
        state = dict(zip(given, tensors, strict=True))
        inputs = [
            as_input(state[name], classifier.channels) if name == PIXELS else state[name]
            for name in reads
        ]
        features, *carried = keras.tree.flatten(folding.call_folded(leg.graph, inputs, precision))
        probabilities = classifier.activate(features @ kernel + bias)
        outputs = {"probabilities": probabilities, "features": features}
        if familiarity:
            outputs["unfamiliar"] = familiarity.is_unfamiliar(features, state[PIXELS], keras.ops)
        for name, least in (("unsure", spec.unsure_below), (STAYS, threshold)):
            if least is not None:
                outputs[name] = _confidence(probabilities, spec.labels) < least
        later = zip(leg.graph.outputs[1:], carried, strict=True)
        return outputs | {names[id(symbol)]: maps for symbol, maps in later}

    return folding.frozen(run, list(given.values()))


def _confidence(probabilities: tf.Tensor, labels: LabelSpec) -> tf.Tensor:
    """`Task.confidence`, in a graph."""
    if labels.thresholds is None:
        return tf.reduce_max(probabilities, axis=-1)
    thresholds = np.clip(np.array(labels.thresholds, np.float32), 1e-6, 1 - 1e-6)
    present, absent = probabilities * (1 - thresholds), (1 - probabilities) * thresholds
    return tf.reduce_prod(tf.maximum(present, absent) / (present + absent), axis=-1)
