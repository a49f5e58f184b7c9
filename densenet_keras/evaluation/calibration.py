"""Turning a trained head's logits into true probabilities, and choosing thresholds."""

from dataclasses import dataclass

import numpy as np

from densenet_keras.data.examples import some_of
from densenet_keras.evaluation.curves import Roc
from densenet_keras.spec import LabelSpec
from densenet_keras.task import MultiLabel, Task

FEWEST_IMAGES = 20
# A threshold is fitted only where this many images have the label, and as many lack it.
FEWEST_FOR_THRESHOLD = 10
DEFAULT_THRESHOLD = 0.5

# Standard deviations of the priors, which keep a few images from moving anything far: of the
# temperature's logarithm, of the offsets' common slope on how common a class is, and of the rest
# of each offset.
_TEMPERATURE_SPREAD, _SLOPE_SPREAD, _OFFSET_SPREAD = 1.5, 1.0, 0.4
_LOG_TEMPERATURES = np.log([0.01, 100])


@dataclass(frozen=True)
class Calibration:
    """The calibrated logits are `logits / temperature + offsets`."""

    temperature: float
    offsets: np.ndarray
    # On the calibrated probabilities; None for a model that picks one class.
    thresholds: tuple[float, ...] | None
    # What could not be fitted, in sentences for the user.
    notes: tuple[str, ...] = ()

    def apply(self, logits: np.ndarray) -> np.ndarray:
        return logits / self.temperature + self.offsets


def calibrate(
    labels: LabelSpec,
    logits: np.ndarray,
    truth: np.ndarray,
    *,
    training_truth: np.ndarray | None = None,
    balance: bool = False,
) -> Calibration:
    """Fit a temperature, an offset for each class and any thresholds on held-out logits.

    Args:
        labels: The model's classes.
        logits: Of validation images, or out of fold, from a head trained without any balancing.
        truth: Their labels. There may be none at all.
        training_truth: The labels that the head learned from, which say how common each class is.
        balance: Give the probabilities that would hold if all classes were equally common.
    """
    task, notes = Task.of(labels), []
    marks, logits = task.marks(truth), logits.astype(float)
    prior = task.prior_logits(truth if training_truth is None else training_truth)
    present = (marks == 1).any(axis=0)

    temperature, offsets = 1.0, np.zeros(len(prior))
    if len(truth) < FEWEST_IMAGES:
        notes.append(
            f"The scores are not calibrated: that takes {FEWEST_IMAGES} held-out images, and there "
            f"are {len(truth)}. A score of 0.9 need not be right nine times in ten."
        )
    else:
        # Balanced scores must not take on the held-out images' own class shares.
        shift = task.prior_logits(truth) - prior if balance else offsets
        temperature, offsets = _fit(task, logits, marks, prior, shift, present)
    if len(truth) and not present.all():
        notes.append(
            f"No held-out image has {_named(labels, ~present)}, so nothing checks those scores."
        )
    if balance:
        offsets = offsets - prior
    if not isinstance(task, MultiLabel):
        return Calibration(temperature, offsets, None, tuple(notes))

    thresholds = np.full(len(prior), DEFAULT_THRESHOLD)
    if not balance:  # Even odds are the right threshold for balanced scores.
        probabilities = task.activate(logits / temperature + offsets)
        enough = np.minimum(*(np.sum(marks == side, 0) for side in (0, 1))) >= FEWEST_FOR_THRESHOLD
        for index in np.flatnonzero(enough):
            thresholds[index] = Roc.of(probabilities[:, index], marks[:, index]).best_f1_threshold()
        if not enough.all():
            notes.append(
                f"The threshold stays at {DEFAULT_THRESHOLD} for {_named(labels, ~enough)}: "
                f"fitting one takes {FEWEST_FOR_THRESHOLD} held-out images with the label and as "
                "many without."
            )
    return Calibration(temperature, offsets, tuple(thresholds.tolist()), tuple(notes))


def fit_temperature(logits: np.ndarray, truth: np.ndarray) -> float:
    """The best divisor of the logits with no offsets, at which epochs or heads compare fairly."""
    classes = logits.shape[1]
    task = Task.of(LabelSpec(("",) * classes, (0.5,) * classes if truth.ndim == 2 else None))
    zeros = np.zeros(classes)
    return _fit(task, logits.astype(float), task.marks(truth), zeros, zeros, zeros > 0)[0]


def cross_fitted_selection(
    scores: np.ndarray, marks: np.ndarray, units: np.ndarray | None, folds: int = 5
) -> np.ndarray:
    """Whether each image reaches a label's threshold that was fitted on the other folds."""
    units = np.arange(len(marks)) if units is None else np.unique(units, return_inverse=True)[1]
    # Units are dealt out in order of their positives, so that every fold gets its share.
    dealt = np.argsort(np.bincount(units, marks == 1), kind="stable")
    fold_of, selected = np.argsort(dealt)[units] % folds, scores >= DEFAULT_THRESHOLD
    for held in fold_of == np.arange(folds)[:, None]:
        if 1 in marks[~held]:
            selected[held] = scores[held] >= Roc.of(scores[~held], marks[~held]).best_f1_threshold()
    return selected


def _fit(
    task: Task,
    logits: np.ndarray,
    marks: np.ndarray,
    prior: np.ndarray,
    shift: np.ndarray,
    adjustable: np.ndarray,
) -> tuple[float, np.ndarray]:
    """The most probable temperature and offsets under which `shift` explains the marks.

    The temperature scales what the logits add to `prior`. The offsets share a slope on `prior`, so
    that rare classes borrow strength from each other, and `adjustable` classes also get their own.
    """
    from scipy.optimize import minimize

    # Laplace's rule: a few images that are all right are no evidence of certainty.
    choices = np.sum(~np.isnan(task.cross_entropies(logits, marks)))
    targets = task.smoothed(marks.astype(float), 1 / (choices + 2))
    spreads = np.r_[_TEMPERATURE_SPREAD, _SLOPE_SPREAD, np.full(len(prior), _OFFSET_SPREAD)]

    evidence, ignored, positives = logits - prior, np.isnan(marks), np.sum(marks == 1, axis=0)
    # The search takes far fewer steps in units of each value's rough standard error.
    counts = np.r_[len(marks), positives @ prior**2, positives]
    unit = 1 / np.sqrt(counts / 4 + 1 / spreads**2)

    def offsets_of(values: np.ndarray) -> np.ndarray:
        return (1 + values[1]) * prior + values[2:] * adjustable

    def loss_and_gradient(position: np.ndarray) -> tuple[float, np.ndarray]:
        values = position * unit
        scaled = evidence / np.exp(values[0])
        calibrated = scaled + (offsets_of(values) + shift)
        errors = np.where(ignored, 0, task.activate(calibrated) - targets)
        totals = errors.sum(axis=0)
        gradient = np.r_[-np.vdot(errors, scaled), totals @ prior, totals * adjustable]
        penalty = np.sum((values / spreads) ** 2) / 2
        loss = np.nansum(task.cross_entropies(calibrated, targets)) + penalty
        return loss, (gradient + values / spreads**2) * unit

    bounds = [_LOG_TEMPERATURES / unit[0], *[(None, None)] * (len(spreads) - 1)]
    search = minimize(
        loss_and_gradient, 0 * unit, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7
    )
    best = search.x * unit
    temperature = float(np.exp(best[0]))
    return temperature, offsets_of(best) - prior / temperature


def _named(labels: LabelSpec, chosen: np.ndarray) -> str:
    return some_of([labels.names[index] for index in np.flatnonzero(chosen)])
