"""Logistic regression on pooled features, which is how heads are solved. NumPy only."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from densenet_keras.task import Task

_SMOOTHING = 0.1
_MOST_ITERATIONS, _TOLERANCE, _HISTORY = 150, 1e-5, 6
# Logits are made a few rows at a time, so that memory does not grow with images times classes.
_LOGITS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Logistic:
    """A regression on standardised features, with a Gaussian prior on its weights."""

    # The prior's variance, times the number of features.
    prior_variance: float
    # A feature that hardly varies is magnified as if it had this share of the mean deviation.
    least_deviation: float

    def fit(
        self,
        task: Task,
        features: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray | None = None,
        has_bias: bool = True,
    ) -> tuple[np.ndarray, np.ndarray]:
        """A kernel and a bias.

        `targets` are class indices [N], or probabilities [N, C] with NaN for an ignored label.
        """
        (images, width), classes = features.shape, len(task.labels.names)
        step = max(1, _LOGITS_AT_ONCE // max(classes, width))
        parts = [slice(start, start + step) for start in range(0, images, step)]
        centre = features.mean(axis=0, dtype=float).astype(np.float32) * has_bias
        deviation = np.sqrt(sum(np.square(features[p] - centre).sum(0) for p in parts) / images)
        scale = 1 / np.hypot(deviation, self.least_deviation * deviation.mean() + 1e-9)
        weights = np.ones(images) if weights is None else weights
        shares = (weights / weights.sum()).astype(np.float32)
        # Labels are smoothed towards how common each class is, which leaves a rare class rare.
        prior = sum(shares[part] @ task.marks(targets[part]) for part in parts)
        smoothing, prior = (0.0, 0.0) if task.labels.multi_label else (_SMOOTHING, prior)
        penalty = np.float32(width / (self.prior_variance * weights.sum()))

        def loss_and_gradient(solution: np.ndarray) -> tuple[float, np.ndarray]:
            kernel, gradient, loss = solution[:-1] * scale[:, None], np.zeros_like(solution), 0.0
            for part in parts:
                centred = features[part] - centre
                logits, marks = centred @ kernel + solution[-1], task.marks(targets[part])
                marks = (1 - smoothing) * marks + smoothing * prior
                loss += np.nansum(task.cross_entropies(logits, marks).T * shares[part], dtype=float)
                errors = (
                    np.nan_to_num(task.activate(logits) - marks, copy=False) * shares[part, None]
                )
                gradient[:-1] += centred.T @ errors
                gradient[-1] += errors.sum(axis=0) * has_bias
            gradient[:-1] *= scale[:, None]
            gradient[:-1] += penalty * solution[:-1]
            return loss + float(penalty * np.vdot(solution[:-1], solution[:-1])) / 2, gradient

        solution = _minimise(loss_and_gradient, np.zeros((width + 1, classes), np.float32))
        kernel = solution[:-1] * scale[:, None]
        return kernel, solution[-1] - centre @ kernel

    def out_of_fold(
        self, task: Task, features: np.ndarray, targets: np.ndarray, folds: np.ndarray
    ) -> np.ndarray:
        """Each image's logits, from a regression that did not see its fold. Fold -1 gets none."""
        logits = np.zeros((len(features), len(task.labels.names)), np.float32)
        for fold in np.unique(folds[folds >= 0]):
            kernel, bias = self.fit(task, features[folds != fold], targets[folds != fold])
            logits[folds == fold] = features[folds == fold] @ kernel + bias
        return logits


# A head that already fits the training images would leave the layers below nothing to learn.
LOOSE = Logistic(prior_variance=5.0, least_deviation=0.5)
TIGHT = Logistic(prior_variance=25.0, least_deviation=1e-4)


def _minimise(
    function: Callable[[np.ndarray], tuple[float, np.ndarray]], point: np.ndarray
) -> np.ndarray:
    """L-BFGS in float32. SciPy's would take over 2 GB for itself at 10,000 classes."""
    loss, gradient = function(point)
    history: deque[tuple[np.ndarray, np.ndarray, float]] = deque(maxlen=_HISTORY)
    for _ in range(_MOST_ITERATIONS):
        direction, lengths = -gradient, []
        for move, change, curvature in reversed(history):
            lengths.append(np.vdot(move, direction) / curvature)
            direction -= lengths[-1] * change
        if history:
            _, change, curvature = history[-1]
            direction *= curvature / np.vdot(change, change)
        for (move, change, curvature), length in zip(history, reversed(lengths), strict=True):
            direction += (length - np.vdot(change, direction) / curvature) * move

        for _ in range(30):  # Halve the step until the loss falls enough (Armijo's rule).
            new_loss, new_gradient = function(point + direction)
            if new_loss <= loss + 1e-4 * np.vdot(gradient, direction):
                break
            direction /= 2
        else:
            break
        point += direction
        change = new_gradient - gradient
        if (curvature := float(np.vdot(direction, change))) > 1e-12:
            history.append((direction, change, curvature))
        if loss - new_loss <= _TOLERANCE * new_loss:
            break
        loss, gradient = new_loss, new_gradient
    return point
