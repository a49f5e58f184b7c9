import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import densenet_keras as dk
from densenet_keras import figures
from densenet_keras.analyses.experiments import Comparison
from densenet_keras.report import HeatMap
from densenet_keras.spec import ImageSpec

MEASURED = Comparison(
    "Measured",
    ("plain-20", "plain-56", "resnet-20"),
    parameters=np.array([100, 300, 100]),
    multiply_adds=np.array([1000, 3000, 1000]),
    errors=np.array([0.2, 0.4, 0.1]),
    intervals=np.array([[0.1, 0.3], [0.3, 0.5], [0.0, 0.2]]),
    losses=(np.array([2.0, 1.0]), np.array([2.0, 1.8]), np.array([2.0, 0.5])),
)


def drawn(figure):
    """The figure's axes, once it has been rendered as a notebook would."""
    assert Image.open(io.BytesIO(figure._repr_png_())).width > 200
    return figure.axes


def lines(axes):
    return {line.get_label(): line.get_xydata().tolist() for line in axes.lines}


def test_feature_reuse_scales_each_column_and_leaves_gaps():
    matrix = np.array([[2, 1, 8], [np.nan, 4, 4], [np.nan, np.nan, 2]])
    first, last, _ = drawn(figures.feature_reuse({"block1": matrix, "block2": matrix}))
    shown = first.images[0].get_array().tolist()
    assert shown == [[1, 0.25, 1], [None, 1, 0.5], [None, None, 0.25]]
    assert "transition" in first.get_xlabel() and "classifier" in last.get_xlabel()


def test_connectivity_draws_every_connection_and_the_growing_input():
    arcs, bars = drawn(figures.connectivity(np.array([[16, 16, 16], [0, 12, 12], [0, 0, 12]])))
    assert len(arcs.patches) == 6
    assert max(bar.get_y() + bar.get_height() for bar in bars.patches) == 40


def test_published_points_are_hollow_and_on_axes_of_their_own():
    panels = drawn(figures.error_against_cost(MEASURED, dk.published_errors()))
    assert lines(panels[0]) == {"plain": [[100, 0.2], [300, 0.4]], "ResNet": [[100, 0.1]]}
    assert lines(panels[1])["ResNet"] == [[1000, 0.1]]
    hollow = [{line.get_markerfacecolor() == "none" for line in axes.lines} for axes in panels]
    assert hollow == [{False}, {False}, {True}, {True}]
    assert [axes.get_xscale() for axes in panels[::2]] == ["linear", "log"]  # By their range.


def test_degradation_has_a_panel_for_each_family():
    plain, residual = drawn(figures.degradation(MEASURED))
    assert lines(plain)["plain-56: error 40.0%"] == [[1, 2], [2, 1.8]]
    assert list(lines(residual)) == ["resnet-20: error 10.0%"]
    with pytest.raises(dk.InputError, match="no losses"):
        figures.degradation(dk.published_errors())


def test_learning_curves_set_the_final_head_apart():
    history = [
        {"epoch": 0, "phase": "start", "val_loss": 0.9, "val_mean_auroc": 0.6},
        {"epoch": 1, "phase": "training", "loss": 0.8, "val_loss": 0.5, "val_mean_auroc": 0.7},
        {"epoch": 1, "phase": "final head", "val_loss": 0.4, "val_mean_auroc": 0.8},
    ]
    losses, scores = drawn(figures.learning_curves(history))
    assert lines(losses) == {
        "training": [[1, 0.8]],
        "validation": [[0, 0.9], [1, 0.5]],
        "with the final head": [[1, 0.4]],
    }
    assert lines(scores)["validation AUROC"] == [[0, 0.6], [1, 0.7]]


def test_gradients_and_costs_get_a_line_for_each_name():
    (gradients,) = drawn(figures.gradient_sizes({"plain": {"first": 10.0, "last": 0.1}}))
    assert lines(gradients) == {"plain": [[1, 10], [2, 0.1]]}
    (costs,) = drawn(figures.accuracy_against_cost({"exits": ([10, 30], [0.8, 0.9])}))
    assert lines(costs) == {"exits": [[10, 0.8], [30, 0.9]]}


def test_a_gallery_takes_files_and_heat_maps_and_keeps_captions_as_text(photos):
    file = photos / "test/red/0.jpg"
    heat_map = HeatMap("", "red", 1.0, np.eye(2, dtype="float32"), file, ImageSpec(32, 32))
    photo, heat = drawn(figures.gallery([file, heat_map], ["$\\nonsense$", "why"]))
    assert (photo.get_xlabel(), heat.get_xlabel()) == ("$\\nonsense$", "why")
    assert np.array_equal(photo.images[0].get_array(), Image.open(file))
    assert drawn(figures.gallery([])) == []
    with pytest.raises(dk.InputError, match="1 images but 2 captions"):
        figures.gallery([file], ["one", "two"])


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)


def test_figures_start_neither_pyplot_nor_tensorflow():
    result = python(
        "import sys; from densenet_keras import figures; figures.gallery([])._repr_png_();"
        "print({'matplotlib.pyplot', 'tensorflow'} & set(sys.modules))"
    )
    assert result.stdout == "set()\n"


def test_without_matplotlib_the_error_names_the_extra():
    result = python("import sys; sys.modules['matplotlib'] = None; import densenet_keras.figures")
    assert "densenet-keras[figures]" in result.stderr
