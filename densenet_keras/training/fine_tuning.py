"""`fine_tune`: from a model and some data to a trained model and its run folder."""

import json
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from densenet_keras import __version__
from densenet_keras.data import Dataset, Seen, Split, Splits
from densenet_keras.errors import InputError, TrainingError
from densenet_keras.evaluation.scoring import count_unusable
from densenet_keras.locations import Location, locate
from densenet_keras.models import Classifier, ModelSource
from densenet_keras.models.classifier import open_network
from densenet_keras.progress import remark
from densenet_keras.runs import RunRecord
from densenet_keras.runs.folder import RunFolder
from densenet_keras.runs.options import Options, Plan, parse_size
from densenet_keras.runs.record import command_for, digest, training_data
from densenet_keras.spec import SPLIT_FILE
from densenet_keras.training import recipes
from densenet_keras.training.augmentation import parse_augmentations
from densenet_keras.training.devices import Devices, get_strategy, report_unusable_gpu
from densenet_keras.training.hooks import Hooks
from densenet_keras.training.procedure import Procedure
from densenet_keras.training.results import (
    Run,
    final_evaluation,
    stand_in_for_validation,
    write_results,
)
from densenet_keras.training.starting_model import starting_model

DEFAULT_MODEL = "densenet121"

type Folder = str | PathLike[str]


def fine_tune(
    model: ModelSource | None,
    data: Dataset | Any,
    *more_data: Any,
    out: Folder | None = None,
    recipe: str | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    image_size: int | str | tuple[int, int] | None = None,
    augment: str | keras.Layer | Sequence[str | keras.Layer] | None = None,
    unlabelled: Folder | Sequence[Folder] | None = None,
    balance: bool = False,
    folds: int | None = None,
    drop_classes: bool = False,
    seed: int | None = None,
    patience: int | None = None,
    accumulate: int | None = None,
    precision: str | None = None,
    memory_efficient: bool = False,
    resume: bool = False,
    tensorboard: bool = False,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    strategy: tf.distribute.Strategy | None = None,
    **data_options: Any,
) -> Run:
    """Train a model on some data, calibrate it and score it.

    >>> fine_tune("densenet121", "photos/", out="runs/photos")
    >>> fine_tune(DenseNet121(classes=data.class_names), data)

    Args:
        model: A Keras model, which is trained in place, with its loss, optimiser and metrics if
            it is compiled. Or a name, run folder, `.keras` file or checkpoint. None means
            DenseNet-121, or when resuming, the run's own model.
        data: A data set, or anything that `load_dataset` takes.
        *more_data: More sources, which are merged by class name.
        out: The run folder to write. A finished run is never overwritten.
        recipe: "head", "light", "fast", "full", "scratch" or "paper". The default is "scratch" for
            random weights, "head" for DINOv2, and otherwise "full" on a GPU and "fast" on a CPU,
            or "light" for a DenseNet with under 800 images.
        epochs: Passes over the data.
        batch_size: Images in a batch, over all devices together.
        learning_rate: The peak rate. By default it follows the batch size.
        image_size: A side, or a height and a width, for a model given by name or path.
        augment: Names such as "flip,colour", Keras layers, or "none". They replace the recipe's.
        unlabelled: Folders of photos with no labels, on which DINOv2 teaches the model.
        balance: Score and answer as if all classes were equally common.
        folds: Also score by cross-validation, with this many folds.
        drop_classes: Go on from an earlier run although the data lacks some of its classes.
        seed: Decides the split, the data order and any new weights; 0 by default.
        patience: Stop after this many epochs with no better validation loss.
        accumulate: Batches whose gradients are averaged into one update.
        precision: "float32", "float16" or "bfloat16". The default is float16 on a GPU, bfloat16
            on a processor that has it, and otherwise float32.
        memory_efficient: Use less memory, at some cost in time.
        resume: Go on with the interrupted run in `out`, if there is one.
        tensorboard: Write TensorBoard logs into `out`.
        callbacks: Keras callbacks.
        strategy: A `tf.distribute` strategy, in place of `get_strategy()`.
        **data_options: The keywords of `load_dataset`, such as `group_column`.
    """
    started = time.monotonic()
    augment_names, augment_layers = parse_augmentations(augment)
    pools = [unlabelled] if isinstance(unlabelled, str | PathLike) else unlabelled or ()
    options = Options(
        recipe=recipe,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        image_size=parse_size(image_size),
        augment=augment_names,
        unlabelled=tuple(str(Path(pool).expanduser().absolute()) for pool in pools) or None,
        balance=balance,
        folds=folds,
        drop_classes=drop_classes,
        seed=seed,
        patience=patience,
        accumulate=accumulate,
        precision=precision,
        memory_efficient=memory_efficient,
        tensorboard=tensorboard,
    )
    if out is None and (resume or tensorboard):
        raise InputError("resume and tensorboard need a run folder. Pass out='runs/NAME'.")
    if tensorboard and not find_spec("tensorboard"):
        raise InputError("TensorBoard is not installed. Install the `tensorboard` extra.")
    devices = Devices(strategy or get_strategy())
    report_unusable_gpu()
    folder = RunFolder(Path(out) if out is not None and devices.is_chief else None)

    with folder.locked(resume), _failures_explained(), _seeded(options.seed or 0) as reseed:
        earlier = _shared(RunRecord.read(folder.path) if resume else None, devices)
        if earlier:
            options = options.continuing(earlier.options, earlier.settled_options())
            reseed(earlier.seed)
        source = _source_of(earlier.model if model is None and earlier else model)
        origin = source if isinstance(source, Location) else None
        data = training_data(earlier, origin, data, *more_data, **data_options)

        classifier = starting_model(source, data, options, earlier)
        hooks = Hooks.of(classifier, callbacks, augment_layers)
        name = (
            earlier.recipe.name
            if earlier
            else recipes.choose(options, classifier, len(data.train), devices, hooks)
        )
        splits = _prepare(data, classifier, name, options, devices, folder, bool(earlier))
        pool = None
        if options.unlabelled:
            pool = splits.unlabelled(
                options.unlabelled, cache_dir=folder.path, workers=devices.workers
            )
        spec = replace(classifier.spec, image=splits.image, seen=splits.seen.encode(), held_out="")
        classifier = replace(classifier, spec=spec)

        plan = recipes.plan_for(name, options, classifier, splits, devices, hooks)
        record = _record(classifier, splits, pool, options, plan, hooks)
        record = earlier.resumed_as(record, devices.count) if earlier else record
        folder.start(record, splits)

        procedure = Procedure(
            classifier, splits, record.recipe, options, devices, folder, pool, hooks
        )
        outcome = procedure.run()
        network, history = outcome.classifier.network, outcome.history
        folder.finish(history, network.save)

        result = replace(
            final_evaluation(outcome, splits),
            left_out=count_unusable(data, splits.problems),
            cross_validation=procedure.cross_validate(options.folds)
            if options.folds
            else stand_in_for_validation(outcome, splits),
        )
        epoch, settings = outcome.kept["epoch"], record.to_dict()
        run = Run(network, history, epoch, result, settings, folder.path, splits)
        write_results(folder, outcome, run, options, time.monotonic() - started)
    return run


def retrain(classifier: Classifier, splits: Splits) -> None:
    """Adapt a trained classifier in place to its own data, as at another size, on one device."""
    devices, options = Devices(tf.distribute.get_strategy()), Options()
    if splits.image != classifier.spec.image:
        splits = splits.prepare(classifier.spec.image)
    plan = recipes.plan_for("fast", options, classifier, splits, devices, Hooks())
    with _failures_explained(), _seeded(0):
        Procedure(classifier, splits, plan, options, devices, RunFolder(None)).run()


def _shared(record: RunRecord | None, devices: Devices) -> RunRecord | None:
    """The chief's record, on every worker."""
    stored = json.loads(devices.broadcast(json.dumps(record and record.to_dict()).encode()))
    return stored and RunRecord.from_dict(stored)


def _source_of(model: ModelSource | None) -> Classifier | Location:
    if model is None or isinstance(model, Location | str | PathLike):
        return locate(DEFAULT_MODEL if model is None else model)
    return Classifier.of(*open_network(model))


def _prepare(
    data: Dataset,
    classifier: Classifier,
    recipe: str,
    options: Options,
    devices: Devices,
    folder: RunFolder,
    resumes: bool,
) -> Splits:
    spec = classifier.spec
    image = replace(spec.image, crop=recipes.evaluation_crop(recipe, spec))
    seen, workers = Seen.of(spec, classifier.run_folder), devices.workers
    if resumes and (saved := devices.broadcast(folder.saved_split())):
        with TemporaryDirectory() as temporary:
            (file := Path(temporary, SPLIT_FILE)).write_bytes(saved)
            splits = data.restore(file, image, seen=seen, cache_dir=folder.path, workers=workers)
    else:
        splits = data.prepare(
            image,
            seed=options.seed or 0,
            seen=seen,
            hold_out=recipes.holds_out(recipe, spec),
            cache_dir=folder.path,
            workers=workers,
        )
    remark(splits.describe())
    splits.require_trainable()
    if options.folds:
        splits.folds(options.folds)  # Refuses too many, before any training.
    return splits


def _record(
    classifier: Classifier,
    splits: Splits,
    pool: Split | None,
    options: Options,
    plan: Plan,
    hooks: Hooks,
) -> RunRecord:
    network, image = classifier.network, classifier.spec.image
    # The cache comes from frozen weights, so those must be the same on resuming.
    frozen = network.weights[0].numpy().tolist() if plan.trained_blocks else None
    layers = [type(layer).__name__ for layer in hooks.augmentations]
    examples = [(e.key, e.labels) for e in splits.train.examples + splits.validation.examples]
    model = classifier.origin and classifier.origin.absolute()
    # No command can name a model in memory, or Keras layers.
    command = (
        model
        and not layers
        and command_for(
            model, splits, replace(options, recipe=None if plan.may_skip_epochs else plan.name)
        )
    )
    return RunRecord(
        version=__version__,
        model=model or network.name,
        model_digest=digest([network.count_params(), frozen, *layers]),
        data=splits.source,
        locations=splits.locations,
        data_options=splits.options,
        data_digest=digest(examples + ([e.key for e in pool.examples] if pool else [])),
        classes=classifier.spec.labels.names,
        image_size=image.height if image.height == image.width else (image.height, image.width),
        seed=options.seed or 0,
        options=options,
        command=command or None,
        recipe=plan,
    )


@contextmanager
def _seeded(seed: int) -> Iterator[Callable[[int], None]]:
    """New layers draw their seeds from these two generators. The caller's draws go on as before."""

    def reseed(seed: int) -> None:
        random.seed(seed)
        np.random.seed(seed)

    python, numpy = random.getstate(), np.random.get_state()
    reseed(seed)
    try:
        yield reseed
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


@contextmanager
def _failures_explained() -> Iterator[None]:
    try:
        yield
    except (tf.errors.ResourceExhaustedError, MemoryError) as error:
        raise TrainingError(
            "Training ran out of memory. Lower --batch-size (--accumulate makes up the difference) "
            "or --image-size, or add --memory-efficient."
        ) from error
    except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError) as error:
        raise TrainingError(
            "Lost contact with another worker. Start all workers again with --resume."
        ) from error
