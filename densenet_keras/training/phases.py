"""A recipe from start to end: the head on features, then epochs, then calibration."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import keras
import numpy as np

from densenet_keras.data import Dataset
from densenet_keras.evaluation.calibration import fit_thresholds
from densenet_keras.models import head_of, spec_of, update_spec
from densenet_keras.models.anatomy import activate, all_layers, preprocessing_of
from densenet_keras.models.rebuilding import layers_up_to, rest_after
from densenet_keras.progress import remark
from densenet_keras.training.augmentation import Augmentation
from densenet_keras.training.batches import Batches, pixel_inputs
from densenet_keras.training.devices import Devices
from densenet_keras.training.features import Extractor, MapCache
from densenet_keras.training.head import fit_head
from densenet_keras.training.loop import Loop, Progress
from densenet_keras.training.objective import Objective
from densenet_keras.training.options import PRECISIONS, Options
from densenet_keras.training.preparation import configured, prefix_end
from densenet_keras.training.recipes import Recipe
from densenet_keras.training.run_folder import RunFolder
from densenet_keras.training.step import Learner, assign
from densenet_keras.training.validation import Validation, describe

# More images than this teach a linear head little, and their features would fill memory.
_MOST_IMAGES_FOR_HEAD = 50_000


@dataclass
class Phases:
    model: keras.Model
    data: Dataset
    recipe: Recipe
    options: Options
    devices: Devices
    folder: RunFolder
    callbacks: Sequence[keras.callbacks.Callback]
    memory_efficient: bool

    def __post_init__(self) -> None:
        self._head, self._labels = head_of(self.model), spec_of(self.model).labels
        self._truth = self.data.train.labels_by(self._labels.names)
        self._validation = Validation(
            self._labels, self.data.validation.labels_by(self._labels.names)
        )
        balance = not self.recipe.is_published
        self._objective = Objective(
            self._truth, self._head.units, self.recipe.label_smoothing, balance
        )
        self._cut = prefix_end(self.model) if self.recipe.name == "fast" else None

    def run(self, head_is_trained: bool) -> Progress:
        checkpoint = self.devices.from_chief(self.folder.load_checkpoint())
        cache = self._make_cache()
        progress = Progress()
        if self.recipe.starts_from_features and (cache or not checkpoint):
            keep_head = head_is_trained and self.recipe.epochs > 0
            self._start_from_features(progress, cache, fit=not (checkpoint or keep_head))
        if self.recipe.epochs:
            progress = self._train(progress, cache, checkpoint)
        self._calibrate(progress)
        return progress

    def _make_cache(self) -> MapCache | None:
        if self._cut is None or self._cut not in self.model.layers:
            return None
        if set(self.recipe.augment) - {"shift"}:
            remark(
                "These augmentations change the pixels, so the frozen blocks run in every epoch."
            )
            return None
        image = spec_of(self.model).image
        prefix = keras.Model(self.model.inputs[0], self._cut.output)
        shape = self._cut.output.shape[1:]
        if None in shape:
            shape = prefix(np.zeros((1, image.height, image.width, prefix.input.shape[-1]))).shape[
                1:
            ]
        images = len(self.data.train) + len(self._validation)
        cache = MapCache.if_room(tuple(shape), images, self.folder.path)
        if not self.devices.all_agree(cache is not None):
            remark(
                "There is no room on disk to cache the frozen blocks, so they run in every epoch."
            )
            return None
        return cache

    def _start_from_features(self, progress: Progress, cache: MapCache | None, fit: bool) -> None:
        """Epoch 0: the network as it came, under a head fitted to its features."""
        started, head, train = time.monotonic(), self._head, self.data.train
        outputs = {"features": head.input} | (
            {"maps": self._cut.output} if cache and self._cut else {}
        )
        extractor = Extractor(keras.Model(self.model.inputs[0], outputs), self.devices, cache)
        sample = _stratified_sample(self._truth, _MOST_IMAGES_FOR_HEAD)
        if cache or fit:
            features = extractor.features(train, sample, "Extracting features")
        if fit:
            kernel, bias = fit_head(features, self._truth[sample], head.units, self._objective)
            assign(head.weights, self.devices.from_chief([kernel, bias])[: len(head.weights)])
        rows = np.arange(len(self._validation))
        features = extractor.features(self.data.validation, rows, "Validating")
        logits = features @ head.kernel.numpy() + (head.bias.numpy() if head.use_bias else 0)
        seconds = round(time.monotonic() - started, 1)
        progress.history.append(
            {"epoch": 0, **self._validation.figures(logits), "seconds": seconds}
        )
        progress.best_logits = logits
        remark(f"{'Head alone' if fit else 'Before training'}: {describe(progress.history[0])}")

    def _train(self, progress: Progress, cache: MapCache | None, checkpoint: list) -> Progress:
        model, recipe, train = self.model, self.recipe, self.data.train
        if cache:
            body = rest_after(model, self._cut)
            inputs = cache.inputs(len(train), shift="shift" in recipe.augment)
        else:
            body = keras.Model(model.inputs[0], self._head.input)
            image = spec_of(model).image
            fill = preprocessing_of(model).mean.clip(0, 255)
            augmentation = Augmentation(recipe.augment, (image.height, image.width), fill)
            inputs = pixel_inputs(train, self.data.validation, recipe, augmentation)

        frozen = layers_up_to(model, self._cut) if self._cut else []
        if recipe.freezes_norms:
            frozen += [
                n for n in all_layers(model) if isinstance(n, keras.layers.BatchNormalization)
            ]
        precision = self.options.precision or ("float16" if self.devices.on_gpu else "float32")
        with configured(
            model,
            frozen=frozen,
            policy=PRECISIONS[precision],
            dropout=recipe.dropout,
            memory_efficient=self.memory_efficient,
        ):
            scale_loss = precision == "float16"
            learner = Learner(body, self._head, self._objective, recipe, self.devices, scale_loss)
            batches = Batches(inputs, self._truth, recipe, self.devices, self.options.seed or 0)
            with _listening(self.callbacks, model, learner, recipe, batches) as callbacks:
                loop = Loop(
                    learner,
                    batches,
                    self._validation,
                    recipe,
                    self.devices,
                    self.folder,
                    callbacks,
                    self.options.patience,
                    progress,
                )
                return loop.run(checkpoint)

    def _calibrate(self, progress: Progress) -> None:
        """Put the temperature into the head's weights, where every user of the model gets it."""
        if not len(self._validation):
            return
        temperature = progress.best["temperature"]
        assign(self._head.weights, [weight.numpy() / temperature for weight in self._head.weights])
        if self._labels.multi_label:
            probabilities = np.asarray(activate(progress.best_logits / temperature, self._labels))
            thresholds = fit_thresholds(probabilities, self._validation.truth)
            update_spec(self.model, labels=replace(self._labels, thresholds=thresholds))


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
        yield keras.callbacks.CallbackList(
            list(callbacks),
            model=model,
            epochs=recipe.epochs,
            steps=batches.steps_per_epoch,
            verbose=0,
        )
    finally:
        vars(model)["optimizer"] = own_optimizer


def _stratified_sample(truth: np.ndarray, most: int) -> np.ndarray:
    """Evenly spaced rows of the data sorted by label, in their original order."""
    by_label = np.lexsort(np.atleast_2d(truth.T))
    return np.sort(
        by_label[np.linspace(0, len(truth) - 1, min(most, len(truth))).round().astype(int)]
    )
