"""A plan from start to end: a head on frozen features, the epochs, and a final head."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import keras
import numpy as np

from densenet_keras.images import read_pixels
from densenet_keras.models import Classifier
from densenet_keras.models.anatomy import all_layers, as_input, preprocessing_of
from densenet_keras.models.dense_layers import DenseBlock, Transition
from densenet_keras.progress import progress_bar, remark
from densenet_keras.runs.folder import RunFolder
from densenet_keras.runs.options import Options, Plan
from densenet_keras.task import Task
from densenet_keras.training.augmentation import FROM_ORIGINAL, Augmentation
from densenet_keras.training.devices import Devices
from densenet_keras.training.frozen import FrozenPass, run_frozen
from densenet_keras.training.hooks import Hooks, callback_list
from densenet_keras.training.inputs import Batches, Images, Inputs, Load, Targets
from densenet_keras.training.logistic import LOOSE, TIGHT, Logistic
from densenet_keras.training.loop import Epochs, Loop
from densenet_keras.training.losses import cross_entropy
from densenet_keras.training.step import Learner
from densenet_keras.training.teaching import first_projection
from densenet_keras.training.validation import Record, Validation, describe

# The most images that a head is solved on, unless that leaves fewer than ten a class.
MOST_FOR_HEAD, _MOST_FOR_FIRST_HEAD, _LEAST_A_CLASS = 50_000, 400, 10
# The most unlabelled photos that join them, which keeps memory flat in the size of a pool.
_MOST_PHOTOS_FOR_HEAD, _MOST_FOR_PROJECTION = 8000, 2000
_NO_FOLDER = RunFolder(None)


@dataclass(frozen=True)
class Stage:
    """The network at one point of a training."""

    record: Record
    weights: list[np.ndarray]
    # For each head: what it is given for some rows, and its logits of the validation images.
    features: Sequence[Load]
    logits: list[np.ndarray]


@dataclass(frozen=True)
class Fit:
    history: list[Record]
    kept: Stage


class Trainer:
    """Trains its own copy of a classifier, any number of times, each from the same weights."""

    def __init__(
        self,
        classifier: Classifier,
        images: Images,
        truth: np.ndarray,
        plan: Plan,
        options: Options,
        devices: Devices,
        folder: RunFolder,
        hooks: Hooks,
    ) -> None:
        """`truth` is that of the training images, which are the first rows of `images`."""
        self.task, self._truth = Task.of(classifier.spec.labels), truth
        self._options, self._devices, self._compiled = options, devices, hooks.compiled
        self._augmentations = hooks.augmentations
        self._head_is_trained = classifier.spec.weights == "trained"
        self._learners: dict[bool, Learner] = {}
        with devices.strategy.scope():
            self.classifier = classifier = classifier.copy().store(classifier.spec)
        network = classifier.network
        if devices.is_cluster:
            network.set_weights(devices.from_chief(network.get_weights()))
        if plan.solves_head and plan.epochs and not self._head_is_trained:
            _equalise_last_norm(classifier)
        self._first_weights = network.get_weights()

        stages, count = classifier.stages, plan.trained_blocks
        last_frozen = stages[-count - 1] if count and len(stages) > count else None
        cut = last_frozen and classifier.cut_at(last_frozen)
        if cut and (plan.augment or hooks.augmentations):
            remark("Augmentation changes the pixels, so the frozen blocks run in every epoch.")
            cut = None
        self.frozen: FrozenPass | None = None
        if plan.solves_head:
            prefix, precision = cut[0] if cut else None, plan.inference_precision
            self.frozen = run_frozen(classifier, prefix, images, devices, precision, folder.path)
        if cut and self.frozen and self.frozen.maps:
            # Shifted windows of the maps were tried as augmentation, and cost accuracy.
            self._body, self._inputs = cut[1], Inputs(self.frozen.maps)
        else:
            self._body, self._inputs = classifier.body, _pixel_inputs(classifier, images, plan)
            for layer in classifier.layers_up_to(last_frozen) if last_frozen else ():
                layer.trainable = False
        _configure(classifier, plan, options.memory_efficient)
        channels = self._body.inputs[0].shape[-1]
        self._run_body = devices.mapper(lambda x: self._body(as_input(x, channels), training=False))

    def fit(
        self,
        targets: Targets,
        validation: Validation,
        plan: Plan,
        folder: RunFolder = _NO_FOLDER,
        callbacks: Sequence[keras.callbacks.Callback] = (),
    ) -> Fit:
        """Go through the plan's stages. Each replaces the last, unless it validates worse."""
        network, frozen = self.classifier.network, self.frozen
        network.set_weights(self._first_weights)
        history: list[Record] = []
        kept: Stage | None = None
        most = min(MOST_FOR_HEAD, len(self._truth) + _MOST_PHOTOS_FOR_HEAD)

        def note(phase: str, epoch: int, features: Sequence[Load], started: float) -> Stage:
            logits = self.logits([load(validation.rows) for load in features])
            record = {"epoch": epoch, "phase": phase, **validation.figures(logits[-1])}
            history.append(record | {"seconds": round(time.monotonic() - started, 1)})
            remark(f"{phase.capitalize()}: {describe(history[-1])}")
            return better(Stage(history[-1], network.get_weights(), features, logits))

        def better(stage: Stage) -> Stage:
            worse = kept and validation.shows_worse(stage.logits[-1], kept.logits[-1])
            return kept if kept and worse else stage

        if frozen:
            if self._head_is_trained and len(validation):
                kept = note("start", 0, frozen.features, time.monotonic())
            started = time.monotonic()
            self._solve_heads(TIGHT, targets, frozen.features, most)
            kept = note("head", 0, frozen.features, started)
            network.set_weights(kept.weights)
            if plan.epochs and kept.record["phase"] == "head":
                self._solve_heads(LOOSE, targets, frozen.features, _MOST_FOR_FIRST_HEAD)
        if plan.epochs:
            epochs = self._run_epochs(targets, validation, plan, folder, callbacks)
            history += epochs.history
            started, weights = time.monotonic(), network.get_weights()
            features = self._trained_features(validation.rows, epochs.validation_features)
            logits = self.logits([load(validation.rows) for load in features])
            stepped = Stage(epochs.best, weights, features, logits)
            kept = better(stepped)
            # A few epochs of small steps leave the head points short of the exact solution.
            if plan.solves_head and not self._compiled:
                self._solve_heads(TIGHT, targets, features, most)
                kept = note("final head", epochs.best["epoch"], features, started)
        assert kept is not None
        if kept.record["epoch"] == 0 and plan.epochs:
            remark("The epochs made the validation loss worse, so their weights are not kept.")
        elif kept.record["phase"] == "start":
            remark("A new head made the validation loss worse, so the old one is kept.")
        return Fit(history, kept)

    def logits(self, features: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Of each head, as it stands."""
        weights = map(self.classifier.head_weights, self.classifier.heads)
        return [x @ kernel + bias for x, (kernel, bias) in zip(features, weights, strict=True)]

    def _features(self, rows: np.ndarray) -> list[np.ndarray]:
        """What each head is given for some images, by the network as it stands."""
        parts = [
            [np.empty((0, head.kernel.shape[0]), np.float32) for head in self.classifier.heads]
        ]
        with progress_bar("Computing features", len(rows)) as advance:
            for outputs in self._run_body(self._inputs.load, rows):
                parts.append([x.astype(np.float32, copy=False) for x in outputs])
                advance(len(outputs[0]))
        return [np.concatenate(batches) for batches in zip(*parts, strict=True)]

    def _trained_features(self, rows: np.ndarray, known: list[np.ndarray] | None) -> list[Load]:
        """Loaders that run the body at most once on each image. It must not change meanwhile."""
        found = dict(zip(rows, zip(*known, strict=True), strict=True)) if known else {}

        def load(number: int, rows: np.ndarray) -> np.ndarray:
            new = np.array([row for row in rows if row not in found], int)
            features = self._features(new)
            found.update(zip(new, zip(*features, strict=True), strict=True))
            return np.stack([found[row][number] for row in rows]) if len(rows) else features[number]

        return [partial(load, number) for number in range(len(self.classifier.heads))]

    def _solve_heads(
        self, regression: Logistic, targets: Targets, features: Sequence[Load], most: int
    ) -> None:
        some = targets.sample(max(most, _LEAST_A_CLASS * len(self.task.labels.names)))
        for head, load in zip(self.classifier.heads, features, strict=True):
            solved = regression.fit(
                self.task, load(some.rows), some.truth, some.weights, head.use_bias
            )
            self.classifier.set_head_weights(head, *self._devices.from_chief(solved))

    def _run_epochs(
        self,
        targets: Targets,
        validation: Validation,
        plan: Plan,
        folder: RunFolder,
        callbacks: Sequence[keras.callbacks.Callback],
    ) -> Epochs:
        def validate() -> tuple[Record, list[np.ndarray]]:
            features = self._features(validation.rows)
            logits, marks = self.logits(features)[-1], self.task.marks(validation.truth)
            if not np.isfinite(logits).all():
                return {"val_loss": np.nan}, features
            metrics = self._compiled.metrics(logits, marks, "val_") if self._compiled else {}
            return metrics | validation.figures(logits), features

        devices, learner = self._devices, self._learner_for(targets, plan)
        batches = Batches(self._inputs, targets, self.task, plan, devices, self._options.seed or 0)
        hooks = callback_list(
            callbacks,
            self.classifier.network,
            learner.optimizer,
            plan.epochs,
            batches.steps_per_epoch,
        )
        patience = self._options.patience if len(validation) else None
        return Loop(
            learner, batches, validate, plan, devices, folder, hooks, self._compiled, patience
        ).run()

    def _learner_for(self, targets: Targets, plan: Plan) -> Learner:
        teacher = targets.teacher_features
        if bool(teacher) not in self._learners:
            with self._devices.strategy.scope():
                self._learners[bool(teacher)] = self._new_learner(targets, plan)
        learner = self._learners[bool(teacher)]
        learner.reset()
        if teacher and self.frozen and learner.projection:
            rows = targets.sample(_MOST_FOR_PROJECTION).rows
            weights = first_projection(self.frozen.features[-1](rows), teacher(rows))
            learner.projection.set_weights(self._devices.from_chief(weights))
        return learner

    def _new_learner(self, targets: Targets, plan: Plan) -> Learner:
        classifier, compiled, projection = self.classifier, self._compiled, None
        if targets.teacher_features:
            width = targets.teacher_features(targets.rows[:1]).shape[1]
            projection = keras.layers.Dense(width, dtype="float32")
            projection.build((None, classifier.head.kernel.shape[0]))
        augmentations = [type(one).from_config(one.get_config()) for one in self._augmentations]
        image = classifier.spec.image
        for layer in augmentations:
            layer(keras.Input((image.height, image.width, 3)))
        loss = cross_entropy(self.task, self._truth, plan.label_smoothing)
        optimizer = compiled and compiled.new_optimizer()
        if optimizer and self._options.learning_rate:
            optimizer.learning_rate = self._options.learning_rate
        loss = compiled.loss if compiled else loss
        return Learner(
            classifier, self._body, loss, plan, self._devices, optimizer, augmentations, projection
        )


def _pixel_inputs(classifier: Classifier, images: Images, plan: Plan) -> Inputs:
    if not plan.augment:
        return Inputs(images.pixels)
    image, fill = classifier.spec.image, preprocessing_of(classifier.network).mean.clip(0, 255)
    augmentation = Augmentation(plan.augment, (image.height, image.width), fill)

    def augment(row: int, random: np.random.Generator) -> np.ndarray:
        if any(name in FROM_ORIGINAL for name in plan.augment):
            return augmentation(read_pixels(images.source(row), white=image.white), random)
        return augmentation(images.pixels(np.array([row]))[0], random)

    return Inputs(images.pixels, augment)


def _configure(classifier: Classifier, plan: Plan, memory_efficient: bool) -> None:
    """Give training's copy the plan's precision and dropout."""
    for layer in all_layers(classifier.network):
        # A Lambda is shared with the user's model, and heads stay in float32.
        is_exempt = isinstance(layer, keras.layers.Lambda) or layer in classifier.heads
        if plan.precision != "float32" and not is_exempt:
            layer.dtype_policy = f"mixed_{plan.precision}"
        if isinstance(layer, DenseBlock | Transition):
            layer.dropout = layer.dropout or plan.dropout or 0.0
        if isinstance(layer, DenseBlock) and memory_efficient:
            layer.memory_efficient = True


def _equalise_last_norm(classifier: Classifier) -> None:
    """Bring the last block's channels to one size, before a new head is fitted to them.

    Half of DenseNet-121's have a scale near 0.005 beside the others' 2. They carry two points of
    accuracy, which a head cannot pick up by small steps, and one such step swamps their scales.
    """
    layers = [one for one in all_layers(classifier.body) if one.weights]
    block = classifier.stages[-1] if classifier.stages else None
    if not isinstance(block, DenseBlock) or not block.norms[-1].trainable:
        return
    below = {id(weight) for layer in classifier.layers_up_to(block) for weight in layer.weights}
    # A layer of the user's between the block and the head would get other inputs than it knows.
    if all(id(weight) in below for layer in layers for weight in layer.weights):
        gamma, beta = block.norms[-1].gamma, block.norms[-1].beta
        size = np.maximum(np.maximum(np.abs(gamma.numpy()), beta.numpy()), 1e-4)
        for weight in (gamma, beta):
            weight.assign(weight.numpy() / size)
