"""Telling whether an image is unlike those that a model was trained on. Needs no TensorFlow.

The training images' features lie close to a few directions. An image is unfamiliar if those
directions leave too much of its features unexplained, or if it shows nothing at all.
"""

import base64
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from densenet_keras.errors import InputError

_MOST_DIRECTIONS = 32
# So that the summary holds what images have in common, and never one image's own features.
_IMAGES_A_DIRECTION = 8
_FEWEST_IMAGES, _MOST_IMAGES = 8, 5000
_FOLDS, _ITERATIONS = 5, 6
# Half of the 3% that is promised, since a few validation images place the cut only roughly.
_FALSE_ALARMS = 0.015
# Less than this is rounding.
_LEAST_UNEXPLAINED = 1e-5
# Neighbouring pixels of a photo correlate by 0.6 or more, and those of resized noise by under 0.3.
_LEAST_CORRELATION = 0.35


@dataclass(frozen=True, eq=False)
class Familiarity:
    """The summary for one head."""

    # Orthonormal columns, [features, directions].
    directions: np.ndarray
    # The largest share of a familiar image's squared features that they leave unexplained.
    cut: float

    @classmethod
    def of(cls, summary: str, head_name: str, width: int) -> Familiarity | None:
        """One head's part of `ModelSpec.familiar`, if there is one for features of this width."""
        if not (parts := summary.split()):
            return None
        exit = re.fullmatch(r"exit(\d+)", head_name)
        try:
            cut, rows, values = parts[: int(exit[1]) if exit else None][-1].split(",")
            directions = np.frombuffer(base64.b64decode(values), "<f2").reshape(int(rows), -1)
            found = cls(directions.astype(np.float32), float(cut))
        except ValueError as error:
            raise InputError(
                "The model's summary of its training images is damaged. Copy it again."
            ) from error
        return found if len(directions) == width else None

    def encode(self) -> str:
        values = base64.b64encode(self.directions.astype("<f2").tobytes()).decode()
        return f"{self.cut!r},{len(self.directions)},{values}"

    def is_unfamiliar(self, features: Any, pixels: Any, ops: Any = np) -> Any:
        """A boolean for each image. In a graph, `ops` is `keras.ops`."""
        unexplained, whole = self.squares(features, ops)
        return (unexplained >= self.cut * whole) | shows_nothing(pixels, ops)

    def squares(self, features: Any, ops: Any = np) -> tuple[Any, Any]:
        """Each image's sum of squares: of what the directions leave, and of all its features."""
        rest = features - (features @ self.directions) @ self.directions.T
        return ops.sum(rest * rest, axis=1), ops.sum(features * features, axis=1)


def shows_nothing(pixels: Any, ops: Any = np) -> Any:
    """Whether each frame is blank or noise, so that a pixel says nothing of its neighbour.

    The features of such a frame can pass for those of a plain background.
    """
    rows = ops.array(pixels[:, :: max(1, pixels.shape[1] // 32)], "float32")
    rows = rows - ops.mean(rows, axis=(1, 2), keepdims=True)
    variance = ops.mean(rows * rows, axis=(1, 2, 3))
    covariance = ops.mean(rows[:, :, 1:] * rows[:, :, :-1], axis=(1, 2, 3))
    # The added half is for a flat frame whose pixels differ by rounding.
    return ops.abs(covariance) < _LEAST_CORRELATION * variance + 0.5


def summarise(
    train: np.ndarray | Sequence[np.ndarray], validation: np.ndarray | Sequence[np.ndarray]
) -> str:
    """The text for `ModelSpec.familiar`, which is empty if there are too few images.

    Each argument is the head's input [images, features], or a list of those, one for each exit.
    """
    if isinstance(train, np.ndarray):
        train, validation = [train], [np.asarray(validation)]
    return joined(_fit(*pair) for pair in zip(train, validation, strict=True))


def joined(exits: Iterable[Familiarity | None]) -> str:
    """A summary for every exit, or for none."""
    parts = [one.encode() if one else "" for one in exits]
    return " ".join(parts) if all(parts) else ""


def _fit(train: np.ndarray, validation: np.ndarray) -> Familiarity | None:
    train = _unit_rows(np.random.default_rng(0).permutation(train)[:_MOST_IMAGES])
    images, width = train.shape
    count = min(_MOST_DIRECTIONS, images // _IMAGES_A_DIRECTION, width // 4)
    if images < _FEWEST_IMAGES or not count:
        return None
    directions = _main_directions(train, count)
    # Each training image is measured against directions that were found without it.
    folds = np.arange(images) % _FOLDS
    held_out = [
        _log_unexplained(train[folds == fold], _main_directions(train[folds != fold], count))
        for fold in range(_FOLDS)
    ]
    unseen = _log_unexplained(_unit_rows(validation.reshape(-1, width)), directions)
    return Familiarity(directions, float(np.exp(_cut(np.concatenate(held_out), unseen))))


def _cut(train: np.ndarray, validation: np.ndarray) -> float:
    """A value that few new images exceed.

    The training images are many, but the network has learned them, which draws them together.
    So they give the spread, and the validation images say how much further out new images lie.
    """
    shift = max(0.0, validation.mean() - train.mean()) if len(validation) else 0.0
    both = np.concatenate([train + shift, validation])
    # The last two take over if the tail is heavy, or the validation images spread more widely.
    cuts = [_prediction_bound(both, _FALSE_ALARMS), np.quantile(both, 0.98)]
    if len(validation) >= _FEWEST_IMAGES:
        cuts.append(_prediction_bound(validation, 2 * _FALSE_ALARMS))
    return max(cuts)


def _prediction_bound(values: np.ndarray, chance: float) -> float:
    """What the next draw from the same normal distribution exceeds with this chance."""
    from scipy.special import stdtrit

    deviations = stdtrit(len(values) - 1, 1 - chance) * np.sqrt(1 + 1 / len(values))
    return float(values.mean() + deviations * values.std(ddof=1))


def _unit_rows(features: np.ndarray) -> np.ndarray:
    features = features[np.isfinite(features).all(axis=1)].astype(np.float32)
    return features / np.linalg.norm(features, axis=1, keepdims=True).clip(1e-20)


def _main_directions(rows: np.ndarray, count: int) -> np.ndarray:
    """By subspace iteration, which takes linear time. Rounded as they will be stored."""
    directions = np.random.default_rng(0).standard_normal((rows.shape[1], count), np.float32)
    for _ in range(_ITERATIONS):
        directions = np.linalg.qr(rows.T @ (rows @ directions)).Q
    return directions.astype(np.float16).astype(np.float32)


def _log_unexplained(unit_rows: np.ndarray, directions: np.ndarray) -> np.ndarray:
    return np.log(Familiarity(directions, 1.0).squares(unit_rows)[0] + _LEAST_UNEXPLAINED)
