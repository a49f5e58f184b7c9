"""The one training step, which every recipe runs on every kind of device."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from densenet_keras.models.anatomy import all_layers, as_input, heads_of, logits_from
from densenet_keras.training.devices import Devices
from densenet_keras.training.objective import Objective
from densenet_keras.training.optimizer import FusedOptimizer
from densenet_keras.training.recipes import Recipe


class Learner:
    """A model and its optimiser. `body` is the part that runs, up to each head."""

    def __init__(
        self,
        model: keras.Model,
        body: keras.Model,
        objective: Objective,
        recipe: Recipe,
        devices: Devices,
    ) -> None:
        heads, layers = heads_of(model), all_layers(body)
        self._body, self._heads, self._objective, self._devices = body, heads, objective, devices
        self._shares = devices.count * recipe.accumulate
        self._trainable = [weight for part in (body, *heads) for weight in part.trainable_weights]
        self._norms = [
            layer
            for layer in layers
            if isinstance(layer, keras.layers.BatchNormalization) and layer.trainable
        ]
        with devices.strategy.scope():
            self.optimizer = self._updater = FusedOptimizer(recipe)
            if any(layer.compute_dtype == "float16" for layer in layers):
                self._updater = keras.optimizers.LossScaleOptimizer(self.optimizer)
            self._updater.build(self._trainable)
        self.weights = model.weights
        self.state = [*model.variables, *self._updater.variables]

        gradients = self._gradients
        recomputes = any(getattr(layer, "memory_efficient", False) for layer in layers)
        # On CPUs XLA is slower, and anywhere it would undo the recomputation.
        if devices.on_gpu and not recomputes and all(layer.supports_jit for layer in layers):
            gradients = tf.function(gradients, autograph=False, jit_compile=True)
        self._compute = self._on_replicas(gradients)
        self._apply = self._on_replicas(self._update)
        self._add = self._on_replicas(lambda a, b: list(map(tf.add, a, b)))
        self._observe = self._on_replicas(lambda inputs: self._logits(inputs, training=True))

    def _on_replicas(self, function: Callable) -> Callable:
        function = tf.autograph.experimental.do_not_convert(function)
        return tf.function(
            lambda *args: self._devices.strategy.run(function, args), autograph=False
        )

    def _logits(self, inputs: tf.Tensor, training: bool) -> list[tf.Tensor]:
        features = self._body(as_input(inputs, self._body.inputs[0].shape[-1]), training=training)
        return list(map(logits_from, self._heads, tf.nest.flatten(features)))

    def _gradients(self, inputs: tf.Tensor, truth: tf.Tensor) -> tuple[tf.Tensor, list[tf.Tensor]]:
        variables = [weight.value for weight in self._trainable]
        with tf.GradientTape() as tape:
            losses = [self._objective(x, truth) for x in self._logits(inputs, training=True)]
            penalties = [x for part in (self._body, *self._heads) for x in part.losses]
            loss = tf.add_n([*losses, *penalties]) / self._shares
            scaled = self._updater.scale_loss(loss)
        return loss, tape.gradient(scaled, variables, unconnected_gradients="zero")

    def _update(self, gradients: list[tf.Tensor]) -> None:
        # Arguments have no device of their own, and reducing across workers needs one.
        self._updater.apply(tf.identity_n(gradients), self._trainable)

    def step(self, batches: Iterable[Any], rate_factor: float) -> float:
        """One update from one or more distributed batches. Returns the mean loss."""
        total, gradients = 0.0, None
        for inputs, truth in batches:
            loss, new = self._compute(inputs, truth)
            gradients = new if gradients is None else self._add(gradients, new)
            total += float(self._devices.strategy.reduce("SUM", loss, axis=None))
        if np.isfinite(total):
            self.optimizer.factor.assign(rate_factor)
            self._apply(gradients)
        return total

    def settle_statistics(self, batches: Sequence[Any]) -> None:
        """Make the moving statistics equal on all replicas; given batches, measure them afresh."""
        moving = [v for norm in self._norms for v in (norm.moving_mean, norm.moving_variance)]
        if not moving:
            return
        values = self._mean_over_replicas(moving)
        if batches:
            assign(moving, list(map(np.zeros_like, values)))
            for inputs in batches:
                self._observe(inputs)
            measured = self._mean_over_replicas(moving)
            for index, norm in enumerate(self._norms):
                pair = slice(2 * index, 2 * index + 2)
                # A norm that the user calls with training=False has measured nothing.
                if np.any(measured[pair]):
                    # An average that started from zero falls short by a known factor.
                    values[pair] = np.divide(measured[pair], 1 - norm.momentum ** len(batches))
        assign(moving, values)

    def _mean_over_replicas(self, variables: Sequence[keras.Variable]) -> list[np.ndarray]:
        strategy = self._devices.strategy
        joined = strategy.run(lambda: tf.concat([variable.value for variable in variables], 0))
        ends = np.cumsum([variable.shape[0] for variable in variables])
        return np.split(strategy.reduce("MEAN", joined, axis=None).numpy(), ends[:-1])


def values_of(variables: Sequence[keras.Variable]) -> list[np.ndarray]:
    return [variable.numpy() for variable in variables]


def assign(variables: Sequence[keras.Variable], values: Sequence[np.ndarray]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
