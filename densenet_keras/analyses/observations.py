"""The DenseNet paper's four remarks on its heat map of feature reuse, as numbers."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from densenet_keras.errors import InputError


class Observation(NamedTuple):
    claim: str
    measure: str
    value: float
    # The paper judges by eye. This is where we draw the line.
    least: float

    @property
    def holds(self) -> bool:
        return self.value > self.least


def reuse_observations(reuse: Mapping[str, np.ndarray]) -> list[Observation]:
    """Measure each of the four on the matrices that `feature_reuse` gives.

    >>> [one.holds for one in reuse_observations(feature_reuse("densenet121"))]

    Random weights are spread evenly, so an untrained network passes the first two.
    """
    # For each block, the weights of each reader that has several sources, by source.
    blocks = [[m[: at + 1, at] for at in range(1, len(m))] for m in reuse.values()]
    if len(blocks) < 2 or min(map(len, blocks)) < 2 or np.isnan(blocks[-1][-1]).any():
        raise InputError(
            "The observations need a DenseNet with its classifier and several blocks, each of two "
            "layers or more."
        )
    layers = [readers[:-1] for readers in blocks]
    *transitions, classifier = (readers[-1] for readers in blocks)
    late = max(1, len(classifier) // 4)
    return [
        Observation(
            "Layers spread their weights over many sources",
            "share of its sources that the narrowest layer uses",
            min(_spread(weights) for block in layers for weights in block),
            0.5,
        ),
        Observation(
            "Transitions spread theirs over the whole block",
            "share of its sources that the narrowest transition uses",
            min(map(_spread, transitions)),
            0.5,
        ),
        Observation(
            "Later blocks give the transition's maps the least weight",
            "share of their layers that do",
            float(np.mean([weights.argmin() == 0 for block in layers[1:] for weights in block])),
            0.5,
        ),
        Observation(
            "The classifier leans on the final maps",
            "its weight on the last quarter of sources, over its weight on the rest",
            float(classifier[-late:].mean() / classifier[:-late].mean()),
            1.1,
        ),
    ]


def _spread(weights: np.ndarray) -> float:
    """1 for equal weights, and 1/n when one of n has them all (the participation ratio)."""
    return float(weights.mean() ** 2 / np.mean(weights**2))
