"""What a network's connections, weights and gradients show."""

import keras
import numpy as np
import tensorflow as tf

from densenet_keras.errors import InputError
from densenet_keras.models import ModelSource, at_exit
from densenet_keras.models.anatomy import all_layers, as_input
from densenet_keras.models.classifier import Classifier, open_network
from densenet_keras.models.dense_layers import DenseBlock, Transition
from densenet_keras.models.rebuilding import to_stock_layers
from densenet_keras.private_api import call_that_made


def _dense_blocks(model: keras.Model) -> list[DenseBlock]:
    blocks = [layer for layer in all_layers(model) if isinstance(layer, DenseBlock)]
    if not blocks:
        raise InputError(f"{model.name} has no dense blocks. Give a DenseNet.")
    return sorted(blocks, key=lambda block: (len(block.name), block.name))


def connectivity(model: ModelSource) -> dict[str, np.ndarray]:
    """For each block, the maps that pass from each source (row) to each layer (column).

    Row 0 is the block's input. L layers have L(L+1)/2 connections, and a column's sum is the
    width of that layer's input.
    """
    return {
        block.name: np.triu(np.tile(_source_widths(block)[:-1, None], block.length))
        for block in _dense_blocks(open_network(model)[0])
    }


def _source_widths(block: DenseBlock) -> np.ndarray:
    return np.array([block.convs[0].kernel.shape[2], *[block.growth_rate] * block.length])


def feature_reuse(model: ModelSource) -> dict[str, np.ndarray]:
    """For each block, the mean absolute weight from each source (row) to each reader (column).

    This is figure 5 of the DenseNet paper. Row 0 is the block's input, and the last column the
    transition or the classifier. Pairs with no connection are NaN.
    """
    model = open_network(model)[0]
    transitions = {t.name: t.conv for t in all_layers(model) if isinstance(t, Transition)}
    matrices = {}
    for block in _dense_blocks(model):
        kernels = [conv.kernel.numpy() for conv in block.convs[:: 2 if block.bottleneck else 1]]
        ends = np.cumsum(_source_widths(block))
        transition = transitions.get(block.name.replace("block", "transition"))
        closing = transition.kernel.numpy() if transition else _classifier_kernel(model)
        if closing is not None and closing.shape[-2] == ends[-1]:
            kernels.append(closing)
        matrix = np.full((block.length + 1, block.length + 1), np.nan)
        for column, kernel in enumerate(kernels):
            sources = np.split(np.abs(kernel), ends[:column], axis=-2)
            matrix[: column + 1, column] = [source.mean() for source in sources]
        matrices[block.name] = matrix
    return matrices


def _classifier_kernel(model: keras.Model) -> np.ndarray | None:
    """The head's weights on the last block, which come last where it reads several blocks."""
    try:
        head = Classifier.of(model).head
    except InputError:  # A backbone.
        return None
    feeding, kernel = call_that_made(head.input), head.kernel.numpy()
    if isinstance(feeding.operation, keras.layers.Concatenate):
        return kernel[-feeding.input_tensors[-1].shape[-1] :]
    return kernel


def gradient_sizes(
    model: keras.Model, images: np.ndarray, labels: np.ndarray, *, training: bool = True
) -> dict[str, float]:
    """The root-mean-square gradient of each convolution's kernel on one batch, first to last.

    The model gives probabilities, and is left unchanged. `labels` are class indices. With
    `training=False`, batch norm uses its stored statistics, and so in an untrained network does
    nothing.
    """
    twin = to_stock_layers(at_exit(model))  # A copy: a training pass moves the statistics.
    kernels = {c.name: c.kernel.value for c in twin.layers if isinstance(c, keras.layers.Conv2D)}
    with tf.GradientTape() as tape:
        tape.watch(kernels)
        outputs = twin(as_input(images, twin.input.shape[-1]), training=training)
        loss = tf.reduce_mean(keras.losses.sparse_categorical_crossentropy(labels, outputs))
    gradients = tape.gradient(loss, kernels)
    return {name: float(np.sqrt(np.mean(np.square(gradients[name])))) for name in kernels}
