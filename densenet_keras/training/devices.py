"""Choosing a `tf.distribute` strategy, and moving arrays to and from its replicas."""

import io
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Container, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
import tensorflow as tf

from densenet_keras.errors import InputError
from densenet_keras.models.kernels import has_bfloat16
from densenet_keras.prefetching import prefetched
from densenet_keras.progress import remark

# On a CPU, and on a GPU.
_MAPPED_AT_ONCE = (16, 64)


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
        self.is_cluster = isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)
        ids = strategy.experimental_distribute_values_from_function(
            lambda context: context.replica_id_in_sync_group
        )
        local_ids = [int(one) for one in strategy.experimental_local_results(ids)]
        names = strategy.extended.worker_devices if self.count > 1 else [None]
        # The device of each replica on this machine.
        self._local = dict(zip(local_ids, names, strict=True))
        self.is_chief = 0 in self._local
        self.on_gpu = bool(tf.config.list_logical_devices("GPU"))
        self.workers = _Workers(self, len(local_ids), local_ids[0]) if self.is_cluster else None

    def __str__(self) -> str:
        gpus = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
        kind = next((gpu.get("device_name", "GPU") for gpu in gpus), "CPU")
        return f"{self.count} x {kind}" if self.count > 1 else f"the {kind}"

    @property
    def best_precision(self) -> str:
        return "float16" if self.on_gpu else "bfloat16" if has_bfloat16() else "float32"

    def load_shards(self, batch: np.ndarray, load: Callable[[np.ndarray], Any]) -> dict[int, Any]:
        """This machine's parts of a global batch, each on its replica's device."""
        parts, shards = np.split(batch, self.count), {}
        for replica, device in self._local.items():
            arrays = load(parts[replica])
            with tf.device(device):
                shards[replica] = tf.nest.map_structure(tf.identity, arrays)
        return shards

    def distribute(self, shards: dict[int, Any]) -> Any:
        return self.strategy.experimental_distribute_values_from_function(
            lambda context: shards[context.replica_id_in_sync_group]
        )

    def mapper(self, function: Callable) -> Callable[..., Iterator[list[np.ndarray]]]:
        """`function` as `run(load, rows)`, which yields the outputs for each row once."""
        batch_size = _MAPPED_AT_ONCE[self.on_gpu] * self.count
        flat = tf.autograph.experimental.do_not_convert(lambda x: tf.nest.flatten(function(x)))

        @tf.function(autograph=False)
        def on_all(inputs: Any) -> list[tf.Tensor]:
            outputs = self.strategy.run(flat, (inputs,))
            return outputs if self.count == 1 else [self.strategy.gather(x, 0) for x in outputs]

        def run(load: Callable, rows: np.ndarray) -> Iterator[list[np.ndarray]]:
            def shards_from(start: int) -> dict[int, Any]:
                # The last image is repeated to keep the shape, and its extra outputs dropped.
                batch = rows.take(np.arange(start, start + batch_size), mode="clip")
                return self.load_shards(batch, load)

            starts = range(0, len(rows), batch_size)
            for start, shards in zip(starts, prefetched(shards_from, starts), strict=True):
                yield [x.numpy()[: len(rows) - start] for x in on_all(self.distribute(shards))]

        return run

    def any(self, here: bool) -> bool:
        """Whether something is true on any worker."""
        return bool(self._sum(np.int64(here), self._local)) if self.is_cluster else here

    def broadcast(self, data: bytes, sender: int = 0) -> bytes:
        """One replica's bytes, by default the chief's, on every worker."""
        if not self.is_cluster:
            return data
        size = int(self._sum(np.int64(len(data)), [sender]))
        words = np.frombuffer(data[:size].ljust(size + 8 - size % 8, b"\0"), np.int64)
        return self._sum(words, [sender]).tobytes()[:size]

    def from_chief(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The chief's arrays, on every worker. Workers need share no disk, nor even a seed."""
        if not self.is_cluster:
            return list(arrays)
        packed = io.BytesIO()
        np.savez(packed, *arrays)
        return list(np.load(io.BytesIO(self.broadcast(packed.getvalue()))).values())

    def _sum(self, values: Any, senders: Container[int]) -> np.ndarray:
        # In int64, since collectives refuse int32 on a GPU.
        shards = {one: tf.constant(values * (one in senders), tf.int64) for one in self._local}
        return self.strategy.reduce("SUM", self.distribute(shards), axis=None).numpy()


class _Workers:
    """The processes of a cluster, as `Dataset.prepare` needs them to share the decoding."""

    def __init__(self, devices: Devices, replicas_each: int, first_replica: int) -> None:
        self._devices, self._senders = devices, range(0, devices.count, replicas_each)
        self.index, self.count = first_replica // replicas_each, len(self._senders)

    def all_gather(self, data: bytes) -> list[bytes]:
        return [self._devices.broadcast(data, sender) for sender in self._senders]


def report_unusable_gpu() -> None:
    """TensorFlow falls back to the CPU with no more than a line in its log."""
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if is_hidden or tf.config.list_physical_devices("GPU") or not shutil.which("nvidia-smi"):
        return
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False)
    if found := re.search(r"GPU \d+: (.+?) \(", listing.stdout):
        remark(
            f"TensorFlow cannot use this machine's {found[1]}, so the CPU is used. Install its "
            "libraries with: pip install 'tensorflow[and-cuda]'. `densenet-keras --verbose` "
            "shows what TensorFlow is missing."
        )
