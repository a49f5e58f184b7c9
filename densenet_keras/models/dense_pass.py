"""A dense block's forward and backward pass, written out to touch the wide maps rarely.

Every layer normalises all earlier maps, and all would compute the same statistics. Here a map's
statistics are taken once, when it is made, and each reader folds them into its own scale and
shift. Backwards, the readers' claims on those statistics are summed and settled once too.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import tensorflow as tf

from densenet_keras.models import kernels
from densenet_keras.models.dense_step import Gradient, Reader, Statistics, Step
from densenet_keras.models.tracing import call_traced_once

# What the backward pass is left, beside the block's maps. It makes the rest again.
Keep = Literal["everything", "bottlenecks", "nothing"]


class _Kept(NamedTuple):
    """What one step read, as far as it is kept."""

    statistics: Statistics | None
    bottleneck: tf.Tensor | None
    active: tf.Tensor | None


def _layer_forward(
    maps: tf.Tensor, statistics: Statistics | None, steps: Sequence[Step], keep: Keep
) -> tuple[tf.Tensor, Statistics | None, list[_Kept]]:
    """The maps and their statistics with one layer's added, and what each of its steps keeps."""
    new, measured = maps, statistics
    kept: list[_Kept] = []
    for step in steps:
        reader = Reader(step, measured)
        active = reader.activate(new)
        bottleneck = new if kept and keep != "nothing" else None
        kept.append(_Kept(measured, bottleneck, active if keep == "everything" else None))
        new = reader.convolve(active)
        measured = statistics and Statistics.of(new)
    if statistics and measured:
        statistics = Statistics(*map(kernels.join, statistics, measured))
    return kernels.join(maps, new), statistics, kept


def _layer_backward(
    store: tf.Tensor,
    statistics: Statistics | None,
    steps: Sequence[Step],
    kept: Sequence[_Kept],
    gradient: Gradient,
    neighbours: tf.Tensor,
) -> tuple[Gradient, list[tf.Tensor]]:
    """From the gradient of the maps after a layer, those of the maps before it and of its weights.

    `store` is all the block's maps, and `statistics` are theirs.
    """
    width, growth = tf.size(steps[0].gamma), tf.shape(steps[-1].kernel)[-1]
    own, outputs, measured = _channels(
        (gradient, store, statistics), width, growth, gradient.direct
    )
    upstream = own.settled(outputs, measured)
    first, active = Reader(steps[0], kept[0].statistics), kept[0].active
    later_weights: list[tf.Tensor] = []
    if len(steps) == 2:
        measured, bottleneck, its_active = kept[1]
        if bottleneck is None:
            active = first.activate_again(store, after=upstream)
            bottleneck = first.convolve(active)
        second = Reader(steps[1], measured)
        own, later_weights = second.backward(bottleneck, its_active, upstream, neighbours)
        upstream = own.settled(bottleneck, measured)
    own, weights = first.backward(store, active, upstream, neighbours)
    return own.plus(_channels(gradient, 0, width, own.direct)), weights + later_weights


def _closing_backward(
    store: tf.Tensor, step: Step, kept: _Kept, upstream: tf.Tensor
) -> tuple[Gradient, list[tf.Tensor]]:
    return Reader(step, kept.statistics).backward(store, kept.active, upstream)


def _channels(tensors: Any, first: Any, count: Any, after: tf.Tensor) -> Any:
    """Some channels of each tensor, taken only when needed, so that few copies live at once."""
    with tf.control_dependencies([after]):
        return tf.nest.map_structure(
            lambda x: None if x is None else kernels.channels(x, first, count), tensors
        )


@dataclass
class DensePass:
    """One call of a block: `layers` of one or two steps each, and then the `closing` step."""

    layers: Sequence[Sequence[Step]]
    closing: Step
    keep: Keep
    training: bool

    def _call(self, function: Callable, *arguments: Any) -> Any:
        # Inference stays a flat graph of known sizes, which converters such as LiteRT's need.
        return call_traced_once(function, *arguments) if self.training else function(*arguments)

    def forward(self, inputs: tf.Tensor) -> tuple[tf.Tensor, list[Statistics | None]]:
        """The block's output, and the batch's statistics at each step."""
        frozen = all(step.fixed for steps in (*self.layers, [self.closing]) for step in steps)
        maps, statistics = inputs, None if frozen else Statistics.of(inputs)
        self._inputs, self._input_statistics = maps, statistics
        self._kept: list[list[_Kept]] = []
        for steps in self.layers:
            maps, statistics, kept = self._call(_layer_forward, maps, statistics, steps, self.keep)
            self._kept.append(kept)
        outputs = Reader(self.closing, statistics).activate(maps)
        self._store = maps
        self._last = _Kept(statistics, None, outputs if self.keep == "everything" else None)
        return outputs, [*(one.statistics for kept in self._kept for one in kept), statistics]

    def backward(self, upstream: tf.Tensor) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """The gradient of the input, and those of each step's gamma, beta and kernel in order."""
        store, neighbours = self._store, kernels.neighbours_in(self._inputs)
        gradient, weights = self._call(_closing_backward, store, self.closing, self._last, upstream)
        for steps, kept in reversed(list(zip(self.layers, self._kept, strict=True))):
            gradient, own = self._call(
                _layer_backward, store, self._last.statistics, steps, kept, gradient, neighbours
            )
            weights = own + weights
        # The input need not be kept, as the store holds a copy.
        inputs = _channels(store, 0, self._inputs.shape[-1], gradient.direct)
        return gradient.settled(inputs, self._input_statistics), weights
