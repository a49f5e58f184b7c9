"""TensorBoard logs of each epoch's figures."""

from pathlib import Path

import keras
import tensorflow as tf


class TensorBoardLog(keras.callbacks.Callback):
    """Keras's own callback depends on `fit`, and writes from every worker."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder

    def on_train_begin(self, logs: dict[str, float] | None = None) -> None:
        self._writer = tf.summary.create_file_writer(str(self._folder))

    def on_epoch_end(self, epoch: int, logs: dict[str, float]) -> None:
        with self._writer.as_default(step=epoch + 1):
            for name, value in logs.items():
                tf.summary.scalar(name, value)
        self._writer.flush()
