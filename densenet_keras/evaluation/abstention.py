"""Which answers to keep, so that those kept are right as often as the user asks."""

from dataclasses import dataclass
from math import ceil, log
from typing import TypedDict

import numpy as np

from densenet_keras.errors import InputError
from densenet_keras.evaluation.intervals import Estimate, lower_bound

# The chance that a cut fails its promise.
_RISK = 0.05
_MOST_CUTS, _STARTS = 200, 3


class Answerable(TypedDict):
    precision: float
    # The most of these images that could have been answered, with the cut chosen in hindsight.
    share: float
    # The share that is answered at a cut which also holds for new images; None if there is none.
    assured_share: float | None


def check_target_precision(precision: float) -> None:
    if not 0 < precision < 1:
        raise InputError(
            f"The target precision must lie between 0 and 1, such as 0.95, not {precision}."
        )


def unsure_cut(
    confidence: np.ndarray, right: np.ndarray, precision: float, units: np.ndarray | None = None
) -> float:
    """The confidence from which answers to new images are this often right, with 95% certainty.

    The arguments describe held-out images. Raises InputError if they cannot support the claim.
    """
    return Cuts.of(confidence, right, units).cut_for(precision)


@dataclass(frozen=True)
class Cuts:
    """Cuts on confidence from the strictest down, and how the answers that reach each fared."""

    confidences: np.ndarray
    answered: np.ndarray
    precisions: np.ndarray
    # The answers as a number of independent trials: the estimate, and the least that it can be.
    sizes: np.ndarray
    least_sizes: np.ndarray

    @classmethod
    def of(cls, confidence: np.ndarray, right: np.ndarray, units: np.ndarray | None) -> Cuts:
        if not len(right):
            raise InputError("There are no held-out images to measure a precision on.")
        order = np.argsort(-confidence, kind="stable")
        confidence, right = confidence[order].astype(float), right[order]
        units = np.arange(len(order)) if units is None else units[order]
        # No cut parts equal confidences.
        ends = np.flatnonzero(np.diff(confidence, append=-1))
        ends = ends[np.unique(np.linspace(0, len(ends) - 1, _MOST_CUTS).round().astype(int))]
        estimates = (Estimate.of_share(right[: end + 1], units[: end + 1]) for end in ends)
        figures = np.array([(each.value, each.size, each.least_size) for each in estimates])
        # Halfway to the next image, so that rounding cannot move either across the cut.
        halfway = (confidence + np.r_[confidence[1:], confidence[-1]]) / 2
        return cls(halfway[ends], ends + 1, *figures.T.round(9))

    def answerable(self, precision: float) -> Answerable:
        images, assured = int(self.answered[-1]), self._loosest_assured(precision)
        return {
            "precision": precision,
            "share": int(self.answered[self.precisions >= precision].max(initial=0)) / images,
            "assured_share": None if assured is None else int(self.answered[assured]) / images,
        }

    def cut_for(self, precision: float) -> float:
        check_target_precision(precision)
        if (assured := self._loosest_assured(precision)) is None:
            raise InputError(self._refusal(precision))
        return float(self.confidences[assured])

    def _loosest_assured(self, precision: float) -> int | None:
        """Fixed-sequence testing: loosen the cut until one fails its test, and stop there.

        However many cuts are tried, such a walk errs no more often than one test (Angelopoulos
        et al., "Learn then Test"). One confident mistake can end it early, so where the images
        allow, a few walks start from different cuts and share the risk.
        """
        available = self.least_sizes.max()
        walks = _STARTS if available >= _flawless_run(precision, _RISK / _STARTS) else 1
        fewest = _flawless_run(precision, _RISK / walks)
        if available < fewest:
            return None
        passes = lower_bound(self.precisions, self.sizes, _RISK / walks) >= precision
        sizes = np.geomspace(fewest, available, walks).clip(max=available)
        starts = [int(np.argmax(self.least_sizes >= size)) for size in sizes]
        ends = [at + int(np.argmin(np.r_[passes[at:], False])) - 1 for at in starts if passes[at]]
        return max(ends, default=None)

    def _refusal(self, precision: float) -> str:
        images, independent = int(self.answered[-1]), float(self.least_sizes.max())
        grouped = f", worth {independent:,.0f} as they come in groups," * (independent < images)
        sentences = [
            f"{images:,} held-out images{grouped} cannot show that answers are right "
            f"{precision * 100:g}% of the time."
        ]
        if independent < (fewest := _flawless_run(precision, _RISK)):
            needed = ceil(fewest * images / independent)
            sentences.append(f"Even a flawless model needs at least {needed:,} such images.")
        if self.precisions[-1] < 1:
            sentences.append(self._outlook(precision))
        lower = (p for p in (0.999, 0.99, 0.98, 0.95, 0.9, 0.8) if p < precision)
        possible = next((p for p in lower if self._loosest_assured(p) is not None), None)
        remedy = f"--target-precision {possible}" if possible else "a lower --target-precision"
        return " ".join([*sentences, f"Train with more images, or ask for {remedy}."])

    def _outlook(self, precision: float) -> str:
        """How many images would be enough, if they fared as these did."""
        images = int(self.answered[-1])
        telling = self.answered >= images / 4  # The surest few are no guide to a larger sample.
        precisions, sizes = self.precisions[telling], self.sizes[telling]
        for growth in np.geomspace(1.25, 1e4, 60):
            if (lower_bound(precisions, sizes * growth, _RISK / _STARTS) >= precision).any():
                return f"A model like this one needs about {ceil(images * growth):,}."
        return f"This model's surer answers are right only {precisions.max():.1%} of the time."


def _flawless_run(precision: float, risk: float) -> int:
    """How many right answers in a row it takes to show a precision."""
    return ceil(log(risk) / log(precision))
