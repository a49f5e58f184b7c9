"""The report's line charts, as geometry. The template draws them in SVG, so names stay text."""

from collections.abc import Mapping, Sequence
from math import ceil, floor, log10
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from densenet_keras.evaluation import Evaluation
from densenet_keras.evaluation.curves import Reliability
from densenet_keras.report.findings import weakest_first

_MOST_POINTS = 200
# As many lines as there are colours that are easy to tell apart.
_MOST_LINES = 8
_MOST_ROC_CHARTS = 4
_LEAST_IN_A_POINT = 5

type Epoch = Mapping[str, Any]


class Line(NamedTuple):
    name: str
    x: ArrayLike
    y: ArrayLike
    # A figure to show beside the name.
    detail: str = ""


class Chart(NamedTuple):
    """Positions run from 0 to 1, rightwards and upwards."""

    x_label: str
    y_label: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: list[tuple[Line, list[tuple[float, float]]]]
    diagonal: bool


def learning_curves(result: Evaluation, history: Sequence[Epoch], kept: Epoch) -> list[Chart]:
    """The losses and the validation score. The kept model is a point of its own on each."""
    epochs = [epoch for epoch in history if epoch["phase"] != "final head"]
    score = f"val_{result.score_name}"
    if result.split == "validation":
        kept = {**kept, score: result.score}

    def line(name: str, figure: str, records: Sequence[Epoch], detail: str = "") -> list[Line]:
        points = {one["epoch"]: one[figure] for one in records if one.get(figure) is not None}
        return [Line(name, list(points), list(points.values()), detail)] if points else []

    def validation(figure: str, kept_value: str) -> list[Line]:
        last = line("the kept model", figure, [kept], kept_value) if "epoch" in kept else []
        return [*line("validation", figure, epochs), *last]

    losses = validation("val_loss", f"{kept.get('val_loss') or 0:.3f}")
    losses += line("training, with smoothed labels", "loss", epochs)
    scores = validation(score, result.task.format(kept.get(score)))
    titled = {result.task.score_title: scores, "loss": losses}
    return [_chart("epoch", title, lines) for title, lines in titled.items() if lines]


def roc_curves(result: Evaluation) -> list[Chart]:
    """One curve for two classes, or one for each of the weakest labels."""
    if result.labels.multi_label:
        names = weakest_first(result)[: _MOST_ROC_CHARTS * _MOST_LINES]
        areas = {name: result.per_class[name]["auroc"] for name in names}
    elif len(result.labels.names) == 2:
        # The two classes' curves mirror each other, and the rarer is the one that people look for.
        rarer = min(reversed(result.per_class), key=lambda name: result.per_class[name]["images"])
        areas = {rarer: result.auroc}
    else:
        return []
    curves = result.roc_curves()
    lines = [
        Line(name, *curves[name], f"AUROC {area:.3f}")
        for name, area in areas.items()
        if area is not None
    ]
    return [
        _chart("false positive rate", "true positive rate", lines[at : at + _MOST_LINES], True)
        for at in range(0, len(lines), _MOST_LINES)
    ]


def calibration(result: Evaluation) -> Chart | None:
    """A line for each of the classes whose scores are furthest from the truth."""
    errors = {name: error or 0 for name, error in result.calibration_errors.items()}
    curves = result.reliability()
    lines = [
        Line(name, *_pooled(curves[name]), f"error {errors[name]:.1%}")
        for name in sorted(errors, key=lambda name: -errors[name])[:_MOST_LINES]
    ]
    return _chart("score", "share that is right", lines, True) if lines else None


def _pooled(curve: Reliability) -> tuple[np.ndarray, np.ndarray]:
    """Join neighbouring points until each has enough images, or the line would only zigzag."""
    starts, gathered = [0], 0
    for index, images in enumerate(curve.images):
        if min(gathered, curve.images[index:].sum()) >= _LEAST_IN_A_POINT:
            starts, gathered = [*starts, index], 0
        gathered += images
    scores, hits, images = (
        np.add.reduceat(values * curve.images, starts)
        for values in (curve.scores, curve.hit_rates, 1)
    )
    return scores / images, hits / images


def _chart(x_label: str, y_label: str, lines: Sequence[Line], unit_square: bool = False) -> Chart:
    axes = (np.concatenate([one.x for one in lines]), np.concatenate([one.y for one in lines]))
    x, y = (_ticks(np.array([0.0, 1.0]) if unit_square else values) for values in axes)
    x_ticks, y_ticks = (
        list(zip(_placed(ticks, ticks), (f"{tick:g}" for tick in ticks), strict=True))
        for ticks in (x, y)
    )
    drawn = [(one, list(zip(_placed(one.x, x), _placed(one.y, y), strict=True))) for one in lines]
    return Chart(x_label, y_label, x_ticks, y_ticks, drawn, unit_square)


def _placed(values: ArrayLike, ticks: np.ndarray) -> list[float]:
    values = np.asarray(values)
    kept = np.unique(np.linspace(0, len(values) - 1, _MOST_POINTS).round().astype(int))
    return ((values[kept] - ticks[0]) / (ticks[-1] - ticks[0])).tolist()


def _ticks(values: np.ndarray) -> np.ndarray:
    """A few round numbers that enclose the values; whole ones if the values are."""
    low, high = values.min(), values.max()
    least = max((high - low) / 5, 1 if values.dtype.kind == "i" else 1e-3)
    step = min(s for m in (1, 2, 5, 10) if (s := m * 10 ** floor(log10(least))) >= least)
    last = ceil(round(high / step, 6))
    # A flat line gets room below it, so that an accuracy's axis never passes 1.
    first = min(floor(round(low / step, 6)), last - 1 if last else 0)
    return np.arange(first, max(last, first + 1) + 1) * step
