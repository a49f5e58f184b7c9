"""The one training step, which every recipe runs on every kind of device."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from densenet_keras.models import Classifier
from densenet_keras.models.anatomy import all_layers, as_input
from densenet_keras.runs.options import Plan
from densenet_keras.training.devices import Devices
from densenet_keras.training.losses import Loss, cosine_distance
from densenet_keras.training.optimizer import FusedOptimizer

# Dynamic loss scaling for float16: halve after an overflow, double after this many clean steps.
FIRST_LOSS_SCALE, _STEPS_BEFORE_DOUBLING = 2.0**15, 2000


class Learner:
    """A classifier and its optimiser. `body` is the part that runs, up to each head.

    Make it in the strategy's scope.
    """

    def __init__(
        self,
        classifier: Classifier,
        body: keras.Model,
        loss: Loss,
        plan: Plan,
        devices: Devices,
        optimizer: keras.optimizers.Optimizer | None = None,
        augmentations: Sequence[keras.Layer] = (),
        projection: keras.layers.Dense | None = None,
    ) -> None:
        """A `projection` maps the features to a teacher's, and is trained with the network."""
        self._classifier, self._body, self._loss, self._devices = classifier, body, loss, devices
        self._augmentations, self.projection = augmentations, projection
        self._shares = devices.count * plan.accumulate
        layers, helpers = all_layers(body), [*augmentations, *filter(None, [projection])]
        parts = (body, *classifier.heads, *helpers)
        self._trainable = [weight for part in parts for weight in part.trainable_weights]
        self._norms = [
            layer
            for layer in layers
            if isinstance(layer, keras.layers.BatchNormalization) and layer.trainable
        ]
        self.optimizer = optimizer or FusedOptimizer(plan)
        self.optimizer.build(self._trainable)
        self.follows_schedule = optimizer is None
        self._scales_loss = any(layer.compute_dtype == "float16" for layer in layers)
        # The scale, and the steps since it changed. Floats, as a GPU keeps no int32 variables.
        self.loss_scale = tf.Variable([FIRST_LOSS_SCALE, 0.0], trainable=False)

        self.weights = classifier.network.weights
        self.model_state = classifier.network.variables
        self.own_state = [v for part in (*helpers, self.optimizer) for v in part.variables]
        self._unused_state = values_of(self.own_state)

        # On CPUs XLA is slower, and anywhere it would undo the recomputation.
        recomputes = any(getattr(layer, "memory_efficient", False) for layer in layers)
        compiles = devices.on_gpu and not recomputes and all(one.supports_jit for one in layers)
        self._gradients_of = _compiled(self._gradients, compiles)
        self._apply = _compiled(self._apply_on_replica, devices.on_gpu)
        self._compute = self._on_replicas(self._augment_and_differentiate)
        self._add = self._on_replicas(lambda a, b: tf.nest.map_structure(tf.add, a, b))
        self._observe = self._on_replicas(lambda batch: self._features(batch["inputs"]))
        self._update = tf.function(self._reduce_and_update, autograph=False)

    def reset(self) -> None:
        """Forget all steps, to train again without tracing again."""
        assign(self.own_state, self._unused_state)
        self.loss_scale.assign([FIRST_LOSS_SCALE, 0.0])

    def step(self, batches: Iterable[Any], rate_factor: float) -> tuple[tf.Tensor, list[Any]]:
        """One update. Returns the mean loss, and the (logits, targets) of each local shard.

        They are tensors: the host queues the next step without waiting for this one.
        """
        total, answers = None, []
        for batch in batches:
            results, answer = self._compute(batch)
            total = results if total is None else self._add(total, results)
            answers += self._devices.strategy.experimental_local_results(answer)
        return self._update(total, tf.constant(rate_factor, tf.float32)), answers

    def _on_replicas(self, function: Callable) -> Callable:
        function = tf.autograph.experimental.do_not_convert(function)
        return tf.function(
            lambda *args: self._devices.strategy.run(function, args), autograph=False
        )

    def _features(self, inputs: tf.Tensor) -> list[tf.Tensor]:
        inputs = as_input(inputs, self._body.inputs[0].shape[-1])
        return tf.nest.flatten(self._body(inputs, training=True))

    def _augment_and_differentiate(self, batch: dict[str, tf.Tensor]) -> tuple[Any, Any]:
        inputs = batch["inputs"]
        for layer in self._augmentations:
            inputs = layer(tf.cast(inputs, tf.float32), training=True)
        results, logits = self._gradients_of(batch | {"inputs": inputs})
        return results, (logits, batch["marks"])

    def _gradients(self, batch: dict[str, tf.Tensor]) -> tuple[list[tf.Tensor], tf.Tensor]:
        """This replica's share of the loss, followed by its gradients; and the last logits."""
        heads, scale = self._classifier.heads, self.loss_scale[0]
        with tf.GradientTape() as tape:
            features = self._features(batch["inputs"])
            logits = list(map(self._classifier.logits, heads, features, strict=True))
            terms = [
                tf.reduce_mean(self._loss(x, batch["marks"]) * batch["weights"]) for x in logits
            ]
            terms += [penalty for part in (self._body, *heads) for penalty in part.losses]
            if self.projection:
                predicted = self.projection(tf.cast(features[-1], tf.float32))
                terms.append(tf.reduce_mean(cosine_distance(predicted, batch["teacher"])))
            loss = tf.add_n(terms) / self._shares
            scaled = loss * scale if self._scales_loss else loss
        variables = [weight.value for weight in self._trainable]
        gradients = tape.gradient(scaled, variables, unconnected_gradients="zero")
        return [loss, *(g / scale if self._scales_loss else g for g in gradients)], logits[-1]

    def _reduce_and_update(self, results: Any, rate_factor: tf.Tensor) -> tf.Tensor:
        strategy = self._devices.strategy
        loss, *gradients = strategy.run(_sum_over_replicas, (results,))
        local = strategy.experimental_local_results
        if self.follows_schedule:
            self.optimizer.factor.assign(rate_factor)
            # Given the compiled function itself, `run` may compile all replicas as one program.
            finite = local(strategy.run(lambda own: self._apply(own), (gradients,)))[0]
        else:
            # Keras's optimisers make the replicas meet, which cannot happen under one's condition.
            update = partial(strategy.run, self._apply_keras_optimizer, (gradients,))
            finite = self._if_finite(local(gradients)[0], update)
        if self._scales_loss:
            self._rescale(finite)
        return local(loss)[0]

    def _apply_on_replica(self, gradients: list[tf.Tensor]) -> tf.Tensor:
        return self._if_finite(gradients, lambda: self.optimizer.apply(gradients, self._trainable))

    def _apply_keras_optimizer(self, gradients: list[tf.Tensor]) -> None:
        shares = [gradient / self._devices.count for gradient in gradients]  # It sums them again.
        self.optimizer.apply(shares, self._trainable)

    def _if_finite(self, gradients: list[tf.Tensor], update: Callable[[], None]) -> tf.Tensor:
        """The gradients are sums over all replicas, so an overflow on one shows in every copy."""
        if not self._scales_loss:
            update()
            return tf.constant(True)
        finite = tf.math.is_finite(tf.add_n([tf.reduce_sum(gradient) for gradient in gradients]))
        tf.cond(finite, update, lambda: None)
        return finite

    def _rescale(self, finite: tf.Tensor) -> None:
        scale, steps = tf.unstack(self.loss_scale + [0.0, 1.0])  # noqa: RUF005
        factor = tf.where(finite, tf.where(steps < _STEPS_BEFORE_DOUBLING, 1.0, 2.0), 0.5)
        self.loss_scale.assign(tf.stack([scale * factor, tf.where(factor == 1, steps, 0.0)]))

    def update_statistics(self, batches: Sequence[Any]) -> None:
        """Make the norms' moving statistics equal on all replicas; given batches, measure anew."""
        moving = [v for norm in self._norms for v in (norm.moving_mean, norm.moving_variance)]
        if not moving:
            return
        values = self._mean_over_replicas(moving)
        if batches:
            assign(moving, list(map(np.zeros_like, values)))
            for batch in batches:
                self._observe(batch)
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


def _compiled(function: Callable, with_xla: bool) -> Callable:
    function = tf.autograph.experimental.do_not_convert(function)
    return tf.function(function, autograph=False, jit_compile=True) if with_xla else function


@tf.autograph.experimental.do_not_convert
def _sum_over_replicas(tensors: list[tf.Tensor]) -> list[tf.Tensor]:
    # Arguments have no device of their own, and reducing across workers needs one.
    return tf.distribute.get_replica_context().all_reduce("SUM", tf.identity_n(tensors))


def values_of(variables: Sequence[keras.Variable]) -> list[np.ndarray]:
    return [variable.numpy() for variable in variables]


def assign(variables: Sequence[keras.Variable], values: Sequence[np.ndarray]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
