"""A dense block's forward and backward pass, written out to touch the wide maps rarely.

A dense layer is one or two steps of norm, ReLU and convolution. For one channel x of N values,
with mean m and variance v (epsilon included), a step computes

    a = relu(s x + t),  where s = gamma / √v and t = beta - m s
    y = conv(a, K)

Let g be the gradient that comes back through the convolution and the ReLU, and d = s g. Then

    ∂L/∂beta  = Σ d / s                                       (1)
    ∂L/∂gamma = Σ d (x - m) / gamma                           (2)
    ∂L/∂x     = d - Σ d / N - (x - m) Σ d (x - m) / (N v)     (3)
    Σ d x     = Σ K ∂L/∂K - t Σ d / s                         (4)

Every later layer normalises the same channel with the same m and v, so those are measured once,
when the channel is made. Equation 3 is linear in d and its two sums, so the later layers' are
added up, and it is applied once too. A frozen norm has fixed statistics, and adds only its d.

Equation 4 comes from Σ K ∂L/∂K = Σ g a, over the part of K that reads this channel: scaling that
part does what scaling a does. It gives the sum in equation 2 with no pass over the maps.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NamedTuple

import tensorflow as tf

from densenet_keras import private_api
from densenet_keras.models import kernels

# What the forward pass saves beside the block's maps. The backward pass recomputes the rest.
type Save = Literal["everything", "bottlenecks", "nothing"]

# Added to every gamma, so that one of zero can be divided by. It is too small to change an output.
_NUDGE = 1e-12
# Past this ratio of beta to gamma, equation 4 loses too much to rounding.
_LARGEST_RATIO = {tf.float32: 100.0, tf.bfloat16: 4.0}


class Statistics(NamedTuple):
    mean: tf.Tensor
    variance: tf.Tensor


class Dropout(NamedTuple):
    """A mask that comes from a seed, so the backward pass redraws it and none is stored."""

    rate: float = 0.0
    seed: tf.Tensor | None = None

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        return tf.nn.experimental.stateless_dropout(x, self.rate, self.seed) if self.rate else x


class Step(NamedTuple):
    """The weights and settings of one step. The block's closing step has no kernel."""

    gamma: tf.Tensor
    beta: tf.Tensor
    kernel: tf.Tensor | None
    # The moving statistics of a frozen norm; None for one that uses the batch's.
    fixed: Statistics | None
    dropout: Dropout
    epsilon: float
    # Whether the kernel is 1x1 rather than 3x3, which a graph for any size cannot see.
    pointwise: bool


class _Saved(NamedTuple):
    """One step's input statistics, its input if that is a bottleneck, and its activations."""

    statistics: Statistics | None
    bottleneck: tf.Tensor | None
    activations: tf.Tensor | None


@dataclass
class DensePass:
    """One call of a block: `layers` of one or two steps each, and then the `closing` step."""

    layers: Sequence[Sequence[Step]]
    closing: Step
    save: Save
    training: bool

    def forward(self, inputs: tf.Tensor) -> tuple[tf.Tensor, list[Statistics | None]]:
        """The block's output, and the batch's statistics at each step."""
        frozen = all(step.fixed for steps in (*self.layers, [self.closing]) for step in steps)
        maps, statistics = inputs, None if frozen else Statistics(*kernels.moments(inputs))
        self._inputs, self._input_statistics = maps, statistics
        self._saved: list[list[_Saved]] = []
        for steps in self.layers:
            maps, statistics, saved = self._call(_layer_forward, maps, statistics, steps, self.save)
            self._saved.append(saved)
        outputs = _FoldedStep(self.closing, statistics, maps).activate(maps)
        self._all_maps = maps
        self._last = _Saved(statistics, None, outputs if self.save == "everything" else None)
        return outputs, [*(one.statistics for saved in self._saved for one in saved), statistics]

    def backward(self, upstream: tf.Tensor) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """The gradient of the input, and those of each step's gamma, beta and kernel in order."""
        maps, neighbours = self._all_maps, kernels.neighbours_in(self._inputs)
        gradient, weights = self._call(_closing_backward, maps, self.closing, self._last, upstream)
        for steps, saved in reversed(list(zip(self.layers, self._saved, strict=True))):
            gradient, own = self._call(
                _layer_backward, maps, self._last.statistics, steps, saved, gradient, neighbours
            )
            weights = own + weights
        # The input need not be saved, as the block's maps begin with a copy.
        inputs = _channels(maps, 0, self._inputs.shape[-1], gradient.direct)
        return gradient.total(inputs, self._input_statistics), weights

    def _call(self, function: Callable, maps: tf.Tensor, *others: Any) -> Any:
        """In training all layers call one graph for any size, which is traced and optimised once.

        Inference stays a flat graph of known sizes, which converters such as LiteRT's need.
        """
        if not self.training:
            return function(maps, *others)
        specs = tf.nest.map_structure(_of_any_size, (maps, *others))
        graphs = _graphs_of(function, on_cpu=kernels.suits_cpu_forms(maps))
        return graphs.get_concrete_function(*specs)(maps, *others)


@cache
def _graphs_of(function: Callable, on_cpu: bool) -> Any:
    return private_api.never_inlined(function) if on_cpu else tf.function(function, autograph=False)


def _of_any_size(x: Any) -> Any:
    return tf.TensorSpec([None] * x.shape.rank, x.dtype) if tf.is_tensor(x) else x


class _Gradient(NamedTuple):
    """The gradient of some maps, in the terms of equation 3, added up over the steps so far."""

    # d, which is all of it but the part that flows through the batch's statistics.
    direct: tf.Tensor
    # For each channel, Σ d and Σ d (x - m) / v. Empty if only frozen norms read the maps.
    sums: tuple[tf.Tensor, ...]

    def plus(self, other: _Gradient) -> _Gradient:
        both = tuple(map(tf.add, self.sums, other.sums, strict=False))
        return _Gradient(self.direct + other.direct, both or self.sums or other.sums)

    def total(self, maps: tf.Tensor, batch: Statistics | None) -> tf.Tensor:
        """Equation 3."""
        if not self.sums or batch is None:
            return self.direct
        offset, slope = (one / kernels.positions_in(maps) for one in self.sums)
        slope = kernels.rounded_for(maps, slope)
        return self.direct - kernels.scale_and_shift(maps, slope, offset - slope * batch.mean)


def _layer_forward(
    maps: tf.Tensor, statistics: Statistics | None, steps: Sequence[Step], save: Save
) -> tuple[tf.Tensor, Statistics | None, list[_Saved]]:
    """The maps and their statistics with one layer's added, and what each of its steps saves."""
    new, measured = maps, statistics
    saved: list[_Saved] = []
    for step in steps:
        folded = _FoldedStep(step, measured, new)
        activations = folded.activate(new)
        bottleneck = new if saved and save != "nothing" else None
        saved.append(_Saved(measured, bottleneck, activations if save == "everything" else None))
        new = folded.convolve(activations)
        measured = statistics and Statistics(*kernels.moments(new))
    if statistics and measured:
        statistics = Statistics(*map(kernels.join, statistics, measured, strict=True))
    return kernels.join(maps, new), statistics, saved


def _layer_backward(
    all_maps: tf.Tensor,
    statistics: Statistics | None,
    steps: Sequence[Step],
    saved: Sequence[_Saved],
    gradient: _Gradient,
    neighbours: tf.Tensor,
) -> tuple[_Gradient, list[tf.Tensor]]:
    """From the gradient of the maps after a layer, those of the maps before it and its weights."""
    width, growth = tf.size(steps[0].gamma), tf.shape(steps[-1].kernel)[-1]
    own, outputs, measured = _channels(
        (gradient, all_maps, statistics), width, growth, gradient.direct
    )
    upstream = own.total(outputs, measured)
    first = _FoldedStep(steps[0], saved[0].statistics, all_maps)
    activations = saved[0].activations
    later_weights: list[tf.Tensor] = []
    if len(steps) == 2:
        measured, bottleneck, its_activations = saved[1]
        if bottleneck is None:
            activations = first.activate_again(all_maps, after=upstream)
            bottleneck = first.convolve(activations)
        second = _FoldedStep(steps[1], measured, bottleneck)
        own, later_weights = second.backward(bottleneck, its_activations, upstream, neighbours)
        upstream = own.total(bottleneck, measured)
    own, weights = first.backward(all_maps, activations, upstream, neighbours)
    return own.plus(_channels(gradient, 0, width, own.direct)), weights + later_weights


def _closing_backward(
    all_maps: tf.Tensor, step: Step, saved: _Saved, upstream: tf.Tensor
) -> tuple[_Gradient, list[tf.Tensor]]:
    folded = _FoldedStep(step, saved.statistics, all_maps)
    return folded.backward(all_maps, saved.activations, upstream)


def _channels(tensors: Any, first: Any, count: Any, after: tf.Tensor) -> Any:
    """Some channels of each tensor. Copied before `after` exists, they would only fill memory."""
    with tf.control_dependencies([after]):
        return tf.nest.map_structure(
            lambda x: None if x is None else kernels.channels(x, first, count), tensors
        )


class _FoldedStep:
    """A step whose norm has become the scale s and the shift t, for maps of the type of `like`."""

    def __init__(self, step: Step, batch: Statistics | None, like: tf.Tensor) -> None:
        statistics = step.fixed or batch
        assert statistics is not None
        self._step, self._gamma = step, step.gamma + _NUDGE
        self._mean, self._variance = statistics.mean, statistics.variance + step.epsilon
        # Equation 4 needs s and t exactly as they were applied.
        self._scale = kernels.rounded_for(like, self._gamma * tf.math.rsqrt(self._variance))
        self._shift = kernels.rounded_for(like, step.beta - self._mean * self._scale)

    def activate(self, maps: tf.Tensor) -> tf.Tensor:
        return tf.nn.relu(kernels.scale_and_shift(maps, self._scale, self._shift))

    def activate_again(self, all_maps: tf.Tensor, after: tf.Tensor) -> tf.Tensor:
        # Waiting also stops Grappler from merging this with the forward pass's activations.
        return self.activate(_channels(all_maps, 0, tf.size(self._gamma), after))

    def convolve(self, activations: tf.Tensor) -> tf.Tensor:
        step = self._step
        return step.dropout(kernels.convolve(activations, step.kernel, step.pointwise))

    def backward(
        self,
        all_maps: tf.Tensor,
        activations: tf.Tensor | None,
        upstream: tf.Tensor,
        neighbours: tf.Tensor | None = None,
    ) -> tuple[_Gradient, list[tf.Tensor]]:
        """The gradients of the step's input, with which `all_maps` begins, and of its weights."""
        kernel, pointwise = self._step.kernel, self._step.pointwise
        upstream, weights = self._step.dropout(upstream), []
        if activations is None:
            activations = self.activate_again(all_maps, after=upstream)
        if kernel is not None:
            unfolding = None if pointwise else neighbours
            weights.append(kernels.kernel_gradient(activations, kernel, upstream, unfolding))

        if kernel is not None and kernels.suits_cpu_forms(activations):
            # s multiplies the kernel, which is small, instead of the maps. Waiting for the
            # kernel's gradient lets the unfolded outputs be freed first.
            with tf.control_dependencies(weights):
                exact = tf.cast(kernel, tf.float32)
                scaled = tf.cast(exact * self._scale[:, None], kernel.dtype)
            upstream = kernels.input_gradient(activations, scaled, upstream, pointwise)
            direct = kernels.relu_gradient(upstream, activations)
            summed = kernels.channel_sums(direct)
            through_kernel = tf.reduce_sum(exact * tf.cast(weights[0], tf.float32), (0, 1, 3))
            centred = self._products(all_maps, direct, summed, through_kernel) - self._mean * summed
        else:
            if kernel is not None:
                upstream = kernels.input_gradient(activations, kernel, upstream, pointwise)
            passed = kernels.relu_gradient(upstream, activations)
            maps = _channels(all_maps, 0, tf.size(self._gamma), passed)
            direct, summed, centred = kernels.scale_gradients(passed, maps, self._scale, self._mean)

        # Equations 2 and 1.
        weights[:0] = map(
            tf.math.divide_no_nan, (centred, summed), (self._gamma, self._scale), strict=True
        )
        sums = () if self._step.fixed else (summed, centred / self._variance)
        return _Gradient(direct, sums), weights

    def _products(
        self, all_maps: tf.Tensor, direct: tf.Tensor, summed: tf.Tensor, through_kernel: tf.Tensor
    ) -> tf.Tensor:
        """Σ d x by equation 4. The rare channels with a vanishing gamma are summed directly."""
        products = through_kernel - self._shift * tf.math.divide_no_nan(summed, self._scale)
        rare = tf.where(tf.abs(self._gamma) * _LARGEST_RATIO[direct.dtype] < self._step.beta)
        d, x = (tf.cast(tf.gather(t, rare[:, 0], axis=3), tf.float32) for t in (direct, all_maps))
        return tf.tensor_scatter_nd_update(products, rare, kernels.channel_sums(d * x))
