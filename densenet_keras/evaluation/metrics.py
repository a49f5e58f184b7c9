"""Figures from probabilities and true labels."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.stats import binomtest, rankdata
from sklearn.metrics import average_precision_score

from densenet_keras.evaluation.calibration import calibration_error
from densenet_keras.images import ImageSource
from densenet_keras.spec import LabelSpec


@dataclass(frozen=True, repr=False)
class Evaluation:
    """How a model did on some images. Print it, or read it as `result["accuracy"]`."""

    labels: LabelSpec
    # Class indices [N], or 0/1 [N, C] for multi-label data.
    truth: np.ndarray
    probabilities: np.ndarray
    split: str = "all"
    files: list[str] = field(default_factory=list)
    left_out: int = 0
    # The original image of each row.
    source: Callable[[int], ImageSource] | None = None
    # Of an adaptive model: the exit that answered each image, counted from 1.
    exits: np.ndarray | None = None

    @property
    def score_name(self) -> str:
        return "mean_auroc" if self.labels.multi_label else "accuracy"

    @cached_property
    def score(self) -> float | None:
        if not self.labels.multi_label:
            return float(np.mean(self.probabilities.argmax(axis=1) == self.truth))
        aurocs = [auroc for auroc in self._aurocs if auroc is not None]
        return float(np.mean(aurocs)) if aurocs else None

    @cached_property
    def _aurocs(self) -> list[float | None]:
        """All labels at once, as fitting exits takes hundreds. None where all images agree."""
        present = self.truth > 0
        positives, negatives = present.sum(axis=0), (~present).sum(axis=0)
        rank_sums = (rankdata(self.probabilities, axis=0) * present).sum(axis=0)
        wins, pairs = rank_sums - positives * (positives + 1) / 2, positives * negatives
        return [
            float(won / count) if count else None for won, count in zip(wins, pairs, strict=True)
        ]

    def __getitem__(self, figure: str) -> Any:
        return self._figures[figure]

    def __getattr__(self, figure: str) -> Any:
        if figure.startswith("_") or figure not in self._figures:
            raise AttributeError(figure)
        return self._figures[figure]

    def to_dict(self) -> dict[str, Any]:
        return dict(self._figures)

    @cached_property
    def _figures(self) -> dict[str, Any]:
        figures = self._multi_label() if self.labels.multi_label else self._single_label()
        if self.exits is not None:
            figures["exit_shares"] = (np.bincount(self.exits)[1:] / len(self.exits)).tolist()
        return {
            "split": self.split,
            "images": len(self.truth),
            "left_out": self.left_out,
            "calibration_error": calibration_error(self.probabilities, self.truth),
            **figures,
        }

    def _single_label(self) -> dict[str, Any]:
        predicted = self.probabilities.argmax(axis=1)
        per_class = {
            name: _hit_rates(self.truth == index, predicted == index)
            for index, name in enumerate(self.labels.names)
            if index in self.truth
        }
        return {
            "accuracy": self.score,
            "balanced_accuracy": _mean(per_class, "recall"),
            "per_class": per_class,
        }

    def _multi_label(self) -> dict[str, Any]:
        per_class = {}
        for index, threshold in enumerate(self.labels.thresholds or ()):
            present, scores = self.truth[:, index] > 0, self.probabilities[:, index]
            rankable = present.any() and not present.all()
            per_class[self.labels.names[index]] = {
                **_hit_rates(present, scores >= threshold),
                "auroc": self._aurocs[index],
                "average_precision": (
                    float(average_precision_score(present, scores)) if rankable else None
                ),
                "threshold": threshold,
            }
        return {
            "mean_auroc": self.score,
            "mean_average_precision": _mean(per_class, "average_precision"),
            "per_class": per_class,
        }

    def interval(self) -> tuple[float, float] | None:
        """The score's 95% confidence interval: Wilson's for accuracy, DeLong's for mean AUROC."""
        images = len(self.truth)
        if self.score is None:
            return None
        if not self.labels.multi_label:
            low, high = binomtest(round(self.score * images), images).proportion_ci(method="wilson")
            return float(low), float(high)
        columns = zip(self.truth.T > 0, self.probabilities.T, strict=True)
        influences = [_influence(*column) for column in columns if 0 < column[0].sum() < images]
        margin = 1.96 * float(np.linalg.norm(np.mean(influences, axis=0)))
        return max(0.0, self.score - margin), min(1.0, self.score + margin)

    def headline(self) -> str:
        where = "images (no split is held out)" if self.split == "all" else f"{self.split} images"
        if self.labels.multi_label:
            first = f"Mean AUROC {_cell(self['mean_auroc'])}"
            second = f"mean average precision {_cell(self['mean_average_precision'])}"
        else:
            first = f"Accuracy {self['accuracy']:.1%}"
            second = f"balanced accuracy {self['balanced_accuracy']:.1%}"
        return f"{first} on {len(self.truth):,} {where}; {second}."

    def __repr__(self) -> str:
        per_class = self["per_class"]
        columns = list(next(iter(per_class.values())))
        lines = ["  ".join([*(f"{column:>9}" for column in columns), "class"])]
        for name, row in per_class.items():
            cells = (_cell(row[column]).rjust(max(9, len(column))) for column in columns)
            lines.append("  ".join([*cells, name]))
        if self.exits is not None:
            shares = (f"{share:.0%} at exit {n}" for n, share in enumerate(self["exit_shares"], 1))
            lines.append(f"Answered: {', '.join(shares)}.")
        return "\n".join([*lines, self.headline()])


def _influence(present: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """How far each image moves one label's AUROC."""
    ranks, influence = rankdata(scores), np.empty(len(scores))
    for side, sign in ((present, 1), (~present, -1)):
        share_outranked = (ranks[side] - rankdata(scores[side])) / np.sum(~side)
        influence[side] = sign * (share_outranked - share_outranked.mean()) / np.sum(side)
    return influence


def _hit_rates(present: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
    hits, images, claims = (int(x.sum()) for x in (present & predicted, present, predicted))
    return {
        "images": images,
        "recall": hits / images if images else None,
        "precision": hits / claims if claims else None,
    }


def _mean(per_class: dict[str, dict[str, Any]], figure: str) -> float | None:
    known = [row[figure] for row in per_class.values() if row[figure] is not None]
    return float(np.mean(known)) if known else None


def _cell(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
