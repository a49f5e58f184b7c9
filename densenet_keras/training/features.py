"""One pass over the images, so that frozen work is never repeated."""

from dataclasses import dataclass
from math import prod
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from numpy.random import Generator

from densenet_keras.data import Split
from densenet_keras.data.scratch import Scratch
from densenet_keras.inference.folding import fold
from densenet_keras.progress import progress_bar
from densenet_keras.training.augmentation import random_window
from densenet_keras.training.batches import Inputs
from densenet_keras.training.devices import Devices

_BATCH_SIZE = 16
# A window of the maps stands in for a shifted photo, and costs less than all of them.
_WINDOW_FRACTION = 0.72
_SMALLEST_MAP_TO_CROP = 8


class MapCache:
    """The frozen prefix's maps for the training images and then the validation images."""

    def __init__(self, scratch: Scratch, shape: tuple[int, ...]) -> None:
        self._scratch, self._shape = scratch, shape
        self._bytes = 2 * prod(shape)

    @classmethod
    def if_room(cls, shape: tuple, images: int, folder: Path | None) -> "MapCache | None":
        scratch = Scratch.with_room_for(2 * prod(shape) * images, folder)
        return scratch and cls(scratch, shape)

    def append(self, maps: np.ndarray) -> None:
        self._scratch.append(maps.tobytes())

    def _read(self, index: int) -> np.ndarray:
        stored = self._scratch.read(index * self._bytes, self._bytes)
        return np.frombuffer(stored, np.float16).reshape(self._shape)

    def inputs(self, training_images: int, shift: bool) -> Inputs:
        height, width = (
            2 * round(side * _WINDOW_FRACTION / 2)
            if shift and side >= _SMALLEST_MAP_TO_CROP
            else side
            for side in self._shape[:2]
        )

        def varied(index: int, random: Generator) -> np.ndarray:
            return random_window(self._read(index), (height, width), random)

        return Inputs(
            train=lambda indices: np.stack([self._read(i) for i in indices]),
            validation=lambda indices: np.stack([self._read(training_images + i) for i in indices]),
            varied=varied,
        )


@dataclass
class Extractor:
    """Runs a folded copy of `network`, which gives `features`, and `maps` if there is a cache."""

    network: keras.Model
    devices: Devices
    cache: MapCache | None

    def __post_init__(self) -> None:
        folded = fold(self.network)
        largest = tf.float16.max

        def extract(pixels: tf.Tensor) -> dict[str, tf.Tensor]:
            outputs = dict(folded(pixels))
            if self.cache:
                outputs["maps"] = tf.cast(
                    tf.clip_by_value(outputs["maps"], -largest, largest), tf.float16
                )
            return outputs

        self._run = self.devices.mapper(extract, _BATCH_SIZE)

    def features(self, split: Split, wanted: np.ndarray, title: str) -> np.ndarray:
        """The pooled features of the wanted rows. With a cache, every row's maps go into it."""
        rows = np.arange(len(split)) if self.cache else wanted
        is_wanted = np.isin(rows, wanted)
        features, done = [], 0
        with progress_bar(title, len(rows)) as advance:
            for outputs in self._run(lambda indices: split.pixels(rows[indices]), len(rows)):
                if self.cache:
                    self.cache.append(outputs["maps"])
                count = len(outputs["features"])
                features.append(outputs["features"][is_wanted[done : done + count]])
                done += count
                advance(count)
        return np.concatenate(features)
