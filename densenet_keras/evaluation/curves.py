"""Figures of one class, from its scores [N] and its marks [N]: 1, 0, or NaN if ignored.

These are a few lines of NumPy each, where importing scikit-learn would add seconds to every run.
"""

from typing import NamedTuple

import numpy as np


class Roc(NamedTuple):
    """How many images with and without the label reach each score, from the highest down."""

    cuts: np.ndarray
    hits: np.ndarray
    false_alarms: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, marks: np.ndarray) -> Roc:
        known = ~np.isnan(marks)
        negated, place = np.unique(-scores[known], return_inverse=True)
        hits = np.bincount(place, marks[known]).cumsum()
        return cls(-negated, hits, np.bincount(place).cumsum() - hits)

    def rates(self) -> tuple[np.ndarray, np.ndarray]:
        """The false and true positive rates, from (0, 0) to (1, 1)."""
        return np.r_[0, self.false_alarms / self.false_alarms[-1]], np.r_[0, self._recalls]

    def average_precision(self) -> float:
        precisions = self.hits / (self.hits + self.false_alarms)
        return float(np.diff(self._recalls, prepend=0) @ precisions)

    def best_f1_threshold(self) -> float:
        best = np.argmax(self.hits / (self.hits + self.false_alarms + self.hits[-1]))
        # Halfway to the next score down, so that rounding cannot flip an image.
        return float(np.r_[self.cuts, 0][best : best + 2].mean())

    @property
    def _recalls(self) -> np.ndarray:
        return self.hits / self.hits[-1]


def sensitivity_at(specificity: float, scores: np.ndarray, marks: np.ndarray) -> float | None:
    """The recall at a cut that keeps this specificity; None if too few images can place the cut.

    Only the images without the label choose the cut, so those with it are held out. A new
    negative tops the k-th highest of n with probability k / (n + 1).
    """
    positives, negatives = scores[marks == 1], np.sort(scores[marks == 0])
    rank = int(round((1 - specificity) * (len(negatives) + 1), 6))
    return float(np.mean(positives > negatives[-rank])) if rank and len(positives) else None


class Reliability(NamedTuple):
    """For each tenth of the range of scores that occurs: what it promised and what came true."""

    scores: np.ndarray
    hit_rates: np.ndarray
    images: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, marks: np.ndarray) -> Reliability:
        scores, marks = scores[~np.isnan(marks)], marks[~np.isnan(marks)]
        tenths = np.minimum((scores * 10).astype(int), 9)
        images, promised, hits = (np.bincount(tenths, each, 10) for each in (None, scores, marks))
        used = images > 0
        return cls(promised[used] / images[used], hits[used] / images[used], images[used])

    def error(self) -> float | None:
        """The mean gap between score and hit rate, less the part that chance explains.

        A tenth counts by the images that the class has or is expected to have in it. Counting
        every image would bury a rare class under the many that rightly score near zero.
        """
        weights = np.maximum(self.scores, self.hit_rates) * self.images
        chance = self.scores * (1 - self.scores) / self.images
        gaps = np.sqrt(np.maximum((self.scores - self.hit_rates) ** 2 - chance, 0))
        return float(np.average(gaps, weights=weights)) if weights.any() else None
