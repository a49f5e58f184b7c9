"""What accuracy costs, in parameters and in multiply-adds."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter
from numpy.typing import ArrayLike

from densenet_keras.figures.canvas import Canvas, as_chart, colour, percent

if TYPE_CHECKING:
    from densenet_keras.analyses.experiments import Comparison

_MARKERS = "osD^vP"


def error_against_cost(first: "Comparison", *others: "Comparison") -> Figure:
    """Error against parameters and against multiply-adds, with a row for each comparison.

    >>> error_against_cost(dk.error_against_cost(data), dk.published_errors())

    Rows share no axes, since their images differ. Published points are hollow, and measured ones
    have their 95% intervals.
    """
    comparisons = (first, *others)
    families = list(dict.fromkeys(family for one in comparisons for family in one.families))
    figure = Canvas(3.4 * len(comparisons))
    rows = figure.subfigures(len(comparisons), squeeze=False)[:, 0]
    for row, one in zip(rows, comparisons, strict=True):
        panels = row.subplots(1, 2, sharey=True)
        costs = {"parameters": one.parameters, "multiply-adds": one.multiply_adds}
        for axes, (name, cost) in zip(panels, costs.items(), strict=True):
            for index, family in enumerate(families):
                if family in one.families:
                    _draw_family(axes, one, cost, family, index)
            if (decades := np.log10(cost.max() / cost.min())) < 0.5:  # Too few round numbers.
                as_chart(axes, xlabel=name, xlim=(0, 1.15 * cost.max()))
            else:
                as_chart(axes, xlabel=name, xscale="log")
                axes.xaxis.set_major_locator(
                    LogLocator(subs=(1, 3) if decades > 1.5 else (1, 2, 5))
                )
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
            axes.xaxis.set_minor_formatter(NullFormatter())
        panels[0].set_ylabel("error")
        panels[0].yaxis.set_major_formatter(percent)
        panels[1].legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
        row.suptitle(one.title)
    return figure


def _draw_family(axes: Axes, one: "Comparison", costs: np.ndarray, family: str, index: int) -> None:
    rows = np.flatnonzero(np.array(one.families) == family)
    rows, ink = rows[np.argsort(costs[rows])], colour(index)
    # A published family mixes widths and recipes, so a line through it would mean nothing.
    (line,) = axes.plot(costs[rows], one.errors[rows], color=ink, label=family)
    line.set_marker(_MARKERS[index % len(_MARKERS)])
    if one.intervals is None:
        line.set(linestyle="none", markerfacecolor="none", markeredgewidth=1.5)
    else:
        axes.vlines(costs[rows], *one.intervals[rows].T, color=ink, alpha=0.3)


def accuracy_against_cost(curves: Mapping[str, tuple[ArrayLike, ArrayLike]]) -> Figure:
    """A line for each way to spend less, from {name: (mean multiply-adds, accuracies)}."""
    figure = Canvas(3.5, 7)
    axes = figure.subplots()
    for index, (name, (costs, accuracies)) in enumerate(curves.items()):
        marker = _MARKERS[index % len(_MARKERS)]
        axes.plot(costs, accuracies, marker=marker, color=colour(index), label=name)
    as_chart(axes, xlabel="multiply-adds for an image", ylabel="accuracy", xlim=(0, None))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_formatter(percent)
    axes.legend(frameon=False)
    return figure
