"""Random changes to one training image. Each takes and returns an array of height x width x 3."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageEnhance

from densenet_keras.errors import InputError

type Size = tuple[int, int]

# The principal components of ImageNet's colours, scaled by their eigenvalues (AlexNet's noise).
_COLOUR_AXES = np.array(
    [[-0.5675, 0.7192, 0.4009], [-0.5808, -0.0045, -0.8140], [-0.5836, -0.6948, 0.4203]]
) * (0.2175, 0.0188, 0.0045)
# These cut from the original photo, not from its resized copy.
FROM_ORIGINAL = ("inception-crop", "scale-jitter")


class Augmentation:
    def __init__(self, names: Sequence[str], size: Size, fill: np.ndarray) -> None:
        """`fill` is the colour that normalises to zero; it stands in for what is not there."""
        self._size = size
        self._fill = np.broadcast_to(np.round(fill), 3).astype(np.uint8)
        self._steps = [step for name, step in _STEPS.items() if name in names]

    def __call__(self, pixels: np.ndarray, random: Generator) -> np.ndarray:
        for step in self._steps:
            pixels = step(self, pixels, random)
        return pixels

    def _resized(
        self, pixels: np.ndarray, height: float, width: float, random: Generator
    ) -> np.ndarray:
        height, width = min(height, pixels.shape[0]), min(width, pixels.shape[1])
        top, left = random.uniform(0, (pixels.shape[0] - height, pixels.shape[1] - width))
        box = (left, top, left + width, top + height)
        resized = Image.fromarray(pixels).resize(self._size[::-1], Image.Resampling.BICUBIC, box)
        return np.asarray(resized)

    def crop(self, pixels: np.ndarray, random: Generator) -> np.ndarray:
        height, width = np.array(pixels.shape[:2]) * random.uniform(0.7, 1, 2)
        return self._resized(pixels, height, width, random)

    def inception_crop(self, pixels: np.ndarray, random: Generator) -> np.ndarray:
        for _ in range(10):
            area = random.uniform(0.08, 1) * pixels.shape[0] * pixels.shape[1]
            aspect = np.exp(random.uniform(-1, 1) * np.log(4 / 3))
            height, width = (area / aspect) ** 0.5, (area * aspect) ** 0.5
            if height <= pixels.shape[0] and width <= pixels.shape[1]:
                break
        return self._resized(pixels, height, width, random)

    def scale_jitter(self, pixels: np.ndarray, random: Generator) -> np.ndarray:
        side = min(pixels.shape[:2]) * 224 / random.uniform(256, 480)
        return self._resized(pixels, side, side, random)

    def rotate(self, pixels: np.ndarray, random: Generator) -> np.ndarray:
        turned = Image.fromarray(pixels).rotate(
            random.uniform(-15, 15), Image.Resampling.BILINEAR, fillcolor=tuple(self._fill.tolist())
        )
        return np.asarray(turned)

    def shift(self, pixels: np.ndarray, random: Generator) -> np.ndarray:
        """Pad by an eighth and crop: 4 pixels of 32, as in the papers."""
        height, width = self._size
        down, across = height // 8, width // 8
        padded = np.empty((height + 2 * down, width + 2 * across, 3), np.uint8)
        padded[:] = self._fill
        padded[down : down + height, across : across + width] = pixels
        return _random_window(padded, self._size, random)

    def flip(self, pixels: np.ndarray, random: Generator) -> np.ndarray:
        return pixels[:, ::-1] if random.random() < 0.5 else pixels

    def vflip(self, pixels: np.ndarray, random: Generator) -> np.ndarray:
        return pixels[::-1] if random.random() < 0.5 else pixels

    def colour(self, pixels: np.ndarray, random: Generator, strength: float = 0.2) -> np.ndarray:
        image = Image.fromarray(pixels)
        enhancers = (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color)
        for index in random.permutation(len(enhancers)):
            image = enhancers[index](image).enhance(1 + random.uniform(-strength, strength))
        return np.asarray(image)

    def lighting(self, pixels: np.ndarray, random: Generator) -> np.ndarray:
        tint = 255 * _COLOUR_AXES @ random.normal(0, 0.1, 3)
        return np.clip(pixels + tint.round().astype(np.int16), 0, 255).astype(np.uint8)

    def erase(self, pixels: np.ndarray, random: Generator) -> np.ndarray:
        pixels = pixels.copy()
        _random_window(pixels, (self._size[0] // 3, self._size[1] // 3), random)[:] = self._fill
        return pixels


_STEPS: dict[str, Callable[[Augmentation, np.ndarray, Generator], np.ndarray]] = {
    "inception-crop": Augmentation.inception_crop,
    "scale-jitter": Augmentation.scale_jitter,
    "crop": Augmentation.crop,
    "rotate": Augmentation.rotate,
    "colour": Augmentation.colour,
    "strong-colour": lambda self, pixels, random: self.colour(pixels, random, strength=0.4),
    "lighting": Augmentation.lighting,
    "shift": Augmentation.shift,
    "flip": Augmentation.flip,
    "vflip": Augmentation.vflip,
    "erase": Augmentation.erase,
}


def _random_window(array: np.ndarray, size: Size, random: Generator) -> np.ndarray:
    top = random.integers(array.shape[0] - size[0] + 1)
    left = random.integers(array.shape[1] - size[1] + 1)
    return array[top : top + size[0], left : left + size[1]]


def parse_augmentations(given: Any) -> tuple[tuple[str, ...] | None, list[keras.Layer]]:
    """The names, in the order in which they are applied, and the Keras layers that follow them."""
    if given is None:
        return None, []
    if isinstance(given, str):
        given = given.replace(",", " ").split()
    parts = [given] if isinstance(given, keras.Layer) else list(given)
    layers = [part for part in parts if isinstance(part, keras.Layer)]
    names = (str(part).lower().replace("color", "colour") for part in parts if part not in layers)
    wanted = set(names) - {"none"}
    if unknown := sorted(wanted - _STEPS.keys()):
        raise InputError(
            f"There is no augmentation {unknown[0]!r}. Choose from {', '.join(_STEPS)}, or none."
        )
    return tuple(name for name in _STEPS if name in wanted), layers
