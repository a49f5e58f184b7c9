"""Making a cascade of any trained model."""

from dataclasses import replace
from math import ceil
from typing import Any

import keras
import numpy as np
from keras import layers

from densenet_keras.data import Dataset, Split
from densenet_keras.data.examples import some_of
from densenet_keras.errors import InputError
from densenet_keras.evaluation.exit_plans import fit_plans
from densenet_keras.exporting.checks import true_float32
from densenet_keras.exporting.fitting_images import answers_to, seen_by, splits_for
from densenet_keras.inference import familiarity
from densenet_keras.inference.early_exit import Cascade, require_affordable
from densenet_keras.inference.graphs import Graphs, familiarity_of
from densenet_keras.models import Classifier, ModelSource, assembly, multiply_adds, open_classifier
from densenet_keras.models.anatomy import exit_name
from densenet_keras.models.costs import last_maps_size
from densenet_keras.progress import remark
from densenet_keras.runs import dataset_for
from densenet_keras.task import Task
from densenet_keras.training.fine_tuning import retrain


def adaptive(
    model: ModelSource, data: Dataset | Any | None = None, *, budget: float | None = None
) -> Cascade:
    """Let easy images leave early, with thresholds fitted on validation images.

    An MSDNet has its exits. Any other model gets a first pass at low resolution, trained here.

    >>> cascade = adaptive("runs/photos")
    >>> predict(cascade, "leaf.jpg")[0].exit

    Args:
        model: A trained Keras model, run folder or `.keras` file.
        data: The data that it was trained on. A run folder knows its own.
        budget: The mean cost of an image, as a share of the plain model's multiply-adds. By
            default, the least that keeps the accuracy within half a point.
    """
    classifier = open_classifier(model)
    spec, dataset = classifier.spec, dataset_for(classifier.origin, data)
    if differing := set(spec.labels.names) ^ set(dataset.class_names):
        raise InputError(
            f"--adaptive needs images of the model's own classes, and {some_of(sorted(differing))} "
            "is in only one of the two. Give the data that the model was trained on."
        )
    # The cascade has weights of its own, so that further training cannot outdate its thresholds.
    classifier = classifier.copy((spec.image.height, spec.image.width))
    plain_cost = multiply_adds(classifier.at_exit().network)
    if len(classifier.heads) > 1:
        splits = splits_for(classifier, dataset)
    else:
        cheap = classifier.copy(_half_size(classifier))
        require_affordable(budget, multiply_adds(cheap.network) / plain_cost)
        splits = splits_for(classifier, dataset, cheap.spec.image)
        remark("Training a copy on smaller images, as the first exit.")
        retrain(cheap, splits)
        if seen_by(classifier):
            learned = replace(spec, seen=splits.seen.encode(), held_out="")
            classifier = classifier.store(learned)
        classifier = _joined(Classifier.of(cheap.network), classifier)

    network, task = classifier.network, Task.of(spec.labels)
    costs = tuple(
        multiply_adds(keras.Model(network.inputs[0], network.outputs[:count]))
        for count in range(1, len(network.outputs) + 1)
    )
    truth = task.encode(splits.validation.labels_by(spec.labels.names))
    shares = [cost / plain_cost for cost in costs]
    plans = fit_plans(_probabilities_at_exits(classifier, splits.validation), truth, task, shares)
    cascade = Cascade(classifier, costs, plans, budget)
    remark(_outcome(cascade, len(truth), task))
    return cascade


def _outcome(cascade: Cascade, images: int, task: Task) -> str:
    plan, plain = cascade.plan, cascade.plans[-1]
    if plan is plain:
        return (
            f"On {images:,} validation images, no early exit saves work and keeps the accuracy. "
            "Every image goes to the last exit, at the plain model's speed."
        )
    return (
        f"On {images:,} validation images, early exits take {plan.cost:.0%} of the multiply-adds. "
        f"Their {task.score_title} is {task.format(plan.score)}, and the plain model's "
        f"{task.format(plain.score)}."
    )


def _half_size(classifier: Classifier) -> tuple[int, int]:
    """Rounded up to whole cells of the last maps. At 112 px, pooling would drop the edges."""
    image, (rows, columns) = classifier.spec.image, last_maps_size(classifier.network)
    if max(rows, columns) == 1:
        raise InputError(
            f"At {image.height} x {image.width} pixels this network has no cheaper, smaller size. "
            "Export it without --adaptive."
        )
    return image.height // rows * ceil(rows / 2), image.width // columns * ceil(columns / 2)


def _joined(cheap: Classifier, full: Classifier) -> Classifier:
    """One model with the two as its exits, which is all that routing knows about."""
    images = keras.Input(full.network.inputs[0].shape[1:], name="images")
    small = cheap.spec.image.height, cheap.spec.image.width
    resized = layers.Resizing(*small, "bicubic", antialias=True)(images)
    summary = familiarity.joined(familiarity_of(one, one.head) for one in (cheap, full))
    spec, outputs = replace(full.spec, familiar=summary), []
    for number, (one, inputs) in enumerate([(cheap, resized), (full, images)], 1):
        name, activation = exit_name(number), Task.of(spec.labels).activation
        head = assembly.classifier(len(spec.labels.names), activation, name)
        one.body.name = f"{name}_body"
        outputs.append(head(one.body(inputs)))
        head.set_weights(one.head_weights(one.head))
    network = keras.Model(images, outputs, name=full.network.name)
    return Classifier.of(network, full.origin).store(spec)


def _probabilities_at_exits(classifier: Classifier, images: Split) -> np.ndarray:
    """[exits, images, classes]"""

    def run(pixels: np.ndarray) -> dict[str, np.ndarray]:
        at_exits = [outputs["probabilities"] for outputs in router.at_every_exit(pixels)]
        return {"all": np.stack(at_exits, axis=1)}

    with true_float32():
        router = Graphs.of(classifier, [0.0] * (len(classifier.heads) - 1)).router()
        answers = answers_to(run, images, classifier.spec.image, "Fitting the exits")
    return answers["all"].swapaxes(0, 1)
