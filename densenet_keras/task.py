"""Everything that differs between choosing one class and selecting several labels.

`truth` is class indices [N] for one class. For several labels it is 0 or 1 [N, C], with NaN for
a label that is ignored. Logits and probabilities are [N, C].
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from densenet_keras.errors import InputError
from densenet_keras.spec import LabelSpec


@dataclass(frozen=True)
class Task(ABC):
    labels: LabelSpec

    # Keras's name for the head's activation.
    activation: ClassVar[str]
    # The main score, as a key and in a sentence.
    score_name: ClassVar[str]
    score_title: ClassVar[str]
    _score_format: ClassVar[str]

    @staticmethod
    def of(labels: LabelSpec) -> Task:
        return MultiLabel(labels) if labels.multi_label else SingleLabel(labels)

    def format(self, score: float | None, signed: bool = False) -> str:
        return "-" if score is None else format(score, "+" * signed + self._score_format)

    def marks(self, truth: np.ndarray) -> np.ndarray:
        """Either form of truth as float32 [N, C]: 1, 0, or NaN for an ignored label."""
        if truth.ndim == 1:
            truth = truth[:, None] == np.arange(len(self.labels.names))
        return truth.astype(np.float32, copy=False)

    def log_loss(self, logits: np.ndarray, truth: np.ndarray) -> float:
        """The mean cross-entropy of an image's class, or of one label that is not ignored."""
        losses = self.cross_entropies(logits.astype(float), self.marks(truth))
        return float(np.nansum(losses) / max(np.sum(~np.isnan(losses)), 1))

    def is_right(self, probabilities: np.ndarray, truth: np.ndarray) -> np.ndarray:
        """Whether each image's whole answer is right. Leading axes, such as exits, are kept."""
        marks = self.marks(truth)
        return ((self.selected(probabilities) == marks) | np.isnan(marks)).all(axis=-1)

    @abstractmethod
    def encode(self, labels: np.ndarray) -> np.ndarray:
        """What `Split.labels_by` gives, as this task's truth."""

    @abstractmethod
    def activate(self, logits: np.ndarray) -> np.ndarray:
        """Probabilities from logits."""

    @abstractmethod
    def logits_of(self, probabilities: np.ndarray) -> np.ndarray:
        """The inverse of `activate`, kept finite."""

    @abstractmethod
    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """The model's answers, in the form of `truth`."""

    @abstractmethod
    def selected(self, probabilities: np.ndarray) -> np.ndarray:
        """The model's answers, as bool [N, C]."""

    @abstractmethod
    def confidence(self, probabilities: np.ndarray) -> np.ndarray:
        """How sure the model is of each image's whole answer, from 0 to 1."""

    @abstractmethod
    def cross_entropies(self, logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The loss of each choice against targets [N, C], which may be soft."""

    @abstractmethod
    def smoothed(self, marks: np.ndarray, amount: float) -> np.ndarray:
        """Targets with this share of each choice spread evenly over its outcomes."""

    @abstractmethod
    def prior_logits(self, truth: np.ndarray) -> np.ndarray:
        """The logits [C] of a model that knows only how common each class is."""

    @abstractmethod
    def score(self, probabilities: np.ndarray, truth: np.ndarray) -> float | None:
        """Accuracy or mean AUROC; None if these images cannot measure it."""

    @abstractmethod
    def baseline(self, truth: np.ndarray) -> float:
        """The best score of a model that always gives the same answer."""


class SingleLabel(Task):
    activation = "softmax"
    score_name = score_title = "accuracy"
    _score_format = ".1%"

    def encode(self, labels: np.ndarray) -> np.ndarray:
        if labels.ndim == 2:
            raise InputError(
                "The data has several labels an image, but the model picks one class. Train a "
                "model on this data, or pass --label-separator none if each cell is one label."
            )
        return labels

    def activate(self, logits: np.ndarray) -> np.ndarray:
        return np.exp(_log_softmax(logits))

    def logits_of(self, probabilities: np.ndarray) -> np.ndarray:
        return np.log(probabilities.astype(float).clip(1e-38))

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities.argmax(axis=-1)

    def selected(self, probabilities: np.ndarray) -> np.ndarray:
        return self.decide(probabilities)[..., None] == np.arange(probabilities.shape[-1])

    def confidence(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities.max(axis=-1)

    def cross_entropies(self, logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return -np.sum(targets * _log_softmax(logits), axis=-1)

    def smoothed(self, marks: np.ndarray, amount: float) -> np.ndarray:
        return (1 - amount) * marks + amount / marks.shape[-1]

    def prior_logits(self, truth: np.ndarray) -> np.ndarray:
        logits = np.log(np.bincount(truth, minlength=len(self.labels.names)) + 0.5)
        return logits - logits.mean()

    def score(self, probabilities: np.ndarray, truth: np.ndarray) -> float | None:
        return float(np.mean(self.decide(probabilities) == truth)) if len(truth) else None

    def baseline(self, truth: np.ndarray) -> float:
        return float(np.bincount(truth).max() / len(truth))


class MultiLabel(Task):
    activation = "sigmoid"
    score_name, score_title = "mean_auroc", "mean AUROC"
    _score_format = ".3f"

    def encode(self, labels: np.ndarray) -> np.ndarray:
        return self.marks(labels)

    def activate(self, logits: np.ndarray) -> np.ndarray:
        return np.exp(-np.logaddexp(0, -logits))

    def logits_of(self, probabilities: np.ndarray) -> np.ndarray:
        clipped = probabilities.astype(float).clip(1e-38, 1 - 1e-9)
        return np.log(clipped) - np.log1p(-clipped)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities >= np.array(self.labels.thresholds)

    def selected(self, probabilities: np.ndarray) -> np.ndarray:
        return self.decide(probabilities)

    def confidence(self, probabilities: np.ndarray) -> np.ndarray:
        # Each label's odds are counted from its own threshold.
        thresholds = np.array(self.labels.thresholds, np.float32).clip(1e-6, 1 - 1e-6)
        present, absent = probabilities * (1 - thresholds), (1 - probabilities) * thresholds
        return np.prod(np.maximum(present, absent) / (present + absent), axis=-1)

    def cross_entropies(self, logits: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return np.logaddexp(0, logits) - targets * logits

    def smoothed(self, marks: np.ndarray, amount: float) -> np.ndarray:
        return (1 - amount) * marks + amount / 2

    def prior_logits(self, truth: np.ndarray) -> np.ndarray:
        return np.log((np.sum(truth == 1, axis=0) + 0.5) / (np.sum(truth == 0, axis=0) + 0.5))

    def score(self, probabilities: np.ndarray, truth: np.ndarray) -> float | None:
        known = [
            area for area in map(auroc, probabilities.T, truth.T, strict=True) if area is not None
        ]
        return float(np.mean(known)) if known else None

    def baseline(self, truth: np.ndarray) -> float:
        return 0.5


def auroc(scores: np.ndarray, marks: np.ndarray) -> float | None:
    """The chance that an image with the label outscores one without; None if a side is empty."""
    positives, negatives = scores[marks == 1], scores[marks == 0]
    if not len(positives) or not len(negatives):
        return None
    return float(share_below(positives, negatives).mean())


def share_below(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each score, the share of `others` below it. A tie counts half."""
    ranked = np.sort(others)
    return (ranked.searchsorted(scores) + ranked.searchsorted(scores, "right")) / (2 * len(others))


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
