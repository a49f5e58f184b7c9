"""The epochs: stepping, validating, keeping the best, and checkpointing all of it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from math import isfinite
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from pydantic import TypeAdapter

from densenet_keras.errors import TrainingError
from densenet_keras.progress import progress_bar, remark
from densenet_keras.runs.folder import RunFolder
from densenet_keras.runs.options import Plan
from densenet_keras.training.devices import Devices
from densenet_keras.training.hooks import restored_epoch
from densenet_keras.training.inputs import Batches
from densenet_keras.training.losses import Compiled
from densenet_keras.training.step import Learner, assign, values_of
from densenet_keras.training.validation import Record, describe

CHECKPOINT_SECONDS = 120.0
# After fewer steps than this, moving statistics still trail the weights, and are measured afresh.
_SHORT_EPOCH, _STATISTICS_BATCHES = 50, 12
# Reading a loss makes the host wait for the device, so they are read several at a time.
_UNREAD_STEPS = 16


@dataclass
class Progress:
    """What a checkpoint holds beside the variables."""

    step: int = 0
    epoch_loss: float = 0.0
    stopped: bool = False
    history: list[Record] = field(default_factory=list)
    loss_scale: list[float] | None = None


@dataclass(frozen=True)
class Epochs:
    history: list[Record]
    best: Record
    # What each head was given for the validation images in the best epoch, if that is at hand.
    validation_features: list[np.ndarray] | None


@dataclass
class Loop:
    learner: Learner
    batches: Batches
    # Gives the validation figures of the network as it stands, and the features behind them.
    validate: Callable[[], tuple[Record, list[np.ndarray]]]
    plan: Plan
    devices: Devices
    folder: RunFolder
    callbacks: keras.callbacks.CallbackList
    compiled: Compiled | None = None
    patience: int | None = None

    def run(self) -> Epochs:
        """Train to the end, from the folder's checkpoint if it has one, and keep the best epoch."""
        self._progress, self._best_weights = Progress(), values_of(self.learner.weights)
        self._best_features: list[np.ndarray] | None = None
        self._unread_losses: list[tf.Tensor] = []
        self._has_callbacks = self.devices.any(bool(self.callbacks.callbacks))
        if checkpoint := self.devices.from_chief(self.folder.load_checkpoint()):
            self._restore(checkpoint)
        self._save()
        self.callbacks.on_train_begin()
        while self._progress.step < self.plan.steps and not self._progress.stopped:
            self._epoch()
        history = self._progress.history
        self.callbacks.on_train_end(_logs(history[-1]))
        if epoch := restored_epoch(self.callbacks):
            return Epochs(history, next(one for one in history if one["epoch"] == epoch), None)
        assign(self.learner.weights, self._best_weights)
        return Epochs(history, self._best(), self._best_features)

    def _best(self) -> Record:
        """The epoch with the least validation loss; without validation, the last."""
        history = self._progress.history
        if self.plan.keeps_last:
            return history[-1]
        return min(reversed(history), key=lambda epoch: epoch.get("val_loss", 0))

    def _epoch(self) -> None:
        progress, plan, started = self._progress, self.plan, time.monotonic()
        epoch = progress.step // self.batches.steps_per_epoch
        first = epoch * self.batches.steps_per_epoch
        last = min(first + self.batches.steps_per_epoch, plan.steps)
        batches = self.batches.augmented(progress.step * plan.accumulate, last * plan.accumulate)
        title, answers = f"Epoch {epoch + 1}/{plan.epochs}", []

        self.callbacks.on_epoch_begin(epoch)
        with progress_bar(title, plan.steps, done=progress.step) as advance:
            for step in range(progress.step, last):
                if time.monotonic() - self._saved_at > CHECKPOINT_SECONDS:
                    self._save()
                self.callbacks.on_train_batch_begin(step - first)
                factor = plan.rate_factor(step) if self.learner.follows_schedule else 1.0
                loss, shards = self.learner.step(islice(batches, plan.accumulate), factor)
                progress.step += 1
                self._unread_losses.append(loss)
                answers += shards if self.compiled else []
                advance(1)
                if self._has_callbacks or len(self._unread_losses) == _UNREAD_STEPS:
                    self._read_losses()
                if self._has_callbacks:
                    self.callbacks.on_train_batch_end(step - first, {"loss": float(loss)})
                    if self.devices.any(self.callbacks.model.stop_training):
                        progress.stopped = True
                        break
            self._read_losses()
            figures, features = self._validate()
            record = {
                "epoch": epoch + 1,
                "phase": "training",
                "loss": progress.epoch_loss / (progress.step - first),
                **self._compiled_metrics(answers),
                "learning_rate": float(self.learner.optimizer.learning_rate.numpy()) * factor,
                **figures,
                "seconds": round(time.monotonic() - started, 1),
            }
        remark(f"{title}: {describe(record)}")
        self._end_epoch(record, features)

    def _read_losses(self) -> None:
        losses, self._unread_losses = self._unread_losses, []
        for step, loss in enumerate(map(float, losses), self._progress.step - len(losses) + 1):
            self._require_finite(loss, step)
            self._progress.epoch_loss += loss

    def _compiled_metrics(self, answers: list[Any]) -> dict[str, float]:
        if not self.compiled:
            return {}
        logits, marks = map(np.concatenate, zip(*answers, strict=True))
        return self.compiled.metrics(logits, marks)

    def _validate(self) -> tuple[Record, list[np.ndarray]]:
        is_short = self.batches.steps_per_epoch < _SHORT_EPOCH
        self.learner.update_statistics(list(self.batches.plain(_STATISTICS_BATCHES * is_short)))
        self._require_finite(_total(values_of(self.learner.weights)))
        figures, features = self.validate()
        self._require_finite(figures.get("val_loss", 0.0))
        return figures, features

    def _end_epoch(self, record: Record, features: list[np.ndarray]) -> None:
        progress = self._progress
        progress.epoch_loss = 0.0
        progress.history.append(record)
        if self._best() is record:
            self._best_weights, self._best_features = values_of(self.learner.weights), features
        self.callbacks.on_epoch_end(record["epoch"] - 1, _logs(record))
        is_stale = record["epoch"] - self._best()["epoch"] >= (self.patience or np.inf)
        stop = progress.stopped or is_stale or self.callbacks.model.stop_training
        progress.stopped = self.devices.any(stop)
        if progress.stopped:
            remark(f"Stopping early, after step {progress.step} in epoch {record['epoch']}.")
        self._save()
        self.folder.write_json("history.json", progress.history)

    def _require_finite(self, value: float, step: int | None = None) -> None:
        if not isfinite(value):
            folder = self.folder.path
            raise TrainingError(
                f"The loss became NaN or infinite at step {step or self._progress.step}."
                + (f" The last good checkpoint is kept in {folder}." if folder else "")
                + f" Start a run with a --learning-rate below {self.plan.learning_rate:g}."
            )

    def _save(self) -> None:
        if self.folder.path:
            self._read_losses()
            state = values_of([*self.learner.model_state, *self.learner.own_state])
            self._require_finite(_total(state))
            self._progress.loss_scale = self.learner.loss_scale.numpy().tolist()
            counters = np.array(TypeAdapter(Progress).dump_json(self._progress).decode())
            self.folder.save_checkpoint([counters, *state, *self._best_weights])
        self._saved_at = time.monotonic()

    def _restore(self, checkpoint: Sequence[np.ndarray]) -> None:
        learner, (counters, *values) = self.learner, checkpoint
        self._progress = TypeAdapter(Progress).validate_json(counters.item())
        if self._progress.loss_scale:
            learner.loss_scale.assign(self._progress.loss_scale)
        else:  # Format 1 began with some logits, and on a GPU kept its loss scale in the middle.
            values = values[1:]
        state, self._best_weights = values[: -len(learner.weights)], values[-len(learner.weights) :]
        assign(learner.model_state, state[: len(learner.model_state)])
        assign(learner.own_state, state[-len(learner.own_state) :])
        remark(f"Resuming at step {self._progress.step} of {self.plan.steps}.")


def _total(arrays: Sequence[np.ndarray]) -> float:
    return sum(float(array.sum()) for array in arrays)


def _logs(record: Record) -> dict[str, float]:
    """An epoch's figures as Keras callbacks expect them."""
    return {name: one for name, one in record.items() if name not in ("epoch", "phase", "seconds")}
