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
from densenet_keras.models import update_spec
from densenet_keras.models.anatomy import all_layers
from densenet_keras.training import loop
from tests.support import tiny_model


class Mishap(keras.callbacks.Callback):
    def __init__(self, kind, step):
        super().__init__()
        self.kind, self.step = kind, step

    def on_train_batch_end(self, batch, logs):
        if self.model.optimizer.iterations.numpy() != self.step:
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
        local = self.model.distribute_strategy.experimental_local_results
        copies = zip(*(local(weight.value) for weight in self.model.weights), strict=True)
        self.weights = [np.concatenate([np.ravel(w) for w in copy]).tolist() for copy in copies]


def train(strategy, data, mishap=None, frozen_norms=False, model=None, **options):
    network = tiny_model(**(model or {}))
    if options.get("recipe") in ("head", "fast", "full"):
        update_spec(network, weights="densenet121.tv_in1k")
    for layer in all_layers(network):
        if frozen_norms and isinstance(layer, keras.layers.BatchNormalization):
            layer.trainable = False
    replicas = Replicas()
    callbacks = [replicas, *([Mishap(*mishap)] if mishap else [])]
    run = dk.fine_tune(network, Path(data), strategy=strategy, callbacks=callbacks, **options)
    return {
        "weights": np.concatenate([weight.ravel() for weight in network.get_weights()]).tolist(),
        "replicas": getattr(replicas, "weights", []),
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
