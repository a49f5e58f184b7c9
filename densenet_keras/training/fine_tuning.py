"""`fine_tune`: from a model and some data to a trained model and its run folder."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from densenet_keras.data import Dataset, load_dataset
from densenet_keras.data.split_file import marks_of
from densenet_keras.errors import InputError, TrainingError
from densenet_keras.evaluation import Evaluation
from densenet_keras.evaluation.scoring import score, split_to_score
from densenet_keras.inference import open_predictor
from densenet_keras.models import spec_of, update_spec
from densenet_keras.models.anatomy import activate
from densenet_keras.models.loading import ModelSource
from densenet_keras.models.rebuilding import clone
from densenet_keras.report import write_report
from densenet_keras.training.devices import Devices, get_strategy
from densenet_keras.training.loop import Progress
from densenet_keras.training.options import Options
from densenet_keras.training.phases import Phases
from densenet_keras.training.planning import plan_training
from densenet_keras.training.preparation import model_for
from densenet_keras.training.run_folder import RunFolder
from densenet_keras.training.settings import require_same_run, settings_of
from densenet_keras.training.tensorboard_log import TensorBoardLog

DEFAULT_MODEL = "densenet121"


@dataclass(frozen=True, repr=False)
class Run:
    """A finished training. `evaluation` is of the test images, or else the validation images."""

    model: keras.Model
    history: list[dict[str, Any]]
    best_epoch: int
    evaluation: Evaluation
    settings: dict[str, Any]
    folder: Path | None

    def __repr__(self) -> str:
        return f"<Run: {self.evaluation.headline()}>"


def fine_tune(
    model: ModelSource | None,
    data: Dataset | Any,
    *,
    out: str | PathLike[str] | None = None,
    recipe: str | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    image_size: int | None = None,
    augment: str | Sequence[str] | None = None,
    seed: int | None = None,
    patience: int | None = None,
    accumulate: int | None = None,
    precision: str | None = None,
    memory_efficient: bool = False,
    resume: bool = False,
    tensorboard: bool = False,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    strategy: tf.distribute.Strategy | None = None,
) -> Run:
    """Train a model on some data, and keep its best epoch.

    >>> data = load_dataset("photos/")
    >>> model = DenseNet121(weights="imagenet", classes=data.class_names)
    >>> fine_tune(model, data, out="runs/photos")

    Args:
        model: A Keras model, which is trained in place; or a name, run folder or `.keras` file.
            None means DenseNet-121, or when resuming, the run's own model.
        data: A data set, or anything that `load_dataset` takes. It gains a validation split if
            it has none, and loses its unusable images.
        out: The run folder to write. A finished run is never overwritten.
        recipe: "head", "fast", "full", "scratch" or "paper". The default is "scratch" for random
            weights, and otherwise "fast" on a CPU and "full" on a GPU.
        epochs: Passes over the data.
        batch_size: Images in a batch, over all devices together.
        learning_rate: The peak rate. By default it follows the batch size.
        image_size: The side of the network's input, for a model given by name or path.
        augment: Names such as "flip,colour", or "none". They replace the recipe's own.
        seed: Decides the split, the data order and any new weights; 0 by default.
        patience: Stop after this many epochs with no better validation loss.
        accumulate: Batches whose gradients are averaged into one update.
        precision: "float32", "float16" or "bfloat16". The default is float16 on a GPU.
        memory_efficient: Use less memory, at some cost in time.
        resume: Go on with the interrupted run in `out`, if there is one.
        tensorboard: Write TensorBoard logs into `out`.
        callbacks: Keras callbacks.
        strategy: A `tf.distribute` strategy, in place of `get_strategy()`.
    """
    started = time.monotonic()
    options = Options(
        recipe,
        epochs,
        batch_size,
        learning_rate,
        image_size,
        augment,
        seed,
        patience,
        accumulate,
        precision,
        memory_efficient,
        tensorboard,
    )
    if out is None and (resume or tensorboard):
        raise InputError("resume and tensorboard need a run folder. Pass out='runs/NAME'.")
    if tensorboard and not find_spec("tensorboard"):
        raise InputError("TensorBoard is not installed. Install the `tensorboard` extra.")
    devices = Devices(strategy or get_strategy())
    folder = RunFolder(Path(out) if out is not None and devices.is_chief else None)

    with folder.claimed(resume), _failures_explained():
        stored = json.dumps(folder.settings_to_resume() if resume else None)
        earlier = json.loads(devices.from_chief([np.array(stored)])[0].item())
        if earlier:
            options = options.continuing(earlier)
        if not isinstance(data, Dataset):
            data = load_dataset(data, **(earlier or {}).get("data_options", {}))
        data.require_trainable()
        if options.tensorboard and folder.path:
            callbacks = [*callbacks, TensorBoardLog(folder.path / "tensorboard")]
        source = model if model is not None else earlier["model"] if earlier else DEFAULT_MODEL
        keras.utils.set_random_seed(options.seed or 0)
        network, head_is_trained = model_for(source, data, options.image_size)
        plan = plan_training(network, source, data, options, devices, folder.path)
        settings = settings_of(network, source, data, options, plan)
        if earlier:
            require_same_run(earlier, settings)
        folder.start(settings, data)

        with _on_every_replica(network, devices) as replicated:
            phases = Phases(replicated, data, plan, options, devices, folder, callbacks)
            progress = phases.run(head_is_trained)
        update_spec(network, weights="trained", held_out=marks_of(data.validation.examples))

        result = _final_evaluation(network, data, progress)
        best_epoch = progress.best["epoch"]
        seconds = round(time.monotonic() - started, 1)
        folder.write_json("history.json", progress.history)
        folder.write_json(
            "metrics.json", {**result.to_dict(), "best_epoch": best_epoch, "seconds": seconds}
        )
        if folder.path:
            with folder.writing("report.html") as file:
                write_report(
                    result,
                    file,
                    network,
                    problems=data.problems,
                    history=progress.history,
                    best=progress.best,
                    settings=settings,
                )
        folder.finish(network)
    return Run(network, progress.history, best_epoch, result, settings, folder.path)


def retrain(model: keras.Model, data: Dataset) -> None:
    """Adapt a trained model to its own data on one device, and leave the test images unscored."""
    devices, options = Devices(tf.distribute.get_strategy()), Options(recipe="fast")
    with _failures_explained():
        plan = plan_training(model, model, data, options, devices, None)
        Phases(model, data, plan, options, devices, RunFolder(None), ()).run(head_is_trained=True)


@contextmanager
def _on_every_replica(model: keras.Model, devices: Devices) -> Iterator[keras.Model]:
    """A mirrored copy whose training ends up in `model`, which may be built outside any scope."""
    if not devices.is_distributed:
        yield model
        return
    with devices.strategy.scope():
        mirrored = clone(model)
    mirrored.set_weights(devices.from_chief(model.get_weights()))
    yield mirrored
    model.set_weights(mirrored.get_weights())
    update_spec(model, labels=spec_of(mirrored).labels)


def _final_evaluation(model: keras.Model, data: Dataset, progress: Progress) -> Evaluation:
    name, split = split_to_score(data)
    spec = spec_of(model)
    if name == "validation":
        probabilities = activate(progress.best_logits / progress.best["temperature"], spec.labels)
        truth = split.labels_by(spec.labels.names)
        return Evaluation(
            spec.labels, truth, np.asarray(probabilities), name, split.names, 0, split.source
        )
    rows = range(len(split))
    # Kept pixels can be fed again as they are, unless that would crop them twice.
    sources = map(split.source, rows) if spec.image.crop else (split.pixels([i])[0] for i in rows)
    return score(open_predictor(model), split, name, sources)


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
