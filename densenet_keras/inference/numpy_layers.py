"""The arithmetic of DenseNets and ResNets in NumPy, on one image's [height, width, channels]."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

type Layer = Callable[..., np.ndarray]

# Channels that training has switched off have scales and weights near zero. A scale is divided by,
# and subnormal weights make some processors a hundred times slower.
_LEAST_SCALE, _LEAST_WEIGHT = 1e-9, 1e-25


@dataclass(frozen=True)
class Norm:
    scale: np.ndarray
    shift: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return x * self.scale + self.shift


def relu(x: np.ndarray) -> np.ndarray:
    # NumPy's fastest loop is for two rows, and not for a row and a number.
    return np.maximum(x, np.zeros(x.shape[-1], x.dtype))


def padded(x: np.ndarray, padding: Any) -> np.ndarray:
    return np.pad(x, [*padding, (0, 0)])


def windows(x: np.ndarray, size: Any, strides: Any) -> np.ndarray:
    """[rows, columns, window's height, window's width, channels]"""
    return np.moveaxis(sliding_window_view(x, size, (0, 1))[:: strides[0], :: strides[1]], 2, -1)


def convolution(kernel: np.ndarray, strides: Any = (1, 1)) -> Layer:
    """With no padding."""
    kernel = np.where(abs(kernel) < _LEAST_WEIGHT, 0, kernel)
    if (*kernel.shape[:2], *strides) == (1, 1, 1, 1):
        return lambda x: (x.reshape(-1, x.shape[-1]) @ kernel[0, 0]).reshape(*x.shape[:2], -1)
    return lambda x: np.tensordot(windows(x, kernel.shape[:2], strides), kernel, 3)


def padded_convolution(kernel: np.ndarray) -> Layer:
    """One that keeps the maps' size.

    Each pixel is multiplied by the whole kernel, and the products are shifted and added. Where a
    layer has fewer outputs than inputs, that moves less memory than copying out every window.
    """
    height, width, inputs, outputs = kernel.shape
    multiply = convolution(np.moveaxis(kernel, 2, 0).reshape(1, 1, inputs, -1))
    top, left = height // 2, width // 2

    def convolve(x: np.ndarray) -> np.ndarray:
        rows, columns, _ = x.shape
        products = multiply(x).reshape(rows, columns, height, width, outputs)[:, :, ::-1, ::-1]
        sums = np.zeros((rows + height - 1, columns + width - 1, outputs), np.float32)
        for down, right in product(range(height), range(width)):
            sums[down : down + rows, right : right + columns] += products[:, :, down, right]
        return sums[top : top + rows, left : left + columns]

    return convolve if height * width > 1 else multiply


def bottleneck(before: Norm, kernel: np.ndarray, after: Norm) -> Layer:
    """A norm, a ReLU, a 1x1 convolution and a norm, with one pass over the many inputs.

    relu(s x + b) is s max(x, -b / s) + b, or the minimum if s is negative. All but that bound
    folds into the convolution.
    """
    scale = np.where(abs(before.scale) < _LEAST_SCALE, _LEAST_SCALE, before.scale)
    bound, negative = -before.shift / scale, np.flatnonzero(scale < 0)
    multiply = convolution(kernel * scale[:, None] * after.scale)
    bias = after(before.shift @ kernel[0, 0])

    def run(x: np.ndarray) -> np.ndarray:
        bounded = np.maximum(x, bound)
        bounded[..., negative] = np.minimum(x[..., negative], bound[negative])
        return multiply(bounded) + bias

    return run


def dense_block(steps: Sequence[tuple[Layer, np.ndarray]], last: Norm) -> Layer:
    """Each step is what comes before a layer's last ReLU, and the kernel after it."""
    layers = [(before, padded_convolution(kernel)) for before, kernel in steps]

    def block(x: np.ndarray) -> np.ndarray:
        filled = x.shape[-1]
        maps = np.empty((*x.shape[:2], len(last.scale)), np.float32)
        maps[..., :filled] = x
        for before, convolve in layers:
            new = convolve(relu(before(maps[..., :filled])))
            maps[..., filled : filled + new.shape[-1]] = new
            filled += new.shape[-1]
        return relu(last(maps))

    return block
