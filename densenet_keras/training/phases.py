"""A recipe from start to end: a first head, the epochs, a final head, and calibration."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import keras
import numpy as np

from densenet_keras.data import Dataset
from densenet_keras.evaluation.calibration import fit_thresholds
from densenet_keras.models import spec_of, update_spec
from densenet_keras.models.anatomy import (
    activate,
    as_input,
    body_of,
    heads_of,
    logits_from,
    preprocessing_of,
)
from densenet_keras.models.rebuilding import layers_up_to, rest_after
from densenet_keras.progress import progress_bar, remark
from densenet_keras.training.augmentation import Augmentation
from densenet_keras.training.batches import Batches, Inputs, Load, pixel_inputs
from densenet_keras.training.devices import Devices
from densenet_keras.training.head import FINAL, STARTING, HeadFit, equalise_features
from densenet_keras.training.loop import Loop, Progress
from densenet_keras.training.map_cache import cached_inputs
from densenet_keras.training.objective import Objective
from densenet_keras.training.options import PRECISIONS, Options
from densenet_keras.training.preparation import configured, prefix_end
from densenet_keras.training.recipes import Recipe
from densenet_keras.training.run_folder import RunFolder
from densenet_keras.training.step import Learner, assign, values_of
from densenet_keras.training.validation import Validation, describe


@dataclass
class Phases:
    model: keras.Model
    data: Dataset
    recipe: Recipe
    options: Options
    devices: Devices
    folder: RunFolder
    callbacks: Sequence[keras.callbacks.Callback]

    def __post_init__(self) -> None:
        self._heads, self._labels = heads_of(self.model), spec_of(self.model).labels
        self._head_weights = [weight for head in self._heads for weight in head.weights]
        names, recipe = self._labels.names, self.recipe
        self._truth = self.data.train.labels_by(names)
        self._validation = Validation(self._labels, self.data.validation.labels_by(names))
        self._objective = Objective(
            self._truth, len(names), recipe.label_smoothing, balance=not recipe.is_published
        )

    def run(self, head_is_trained: bool) -> Progress:
        model, recipe, progress = (
            self.model,
            self.recipe,
            Progress(keeps_last=self.recipe.is_published),
        )
        checkpoint = self.devices.from_chief(self.folder.load_checkpoint())
        cut = prefix_end(model) if recipe.name == "fast" else None
        self._body, self._inputs = self._body_and_inputs(cut)
        channels = self._body.inputs[0].shape[-1]
        self._map_body = self.devices.mapper(
            lambda x: keras.tree.flatten(self._body(as_input(x, channels), training=False))
        )

        precision = "float16" if self.devices.on_gpu and recipe.epochs else "float32"
        with configured(
            model,
            frozen=layers_up_to(model, cut) if cut else [],
            policy=PRECISIONS[self.options.precision or precision],
            dropout=recipe.dropout,
            memory_efficient=bool(self.options.memory_efficient),
        ):
            if recipe.epochs:
                if recipe.fits_head and not checkpoint:
                    self._start(progress, head_is_trained)
                progress = self._train(progress, checkpoint)
            if recipe.fits_head:
                self._finish(progress)
        self._calibrate(progress)
        return progress

    def _body_and_inputs(self, cut: keras.Layer | None) -> tuple[keras.Model, Inputs]:
        """The part of the network that runs in each epoch, and what it is fed."""
        model, augment = self.model, self.recipe.augment
        if cut and augment:
            remark("Augmentation changes the pixels, so the frozen blocks run in every epoch.")
        elif cut and (rest := rest_after(model, cut)):
            prefix = keras.Model(model.inputs[0], cut.output)
            if inputs := cached_inputs(prefix, self.data, self.devices, self.folder.path):
                return rest, inputs
        image, fill = spec_of(model).image, preprocessing_of(model).mean.clip(0, 255)
        augmentation = Augmentation(augment, (image.height, image.width), fill)
        inputs = pixel_inputs(self.data.train, self.data.validation, self.recipe, augmentation)
        return body_of(model), inputs

    def _features(self, load: Load, rows: np.ndarray) -> list[np.ndarray]:
        """What each head is given for some images."""
        batches = self._map_body(lambda indices: load(rows[indices]), len(rows))
        return [np.concatenate(parts) for parts in zip(*batches, strict=True)]

    def _logits_at_exits(self) -> list[np.ndarray]:
        features = self._features(self._inputs.validation, np.arange(len(self._validation)))
        return list(map(np.asarray, map(logits_from, self._heads, features)))

    def _validation_logits(self) -> np.ndarray:
        return self._logits_at_exits()[-1] if len(self._validation) else np.empty(0)

    def _fit_heads(self, how: HeadFit) -> None:
        rows = how.sample(self._truth, len(self._labels.names))
        with progress_bar("Fitting the head", len(rows)) as advance:

            def load(indices: np.ndarray) -> np.ndarray:
                advance(len(indices))
                return self._inputs.train(indices)

            for head, features in zip(self._heads, self._features(load, rows), strict=True):
                features = features.astype(np.float32, copy=False)
                fitted = how.fit(features, self._truth[rows], head, self._objective)
                assign(head.weights, self.devices.from_chief(fitted))

    def _note(self, progress: Progress, epoch: int, title: str, started: float) -> bool:
        """Validate the model as it stands. True if it is the best so far."""
        logits = self._validation_logits()
        seconds = round(time.monotonic() - started, 1)
        record = {
            "epoch": epoch,
            "phase": title,
            **self._validation.figures(logits),
            "seconds": seconds,
        }
        remark(f"{title.capitalize()}: {describe(record)}")
        return progress.add(record, logits)

    def _start(self, progress: Progress, head_is_trained: bool) -> None:
        """Epoch 0. A random head would send large, meaningless gradients into good features."""
        started = time.monotonic()
        if not head_is_trained:
            equalise_features(self.model)
            self._fit_heads(STARTING)
        self._note(progress, 0, "start", started)

    def _finish(self, progress: Progress) -> None:
        """Solve for the head exactly. A few epochs of small steps leave it points short of that."""
        started, stepped = time.monotonic(), values_of(self._head_weights)
        self._fit_heads(FINAL)
        epoch = progress.best["epoch"] if progress.history else 0
        if not self._note(progress, epoch, "final head", started):
            assign(self._head_weights, stepped)

    def _train(self, progress: Progress, checkpoint: Sequence[np.ndarray]) -> Progress:
        recipe = self.recipe
        learner = Learner(self.model, self._body, self._objective, recipe, self.devices)
        batches = Batches(self._inputs, self._truth, recipe, self.devices, self.options.seed or 0)
        with _listening(self.callbacks, self.model, learner, recipe, batches) as callbacks:
            loop = Loop(
                learner=learner,
                batches=batches,
                validation=self._validation,
                validation_logits=self._validation_logits,
                recipe=recipe,
                devices=self.devices,
                folder=self.folder,
                callbacks=callbacks,
                patience=self.options.patience,
                progress=progress,
            )
            return loop.run(checkpoint)

    def _calibrate(self, progress: Progress) -> None:
        """Put the temperature into the head's weights, where every user of the model gets it."""
        if not len(self._validation):
            return
        temperature = progress.best["temperature"]
        temperatures = [temperature] if len(self._heads) == 1 else self._temperatures_at_exits()
        for head, divisor in zip(self._heads, temperatures, strict=True):
            assign(head.weights, [value / divisor for value in values_of(head.weights)])
        if self._labels.multi_label:
            probabilities = np.asarray(activate(progress.best_logits / temperature, self._labels))
            thresholds = fit_thresholds(probabilities, self._validation.truth)
            update_spec(self.model, labels=replace(self._labels, thresholds=thresholds))

    def _temperatures_at_exits(self) -> list[float]:
        figures = [self._validation.figures(logits) for logits in self._logits_at_exits()]
        for number, record in enumerate(figures, 1):
            remark(f"Exit {number}: {describe(record)}")
        return [record["temperature"] for record in figures]


@contextmanager
def _listening(
    callbacks: Sequence[keras.callbacks.Callback],
    model: keras.Model,
    learner: Learner,
    recipe: Recipe,
    batches: Batches,
) -> Iterator[keras.callbacks.CallbackList]:
    """Keras callbacks, which see the model with our optimiser as they would during `fit`."""
    own_optimizer = getattr(model, "optimizer", None)
    # Set past Keras's tracking, or the optimiser's state would be saved with the model.
    vars(model)["optimizer"] = learner.optimizer
    try:
        sizes = {"epochs": recipe.epochs, "steps": batches.steps_per_epoch}
        yield keras.callbacks.CallbackList(list(callbacks), model=model, verbose=0, **sizes)
    finally:
        vars(model)["optimizer"] = own_optimizer
