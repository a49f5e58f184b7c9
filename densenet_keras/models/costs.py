"""What a network costs, as the papers count it."""

from math import prod
from typing import Any

import keras

from densenet_keras.models.anatomy import replay_flat
from densenet_keras.models.classifier import read_spec


def multiply_adds(model: keras.Model) -> int:
    """The multiply-adds of the convolutions, dense layers and attention for one image.

    >>> multiply_adds(create_model("resnet-20"))  # 40,551,040
    """
    return sum(prod(kernel) * prod(maps) for kernel, maps in _kernels_and_maps(model))


def last_maps_size(model: keras.Model) -> tuple[int, ...]:
    """The height and width of the last convolution's maps."""
    return next(maps for _, maps in reversed(_kernels_and_maps(model)) if len(maps) == 2)


def _kernels_and_maps(model: keras.Model) -> list[tuple[tuple[int, ...], tuple[int, ...]]]:
    found: list[tuple[tuple[int, ...], tuple[int, ...]]] = []

    def call(operation: Any, *arguments: Any, **keywords: Any) -> Any:
        # Calling the layer itself would add to its record of calls, which its `output` reads.
        outputs = operation.compute_output_spec(*arguments, **keywords)
        if isinstance(operation, keras.layers.MultiHeadAttention):
            # For each token: four projections, then its scores and its sum over all tokens.
            tokens, width = outputs.shape[1:]
            found.append(((4 * width + 2 * tokens, width), (tokens,)))
        elif hasattr(operation, "kernel") and len(operation.kernel.shape) > 1:
            found.append((operation.kernel.shape, outputs.shape[1:-1]))
        return outputs

    image, channels = read_spec(model).image, model.inputs[0].shape[-1]
    replay_flat(model, keras.KerasTensor((1, image.height, image.width, channels)), call)
    return found
