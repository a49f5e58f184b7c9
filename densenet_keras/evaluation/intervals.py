"""95% intervals that hold on few images, near a perfect score, and with groups of images.

Accuracy and AUROC are both means of values between 0 and 1. Each gets Clopper and Pearson's
interval at an effective number of images, as Korn and Graubard do for surveys. That number comes
from the variance between units, which are the images or groups that were drawn independently.
"""

from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np

from densenet_keras.task import MultiLabel, Task, share_below

type Interval = tuple[float, float]

# A small sample often misses the rare unit that fails outright, and then shows too little
# variance. These many such units are imagined, for a score and for a difference.
_UNSEEN_FAILURES, _UNSEEN_DISAGREEMENTS = 0.5, 3.0


@dataclass(frozen=True)
class Estimate:
    """A score, and how it depends on each unit."""

    value: float
    # For each unit: how far it moved the score.
    influences: np.ndarray
    # For each unit: how far it could move the score, from all right to all wrong.
    weights: np.ndarray
    # The variance that one unit which fails outright would add.
    failure_variance: float

    @classmethod
    def of(
        cls, task: Task, probabilities: np.ndarray, truth: np.ndarray, units: np.ndarray | None
    ) -> Estimate | None:
        """A task's main score; None if these images cannot measure it."""
        if isinstance(task, MultiLabel):
            return cls.of_mean_auroc(probabilities, truth, units)
        return cls.of_share(task.decide(probabilities) == truth, units) if len(truth) else None

    @classmethod
    def of_share(cls, right: np.ndarray, units: np.ndarray | None) -> Estimate:
        units, share = _numbered(units, len(right)), float(right.mean())
        weights = np.bincount(units) / len(right)
        influences = np.bincount(units, right - share) / len(right)
        return cls(share, influences, weights, float(weights @ weights) ** 2)

    @classmethod
    def of_mean_auroc(
        cls, scores: np.ndarray, marks: np.ndarray, units: np.ndarray | None
    ) -> Estimate | None:
        """Over the labels [N, C] that some images have and some lack. Influences are DeLong's."""
        units, areas = _numbered(units, len(marks)), []
        influences, weights, failures = np.zeros((3, units.max(initial=0) + 1))
        for column, mark in zip(scores.T, marks.T, strict=True):
            has, lacks = mark == 1, mark == 0
            if not has.any() or not lacks.any():
                continue
            wins = share_below(column[has], column[lacks])
            losses = 1 - share_below(column[lacks], column[has])
            areas.append(wins.mean())
            sides = []
            for side, values in ((has, wins), (lacks, losses)):
                influences += (
                    np.bincount(units[side], values - areas[-1], len(weights)) / side.sum()
                )
                sides.append(np.bincount(units[side], None, len(weights)) / side.sum())
            scarcer = max(sides, key=np.linalg.norm)
            weights += scarcer
            failures += scarcer * np.linalg.norm(scarcer)
        if not (count := len(areas)):
            return None
        variance = float(failures @ failures) / count**2
        return cls(float(np.mean(areas)), influences / count, weights / count, variance)

    @property
    def least_size(self) -> float:
        """The effective number of images if those of one unit always fail together (Kish's)."""
        return 1 / float(self.weights @ self.weights)

    @property
    def size(self) -> float:
        """The number of independent right-or-wrong trials that would be as precise."""
        unseen = _UNSEEN_FAILURES * self.failure_variance
        spread = self.value * (1 - self.value) + unseen * self.least_size
        return max(self.least_size, spread / (float(self.influences @ self.influences) + unseen))

    def interval(self) -> Interval:
        low, high = lower_bound(np.array([self.value, 1 - self.value]), self.size, 0.025)
        return float(low), float(1 - high)

    def interval_of_gain_over(self, other: Estimate) -> Interval:
        """For two scores of the same images: Wald's, widened as Bonett and Price's is."""
        paired, gain = self.influences - other.influences, self.value - other.value
        margin = 1.96 * sqrt(paired @ paired + _UNSEEN_DISAGREEMENTS * self.failure_variance)
        return max(-1.0, gain - margin), min(1.0, gain + margin)


def lower_bound(share: Any, trials: Any, risk: float) -> np.ndarray:
    """Clopper and Pearson's bound, which the true share is below with at most this probability."""
    from scipy.special import betaincinv

    return np.where(share > 0, betaincinv(share * trials, (1 - share) * trials + 1, risk), 0.0)


def _numbered(units: np.ndarray | None, images: int) -> np.ndarray:
    return np.arange(images) if units is None else np.unique(units, return_inverse=True)[1]
