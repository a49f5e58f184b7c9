"""Choosing a `tf.distribute` strategy, and moving arrays to and from its replicas."""

import io
import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import tensorflow as tf

from densenet_keras.errors import InputError
from densenet_keras.prefetching import prefetched

_MAPPED_AT_ONCE = 16


def get_strategy() -> tf.distribute.Strategy:
    """Every worker in `TF_CONFIG`, else every GPU of this machine, else its one device.

    With `TF_CONFIG`, call this before anything else uses TensorFlow.
    """
    return tf.distribute.get_strategy() if tf.distribute.has_strategy() else _widest_strategy()


@cache
def _widest_strategy() -> tf.distribute.Strategy:
    if os.environ.get("TF_CONFIG"):
        try:
            return tf.distribute.MultiWorkerMirroredStrategy()
        except RuntimeError as error:
            raise InputError(
                "TF_CONFIG is set, but TensorFlow has already started on its own. "
                "Call dk.get_strategy() before building a model."
            ) from error
        except (ValueError, KeyError) as error:
            raise InputError(f"TF_CONFIG does not describe a cluster: {error}") from error
    if len(tf.config.list_logical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


class Devices:
    """A strategy's replicas, on this machine and others."""

    def __init__(self, strategy: tf.distribute.Strategy) -> None:
        self.strategy = strategy
        self.count: int = strategy.num_replicas_in_sync
        self.is_distributed = isinstance(
            strategy, tf.distribute.MirroredStrategy | tf.distribute.MultiWorkerMirroredStrategy
        )
        self._is_cluster = isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)
        ids = strategy.experimental_distribute_values_from_function(
            lambda context: context.replica_id_in_sync_group
        )
        self._local_ids = [int(i) for i in strategy.experimental_local_results(ids)]
        self.is_chief = 0 in self._local_ids
        self.on_gpu = bool(tf.config.list_logical_devices("GPU"))

    def local_shards(self, batch: np.ndarray) -> dict[int, np.ndarray]:
        """The parts of a global batch that belong to this machine's replicas."""
        shards = np.split(batch, self.count)
        return {replica: shards[replica] for replica in self._local_ids}

    def distribute(self, shards: dict[int, Any]) -> Any:
        return self.strategy.experimental_distribute_values_from_function(
            lambda context: tf.nest.map_structure(
                tf.constant, shards[context.replica_id_in_sync_group]
            )
        )

    def mapper(self, function: Callable) -> Callable[..., Iterator[Any]]:
        """`function` as `run(load, count)`, which yields the outputs for each image once."""
        batch_size = _MAPPED_AT_ONCE * self.count

        @tf.function(autograph=False)
        def on_all(inputs: Any) -> Any:
            outputs = self.strategy.run(function, (inputs,))
            if self.count == 1:
                return outputs
            return tf.nest.map_structure(lambda x: self.strategy.gather(x, axis=0), outputs)

        def run(load: Callable[[np.ndarray], np.ndarray], count: int) -> Iterator[Any]:
            def shards_from(start: int) -> dict[int, np.ndarray]:
                # The last image is repeated to keep the shape, and its extra outputs dropped.
                indices = np.minimum(np.arange(start, start + batch_size), count - 1)
                return {replica: load(part) for replica, part in self.local_shards(indices).items()}

            starts = range(0, count, batch_size)
            for start, shards in zip(starts, prefetched(shards_from, starts), strict=True):
                outputs = on_all(self.distribute(shards))
                yield tf.nest.map_structure(lambda x, end=count - start: x.numpy()[:end], outputs)

        return run

    def from_chief(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The chief's arrays, on every worker. Workers need share no disk, nor even a seed."""
        if not self._is_cluster:
            return list(arrays)
        packed = io.BytesIO()
        np.savez(packed, *arrays)
        size = int(self._from_first_replica(np.array([packed.tell()], np.int64))[0])
        words = np.frombuffer(packed.getvalue()[:size].ljust(size + -size % 8, b"\0"), np.int64)
        return list(np.load(io.BytesIO(self._from_first_replica(words).tobytes()[:size])).values())

    def all_agree(self, here: bool) -> bool:
        votes = self.distribute(dict.fromkeys(self._local_ids, int(here)))
        return int(self.strategy.reduce("SUM", votes, axis=None)) == self.count

    def _from_first_replica(self, values: np.ndarray) -> np.ndarray:
        shards = {replica: values * (replica == 0) for replica in self._local_ids}
        return self.strategy.reduce("SUM", self.distribute(shards), axis=None).numpy()
