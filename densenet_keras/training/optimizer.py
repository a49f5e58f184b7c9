"""SGD and AdamW on TensorFlow's fused update kernels: one op a weight, to trace and to run."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from densenet_keras.training.recipes import Recipe

_MOMENTUM, _SECOND_MOMENTUM, _EPSILON = 0.9, 0.999, 1e-7


class FusedOptimizer(keras.optimizers.Optimizer):
    """Steps at `learning_rate * factor`. The schedule sets the factor, callbacks the rate."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(learning_rate=recipe.learning_rate)
        self._kind, self._decay = recipe.optimizer, recipe.weight_decay
        self.factor = self.add_variable((), "ones", name="factor")

    def build(self, variables: Sequence[keras.Variable]) -> None:
        super().build(variables)
        self._momenta = self.add_optimizer_variables(variables, "momentum")
        if self._kind == "adamw":
            self._squares = self.add_optimizer_variables(variables, "square")

    def _backend_update_step(self, grads: Any, variables: Any, learning_rate: Any) -> None:
        step = tf.cast(self.iterations + 1, tf.float32)
        rate = learning_rate * self.factor
        shared = (rate, 1 - rate * self._decay, _MOMENTUM**step, _SECOND_MOMENTUM**step)
        super()._backend_update_step(grads, variables, shared)

    def update_step(self, gradient: tf.Tensor, variable: tf.Variable, shared: Any) -> None:
        rate, shrink, first_power, second_power = shared
        index = self._get_variable_index(variable)
        momentum = self._momenta[index].value.handle
        if self._kind != "adamw":
            # As Torch does it: decay joins the gradient of every weight, and the rate applies
            # after the momentum. Keras's SGD differs in both.
            tf.raw_ops.ResourceApplyMomentum(
                var=variable.handle,
                accum=momentum,
                lr=rate,
                grad=gradient + self._decay * variable,
                momentum=_MOMENTUM,
                use_nesterov=self._kind == "nesterov",
            )
            return
        if len(variable.shape) > 1:
            variable.assign(variable * shrink)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=momentum,
            v=self._squares[index].value.handle,
            beta1_power=first_power,
            beta2_power=second_power,
            lr=rate,
            beta1=_MOMENTUM,
            beta2=_SECOND_MOMENTUM,
            epsilon=_EPSILON,
            grad=gradient,
        )
