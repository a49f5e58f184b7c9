"""DenseNet's dense block and transition. Their weights live in ordinary, named Keras sub-layers.

Each `textbook` method is the paper's computation in plain layer calls. Each `call` gives the same
result faster.
"""

from collections.abc import Callable, Sequence
from itertools import compress, repeat, zip_longest
from typing import Any

import keras
import tensorflow as tf
from keras import layers

from densenet_keras.models import kernels
from densenet_keras.models.dense_pass import DensePass, Dropout, Save, Statistics, Step
from densenet_keras.models.layers import (
    NORM_EPSILON,
    Apply,
    Composite,
    Tensor,
    batch_norm,
    convolution,
    register,
    track_statistics,
)


@register
class DenseBlock(Composite):
    """Layers that each read all earlier maps and add `growth_rate` more; then a norm and a ReLU.

    The closing norm, which the paper gives to the transition or the classifier, lives here
    because the block already has its statistics.
    """

    def __init__(
        self,
        length: int,
        growth_rate: int,
        *,
        bottleneck: bool = True,
        dropout: float = 0.0,
        memory_efficient: bool | None = None,
        epsilon: float = NORM_EPSILON,
        frozen: Sequence[str] = (),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.length, self.growth_rate, self.bottleneck = length, growth_rate, bottleneck
        self.dropout, self.memory_efficient, self.epsilon = dropout, memory_efficient, epsilon
        # XLA would merge the recomputation with the forward pass, and keep its results after all.
        self.supports_jit = not memory_efficient
        self.seeds = keras.random.SeedGenerator()

        steps = [(4 * growth_rate, 1), (growth_rate, 3)] if bottleneck else [(growth_rate, 3)]
        norms, convs = [], []
        for number in range(1, length + 1):
            for position, (filters, size) in enumerate(steps, 1):
                prefix, dtype = f"{self.name}_layer{number}", self.dtype_policy
                norms.append(batch_norm(f"{prefix}_norm{position}", epsilon, dtype=dtype))
                convs.append(convolution(filters, size, f"{prefix}_conv{position}", dtype=dtype))
        self.norms = [*norms, batch_norm(f"{self.name}_norm", epsilon, dtype=self.dtype_policy)]
        self.convs, self.drops = convs, _dropouts(convs, dropout)
        for name in frozen:
            self.get_layer(name).trainable = False

    def textbook(self, x: Tensor, apply: Apply) -> Tensor:
        dropout_after = dict(zip(self.convs, self.drops, strict=False))

        def norm_relu_conv(x: Tensor, norm: keras.Layer, conv: keras.Layer) -> Tensor:
            x = apply(norm, x)
            x = apply(layers.ReLU(name=f"{norm.name}_relu"), x)
            x = apply(conv, x)
            return apply(dropout_after[conv], x) if conv in dropout_after else x

        for number, steps in enumerate(self._dense_layers(), 1):
            new = norm_relu_conv(x, *steps[0]) if self.bottleneck else x  # 1x1, to 4k maps
            new = norm_relu_conv(new, *steps[-1])  # 3x3, to k maps, where k is the growth rate
            x = apply(layers.Concatenate(name=f"{self.name}_layer{number}_concat"), [x, new])
        return apply(layers.ReLU(name=self.name), apply(self.norms[-1], x))

    @property
    def layers(self) -> list[keras.Layer]:
        return [*self.norms, *self.convs]

    def get_layer(self, name: str) -> keras.Layer:
        """A convolution or norm, by a name such as `block3_layer2_conv1`."""
        for layer in self.layers:
            if layer.name == name:
                return layer
        raise ValueError(f"No layer {name!r}. They are named like {self.convs[0].name!r}.")

    def _by_layer(self, steps: list[Any]) -> list[list[Any]]:
        size = 2 if self.bottleneck else 1
        return [steps[size * number : size * (number + 1)] for number in range(self.length)]

    def _dense_layers(self) -> list[list[tuple[keras.Layer, keras.Layer]]]:
        """For each dense layer, its one or two (norm, convolution) steps."""
        return self._by_layer(list(zip(self.norms, self.convs, strict=False)))

    def build(self, input_shape: tuple) -> None:
        maps = input_shape[-1]
        for steps in self._dense_layers():
            incoming = maps
            for norm, conv in steps:
                norm.build((None, None, None, incoming))
                conv.build((None, None, None, incoming))
                incoming = conv.filters
            maps += incoming
        self.norms[-1].build((None, None, None, maps))

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        uses_batch = [bool(training) and norm.trainable for norm in self.norms]
        fixed = [
            None if batch else Statistics(_read(norm.moving_mean), _read(norm.moving_variance))
            for norm, batch in zip(self.norms, uses_batch, strict=True)
        ]
        weights = []
        for norm, conv in zip_longest(self.norms, self.convs):
            weights += [_read(norm.gamma), _read(norm.beta)]
            weights += [tf.cast(_read(conv.kernel), inputs.dtype)] if conv else []
        masks, save = [*self._masks(training), Dropout()], self._what_to_save(inputs)
        pointwise = [*(conv.kernel_size == (1, 1) for conv in self.convs), False]

        @tf.custom_gradient
        def run(inputs: tf.Tensor, *weights: tf.Tensor) -> tuple[Any, Callable]:
            parts = weights[::3], weights[1::3], [*weights[2::3], None]
            *steps, closing = map(Step, *parts, fixed, masks, repeat(self.epsilon), pointwise)
            one_pass = DensePass(self._by_layer(steps), closing, save, bool(training))
            outputs, statistics = one_pass.forward(inputs)
            outputs.set_shape(self.compute_output_shape(tuple(inputs.shape)))

            def backward(upstream: tf.Tensor, *_: tf.Tensor) -> list[tf.Tensor]:
                gradients = tf.nest.flatten(one_pass.backward(tf.convert_to_tensor(upstream)))
                for gradient, source in zip(gradients, (inputs, *weights), strict=True):
                    gradient.set_shape(source.shape)
                return gradients

            measured = tf.nest.flatten(list(compress(statistics, uses_batch)))
            return (outputs, tf.concat(measured or [[]], 0)), backward

        outputs, measured = run(inputs, *weights)
        if any(uses_batch):
            track_statistics(list(compress(self.norms, uses_batch)), measured)
        return outputs

    def _what_to_save(self, inputs: tf.Tensor) -> Save:
        if self.memory_efficient is None and kernels.suits_cpu_forms(inputs):
            return "bottlenecks"  # On a CPU, recomputing the activations costs little.
        return "nothing" if self.memory_efficient else "everything"

    def _masks(self, training: bool | None) -> list[Dropout]:
        if not (training and self.dropout):
            return [Dropout()] * len(self.convs)
        seeds = keras.random.randint((len(self.convs), 2), 0, 2**31 - 1, seed=self.seeds)
        return [Dropout(self.dropout, seed) for seed in tf.unstack(seeds)]

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return (*input_shape[:-1], input_shape[-1] + self.length * self.growth_rate)

    def get_config(self) -> dict[str, Any]:
        names = ("length", "growth_rate", "bottleneck", "dropout", "memory_efficient", "epsilon")
        frozen = [layer.name for layer in self.layers if not layer.trainable]
        return {**super().get_config(), **{n: getattr(self, n) for n in names}, "frozen": frozen}


@register
class Transition(Composite):
    """A 1x1 convolution and a 2x2 average pool, between two blocks."""

    def __init__(self, filters: int, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filters, self.dropout = filters, dropout
        self.conv = convolution(filters, 1, f"{self.name}_conv", dtype=self.dtype_policy)
        self.conv.trainable = self.trainable  # Keras does not pass it on when loading.
        self.drops = _dropouts([self.conv], dropout)
        self.seeds = keras.random.SeedGenerator()

    def build(self, input_shape: tuple) -> None:
        self.conv.build(input_shape)

    def textbook(self, x: Tensor, apply: Apply) -> Tensor:
        for layer in (self.conv, *self.drops):
            x = apply(layer, x)
        return apply(layers.AveragePooling2D(2, name=self.name), x)

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        if training and self.dropout:
            dropped = keras.random.dropout(self.conv(inputs), self.dropout, seed=self.seeds)
            return keras.ops.average_pool(dropped, 2)
        # The two commute, and after pooling the convolution costs a quarter.
        return self.conv(keras.ops.average_pool(inputs, 2))

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        batch, height, width, _ = input_shape
        return (batch, height and height // 2, width and width // 2, self.filters)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "filters": self.filters, "dropout": self.dropout}


def _dropouts(convs: Sequence[keras.Layer], rate: float) -> list[keras.Layer]:
    """The stock layers that follow the convolutions in the textbook form."""
    return [layers.Dropout(rate, name=f"{conv.name}_dropout") for conv in convs if rate]


def _read(variable: keras.Variable) -> tf.Tensor:
    return tf.convert_to_tensor(variable.value)
