"""A dense block's forward and backward pass, written out to touch the wide maps rarely.

Every layer normalises all earlier maps, and all would compute the same statistics. Here a map's
statistics are taken once, when it is made, and each reader folds them into its own scale and
shift. Backwards, the readers' claims on those statistics are summed and settled once too.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import tensorflow as tf

from densenet_keras.models import kernels
from densenet_keras.models.kernels import constant

# Added to every gamma, so that one of zero can be divided by. No output can show it.
_NUDGE = 1e-12
# Past this ratio of beta to gamma, subtraction would lose gamma's gradient to rounding.
_LARGEST_RATIO = 100.0

Mask = Callable[[tf.Tensor], tf.Tensor]


class Statistics(NamedTuple):
    mean: tf.Tensor
    variance: tf.Tensor
    inverse_deviation: tf.Tensor

    @classmethod
    def given(cls, mean: tf.Tensor, variance: tf.Tensor, epsilon: float) -> "Statistics":
        return cls(mean, variance, tf.math.rsqrt(variance + constant(epsilon)))


class Step(NamedTuple):
    """A norm, a ReLU and a convolution. The block's last step has no kernel."""

    gamma: tf.Tensor
    beta: tf.Tensor
    kernel: tf.Tensor | None
    # The moving statistics of a frozen norm; None for one that uses the batch's.
    fixed: Statistics | None


class _Gradient(NamedTuple):
    """The gradient of some maps, without the part that flows through their statistics."""

    direct: tf.Tensor
    # For each channel, the sums of that gradient and of its product with the centred maps,
    # over the readers that used the batch's statistics.
    claims: tuple[tf.Tensor, ...]

    def plus(self, other: "_Gradient") -> "_Gradient":
        both = tuple(map(tf.add, self.claims, other.claims))
        return _Gradient(self.direct + other.direct, both or self.claims or other.claims)

    def split(self, *sizes: int) -> list["_Gradient"]:
        parts = zip(*(kernels.split(x, *sizes) for x in (self.direct, *self.claims)), strict=True)
        return [_Gradient(direct, tuple(claims)) for direct, *claims in parts]

    def settled(self, maps: tf.Tensor, batch: Statistics | None, share: tf.Tensor) -> tf.Tensor:
        if not self.claims or batch is None:
            return self.direct
        total, centred = (claim * share for claim in self.claims)
        slope = centred * tf.square(batch.inverse_deviation)
        return self.direct - kernels.scale_and_shift(maps, slope, total - slope * batch.mean)


class _Reader:
    """One step applied to some maps, with what its backward pass needs."""

    def __init__(self, step: Step, batch: Statistics | None) -> None:
        statistics = step.fixed or batch
        assert statistics is not None
        self.statistics, self.width = statistics, step.gamma.shape[0]
        self._step, self._gamma = step, step.gamma + constant(_NUDGE)
        self._scale = self._gamma * statistics.inverse_deviation
        self._shift = step.beta - statistics.mean * self._scale

    def _activate(self, maps: tf.Tensor) -> tf.Tensor:
        return tf.nn.relu(kernels.scale_and_shift(maps, self._scale, self._shift))

    def forward(self, maps: tf.Tensor, keep: bool) -> tf.Tensor:
        active = self._activate(maps)
        self._active = active if keep else None
        return active if self._step.kernel is None else kernels.convolve(active, self._step.kernel)

    def backward(
        self, store: tf.Tensor, upstream: tf.Tensor, neighbours: tf.Tensor
    ) -> tuple[_Gradient, list[tf.Tensor]]:
        """The gradients of the maps and of the weights. `store` begins with the maps it read."""
        kernel = self._step.kernel
        maps = cache(partial(_channels, store, 0, self.width, after=upstream))
        active = self._activate(maps()) if self._active is None else self._active
        weights = []
        if kernel is not None:
            weights.append(kernels.kernel_gradient(active, kernel, upstream, neighbours))

        if kernel is not None and kernels.suits_cpu_forms(active):
            # The scale rides in the kernel, which is small, instead of multiplying the maps.
            scaled = kernel * kernels.reshape(self._scale, 1, 1, -1, 1)
            direct = _through_relu(kernels.input_gradient(active, scaled, upstream), active)
            total = kernels.channel_sums(direct)
            if self.width == store.shape[-1]:
                products = kernels.channel_products(direct, store)
            else:
                products = self._deduce_products(store, direct, total, kernel * weights[0])
        else:
            if kernel is not None:
                upstream = kernels.input_gradient(active, kernel, upstream)
            passed = _through_relu(upstream, active)
            direct = tf.cast(tf.cast(passed, tf.float32) * self._scale, passed.dtype)
            total = kernels.channel_sums(passed) * self._scale
            products = kernels.channel_products(passed, maps()) * self._scale

        centred = products - self.statistics.mean * total
        weights[:0] = map(tf.math.divide_no_nan, (centred, total), (self._gamma, self._scale))
        return _Gradient(direct, () if self._step.fixed else (total, centred)), weights

    def _deduce_products(
        self, store: tf.Tensor, direct: tf.Tensor, total: tf.Tensor, growth: tf.Tensor
    ) -> tf.Tensor:
        """Each channel's sum of `direct * maps`, without a pass over either.

        A ReLU has no scale of its own, so growing a channel's scale and shift together does what
        growing its part of the kernel does. `growth` is the kernel times its gradient.
        """
        through_shift = self._shift * tf.math.divide_no_nan(total, self._scale)
        products = kernels.sum_over(growth, 0, 1, 3) - through_shift
        # The rare channels with a vanishing gamma are summed the long way.
        rare = tf.where(tf.abs(self._gamma) * constant(_LARGEST_RATIO) < self._step.beta)
        channels = kernels.reshape(rare, -1)
        long_way = kernels.gather(direct, channels, 3) * kernels.gather(store, channels, 3)
        return tf.tensor_scatter_nd_update(products, rare, kernels.channel_sums(long_way))


def _through_relu(upstream: tf.Tensor, active: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.ReluGrad(gradients=upstream, features=active)


def _channels(store: tf.Tensor, first: int, count: int, after: tf.Tensor) -> tf.Tensor:
    """Some channels of `store`, taken only when needed, so that few copies are alive at once."""
    with tf.control_dependencies([after]):
        if count == store.shape[-1]:
            return tf.identity(store)
        return tf.slice(store, constant((0, 0, 0, first)), constant((-1, -1, -1, count)))


class _Made(NamedTuple):
    """What one convolution made."""

    reader: _Reader
    drop: Mask
    maps: tf.Tensor
    statistics: Statistics | None


@dataclass
class DensePass:
    """One call of a block: `layers` of one or two steps each, and then the `closing` step."""

    layers: Sequence[Sequence[Step]]
    closing: Step
    epsilon: float
    # Keep only the block's maps and the bottlenecks' outputs, and redo the rest when it is needed.
    recompute: bool
    # The dropout mask of the nth convolution.
    masks: Callable[[int], Mask]

    def _measure(self, maps: tf.Tensor) -> Statistics | None:
        if all(step.fixed for steps in (*self.layers, [self.closing]) for step in steps):
            return None
        mean = kernels.channel_sums(maps) * self._share
        variance = kernels.channel_products(maps, maps) * self._share - tf.square(mean)
        return Statistics.given(mean, tf.nn.relu(variance), self.epsilon)

    def forward(self, inputs: tf.Tensor) -> tuple[tf.Tensor, list[Statistics]]:
        """The block's output, and the statistics that each step used."""
        self._share = constant(1 / kernels.positions_in(inputs))
        maps = self._inputs = inputs
        statistics = self._input_statistics = self._measure(inputs)
        self._made: list[list[_Made]] = []
        readers: list[_Reader] = []
        for steps in self.layers:
            new, new_statistics, made = maps, statistics, []
            for step in steps:
                reader, drop = _Reader(step, new_statistics), self.masks(len(readers))
                new = drop(reader.forward(new, keep=not self.recompute))
                new_statistics = self._measure(new)
                made.append(_Made(reader, drop, new, new_statistics))
                readers.append(reader)
            self._made.append(made)
            maps = kernels.join(maps, new)
            if statistics and new_statistics:
                statistics = Statistics(*map(kernels.join, statistics, new_statistics))
        self._maps, self._last = maps, _Reader(self.closing, statistics)
        outputs = self._last.forward(maps, keep=not self.recompute)
        return outputs, [reader.statistics for reader in (*readers, self._last)]

    def backward(self, upstream: tf.Tensor) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """The gradient of the input, and those of each step's gamma, beta and kernel in order."""
        neighbours = kernels.neighbours_in(self._inputs)
        earlier, weights = self._last.backward(self._maps, upstream, neighbours)
        for made in reversed(self._made):
            width, growth = made[0].reader.width, made[-1].maps.shape[-1]
            earlier, gradient = earlier.split(width, growth)
            # The layer's own output need not be kept, as the block's maps hold a copy.
            bottlenecks = [one.maps for one in made[:-1]]
            outputs = [*bottlenecks, _channels(self._maps, width, growth, after=gradient.direct)]
            steps = zip(made, [self._maps, *bottlenecks], outputs, strict=True)
            for one, store, output in reversed(list(steps)):
                d_output = one.drop(gradient.settled(output, one.statistics, self._share))
                gradient, own = one.reader.backward(store, d_output, neighbours)
                weights = own + weights
            earlier = earlier.plus(gradient)
        return earlier.settled(self._inputs, self._input_statistics, self._share), weights
