"""Inside a dense block: what is connected, and how much each connection is used."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Arc, Rectangle

from densenet_keras.figures.canvas import WIDTH, Canvas, as_chart, colour, whole_ticks


def feature_reuse(reuse: Mapping[str, np.ndarray]) -> Figure:
    """The DenseNet paper's figure 5, from `dk.feature_reuse(model)`.

    Each column is divided by its largest weight, since kernels of different shapes have weights
    of different sizes. The framed column is the transition, or in the last block the classifier.
    """
    figure = Canvas(1.3 + 0.85 * WIDTH / max(len(reuse), 2))
    panels = figure.subplots(1, len(reuse), squeeze=False)[0]
    for axes, (name, matrix) in zip(panels, reuse.items(), strict=True):
        last, shares = len(matrix) - 1, matrix / np.fmax.reduce(matrix)
        image = axes.imshow(
            shares, "viridis", vmin=0, vmax=1, extent=(0.5, last + 1.5, last + 0.5, -0.5)
        )
        axes.add_patch(Rectangle((last + 0.5, -0.5), 1, last + 1, fill=False, clip_on=False))
        step = -(-last // 4)
        readers, sources = range(1, last + 1 - step // 2, step), range(step, last + 1, step)
        closing = "classifier" if axes is panels[-1] else "transition"
        axes.set_xticks([*readers, last + 1], [*map(str, readers), closing[0].upper()])
        axes.set_yticks([0, *sources], ["in", *map(str, sources)])
        axes.set(title=name, xlabel=f"reader ({closing[0].upper()}: {closing})")
        axes.spines[:].set_visible(False)
    panels[0].set_ylabel("source")
    scale = figure.colorbar(image, ax=panels, location="bottom", shrink=0.5, aspect=40)
    scale.set_label("mean absolute weight, as a share of its column's largest")
    return figure


def connectivity(connections: np.ndarray) -> Figure:
    """One block of `dk.connectivity(model)`: its connections, and each layer's growing input."""
    figure = Canvas(3.2)
    arcs, bars = figure.subplots(1, 2, width_ratios=(3, 2))
    _draw_arcs(arcs, connections)
    layers = np.arange(1, len(connections) + 1)
    for source, maps in enumerate(connections):
        below = connections[:source].sum(axis=0)
        bars.bar(layers, maps, bottom=below, color=colour(source), edgecolor="white", linewidth=0.5)
    bars.xaxis.set_major_locator(whole_ticks())
    as_chart(bars, title="What each layer reads, by source", xlabel="layer", ylabel="maps")
    return figure


def _draw_arcs(axes: Axes, connections: np.ndarray) -> None:
    length = len(connections)
    for source, column in np.argwhere(connections).tolist():
        span = column + 1 - source
        axes.add_patch(Arc((source + span / 2, 0), span, span, theta2=180, color=colour(source)))
    for node in range(length + 1):
        size = min(22, 280 / (length + 1))
        axes.plot(node, 0, "o", markersize=size, color=colour(node), clip_on=False)
        axes.text(node, 0, str(node or "in"), c="white", size=size / 2, ha="center", va="center")
    axes.set(xlim=(-0.5, length + 0.5), ylim=(0, 0.52 * length))
    axes.set_title(f"{length} layers, {np.count_nonzero(connections)} connections")
    axes.set_axis_off()
