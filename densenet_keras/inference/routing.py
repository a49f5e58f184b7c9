"""Sending each image of a batch only as far as the first exit that is sure of it.

A model is a list of steps, and a plain model has one. A step reads `pixels`, or maps that earlier
steps gave. It gives `probabilities`, `features` and perhaps `unfamiliar` and `unsure`. Each step
but the last also gives the maps for later steps, and `stays`: true for the images that must go on.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

PIXELS, STAYS = "pixels", "stays"

type Arrays = dict[str, Any]
type Step = Callable[[Mapping[str, Any]], Arrays]


def facts_in(outputs: Arrays) -> Arrays:
    """What a reply says of each image beside its classes."""
    return {name: outputs[name] for name in ("exit", "unfamiliar", "unsure") if name in outputs}


def joined(parts: Iterable[Arrays], ops: Any = np) -> Arrays:
    """The outputs for several batches, as those for one."""
    parts = list(parts)
    return {name: ops.concatenate([part[name] for part in parts]) for name in parts[0]}


@dataclass(frozen=True)
class Router:
    """Runs the steps on NumPy arrays, or if `ops` is `keras.ops`, inside a graph."""

    steps: Sequence[Step]
    # The exit that each step ends at. A plain model has none.
    exits: tuple[int, ...] = ()
    ops: Any = np

    def __call__(self, pixels: Any, features: bool = False) -> Arrays:
        """Each image's `probabilities` and facts. In a cascade, those include its `exit`.

        The `features` are always the last exit's, so that any two embeddings can be compared.
        """
        if not self.exits:
            return self.steps[0]({PIXELS: pixels})
        if not features:
            return self._route(self.steps, pixels)
        outputs = self.at_every_exit(pixels)
        answers = self._route([partial(self._look_up, one) for one in outputs], pixels)
        return answers | {"features": outputs[-1]["features"]}

    def at_every_exit(self, pixels: Any) -> list[Arrays]:
        """What each step gives when no image leaves."""
        state, outputs = {PIXELS: pixels}, []
        for step in self.steps:
            outputs.append(step(state))
            state |= outputs[-1]
        return outputs

    def _route(self, steps: Sequence[Step], pixels: Any) -> Arrays:
        ops, parts = self.ops, []
        state = {PIXELS: pixels, "row": ops.arange(ops.shape(pixels)[0], dtype="int32")}
        for number, step in zip(self.exits, steps, strict=True):
            state |= step(state) | {"exit": 0 * state["row"] + number}
            stays = state.pop(STAYS, None)
            kept = ("row", "probabilities", *facts_in(state))
            parts.append({k: state[k] if stays is None else state[k][~stays] for k in kept})
            if stays is not None:
                state = {name: rows[stays] for name, rows in state.items()}
        answers = joined(parts, ops)
        order = ops.argsort(answers.pop("row"))
        return {name: ops.take(rows, order, axis=0) for name, rows in answers.items()}

    def _look_up(self, outputs: Arrays, state: Mapping[str, Any]) -> Arrays:
        return {name: self.ops.take(rows, state["row"], axis=0) for name, rows in outputs.items()}
