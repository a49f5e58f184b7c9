"""What the network is fed. Images go by row: training first, then validation, then unlabelled."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator, default_rng

from densenet_keras.data import Split
from densenet_keras.data.scratch import Scratch
from densenet_keras.images import ImageSource
from densenet_keras.prefetching import prefetched
from densenet_keras.runs.options import Plan
from densenet_keras.task import Task
from densenet_keras.training.devices import Devices

type Load = Callable[[np.ndarray], np.ndarray]


class Images:
    """Several splits, end to end."""

    def __init__(self, splits: Sequence[Split]) -> None:
        self._splits = splits
        self._starts = np.cumsum([0, *map(len, splits)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def pixels(self, rows: np.ndarray) -> np.ndarray:
        return np.concatenate([split.pixels([index]) for split, index in map(self._find, rows)])

    def source(self, row: int) -> ImageSource:
        split, index = self._find(row)
        return split.source(index)

    def _find(self, row: int) -> tuple[Split, int]:
        part = int(self._starts.searchsorted(row, "right")) - 1
        return self._splits[part], int(row - self._starts[part])


class StoredArray:
    """An array for each image, such as its maps or features, kept on disk once they are many."""

    def __init__(self, scratch: Scratch, shape: Sequence[int], dtype: type) -> None:
        self._scratch, self._shape, self._dtype = scratch, tuple(shape), np.dtype(dtype)

    @classmethod
    def of_features(cls, images: int, width: int, folder: Path | None) -> StoredArray:
        return cls(Scratch.for_bytes(images * width * 4, folder), [width], np.float32)

    def append(self, batch: np.ndarray) -> None:
        largest = np.finfo(self._dtype).max
        self._scratch.append(batch.clip(-largest, largest).astype(self._dtype).tobytes())

    def load(self, rows: np.ndarray) -> np.ndarray:
        stored = self._scratch.read_arrays(rows, (prod(self._shape) * self._dtype.itemsize,))
        return stored.view(self._dtype).reshape(-1, *self._shape)


@dataclass(frozen=True)
class Inputs:
    """Pixels, or the cached maps that stand in for them."""

    load: Load
    # One image with random changes. None if there is no augmentation.
    augment: Callable[[int, Generator], np.ndarray] | None = None


@dataclass(frozen=True)
class Targets:
    """The images to learn from, and what to learn of each."""

    rows: np.ndarray
    # Class indices [N], or probabilities [N, C] with NaN for a label that is ignored.
    truth: np.ndarray
    weights: np.ndarray
    # By row: the features of a teacher, for the network to predict as well.
    teacher_features: Load | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def sample(self, most: int) -> Targets:
        """At most this many, spread evenly over the classes."""
        by_label = np.lexsort(np.atleast_2d(self.truth.T))
        spread = np.linspace(0, len(self) - 1, min(most, len(self))).round().astype(int)
        return self.at(np.sort(by_label[spread]))

    def at(self, positions: np.ndarray) -> Targets:
        parts = (self.rows[positions], self.truth[positions], self.weights[positions])
        return Targets(*parts, self.teacher_features)


class Batches:
    """Each batch depends on the seed and its number alone, so a run can resume anywhere."""

    def __init__(
        self, inputs: Inputs, targets: Targets, task: Task, plan: Plan, devices: Devices, seed: int
    ) -> None:
        self._inputs, self._targets, self._task = inputs, targets, task
        self._devices, self._seed, self._size = devices, seed, plan.batch_size
        self.steps_per_epoch = plan.steps_per_epoch(len(targets))
        self._per_epoch = self.steps_per_epoch * plan.accumulate
        self._order = lru_cache(maxsize=3)(self._shuffled)

    def _shuffled(self, epoch: int) -> np.ndarray:
        # The first images come round again to fill the last batch: every replica always has work,
        # batch norm never sees a lone image, and one shape is traced.
        order = default_rng([self._seed, epoch]).permutation(len(self._targets))
        return np.resize(order, self._per_epoch * self._size)

    def _batch(self, number: int, augment: bool) -> Any:
        epoch, within = divmod(number, self._per_epoch)

        def shard(positions: np.ndarray) -> dict[str, np.ndarray]:
            targets = self._targets.at(self._order(epoch)[positions])
            arrays = {"marks": self._task.marks(targets.truth), "weights": targets.weights}
            if targets.teacher_features:
                arrays["teacher"] = targets.teacher_features(targets.rows)
            if not (augment and self._inputs.augment):
                return arrays | {"inputs": self._inputs.load(targets.rows)}
            randoms = (default_rng([self._seed, epoch, position + 1]) for position in positions)
            return arrays | {
                "inputs": np.stack([*map(self._inputs.augment, targets.rows, randoms, strict=True)])
            }

        return self._devices.load_shards(np.arange(self._size) + within * self._size, shard)

    def augmented(self, first: int, last: int) -> Iterator[Any]:
        """Some batches, numbered over the whole run, each divided among the replicas."""
        shards = prefetched(lambda number: self._batch(number, True), range(first, last))
        return map(self._devices.distribute, shards)

    def plain(self, most: int) -> Iterator[Any]:
        """The first batches, with no augmentation."""
        for number in range(min(most, self._per_epoch)):
            yield self._devices.distribute(self._batch(number, augment=False))
