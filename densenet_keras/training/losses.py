"""The loss of each image in a batch: ours, or the one that a user gave to `compile`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from densenet_keras.errors import InputError
from densenet_keras.models import Classifier
from densenet_keras.task import Task

# From logits and targets, both [N, C], to losses that average to the batch's.
type Loss = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


def cross_entropy(task: Task, truth: np.ndarray, smoothing: float) -> Loss:
    """Labels are smoothed towards how common each class is, which leaves a rare class rare."""
    shares = task.activate(task.prior_logits(truth)).astype(np.float32)

    def of_one_class(logits: tf.Tensor, marks: tf.Tensor) -> tf.Tensor:
        targets = (1 - smoothing) * marks + smoothing * shares
        return -tf.reduce_sum(targets * tf.nn.log_softmax(logits), axis=1)

    def of_several_labels(logits: tf.Tensor, marks: tf.Tensor) -> tf.Tensor:
        ignored = tf.math.is_nan(marks)
        losses = tf.nn.sigmoid_cross_entropy_with_logits(tf.where(ignored, 0.0, marks), logits)
        return tf.reduce_sum(tf.where(ignored, 0.0, losses), axis=1)

    return of_several_labels if task.labels.multi_label else of_one_class


def cosine_distance(predicted: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
    return 1 + keras.losses.cosine_similarity(target, predicted)  # Keras's is the negative.


@dataclass(frozen=True)
class Compiled:
    """The loss, optimiser and metrics of a model that the user has compiled."""

    # The user's own, with the data's classes.
    classifier: Classifier
    # Whether the loss takes class indices, rather than a column for each class.
    sparse: bool

    @classmethod
    def of(cls, classifier: Classifier) -> Compiled | None:
        network = classifier.network
        if not network.compiled or network.loss is None:
            return None
        if keras.tree.is_nested(network.loss):
            raise InputError("fine_tune uses one loss for every exit. Compile with a single loss.")
        # Three rows or five, so that no shape fits by chance.
        classes = len(classifier.spec.labels.names)
        blank = tf.zeros((5 if classes == 3 else 3, classes))
        for sparse in (False, True):
            try:
                (compiled := cls(classifier, sparse)).loss(blank, blank)
            except (ValueError, tf.errors.InvalidArgumentError) as error:
                reason = error
            else:
                return compiled
        raise InputError(f"The compiled loss does not fit {classes} classes: {reason}")

    def _as_keras_has_them(self, logits: tf.Tensor, marks: tf.Tensor) -> tuple[Any, Any]:
        """The labels, and the model's outputs."""
        classifier = self.classifier
        outputs = logits if classifier.gives_logits else classifier.activate(logits)
        # An ignored label agrees with the model, so that it has no gradient.
        marks = tf.where(
            tf.math.is_nan(marks), tf.stop_gradient(classifier.activate(logits)), marks
        )
        if classifier.is_binary:
            return marks[:, 1:], outputs[:, 1:]
        return tf.argmax(marks, axis=1) if self.sparse else marks, outputs

    def loss(self, logits: tf.Tensor, marks: tf.Tensor) -> tf.Tensor:
        function = keras.losses.get(self.classifier.network.loss)
        # A Loss object's own call would average over the batch and, when distributed, rescale.
        return getattr(function, "call", function)(*self._as_keras_has_them(logits, marks))

    def new_optimizer(self) -> keras.optimizers.Optimizer | None:
        """An unused copy. A loss-scaling wrapper is dropped, as the step scales for itself."""
        optimizer = self.classifier.network.optimizer
        optimizer = getattr(optimizer, "inner_optimizer", optimizer)
        return optimizer and type(optimizer).from_config(optimizer.get_config())

    def metrics(self, logits: np.ndarray, marks: np.ndarray, prefix: str = "") -> dict[str, float]:
        network = self.classifier.network
        if len(self.classifier.heads) > 1 or not len(logits):
            return {}
        network.reset_metrics()
        results = network.compute_metrics(
            None, *self._as_keras_has_them(tf.constant(logits), marks)
        )
        return {
            prefix + name: float(np.mean(value))
            for name, value in results.items()
            if name != "loss"
        }
