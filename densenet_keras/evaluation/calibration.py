"""What is fitted on validation data after training: a temperature, and thresholds."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_softmax, logit, softmax
from sklearn.metrics import precision_recall_curve

_TEMPERATURE_RANGE = (0.05, 20.0)


def log_loss(logits: np.ndarray, truth: np.ndarray, doubt: float = 0.0) -> float:
    """Cross-entropy against labels that are each wrong with probability `doubt`."""
    if truth.ndim == 2:  # Every label is its own choice between absent and present.
        logits = np.stack([np.zeros(logits.size), logits.ravel()], axis=1)
        truth = truth.ravel().astype(int)
    log_probabilities = log_softmax(logits, axis=1)
    right = log_probabilities[np.arange(len(truth)), truth]
    return float(-np.mean((1 - doubt) * right + doubt * log_probabilities.mean(axis=1)))


def fit_temperature(logits: np.ndarray, truth: np.ndarray) -> float:
    """The divisor of the logits under which a score of 0.9 is right nine times in ten."""
    # Laplace's rule: a few images that are all right are no evidence of certainty.
    doubt = 1 / (truth.size + 2)
    best = minimize_scalar(
        lambda log_t: log_loss(logits / np.exp(log_t), truth, doubt),
        bounds=np.log(_TEMPERATURE_RANGE),
        method="bounded",
    )
    return float(np.exp(best.x))


def untempered(probabilities: np.ndarray, temperature: float, multi_label: bool) -> np.ndarray:
    """The probabilities as they were before the temperature divided their logits."""
    scores = probabilities.astype(float).clip(1e-38, 1 - 1e-9)
    if multi_label:
        return expit(logit(scores) * temperature)
    return softmax(np.log(scores) * temperature, axis=1)


def reliability(probabilities: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each tenth of confidence that occurs: its mean, its hit rate and its share of answers."""
    if truth.ndim == 2:
        confidence, right = probabilities.ravel(), truth.ravel()
    else:
        confidence, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == truth
    _, bins, counts = np.unique(
        np.minimum((confidence * 10).astype(int), 9), return_inverse=True, return_counts=True
    )
    means = (np.bincount(bins, values) / counts for values in (confidence, right))
    return *means, counts / counts.sum()


def calibration_error(probabilities: np.ndarray, truth: np.ndarray) -> float:
    """The mean gap between confidence and hit rate."""
    confidence, hit_rate, share = reliability(probabilities, truth)
    return float(np.abs(confidence - hit_rate) @ share)


def fit_thresholds(probabilities: np.ndarray, truth: np.ndarray) -> tuple[float, ...]:
    """For each label, the threshold with the best F1; 0.5 where the images cannot tell."""
    return tuple(map(_best_threshold, probabilities.T, truth.T > 0))


def _best_threshold(scores: np.ndarray, present: np.ndarray) -> float:
    if present.all() or not present.any():
        return 0.5
    precision, recall, cuts = precision_recall_curve(present, scores)
    best = np.argmax((precision * recall / np.maximum(precision + recall, 1e-9))[:-1])
    # Halfway to the next score down, so that rounding cannot flip an image.
    return float((cuts[best] + (cuts[best - 1] if best else 0)) / 2)
