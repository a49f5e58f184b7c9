"""The epochs: stepping, validating, keeping the best, and checkpointing all of it."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from itertools import islice
from math import isfinite
from typing import Any

import keras
import numpy as np

from densenet_keras.errors import TrainingError
from densenet_keras.progress import progress_bar, remark
from densenet_keras.training.batches import Batches
from densenet_keras.training.devices import Devices
from densenet_keras.training.recipes import Recipe
from densenet_keras.training.run_folder import RunFolder
from densenet_keras.training.step import Learner, assign, values_of
from densenet_keras.training.validation import Validation, describe

CHECKPOINT_SECONDS = 120.0
# After fewer steps than this, moving statistics still trail the weights, and are measured afresh.
_SHORT_EPOCH, _STATISTICS_BATCHES = 50, 12


@dataclass
class Progress:
    """What a checkpoint holds beside the variables."""

    step: int = 0
    epoch_loss: float = 0.0
    stopped: bool = False
    keeps_last: bool = False
    history: list[dict[str, Any]] = field(default_factory=list)
    best_logits: np.ndarray = field(default_factory=lambda: np.empty(0))

    @property
    def best(self) -> dict[str, Any]:
        """The epoch with the least validation loss; without validation, the last."""
        if self.keeps_last:
            return self.history[-1]
        return min(reversed(self.history), key=lambda epoch: epoch.get("val_loss", 0))

    def add(self, record: dict[str, Any], logits: np.ndarray) -> bool:
        """Note some figures, with the validation logits behind them. True if they are the best."""
        self.history.append(record)
        if self.best is record:
            self.best_logits = logits
        return self.best is record


@dataclass
class Loop:
    learner: Learner
    batches: Batches
    validation: Validation
    validation_logits: Callable[[], np.ndarray]
    recipe: Recipe
    devices: Devices
    folder: RunFolder
    callbacks: keras.callbacks.CallbackList
    patience: int | None
    progress: Progress

    def run(self, checkpoint: Sequence[np.ndarray]) -> Progress:
        """Train to the end, and leave the best epoch's weights in the model."""
        self._best_weights = values_of(self.learner.weights)
        if checkpoint:
            self._restore(checkpoint)
        self._save()
        self.callbacks.model.stop_training = False
        self.callbacks.on_train_begin()
        while self.progress.step < self.recipe.steps and not self.progress.stopped:
            self._epoch()
        self.callbacks.on_train_end(_logs(self.progress.history[-1]))
        assign(self.learner.weights, self._best_weights)
        return self.progress

    def _epoch(self) -> None:
        progress, recipe, started = self.progress, self.recipe, time.monotonic()
        epoch = progress.step // self.batches.steps_per_epoch
        first = epoch * self.batches.steps_per_epoch
        last = min(first + self.batches.steps_per_epoch, recipe.steps)
        batches = self.batches.varied(progress.step * recipe.accumulate, last * recipe.accumulate)
        title = f"Epoch {epoch + 1}/{recipe.epochs}"

        self.callbacks.on_epoch_begin(epoch)
        with progress_bar(title, recipe.steps, done=progress.step) as advance:
            for step in range(progress.step, last):
                if time.monotonic() - self._saved_at > CHECKPOINT_SECONDS:
                    self._save()
                self.callbacks.on_train_batch_begin(step - first)
                factor = recipe.rate_factor(step, recipe.steps)
                loss = self.learner.step(islice(batches, recipe.accumulate), factor)
                self._require_finite(loss)
                progress.step, progress.epoch_loss = step + 1, progress.epoch_loss + loss
                self.callbacks.on_train_batch_end(step - first, {"loss": loss})
                advance(1)
                if self._chief_says(self.callbacks.model.stop_training):
                    progress.stopped = True
                    break
            logits = self._validate()
            record = {
                "epoch": epoch + 1,
                "phase": "training",
                "loss": progress.epoch_loss / (progress.step - first),
                "learning_rate": float(self.learner.optimizer.learning_rate.numpy()) * factor,
                **self.validation.figures(logits),
                "seconds": round(time.monotonic() - started, 1),
            }
        remark(f"{title}: {describe(record)}")
        self._conclude(record, logits)

    def _validate(self) -> np.ndarray:
        is_short = self.batches.steps_per_epoch < _SHORT_EPOCH
        self.learner.settle_statistics(list(self.batches.plain(_STATISTICS_BATCHES * is_short)))
        self._require_finite(sum(float(value.sum()) for value in values_of(self.learner.weights)))
        logits = self.validation_logits()
        self._require_finite(float(logits.sum()))
        return logits

    def _conclude(self, record: dict[str, Any], logits: np.ndarray) -> None:
        progress = self.progress
        progress.epoch_loss = 0.0
        if progress.add(record, logits):
            self._best_weights = values_of(self.learner.weights)
        self.callbacks.on_epoch_end(record["epoch"] - 1, _logs(record))
        stale = record["epoch"] - progress.best["epoch"]
        stop = self.callbacks.model.stop_training or stale >= (self.patience or np.inf)
        progress.stopped = self._chief_says(progress.stopped or stop)
        if progress.stopped:
            remark(f"Stopping early, after step {progress.step} in epoch {record['epoch']}.")
        self._save()
        self.folder.write_json("history.json", progress.history)

    def _chief_says(self, stop: bool) -> bool:
        return bool(self.devices.from_chief([np.array(stop)])[0])

    def _require_finite(self, value: float) -> None:
        if not isfinite(value):
            kept = f" The last good checkpoint is kept in {self.folder.path}." * bool(
                self.folder.path
            )
            raise TrainingError(
                f"The loss became NaN or infinite at step {self.progress.step + 1}.{kept} "
                f"Start a run with a --learning-rate below {self.recipe.learning_rate:g}."
            )

    def _save(self) -> None:
        if self.folder.path:
            state = values_of(self.learner.state)
            self._require_finite(sum(float(value.sum()) for value in state))
            counters = asdict(self.progress)
            logits = counters.pop("best_logits")
            self.folder.save_checkpoint(
                [np.array(json.dumps(counters)), logits, *state, *self._best_weights]
            )
        self._saved_at = time.monotonic()

    def _restore(self, checkpoint: Sequence[np.ndarray]) -> None:
        counters, logits, *values = checkpoint
        self.progress = Progress(**json.loads(counters.item()), best_logits=logits)
        assign(self.learner.state, values[: len(self.learner.state)])
        self._best_weights = values[len(self.learner.state) :]
        remark(f"Resuming at step {self.progress.step} of {self.recipe.steps}.")


def _logs(record: dict[str, Any]) -> dict[str, float]:
    """An epoch's figures as Keras callbacks expect them."""
    return {name: record[name] for name in record.keys() - {"epoch", "phase", "seconds"}}
