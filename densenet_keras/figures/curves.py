"""Lines over epochs, and over depth."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from densenet_keras.errors import InputError
from densenet_keras.figures.canvas import Canvas, as_chart, colour, percent, whole_ticks

if TYPE_CHECKING:
    from densenet_keras.analyses.experiments import Comparison


def learning_curves(history: Sequence[Mapping[str, Any]]) -> Figure:
    """The losses and the validation score by epoch, from `run.history`."""
    figure = Canvas(3)
    losses, scores = figure.subplots(1, 2, sharex=True)
    lines = {
        "loss": (losses, "training", colour(0)),
        "val_loss": (losses, "validation", colour(1)),
        "val_accuracy": (scores, "validation accuracy", colour(1)),
        "val_mean_auroc": (scores, "validation AUROC", colour(1)),
    }
    stepped = [record for record in history if record["phase"] != "final head"]
    solved = [record for record in history if record["phase"] == "final head"]
    for key, (axes, label, ink) in lines.items():
        for records, style, name in ((stepped, ".-", label), (solved, "*", "with the final head")):
            if points := [(record["epoch"], record[key]) for record in records if key in record]:
                axes.plot(*np.transpose(points), style, color=ink, markersize=9, label=name)
                axes.legend()
    as_chart(losses, xlabel="epoch", ylabel="loss", ylim=(0, None))
    as_chart(scores, xlabel="epoch", ylabel="score", visible=bool(scores.lines))
    losses.xaxis.set_major_locator(whole_ticks())
    scores.yaxis.set_major_formatter(percent)
    return figure


def degradation(result: "Comparison") -> Figure:
    """Training loss by epoch, with a panel for each family, from `dk.degradation(data)`."""
    if not result.losses:
        raise InputError("Published figures have no losses. Give the result of dk.degradation.")
    figure, families = Canvas(3.3), list(dict.fromkeys(result.families))
    panels = figure.subplots(1, len(families), sharex=True, sharey=True, squeeze=False)[0]
    rows = zip(result.names, result.families, result.losses, result.errors, strict=True)
    for name, family, losses, error in rows:
        axes, label = panels[families.index(family)], f"{name}: error {error:.1%}"
        axes.plot(range(1, len(losses) + 1), losses, ".-", c=colour(len(axes.lines)), label=label)
    for axes, family in zip(panels, families, strict=True):
        as_chart(axes, title=family, xlabel="epoch", yscale="log")
        axes.xaxis.set_major_locator(whole_ticks())
        axes.legend(frameon=False)
    panels[0].set_ylabel("training loss")
    panels[0].yaxis.set_major_locator(LogLocator(subs=(1, 3)))
    panels[0].yaxis.set_major_formatter("{x:g}")
    panels[0].yaxis.set_minor_formatter(NullFormatter())
    return figure


def gradient_sizes(networks: Mapping[str, Mapping[str, float]]) -> Figure:
    """A line for each network, from {name: dk.gradient_sizes(model, images, labels)}."""
    figure = Canvas(3.5, 7)
    axes = figure.subplots()
    for index, (name, sizes) in enumerate(networks.items()):
        axes.plot(range(1, len(sizes) + 1), list(sizes.values()), ".-", c=colour(index), label=name)
    axes.xaxis.set_major_locator(whole_ticks())
    as_chart(
        axes,
        xlabel="convolution, counted from the input",
        ylabel="root-mean-square gradient",
        yscale="log",
    )
    axes.legend(frameon=False)
    return figure
