"""Grad-CAM (Selvaraju et al., 2017): how much each place in an image adds to a class's logit."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from densenet_keras.models import Classifier
from densenet_keras.models.anatomy import as_input, call_for_inference, replay


def evidence_in(
    classifier: Classifier, pixels: np.ndarray, classes: Sequence[int]
) -> tuple[np.ndarray, Sequence[int], np.ndarray]:
    """The probabilities, the classes explained (the best, if none are given), and their maps."""
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        logits, maps = _run_watching_last_maps(classifier, pixels, tape)
        classes = classes or np.argmax(logits, axis=1).tolist()
        chosen = tf.gather(logits, classes, batch_dims=1)
        if classifier.is_binary:  # The first class's logit is a constant, so compare the two.
            chosen -= tf.reduce_mean(logits, axis=1)
    gradient, maps = (np.asarray(one, np.float32) for one in (tape.gradient(chosen, maps), maps))
    # A channel that is the same everywhere, as a class token is, says nothing about where.
    weights = gradient.mean((1, 2), keepdims=True) * (np.ptp(maps, (1, 2), keepdims=True) > 0)
    evidence = np.maximum((weights * maps).sum(axis=-1), 0)
    peaks = np.maximum(evidence.max((1, 2), keepdims=True), np.finfo(np.float32).tiny)
    return classifier.activate(logits).numpy(), classes, evidence / peaks


def _run_watching_last_maps(
    classifier: Classifier, pixels: np.ndarray, tape: tf.GradientTape
) -> tuple[tf.Tensor, tf.Tensor]:
    """The logits, and the last maps that have more than one place.

    A head may read earlier blocks too. Their maps are left out, as they respond so strongly to
    the padding at the picture's corners that the object would be lost.
    """
    head, found = classifier.head, {}

    def call(operation: Any, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(operation, keras.Model):
            return replay(operation, arguments[0], call)
        if operation is head:
            found["logits"] = classifier.logits(head, arguments[0])
        outputs = call_for_inference(operation, *arguments, **keywords)
        # An exit's own convolutions shrink the maps to almost a point, so take those it is given.
        if _is_maps(outputs) and not operation.name.startswith(f"{head.name}_"):
            tape.reset()  # Only what follows the last maps needs a gradient.
            tape.watch(outputs)
            found["maps"] = outputs
        return outputs

    replay(classifier.network, as_input(pixels, classifier.channels), call)
    return found["logits"], found["maps"]


def _is_maps(value: Any) -> bool:
    return tf.is_tensor(value) and len(value.shape) == 4 and value.shape[1] * value.shape[2] > 1
