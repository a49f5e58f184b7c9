"""What the report reads from an evaluation: confusions, mistakes and doubtful labels."""

from typing import NamedTuple

import numpy as np

from densenet_keras.evaluation import Evaluation

# A calibrated model gives a right label so little only once in fifty times.
_DOUBTFUL_BELOW = 0.02


class Mistake(NamedTuple):
    row: int
    # The class whose evidence is worth seeing, and what the model gave it.
    suspect: str
    score: float
    labelled: str
    # The probability that the model gave to the label it was marked against.
    support: float
    # Whether the suspect is one of several labels, which the model failed to give.
    missed: bool

    @property
    def looks_mislabelled(self) -> bool:
        # Among many classes, a model that is merely unsure also gives the label very little.
        return self.support < _DOUBTFUL_BELOW and (self.missed or self.score > 0.5)


def mistakes(result: Evaluation) -> list[Mistake]:
    """Every image that the model got wrong, starting with the label that it believes least.

    >>> [result.files[mistake.row] for mistake in mistakes(result)]
    """
    names, truth, scores = result.labels.names, result.truth, result.probabilities
    rows = np.arange(len(truth))
    if result.labels.multi_label:
        is_wrong = (scores >= result.labels.thresholds) != (truth > 0)
        supports = np.where(is_wrong, np.where(truth > 0, scores, 1 - scores), np.inf)
        suspects, support, wrong = supports.argmin(1), supports.min(1), is_wrong.any(1)
    else:
        suspects, support = scores.argmax(1), scores[rows, truth]
        wrong = suspects != truth

    def mistake(row: int) -> Mistake:
        present = np.flatnonzero(truth[row]) if result.labels.multi_label else [truth[row]]
        labelled = ", ".join(names[index] for index in present) or "nothing"
        suspect = suspects[row]
        score, missed = float(scores[row, suspect]), suspect in present
        return Mistake(row, names[suspect], score, labelled, float(support[row]), missed)

    return list(map(mistake, sorted(rows[wrong].tolist(), key=support.__getitem__)))


def confusion_matrix(result: Evaluation) -> np.ndarray:
    """Counts, with the true class in the row and the predicted class in the column."""
    matrix = np.zeros((len(result.labels.names),) * 2, int)
    np.add.at(matrix, (result.truth, result.probabilities.argmax(axis=1)), 1)
    return matrix


def most_confused(matrix: np.ndarray, most: int) -> list[tuple[int, int, int]]:
    """The commonest (true class, predicted class, count), among the wrong answers."""
    pairs = [(row, col, matrix[row, col]) for row, col in np.argwhere(matrix) if row != col]
    return sorted(pairs, key=lambda pair: -pair[2])[:most]
