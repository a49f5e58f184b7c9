"""Fitting the classifier alone, on pooled features."""

import numpy as np
import tensorflow as tf
from scipy.optimize import minimize

from densenet_keras.training.objective import Objective

# The variance of the Gaussian prior on the weights of standardised features, times their number.
_PRIOR_VARIANCE = 10.0
_MOST_ITERATIONS = 150


def fit_head(
    features: np.ndarray, truth: np.ndarray, classes: int, objective: Objective
) -> tuple[np.ndarray, np.ndarray]:
    """The kernel and bias of a logistic regression, solved with L-BFGS."""
    mean, deviation = features.mean(axis=0), features.std(axis=0)
    # The floor keeps nearly dead features from being magnified into noise.
    scale = 1 / np.hypot(deviation, 0.5 * deviation.mean() + 1e-6)
    standardised, labels = tf.constant((features - mean) * scale), tf.constant(truth)
    images, width = features.shape
    penalty = width / (_PRIOR_VARIANCE * images)

    @tf.function(autograph=False)
    def loss_and_gradient(weights: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        with tf.GradientTape() as tape:
            tape.watch(weights)
            kernel, bias = weights[:-1], weights[-1]
            loss = objective(standardised @ kernel + bias, labels) + penalty * tf.nn.l2_loss(kernel)
        return loss, tape.gradient(loss, weights)

    def for_scipy(flat: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = loss_and_gradient(flat.reshape(-1, classes).astype(np.float32))
        return float(loss), gradient.numpy().ravel().astype(float)

    start = np.zeros((width + 1) * classes)
    options = {"maxiter": _MOST_ITERATIONS, "ftol": 1e-6}
    solution = minimize(for_scipy, start, jac=True, method="L-BFGS-B", options=options)
    weights = solution.x.reshape(-1, classes).astype(np.float32)
    kernel = weights[:-1] * scale[:, None]
    return kernel, weights[-1] - mean @ kernel
