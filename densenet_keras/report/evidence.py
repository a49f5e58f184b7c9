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
        logits, all_maps = _run_watching_maps(classifier, pixels, tape)
        classes = classes or np.argmax(logits, axis=1).tolist()
        chosen = tf.gather(logits, classes, batch_dims=1)
        if classifier.is_binary:  # The first class's logit is a constant, so compare the two.
            chosen -= tf.reduce_mean(logits, axis=1)
    parts = [
        _contribution(maps, gradient)
        for maps, gradient in zip(all_maps, tape.gradient(chosen, all_maps), strict=True)
        if gradient is not None
    ]
    finest = max(part.shape[1:3].as_list() for part in parts)
    evidence = np.maximum(sum(tf.image.resize(part, finest) for part in parts), 0)[..., 0]
    peaks = np.maximum(evidence.max((1, 2), keepdims=True), np.finfo(np.float32).tiny)
    return classifier.activate(logits).numpy(), classes, evidence / peaks


def _contribution(maps: tf.Tensor, gradient: tf.Tensor) -> tf.Tensor:
    """`[N, h, w, 1]`, in units of the logit whatever h and w are, so that blocks can be added."""
    maps, gradient = tf.cast(maps, tf.float32), tf.cast(gradient, tf.float32)
    weights = tf.reduce_sum(gradient, (1, 2), keepdims=True)
    # A channel that is the same everywhere, as a class token is, says nothing about where.
    varies = tf.reduce_any(maps != maps[:, :1, :1], (1, 2), keepdims=True)
    return tf.reduce_sum(tf.where(varies, weights, 0) * maps, -1, keepdims=True)


def _run_watching_maps(
    classifier: Classifier, pixels: np.ndarray, tape: tf.GradientTape
) -> tuple[tf.Tensor, list[tf.Tensor]]:
    """The logits, and each set of maps at the point where the network pools it.

    The tape watches copies of them, so a block's gradient does not include later blocks' share.
    """
    head, logits, watched, made_by_exit = classifier.head, [], [], set()

    def watched_copy(value: Any) -> Any:
        if not _has_maps(value) or value.ref() in made_by_exit:
            return value
        watched.append(tf.stop_gradient(value))
        tape.watch(watched[-1])
        return watched[-1]

    def call(operation: Any, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(operation, keras.Model):
            return replay(operation, arguments[0], call)
        if operation is head:
            logits.append(classifier.logits(head, arguments[0]))
        outputs = call_for_inference(operation, *arguments, **keywords)
        # An exit's own convolutions shrink the maps to almost a point, so they count as pooling.
        is_of_exit = operation.name.startswith(f"{head.name}_")
        if _has_maps(arguments) and (is_of_exit or not _has_maps(outputs)):
            arguments = keras.tree.map_structure(watched_copy, arguments)
            outputs = call_for_inference(operation, *arguments, **keywords)
        if is_of_exit:
            made_by_exit.add(outputs.ref())
        return outputs

    replay(classifier.network, as_input(pixels, classifier.channels), call)
    return logits[-1], watched


def _has_maps(values: Any) -> bool:
    shapes = (value.shape for value in keras.tree.flatten(values) if tf.is_tensor(value))
    return any(len(shape) == 4 and shape[1] * shape[2] > 1 for shape in shapes)
