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

# Scales below this are too small to divide by.
_TINY = 1e-12
# Past this ratio of beta to gamma, subtraction would lose gamma's gradient to rounding.
_LARGEST_RATIO = 100.0


class Moments(NamedTuple):
    mean: tf.Tensor
    variance: tf.Tensor


class Step(NamedTuple):
    """A norm, a ReLU and a convolution. The block's last step has no kernel."""

    gamma: tf.Tensor
    beta: tf.Tensor
    kernel: tf.Tensor | None
    # The moving statistics of a frozen norm; None for one that uses the batch's.
    fixed: Moments | None


@dataclass(frozen=True)
class Settings:
    epsilon: float
    recompute: bool
    # Gives, for the nth convolution, the function that applies its dropout mask.
    dropout: Callable[[int], Callable[[tf.Tensor], tf.Tensor]]


class _Gradient(NamedTuple):
    """The gradient of some maps, before the part that flows through their statistics."""

    direct: tf.Tensor
    # Shaped 2 x channels: the sums over readers of gamma * dbeta and gamma * dgamma.
    claims: tf.Tensor | None

    def plus(self, other: "_Gradient") -> "_Gradient":
        claims = [claims for claims in (self.claims, other.claims) if claims is not None]
        return _Gradient(self.direct + other.direct, tf.add_n(claims) if claims else None)

    def split(self, sizes: list[int]) -> list["_Gradient"]:
        claims = [None, None] if self.claims is None else tf.split(self.claims, sizes, -1)
        return list(map(_Gradient, tf.split(self.direct, sizes, -1), claims))

    def settled(self, maps: tf.Tensor, moments: Moments | None, epsilon: float) -> tf.Tensor:
        if self.claims is None or moments is None:
            return self.direct
        inverse = tf.math.rsqrt(moments.variance + epsilon)
        through_mean, through_variance = tf.unstack(
            self.claims * (inverse / -kernels.positions_in(maps))
        )
        slope = through_variance * inverse
        return self.direct + kernels.scale_and_shift(
            maps, slope, through_mean - slope * moments.mean
        )


class _Reader:
    """One step applied to some maps, with what its backward pass needs."""

    def __init__(self, step: Step, batch: Moments | None, settings: Settings) -> None:
        self.step, self._recompute = step, settings.recompute
        moments = step.fixed or batch
        assert moments is not None
        self.moments = moments
        self._inverse = tf.math.rsqrt(moments.variance + settings.epsilon)
        self._scale = step.gamma * self._inverse
        self._shift = step.beta - moments.mean * self._scale

    def _activate(self, maps: tf.Tensor) -> tf.Tensor:
        return tf.nn.relu(kernels.scale_and_shift(maps, self._scale, self._shift))

    def forward(self, maps: tf.Tensor) -> tf.Tensor:
        active = self._activate(maps)
        kernel = self.step.kernel
        # Without a kernel it is the block's output, which the next layer keeps anyway.
        self._active = None if self._recompute and kernel is not None else active
        return active if kernel is None else kernels.convolve(active, kernel)

    def backward(
        self, store: tf.Tensor, upstream: tf.Tensor, neighbours: tf.Tensor
    ) -> tuple[_Gradient, list[tf.Tensor]]:
        """The gradients of the maps and of the weights. `store` begins with the maps it read."""
        gamma, _, kernel, fixed = self.step
        maps = cache(partial(_channels, store, 0, gamma.shape[0], after=upstream))
        active = self._activate(maps()) if self._active is None else self._active
        weights = []
        if kernel is not None:
            weights.append(kernels.kernel_gradient(active, kernel, upstream, neighbours))
        if kernel is not None and kernels.suits_cpu_forms(active):
            direct, d_gamma, d_beta = self._by_shortcuts(store, active, upstream, weights[0])
        else:
            if kernel is not None:
                upstream = kernels.input_gradient(active, kernel, upstream)
            passed = tf.raw_ops.ReluGrad(gradients=upstream, features=active)
            d_beta = kernels.channel_sums(passed)
            d_gamma = self._gamma_gradient(kernels.channel_products(passed, maps()), d_beta)
            direct = tf.cast(tf.cast(passed, tf.float32) * self._scale, passed.dtype)
        claims = None if fixed else gamma * tf.stack([d_beta, d_gamma])
        return _Gradient(direct, claims), [d_gamma, d_beta, *weights]

    def _gamma_gradient(self, products: tf.Tensor, d_beta: tf.Tensor) -> tf.Tensor:
        """From the sum of gradient times raw map, in each channel."""
        return (products - self.moments.mean * d_beta) * self._inverse

    def _by_shortcuts(
        self, store: tf.Tensor, active: tf.Tensor, upstream: tf.Tensor, d_kernel: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The same gradients in three fewer passes over the maps."""
        gamma, beta, kernel, _ = self.step
        # The scale rides in the kernel, which is small, instead of multiplying the maps.
        scale = tf.where(tf.abs(self._scale) < _TINY, _TINY, self._scale)
        scaled = kernels.input_gradient(active, kernel * scale[:, None], upstream)
        direct = tf.raw_ops.ReluGrad(gradients=scaled, features=active)
        d_beta = kernels.channel_sums(direct) / scale

        # Growing gamma and beta together does what growing the kernel does, as a ReLU has no
        # scale of its own. So gamma * dgamma + beta * dbeta = sum(kernel * dkernel).
        remainder = tf.reduce_sum(kernel * d_kernel, (0, 1, 3)) - beta * d_beta
        d_gamma = tf.math.divide_no_nan(remainder, gamma)

        # The rare channels with a vanishing gamma are summed the long way.
        is_rare = tf.abs(gamma) < tf.maximum(beta / _LARGEST_RATIO, _TINY)
        rare = tf.where(is_rare)
        of_rare = [tf.gather(x, rare[:, 0], axis=-1) for x in (direct, store)]
        products = tf.reduce_sum(of_rare[0] * of_rare[1], (0, 1, 2))
        long_way = self._gamma_gradient(tf.scatter_nd(rare, products, gamma.shape) / scale, d_beta)
        return direct, tf.where(is_rare, long_way, d_gamma), d_beta


def _channels(store: tf.Tensor, first: int, count: int, after: tf.Tensor) -> tf.Tensor:
    """Some channels of `store`, taken only when needed, so that few copies are alive at once."""
    with tf.control_dependencies([after]):
        if count == store.shape[-1]:
            return tf.identity(store)
        return tf.slice(store, [0, 0, 0, first], [-1, -1, -1, count])


class _Made(NamedTuple):
    """What one convolution made."""

    reader: _Reader
    drop: Callable[[tf.Tensor], tf.Tensor]
    maps: tf.Tensor
    moments: Moments | None


class DensePass:
    """One call of a block: `layers` of one or two steps each, and then the `closing` step."""

    def __init__(self, layers: Sequence[Sequence[Step]], closing: Step, settings: Settings) -> None:
        self._layers, self._closing, self._settings = layers, closing, settings
        self._adapts = any(not step.fixed for steps in (*layers, [closing]) for step in steps)
        self._made: list[list[_Made]] = []

    def _moments(self, maps: tf.Tensor) -> Moments | None:
        return Moments(*kernels.moments(maps)) if self._adapts else None

    def forward(self, inputs: tf.Tensor) -> tuple[tf.Tensor, list[Moments]]:
        """The block's output, and the statistics that each step used."""
        maps = self._inputs = inputs
        moments = self._input_moments = self._moments(inputs)
        readers: list[_Reader] = []
        for steps in self._layers:
            new, new_moments, made = maps, moments, []
            for step in steps:
                reader, drop = (
                    _Reader(step, new_moments, self._settings),
                    self._settings.dropout(len(readers)),
                )
                new = drop(reader.forward(new))
                new_moments = self._moments(new)
                made.append(_Made(reader, drop, new, new_moments))
                readers.append(reader)
            self._made.append(made)
            maps = tf.concat([maps, new], -1)
            if moments and new_moments:
                moments = Moments(
                    *(tf.concat(pair, 0) for pair in zip(moments, new_moments, strict=True))
                )
        self._maps, self._last = maps, _Reader(self._closing, moments, self._settings)
        return self._last.forward(maps), [reader.moments for reader in (*readers, self._last)]

    def backward(self, upstream: tf.Tensor) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """The gradient of the input, and those of each step's gamma, beta and kernel in order."""
        epsilon, neighbours = self._settings.epsilon, kernels.neighbours_in(self._inputs)
        earlier, weights = self._last.backward(self._maps, upstream, neighbours)
        for made in reversed(self._made):
            width, growth = made[0].reader.step.gamma.shape[0], made[-1].maps.shape[-1]
            earlier, gradient = earlier.split([width, growth])
            stores = [self._maps, *(one.maps for one in made[:-1])]
            for (reader, drop, maps, moments), store in reversed([*zip(made, stores, strict=True)]):
                if maps is made[-1].maps:  # The block's concatenation holds a copy.
                    maps = _channels(self._maps, width, growth, after=gradient.direct)
                d_maps = drop(gradient.settled(maps, moments, epsilon))
                gradient, own = reader.backward(store, d_maps, neighbours)
                weights = own + weights
            earlier = earlier.plus(gradient)
        return earlier.settled(self._inputs, self._input_moments, epsilon), weights
