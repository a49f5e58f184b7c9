"""The geometry of the report's line charts. The template draws them as SVG, so names stay text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil, floor, log10

import numpy as np

Line = tuple[Sequence[float] | np.ndarray, Sequence[float] | np.ndarray]
_MOST_POINTS = 200


@dataclass(frozen=True)
class Chart:
    """Positions run from 0 to 1, rightwards and upwards."""

    x_label: str
    y_label: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: dict[str, list[tuple[float, float]]]
    diagonal: bool


def chart(
    x_label: str, y_label: str, lines: Mapping[str, Line], unit_square: bool = False
) -> Chart:
    axes = [np.concatenate([line[axis] for line in lines.values()]) for axis in (0, 1)]
    x, y = (_ticks(np.array([0.0, 1.0]) if unit_square else values) for values in axes)

    def placed(values: Sequence[float] | np.ndarray, ticks: np.ndarray) -> list[float]:
        kept = np.unique(np.linspace(0, len(values) - 1, _MOST_POINTS).round().astype(int))
        return ((np.asarray(values)[kept] - ticks[0]) / (ticks[-1] - ticks[0])).tolist()

    x_ticks, y_ticks = (
        list(zip(placed(ticks, ticks), (f"{tick:g}" for tick in ticks), strict=True))
        for ticks in (x, y)
    )
    points = {
        name: list(zip(placed(xs, x), placed(ys, y), strict=True))
        for name, (xs, ys) in lines.items()
    }
    return Chart(x_label, y_label, x_ticks, y_ticks, points, unit_square)


def _ticks(values: np.ndarray) -> np.ndarray:
    """A few round numbers that enclose the values; whole ones if the values are."""
    low, high = values.min(), values.max()
    least = max((high - low) / 5, 1 if values.dtype.kind == "i" else 1e-3)
    step = min(s for m in (1, 2, 5, 10) if (s := m * 10 ** floor(log10(least))) >= least)
    first = floor(low / step)
    return np.arange(first, max(ceil(high / step), first + 1) + 1) * step
