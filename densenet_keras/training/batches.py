"""Training batches. Each depends on the seed and its number alone, so a run can resume anywhere."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from math import ceil
from typing import Any

import numpy as np
from numpy.random import Generator, default_rng

from densenet_keras.data import Split
from densenet_keras.images import read_pixels
from densenet_keras.prefetching import prefetched
from densenet_keras.training.augmentation import FROM_ORIGINAL, Augmentation
from densenet_keras.training.devices import Devices
from densenet_keras.training.recipes import Recipe

Load = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Inputs:
    """What the network is fed, by index: pixels, or the cached maps that stand in for them."""

    train: Load
    validation: Load
    varied: Callable[[int, Generator], np.ndarray]


def pixel_inputs(
    train: Split, validation: Split, recipe: Recipe, augmentation: Augmentation
) -> Inputs:
    def varied(index: int, random: Generator) -> np.ndarray:
        if any(name in FROM_ORIGINAL for name in recipe.augment):
            return augmentation(read_pixels(train.source(index)), random)
        return augmentation(train.pixels([index])[0], random)

    return Inputs(train.pixels, validation.pixels, varied)


class Batches:
    def __init__(
        self, inputs: Inputs, truth: np.ndarray, recipe: Recipe, devices: Devices, seed: int
    ) -> None:
        self.inputs, self._truth, self._devices, self._seed = inputs, truth, devices, seed
        self._size = recipe.batch_size
        self.steps_per_epoch = ceil(len(truth) / (recipe.batch_size * recipe.accumulate))
        self._per_epoch = self.steps_per_epoch * recipe.accumulate
        self._order = lru_cache(maxsize=3)(self._shuffled)

    def _shuffled(self, epoch: int) -> np.ndarray:
        # The first images come round again to fill the last batch: every replica always has work,
        # batch norm never sees a lone image, and one shape is traced.
        order = default_rng([self._seed, epoch]).permutation(len(self._truth))
        return np.resize(order, self._per_epoch * self._size)

    def _positions(self, number: int) -> dict[int, np.ndarray]:
        return self._devices.local_shards(np.arange(self._size) + number * self._size)

    def varied(self, first: int, last: int) -> Iterator[Any]:
        """The augmented (inputs, labels) of some batches, numbered over the whole run."""

        def shards_of(number: int) -> dict[int, Any]:
            epoch, within = divmod(number, self._per_epoch)
            order = self._order(epoch)

            def example(position: int) -> np.ndarray:
                random = default_rng([self._seed, epoch, position + 1])
                return self.inputs.varied(order[position], random)

            return {
                replica: (np.stack([example(p) for p in positions]), self._truth[order[positions]])
                for replica, positions in self._positions(within).items()
            }

        return map(self._devices.distribute, prefetched(shards_of, range(first, last)))

    def plain(self, most: int) -> Iterator[Any]:
        """Some batches of training inputs as validation would show them."""
        for number in range(min(most, self._per_epoch)):
            positions = self._positions(number).items()
            shards = {replica: self.inputs.train(self._order(0)[p]) for replica, p in positions}
            yield self._devices.distribute(shards)
