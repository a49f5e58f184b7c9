"""The loss, which gives rare classes their due."""

import numpy as np
import tensorflow as tf


class Objective:
    """Cross-entropy for one label or several, fitted to how common each is in the training set."""

    def __init__(self, truth: np.ndarray, classes: int, smoothing: float, balance: bool) -> None:
        self._multi_label, self._smoothing = truth.ndim == 2, smoothing
        counts = truth.sum(axis=0) if self._multi_label else np.bincount(truth, minlength=classes)
        counts = np.maximum(counts, 0.5).astype(np.float32)
        self._prior = counts / counts.sum() if balance else np.full_like(counts, 1 / classes)
        self._positive_weights = np.ones_like(counts)
        if self._multi_label and balance:
            self._positive_weights = np.sqrt(np.maximum((len(truth) - counts) / counts, 1))

    def __call__(self, logits: tf.Tensor, truth: tf.Tensor) -> tf.Tensor:
        """The mean loss. Its balancing cancels out of the logits that minimise it."""
        if self._multi_label:
            # A weight w on positives multiplies the fitted odds by w; the shift absorbs that.
            shifted = logits + np.log(self._positive_weights)
            losses = tf.nn.weighted_cross_entropy_with_logits(
                truth, shifted, self._positive_weights
            )
            return tf.reduce_mean(tf.reduce_sum(losses, axis=1))
        # Logit adjustment (Menon et al., 2021): with the class frequencies supplied, the network
        # learns what holds when all classes are equally common, and no image needs a huge weight.
        one_hot = tf.one_hot(truth, len(self._prior))
        targets = (1 - self._smoothing) * one_hot + self._smoothing * self._prior
        log_probabilities = tf.nn.log_softmax(logits + np.log(self._prior))
        return -tf.reduce_mean(tf.reduce_sum(targets * log_probabilities, axis=1))
