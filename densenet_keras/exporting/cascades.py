"""Making a cascade of any trained model."""

from copy import copy
from math import ceil
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from densenet_keras.data import Dataset
from densenet_keras.data.examples import some_of
from densenet_keras.errors import InputError
from densenet_keras.evaluation.exit_plans import fit_plans
from densenet_keras.exporting.own_data import own_data
from densenet_keras.inference.early_exit import Cascade, require_affordable
from densenet_keras.inference.folding import pixels_for
from densenet_keras.inference.routing import Router
from densenet_keras.models import at_exit, head_of, multiply_adds, open_model, spec_of, update_spec
from densenet_keras.models.anatomy import body_of, exit_name, heads_of
from densenet_keras.models.assembly import classifier
from densenet_keras.models.costs import last_maps_size
from densenet_keras.models.loading import ModelSource
from densenet_keras.models.rebuilding import refit
from densenet_keras.progress import progress_bar, remark
from densenet_keras.training.fine_tuning import retrain

_BATCH_SIZE = 32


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
    network = open_model(model)
    spec = spec_of(network)
    data = own_data(model, data, "--adaptive", spec.held_out)
    if differing := set(spec.labels.names) ^ set(data.class_names):
        raise InputError(
            f"--adaptive needs images of the model's own classes, and {some_of(sorted(differing))} "
            "is in only one of the two. Give the data that the model was trained on."
        )
    if None in network.inputs[0].shape[1:]:
        network = refit(network, (spec.image.height, spec.image.width), None)
    plain_cost = multiply_adds(at_exit(network))
    if len(heads_of(network)) == 1:
        cheap = refit(network, _half_size(network), None)
        require_affordable(budget, multiply_adds(cheap) / plain_cost)
        remark("Training a copy on smaller images, as the first exit.")
        retrain(cheap, copy(data))
        network = _joined(cheap, network)

    costs = tuple(
        multiply_adds(keras.Model(network.inputs[0], network.outputs[:count]))
        for count in range(1, len(network.outputs) + 1)
    )
    data.check(spec.image, splits=["validation"])
    truth = data.validation.labels_by(spec.labels.names)
    shares = [cost / plain_cost for cost in costs]
    plans = fit_plans(_validation_scores(network, data), truth, spec.labels, shares)
    cascade = Cascade(network, costs, plans, budget)
    remark(_outcome(cascade, len(truth), spec.labels.multi_label))
    return cascade


def _outcome(cascade: Cascade, images: int, multi_label: bool) -> str:
    plan, plain = cascade.plan, cascade.plans[-1]
    if plan is plain:
        return (
            f"On {images:,} validation images, no early exit saves work and keeps the accuracy. "
            "Every image goes to the last exit, at the plain model's speed."
        )
    name, form = ("mean AUROC", ".3f") if multi_label else ("accuracy", ".1%")
    return (
        f"On {images:,} validation images, early exits take {plan.cost:.0%} of the multiply-adds. "
        f"Their {name} is {plan.score:{form}}, and the plain model's {plain.score:{form}}."
    )


def _half_size(model: keras.Model) -> tuple[int, int]:
    """Rounded up to whole cells of the last maps. At 112 px, pooling would drop the edges."""
    image, (rows, columns) = spec_of(model).image, last_maps_size(model)
    if max(rows, columns) == 1:
        raise InputError(
            f"At {image.height} x {image.width} pixels this network has no cheaper, smaller size. "
            "Export it without --adaptive."
        )
    return image.height // rows * ceil(rows / 2), image.width // columns * ceil(columns / 2)


def _joined(cheap: keras.Model, full: keras.Model) -> keras.Model:
    """One model with the two as its exits, which is all that routing knows about."""
    images = keras.Input(full.inputs[0].shape[1:], name="images")
    resize = layers.Resizing(*cheap.inputs[0].shape[1:3], "bicubic", antialias=True)
    spec, outputs = spec_of(full), []
    update_spec(cheap, image=spec.image, labels=spec.labels)
    for number, (model, inputs) in enumerate([(cheap, resize(images)), (full, images)], 1):
        head, name = head_of(model), exit_name(number)
        body = body_of(model)
        body.name = f"{name}_body"
        twin = classifier(head.units, "sigmoid" if spec.labels.multi_label else "softmax", name)
        outputs.append(twin(body(inputs)))
        twin.set_weights([*head.get_weights(), np.zeros(head.units)][:2])
    return keras.Model(images, outputs, name=full.name)


def _validation_scores(model: keras.Model, data: Dataset) -> np.ndarray:
    router = Router(model, [0.0] * (len(model.outputs) - 1))
    run = tf.function(router.at_every_exit, [pixels_for(model)], autograph=False)
    rows, scores = range(len(data.validation)), []
    with progress_bar("Fitting the exits", len(rows)) as advance:
        for start in rows[::_BATCH_SIZE]:
            pixels = data.validation.pixels(rows[start : start + _BATCH_SIZE])
            scores.append([outputs["probabilities"] for outputs in run(pixels)])
            advance(len(pixels))
    return np.concatenate(scores, axis=1)
