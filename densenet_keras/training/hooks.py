"""What a Keras user adds to a training: callbacks, augmentation layers, and `compile`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import keras
import tensorflow as tf

from densenet_keras.models import Classifier
from densenet_keras.training.losses import Compiled


@dataclass(frozen=True)
class Hooks:
    callbacks: Sequence[keras.callbacks.Callback] = ()
    augmentations: Sequence[keras.Layer] = ()
    compiled: Compiled | None = None

    @classmethod
    def of(
        cls,
        classifier: Classifier,
        callbacks: Sequence[keras.callbacks.Callback],
        augmentations: Sequence[keras.Layer],
    ) -> Hooks:
        mirror = [_Mirror(classifier.network)] if callbacks and not classifier.origin else []
        return cls([*mirror, *callbacks], augmentations, Compiled.of(classifier))

    def __bool__(self) -> bool:
        return bool(self.callbacks or self.augmentations or self.compiled)


def callback_list(
    callbacks: Sequence[keras.callbacks.Callback],
    network: keras.Model,
    optimizer: keras.optimizers.Optimizer,
    epochs: int,
    steps: int,
) -> keras.callbacks.CallbackList:
    """`network` is training's own copy, which the callbacks see as `self.model`."""
    # Set past Keras's tracking, or the optimiser's variables would count among the network's.
    vars(network).update(optimizer=optimizer, stop_training=False)
    for callback in callbacks:
        # Keras tells which way a figure improves from the compiled metrics, and there are none.
        if getattr(callback, "mode", None) == "auto" and hasattr(callback, "monitor"):
            falls = re.search("loss|error|entropy|false_|hinge|mse|mae", callback.monitor)
            callback.mode = "min" if falls else "max"
    return keras.callbacks.CallbackList(
        list(callbacks), model=network, verbose=0, epochs=epochs, steps=steps
    )


def restored_epoch(callbacks: keras.callbacks.CallbackList) -> int | None:
    """The epoch, counted from 1, whose weights an `EarlyStopping` has put back."""
    for callback in callbacks.callbacks:
        if isinstance(callback, keras.callbacks.EarlyStopping) and callback.best_weights:
            return callback.best_epoch + 1
    return None


class _Mirror(keras.callbacks.Callback):
    """Keeps the user's model up to date, for callbacks that use it in place of `self.model`."""

    def __init__(self, users: keras.Model) -> None:
        super().__init__()
        self._users = users

    def on_train_begin(self, logs: object = None) -> None:
        self._users.stop_training = False

    def on_train_batch_begin(self, batch: int, logs: object = None) -> None:
        self.model.stop_training |= self._users.stop_training

    def on_epoch_end(self, epoch: int, logs: object = None) -> None:
        self._users.set_weights(self.model.get_weights())


class TensorBoardLog(keras.callbacks.Callback):
    """Keras's own callback depends on `fit`, and writes from every worker."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder

    def on_train_begin(self, logs: object = None) -> None:
        self._writer = tf.summary.create_file_writer(str(self._folder))

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        with self._writer.as_default(step=epoch + 1):
            for name, value in logs.items():
                tf.summary.scalar(name, value)
        self._writer.flush()
