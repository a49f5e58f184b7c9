"""Bringing in a DenseNet that was trained with `keras.applications`."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any, Literal

import keras
import numpy as np

from densenet_keras.errors import InputError
from densenet_keras.models.anatomy import (
    all_layers,
    call_for_inference,
    preprocessing_of,
    replay,
    weighted_layers,
)
from densenet_keras.models.assembly import IMAGENET_MEAN, IMAGENET_STD
from densenet_keras.models.classifier import name_classes, read_spec
from densenet_keras.models.densenet import DenseNet
from densenet_keras.models.layers import Tensor
from densenet_keras.models.rebuilding import call_copy

_EPSILON = 1.001e-5
_STATISTICS = {
    "preprocess_input": (IMAGENET_MEAN, IMAGENET_STD),
    "0-1": ((0.0,) * 3, (255.0,) * 3),
    "0-255": ((0.0,) * 3, (1.0,) * 3),
}


def from_keras_applications(
    model: keras.Model | str | PathLike[str],
    class_names: Sequence[str] | None = None,
    *,
    trained_on: Literal["preprocess_input", "0-1", "0-255"] | None = None,
) -> keras.Model:
    """Convert a model built on a `keras.applications` DenseNet, keeping the user's own head.

    The result takes RGB in 0-255, and can be fine-tuned, exported and served.

    Args:
        model: The model, or its `.keras` file.
        class_names: The names of its outputs, in order.
        trained_on: What the model was fed. The default is "0-255" for a model that scales its
            own input, and otherwise the output of `preprocess_input`.
    """
    if not isinstance(model, keras.Model):
        model = keras.saving.load_model(model, compile=False)
    theirs = {layer.name: layer for layer in all_layers(model)}
    matches = (re.fullmatch(r"conv(\d)_block\d+_concat", name) for name in theirs)
    blocks = [length for _, length in sorted(Counter(m[1] for m in matches if m).items())]
    if len(blocks) != 4 or "relu" not in theirs or model.inputs[0].shape[-1] != 3:
        raise InputError(f"{model.name} does not hold a whole keras.applications DenseNet for RGB.")
    if trained_on is not None and trained_on not in _STATISTICS:
        raise InputError(f"trained_on must be one of {list(_STATISTICS)}, not {trained_on!r}.")

    shape = model.inputs[0].shape[1:]
    backbone = DenseNet(blocks, epsilon=_EPSILON, include_top=False, input_shape=shape)
    for layer in weighted_layers(backbone):
        layer.set_weights(theirs[_their_name(layer.name)].get_weights())

    scale, offset = _own_scaling(model, theirs["conv1_conv"])
    default = "preprocess_input" if np.allclose(scale, 1) else "0-255"
    mean, std = map(np.array, _STATISTICS[trained_on or default])
    preprocessing_of(backbone).set_statistics(mean - offset * std / scale, std / scale)

    def call(operation: Any, *arguments: Any, **keywords: Any) -> Tensor:
        """Their graph after the last ReLU, on our backbone. None stands for what comes before."""
        if operation is theirs["relu"]:
            return backbone.output
        if isinstance(operation, keras.Model):
            return replay(operation, [arguments[0]], call)
        if any(tensor is None for tensor in keras.tree.flatten(arguments[0])):
            return None
        return call_copy(operation, *arguments, **keywords)

    converted = keras.Model(backbone.input, replay(model, [None], call), name=backbone.name)
    # keras.utils.image_dataset_from_directory resizes the whole image, bilinearly.
    spec = read_spec(converted)
    image, labels = replace(spec.image, interpolation="bilinear"), replace(spec.labels, named=False)
    preprocessing_of(converted).spec = replace(spec, image=image, labels=labels, weights="trained")
    if class_names is not None:
        name_classes(converted, class_names)
    return converted


def _their_name(ours: str) -> str:
    if match := re.fullmatch(r"block(\d)_layer(\d+)_(norm|conv)(\d)", ours):
        block, layer, kind, position = match.groups()
        part = f"{int(position) - 1}_bn" if kind == "norm" else f"{position}_conv"
        return f"conv{int(block) + 1}_block{layer}_{part}"
    if match := re.fullmatch(r"block([123])_norm|transition(\d)_conv", ours):
        return f"pool{int(match[1]) + 1}_bn" if match[1] else f"pool{int(match[2]) + 1}_conv"
    return {"stem_conv": "conv1_conv", "stem_norm": "conv1_bn", "block4_norm": "bn"}[ours]


def _own_scaling(model: keras.Model, first_conv: keras.Layer) -> tuple[np.ndarray, np.ndarray]:
    """Measure the scale and offset of each channel on its way to the first convolution."""
    colours = np.array([[0, 0, 0], [255, 255, 255], [30, 200, 110]], np.float32)
    height, width = (side or 224 for side in model.inputs[0].shape[1:3])
    arrived = []

    def call(operation: Any, *arguments: Any, **keywords: Any) -> Tensor:
        if operation is first_conv:
            arrived.append(np.array(arguments[0]))
        if arrived:
            return None
        if isinstance(operation, keras.Model):
            return replay(operation, arguments[0], call)
        return call_for_inference(operation, *arguments, **keywords)

    probes = np.tile(colours[:, None, None], (1, height, width, 1))
    replay(model, keras.ops.convert_to_tensor(probes), call)
    padded = arrived[0]
    black, white, mixed = padded[:, padded.shape[1] // 2, padded.shape[2] // 2].astype(float)
    scale = (white - black) / 255
    if padded.shape[1:3] != (height + 6, width + 6) or not np.allclose(
        mixed, colours[2] * scale + black, atol=1e-3
    ):
        raise InputError(
            f"{model.name} does more than scale its input before the DenseNet, such as resizing "
            "it or swapping channels. Convert a model that starts after those steps."
        )
    return scale, black
