"""Whether int8 loses more than a point.

Among a hundred images, two near-ties that happen to fall the other way read as two points. So
there are two tests: the score must not drop by over a point beyond chance, and the answers that
changed must not be ones that float32 was sure of.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from densenet_keras.task import Task

_MOST_LOSS = 0.01
# A model that is sure of nothing expects to lose nothing, whatever int8 does to it.
_MOST_CHANGED = 0.25
_RESAMPLES, _BEYOND_CHANCE = 400, 0.97


@dataclass(frozen=True)
class Verdict:
    """Compares two models' probabilities. `truth` is as `Task` takes it, or None."""

    task: Task
    float32: np.ndarray
    int8: np.ndarray
    truth: np.ndarray | None = None

    @property
    def passes(self) -> bool:
        one_image = 1 / len(self.int8)  # Never enough for a refusal.
        return (
            bool(np.isfinite(self.int8).all())
            and self.expected_loss <= max(_MOST_LOSS, one_image)
            and round(1 - self.agreement - max(_MOST_CHANGED, one_image), 9) <= 0
            and not self._clearly_scores_less()
        )

    @property
    def agreement(self) -> float:
        """The share of answers that stay: one for an image, or one for each of its labels."""
        return float(np.mean(self.task.decide(self.float32) == self.task.decide(self.int8)))

    @property
    def expected_loss(self) -> float:
        """The accuracy lost if float32's probabilities are the true odds. It needs no labels."""
        before, after = self.task.decide(self.float32), self.task.decide(self.int8)
        if before.ndim == 1:
            rows = np.arange(len(before))
            return float(np.mean(self.float32[rows, before] - self.float32[rows, after]))
        limits = np.array(self.task.labels.thresholds)
        sureness = abs(self.float32 - limits) / np.maximum(limits, 1 - limits)
        # Counted against the labels that are present, which the many absent ones would dilute.
        return float(sureness[before != after].sum() / max(before.sum(), len(before)))

    def _scores(self, rows: np.ndarray | slice) -> tuple[float, float] | None:
        """Accuracy or mean AUROC, of float32 and of int8."""
        if self.truth is None or not np.isfinite(self.int8).all():
            return None
        before, after = (
            self.task.score(probabilities[rows], self.truth[rows])
            for probabilities in (self.float32, self.int8)
        )
        return None if before is None or after is None else (before, after)

    @cached_property
    def scores(self) -> tuple[float, float] | None:
        return self._scores(slice(None))

    def _clearly_scores_less(self) -> bool:
        if self.scores is None or round(self.scores[0] - self.scores[1], 9) <= _MOST_LOSS:
            return False
        images = len(self.int8)
        draws = np.random.default_rng(0).integers(images, size=(_RESAMPLES, images))
        resampled = filter(None, map(self._scores, draws))
        return bool(np.mean([after < before for before, after in resampled]) >= _BEYOND_CHANCE)

    def __str__(self) -> str:
        agreement = (
            f"{self.agreement:.1%} of its answers are float32's, and the others are expected to "
            f"cost {100 * self.expected_loss:.2f} points."
        )
        if self.scores is None:
            return f"int8 on {len(self.int8):,} images, with no labels to score by: {agreement}"
        before, after = map(self.task.format, self.scores)
        return (
            f"int8 on {len(self.int8):,} validation images: {self.task.score_title} {after}, "
            f"against {before} in float32. {agreement}"
        )
