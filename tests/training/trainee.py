"""A training in a process of its own, for tests that need other devices or a real death.

Usage: python -m tests.training.trainee JSON. It prints one line of JSON for each job.
"""

import json
import os
import resource
import signal
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import densenet_keras as dk
from densenet_keras.models.anatomy import all_layers
from densenet_keras.training import fine_tuning, loop, losses, trainer
from densenet_keras.training.devices import Devices
from tests.support import pretrained_model


class Mishap(keras.callbacks.Callback):
    def __init__(self, kind, step):
        super().__init__()
        self.kind, self.steps_left = kind, step

    def on_train_batch_end(self, batch, logs):
        self.steps_left -= 1
        if self.steps_left:
            return
        if self.kind in ("SIGKILL", "SIGINT"):
            os.kill(os.getpid(), getattr(signal, self.kind))
        # Past this size a write fails, as on a full disk, or the kernel ends the process mid-file.
        signal.signal(
            signal.SIGXFSZ, signal.SIG_IGN if self.kind == "full disk" else signal.SIG_DFL
        )
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))


class Replicas(keras.callbacks.Callback):
    """Each local replica's own copy of the weights after the last step."""

    def on_train_end(self, logs):
        self.updates = int(self.model.optimizer.iterations.numpy())
        local = self.model.distribute_strategy.experimental_local_results
        copies = zip(*(local(weight.value) for weight in self.model.weights), strict=True)
        self.weights = [np.concatenate([np.ravel(w) for w in copy]).tolist() for copy in copies]


class AsOnGpu(Devices):
    """CPUs with a GPU's defaults: XLA and float16."""

    def __init__(self, strategy):
        super().__init__(strategy)
        self.on_gpu = True


def overflowing_on(replica):
    """Makes one replica's gradients too large for float16, until the loss scale has fallen."""

    def cross_entropy(*arguments):
        loss = losses.cross_entropy(*arguments)

        def exaggerated(logits, marks):
            here = tf.distribute.get_replica_context().replica_id_in_sync_group
            return loss(logits, marks) * tf.where(here == replica, 100.0, 1.0)

        return exaggerated

    return cross_entropy


def train(
    strategy,
    data,
    mishap=None,
    frozen_norms=False,
    model=None,
    as_on_gpu=False,
    overflow_on=None,
    optimizer=None,
    **options,
):
    if as_on_gpu:
        fine_tuning.Devices = AsOnGpu
    if overflow_on is not None:
        trainer.cross_entropy = overflowing_on(overflow_on)
    network = pretrained_model(**(model or {}))
    for layer in all_layers(network):
        if frozen_norms and isinstance(layer, keras.layers.BatchNormalization):
            layer.trainable = False
    if optimizer:
        network.compile(optimizer, "categorical_crossentropy")
    replicas = Replicas()
    callbacks = [replicas, *([Mishap(*mishap)] if mishap else [])]
    run = dk.fine_tune(network, Path(data), strategy=strategy, callbacks=callbacks, **options)
    return {
        "weights": np.concatenate([weight.ravel() for weight in network.get_weights()]).tolist(),
        "replicas": getattr(replicas, "weights", []),
        "updates": getattr(replicas, "updates", 0),
        "precision": run.settings["recipe"]["precision"],
        "history": [{**epoch, "seconds": None} for epoch in run.history],
        "images": run.evaluation.images,
    }


def main(jobs, cpus=1):
    loop.CHECKPOINT_SECONDS = 0
    if cpus > 1:
        logical = [tf.config.LogicalDeviceConfiguration()] * cpus
        tf.config.set_logical_device_configuration(
            tf.config.list_physical_devices("CPU")[0], logical
        )
    mirrored = [f"CPU:{index}" for index in range(cpus)]
    strategy = tf.distribute.MirroredStrategy(mirrored) if cpus > 1 else dk.get_strategy()
    for job in jobs:
        print(json.dumps(train(strategy, **job)), flush=True)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
