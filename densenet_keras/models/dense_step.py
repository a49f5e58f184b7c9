"""One step of a dense layer, forwards and backwards: a norm, a ReLU and a convolution."""

from typing import NamedTuple

import tensorflow as tf

from densenet_keras.models import kernels

# Added to every gamma, so that one of zero can be divided by. No output can show it.
_NUDGE = 1e-12
# Past this ratio of beta to gamma, subtraction would lose gamma's gradient to rounding.
_LARGEST_RATIO = 100.0


class Statistics(NamedTuple):
    mean: tf.Tensor
    variance: tf.Tensor

    @classmethod
    def of(cls, maps: tf.Tensor) -> "Statistics":
        positions = kernels.positions_in(maps)
        mean = kernels.channel_sums(maps) / positions
        squares = kernels.channel_products(maps, maps) / positions
        return cls(mean, tf.nn.relu(squares - tf.square(mean)))


class Dropout(NamedTuple):
    """A mask that comes from a seed, so the backward pass redraws it and none is stored."""

    rate: float = 0.0
    seed: tf.Tensor | None = None

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        return tf.nn.experimental.stateless_dropout(x, self.rate, self.seed) if self.rate else x


class Step(NamedTuple):
    """The weights and settings of one step. The block's last step has no kernel."""

    gamma: tf.Tensor
    beta: tf.Tensor
    kernel: tf.Tensor | None
    # The moving statistics of a frozen norm; None for one that uses the batch's.
    fixed: Statistics | None
    drop: Dropout
    epsilon: float
    # Whether the kernel is 1x1 rather than 3x3, which a graph for any size cannot see.
    pointwise: bool


class Gradient(NamedTuple):
    """The gradient of some maps, without the part that flows through their statistics."""

    direct: tf.Tensor
    # For each channel, the sum of that gradient and its slope against the centred maps, added up
    # over the readers that used the batch's statistics.
    claims: tuple[tf.Tensor, ...]

    def plus(self, other: "Gradient") -> "Gradient":
        both = tuple(map(tf.add, self.claims, other.claims))
        return Gradient(self.direct + other.direct, both or self.claims or other.claims)

    def settled(self, maps: tf.Tensor, batch: Statistics | None) -> tf.Tensor:
        if not self.claims or batch is None:
            return self.direct
        total, slope = (claim / kernels.positions_in(maps) for claim in self.claims)
        return self.direct - kernels.scale_and_shift(maps, slope, total - slope * batch.mean)


class Reader:
    """A step, with the statistics of the maps that it reads folded into a scale and a shift."""

    def __init__(self, step: Step, batch: Statistics | None) -> None:
        statistics = step.fixed or batch
        assert statistics is not None
        self._step, self._gamma = step, step.gamma + _NUDGE
        self._mean, self._variance = statistics.mean, statistics.variance + step.epsilon
        self._scale = self._gamma * tf.math.rsqrt(self._variance)
        self._shift = step.beta - self._mean * self._scale

    def activate(self, maps: tf.Tensor) -> tf.Tensor:
        return tf.nn.relu(kernels.scale_and_shift(maps, self._scale, self._shift))

    def activate_again(self, store: tf.Tensor, after: tf.Tensor) -> tf.Tensor:
        return self.activate(self._maps_in(store, after))

    def _maps_in(self, store: tf.Tensor, after: tf.Tensor) -> tf.Tensor:
        # Made any sooner, the copy would lie in memory, or be merged with the forward pass's.
        with tf.control_dependencies([after]):
            return kernels.channels(store, 0, tf.size(self._gamma))

    def convolve(self, active: tf.Tensor) -> tf.Tensor:
        return self._step.drop(kernels.convolve(active, self._step.kernel, self._step.pointwise))

    def backward(
        self,
        store: tf.Tensor,
        active: tf.Tensor | None,
        upstream: tf.Tensor,
        neighbours: tf.Tensor | None = None,
    ) -> tuple[Gradient, list[tf.Tensor]]:
        """The gradients of the maps and of the weights. `store` begins with the maps it read."""
        kernel, pointwise = self._step.kernel, self._step.pointwise
        upstream, weights = self._step.drop(upstream), []
        if active is None:
            active = self.activate_again(store, after=upstream)
        if kernel is not None:
            unfolding = None if pointwise else neighbours
            weights.append(kernels.kernel_gradient(active, kernel, upstream, unfolding))

        if kernel is not None and kernels.suits_cpu_forms(active):
            # The scale rides in the kernel, which is small, instead of multiplying the maps.
            # Waiting for the kernel's gradient lets the unfolded outputs be freed first.
            with tf.control_dependencies(weights):
                scaled = kernel * self._scale[:, None]
            passing = kernels.input_gradient(active, scaled, upstream, pointwise)
            direct = _through_relu(passing, active)
            total = kernels.channel_sums(direct)
            products = self._deduce_products(store, direct, total, kernel * weights[0])
        else:
            if kernel is not None:
                upstream = kernels.input_gradient(active, kernel, upstream, pointwise)
            passed = _through_relu(upstream, active)
            direct = tf.cast(tf.cast(passed, tf.float32) * self._scale, passed.dtype)
            total = kernels.channel_sums(passed) * self._scale
            products = kernels.channel_products(passed, self._maps_in(store, passed)) * self._scale

        centred = products - self._mean * total
        weights[:0] = map(tf.math.divide_no_nan, (centred, total), (self._gamma, self._scale))
        claims = () if self._step.fixed else (total, centred / self._variance)
        return Gradient(direct, claims), weights

    def _deduce_products(
        self, store: tf.Tensor, direct: tf.Tensor, total: tf.Tensor, growth: tf.Tensor
    ) -> tf.Tensor:
        """Each channel's sum of `direct * maps`, without a pass over either.

        A ReLU has no scale of its own, so growing a channel's scale and shift together does what
        growing its part of the kernel does. `growth` is the kernel times its gradient.
        """
        through_shift = self._shift * tf.math.divide_no_nan(total, self._scale)
        products = tf.reduce_sum(growth, (0, 1, 3)) - through_shift
        # The rare channels with a vanishing gamma are summed the long way.
        rare = tf.where(tf.abs(self._gamma) * _LARGEST_RATIO < self._step.beta)
        long_way = tf.gather(direct, rare[:, 0], axis=3) * tf.gather(store, rare[:, 0], axis=3)
        return tf.tensor_scatter_nd_update(products, rare, kernels.channel_sums(long_way))


def _through_relu(upstream: tf.Tensor, active: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.ReluGrad(gradients=upstream, features=active)
