"""Evening out the channels of concatenated maps, without changing what a model computes.

All channels of an int8 map share 256 levels. Where only norms read a map, training leaves its
channels at any size, and the small ones round to zero before a norm would have magnified them.
But a layer may scale a channel by any s > 0 if the norms that read it divide by s, since ReLU,
pooling and concatenation let the factor through.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np
from keras import layers

from densenet_keras.models import Classifier
from densenet_keras.models.anatomy import call_for_inference, replay_flat
from densenet_keras.models.layers import STOCK_LAYERS, Tensor

# How far from its mean a channel is taken to reach.
_DEVIATIONS = 4
_PASS_FACTORS_ON = (
    layers.AveragePooling2D,
    layers.Dropout,
    layers.Identity,
    layers.MaxPooling2D,
    layers.ZeroPadding2D,
)


@dataclass
class _Channels:
    """The outputs of one convolution or norm, and what reads them."""

    maker: keras.Layer
    count: int
    # Each norm, with the position of these channels in its input.
    norms: dict[keras.Layer, slice] = field(default_factory=dict)
    has_other_readers: bool = False


@dataclass
class _Maps:
    values: Tensor
    parts: list[_Channels]


def equalised(classifier: Classifier) -> Classifier:
    """A copy that gives the same answers, from maps that suit int8."""
    copy = classifier.copy()
    for channels, reach in [(one, _reach(one)) for one in _Survey(copy).free_channels()]:
        _scale(channels, 1 / reach)
    return copy


def _reach(channels: _Channels) -> np.ndarray:
    """How large each channel gets, by the statistics that its first reader keeps."""
    norm, position = next(iter(channels.norms.items()))
    deviation = np.sqrt(norm.moving_variance.numpy() + norm.epsilon)
    return (abs(norm.moving_mean.numpy()) + _DEVIATIONS * deviation)[position]


def _scale(channels: _Channels, factors: np.ndarray) -> None:
    maker = channels.maker
    for weight in maker.weights if isinstance(maker, layers.Conv2D) else (maker.gamma, maker.beta):
        weight.assign(weight.numpy() * factors)
    for norm, position in channels.norms.items():
        for weight, multiplier in ((norm.moving_mean, factors), (norm.gamma, 1 / factors)):
            values = weight.numpy()
            values[position] *= multiplier
            weight.assign(values)


class _Survey:
    """Runs a model once, and follows each channel from its maker to its readers."""

    def __init__(self, classifier: Classifier) -> None:
        self._found: list[_Channels] = []
        self._calls: Counter[keras.Layer] = Counter()
        image = classifier.spec.image
        blank = keras.ops.zeros((2, image.height, image.width, classifier.channels))
        self._note_other_reader(replay_flat(classifier.network, blank, self._call))

    def free_channels(self) -> list[_Channels]:
        """Those that only norms read. A layer that is used twice cannot suit both uses."""
        return [
            one
            for one in self._found
            if one.norms
            and not one.has_other_readers
            and all(self._calls[layer] == 1 for layer in (one.maker, *one.norms))
        ]

    def _call(self, operation: Any, *arguments: Any, **keywords: Any) -> Any:
        x: Any = arguments[0] if arguments else None
        self._calls[operation] += 1
        given, named = keras.tree.map_structure(_values, (arguments, keywords))
        result = call_for_inference(operation, *given, **named)
        pieces = keras.tree.flatten(x)
        is_followed = all(isinstance(piece, _Maps) for piece in pieces)
        if is_followed and _passes_factors_on(operation):
            return _Maps(result, [part for piece in pieces for part in piece.parts])
        is_norm = _is_norm_of_maps(operation, result)
        if is_followed and is_norm:
            self._note_norm(operation, x)
        else:
            self._note_other_reader((arguments, keywords))
        if not (is_norm or _is_linear_convolution(operation)):
            return result
        self._found.append(made := _Channels(operation, result.shape[-1]))
        return _Maps(result, [made])

    def _note_norm(self, norm: keras.Layer, maps: _Maps) -> None:
        start = 0
        for part in maps.parts:
            part.has_other_readers |= norm in part.norms
            part.norms[norm] = slice(start, start + part.count)
            start += part.count

    def _note_other_reader(self, structure: Any) -> None:
        for maps in keras.tree.flatten(structure):
            for part in maps.parts if isinstance(maps, _Maps) else ():
                part.has_other_readers = True


def _values(x: Any) -> Any:
    return x.values if isinstance(x, _Maps) else x


def _stock_type(operation: Any) -> type:
    return STOCK_LAYERS.get(type(operation), type(operation))


def _is_norm_of_maps(operation: Any, result: Tensor) -> bool:
    return (
        _stock_type(operation) is layers.BatchNormalization
        and (operation.axis, len(result.shape)) in ((-1, 4), (3, 4))
        and operation.scale
        and operation.center
    )


def _is_linear_convolution(operation: Any) -> bool:
    is_convolution = _stock_type(operation) is layers.Conv2D
    return is_convolution and operation.activation is keras.activations.linear


def _passes_factors_on(operation: Any) -> bool:
    if type(operation) is layers.ReLU:
        return operation.max_value is None and not operation.threshold
    if type(operation) is layers.Concatenate:
        return operation.axis in (-1, 3)
    return type(operation) in _PASS_FACTORS_ON
