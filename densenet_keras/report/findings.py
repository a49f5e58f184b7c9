"""What the report reads from an evaluation: confusions, mistakes and doubtful labels."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from densenet_keras.evaluation import Evaluation

# A label that a calibrated model gives so little is right less than once in fifty times.
DOUBTFUL_BELOW = 0.02


class Mistake(NamedTuple):
    row: int
    # The class whose evidence is worth seeing, and what the model gave it.
    suspect: str
    score: float
    labels: tuple[str, ...]
    # The probability that the model gave to the label it was marked against.
    support: float
    # Whether the suspect is one of several labels, which the model failed to give.
    missed: bool

    @property
    def labelled(self) -> str:
        return ", ".join(self.labels) or "nothing"

    @property
    def looks_mislabelled(self) -> bool:
        # Among many classes, a model that is merely unsure also gives the label very little.
        return self.support < DOUBTFUL_BELOW and (self.missed or self.score > 0.5)


def mistakes(result: Evaluation) -> list[Mistake]:
    """Every image that the model got wrong, starting with the label that it believes least.

    >>> [result.files[mistake.row] for mistake in mistakes(result)]
    """
    task, names, scores = result.task, result.labels.names, result.probabilities

    def mistake(row: int) -> Mistake:
        score, (marks,) = scores[row], task.marks(result.truth[row : row + 1])
        if result.labels.multi_label:
            is_wrong = (task.selected(score) != marks) & ~np.isnan(marks)
            supports = np.where(is_wrong, np.where(marks == 1, score, 1 - score), np.inf)
            suspect, support = supports.argmin(), supports.min()
        else:
            suspect, support = score.argmax(), score[result.truth[row]]
        labels = tuple(names[index] for index in np.flatnonzero(marks == 1))
        missed = bool(marks[suspect] == 1)
        return Mistake(row, names[suspect], float(score[suspect]), labels, float(support), missed)

    wrong = np.flatnonzero(~task.is_right(scores, result.truth))
    return sorted(map(mistake, wrong.tolist()), key=lambda mistake: mistake.support)


class Confusions(NamedTuple):
    """Which class was taken for which, by index. A full matrix is too large for many classes."""

    # By (true class, answer).
    counts: Counter[tuple[int, int]]
    # By true class.
    totals: Counter[int]
    # Each (true class, wrong answer, count), the commonest first.
    pairs: list[tuple[int, int, int]]

    @classmethod
    def of(cls, result: Evaluation) -> Confusions:
        truth, answers = result.truth.tolist(), result.task.decide(result.probabilities).tolist()
        counts = Counter(zip(truth, answers, strict=True))
        pairs = [(*pair, count) for pair, count in counts.most_common() if pair[0] != pair[1]]
        return cls(counts, Counter(truth), pairs)


def weakest_first(result: Evaluation) -> list[str]:
    """The classes that were scored, by recall or, for several labels an image, by AUROC."""
    figure = "auroc" if result.labels.multi_label else "recall"
    scores = {name: figures[figure] for name, figures in result.per_class.items()}
    return sorted(scores, key=lambda name: np.inf if scores[name] is None else scores[name])
