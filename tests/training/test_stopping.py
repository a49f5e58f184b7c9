import keras
import numpy as np
import pytest

import densenet_keras as dk
from tests.support import tiny_model


class StopAfter(keras.callbacks.Callback):
    def __init__(self, steps):
        super().__init__()
        self.steps, self.losses = steps, []

    def on_train_batch_end(self, batch, logs):
        self.losses.append(logs["loss"])
        self.model.stop_training = len(self.losses) >= self.steps


def interrupt(logs):
    raise KeyboardInterrupt


def test_a_callback_stops_the_run_within_an_epoch_and_it_stays_stopped(photos, tmp_path):
    options = {"recipe": "scratch", "epochs": 3, "batch_size": 16, "out": tmp_path}
    first, again = StopAfter(2), StopAfter(2)
    interruption = keras.callbacks.LambdaCallback(on_train_end=interrupt)
    with pytest.raises(KeyboardInterrupt):
        dk.fine_tune(tiny_model(), photos, callbacks=[first, interruption], **options)
    run = dk.fine_tune(tiny_model(), photos, callbacks=[again], resume=True, **options)
    assert (len(first.losses), len(again.losses)) == (2, 0)
    assert [epoch["loss"] for epoch in run.history] == [pytest.approx(np.mean(first.losses))]
