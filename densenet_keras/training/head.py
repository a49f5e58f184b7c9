"""Fitting the classifier alone, on pooled features."""

from dataclasses import dataclass

import keras
import numpy as np
import tensorflow as tf
from scipy.optimize import minimize

from densenet_keras.models import head_of
from densenet_keras.models.dense_layers import DenseBlock
from densenet_keras.training.objective import Objective

_LEAST_IMAGES_A_CLASS = 10
_MOST_ITERATIONS = 150


@dataclass(frozen=True)
class HeadFit:
    """A logistic regression on standardised features, solved with L-BFGS."""

    most_images: int
    # The variance of the Gaussian prior on the weights, times the number of features.
    prior_variance: float
    # Features are magnified at most to this fraction of the mean deviation.
    faintest: float

    def sample(self, truth: np.ndarray, classes: int) -> np.ndarray:
        """Evenly spaced rows of the data sorted by label."""
        count = min(len(truth), max(self.most_images, _LEAST_IMAGES_A_CLASS * classes))
        by_label = np.lexsort(np.atleast_2d(truth.T))
        return np.sort(by_label[np.linspace(0, len(truth) - 1, count).round().astype(int)])

    def fit(
        self,
        features: np.ndarray,
        truth: np.ndarray,
        head: keras.layers.Dense,
        objective: Objective,
    ) -> list[np.ndarray]:
        """Values for the head's weights."""
        classes, has_bias = head.units, float(head.use_bias)
        mean, deviation = features.mean(axis=0) * has_bias, features.std(axis=0)
        scale = 1 / np.hypot(deviation, self.faintest * deviation.mean() + 1e-9)
        standardised, labels = tf.constant((features - mean) * scale), tf.constant(truth)
        images, width = features.shape
        penalty = width / (self.prior_variance * images)

        @tf.function(autograph=False)
        def loss_and_gradient(weights: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            with tf.GradientTape() as tape:
                tape.watch(weights)
                kernel, bias = weights[:-1], weights[-1] * has_bias
                loss = objective(standardised @ kernel + bias, labels)
                loss += penalty * tf.nn.l2_loss(kernel)
            return loss, tape.gradient(loss, weights)

        def for_scipy(flat: np.ndarray) -> tuple[float, np.ndarray]:
            loss, gradient = loss_and_gradient(flat.reshape(-1, classes).astype(np.float32))
            return float(loss), gradient.numpy().ravel().astype(float)

        start = np.zeros((width + 1) * classes)
        options = {"maxiter": _MOST_ITERATIONS, "ftol": 1e-6}
        solution = minimize(for_scipy, start, jac=True, method="L-BFGS-B", options=options)
        weights = solution.x.reshape(-1, classes).astype(np.float32)
        kernel = weights[:-1] * scale[:, None]
        return [kernel, weights[-1] - mean @ kernel][: len(head.weights)]


# A head that already fits the training images would leave the layers below nothing to learn.
STARTING = HeadFit(most_images=400, prior_variance=5.0, faintest=0.5)
FINAL = HeadFit(most_images=50_000, prior_variance=25.0, faintest=1e-4)


def equalise_features(model: keras.Model) -> None:
    """Bring the last norm's channels to one size, before a new head is fitted to them.

    Half of DenseNet-121's have a scale near 0.005 beside the others' 2. They carry two points of
    accuracy, which a head cannot pick up by small steps, and one such step swamps their scales.
    """
    nested = (one.layers if isinstance(one, keras.Model) else [one] for one in model.layers)
    chain = [one for part in nested for one in part if not isinstance(one, keras.layers.Dropout)]
    if (head := head_of(model)) not in chain[2:]:
        return
    block, pool = chain[: chain.index(head)][-2:]
    pools = (keras.layers.GlobalAveragePooling2D, keras.layers.GlobalMaxPooling2D)
    if isinstance(block, DenseBlock) and isinstance(pool, pools) and block.norms[-1].trainable:
        gamma, beta = block.norms[-1].gamma, block.norms[-1].beta
        size = np.maximum(np.maximum(np.abs(gamma.numpy()), beta.numpy()), 1e-4)
        for weight in (gamma, beta):
            weight.assign(weight.numpy() / size)
