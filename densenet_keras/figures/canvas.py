"""The look that all the figures share."""

import io
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

WIDTH = 9.0
COLOURS = ("#1a66c9", "#e07b00", "#1b9e77", "#7b4fc4", "#d7301f", "#8c6d31", "#d63c9a")


class Canvas(Figure):
    """A figure that a notebook shows without pyplot."""

    def __init__(self, height: float, width: float = WIDTH) -> None:
        super().__init__(figsize=(width, height), layout="compressed")

    def _repr_png_(self) -> bytes:
        encoded = io.BytesIO()
        self.savefig(encoded, format="png")
        return encoded.getvalue()


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def as_chart(axes: Axes, **settings: Any) -> None:
    """Label a line or scatter chart, and give it a light grid in place of a box."""
    axes.set(**settings)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e3e7ec")
    axes.set_axisbelow(True)


def percent(fraction: float, _: float) -> str:
    return f"{100 * fraction:g}%"


def whole_ticks() -> MaxNLocator:
    return MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
