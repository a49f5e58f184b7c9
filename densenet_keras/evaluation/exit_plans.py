"""Fitting the thresholds of early exits on validation images, as the MSDNet paper does."""

from collections.abc import Sequence
from math import inf, sqrt

import numpy as np

from densenet_keras.inference.early_exit import ExitPlan
from densenet_keras.task import Task

TOLERANCE = 0.005
# Each exit takes this many times the images of the one before.
_RATIOS = (0.0, *np.geomspace(1 / 50, 50, 161))


def fit_plans(
    probabilities: np.ndarray, truth: np.ndarray, task: Task, costs: Sequence[float]
) -> list[ExitPlan]:
    """Ways to share the images among the exits, from the cheapest up to the plain model.

    `probabilities` are [exits, images, classes], and `costs` are shares of the plain model's.
    """
    sureness, images = task.confidence(probabilities), np.arange(len(truth))
    right = task.is_right(probabilities, truth)
    plain_score = task.score(probabilities[-1], truth) or 0.0

    plans = [ExitPlan((inf,) * (len(costs) - 1), 1.0, plain_score, keeps_accuracy=True)]
    for thresholds in {_thresholds(sureness, ratio) for ratio in _RATIOS}:
        exits = np.argmax(sureness >= np.array([*thresholds, 0])[:, None], axis=0)
        if (cost := float(np.take(costs, exits).mean())) >= 1:
            continue
        score = task.score(probabilities[exits, images], truth) or 0.0
        # With few images, one lucky answer is a point. So the count of answers lost is taken a
        # standard error higher, and the calibrated scores must promise as small a loss.
        lost = right[-1].astype(int) - right[exits, images]
        counted = (lost.sum() + sqrt(np.abs(lost).sum())) / len(lost)
        promised = float(np.mean(sureness[-1] - sureness[exits, images]))
        loss = max(float(counted), promised, plain_score - score)
        plans.append(ExitPlan(thresholds, cost, score, keeps_accuracy=loss <= TOLERANCE))
    return sorted(plans, key=lambda plan: (plan.cost, plan.thresholds))


def _thresholds(sureness: np.ndarray, ratio: float) -> tuple[float, ...]:
    """Each exit in turn takes its share of the images, the surest of those that are left."""
    exits, images = sureness.shape
    shares = ratio ** np.arange(exits)
    thresholds, left = [], np.ones(images, bool)
    for at_exit, share in zip(sureness[:-1], shares / shares.sum(), strict=False):
        ranked, count = np.sort(at_exit[left])[::-1], int(share * images)
        if count == 0:
            threshold = inf
        elif count >= len(ranked):
            threshold = 0.0
        else:  # Halfway to the next image, so that rounding cannot move either.
            threshold = float(ranked[count - 1 : count + 1].mean())
        thresholds.append(threshold)
        left &= at_exit < threshold
    return tuple(thresholds)
