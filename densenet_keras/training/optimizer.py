"""SGD and AdamW on TensorFlow's fused update kernels: one op a weight, to trace and to run."""

from collections.abc import Sequence

import keras
import tensorflow as tf

from densenet_keras.runs.options import Plan

_MOMENTUM, _SECOND_MOMENTUM, _EPSILON = 0.9, 0.999, 1e-7


class FusedOptimizer(keras.optimizers.Optimizer):
    """Steps at `learning_rate * factor`. The schedule sets the factor, callbacks the rate."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(learning_rate=plan.learning_rate)
        self._kind, self._decay = plan.optimizer, plan.weight_decay
        self.factor = self.add_variable((), "ones", name="factor")

    def build(self, variables: Sequence[keras.Variable]) -> None:
        super().build(variables)
        self._momenta = self.add_optimizer_variables(variables, "momentum")
        if self._kind == "adamw":
            self._squares = self.add_optimizer_variables(variables, "square")

    def apply(self, gradients: Sequence[tf.Tensor], variables: Sequence[keras.Variable]) -> None:
        """Update this replica's own copy of the variables that `build` was given.

        The gradients must be the same on every replica. As the replicas then need not meet,
        XLA can compile the whole update.
        """
        count = self.iterations + 1
        _assign(self.iterations, count)
        step, rate = tf.cast(count, tf.float32), self.learning_rate * self.factor
        shrink, powers = 1 - rate * self._decay, (_MOMENTUM**step, _SECOND_MOMENTUM**step)
        for index, (gradient, variable) in enumerate(zip(gradients, variables, strict=True)):
            handle, momentum = variable.value.handle, self._momenta[index].value.handle
            if self._kind != "adamw":
                # As Torch does it: decay joins the gradient of every weight, and the rate applies
                # after the momentum. Keras's SGD differs in both.
                tf.raw_ops.ResourceApplyMomentum(
                    var=handle,
                    accum=momentum,
                    lr=rate,
                    grad=gradient + self._decay * variable.value,
                    momentum=_MOMENTUM,
                    use_nesterov=self._kind == "nesterov",
                )
                continue
            if len(variable.shape) > 1:
                _assign(variable, variable.value * shrink)
            tf.raw_ops.ResourceApplyAdam(
                var=handle,
                m=momentum,
                v=self._squares[index].value.handle,
                beta1_power=powers[0],
                beta2_power=powers[1],
                lr=rate,
                beta1=_MOMENTUM,
                beta2=_SECOND_MOMENTUM,
                epsilon=_EPSILON,
                grad=gradient,
            )


def _assign(variable: keras.Variable, value: tf.Tensor) -> None:
    tf.raw_ops.AssignVariableOp(resource=variable.value.handle, value=value)
